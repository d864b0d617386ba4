"""Train over several seeds, and print a row of docs/results.md.

python -m tests.benchmarks.accuracy PUBLIC_LOGIC_FOLDER SEEDS --model worlds [--split A ...]
"""

import json
import subprocess
import sys
import tempfile
import time

import numpy as np


def engine(*arguments):
    return subprocess.check_output([sys.executable, "-m", "engine", *map(str, arguments)])


def train_and_test(data, seed, options):
    with tempfile.TemporaryDirectory() as run:
        start = time.perf_counter()
        engine("train", *options, "--seed", seed, "--out", run)
        seconds = time.perf_counter() - start
        found = json.loads(engine("eval", run, "--data", data, "--json"))
    totals = np.zeros((13, 2))
    for size, score in found["by_size"].items():
        totals[min(int(size), 12)] += score["n"] * score["accuracy"], score["n"]
    right, n = totals[7:].T
    row = [*100 * right / n, 100 * right.sum() / n.sum(), seconds]
    print(
        f"seed {seed}:",
        *(f"{x:.2f}" for x in row),
        f"n {n.sum():.0f}, majority {found['majority']:.3f}",
        *([f"parse F1 {100 * found['parse_f1']:.2f}"] if "parse_f1" in found else []),
        file=sys.stderr,
    )
    return row


if __name__ == "__main__":
    data, seeds, *options = sys.argv[1:]
    rows = np.array([train_and_test(data, seed, options) for seed in range(int(seeds))])
    spreads = rows.std(0, ddof=1) if len(rows) > 1 else 0 * rows[0]
    cells = [
        f"{mean:.2f} ± {spread:.2f}" for mean, spread in zip(rows.mean(0), spreads, strict=True)
    ]
    print(f"{' '.join(options)}: 7 to 12+, all of those, seconds | {' | '.join(cells)}")
    print(f"worst at 12+: {rows[:, 5].min():.2f}")
