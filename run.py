#!/usr/bin/env python3
"""Set Treelens up in .venv, then run it. Only what is needed gets installed.

python3 run.py [ARGS]       the same as `treelens ARGS`; with none, the window
python3 run.py add NAME     install torch, hub, parquet or qt now, and not when it is first needed
python3 run.py test [ARGS]  install everything, and run the tests; --quick runs a subset
python3 run.py build        make a bundle in dist/, which runs on this system without Python
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("Treelens needs Python 3.11 or newer.")

import hashlib
import os
import platform
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

from explorer import preflight
from explorer.launch import opens_window

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TESTED_TORCH = "torch==2.13.0"
TITLES = {
    "core": "the engine",
    "qt": "Qt, for the window and pictures (about 100 MB)",
    "torch": "PyTorch (on Linux this can be several GB)",
    "hub": "the Hugging Face libraries",
    "parquet": "pyarrow, for Parquet files",
    "dev": "the test tools",
    "build": "PyInstaller",
}
NO_BUILD = "No matching distribution"
NO_NETWORK = "ConnectionError|ConnectTimeoutError|ProxyError|ReadTimeoutError|SSLError"


def say(text: str) -> None:
    """On stderr, so that `run.py predict --json` prints only JSON."""
    print(text, file=sys.stderr, flush=True)


# The system's packages


def step(command: list[str], advice: str) -> None:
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


def prepare_system_for_qt(qt_platform: str) -> None:
    packages = preflight.missing_packages(qt_platform)
    if sys.platform == "linux" and not any(Path("/usr/share/fonts").rglob("*.[ot]t[fc]")):
        packages.append("fonts-dejavu-core")
    if packages:
        install_system_packages(packages)


# Python's packages


def requirements() -> dict[str, list[str]]:
    """Those of pyproject.toml, in the groups that are installed apart."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    needed = project["dependencies"]
    qt = [each for each in needed if each.startswith(("PySide6", "pyqtgraph"))]
    torch = [each for each in needed if each.startswith("torch")]
    return {
        "core": [each for each in needed if each not in qt + torch],
        "qt": qt,
        "torch": [each.partition(";")[0] for each in torch],  # where there is none, pip says so
        "hub": project["optional-dependencies"]["hub"],
        "parquet": project["optional-dependencies"]["parquet"],
        "dev": project["optional-dependencies"]["dev"],
        "build": project["optional-dependencies"]["build"],
    }


def pip_install(*arguments: str) -> str:
    """Shows its progress. Returns what pip complained of if it failed, and else nothing."""
    command = [str(PYTHON), "-m", "pip", "install", "--prefer-binary", *arguments]
    done = subprocess.run(
        command, stdout=sys.stderr, stderr=subprocess.PIPE, text=True, errors="replace"
    )
    return (done.stderr or "pip failed") if done.returncode else ""


def has_no_build(complaint: str) -> bool:
    """Without a network, pip finds no distribution either."""
    return NO_BUILD in complaint and not re.search(NO_NETWORK, complaint)


def diagnosis(complaint: str) -> str:
    if "No space left" in complaint:
        return "The disk is full."
    if has_no_build(complaint):
        system = f"Python {platform.python_version()} on {platform.platform()}"
        return f"It has no build for {system}. What does not need it still works."
    if re.search(NO_NETWORK, complaint):
        return "The package index could not be reached. Check the network, and run this again."
    return "pip's own message is above."


def has_torch() -> bool:
    show = [str(PYTHON), "-m", "pip", "show", "torch"]
    return subprocess.run(show, capture_output=True).returncode == 0


def install(group: str, wanted: list[str]) -> str:
    """As `pip_install`."""
    if group == "torch" and not has_torch():  # one that is there may be a build for a GPU
        complaint = pip_install(TESTED_TORCH)
        return pip_install(*wanted) if has_no_build(complaint) else complaint
    complaint = pip_install(*wanted)
    if group == "core" and not complaint:
        return pip_install("--no-deps", "-e", str(ROOT))
    return complaint


def make_environment() -> None:
    if PYTHON.exists() and any(PYTHON.parent.glob("pip*")):
        return
    if PYTHON.exists():  # as uv makes it: keep its packages
        make = [str(PYTHON), "-m", "ensurepip"]
    else:
        make = [sys.executable, "-m", "venv", "--clear", str(VENV)]
    if subprocess.run(make, capture_output=True).returncode:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        install_system_packages([f"python{version}-venv"])  # Debian ships it apart
        step(make, "Python's venv module is needed.")


def stamp_of(group: str) -> Path:
    """The file that remembers its install, so that the second start costs nothing."""
    return VENV / f"treelens-{group}"


def prepare(groups: list[str]) -> None:
    make_environment()
    for group in ["core", *groups]:
        wanted = requirements()[group]
        stamp = stamp_of(group)
        digest = hashlib.sha256(f"{ROOT}{wanted}".encode()).hexdigest()
        if stamp.exists() and stamp.read_text() == digest:
            continue
        say(f"\nInstalling {TITLES[group]} into .venv. This happens once.")
        if complaint := install(group, wanted):
            sys.exit(f"{complaint}\nCould not install {TITLES[group]}.\n{diagnosis(complaint)}")
        stamp.write_text(digest)


# Running


def add(names: list[str]) -> None:
    if not names or not set(names) <= {"qt", "torch", "hub", "parquet"}:
        sys.exit("Name what to add: torch, hub (for Hugging Face models), parquet or qt.")
    groups = ["torch", *names] if "hub" in names else names
    for group in groups:
        stamp_of(group).unlink(missing_ok=True)  # the packages may have been removed since
    prepare(groups)
    if "qt" in groups:
        prepare_system_for_qt("offscreen")  # enough for pictures


def run_treelens(arguments: list[str]) -> int:
    if opens_window(arguments):
        prepare(["qt"])
        prepare_system_for_qt(preflight.wanted_platform())
    else:
        prepare([])
        os.environ["TREELENS_MAY_INSTALL"] = "1"  # see engine/optional.py
    command = [str(PYTHON), "-P", "-m", "explorer", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)  # so that signals reach the program itself
    with subprocess.Popen(command) as program:
        while True:
            try:
                return program.wait()
            except KeyboardInterrupt:  # it has the same Ctrl-C, and is saving
                continue


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["add"]:
        add(arguments[1:])
        return 0
    if arguments[:1] == ["test"]:
        prepare(["qt", "torch", "hub", "parquet", "dev"])
        prepare_system_for_qt(preflight.wanted_platform())
        command = [str(PYTHON), "-m", "pytest", "-n", "2", "--dist", "worksteal", *arguments[1:]]
        return subprocess.run(command, cwd=ROOT).returncode
    if arguments == ["build"]:
        prepare(["qt", "build"])
        prepare_system_for_qt("xcb")
        if sys.platform == "linux" and not shutil.which("objdump"):
            install_system_packages(["binutils"])
        return subprocess.run([PYTHON, ROOT / "tools" / "bundle" / "build.py"]).returncode
    return run_treelens(arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
