"""Reading the typed texts, and asking each model for its verdict. A thread does both."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from engine.errors import InputError, ParseError
from engine.inference.edits import Edits
from engine.inference.model import Model
from engine.inference.verdict import Verdict, ask
from engine.tasks.base import Question, Task
from explorer.state.second_core import SecondCore

_TIME_TO_PAINT = 0.02  # seconds
_B_IS_UNREAD = "A model that reads only one input leaves B out."


@dataclass(frozen=True)
class Verdicts:
    """A question and its verdicts, or else errors by field."""

    question: Question | None = None
    verdicts: dict[Model, Verdict | None] = field(default_factory=dict)  # None: not asked yet
    errors: dict[int, InputError] = field(default_factory=dict)
    # Models that were trained on trees of different styles read one text differently.
    by_reader: dict[Task, Question] = field(default_factory=dict)


def _read(task: Task, texts: Sequence[str]) -> Verdicts:
    """Parse the fields. Unlike `Task.read`, go on after a bad one, so each shows its error."""
    is_b_unread = any(text.strip() for text in texts[len(task.fields) :])
    texts = texts[: len(task.fields)]
    required = len(task.fields) - task.optional_fields
    parse = task.parser_for(texts)
    parsed = []
    errors: dict[int, InputError] = {}
    for side, text in enumerate(texts):
        if side < required or text.strip():
            try:
                parsed.append(parse(text))
            except ParseError as error:
                errors[side] = error
    if errors:
        return Verdicts(errors=errors)
    try:
        question = task.question(parsed, texts[: len(parsed)])
        notes = (*question.notes, _B_IS_UNREAD) if is_b_unread else question.notes
        return Verdicts(replace(question, notes=notes))
    except ParseError as error:  # about the pair, so it has no one character
        return Verdicts(errors={len(texts) - 1: InputError(error.reason)})


def answer(
    task: Task,
    texts: Sequence[str],
    models: Mapping[Model, Edits],
    known: Question | None,
    postponed: Collection[Model],
) -> Verdicts:
    """Read the texts, and ask every model that is not `postponed`.

    `known` is the question, if these texts have been read before.
    """
    reading = Verdicts(known) if known else _read(task, texts)
    question = reading.question
    if question is None:
        return reading
    by_reader = {task: question}
    for reader in {model.reader for model in models} - {task}:
        if other := _read(reader, texts).question:
            by_reader[reader] = other
    verdicts: dict[Model, Verdict | None] = {}
    for model, edits in models.items():
        if model.reader not in by_reader:  # it cannot read these texts
            continue
        if model in postponed:
            verdicts[model] = None
        else:
            verdicts[model] = ask(model, by_reader[model.reader], edits)
    return Verdicts(question, verdicts, by_reader=by_reader)


def answer_later(
    by_reader: Mapping[Task, Question],
    models: Mapping[Model, Edits],
    second_core: SecondCore | None,
) -> dict[Model, Verdict]:
    """Compute the verdicts that `answer` postponed."""
    unedited = {model: by_reader[model.reader] for model, edits in models.items() if not edits}
    verdicts = second_core.ask(unedited) if second_core else {}
    if not verdicts:
        time.sleep(_TIME_TO_PAINT)  # or this thread would take turns with the one that is painting
    for model, edits in models.items():
        if model not in verdicts:
            verdicts[model] = ask(model, by_reader[model.reader], edits)
    return verdicts
