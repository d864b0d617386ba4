"""The settings that are open to a request as it stands, for a form to show."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.runs.code import Code
from engine.runs.config import Config
from engine.runs.encoder_settings import read_argument
from engine.runs.request import default_config, unused_settings
from engine.runs.sweep import MAX_RUNS, model_names, values_of


@dataclass
class OpenSetting:
    """A setting that has an effect on at least one of the models that are asked for."""

    name: str
    meaning: str
    choices: tuple[str, ...] = ()  # a number or a text has none
    is_users: bool = False  # an argument of a person's Encoder
    defaults: dict[str, Any] = field(default_factory=dict)  # by model
    readers: list[Callable[[str], Any]] = field(default_factory=list)  # a model has its own range

    def problem(self, text: str) -> str:
        """Say what is wrong with the text, which may list several values. Often it is nothing."""
        try:
            for read, value in itertools.product(self.readers, values_of(self.name, text)):
                read(value)
        except InputError as error:
            return str(error)
        return ""


def _variants(default: Config, typed: Mapping[str, str]) -> list[Config]:
    """Apply each combination of the typed values, but for those that cannot be read."""
    values = {}
    for name, setting in default.settings.described().items():
        if name in typed and not OpenSetting(name, "", readers=[setting.read]).problem(typed[name]):
            values[name] = values_of(name, typed[name])
    return [
        default.changed(settings=default.settings.changed(dict(zip(values, chosen, strict=True))))
        for chosen in itertools.islice(itertools.product(*values.values()), MAX_RUNS)
    ]


def open_settings(
    presets: Sequence[str], task: str, typed: Mapping[str, str], data: Path | None, code: Code
) -> dict[str, OpenSetting]:
    """Find them by name. What is `typed` for one can open another, as `starts` does."""
    found: dict[str, OpenSetting] = {}
    for model in model_names(presets, code):
        config = default_config(model, task, code, data).changed(data=str(data) if data else None)
        variants = _variants(config, typed)
        for name, default in config.all_settings().items():
            if all(unused_settings(variant, [name]) for variant in variants):
                continue
            read: Callable[[str], Any]
            if name in config.encoder_settings:
                choices = ("false", "true") if isinstance(default, bool) else ()
                new = OpenSetting(name, "An argument of your Encoder", choices, is_users=True)
                read = partial(read_argument, name, default=default)
            else:
                setting = config.settings.described()[name]
                new, read = OpenSetting(name, setting.meaning, tuple(setting.choices)), setting.read
            entry = found.setdefault(name, new)
            entry.defaults[model] = default
            entry.readers.append(read)
    return found
