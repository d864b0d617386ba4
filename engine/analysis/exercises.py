"""The questions that a lesson can ask. All but a plain choice are marked by computing."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

import msgspec
import numpy as np

from engine import cancellation
from engine.analysis.by_hand import (
    REDUCE,
    SHIFT,
    Built,
    can_build,
    is_tree_over,
    moves_of,
    refusal,
    words_of,
)
from engine.analysis.outputs import first_difference
from engine.data.labels import listed
from engine.errors import InputError, counted, quoted
from engine.inference.edits import Ablate, Edits, ablated_heads, ablated_parts
from engine.inference.trace import Trace
from engine.inference.verdict import Verdict, ask
from engine.models.encoder import Capability
from engine.tasks.base import Task

MAX_OPTIONS = 10
_TREES_TRIED = 300  # for one that changes the answer


class Exercise(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    kind: str  # a key of KINDS
    prompt: str
    explanation: str = ""  # shown once the question is settled
    options: tuple[str, ...] = ()  # of a choice
    right: int = 0  # which of those, from 0
    without: tuple[str, ...] = ()  # words that an equivalent formula may not use
    key: tuple[str, ...] = ()  # the true tree as bracketed tokens, where no grammar gives it
    hides_answers: bool = False  # a choice that the window would give away


class Setting(NamedTuple):
    """What a question is about: a model, with an input and edits, and the side on show."""

    trace: Trace
    side: int


class Attempt(NamedTuple):
    """What the student has picked or typed, and how the window stands."""

    picked: int | None = None
    typed: str = ""
    texts: tuple[str, ...] = ()
    side: int = 0
    edits: Edits = ()
    moves: str | None = None
    step: int | None = None  # of the model's weights in the window, if it is there


class Mark(NamedTuple):
    is_right: bool
    reason: str = ""


def options_of(exercise: Exercise, setting: Setting | None) -> tuple[str, ...]:
    """List the answers to pick from, if there are any. A plain choice has no setting."""
    if setting is None:
        return exercise.options
    model = setting.trace.model
    return tuple(map(model.describe, model.labels)) if KINDS[exercise.kind].is_picked else ()


def right_option(exercise: Exercise, setting: Setting | None) -> int:
    if setting is None:
        return exercise.right
    verdict = setting.trace.verdict
    label = verdict.truth if exercise.kind == "truth" else verdict.prediction
    return setting.trace.model.labels.index(label)


def _check_same_input(setting: Setting, attempt: Attempt) -> None:
    if tuple(filter(str.strip, attempt.texts)) != setting.trace.texts:
        raise InputError("this question is about the page's own input; Reset brings it back")


def _check_same_model(setting: Setting, attempt: Attempt) -> None:
    trace = setting.trace
    if set(attempt.edits) != set(trace.edits) or attempt.step not in (None, trace.model.step):
        raise InputError(
            f"this question is about {trace.model.name} as the page has it; Reset brings it back"
        )


def _mark_pick(exercise: Exercise, setting: Setting | None, attempt: Attempt) -> Mark:
    if attempt.picked is None:
        raise InputError("choose an answer first")
    if setting:  # or the mark could contradict the verdict that it uncovers
        _check_same_input(setting, attempt)
        if exercise.kind == "prediction":
            _check_same_model(setting, attempt)
    right = right_option(exercise, setting)
    if attempt.picked == right:
        return Mark(True)
    return Mark(False, f"The answer is: {options_of(exercise, setting)[right].rstrip('.')}.")


def _mark_equivalent(exercise: Exercise, setting: Setting, attempt: Attempt) -> Mark:
    task = setting.trace.model.task
    page = setting.trace.texts  # which settles the notation
    target = task.spelt_out(page[setting.side], page)[0]
    meant = task.spelt_out(attempt.typed, page)
    question, *others = (task.read(target, text) for text in meant)
    if any((other.truth == "=") != (question.truth == "=") for other in others):
        raise InputError(f"this can mean {', or '.join(meant)}; type the one that you mean")
    if question.choices:
        raise InputError(question.notes[0])
    if question.truth != "=":
        relation = task.notation.describe(question.truth or "")
        return Mark(False, f"With the given formula as A and yours as B: {relation}.")
    given, typed = question.readings or question.sides  # a reading still has its arrows
    if typed == given:
        return Mark(False, "That is the very same formula.")
    for word in exercise.without:
        if word in question.sides[1]:
            return Mark(False, f"It is equivalent, but as the models see it, it has “{word}”.")
    return Mark(True, "The two have the same truth table.")


def _mark_output(exercise: Exercise, setting: Setting, attempt: Attempt) -> Mark:
    """Compare typed words with the true output. A word may be cut short, as to its initial."""
    _check_same_input(setting, attempt)
    model = setting.trace.model
    plain = model.task.notation.plain
    names = {plain(word).casefold(): word for word in model.labels}
    words = []
    for typed in attempt.typed.replace(",", " ").split():
        start = plain(typed).casefold()
        meant = [start] if start in names else [name for name in names if name.startswith(start)]
        if len(meant) != 1:
            raise InputError(f"{quoted(typed)} is not one of {listed(map(plain, model.labels))}")
        words.append(names[meant[0]])
    if not words:
        raise InputError("type the words first, with spaces between them")
    place = first_difference(words, (setting.trace.question.truth or "").split())
    if place is None:
        return Mark(True)
    if place == len(words):
        return Mark(False, "It is right so far, but it goes on.")
    return Mark(False, f"It first goes wrong at word {place + 1}.")


def _mark_mistake(setting: Setting, verdict: Verdict) -> Mark:
    """Mark the attempt as right if the model is wrong."""
    model = setting.trace.model
    if verdict.prediction is None:
        raise InputError(verdict.notes[0])
    if verdict.truth is None:
        raise InputError("this input has no true answer to compare with")
    says = f"{model.name} says: {model.describe(verdict.prediction)} ({verdict.confidence:.0%})."
    if verdict.prediction == verdict.truth:
        return Mark(False, f"{says} That is true, so it is not fooled.")
    return Mark(True, f"{says} The truth: {model.describe(verdict.truth)}.")


def _mark_fool(exercise: Exercise, setting: Setting, attempt: Attempt) -> Mark:
    trace = setting.trace
    question = trace.model.reader.read(*filter(str.strip, attempt.texts))
    if question.is_like(trace.question):
        raise InputError("change the input at the top of the window first")
    return _mark_mistake(setting, ask(trace.model, question, trace.edits))


def _mark_head(exercise: Exercise, setting: Setting, attempt: Attempt) -> Mark:
    _check_same_input(setting, attempt)
    trace = setting.trace
    off = ablated_heads(attempt.edits) - ablated_heads(trace.edits)
    if len(off) != 1:
        raise InputError(f"switch exactly one head off; you have {counted(len(off), 'head')} off")
    if ablated_parts(attempt.edits) != ablated_parts(trace.edits):
        raise InputError("leave the other parts of the blocks as the page has them")
    return _mark_mistake(setting, ask(trace.model, trace.question, attempt.edits))


def _finished_tree(exercise: Exercise, setting: Setting, attempt: Attempt) -> Built:
    _check_same_input(setting, attempt)
    if attempt.side != setting.side:
        raise InputError(f"build the tree of {setting.trace.model.task.fields[setting.side]}")
    if attempt.moves is None:
        raise InputError("press By hand, under the Stack picture, and build a tree")
    built = Built(setting.trace, setting.side, attempt.moves, exercise.key)
    if not built.is_finished:
        raise InputError("go on until every word is shifted and one card is left")
    return built


def _mark_true_tree(exercise: Exercise, setting: Setting, attempt: Attempt) -> Mark:
    built = _finished_tree(exercise, setting, attempt)
    if built.is_true_tree:
        return Mark(True, f"That is the {'guessed' if built.is_beside_guess else 'true'} tree.")
    if built.is_beside_guess:  # a lesson of format 1 has no keys
        raise InputError(
            "your tree differs from the guessed one, and either may be right; it is not marked, "
            "as the lesson's author has given no key"
        )
    return Mark(False, "The red nodes are not in the true tree. Undo back to the first of them.")


def _mark_wrong_tree(exercise: Exercise, setting: Setting, attempt: Attempt) -> Mark:
    built = _finished_tree(exercise, setting, attempt)
    model = setting.trace.model
    assert built.verdict and built.verdict.prediction is not None
    answer = model.describe(built.verdict.prediction)
    if built.verdict.prediction == setting.trace.verdict.prediction:
        return Mark(False, f"{model.name} still says: {answer}.")
    return Mark(True, f"{model.name} now says: {answer}.")


def _random_moves(words: int, rng: Random) -> str:
    moves = ""
    while allowed := [move for move in (SHIFT, REDUCE) if not refusal(move, moves, words)]:
        moves += rng.choice(allowed)
    return moves


def solving_moves(exercise: Exercise, setting: Setting) -> str | None:
    """Return moves that build a tree which the question asks for, or None if none is found."""
    trace, side = setting
    parse = trace.sides[side].typed_parse
    assert parse
    if exercise.kind == "true tree":
        return moves_of(exercise.key or parse.tokens)
    rng = Random(0)
    tried = dict.fromkeys(_random_moves(len(words_of(parse)), rng) for _ in range(_TREES_TRIED))
    found = None
    for moves in tried:
        cancellation.check()
        built = Built(trace, side, moves)
        if built.verdict and built.verdict.prediction != trace.verdict.prediction:
            if built.other_reading:  # the best answer, as it means something
                return moves
            found = found or moves
    return found


class Kind(NamedTuple):
    title: str  # for the author
    mark: Callable[[Exercise, Setting, Attempt], Mark]
    is_picked: bool = False  # from a list, with one try
    hides_answers: bool = False  # the verdict would give it away
    is_typed: bool = False  # in a field under the question
    is_built: bool = False  # by hand, on the Stack tab


KINDS = {
    "choice": Kind("Choose one of my answers", _mark_pick, is_picked=True),
    "truth": Kind("Say the true answer", _mark_pick, is_picked=True, hides_answers=True),
    "prediction": Kind(
        "Say what the model will answer", _mark_pick, is_picked=True, hides_answers=True
    ),
    "equivalent": Kind(
        "Type an equivalent of the formula on show", _mark_equivalent, is_typed=True
    ),
    "output": Kind("Type the true output", _mark_output, hides_answers=True, is_typed=True),
    "fool": Kind("Find an input that fools the model", _mark_fool),
    "head": Kind("Switch off one head so that the model is wrong", _mark_head),
    "true tree": Kind("Build the true tree by hand", _mark_true_tree, is_built=True),
    "wrong tree": Kind("Build a tree that changes the answer", _mark_wrong_tree, is_built=True),
}


def mark(exercise: Exercise, setting: Setting | None, attempt: Attempt) -> Mark:
    """Mark an attempt. An InputError says that it is no answer yet, so it should not count."""
    if setting is None:
        return _mark_pick(exercise, None, attempt)
    return KINDS[exercise.kind].mark(exercise, setting, attempt)


def check_form(exercise: Exercise) -> None:
    if exercise.kind not in KINDS:
        raise InputError(f"there is no kind of question {exercise.kind[:40]!r}")
    if not exercise.prompt.strip():
        raise InputError("the question has no text")
    if exercise.kind == "choice":
        if not 2 <= len(exercise.options) <= MAX_OPTIONS:
            raise InputError(f"a choice needs from 2 to {MAX_OPTIONS} answers")
        if exercise.right not in range(len(exercise.options)):
            raise InputError("the right answer is not one of the answers")


def check_fits(exercise: Exercise, setting: Setting) -> None:
    """Raise an InputError unless the question can be asked of this model and input."""
    kind = exercise.kind
    model = setting.trace.model
    model.check_answerable(setting.trace.question)
    verdict = setting.trace.verdict
    if KINDS[kind].is_picked and model.objective.writes:
        raise InputError(f"{model.name} writes its answers, so there is no list to choose from")
    if kind == "output" and not model.objective.writes:
        raise InputError(f"{model.name} chooses a label, and writes no output")
    if KINDS[kind].is_picked and len(model.labels) > MAX_OPTIONS:
        raise InputError(f"{model.name} has too many answers to choose from")
    has_truth = (
        verdict.truth is not None if model.objective.writes else verdict.truth in model.labels
    )
    if kind in ("truth", "head", "output") and not has_truth:
        raise InputError("this input has no true answer")
    if kind == "fool" and model.task.meaning is None:
        raise InputError("only a task with exact answers can tell when a model is fooled")
    if kind == "equivalent" and not model.task.table_variables:
        raise InputError("only formulas of logic can be equivalent")
    if kind == "equivalent" and (unknown := set(exercise.without) - set(model.task.words)):
        raise InputError(f"the models see no word {min(unknown)!r}; forbid not, and, or or")
    if kind == "head" and Capability.HEADS not in model.offers:
        raise InputError(f"{model.name} has no heads to switch off")
    if kind == "head" and verdict.prediction != verdict.truth:
        raise InputError(f"{model.name} is wrong about this input already")
    if KINDS[kind].is_built and not can_build(model):
        raise InputError(f"{model.name} is not told a tree, so it cannot take one that is built")
    parse = setting.trace.sides[setting.side].typed_parse
    if exercise.key and not (parse and is_tree_over(exercise.key, words_of(parse))):
        raise InputError("the question's key is no tree over the words of this input")


def needs_key(kind: str, task: Task) -> bool:
    """Say whether the author must give the right tree, since no grammar of the task does."""
    return kind == "true tree" and task.meaning is None


def check_solvable(exercise: Exercise, setting: Setting | None) -> None:
    """Raise an InputError if the question has no answer. This may run the model once a head."""
    if setting and needs_key(exercise.kind, setting.trace.model.task) and not exercise.key:
        raise InputError("it needs a key: build the right tree By hand, or confirm the one on show")
    if setting and exercise.kind == "head" and solving_head(setting.trace) is None:
        name = setting.trace.model.name
        raise InputError(f"{name} stays right on this input, whichever one head is off")


def solving_head(trace: Trace) -> tuple[int, int] | None:
    """Find a head without which the model is wrong, as (layer, head)."""
    encoder = trace.model.network.encoder
    for layer, head in np.ndindex(encoder.attention_layers, encoder.heads):
        cancellation.check()
        verdict = ask(trace.model, trace.question, (*trace.edits, Ablate(layer, head)))
        if verdict.prediction != verdict.truth:
            return layer, head
    return None
