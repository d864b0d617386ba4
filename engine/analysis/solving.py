"""Solving a lesson's question, for its author: whether it has an answer, and what that is."""

import math
from collections.abc import Iterator
from contextlib import suppress
from random import Random

import numpy as np

from engine import cancellation
from engine.analysis import connectives
from engine.analysis.by_hand import (
    REDUCE,
    SHIFT,
    Built,
    moves_of,
    refusal,
    words_of,
)
from engine.analysis.equivalents import equivalents
from engine.analysis.exercises import (
    KINDS,
    Attempt,
    Exercise,
    Setting,
    formula_on_show,
    mark,
    needs_key,
)
from engine.analysis.failures import find_failure
from engine.errors import InputError
from engine.inference.edits import Ablate
from engine.inference.trace import Trace
from engine.inference.verdict import ask
from engine.tasks.logic.parser import parse as parse_formula

_TREES_TRIED = 500  # for one that changes the answer


def _random_moves(words: int, rng: Random) -> str:
    moves = ""
    while allowed := [move for move in (SHIFT, REDUCE) if not refusal(move, moves, words)]:
        moves += rng.choice(allowed)
    return moves


def _all_moves(words: int, moves: str = "") -> Iterator[str]:
    allowed = [move for move in (SHIFT, REDUCE) if not refusal(move, moves, words)]
    if not allowed:
        yield moves
    for move in allowed:
        yield from _all_moves(words, moves + move)


def _count_trees(words: int) -> int:
    """Count the binary trees over so many words: a Catalan number."""
    return math.comb(2 * words - 2, words - 1) // words


def _trees_to_try(words: int) -> list[str]:
    """List the moves of every tree or, if there are too many, of some at random."""
    if _count_trees(words) <= _TREES_TRIED:
        return list(_all_moves(words))
    rng = Random(0)
    return list(dict.fromkeys(_random_moves(words, rng) for _ in range(_TREES_TRIED)))


def solving_moves(exercise: Exercise, setting: Setting) -> str | None:
    """Return moves that build a tree which the question asks for, or None if none is found."""
    trace, side = setting
    parse = trace.sides[side].typed_parse
    assert parse
    if exercise.kind == "true tree":
        return moves_of(exercise.key or parse.tokens)
    found = None
    for moves in _trees_to_try(len(words_of(parse))):
        cancellation.check()
        built = Built(trace, side, moves)
        if built.verdict and built.verdict.prediction != trace.verdict.prediction:
            if built.other_reading:  # the best answer, as it means something
                return moves
            found = found or moves
    return found


def check_solvable(exercise: Exercise, setting: Setting | None) -> str:
    """Raise an InputError if the question has no answer. This may run the model many times.

    Where that cannot be decided and no answer was found, return what was tried.
    """
    if setting is None:
        return ""
    trace = setting.trace
    name = trace.model.name
    if needs_key(exercise.kind, trace.model.task) and not exercise.key:
        raise InputError("say which tree is right: build it By hand, or confirm the one on show")
    if exercise.kind == "head" and solving_head(trace) is None:
        raise InputError(f"{name} stays right on this input, whichever one head is off")
    if exercise.kind == "equivalent" and exercise.restriction:
        return connectives.check_expressible(formula_on_show(setting), exercise.allowed)
    if exercise.kind == "wrong tree" and solving_moves(exercise, setting) is None:
        parse = trace.sides[setting.side].typed_parse
        assert parse
        words = len(words_of(parse))
        tried = len(_trees_to_try(words))
        if tried == _count_trees(words):
            raise InputError(f"{name} gives the same answer with every tree over these words")
        return f"none of {tried} random trees changes the answer, though another tree may"
    if exercise.kind == "fool":
        search = find_failure(trace.model, 0, edits=trace.edits)
        if search.texts is None:
            return f"none of {search.tried:,} random inputs fools {name}, though another may"
    return ""


def solving_head(trace: Trace) -> tuple[int, int] | None:
    """Find a head without which the model is wrong, as (layer, head)."""
    encoder = trace.model.network.encoder
    for layer, head in np.ndindex(encoder.attention_layers, encoder.heads):
        cancellation.check()
        verdict = ask(trace.model, trace.question, (*trace.edits, Ablate(layer, head)))
        if verdict.prediction != verdict.truth:
            return layer, head
    return None


def _equivalent(exercise: Exercise, setting: Setting) -> str:
    for text in equivalents(formula_on_show(setting), exercise.allowed):
        with suppress(InputError):  # it has grown too large
            if mark(exercise, setting, Attempt(typed=text)).is_right:
                return str(parse_formula(text))
    return ""


def solution(exercise: Exercise, setting: Setting) -> str:
    """Write an answer that is marked as right, or return "" if none is found."""
    trace = setting.trace
    task = trace.model.task
    if exercise.kind == "equivalent":
        return _equivalent(exercise, setting)
    if exercise.kind == "output":
        return " ".join(map(task.notation.plain, (trace.question.truth or "").split()))
    if exercise.kind == "head" and (head := solving_head(trace)):
        return f"layer {head[0] + 1}, head {head[1] + 1}"
    if exercise.kind == "fool":
        texts = find_failure(trace.model, 0, edits=trace.edits).texts or ()
        return "   ".join(f"{name}: {text}" for name, text in zip(task.fields, texts, strict=False))
    if KINDS[exercise.kind].is_built:
        return " ".join(solving_moves(exercise, setting) or "")
    return ""
