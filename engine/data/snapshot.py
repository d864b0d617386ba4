"""Data as it was when it was first read."""

from pathlib import Path

from engine.data.files import DataFile, load_file
from engine.data.reading import ReadOptions


class Snapshot:
    """A run, or a sweep, reads through one of these, so that an edit cannot change its test."""

    def __init__(self) -> None:
        self._files: dict[tuple[Path, str | None, bool], DataFile] = {}
        self._folders: dict[Path, list[Path] | None] = {}

    def file(self, path: Path, options: ReadOptions) -> DataFile:
        key = path, options.encoding, options.follows_old_rules
        if key not in self._files:
            self._files[key] = load_file(path, options.encoding, options.follows_old_rules)
        return self._files[key]

    def folder(self, path: Path) -> list[Path] | None:
        """List a folder's files, but for hidden ones. Anything else gives None."""
        if path not in self._folders:
            self._folders[path] = _visible_files(path) if path.is_dir() else None
        return self._folders[path]


def _visible_files(folder: Path) -> list[Path]:
    files = sorted(filter(Path.is_file, folder.iterdir()))
    return [file for file in files if not file.name.startswith((".", "~$"))]
