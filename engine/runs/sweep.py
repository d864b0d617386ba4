"""Several runs from one request: one for each preset, seed and combination of settings."""

import itertools
import math
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from engine import paths
from engine.data.snapshot import Snapshot
from engine.errors import DamagedFile, InputError, option, quoted
from engine.models.presets import all_settings
from engine.runs.code import ENCODER, NO_CODE, Code
from engine.runs.config import Config, differences
from engine.runs.encoder_settings import defaults_of
from engine.runs.folder import Run, runs_in
from engine.runs.request import configure, unused_settings

MAX_RUNS = 500
# At these values they are left out of a folder's digest, so that older sweeps are found again.
_LATER_SETTINGS = dict(
    brackets=False, starts=1, good_enough=0.99, balance=0, centring=0, extra_pairs=0
)


def read_seeds(text: str) -> list[int]:
    """Read text such as 0-4 or 0,1,2. Each seed comes once, in the order given."""
    seeds: dict[int, None] = {}
    for part in re.split(r"[,;\s]+", text.strip() or "0"):
        if not (match := re.fullmatch(r"\+?(\d{1,40})(?:[-–](\d{1,40}))?", part)):
            raise InputError(
                "a seed is a whole number from 0 up, and several are written 0-4 or 0,1,2; "
                f"not {quoted(part)}"
            )
        first = int(match[1])
        last = int(match[2] or first)
        count = last - first + 1
        if count < 1 or len(seeds) + count > MAX_RUNS:
            raise InputError(f"give from 1 to {MAX_RUNS} seeds")
        seeds |= dict.fromkeys(range(first, last + 1))
    return list(seeds)


def values_of(key: str, given: Any) -> list[Any]:
    """Read a list, text such as 0.01,0.003, or one value."""
    setting = all_settings().get(key)
    if isinstance(given, str) and not (setting and setting.is_text):
        values = [value.strip() for value in given.rstrip(", ").split(",")]
        if any(re.match(r"0\d", value) for value in values[1:]):  # as in 0,01 or 1,000
            raise InputError(f"{key}={given} reads as several values; write 0.01 or 1000")
        return values
    if isinstance(given, Iterable) and not isinstance(given, str):
        if not (values := list(given)):
            raise InputError(f"the list for {key} is empty")
        return values
    return [given]


def model_names(presets: Sequence[str], code: Code) -> list[str]:
    """`own` stands for all of a person's encoders, if they have names or are several."""
    has_name = any(hasattr(each.value, "name") for each in code.encoders.values())
    if len(code.encoders) > 1 or has_name:
        return [name for each in presets for name in (code.encoders if each == "own" else [each])]
    return list(presets)


def configure_all(
    presets: Sequence[str],
    task: str,
    seeds: Sequence[int | None],
    changes: Mapping[str, Any],
    data: Path | None = None,
    code: Code = NO_CODE,
    **options: Any,
) -> list[Config]:
    """List the runs seed by seed, so that a sweep that is cut short has something of every kind.

    A run takes only the settings that apply to it. One that applies to no run is an error.
    """
    presets = model_names(presets, code)
    values = [values_of(key, given) for key, given in changes.items()]
    count = len(presets) * len(seeds) * math.prod(map(len, values))
    if count > MAX_RUNS:
        raise InputError(f"that is {count:,} runs, and the limit is {MAX_RUNS}")
    configs: dict[str, Config] = {}  # by command: a setting of one preset does not repeat another
    unused_by_run = []
    for seed, preset, *chosen in itertools.product(seeds, presets, *values):
        settings = dict(zip(changes, chosen, strict=True))
        config = configure(preset, task, settings, data, code, seed=seed, **options)
        if unused := unused_settings(config, settings):
            used = {key: value for key, value in settings.items() if key not in unused}
            config = configure(preset, task, used, data, code, seed=seed, **options)
        configs[config.command] = config
        unused_by_run.append(unused)
    for key in changes:
        if all(key in unused for unused in unused_by_run):
            what = " or ".join(dict.fromkeys(unused[key] for unused in unused_by_run))
            raise InputError(f"the setting {key} does not apply to {what}")
    return list(configs.values())


def with_checksums(sweep: Sequence[Config], snapshot: Snapshot) -> list[Config]:
    """Record the data as it is now, so that a run that starts later cannot be given other data."""
    first = sweep[0]
    if first.data is None or len(sweep) == 1:
        return list(sweep)
    source = first.source(Path(first.data), is_training_data=True, snapshot=snapshot)
    checksum = source.checksum()
    for file in source.files("test"):
        with suppress(InputError):  # the test will say what is wrong with it
            snapshot.file(file, source.options)
    return [config.changed(file_checksum=checksum) for config in sweep]


def differing_settings(config: Config, sweep: Sequence[Config]) -> list[str]:
    """Write, as in lr=0.01, the settings that differ among the runs of its preset."""
    others = [other.all_settings() for other in sweep if other.model_name == config.model_name]
    return [
        f"{key}={Path(value).stem if isinstance(value, str) else value}"
        for key, value in config.all_settings().items()
        if any(other[key] != value for other in others)
    ]


def _folder(config: Config, sweep: Sequence[Config], out: Path | None) -> Path:
    """Name the same folder each time, so that the same command finds its runs again."""
    parts = differing_settings(config, sweep)
    if any(other.seed != config.seed for other in sweep):
        parts.append(f"seed={config.seed}")
    if out is None or any(other.model_name != config.model_name for other in sweep):
        parts.insert(0, config.model_name)
    if out is not None:
        return out / "_".join(parts)
    task = [] if config.task == "logic" else [config.task]
    chosen = config.choices()
    for name, default in (_LATER_SETTINGS | _encoder_defaults(config)).items():
        if name in chosen and chosen[name] == default:
            del chosen[name]
    digest = zlib.crc32(repr(chosen).encode()) % 16**6  # keeps other sweeps' runs apart
    return paths.runs_folder() / "_".join([*task, *parts, f"{digest:06x}"])


def _encoder_defaults(config: Config) -> dict[str, Any]:
    origin = config.origin(ENCODER)
    return defaults_of(origin.value) if origin and origin.is_open else {}


def _readable(runs: Iterable[Run]) -> dict[Run, Config]:
    """Read their configs. A damaged one is left for its trainer to report."""
    configs = {}
    for run in runs:
        with suppress(DamagedFile):
            config = run.config()  # an older run had its encoder's defaults without saying so
            arguments = config.encoder_settings or _encoder_defaults(config)
            configs[run] = config.changed(encoder_settings=arguments)
    return configs


def _unnamed(config: Config) -> Config:
    """An encoder is known by its code, whether it was asked for by name or as `own`."""
    return config.changed(encoder="")


def find_or_create(sweep: Sequence[Config], out: Path | None) -> list[Run]:
    """All the folders are made at once, so that `--resume` knows the whole sweep."""
    if out and (out.is_file() or Run(out).config_file.exists()):
        raise InputError(f"{out} is a file or a single run; choose another {option('out')}")
    # A sweep that has been widened names its runs differently, but need not train them again.
    stored = _readable(runs_in(out) if out else [])
    earlier = {repr(_unnamed(config).choices()): run for run, config in stored.items()}
    runs = [
        earlier.get(repr(_unnamed(config).choices())) or Run(_folder(config, sweep, out).resolve())
        for config in sweep
    ]
    if len(set(runs)) < len(runs):
        raise InputError("two runs would have the same name; give their files different names")
    stored = _readable(runs)
    for run, config in zip(runs, sweep, strict=True):
        if run in stored and (found := differences(_unnamed(stored[run]), _unnamed(config))):
            raise InputError(
                f"{run.path} was set up with another {next(iter(found))}; "
                f"choose another {option('out')}, or go on as it was with {option('resume')}"
            )
    for run, config in zip(runs, sweep, strict=True):
        if not run.config_file.exists():
            Run.create(config, run.path)
    return runs
