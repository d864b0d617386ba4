"""What several test modules share."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from engine.loading import load_run
from engine.runs.folder import Run
from engine.runs.request import configure

ROOT = Path(__file__).resolve().parents[1]
CASES = ROOT / "tests" / "cases"
CELL = ROOT / "assets" / "examples" / "highway_cell.py"
ARITHMETIC = CELL.with_name("arithmetic.py")
ENCODER = CELL.with_name("torch_encoder.py")
TINY = dict(examples=400, width=12, head_width=16, batch_size=16, validation_size=30)

nested_trees = st.recursive(st.integers(2, 5), lambda part: st.tuples(part, part), max_leaves=12)


def bracketed(tree):
    return [tree] if isinstance(tree, int) else [0, *bracketed(tree[0]), *bracketed(tree[1]), 1]


def sets(**changes):
    """The `--set` options of a tiny run. None leaves out one that the run would refuse."""
    pairs = [pair for pair in (TINY | changes).items() if pair[1] is not None]
    return [word for pair in pairs for word in ("--set", "{}={}".format(*pair))]


def tiny_config(preset="tree-rnn", task="logic", data=None, seed=0, **changes):
    return configure(
        preset, task, TINY | dict(heads=2, layers=2, slots=8) | changes, data, seed=seed
    )


def bundled(name):
    return load_run(Run.find(name))


def engine_process(*arguments, **options):
    command = [sys.executable, "-m", "engine", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def close(found, expected, tolerance=1e-9):
    found, expected = (
        x.detach().numpy() if hasattr(x, "detach") else np.asarray(x) for x in (found, expected)
    )
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance, equal_nan=False)
