"""A model's answers over many labelled examples."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from engine.data.datasets import Dataset
from engine.data.examples import Example, count_with_any
from engine.data.sentences import words_only
from engine.data.snapshot import Snapshot
from engine.errors import InputError, counted, option
from engine.inference.breakdown import broken_down, groups_of, with_groups
from engine.inference.edits import Edits, hooks_for
from engine.inference.held_out import held_out_examples
from engine.inference.model import Model
from engine.inference.parses import parse_f1, with_found_trees
from engine.models.batch import UNKNOWN_ID
from engine.models.encoder import Capability
from engine.models.sites import Sites
from engine.models.word_pieces import has_no_pieces
from engine.objectives import Answers
from engine.parses.syntax import is_marker
from engine.runs.budget import training_of
from engine.runs.items import Items
from engine.runs.measures import Fit
from engine.runs.results import Mistake, Results, scores_by_length
from engine.tasks.labelling import Answered
from engine.trees.forest import Ints

_MISTAKES_OF_A_KIND = 4
_MISTAKE_TOKENS = 600


def answer_all(
    model: Model, data: Dataset, edits: Edits = (), max_batches: int | None = None
) -> Answers:
    """Answer a data set, on whichever backend the model is. Examples too long are left out."""
    network = model.network.eval()
    parts = []
    for chosen in itertools.islice(data.sweep(model.config.longest_input), max_batches):
        batch = data.batch(chosen)
        if edits:
            _check_rows(model, edits, chosen, network.encoder.position_counts(batch))
        with network.ops.no_grad():
            sites = Sites(hooks_for(network, edits, batch))
            parts.append(model.objective.answers(network, batch, chosen, sites))
    return Answers.joined(parts)


def measure(
    model: Model, examples: Sequence[Example], data: Dataset, edits: Edits = ()
) -> tuple[float, Answers]:
    """Give the value of the model's metric on these examples, whose data set is `data`."""
    answers = answer_all(model, data, edits)
    labelling = model.config.labelling
    labelling.check_answers(answers, model.name)
    return labelling.measure(examples, answers), answers


def _check_rows(model: Model, edits: Edits, rows: Ints, counts: Ints) -> None:
    for row, lengths in zip(rows, counts.reshape(len(rows), -1).tolist(), strict=True):
        for edit in edits:
            try:
                edit.check_input(model.network, lengths)
            except InputError as error:
                raise InputError(f"item {row}: {error}") from error


def score(
    model: Model,
    examples: Sequence[Example],
    tested_on: str,
    notes: Sequence[str] = (),
    edits: Edits = (),
    shared_sizes: Collection[int] = (),
) -> Results:
    """Test the model on these examples. `tested_on` names them, for people.

    Training may also hold the examples of `shared_sizes`, so no overall figure counts them.
    """
    is_held_out = np.array([example.size not in shared_sizes for example in examples], bool)
    as_given = examples
    f1 = None
    if model.network.parser:
        as_given, f1 = with_found_trees(model, examples)
    elif Capability.FOUND_TREE in model.offers and is_held_out.any():
        f1 = parse_f1(model, list(itertools.compress(examples, is_held_out)), edits)
    data = model.dataset(as_given)
    answers = answer_all(model, data, edits)
    labelling = model.config.labelling
    labelling.check_answers(answers, model.name)
    tally = labelling.tally(examples, data, answers, model.labels, is_held_out)
    answered = tally.answered
    unknown = tally.unknown_share
    results = Results(
        counts=tally.counts,
        loss=tally.loss,
        tested_on=tested_on,
        mistakes=_some_mistakes(model, answered),
        mistakes_from=tested_on if answered else "",
        notes=[*model.all_notes, *notes, *tally.notes, *_sampling_notes(model, examples)],
        parse_f1=f1,
        shared_sizes=sorted({example.size for example in examples}.intersection(shared_sizes)),
        reads=model.config.reads,
        unknown_words=_unknown_share(model, examples) if unknown is None else unknown,
        items=Items.of(answered) if answered else None,
        answered=answered,
        by_length=scores_by_length(tally.by_length),
    )
    if answers.scores is None:
        return results
    pairs = [row.numbers for row in itertools.compress(answered, is_held_out) if row.numbers]
    fit = Fit.of(pairs).as_json()
    return dataclasses.replace(
        results,
        numbers=[(row.example.size, *row.numbers) for row in answered if row.numbers],
        pearson=fit["pearson"],
        squared_error=fit["mse"] or 0.0,
    )


def _unknown_share(model: Model, examples: Sequence[Example]) -> float | None:
    """Give the share of the words that the model cannot read, if its words came from data."""
    if model.task.words:
        return None
    words = Counter(word for each in examples for side in each.sides for word in words_only(side))
    words = Counter({word: count for word, count in words.items() if not is_marker(word)})
    if model.config.tree_form.is_english:  # it reads a new word by its pieces
        unknown = [word for word in words if has_no_pieces(word)]
    else:
        unknown = [word for word in words if model.vocabulary[word] == UNKNOWN_ID]
    return sum(words[word] for word in unknown) / max(1, words.total())


def _some_mistakes(model: Model, answered: Sequence[Answered]) -> list[Mistake]:
    """Pick the first few of each size, truth and prediction, or each size's worst numbers."""
    seen: Counter[tuple[int, str, str] | int] = Counter()
    mistakes = []
    for row in sorted(answered, key=lambda row: -_error(row)):
        if not _error(row) or sum(map(len, row.example.sides)) > _MISTAKE_TOKENS:
            continue
        size = row.example.size
        kind = size if row.numbers or model.objective.writes else (size, row.truth, row.prediction)
        seen[kind] += 1
        if seen[kind] <= _MISTAKES_OF_A_KIND:
            texts = model.written(row.example)
            mistakes.append(Mistake(size, row.truth, row.prediction, texts, row.numbers))
    return mistakes if any(each.numbers for each in mistakes) else sorted(mistakes)


def _error(row: Answered) -> float:
    return abs(row.numbers[0] - row.numbers[1]) if row.numbers else row.truth != row.prediction


def _sampling_notes(model: Model, examples: Sequence[Example]) -> list[str]:
    usual = model.task.table_variables
    count = count_with_any(examples, set(model.config.variables) - set(usual))
    if not count:
        return []
    return [
        f"More than {len(usual)} variables: {counted(count, 'example')}. The model tries "
        f"{model.config.settings.drawn_worlds:,} random assignments; "
        f"{option('slots')} sets that number."
    ]


def headed(note: str) -> str:
    """Write a note as it is printed, which begins with "Note:" or "Warning:"."""
    return note if note.startswith("Warning: ") else f"Note: {note}"


def evaluate(
    model: Model,
    data: Path | None,
    skip_bad_rows: bool = False,
    edits: Edits = (),
    label_column: str | None = None,
    show_summary: Callable[[str], None] | None = None,
    by: Sequence[str] = (),
    encoding: str | None = None,
    snapshot: Snapshot | None = None,
) -> Results:
    """Test the model on `data`, and break the results down by each name in `by`.

    `show_summary` is told how the files were read, before the work begins.
    """
    read = partial(
        held_out_examples,
        model,
        data,
        skip_bad_rows,
        label_column,
        encoding=encoding,
        snapshot=snapshot or Snapshot(),
    )
    examples, name, notes, shared_sizes, seen = read(show_summary, by[0] if by else None)
    # An example keeps its cell of one column, so each further name takes a reading of its own.
    readings = [examples, *(read(None, column)[0] for column in by[1:])]
    if seen:  # the file's own figure is what others report, so the fair one goes beside it
        unseen = [example for example in examples if example not in seen]
        fair = score(model, unseen, name, edits=edits).summary()
        notes[-1] += f" Without them, {model.config.metric.statement(fair)}."
    results = score(model, examples, name, notes, edits, shared_sizes)
    breakdowns = {
        column: broken_down(model, results, column, reading)
        for column, reading in zip(by, readings, strict=False)
    }
    return dataclasses.replace(results, breakdowns=breakdowns)


def evaluate_for_report(
    model: Model,
    data: Path | None,
    by: str = "",
    encoding: str | None = None,
    snapshot: Snapshot | None = None,
) -> Results:
    """Test a run's model, and keep all that a report needs to do without it.

    That is what went into the run, and each example's depth, label and group of `by`.
    """
    snapshot = snapshot or Snapshot()
    results = evaluate(model, data, by=[by] if by else [], encoding=encoding, snapshot=snapshot)
    groups = {name: breakdown.groups for name, breakdown in results.breakdowns.items()}
    examples = [row.example._replace(group=None) for row in results.answered]
    if not model.objective.writes:
        groups.setdefault("label", groups_of(model, results, "label", examples))
    with suppress(InputError):  # plain words have no depth
        if data and examples and model.config.max_depth is None:  # a column may give it
            examples = held_out_examples(
                model, data, by="depth", encoding=encoding, snapshot=snapshot
            ).examples
        groups["depth"] = groups_of(model, results, "depth", examples)
    run = model.source.training_run
    training = training_of(run, model.config, model.network.weight_count()) if run else None
    return dataclasses.replace(with_groups(results, groups), breakdowns={}, training=training)
