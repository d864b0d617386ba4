"""Exact match on SCAN and on made-up languages: python -m tests.benchmarks.scan PART[=RUNS]...

The parts are templates, languages, few, controls, transformer and lstm. Each run has the default
settings, and its time is the processor time of one thread, with its data and its test.
"""

import logging
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import engine
from engine.tasks import get_task
from tests.languages import language, write

SPLITS = ("simple", "jump", "turn-left", "length", "around-right")


def run(folder, test=None, **options):
    """Train, and give the accuracy, the seconds and the number of starts."""
    began = time.process_time()
    model = engine.train(out=Path(tempfile.mkdtemp(dir=folder)) / "run", **options)
    seconds = time.process_time() - began
    stored = model.run.results(model.config).overall().value
    starts = max(model.run.checkpoints()) // model.config.settings.steps
    return model.evaluate(test)["accuracy"] if test else stored, seconds, starts


def report(name, runs):
    accuracies, seconds, starts = zip(*runs, strict=True)
    figures = " ".join(f"{100 * accuracy:.2f}" for accuracy in accuracies)
    times = f"{sorted(seconds)[len(seconds) // 2]:.0f} s, at most {max(seconds):.0f} s"
    print(f"{name}: {figures}; median {times}; at most {max(starts)} starts", flush=True)


def on_scan(folder, runs, model, splits):
    for split in splits:
        options = dict(model=model, task="scan", split=split)
        report(f"{model}, {split}", [run(folder, seed=seed, **options) for seed in range(runs)])


def on_languages(folder, runs):
    """The recipe was tuned on the languages of seeds 0 to 4, so these begin at 100."""
    found = []
    for seed in range(100, 100 + runs):
        rows = language(seed)
        data, test = write(folder / "a.tsv", rows[:300]), write(folder / "b.tsv", rows[300:1300])
        found.append(run(folder, test, model="templates", task="sequences", data=data))
    report("templates, a new language from 300 rows", found)


def on_few(folder, runs):
    for model in ("templates", "transformer"):
        found = [run(folder, model=model, task="made-up", seed=seed) for seed in range(runs)]
        report(f"{model}, made-up", found)


def controls(folder):
    """Take away the link between inputs and outputs, and then the training."""
    examples = Random(0).sample(get_task("scan").examples, 2000)
    outputs = Random(1).sample([example.label for example in examples], len(examples))
    rows = [(example.texts[0], output) for example, output in zip(examples, outputs, strict=True)]
    data = write(folder / "shuffled.tsv", rows)
    report("templates, shuffled outputs", [run(folder, model="templates", data=data)])
    report("templates, lr=0", [run(folder, model="templates", split="jump", lr=0, starts=1)])


def main(parts):
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part, _, count in (each.partition("=") for each in parts):
            if part == "templates":
                on_scan(folder, int(count or 10), part, SPLITS)
            elif part in ("transformer", "lstm"):
                on_scan(folder, int(count or 1), part, ("simple", "jump", "length"))
            elif part == "languages":
                on_languages(folder, int(count or 10))
            elif part == "few":
                on_few(folder, int(count or 10))
            elif part == "controls":
                controls(folder)
            else:
                sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:] or ["templates", "languages", "few", "controls"])
