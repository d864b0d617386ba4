"""One attention head against a dependency tree: the true arcs above, and its own choices below."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF

from engine.analysis.controls import arcs_between_neighbours
from engine.analysis.words import choices, word_positions
from engine.inference.trace import Side
from explorer.scenes.arcs import Arc, WordRow, arc_levels
from explorer.scenes.focus import Camera
from explorer.scenes.ink import RIGHT, Ink, Spot
from explorer.scenes.layout import cut
from explorer.scenes.patches import paint_patch_sign


@dataclass
class HeadArcs:
    side: Side
    weights: np.ndarray  # (query, key)
    camera: Camera
    lit: int | None
    patched: frozenset[int]

    def paint(self, ink: Ink, area: QRectF) -> None:
        theme = ink.theme
        syntax = self.side.syntax
        assert syntax
        heads = syntax.parents
        positions = word_positions(self.side)
        chosen = choices(self.weights, positions).tolist()
        followed = [
            head >= 0 and (chosen[word] == head or chosen[head] == word)
            for word, head in enumerate(heads)
        ]
        true_arcs = [
            Arc(head, word, theme.good if followed[word] else theme.muted, relation or "")
            for word, (head, relation) in enumerate(zip(heads, syntax.categories, strict=True))
        ]
        own_arcs = []
        for word, other in enumerate(chosen):
            if other < 0 or self.lit not in (None, positions[word]):
                continue
            is_arc = heads[word] == other or heads[other] == word
            weight = f"{self.weights[positions[word], positions[other]]:.0%}"
            colour = theme.good if is_arc else theme.muted
            own_arcs.append(Arc(word, other, colour, weight, is_dashed=not is_arc))

        heading = cut(area, 16)
        ink.caption(heading, "The true arcs")
        control = arcs_between_neighbours(heads)
        score = f"it follows {sum(followed)} of {len(heads) - 1} (a next-word rule, {control})"
        ink.text(heading, score, theme.good if sum(followed) > control else theme.muted, 12, RIGHT)
        footing = QRectF(area.left(), area.bottom() - 14, area.width(), 16)
        ink.caption(footing, "The other word that each looks at most")
        area.setBottom(footing.top())
        symbol = self.side.model.task.notation.symbol
        row = WordRow(ink, area, self.camera, [symbol(word or "") for word in syntax.words])
        height = 26 if row.has_room else 64
        room = (area.height() - height) / 2
        with ink.within(area.adjusted(-8, -2, 8, 2)):
            for arcs, base, rise in (
                (true_arcs, area.top() + room, room),
                (own_arcs, area.bottom() - room, -room),
            ):
                levels = arc_levels([(arc.start, arc.end) for arc in arcs])
                row.paint_arcs(ink, arcs, levels, base, rise)
            for word in row.in_sight:
                box = row.box(word, area.top() + room + 1, height - 2)
                position = int(positions[word])
                ink.box(box, theme.blue_wash if position == self.lit else theme.well, radius=4)
                row.paint_word(ink, word, box)
                if position >= 0:
                    ink.mark(box, Spot(position))
                if position in self.patched:
                    paint_patch_sign(ink, box.topLeft(), position)
