"""A language model's accuracy on minimal pairs."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.data.pairs import Item, PairData, are_pairs_meant, read_pairs
from engine.data.syntaxgym import Judgement
from engine.errors import InputError, counted, option
from engine.inference import breakdown
from engine.inference.edits import Edits
from engine.inference.language import Method
from engine.inference.model import Model
from engine.inference.surprisal import Progress, checked_text, each_score
from engine.paths import ASSETS
from engine.runs.measures import Score

EXAMPLE_PAIRS = ASSETS / "pairs" / "examples.csv"


def is_meant(model: Model, data: Path | None, encoding: str | None = None) -> bool:
    """Say whether a test is of minimal pairs. A model of running text can be tested on that too."""
    if not model.is_language_model:
        return False
    if model.task.has("examples"):  # its task has labels, and it has none
        return True
    own_suffix = Path(model.config.data or "").suffix
    return data is not None and are_pairs_meant(data, own_suffix, encoding)


def _accuracy(right: int, n: int) -> Score:
    return Score(n, right / n, majority=1.0)  # the good sentence is always the right answer


def _as_json(score: Score) -> dict[str, Any]:
    return {"accuracy": score.accuracy, "n": score.n, "interval": list(score.interval)}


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
        return [item.cell(column) or "(none)" for item in self.data.items]

    def grouped(self, column: str | None = None) -> dict[str, Score]:
        """Measure each suite or group, in the order of the data."""
        groups = self.groups(column)
        right = Counter(itertools.compress(groups, (each.is_right for each in self.judgements)))
        return {name: _accuracy(right[name], n) for name, n in Counter(groups).items()}

    def summary(self) -> dict[str, Any]:
        """Return what `treelens eval --json` prints."""
        summary = _as_json(self.overall) | {"method": self.method}
        keys: dict[str, str | None] = {"suites": None, **{f"by_{name}": name for name in self.by}}
        for key, column in keys.items():
            summary[key] = {name: _as_json(each) for name, each in self.grouped(column).items()}
        return summary

    def records(self) -> Iterable[dict[str, object]]:
        """Yield a row for each item, for a file of predictions."""
        for item, (is_right, good, bad, margin) in zip(
            self.data.items, self.judgements, strict=True
        ):
            record = dict(suite=item.suite, item=item.number, good=good, bad=bad)
            groups = {name: item.cell(name) or "" for name in self.by if name not in record}
            yield {**record, **groups, "margin": margin, "correct": is_right, "method": self.method}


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
    columns = [pairs.column(each) for each in by]
    judgements, notes = judge_all(model, pairs.items, method, edits, progress)
    notes = [*model.all_notes, *pairs.notes, *notes]
    results = PairResults(pairs, judgements, name, description, notes, columns)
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
