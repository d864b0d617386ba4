"""Why `worlds` can stall: steps spent on the first plateau, with each safeguard taken away.

python -m tests.benchmarks.stall [SEEDS]
"""

import itertools
import statistics
import sys

import numpy as np
import threadpoolctl

from engine import nn
from engine.memory import keep_freed_memory
from engine.models import worlds
from engine.runs.request import configure
from engine.training.distributed import ProcessGroup
from engine.training.preparation import prepare_data
from engine.training.state import TrainState

GIVE_UP = 600


class WithoutProduct:
    """Stands in for `nn` in the head, and blanks the third of [a, b, a * b]."""

    Linear, Embedding = nn.Linear, nn.Embedding

    @staticmethod
    def cat(parts, dim):
        return nn.cat([*parts[:2], parts[2] * 0] if len(parts) == 3 else parts, dim)


def start_as_torch_does(network, rng):
    """Weights and biases both uniform within 1 / sqrt(inputs)."""
    layers = [m for m in network.modules() if isinstance(m, nn.Linear)]
    pairs = [(m.weight, m.bias, len(m.weight)) for m in layers]
    for mlp in (network.encoder.op.mlp, network.head.compare):
        pairs += [
            (w, b, w.shape[1])
            for w, b in ((mlp.first, mlp.first_bias), (mlp.second, mlp.second_bias))
        ]
    for *parameters, inputs in pairs:
        for parameter in parameters:
            parameter.data[...] = rng.uniform(-1, 1, parameter.shape) / inputs**0.5


def trial(config, data, start):
    """How much the roots' slots differ at first, and the steps until the loss is under 0.5."""
    train_state, losses = TrainState(config, data, "numpy", "cpu", ProcessGroup()), []
    network = train_state.network
    if start == "torch's":
        start_as_torch_does(network, np.random.default_rng(config.seed))
    roots = network.encode(data.batch(train_state.sampler.rows(0))).numpy()
    variance = np.median(roots.reshape(-1, config.settings.slots).var(1))
    while len(losses) < GIVE_UP and (len(losses) < 10 or np.mean(losses[-10:]) > 0.5):
        losses.append(next(train_state.train(len(losses))))
    return variance, len(losses)


if __name__ == "__main__":
    keep_freed_memory()  # as training does
    threadpoolctl.threadpool_limits(1)
    config, data, *_ = prepare_data(
        configure("worlds", changes={"slots": 64, "draws": False, "lr": 1e-2, "clip": 1.0})
    )
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 40)
    for start, product in itertools.product(("torch's", "ours"), (False, True)):
        worlds.nn = nn if product else WithoutProduct
        trials = [trial(config.changed(seed=seed), data, start) for seed in seeds]
        variances, steps = zip(*trials, strict=True)
        print(f"start: {start}, product: {product}, variance {statistics.median(variances):.3f}")
        print(f"  median {statistics.median(steps)} steps; all: {sorted(steps)}", flush=True)
