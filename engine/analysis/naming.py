"""What the curves of a comparison are called, by default and at a person's wish."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.errors import InputError, quoted
from engine.runs.code import ENCODER

if TYPE_CHECKING:
    from engine.analysis.comparison import Curve, TestedRun


def spelt(value: Any) -> str:
    """Write a setting's value as `--set` takes it."""
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def assignments(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={spelt(value)}" for key, value in settings.items())


def model_names(runs: Mapping[str, TestedRun]) -> dict[str, str]:
    """Name each run's model. Several that were each trained as `own` go by their files."""
    origins = {key: run.config.origin(ENCODER) for key, run in runs.items()}
    files = {key: Path(each.file).stem for key, each in origins.items() if each}
    are_several = len(set(files.values())) > 1
    return {
        key: run.config.encoder or (files.get(key) if are_several else "") or run.config.preset
        for key, run in runs.items()
    }


def named(found: Sequence[Curve], folders: Mapping[TestedRun, Path]) -> list[Curve]:
    """Give each curve names that no other has. One of a single run goes by its folder."""

    def different(name: Callable[[Curve], str]) -> list[str]:
        names = [
            folders[c.runs[0]].name if len(c.runs) == 1 and folders else name(c) for c in found
        ]
        if folders:  # two sweeps each have a run called seed=0
            names = [
                f"{folders[curve.runs[0]].parent.name}/{name}" if names.count(name) > 1 else name
                for name, curve in zip(names, found, strict=True)
            ]
        return [
            f"{name}, no. {names[: number + 1].count(name)}" if names.count(name) > 1 else name
            for number, name in enumerate(names)
        ]

    names = different(lambda curve: _name(curve, _seeds(curve)))
    shorts = different(_name)
    return [
        curve._replace(
            name=name,
            short=short,
            model=curve.model if curve.varied else short,
        )
        for curve, name, short in zip(found, names, shorts, strict=True)
    ]


def _seeds(curve: Curve) -> str:
    seeds = len(curve.seeds)
    if seeds < len(curve.runs):
        return f"{len(curve.runs)} runs that repeat a seed"
    return f"{seeds} seeds" if seeds > 1 else ""


def _name(curve: Curve, more: str = "") -> str:
    config = curve.config
    cell = "" if "code" in curve.varied else config.cell
    details = [cell, assignments(curve.varied), more]
    inside = ", ".join(filter(None, details))
    return f"{curve.model} ({inside})" if inside else curve.model


def renamed(found: Sequence[Curve], new_names: Sequence[str]) -> list[Curve]:
    """Give curves, or all those of a model, other names. Each is given as OLD=NEW."""
    known = dict.fromkeys(name for c in found for name in (c.model, c.short, c.name))
    new = {}
    for assignment in new_names:  # either name may hold a sign of its own, as lr=0.01 does
        old = max(
            (name for name in known if assignment.startswith(f"{name}=")), key=len, default=""
        )
        new[old] = assignment[len(old) + 1 :].strip()
        if not old or not new[old]:
            names = ", ".join(dict.fromkeys(name for c in found for name in (c.model, c.short)))
            raise InputError(
                f"{quoted(assignment)} is not a model's name, then = and its new name; "
                f"the names are: {names}"
            )

    def with_new_name(curve: Curve) -> Curve:
        if name := new.get(curve.short) or new.get(curve.name):
            model = name if curve.model == curve.short else new.get(curve.model, curve.model)
            return curve._replace(name=name, short=name, model=model)
        if model := new.get(curve.model, ""):
            name = _name(curve._replace(model=model))
            return curve._replace(name=name, short=name, model=model)
        return curve

    result = list(map(with_new_name, found))
    if len({curve.short for curve in result}) < len(result):
        raise InputError("two models would have the same name")
    return result
