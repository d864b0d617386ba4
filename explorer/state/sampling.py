"""How a language model's text is drawn, wherever the window shows some."""

from PySide6.QtCore import QObject, Signal


class Sampling(QObject):
    changed = Signal()
    temperature = 0.8
    seed = 0  # only "Sample again" changes it, so a new text shows what an edit did

    def choose(self, temperature: float, seed: int) -> None:
        if (temperature, seed) != (self.temperature, self.seed):
            self.temperature, self.seed = temperature, seed
            self.changed.emit()
