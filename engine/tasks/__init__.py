"""The tasks. A module here that defines `TASK` is one; nothing else needs to know of it."""

import importlib
import pkgutil
from functools import cache

from engine.errors import InputError
from engine.tasks.base import Task


@cache
def all_tasks() -> dict[str, Task]:
    modules = [
        importlib.import_module(m.name) for m in pkgutil.iter_modules(__path__, f"{__name__}.")
    ]
    found = [module.TASK for module in modules if hasattr(module, "TASK")]
    return {task.name: task for task in sorted(found, key=lambda task: task.name != "logic")}


def get_task(name: str) -> Task:
    if name not in all_tasks():
        raise InputError(
            f"unknown task {name!r}; choose from {', '.join(all_tasks())}, or give --code"
        )
    return all_tasks()[name]
