"""A run's model, loaded for use."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from engine import nn
from engine.errors import InputError
from engine.models.networks import Network
from engine.runs import storage
from engine.runs.config import Config
from engine.runs.folder import Run
from engine.runs.vocabulary import Vocabulary
from engine.tasks import get_task
from engine.tasks.base import Task


@dataclass(frozen=True, eq=False)
class Model:
    run: Run
    config: Config
    network: Network
    step: int  # 0 means untrained

    @property
    def task(self) -> Task:
        return get_task(self.config.task)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.config)


def load_model(run: Run, cell: Path | None = None, step: int | None = None) -> Model:
    """The weights that did best on validation or, given a `step`, that checkpoint."""
    config, file = run.config(), run.model_file if step is None else run.checkpoint_file(step)
    if not file.is_file():
        raise InputError(f"{run.path} has no weights yet; train it with --resume")
    tensors, facts = storage.read_tensors(file)
    config.check_cell(cell)
    # The file bounds what its config can make us allocate.
    with storage.damage_in(cell or file), nn.seeded(0, sum(a.size for a in tensors.values())):
        network = config.build(cell)
    with storage.damage_in(file):
        network.load_state_dict(tensors)
        if not all(np.isfinite(array).all() for array in tensors.values()):
            raise InputError("some weights are not finite")
        return Model(run, config, network.eval(), int(facts["step"]))
