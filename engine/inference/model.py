"""The `Model` that `engine.load` returns."""

import copy
import dataclasses
import logging
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

from engine.errors import InputError, counted
from engine.inference import breakdown, evaluation
from engine.inference.edits import Edit, Edits, checked_edits
from engine.inference.trace import Trace
from engine.inference.trained import Trained
from engine.inference.verdict import Verdict, ask_all
from engine.runs.devices import choose_backend
from engine.runs.results import Results
from engine.tasks.base import Question

PathName = str | os.PathLike[str]


class Model(Trained):
    """A trained model, from `engine.load` or `engine.train`.

    It has a `name`, its `labels`, the `step` at which its weights were saved, and its `config`.
    """

    def __repr__(self) -> str:
        weights = self.network.weight_count()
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
        question = self.reader.read_quickly(*_strings(item if is_row else [item]))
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
        label_column: str | int | None = None,
        skip_bad_rows: bool = False,
        backend: str = "auto",
        device: str = "cpu",
        by: str | Sequence[str] | None = None,
        predictions: PathName | None = None,
        encoding: str | None = None,
    ) -> dict[str, Any]:
        """What `treelens eval --json` prints. Its notes are logged as warnings.

        `data` is a file or a folder. Without it the examples are generated, or are the run's own.
        `by` breaks the figures down by "depth", "label" or a column of the data, or by each of a
        list of these.
        `predictions` is a file in which to write each answer.

            engine.load("tree-rnn").evaluate("pairs.tsv")["accuracy"]
        """
        logger = logging.getLogger("treelens")
        results = self.results(
            data,
            edits,
            skip_bad_rows,
            backend,
            device,
            label_column,
            logger.info,
            by,
            predictions,
            encoding,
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
        label_column: str | int | None = None,
        show_summary: Callable[[str], None] | None = None,
        by: str | Sequence[str] | None = None,
        predictions: PathName | None = None,
        encoding: str | None = None,
    ) -> Results:
        """`evaluate`, before it is summed up."""
        path = None if data is None else as_path(data, "data")
        checked = checked_edits(self.network, edits)
        file = None if predictions is None else as_path(predictions, "predictions")
        columns = _as_names(by)
        if self.task.objective.per_token and (columns or file):
            raise InputError("running text has no examples to group or to list")
        if file:
            breakdown.check_predictions_file(file, path or self.own_data)
        model = self._moved(backend, device)
        results = evaluation.evaluate(
            model,
            path,
            skip_bad_rows,
            checked,
            as_column(label_column),
            show_summary,
            columns,
            encoding,
        )
        if file:
            breakdown.write_predictions(self, results, file)
        return results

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


def _as_names(by: Any) -> list[str]:
    if by is None:
        return []
    names = by if isinstance(by, list | tuple) else [by]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f'by is one name, such as "depth", or a list of names, not {by!r:.60}')
    return list(dict.fromkeys(names))


def as_column(name: Any) -> str | None:
    """As the command line gives it: a heading, or the text of a number from 1."""
    if name is None or isinstance(name, str):
        return name
    if not isinstance(name, numbers.Integral) or isinstance(name, bool) or int(name) < 1:
        raise InputError(f"the label column is a heading, or a number from 1, not {name!r}")
    return str(name)


def as_paths(names: Any, what: str) -> list[Path]:
    """Of none, one or a list."""
    if names is None:
        return []
    return [as_path(name, what) for name in (names if isinstance(names, list | tuple) else [names])]


def as_path(name: Any, what: str) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"{what} must be a name or a path, not {type(name).__name__}")
    return Path(os.path.expanduser(name))  # noqa: PTH111  # Path's own raises on an unknown ~name
