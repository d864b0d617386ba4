"""A progress bar for work on another thread."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar


class ThreadProgress(QProgressBar):
    """The working thread may touch no widget, so it leaves its count where a timer reads it."""

    def __init__(self, name: str) -> None:
        super().__init__(textVisible=False)
        self.setAccessibleName(name)
        self.setFixedWidth(130)
        self._done = [0, 0]
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._show)
        self.hide()

    def start(self) -> Callable[[int, int], None]:
        """Appear, empty. Return the function that the thread tells so many of so many."""
        self._done = done = [0, 0]  # a new list, since work that was abandoned may still write

        def note(count: int, total: int) -> None:
            done[:] = count, total

        self._show()
        self.show()
        self._timer.start()
        return note

    def stop(self) -> None:
        self._timer.stop()
        self.hide()

    def _show(self) -> None:
        count, total = self._done
        self.setRange(0, max(1, total))
        self.setValue(count)
