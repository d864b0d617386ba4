"""Unpack the archive that `run.py build` made, and use it where there is no Python."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = {  # that of the window, and that of the commands
    "linux": ("treelens", "treelens"),
    "darwin": ("Treelens.app/Contents/MacOS/treelens",) * 2,
    "win32": ("Treelens.exe", "treelens-cli.exe"),
}
LEADS_TO_PYTHON_OR_QT = ("PATH", "PYTHON", "LD_", "QT_", "VIRTUAL_ENV")
# The bundle executes this, as a file of --code.
USE_THE_WINDOW = """
import os, sys, time
from engine.runs.folder import Run
from engine.runs.launcher import Worker
from engine.runs.request import configure
from explorer import start_qt
start_qt.start_for_pictures()
from PySide6.QtWidgets import QApplication
from explorer.app.application import open_window
from explorer.lessons.lesson import TOUR
from explorer.state.jobs import any_busy
from explorer.state.second_core import SecondCore

def wait(is_done=lambda: True):
    QApplication.processEvents()
    while not is_done() or any_busy(window):
        QApplication.processEvents()
        time.sleep(0.01)

errors = []
sys.excepthook = lambda kind, error, trace: errors.append(error)
window = open_window(None)
for title in window.pages.titles:
    window.show_tab(title)
    wait()
    window.grab()
window.lessons.open(TOUR)
run = Run.create(configure("worlds", changes=dict(steps=5, examples=300)))
Worker().submit({run: ()})
wait(lambda: not run.permit() and not run.is_running())
assert run.results_file.exists(), run.log_file.read_text()
window.close()
assert not errors, errors
model = window.document.models[0]
assert SecondCore().ask({model: model.reader.read("a & b", "a")})[model].prediction == "<"
assert "LD_LIBRARY_PATH" not in os.environ
print("The window works.", flush=True)
os._exit(0)
"""


def check(archive: Path, place: Path) -> None:
    shutil.unpack_archive(archive, place / "with spaces")
    bundle = place / "with spaces" / "Treelens"
    window, treelens = (bundle / name for name in PROGRAMS[sys.platform])
    files = set(bundle.rglob("*"))
    assert not {"torch", "transformers", "pyarrow", "tests"} & {file.name for file in files}
    assert {bundle / "LICENSE.txt", bundle / "licences" / "LGPL-3.txt"} <= files
    environment = {k: v for k, v in os.environ.items() if not k.startswith(LEADS_TO_PYTHON_OR_QT)}
    environment |= {"PATH": "", "TREELENS_HOME": str(place / "home")}

    def run(*command: str | Path, status: int = 0) -> str:
        done = subprocess.run(command, cwd=place, env=environment, capture_output=True, timeout=300)
        said = (done.stdout + done.stderr).decode(errors="replace")
        assert done.returncode == status, said
        return said

    assert '"prediction": "<"' in run(treelens, "predict", "a ∧ b", "a", "--json")
    assert "( the jokes )" in run(treelens, "predict", "the jokes fall flat", "--model", "english")
    train = treelens, "train", "--model", "worlds", "--steps", "5", "--set", "examples=300"
    run(*train, "--seed", "0-1", "--jobs", "2", "--device", "auto", "--out", "sweep")
    assert len(list(place.glob("sweep/*/results.json"))) == 2
    assert "Python install" in run(*train, "--backend", "torch", status=2)
    for picture in ("stack.png", "stack.gif", "stack.pdf", "stack.svg"):
        run(treelens, "render", "stack", "a & b", "a", "-o", picture)
        assert (place / picture).stat().st_size > 5_000
    (place / "use.py").write_text(USE_THE_WINDOW)
    assert "The window works." in run(window, "generate", "--code", "use.py")
    assert set(bundle.rglob("*")) == files, "it wrote into its own folder"


if __name__ == "__main__":
    newest = max(ROOT.glob("dist/Treelens-*"), key=lambda file: file.stat().st_mtime)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        check(newest, Path(folder).resolve())
    print(f"{newest.name} predicts, trains, renders and opens its window without Python.")
