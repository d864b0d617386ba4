"""One stage as a diagram: the residual stream along the bottom, and its branches above."""

from dataclasses import dataclass
from itertools import groupby

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainterPath

from engine.models.worked.block import ATTENTION, Part
from explorer.draw.heat import paint_heat
from explorer.draw.layout import cut
from explorer.draw.painter import CENTRE, RIGHT, WRAPPED, Hotspot, Painter
from explorer.draw.timeline import ease
from explorer.views.block.picture import BlockPicture, groups_of

_PLUS = 9  # the radius of a sum's sign
_WIDE_BOX = 76  # in which a name stands beside its symbol, and not below
_WIDEST_BOX = 150
_TALLEST_BOX = 76
_LOWEST_BOX = 28  # that holds both a symbol and its numbers
_BRANCH_TITLE = 22


@dataclass
class Diagram:
    picture: BlockPicture
    number: int  # of the stage
    playhead: float
    opened: Part | None

    def __post_init__(self) -> None:
        self.stage = self.picture.stages[self.number]
        self.parts = {part.symbol: part for part in self.stage.parts}
        self.is_last = self.number == len(self.picture.stages) - 1
        self.boxes: dict[str, QRectF] = {}
        self.signs: dict[str, QPointF] = {}  # of the sums that a branch joins

    def progress(self, part: Part) -> float:
        """Say how far its numbers have arrived, from 0 to 1."""
        step = self.picture.step_of.get((self.number, part.symbol))
        return 1.0 if step is None else min(1.0, max(0.0, self.playhead - step))

    # Where things stand

    def _columns(self) -> dict[str, int]:
        """A lone part that opens a branch stands right above the stream's part that it reads."""
        columns: dict[str, int] = {}
        for group in groups_of(self.stage):
            read = [self.parts[source] for part in group for source in part.sources]
            column = 1 + max((columns[each.symbol] for each in read), default=-1)
            if len(group) == 1 and group[0].branch and not any(each.branch for each in read):
                column -= 1
            columns |= {part.symbol: column for part in group}
        return columns

    def _lay_out(self, area: QRectF) -> None:
        columns = self._columns()
        count = max(columns.values()) + 1 + self.is_last
        gap = min(70, area.width() / count * (0.17 if self.stage.layer is not None else 0.3))
        width = min(_WIDEST_BOX, (area.width() - gap * (count - 1) - 12) / count)
        left = area.center().x() - (count * width + (count - 1) * gap) / 2
        height = min(_TALLEST_BOX, area.height() * 0.24)
        gap_below = 22 if area.height() > 190 else 6
        stream = area
        if self.stage.layer is not None:
            stream = QRectF(area.left(), area.bottom() - height, area.width(), height)
        else:
            height = min(_TALLEST_BOX, area.height() * 0.4)
        above = QRectF(area.left(), area.top(), area.width(), area.height() - height - gap_below)
        self.branch_band = above
        above = above.adjusted(0, _BRANCH_TITLE, 0, -3)
        for group in groups_of(self.stage):
            lane = above if group[0].branch else stream
            if len(group) > 1 and lane.height() < len(group) * _LOWEST_BOX:
                lane = self.branch_band  # beside the branch's title, which stands further left
            pitch = min(height + 24, lane.height() / len(group))
            tall = min(height, pitch - 4) if len(group) > 1 else height
            for row, part in enumerate(group):
                middle = lane.center().y() + (row - (len(group) - 1) / 2) * pitch
                x = left + columns[part.symbol] * (width + gap)
                self.boxes[part.symbol] = QRectF(x, middle - tall / 2, width, tall)
        for part in self.stage.parts:
            if part.is_sum and self.parts[part.sources[-1]].branch:
                below = self.boxes[part.sources[-1]].center().x()
                self.signs[part.symbol] = QPointF(below, stream.center().y())
        if self.is_last:
            x = left + (count - 1) * (width + gap)
            self.boxes["answer"] = QRectF(x, stream.center().y() - height / 2, width, height)

    def _route(self, source: Part, target: Part) -> QPainterPath:
        start, end = self.boxes[source.symbol], self.boxes[target.symbol]
        if source.branch and (sign := self.signs.get(target.symbol)):  # down into a sum
            path = QPainterPath(QPointF(start.center().x(), start.bottom()))
            turn = sign.y() - _PLUS - 26
            path.lineTo(start.center().x(), turn - 8)
            path.cubicTo(start.center().x(), turn + 14, sign.x(), turn, sign.x(), sign.y() - _PLUS)
            return path
        is_far = end.left() - start.right() > start.width()
        if target.branch and not source.branch and (is_far or start.left() == end.left()):
            path = QPainterPath(QPointF(end.center().x(), start.center().y()))  # up from the stream
            path.lineTo(end.center().x(), end.bottom())
            return path
        path = QPainterPath(QPointF(start.right(), start.center().y()))
        if is_far and source.branch:  # it passes beneath the part between
            path.lineTo(end.left() - start.width() * 0.5, start.center().y())
            path.quadTo(end.center().x(), start.center().y(), end.center().x(), end.bottom())
            return path
        middle = (start.right() + end.left()) / 2
        y = end.center().y()
        path.cubicTo(middle, start.center().y(), middle, y, end.left(), y)
        return path

    # Painting

    def paint(self, painter: Painter, area: QRectF) -> None:
        self._lay_out(area)
        for branch, parts in groupby(self.stage.parts, lambda part: part.branch):
            if branch:
                self._branch(painter, branch, list(parts))
        for target in self.stage.parts:
            for source in map(self.parts.__getitem__, target.sources):
                # Going backward, a wire brings the gradient to its source.
                arrived = self.progress(source if self.picture.backward else target)
                is_stream = not source.branch and not target.branch
                self._wire(painter, self._route(source, target), arrived, is_stream)
        if self.is_last:
            self._answer(painter)
        for symbol, sign in self.signs.items():
            self._sign(painter, sign)
            beside = QRectF(area.left(), sign.y() + 6, sign.x() - _PLUS - 8 - area.left(), 16)
            if symbol == next(iter(self.signs)):
                painter.caption(beside, self._stream_name, RIGHT)
        for part in self.stage.parts:
            self._box(painter, part)

    @property
    def _stream_name(self) -> str:
        return "residual stream" if self.picture.side.model.offers >= {"residual"} else "gated path"

    def _branch(self, painter: Painter, branch: str, parts: list[Part]) -> None:
        theme = painter.theme
        left = self.boxes[parts[0].symbol].left() - 4
        right = self.boxes[parts[-1].symbol].right() + 4
        band = QRectF(left, self.branch_band.top(), right - left, self.branch_band.height())
        is_off = self.picture.path.is_off(self.stage, parts[0])
        wash = theme.blue_wash if branch == ATTENTION else theme.orange_wash
        painter.box(band, theme.well if is_off else wash, radius=8)
        title = cut(band.adjusted(7, 2, -5, 0), _BRANCH_TITLE - 4)
        name = "Attention" if branch == ATTENTION else "Feed-forward"
        switch = QRectF(title.right() - 32, title.top() + 1, 32, 16)
        title.setRight(switch.left() - 2)
        fits = painter.width_of(name, 12, True) <= title.width()
        painter.text(title, name, size=12 if fits else 10, bold=fits)
        if is_off:
            painter.box(switch, theme.bad, radius=8)
            painter.text(switch, "off", theme.card, 11, CENTRE, bold=True)
        elif painter.on_screen:
            painter.box(switch, theme.card, theme.faint, 8)
            painter.caption(switch, "on", CENTRE)
        tip = f"Switch this block's {name.lower()} {'on' if is_off else 'off'} ({name[0]})"
        painter.add_hotspot(switch, Hotspot(tip=tip, action=("switch", branch)))

    def _wire(self, painter: Painter, path: QPainterPath, arrived: float, is_stream: bool) -> None:
        theme = painter.theme
        is_flowing = 0 < arrived < 1
        colour = theme.faint if arrived == 0 else theme.solid if is_stream else theme.muted
        painter.qt.setBrush(Qt.BrushStyle.NoBrush)
        width = 3.5 if is_stream and arrived else 1.3
        painter.pen(theme.orange if is_flowing else colour, width, dashed=arrived == 0)
        painter.qt.drawPath(path)
        if is_flowing:
            at = path.pointAtPercent(1 - ease(arrived) if self.picture.backward else ease(arrived))
            painter.box(QRectF(at.x() - 4.5, at.y() - 4.5, 9, 9), theme.orange, radius=4.5)

    def _sign(self, painter: Painter, at: QPointF) -> None:
        disc = QRectF(at.x() - _PLUS, at.y() - _PLUS, 2 * _PLUS, 2 * _PLUS)
        painter.box(disc, painter.theme.card, painter.theme.solid, _PLUS, 1.8)
        painter.text(disc, "+", size=14, align=CENTRE, bold=True)

    def _box(self, painter: Painter, part: Part) -> None:
        theme = painter.theme
        box = self.boxes[part.symbol]
        arrived = self.progress(part)
        if part is self.opened:
            painter.box(box, theme.card, theme.orange, 6, 2.2)
        else:
            painter.box(box, theme.card, theme.faint, 6, dashed=arrived < 1)
        tip = f"{part.name}:  {part.symbol} = {part.formula}"
        painter.add_hotspot(box, Hotspot(tip=tip, action=("open", part.symbol)))
        inside = box.adjusted(5, 2, -5, -5)
        title = cut(inside, 16, 1)
        if inside.height() < 4:  # no room for its numbers
            title.moveTop(box.center().y() - 9)
        symbol = f"∂{part.symbol}" if self.picture.backward else part.symbol
        painter.text(title, symbol, theme.text if arrived else theme.muted, 13, bold=True)
        beside = title.adjusted(painter.width_of(symbol, 13, True) + 4, 0, 3, 0)
        fits = painter.width_of(part.name, 11) <= beside.width()
        if fits and (box.width() >= _WIDE_BOX or inside.height() <= 26):
            painter.caption(beside, part.name)
        elif inside.height() > 26:
            painter.text(cut(inside, 13, 2).adjusted(0, 0, 4, 0), part.name, theme.muted, 10)
        if arrived > 0.5 and inside.height() >= 4:
            is_unused = self.picture.path.is_off(self.stage, part)
            with painter.within(opacity=(2 * arrived - 1) * (0.35 if is_unused else 1)):
                paint_heat(painter, inside, *self.picture.strip(part))

    def _answer(self, painter: Painter) -> None:
        picture, theme = self.picture, painter.theme
        box, last = self.boxes["answer"], self.stage.parts[-1]
        step = 0 if picture.backward else picture.steps - 1
        arrived = min(1.0, max(0.0, self.playhead - step))
        path = QPainterPath(QPointF(self.boxes[last.symbol].right(), box.center().y()))
        path.lineTo(box.left(), box.center().y())
        if picture.is_read_out:
            self._wire(painter, path, self.progress(last) if picture.backward else arrived, True)
        else:
            below = QRectF(box.center().x() - 90, box.bottom() + 4, 180, 16)
            painter.caption(below, "not from this token", CENTRE)
        stroke = theme.orange if self.opened is None else theme.faint
        painter.box(box, theme.card, stroke, 6, 2.2 if self.opened is None else 1, arrived < 1)
        inside = box.adjusted(6, 2, -4, -3)
        painter.text(cut(inside, 16, 3), "margin m" if picture.backward else "answer", bold=True)
        if arrived < 1 or painter.hides_answers or picture.verdict.prediction is None:
            return
        if picture.backward:
            text = f"{picture.margin:.2f}, for “{picture.target}”"
        else:
            text = picture.describe(picture.verdict.prediction)
        painter.text(inside, text, theme.blue, 12, WRAPPED)
