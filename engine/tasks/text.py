"""Running text: predict the next character."""

from collections.abc import Sequence
from pathlib import Path

from engine.errors import ParseError
from engine.tasks.base import Example, Lesson, Question, Reading, Task, check_characters
from engine.tasks.files import read_text


class TextTask(Task):
    name, title, size_name = "text", "Text", "characters"
    fields = ("Prompt",)
    continues_text = True
    presets = {
        "transformer": dict(
            width=112,
            layers=3,
            context=64,
            batch_size=24,
            steps=3000,
            optimiser="muon",
            lr=6e-3,
            warmup=0.03,
            weight_decay=0.05,
        )
    }
    lessons = (
        Lesson("The middle of a word", ("To be, or not to be, that is the quest",)),
        Lesson("A speaker's name", ("KING RICHARD II",)),
        Lesson("After a question", ("What light through yonder window breaks?",)),
    )

    def parse(self, text: str) -> str:
        check_characters(text)
        if not text:
            raise ParseError("expected at least one character", 1)
        return text

    def ask(self, parsed: Sequence[str]) -> Question:
        (text,) = parsed
        return Question((text,), (), (f"{len(text)} characters",), None, len(text))

    def read_file(self, path: Path) -> Reading:
        text = read_text(path)
        layout = f"running text, {len(text):,} characters of {len(set(text))} kinds"
        return Reading(path, layout, [Example((text,), "", 0)])

    def write(self, tokens: Sequence[str]) -> str:
        return "".join(tokens)

    def symbol(self, token: str) -> str:
        return {" ": "␣", "\n": "↵", "\t": "⇥"}.get(token, token)

    def describe(self, label: str) -> str:
        return self.symbol(label)


TASK = TextTask()
