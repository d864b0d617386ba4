"""The block's picture: the token and its stages, one stage large, one part opened, the answer."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from engine.inference.edits import summary
from engine.metrics import number_text
from engine.models.block import BRANCH_OUTPUTS, Part, Stage
from engine.models.sites import Site
from explorer.draw.equations import arithmetic_text, short_number
from explorer.draw.heat import paint_heat, paint_scale, subscript
from explorer.draw.layout import GAP, cell_at, columns, cut
from explorer.draw.painter import CENTRE, Hotspot, Painter, Panel, titled
from explorer.draw.timeline import step_at
from explorer.views.block.diagram import Diagram
from explorer.views.block.picture import BlockPicture, listed

PATH_PANEL = Panel(
    "path",
    "Click the token to follow, and the stage to look into. In each block, the two bars grow with "
    "the lengths of the vectors that attention and the feed-forward layer add, as their square "
    "roots. Going backward, they are of the gradients there.",
)
BLOCK_PANEL = Panel(
    "block",
    "The token's vector runs along the bottom, in the residual stream; orange is positive and "
    "blue negative. Attention and then the feed-forward layer read it, and each adds its result "
    "back. Click a part to open it, or a switch to take that branch out.",
    is_main=True,
    partner="part",
)
PART_PANEL = Panel(
    "part",
    "One part's equation and its real numbers, with the arithmetic for the unit that you point "
    "at. The part is worked out again from the weights, and a tick says that the model made the "
    "same. Going backward, this is its gradient.",
    tells_answer=True,
)
ANSWER_PANEL = Panel(
    "answer",
    "What the model answers at the end of the whole path. Switch a branch off, and it follows.",
    tells_answer=True,
)

_MEANINGS = {
    "token": "A table has a vector for each token. Training has chosen its numbers.",
    "position": "Attention alone knows no order, so each place has a vector too.",
    "stream": "All that the model holds about this token so far.",
    "norm": "Scaled to mean 0 and spread 1, then by a learned gain γ and bias β.",
    "query": "What this token looks for. Each row is a head.",
    "key": "What this token shows to the queries of all tokens. Each row is a head.",
    "value": "What this token hands to any that looks at it. Each row is a head.",
    "weights": "How much each head (a row) takes from each token (a column).",
    "heads": "What each head (a row) has gathered from the tokens that it weighs.",
    "joined": "The heads' results, joined into the one vector that attention gives.",
    "sum": "Nothing is replaced: the new vector is added to the one that was there.",
    "gated sum": "Gates decide how much to keep of the token and of each head's result.",
    "hidden": "A wider layer, which works on this token alone.",
    "output": "Back to the width of the stream: what the feed-forward layer gives.",
}
_TOP_ROW = 108
_ROW = 17  # the height of an answer


@dataclass
class BlockScene:
    picture: BlockPicture
    playhead: float
    part: str | None = None
    unit: int | None = None
    highlight: int | None = None

    def __post_init__(self) -> None:
        self.number, parts = self.picture.all_steps[max(0, step_at(self.playhead))]
        self.stage = self.picture.stages[self.number]
        asked = [each for each in self.stage.parts if self.part in (each.symbol, each.name)]
        self.opened = next(iter(asked or parts), None)  # None at the answer's step

    def __call__(self, painter: Painter, area: QRectF) -> None:
        area = QRectF(area)
        right = max(280, min(380, area.width() * 0.27))
        path, answer = columns(cut(area, _TOP_ROW, GAP), 0, right)
        block, part = columns(area, 0, right)
        painter.panel(PATH_PANEL, path, self._path)
        painter.panel(ANSWER_PANEL, answer, self._answer)
        painter.panel(BLOCK_PANEL, block, self._block)
        painter.panel(PART_PANEL, part, self._part)

    def _block(self, painter: Painter, card: QRectF) -> None:
        picture = self.picture
        title = self.stage.title
        if self.stage.layer is not None:
            title += f" of {len(picture.stages) - 2}"
        hint = f"token {picture.query + 1}, “{picture.symbols[picture.query]}”"
        area = painter.card(card, title, "; ".join(filter(None, [hint, self.stage.note])))
        Diagram(picture, self.number, self.playhead, self.opened).paint(painter, area)

    # The token, and its stages

    def _path(self, painter: Painter, card: QRectF) -> None:
        what = "the gradient at" if self.picture.backward else "what is added by"
        area = painter.card(card, "Path", f"bars: {what} attention (upper) and feed-forward")
        self._tokens(painter, cut(area, min(40, area.height() * 0.36), 6))
        self._stages(painter, cut(area, min(area.height() + 2, 90)))

    def _tokens(self, painter: Painter, band: QRectF) -> None:
        """Paint as many tokens as fit, from the followed one outward."""
        theme, symbols, query = painter.theme, self.picture.symbols, self.picture.query

        def width_of(position: int) -> float:
            return max(18, min(110, painter.width_of(symbols[position]) + 10))

        first = last = query
        used = width_of(query) + 2 * 14
        for distance in range(1, len(symbols)):
            near = [at for at in (query + distance, query - distance) if 0 <= at < len(symbols)]
            used += sum(map(width_of, near))
            if used > band.width():
                break
            first, last = min([first, *near]), max([last, *near])
        x = band.left()
        if first > 0:
            painter.caption(QRectF(x, band.top(), 14, band.height()), "…")
            x += 14
        for position in range(first, last + 1):
            box = QRectF(x, band.top(), width_of(position) - 2, band.height())
            is_query = position == query
            fill = theme.blue_wash if position == self.highlight else theme.well
            painter.box(box, theme.blue if is_query else fill, radius=4)
            painter.text(box, symbols[position], theme.card if is_query else None, 13, CENTRE)
            painter.add_hotspot(box, Hotspot(position, f"Follow token {position + 1}"))
            x += width_of(position)
        if last < len(symbols) - 1:
            painter.caption(QRectF(x, band.top(), 14, band.height()), "…")

    def _branch_lengths(self, stage: Stage) -> list[float]:
        if stage.layer is None:
            return []
        return [self.picture.lengths[site, stage.layer] for site in BRANCH_OUTPUTS.values()]

    def _stages(self, painter: Painter, band: QRectF) -> None:
        theme, stages = painter.theme, self.picture.stages
        ends = min(84, band.width() / 4)
        width = min(130, (band.width() - 2 * ends) / (len(stages) - 2))
        longest = max(length for stage in stages for length in self._branch_lengths(stage)) or 1
        x = band.left()
        for number, stage in enumerate(stages):
            box = QRectF(x, band.top(), (ends if stage.layer is None else width) - 4, band.height())
            x = box.right() + 4
            is_shown = number == self.number
            stroke = theme.orange if is_shown else theme.line
            painter.box(box, None, stroke, 5, 2 if is_shown else 1)
            lengths = self._branch_lengths(stage)
            tip = stage.title
            if stage.layer is None:
                painter.text(box, stage.title, size=11, align=CENTRE, bold=is_shown)
            else:
                tip += ":  attention {:.3g},  feed-forward {:.3g}".format(*lengths)
                shares = [(length / longest) ** 0.5 for length in lengths]  # one may be huge
                self._block_in_brief(painter, box, stage.layer, shares)
            painter.add_hotspot(box, Hotspot(tip=tip, action=("stage", number)))

    def _block_in_brief(
        self, painter: Painter, box: QRectF, layer: int, shares: list[float]
    ) -> None:
        theme = painter.theme
        number = QRectF(box.left() + 2, box.top(), min(18, box.width()), box.height())
        painter.text(number, str(layer + 1), size=11, align=CENTRE, bold=True)
        room = box.adjusted(number.width() + 4, 4, -5, -4)
        if room.width() < 8:
            return
        colours = theme.blue, theme.orange
        for branch, share, colour in zip(BRANCH_OUTPUTS, shares, colours, strict=True):
            row = cut(room, (box.height() - 8) / 2)
            if (layer, branch) in self.picture.path.parts_off:
                painter.text(row, "off", theme.bad, 11, bold=True)
            else:
                bar = QRectF(row.left(), row.center().y() - 3, max(1, row.width() * share), 6)
                painter.box(bar, colour, radius=2)

    # The answer

    def _answer(self, painter: Painter, card: QRectF) -> None:
        titled("Answer", "", self._answers)(painter, card)

    def _answers(self, painter: Painter, area: QRectF) -> None:
        theme, verdict, before = painter.theme, self.picture.verdict, self.picture.unedited
        side = self.picture.side
        describe = self.picture.describe
        if verdict.prediction is None:
            return painter.note(area, verdict.notes[0])
        is_tall = area.height() > 8 * _ROW
        if side.edits:
            painter.paragraph(area, f"With {summary(side.edits)}", theme.bad, 11, 4 * is_tall)
        if verdict.value is not None:
            painter.text(cut(area, _ROW), number_text(verdict.value), bold=True)
        pitch = 26 if is_tall else _ROW
        room = int((area.height() + 4 - _ROW * bool(before)) / pitch)
        for label, probability in list(verdict.probabilities.items())[: max(1, min(7, room))]:
            is_true = label == verdict.truth
            name = describe(label) + " ✓" * is_true
            colour = theme.good if is_true else theme.blue
            painter.meter(cut(area, pitch), name, probability, colour, area.width() * 0.56)
        if before and before.prediction is not None:
            text = f"unedited: {describe(before.prediction)}, {before.confidence:.0%}"
            painter.caption(cut(area, _ROW), text)

    # One part, opened

    def _part(self, painter: Painter, card: QRectF) -> None:
        part = self.opened
        if part is None:
            return titled("The end", "", self._end)(painter, card)
        area = painter.card(card, part.name, self.stage.title.lower())
        with painter.within(card):
            if self.picture.backward:
                self._gradient(painter, area, part)
            else:
                self._value(painter, area, part)

    def _end(self, painter: Painter, area: QRectF) -> None:
        text = f"{self.stage.note[:1].upper()}{self.stage.note[1:]}." if self.stage.note else ""
        if self.picture.backward:
            painter.paragraph(area, "m = log(p / (1 − p))", size=14, gap=6)
            text = (
                f"Here p is the probability of “{self.picture.target}”. The backward pass finds "
                "how m would move if each vector on the way were nudged."
            )
        elif text:
            text += " Attention is the only way from one token to another."
        painter.note(area, text or "This model has no head that gives an answer.")

    def _unit_of(self, part: Part) -> int:
        numbers = self.picture.numbers[part.place]
        return int(np.abs(numbers).argmax()) if self.unit is None else self.unit % numbers.size

    def _value(self, painter: Painter, area: QRectF, part: Part) -> None:
        theme = painter.theme
        worked, agrees, edit = self.picture.path.check(self.number, part)
        painter.paragraph(area, f"{part.symbol} = {part.formula}", size=14, gap=3)
        painter.paragraph(area, _MEANINGS[part.name], theme.muted, 11, 6)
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
            lines.append(("✗ the forward pass has other numbers", theme.bad, 11))
        elif agrees and not edit:
            lines.append(("✓ the forward pass has these numbers", theme.good, 11))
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
            origin = "It comes back from the stage after this one."
        if part.name == "sum":
            origin += f" A sum hands it unchanged to {listed(list(part.sources))}."
        painter.paragraph(
            area, f"How the margin m moves with {part.symbol}. {origin}", theme.muted, 11, 6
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
            return f"[head {head + 1}, token {key + 1}]"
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
        has_labels = is_weights and area.width() / grid.shape[1] >= 12
        height = area.height() - text_height - 18 - 14 * has_labels
        strip = cut(area, max(10, min(height, 60 + 12 * len(grid))))
        paint_heat(painter, strip, grid, low, high)
        across, down = strip.width() / grid.shape[1], strip.height() / len(grid)
        row, column = divmod(self._unit_of(part), grid.shape[1])
        cell = QRectF(strip.left() + column * across, strip.top() + row * down, across, down)
        painter.box(cell.adjusted(-1, -1, 1, 1), None, painter.theme.text, 1, 1.3)
        if has_labels:
            band = cut(area, 14)
            for key, symbol in enumerate(self.picture.symbols):
                label = QRectF(band.left() + key * across, band.top(), across, 14)
                painter.text(label, symbol, size=11, align=CENTRE)
        paint_scale(painter, cut(area, 16, 2), low, high)
        for text, colour, size in lines:
            painter.paragraph(area, text, colour, size, 2)

        def hotspot(point: QPointF) -> Hotspot:
            unit = int(np.ravel_multi_index(cell_at(strip, grid.shape, point), grid.shape))
            tip = f"{self._place(part, unit)} = {grid.flat[unit]:.6g}"
            return Hotspot(tip=tip, action=("unit", unit))

        painter.add_hotspot(strip, hotspot)
