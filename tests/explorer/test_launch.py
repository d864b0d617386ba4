import os
import shutil
import socket
import subprocess
import sys

import pytest
import typer

import engine
import engine.cli
from explorer import preflight
from explorer.app import application
from tests.support import ROOT

linux = pytest.mark.skipif(sys.platform != "linux", reason="about X11")
EVERY_TAB = """
import sys
from PySide6.QtWidgets import QApplication
from explorer.app.application import open_window
from explorer.state.jobs import any_busy
application = QApplication([])
window = open_window(None)
for title in window.pages.titles:
    tab = window.show_tab(title)
    if title == "Train":
        tab.form.device.setCurrentText("find…")
        tab.form.device.activated.emit(0)
    while any_busy(window):
        application.processEvents()
    window.grab()
print(application.platformName(), sorted({"torch", "engine.training"} & set(sys.modules)))
window.close()
"""


def treelens(*arguments, **environment):
    kept = {
        k: v
        for k, v in os.environ.items()
        if k not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    }
    return subprocess.run(
        [sys.executable, "-m", "explorer", *arguments],
        env=kept | environment,
        capture_output=True,
        text=True,
    )


def test_every_tab_works_without_torch_and_in_a_real_window_if_there_is_xvfb():
    xvfb = shutil.which("xvfb-run") and not preflight.missing_packages("xcb")
    platform = "xcb" if xvfb else os.environ["QT_QPA_PLATFORM"]
    command = [*(["xvfb-run", "-a"] if xvfb else []), sys.executable, "-c", EVERY_TAB]
    done = subprocess.run(
        command,
        env=os.environ | {"QT_QPA_PLATFORM": platform},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert (done.returncode, done.stdout) == (0, f"{platform} []\n"), done.stderr
    assert "Traceback" not in done.stderr


@linux
def test_with_no_display_it_says_what_to_do_and_still_renders(tmp_path):
    done = treelens()
    assert done.returncode == 2 and "no display" in done.stderr and "render" in done.stderr
    assert treelens("render", "attention", "a", "b", "-o", tmp_path / "map.png").returncode == 0


@linux
def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setattr(preflight, "_loads", lambda library: "EGL" not in library)
    assert preflight.problem().endswith("apt-get install libegl1")


@linux
def test_wayland_is_used_only_if_it_answers_and_has_its_libraries(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    monkeypatch.delenv("QT_QPA_PLATFORM")
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("XDG_RUNTIME_DIR", ".")
    monkeypatch.setenv("WAYLAND_DISPLAY", "wayland-7")
    monkeypatch.setattr(preflight, "_loads", lambda library: "wayland-cursor" not in library)
    assert "wayland-7 does not answer" in preflight.problem()
    with socket.socket(socket.AF_UNIX) as compositor:
        compositor.bind("wayland-7")
        compositor.listen()
        assert preflight.problem().endswith("apt-get install libwayland-cursor0")
        monkeypatch.setenv("DISPLAY", ":7")
        assert preflight.platform_arguments() == ["-platform", "xcb"]
        monkeypatch.setattr(preflight, "_loads", lambda library: True)
        assert preflight.platform_arguments() == ["-platform", "wayland"]
    assert preflight.platform_arguments() == ["-platform", "xcb"]


def test_arguments_are_handed_to_click_so_that_it_expands_none(monkeypatch):
    given = []
    monkeypatch.setattr(typer.Typer, "__call__", lambda app, words, **_: given.append(words))
    monkeypatch.setattr(sys, "argv", ["engine", "predict", "~a", "b"])
    engine.cli.main()
    assert given == [["predict", "~a", "b"]]


def test_version_and_mistyped_words():
    assert treelens("--version").stdout == f"treelens {engine.__version__}\n"
    assert "No such command" in treelens("trian").stderr
    assert "no such file" in treelens("lecture.treelens").stderr


def test_the_set_up_script_needs_only_the_standard_library():
    subprocess.run([sys.executable, "-S", "-c", "import run"], cwd=ROOT, check=True)


def test_an_unexpected_error_becomes_a_dialog(window, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    application.report_errors_to(window.window)
    window.window.runs.changed.connect(lambda: 1 / 0)
    window.window.runs.changed.emit()
    assert "ZeroDivisionError" in window.dialog.detailedText()


def test_about(window):
    window.menu("About")
    assert engine.__version__ in window.dialog.text()
