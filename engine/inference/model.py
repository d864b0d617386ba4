"""`engine.load`, and the `Model` that it returns."""

import copy
import dataclasses
import logging
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from engine import nn
from engine.errors import InputError, counted
from engine.inference import evaluation
from engine.inference.edits import Edit, Edits, checked_edits
from engine.inference.trace import Trace
from engine.inference.trained import Trained
from engine.inference.verdict import Verdict, ask_all
from engine.models.worlds import MOST_SLOTS
from engine.runs import storage
from engine.runs.devices import choose_backend
from engine.runs.folder import Run
from engine.runs.results import Results
from engine.tasks.base import Question

PathName = str | os.PathLike[str]


class Model(Trained):
    """A trained model, from `engine.load` or `engine.train`.

    It has a `name`, its `labels`, the `step` at which its weights were saved, and its `config`.
    """

    def __repr__(self) -> str:
        weights = self.network.answering_weights()
        kind = f"{self.config.preset} for {self.config.task}"
        return f"<Model {self.name!r}: {kind}, {counted(weights, 'weight')}, step {self.step:,}>"

    def predict(
        self, inputs: Iterable[str | Sequence[str]], *, edits: Edit | Iterable[Edit] = ()
    ) -> list[Verdict]:
        """A verdict for each item, in order. The items run in batches.

        An item is a pair of strings or, for a model that takes one input, a string.

            verdicts = engine.load("worlds").predict([("a and b", "a"), ("a", "b")])
            verdicts[0].prediction  # "<"
        """
        checked = checked_edits(self.network, edits)
        questions = []
        for number, item in enumerate(_items(inputs)):
            try:
                questions.append(self._read_item(item, checked))
            except InputError as error:
                raise InputError(f"item {number}: {error}") from error
        return ask_all(self, questions, checked)

    def _read_item(self, item: Any, edits: Edits) -> Question:
        if isinstance(item, str) and self.config.sides == 2:
            raise InputError(f"{self.name} takes a list of pairs, such as [(A, B)], not of strings")
        is_row = isinstance(item, Iterable) and not isinstance(item, str | bytes | Mapping | Set)
        question = self.reader.skim(*_strings(item if is_row else [item]))
        self.check_sides(question)
        self.check_edits(edits, question.sides)
        return question

    def trace(self, *texts: str, edits: Edit | Iterable[Edit] = ()) -> Trace:
        """Run the model on one input, and keep what it computed.

        trace = engine.load("transformer").trace("not (a and b)", "not a or not b")
        trace.sides[0].attention.shape  # (8, 8, 7, 7)
        """
        return Trace(self, self.reader.read(*_strings(texts)), edits)

    def evaluate(
        self,
        data: PathName | None = None,
        *,
        edits: Edit | Iterable[Edit] = (),
        label_column: str | None = None,
        skip_bad_rows: bool = False,
        backend: str = "auto",
        device: str = "cpu",
    ) -> dict[str, Any]:
        """What `treelens eval --json` prints. Its notes are logged as warnings.

        `data` is a file or a folder. Without it the examples are generated, or are the run's own.

            engine.load("tree-rnn").evaluate("pairs.tsv")["accuracy"]
        """
        logger = logging.getLogger("treelens")
        results = self.results(
            data, edits, skip_bad_rows, backend, device, label_column, logger.info
        )
        for note in results.notes:
            logger.warning("%s", evaluation.headed(note))
        return results.summary()

    def results(
        self,
        data: PathName | None = None,
        edits: Edit | Iterable[Edit] = (),
        skip_bad_rows: bool = False,
        backend: str = "auto",
        device: str = "cpu",
        label_column: str | None = None,
        show_summary: Callable[[str], None] | None = None,
    ) -> Results:
        """`evaluate`, before it is summed up."""
        path = None if data is None else as_path(data, "data")
        checked = checked_edits(self.network, edits)
        model = self._moved(backend, device)
        return evaluation.evaluate(model, path, skip_bad_rows, checked, label_column, show_summary)

    def _moved(self, backend: str, device: str) -> "Model":
        backend, device = choose_backend(backend, device)
        if backend == "numpy":
            return self
        return dataclasses.replace(self, network=copy.deepcopy(self.network).to(backend, device))


def _items(inputs: Any) -> Iterable[Any]:
    if isinstance(inputs, str):
        return [inputs]
    if hasattr(inputs, "itertuples"):  # a pandas table would give its headings, not its rows
        return inputs.itertuples(index=False)
    if not isinstance(inputs, Iterable) or isinstance(inputs, Mapping | Set):
        raise InputError(f"predict takes a list of inputs, not {type(inputs).__name__}")
    return inputs


def _strings(texts: Iterable[Any]) -> list[str]:
    strings = []
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"an input is a string, not {type(text).__name__}: {text!r:.60}")
        strings.append(str(text))  # numpy has strings of its own
    return strings


def as_path(name: Any, what: str) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"{what} must be a name or a path, not {type(name).__name__}")
    return Path(os.path.expanduser(name))  # noqa: PTH111  # Path's own raises on an unknown ~name


def load(
    model: PathName,
    *,
    checkpoint: int | None = None,
    code: PathName | None = None,
    slots: int | None = None,
) -> Model:
    """A bundled model or one of your runs by its name, or any run by its folder.

    The weights are those that did best on validation data, or those saved at the step
    `checkpoint`. A run with its own cell needs that file again as `code`, and it is executed.
    `slots` is how many assignments a `worlds` model tries, in place of its `test_slots`.

        model = engine.load("tree-lstm")
    """
    run = Run.find(as_path(model, "the model"))
    if checkpoint is not None and checkpoint not in run.checkpoints():
        steps = ", ".join(map(str, run.checkpoints())) or "none"
        raise InputError(f"{run.name} has no checkpoint {checkpoint!r}; it has: {steps}")
    step = None if checkpoint is None else int(checkpoint)
    return load_run(run, None if code is None else as_path(code, "code"), step, slots)


def load_run(
    run: Run, cell: Path | None = None, step: int | None = None, slots: int | None = None
) -> Model:
    config = run.config()
    if slots is not None:
        if not config.settings.drawn_worlds:
            raise InputError(f"{run.name} draws no worlds, so its slots cannot be chosen")
        if not isinstance(slots, numbers.Integral) or not 1 <= slots <= MOST_SLOTS:
            raise InputError(
                f"slots must be a whole number from 1 to {MOST_SLOTS:,}, not {slots!r}"
            )
        config = config.changed(settings=config.settings.changed({"test_slots": int(slots)}))
    file = run.model_file if step is None else run.checkpoint_file(step)
    if not file.is_file():
        raise InputError(f"{run.path} has no weights yet; train it with --resume")
    tensors, facts = storage.read_tensors(file)
    config.check_cell(cell)
    stored_weights = sum(array.size for array in tensors.values())
    # The file bounds what its config can make us allocate.
    with storage.damage_in(cell or file), nn.seeded(0, max_weights=stored_weights):
        network = config.build(cell).eval()
    untrained = copy.deepcopy(network)
    with storage.damage_in(file):
        network.load_state_dict(tensors)
        if not all(np.isfinite(array).all() for array in tensors.values()):
            raise InputError("some weights are not finite")
        saved_at = msgspec.convert(facts.get("step"), int)
    return Model(run, config, network, saved_at, untrained, cell.resolve() if cell else None)
