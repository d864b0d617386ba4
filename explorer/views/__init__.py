"""The table of views. It serves the window, `treelens render` and `explorer.figure`.

A view is a module of this package with a `VIEW` in it, and its name in `NAMES`. The modules load
on first use, since they need Qt and the command line does not.
"""

import importlib
from typing import TYPE_CHECKING

from engine.errors import InputError

if TYPE_CHECKING:
    from explorer.views.base import View

NAMES = (
    "stack",
    "batch",
    "attention",
    "gradients",
    "why",
    "meanings",
)


def get_view(name: str) -> "View":
    if name not in NAMES:
        raise InputError(f"there is no view {name!r}; the views are {', '.join(NAMES)}")
    return importlib.import_module(f"explorer.views.{name}").VIEW


def all_views() -> list["View"]:
    return [get_view(name) for name in NAMES]
