"""The block's picture: the token and its stages, one stage large, one part opened, the answer."""

from dataclasses import dataclass

from PySide6.QtCore import QRectF

from engine.inference.edits import summary
from engine.metrics import number_text
from engine.models.worked.block import BRANCH_OUTPUTS, Stage
from explorer.draw.layout import GAP, columns, cut
from explorer.draw.painter import CENTRE, HELP_ROOM, Hotspot, Painter, Panel, titled
from explorer.draw.timeline import step_at
from explorer.views.block.diagram import Diagram
from explorer.views.block.opened import OpenedPart
from explorer.views.block.picture import BlockPicture

PATH_PANEL = Panel(
    "path",
    "Click a token to follow it, and a block to look into it. In each numbered block, the blue "
    "bar shows how much attention adds to the token's vector, and the orange bar how much the "
    "feed-forward layer adds (as the square root of the length). Going backward, they show the "
    "gradients there.",
)
BLOCK_PANEL = Panel(
    "block",
    "The token's vector runs along the bottom, in the residual stream; each stripe is one of its "
    "numbers, orange if positive and blue if negative. Attention and then the feed-forward layer "
    "read it, and each adds its result back. Click a part to open it, or a switch to take that "
    "branch out.",
    is_main=True,
    partner="part",
)
PART_PANEL = Panel(
    "part",
    "One part's equation and its real numbers, with the arithmetic for the stripe that you point "
    "at. Treelens works the part out again from the weights, and a tick says that the model got "
    "the same. Going backward, this is its gradient.",
    tells_answer=True,
)
ANSWER_PANEL = Panel(
    "answer",
    "What the model answers at the end of the whole path. Switch a branch off, and it follows.",
    tells_answer=True,
)

_TOP_ROW = 108
_ONE_LINE = 42  # the top row's height, where the block needs the room
_ROOM_FOR_BOTH = 350
_ROW = 17  # the height of an answer


def _one_line(painter: Painter, card: QRectF) -> QRectF:
    """Paint a card with no title, and return its inside."""
    return painter.card(card).adjusted(0, -3, -HELP_ROOM, 5)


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
        top = _TOP_ROW if area.height() >= _ROOM_FOR_BOTH else _ONE_LINE
        path, answer = columns(cut(area, top, GAP), 0, right)
        block, part = columns(area, 0, right)
        painter.panel(PATH_PANEL, path, self._path)
        painter.panel(ANSWER_PANEL, answer, self._answer)
        painter.panel(BLOCK_PANEL, block, self._block)
        opened = OpenedPart(self.picture, self.number, self.opened, self.unit)
        painter.panel(PART_PANEL, part, opened.paint)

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
        if card.height() <= _ONE_LINE:
            tokens, stages = columns(_one_line(painter, card), card.width() * 0.33, 0)
            self._tokens(painter, tokens)
            return self._stages(painter, stages)
        what = "the gradient at" if self.picture.backward else "how much is added by"
        area = painter.card(
            card, "Path", f"bars: {what} attention (upper) and feed-forward (lower)"
        )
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
        room = box.adjusted(number.width() + 4, 4, -5, -4)
        has_bars = room.width() >= 8
        if not has_bars and any(layer == off for off, _ in self.picture.path.parts_off):
            return painter.text(box, "off", theme.bad, 11, CENTRE, bold=True)
        painter.text(number if has_bars else box, str(layer + 1), size=11, align=CENTRE, bold=True)
        if not has_bars:
            return
        colours = theme.blue, theme.orange
        for branch, share, colour in zip(BRANCH_OUTPUTS, shares, colours, strict=True):
            row = cut(room, (box.height() - 8) / 2)
            if (layer, branch) in self.picture.path.parts_off:
                painter.text(row.adjusted(0, 0, 20, 0), "off", theme.bad, 11, bold=True)
            else:
                bar = QRectF(row.left(), row.center().y() - 3, max(1, row.width() * share), 6)
                painter.box(bar, colour, radius=2)

    # The answer

    def _answer(self, painter: Painter, card: QRectF) -> None:
        if card.height() <= _ONE_LINE:
            return self._answers(painter, _one_line(painter, card).adjusted(0, 7, 0, -7))
        edits = self.picture.side.edits
        titled("Answer", f"with {summary(edits)}" if edits else "", self._answers)(painter, card)

    def _answers(self, painter: Painter, area: QRectF) -> None:
        theme, verdict, before = painter.theme, self.picture.verdict, self.picture.unedited
        describe = self.picture.describe
        if verdict.prediction is None:
            return painter.note(area, verdict.notes[0])
        is_tall = area.height() > 8 * _ROW
        if verdict.value is not None:
            painter.text(cut(area, _ROW), number_text(verdict.value), bold=True)
        pitch = 26 if is_tall else _ROW
        room = int((area.height() + 4 - _ROW * bool(before)) / pitch)
        rows = list(verdict.probabilities.items())[: max(1, min(7, room))]
        widest = max((painter.width_of(f"{describe(label)} ✓", 12) for label, _ in rows), default=0)
        for label, probability in rows:
            is_true = label == verdict.truth
            name = describe(label) + " ✓" * is_true
            colour = theme.good if is_true else theme.blue
            if area.height() > 0:
                label_width = min(area.width() * 0.56, widest + 16)
                painter.meter(cut(area, pitch), name, probability, colour, label_width)
        if before and before.prediction is not None and area.height() > 0:
            text = f"before your edits: {describe(before.prediction)}, {before.confidence:.0%}"
            painter.caption(cut(area, _ROW), text)
