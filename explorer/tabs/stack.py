"""The Stack tab. It shows a new model at once, and the probe's readings when they are ready."""

from engine.analysis.probe import can_probe, fit_probe, fitted_probe
from engine.inference.trained import Trained
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.views.base import View
from explorer.views.stack import StackOptions
from explorer.widgets.trace_tab import SteppedTab


class StackTab(SteppedTab):
    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self._fitting = Job(self)
        self._being_fitted: Trained | None = None

    def options(self, model: Trained) -> StackOptions:
        return StackOptions(probe=fitted_probe(model) is not None)

    def picture_changed(self, is_new_input: bool) -> None:
        super().picture_changed(is_new_input)
        if self.trace is None:
            return
        model = self.trace.model
        if can_probe(model) and self.picture.probe is None and model is not self._being_fitted:
            self._being_fitted = model
            self._fitting.start(lambda: fit_probe(model), lambda _: self._show_probe())

    def _show_probe(self) -> None:
        self._being_fitted = None
        self.refresh()
