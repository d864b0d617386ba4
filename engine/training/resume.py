"""A run can go on with another device, with its files moved, or with its weights lost."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from engine.errors import DamagedFile, InputError, option, setting
from engine.runs import storage
from engine.runs.code import Files
from engine.runs.config import Config
from engine.runs.events import History
from engine.runs.folder import Run
from engine.runs.request import unused_settings
from engine.training.preparation import prepare_data
from engine.training.state import MODEL_PREFIX, part_of


class Move(NamedTuple):
    """Holds what a resume may change. None leaves a field as it is."""

    data: Path | None = None
    vectors: Path | None = None
    backend: str | None = None
    device: str | None = None


def move_runs(configs: Mapping[Run, Config], move: Move, code: Files) -> dict[Run, Config]:
    """Record the move in each run's config. If it does not suit one of them, none is changed."""
    _check_path("data", move.data, {config.data for config in configs.values()})
    _check_path("vectors", move.vectors, {config.settings.vectors for config in configs.values()})
    moved = {run: _moved(config, move) for run, config in configs.items()}
    checked = set()
    for run, config in moved.items():
        config = config.with_code(code if config.code else ())
        config.check()
        if move.backend or move.device:
            config.choose_backend(processes=1)
        needs_vectors = bool(move.vectors) or run.status().state != "finished"
        if (move.data or move.vectors) and (missing := missing_file(config, needs_vectors)):
            raise InputError(missing)
        # A run that has not begun has read no data; its sweep's checksum is checked as it starts.
        if (move.data or move.vectors) and config.words and config.fingerprint not in checked:
            try:
                prepare_data(config, needs_vectors=needs_vectors)
            except InputError as error:
                raise InputError(f"{run.name} cannot go on with these files: {error}") from None
            checked.add(config.fingerprint)
    for run, config in moved.items():
        if config != configs[run]:
            with run.locked():
                config.save(run.config_file)
    return moved


def _check_path(name: str, new: Path | None, old: set[str | None]) -> None:
    if new is None:
        return
    if not any(old):
        raise InputError(f"this training read no file of {name}, so none can have moved")
    if len(old - {None, "", str(new.resolve())}) > 1:
        raise InputError(f"these runs have different {name}, so resume them one at a time")


def _moved(config: Config, move: Move) -> Config:
    if move.data and config.data:
        config = config.changed(data=str(move.data.resolve()))
    if move.vectors and config.settings.vectors:
        config = config.changed(
            settings=config.settings.changed({"vectors": move.vectors.resolve()})
        )
    return config.changed(
        backend=move.backend or config.backend, device=move.device or config.device
    )


def missing_file(config: Config, needs_vectors: bool = True) -> str | None:
    """Say how to go on, if a file that the run reads is no longer where it was."""
    files = {option("data", "PATH"): config.data}
    if needs_vectors and not unused_settings(config, ["vectors"]):
        files[setting("vectors", "FILE")] = config.settings.vectors
    for how, name in files.items():
        if name and not Path(name).exists():
            advice = f"if it has moved, give {option('resume')} with {how}"
            return f"{name}: there is no such file; {advice}"
    return None


class Checkpoint(NamedTuple):
    step: int
    loss: float = math.inf  # on validation data; the worst there is, if no event tells
    score: float = -1.0  # see `Validation.score`


def is_whole(file: Path) -> bool:
    try:
        storage.read_tensors(file)
    except (FileNotFoundError, DamagedFile):
        return False
    return True


def is_only_copy(run: Run) -> bool:
    """Say whether the run has trained weights that no checkpoint could put back."""
    if not is_whole(run.model_file):
        return False
    _, facts = storage.read_tensors(run.model_file)
    return facts.get("step") not in (0, *run.checkpoints())


def keep_as_best(run: Run, step: int) -> None:
    storage.replace_file(run.model_file, run.checkpoint_file(step).read_bytes())


def restore_best(run: Run, config: Config, history: History) -> Checkpoint | None:
    """Restore the best checkpoint that is left, else the latest, else the last save's weights."""
    objective = config.objective
    validated = [Checkpoint(at, loss, history.scores[at]) for at, loss, _ in history.validations]
    # The sort is stable, so a tie goes to the earlier step, as it does in training.
    validated.sort(key=lambda each: objective.rank(each.score, each.loss), reverse=True)
    latest_first = [Checkpoint(step) for step in reversed(run.checkpoints())]
    for checkpoint in validated + latest_first:
        if is_whole(run.checkpoint_file(checkpoint.step)):
            is_the_very_best = bool(validated) and checkpoint == validated[0]
            if not is_the_very_best:
                storage.remove(run.results_file)  # they were of other weights
            keep_as_best(run, checkpoint.step)
            return checkpoint
    if is_whole(run.state_file):
        return _restore_last_save(run)
    return None


def _restore_last_save(run: Run) -> Checkpoint:
    tensors, facts = storage.read_tensors(run.state_file)
    with storage.damage_in(run.state_file):
        step = msgspec.convert(facts.get("step"), int)
    storage.remove(run.results_file)
    storage.write_tensors(run.model_file, part_of(tensors, MODEL_PREFIX), step=step)
    return Checkpoint(step)
