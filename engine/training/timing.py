"""How long a run will train, judged from a few of its steps on this machine."""

import itertools
import pickle
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from engine.data.datasets import Dataset
from engine.inference.evaluation import answer_all
from engine.inference.model import Model
from engine.runs.config import Config
from engine.runs.folder import Run
from engine.training.distributed import ProcessGroup
from engine.training.preparation import prepare_data
from engine.training.process import limit_threads
from engine.training.state import TrainState
from engine.training.trainer import CHECKPOINTS, FALLS

# A trial is at most this large, whatever a half-typed setting says. Its times are scaled up.
_EXAMPLES = 4000
_BATCH = 256
_EXTRA_PAIRS = 4000
_STEPS = 8


def seconds_of_one_start(config: Config) -> float:
    """Estimate the time to prepare the data, and to take and validate the steps of one start."""
    settings = config.settings
    shrink = max(1, settings.batch_size / _BATCH, settings.extra_pairs / _EXTRA_PAIRS)
    small = {
        "examples": min(settings.examples, _EXAMPLES),
        "batch_size": max(1, round(settings.batch_size / shrink)),
        "extra_pairs": round(settings.extra_pairs / shrink),
    }
    trial = config.changed(settings=settings.changed(small))
    with limit_threads(settings.threads):
        preparing, data = _timed(prepare_data, trial)
        growth = 1.0  # of the data, from the trial's to the run's
        if not config.data and len(data.train) > _EXAMPLES / 2:  # else the language has run out
            growth = settings.examples / small["examples"]
            again, _ = _timed(prepare_data, trial)  # without what is done only once
            preparing += again * (growth - 1)

        backend, device = config.choose_backend(processes=1)
        state = TrainState(
            data.config, data.train, backend, device, ProcessGroup(), data.vectors, data.extra_pairs
        )
        stepping = _seconds_of_step(state) * shrink * settings.steps
        growth = min(growth, settings.validation_size / len(data.validation_examples))
        validating = _seconds_of_validation(state, data.validation) * max(1, growth)
    return preparing + stepping + validating * min(CHECKPOINTS + FALLS // 2, settings.steps)


def _timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - began, result


def _seconds_of_step(state: TrainState) -> float:
    """Take steps from all through a start, since a curriculum or a search changes their cost."""
    next(state.train())  # the first also warms up
    steps = (int((n + 0.5) / _STEPS * state.settings.steps) for n in range(_STEPS))
    return statistics.mean(_timed(next, state.train(step))[0] for step in steps)


def _seconds_of_validation(state: TrainState, data: Dataset) -> float:
    batches = len(list(itertools.islice(data.sweep(), state.objective.validation_batches)))
    model = Model(Run(Path()), state.config, state.network, step=0)
    return batches * _timed(partial(answer_all, model, data, max_batches=1))[0]


def time_trial() -> None:
    """Print the estimate for the window, which sends a config and its files of code."""
    config, files = pickle.load(sys.stdin.buffer)
    print(seconds_of_one_start(config.with_code(files)))
