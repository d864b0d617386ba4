"""The words on a ladder of binding strengths, and the comparison that decided a step."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QLineF, QPointF, QRectF

from engine.analysis.precedence import LadderTrace, Rung
from engine.inference.edits import Bind
from engine.models.ladder import MAX_STRENGTH
from explorer.draw.layout import cut
from explorer.draw.painter import CENTRE, RIGHT, Hotspot, Painter, Panel, signed

LADDER_PANEL = Panel(
    "ladder",
    "How tightly each word binds, as the model has learned it from the answers alone: drag one, "
    "and the tree and the answer follow. The stack shifts while the words bind ever more "
    "tightly, and reduces when the next one does not. A word with +1 or −1 moves a counter, and a "
    "higher count beats any strength, which is how brackets can work.",
)

_REACH = MAX_STRENGTH + 0.5  # so that a word can be dragged past any other
_CHIP_HEIGHT = 22
_AXIS_WIDTH = 22


def _word(trace: LadderTrace, position: int) -> str:
    return f"“{trace.side.symbols[position]}”"


def reason(trace: LadderTrace, step: int) -> str:
    """Say which comparison decided a step."""
    waiting, coming = trace.comparisons[step]
    if waiting is None:
        return "the stack was empty"
    if coming is None:
        return "the input has ended"
    before, after = trace.bindings[waiting], trace.bindings[coming]
    first, second = _word(trace, waiting), _word(trace, coming)
    if before == after:
        return f"{first} and {second} bind alike, so the earlier goes first"
    tighter, looser = (first, second) if before > after else (second, first)
    high, low = max(before, after), min(before, after)
    why = f"{signed(high.strength, '.1f')} > {signed(low.strength, '.1f')}"
    if high.level != low.level:
        why = "higher counter"
    return f"{tighter} binds more tightly than {looser} ({why})"


@dataclass
class LadderPanel:
    trace: LadderTrace
    step: int  # whose comparison is shown; -1 for none

    def __call__(self, painter: Painter, card: QRectF) -> None:
        area = painter.card(card, "Ladder", "drag a word" if painter.on_screen else "")
        self._top_line(painter, cut(area, 16))
        text = reason(self.trace, self.step) if self.step >= 0 else ""
        below = QRectF(area.left(), area.bottom() - 36, area.width(), 36)
        painter.caption(QRectF(area.left(), below.top() - 20, area.width(), 16), "↓ binds loosely")
        painter.paragraph(below, text[:1].upper() + text[1:], size=12)
        self.rail = area.adjusted(_AXIS_WIDTH, _CHIP_HEIGHT / 2, 0, -56 - _CHIP_HEIGHT / 2)
        for strength in range(-int(_REACH), int(_REACH) + 1):
            y = self._height_of(strength)
            painter.pen(painter.theme.line)
            painter.qt.drawLine(QLineF(self.rail.left(), y, self.rail.right(), y))
            number = QRectF(area.left(), y - 8, _AXIS_WIDTH - 6, 16)
            painter.caption(number, signed(strength, "d"), RIGHT)
        with painter.within(card):
            self._chips(painter)

    def _top_line(self, painter: Painter, band: QRectF) -> None:
        painter.caption(band, "↑ binds tightly")
        if painter.on_screen and any(isinstance(edit, Bind) for edit in self.trace.side.edits):
            painter.text(band, "Put back", painter.theme.blue, 11, RIGHT, bold=True)
            hotspot = Hotspot(
                tip="Give every word its learned strength", action=("unbind",), is_button=True
            )
            painter.add_hotspot(band.adjusted(band.width() - 60, 0, 0, 0), hotspot)

    def _height_of(self, strength: float) -> float:
        share = min(max(strength / _REACH, -1), 1)
        return self.rail.center().y() - share * self.rail.height() / 2

    def _dragged(self, word: str, point: QPointF) -> tuple[str, str, float]:
        share = (self.rail.center().y() - point.y()) / (self.rail.height() / 2)
        return "bind", word, round(_REACH * min(max(share, -1), 1), 1)

    def _label(self, rung: Rung) -> str:
        side = self.trace.side
        symbol = side.model.task.notation.symbol
        names = [side.question.in_typed_names(symbol(word)) for word in rung.words]
        text = names[0] if len(names) == 1 else f"{names[0]}, {names[1]}, …"
        return f"{text}  {signed(rung.step, '+d')}" if rung.step else text

    def _compared_words(self) -> tuple[str | None, ...]:
        if self.step < 0:
            return None, None
        tokens = self.trace.side.tokens
        return tuple(None if at is None else tokens[at] for at in self.trace.comparisons[self.step])

    def _chips(self, painter: Painter) -> None:
        """Each goes as far left as it can. With no room left, only a compared word is drawn."""
        waiting, coming = self._compared_words()
        placed: list[QRectF] = []
        for rung in sorted(self.trace.rungs(), key=lambda each: (not each.is_used, each.words)):
            label = self._label(rung)
            width = min(max(painter.width_of(label) + 12, _CHIP_HEIGHT), self.rail.width())
            top = self._height_of(rung.strength) - _CHIP_HEIGHT / 2
            chip = QRectF(self.rail.left(), top, width, _CHIP_HEIGHT)
            while blocking := [other for other in placed if other.intersects(chip)]:
                chip.moveLeft(max(other.right() for other in blocking) + 2)
            if chip.right() > self.rail.right():
                if waiting not in rung.words and coming not in rung.words:
                    dot = QRectF(self.rail.right() + 3, chip.center().y() - 2, 4, 4)
                    painter.box(dot, painter.theme.muted, radius=2)
                    painter.add_hotspot(dot.adjusted(-3, -3, 3, 3), self._hotspot(rung))
                    continue
                chip.moveRight(self.rail.right())
            placed.append(chip)
            self._chip(painter, chip, rung, label, waiting in rung.words, coming in rung.words)

    def _chip(
        self, painter: Painter, chip: QRectF, rung: Rung, label: str, waits: bool, comes: bool
    ) -> None:
        theme = painter.theme
        if comes:
            painter.box(chip, theme.blue_wash, theme.blue, width=1.6)
        elif waits:
            painter.box(chip, theme.orange_wash, theme.orange, width=1.6)
        else:
            painter.box(chip, theme.card, theme.faint, dashed=not rung.is_used)
        painter.text(chip, label, theme.text if rung.is_used else theme.muted, align=CENTRE)
        painter.add_hotspot(chip, self._hotspot(rung))

    def _hotspot(self, rung: Rung) -> Hotspot:
        counter = f", and {signed(rung.step, '+d')} to the counter" if rung.step else ""
        tip = f"{', '.join(rung.words[:6])}: strength {signed(rung.strength, '.2f')}{counter}"
        return Hotspot(tip=tip, drag=partial(self._dragged, rung.words[0]))
