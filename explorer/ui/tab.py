"""What the window expects of a tab."""

from PySide6.QtWidgets import QWidget

from engine.inference.model import Model
from explorer.draw.export import Animation, Drawing, Rows
from explorer.state.document import Document
from explorer.state.stored import SavedState


class Tab(QWidget):
    title: str

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document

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

    def captions(self) -> tuple[str, str]:
        """Return the lines above and below a panel that stands alone."""
        return "", ""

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
