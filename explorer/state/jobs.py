"""Work off the event loop, where only the newest request matters."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from engine import cancellation
from engine.errors import explain, is_expected


@dataclass(eq=False)
class _Request:
    work: Callable[[], Any] | None
    unwanted: threading.Event = field(default_factory=threading.Event)
    finished: threading.Event = field(default_factory=threading.Event)
    result: Any = None
    error: Exception | None = None


class Job(QObject):
    """Runs a function on a thread, and hands its result to the event loop.

    A new request replaces the last one, which ends at its next `cancellation.check` and is never
    waited for. The two may overlap briefly, so work that changes anything should first look at
    `busy`. `start` waits up to `patience` seconds for the result, so that the picture of a small
    input never flickers.
    """

    _arrived = Signal()

    def __init__(self, parent: QObject, patience: float = 0.0) -> None:
        super().__init__(parent)
        self.patience = patience
        self._wanted: _Request | None = None
        self._done: Callable[[Any], None] | None = None
        self._refused: Callable[[str], None] | None = None
        self._under_way: list[_Request] = []
        self._threads = ThreadPoolExecutor(2)  # one for the newest request, one for the replaced
        self._closed = False
        self._closing = threading.Lock()  # no signal may be sent while Qt deletes its sender
        self._arrived.connect(self._collect, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._wanted is not None

    def start(
        self,
        work: Callable[[], Any],
        done: Callable[[Any], None],
        refused: Callable[[str], None] | None = None,
    ) -> None:
        """`refused` gets the message of bad input; any other error is raised on the event loop."""
        if self._closed:
            return
        self.cancel()
        request = _Request(work)
        self._wanted = request
        self._done = done
        self._refused = refused
        self._under_way.append(request)
        self._threads.submit(self._run, request)
        if self.patience and request.finished.wait(self.patience):
            self._collect()

    def cancel(self) -> None:
        if self._wanted:
            self._wanted.unwanted.set()
        self._wanted = self._done = self._refused = None

    def close(self) -> None:
        """Returns at once. Python waits for the threads to wind down before it exits."""
        self.cancel()
        with self._closing:
            self._closed = True
        self._threads.shutdown(wait=False)

    def _run(self, request: _Request) -> None:
        """Do the work. This is the only method that runs on another thread."""
        try:
            with cancellation.when(request.unwanted):
                cancellation.check()
                assert request.work
                request.result = request.work()
        except cancellation.Cancelled:
            pass
        except Exception as error:
            request.error = error
        request.finished.set()
        with self._closing:
            if not self._closed:
                self._arrived.emit()

    def _collect(self) -> None:
        """Take in finished requests, one at a time: `done` may start another, and get here too."""
        while request := next((r for r in self._under_way if r.finished.is_set()), None):
            self._under_way.remove(request)
            # These may hold the last reference to a Qt object, so this thread must drop them.
            result, error = request.result, request.error
            request.work = request.result = request.error = None
            if request is self._wanted:
                self._deliver(result, error)

    def _deliver(self, result: Any, error: Exception | None) -> None:
        done, refused = self._done, self._refused
        self._wanted = self._done = self._refused = None
        if error is None:
            assert done
            done(result)
        elif is_expected(error) and refused:
            refused(explain(error))
        else:
            raise error


def any_busy(owner: QObject) -> bool:
    return any(job.busy for job in owner.findChildren(Job))


def close_all(owner: QObject) -> None:
    for job in owner.findChildren(Job):
        job.close()
