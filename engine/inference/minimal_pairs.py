"""A language model's accuracy on minimal pairs."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from engine.cancellation import Progress
from engine.data.pairs import Item, PairData, read_pairs
from engine.data.syntaxgym import Judgement
from engine.errors import InputError, counted, option
from engine.inference import breakdown
from engine.inference.edits import Edits
from engine.inference.language import Method
from engine.inference.model import Model
from engine.inference.surprisal import checked_text, each_score
from engine.paths import ASSETS
from engine.runs.measures import Score

EXAMPLE_PAIRS = ASSETS / "pairs" / "examples.csv"


def _accuracy(right: int, n: int) -> Score:
    return Score(n, right / n, majority=1.0)  # the good sentence is always the right answer


def _as_json(score: Score) -> dict[str, Any]:
    return {"accuracy": score.accuracy, "n": score.n, "interval": list(score.interval)}


def _by_prediction(items: Sequence[Item], judgements: list[Judgement]) -> dict[str, list[float]]:
    """Measure each prediction alone and then all together, for the suites that make several."""
    rows = defaultdict(list)
    for item, each in zip(items, judgements, strict=True):
        if each.later:
            rows[item.suite].append((each.is_right, *each.later))
    return {
        suite: [*map(fmean, zip(*holds, strict=False)), fmean(map(all, holds))]
        for suite, holds in rows.items()
    }


@dataclass(frozen=True, repr=False)
class PairResults:
    """A judgement for each item of the data."""

    data: PairData
    judgements: list[Judgement]
    tested_on: str
    method: str
    notes: list[str]
    by: list[str] = field(default_factory=list)  # the columns that were asked for

    @property
    def overall(self) -> Score:
        return _accuracy(sum(each.is_right for each in self.judgements), len(self.judgements))

    def groups(self, column: str | None = None) -> list[str]:
        """Name each item's suite, or its group under a column."""
        if column is None:
            return [item.suite for item in self.data.items]
        heading = self.data.column(column)
        return [item.cell(heading) or "(none)" for item in self.data.items]

    def grouped(self, column: str | None = None) -> dict[str, Score]:
        """Measure each suite or group, in the order of the data."""
        groups = self.groups(column)
        right = Counter(itertools.compress(groups, (each.is_right for each in self.judgements)))
        return {name: _accuracy(right[name], n) for name, n in Counter(groups).items()}

    def summary(self) -> dict[str, Any]:
        """Return what `treelens eval --json` prints."""
        summary: dict[str, Any] = _as_json(self.overall) | {"method": self.method}
        keys: dict[str, str | None] = {"suites": None, **{f"by_{name}": name for name in self.by}}
        for key, column in keys.items():
            summary[key] = {name: _as_json(each) for name, each in self.grouped(column).items()}
        for suite, (*alone, together) in _by_prediction(self.data.items, self.judgements).items():
            summary["suites"][suite] |= {"predictions": alone, "all_predictions": together}
        return summary

    def records(self) -> Iterable[dict[str, object]]:
        """Yield a row for each item, for a file of predictions."""
        headings = list(map(self.data.column, self.by))
        for item, each in zip(self.data.items, self.judgements, strict=True):
            record = dict(suite=item.suite, item=item.number, good=each.good, bad=each.bad)
            groups = {name: item.cell(name) or "" for name in headings if name not in record}
            outcome = dict(margin=each.margin, correct=each.is_right, method=self.method)
            yield {**record, **groups, **outcome}


def judge_all(
    model: Model,
    items: Sequence[Item],
    method: Method,
    edits: Edits = (),
    progress: Progress | None = None,
) -> tuple[list[Judgement], list[str]]:
    """Judge each item, and return any notes too. No score is kept once its item is judged."""
    language = model.language_model(method, edits)
    texts = [checked_text(text) for item in items for text in item.sentences]
    scores = each_score(language, texts, progress)
    judgements = []
    noted: Counter[str] = Counter()
    for item in items:
        own = list(itertools.islice(scores, len(item.sentences)))
        noted.update(note for score in own for note in score.notes)
        judgements.append(item.judge(own))
    notes = [f"{note} That holds for {counted(n, 'sentence')}." for note, n in noted.items()]
    if ties := sum(each.margin == 0 and not each.is_right for each in judgements):
        notes.append(f"A tie counts as wrong, and there is one in {counted(ties, 'item')}.")
    for suite, (*alone, together) in _by_prediction(items, judgements).items():
        shares = ", ".join(f"{share:.1%}" for share in alone)
        notes.append(
            f"{suite} makes {len(alone)} predictions, and its accuracy is that of the first, as in "
            f"SyntaxGym's published verdicts. In order they hold for {shares} of its items, and "
            f"all together for {together:.1%}."
        )
    return judgements, notes


def read_data(data: Path | None, encoding: str | None, skip_bad_rows: bool) -> tuple[PairData, str]:
    """Read the pairs, or without `data` the bundled ones. Also return their name."""
    name = (data.resolve().name or str(data)) if data else "the bundled model-written examples"
    return read_pairs(data or EXAMPLE_PAIRS, encoding, skip_bad_rows), name


def evaluate_pairs(
    model: Model,
    data: Path | None,
    method: Method,
    *,
    edits: Edits = (),
    by: Sequence[str] = (),
    encoding: str | None = None,
    skip_bad_rows: bool = False,
    predictions: Path | None = None,
    progress: Progress | None = None,
) -> PairResults:
    """Test the model on a file or folder of pairs, and write any file of `predictions`."""
    description = model.language_model(method, edits).description
    if predictions:
        breakdown.check_predictions_file(predictions, data)
    pairs, name = read_data(data, encoding, skip_bad_rows)
    for column in by:
        pairs.column(column)  # refuse an unknown one now, and not after the scoring
    judgements, notes = judge_all(model, pairs.items, method, edits, progress)
    notes = [*model.all_notes, *pairs.notes, *notes]
    results = PairResults(pairs, judgements, name, description, notes, list(by))
    if predictions:
        breakdown.write_records(list(results.records()), predictions)
    return results


def check_options(is_of_pairs: bool, method: Method, label_column: object) -> None:
    """Refuse an option that would have no effect on this kind of test."""
    if is_of_pairs and label_column is not None:
        raise InputError(f"minimal pairs have no labels, so leave out {option('label_column')}")
    if not is_of_pairs and method != Method():
        name = "mask_rest_of_word" if method.start_token else "no_start_token"
        raise InputError(f"{option(name, True)} is only for a language model on minimal pairs")
