"""Settings of the whole process that a window needs.

The process may be a person's own script or notebook, so each setting is put back afterwards.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import threadpoolctl
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

_COLLECTION_INTERVAL = 50  # milliseconds; after a longer wait, a collection itself takes long
_MANY_MODULES = 100


@contextmanager
def set_up_for_windows(application: QApplication) -> Iterator[None]:
    with (
        threadpoolctl.threadpool_limits(1),  # the models are small, and a trainer wants the cores
        _quick_thread_switches(),
        _style_put_back(application),
        _collecting_on_this_thread(),
    ):
        yield


@contextmanager
def _quick_thread_switches() -> Iterator[None]:
    """A worker that frees and retakes the GIL at every numpy call starves the event loop, unless
    the wait before asking for it is shorter than the gap between those calls."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        yield
    finally:
        sys.setswitchinterval(before + 1e-9)  # Python rounds down to whole microseconds


@contextmanager
def _style_put_back(application: QApplication) -> Iterator[None]:
    """The theme is applied to the whole application, so that it reaches menus and tooltips."""
    style_sheet = application.styleSheet()
    palette = application.palette()
    application.setStyleSheet("")  # a style sheet hides the style's name
    style = application.style().name()
    try:
        yield
    finally:
        application.setStyleSheet("")
        application.setStyle(style)
        application.setPalette(palette)
        application.setStyleSheet(style_sheet)


@contextmanager
def _collecting_on_this_thread() -> Iterator[None]:
    """Python collects cycles on whichever thread happens to allocate, and a Qt object that is
    destroyed on a worker can crash the process. So the event loop does the collecting instead."""
    was_enabled = gc.isenabled()
    gc.disable()
    # Walking all that is imported would stall an animation, so the collector skips it meanwhile.
    # Unfreezing is all or nothing, so a freeze by someone else is left alone.
    freezes = gc.get_freeze_count() == 0
    if freezes:
        gc.freeze()
    modules = modules_at_first = len(sys.modules)

    def collect() -> None:
        nonlocal modules
        if freezes and len(sys.modules) > modules + _MANY_MODULES:  # torch is being imported
            modules = len(sys.modules)
            gc.freeze()
        _collect_what_is_due()

    timer = QTimer(interval=_COLLECTION_INTERVAL)
    timer.timeout.connect(collect)
    timer.start()
    try:
        yield
    finally:
        timer.stop()
        if modules > modules_at_first:  # then some of the windows' objects are frozen too
            gc.unfreeze()
        gc.collect()  # the last of the windows' objects, while no other thread can
        if freezes:
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def _collect_what_is_due() -> None:
    """Collect the oldest generation whose count has passed its threshold, as Python would."""
    counts = gc.get_count()
    thresholds = gc.get_threshold()
    for generation in (2, 1, 0):
        if counts[generation] > thresholds[generation]:
            gc.collect(generation)
            return
