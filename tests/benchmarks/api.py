"""`predict` against `eval` on the same 1,000 pairs, and the time to import the packages."""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

import threadpoolctl

import engine
from engine.data.examples import distinct
from engine.memory import keep_freed_memory
from engine.tasks.logic import TASK, rows
from tests.benchmarks.timing import in_turn

NOTATIONS = {"Bowman's brackets": " ".join, "textbook": TASK.notation.write}


def compare(model, pairs, file):
    def predict(_):
        rows.canonical.cache_clear()  # or the second round would read from memory
        model.predict(pairs)

    def evaluate(_):
        rows.canonical.cache_clear()
        model.evaluate(file)

    return in_turn(5, predict=predict, evaluate=evaluate)


def import_milliseconds(name):
    code = f"import time; t = time.perf_counter(); import {name}; print(time.perf_counter() - t)"
    return 1000 * float(subprocess.check_output([sys.executable, "-c", code]))


if __name__ == "__main__":
    keep_freed_memory()  # as training does
    logging.disable(logging.WARNING)  # that the pairs may overlap the training set
    threadpoolctl.threadpool_limits(1)
    examples = distinct(TASK.generator.generate(1, 12, Random(0)), 1000)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "pairs.tsv")
        for notation, write in NOTATIONS.items():
            pairs = [tuple(map(write, example.sides)) for example in examples]
            lines = ["\t".join([e.label, *pair]) for e, pair in zip(examples, pairs, strict=True)]
            file.write_text("\n".join(lines), "utf-8")
            for name in ("tree-rnn", "worlds", "transformer"):
                ms = compare(engine.load(name), pairs, file)
                print(
                    f"{name:<12} {notation:<18} predict {ms['predict']:5.0f} ms, "
                    f"eval {ms['evaluate']:5.0f} ms: {ms['predict'] / ms['evaluate']:.2f}x"
                )
    for name in ("engine", "explorer"):
        print(f"import {name}: {import_milliseconds(name):.0f} ms")
