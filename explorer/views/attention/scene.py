"""The Attention tab's picture: every head small, one head large, and what that head does."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF

from engine.analysis.attention import AttentionTrace, at_temperature, distance_score, maps_of_layer
from engine.analysis.equations import WorkedStep, open_attention
from engine.analysis.words import WordSide
from engine.inference.positions import is_guess
from engine.inference.trace import LayerMaps, Side
from engine.metrics import number_text
from engine.models.encoder import AttentionCell
from explorer.draw.axis import bracket_note
from explorer.draw.focus import Camera
from explorer.draw.heat import paint_heat
from explorer.draw.layout import columns, cut
from explorer.draw.painter import CENTRE, WRAPPED, Hotspot, Painter, Panel, titled
from explorer.draw.patches import edits_with_key, patched_positions
from explorer.views.attention.head import HeadArcs, HeadPicture

HEADS_PANEL = Panel(
    "heads",
    "A transformer has several layers, and each has several heads that look at the input in their "
    "own way. Every small square is one head's map, and a bar under it grows with how well the "
    "head follows the input's tree. Click one to enlarge it.",
)
HEAD_PANEL = Panel(
    "head",
    "Each row is a token (a word, or a “)” that closes one join of the binary tree), and a "
    "strong colour marks the columns that it looks at most. Outlines mark the input's phrases; "
    "for a plain sentence they are a parser's guess. Point at a row to see where it looks.",
    is_main=True,
    partner="this head",
)
THIS_HEAD_PANEL = Panel(
    "this head",
    "How much of this head's attention follows the tree. Compare it with a head that looks just "
    "as near or far but knows no tree, and with one that looks everywhere equally: only a lead "
    "over both says that it knows the tree. Below are the model's answer, which moves if you "
    "switch heads off, and where one token looks most.",
    tells_answer=True,
)
NEXT_CHARACTER_PANEL = Panel(
    "next character",
    "The chance of each character to be drawn next, at this temperature. The text below is "
    "made by drawing one character after another. A low temperature keeps to the "
    "likeliest, and a high one takes more chances.",
    tells_answer=True,
)

STAGES = ("scores", "mask", "softmax")
_STAGE_HINTS = {
    "scores": "how well each row matches each column",
    "mask": "hatched: where a row may not look",
    "softmax": "how much each row looks at each column",
}
_METER = 20  # its height
_METER_LABEL = 126


class AttentionPicture:
    def __init__(self, trace: AttentionTrace, layer: int, head: int) -> None:
        self.is_unranked = False  # too many tokens to find the head that matters most
        self.trace = trace
        self.layer, self.head = layer, head  # to show, unless another is asked for
        self.verdict: WorkedStep | None = None  # if it was asked for
        self._opened: dict[AttentionCell, WorkedStep | None] = {}  # one at most
        self.labels = trace.side.symbols
        pieces = trace.side.pieces
        is_special = pieces.is_special if pieces else [False] * len(self.labels)
        words = [position for position, special in enumerate(is_special) if not special]
        self.last_word = max(words, default=0)
        self.layers, self.heads = trace.thumbnails.shape[:2]
        self.score_limit = float(np.ceil(trace.typical_score)) or 1.0
        self.continuation = ""  # of a text
        self._fetched: dict[int, LayerMaps] = {}  # one layer at most
        self._distance_scores: dict[tuple[int, int], float] = {}  # by layer and head
        self.is_guess = is_guess(trace.model.task, self.side.question, self.side.index)
        self.patched = patched_positions(self.side)
        if isinstance(trace.side, WordSide):
            self.patched = frozenset(trace.side.word_of[list(self.patched)].tolist())

    @property
    def side(self) -> Side:
        """The side with the model's own tokens, even if the maps join pieces into words."""
        side = self.trace.side
        return side.by_piece if isinstance(side, WordSide) else side

    def maps(self, layer: int) -> LayerMaps:
        """A layer that the trace has not kept takes another forward pass."""
        if layer in self.trace.maps:
            return self.trace.maps[layer]
        if layer not in self._fetched:
            self._fetched = {layer: maps_of_layer(self.trace.side, layer)}
        return self._fetched[layer]

    def matrix(self, layer: int, head: int, stage: str) -> np.ndarray:
        """(query, key)"""
        maps = self.maps(layer)
        if stage == "scores":
            return maps.scores[head]
        if stage == "mask":
            return np.where(maps.mask, -np.inf, maps.scores[head])
        return maps.weights[head]

    def distance_score(self, layer: int, head: int) -> float:
        if (layer, head) not in self._distance_scores:
            weights = self.maps(layer).weights[head]
            self._distance_scores[layer, head] = distance_score(self.trace, weights)
        return self._distance_scores[layer, head]

    def cell(self, layer: int, head: int, query: int | None, key: int | None) -> AttentionCell:
        """Pick a weight: by default the last query's, on the key that it looks at most."""
        last = len(self.labels) - 1
        query = last if query is None else min(query, last)
        if key is None:
            key = int(self.maps(layer).weights[head, query].argmax())
        return AttentionCell(layer, head, query, min(key, last))

    def opened(self, cell: AttentionCell) -> WorkedStep | None:
        opened = self._opened
        if cell not in opened:
            scores = self.matrix(cell.layer, cell.head, "mask")[cell.query]
            weight = self.maps(cell.layer).weights[cell.head, cell.query, cell.key]
            opened = self._opened = {cell: open_attention(self.trace.side, cell, scores, weight)}
        return opened[cell]

    def table(self, layer: int, head: int, stage: str) -> list[list[object]]:
        tokens = self.labels if self.trace.side.pieces else self.trace.side.tokens
        rows: list[list[object]] = [["query", *tokens]]
        for token, values in zip(tokens, self.matrix(layer, head, stage), strict=True):
            rows.append([token, *values])
        return rows


@dataclass
class AttentionScene:
    picture: AttentionPicture
    layer: int = 0
    head: int = 0
    stage: str = "softmax"
    lines: bool = False
    arcs: bool = False
    outlines: bool = True
    highlight: int | None = None
    continuation: str = ""
    temperature: float = 1.0  # of that sample
    camera: Camera = field(default_factory=Camera)
    cell: AttentionCell | None = None  # whose inside is on show

    def __post_init__(self) -> None:
        self.trace = self.picture.trace
        self.arcs = self.arcs and bool(self.trace.arcs)
        side = self.trace.side
        if self.highlight is not None and isinstance(side, WordSide):
            self.highlight = int(side.word_of[self.highlight])

    def __call__(self, painter: Painter, area: QRectF) -> None:
        width = area.width()
        heads, main, detail = columns(area, width * 0.25, 0, max(260, width * 0.235))
        self.paint_heads(painter, heads)
        self.paint_head(painter, main)
        panel = THIS_HEAD_PANEL if self.trace.tree else NEXT_CHARACTER_PANEL
        painter.panel(panel, detail, titled(panel.name.capitalize(), "", self._detail))

    @property
    def _along_tree(self) -> str:
        """Say what attention does when it follows the tree."""
        if self.trace.arcs:
            return "goes to a word's parent"
        return f"stays in a token's {'guessed' if self.picture.is_guess else 'own'} phrase"

    def paint_heads(self, painter: Painter, card: QRectF) -> None:
        painter.panel(HEADS_PANEL, card, self._heads)

    def _heads(self, painter: Painter, card: QRectF) -> None:
        hint = "one row for each layer"
        if self.picture.is_unranked:
            hint = "too many tokens to rank"
        area = painter.card(card, "Heads", hint)
        if self.trace.subtree_scores is not None:
            key = "Bar: how well it follows the tree"
            painter.caption(QRectF(area.left(), area.bottom() - 12, area.width(), 14), key)
            area.setBottom(area.bottom() - 12)
        layers = self.picture.layers
        heads = self.picture.heads
        top = cut(area, 14)
        across = (area.width() - 16) / heads
        down = min(area.height() / layers, 96, across + 14)
        edge = max(2, min(down - 9, across - 5))
        for layer, head in np.ndindex(layers, heads):
            left = area.left() + 16 + head * across
            box = QRectF(left, area.top() + layer * down + 1, edge, edge)
            if head == 0 and down >= 12:
                painter.caption(QRectF(area.left(), box.top(), 16, edge), str(layer + 1))
            if layer == 0:
                painter.caption(QRectF(box.left(), top.top(), edge, 13), str(head + 1), CENTRE)
            self._thumbnail(painter, box, layer, head)

    def _thumbnail(self, painter: Painter, box: QRectF, layer: int, head: int) -> None:
        theme = painter.theme
        trace = self.trace
        is_off = (layer, head) in trace.heads_off
        with painter.within(opacity=0.2 if is_off else 1):
            paint_heat(painter, box, trace.thumbnails[layer, head], 0, 1)
        if (layer, head) == (self.layer, self.head):
            painter.box(box, None, theme.orange, 2, 2.2)
        else:
            painter.box(box, None, theme.line, 2)
        if is_off:
            painter.text(box, "off", theme.bad, 12, CENTRE, bold=True)
        tip = f"Layer {layer + 1}, head {head + 1}"
        if trace.subtree_scores is not None:
            score = float(trace.subtree_scores[layer, head])
            tip += f": {score:.0%} of its attention {self._along_tree}"
            bar = QRectF(box.left(), box.bottom() + 2, box.width() * score, 2.5)
            painter.box(bar, theme.orange, radius=1)
        painter.add_hotspot(box, Hotspot(tip=tip, action=("head", layer, head)))

    def paint_head(self, painter: Painter, card: QRectF, owner: str = "") -> None:
        with painter.changing_hotspots(self._by_piece):
            painter.panel(HEAD_PANEL, card, partial(self._paint_head, owner=owner))

    def _by_piece(self, hotspot: Hotspot) -> Hotspot:
        """A hotspot names a position of the trace, and there a word is its first piece."""
        side = self.trace.side
        if hotspot.node is None or not isinstance(side, WordSide):
            return hotspot
        return hotspot._replace(node=int(side.firsts[hotspot.node]), action=())

    def _paint_head(self, painter: Painter, card: QRectF, owner: str) -> None:
        hint = "the top row looks at the bottom row" if self.lines else _STAGE_HINTS[self.stage]
        if self.arcs:
            hint = "green where it follows an arc"
        elif self.trace.arcs and self.outlines and not self.lines:
            hint = "a ring marks each row's parent in the tree"
        elif self.picture.is_guess and self.outlines and not self.lines:
            hint = "the outlined phrases are a parser's guess"
        title = f"Layer {self.layer + 1}, head {self.head + 1}"
        if (self.layer, self.head) in self.trace.heads_off:
            title += ", off"
        if owner:
            title, hint = owner, title.lower()
        elif card.width() <= 480:
            hint = ""
        area = painter.card(card, title, hint, spare=90)
        painter.zoom_buttons(card)
        if note := bracket_note(self.picture.side):
            painter.paragraph(area, note, painter.theme.muted, 11)
        stage = "softmax" if self.lines or self.arcs else self.stage
        matrix = self.picture.matrix(self.layer, self.head, stage)
        if self.arcs:
            arcs = HeadArcs(
                self.trace.side, matrix, self.camera, self.highlight, self.picture.patched
            )
            return arcs.paint(painter, area)
        head = HeadPicture(
            matrix, self.picture.labels, self.camera, self.highlight, self._highlighted_subtree()
        )
        head.patched = self.picture.patched
        head.is_running_text = self.trace.model.objective.causal
        if self.cell:
            head.opened = self.cell.query, self.cell.key
        if self.lines:
            return head.paint_lines(painter, area)
        outlines = self.trace.outlines if self.outlines else []
        head.arcs = self.trace.arcs if self.outlines else []
        limit = self.picture.score_limit
        low, high = (0.0, 1.0) if stage == "softmax" else (-limit, limit)
        head.paint_map(painter, area, low, high, outlines)

    def _highlighted_subtree(self) -> range:
        if self.highlight is None:
            return range(0)
        if self.trace.side.question.pieces and not self.trace.side.is_typed_node(self.highlight):
            return range(self.highlight, self.highlight + 1)  # a special token is no subtree
        return range(*self.trace.extents[self.highlight])

    def _detail(self, painter: Painter, area: QRectF) -> None:
        theme = painter.theme
        trace = self.trace
        if trace.subtree_scores is not None:
            score = trace.subtree_scores[self.layer, self.head]
            painter.paragraph(area, f"Attention that {self._along_tree}", theme.muted, 11, gap=3)
            painter.meter(cut(area, _METER), "this head", score, theme.orange, _METER_LABEL)
            control = self.picture.distance_score(self.layer, self.head)
            band = cut(area, _METER)
            painter.meter(band, "by distance alone", control, theme.faint, _METER_LABEL)
            tip = "What a head would score that looks just as near or far, but knows no tree"
            painter.add_hotspot(band, Hotspot(tip=tip))
            uniform = trace.uniform_score
            painter.meter(
                cut(area, _METER, 8), "if spread evenly", uniform, theme.faint, _METER_LABEL
            )
        self._answer(painter, area)
        cut(area, 8)
        if trace.tree:
            self._strongest_keys(painter, area)
        else:
            painter.caption(cut(area, 18), "How it might go on")
            painter.text(area, self.continuation or "…", size=12, align=WRAPPED, mono=True)

    def _answer(self, painter: Painter, area: QRectF) -> None:
        trace = self.trace
        edits = trace.side.edits
        describe = trace.model.describe
        if trace.verdict.prediction is None:
            return painter.paragraph(area, trace.verdict.notes[0], painter.theme.muted, 12)
        heading = f"Answer with {edits_with_key(self.picture.side)}"
        painter.caption(cut(area, 18), heading if edits else "Answer, with every head on")
        temperature = 1.0
        if trace.model.objective.causal:
            temperature = self.temperature
            painter.caption(cut(area, 18), f"at temperature {temperature:g}")
        probabilities = at_temperature(trace.verdict, temperature)
        if trace.verdict.value is not None:
            painter.text(cut(area, _METER), number_text(trace.verdict.value), bold=True)
        shown, label_width = (3, _METER_LABEL) if trace.tree else (6, 40)
        for label, probability in list(probabilities.items())[:shown]:
            name = describe(label)
            colour = painter.theme.blue
            if label == trace.verdict.truth:
                name += " ✓"
                colour = painter.theme.good
            painter.meter(cut(area, _METER), name, probability, colour, label_width)
        before = trace.unedited_verdict
        if edits and before.prediction is not None:
            confidence = at_temperature(before, temperature)[before.prediction]
            text = f"before your edits: {describe(before.prediction)}, {confidence:.0%}"
            painter.caption(cut(area, 18), text)

    def _strongest_keys(self, painter: Painter, area: QRectF) -> None:
        side, labels = self.trace.side, self.picture.labels
        maps = self.picture.maps(self.layer)
        query = self.picture.last_word if self.highlight is None else self.highlight
        weights = maps.weights[self.head, query]
        painter.caption(cut(area, 18), f"Where “{labels[query]}” (token {query + 1}) looks most")
        room = max(0, min(5, int(area.height() / _METER)))
        visible = np.flatnonzero(~maps.mask[query])
        names = {}
        for key in visible[np.argsort(-weights[visible])][:room].tolist():
            part = "" if side.name(key) == labels[key] else f" of {side.name(key)}"
            names[key] = f"{key + 1}  {labels[key]}{part}"
        needed = max((painter.width_of(name, 12) + 8 for name in names.values()), default=0)
        width = min(max(needed, _METER_LABEL), area.width() - 70)
        for key, name in names.items():
            band = cut(area, _METER)
            painter.meter(band, name, float(weights[key]), painter.theme.blue, width)
            closes = "" if side.name(key) == labels[key] else f", which ends {side.name(key)}"
            painter.add_hotspot(band, Hotspot(tip=f"Token {key + 1}: “{labels[key]}”{closes}"))
        if self.stage == "mask" and not maps.mask.any() and area.height() > 18:
            painter.caption(cut(area, 22), "This model's mask hides nothing.")
