"""A run's weights in a network, with all that is needed to feed it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from engine.data.vocabulary import Vocabulary
from engine.errors import InputError
from engine.inference.edits import Edits
from engine.models.encoder import Offer
from engine.models.network import Network
from engine.runs.config import Config
from engine.runs.folder import Run
from engine.tasks import get_task
from engine.tasks.base import Question, Task


@dataclass(frozen=True, eq=False, repr=False)
class Trained:
    """`Model` is this with the functions of this package as its methods."""

    run: Run
    config: Config
    network: Network
    step: int  # 0 means untrained
    untrained: Network | None = None  # for a loaded model: fresh weights, as a control
    code: Path | None = None  # the file of its own cell, as the person named it

    @property
    def name(self) -> str:
        return self.run.name

    @property
    def task(self) -> Task:
        return get_task(self.config.task)

    @property
    def reader(self) -> Task:
        """The task, set to read typed input as this model's training file was read."""
        convention = self.config.convention
        return self.task.in_style(convention.style if convention else None)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.config.labels

    @property
    def offers(self) -> frozenset[Offer]:
        """What its traces hold: "states", "gates", "attention", "steps", "stack", "own tree"."""
        return self.network.encoder.offers

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.config.vocabulary()

    def check_sides(self, question: Question) -> None:
        if len(question.sides) != self.config.sides:
            raise InputError(
                f"{self.name} takes {self.config.sides} input(s), not {len(question.sides)}"
            )

    def check_variables(self, question: Question) -> None:
        if question.variables > (known := len(self.config.variables)):
            count = "six" if known == 6 else known
            raise InputError(
                f"{self.name} knows {count} variables, and this input has {question.variables}"
            )

    def check_readable(self, question: Question) -> None:
        """Raise an InputError that says why, if the model cannot read the question."""
        self.check_variables(question)
        self.check_sides(question)
        if max(map(len, question.sides)) > self.config.longest_input:
            limit = int(self.config.settings.most_positions)
            length = max(self._position_counts(question.sides))
            raise InputError(f"{self.name} reads at most {limit:,} tokens, not {length:,}")

    def check_edits(self, edits: Edits, sides: Sequence[Sequence[str]]) -> None:
        """Raise an InputError if an edit lies outside the input with these sides."""
        if edits and len(sides) == self.config.sides:  # or the input gets no answer anyway
            counts = self._position_counts(sides)
            for edit in edits:
                edit.check_input(self.network, counts)

    def _position_counts(self, sides: Sequence[Sequence[str]]) -> list[int]:
        return self.network.encoder.position_counts(self.vocabulary.encode(sides)).tolist()
