"""The equations of one step, one attention weight or the verdict, with their real numbers."""

from dataclasses import dataclass

import numpy as np

from engine import autograd
from engine.analysis.reruns import encode_all
from engine.analysis.stack import reduce_in_words
from engine.inference.edits import Patch, silent_heads
from engine.inference.model import Model
from engine.inference.trace import Side
from engine.models.encoder import AttentionCell, Capability
from engine.models.worked.equations import Equations

_TOLERANCE = 1e-3  # relative to the largest number; the model itself works in float32


@dataclass(frozen=True, eq=False)
class WorkedStep:
    """The equations of one step, and whether their result is what the forward pass computed."""

    subject: str
    equations: Equations
    agrees: bool | None  # None if it was not worked out independently
    edit: str = ""  # why the forward pass went on with something else
    labels: tuple[str, ...] = ()  # for the verdict: the name of each logit
    truth: int | None = None  # its index among them


def _agree(worked: np.ndarray, made: np.ndarray) -> bool:
    return bool(np.abs(worked - made).max() <= _TOLERANCE * max(1.0, np.abs(made).max()))


def _by_slot(model: Model, state: np.ndarray) -> np.ndarray:
    """Reshape a state that is a grid, as that of `worlds` is, to (slots, channels)."""
    grid = state.reshape(model.network.encoder.state_rows, -1)  # (channels, slots)
    return grid.T.squeeze()


def open_step(side: Side, position: int) -> WorkedStep | None:
    """Work through one step, or return None if the encoder does not write its steps out."""
    states = side.states[0]
    patches = [edit for edit in side.edits if isinstance(edit, Patch)]
    is_patched = any((edit.side, edit.position) == (side.index, position) for edit in patches)
    if Capability.STACK not in side.model.offers:
        earlier = [position - 1] if position else []
        subject = f"read “{side.symbols[position]}”"
    elif side.parse and not side.parse.is_leaf(position):
        earlier = list(side.parse.children(position))
        subject = f"reduce: {reduce_in_words(side, position, side.name)}"
    else:
        shifted = Equations()
        vector = _by_slot(side.model, states[position])
        about = "the patch" if is_patched else "the word's own vector"
        shifted.given("word", vector, f"a shift puts {about} on the stack")
        return WorkedStep(f"shift “{side.name(position)}”", shifted, agrees=None)
    with autograd.no_grad():
        equations = side.model.network.encoder.step_equations(
            side.ids[position], list(states[earlier])
        )
    if equations is None:
        return None
    agrees = _agree(equations.result, states[position]) if equations.is_independent else None
    edit = "a patch then replaces this vector" if is_patched else ""
    return WorkedStep(subject, equations, agrees, edit)


def open_attention(
    side: Side, cell: AttentionCell, scores: np.ndarray, weight: float
) -> WorkedStep | None:
    """Work through the `weight` that the forward pass made. `scores` is the query's masked row."""
    with autograd.no_grad():
        encoder = side.model.network.encoder
        equations = encoder.attention_equations(side.ids, side.states, scores, cell, side.counters)
    if equations is None:
        return None
    symbols = side.symbols
    query = f"token {cell.query + 1} “{symbols[cell.query]}”"
    key = f"token {cell.key + 1} “{symbols[cell.key]}”"
    is_off = (cell.layer, cell.head) in silent_heads(side.edits, side.model.network.encoder.heads)
    edit = "this head is off, so nothing is fetched" if is_off else ""
    agrees = _agree(equations["weight"], np.array(weight))
    return WorkedStep(f"{query} looks at {key}", equations, agrees, edit)


def open_verdict(side: Side, probabilities: dict[str, float]) -> WorkedStep:
    """Work from the vectors of all the question's sides to the verdict's `probabilities`."""
    model, question = side.model, side.question
    equations = Equations()
    roots = list(model.task.fields[: len(question.sides)])
    vectors = []
    for index, (name, tokens) in enumerate(zip(roots, question.sides, strict=True)):
        vectors.append(encode_all(model, [tokens], side.edits, index))
        equations.given(
            name, _by_slot(model, vectors[-1]), f"the vector that stands for all of {name}"
        )
    with autograd.no_grad():
        model.write_logits(equations, roots, [autograd.tensor(vector) for vector in vectors])
    equations.softmax("answer", "logits")
    made = np.array([probabilities[label] for label in model.labels])
    subject = "the final vector becomes the answer"
    if len(roots) == 2:
        subject = "the two final vectors become the answer"
    labels = tuple(map(model.task.notation.describe, model.labels))
    truth = model.labels.index(question.truth) if question.truth in model.labels else None
    return WorkedStep(
        subject, equations, _agree(equations.result, made), labels=labels, truth=truth
    )
