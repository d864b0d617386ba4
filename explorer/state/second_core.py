"""A second process, in which the bundled models answer while the window paints.

A thread cannot do that: on a short input a model spends its time in Python, and holds the GIL.
"""

import multiprocessing
import signal
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection

from threadpoolctl import threadpool_limits

from engine import cancellation
from engine.inference.loading import load_source
from engine.inference.model import Model
from engine.inference.verdict import Verdict, ask
from engine.tasks.base import Question

_MAX_TOKENS = 300  # its work cannot be cancelled, so it gets none that takes long


class SecondCore:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, its_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(its_end,), daemon=True)
        self.process.start()
        its_end.close()
        self._in_use = threading.Lock()

    def ask(self, questions: Mapping[Model, Question]) -> dict[Model, Verdict]:
        """Wait for the verdicts that it can give. The rest are left to the caller."""
        taken = {
            model: question
            for model, question in questions.items()
            if model.source.is_bundled and sum(map(len, question.sides)) <= _MAX_TOKENS
        }
        with self._in_use, suppress(EOFError, ConnectionError):  # it may have been killed
            cancellation.check()
            self._pipe.send([(model.source, question) for model, question in taken.items()])
            return dict(zip(taken, self._pipe.recv(), strict=True))
        return {}


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it quietly, as it does the window
    load = cache(load_source)
    with threadpool_limits(1), suppress(EOFError, ConnectionError):  # the window has gone
        while True:
            pipe.send([ask(load(source), question) for source, question in pipe.recv()])
