"""Large packages that only some work needs. `run.py` leaves them out until then."""

import importlib
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from engine import paths
from engine.errors import InputError

# By the name that `run.py add` takes: the modules, and what pip would be asked for.
_MODULES = {
    "qt": ("PySide6", "pyqtgraph"),
    "torch": ("torch",),
    "hub": ("torch", "transformers", "huggingface_hub"),
    "parquet": ("pyarrow",),
}
_WITH_PIP = {
    "qt": "--upgrade PySide6-Essentials pyqtgraph",
    "torch": "torch",
    "hub": 'torch "transformers>=5"',
    "parquet": "pyarrow",
}
_NEEDED_FOR = {
    "qt": "pictures need Qt",
    "torch": "this needs torch",
    "hub": "Hugging Face models need the optional extra `hub`",
    "parquet": "Parquet files need pyarrow",
}
_SET_UP_SCRIPT = Path(__file__).resolve().parents[1] / "run.py"


class NotInstalled(InputError, ImportError):
    """Its message says how to install what is missing."""


def _is_installed(group: str) -> bool:
    return all(importlib.util.find_spec(name) for name in _MODULES[group])


def _is_set_up_by_script() -> bool:
    return Path(sys.prefix).resolve() == (_SET_UP_SCRIPT.parent / ".venv").resolve()


def require(group: str) -> None:
    """Install what is missing, if `run.py` started this command. Otherwise say how to."""
    if _is_installed(group):
        return
    if paths.IN_BUNDLE:
        raise NotInstalled(
            f"{_NEEDED_FOR[group]}, which this download of Treelens does not include. "
            "Use the Python install of Treelens for that."
        )
    if _is_set_up_by_script() and os.environ.get("TREELENS_MAY_INSTALL"):
        if subprocess.run([sys.executable, _SET_UP_SCRIPT, "add", group]).returncode:
            raise NotInstalled(f"{_NEEDED_FOR[group]}, which could not be installed")
        return importlib.invalidate_caches()
    how = f"Run: pip install {_WITH_PIP[group]}"
    if _is_set_up_by_script():
        python = "py" if os.name == "nt" else "python3"
        how = f"In the Treelens folder, run: {python} run.py add {group}"
    raise NotInstalled(f"{_NEEDED_FOR[group]}, which is not installed. {how}")
