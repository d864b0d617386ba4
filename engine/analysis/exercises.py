"""The questions that a lesson can ask. All but a plain choice are marked by computing."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from engine.analysis import connectives
from engine.analysis.by_hand import (
    Built,
    can_build,
    is_tree_over,
    words_of,
)
from engine.analysis.outputs import first_difference
from engine.data.labels import listed
from engine.errors import InputError, counted, quoted
from engine.inference.edits import Ablate, Edits, ablated_heads
from engine.inference.trace import Trace
from engine.inference.verdict import Verdict, ask
from engine.models.encoder import Capability
from engine.tasks.base import Task
from engine.tasks.logic.formula import Formula

MAX_OPTIONS = 10


class Exercise(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    kind: str  # a key of KINDS
    prompt: str
    explanation: str = ""  # shown once the question is settled
    options: tuple[str, ...] = ()  # of a choice
    right: int = 0  # which of those, from 0
    only: tuple[str, ...] = ()  # the connectives that an equivalent formula may use; else all
    without: tuple[str, ...] = ()  # or, in older lessons, which of not, and, or it must not need
    key: tuple[str, ...] = ()  # the true tree as bracketed tokens, where no grammar gives it
    hides_answers: bool = False  # a choice that the window would give away

    @property
    def allowed(self) -> tuple[str, ...]:
        """List the connectives that an equivalent formula may use."""
        return tuple(
            name
            for name in connectives.ALL
            if name in (self.only or connectives.ALL)
            and connectives.spelt_with(name).isdisjoint(self.without)
        )

    @property
    def restriction(self) -> str:
        """Tell the student which connectives to use, unless any will do."""
        if self.allowed == connectives.ALL:
            return ""
        return f"You may use only: {connectives.in_words(self.allowed)}."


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


def formula_on_show(setting: Setting) -> Formula:
    task, page = setting.trace.model.task, setting.trace.texts  # which settles the notation
    return task.parse(task.spelt_out(page[setting.side], page)[0])


def _mark_equivalent(exercise: Exercise, setting: Setting, attempt: Attempt) -> Mark:
    if not attempt.typed.strip():
        raise InputError("type a formula first")
    task, page = setting.trace.model.task, setting.trace.texts
    target = str(formula_on_show(setting))
    meant = task.spelt_out(attempt.typed, page)
    question, *others = (task.read(target, text) for text in meant)
    if any((other.truth == "=") != (question.truth == "=") for other in others):
        raise InputError(f"this can mean {', or '.join(meant)}; type the one that you mean")
    if question.choices:
        raise InputError(question.notes[0])
    if question.truth != "=":
        relation = task.notation.describe(question.truth or "")
        return Mark(
            False, f"It means something else. With yours as B, the relation is: {relation}."
        )
    given, typed = question.readings or question.sides  # a reading still has its arrows
    if typed == given:
        return Mark(False, "That is the very same formula. Write it in another way.")
    used = connectives.used_in(task.parse(meant[0]))
    if barred := [name for name in used if name not in exercise.allowed]:
        uses = connectives.in_words(barred)
        return Mark(False, f"It means the same, but this question does not allow {uses}.")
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
    says = f"The model says: {model.describe(verdict.prediction)} ({verdict.confidence:.0%})."
    if verdict.prediction == verdict.truth:
        return Mark(False, f"{says} That is true, so it is not fooled.")
    return Mark(True, f"{says} The true answer is: {model.describe(verdict.truth)}.")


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
    ablation = Ablate(*min(off))
    ablation.check(trace.model.network)
    if set(attempt.edits) != {*trace.edits, ablation}:
        raise InputError("leave the rest of the model as the page has it; Reset brings it back")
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
            "as the lesson's author has not said which is"
        )
    return Mark(
        False,
        "The nodes with a red outline are not in the true tree. Undo back to the first of them.",
    )


def _mark_wrong_tree(exercise: Exercise, setting: Setting, attempt: Attempt) -> Mark:
    built = _finished_tree(exercise, setting, attempt)
    model = setting.trace.model
    assert built.verdict and built.verdict.prediction is not None
    answer = model.describe(built.verdict.prediction)
    if built.verdict.prediction == setting.trace.verdict.prediction:
        return Mark(False, f"The model still says: {answer}.")
    return Mark(True, f"The model now says: {answer}.")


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
        "Type a formula that means the same as the one on show", _mark_equivalent, is_typed=True
    ),
    "output": Kind(
        "Type the true output of a phrase or command",
        _mark_output,
        hides_answers=True,
        is_typed=True,
    ),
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
    if unknown := set(exercise.only) - set(connectives.ALL):
        raise InputError(f"there is no connective {quoted(min(unknown))}")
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
        raise InputError("the question's right answer is no tree over the words of this input")


def needs_key(kind: str, task: Task) -> bool:
    """Say whether the author must give the right tree, since no grammar of the task does."""
    return kind == "true tree" and task.meaning is None
