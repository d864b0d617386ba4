"""The "?" of a panel that is made of widgets, and the note that any "?" opens."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QBoxLayout, QFrame, QLabel, QWidget

from explorer.draw.painter import Panel
from explorer.state.document import Document
from explorer.ui.canvas import VisiblePanel
from explorer.ui.controls import STRETCH, Item, button, column, label, row

_WIDTH = 340


def heading(
    document: Document, panel: Panel, *items: Item, name: QLabel | None = None
) -> QBoxLayout:
    """Make a row of the panel's title, the items and a "?".

    `name` stands in place of the title, for a panel whose title changes.
    """
    title = panel.name.capitalize()
    mark = button("?", "What is this?", role="help")
    mark.setAccessibleName(f"What is {title}?")
    shown = VisiblePanel(panel, None)
    mark.clicked.connect(
        lambda: document.help_wanted.emit(shown, mark.mapToGlobal(mark.rect().bottomRight()))
    )
    return row(name or label(title.upper(), "title"), *items, mark, spacing=6)


class HelpNote(QFrame):
    """It goes away at a click elsewhere, or at Esc."""

    def __init__(
        self, parent: QWidget, text: str, actions: Mapping[str, Callable[[], None]]
    ) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setObjectName("note")
        self.text = label(text, "prose", wrap=True)
        buttons = [button(name, "", partial(self._do, action)) for name, action in actions.items()]
        layout = column(self.text, spacing=10)
        if buttons:
            layout.addLayout(row(*buttons, STRETCH))
        layout.setContentsMargins(14, 12, 14, 12)
        self.setLayout(layout)

    def _do(self, action: Callable[[], None]) -> None:
        self.close()
        action()

    def show_under(self, corner: QPoint, scale: float) -> None:
        """Show the note with its top right at `corner`, as far as the window allows."""
        width = round(_WIDTH * scale)
        self.setFixedSize(width, self.heightForWidth(width))
        window = self.parent()
        assert isinstance(window, QWidget)
        room = window.geometry()
        left = max(room.left(), corner.x() - width)
        self.move(left, min(corner.y() + 6, room.bottom() - self.height()))
        self.show()
