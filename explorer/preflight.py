"""What Qt needs from the system. It aborts without a word when something is missing.

Standard library only: `run.py` uses this before anything is installed.
"""

import ctypes
import os
import sys

_ALWAYS = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libfontconfig.so.1": "libfontconfig1",
}
_ON_X11 = {
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
_WITHOUT_A_WINDOW = "explorer.figure, render and the other commands (see --help) need no display."


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def uses_x11() -> bool:
    platform = os.environ.get("QT_QPA_PLATFORM")
    return platform.startswith("xcb") if platform else not os.environ.get("WAYLAND_DISPLAY")


def missing_packages(x11: bool) -> list[str]:
    """By their Debian names."""
    if not sys.platform.startswith("linux"):
        return []
    needed = _ALWAYS | (_ON_X11 if x11 else {})
    return [package for library, package in needed.items() if not _loads(library)]


def advice_to_install(packages: list[str]) -> str:
    command = f"sudo apt-get install {' '.join(packages)}"
    return f"Qt needs system libraries. On Debian or Ubuntu: {command}"


def _display_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    # The connection stays open: an X server may reset when its last client leaves.
    return not xcb.xcb_connection_has_error(ctypes.c_void_p(xcb.xcb_connect(None, None)))


def problem() -> str | None:
    """Why Qt cannot start here, and what to do about it."""
    x11 = sys.platform.startswith("linux") and uses_x11()
    if x11 and not os.environ.get("DISPLAY"):
        return f"there is no display to open the window on. {_WITHOUT_A_WINDOW}"
    if packages := missing_packages(x11):
        return advice_to_install(packages)
    if x11 and not _display_answers():
        return f"the display {os.environ['DISPLAY']} does not answer. {_WITHOUT_A_WINDOW}"
    return None
