# PyInstaller's recipe. build.py, beside it, runs it.
import re
import sys
from pathlib import Path

HERE = Path(SPECPATH)
ROOT = HERE.parents[1]
WORK = Path(DISTPATH)
sys.path[:0] = [str(HERE), str(ROOT)]

import libraries

import engine

# Tasks, views and child processes are found by name, so no import leads to them.
OURS = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for package in ("engine", "explorer")
    for file in (ROOT / package).rglob("*.py")
]
DATA = [
    (str(file), str(file.parent.relative_to(ROOT)))
    for folder in ("assets", "engine", "explorer")
    for file in (ROOT / folder).rglob("*")
    if file.is_file() and file.suffix != ".pyc" and (folder == "assets" or file.suffix != ".py")
]
UNUSED_MODULES = """
    ssl _ssl _hashlib sqlite3 readline curses tkinter
    PIL._avif PIL._webp PIL._imagingft PIL.ImageCms PySide6.QtNetwork
""".split()
UNUSED_QT = re.compile(
    r"Qt6?(Network|Qml|Quick|Pdf|VirtualKeyboard|EglFS|EglFs|WlShell)|opengl32sw|translations"
    r"|plugins.(egldevice|generic|network|tls)"
    r"|q(eglfs|linuxfb|minimal|vkkhr|vnc|gtk3|pdf|tiff|webp|tvirtualkeyboard)|wl-shell"
)

found = Analysis(
    [str(HERE / "start.py")],
    pathex=[str(ROOT)],
    hiddenimports=OURS,
    datas=DATA,
    excludes=libraries.other_modules() + UNUSED_MODULES,
)
files = [
    (name, source, kind)
    for name, source, kind in found.binaries + found.datas
    if not (UNUSED_QT.search(name) or libraries.is_left_to_the_desktop(source))
]
libraries.write_licences(WORK / "licences", [source for _, source, _ in files])
modules = PYZ(found.pure)


def program(name, console):
    options = [("X utf8", None, "OPTION")]
    icon = None if sys.platform == "linux" else str(WORK / "icon.png")
    return EXE(
        modules, found.scripts, options, name=name, console=console, icon=icon, exclude_binaries=True
    )


if sys.platform == "win32":  # where a program that opens no console cannot print to one
    programs = [program("Treelens", console=False), program("treelens-cli", console=True)]
else:
    programs = [program("treelens", console=sys.platform == "linux")]
folder = COLLECT(*programs, files, name="Treelens")
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="Treelens.app",
        icon=str(WORK / "icon.png"),
        bundle_identifier="treelens",
        version=engine.__version__,
    )
