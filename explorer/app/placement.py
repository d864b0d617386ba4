"""Where the window stands. All of it, with its frame, must be within reach on the screen."""

from PySide6.QtCore import QByteArray, QMargins, QRect, QSize, Qt
from PySide6.QtWidgets import QWidget

_OPENING_SIZE = QSize(1440, 860)
_GENEROUS_FRAME = QMargins(8, 40, 8, 8)  # the desktop tells the real one only after it is shown


def _frame(window: QWidget) -> QMargins:
    handle = window.windowHandle()
    return handle.frameMargins() if handle and handle.frameMargins().top() else _GENEROUS_FRAME


def room_for(window: QWidget) -> QRect:
    """Return the part of the screen that the inside of the window may take."""
    return window.screen().availableGeometry().marginsRemoved(_frame(window))


def place(window: QWidget, stored: str) -> None:
    """Put it where it last stood, given in hexadecimal, or else in the middle of the screen."""
    if _restore(window, stored):
        return keep_on_screen(window)
    window.setWindowState(Qt.WindowState.WindowNoState)
    room = room_for(window)
    wanted = QRect(room.topLeft(), room.size().boundedTo(_OPENING_SIZE))
    wanted.moveCenter(room.center())
    window.setGeometry(wanted)


def _restore(window: QWidget, hexadecimal: str) -> bool:
    try:
        geometry = QByteArray(bytes.fromhex(hexadecimal))
    except ValueError:
        return False
    # Qt accepts some places at which no window can be seen.
    is_read = window.restoreGeometry(geometry)
    return is_read and window.screen().virtualGeometry().intersects(window.geometry())


def keep_on_screen(window: QWidget) -> None:
    """Shrink it and move it, as little as is needed."""
    if window.isMaximized() or window.isFullScreen():
        return
    room = room_for(window)
    size = window.size().boundedTo(room.size())
    left = max(room.left(), min(window.geometry().left(), room.right() + 1 - size.width()))
    top = max(room.top(), min(window.geometry().top(), room.bottom() + 1 - size.height()))
    window.setGeometry(left, top, size.width(), size.height())
