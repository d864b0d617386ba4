"""The window's colours and the size of its text."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QApplication, QWidget

from explorer.app import placement
from explorer.draw import theme
from explorer.state.document import Document

MIN_SIZE = QSize(1040, 600)  # that the tabs need, at a scale of 1
MIN_SIZE_WITH_LESSON = QSize(1240, 640)


class Appearance:
    def __init__(self, window: QWidget, document: Document) -> None:
        self.window = window
        self.document = document
        self.text_size = 1.0
        self.min_size = MIN_SIZE

    def make_room(self, has_lesson: bool) -> None:
        self.min_size = MIN_SIZE_WITH_LESSON if has_lesson else MIN_SIZE
        size = self.window.size()
        self.set_minimum_size()
        if self.window.size() != size:  # it has grown, perhaps over the edge
            placement.keep_on_screen(self.window)
        self.choose()

    def set_minimum_size(self) -> None:
        """On a small screen, a crowded window is better than one whose foot cannot be reached."""
        self.window.setMinimumSize(self.min_size.boundedTo(placement.room_for(self.window).size()))

    def choose_text_size(self, size: float) -> None:
        self.choose(text_size=size)
        if self.document.scale < size:
            room = f"This window has room for text at {self.document.scale:.0%}."
            self.document.status_message.emit(f"{room} Enlarge it, or press F11 to present.")

    def choose(self, colours: theme.Theme | None = None, text_size: float | None = None) -> None:
        """Text grows to `text_size` only as far as the window has room for it."""
        colours = colours or self.document.theme
        self.text_size = text_size or self.text_size
        window = self.window
        least = self.min_size
        room = min(window.width() / least.width(), window.height() / least.height())
        room = int(10 * room) / 10  # in tenths, so that not every resize restyles the window
        scale = max(1, min(self.text_size, room))
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        theme.apply(application, colours, scale)
        if (colours, scale) != (self.document.theme, self.document.scale):
            self.document.set_appearance(colours, scale)
