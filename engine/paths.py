"""Where the bundled assets and the user's own files are."""

import os
import sys
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the assets inside the package; a checkout has them beside it.
ASSETS = _PACKAGE / "_assets" if (_PACKAGE / "_assets").is_dir() else _PACKAGE.parent / "assets"
BUNDLED_MODELS = ASSETS / "models"
IN_BUNDLE = getattr(sys, "frozen", False)  # as `run.py build` makes it, with no Python to add to


def program() -> str:
    """Return what a person types to run a command. A bundle is not on the PATH."""
    if not IN_BUNDLE:
        return "treelens"
    own = Path(sys.executable)
    return str(own.with_name("treelens-cli.exe") if sys.platform == "win32" else own)


def home() -> Path:
    """Return the folder of the user's settings and runs."""
    chosen = os.environ.get("TREELENS_HOME")
    return Path(chosen or platformdirs.user_data_dir("treelens", appauthor=False))


def runs_folder() -> Path:
    return home() / "runs"
