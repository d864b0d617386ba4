"""SCAN (Lake and Baroni, 2018): `jump left twice` is I_TURN_LEFT I_JUMP I_TURN_LEFT I_JUMP."""

import zlib
from collections.abc import Callable

from engine.data.examples import Example
from engine.tasks.base import Examples, Sample
from engine.tasks.commands import CommandNotation, CommandTask, Phrase, phrase, word
from engine.tasks.parts import Benchmark

_VERBS = [word(verb, f"I_{verb.upper()}") for verb in ("walk", "look", "run", "jump")]
_SIDES = [word(side, f"I_TURN_{side.upper()}") for side in ("left", "right")]
_LONGEST_TRAINED = 22  # actions, in the split `length`


def _every_command() -> list[Phrase]:
    """List the grammar's 20,910 commands, each with what the interpreter makes of it."""
    moves = list(_VERBS)
    for verb in [*_VERBS, word("turn", "")]:
        for side in _SIDES:
            turn, act = side.output, verb.output
            moves.append(phrase(verb, side.words[0], None, turn + act))
            moves.append(phrase(verb, "opposite", side, turn * 2 + act))
            moves.append(phrase(verb, "around", side, (turn + act) * 4))
    parts = list(moves)
    parts += [phrase(move, "twice", None, move.output * 2) for move in moves]
    parts += [phrase(move, "thrice", None, move.output * 3) for move in moves]
    both = [phrase(a, "and", b, a.output + b.output) for a in parts for b in parts]
    backwards = [phrase(a, "after", b, b.output + a.output) for a in parts for b in parts]
    return parts + both + backwards


def _holds(words: str) -> Callable[[Example], bool]:
    """Make the test of a split that trains on these words only as a command by themselves."""
    return lambda example: words in example.texts[0] and words != example.texts[0]


def _is_in_random_fifth(example: Example) -> bool:
    return example.size > 2 and zlib.crc32(example.texts[0].encode()) % 5 == 0


_SPLITS = {
    "simple": _is_in_random_fifth,
    "jump": _holds("jump"),
    "turn-left": _holds("turn left"),
    "length": lambda example: len(example.label.split()) > _LONGEST_TRAINED,
    "around-right": _holds("around right"),
}
_TAUGHT_ALONE = {"jump": "jump", "turn-left": "turn left"}


class ScanNotation(CommandNotation):
    def plain(self, word: str) -> str:
        return word.removeprefix("I_").removeprefix("TURN_")

    def badge(self, label: str) -> str:
        """Write each action as one sign: an arrow for a turn, or else its initial."""
        signs = {"I_TURN_LEFT": "↰", "I_TURN_RIGHT": "↱"}
        return " ".join(signs.get(action, self.plain(action)[0]) for action in label.split())


class ScanTask(CommandTask):
    name = "scan"
    title = "SCAN"
    labels = tuple(each.output[0] for each in [*_VERBS, *_SIDES])
    words = (
        *("walk", "look", "run", "jump", "turn", "left", "right"),
        *("opposite", "around", "twice", "thrice", "and", "after"),
    )
    notation_class = ScanNotation
    benchmark = Benchmark(splits=_SPLITS)
    samples = (
        Sample("A verb that was only taught alone", ("jump around left twice",)),
        Sample("The same with a familiar verb", ("walk around left twice",)),
        Sample("The second part comes first", ("jump opposite right after walk left thrice",)),
        Sample("The longest kind", ("run around right thrice and jump around left thrice",)),
    )

    def every_command(self) -> list[Phrase]:
        return _every_command()

    def divide(self, name: str | None, examples: Examples) -> tuple[Examples, Examples]:
        is_tested = _SPLITS[name or "simple"]
        train = [example for example in examples if not is_tested(example)]
        test = list(filter(is_tested, examples))
        if name in _TAUGHT_ALONE:  # as in the public files, it makes up a tenth of the rows
            alone = self.commands[tuple(_TAUGHT_ALONE[name].split())].example
            train += [alone] * (round((len(train) - 1) / 9) - 1)
        if name == "around-right":  # Loula et al. (2018) have these on neither side
            test = [example for example in test if "turn around right" not in example.texts[0]]
        return train, test


TASK = ScanTask()
