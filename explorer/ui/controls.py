"""Small builders for standard widgets. Text given to them is always shown as it is."""

import bisect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QCheckBox,
    QComboBox,
    QFrame,
    QLabel,
    QLayout,
    QPlainTextEdit,
    QPushButton,
    QSizePolicy,
    QSlider,
    QWidget,
)

from explorer.ui.canvas import as_plain

STRETCH = None
Item = QWidget | QLayout | tuple[QWidget | QLayout, int] | None  # a pair has a stretch factor


def _box(direction: QBoxLayout.Direction, items: Sequence[Item], spacing: int) -> QBoxLayout:
    box = QBoxLayout(direction)
    box.setContentsMargins(0, 0, 0, 0)
    box.setSpacing(spacing)
    for item in items:
        part, stretch = item if isinstance(item, tuple) else (item, 0)
        if part is None:  # STRETCH
            box.addStretch(1)
        elif isinstance(part, QWidget):
            box.addWidget(part, stretch)
        else:
            box.addLayout(part, stretch)
    return box


def row(*items: Item, spacing: int = 8) -> QBoxLayout:
    return _box(QBoxLayout.Direction.LeftToRight, items, spacing)


def column(*items: Item, spacing: int = 8) -> QBoxLayout:
    return _box(QBoxLayout.Direction.TopToBottom, items, spacing)


def card(layout: QLayout) -> QFrame:
    frame = QFrame()
    frame.setObjectName("card")
    layout.setContentsMargins(13, 9, 13, 9)
    frame.setLayout(layout)
    return frame


def set_style_property(widget: QWidget, name: str, value: object) -> None:
    """Set a property that `style.qss` selects by, and have the style applied again."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def set_role(widget: QWidget, role: str) -> None:
    """A role, such as "muted" or "error", picks the widget's look in `style.qss`."""
    set_style_property(widget, "role", role)


def label(text: str = "", role: str = "muted", wrap: bool = False) -> QLabel:
    made = QLabel(text)
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setWordWrap(wrap)
    made.setProperty("role", role)
    if wrap:
        made.setMinimumWidth(1)  # a long path must not widen the window
    return made


def button(
    text: str, tip: str, action: Callable[[], Any] | None = None, role: str = ""
) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tip)
    made.setAccessibleName(text or tip)
    made.setProperty("role", role)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves the keys with the picture
    if action:
        made.clicked.connect(lambda: action())
    return made


def check_box(text: str, tip: str, ticked: bool = False) -> QCheckBox:
    made = QCheckBox(text)
    made.setToolTip(tip)
    made.setChecked(ticked)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return made


def text_box(name: str, text: str = "") -> QPlainTextEdit:
    box = QPlainTextEdit(text, tabChangesFocus=True, placeholderText=name)
    box.setAccessibleName(name)
    return box


def slider(name: str, low: int, high: int, width: int) -> QSlider:
    made = QSlider(Qt.Orientation.Horizontal)
    made.setAccessibleName(name)
    made.setToolTip(name)
    made.setRange(low, high)
    made.setPageStep(1)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setFixedWidth(width)
    return made


def combo(name: str, items: Sequence[str] = ()) -> QComboBox:
    made = QComboBox()
    made.setAccessibleName(name)
    made.setToolTip(name)
    made.addItems(list(items))
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    made.setMinimumContentsLength(4)
    return made


class ElidedLabel(QLabel):
    """Text that is shortened to fit so many lines, with the whole as its tooltip."""

    def __init__(self, text: str = "", lines: int = 1) -> None:
        super().__init__()
        self.full_text = ""
        self.lines = lines
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.say(text)

    def say(self, text: str, role: str = "muted") -> None:
        self.full_text = text
        set_role(self, role)
        self.setToolTip(as_plain(text[:1500]))
        self._shorten()

    def _shorten(self) -> None:
        """Wrap at spaces. A short fact after a last " · ", such as a count, is never lost."""
        metrics, width = self.fontMetrics(), self.width()
        text = self.full_text.replace("\n", " ")
        body, dot, fact = text.rpartition("  ·  ")
        rest, ending = (body, dot + fact) if body and len(fact) < 40 else (text, "")
        rest = rest[:600]

        def fits(line: str) -> bool:
            return metrics.horizontalAdvance(line) <= width

        lines: list[str] = []
        while len(lines) + 1 < self.lines and not fits(rest + ending):
            spaces = [at for at, character in enumerate(rest) if character == " "]
            fitting = bisect.bisect(spaces, False, key=lambda at: not fits(rest[:at]))
            if not fitting:
                break
            lines.append(rest[: spaces[fitting - 1]])
            rest = rest[spaces[fitting - 1] :].lstrip()
        if not fits(rest + ending):
            room = width - metrics.horizontalAdvance(f"{ending} ")
            kept = metrics.elidedText(rest, Qt.TextElideMode.ElideRight, room)
            words, _, cut_word = kept.rpartition(" ")
            rest = f"{words} …" if words and len(cut_word) < 20 else kept
        self.setText("\n".join([*lines, rest + ending]))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._shorten()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange:
            self._shorten()


class WrappingRow(QWidget):
    """Controls at the left and at the right. Short of room, the right ones take a second line."""

    def __init__(self, left: Sequence[Item], right: Sequence[Item]) -> None:
        super().__init__()
        self._left = row(*left, STRETCH)
        self._right = row(STRETCH, *right)
        self._both = row(self._left, self._right)
        self.setLayout(self._both)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def event(self, event: QEvent) -> bool:
        # A layout request comes when a control is shown or hidden, or changes its size.
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self._wrap()
        return super().event(event)

    def _wrap(self) -> None:
        needed = self._left.sizeHint().width() + self._both.spacing()
        needed += self._right.sizeHint().width()
        if needed <= self.width():
            self._both.setDirection(QBoxLayout.Direction.LeftToRight)
        else:
            self._both.setDirection(QBoxLayout.Direction.TopToBottom)


class ButtonGroup(QWidget):
    """A row of buttons of which one is down."""

    chosen = Signal(int)

    def __init__(self, name: str, options: Sequence[str], tips: Mapping[str, str] = {}) -> None:
        super().__init__()
        self.buttons = [button(each, tips.get(each, f"{name}: {each}")) for each in options]
        self._group = QButtonGroup(self)
        for index, each in enumerate(self.buttons):
            each.setCheckable(True)
            self._group.addButton(each, index)
        self.setLayout(row(*self.buttons, spacing=2))
        self._group.idClicked.connect(self.chosen)
        self.show_choice(0)

    @property
    def index(self) -> int:
        return self._group.checkedId()

    def show_choice(self, index: int) -> None:
        self.buttons[index].setChecked(True)
