"""What every picture on the Stack tab has: a step for each position, and then the verdict."""

from abc import ABC, abstractmethod

import numpy as np

from engine.analysis.stack import StackTrace
from engine.analysis.workings import Opened, open_step, open_verdict
from engine.inference.verdict import ask


class StepsPicture(ABC):
    letters: str

    def __init__(self, trace: StackTrace, is_reduce: np.ndarray) -> None:
        self.trace = trace
        self.positions = len(is_reduce)
        self.steps = self.positions + 1
        self.is_reduce = np.append(is_reduce, False)
        self.verdict: Opened | None = None  # until `open_verdict` is called
        self._opened: dict[int, Opened | None] = {}  # one step at most

    @abstractmethod
    def doing(self, step: int) -> str:
        """As in "shifts a"."""

    @abstractmethod
    def step_caption(self, step: int) -> str: ...

    def caption(self, step: int) -> str:
        if step < self.positions:
            return self.step_caption(step)
        if self.trace.model.config.sides == 2:
            return "Last:  the vectors of A and B become the verdict"
        return "Last:  the final vector becomes the verdict"

    def opened(self, position: int) -> Opened | None:
        opened = self._opened
        if position not in opened:
            opened = self._opened = {position: open_step(self.trace.side, position)}
        return opened[position]

    def open_verdict(self) -> None:
        """Done only when asked: it takes forward passes, and few pictures are played to the end."""
        if self.verdict is None:
            side = self.trace.side
            verdict = ask(side.model, side.question, side.edits)
            self.verdict = open_verdict(side, verdict.probabilities)
