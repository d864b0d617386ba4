"""What the window expects of a tab."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from engine.inference.model import Model
from explorer.draw.export import Animation, Drawing, Rows
from explorer.draw.slide import Captions
from explorer.state.document import Document
from explorer.state.stored import SavedState


class Tab(QWidget):
    form_changed = Signal()  # see `shown`
    title: str

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document

    @property
    def forms(self) -> "list[Tab]":
        """List the tabs that can stand in its place, under its title."""
        return []

    @property
    def shown(self) -> "Tab":
        """Return itself, or the one of its `forms` that is chosen."""
        return self

    def suits(self, model: Model) -> bool:
        return True

    @property
    def shows_sides(self) -> bool:
        """Does it show A or B, as the person chooses?"""
        return False

    @property
    def is_busy(self) -> bool:
        """Is its picture out of date?"""
        return False

    def show_all_steps(self) -> None:
        """Move the playhead, if the tab has one, to where the picture is whole."""

    def step(self, direction: int) -> bool:
        """Step on (1) or back (-1). Return False if there is nowhere further to go."""
        return False

    def captions(self) -> Captions:
        """Return the lines round a panel that stands alone."""
        return Captions()

    def step_captions(self) -> Callable[[float], str]:
        """Return what gives the step's line at any playhead. Another thread may call it."""
        return lambda playhead: ""

    def figure(self) -> Drawing | None:
        """Return the picture to export. This and the next three give None if there is none."""
        return None

    def animation(self) -> Animation | None:
        return None

    def table(self) -> Rows | None:
        return None

    def latex(self) -> bytes | None:
        return None

    def zoom(self, factor: float) -> None:
        """Zoom the picture. A factor of 0 shows everything."""

    def save_into(self, saved: SavedState) -> SavedState:
        """Return a copy of the document with the state of this tab's controls in it."""
        return saved

    def restore(self, saved: SavedState) -> None:
        """Set the controls from a document. Called before its texts are loaded."""
