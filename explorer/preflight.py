"""What Qt needs from the system. It aborts without a word when something is missing.

Standard library only: `run.py` uses this before anything is installed.
"""

import ctypes
import os
import socket
import sys
from pathlib import Path

_ALWAYS = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libfontconfig.so.1": "libfontconfig1",
}
_BY_PLATFORM = {  # by Qt's names; xcb is X11
    "xcb": {
        "libxcb-cursor.so.0": "libxcb-cursor0",
        "libxcb-icccm.so.4": "libxcb-icccm4",
        "libxcb-keysyms.so.1": "libxcb-keysyms1",
        "libxcb-shape.so.0": "libxcb-shape0",
        "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    },
    "wayland": {
        "libwayland-client.so.0": "libwayland-client0",
        "libwayland-cursor.so.0": "libwayland-cursor0",
    },
}
_WITHOUT_A_WINDOW = "explorer.figure, render and the other commands (see --help) need no display."


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _wayland_answers() -> bool:
    """The variable outlives its session in tmux, and over ssh."""
    name = os.environ.get("WAYLAND_DISPLAY") or "wayland-0"
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(str(Path(os.environ.get("XDG_RUNTIME_DIR", "")) / name))
        except OSError:
            return False
    return True


def _x11_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    # The connection stays open: an X server may reset when its last client leaves.
    return not xcb.xcb_connection_has_error(ctypes.c_void_p(xcb.xcb_connect(None, None)))


def wanted_platform() -> str:
    """The one that Qt should start on. Empty where Qt's own choice is safe."""
    if not sys.platform.startswith("linux"):
        return ""
    chosen = os.environ.get("QT_QPA_PLATFORM", "").split(";")
    if chosen[0] and not chosen[0].startswith("wayland"):
        return chosen[0].partition(":")[0]
    may_be_wayland = chosen[0] or os.environ.get("WAYLAND_DISPLAY")
    if not (may_be_wayland and _wayland_answers()):
        return "xcb"
    can_only_use_x11 = missing_packages("wayland") and not missing_packages("xcb")
    return "xcb" if can_only_use_x11 and os.environ.get("DISPLAY") else "wayland"


def platform_arguments() -> list[str]:
    """Return the arguments that make QApplication take the platform that was checked."""
    platform = wanted_platform()
    return ["-platform", platform] if platform in _BY_PLATFORM else []


def missing_packages(platform: str) -> list[str]:
    """List the system packages that Qt lacks, by their Debian names."""
    if not sys.platform.startswith("linux"):
        return []
    needed = _ALWAYS | _BY_PLATFORM.get(platform, {})
    return [package for library, package in needed.items() if not _loads(library)]


def advice_to_install(packages: list[str]) -> str:
    command = f"sudo apt-get install {' '.join(packages)}"
    return f"Qt needs system libraries. On Debian or Ubuntu: {command}"


def problem() -> str | None:
    """Why Qt cannot start here, and what to do about it."""
    platform = wanted_platform()
    if platform == "xcb" and not os.environ.get("DISPLAY"):
        if wayland := os.environ.get("WAYLAND_DISPLAY"):
            return f"the Wayland display {wayland} does not answer. {_WITHOUT_A_WINDOW}"
        return f"there is no display to open the window on. {_WITHOUT_A_WINDOW}"
    if packages := missing_packages(platform):
        return advice_to_install(packages)
    if platform == "xcb" and not _x11_answers():
        return f"the display {os.environ['DISPLAY']} does not answer. {_WITHOUT_A_WINDOW}"
    return None
