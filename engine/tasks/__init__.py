"""The tasks. A module here that defines `TASK` is one; nothing else needs to know of it."""

import importlib
import pkgutil
from functools import cache

from engine.errors import InputError, option
from engine.tasks.base import Task


@cache
def all_tasks() -> dict[str, Task]:
    """Collect the tasks by name, with logic first."""
    tasks = []
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, "TASK"):
            tasks.append(module.TASK)
    tasks.sort(key=lambda task: task.name != "logic")
    return {task.name: task for task in tasks}


def get_task(name: str) -> Task:
    if name not in all_tasks():
        raise InputError(
            f"unknown task {name!r}; choose from {', '.join(all_tasks())}, or give {option('code')}"
        )
    return all_tasks()[name]
