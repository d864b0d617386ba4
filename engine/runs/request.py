"""From what a person asks for to a checked config, and the command that would make it."""

import dataclasses
import numbers
import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

from engine import paths
from engine.data.labels import labels_of
from engine.data.reading import ReadOptions
from engine.errors import InputError, option, quoted
from engine.models.presets import PRESETS, all_settings
from engine.runs.code import CELL, ENCODER, NO_CODE, TASK, Code
from engine.runs.config import Config
from engine.runs.encoder_settings import defaults_of, encoder_settings
from engine.runs.task_presets import default_settings, find_preset, presets_for
from engine.tasks import get_task
from engine.tasks.sources import Source

_GENERATOR_SETTINGS = ("examples", "wide", "extra_pairs")
_USER_DATA_SETTINGS = ("categories", "numeric", "vectors")
_BUILT_IN_CELL_SETTINGS = ("forget_bias",)


def configure(
    preset: str,
    task: str = "logic",
    changes: Mapping[str, Any] | None = None,
    data: Path | None = None,
    code: Code = NO_CODE,
    **options: Any,
) -> Config:
    """`changes` are settings. `options` are `Config`'s own fields, where None means the default."""
    changes = changes or {}
    default = default_config(preset, task, code, data)
    known = {*all_settings()}.union(*(defaults_of(each.value) for each in code.encoders.values()))
    of_task = f" in the `settings` of the task {task}"
    task_settings = default.find_task().settings
    _check_names(task_settings, known, default, of_task)
    _check_names(changes, known, default)
    if data is not None and not data.exists():
        raise InputError(f"{data}: there is no such file or folder")
    if data is None and default.find_task().generator is None:
        raise InputError(f"the {task} task needs data: give {option('data', 'PATH')}")
    options = {name: value for name, value in options.items() if value is not None}
    for name in options.keys() & {"seed", "max_size", "max_depth"}:
        if not isinstance(options[name], numbers.Integral):
            raise InputError(f"{name} must be a whole number from 0 up, not {options[name]!r}")
        options[name] = int(options[name])
    depth = options.get("max_depth") if default.find_task().size_is_depth else None
    if depth is not None and options.setdefault("max_size", depth) != depth:
        raise InputError(f"a size of {task} is a depth, so give {option('max_depth')} alone")
    settings = default.settings.changed(changes)
    if settings.vectors:
        vectors = Path(os.path.expanduser(settings.vectors))  # noqa: PTH111
        if not vectors.is_file():
            raise InputError(f"{vectors}: there is no such file")
        settings = settings.changed({"vectors": vectors.resolve()})
    config = default.changed(
        settings=settings,
        encoder_settings=encoder_settings(default.user_part(ENCODER), {**task_settings, **changes}),
        data=str(data.resolve()) if data else None,
        **options,
    )
    config.check()
    if config.needs_torch and config.backend == "numpy":
        raise InputError(
            f"a torch.nn.Module trains on torch, so it cannot have {option('backend', 'numpy')}"
        )
    return config.changed(command=_command(config, default, data, code))


def _check_names(keys: Iterable[str], known: Set[str], default: Config, where: str = "") -> None:
    """A setting of another preset is passed over, so one of no preset has to be refused here."""
    for key in keys:
        if key not in known:
            choices = ", ".join(default.all_settings())
            raise InputError(f"unknown setting {quoted(str(key))}{where}; choose from {choices}")


def usual_task(preset: str, data: Path | None, code: Code, options: ReadOptions) -> str:
    """Choose the task to train on when none is named."""
    if code.task:
        return code.task.name
    if preset in PRESETS and PRESETS[preset].only_writes:
        return "sequences" if data else "scan"
    tasks = PRESETS[preset].tasks if preset in PRESETS else ()
    if not tasks:
        return "logic"
    if len(tasks) == 1 or data is None or not data.exists():
        return tasks[0]

    # The preset is made for several. Its last takes any labels, and the others only their own.
    *with_fixed_labels, general = tasks
    source = Source(get_task(general), data, options=dataclasses.replace(options, max_rows=500))
    if files := source.files("train"):
        reading = source.read_file(files[0])
        labels = labels_of(reading.examples)
        for name in with_fixed_labels:
            if labels == set(get_task(name).labels):
                return name
    return general


def default_config(name: str, task_name: str, code: Code, data: Path | None) -> Config:
    """It takes those parts of the code that it has a place for."""
    task = code.find_task(task_name)
    encoder = name if name in code.encoders else ""
    if encoder:
        name, code = "own", code.with_encoder(encoder)
    elif code.encoders and name not in PRESETS:
        choices = ", ".join([*code.encoders, *presets_for(task)])
        raise InputError(f"there is no model {quoted(name)}; choose from {choices}")
    preset = find_preset(name, task)
    has_place = {
        TASK: task is code.task,
        CELL: preset.takes_user_cell,
        ENCODER: preset.needs_user_encoder,
    }
    origins = tuple(origin for part, origin in code.parts.items() if has_place[part])
    kind = code.parts[ENCODER].value if has_place[ENCODER] and ENCODER in code.parts else None
    return Config(
        name,
        task_name,
        default_settings(name, task, data),
        max_size=task.benchmark.max_size,
        split_seed=0,  # so that all the runs of a study are tested on the same rows
        code=origins,
        encoder=encoder,
        encoder_settings=encoder_settings(kind, task.settings),
        writes=task.objective.writes,
    )


def check_used(code: Code, configs: Sequence[Config]) -> None:
    """A file that none of the runs takes anything from was named by mistake."""
    used = {origin.digest for config in configs for origin in config.code}
    takers = [name for name, preset in PRESETS.items() if preset.takes_user_cell]
    advice = {
        TASK: f"{option('task')} with its name",
        CELL: f"one of {', '.join(takers)}",
        ENCODER: option("model", "own"),
    }
    for origin in (*code.parts.values(), *code.encoders.values()):
        if origin.digest not in used:
            raise InputError(f"the {origin.part} of {origin.file} needs {advice[origin.part]}")


def _command(config: Config, default: Config, data: Path | None, code: Code) -> str:
    """It names only what differs from the defaults."""
    words = ["treelens", "train", "--model", config.model_name]
    if config.task != "logic":
        words += ["--task", config.task]
    if data:
        words += ["--data", str(data)]
    for file in code.files_for(config.code):
        words += ["--code", str(file)]
    splitting = "max_size", "max_depth", "split", "hold_out"
    for name in ("label_column", "encoding", "seed", *splitting, "backend", "device"):
        value = getattr(config, name)
        if value != getattr(default, name):
            words += [f"--{name.replace('_', '-')}", str(value)]
    defaults = default.all_settings()
    for name, value in config.all_settings().items():
        if value != defaults[name]:
            words += _assignment(name, value)
    return command_line(words)


def _assignment(name: str, value: object) -> list[str]:
    return ["--steps", str(value)] if name == "steps" else ["--set", f"{name}={value}"]


def command_to_repeat(config: Config) -> str:
    """Give a run's command as typed here, with any setting whose default has changed since."""
    data = Path(config.data) if config.data else None
    defaults = default_settings(config.preset, config.find_task(), data).as_dict()
    named = re.findall(r"--(?:set \W?)?(\w+)", config.command)
    words = []
    for name, value in config.settings.as_dict().items():
        if value != defaults[name] and not (name in named or _ignored_by(config, name)):
            words += _assignment(name, value)
    command = config.command.replace("treelens", command_line([paths.program()]), 1)
    return f"{command} {command_line(words)}".strip()


def command_line(words: Sequence[str]) -> str:
    """Join and quote the words, so that they can be pasted into this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def unused_settings(config: Config, keys: Iterable[str]) -> dict[str, str]:
    """Return the settings that have no effect on the run, each with what it does not apply to."""
    return {key: what for key in keys if (what := _ignored_by(config, key))}


def _ignored_by(config: Config, key: str) -> str | None:
    task = config.find_task()
    if key in config.encoder_settings:
        return None
    if key not in PRESETS[config.preset].settings.described():
        return config.model_name
    if key in config.settings.unused:
        return f"{config.preset} with these other settings"
    if key in _GENERATOR_SETTINGS and config.data:
        return "data from files"
    if key in _BUILT_IN_CELL_SETTINGS and config.cell:
        return "your own cell"
    if key in _USER_DATA_SETTINGS and not task.has_user_labels:
        return f"the {task.name} task"
    if key in ("categories", "vectors") and PRESETS[config.preset].reads_any_word:
        return config.preset
    if key == "binds" and task.notation.with_tighter("or") is task.notation:
        return f"the {task.name} task"
    if key == "balance" and not config.settings.curriculum:
        return "a run without a curriculum"
    if key == "good_enough" and config.settings.starts == 1:
        return "a run with one start"
    if key == "brackets" and not config.may_choose_brackets:
        return f"{config.preset} on the {task.name} task, which reads {config.reads}"
    if key == "categories" and config.reads_as_written:
        return f"{config.preset} without brackets=true"
    if key in task.objective.unused_settings:
        return f"the {task.name} task"
    if task.generator and key in task.generator.unused_settings:
        return f"the {task.name} task"
    return None
