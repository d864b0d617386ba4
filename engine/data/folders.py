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
_NOT_DATA = (".py", ".ipynb", ".sh", ".log", ".png", ".pdf")
# These count only at the start of a name: train.md may be running text, and train.gz should be
# refused as an archive, not passed over.
_SELDOM_DATA = (".md", ".zip", ".gz")


def data_files(folder: Path, part: str, format_1: bool = False) -> list[Path]:
    """Those whose names begin with the part's or, failing that, hold it as a word."""
    files = sorted(file for file in folder.iterdir() if file.is_file())
    found = [file for file in files if file.name.lower().startswith(_PREFIXES[part])]
    if format_1:
        return found
    found = [file for file in found if not file.name.lower().endswith(_NOT_DATA)]
    if not found:
        found = [file for file in files if _part_in_name(file) == part]
    return [file for file in found if not _has_better_copy(file, found)]


def _part_in_name(file: Path) -> str | None:
    name = file.name.lower()
    if name.startswith((".", "~$")) or name.endswith(_NOT_DATA + _SELDOM_DATA):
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
    return file.suffix == ".txt" and file.with_suffix(".jsonl") in files


def copy_notes(file: Path) -> list[str]:
    """Of the copy that `data_files` left out in favour of this one."""
    copy = file.with_suffix(".txt")
    if file.suffix != ".jsonl" or not copy.is_file():
        return []
    return [f"{copy.name} is taken for a copy of {file.name}, and is not read."]
