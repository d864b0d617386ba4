"""A window's life: from Qt's start to the moment when nothing of the window is left."""

import atexit
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QEvent, QEventLoop, QObject, QThread, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from engine.errors import CommandLineSpelling, spelling
from engine.inference.trace import Trace
from engine.paths import ASSETS
from explorer import preflight
from explorer.app.window import Window
from explorer.lessons.lesson import TOUR
from explorer.state import stored
from explorer.state.second_core import SecondCore
from explorer.ui import dialogs, process

_BEFORE_TOUR = 300  # milliseconds, in which the window gets drawn
_windows: list[Window] = []  # Python must not destroy one that is open
_process_settings = ExitStack()  # in force while there are any
atexit.register(_process_settings.close)  # before Qt's own exit, if no event loop ever got to it


def open_window(
    file: Path | None = None,
    code: Sequence[Path] = (),
    device: str | None = None,
    goes_on: bool = True,
) -> Window:
    """Needs a QApplication. Closing the window deletes it, and leaves the process as it was."""
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    with ExitStack() as undone_on_error:
        if not _windows:
            undone_on_error.enter_context(process.set_up_for_windows(application))
        window = Window()
        window.document.device = device
        window.start(file, code, goes_on)
        _process_settings.push(undone_on_error.pop_all())
    _windows.append(window)
    window.closed.connect(lambda: _dispose_of(window))
    return window


def _dispose_of(window: Window) -> None:
    window.deleteLater()
    # The window's own `destroyed` comes before its children go. Qt deletes in order, even as its
    # event loop ends, so that of a second object tells when all of the window has gone.
    marker = QObject(QApplication.instance())
    marker.destroyed.connect(lambda: _forget(window))
    marker.deleteLater()


def _forget(window: Window) -> None:
    _windows.remove(window)
    if not _windows:
        _process_settings.close()


def wait_until_closed(window: Window) -> None:
    """Run an event loop for as long as this window is open."""
    loop = QEventLoop()
    window.closed.connect(loop.quit)
    loop.exec()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def report_errors_to(window: Window) -> None:
    """Show every uncaught exception in a dialog, until the window closes."""
    shown: set[str] = set()  # a fault in painting would otherwise reopen its dialog for ever
    hook_before = sys.excepthook

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        details = "".join(traceback.format_exception(kind, error, trace))
        print(details, file=sys.stderr)
        if details not in shown:
            shown.add(details)
            dialogs.tell(window, f"Something went wrong inside Treelens: {error!r}", details)

    def put_back() -> None:
        sys.excepthook = hook_before

    sys.excepthook = report
    window.closed.connect(put_back)


def _has_event_loop() -> bool:
    """Say whether an event loop runs: a Qt program's own, or IPython's after `%gui qt`."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    in_ipython = str(getattr(shell, "active_eventloop", "")).startswith("qt")
    return in_ipython or QThread.currentThread().loopLevel() > 0


def show_trace(trace: Trace, block: bool | None) -> None:
    """The window inside a person's own script or notebook."""
    window = open_window(goes_on=False)
    window.opener.open_trace(trace)
    if block is None:
        block = not _has_event_loop()
    if block:
        report_errors_to(window)
        wait_until_closed(window)


class WindowSpelling(CommandLineSpelling):
    """Writes a setting as it is typed on the Train tab, and the rest as in the command it shows."""

    def setting(self, name: str, value: object) -> str:
        return super().setting(name, value).removeprefix("--set ")


@spelling(WindowSpelling())
def run(file: Path | None, code: Sequence[Path] = (), device: str | None = None) -> int:
    """Run the window as a program of its own, and return the exit status."""
    application = QApplication(["treelens", *preflight.platform_arguments()])
    application.setApplicationName("Treelens")
    application.setWindowIcon(QIcon(str(ASSETS / "icons" / "treelens.svg")))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    is_first_time = not stored.preferences_file().exists()
    window = open_window(file, code, device)
    report_errors_to(window)
    if is_first_time and not file and not code:
        QTimer.singleShot(_BEFORE_TOUR, window, lambda: window.lessons.open(TOUR))
    with closing(SecondCore()) as window.document.second_core:
        return application.exec()
