"""Which files of a folder are for training, validation and test."""

import re
from pathlib import Path

PARTS = ("train", "validation", "test")
_PREFIXES = {"train": ("train",), "validation": ("dev", "valid"), "test": ("test",)}
# As a word anywhere in the name: snli_1.0_train.jsonl, basic_val.tsv, SICK_trial.txt.
_WORDS = {
    "train": {"train", "training"},
    "validation": {"dev", "devel", "val", "valid", "validation", "trial"},
    "test": {"test", "testing"},
}
_TABLE_SUFFIXES = (".jsonl", ".tsv", ".csv", ".txt", ".json")  # the one to prefer comes first
_NOT_DATA = (".py", ".ipynb", ".sh", ".log", ".md", ".png", ".pdf", ".zip", ".gz")


def data_files(folder: Path, part: str, format_1: bool = False) -> list[Path]:
    """Those whose names begin with the part's or, failing that, hold it as a word."""
    files = sorted(file for file in folder.iterdir() if file.is_file())
    found = [file for file in files if file.name.lower().startswith(_PREFIXES[part])]
    if format_1:
        return found
    if not found:
        found = [file for file in files if _part_in_name(file) == part]
    return [file for file in found if not _has_better_copy(file, found)]


def _part_in_name(file: Path) -> str | None:
    name = file.name.lower()
    if name.startswith((".", "~$")) or name.endswith(_NOT_DATA):
        return None
    for part, prefixes in _PREFIXES.items():
        if name.startswith(prefixes):
            return part
    for word in reversed(re.findall("[a-z]+", name)):
        for part, words in _WORDS.items():
            if word in words:
                return part
    return None


def _has_better_copy(file: Path, files: list[Path]) -> bool:
    """SNLI comes with each file twice: as JSON lines, and as a table."""
    if file.suffix not in _TABLE_SUFFIXES:
        return False
    better = _TABLE_SUFFIXES[: _TABLE_SUFFIXES.index(file.suffix)]
    return any(file.with_suffix(suffix) in files for suffix in better)


def copy_notes(file: Path) -> list[str]:
    """Of the copies that `data_files` left out in favour of this one."""
    if file.suffix not in _TABLE_SUFFIXES:
        return []
    others = [file.with_suffix(suffix) for suffix in _TABLE_SUFFIXES if suffix != file.suffix]
    return [
        f"{other.name} is taken for a copy of {file.name}, and is not read."
        for other in others
        if other.is_file()
    ]
