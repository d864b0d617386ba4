"""`engine.load`."""

import copy
import numbers
import sys
from collections.abc import Sequence
from contextlib import nullcontext

import msgspec
import numpy as np

from engine import nn
from engine.errors import InputError
from engine.inference.model import Model, PathName, as_path, as_paths
from engine.inference.pretrained import load_pretrained
from engine.models.worlds import MOST_SLOTS
from engine.runs import storage
from engine.runs.code import Files
from engine.runs.config import Config
from engine.runs.folder import Run
from engine.runs.hub import HubRun, NeedsDownload, is_hub_name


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
    run = HubRun.named(str(model)) if is_hub_name(model) else Run.find(as_path(model, "the model"))
    if checkpoint is not None and checkpoint not in run.checkpoints():
        steps = ", ".join(map(str, run.checkpoints())) or "none"
        raise InputError(f"{run.name} has no checkpoint {checkpoint!r}; it has: {steps}")
    if isinstance(run, HubRun):
        if code or slots is not None:
            raise InputError(f"{run.name} is pretrained, so it takes neither code nor slots")
        _fetch_if_agreed(run, download)
    step = None if checkpoint is None else int(checkpoint)
    return load_run(run, as_paths(code, "code"), step, slots)


def load_together(models: Sequence[PathName], code: Files) -> list[Model]:
    """The `code` goes to those of them that have any of their own."""
    takes_code = [
        not is_hub_name(name) and bool(Run.find(str(name)).config().code) for name in models
    ]
    return [
        load(name, code=code if takes or not any(takes_code) else None)
        for name, takes in zip(models, takes_code, strict=True)
    ]


def load_run(
    run: Run, code: Files = (), step: int | None = None, slots: int | None = None
) -> Model:
    if isinstance(run, HubRun):
        return load_pretrained(run)
    stored = run.config()
    config = stored.with_code(code)
    if slots is not None:
        if not config.settings.drawn_worlds:
            raise InputError(f"{run.name} draws no worlds, so its slots cannot be chosen")
        if not isinstance(slots, numbers.Integral) or not 1 <= slots <= MOST_SLOTS:
            raise InputError(
                f"slots must be a whole number from 1 to {MOST_SLOTS:,}, not {slots!r}"
            )
        config = config.changed(settings=config.settings.changed({"test_slots": int(slots)}))
    return load_weights(run, config, step, code, changed_files(stored, config))


def load_weights(
    run: Run, config: Config, step: int | None = None, code: Files = (), notes: tuple[str, ...] = ()
) -> Model:
    """Into a model of this config, whose own code is open already."""
    file = run.model_file if step is None else run.checkpoint_file(step)
    if not file.is_file():
        raise InputError(f"{run.path} has no weights yet; train it with --resume")
    tensors, facts = storage.read_tensors(file)
    stored_weights = sum(array.size for array in tensors.values())
    # The file bounds what its config can make us allocate.
    with (
        nullcontext() if config.code else storage.damage_in(file),
        nn.seeded(0, max_weights=stored_weights),
    ):
        network = config.build().eval()
    untrained = copy.deepcopy(network)
    with storage.damage_in(file):
        network.load_state_dict(tensors)
        if not all(np.isfinite(array).all() for array in tensors.values()):
            raise InputError("some weights are not finite")
        saved_at = msgspec.convert(facts.get("step"), int)
    files = tuple(path.absolute() for path in code)
    return Model(run, config, network, saved_at, untrained, files, notes)


def changed_files(stored: Config, now: Config) -> tuple[str, ...]:
    """A note for each file of code that is not as it was in training."""
    pairs = zip(stored.code, now.code, strict=True)
    names = dict.fromkeys(new.file for old, new in pairs if old.digest not in ("", new.digest))
    return tuple(f"{name} is not the same as when this run began." for name in names)


def _is_agreed(question: str) -> bool:
    """Only a terminal or a notebook has someone to ask."""
    if "ipykernel" not in sys.modules and not (sys.stdin and sys.stdin.isatty()):
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        return input().strip().lower() in ("y", "yes")
    except EOFError:
        return False


def download_with_bar(run: HubRun) -> None:
    """Ctrl-C cancels it."""
    from rich import progress  # late: it is slow to import
    from rich.console import Console

    columns = *progress.Progress.get_default_columns()[:2], progress.DownloadColumn()
    with progress.Progress(*columns, console=Console(stderr=True)) as bar:
        job = bar.add_task(run.name, total=None)
        run.download(lambda done, total: bar.update(job, completed=done, total=total))


def _fetch_if_agreed(run: HubRun, download: bool | None) -> None:
    try:
        run.folder()
    except NeedsDownload:
        if not (_is_agreed(run.question) if download is None else download):
            raise
        download_with_bar(run)
