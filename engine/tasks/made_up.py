"""A made-up language to learn from 14 examples, designed after Lake, Linzen and Baroni (2019)."""

from engine.tasks.base import Examples, Sample
from engine.tasks.commands import CommandTask, Phrase, phrase, word

# In the order in which pictures give colours to the words of an output.
_COLOURS = [word("sul", "BLUE"), word("mip", "ORANGE"), word("tov", "GREEN"), word("zek", "PINK")]
# All that a learner is shown. As "jump" in SCAN, "zek" comes only by itself.
STUDY = (
    *("mip", "tov", "sul", "zek"),
    *("sul bo", "mip bo"),
    *("sul nar tov", "tov nar mip"),
    *("sul ku tov", "mip ku sul"),
    *("sul bo ku tov", "tov ku mip nar sul", "sul ku tov bo", "tov nar mip ku sul"),
)


class MadeUpTask(CommandTask):
    name = "made-up"
    title = "A made-up language"
    asks = "Which colours do these words stand for?"
    fields = ("Phrase",)
    labels = tuple(colour.output[0] for colour in _COLOURS)
    words = (*(colour.words[0] for colour in _COLOURS), "bo", "nar", "ku")
    samples = (
        Sample("A word that was only taught alone", ("zek bo",)),
        Sample("One of the 14 examples", ("tov nar mip ku sul",)),
        Sample("Longer than any example", ("zek nar tov ku mip bo",)),
    )
    recipe = "few"

    def __init__(self) -> None:
        super().__init__()
        assert self.generator
        self.generator.is_handful = True

    def every_command(self) -> list[Phrase]:
        parts = list(_COLOURS)
        parts += [phrase(x, "bo", None, x.output * 3) for x in _COLOURS]
        parts += [
            phrase(x, "nar", y, x.output + y.output + x.output) for x in _COLOURS for y in _COLOURS
        ]
        return parts + [phrase(x, "ku", y, y.output + x.output) for x in parts for y in parts]

    def divide(self, name: str | None, examples: Examples) -> tuple[Examples, Examples]:
        study = [self.commands[tuple(text.split())].example for text in STUDY]
        return study, [example for example in examples if example not in study]


TASK = MadeUpTask()
