"""What the bundle's program runs. It stands in for `treelens`, and for `python -P -m MODULE`,
which is how Treelens starts its trainers and other children."""

import os
import runpy
import sys
import traceback
from pathlib import Path


def supply_missing_streams() -> None:
    """A double click on Windows gives a program none."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115


def hide_libraries_from_children() -> None:
    """Another program would load our libraries in place of its own. Ours sets the path anew."""
    os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
    if sys.platform == "linux":
        for name in ("LD_LIBRARY_PATH", "QT_PLUGIN_PATH", "QML2_IMPORT_PATH"):
            os.environ.pop(name, None)
        if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
            os.environ["LD_LIBRARY_PATH"] = original


def leave_the_bundle() -> None:
    """A double click starts in the bundle, or in / on macOS. Dialogs would offer to save there."""
    if Path.cwd() in (Path(sys.executable).parent, Path("/")) and Path.home().is_dir():
        os.chdir(Path.home())


def main() -> None:
    supply_missing_streams()
    hide_libraries_from_children()
    if len(sys.argv) == 1:
        leave_the_bundle()
    if sys.argv[1:3] != ["-P", "-m"]:
        runpy.run_module("explorer", run_name="__main__")
        return
    module = sys.argv[3]
    del sys.argv[1:4]
    try:
        runpy.run_module(module, run_name="__main__")
    except Exception:  # PyInstaller would open a dialog, and the parent would wait for it
        sys.exit(traceback.format_exc())


if __name__ == "__main__":
    main()
