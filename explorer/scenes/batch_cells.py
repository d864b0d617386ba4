"""The cells of the Batch tab: what they hold, how wide they must be, and how one is painted."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF

from engine.data.batch import PADDING_ID
from engine.inference.trace import Side
from engine.models.encoder import Offer
from engine.trees.tree import OPEN
from explorer.scenes.ink import CENTRE, Ink

CELL_GAP = 3
_ROOMY_COLUMN = 44  # spare room widens a column up to this
_ROOM_FOR_A_NUMBER = 28  # the least height of a cell that shows one below its name


class Entry(NamedTuple):
    """One cell of the id matrix."""

    text: str
    id: int | None  # a reduce that the model chose is no token, and has none
    node: int
    is_dropped: bool  # an opening bracket


class Colours(NamedTuple):
    fill: str
    stroke: str
    text: str


def entries_of(side: Side) -> list[Entry]:
    tree = side.parse
    assert tree

    def symbol(token: str) -> str:
        return side.question.in_own_names(side.model.task.notation.symbol(token))

    if Offer.OWN_TREE not in side.model.offers:
        return [
            Entry(symbol(token), side.model.vocabulary[token], node, token == OPEN)
            for token, node in zip(tree.tokens, tree.token_nodes, strict=True)
        ]
    entries = []
    for node, token in enumerate(side.tokens):
        if tree.is_leaf(node):
            entries.append(Entry(symbol(token), int(side.ids[node]), node, False))
        else:
            entries.append(Entry("R", None, node, False))
    return entries


def least_width(text: str, number: int | None, most: float) -> float:
    """The width at which a cell's name and number can be read, with the gap after it."""
    for_text = 15 if len(text) == 1 else 6.5 * len(text) + 8
    for_number = 6 * len(str(number or 0)) + 3
    return max(min(for_text, most), for_number)


def column_widths(rows: list[list[Entry]]) -> np.ndarray:
    """(columns,): the least that each column of an id matrix needs."""
    widths = np.zeros(max(map(len, rows)))
    for entries in rows:
        needed = [least_width(entry.text, entry.id, most=90) for entry in entries]
        widths[: len(needed)] = np.maximum(widths[: len(needed)], needed)
    return widths


def column_edges(least_widths: np.ndarray, room: float) -> np.ndarray:
    """(columns + 1,): where each begins, and the last ends. They may need more than `room`."""
    spare = max(0, room - least_widths.sum()) / len(least_widths)
    widths = np.maximum(least_widths, np.minimum(least_widths + spare, _ROOMY_COLUMN))
    return np.append(0, widths.cumsum())


def left_of(edges: np.ndarray, column: int) -> float:
    """Where a column begins. Padding that is sliding in or out may lie beyond the last."""
    last = len(edges) - 1
    if column <= last:
        return edges.item(column)
    return edges.item(last) + (column - last) * (edges.item(last) - edges.item(last - 1))


def _paint_number(ink: Ink, box: QRectF, number: int, colour: str) -> None:
    ink.text(box.adjusted(0, box.height() * 0.56, 0, -1), str(number), colour, 9, CENTRE)


def _above_the_number(box: QRectF) -> QRectF:
    return box.adjusted(0, 1, 0, -box.height() * 0.36)


def paint_padding(ink: Ink, strip: QRectF, cells: Iterable[QRectF]) -> None:
    """One outline for all the cells: most of a matrix is padding, and outlines are slow to draw."""
    theme = ink.theme
    ink.box(strip, theme.card, theme.line, 4, dashed=True)
    if strip.height() >= _ROOM_FOR_A_NUMBER:
        with ink.within(strip):
            for cell in cells:
                _paint_number(ink, cell, PADDING_ID, theme.faint)
        strip = _above_the_number(strip)
    label = strip.adjusted(6, 0, -6, 0)
    if ink.width_of("padding", 10) <= label.width():
        ink.text(label, "padding", theme.muted, 10)


def paint_cell(ink: Ink, box: QRectF, text: str, number: int | None, colours: Colours) -> None:
    """A name, with its number below it if there is room."""
    ink.box(box, colours.fill, colours.stroke, 4)
    if number is not None and box.height() >= _ROOM_FOR_A_NUMBER:
        _paint_number(ink, box, number, colours.text)
        box = _above_the_number(box)
    is_roomy = len(text) == 1 or (len(text) == 2 and ink.width_of(text) <= box.width() - 2)
    size = 13 if is_roomy and box.height() > 14 else 10
    ink.text(box, text, colours.text, size, CENTRE)
