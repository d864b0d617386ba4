"""A dependency tree, over the binary steps that a model takes through it.

It is painted in place of a `TreePicture`, and reads from that which nodes are made, active and
highlighted.
"""

from PySide6.QtCore import QPointF, QRectF

from engine.inference.trace import Side
from engine.parses.syntax import Syntax
from explorer.draw.arcs import Arc, WordRow, arc_levels
from explorer.draw.painter import Hotspot, Painter
from explorer.draw.patches import paint_patch_sign
from explorer.draw.tree import TreePicture, paint_badge, paint_valence_sign


class Dependencies:
    """A dependency tree. Under each word is the state of all that depends on it."""

    def __init__(self, side: Side, syntax: Syntax) -> None:
        tree = side.parse
        assert tree
        self.syntax = syntax
        self._parents = tree.parents
        self.words = [side.model.task.notation.symbol(word or "") for word in syntax.words]
        self.levels = arc_levels([(head, word) for word, head in enumerate(syntax.parents)])
        # The step at which each word is joined to its head; for the root, the last.
        self.joins = [node if node == tree.root else tree.parents[node] for node in syntax.nodes]

    def _word_of(self, step: int) -> int:
        """Find the word whose state this step completes, or else brings nearer."""
        while step not in self.syntax.nodes:
            step = self._parents[step]
        return self.syntax.nodes.index(step)

    def _arc(self, painter: Painter, word: int, binary: TreePicture) -> Arc:
        theme = painter.theme
        join = self.joins[word]
        colour = theme.muted if binary.made[join] else theme.faint
        width = 1.3
        if join == binary.active:
            colour, width = theme.orange, 2
        elif binary.highlight == self.syntax.nodes[word]:
            colour, width = theme.blue, 2
        label = self.syntax.categories[word] or ""
        return Arc(self.syntax.parents[word], word, colour, label, not binary.made[join], width)

    def paint(self, painter: Painter, area: QRectF, binary: TreePicture) -> None:
        theme = painter.theme
        row = WordRow(painter, area, binary.camera, self.words)
        height = 42 if row.has_room else min(row.turned_height(painter) + 14, area.height() / 2)
        room = min(area.height() - height - 24, 38 * (max(self.levels) + 1))
        base = area.center().y() + (room - height - 8) / 2
        with painter.within(area.adjusted(-8, -2, 8, 6)):
            arcs = [self._arc(painter, word, binary) for word in range(len(self.words))]
            row.paint_arcs(painter, arcs, self.levels, base, room)
            for word in row.in_sight:
                node = self.syntax.nodes[word]
                box = row.box(word, base + 1, height)
                is_made = bool(binary.made[node])
                valence = 0 if binary.valences is None or not is_made else binary.valences[node]
                fill = theme.valence(valence) if valence else theme.card
                stroke = theme.blue if node == binary.highlight else theme.faint
                painter.box(box, fill, stroke, 6 if row.has_room else 2, dashed=not is_made)
                row.paint_word(painter, word, box.adjusted(0, 0, 0, -14))
                painter.add_hotspot(box, Hotspot(node, binary.shape.name(node)))
                if is_made and binary.decorate and box.width() > 12:
                    strip = QRectF(box.left() + 5, box.bottom() - 14, box.width() - 10, 9)
                    binary.decorate(painter, strip, node)
                if is_made and row.has_room:
                    paint_badge(painter, box.center().x(), box.bottom() + 10, binary.badge(node))
                elif is_made:
                    paint_valence_sign(
                        painter, QPointF(box.center().x(), box.bottom() + 7), valence, 3
                    )
            for node in binary.patched:
                word = self._word_of(node)
                paint_patch_sign(painter, row.box(word, base + 1, height).topLeft(), node)
