"""Putting a run's best weights back from its checkpoints."""

import math
from pathlib import Path
from typing import NamedTuple

import msgspec

from engine.errors import DamagedFile
from engine.runs import storage
from engine.runs.config import Config
from engine.runs.events import History
from engine.runs.folder import Run
from engine.training.state import MODEL_PREFIX, part_of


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
    """The best checkpoint that is left, else the latest, else the weights of the last save."""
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
