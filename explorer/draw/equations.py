"""One step opened up: a diagram of its vectors, and its equations with one unit's numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainterPath

from engine.analysis.equations import WorkedStep
from engine.models.worked.equations import Line
from explorer.draw.heat import paint_heat, subscript
from explorer.draw.layout import cell_at, cut
from explorer.draw.painter import CENTRE, RIGHT, Hotspot, Painter, Panel, signed

INSIDE_PANEL = Panel(
    "inside",
    "The arithmetic of one step, from what goes in to what comes out. Each strip is a vector, "
    "and the equations give the numbers for one place in it; point at a strip to follow another. "
    "W·x is a weighted sum of all the numbers in x, b is a learned constant, σ squeezes a number "
    "into 0 to 1, and tanh into −1 to 1.",
    tells_answer=True,
)

_KEY = "The blue numbers are for the framed place in each vector."
_EQUATION = 17  # the height of one
_WIDEST_BOX = 190
_ANSWER_WIDTH = 200
_ANSWERS_LISTED = 5


def _grid(values: np.ndarray) -> np.ndarray:
    """(rows, columns); slots run from left to right, as in every picture of a state."""
    return np.atleast_2d(values.T)


def short_number(value: float) -> str:
    return signed(value, ".2f" if value == 0 or 0.1 <= abs(value) < 1000 else ".2g")


def arithmetic_text(arithmetic: str, operands: Sequence[float], result: float) -> str:
    """Put numbers in place of each {}, and add the result."""
    if not arithmetic:
        return short_number(result)
    written = arithmetic.format(*map(short_number, operands))
    return f"{written.replace('+ −', '− ').replace('− −', '+ ')} = {short_number(result)}"


def _stages(lines: dict[str, Line]) -> list[list[str]]:
    """Columns of lines, each of which reads only those to its left."""
    depth: dict[str, int] = {}
    for name, line in lines.items():
        depth[name] = 1 + max((depth[source] for source in line.sources), default=-1)
    for name, line in lines.items():
        readers = [depth[other] for other in lines if name in lines[other].sources]
        is_given_number = not line.sources and line.value.size == 1
        if is_given_number and readers:  # it enters just before it is used
            depth[name] = min(readers) - 1
    stages: list[list[str]] = [[] for _ in range(max(depth.values()) + 1)]
    for name in lines:
        stages[depth[name]].append(name)
    return stages


@dataclass
class EquationsPanel:
    opened: WorkedStep
    unit: int | None = None  # by default, the largest of the last vector
    phase: float = 1.0  # how far the numbers have flowed

    def __post_init__(self) -> None:
        self.lines = self.opened.equations.lines
        self.stages = _stages(self.lines)
        self.stage_of = {name: n for n, names in enumerate(self.stages) for name in names}
        self.reached = self.phase * (len(self.stages) - 1)  # the stage that they have got to

    @cached_property
    def shown_unit(self) -> int:
        if self.unit is not None:
            return self.unit
        lines = list(self.lines.values())
        largest_of = lines[0] if self.opened.labels else lines[-1]
        sizes = np.abs(_grid(largest_of.value)).ravel()
        for line in lines:  # a unit that a relu has shut shows nothing flowing
            if line.equation.startswith("relu"):
                sizes = sizes * (np.resize(_grid(line.value), len(sizes)) > 0)
        return int(sizes.argmax())

    def _index(self, line: Line) -> int:
        """The element to write out, counted along the grid's rows. Of logits, the largest."""
        if self.opened.labels and line.name in ("logits", "answer"):
            return int(line.value.argmax())
        return self.shown_unit % line.value.size

    def _at_unit(self, line: Line, values: np.ndarray) -> float:
        grid = _grid(np.broadcast_to(values, line.value.shape))  # an operand may be smaller
        return float(grid.flat[self._index(line)])

    def _place(self, line: Line, index: int) -> str:
        grid = _grid(line.value)
        if grid.size == 1:
            return ""
        row, column = divmod(index, grid.shape[1])
        return subscript(grid, row, column)

    def _is_known(self, name: str) -> bool:
        return self.stage_of[name] <= self.reached + 1e-6

    def paint(self, painter: Painter, card: QRectF) -> None:
        area = painter.card(card, "Inside", self.opened.subject)
        computed = [line for line in self.lines.values() if line.sources]
        with painter.within(card):
            height = min(_EQUATION, area.height() * 0.4 / max(1, len(computed)))
            diagram = cut(area, area.height() - height * len(computed) - 24, 8)
            self._diagram(painter, diagram)
            size = 12 if area.width() > 700 and height > 14 else 11
            longest = max((painter.width_of(line.equation, size) for line in computed), default=0)
            for line in computed:
                self._equation(painter, cut(area, height), line, size, longest)
            self._footer(painter, area)

    # The diagram

    def _boxes(self, area: QRectF) -> dict[str, QRectF]:
        """A column for each stage. A verdict's last stage is wider, and lists the answers."""
        last_width = min(_ANSWER_WIDTH, area.width() * 0.27) if self.opened.labels else 0
        plain = len(self.stages) - 1 if self.opened.labels else len(self.stages)
        gap = min(70, area.width() / len(self.stages) * 0.24)
        room = area.width() - last_width - gap * (len(self.stages) - 1)
        width = min(_WIDEST_BOX if len(self.stages) > 1 else 480, room / plain)
        left = area.left() + (room - width * plain) / 2
        pitch = min(104, area.height() / max(map(len, self.stages)))
        boxes = {}
        for stage, names in enumerate(self.stages):
            top = area.center().y() - pitch * len(names) / 2
            for number, name in enumerate(names):
                box = QRectF(left + stage * (width + gap), 0, width, min(62, pitch - 9))
                if stage == plain:
                    room_for = int(area.height() - 26) // 28
                    listed = min(_ANSWERS_LISTED, len(self.opened.labels), room_for)
                    box = QRectF(box.left(), 0, last_width, 26 + 28 * max(1, listed))
                box.moveTop(top + (number + 0.5) * pitch - box.height() / 2)
                boxes[name] = box
        return boxes

    def _diagram(self, painter: Painter, area: QRectF) -> None:
        boxes = self._boxes(area)
        for name, line in self.lines.items():
            for source in dict.fromkeys(line.sources):
                self._wire(painter, boxes, source, name)
        for name, line in self.lines.items():
            self._box(painter, boxes[name], line)

    def _wire(self, painter: Painter, boxes: dict[str, QRectF], source: str, target: str) -> None:
        """It passes between the boxes of any stages that it skips."""
        start, end = boxes[source], boxes[target]
        path = QPainterPath(QPointF(start.right(), start.center().y()))

        def bend_to(x: float, y: float) -> None:
            at = path.currentPosition()
            middle = (at.x() + x) / 2
            path.cubicTo(middle, at.y(), middle, y, x, y)

        for names in self.stages[self.stage_of[source] + 1 : self.stage_of[target]]:
            passed = [boxes[name] for name in names]
            lanes = [box.top() - 4.5 for box in passed] + [box.bottom() + 4.5 for box in passed]
            y = path.currentPosition().y()
            if any(box.top() - 4 < y < box.bottom() + 4 for box in passed):
                y = min(lanes, key=lambda lane: abs(lane - y) + abs(lane - start.center().y()))
            bend_to(passed[0].left(), y)
            path.lineTo(passed[0].right(), y)
        bend_to(end.left(), end.center().y())

        progress = self.reached - (self.stage_of[target] - 1)
        is_flowing = 0 < progress < 1
        painter.qt.setBrush(Qt.BrushStyle.NoBrush)
        painter.pen(
            painter.theme.orange if is_flowing else painter.theme.faint, 1.2, dashed=progress <= 0
        )
        painter.qt.drawPath(path)
        if is_flowing:
            at = path.pointAtPercent(progress)
            painter.box(QRectF(at.x() - 3.5, at.y() - 3.5, 7, 7), painter.theme.orange, radius=3.5)

    def _box(self, painter: Painter, box: QRectF, line: Line) -> None:
        theme = painter.theme
        is_known = self._is_known(line.name)
        is_result = line.name in (self.opened.equations.state_parts or list(self.lines)[-1:])
        stroke = theme.orange if is_result else theme.faint
        painter.box(box, theme.card, stroke, 6, 1.6 if is_result else 1, dashed=not is_known)
        painter.add_hotspot(box, Hotspot(tip=f"{line.name}: {line.equation}"))
        inside = box.adjusted(6, 2, -6, -5)
        title = cut(inside, 16)
        is_roomy = painter.width_of(line.name, 11, True) <= title.width()
        colour = theme.text if is_known else theme.muted
        size = 11 if is_roomy else 9
        painter.text(title.adjusted(0, 0, 5, 0), line.name, colour, size, bold=is_roomy)
        if not is_known:
            return
        if self.opened.labels and line.name == "answer":
            return self._answers(painter, inside, line.value)
        number = short_number(self._at_unit(line, line.value))
        if line.value.size == 1:
            size = 14 if painter.width_of(number, 14, bold=True) <= inside.width() else 10
            return painter.text(inside, number, theme.blue, size, CENTRE, bold=True)
        if painter.width_of(f"{line.name}  {number}", 11, True) <= title.width():
            painter.text(title, number, theme.blue, 11, RIGHT)
        elif inside.height() > 26:
            painter.text(cut(inside, 14), number, theme.blue, 11)
        if inside.height() >= 5:
            self._strip(painter, inside, line)

    def _strip(self, painter: Painter, area: QRectF, line: Line) -> None:
        grid = _grid(line.value)
        limit = 1.0 if line.is_share else float(np.abs(grid).max()) or 1.0
        paint_heat(painter, area, grid, 0 if line.is_share else -limit, limit)
        row, column = divmod(self._index(line), grid.shape[1])
        width, height = area.width() / grid.shape[1], area.height() / len(grid)
        cell = QRectF(area.left() + column * width, area.top() + row * height, width, height)
        painter.box(cell.adjusted(-1, -1, 1, 1), None, painter.theme.text, 1, 1.3)

        def hotspot(point: QPointF) -> Hotspot:
            index = int(np.ravel_multi_index(cell_at(area, grid.shape, point), grid.shape))
            tip = f"{line.name}{self._place(line, index)} = {grid.flat[index]:.6g}"
            return Hotspot(tip=f"{tip}\n{line.equation}", action=("unit", index))

        painter.add_hotspot(area, hotspot)

    def _answers(self, painter: Painter, area: QRectF, probabilities: np.ndarray) -> None:
        for index in np.argsort(-probabilities)[: round(area.height() / 28)].tolist():
            is_true = index == self.opened.truth
            band = cut(area, 16)
            name = self.opened.labels[index] + (" ✓" if is_true else "")
            painter.text(band.adjusted(0, 0, -36, 0), name, size=12)
            painter.caption(band, f"{probabilities[index]:.0%}", RIGHT)
            colour = painter.theme.good if is_true else painter.theme.blue
            painter.bar(cut(area, 12), probabilities[index], colour)

    # The equations

    def _equation(
        self, painter: Painter, band: QRectF, line: Line, size: int, longest: float
    ) -> None:
        """`longest` is the width of the longest equation, after which the numbers begin."""
        theme = painter.theme
        name = line.name + self._place(line, self._index(line))
        name_width = 104 if size == 12 else 96
        painter.text(
            band.adjusted(0, 0, name_width - band.width(), 0), name, None, size, RIGHT, True
        )
        band = band.adjusted(name_width + 6, 0, 0, 0)
        half = min(longest + 32, band.width() * 0.48)
        painter.text(
            band.adjusted(0, 0, half - band.width() - 6, 0), f"= {line.equation}", size=size
        )
        if self._is_known(line.name):
            numbers = f"= {self._arithmetic(line)}"
            painter.text(band.adjusted(half, 0, 0, 0), numbers, theme.blue, size)
            painter.add_hotspot(band, Hotspot(tip=f"{name} = {line.equation}\n{numbers}"))

    def _arithmetic(self, line: Line) -> str:
        """Write the line's equation with the shown unit's numbers put in."""
        operands = [self._at_unit(line, operand) for operand in line.operands]
        return arithmetic_text(line.arithmetic, operands, self._at_unit(line, line.value))

    def _footer(self, painter: Painter, band: QRectF) -> None:
        theme = painter.theme
        opened = self.opened
        if len(self.lines) == 1:
            (line,) = self.lines.values()
            painter.caption(band, f"{line.equation[:1].upper()}{line.equation[1:]}.")
        else:
            advice = " Point at another to follow it." if painter.on_screen else ""
            painter.caption(band.adjusted(0, 0, -230, 0), f"{_KEY}{advice}")
        if not math.isclose(self.phase, 1):
            return
        checked = "weight" if "weight" in self.lines else "result"
        if opened.edit:
            painter.text(band, opened.edit, theme.orange, 11, RIGHT)
        elif opened.agrees:
            painter.text(band, f"✓ the model got the same {checked}", theme.good, 11, RIGHT)
        elif opened.agrees is not None:
            painter.text(band, f"✗ the model got another {checked}", theme.bad, 11, RIGHT)


def equations_table(opened: WorkedStep) -> list[list[object]]:
    rows: list[list[object]] = [["line", "equation", "values"]]
    for line in opened.equations.lines.values():
        rows.append([line.name, line.equation, *_grid(line.value).ravel()])
    return rows


def paint_opened(
    painter: Painter, card: QRectF, opened: WorkedStep | None, unit: int | None, phase: float = 1.0
) -> None:
    if opened is None:
        return painter.note(
            painter.card(card, "Inside"), "This model has no equations to show for its steps."
        )
    EquationsPanel(opened, unit, phase).paint(painter, card)
