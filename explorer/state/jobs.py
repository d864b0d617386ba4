"""Work off the event loop, where only the newest request matters."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from engine.errors import InputError, explain


@dataclass(eq=False)
class _Request:
    work: Callable[[], Any]
    done: Callable[[Any], None]
    refused: Callable[[str], None] | None
    finished: threading.Event = field(default_factory=threading.Event)
    result: Any = None
    error: Exception | None = None


class Job(QObject):
    """Runs one function at a time on a thread, and hands back the newest one's result.

    With `patience`, quick work is waited for, so that small inputs never flicker.
    """

    _arrived = Signal()

    def __init__(self, parent: QObject, patience: float = 0.0) -> None:
        super().__init__(parent)
        self.patience = patience
        self._wanted: _Request | None = None
        self._running: _Request | None = None
        # One thread that stays: a new one would start each time with cold memory.
        self._inbox: SimpleQueue[_Request | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)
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
        self._wanted = _Request(work, done, refused)
        self._collect()
        if self._running and self._running.finished.wait(self.patience):
            self._collect()

    def cancel(self) -> None:
        self._wanted = None

    def close(self) -> None:
        self.cancel()
        if self._thread.is_alive():
            self._inbox.put(None)
            self._thread.join(10)

    def _work(self) -> None:
        while request := self._inbox.get():
            try:
                request.result = request.work()
            except Exception as error:
                request.error = error
            request.finished.set()
            del request  # its result may be large
            with suppress(RuntimeError):  # the window has gone
                self._arrived.emit()

    def _collect(self) -> None:
        request = self._running
        if request and not request.finished.is_set():
            return
        self._running = None
        if request and request is self._wanted:
            self._wanted = None
            if request.error is None:
                request.done(request.result)
            elif isinstance(request.error, InputError | OSError) and request.refused:
                request.refused(explain(request.error))
            else:
                raise request.error
        elif self._wanted:
            self._running = self._wanted
            self._inbox.put(self._running)
            if self._thread.ident is None:
                self._thread.start()
