"""The Batch tab's picture: the id matrix, a stack for each row, and the rows that share a call."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF

from engine.analysis.batching import BatchTrace, Timeline
from engine.data.batch import PADDING_ID
from engine.inference.trace import Side
from engine.models.encoder import Offer
from engine.trees.tree import OPEN
from explorer.scenes.ink import CENTRE, GAP, LEFT, RIGHT, Ink, Spot, columns, cut, titled
from explorer.scenes.timeline import ease
from explorer.scenes.tree import Shape

_HOW = {
    "sequential": "one tree and one reduce at a time",
    "stack": "every row's stack moves in lock step",
    "level": "nodes of one height share a call; equal subtrees are made once",
}


class Entry(NamedTuple):
    """One cell of the id matrix."""

    text: str
    id: int | None  # a reduce that the model chose is no token, and has none
    node: int
    is_dropped: bool


def _entries(side: Side) -> list[Entry]:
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


class BatchPicture:
    """One schedule of a trace. Its first step drops the opening brackets."""

    letters = "SR"

    def __init__(self, trace: BatchTrace, schedule: str) -> None:
        self.trace = trace
        self.schedule = schedule
        self.timeline = trace.timelines[schedule]
        self.shapes = [Shape(side) for side in trace.sides]
        self.entries = [_entries(side) for side in trace.sides]
        self.is_found = Offer.OWN_TREE in trace.model.offers
        self.steps = self.timeline.steps + 1
        self.calls = np.full(self.steps, -1)  # made at each step
        np.maximum.at(self.calls, self.timeline.step_of + 1, self.timeline.call_of)
        self.is_reduce = self.calls >= 0

    def steps_of(self, row: int) -> np.ndarray:
        start = self.trace.starts[row]
        return self.timeline.step_of[start : start + len(self.trace.trees[row])] + 1

    def caption(self, step: int) -> str:
        if step < 0 and self.is_found:
            return "The ids that the model receives, and the reduces (R) that it chooses for them."
        if step < 0:
            return "The padded id matrix, as the model receives it."
        start = f"Step {step + 1:,} of {self.steps:,}:  "
        call = self.calls[step]
        if step == 0 and self.is_found:
            return start + "the model's own choices have fixed each tree"
        if step == 0:
            return start + "drop the opening brackets, which do nothing"
        if call < 0:
            return start + "look up words; the cell is not called"
        rows = self.timeline.calls[call]
        reduced = "1 row" if rows == 1 else f"{rows} rows at once"
        return f"{start}call {call + 1} of {len(self.timeline.calls)} reduces {reduced}"

    def table(self) -> list[list[object]]:
        line = self.timeline
        rows = [
            [
                name,
                node + 1,
                shape.name(node),
                line.step_of[start + node] + 2,
                line.call_of[start + node] + 1 or "",
                line.row_of[start + node],
            ]
            for name, shape, start in zip(
                self.trace.names, self.shapes, self.trace.starts, strict=True
            )
            for node in range(len(shape.tree))
        ]
        return [["input", "node", "text", "step", "call", "buffer row"], *rows]


@dataclass
class BatchScene:
    picture: BatchPicture
    position: float
    lit: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        self.trace = self.picture.trace
        self.step = math.ceil(self.position) - 1
        self.phase = self.position - self.step if self.step >= 0 else 1.0

    def __call__(self, ink: Ink, area: QRectF) -> None:
        area, rows = QRectF(area), len(self.trace.trees)
        lower = max(122, min(170, area.height() - 52 - 62 * rows))
        matrix, stacks = columns(
            cut(area, area.height() - lower - GAP, GAP), 0, area.width() * 0.34
        )
        call, totals = columns(area, 0, stacks.width())
        schedule = self.picture.schedule
        ids = partial(self._each_row, self._row)
        ink.panel("id matrix", matrix, titled("Id matrix", _HOW[schedule], ids))
        title = "Waiting for a parent" if schedule == "level" else "Stacks"
        held = partial(self._each_row, self._stack)
        ink.panel("stacks", stacks, titled(title, "buffer rows, never copies", held))
        ink.panel("call", call, self._call)
        ink.panel("schedules", totals, titled("The same vectors, three ways", "", self._totals))

    def _each_row(self, paint: Callable[[Ink, QRectF, int], None], ink: Ink, area: QRectF) -> None:
        rows = len(self.trace.trees)
        pitch = min(66, area.height() / rows)
        for row in range(rows):
            paint(ink, cut(area, pitch), row)

    def _spot(self, row: int, node: int) -> Spot:
        typed = row < self.trace.model.config.sides
        return Spot(node if typed else None, self.picture.shapes[row].name(node), side=row)

    def _colours(self, ink: Ink, row: int, node: int, step: int) -> tuple[str, str, str]:
        theme = ink.theme
        accent = theme.blue if self.picture.shapes[row].is_leaf[node] else theme.orange
        if step == self.step:
            return accent, accent, theme.card
        if self._is_in_lit_subtree(row, node):
            return theme.blue_wash, theme.blue, theme.text
        if step < self.step:
            return theme.well, theme.line, theme.muted
        return theme.card, accent, accent

    def _is_in_lit_subtree(self, row: int, node: int) -> bool:
        if self.lit is None:
            return False
        lit_row, lit_node = self.lit
        return lit_row == row and self.trace.trees[row].first[lit_node] <= node <= lit_node

    def _row(self, ink: Ink, band: QRectF, row: int) -> None:
        theme = ink.theme
        trees = self.trace.trees
        tree = trees[row]
        has_pointer_room = band.height() > 30
        name_box = band.adjusted(0, 0, 0, -10) if has_pointer_room else band
        ink.text(name_box, self.trace.names[row], size=13, bold=True)
        band = band.adjusted(30, 0, 0, 0)
        t = ease(self.position)  # from 0 to 1 as the opening brackets are dropped
        steps = self.picture.steps_of(row)
        entries = self.picture.entries[row]
        raw = max(map(len, self.picture.entries))  # columns with them
        kept = max(map(len, trees))  # and without
        pitch = max(15, min(44, band.width() / (raw + (kept - raw) * t)))
        pointer = self._pointer(steps)
        scroll = max(0, min(pointer * pitch - band.width() / 2, kept * pitch - band.width()))
        height = band.height() - (12 if has_pointer_room else 3)

        def cell(before: float, after: float) -> QRectF:
            x = band.left() + (before + (after - before) * t) * pitch - scroll
            return QRectF(x, band.top() + 1, pitch - 3, height)

        with ink.within(band.adjusted(-1, -1, 1, 1)):
            for place, (text, token_id, node, is_dropped) in enumerate(entries):
                box = cell(place, tree.first[node] if is_dropped else node)
                if not box.intersects(band) or (is_dropped and t == 1):
                    continue
                with ink.within(opacity=1 - t if is_dropped else 1):
                    plain = theme.card, theme.line, theme.muted
                    colours = plain if is_dropped else self._colours(ink, row, node, steps[node])
                    self._id(ink, box, text, token_id, colours)
                ink.mark(box, self._spot(row, node))
            for extra in range(min(max(raw - len(entries), kept - len(tree)), 200)):
                box = cell(len(entries) + extra, len(tree) + extra)
                shown = 0.0
                if len(entries) + extra < raw:
                    shown += 1 - t
                if len(tree) + extra < kept:
                    shown += t
                if shown and box.intersects(band):
                    with ink.within(opacity=shown):
                        self._id(
                            ink,
                            box,
                            "·",
                            PADDING_ID,
                            (theme.card, theme.line, theme.faint),
                            dashed=True,
                        )
                    ink.mark(box, Spot(tip="padding"))
            reads_in_order = self.picture.schedule != "level"
            if self.step > 0 and reads_in_order and has_pointer_room and pointer >= 0:
                ink.text(
                    cell(pointer, pointer).translated(0, height / 2 + 6), "▲", theme.text, 9, CENTRE
                )

    def _pointer(self, steps: np.ndarray) -> float:
        made = int((steps <= self.step).sum())
        is_moving = made > 1 and (steps == self.step).any()
        if is_moving:
            return made - 2 + ease(self.phase)
        return made - 1

    def _id(
        self,
        ink: Ink,
        box: QRectF,
        token: str,
        number: int | None,
        colours: tuple[str, str, str],
        dashed: bool = False,
    ) -> None:
        ink.box(box, colours[0], colours[1], 4, dashed=dashed)
        if number is not None and box.height() >= 28:
            ink.text(
                box.adjusted(0, box.height() * 0.56, 0, -1), str(number), colours[2], 9, CENTRE
            )
            box = box.adjusted(0, 1, 0, -box.height() * 0.36)
        ink.text(box, token, colours[2], 13 if len(token) < 3 and box.height() > 14 else 10, CENTRE)

    def _stack(self, ink: Ink, band: QRectF, row: int) -> None:
        shape, steps, theme = self.picture.shapes[row], self.picture.steps_of(row), ink.theme
        made = steps <= self.step
        held = np.flatnonzero(made & ((shape.parents < 0) | ~made[shape.parents])).tolist()
        height = band.height() - (12 if band.height() > 30 else 3)
        line = QRectF(band.left(), band.top() + 1, band.width(), height)
        ink.caption(line, f"{len(held)} held", RIGHT)
        room = band.width() - 46
        held = held[-max(1, int(room / 19)) :]
        widths = [min(ink.width_of(shape.name(node), 12), room) + 24 for node in held]
        squeeze = min(1, (room - 18 * len(held)) / max(1, sum(width - 18 for width in widths)))
        x = band.left()
        for node, width in zip(held, widths, strict=True):
            box = QRectF(x, line.top(), 15 + (width - 18) * squeeze, height)
            x = box.right() + 3
            fresh = steps[node] == self.step
            if fresh and not shape.is_leaf[node]:
                colours = (theme.orange_wash, theme.orange, theme.text)
            elif fresh or self.lit == (row, node):
                colours = (theme.blue_wash, theme.blue, theme.text)
            else:
                colours = (theme.card, theme.faint, theme.text)
            with ink.within(opacity=0.3 + 0.7 * ease(self.phase) if fresh else 1):
                self._id(
                    ink,
                    box,
                    shape.name(node),
                    self.picture.timeline.row_of[self.trace.starts[row] + node],
                    colours,
                )
            ink.mark(box, self._spot(row, node))

    def _call(self, ink: Ink, card: QRectF) -> None:
        timeline, theme = self.picture.timeline, ink.theme
        call = self.picture.calls[self.step] if self.step >= 0 else -1
        if call < 0:
            return ink.caption(ink.card(card, "Call of the cell"), "No call at this step.", CENTRE)
        area = ink.card(card, f"Call {call + 1} of the cell", "these rows are one matrix")
        sharing: dict[int, list[tuple[int, int]]] = {}
        for index in np.flatnonzero(timeline.call_of == call).tolist():
            row = int(np.searchsorted(self.trace.starts, index, "right")) - 1
            sharing.setdefault(timeline.row_of[index], []).append(
                (row, index - self.trace.starts[row])
            )
        listed, down = list(sharing.values()), max(1, int((area.height() + 3) / 24))
        across = 1 if len(listed) <= down else 2
        fit = len(listed) if len(listed) <= down * across else down * across - 1

        def line(place: int) -> QRectF:
            width, (column, row) = (area.width() + 16) / across, divmod(place, down)
            return QRectF(area.left() + column * width, area.top() + row * 24, width - 16, 21)

        for place, users in enumerate(listed[:fit]):
            row, node = users[0]
            shape, part = self.picture.shapes[row], (line(0).width() - 100) / 3.6
            who, left, right, arrow, parent = columns(line(place), 50, part, part, 10, 0)
            ink.caption(who, ", ".join(dict.fromkeys(self.trace.names[user] for user, _ in users)))
            for box, shown in zip(
                (left, right, parent), (*shape.tree.children(node), node), strict=True
            ):
                ink.box(
                    box,
                    theme.orange_wash if shown == node else theme.well,
                    theme.orange if shown == node else None,
                    4,
                )
                ink.text(box.adjusted(6, 0, -6, 0), shape.name(shown), size=12, align=CENTRE)
                ink.mark(box, self._spot(row, shown))
            ink.text(arrow, "→", theme.orange, 13, CENTRE)
        if len(listed) > fit:
            ink.caption(line(fit), f"and {len(listed) - fit} more rows")

    def _totals(self, ink: Ink, area: QRectF) -> None:
        def line(cells: tuple[str, ...], colour: str, bold: bool = False) -> None:
            band = cut(area, min(26, pitch))
            if bold:
                ink.box(band.adjusted(-6, 0, 6, 0), ink.theme.blue_wash, radius=4)
            for place, (box, text) in enumerate(
                zip(columns(band, 84, 48, 48, 0), cells, strict=True)
            ):
                ink.text(box, text, colour, 12, RIGHT if place else LEFT, bold)
            ink.mark(band, Spot(action=("schedule", cells[0]) if cells[0] in _HOW else ()))

        pitch = area.height() / 4
        line(("schedule", "calls", "rows", "largest difference"), ink.theme.muted)
        for name, timeline in self.trace.timelines.items():
            line((name, *_counts(name, timeline)), ink.theme.text, name == self.picture.schedule)


def _counts(schedule: str, timeline: Timeline) -> tuple[str, str, str]:
    difference = f"{timeline.difference:.1e}" if timeline.difference else "0"
    if schedule == "sequential":
        difference = "reference"  # the others are compared with it
    return f"{len(timeline.calls):,}", f"{sum(timeline.calls):,}", difference
