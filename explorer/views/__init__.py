"""The table of views. It serves the window, `treelens render` and `explorer.figure`.

A view is a file or a folder here that defines `VIEW`, and its name in `NAMES`. In a folder,
`__init__.py` works out the picture, `scene.py` paints it and holds the help text of its panels,
and `tab.py` has the controls. A view loads on first use, since it needs Qt and the command line
does not, and its `tab.py` loads only in the window.

A *form* is a view with no tab of its own. A button on another view's tab shows it, and in Python a
keyword of that view does, as in `figure(trace, "attention", block=True)`.
"""

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from engine.errors import InputError

if TYPE_CHECKING:
    from engine.inference.model import Model
    from explorer.views.base import View

NAMES = ("stack", "batch", "attention", "gradients", "why", "meanings")
_FORMS = {"attention": ("block", "writing")}


def get_view(name: str) -> "View":
    if name not in NAMES:
        raise InputError(f"there is no view {name!r}; the views are {', '.join(NAMES)}")
    return importlib.import_module(f"explorer.views.{name}").VIEW


def forms_of(name: str) -> list["View"]:
    modules = (f"explorer.views.{form}" for form in _FORMS.get(name, ()))
    return [importlib.import_module(module).VIEW for module in modules]


def all_views() -> list["View"]:
    return [get_view(name) for name in NAMES]


def view_for(model: "Model", wished: Sequence["View"] = ()) -> "View | None":
    """Return the first wished view that suits the model, or else the first of all that does."""
    return next((view for view in (*wished, *all_views()) if view.suits(model)), None)
