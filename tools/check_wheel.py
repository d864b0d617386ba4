"""Build the wheel, install it away from the checkout, and use it there."""

import os
import site
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OPEN_THE_WINDOW = """
import sys, engine
from PySide6.QtWidgets import QApplication
from explorer.app.application import open_window
from explorer.lessons.lesson import TOUR, bundled_lessons
assert engine.__file__.startswith(sys.prefix), engine.__file__
application = QApplication([])
window = open_window(None)
assert len(window.document.models) == 9
window.show_tab("Results")
assert len(bundled_lessons()) == 7 and TOUR.is_file()
window.close()
"""


def check(place: Path) -> None:
    scripts = place / "venv" / ("Scripts" if os.name == "nt" else "bin")
    environment = os.environ | {
        "TREELENS_HOME": str(place / "home"),
        "QT_QPA_PLATFORM": "offscreen",
    }

    def run(*command: object, folder: Path = place) -> str:
        words = [str(word) for word in command]
        return subprocess.check_output(
            words, cwd=folder, env=environment, encoding="utf-8", errors="replace"
        )

    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", place, folder=ROOT)
    venv.create(place / "venv", with_pip=True)
    run(scripts / "python", "-m", "pip", "install", "-q", "--no-deps", *place.glob("*.whl"))
    # Borrow the dependencies. A path named in a .pth file does not bring the editable checkout.
    packages = next((place / "venv").rglob("site-packages"))
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    treelens = scripts / "treelens"
    assert '"prediction": "<"' in run(treelens, "predict", "a & b", "a", "--json")
    assert "( the jokes )" in run(treelens, "predict", "the jokes fall flat", "--model", "english")
    run(
        treelens,
        "train",
        "--model",
        "worlds",
        "--steps",
        "20",
        "--set",
        "examples=500",
        "--out",
        "run",
    )
    run(treelens, "render", "stack", "a & b", "a", "--model", "run", "-o", "stack.png")
    assert (place / "stack.png").stat().st_size > 10_000
    run(scripts / "python", "-c", OPEN_THE_WINDOW)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(Path(folder).resolve())
    print("The wheel predicts, trains, renders and opens its window.")
