"""Training changes the whole process: its signal handlers and its threads."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import threadpoolctl

_SECONDS_BETWEEN_LOOKS = 0.1


class _ThreadLimits:
    """Trainings on several threads share the libraries, so the last to end puts them back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._trainings = 0
        self._limits = ExitStack()

    @contextmanager
    def __call__(self, threads: int) -> Iterator[None]:
        """Limit the threads inside this block. 0 leaves the choice to the libraries."""
        with self._lock:
            if threads:
                self._limits.enter_context(threadpoolctl.threadpool_limits(threads))
            self._trainings += 1
        try:
            yield
        finally:
            with self._lock:
                self._trainings -= 1
                if self._trainings == 0:
                    self._limits.close()


limit_threads = _ThreadLimits()


class Stopped(BaseException):
    """Ends work that saves nothing, such as reading data."""


def _signals_to_borrow() -> list[signal.Signals]:
    """List the signals to handle: none off the main thread, and none whose handler is in C."""
    if threading.current_thread() is not threading.main_thread():
        return []
    wanted = [signal.SIGINT, signal.SIGTERM]
    if sys.platform == "win32":
        wanted.append(signal.SIGBREAK)
    elif signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        wanted.append(signal.SIGHUP)  # the terminal was closed
    return [number for number in wanted if signal.getsignal(number) is not None]


class StopRequest:
    """Turns signals and the STOP file into one request, which is answered when it is safe."""

    requested = False
    _may_interrupt = False

    def _on_signal(self, *_: object) -> None:
        self.requested = True
        if self._may_interrupt:
            self._may_interrupt = False
            raise Stopped

    @contextmanager
    def listening(self, stop_file: Path | None) -> Iterator[None]:
        borrowed = _signals_to_borrow()
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_SECONDS_BETWEEN_LOOKS):
                if stop_file and stop_file.exists():
                    self.requested = True
                    if signal.SIGINT in borrowed:
                        _thread.interrupt_main()  # as Ctrl-C would
                    return

        handlers_before = {number: signal.signal(number, self._on_signal) for number in borrowed}
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            for number, handler in handlers_before.items():
                signal.signal(number, handler)

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """On the main thread, a request inside this block raises `Stopped` at once."""
        self._may_interrupt = True
        try:
            if self.requested:
                raise Stopped
            yield
        finally:
            self._may_interrupt = False
