"""The Stack tab for a model of templates: its rules, and the output that each node stands for."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QRectF

from engine.inference.rules import Rule, Slot, derivation, rules_of
from engine.inference.trace import Side
from explorer.draw.axis import LABEL_HEIGHT, label_room, paint_under
from explorer.draw.focus import Camera
from explorer.draw.layout import GAP, columns, cut
from explorer.draw.outputs import OUTPUT_HEIGHT, Aside, OutputDiff
from explorer.draw.painter import CENTRE, RIGHT, Hotspot, Painter, Panel, titled
from explorer.draw.timeline import ease, step_at, step_number

RULES_PANEL = Panel(
    "rules",
    "All that the model has learned: a rule for each word, in which x is the output of the part on "
    "the word's left, and y that on its right. Words lower down bind more tightly. A faint chip "
    "is one that the model is unsure of; the figure is how sure it is of the rule.",
    tells_answer=True,
)
PHRASES_PANEL = Panel(
    "phrases",
    "The tree that the model found. Each node applies the rule of one word, which the dotted line "
    "points to, and carries the output that its words stand for. Point at a node to compare that "
    "with the truth, and turn the wheel to zoom.",
    is_main=True,
    partner="rules",
)

_FAINTEST = 0.12  # the probability below which a slot is not drawn
_SMALLEST_ROW = 17
_NARROWEST_NODE = 26


class RulesPicture:
    """A step applies one word's rule."""

    letters = "  "  # any letter could be taken for an action
    probe = None

    def __init__(self, side: Side) -> None:
        self.side = side
        model = side.model
        tokens = side.question.sides[side.index]
        self.words = [model.task.notation.symbol(word) for word in model.vocabulary.tokens(tokens)]
        self.rules = rules_of(model)
        self.rule_of = {rule.word: rule for rule in self.rules}
        self.phrases = derivation(model, tokens)
        self.positions = self.steps = len(self.phrases)
        self.is_reduce = np.array([bool(phrase.parts) for phrase in self.phrases])
        self.heights: list[int] = []
        for phrase in self.phrases:
            self.heights.append(1 + max((self.heights[part] for part in phrase.parts), default=-1))
        truths = side.truths
        self.truths = [truths[phrase.position] for phrase in self.phrases]
        self.truths[-1] = side.question.truth
        self.aside = Aside(model)

    def open_verdict(self) -> None:
        """Do nothing, since the output of the last step is the verdict."""

    def text(self, step: int) -> str:
        phrase = self.phrases[step]
        return " ".join(self.words[phrase.start : phrase.stop])

    def rule(self, step: int) -> Rule | None:
        """Give the rule that a step applies. An unknown word has none."""
        return self.rule_of.get(self.words[self.phrases[step].head])

    def is_wrong(self, step: int) -> bool:
        return self.truths[step] not in (None, " ".join(self.phrases[step].output))

    def comparison(self, step: int) -> OutputDiff:
        truth = self.truths[step]
        words = self.text(step) if step < self.steps - 1 else ""
        true_words = None if truth is None else truth.split()
        return OutputDiff(self.aside.chips, self.phrases[step].output, true_words, words)

    def caption(self, step: int) -> str:
        if step < 0:
            return "No rule has been applied."
        word = self.words[self.phrases[step].head]
        if not self.rule(step):
            return f"{step_number(step, self.steps)}  “{word}” has no rule"
        where = f" to “{self.text(step)}”" if self.phrases[step].parts else ""
        return f"{step_number(step, self.steps)}  apply the rule for “{word}”{where}"

    def table(self) -> list[list[object]]:
        rows: list[list[object]] = [["step", "words", "rule", "output", "truth"]]
        for step, phrase in enumerate(self.phrases):
            rule, output = self.rule(step) or "", " ".join(phrase.output)
            rows.append([step + 1, self.text(step), str(rule), output, self.truths[step] or ""])
        return rows


@dataclass
class RulesScene:
    picture: RulesPicture
    playhead: float
    highlight: int | None
    camera: Camera

    def __post_init__(self) -> None:
        self.current = step_at(self.playhead)
        positions = [phrase.position for phrase in self.picture.phrases]
        self.pointed = positions.index(self.highlight) if self.highlight in positions else None
        self.shown = self.current if self.pointed is None else self.pointed

    def __call__(self, painter: Painter, area: QRectF) -> None:
        picture = self.picture
        area = QRectF(area)
        width = max(250, area.width() * 0.25)
        comparison = picture.comparison(self.shown if self.shown >= 0 else picture.steps - 1)
        picture.aside.paint(painter, area, comparison)
        rules, middle = columns(area, width, 0)
        painter.panel(
            RULES_PANEL, rules, titled("Rules", "x is the left part, y the right", self._rules)
        )
        painter.panel(PHRASES_PANEL, cut(middle, middle.height() - OUTPUT_HEIGHT, GAP), self._tree)
        comparison.paint_output(painter, middle)

    # The table of rules

    def _rules(self, painter: Painter, area: QRectF) -> None:
        rules = self.picture.rules
        room = int(area.height() / _SMALLEST_ROW)
        if len(rules) > room:
            rules = [rule for rule in rules if rule.word in self.picture.words][: room - 1]
            remark = f"{len(rules)} of {len(self.picture.rules):,} rules: those for this input"
            painter.caption(QRectF(area.left(), area.bottom() - 14, area.width(), 16), remark)
            area.setBottom(area.bottom() - _SMALLEST_ROW)
        height = min(30, area.height() / max(1, len(rules)))
        widths = [painter.width_of(rule.pattern, 12, bold=True) for rule in rules]
        indent = min(area.width() * 0.4, max(widths, default=0) + 4)
        in_use = self.picture.rule(self.shown) if self.shown >= 0 else None
        for rule in rules:
            row = cut(area, height)
            if rule is in_use:
                painter.box(row.adjusted(-6, 0, 6, 0), painter.theme.blue_wash, radius=4)
            colour = painter.theme.text if rule.word in self.picture.words else painter.theme.muted
            left = QRectF(row.left(), row.top(), indent, height)
            painter.text(left, rule.pattern, colour, 12, bold=rule is in_use)
            painter.caption(row.adjusted(indent, 0, 0, 0), "→")
            painter.caption(row, f"{rule.sureness:.0%}", RIGHT)
            self._slots(painter, row.adjusted(indent + 16, 0, -36, 0), rule)
            painter.add_hotspot(
                row, Hotspot(tip=f"{rule}\nThe model is {rule.sureness:.0%} sure of it")
            )

    def _slots(self, painter: Painter, area: QRectF, rule: Rule) -> None:
        chips = self.picture.aside.chips
        slots = [slot for slot in rule.slots if slot.is_used or slot.probability >= _FAINTEST]
        if not slots:
            return painter.caption(area, "nothing")
        height = min(18, area.height() - 3)

        def width(slot: Slot, is_short: bool) -> float:
            return 14 if slot.is_part else chips.width(painter, slot.name, height, is_short)

        is_short = chips.has_initials and sum(width(s, False) + 2 for s in slots) > area.width()
        squeeze = min(1, area.width() / sum(width(slot, is_short) + 2 for slot in slots))
        x = area.left()
        for slot in slots:
            chip = QRectF(
                x, area.center().y() - height / 2, width(slot, is_short) * squeeze, height
            )
            with painter.within(opacity=0.1 + 0.9 * slot.probability):
                if slot.is_part:
                    painter.text(chip, slot.name, size=13, align=CENTRE, bold=True)
                else:
                    chips.paint_one(painter, chip, slot.name, is_short)
            x = chip.right() + 2 * squeeze

    # The tree

    def _tree(self, painter: Painter, card: QRectF) -> None:
        picture = self.picture
        area = painter.card(card, "Tree", "as the model found it", spare=90)
        painter.zoom_buttons(card)
        levels = max(picture.heights) + 1
        frame = self.camera.frame(area, min(self.camera.zoom, max(1, 44 * levels / area.height())))
        painter.zoomable = area, frame
        across = min(frame.width() / len(picture.words), 130)
        below = label_room(painter, picture.words, across * len(picture.words))
        up = min((frame.height() - below) / levels, 64)
        left = frame.center().x() - across * len(picture.words) / 2
        floor = frame.center().y() + (up * levels - below) / 2
        boxes = [
            QRectF(
                left + phrase.start * across + min(2, across / 8),
                floor - (height + 1) * up,
                (phrase.stop - phrase.start) * across - min(4, across / 4),
                up * 0.8,
            )
            for phrase, height in zip(picture.phrases, picture.heights, strict=True)
        ]
        with painter.within(area.adjusted(-4, -2, 4, 4)):
            for step, phrase in enumerate(picture.phrases):
                word = QRectF(left + phrase.head * across, floor, across, below)
                self._edges(painter, step, boxes, word)
                name = picture.words[phrase.head]
                is_turned = below > LABEL_HEIGHT
                paint_under(painter, word, name, phrase.head, is_turned, step == self.shown)
            for step, box in enumerate(boxes):
                if box.intersects(area):
                    self._node(painter, step, box)

    def _edges(self, painter: Painter, step: int, boxes: list[QRectF], word: QRectF) -> None:
        """Join a node to its word, and to its parts."""
        colour = painter.theme.muted if step <= self.current else painter.theme.line
        bottom = boxes[step].bottom()
        painter.pen(colour, dashed=True)
        painter.qt.drawLine(QLineF(word.center().x(), bottom, word.center().x(), word.top()))
        painter.pen(colour, 1.4)
        for part in self.picture.phrases[step].parts:
            x = boxes[part].center().x()
            painter.qt.drawLine(QLineF(x, bottom, x, boxes[part].top()))

    def _node(self, painter: Painter, step: int, box: QRectF) -> None:
        picture, theme = self.picture, painter.theme
        phrase = picture.phrases[step]
        is_made = step <= self.current
        is_wrong = is_made and picture.is_wrong(step) and not painter.hides_answers
        fill, stroke = theme.card, theme.bad if is_wrong else theme.faint
        if step == self.pointed:
            fill, stroke = theme.blue_wash, theme.blue
        elif step == self.current and self.playhead < picture.steps:
            fill, stroke = theme.orange_wash, theme.orange
        painter.box(box, fill, stroke, min(6, box.height() / 3), 1.4, dashed=not is_made)
        painter.add_hotspot(box, Hotspot(phrase.position, picture.text(step)))
        if not is_made or box.width() < _NARROWEST_NODE or box.height() < 13:
            return
        if painter.hides_answers:
            return painter.caption(box, "?", CENTRE)
        margin = min(3, (box.height() - 9) / 2)
        inside = box.adjusted(3, margin, -3, -margin)
        if is_wrong:
            painter.text(inside, "✗", theme.bad, 11, RIGHT)
            inside.setRight(inside.right() - 10)
        with painter.within(opacity=ease(self.playhead - step)):
            picture.aside.chips.paint(painter, inside, phrase.output, is_centred=True)
