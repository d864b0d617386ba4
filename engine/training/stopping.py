"""Ctrl-C, SIGTERM and the STOP file, all as one request that the loop answers when it is safe."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Stopped(BaseException):
    """Ends work that saves nothing, such as reading data."""


class StopRequest:
    requested = False
    _may_interrupt = False

    def _receive(self, *_: object) -> None:
        self.requested = True
        if self._may_interrupt:
            self._may_interrupt = False
            raise Stopped

    @contextmanager
    def listening(self, stop_file: Path) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            while not done.wait(0.1):
                if stop_file.exists():
                    return _thread.interrupt_main()

        before = {s: signal.signal(s, self._receive) for s in (signal.SIGINT, signal.SIGTERM)}
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """Inside this block, a request raises `Stopped` at once."""
        self._may_interrupt = True
        try:
            if self.requested:
                raise Stopped
            yield
        finally:
            self._may_interrupt = False
