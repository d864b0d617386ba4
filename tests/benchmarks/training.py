"""A transformer step against torch's; each preset's step on both backends; reading files."""

import contextlib
import io
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import threadpoolctl
import torch

from engine import nn
from engine.cli import main
from engine.memory import keep_freed_memory
from engine.runs.request import configure
from engine.runs.task_presets import presets_for
from engine.tasks import get_task
from engine.tasks.logic import rows as logic_rows
from engine.training.distributed import ProcessGroup
from engine.training.preparation import prepare_data
from engine.training.state import TrainState
from tests.benchmarks.timing import in_turn, report

BATCH, TIME, WIDTH, HEADS, BLOCKS, WORDS = 32, 64, 128, 4, 2, 65
IDS, NEXT = np.random.default_rng(0).integers(WORDS, size=(2, BATCH, TIME))


class Ours(nn.Module):
    def __init__(self):
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.PositionalEmbedding(TIME, WIDTH)
        self.blocks = [nn.Block(WIDTH, WIDTH, HEADS, TIME) for _ in range(BLOCKS)]
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS)

    def forward(self):
        x = self.words(IDS) + self.places(IDS)
        for block in self.blocks:
            x = block(x)
        return nn.CrossEntropyLoss()(self.head(self.norm(x)), NEXT)


class Theirs(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = torch.nn.Embedding(WORDS, WIDTH), torch.nn.Embedding(TIME, WIDTH)
        layer = torch.nn.TransformerEncoderLayer(
            WIDTH, HEADS, 4 * WIDTH, 0, batch_first=True, norm_first=True
        )
        self.blocks = torch.nn.TransformerEncoder(layer, BLOCKS, torch.nn.LayerNorm(WIDTH), False)
        self.head = torch.nn.Linear(WIDTH, WORDS)
        self.mask = torch.nn.Transformer.generate_square_subsequent_mask(TIME)

    def forward(self):
        x = self.blocks(
            self.words(torch.from_numpy(IDS)) + self.places.weight, self.mask, is_causal=True
        )
        return torch.nn.functional.cross_entropy(
            self.head(x).flatten(0, 1), torch.from_numpy(NEXT).ravel()
        )


def stepper(model, kind):
    optimiser = kind(model.parameters())

    def step(_):
        optimiser.zero_grad()
        model().backward()
        optimiser.step()

    return step


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def in_blocks(step, count=10):
    """Each library's idle threads spin for a while, so turns are several steps long."""
    return lambda round_: [step(abs(round_) * count + i) for i in range(count)]


def transformer():
    steps = {"ours": stepper(Ours(), nn.AdamW), "torch": stepper(Theirs(), torch.optim.AdamW)}
    times = in_turn(6, **{name: in_blocks(step) for name, step in steps.items()})
    report("A transformer training step", {name: ms / 10 for name, ms in times.items()}, "torch")
    print(f"  our peak memory: {peak_megabytes(lambda: stepper(Ours(), nn.AdamW)(0)):.0f} MB")


def preset(name):
    prepared = prepare_data(configure(name, changes=dict(examples=20_000, curriculum=0)))
    config, data, extra = prepared.config, prepared.train, prepared.extra_pairs
    ours, theirs = (
        TrainState(config, data, backend, "cpu", ProcessGroup(), None, extra)
        for backend in ("numpy", "torch")
    )

    def prepare(step):
        ours.network.encoder.plan(ours.sampler.batch(step, ours.sampler.rows(step)))

    times = in_turn(
        3,
        numpy=in_blocks(lambda step: next(ours.train(step))),
        torch=in_blocks(lambda step: next(theirs.train(step))),
        data=in_blocks(prepare),
    )
    share = times["data"] / times["numpy"]
    print(
        f"{name:<12} numpy {times['numpy'] / 10:5.1f} ms, torch {times['torch'] / 10:5.1f} ms; "
        f"data preparation {share:.0%}"
    )


def reading(task, sizes, folder):
    with contextlib.redirect_stdout(io.StringIO()) as rows:
        main(["generate", "--task", task, "--size", sizes, "--count", "50000"])

    def read(path, _=0):
        logic_rows.canonical.cache_clear()  # or the small file would be read from memory
        return get_task(task).read_file(path)

    readers = {}
    for count in (5000, 50_000):
        (path := Path(folder, str(count))).write_text(
            "\n".join(rows.getvalue().split("\n")[-count - 1 :])
        )
        readers[str(count)] = partial(read, path)
    (few, many), memory = (
        in_turn(3, **readers).values(),
        [peak_megabytes(r) for r in readers.values()],
    )
    print(
        f"Reading 50,000 {task} rows, against 5,000: {many / few:.1f}x the time ({many:.0f} ms), "
        f"{memory[1] / memory[0]:.1f}x the memory"
    )


if __name__ == "__main__":
    print(f"{torch.get_num_threads()} threads")
    transformer()
    keep_freed_memory()  # as training does
    threadpoolctl.threadpool_limits(1)
    torch.set_num_threads(1)
    for name, each in presets_for(get_task("logic")).items():
        if not each.needs_user_encoder:
            preset(name)
    with tempfile.TemporaryDirectory() as folder:
        reading("logic", "7-9", folder)
        reading("listops", "1-2", folder)
