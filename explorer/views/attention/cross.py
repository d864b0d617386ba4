"""The Attention tab for a model that writes: each output word looking at the input."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from engine.errors import check_index
from engine.inference.trace import Trace
from explorer.draw.focus import Camera
from explorer.draw.heat import paint_heat, paint_scale
from explorer.draw.layout import GAP, cell_at, columns, cut
from explorer.draw.outputs import OUTPUT_HEIGHT, Aside, OutputDiff
from explorer.draw.painter import CENTRE, LEFT, RIGHT, Hotspot, Painter, Panel, titled

HEADS_PANEL = Panel(
    "decoder heads",
    "Each small map is a head: one way to look at the input while writing. Click one, or "
    "move with the arrow keys.",
)
HEAD_PANEL = Panel(
    "decoder head",
    "The model writes one word at a time, and last chooses to end. Each column is a word that it "
    "wrote, and shows how much this head looked at each input word while choosing it. A red frame "
    "marks the first wrong word.",
    tells_answer=True,
    is_main=True,
)

END = "(end)"
_LARGEST_CELL = 64


class CrossPicture:
    def __init__(self, trace: Trace, layer: int | None, head: int | None) -> None:
        self.side = side = trace.sides[0]
        maps = side.cross_attention
        assert maps is not None
        self.maps = maps  # (layers, heads, output words and the end, positions)
        self.layers, self.heads = maps.shape[:2]
        if layer is None and head is None:  # the head whose gaze moves most as the output goes on
            layer, head = divmod(int(maps.var(2).sum(-1).argmax()), self.heads)
        self.layer, self.head = layer or 0, head or 0
        check_index("layer", self.layer, self.layers, "the decoder's attention")
        check_index("head", self.head, self.heads, "each layer")
        self.inputs = side.symbols
        output = (trace.verdict.prediction or "").split()
        self.outputs = [*output, END][: maps.shape[2]]
        self.aside = Aside(trace.model)
        truth = None if trace.question.truth is None else trace.question.truth.split()
        self.comparison = OutputDiff(self.aside.chips, output, truth)

    def chosen(self, layer: int | None, head: int | None) -> tuple[int, int]:
        """Give the head that is asked for, or else its own."""
        return self.layer if layer is None else layer, self.head if head is None else head

    def table(self, layer: int, head: int) -> list[list[object]]:
        rows = zip(self.outputs, self.maps[layer, head].tolist(), strict=True)
        return [["output", *self.inputs], *([word, *weights] for word, weights in rows)]


@dataclass
class CrossScene:
    picture: CrossPicture
    layer: int
    head: int
    highlight: int | None
    camera: Camera

    def __call__(self, painter: Painter, area: QRectF) -> None:
        picture = self.picture
        area = QRectF(area)
        width = area.width() * 0.17
        picture.aside.paint(painter, area, picture.comparison)
        if picture.layers * picture.heads > 1:
            heads, area = columns(area, width, 0)
            painter.panel(HEADS_PANEL, heads, titled("Heads", "", self._heads))
        painter.panel(HEAD_PANEL, cut(area, area.height() - OUTPUT_HEIGHT, GAP), self._map)
        picture.comparison.paint_output(painter, area)

    def _heads(self, painter: Painter, area: QRectF) -> None:
        """Paint a column for each layer, since a map is wider than it is tall."""
        picture, theme = self.picture, painter.theme
        top = cut(area, 16)
        across = (area.width() - 14) / picture.layers
        down = min(area.height() / picture.heads, 70)
        for layer, head in np.ndindex(picture.layers, picture.heads):
            left = area.left() + 14 + layer * across
            box = QRectF(left, area.top() + head * down, across * 0.93, down * 0.88)
            if head == 0:
                name = f"layer {layer + 1}" if across > 50 else str(layer + 1)
                painter.caption(QRectF(left, top.top(), box.width(), 14), name, CENTRE)
            if layer == 0 and down >= 12:
                painter.caption(QRectF(area.left(), box.top(), 14, box.height()), str(head + 1))
            paint_heat(painter, box, picture.maps[layer, head].T, 0, 1)
            is_open = (layer, head) == (self.layer, self.head)
            painter.box(
                box, None, theme.orange if is_open else theme.line, 2, 2.2 if is_open else 1
            )
            tip = f"Layer {layer + 1}, head {head + 1}"
            painter.add_hotspot(box, Hotspot(tip=tip, action=("head", layer, head)))

    def _map(self, painter: Painter, card: QRectF) -> None:
        picture = self.picture
        title = f"Layer {self.layer + 1}, head {self.head + 1}"
        area = painter.card(
            card, title, "where it looked (rows) as it wrote each word (columns)", spare=90
        )
        painter.zoom_buttons(card)
        grid = picture.maps[self.layer, self.head].T  # (positions, output words)
        margin = min(90, max(painter.width_of(word, 12) for word in picture.inputs)) + 10
        above = 22 if picture.aside.chips.has_initials else 64
        view = area.adjusted(margin, above, 0, -22)
        view.setWidth(min(view.width(), _LARGEST_CELL * grid.shape[1]))
        view.setHeight(min(view.height(), _LARGEST_CELL * grid.shape[0]))
        view.translate((area.right() - view.right()) / 2, 0)
        frame = self.camera.frame(
            view, min(self.camera.zoom, max(1, 20 * len(grid) / view.height()))
        )
        painter.zoomable = view, frame
        across, down = frame.width() / grid.shape[1], frame.height() / grid.shape[0]

        def hotspot(point: QPointF) -> Hotspot:
            position, time = cell_at(frame, grid.shape, point)
            pair = f"{picture.outputs[time]} ({time + 1}) → {picture.inputs[position]}"
            return Hotspot(position, f"{pair}: {grid[position, time]:.3f}")

        with painter.within(view):
            paint_heat(painter, frame, grid, 0, 1)
            if self.highlight is not None:
                row = QRectF(frame.left(), frame.top() + self.highlight * down, frame.width(), down)
                painter.box(row, None, painter.theme.text, 0, 1.6)
        painter.box(view, None, painter.theme.line, 0)
        painter.add_hotspot(view, hotspot)
        with painter.within(view.adjusted(-margin, 0, 0, 0)):
            for position, word in enumerate(picture.inputs if down >= 10 else ()):
                label = QRectF(
                    view.left() - margin, frame.top() + position * down, margin - 6, down
                )
                painter.text(label, word, size=12 if down >= 14 else 10, align=RIGHT)
                painter.add_hotspot(label, Hotspot(position))
        with painter.within(view.adjusted(-1, -above, 1, 1)):
            for time in range(grid.shape[1]):
                column = QRectF(frame.left() + time * across, view.top(), across, view.height())
                self._column(painter, column, time, above)
        scale = QRectF(view.left(), view.bottom() + 6, min(view.width(), 200), 16)
        paint_scale(painter, scale, 0, 1)

    def _column(self, painter: Painter, column: QRectF, time: int, above: float) -> None:
        """Head a column with its word, and frame the one at which the output goes wrong."""
        picture = self.picture
        chips, word = picture.aside.chips, picture.outputs[time]
        size = min(18, column.width() - 1)
        chip = QRectF(column.center().x() - size / 2, column.top() - size - 3, size, size)
        if size >= 7 and not chips.has_initials:
            with painter.turned(QPointF(column.center().x(), column.top() - 4), -90):
                painter.text(QRectF(0, -8, above - 4, 16), word, size=11, align=LEFT)
        elif size >= 7 and word == END:
            painter.caption(chip.adjusted(-4, 0, 4, 0), "end" if size == 18 else "·", CENTRE)
        elif size >= 7:
            chips.paint_one(painter, chip, word, is_short=True)
        if time == picture.comparison.parts_at:
            painter.box(column, None, painter.theme.bad, 0, 2)
