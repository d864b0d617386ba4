"""Build a bundle for this system in dist/, with an archive to hand out: python3 run.py build."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import engine
from explorer import preflight

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK = ROOT / "build" / "bundle"
BUNDLE = ROOT / "dist" / "Treelens"
MAX_MEGABYTES = 250


def draw_icon(file: Path) -> None:
    from PySide6.QtCore import QSize
    from PySide6.QtGui import QImageReader

    reader = QImageReader(str(ROOT / "assets" / "icons" / "treelens.svg"))
    reader.setScaledSize(QSize(512, 512))
    if not reader.read().save(str(file)):
        sys.exit(f"The icon could not be drawn: {reader.errorString()}")


def strip_python(folder: Path) -> None:
    """Linux's Python may come with 25 MB for debuggers. Stripping would break numpy's libraries."""
    files = [*folder.rglob("libpython*"), *folder.rglob("lib-dynload/*.so")]
    subprocess.run(["strip", "--strip-debug", *files], check=True)


def check_size(folder: Path) -> float:
    files = [file for file in folder.rglob("*") if file.is_file() and not file.is_symlink()]
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    if megabytes >= MAX_MEGABYTES:
        sys.exit(f"{folder} has {megabytes:.0f} MB, and must have under {MAX_MEGABYTES}.")
    return megabytes


def build() -> None:
    if packages := preflight.missing_packages("xcb"):  # it can carry only what is here
        sys.exit(preflight.advice_to_install(packages))
    for folder in filter(Path.exists, (WORK, BUNDLE)):
        shutil.rmtree(folder)
    WORK.mkdir(parents=True)
    draw_icon(WORK / "icon.png")
    places = ["--distpath", WORK, "--workpath", WORK / "work"]
    command = [sys.executable, "-m", "PyInstaller", *places, HERE / "treelens.spec"]
    if subprocess.run(command).returncode:
        sys.exit("PyInstaller failed. Its own message is above.")

    is_app = sys.platform == "darwin"
    target = BUNDLE / "Treelens.app" if is_app else BUNDLE
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(WORK / target.name, target)
    shutil.move(WORK / "licences", BUNDLE / "licences")
    shutil.copyfile(ROOT / "LICENSE", BUNDLE / "LICENSE.txt")
    if sys.platform == "linux":
        strip_python(BUNDLE)
    megabytes = check_size(BUNDLE)

    system = "macOS" if is_app else platform.system()
    name = BUNDLE.with_name(f"Treelens-{engine.__version__}-{system}-{platform.machine()}")
    kind = "zip" if sys.platform == "win32" else "gztar"  # tar keeps links and the right to run
    archive = Path(shutil.make_archive(str(name), kind, BUNDLE.parent, BUNDLE.name))
    print(f"Built {BUNDLE} ({megabytes:.0f} MB).")
    print(f"Hand out {archive} ({archive.stat().st_size / 1e6:.0f} MB).")


if __name__ == "__main__":
    build()
