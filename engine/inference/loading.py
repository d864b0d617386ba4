"""`engine.load`."""

import copy
import numbers
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from engine import nn
from engine.errors import InputError
from engine.inference.downloading import download_if_agreed
from engine.inference.model import Model, PathName, as_path, as_paths
from engine.inference.pretrained import load_pretrained
from engine.models.worlds import MOST_SLOTS
from engine.runs import storage
from engine.runs.code import Files
from engine.runs.config import Config
from engine.runs.folder import Run
from engine.runs.hub import HubRun, is_hub_name


def load(
    model: PathName,
    *,
    checkpoint: int | None = None,
    code: PathName | Sequence[PathName] | None = None,
    slots: int | None = None,
    download: bool | None = None,
) -> Model:
    """A bundled model or one of your runs by its name, a run by its folder, or `hf:NAME-OR-FOLDER`.

    The weights are those that did best on validation data, or those saved at the step
    `checkpoint`. A run with code of its own needs its files again as `code`, and executes them.
    `slots` is how many assignments a `worlds` model tries, in place of its `test_slots`.
    A Hugging Face model is only fetched with `download=True`, or after you have been asked.

        model = engine.load("tree-lstm")
    """
    if is_hub_name(model):
        hub_run = HubRun.named(str(model))
        _checked_step(hub_run, checkpoint)
        if code or slots is not None:
            raise InputError(f"{hub_run.name} is pretrained, so it takes neither code nor slots")
        download_if_agreed(hub_run, download)
        return load_pretrained(hub_run)
    run = Run.find(as_path(model, "the model"))
    step = _checked_step(run, checkpoint)
    return load_run(run, as_paths(code, "code"), step, slots)


def _checked_step(run: Run, checkpoint: int | None) -> int | None:
    if checkpoint is None:
        return None
    if checkpoint not in run.checkpoints():
        steps = ", ".join(map(str, run.checkpoints())) or "none"
        raise InputError(f"{run.name} has no checkpoint {checkpoint!r}; it has: {steps}")
    return int(checkpoint)


def load_together(models: Sequence[PathName], code: Files) -> list[Model]:
    """The `code` goes to those of them that have any of their own."""
    with_code = [name for name in models if _has_own_code(name)]
    receivers = with_code or models  # if none has any, `load` says that the code is of no use
    return [load(name, code=code if name in receivers else None) for name in models]


def _has_own_code(model: PathName) -> bool:
    return not is_hub_name(model) and bool(Run.find(str(model)).config().code)


def load_run(
    run: Run, code: Files = (), step: int | None = None, slots: int | None = None
) -> Model:
    """As `load`, for a run that has been found. It never downloads."""
    if isinstance(run, HubRun):
        return load_pretrained(run)
    stored = run.config()
    config = stored.with_code(code)
    if slots is not None:
        config = _with_slots(config, slots, run.name)
    return load_weights(run, config, step, code, changed_files(stored, config))


def _with_slots(config: Config, slots: int, name: str) -> Config:
    if not config.settings.drawn_worlds:
        raise InputError(f"{name} draws no worlds, so its slots cannot be chosen")
    if not isinstance(slots, numbers.Integral) or not 1 <= slots <= MOST_SLOTS:
        raise InputError(f"slots must be a whole number from 1 to {MOST_SLOTS:,}, not {slots!r}")
    return config.changed(settings=config.settings.changed({"test_slots": int(slots)}))


def read_weights(run: Run, file: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    if not file.is_file():
        raise InputError(f"{run.path} has no weights yet; train it with --resume")
    if file != run.model_file or run.is_bundled:
        return storage.read_tensors(file)
    command = run.resume_command(Path(origin.file) for origin in run.config().code)
    with storage.mended_by(f"To put the weights back: {command}"):
        return storage.read_tensors(file)


def load_weights(
    run: Run, config: Config, step: int | None = None, code: Files = (), notes: tuple[str, ...] = ()
) -> Model:
    """Into a model of this config, whose own code is open already."""
    file = run.model_file if step is None else run.checkpoint_file(step)
    tensors, facts = read_weights(run, file)
    stored_weights = sum(array.size for array in tensors.values())
    # A person's own code may fail to build for reasons that have nothing to do with the file.
    blame = nullcontext() if config.code else storage.damage_in(file)
    with blame, nn.seeded(0, max_weights=stored_weights):  # a config cannot allocate any more
        network = config.build().eval()
    untrained = copy.deepcopy(network)
    with storage.damage_in(file):
        network.load_state_dict(tensors)
        if not nn.module.is_finite(network):
            raise InputError("some weights are not finite")
        saved_at = msgspec.convert(facts.get("step"), int)
    files = tuple(path.absolute() for path in code)
    return Model(run, config, network, saved_at, untrained, files, notes)


def changed_files(stored: Config, now: Config) -> tuple[str, ...]:
    """A note for each file of code that is not as it was in training."""
    pairs = zip(stored.code, now.code, strict=True)
    names = dict.fromkeys(new.file for old, new in pairs if old.digest not in ("", new.digest))
    return tuple(f"{name} is not the same as when this run began." for name in names)
