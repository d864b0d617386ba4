"""Finding a model by its name, and loading the weights of a run folder."""

import copy
import numbers
from collections.abc import Sequence
from contextlib import nullcontext
from functools import singledispatch
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from engine import nn
from engine.arguments import PathName, as_path, as_paths
from engine.errors import InputError, option
from engine.inference.model import Model
from engine.models.worlds import MAX_SLOTS
from engine.paths import BUNDLED_MODELS
from engine.pretrained.hub import HubSource, is_hub_name
from engine.pretrained.model import load_pretrained
from engine.runs import storage
from engine.runs.code import Files
from engine.runs.config import Config
from engine.runs.folder import Run, bundled_runs
from engine.runs.model_source import ModelSource


def load(
    model: PathName,
    *,
    checkpoint: int | None = None,
    code: PathName | Sequence[PathName] | None = None,
    slots: int | None = None,
    download: bool | None = None,
    device: str | None = None,
) -> Model:
    """Load a bundled model or your run by its name, a run by its folder, or `hf:NAME-OR-FOLDER`.

    The weights are those that did best on validation data, or those saved at the step
    `checkpoint`. A run with code of its own needs its files again as `code`, and executes them.
    `slots` is how many assignments a `worlds` model tries, in place of its `test_slots`.
    A Hugging Face model is only fetched with `download=True`, or after you have been asked.
    It computes on `device`, such as "cuda".

        model = engine.load("tree-lstm")
    """
    source = find_source(model)
    step = _checked_step(source, checkpoint)
    return load_source(source, as_paths(code, "code"), step, slots, download).on(device)


def find_source(model: PathName) -> ModelSource:
    """Find what a person named in Python or on the command line."""
    if is_hub_name(model):
        return HubSource.named(str(model))
    return Run.find(as_path(model, "the model"))


def source_named(name: str, folder: Path) -> ModelSource:
    """Find what a document in `folder` names. This is the inverse of `ModelSource.name_in`."""
    if is_hub_name(name):
        return HubSource.named(name, folder)
    is_bundled = name in [run.name for run in bundled_runs()]
    return Run.find((BUNDLED_MODELS if is_bundled else folder) / name)


def _checked_step(source: ModelSource, checkpoint: int | None) -> int | None:
    if checkpoint is None:
        return None
    if checkpoint not in source.checkpoints():
        steps = ", ".join(map(str, source.checkpoints())) or "none"
        raise InputError(f"{source.name} has no checkpoint {checkpoint!r}; it has: {steps}")
    return int(checkpoint)


def load_together(models: Sequence[PathName], code: Files) -> list[Model]:
    """Load several models, giving the `code` to those of them that have any of their own."""
    with_code = [name for name in models if find_source(name).needs_code()]
    receivers = with_code or models  # if none has any, `load` says that the code is of no use
    return [load(name, code=code if name in receivers else None) for name in models]


@singledispatch
def load_source(
    source: ModelSource,
    code: Files = (),
    step: int | None = None,
    slots: int | None = None,
    download: bool | None = False,
) -> Model:
    """Load a source's model, with the arguments of `load`. By default nothing is downloaded.

    Each kind of source registers its own way below.
    """
    raise TypeError(f"no way to load a {type(source).__name__} is registered")


@load_source.register
def _load_from_hub(
    source: HubSource,
    code: Files = (),
    step: int | None = None,
    slots: int | None = None,
    download: bool | None = False,
) -> Model:
    if code or slots is not None:
        raise InputError(f"{source.name} is pretrained, so it takes neither code nor slots")
    return load_pretrained(source, source.ensure_files(download), source.address)


@load_source.register
def load_run(
    run: Run,
    code: Files = (),
    step: int | None = None,
    slots: int | None = None,
    download: bool | None = False,
) -> Model:
    """Load the model of a run folder, which has nothing to download."""
    stored = run.config()
    config = stored.with_code(code)
    if slots is not None:
        config = _with_slots(config, slots, run.name)
    return load_weights(run, config, step, code, changed_files(stored, config))


def _with_slots(config: Config, slots: int, name: str) -> Config:
    if not config.settings.drawn_worlds:
        raise InputError(f"{name} draws no worlds, so its slots cannot be chosen")
    if not isinstance(slots, numbers.Integral) or not 1 <= slots <= MAX_SLOTS:
        raise InputError(f"slots must be a whole number from 1 to {MAX_SLOTS:,}, not {slots!r}")
    return config.changed(settings=config.settings.changed({"test_slots": int(slots)}))


def read_weights(run: Run, file: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    if not file.is_file():
        raise InputError(f"{run.path} has no weights yet; train it with {option('resume')}")
    if file != run.model_file or run.is_bundled:
        return storage.read_tensors(file)
    command = run.resume_command(Path(origin.file) for origin in run.config().code)
    with storage.mended_by(f"To put the weights back: {command}"):
        return storage.read_tensors(file)


def load_weights(
    run: Run, config: Config, step: int | None = None, code: Files = (), notes: tuple[str, ...] = ()
) -> Model:
    """Load a run's weights into a model of this config, whose own code is open already."""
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
    """Return a note for each file of code that is not as it was in training."""
    pairs = zip(stored.code, now.code, strict=True)
    names = dict.fromkeys(new.file for old, new in pairs if old.digest not in ("", new.digest))
    return tuple(f"{name} is not the same as when this run began." for name in names)
