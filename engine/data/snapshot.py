"""Data as it was when it was first read."""

import os
from pathlib import Path

import msgspec

from engine.data.files import DataFile, decode_file, read_bytes
from engine.data.reading import ReadOptions


class Snapshot:
    """A run, or a sweep, reads through one of these, so that an edit cannot change its test."""

    def __init__(self) -> None:
        self._bytes: dict[Path, bytes] = {}
        self._files: dict[tuple[Path, str | None, bool], DataFile] = {}
        self._folders: dict[Path, list[Path] | None] = {}

    def file(self, path: Path, options: ReadOptions) -> DataFile:
        key = path, options.encoding, options.follows_old_rules
        if path not in self._bytes:
            self._bytes[path] = read_bytes(path)
        if key not in self._files:
            self._files[key] = decode_file(
                path, self._bytes[path], options.encoding, options.follows_old_rules
            )
        return self._files[key]

    def folder(self, path: Path) -> list[Path] | None:
        """List a folder's files, but for hidden ones. Anything else gives None."""
        if path not in self._folders:
            self._folders[path] = visible_files(path) if path.is_dir() else None
        return self._folders[path]

    def to_bytes(self) -> bytes:
        """Pack what has been read, for another process."""
        return msgspec.msgpack.encode((self._bytes, self._folders), enc_hook=os.fsencode)

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Snapshot":
        snapshot = cls()
        snapshot._bytes, snapshot._folders = msgspec.msgpack.decode(
            packed,
            type=tuple[dict[Path, bytes], dict[Path, list[Path] | None]],
            dec_hook=lambda _, name: Path(os.fsdecode(name)),
        )
        return snapshot


def visible_files(folder: Path) -> list[Path]:
    """List a folder's files, without those that a system or an open workbook leaves there."""
    files = sorted(filter(Path.is_file, folder.iterdir()))
    return [file for file in files if not file.name.startswith((".", "~$"))]
