"""The inside of one step, of one attention weight, or of the verdict."""

from dataclasses import dataclass

import numpy as np

from engine import autograd
from engine.analysis.reruns import encode_all
from engine.inference.edits import Patch, ablated_heads
from engine.inference.model import Model
from engine.inference.trace import Side
from engine.models.encoder import AttentionCell, Offer
from engine.models.working import Line, Working

_TOLERANCE = 1e-3  # relative to the largest number; the model itself works in float32


@dataclass(frozen=True, eq=False)
class Opened:
    """The equations of one step, and whether their result is what the forward pass computed."""

    subject: str
    working: Working
    agrees: bool | None  # None if it was not worked out independently
    edit: str = ""  # why the forward pass went on with something else
    labels: tuple[str, ...] = ()  # for the verdict: the name of each logit
    truth: int | None = None  # its index among them


def _agree(worked: np.ndarray, made: np.ndarray) -> bool:
    return bool(np.abs(worked - made).max() <= _TOLERANCE * max(1.0, np.abs(made).max()))


def _by_slot(model: Model, state: np.ndarray) -> np.ndarray:
    """(slots, channels) for a state that is a grid, as that of `worlds` is; else (width,)."""
    grid = state.reshape(model.network.encoder.state_rows, -1)  # (channels, slots)
    return grid.T.squeeze()


def open_step(side: Side, position: int) -> Opened | None:
    """None if the encoder does not write its steps out."""
    states = side.states[0]
    patches = [edit for edit in side.edits if isinstance(edit, Patch)]
    is_patched = any((edit.side, edit.position) == (side.index, position) for edit in patches)
    if Offer.STACK not in side.model.offers:
        earlier = [position - 1] if position else []
        subject = f"read  {side.symbols[position]}"
    elif side.parse and not side.parse.is_leaf(position):
        earlier = list(side.parse.children(position))
        subject = f"reduce “{side.name(earlier[0])}” with “{side.name(earlier[1])}”"
    else:
        shifted = Working()
        vector = _by_slot(side.model, states[position])
        about = "the patch" if is_patched else "the word's own vector"
        shifted.given("word", vector, f"a shift puts {about} on the stack")
        return Opened(f"shift  {side.name(position)}", shifted, agrees=None)
    with autograd.no_grad():
        working = side.model.network.encoder.step_working(side.ids[position], list(states[earlier]))
    if working is None:
        return None
    agrees = _agree(working.result, states[position]) if working.is_independent else None
    edit = "a patch then replaces this state" if is_patched else ""
    return Opened(subject, working, agrees, edit)


def open_attention(
    side: Side, cell: AttentionCell, scores: np.ndarray, weight: float
) -> Opened | None:
    """`scores` is the query's row, masked, and `weight` the cell as the forward pass made it."""
    with autograd.no_grad():
        encoder = side.model.network.encoder
        working = encoder.attention_working(side.ids, side.states, scores, cell, side.counters)
    if working is None:
        return None
    symbols = side.symbols
    query = f"token {cell.query + 1} “{symbols[cell.query]}”"
    key = f"token {cell.key + 1} “{symbols[cell.key]}”"
    is_off = (cell.layer, cell.head) in ablated_heads(side.edits)
    edit = "this head is off, so nothing is fetched" if is_off else ""
    agrees = _agree(working["weight"], np.array(weight))
    return Opened(f"{query} looks at {key}", working, agrees, edit)


def open_verdict(side: Side, probabilities: dict[str, float]) -> Opened:
    """From the vectors of all the sides of its question, to the verdict's `probabilities`."""
    model, question = side.model, side.question
    head = model.network.head
    working = Working()
    roots = list(model.task.fields[: len(question.sides)])
    vectors = []
    for index, (name, tokens) in enumerate(zip(roots, question.sides, strict=True)):
        vectors.append(encode_all(model, [tokens], side.edits, index))
        working.given(
            name, _by_slot(model, vectors[-1]), f"the vector that stands for all of {name}"
        )
    with autograd.no_grad():
        if hasattr(head, "work_through"):
            head.work_through(working, roots)
        else:
            logits = head(*map(autograd.tensor, vectors)).numpy()[0]
            working.add(Line("logits", f"head({', '.join(roots)})", logits, tuple(roots)))
    working.softmax("answer", "logits")
    made = np.array([probabilities[label] for label in model.labels])
    subject = (
        "the two roots become the verdict" if len(roots) == 2 else "the root becomes the verdict"
    )
    labels = tuple(map(model.task.notation.describe, model.labels))
    truth = model.labels.index(question.truth) if question.truth in model.labels else None
    return Opened(subject, working, _agree(working.result, made), labels=labels, truth=truth)
