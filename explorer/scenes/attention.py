"""The Attention tab's picture: every head small, one head large, and what that head does."""

import math
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QPen

from engine.analysis.attention import AttentionTrace
from explorer.scenes.ink import (
    CENTRE,
    LEFT,
    RIGHT,
    WRAPPED,
    Camera,
    Ink,
    Spot,
    cell_at,
    columns,
    cut,
)

STAGES = ("scores", "mask", "softmax")
_THUMBNAIL_CELLS = 64
_MOST_LINES = 700


class AttentionPicture:
    def __init__(self, trace: AttentionTrace) -> None:
        self.trace = trace
        self.labels = [trace.model.task.notation.symbol(token) for token in trace.tokens]
        blocks = np.arange(0, len(self.labels), math.ceil(len(self.labels) / _THUMBNAIL_CELLS))
        self.thumbnails = np.maximum.reduceat(
            np.maximum.reduceat(trace.weights, blocks, 2), blocks, 3
        )
        self.score_limit = (
            float(np.ceil(np.percentile(np.abs(trace.scores[..., :64, :64]), 95))) or 1.0
        )

    def matrix(self, layer: int, head: int, stage: str) -> np.ndarray:
        trace = self.trace
        if stage == "softmax":
            return trace.weights[layer, head]
        scores = trace.scores[layer, head]
        return np.where(trace.hidden, -np.inf, scores) if stage == "mask" else scores

    def table(self, layer: int, head: int, stage: str) -> list[list[object]]:
        tokens, matrix = self.trace.tokens, self.matrix(layer, head, stage)
        return [
            ["query", *tokens],
            *([token, *row] for token, row in zip(tokens, matrix, strict=True)),
        ]


@dataclass
class AttentionScene:
    picture: AttentionPicture
    layer: int = 0
    head: int = 0
    stage: str = "softmax"
    lines: bool = False
    outlines: bool = True
    lit: int | None = None
    continuation: str = ""
    camera: Camera = field(default_factory=Camera)
    _pitch: float = 0.0  # between tokens, as drawn

    def __call__(self, ink: Ink, area: QRectF) -> None:
        self.trace, self.count = self.picture.trace, len(self.picture.labels)
        heads, main, detail = columns(area, area.width() * 0.25, 0, max(260, area.width() * 0.235))
        self._thumbnails(
            ink,
            ink.card(
                heads, "Heads", "a row a layer" + "; bar: subtree score" * bool(self.trace.tree)
            ),
        )
        hint = "queries above, keys below" if self.lines else "each row looks at the columns"
        inside = ink.card(
            main,
            f"Layer {self.layer + 1}, head {self.head + 1}",
            hint if main.width() > 480 else "",
        )
        ink.zoom_buttons(main)
        (self._lines if self.lines else self._map)(ink, inside)
        with ink.within(detail):
            self._detail(
                ink, ink.card(detail, "This head" if self.trace.tree else "Next character")
            )

    def _thumbnails(self, ink: Ink, area: QRectF) -> None:
        theme, trace = ink.theme, self.trace
        layers, heads = trace.weights.shape[:2]
        top = cut(area, 14)
        across, down = (area.width() - 16) / heads, min(area.height() / layers, 80)
        side = max(2, min(down - 9, across - 5))
        for layer, head in np.ndindex(layers, heads):
            box = QRectF(
                area.left() + 16 + head * across, area.top() + layer * down + 1, side, side
            )
            if head == 0 and down >= 12:
                ink.caption(QRectF(area.left(), box.top(), 16, side), str(layer + 1))
            if layer == 0:
                ink.caption(QRectF(box.left(), top.top(), side, 13), str(head + 1), CENTRE)
            off, chosen = (layer, head) in trace.heads_off, (layer, head) == (self.layer, self.head)
            with ink.within(opacity=0.2 if off else 1):
                ink.heat(box, self.picture.thumbnails[layer, head], 0, 1)
            ink.box(box, None, theme.orange if chosen else theme.line, 2, 2.2 if chosen else 1)
            if off:
                ink.text(box, "off", theme.bad, 12, CENTRE, bold=True)
            tip = f"Layer {layer + 1}, head {head + 1}"
            if trace.following is not None:
                tip += f": {trace.following[layer, head]:.0%} inside subtrees"
                share = float(trace.following[layer, head])
                score = QRectF(box.left(), box.bottom() + 2, side * share, 2.5)
                ink.box(score, theme.orange if share > trace.uniform else theme.faint, radius=1)
            ink.mark(box, Spot(tip=tip, action=("head", layer, head)))

    def _map(self, ink: Ink, area: QRectF) -> None:
        theme, labels, count = ink.theme, self.picture.labels, self.count
        matrix = self.picture.matrix(self.layer, self.head, self.stage)
        low, high = (
            (0, 1)
            if self.stage == "softmax"
            else (-self.picture.score_limit, self.picture.score_limit)
        )
        margin = min(max(ink.width_of(label, 12) for label in set(labels)), 64) + 10
        upright = margin < 26
        above = 18 if upright else margin
        side = min(area.width() - margin, area.height() - above - 22)
        room = min(area.width() - margin, side * self.camera.zoom)
        view = QRectF(area.center().x() - (room - margin) / 2, area.top() + above, room, side)
        frame = Camera(side * self.camera.zoom / room, self.camera.x, self.camera.y).frame(
            view, self.camera.zoom
        )
        ink.zoomable, cell = (view, frame), frame.width() / count
        self._pitch = cell

        def block(row: int, column: int, rows: int = 1, across: int = 1) -> QRectF:
            return QRectF(
                frame.left() + column * cell, frame.top() + row * cell, across * cell, rows * cell
            )

        (top, left), (bottom, right) = (
            cell_at(frame, matrix.shape, p) for p in (view.topLeft(), view.bottomRight())
        )
        with ink.within(view):
            part = matrix[top : bottom + 1, left : right + 1]
            ink.heat(block(top, left, *part.shape), np.where(np.isinf(part), 0, part), low, high)
            if self.stage == "mask":
                self._cross_out(ink, np.isinf(part), block(top, left, *part.shape))
            if (tree := self.trace.tree) and self.outlines:
                for node in tree.inner:
                    first, parent = tree.first[node], tree.parents[node]
                    size, around = node + 1 - first, parent + 1 - tree.first[parent]
                    if size * cell >= 10 and (around - size) * cell >= 7:  # else they would merge
                        colour = theme.orange if self.stage == "softmax" else theme.text
                        ink.box(block(first, first, size, size), None, colour, 0)
            if self.lit is not None:
                ink.box(block(self.lit, 0, 1, count), None, theme.text, 0, 1.6)
        ink.box(view, None, theme.line, 0)
        for index in range(top, bottom + 1):
            middle = block(index, 0).center().y()
            if view.top() <= middle <= view.bottom():
                self._label(
                    ink,
                    QRectF(view.left() - margin, middle - cell / 2, margin - 5, cell),
                    index,
                    RIGHT,
                )
        for index in range(left, right + 1):
            middle = block(0, index).center().x()
            if upright and view.left() <= middle <= view.right():
                self._label(ink, QRectF(middle - 10, view.top() - 18, 20, 16), index, CENTRE)
            elif view.left() <= middle <= view.right():
                self._turned_label(ink, QPointF(middle, view.top() - 4), margin - 5, index, LEFT)

        def spot(point: QPointF) -> Spot:
            query, key = cell_at(frame, matrix.shape, point)
            pair = f"{labels[query]} ({query + 1}) → {labels[key]} ({key + 1})"
            return Spot(query, f"{pair}: {matrix[query, key]:.6f}")

        ink.mark(view, spot)
        ink.scale(QRectF(view.left(), view.bottom() + 6, view.width(), 16), low, high)

    def _cross_out(self, ink: Ink, hidden: np.ndarray, area: QRectF) -> None:
        height, width = area.height() / len(hidden), area.width() / hidden.shape[1]
        edges = np.diff(hidden, prepend=False, append=False).nonzero()
        for row, start, stop in zip(edges[0][::2], edges[1][::2], edges[1][1::2], strict=True):
            run = QRectF(
                area.left() + start * width,
                area.top() + row * height,
                (stop - start) * width,
                height,
            )
            ink.painter.fillRect(run.adjusted(0, 0, 0, 1), QColor(ink.theme.faint))

    def _label(self, ink: Ink, area: QRectF, index: int, align: int, marked: bool = True) -> None:
        tree, lit = self.trace.tree, self.lit
        inside = lit is not None and (tree.first[lit] if tree else lit) <= index <= lit
        ink.token(area, self.picture.labels[index], index + 1, self._pitch, align, inside)
        if marked:
            ink.mark(area, Spot(index))

    def _turned_label(self, ink: Ink, at: QPointF, length: float, index: int, align: int) -> None:
        with ink.within():
            ink.painter.translate(at)
            ink.painter.rotate(-90)
            self._label(
                ink, QRectF(0 if align == LEFT else -length, -8, length, 16), index, align, False
            )

    def _lines(self, ink: Ink, area: QRectF) -> None:
        weights, frame = self.trace.weights[self.layer, self.head], self.camera.frame(area, 1)
        ink.zoomable, pitch = (area, frame), frame.width() / self.count
        self._pitch = pitch
        widest = min(max(ink.width_of(label, 12) for label in set(self.picture.labels)), 64)
        margin = 24 if widest < max(pitch, 14) else widest + 10
        top, bottom = area.top() + margin, area.bottom() - margin
        xs = frame.left() + (np.arange(self.count) + 0.5) * pitch
        seen = np.flatnonzero((xs >= area.left()) & (xs <= area.right()))
        queries = seen if self.lit is None else np.array([self.lit])
        rows, keys = np.nonzero(weights[queries] > 0.02)
        with ink.within(area):
            for line in np.argsort(weights[queries[rows], keys])[-_MOST_LINES:]:
                query, key = queries[rows[line]], keys[line]
                colour = QColor(ink.theme.blue)
                colour.setAlphaF(min(1.0, 0.06 + float(weights[query, key])))
                ink.painter.setPen(QPen(colour, 1 + 2 * float(weights[query, key]) * (pitch > 8)))
                ink.painter.drawLine(QLineF(xs[query], top, xs[key], bottom))
            for index in seen.tolist():
                if margin == 24:
                    for y in (area.top(), bottom + 4):
                        self._label(ink, QRectF(xs[index] - 32, y, 64, 20), index, CENTRE, False)
                else:
                    self._turned_label(ink, QPointF(xs[index], top - 4), margin - 6, index, LEFT)
                    self._turned_label(
                        ink, QPointF(xs[index], bottom + 4), margin - 6, index, RIGHT
                    )
        ink.mark(area, lambda point: Spot(cell_at(frame, (1, self.count), point)[1]))

    def _detail(self, ink: Ink, area: QRectF) -> None:
        theme, trace, task = ink.theme, self.trace, self.trace.model.task
        describe = task.notation.describe
        if trace.following is not None:
            ink.caption(cut(area, 18), "Weight kept inside a token's subtree")
            ink.meter(
                cut(area, 20),
                "this head",
                trace.following[self.layer, self.head],
                theme.orange,
                126,
            )
            ink.meter(cut(area, 20, 8), "uniform", trace.uniform, theme.faint, 126)
        off = len(trace.heads_off)
        ink.caption(
            cut(area, 18),
            f"Answer with {off} head{'s' * (off > 1)} off" if off else "Answer, with every head on",
        )
        for label, chance in list(trace.verdict.probabilities.items())[: 3 if trace.tree else 6]:
            right = label == trace.question.truth
            ink.meter(
                cut(area, 20),
                describe(label) + " ✓" * right,
                chance,
                theme.good if right else theme.blue,
                126 if trace.tree else 40,
            )
        if off and (whole := trace.whole_verdict).prediction:
            ink.caption(
                cut(area, 18),
                f"all on: {describe(whole.prediction)}, {whole.confidence:.0%}",
            )
        cut(area, 8)
        if not trace.tree:
            ink.caption(cut(area, 18), "A sampled continuation")
            return ink.text(area, self.continuation or "…", size=12, align=WRAPPED, mono=True)
        query = self.count - 1 if self.lit is None else self.lit
        weights = trace.weights[self.layer, self.head, query]
        name = task.notation.node_text(trace.tree, query)
        ink.caption(
            cut(area, 18),
            f"Where token {query + 1} looks:  {name}",
        )
        for key in np.argsort(-weights)[: max(0, min(5, int(area.height() / 20)))].tolist():
            ink.meter(
                cut(area, 20),
                f"{key + 1}   {task.notation.node_text(trace.tree, key)}",
                float(weights[key]),
                theme.blue,
                126,
            )
        if self.stage == "mask" and not trace.hidden.any() and area.height() > 18:
            ink.caption(cut(area, 22), "This model's mask hides nothing.")
