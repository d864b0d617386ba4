"""The Batch tab's picture: the id matrix, a stack for each row, and the rows that share a call."""

import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from engine.analysis.batching import BatchTrace, Timeline
from engine.errors import counted
from engine.inference.trace import Side
from engine.models.batch import PADDING_ID
from engine.models.encoder import Capability
from engine.trees.tree import OPEN
from explorer.draw.layout import GAP, columns, cut
from explorer.draw.painter import CENTRE, LEFT, RIGHT, Hotspot, Painter, Panel, titled
from explorer.draw.patches import paint_patch_sign, patched_positions
from explorer.draw.timeline import ease, step_at, step_number
from explorer.draw.tree_layout import Shape

CELL_GAP = 3
_ROOMY_COLUMN = 44  # spare room widens a column up to this
_ROOM_FOR_A_NUMBER = 28  # the least height of a cell that shows one below its name

ID_MATRIX_PANEL = Panel(
    "id matrix",
    "A batch is several inputs that run together: yours, and the added rows +1, +2 and so on, with "
    "padding to fill short ones. Under each token is its number in the model's vocabulary. Filled "
    "boxes are those that this step works on.",
    is_main=True,
    partner="stacks",
)
STACKS_PANEL = Panel(
    "stacks",
    "What each row has made and not yet used. The small number says where the vector is "
    "stored, so a stack only has to hold numbers and never copies a vector.",
)
CALL_PANEL = Panel(
    "call",
    "The reduces that this step does at once. The cell, the small network that joins two "
    "vectors, is called once for all of them, which is much quicker than doing them one by one.",
)
SCHEDULES_PANEL = Panel(
    "schedules",
    "Three orders in which to do the same reduces; click one to watch it. Fewer calls are "
    "quicker, and “level” makes a repeated part only once. The last column shows that all three "
    "give the same vectors, up to rounding.",
)

_ROOM_FOR_A_POINTER = 30  # the height of a row that has one
_CALL_LINE = 24  # the height of one reduce in the list of a call
SCHEDULE_HINTS = {
    "sequential": "one input at a time, and one reduce at a time",
    "stack": "all the rows take their steps together",
    "level": "nodes of one height are made together, and repeats only once",
}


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
        return side.question.in_typed_names(side.model.task.notation.symbol(token))

    if Capability.FOUND_TREE not in side.model.offers:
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


def min_width(text: str, number: int | None, most: float) -> float:
    """The width at which a cell's name and number can be read, with the gap after it."""
    for_text = 15 if len(text) == 1 else 6.5 * len(text) + 8
    for_number = 7 * len(str(number or 0)) + 5
    return max(min(for_text, most), for_number)


def column_widths(rows: list[list[Entry]]) -> np.ndarray:
    """(columns,): the least that each column of an id matrix needs."""
    widths = np.zeros(max(map(len, rows)))
    for entries in rows:
        needed = [min_width(entry.text, entry.id, most=160) for entry in entries]
        widths[: len(needed)] = np.maximum(widths[: len(needed)], needed)
    return widths


def column_edges(min_widths: np.ndarray, room: float) -> np.ndarray:
    """(columns + 1,): where each begins, and the last ends. They may need more than `room`."""
    spare = max(0, room - min_widths.sum()) / len(min_widths)
    widths = np.maximum(min_widths, np.minimum(min_widths + spare, _ROOMY_COLUMN))
    return np.append(0, widths.cumsum())


def left_of(edges: np.ndarray, column: int) -> float:
    """Return where a column begins. Padding that slides in or out may lie beyond the last."""
    last = len(edges) - 1
    if column <= last:
        return edges.item(column)
    return edges.item(last) + (column - last) * (edges.item(last) - edges.item(last - 1))


def _paint_number(painter: Painter, box: QRectF, number: int, colour: str) -> None:
    painter.text(box.adjusted(0, box.height() * 0.56, 0, -1), str(number), colour, 9, CENTRE)


def _above_the_number(box: QRectF) -> QRectF:
    return box.adjusted(0, 1, 0, -box.height() * 0.36)


def paint_padding(painter: Painter, strip: QRectF, cells: Iterable[QRectF]) -> None:
    """Paint one outline for all the padding cells, since outlines are slow to draw."""
    theme = painter.theme
    painter.box(strip, theme.card, theme.line, 4, dashed=True)
    if strip.height() >= _ROOM_FOR_A_NUMBER:
        with painter.within(strip):
            for cell in cells:
                _paint_number(painter, cell, PADDING_ID, theme.faint)
        strip = _above_the_number(strip)
    label = strip.adjusted(6, 0, -6, 0)
    if painter.width_of("padding", 10) <= label.width():
        painter.text(label, "padding", theme.muted, 10)


def paint_cell(
    painter: Painter, box: QRectF, text: str, number: int | None, colours: Colours
) -> None:
    """A name, with its number below it if there is room."""
    painter.box(box, colours.fill, colours.stroke, 4)
    if number is not None and box.height() >= _ROOM_FOR_A_NUMBER:
        _paint_number(painter, box, number, colours.text)
        box = _above_the_number(box)
    is_roomy = len(text) == 1 or (len(text) == 2 and painter.width_of(text) <= box.width() - 2)
    size = 13 if is_roomy and box.height() > 14 else 10
    painter.phrase(box, text, colours.text, size, CENTRE)


class BatchPicture:
    """One schedule of a batch. Step 0 drops the opening brackets, and the schedule follows."""

    letters = "SR"

    def __init__(self, trace: BatchTrace, schedule: str) -> None:
        self.trace = trace
        self.schedule = schedule
        self.timeline = trace.timelines[schedule]
        self.shapes = [Shape(side) for side in trace.sides]
        self.patched = [patched_positions(side) for side in trace.sides]
        self.entries = [entries_of(side) for side in trace.sides]
        kept = [[entry for entry in row if not entry.is_dropped] for row in self.entries]
        # Of the columns, before and after the opening brackets are dropped
        self.widths_before = column_widths(self.entries)
        self.widths_after = column_widths(kept)
        self.induces_trees = Capability.FOUND_TREE in trace.model.offers
        self.steps = self.timeline.steps + 1
        self.calls = np.full(self.steps, -1)  # the call that each step makes, or -1
        np.maximum.at(self.calls, self.timeline.step_of + 1, self.timeline.call_of)
        self.is_reduce = self.calls >= 0

    def steps_of(self, row: int) -> np.ndarray:
        """(nodes,): the step that makes each node of a row's tree."""
        start = self.trace.starts[row]
        return self.timeline.step_of[start : start + len(self.trace.trees[row])] + 1

    def caption(self, step: int) -> str:
        if step < 0 and self.induces_trees:
            return "The tokens that the model receives, and the reduces (R) that it chooses."
        if step < 0:
            return "The model receives a row of numbers for each input."
        start = f"{step_number(step, self.steps)}  "
        call = self.calls[step]
        if step == 0 and self.induces_trees:
            return start + "the model's own choices have fixed each tree"
        if step == 0:
            return start + "drop the opening brackets, which do nothing"
        if call < 0:
            return start + "only shifts, which look up each word's vector"
        rows = self.timeline.calls[call]
        reduced = "1 reduce" if rows == 1 else f"{rows} reduces at once"
        return f"{start}call {call + 1} of {len(self.timeline.calls)} to the cell does {reduced}"

    def buffer_row(self, row: int, node: int) -> int:
        """Return the row of the buffer that holds a node's vector."""
        return int(self.timeline.row_of[self.trace.starts[row] + node])

    def reduces_in(self, call: int) -> list[list[tuple[int, int]]]:
        """List, for each row of a call's matrix, the (row, node) of every subtree it makes."""
        starts = self.trace.starts
        by_buffer_row: dict[int, list[tuple[int, int]]] = {}
        for index in np.flatnonzero(self.timeline.call_of == call).tolist():
            row = bisect.bisect_right(starts, index) - 1
            node = index - starts[row]
            by_buffer_row.setdefault(self.buffer_row(row, node), []).append((row, node))
        return list(by_buffer_row.values())

    def table(self) -> list[list[object]]:
        """Nodes, steps and calls count from 1, as on screen."""
        table: list[list[object]] = [["input", "node", "text", "step", "call", "buffer row"]]
        for row, (name, shape) in enumerate(zip(self.trace.names, self.shapes, strict=True)):
            for node, step in enumerate(self.steps_of(row)):
                call = "" if shape.is_leaf[node] else self.calls[step] + 1
                stored_at = self.buffer_row(row, node)
                table.append([name, node + 1, shape.name(node), step + 1, call, stored_at])
        return table


def _cell_height(band: QRectF) -> float:
    return band.height() - (12 if band.height() > _ROOM_FOR_A_POINTER else 3)


@dataclass
class BatchScene:
    picture: BatchPicture
    playhead: float
    highlight: tuple[int, int] | None = None  # a row, and a node of its tree

    def __post_init__(self) -> None:
        self.trace = self.picture.trace
        self.step = step_at(self.playhead)
        self.phase = self.playhead - self.step  # how much of that step is done

    def __call__(self, painter: Painter, area: QRectF) -> None:
        area = QRectF(area)
        lower_height = max(122, min(170, area.height() - 52 - 62 * len(self.trace.trees)))
        upper = cut(area, area.height() - lower_height - GAP, GAP)
        matrix, stacks = columns(upper, 0, area.width() * 0.34)
        call, totals = columns(area, 0, stacks.width())
        schedule = self.picture.schedule
        ids = partial(self._each_row, self._row)
        hint = SCHEDULE_HINTS[schedule] + ("; ◆ is patched" if any(self.picture.patched) else "")
        painter.panel(ID_MATRIX_PANEL, matrix, titled("Inputs as numbers", hint, ids))
        title = "Waiting for a parent" if schedule == "level" else "Stacks"
        held = partial(self._each_row, self._stack)
        painter.panel(
            STACKS_PANEL, stacks, titled(title, "a number is a card's place in memory", held)
        )
        painter.panel(CALL_PANEL, call, self._call)
        painter.panel(
            SCHEDULES_PANEL, totals, titled("The same vectors, three ways", "", self._totals)
        )

    def _each_row(
        self, paint: Callable[[Painter, QRectF, int], None], painter: Painter, area: QRectF
    ) -> None:
        rows = len(self.trace.trees)
        pitch = min(66, area.height() / rows)
        for row in range(rows):
            paint(painter, cut(area, pitch), row)

    def _hotspot(self, row: int, node: int) -> Hotspot:
        is_typed = row < self.trace.model.config.sides
        return Hotspot(node if is_typed else None, self.picture.shapes[row].name(node), side=row)

    # The id matrix

    def _id_colours(self, painter: Painter, row: int, node: int, step: int) -> Colours:
        theme = painter.theme
        accent = theme.blue if self.picture.shapes[row].is_leaf[node] else theme.orange
        if step == self.step:
            return Colours(accent, accent, theme.card)
        if self._is_under_highlight(row, node):
            return Colours(theme.blue_wash, theme.blue, theme.text)
        if step < self.step:
            return Colours(theme.well, theme.line, theme.muted)
        return Colours(theme.card, accent, accent)

    def _is_under_highlight(self, row: int, node: int) -> bool:
        if self.highlight is None:
            return False
        highlight_row, highlight_node = self.highlight
        return (
            highlight_row == row
            and self.trace.trees[row].first[highlight_node] <= node <= highlight_node
        )

    def _row(self, painter: Painter, band: QRectF, row: int) -> None:
        theme = painter.theme
        has_pointer_room = band.height() > _ROOM_FOR_A_POINTER
        name_box = band.adjusted(0, 0, 0, -10) if has_pointer_room else band
        painter.text(name_box, self.trace.names[row], size=13, bold=True)
        longest_name = max(painter.width_of(name, bold=True) for name in self.trace.names)
        band = band.adjusted(max(30, longest_name + 8), 0, 0, 0)

        t = ease(self.playhead)  # from 0 to 1 as the opening brackets are dropped
        edges_before = column_edges(self.picture.widths_before, band.width())
        edges_after = column_edges(self.picture.widths_after, band.width())
        middles = (edges_after[:-1] + edges_after[1:]) / 2
        pointer = self._pointer(row)
        pointer_x = float(np.interp(pointer, np.arange(len(middles)), middles))
        scroll = max(0, min(pointer_x - band.width() / 2, edges_after[-1] - band.width()))
        origin = band.left() - scroll
        height = _cell_height(band)

        def edge(before: int, after: int) -> float:
            start = left_of(edges_before, before)
            end = left_of(edges_after, after)
            return origin + start + (end - start) * t

        def cell(before: int, after: int) -> QRectF:
            """It slides from its column before the brackets are dropped to its column after."""
            left = edge(before, after)
            right = edge(before + 1, after + 1)
            return QRectF(left, band.top() + 1, right - left - CELL_GAP, height)

        with painter.within(band.adjusted(-1, -1, 1, 1)):
            self._ids(painter, band, row, cell)
            self._padding(painter, band, row, cell)
            reads_in_order = self.picture.schedule != "level"
            if self.step > 0 and reads_in_order and has_pointer_room and pointer >= 0:
                x = origin + pointer_x - CELL_GAP / 2
                painter.text(
                    QRectF(x - 6, band.top() + height + 1, 12, 12), "▲", theme.text, 9, CENTRE
                )

    def _ids(
        self, painter: Painter, band: QRectF, row: int, cell: Callable[[int, int], QRectF]
    ) -> None:
        theme = painter.theme
        t = ease(self.playhead)
        steps = self.picture.steps_of(row)
        for column, entry in enumerate(self.picture.entries[row]):
            node = entry.node
            opacity = 1 - t if entry.is_dropped else 1
            if opacity == 0:
                continue
            # A dropped bracket fades away into the first word of its subtree.
            box = cell(column, self.trace.trees[row].first[node] if entry.is_dropped else node)
            if not box.intersects(band):
                continue
            if box.left() < band.left() - 1 or box.right() > band.right() + 1:  # it would be cut
                painter.caption(box.intersected(band), "…", CENTRE)
                continue
            colours = Colours(theme.card, theme.line, theme.muted)
            if not entry.is_dropped:
                colours = self._id_colours(painter, row, node, steps[node])
            with painter.within(opacity=opacity):
                paint_cell(painter, box, entry.text, entry.id, colours)
            painter.add_hotspot(box, self._hotspot(row, node))
            if not entry.is_dropped:
                self._sign_if_patched(painter, box, row, node)

    def _sign_if_patched(self, painter: Painter, box: QRectF, row: int, node: int) -> None:
        if node in self.picture.patched[row]:
            with painter.changing_hotspots(lambda hotspot: hotspot._replace(side=row)):
                paint_patch_sign(painter, box.topLeft() + QPointF(5, 5), node)

    def _padding(
        self, painter: Painter, band: QRectF, row: int, cell: Callable[[int, int], QRectF]
    ) -> None:
        """Paint a row's padding, which may grow or shrink once opening brackets are dropped."""
        tokens = len(self.picture.entries[row])
        nodes = len(self.trace.trees[row])
        columns_before = len(self.picture.widths_before)
        columns_after = len(self.picture.widths_after)
        strip = cell(tokens, nodes)
        last = cell(columns_before - 1, columns_after - 1)
        strip.setRight(min(last.right(), band.right() + GAP))
        if strip.width() <= 0:
            return
        pads = range(max(columns_before - tokens, columns_after - nodes))
        cells = (cell(tokens + pad, nodes + pad) for pad in pads)
        paint_padding(painter, strip, takewhile(strip.intersects, cells))
        painter.add_hotspot(strip, Hotspot(tip="Padding, which makes all the rows equally long"))

    def _pointer(self, row: int) -> float:
        """The column that a row has reached. It glides there during the step."""
        steps = self.picture.steps_of(row)
        made = int((steps <= self.step).sum())
        is_moving = made > 1 and (steps == self.step).any()
        if is_moving:
            return made - 2 + ease(self.phase)
        return made - 1

    # The stacks

    def _stack(self, painter: Painter, band: QRectF, row: int) -> None:
        shape = self.picture.shapes[row]
        steps = self.picture.steps_of(row)
        is_made = steps <= self.step
        is_used = (shape.parents >= 0) & is_made[shape.parents]
        held = np.flatnonzero(is_made & ~is_used).tolist()
        line = QRectF(band.left(), band.top() + 1, band.width(), _cell_height(band))
        painter.caption(line, counted(len(held), "card"), RIGHT)
        x = band.left()
        for node, width in self._held_widths(painter, row, held, band.width() - 54).items():
            box = QRectF(x, line.top(), width - CELL_GAP, line.height())
            self._held(painter, box, row, node, is_new=steps[node] == self.step)
            x += width

    def _held_widths(
        self, painter: Painter, row: int, held: list[int], room: float
    ) -> dict[int, float]:
        """A width for each node. The bottom of a stack is left out before names get too short."""
        name = self.picture.shapes[row].name
        least: dict[int, float] = {}
        for node in reversed(held):
            width = min_width(name(node), self.picture.buffer_row(row, node), most=60)
            if least and sum(least.values()) + width > room:
                break
            least[node] = width
        # What is left over is shared in proportion to what more each name could use.
        wanted = {
            node: max(0, painter.width_of(name(node), 12) + 24 - least[node]) for node in least
        }
        share = min(1, (room - sum(least.values())) / max(1, sum(wanted.values())))
        return {node: least[node] + share * wanted[node] for node in reversed(least)}

    def _held(self, painter: Painter, box: QRectF, row: int, node: int, is_new: bool) -> None:
        theme = painter.theme
        shape = self.picture.shapes[row]
        if is_new and not shape.is_leaf[node]:
            colours = Colours(theme.orange_wash, theme.orange, theme.text)
        elif is_new or self.highlight == (row, node):
            colours = Colours(theme.blue_wash, theme.blue, theme.text)
        else:
            colours = Colours(theme.card, theme.faint, theme.text)
        with painter.within(opacity=0.3 + 0.7 * ease(self.phase) if is_new else 1):
            paint_cell(painter, box, shape.name(node), self.picture.buffer_row(row, node), colours)
        painter.add_hotspot(box, self._hotspot(row, node))
        self._sign_if_patched(painter, box, row, node)

    # The call, and the schedules

    def _call(self, painter: Painter, card: QRectF) -> None:
        call = self.picture.calls[self.step] if self.step >= 0 else -1
        if call < 0:
            return painter.caption(
                painter.card(card, "Reduces done together"), "None at this step.", CENTRE
            )
        hint = f"call {call + 1} to the cell, the network that joins two vectors"
        area = painter.card(card, "Reduces done together", hint)
        reduces = self.picture.reduces_in(call)
        down = max(1, int((area.height() + 3) / _CALL_LINE))
        across = 2 if len(reduces) > down and area.width() >= 640 else 1
        listed = len(reduces)
        if listed > down * across:
            listed = down * across - 1  # the last line says how many more there are

        def line(number: int) -> QRectF:
            column, row = divmod(number, down)
            pitch = (area.width() + 16) / across
            left = area.left() + column * pitch
            return QRectF(left, area.top() + row * _CALL_LINE, pitch - 16, _CALL_LINE - 3)

        for number, subtrees in enumerate(reduces[:listed]):
            self._reduce(painter, line(number), subtrees)
        if len(reduces) > listed:
            painter.caption(line(listed), f"and {len(reduces) - listed} more")

    def _reduce(self, painter: Painter, line: QRectF, subtrees: list[tuple[int, int]]) -> None:
        """The inputs that have this subtree, and then: left right → parent."""
        theme = painter.theme
        row, node = subtrees[0]
        shape = self.picture.shapes[row]
        child_width = (line.width() - 100) / 3.6
        inputs, left, right, arrow, parent = columns(line, 50, child_width, child_width, 10, 0)
        names = dict.fromkeys(self.trace.names[each] for each, _ in subtrees)
        painter.caption(inputs, ", ".join(names))
        painter.box(left, theme.well, radius=4)
        painter.box(right, theme.well, radius=4)
        painter.box(parent, theme.orange_wash, theme.orange, 4)
        left_child, right_child = shape.tree.children(node)
        for box, shown in ((left, left_child), (right, right_child), (parent, node)):
            painter.phrase(box.adjusted(6, 0, -6, 0), shape.name(shown), size=12, align=CENTRE)
            painter.add_hotspot(box, self._hotspot(row, shown))
        painter.text(arrow, "→", theme.orange, 13, CENTRE)

    def _totals(self, painter: Painter, area: QRectF) -> None:
        theme = painter.theme
        pitch = min(26, area.height() / 4)

        def write(band: QRectF, texts: tuple[str, ...], colour: str, bold: bool = False) -> None:
            boxes = columns(band, 76, 36, 56, 0)
            for box, text, align in zip(boxes, texts, (LEFT, RIGHT, RIGHT, RIGHT), strict=True):
                painter.text(box, text, colour, 12, align, bold)

        write(cut(area, pitch), ("schedule", "calls", "reduces", "rounding error"), theme.muted)
        for schedule, timeline in self.trace.timelines.items():
            band = cut(area, pitch)
            is_chosen = schedule == self.picture.schedule
            if is_chosen:
                painter.box(band.adjusted(-6, 0, 6, 0), theme.blue_wash, radius=4)
            write(band, (schedule, *_counts(schedule, timeline)), theme.text, bold=is_chosen)
            painter.add_hotspot(band, Hotspot(action=("schedule", schedule)))


def _counts(schedule: str, timeline: Timeline) -> tuple[str, str, str]:
    difference = f"{timeline.difference:.1e}" if timeline.difference else "0"
    if schedule == "sequential":
        difference = "–"  # the others are compared with it
    return f"{len(timeline.calls):,}", f"{sum(timeline.calls):,}", difference
