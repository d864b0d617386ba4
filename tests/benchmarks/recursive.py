"""`Recursive` against torchfold (pip install -e ".[bench]"), its own schedules, and its floor.

With the argument `cuda`: on the GPU, at batch 4,096.
"""

import itertools
import sys
import types
from random import Random

import torch
import torchfold
from torch.nn.utils.rnn import pad_sequence
from torch.profiler import profile

from engine.recursive import LSTMOp, Recursive, RNNOp
from engine.tasks import get_task
from engine.trees.forest import read_padded
from engine.trees.layout import lay_out
from engine.trees.schedule import plan
from tests.benchmarks.timing import in_turn, report

HIDDEN, WORDS, PAD = 200, 20, 2
DEVICE = "cuda" if "cuda" in sys.argv else "cpu"
BATCH = 4096 if DEVICE == "cuda" else 128


class _TorchForTorchfold:
    """It still refers to torch.tensor._TensorBase."""

    tensor = types.SimpleNamespace(_TensorBase=torch.Tensor)

    def __getattr__(self, name):
        return getattr(torch, name)


torchfold.torchfold.torch = _TorchForTorchfold()
torchfold.torchfold.Variable = type("Variable", (), {"__new__": lambda _, data, volatile: data})


class OwnOp(torch.nn.Module):
    """`RNNOp` as a person would write it."""

    def __init__(self, hidden_size, dropout=0.0):
        super().__init__()
        self.linear = torch.nn.Linear(2 * hidden_size, hidden_size)

    def forward(self, left, right):
        return self.linear(torch.cat([left, right], -1)).tanh()


def batches(task_name, size, count=8):
    task, rng = get_task(task_name), Random(0)
    ids = {word: number for number, word in enumerate(("(", ")", "", *task.words))}
    if task_name == "logic":
        examples = task.generator.training_set(max(20_000, size * count), 6, 0, rng)
        rng.shuffle(examples)
    else:
        examples = list(itertools.islice(task.generator.generate(1, 20, rng), size * count))
    return [
        pad_sequence(
            [torch.tensor([ids[t] for t in s]) for e in examples[i::count][:size] for s in e.sides],
            padding_value=PAD,
        )
        for i in range(count)
    ]


def timed(model, data):
    def run(round_):
        model.zero_grad()
        model(data[round_ % len(data)]).sum().backward()
        if DEVICE == "cuda":
            torch.cuda.synchronize()

    return run


class Folded(torch.nn.Module):
    """The same embedding and op, batched by torchfold, which also shares equal subtrees."""

    def __init__(self, model):
        super().__init__()
        self.embedding, self.op = model.embedding, model.op

    def forward(self, ids):
        fold, roots = torchfold.Fold(cuda=DEVICE == "cuda"), []
        for column in ids.T.tolist():
            stack = []
            for token in column:
                if token == 1:
                    right = stack.pop()
                    stack.append(fold.add("op", stack.pop(), right))
                elif token > PAD:
                    stack.append(fold.add("embedding", token))
            roots += stack
        return fold.apply(self, [roots])[0]


def floor(model, data):
    """The three matrix products alone, each as one call over all the projections that are made."""
    weight = model.op.weight.detach().chunk(2)[0]
    rows = []
    for ids in data:
        schedule = plan(read_padded(ids.numpy(), WORDS, PAD, (0, 1)), share=True)
        rows.append(sum(lay_out(schedule, schedule.roots).span_sizes))
    x, z = (weight.new_ones(max(rows), width) for width in weight.shape)

    def run(round_):
        n = rows[round_ % len(rows)]
        products = x[:n] @ weight, z[:n] @ weight.T, x[:n].T @ z[:n]
        products[-1][0, 0].item()

    return run


def make(op, schedule="level", **options):
    return Recursive(op, WORDS, HIDDEN, PAD, schedule=schedule, **options).to(DEVICE)


def peak_megabytes(run):
    with profile(profile_memory=True) as watched:
        run(0)
    changes = sorted(
        (e.start_ns(), e.nbytes())
        for e in watched.profiler.kineto_results.events()
        if e.name() == "[memory]"
    )
    return max(itertools.accumulate(change for _, change in changes)) / 1e6


def scaling():
    def chain(depth):
        return [torch.tensor([0] * depth + [3] + [4, 1] * depth)[:, None]]

    for what, small, large in (
        ("batch 128 to 1,280", batches("logic", 128), batches("logic", 1280)),
        ("depth 1,000 to 10,000", chain(1000), chain(10_000)),
    ):
        for schedule in ("level", "stack"):
            runs = {
                name: timed(make(RNNOp, schedule), data)
                for name, data in (("small", small), ("large", large))
            }
            times, memory = in_turn(7, **runs), [peak_megabytes(run) for run in runs.values()]
            print(
                f"{what}, {schedule}: {times['large'] / times['small']:.1f}x the time, "
                f"{memory[1] / memory[0]:.1f}x the memory ({memory[1]:.0f} MB)"
            )


if __name__ == "__main__":
    print(f"{DEVICE}, {torch.get_num_threads()} threads, batch {BATCH}, hidden size {HIDDEN}")
    for task, op in itertools.product(("logic", "listops"), (RNNOp, LSTMOp, OwnOp)):
        data, model = batches(task, BATCH), make(op)
        torch.testing.assert_close(Folded(model)(data[0]), model(data[0]), atol=1e-4, rtol=1e-4)
        contestants = {"level": timed(model, data), "torchfold": timed(Folded(model), data)}
        contestants["from a plan"] = timed(model, [model.plan(ids) for ids in data])
        if op is OwnOp:
            contestants["share_subtrees=True"] = timed(make(op, share_subtrees=True), data)
        else:
            contestants["products alone"] = floor(model, data)
        report(f"{op.__name__} on {task}", in_turn(**contestants), "level")
    data = batches("logic", BATCH)
    report(
        "RNNOp on logic",
        in_turn(8, **{s: timed(make(RNNOp, s), data) for s in ("stack", "sequential")}),
        "stack",
    )
    if DEVICE == "cpu":
        scaling()
