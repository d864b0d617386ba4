"""Threads, the collector, and what a window leaves behind in its process."""

import gc
import subprocess
import sys
import threading
import weakref

import pytest
import shiboken6
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QGraphicsItem

from engine import cancellation
from explorer.state.jobs import Job

# The Results chart leaves labels for the collector, while a worker allocates enough to set it off.
REDRAWN_WHILE_A_WORKER_ALLOCATES = """
import gc, threading
from PySide6.QtWidgets import QApplication
from explorer.app.application import open_window
application = QApplication([])
window = open_window()
chart = window.show_tab("Results").chart
while not chart.curves:
    application.processEvents()
collectors = set()
gc.callbacks.append(lambda *_: collectors.add(threading.current_thread().name))
for _ in range(2):
    for _ in range(3):
        chart.draw()
        chart.plot.viewport().repaint()
    worker = threading.Thread(target=lambda: [[] for _ in range(150_000)])
    worker.start()
    while worker.is_alive():
        chart.plot.scene().prepareForPaint()
while not collectors:
    chart.draw()
    application.processEvents()
print(*collectors)
window.close()
"""

IN_A_PERSONS_OWN_PROCESS = """
import gc, sys, numpy, pyqtgraph, threadpoolctl
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from explorer.app.application import open_window, report_errors_to, wait_until_closed
application = QApplication([])
application.setStyle("Windows")

def settings():
    return (
        gc.isenabled(), gc.get_freeze_count(), sys.getswitchinterval(), sys.excepthook,
        threadpoolctl.threadpool_info(), application.styleSheet(), application.style().name(),
        application.palette().window().color().name(), application.allWidgets(),
    )

threadpoolctl.threadpool_limits(2)
before = settings()
first, second = open_window(), open_window()
report_errors_to(second)
for window in (first, second):
    assert not gc.isenabled()
    QTimer.singleShot(0, window.close)
    wait_until_closed(window)
assert settings() == before, (settings(), before)
assert not pyqtgraph.getConfigOption("antialias")
"""


def python(program):
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", program],
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout


def test_only_the_event_loop_collects():
    assert python(REDRAWN_WHILE_A_WORKER_ALLOCATES) == "MainThread\n"


def test_the_last_window_to_close_leaves_the_process_as_it_was():
    python(IN_A_PERSONS_OWN_PROCESS)


def test_cycles_are_still_collected_while_the_window_is_open(window):
    class Knot:
        def __init__(self):
            self.itself = self

    knots = [weakref.ref(Knot()) for _ in range(5000)]
    window.until(lambda: not any(knot() for knot in knots), seconds=10)


def live(kind):
    return [
        each for each in gc.get_objects() if kind in type(each).__mro__ and shiboken6.isValid(each)
    ]


def test_a_redrawn_chart_keeps_nothing_of_the_last_drawing(window):
    chart = window.go("Results").chart
    chart.plot.viewport().repaint()
    labels = [item for item in chart.plot.scene().items() if type(item).__name__ == "InfLineLabel"]
    chart.draw()
    window.until(lambda: not shiboken6.isValid(labels[0]), seconds=10)


def test_no_qt_object_is_left_for_another_thread_to_collect(window):
    window.close()
    gc.collect()
    before = live(QObject) + live(QGraphicsItem)
    window.open()
    for title in window.window.pages.titles:
        window.go(title)
    window.menu("Dark")
    window.close()
    assert [each for each in live(QObject) + live(QGraphicsItem) if each not in before] == []


@pytest.fixture
def job(qapp):
    owner = QObject()
    job = Job(owner)
    yield job
    job.close()
    shiboken6.delete(owner)


def test_a_new_request_does_not_wait_for_the_one_that_it_replaces(job, qtbot):
    started, release, results = threading.Event(), threading.Event(), []
    job.start(lambda: (started.set(), release.wait(60)), results.append)
    started.wait()
    job.start(lambda: "new", results.append)
    qtbot.waitUntil(lambda: not job.busy)
    release.set()
    qtbot.wait(20)
    assert results == ["new"]


def test_replaced_work_ends_at_its_next_check(job, qtbot):
    started, results = threading.Semaphore(0), []

    def endless():
        started.release()
        while True:
            cancellation.check()

    for _ in range(5):  # more than there are threads
        job.start(endless, results.append)
        assert started.acquire(timeout=30)
    job.start(lambda: "last", results.append)
    qtbot.waitUntil(lambda: results == ["last"])


def test_what_a_request_held_is_released_on_the_event_loop(job, qtbot):
    released_on, release = [], threading.Event()

    class Held:
        def __del__(self):
            released_on.append(threading.current_thread())

    job.start(lambda held=Held(): release.wait(60), print)  # noqa: B008
    job.cancel()
    release.set()
    qtbot.waitUntil(lambda: bool(released_on))
    assert released_on == [threading.main_thread()]
