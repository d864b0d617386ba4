"""One part of the block, opened: its equation and its numbers. Or else the step to the answer."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from engine.analysis.answer import WorkedAnswer
from engine.models.sites import Site
from engine.models.worked.block import Part
from explorer.draw.axis import label_room, paint_labels
from explorer.draw.equations import arithmetic_text, short_number
from explorer.draw.heat import paint_heat, paint_scale, subscript
from explorer.draw.layout import cell_at, cut
from explorer.draw.painter import RIGHT, Hotspot, Painter, titled
from explorer.views.block.picture import BlockPicture, listed

_MEANINGS = {
    "token": "A table has a vector for each token. Training has chosen its numbers.",
    "position": "Attention alone knows no order, so each place has a vector too.",
    "stream": "All that the model holds about this token so far.",
    "norm": "Keeps the numbers a steady size: mean 0 and spread 1, then a learned γ and β.",
    "query": "What this token looks for. Each row is a head.",
    "key": "What this token shows to the queries of all tokens. Each row is a head.",
    "value": "What this token hands to any that looks at it. Each row is a head.",
    "weights": "Each head (a row) shares out 1 among the tokens (the columns), by their scores.",
    "heads": "What each head (a row) has gathered from the tokens that it weighs.",
    "joined": "The heads' results, joined into the one vector that attention gives.",
    "sum": "Nothing is replaced: the new vector is added to the one that was there.",
    "gated": "Gates decide how much to keep of the token and of each head's result.",
    "hidden": "A wider layer, which works on this token alone.",
    "output": "Back to the width of the stream: what the feed-forward layer gives.",
}
_AGREES = "✓ the model got the same numbers"
_DIFFERS = "✗ the model got other numbers"
_ROOM_FOR_WORDS = 160  # in a lower panel, the numbers come first


@dataclass
class OpenedPart:
    picture: BlockPicture
    number: int  # of the stage
    opened: Part | None  # None at the answer's step
    unit: int | None

    def __post_init__(self) -> None:
        self.stage = self.picture.stages[self.number]

    def paint(self, painter: Painter, card: QRectF) -> None:
        part = self.opened
        if part is None:
            return titled("Margin" if self.picture.backward else "To the answer", "", self._end)(
                painter, card
            )
        area = painter.card(card, part.name, self.stage.title.lower())
        with painter.within(card):
            if self.picture.backward:
                self._gradient(painter, area, part)
            else:
                self._value(painter, area, part)

    def _end(self, painter: Painter, area: QRectF) -> None:
        picture, note = self.picture, self.stage.note
        if picture.answer:
            return self._softmax(painter, area, picture.answer)
        text = f"{note[:1].upper()}{note[1:]}."
        if picture.backward:
            painter.paragraph(area, "m = log(p / (1 − p))", size=14, gap=6)
            text = (
                f"Here p is the probability of “{picture.target}”. The backward pass finds "
                "how m would move if each vector on the way were nudged."
            )
        elif not picture.is_read_out and picture.verdict.prediction is not None:
            text += " This token bears on it only through attention, as a key and a value."
        painter.note(area, text)

    def _softmax(self, painter: Painter, area: QRectF, answer: WorkedAnswer) -> None:
        theme = painter.theme
        for formula in (*answer.formulas, "p = exp(logit) / Σ exp(logits)"):
            painter.paragraph(area, formula, size=12, gap=2)
        check = _AGREES if answer.agrees else _DIFFERS
        rows = int((area.height() - painter.height_of(check, area.width(), 11) - 2) / 16) - 1
        table = [("", "logit", "p")]
        for label, logit in list(answer.logits.items())[: max(1, rows)]:
            share = f"{np.exp(logit - answer.log_sum):.3f}"
            table.append((self.picture.describe(label), short_number(logit), share))
        for name, shown_logit, share in table:
            band, colour = cut(area, 16), theme.blue if name else theme.muted
            painter.text(band.adjusted(0, 0, -90, 0), name, size=12)
            painter.text(band.adjusted(0, 0, -44, 0), shown_logit, colour, 12, RIGHT)
            painter.text(band, share, colour, 12, RIGHT)
        cut(area, 2)
        painter.paragraph(area, check, theme.good if answer.agrees else theme.bad, 11)

    def _unit_of(self, part: Part) -> int:
        numbers = self.picture.numbers[part.place]
        return int(np.abs(numbers).argmax()) if self.unit is None else self.unit % numbers.size

    def _value(self, painter: Painter, area: QRectF, part: Part) -> None:
        theme = painter.theme
        worked, agrees, edit = self.picture.path.check(self.number, part)
        painter.paragraph(area, f"{part.symbol} = {part.formula}", size=14, gap=3)
        if area.height() > _ROOM_FOR_WORDS:
            painter.paragraph(area, _MEANINGS.get(part.name, ""), theme.muted, 11, 6)
        made = self.picture.numbers[part.place]
        unit = self._unit_of(part)
        numbers = short_number(made.flat[unit])
        if worked:
            operands = [np.broadcast_to(each, made.shape).flat[unit] for each in worked.operands]
            numbers = arithmetic_text(worked.arithmetic, operands, worked.value.flat[unit])
        lines = [(f"{part.symbol}{self._place(part, unit)} = {numbers}", theme.blue, 12)]
        if edit:
            lines.append((f"But {edit}.", theme.orange, 11))
        if agrees is False:
            lines.append((_DIFFERS, theme.bad, 11))
        elif agrees and not edit:
            lines.append((_AGREES, theme.good, 11))
        self._strip_above(painter, area, part, lines)

    def _gradient(self, painter: Painter, area: QRectF, part: Part) -> None:
        theme, picture = painter.theme, self.picture
        painter.paragraph(area, f"∂{part.symbol} = ∂m / ∂{part.symbol}", size=14, gap=3)
        readers = picture.readers_of(self.stage, part)
        if part.is_looked_at and part.branch:
            origin = "It comes back from every token that looks at this one."
        elif readers:
            origin = f"It comes back through {listed(readers)}."
        else:
            origin = "It comes back from the next part of the path."
        if part.name == "sum":
            origin += f" A sum hands it unchanged to {listed(list(part.sources))}."
        painter.paragraph(
            area,
            f"How the model's confidence m moves with {part.symbol}. {origin}",
            theme.muted,
            11,
            6,
        )
        unit = self._unit_of(part)
        slope = short_number(picture.numbers[part.place].flat[unit])
        length = picture.lengths[part.place]
        lines = [(f"∂{part.symbol}{self._place(part, unit)} = {slope}", theme.blue, 12)]
        about = f"length {length:.3g}" if length else "zero: nothing here reaches the answer"
        self._strip_above(painter, area, part, [*lines, (about, theme.muted, 11)])

    def _place(self, part: Part, unit: int) -> str:
        grid = self.picture.strip(part).grid
        if part.place[0] == Site.ATTENTION:
            head, key = divmod(unit, grid.shape[1])
            return f"[head {head + 1}, token {key + 1} “{self.picture.symbols[key]}”]"
        return subscript(grid.reshape(1, -1), 0, unit)

    def _strip_above(
        self, painter: Painter, area: QRectF, part: Part, lines: list[tuple[str, str, int]]
    ) -> None:
        """Paint the part's numbers in the room that these lines, at the bottom, leave."""
        grid, low, high = self.picture.strip(part)
        text_height = sum(
            painter.height_of(text, area.width(), size) + 2 for text, _, size in lines
        )
        is_weights = part.place[0] == Site.ATTENTION
        height = area.height() - text_height - 18
        below = label_room(painter, self.picture.symbols, area.width())
        has_labels = is_weights and area.width() / grid.shape[1] >= 10 and below <= height / 2
        height -= below * has_labels
        strip = cut(area, max(10, min(height, 60 + 12 * len(grid))))
        paint_heat(painter, strip, grid, low, high)
        across, down = strip.width() / grid.shape[1], strip.height() / len(grid)
        row, column = divmod(self._unit_of(part), grid.shape[1])
        cell = QRectF(strip.left() + column * across, strip.top() + row * down, across, down)
        painter.box(cell.adjusted(-1, -1, 1, 1), None, painter.theme.text, 1, 1.3)
        if has_labels:
            symbols = self.picture.symbols
            paint_labels(painter, cut(area, below), symbols, range(len(symbols)))
        paint_scale(painter, cut(area, 16, 2), low, high)
        for text, colour, size in lines:
            painter.paragraph(area, text, colour, size, 2)

        def hotspot(point: QPointF) -> Hotspot:
            unit = int(np.ravel_multi_index(cell_at(strip, grid.shape, point), grid.shape))
            tip = f"{self._place(part, unit)} = {grid.flat[unit]:.6g}"
            return Hotspot(tip=tip, action=("unit", unit))

        painter.add_hotspot(strip, hotspot)
