"""Running text: predict the next character."""

from collections.abc import Sequence

from engine.data.examples import Example
from engine.data.files import DataFile
from engine.data.reading import Reading, ReadOptions, refuse_label_column
from engine.errors import InputError, ParseError
from engine.objectives import NEXT_TOKEN
from engine.tasks.base import Question, Sample, Task, check_characters
from engine.tasks.parts import Notation


class TextNotation(Notation):
    def write(self, tokens: Sequence[str]) -> str:
        return "".join(tokens)

    def symbol(self, token: str) -> str:
        return {" ": "␣", "\n": "↵", "\t": "⇥"}.get(token, token)

    def describe(self, label: str) -> str:
        return self.symbol(label)


class TextTask(Task):
    name = "text"
    title = "Text"
    asks = "Which character comes next?"
    size_name = "characters"
    fields = ("Prompt",)
    first_preset = "transformer"
    objective = NEXT_TOKEN
    notation = TextNotation()
    samples = (
        Sample("The middle of a word", ("To be, or not to be, that is the quest",)),
        Sample("A speaker's name", ("KING RICHARD II",)),
        Sample("After a question", ("What light through yonder window breaks?",)),
    )

    def parse(self, text: str) -> str:
        check_characters(text)
        if not text:
            raise ParseError("expected at least one character", 1)
        return text

    def ask(self, parsed: Sequence[str]) -> Question:
        (text,) = parsed
        return Question((text,), None, len(text), readings=(f"{len(text)} characters",))

    def read_rows(self, file: DataFile, options: ReadOptions) -> Reading:
        refuse_label_column(file, options, "running text")
        if file.sheet:
            raise InputError(f"{file.path} is a table, and no running text")
        text = file.text
        format_name = f"running text, {len(text):,} characters of {len(set(text))} kinds"
        return Reading(file, format_name, examples=[Example((text,), "", 0)])


TASK = TextTask()
