"""Bringing what an older run stored up to date, as it is read.

Such a run must still read its data, and find its split, as it did in training. So its config gets
a `Convention` here, which the readers ask through `is_old` and `has_quirk`.
"""

import re
from pathlib import Path
from typing import Any, get_args

import msgspec

from engine.data.reading import Quirk
from engine.runs import storage
from engine.runs.code import CELL, TASK
from engine.runs.config import FORMAT, Config
from engine.runs.task_presets import find_preset

# One explains a figure that no report gives, and the other what every report says anyway.
_OBSOLETE_NOTES = "Accuracy counts a score", "The model was given the bare words"


def current_notes(notes: list[str]) -> list[str]:
    """Leave out the notes of stored results that no longer apply."""
    return [note for note in notes if not note.startswith(_OBSOLETE_NOTES)]


def last_shared_size(notes: list[str]) -> int:
    """Find up to which size training may hold a test's examples; -1 if it holds none.

    Results of format 1 say this only in a note, and count those examples in their total.
    """
    found = re.search(r"may overlap it: .*? are within its (\d{1,9}) ", "\n".join(notes))
    return int(found[1]) if found else -1


def load_config(path: Path) -> Config:
    """Read a config of any released format, and check it.

    load_config(Path("runs/lstm/config.json")).preset  # 'lstm'
    """
    stored = storage.read_json(path, FORMAT)
    with storage.damage_in(path):
        config = msgspec.convert(_with_convention(_with_code(stored)), Config)
        task = config.find_task()
        # Format 1 lists the settings of every preset; those of the others are passed over.
        settings = msgspec.convert(stored["settings"], find_preset(config.preset, task).settings)
        config = config.changed(settings=settings)
        if "brackets" not in stored["settings"]:
            config = _with_brackets(config)
        if config.words and config.sides == 0 and not task.has("trees"):
            config = config.changed(sides=1)  # format 1 gave running text no sides
        config.check()
    return config


def _with_code(stored: dict[str, Any]) -> dict[str, Any]:
    """Turn `cell`, the name of a Cell's file, into an entry of `code`, in the command too."""
    fields = dict(stored)
    cell = fields.pop("cell", None)
    if cell and not fields.get("code"):
        fields["code"] = [{"part": CELL, "file": cell}]
    if cell and isinstance(fields.get("command"), str):
        fields["command"] = fields["command"].replace(" --cell ", " --code ")
    return fields


def _with_convention(stored: dict[str, Any]) -> dict[str, Any]:
    """Record the rules by which the run read its data. One that has not begun takes today's."""
    convention = stored.get("convention") or {}
    if not isinstance(convention, dict):
        return stored  # it is damaged, as converting it will say
    rules = 2 if convention else 1  # format 1 recorded no convention
    convention = {"rules": rules if stored.get("words") else FORMAT} | convention
    if convention["rules"] == 1:
        convention["quirks"] = get_args(Quirk)
    return stored | {"convention": convention}


def _with_brackets(config: Config) -> Config:
    """Give a sequence model the parse, as formats 1 and 2 did unless the model hid it."""
    is_hidden = config.preset in ("feedback", "learned-stack") and not config.origin(TASK)
    settings = config.settings.changed({"brackets": config.may_choose_brackets and not is_hidden})
    return config.changed(settings=settings, tree_order=True)
