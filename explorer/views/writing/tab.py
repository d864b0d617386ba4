"""The controls of writing, on the Attention tab."""

from typing import Any

from engine.inference.model import Model
from explorer.state.document import Document
from explorer.ui.controls import WrappingRow, row
from explorer.ui.sampling import SamplingControls
from explorer.views.base import View
from explorer.views.stepped_tab import SteppedTab
from explorer.views.writing import WritingOptions


class WritingTab(SteppedTab):
    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self.form_slot = row()
        self.sampling = SamplingControls(document.sampling)
        self.rows.insertWidget(0, WrappingRow([self.form_slot], [self.sampling]))
        document.sampling.changed.connect(self.refresh)

    def options(self, model: Model) -> WritingOptions:
        return WritingOptions(self.document.sampling.temperature, self.document.sampling.seed)

    def act(self, name: str, *arguments: Any) -> None:
        if name == "seek":
            self.playhead.seek(*arguments)


TAB = WritingTab
