"""The temperature, and the button that draws another text."""

from PySide6.QtWidgets import QWidget

from explorer.state.sampling import Sampling
from explorer.ui.controls import button, label, row, slider


class SamplingControls(QWidget):
    def __init__(self, sampling: Sampling) -> None:
        super().__init__()
        self.sampling = sampling
        self._name = label()
        tip = "Temperature: the higher it is, the more often an unlikely piece is picked"
        self.temperature = slider(tip, low=1, high=20, width=80)
        again = button(
            "Sample again",
            "Have the model write something else, at the same temperature",
            self._sample_again,
        )
        self.setLayout(row(self._name, self.temperature, again))
        self._show()
        self.temperature.valueChanged.connect(self._choose_temperature)
        sampling.changed.connect(self._show)

    def _show(self) -> None:
        self._name.setText(f"Temperature {self.sampling.temperature:.1f}")
        self.temperature.setValue(round(10 * self.sampling.temperature))

    def _choose_temperature(self, tenths: int) -> None:
        self.sampling.choose(tenths / 10, self.sampling.seed)

    def _sample_again(self) -> None:
        self.sampling.choose(self.sampling.temperature, self.sampling.seed + 1)
