"""Finding the tab that shows a view."""

import importlib.util

from explorer.state.document import Document
from explorer.views.base import SteppedView, View
from explorer.views.stepped_tab import SteppedTab
from explorer.views.tab import TraceTab


def tab_for(view: View, document: Document) -> TraceTab:
    """Make the view's tab: the `TAB` of the `tab.py` in its folder, or else a plain one."""
    module = importlib.import_module(type(view).__module__)
    is_folder = hasattr(module, "__path__")
    if is_folder and importlib.util.find_spec(f"{module.__name__}.tab"):
        return importlib.import_module(f"{module.__name__}.tab").TAB(document, view)
    plain = SteppedTab if isinstance(view, SteppedView) else TraceTab
    return plain(document, view)
