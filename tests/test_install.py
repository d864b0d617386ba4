"""The light install: what `run.py` asks pip for, and life without the large packages."""

import os
import subprocess
import sys
import venv

import pytest

import run
from engine import optional
from tests.support import CELL, ENCODER

NO_BUILD = "ERROR: No matching distribution found for torch==2.13.0"
OFFLINE = f"WARNING: Retrying after connection broken by 'NewConnectionError()'\n{NO_BUILD}"
WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(["torch", "PySide6", "pyqtgraph", "transformers"]))
from explorer.launch import main
sys.exit(main())
"""


@pytest.fixture
def pip(monkeypatch, tmp_path):
    """The calls of pip. Each gets the next of `complaints`, or else succeeds."""

    class Calls(list):
        complaints = []

    calls = Calls()

    def install(*arguments):
        calls.append(" ".join(arguments))
        return calls.complaints.pop(0) if calls.complaints else ""

    monkeypatch.setattr(run, "pip_install", install)
    monkeypatch.setattr(run, "VENV", tmp_path)
    monkeypatch.setattr(run, "make_environment", lambda: None)
    monkeypatch.setattr(run, "has_torch", lambda: False)
    return calls


def test_the_window_is_installed_without_torch_and_only_once(pip):
    run.prepare(["qt"])
    run.prepare(["qt"])
    assert len(pip) == 3 and "PySide6" in pip[2] and "torch" not in " ".join(pip)
    run.add(["hub"])
    assert pip[3:] == ["torch==2.13.0", "transformers>=5"]


def test_another_torch_is_taken_only_where_the_tested_one_has_no_build(pip):
    run.prepare([])
    pip.complaints += [OFFLINE]
    with pytest.raises(SystemExit, match="Check the network"):
        run.add(["torch"])
    pip.complaints += [NO_BUILD, NO_BUILD]
    with pytest.raises(SystemExit, match="no build for Python 3"):
        run.add(["torch"])
    assert pip[2:] == ["torch==2.13.0", "torch==2.13.0", *run.requirements()["torch"]]


def test_add_asks_pip_again_and_keeps_a_torch_that_is_there(pip, monkeypatch):
    run.add(["torch"])
    monkeypatch.setattr(run, "has_torch", lambda: True)
    run.add(["torch"])
    assert pip[2:] == ["torch==2.13.0", *run.requirements()["torch"]]


def test_an_environment_without_pip_keeps_its_packages(monkeypatch, tmp_path):
    venv.create(tmp_path, symlinks=os.name != "nt")
    (tmp_path / "mine").touch()
    monkeypatch.setattr(run, "PYTHON", tmp_path / run.PYTHON.relative_to(run.VENV))
    monkeypatch.setattr(run, "VENV", tmp_path)
    run.make_environment()
    assert (tmp_path / "mine").exists() and any(run.PYTHON.parent.glob("pip*"))


def test_a_mistyped_command_is_not_taken_for_the_window():
    assert not any(map(run.opens_window, [["predikt", "a", "b"], ["trian"], ["--help"]]))
    assert all(map(run.opens_window, [[], ["a.treelens"], ["--code", "train"]]))


def without_large_packages(*arguments):
    command = [sys.executable, "-c", WITHOUT, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_commands_need_neither_qt_nor_torch(tmp_path):
    out = tmp_path / "run"
    for command in (
        [
            "train",
            "--model",
            "tree-rnn",
            "--code",
            CELL,
            "--steps",
            2,
            "--set",
            "examples=200",
            "--out",
            out,
        ],
        ["report", out, "-o", tmp_path / "table.csv"],
        ["predict", "a fine film", "--model", "english"],
    ):
        done = without_large_packages(*command)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("command", "package"),
    [
        ([], "Qt"),
        (["render", "stack", "a", "-o", "a.png"], "Qt"),
        (["train", "--model", "lstm", "--backend", "torch"], "torch"),
        (["train", "--model", "own", "--code", ENCODER], "torch"),
    ],
)
def test_what_is_missing_is_named_with_the_way_to_get_it(command, package):
    done = without_large_packages(*command)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert f"{package}, which is not installed" in done.stderr


def test_torch_is_asked_for_when_a_neighbour_imports_it(tmp_path):
    (tmp_path / "layers.py").write_text("import torch")
    (tmp_path / "own.py").write_text("import layers")
    done = without_large_packages("generate", "--code", tmp_path / "own.py")
    assert done.returncode == 2 and "torch, which is not installed" in done.stderr


def test_only_a_command_of_the_set_up_script_installs_by_itself(monkeypatch):
    calls = []

    def install(command):
        calls.append(command[-2:])
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(optional, "_is_installed", lambda group: False)
    monkeypatch.setattr(optional, "_is_set_up_by_script", lambda: True)
    monkeypatch.setattr(subprocess, "run", install)
    with pytest.raises(optional.NotInstalled, match=r"run\.py add hub"):
        optional.require("hub")
    monkeypatch.setenv("TREELENS_MAY_INSTALL", "1")
    optional.require("hub")
    assert calls == [["add", "hub"]]
