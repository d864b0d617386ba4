"""The controls of writing, on the Attention tab."""

from typing import Any

from msgspec import structs

from engine.inference.model import Model
from explorer.state.document import Document
from explorer.state.stored import SavedState
from explorer.ui.controls import WrappingRow, button, label, row, slider
from explorer.views.attention.writing import WritingOptions
from explorer.views.base import View
from explorer.views.tab import SteppedTab


class WritingTab(SteppedTab):
    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self.form_slot = row()
        self._seed = 0
        tip = "Temperature, in tenths: a higher one takes more chances"
        self.temperature = slider(tip, low=1, high=20, width=120)
        self._temperature_name = label()
        self.again = button("Sample again", "Draw anew, by the same chances", self._sample_again)
        sampling = [self._temperature_name, self.temperature, self.again]
        self.rows.insertWidget(0, WrappingRow([self.form_slot], sampling))
        self.temperature.valueChanged.connect(self._change_temperature)
        self.temperature.setValue(round(10 * WritingOptions().temperature))

    def options(self, model: Model) -> WritingOptions:
        return WritingOptions(self.temperature.value() / 10, self._seed)

    def _change_temperature(self, tenths: int) -> None:
        self._temperature_name.setText(f"Temperature {tenths / 10:.1f}")
        self.refresh()

    def _sample_again(self) -> None:
        self._seed += 1
        self.refresh()

    def act(self, name: str, *arguments: Any) -> None:
        if name == "seek":
            self.playhead.seek(*arguments)

    def save_into(self, saved: SavedState) -> SavedState:
        temperature = self.temperature.value() / 10
        return structs.replace(super().save_into(saved), temperature=temperature, seed=self._seed)

    def restore(self, saved: SavedState) -> None:
        self._seed = max(0, saved.seed)
        if 0 < saved.temperature <= 2:
            self.temperature.setValue(round(10 * saved.temperature))
        super().restore(saved)


TAB = WritingTab
