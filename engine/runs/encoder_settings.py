"""The keyword arguments of a person's `Encoder` are settings, which `--set` changes."""

import inspect
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from engine.errors import InputError, quoted
from engine.models.own import UserSettings
from engine.runs.config import Config

Value = bool | int | float | str | None
# These mean something else to a run, so an argument of such a name keeps its default.
_OPTIONS = {*Config.__struct_fields__, "model", "out", "jobs", "resume", "set"}


def defaults_of(encoder: Any) -> dict[str, Value]:
    """Give the defaults of those arguments that are settings."""
    taken = {*_OPTIONS, *UserSettings.described()}
    return {name: value for name, value in _arguments(encoder).items() if name not in taken}


def clash_notes(encoder: Any) -> list[str]:
    """Tell of each argument that `--set` cannot reach."""
    return [
        f"Warning: the Encoder's argument {name} stays {value!r}, since a run has its own use "
        "for that name. Rename the argument to make it a setting."
        for name, value in _arguments(encoder).items()
        if name not in defaults_of(encoder)
    ]


def _arguments(encoder: Any) -> dict[str, Value]:
    """Find the arguments, after `vocabulary_size` and `width`, whose defaults are plain values."""
    arguments = list(inspect.signature(encoder.__init__).parameters.values())[3:]  # after self too
    return {
        argument.name: argument.default
        for argument in arguments
        if argument.kind != argument.POSITIONAL_ONLY
        and type(argument.default) in (bool, int, float, str, type(None))
        and not (isinstance(argument.default, float) and not math.isfinite(argument.default))
    }


def _literal(text: str) -> Value:
    words: dict[str, Value] = {"true": True, "false": False, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    for kind in (int, float):
        with suppress(ValueError):
            if math.isfinite(number := kind(text)):
                return number
    return text


def read_argument(name: str, given: Any, default: Value) -> Value:
    """Read a value, which may be given as text, as one of the same kind as the default."""
    text = str(given).strip()
    if isinstance(default, str):
        return text
    value = _literal(text)
    if isinstance(default, bool) and not isinstance(value, bool):
        raise InputError(f"{name} must be one of false, true, not {quoted(text)}")
    if default is None or isinstance(default, bool):
        return value
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"{name} must be a number, not {quoted(text)}")
    return float(value) if isinstance(default, float) else value  # dropout=0 may become 0.1


def encoder_settings(encoder: Any, changes: Mapping[str, Any]) -> dict[str, Value]:
    """Return the defaults of an encoder, if there is one, with those changes that are its own."""
    return {
        name: read_argument(name, changes[name], default) if name in changes else default
        for name, default in (defaults_of(encoder) if encoder else {}).items()
    }
