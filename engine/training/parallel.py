"""The runs of a sweep side by side, each in a worker process.

A worker is sent one run after another through a pipe, and sends back their events and endings.
When that pipe closes, because the sweep was stopped or its process died, it saves and leaves.
Unlike `multiprocessing`, this never executes the caller's script again.
"""

import os
import pickle
import queue
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from typing import IO, Any

from engine import errors
from engine.data.snapshot import Snapshot
from engine.memory import keep_freed_memory
from engine.runs.code import Files
from engine.runs.events import Ending, Event
from engine.runs.folder import Run
from engine.runs.pipes import start_piped
from engine.training.distributed import ProcessGroup
from engine.training.process import StopRequest
from engine.training.trainer import Trainer

Turn = tuple[Run, Files]
Result = tuple[Run, Ending | Exception]
Listener = Callable[[Run, Event], None]
_SECONDS_BETWEEN_LOOKS = 0.1


def _send(pipe: IO[bytes], message: Any) -> None:
    with suppress(OSError):  # the other side has gone, as the reading thread will find
        pipe.write(pickle.dumps(message))
        pipe.flush()


def _messages(pipe: IO[bytes]) -> Iterator[Any]:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


class _Worker:
    """Puts (itself, message) into the inbox for all that its process sends, and None at the end."""

    run: Run | None = None  # the one that it is training

    def __init__(self, inbox: "queue.Queue[tuple[_Worker, Any]]", snapshot: Snapshot) -> None:
        self.process = start_piped(__name__)
        assert self.process.stdin and self.process.stdout
        self.orders, replies = self.process.stdin, self.process.stdout

        def read() -> None:
            with replies:
                for message in _messages(replies):
                    inbox.put((self, message))
            inbox.put((self, None))

        threading.Thread(target=read, daemon=True).start()
        _send(self.orders, (snapshot.to_bytes(), errors.current_spelling()))

    def take(self, turn: Turn | None) -> None:
        self.run = turn[0] if turn else None
        if turn:
            _send(self.orders, turn)
        else:
            self.dismiss()

    def dismiss(self) -> None:
        with suppress(OSError):
            self.orders.close()


def train_side_by_side(
    turns: Sequence[Turn], processes: int, snapshot: Snapshot, listener: Listener
) -> Generator[Result, None, None]:
    """Yield each run's ending, or its error, as it comes. Once one is stopped, all are."""
    waiting = iter(turns)
    inbox: queue.Queue[tuple[_Worker, Any]] = queue.Queue()
    workers: list[_Worker] = []
    stop = StopRequest()
    with stop.listening(None):
        try:
            workers.extend(_Worker(inbox, snapshot) for _ in range(processes))
            for worker in workers:
                worker.take(next(waiting, None))
            while any(worker.run for worker in workers):
                for worker in workers if stop.requested else ():
                    worker.dismiss()
                try:
                    worker, message = inbox.get(timeout=_SECONDS_BETWEEN_LOOKS)
                except queue.Empty:
                    continue
                if (run := worker.run) is None:
                    continue
                if isinstance(message, Event):
                    listener(run, message)
                    continue
                if message is None:
                    code = worker.process.wait()
                    message = ChildProcessError(f"the trainer of {run.name} ended with code {code}")
                yield run, message
                stop.requested |= message == "stopped"
                worker.take(None if stop.requested else next(waiting, None))
            if stop.requested and (unstarted := next(waiting, None)):
                yield unstarted[0], "stopped"
        finally:
            for worker in workers:
                worker.dismiss()
            for worker in workers:
                worker.process.wait()


def _work() -> None:
    """Be a worker. The pipes are moved aside, so that a person's code may print."""
    orders, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    messages = _messages(orders)
    data, spelling = next(messages)
    snapshot = Snapshot.from_bytes(data)
    trainers: queue.Queue[Trainer | None] = queue.Queue()

    def read() -> None:
        trainer = None
        for run, code in messages:
            trainer = Trainer(run, ProcessGroup(), code, lambda e: _send(replies, e), snapshot)
            trainers.put(trainer)
        if trainer:
            trainer.stop.requested = True
        trainers.put(None)

    threading.Thread(target=read, daemon=True).start()
    keep_freed_memory()
    with errors.spelling(spelling):
        while trainer := trainers.get():
            try:
                _send(replies, trainer.train())
            except Exception as error:
                if not errors.is_expected(error):
                    raise
                _send(replies, error)


if __name__ == "__main__":
    _work()
