"""A second process, in which the bundled models answer while the window paints.

A thread cannot do that: on a short input a model spends its time in Python, and holds the GIL.
"""

import os
import pickle
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress

from threadpoolctl import threadpool_limits

from engine import cancellation
from engine.inference.model import Model
from engine.inference.verdict import Verdict, ask
from engine.runs.pipes import start_piped
from engine.tasks.base import Question
from explorer.state.models import bundled_model

_MAX_TOKENS = 300  # its work cannot be cancelled, so it gets none that takes long
_OTHER_END_GONE = EOFError, OSError, pickle.UnpicklingError


class SecondCore:
    def __init__(self) -> None:
        self.process = start_piped(__name__)
        self._in_use = threading.Lock()

    def ask(self, questions: Mapping[Model, Question]) -> dict[Model, Verdict]:
        """Wait for the verdicts that it can give. The rest are left to the caller."""
        taken = {
            model: question
            for model, question in questions.items()
            if model.source.is_bundled and sum(map(len, question.sides)) <= _MAX_TOKENS
        }
        asking, answers = self.process.stdin, self.process.stdout
        assert asking and answers
        with self._in_use, suppress(*_OTHER_END_GONE):
            cancellation.check()
            if taken and self.process.poll() is None:
                pickle.dump([(model.source, question) for model, question in taken.items()], asking)
                asking.flush()
                return dict(zip(taken, pickle.load(answers), strict=True))
        return {}

    def close(self) -> None:
        self.process.kill()
        with self._in_use, suppress(OSError), self.process:  # which closes the pipes, and waits
            pass


def _serve() -> None:
    with threadpool_limits(1), suppress(*_OTHER_END_GONE), os.fdopen(os.dup(1), "wb") as answers:
        while True:
            questions = pickle.load(sys.stdin.buffer)
            verdicts = [ask(bundled_model(source), question) for source, question in questions]
            pickle.dump(verdicts, answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
