"""Which presets can learn a task, and the settings with which each starts on it."""

from pathlib import Path

from engine.errors import InputError
from engine.models.preset import Preset
from engine.models.presets import PRESETS
from engine.models.settings import Settings
from engine.tasks.base import Task


def _can_learn(preset: Preset, task: Task) -> bool:
    if task.objective.causal and not preset.can_be_causal:
        return False
    if not preset.can_write if task.objective.writes else preset.only_writes:
        return False
    if preset.needs_truth_tables and not task.table_variables:
        return False
    if preset.tasks:  # it is made for those alone
        return task.name in preset.tasks
    return task.suits_any_preset


def presets_for(task: Task) -> dict[str, Preset]:
    """List the presets that can learn a task, with its first choice first."""
    suitable = {name: preset for name, preset in PRESETS.items() if _can_learn(preset, task)}
    return {task.first_preset: suitable[task.first_preset], **suitable}


def find_preset(name: str, task: Task) -> Preset:
    presets = presets_for(task)
    if name not in presets:
        raise InputError(f"{task.name} has no preset {name!r}; choose from {', '.join(presets)}")
    return presets[name]


def default_settings(preset: str, task: Task, data: Path | None) -> Settings:
    defaults = find_preset(preset, task).defaults(task.recipe or task.name, data is None)
    return defaults.changed(task.settings)
