#!/usr/bin/env python3
"""Set Treelens up in .venv, then run it.

python3 run.py [ARGS]       the same as `treelens ARGS`; with none, the window
python3 run.py test [ARGS]  the tests; ARGS go to pytest
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("Treelens needs Python 3.11 or newer.")

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from explorer import preflight

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TORCH = "torch==2.13.0"
NEED_NO_QT = (
    "predict",
    "explain",
    "preview",
    "train",
    "eval",
    "heads",
    "generate",
    "--help",
    "--version",
)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def step(command: list[str], advice: str) -> None:
    """Its output goes to stderr, so that `run.py predict --json` prints only JSON."""
    if subprocess.run(command, stdout=sys.stderr).returncode:
        sys.exit(f"This failed: {' '.join(command)}\n{advice}")


def install_system_packages(packages: list[str]) -> None:
    install = ["apt-get", "install", "-y", "-qq", *packages]
    by_hand = f"Treelens needs system packages. On Debian or Ubuntu: sudo {' '.join(install)}"
    if not shutil.which("apt-get"):
        return say(by_hand)
    prefix = ["env", "DEBIAN_FRONTEND=noninteractive"]
    if sys.platform != "win32" and os.geteuid() != 0:
        if not (shutil.which("sudo") and sys.stdin.isatty()):
            return say(by_hand)
        say(f"Treelens needs {', '.join(packages)}. Install them with sudo? [y/N]")
        if input().strip().lower() not in ("y", "yes"):
            return say(by_hand)
        prefix = ["sudo", *prefix]
    subprocess.run([*prefix, "apt-get", "update", "-qq"], stdout=sys.stderr)
    step([*prefix, *install], by_hand)


def prepare_qt() -> None:
    packages = preflight.missing_packages(x11=preflight.uses_x11())
    if sys.platform == "linux" and not any(Path("/usr/share/fonts").rglob("*.[ot]t[fc]")):
        packages.append("fonts-dejavu-core")
    if packages:
        install_system_packages(packages)


def prepare_environment(extras: str) -> None:
    """A stamp remembers what was installed, so that the second start costs nothing."""
    recipe = (ROOT / "pyproject.toml").read_bytes() + f"{ROOT}{TORCH}".encode()
    stamp, wanted = VENV / "treelens-installed", hashlib.sha256(recipe).hexdigest()
    if (
        PYTHON.exists()
        and stamp.exists()
        and stamp.read_text() in (wanted + extras, wanted + "[dev]")
    ):
        return
    if not (PYTHON.exists() and any(PYTHON.parent.glob("pip*"))):
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        make = [sys.executable, "-m", "venv", str(VENV)]
        if subprocess.run(make, capture_output=True).returncode:
            install_system_packages([f"python{version}-venv"])  # Debian ships it apart
            step(make, "Python's venv module is needed.")
    say("Installing into .venv. This takes a few minutes, once.")
    install = [str(PYTHON), "-m", "pip", "install", "--quiet", TORCH, "-e", f"{ROOT}{extras}"]
    step(install, "Check the network connection and the free disk space, then run this again.")
    stamp.write_text(wanted + extras)


def main(arguments: list[str]) -> int:
    testing = arguments[:1] == ["test"]
    if not arguments or arguments[0] not in NEED_NO_QT:
        prepare_qt()
    prepare_environment("[dev]" if testing else "")
    if testing:
        return subprocess.run(
            [PYTHON, "-m", "pytest", "-n", "2", *arguments[1:]], cwd=ROOT
        ).returncode
    command = [str(PYTHON), "-P", "-m", "explorer", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)  # so that signals reach the program itself
    with subprocess.Popen(command) as program:
        while True:
            try:
                return program.wait()
            except KeyboardInterrupt:  # it has the same Ctrl-C, and is saving
                continue


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
