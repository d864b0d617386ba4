"""A run as plain data, to travel inside another file. It holds no code, and names no path."""

import dataclasses
import json
import re
import tempfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from engine.errors import InputError
from engine.models.presets import all_settings
from engine.runs import storage
from engine.runs.config import Config
from engine.runs.events import End, History, Start, Step, Validation
from engine.runs.folder import Run
from engine.runs.migration import load_config
from engine.runs.results import Results

Events = tuple[Start | Step | Validation | End, ...]


class PackedRun(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Each part is what its file in a run folder holds."""

    config: dict[str, Any]
    weights: dict[int, bytes]  # by step
    results: dict[str, Any] | None = None
    best: int | None = None  # the step whose weights the results are of
    events: Events = ()  # its curves, if a page shows them

    def __post_init__(self) -> None:
        # Also as a lesson is read: it may hold its author's path, or a stranger's guess at ours.
        self.config.update(_without_paths(self.config))

    def joined_with(self, other: "PackedRun") -> "PackedRun | None":
        """Merge the two, or return None unless they are of one run."""
        shared = self.weights.keys() & other.weights.keys()
        if self.config != other.config or any(self.weights[s] != other.weights[s] for s in shared):
            return None
        tested = other if other.results else self
        events = max(self.events, other.events, key=len)
        return msgspec.structs.replace(tested, weights=self.weights | other.weights, events=events)


def _number(text: str) -> str:
    """Stand in for a path. It still tells two files apart."""
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def _without_paths(config: dict[str, Any]) -> dict[str, Any]:
    """Take a stored config, which is not checked yet. Any setting of free text may hold a path."""
    config = config | {"data": None, "label_column": None, "command": ""}
    config.pop("hold_out", None)  # it quotes the data
    if isinstance(settings := config.get("settings"), dict):
        texts = [name for name, setting in all_settings().items() if setting.is_text]
        config["settings"] = settings | {
            name: f"file-{_number(value)}"
            for name in texts
            if isinstance(value := settings.get(name), str)
            and not re.fullmatch("(file-[0-9a-f]{8})?", value)
        }
    return config


def _refuse_code(config: Config) -> None:
    if config.code:
        raise InputError(f"it needs the code in {config.code[0].file}, and a lesson runs no code")


def _totals_alone(results: Results, data: str) -> Results:
    """Leave out what names a person's data or quotes from it."""
    tested_on = f"its author's data, no. {_number(data + results.tested_on)}"
    return dataclasses.replace(
        results, tested_on=tested_on, mistakes=[], mistakes_from="", notes=[], numbers=[]
    )


def curves_of(run: Run) -> Events:
    """Take the events that a run's curves are drawn from. The others may quote its data."""
    history = History(run.events_file)
    history.refresh()
    if history.majority is None:  # it has not started
        return ()
    validations = [history.validated[step] for step, _, _ in history.validations]
    state, step, _ = run.status()
    end = End(step, "finished" if state == "finished" else "stopped")
    steps = [Step(*point) for point in history.steps]
    return Start(0, history.majority, history.examples), *steps, *validations, end


def pack(
    config: Config, tensors: Mapping[str, np.ndarray], step: int, results: Results | None
) -> PackedRun:
    _refuse_code(config)
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder))
        config.save(run.config_file)
        storage.write_tensors(run.model_file, tensors, step=step)
        packed = PackedRun(
            json.loads(run.config_file.read_bytes()), {step: run.model_file.read_bytes()}
        )
        if results is None:
            return packed
        if config.data:
            results = _totals_alone(results, config.data)
        dataclasses.replace(results, items=None).save(run.results_file)
        stored_results = json.loads(run.results_file.read_bytes())
    return msgspec.structs.replace(packed, results=stored_results, best=step)


def unpack(packed: PackedRun, folder: Path) -> Run:
    """Each set of weights becomes a checkpoint."""
    if not packed.weights or min(packed.weights) < 0:
        raise InputError("it has no weights")
    run = Run(folder)
    run.checkpoint_file(0).parent.mkdir(parents=True, exist_ok=True)
    run.config_file.write_text(json.dumps(packed.config))
    _refuse_code(load_config(run.config_file))
    for step, weights in packed.weights.items():
        run.checkpoint_file(step).write_bytes(weights)
    best = packed.best if packed.best in packed.weights else max(packed.weights)
    run.model_file.write_bytes(packed.weights[best])
    if packed.results:
        run.results_file.write_text(json.dumps(packed.results))
    if packed.events:
        run.events_file.write_bytes(msgspec.json.Encoder().encode_lines(packed.events))
    run.carried_file.touch()
    return run
