"""The files and data folders that this process has read, which no output may overwrite."""

from pathlib import Path

_noted: set[Path] = set()


def note(path: Path) -> None:
    _noted.add(path.absolute())


def noted() -> list[Path]:
    return list(_noted)
