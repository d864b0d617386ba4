"""What the block's scene draws: a token's path, cut into steps."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from engine.analysis.answer import worked_answer
from engine.analysis.block import TokenPath
from engine.inference.trace import Side, Trace
from engine.inference.verdict import ask
from engine.models.sites import Site
from engine.models.worked.block import FEED_FORWARD, Part, Stage
from explorer.draw.timeline import step_number

_BY_HEAD = Site.QUERIES, Site.KEYS, Site.VALUES, Site.HEADS
_LONGEST_ROW = 128  # units; a longer vector is folded into rows


class Step(NamedTuple):
    stage: int
    parts: list[Part]  # that it computes; with none, it is the answer's step


class Strip(NamedTuple):
    """A vector as it is drawn."""

    grid: np.ndarray  # (rows, columns)
    low: float
    high: float


def groups_of(stage: Stage) -> list[list[Part]]:
    """Group the parts that can be computed at the same time, as q, k and v can."""
    depth: dict[str, int] = {}
    for part in stage.parts:
        depth[part.symbol] = 1 + max((depth[source] for source in part.sources), default=-1)
    return [list(group) for _, group in groupby(stage.parts, lambda part: depth[part.symbol])]


def _steps(stages: list[Stage], backward: bool) -> list[Step]:
    """A stage is handed its first vector by the one before, and its last gradient by the next."""
    last = len(stages) - 1
    steps = []
    for number, stage in enumerate(stages):
        groups = groups_of(stage)
        if backward and number < last:
            groups.pop()
        elif not backward and number > 0:
            groups.pop(0)
        steps += [Step(number, group) for group in groups]
    steps.append(Step(last, []))
    return steps[::-1] if backward else steps


def listed(symbols: list[str]) -> str:
    return symbols[0] if len(symbols) == 1 else f"{', '.join(symbols[:-1])} and {symbols[-1]}"


class BlockPicture:
    def __init__(self, trace: Trace, side: Side, query: int, layer: int, backward: bool) -> None:
        self.side = side
        self.query = query
        self.layer = layer
        self.backward = backward
        self.symbols = side.symbols
        self.path = TokenPath(side, query)
        self.stages = self.path.stages
        self.verdict = trace.verdict
        self.describe = trace.model.describe_briefly
        self.is_read_out = self.path.is_read_out
        is_worked = self.is_read_out and not backward
        vector = self.stages[-1].parts[-1].symbol
        if side.model.network.encoder.pools:
            vector = f"mean {vector}"
        self.answer = worked_answer(trace, vector) if is_worked else None
        self.unedited = ask(trace.model, trace.question) if trace.edits else None
        self.target = ""  # the answer whose margin is differentiated
        self.margin = 0.0
        if backward:
            found = self.path.go_backward()
            self.target, self.margin = trace.model.describe(found.target), found.margin
        self.numbers = self.path.gradients if backward else self.path.values
        self.lengths = {place: float(np.linalg.norm(each)) for place, each in self.numbers.items()}

        self.all_steps = _steps(self.stages, backward)
        self.steps = len(self.all_steps)
        self.step_of = {
            (step.stage, part.symbol): number
            for number, step in enumerate(self.all_steps)
            for part in step.parts
        }
        self.is_reduce = np.array(
            [any(part.branch == FEED_FORWARD for part in step.parts) for step in self.all_steps]
        )
        self.letters = "  " if backward else "  V"  # only the verdict's step has a letter
        self.last_playhead = self.end_of(layer + 1)  # at which a still picture stands
        self._strips: dict[tuple[Site, int], Strip] = {}

    def end_of(self, stage: int) -> int:
        """Return the playhead at which this stage is whole, or else the one nearest to it."""
        ends = {step.stage: number + 1 for number, step in enumerate(self.all_steps)}
        return ends[min(ends, key=lambda each: abs(each - stage))]

    def after(self, stage: int, symbol: str) -> int:
        """Return the playhead at which a part is new, or else just after the stage is handed it."""
        own = [number for number, step in enumerate(self.all_steps) if step.stage == stage]
        return 1 + self.step_of.get((stage, symbol), own[0] if own else self.end_of(stage) - 1)

    def strip(self, part: Part) -> Strip:
        if part.place not in self._strips:
            self._strips[part.place] = self._folded(part)
        return self._strips[part.place]

    def _folded(self, part: Part) -> Strip:
        numbers = self.numbers[part.place]
        site, _ = part.place
        if site == Site.ATTENTION and not self.backward:
            return Strip(numbers, 0, 1)
        rows = self.side.model.network.encoder.heads
        if site not in (*_BY_HEAD, Site.ATTENTION):
            units = len(numbers)
            rows = next(n for n in range(-(-units // _LONGEST_ROW), units + 1) if units % n == 0)
        # A few units of a large model are huge, and would leave all the others pale.
        sizes = np.abs(numbers)
        limit = float(np.percentile(sizes, 99) or sizes.max() or 1)
        return Strip(numbers.reshape(rows, -1), -limit, limit)

    def readers_of(self, stage: Stage, part: Part) -> list[str]:
        return [other.symbol for other in stage.parts if part.symbol in other.sources]

    def caption(self, step: int) -> str:
        if step < 0 and self.backward:
            return "The backward pass starts at the answer."
        if step < 0:
            return f"Token {self.query + 1}, “{self.symbols[self.query]}”, is about to enter."
        number, parts = self.all_steps[step]
        stage = self.stages[number]
        start = f"{step_number(step, self.steps)}  {stage.title.lower()}, "
        if not parts:
            return start + ("the margin m: how sure it is" if self.backward else "the answer")
        if self.backward:
            return f"{start}the gradient reaches {listed([part.symbol for part in parts])}"
        return start + ";  ".join(f"{p.symbol} = {p.formula.partition(' = ')[0]}" for p in parts)

    def table(self) -> list[list[object]]:
        heading = "gradient of the margin" if self.backward else "values"
        rows: list[list[object]] = [["stage", "part", "formula", heading]]
        for stage in self.stages:
            for part in stage.parts:
                numbers = self.numbers[part.place].ravel().tolist()
                rows.append([stage.title, part.symbol, part.formula, *numbers])
        return rows
