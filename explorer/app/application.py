"""The process round the window: Qt's start, threads, and errors that nobody caught."""

import gc
import signal
import sys
import traceback
from pathlib import Path
from types import TracebackType

import threadpoolctl
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from engine.paths import ASSETS
from explorer.app.window import Window
from explorer.widgets import dialogs


def report_errors_to(window: Window) -> None:
    shown: set[str] = set()  # a fault in painting would otherwise reopen its dialog for ever

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        details = "".join(traceback.format_exception(kind, error, trace))
        print(details, file=sys.stderr)
        if details not in shown:
            shown.add(details)
            dialogs.tell(window, f"Something went wrong inside Treelens: {error!r}", details)

    sys.excepthook = report


def open_window(file: Path | None) -> Window:
    # The models are small, and a trainer may want the other cores.
    threadpoolctl.threadpool_limits(1)
    # A worker that frees and retakes the GIL at every numpy call starves the event loop, unless
    # the wait before asking for it is shorter than the gap between those calls.
    sys.setswitchinterval(1e-5)
    window = Window()
    window.start(file)
    gc.freeze()  # full collections of all that is imported would stall animations
    return window


def run(file: Path | None) -> int:
    application = QApplication(["treelens"])
    application.setApplicationName("Treelens")
    application.setWindowIcon(QIcon(str(ASSETS / "icons" / "treelens.svg")))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    report_errors_to(open_window(file))
    return application.exec()
