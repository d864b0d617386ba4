"""A run's checkpoints on a slider, with a button that plays them one after another."""

from PySide6.QtCore import QSignalBlocker, QTimer, Signal
from PySide6.QtWidgets import QWidget

from engine.inference.model import Model
from explorer.state.document import Document
from explorer.widgets.controls import button, label, row, slider
from explorer.widgets.icons import play_or_pause

_MILLISECONDS_EACH = 700


class Checkpoints(QWidget):
    """At the last checkpoint of a run that is still training, playing waits for the next."""

    started = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.model: Model | None = None
        self._steps: list[int] = []
        self._timer = QTimer(self, interval=_MILLISECONDS_EACH)

        self.step = label()
        self.play = button("", "Play the training, checkpoint by checkpoint", self._toggle)
        self.slider = slider("Replay this input through the run's checkpoints", 0, 0, 140)
        self.setLayout(row(self.step, self.play, self.slider))
        self._restyle()

        self.slider.valueChanged.connect(self._open)
        self.slider.sliderPressed.connect(self._pause)
        self._timer.timeout.connect(self._advance)
        document.look_changed.connect(self._restyle)
        document.picture_wanted.connect(self._follow_if_live)

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    def show_model(self, model: Model | None) -> None:
        if model is None or self.model is None or model.run != self.model.run:
            self._pause()
        self.model = model
        self._steps = model.run.checkpoints() if model else []
        self.setVisible(len(self._steps) > 1 or self.is_playing)
        if model is None or model.step not in self._steps:
            return
        self.step.setText(f"step {model.step:,}" if model.step else "untrained")
        if not self.slider.isSliderDown():
            with QSignalBlocker(self.slider):
                self.slider.setMaximum(len(self._steps) - 1)
                self.slider.setValue(self._steps.index(model.step))

    def _open(self, index: int) -> None:
        if self.model and index < len(self._steps):
            self.document.open_run(self.model.run, self._steps[index])

    def _toggle(self) -> None:
        if self.is_playing:
            return self._pause()
        self.slider.setValue(0)
        self._start()

    def _follow_if_live(self, model: Model) -> None:
        if model.run.is_running():
            self.show_model(model)
            self._start()

    def _start(self) -> None:
        self._timer.start()
        self.setVisible(True)
        self._restyle()
        self.started.emit()

    def _pause(self) -> None:
        if self.is_playing:
            self._timer.stop()
            self._restyle()

    def _advance(self) -> None:
        assert self.model
        run = self.model.run
        is_running = run.is_running()  # asked first, so that its very last checkpoint is seen
        later = [step for step in run.checkpoints() if step > self.model.step]
        if later:
            self.document.open_run(run, later[0])
        elif not is_running:
            self._pause()

    def _restyle(self) -> None:
        self.play.setIcon(play_or_pause(self.document.theme.text, self.is_playing))
        self.play.setFixedSize(round(30 * self.document.scale), round(28 * self.document.scale))
