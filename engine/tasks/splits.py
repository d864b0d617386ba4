"""What a run keeps out of training: a pattern, a value of a column, or all beyond a depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from engine.data.examples import Example
from engine.data.labels import listed
from engine.data.reading import Reading, ReadOptions
from engine.errors import InputError, counted, option, quoted
from engine.tasks.base import Task


@dataclass(frozen=True)
class Split:
    """Any of the three may be given together. The column and its value are in `options`."""

    task: Task
    pattern: str | None  # the name of one of the task's splits
    max_depth: int | None
    options: ReadOptions

    @property
    def name(self) -> str:
        """Write the options that ask for it. With none, that is empty."""
        hold_out = self.options.hold_out and "=".join(self.options.hold_out)
        chosen = {"split": self.pattern, "hold_out": hold_out, "max_depth": self.max_depth}
        return " with ".join(option(*each) for each in chosen.items() if each[1] is not None)

    @property
    def is_the_test(self) -> bool:
        """Say whether the test is all that `matches`, in whichever file it is."""
        is_of_task = self.pattern is not None and self.task.benchmark.tests_whole_split
        return is_of_task or self.options.hold_out is not None

    def matches(self, example: Example) -> bool:
        """Say whether it has the pattern, or the column's value."""
        if example.is_held_out:
            return True
        return self.pattern is not None and self.task.benchmark.splits[self.pattern](example)

    def _depth(self, example: Example) -> int:
        return self.task.depth(example, self.options.convention.style)

    def is_too_deep(self, example: Example) -> bool:
        return self.max_depth is not None and self._depth(example) > self.max_depth

    def holds_out(self, example: Example) -> bool:
        return self.matches(example) or self.is_too_deep(example)

    @property
    def test_note(self) -> str:
        what = f"the examples of split {self.pattern}"
        if self.options.hold_out:
            column, value = self.options.hold_out
            what = f"the rows whose {column} is {quoted(value)}"
        return f"The test is of {what}, which training left out."

    def check_column(self, readings: Sequence[Reading]) -> None:
        for reading in readings if self.options.hold_out else ():
            if reading.hold_out_values is None:
                raise InputError(
                    f"{reading.file.path} has no column for {self.name}; "
                    f"its columns are: {reading.all_columns or 'none'}"
                )

    def check_training(self, given: Sequence[Example], left: Sequence[Example], twins: int) -> None:
        """Refuse to leave nothing to learn. `twins` were left out for having a test's input."""
        if not self.name:
            return
        if not left:
            why = f": the test has the words of the other {counted(twins, 'row')}" if twins else ""
            raise InputError(f"{self.name} leaves no example to train on{why}")
        if len({each.label for each in left}) == 1 < len({each.label for each in given}):
            label = quoted(left[0].label)
            raise InputError(f"{self.name} leaves only the label {label} to train on")

    def check_depths(self, test: Sequence[Example]) -> None:
        if self.max_depth is not None and not any(map(self.is_too_deep, test)):
            raise InputError(
                f"{option('max_depth', self.max_depth)} leaves nothing deeper to test on: "
                f"the deepest test example has depth {max(map(self._depth, test))}"
            )

    def nothing_to_test(self, readings: Sequence[Reading]) -> InputError:
        reason = f"{self.name} leaves no example to test on"
        if values := [value for each in readings for value in each.hold_out_values or ()]:
            reason += f"; that column holds {listed(map(quoted, dict.fromkeys(values)))}"
        elif self.pattern and self.is_the_test and self.task.generator:
            generated = self.task.generator.generate(1, 2, Random(0))
            sample = readings[0].examples[0] if readings else next(generated)
            reason += f"; it is given texts such as {quoted(sample.texts[0])}"
        return InputError(reason if self.name else "no example is left to test on")
