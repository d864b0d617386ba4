"""What may never be written: an input, a run's own files, or anything outside a run by that run."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from engine import inputs
from engine.data import folders
from engine.errors import InputError


class RunFile(StrEnum):
    """The names in a run's folder."""

    CONFIG = "config.json"
    EVENTS = "events.jsonl"
    MODEL = "model.safetensors"  # the weights that did best on validation data
    STATE = "state.safetensors"  # to resume from
    SEEN = "seen.safetensors"  # digests of the training inputs
    RESULTS = "results.json"
    CHECKPOINTS = "checkpoints"
    LOG = "log.txt"
    LOCK = "lock"
    STOP = "STOP"
    QUEUED = "QUEUED"
    CARRIED = "CARRIED"


_APPENDED_TO = RunFile.EVENTS, RunFile.LOG
_EDITED_IN_PLACE = (".lesson", ".treelens")


def check_output(path: Path) -> None:
    """Refuse a path that leads to a run's own file, or to an input of this process."""
    target = Path(os.path.realpath(path))
    for file in (path.absolute(), target):
        if run := _run_that_owns(file):
            raise InputError(f"{path} is a file of the run {run}; choose another name")
    suffix = path.suffix.lower()
    is_saved_again = suffix in _EDITED_IN_PLACE and suffix == target.suffix.lower()
    if target.is_file() and not is_saved_again:
        for file in _input_files():
            if os.path.isfile(file) and file.samefile(target):  # noqa: PTH113  # it never raises
                raise InputError(f"{path} would overwrite the input {file}; choose another name")
    for folder in inputs.noted():
        if target.parent == folder.resolve() and any(folders.by_part([target], False).values()):
            raise InputError(f"{path} would be read as data of {folder}; choose another name")


def _run_that_owns(file: Path) -> Path | None:
    if file.parent.name.lower() == "checkpoints" and file.suffix.lower() == ".safetensors":
        file = file.parent
    # Most disks of Windows and macOS ignore case.
    is_run_file = file.name.lower() in map(str.lower, RunFile)
    return file.parent if is_run_file and (file.parent / RunFile.CONFIG).exists() else None


def _input_files() -> Iterator[Path]:
    for path in inputs.noted():
        yield path
        with suppress(OSError, ValueError):  # it is no folder
            for files in folders.by_part(list(path.iterdir()), is_text=True).values():
                yield from files


def check_run_folder(folder: Path) -> None:
    """Refuse a run in which a link would lead its trainer's writes somewhere else."""
    for file in (*(folder / name for name in RunFile), *folder.glob("checkpoints/step-*")):
        check_no_link(file)


def check_no_link(file: Path) -> None:
    # The other files are replaced whole, which leaves a hard link's other name alone.
    is_hard_link = file.name in _APPENDED_TO and file.is_file() and file.stat().st_nlink > 1
    # A junction on Windows is no symlink, but it leads elsewhere too.
    if is_hard_link or file.is_symlink() or file.resolve().parent != file.parent.resolve():
        reason = "this is a link, and a run writes only its own files; put a copy in its place"
        raise PermissionError(errno.EPERM, reason, str(file))
