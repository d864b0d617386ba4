"""What differs in the bundle. tools/check_bundle.py tries a real one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from engine import optional, paths
from engine.runs.devices import choose_backend
from engine.runs.folder import Run
from engine.runs.request import command_line, command_to_repeat, configure
from tests.support import ROOT
from tools.bundle import build, start


@pytest.fixture
def in_bundle(monkeypatch, tmp_path):
    monkeypatch.setattr(paths, "IN_BUNDLE", True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "my apps" / "treelens"))
    monkeypatch.setattr(optional, "_is_installed", lambda group: False)


@pytest.mark.parametrize("group", ["torch", "hub", "parquet"])
def test_it_points_to_the_python_install_and_never_to_pip(in_bundle, group):
    with pytest.raises(optional.NotInstalled, match="Python install") as refusal:
        optional.require(group)
    assert "pip" not in str(refusal.value)


def test_any_device_means_the_cpu(in_bundle, monkeypatch):
    monkeypatch.setattr("engine.backends.named", optional.require)
    assert choose_backend("auto", "auto") == ("numpy", "cpu")
    with pytest.raises(optional.NotInstalled):
        choose_backend("auto", "cuda")


def test_commands_are_shown_with_its_path_and_stored_without(in_bundle, tmp_path):
    name = "treelens-cli.exe" if os.name == "nt" else "treelens"
    program = command_line([str(tmp_path / "my apps" / name)])
    config = configure("worlds")
    assert config.command == "treelens train --model worlds"
    assert command_to_repeat(config) == f"{program} train --model worlds"
    assert Run(tmp_path).resume_command([]).startswith(f"{program} train --resume")


def test_it_stands_in_for_python_even_without_streams(tmp_path):
    program = "import sys; sys.stdin = sys.stdout = sys.stderr = None\n"
    program += "from tools.bundle import start; start.main(); print(sys.stdout.isatty())"
    arguments = ["-P", "-m", "engine", "generate", "--count", "3"]
    subprocess.run([sys.executable, "-c", program, *arguments], cwd=ROOT, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="about Linux's loader")
def test_children_get_the_library_path_that_it_was_given(monkeypatch):
    given = {"LD_LIBRARY_PATH": "/bundle:/mine", "LD_LIBRARY_PATH_ORIG": "/mine"}
    monkeypatch.setattr(os, "environ", given | {"QT_PLUGIN_PATH": "/bundle/plugins"})
    start.hide_libraries_from_children()
    assert os.environ == {"LD_LIBRARY_PATH": "/mine", "PYINSTALLER_RESET_ENVIRONMENT": "1"}


def test_a_double_click_does_not_work_inside_the_bundle(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    start.leave_the_bundle()
    assert Path.cwd() == tmp_path
    monkeypatch.setattr(sys, "executable", str(tmp_path / "treelens"))
    start.leave_the_bundle()
    assert Path.cwd() == Path.home().resolve()


def test_a_bundle_that_is_too_large_fails_the_build(monkeypatch, tmp_path):
    (tmp_path / "library").write_bytes(bytes(10**6))
    assert build.check_size(tmp_path) == 1
    monkeypatch.setattr(build, "MAX_MEGABYTES", 1)
    with pytest.raises(SystemExit, match="must have under 1"):
        build.check_size(tmp_path)
