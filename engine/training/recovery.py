"""Putting a run's best weights back from its checkpoints."""

import math
from pathlib import Path
from typing import NamedTuple

from engine.errors import DamagedFile
from engine.runs import storage
from engine.runs.config import Config
from engine.runs.events import History
from engine.runs.folder import Run
from engine.tasks import get_task


class Checkpoint(NamedTuple):
    step: int
    loss: float = math.inf  # on validation data; the worst there is, if no event tells
    accuracy: float = -1.0


def is_whole(file: Path) -> bool:
    try:
        storage.read_tensors(file)
    except (FileNotFoundError, DamagedFile):
        return False
    return True


def keep_as_best(run: Run, step: int) -> None:
    storage.write_atomically(run.model_file, run.checkpoint_file(step).read_bytes())


def restore_best(run: Run, config: Config, history: History) -> Checkpoint | None:
    """The best checkpoint that is left, or the latest if the events do not say which that is."""
    objective = get_task(config.task).objective
    validated = [Checkpoint(*validation) for validation in history.validations]
    # The sort is stable, so a tie goes to the earlier step, as it does in training.
    validated.sort(key=lambda each: objective.merit(each.accuracy, each.loss), reverse=True)
    latest_first = [Checkpoint(step) for step in reversed(run.checkpoints())]
    for checkpoint in validated + latest_first:
        if is_whole(run.checkpoint_file(checkpoint.step)):
            is_the_very_best = checkpoint in validated[:1]
            if not is_the_very_best:
                storage.remove(run.results_file)  # they were of other weights
            keep_as_best(run, checkpoint.step)
            return checkpoint
    return None
