"""What the window keeps on disk: saved documents, and its own settings."""

from pathlib import Path
from typing import Any, Self

import msgspec

from engine import paths
from engine.inference.edits import Ablate
from engine.runs import storage
from engine.tasks.logic.first_notation import respelt

SUFFIX = ".treelens"
LESSON_SUFFIX = ".lesson"
DOCUMENT_FORMAT = 3
SETTINGS_FORMAT = 2


class SavedModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str  # of a bundled model or a run folder, or hf:NAME-OR-FOLDER
    checkpoint: int | None = None  # else the best weights
    heads_off: tuple[tuple[int, int], ...] = ()  # (layer, head), from 0
    parts_off: tuple[tuple[int, str], ...] = ()  # (layer, "attention" or "feed_forward")

    @property
    def ablations(self) -> list[Ablate]:
        parts = [Ablate(layer, part=part) for layer, part in self.parts_off]
        return [*(Ablate(*head) for head in self.heads_off), *parts]


class SavedState(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A document as it is stored: the input, the models, and the controls of every tab."""

    task: str = "logic"
    texts: tuple[str, ...] = ()
    models: tuple[SavedModel, ...] = ()  # the last is the chosen one
    tab: str = "Stack"
    step: int = 0
    side: int = 0
    batch: tuple[str, ...] | None = None  # the Batch tab's other inputs; None leaves them alone
    schedule: str = "stack"
    layer: int = 0
    head: int = 0
    inside: bool = False  # the Stack tab opens each step
    both_sides: bool = False  # A stands beside B
    beside: str = ""  # or this model, named as in `models`, stands beside the chosen one
    moves: str | None = None  # if the tree is being built by hand: S for a shift, R for a reduce
    curves: tuple[str, ...] = ()  # the runs chosen on the Results tab, named as in `models`
    binary: bool = False  # trees are drawn as the model computes them
    form: str = "Map"  # and the next four: the controls of the Attention tab
    stage: str = "softmax"
    outlines: bool = True
    by_word: bool = True
    temperature: float = 0.8
    query: int | None = None  # the position that Block follows; None for the last
    backward: bool = False  # Block shows the gradients
    seed: int = 0  # of what Writing draws
    untrained: bool = False  # the Meanings tab shows fresh weights

    def save(self, path: Path) -> None:
        data = storage.json_bytes(msgspec.to_builtins(self), DOCUMENT_FORMAT)
        storage.write_output(path, data)

    @classmethod
    def load(cls, path: Path) -> Self:
        content, version = storage.read_versioned_json(path, DOCUMENT_FORMAT)
        with storage.damage_in(path):
            state = msgspec.convert(_from_format_1(content), cls)
        return state.as_first_shown() if version < 3 else state

    def as_first_shown(self) -> Self:
        """Keep the tree and the meaning that formulas had in document format 2, lesson format 1."""
        if self.task != "logic":
            return self
        batch = self.batch and tuple(respelt([text])[0] for text in self.batch)
        return msgspec.structs.replace(self, texts=respelt(self.texts), batch=batch, binary=True)


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """In format 1 a model is a bare name, which stands for its best weights with every head on."""
    models = content.get("models")
    if not isinstance(models, list):
        return content
    named = [{"name": model} if isinstance(model, str) else model for model in models]
    return content | {"models": named}


class Preferences(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    geometry: str = ""
    theme: str = "light"
    text_percent: int = 100
    task: str = "logic"
    texts: tuple[str, ...] = ()
    lesson: str = ""  # the file that was being read
    page: int = 0  # of that, from 0

    def save(self, path: Path) -> None:
        storage.write_json(path, msgspec.to_builtins(self), SETTINGS_FORMAT)

    @classmethod
    def load(cls, path: Path) -> Self:
        content = storage.read_json(path, SETTINGS_FORMAT)
        with storage.damage_in(path):
            return msgspec.convert(content, cls)


def preferences_file() -> Path:
    return paths.home() / "settings.json"
