"""The Gradients tab's picture: the backward pass, from the loss down to the leaves."""

import math
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from engine.analysis.gradients import GradientTrace
from engine.analysis.stack import as_grid
from explorer.scenes.ink import (
    CENTRE,
    RIGHT,
    WRAPPED,
    Camera,
    Ink,
    Spot,
    cell_at,
    columns,
    cut,
    ease,
)
from explorer.scenes.tree import Shape, TreePicture

_DECADES = 4  # the most that the colour scale spans, below the largest gradient


class GradientPicture:
    """A step is a node of a tree model, or a layer of a transformer."""

    def __init__(self, trace: GradientTrace) -> None:
        self.trace, self.task = trace, trace.model.task
        self.shape = Shape(self.task, trace.tree) if trace.tree else None
        self.depths, self.count = trace.sizes.shape
        self.steps = self.count if self.shape else self.depths
        self.is_reduce = (
            ~self.shape.is_leaf[::-1] if self.shape else np.arange(self.steps) < self.steps - 1
        )
        self.largest = float(trace.sizes.max()) or 1.0
        self.smallest = min(max(trace.sizes.min(), self.largest / 10**_DECADES), self.largest / 10)
        rise = np.log(np.maximum(trace.sizes / self.smallest, 1))
        self.levels = (rise / np.log(self.largest / self.smallest)).clip(0, 1)

    def name(self, depth: int, node: int) -> str:
        if self.shape:
            return self.shape.name(node)
        token = self.task.notation.symbol(self.trace.tokens[node])
        return f"{token} ({node + 1}), {self.depth_name(depth)}"

    @staticmethod
    def depth_name(depth: int) -> str:
        return f"layer {depth}" if depth else "embedding"

    def reached_at(self, step: int) -> tuple[int, int]:
        """The (depth, node) that a step ends on."""
        back = self.steps - 1 - max(step, 0)
        return (0, back) if self.shape else (back, self.count - 1)

    def caption(self, step: int) -> str:
        if step < 0:
            return "The forward pass is done. Step to send the margin's gradient back."
        depth, node = self.reached_at(step)
        where = (
            self.name(depth, node)
            if self.shape
            else f"every token at the {self.depth_name(depth)}".replace("the layer", "layer")
        )
        return f"Step {step + 1:,} of {self.steps:,}:  the gradient reaches  {where}"

    def table(self) -> list[list[object]]:
        sizes = self.trace.sizes
        rows = [[d, n + 1, self.name(d, n), sizes[d, n]] for d, n in np.ndindex(sizes.shape)]
        return [["layer", "node", "text", "gradient size"], *rows]


@dataclass
class GradientScene:
    picture: GradientPicture
    position: float
    chosen: tuple[int, int]  # depth and node
    slope: float | None = None  # by finite differences, once it is known
    camera: Camera = field(default_factory=Camera)

    def __call__(self, ink: Ink, area: QRectF) -> None:
        picture, trace = self.picture, self.picture.trace
        main, detail = columns(area, 0, max(270, min(340, area.width() * 0.255)))
        target = picture.task.notation.describe(trace.backward.target)
        kind = (
            "the truth"
            if trace.backward.target == trace.question.truth
            else "the model's own answer"
        )
        inside = ink.card(
            main, "Backward pass", f"margin {trace.backward.margin:.3g} for {kind}, {target}"
        )
        ink.zoom_buttons(main)
        legend = QRectF(inside.left(), inside.bottom() - 14, 330, 16)
        ink.caption(legend, "gradient size")
        ink.scale(
            legend.adjusted(84, 0, 0, 0),
            0,
            1,
            (f"{picture.smallest:.1e}", f"{picture.largest:.1e}"),
        )
        inside.setBottom(inside.bottom() - 22)
        self._tree(ink, inside, picture.shape) if picture.shape else self._layers(ink, inside)
        with ink.within(detail):
            self._detail(ink, ink.card(detail, "Selected gradient"))

    def _tint(self, ink: Ink, depth: int, node: int) -> QColor:
        return QColor(int(ink.theme.sequential[int(255 * self.picture.levels[depth, node])]))

    def _tree(self, ink: Ink, area: QRectF, shape: Shape) -> None:
        picture, done = self.picture, math.floor(self.position)

        def size(ink: Ink, strip: QRectF, node: int) -> None:
            level = picture.levels[0, node]
            strip = strip.adjusted(0, -1, 0, 2)
            ink.painter.fillRect(strip, self._tint(ink, 0, node))
            if strip.width() >= 40 and strip.height() >= 8:
                colour = ink.theme.card if level > 0.4 else ink.theme.text
                ink.text(strip, f"{picture.trace.sizes[0, node]:.1e}", colour, 9, CENTRE)

        reached = np.arange(picture.count) >= picture.count - done
        arriving = picture.count - 1 - done
        sender = shape.tree.parents[arriving] if self.position > done else -1
        TreePicture(
            shape,
            reached,
            size,
            self.camera,
            sender if sender >= 0 else None,
            self.chosen[1],
            tint=lambda node: self._tint(ink, 0, node),
        ).paint(ink, area)

    def _layers(self, ink: Ink, area: QRectF) -> None:
        picture, theme = self.picture, ink.theme
        view = area.adjusted(78, 4, 0, -22)
        frame = self.camera.frame(view, 1)
        ink.zoomable = view, frame
        width, height = frame.width() / picture.count, frame.height() / picture.depths
        for row, depth in enumerate(reversed(range(picture.depths))):
            band = QRectF(frame.left(), frame.top() + row * height, frame.width(), height - 3)
            ink.caption(
                QRectF(area.left(), band.top(), 70, band.height()), picture.depth_name(depth), RIGHT
            )
            with ink.within(view):
                ink.box(band, None, theme.line, 0, dashed=True)
                with ink.within(opacity=ease(self.position - row)):
                    ink.heat(band, picture.levels[depth : depth + 1], 0, 1)
                    for node in range(picture.count) if width >= 44 and height >= 16 else ():
                        colour = theme.card if picture.levels[depth, node] > 0.4 else theme.muted
                        size = picture.trace.sizes[depth, node]
                        ink.text(
                            QRectF(band.left() + node * width, band.top(), width, band.height()),
                            f"{size:.1e}" if size else "0",
                            colour,
                            10,
                            CENTRE,
                        )
        with ink.within(view.adjusted(-2, -2, 2, 22)):
            for node, token in enumerate(picture.trace.tokens):
                label = QRectF(frame.left() + node * width, view.bottom(), width, 20)
                if label.right() > view.left() and label.left() < view.right():
                    ink.token(label, picture.task.notation.symbol(token), node + 1, width, CENTRE)
            depth, node = self.chosen
            top = frame.top() + (picture.depths - 1 - depth) * height
            ink.box(
                QRectF(frame.left() + node * width, top, width, height - 3),
                None,
                theme.orange,
                2,
                2.2,
            )

        def spot(point: QPointF) -> Spot:
            row, node = cell_at(frame, picture.levels.shape, point)
            depth = picture.depths - 1 - row
            return Spot(
                node,
                f"{picture.name(depth, node)}: {picture.trace.sizes[depth, node]:.6g}",
                ("depth", depth),
            )

        ink.mark(view, spot)

    def _detail(self, ink: Ink, area: QRectF) -> None:
        theme, trace = ink.theme, self.picture.trace
        gradient, size = trace.gradients[self.chosen], trace.sizes[self.chosen]
        ink.text(cut(area, 24), self.picture.name(*self.chosen), size=16, bold=True)
        ink.caption(cut(area, 18, 4), "the margin's gradient at this state")
        limit, grid = float(np.abs(gradient).max()) or 1.0, as_grid(trace.model, gradient)
        ink.values(cut(area, 56 if len(grid) > 1 else 30, 2), grid, -limit, limit)
        ink.scale(cut(area, 16, 10), -limit, limit)
        ink.caption(cut(area, 18), "Its size, found in two ways")
        for name, value in (("backward pass", size), ("finite difference", self.slope)):
            band = cut(area, 21)
            ink.text(band, name, size=12)
            ink.text(
                band, "…" if value is None else f"{value:.6e}", size=12, align=RIGHT, mono=True
            )
        if self.slope is not None:
            agree = math.isclose(self.slope, size, rel_tol=1e-3, abs_tol=1e-9)
            verdict = "✓  they agree" if agree else "✗  they differ, as they may at a kink"
            ink.text(cut(area, 24, 4), verdict, theme.good if agree else theme.bad, 12, bold=True)
        how = "The state moves a little each way along its gradient, and the margin is found again."
        if area.height() >= 44:
            ink.text(area, how, theme.muted, 11, WRAPPED)
