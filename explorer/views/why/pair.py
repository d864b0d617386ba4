"""The Why tab's picture of a minimal pair: surprisal, patching, the logit lens and the heads."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import compress, zip_longest
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor

from engine.analysis.ablation import HeadRanking
from engine.analysis.preference import PairExplanation
from engine.inference.edits import summary
from explorer.draw.axis import LABEL_HEIGHT, TokenAxis
from explorer.draw.focus import Focus
from explorer.draw.heat import colour_of, paint_heat, paint_number
from explorer.draw.layout import GAP, cell_at, columns, cut
from explorer.draw.painter import CENTRE, HELP_ROOM, RIGHT, Hotspot, Painter, Panel, signed
from explorer.views.why.heads import Ranked, RankingPanel, ranking_over_data

SURPRISAL_PANEL = Panel(
    "surprisal",
    "A word's surprisal is −log₂ of its probability: one more bit means half as likely. The model "
    "prefers the sentence with the smaller total, and the difference is the margin. Click a word "
    "of A to change it.",
    tells_answer=True,
)
PATCHING_PANEL = Panel(
    "flow",
    "One word is changed, and then one state at a time is copied from the changed run into the "
    "first. A cell is the share of the change's effect that this state alone brings along. Read "
    "from the bottom up to see where the word's effect travels.",
    tells_answer=True,
    is_main=True,
)
LENS_PANEL = Panel(
    "lens",
    "The logit lens reads each layer's state as if that layer were the last. It shows the "
    "likeliest piece where the choice is made, and how the choice stands there, in bits. Early "
    "layers were never trained to be read so, and often just repeat their input.",
    tells_answer=True,
)
HEADS_PANEL = Panel(
    "ranking",
    "Patched: a head gets its result from the changed sentence, and the figure is the share of "
    "the change that it brings along. Off: its result is zero, which can mislead, since other "
    "heads may take over. Click a head to see its attention.",
    tells_answer=True,
)

_ROW_NAMES = 50  # the width for the names of the layers
_WIDEST_COLUMN = 96
_NARROWEST_WORD = 20  # below this, words get bars and no names
_VISIBLE = str.maketrans({"\n": "↵", "\t": "⇥"})


class WordColumn(NamedTuple):
    """A word of A above a word of B, each by its number. Either may be missing."""

    words: tuple[int | None, int | None]
    differs: bool


def aligned(a: list[str], b: list[str]) -> list[WordColumn]:
    """Put equal words above each other."""
    found = []
    for kind, *ends in SequenceMatcher(None, a, b, autojunk=len(a) > 500).get_opcodes():
        pairs = zip_longest(range(*ends[:2]), range(*ends[2:]))
        found += [WordColumn(pair, kind != "equal") for pair in pairs]
    return found


def _signed(number: float) -> str:
    return signed(number, "+z.1f")


def _layer_name(layer: int) -> str:
    return f"layer {layer}" if layer else "input"


class PairPicture:
    """A pair's explanation, with all its slow parts worked out."""

    def __init__(self, found: PairExplanation, patches_heads: bool) -> None:
        self.found = found
        self.columns = aligned(*(score.words for score in found.scores))
        self.tokens = found.tokens if found.run else []
        self.lens = found.lens()
        self.patches_heads = patches_heads and found.patching is not None
        self.heads = found.heads(self.patches_heads)
        self.changeable = found.pair.changeable_words()
        self.sentence = found.sentence
        self.rivals = found.rivals if found.run else []
        self.ranking: HeadRanking | None = None  # over a data set

    def word_at(self, position: int) -> int:
        """Return the number of the word of A that a piece belongs to."""
        start, _ = self.found.cuts[0].spans[position]
        return sum(stop <= start for _, stop in self.found.scores[0].spans[:-1])

    def table(self) -> list[list[object]]:
        found = self.found
        rows: list[list[object]] = []
        for name, score in zip("AB", found.scores, strict=True):
            measure = f"surprisal in {name}, in bits; {score.method}"
            for number, word in enumerate(score.words):
                rows.append([measure, "", number + 1, word, score.surprisal[number]])
        if found.patching:
            measure = (
                f"share of {found.patching.was} → {found.patching.becomes}, with a state patched"
            )
            for (layer, at), share in np.ndenumerate(found.patching.effect):
                rows.append([measure, _layer_name(layer), at + 1, self.tokens[at], share])
        for layer, (piece, bits) in enumerate(self.lens):
            rows.append(["bits, by the logit lens", _layer_name(layer), "", piece, bits])
        measure = "share, with a head patched" if self.patches_heads else "bits, with a head off"
        rows += [[measure, layer + 1, head + 1, "", effect] for layer, head, effect in self.heads]
        for layer, head, accuracy in self.ranking.heads if self.ranking else ():
            change = accuracy - self.ranking.unedited if self.ranking else 0
            rows.append(["accuracy, with a head off", layer + 1, head + 1, "", change])
        name = found.trace.model.name
        headings: list[object] = ["model", "measure", "layer", "place", "token", "effect"]
        return [headings, *([name, *row] for row in rows)]


@dataclass
class PairScene:
    picture: PairPicture
    focus: Focus

    def __call__(self, painter: Painter, area: QRectF) -> None:
        area = QRectF(area)
        height = min(190, max(122, area.height() * 0.28))
        painter.panel(SURPRISAL_PANEL, cut(area, height, GAP), self._surprisal)
        if not self.picture.lens:
            return painter.panel(PATCHING_PANEL, area, self._patching)
        narrow = area.width() < 1100
        patching, lens, heads = columns(area, 0, 180 if narrow else 240, 250 if narrow else 330)
        painter.panel(PATCHING_PANEL, patching, self._patching)
        painter.panel(LENS_PANEL, lens, self._lens)
        painter.panel(HEADS_PANEL, heads, self._ranking().paint)

    def _surprisal(self, painter: Painter, card: QRectF) -> None:
        found = self.picture.found
        theme = painter.theme
        area = painter.card(card)
        top = cut(area, 20, 2).adjusted(0, 0, -HELP_ROOM - 4, 0)
        edits = found.trace.edits
        answer = f"{found.answer} It has {summary(edits)}." if edits else found.answer
        painter.text(top, answer, size=15, bold=True)
        rest = top.adjusted(painter.width_of(answer, 15, True) + 16, 0, 0, 0)
        method = f"Surprisal in bits; {found.scores[0].method}"
        painter.caption(rest, method)
        painter.add_hotspot(rest, Hotspot(tip="\n".join([method, *found.notes])))

        most = max(1.0, *(bits for score in found.scores for bits in score.surprisal))
        pitches = self._pitches(painter, area.width() - 110)
        for side, score in enumerate(found.scores):
            band = QRectF(area.left(), area.top(), area.width(), area.height() / 2 - 1)
            band.translate(0, side * (area.height() / 2 + 2))
            line = QRectF(band.left(), band.bottom() - 17, band.width(), 17)
            painter.text(line, "AB"[side], theme.muted, 13, bold=True)
            left = band.left() + 22
            for column, pitch in zip(self.picture.columns, pitches, strict=True):
                cell = QRectF(left, band.top(), pitch, band.height())
                self._word(painter, cell, side, column, most, has_figures=min(pitches) >= 46)
                left += pitch
            is_preferred = found.margin > 0 if side == 0 else found.margin < 0
            total = f"= {score.total:,.1f} bits"
            painter.text(
                line.adjusted(left + 6 - band.left(), 0, 4, 0), total, size=12, bold=is_preferred
            )

    def _pitches(self, painter: Painter, room: float) -> list[float]:
        """Give each column the width of its words, and then share out what is left or lacking."""
        scores = self.picture.found.scores
        widths = []
        for column in self.picture.columns:
            words = [s.words[n] for s, n in zip(scores, column.words, strict=True) if n is not None]
            widths.append(10 + max(24, *(painter.width_of(w, 13, column.differs) for w in words)))
        spare = (room - sum(widths)) / len(widths)
        if spare >= 0:
            return [width + min(spare, 60) for width in widths]
        # The words that differ keep their width if they can, or a long pair would hide them.
        differs = [column.differs for column in self.picture.columns]
        kept = sum(compress(widths, differs))
        if kept > room / 2:
            return [width * room / sum(widths) for width in widths]
        shrink = (room - kept) / (sum(widths) - kept)
        return [w if keeps else w * shrink for w, keeps in zip(widths, differs, strict=True)]

    def _word(
        self,
        painter: Painter,
        cell: QRectF,
        side: int,
        column: WordColumn,
        most: float,
        has_figures: bool,
    ) -> None:
        number = column.words[side]
        if number is None:
            return
        theme = painter.theme
        score = self.picture.found.scores[side]
        word, bits = score.words[number], score.surprisal[number]
        is_unknown = number in score.unknown
        is_named = cell.width() >= _NARROWEST_WORD
        if column.differs:
            painter.box(cell.adjusted(0, -1, 0, 1), theme.orange_wash, radius=4)
        label = QRectF(cell.left(), cell.bottom() - 17, cell.width(), 17)
        height = max(1.0, (cell.height() - 19) * bits / most)
        has_figure = cell.width() >= 46 and (column.differs or has_figures)
        width = min(18, cell.width() * (0.3 if has_figure else 0.7))
        left = min(cell.center().x() - width / 2, cell.right() - width - 27 * has_figure)
        bar = QRectF(left, label.top() - height, width, height)
        painter.qt.fillRect(bar, QColor(theme.orange if column.differs else theme.blue))
        if has_figure:
            painter.caption(QRectF(bar.right() + 3, label.top() - 13, 34, 14), f"{bits:.1f}")
        if is_named:
            shown = f"{word} (?)" if is_unknown else word
            size = 13 if painter.width_of(shown, 13, column.differs) < cell.width() else 10
            painter.text(label, shown, size=size, align=CENTRE, bold=column.differs)
        tip = f"{word}: {bits:.2f} bits" + ("\nThe model does not know it." if is_unknown else "")
        can_change = side == 0 and number in self.picture.changeable
        painter.add_hotspot(
            cell, Hotspot(tip=tip, action=("word", 0, number) if can_change else ())
        )

    def _rows(self, area: QRectF) -> QRectF:
        """Return the part of a card's inside that has a row for each layer. Two cards share it."""
        top = area.top() + 34
        height = min(area.bottom() - LABEL_HEIGHT - top, 48 * len(self.picture.lens))
        return QRectF(area.left(), top, area.width(), height)

    def _patching(self, painter: Painter, card: QRectF) -> None:
        picture = self.picture
        patching = picture.found.patching
        theme = painter.theme
        if patching is None:
            area = painter.card(card, "Where a change flows")
            return painter.note(area, " ".join([picture.sentence, *picture.found.notes]).strip())
        area = painter.card(
            card, "Where a change flows", "% of it that each state carries", spare=90
        )
        painter.zoom_buttons(card)
        rows = self._rows(area)
        story = QRectF(area.left(), area.top() - 2, area.width(), 34)
        with painter.within(story):
            painter.paragraph(QRectF(story), picture.sentence, size=12)
        painter.add_hotspot(story, Hotspot(tip="\n".join([picture.sentence, *picture.found.notes])))

        grid = patching.effect[::-1]  # the input at the bottom, as in a tree
        layers, count = grid.shape
        width = min(rows.width() - _ROW_NAMES, count * _WIDEST_COLUMN)
        view = QRectF(rows.left() + _ROW_NAMES, rows.top(), width, rows.height())
        axis = TokenAxis(painter, view, self.focus.camera, picture.tokens)
        pitch = view.height() / layers
        with painter.within(view.adjusted(-1, -1, 1, 1)):
            paint_heat(painter, axis.cell(view, 0, count), grid, -1, 1)
            has_figures = axis.pitch >= 21 and pitch >= 11
            for row, at in np.argwhere(has_figures & (np.abs(grid) >= 0.1)).tolist():
                band = QRectF(view.left(), view.top() + row * pitch, view.width(), pitch)
                ground = colour_of(painter, grid[row, at], -1, 1)
                figure = signed(100 * grid[row, at], ".0f")
                paint_number(painter, axis.cell(band, at).adjusted(-4, 0, 4, 0), figure, ground)
            changed = axis.cell(view, patching.changed.start, len(patching.changed))
            painter.box(changed, None, theme.text, 0, 1.2, dashed=True)
        painter.box(view, None, theme.line, 0)
        self._name_tokens(painter, axis, patching.changed)
        for layer in range(0, layers, int(1 + 11 // pitch)):
            band = QRectF(
                rows.left() - 4, view.bottom() - (layer + 1) * pitch, _ROW_NAMES - 2, pitch
            )
            painter.caption(band, _layer_name(layer), RIGHT)

        def hotspot(point: QPointF) -> Hotspot:
            row, at = cell_at(view, grid.shape, point)[0], axis.position_at(point)
            tip = (
                f"{_layer_name(layers - 1 - row)} at {picture.tokens[at]}, taken from the changed "
                f"sentence,\nbrings {grid[row, at]:.1%} of the change along."
            )
            word = picture.word_at(at)
            can_change = word in picture.changeable and not picture.found.cuts[0].is_special[at]
            return Hotspot(tip=tip, action=("word", 0, word) if can_change else ())

        painter.add_hotspot(view.adjusted(0, 0, 0, LABEL_HEIGHT), hotspot)

    def _name_tokens(self, painter: Painter, axis: TokenAxis, changed: range) -> None:
        """Write each piece under its column. Where they are too wide, they take two lines."""
        tokens = self.picture.tokens
        names = [token.removeprefix("␣") or token for token in tokens]
        is_wide = any(painter.width_of(token, 12, True) > axis.pitch - 2 for token in tokens[1:])
        if axis.pitch < 12 or not is_wide:
            return axis.paint_labels(painter, changed.start)
        view = axis.view
        with painter.within(QRectF(view.left() - 30, view.bottom(), view.width() + 42, 32)):
            for at in axis.in_sight:
                line = QRectF(0, view.bottom() + 2 + 13 * (at % 2), 0, 14)
                cell = axis.cell(line, at).adjusted(2 - axis.pitch / 2, 0, axis.pitch / 2 - 2, 0)
                colour = painter.theme.blue if at in changed else painter.theme.text
                painter.text(cell, names[at], colour, 11, CENTRE)

    def _lens(self, painter: Painter, card: QRectF) -> None:
        picture = self.picture
        theme = painter.theme
        area = painter.card(card, "Logit lens")
        rows = self._rows(area)
        rivals = picture.rivals
        measure = "the lead of “{}” over “{}”" if len(rivals) == 2 else "log₂ P(“{}”)"
        about = f"Likeliest piece, and {measure.format(*rivals)}"
        with painter.within(QRectF(area.left(), area.top() - 2, area.width(), 34)):
            painter.paragraph(area.adjusted(0, -2, 0, 0), about, theme.muted, 11)
        pitch = rows.height() / len(picture.lens)
        values = [bits for _, bits in picture.lens]
        low, high = min(0, *values), max(0, *values)
        track = rows.adjusted(rows.width() * 0.5, 0, -46, 0)
        scale = track.width() / max(high - low, 1e-6)
        zero = track.left() - low * scale
        for layer, (piece, bits) in enumerate(picture.lens):
            band = QRectF(rows.left(), rows.bottom() - (layer + 1) * pitch, rows.width(), pitch)
            thickness = min(8, pitch - 1)
            bar = QRectF(zero, band.center().y() - thickness / 2, bits * scale, thickness)
            painter.qt.fillRect(bar.normalized(), QColor(theme.orange if bits > 0 else theme.blue))
            shown = piece.translate(_VISIBLE).strip() or "␣"
            tip = f"{_layer_name(layer)}: the likeliest piece is “{shown}”; {_signed(bits)} bits"
            painter.add_hotspot(band, Hotspot(tip=tip))
            if (len(picture.lens) - 1 - layer) % int(1 + 11 // pitch) == 0:
                painter.caption(QRectF(band.left(), band.top(), 16, pitch), str(layer or ""), RIGHT)
                painter.text(band.adjusted(24, 0, -band.width() * 0.5 - 2, 0), shown, size=11)
                painter.caption(band, _signed(bits), RIGHT)
        painter.pen(theme.faint)
        painter.qt.drawLine(QLineF(zero, rows.top(), zero, rows.bottom()))

    def _ranking(self) -> RankingPanel:
        picture = self.picture
        if picture.ranking:
            return ranking_over_data(picture.ranking)
        if picture.patches_heads:
            heads = [Ranked(*head, side=0) for head in picture.heads]
            about = "The % of the change that each head carries"
            return RankingPanel(heads, "patched", about, "%")
        heads = [Ranked(*head, side=0) for head in picture.heads]
        about = "The bits that A's lead gains without each head"
        return RankingPanel(heads, "switched off", about, " bits", scale=1)
