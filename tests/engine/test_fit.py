import subprocess
import sys

import numpy as np
import pytest

import engine
from engine import nn
from tests.support import ROOT


def squared_output(model, x):
    return (model(x) ** 2).sum()


@pytest.mark.parametrize("library", ["numpy", "torch backend", "plain torch"])
def test_fit_takes_the_steps_of_gradient_descent(library):
    x = np.ones((1, 1), np.float32)
    if library == "plain torch":
        torch = pytest.importorskip("torch")
        model, x = torch.nn.Linear(1, 1, bias=False), torch.tensor(x)
        torch.nn.init.ones_(model.weight)
        optimiser = torch.optim.SGD(model.parameters(), lr=0.25)
    else:
        model = nn.Linear(1, 1, bias=False)
        model.weight.data[...] = 1
        if library == "torch backend":
            pytest.importorskip("torch")
            model.to("torch")
        optimiser = nn.SGD(model.parameters(), lr=0.25)
    steps = engine.fit(model, [x] * 3, squared_output, optimiser)
    assert list(steps) == [(0, 1), (1, 1 / 4), (2, 1 / 16)]  # each step halves the weight
    assert model.weight.item() == 1 / 8


def test_the_caller_can_validate_and_break():
    model, modes, batches = nn.Linear(1, 1), [], iter([[[1.0]]] * 5)

    def loss_of(model, x):
        modes.append(model.training)
        return squared_output(model, x)

    for step, _ in engine.fit(model, batches, loss_of, nn.SGD(model.parameters())):
        model.eval()
        if step == 1:
            break
    assert modes == [True, True] and len(list(batches)) == 3


def test_the_example_learns_logic_and_writes_nothing(tmp_path, home):
    example = ROOT / "assets" / "examples" / "from_scratch.py"
    (folder := tmp_path / "empty").mkdir()
    done = subprocess.run([sys.executable, example], cwd=folder, capture_output=True, check=True)
    name, accuracy = done.stdout.split()[-2:]
    assert name == b"accuracy" and float(accuracy) >= 0.9
    assert not any(folder.iterdir()) and not home.exists()


def test_the_module_does_not_hide_the_function():
    code = "import engine.fit; from engine.fit import fit; assert engine.fit is fit"
    subprocess.run([sys.executable, "-c", code], check=True)
