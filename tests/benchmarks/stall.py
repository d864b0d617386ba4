"""Why `worlds` stalls without the product in its head: the time spent on the first plateau."""

import dataclasses
import statistics
import sys

import numpy as np

from engine import nn
from engine.models import heads
from engine.runs.config import configure
from engine.training.learner import Learner
from engine.training.preparation import prepare_data, tune_process
from engine.training.team import Team

GIVE_UP = 600


class WithoutProduct:
    """Stands in for `nn` in the head, and blanks the third of [a, b, a * b]."""

    Linear = nn.Linear

    @staticmethod
    def cat(parts, dim):
        return nn.cat([*parts[:2], parts[2] * 0] if len(parts) == 3 else parts, dim)


def steps_to_escape(config, data):
    """Until the loss, 1.5 at the majority guess, falls under 0.5."""
    learner, losses = Learner(config, data, "numpy", "cpu", Team()), []
    while len(losses) < GIVE_UP and (len(losses) < 10 or np.mean(losses[-10:]) > 0.5):
        losses.append(learner.learn(len(losses)))
    return len(losses)


if __name__ == "__main__":
    tune_process(1)
    config, data, *_ = prepare_data(configure("worlds", changes={"slots": 64}))
    for name, library in (("with a * b", nn), ("without", WithoutProduct)):
        heads.nn = library
        seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 40)
        steps = sorted(
            steps_to_escape(dataclasses.replace(config, seed=seed), data) for seed in seeds
        )
        print(f"{name}: median {statistics.median(steps)}; all: {steps}", flush=True)
