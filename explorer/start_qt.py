"""Starting Qt inside a person's own script or notebook."""

import sys
import threading

from engine import optional
from engine.errors import InputError
from explorer import preflight


def start_for_pictures() -> None:
    """Qt starts only once in a process, so use the display if there is one: `show` may follow."""
    if _is_started():
        return
    optional.require("qt")
    if preflight.problem() is None:
        _start(preflight.platform_arguments())
    elif packages := preflight.missing_packages("offscreen"):
        raise InputError(preflight.advice_to_install(packages))
    else:
        _start(["-platform", "offscreen"])


def start_for_a_window() -> None:
    if threading.current_thread() is not threading.main_thread():
        raise InputError("Qt opens windows only from the main thread")
    optional.require("qt")
    if problem := preflight.problem():
        raise InputError(problem)
    if not _is_started():
        _start(preflight.platform_arguments())


def _is_started() -> bool:
    core = sys.modules.get("PySide6.QtCore")
    return core is not None and core.QCoreApplication.instance() is not None


def _start(arguments: list[str]) -> None:
    from PySide6.QtWidgets import QApplication  # late: it aborts where `preflight` has a problem

    QApplication(["treelens", *arguments])  # PySide keeps it alive
