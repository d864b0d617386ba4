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


def by_part(
    files: list[Path], is_text: bool = False, by_prefix_alone: bool = False
) -> dict[str, list[Path]]:
    """Sort a folder's files into the three parts. Running text needs no special names."""
    found = {part: data_files(files, part, by_prefix_alone) for part in PARTS}
    if is_text and not any(found.values()):
        found["train"] = [file for file in files if file.suffix.lower() == ".txt"]
    return found


def data_files(files: list[Path], part: str, by_prefix_alone: bool = False) -> list[Path]:
    """Choose those whose names begin with the part's or, failing that, hold it as a word."""
    files = [file for file in files if not file.name.lower().endswith(_NOT_DATA)]
    found = [file for file in files if file.name.lower().startswith(_PREFIXES[part])]
    if by_prefix_alone:
        return found
    if not found:
        found = [file for file in files if _part_in_name(file) == part]
    return [file for file in found if not _has_better_copy(file, found)]


def _part_in_name(file: Path) -> str | None:
    name = file.name.lower()
    if name.endswith(_SELDOM_DATA):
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
