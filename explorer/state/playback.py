"""The playhead: a position between 0 and the number of steps. 2.5 is half way through the third."""

import math

from PySide6.QtCore import QElapsedTimer, QObject, Qt, QTimer, Signal

_STEPS_A_SECOND = 1.1
_SINGLE_STEP_SPEED_UP = 2.0


class Playhead(QObject):
    moved = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.steps = 0
        self.position = 0.0
        self.target = 0.0  # where it is gliding to
        self.playing = False
        self.speed = 1.0
        self._clock = QElapsedTimer()
        self._timer = QTimer(self, interval=16, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance)

    @property
    def moving(self) -> bool:
        return self._timer.isActive()

    @property
    def current(self) -> int:
        """The step under way, or the last one done; -1 at the start."""
        return math.ceil(self.position) - 1

    def reset(self, steps: int, position: float) -> None:
        self.steps = steps
        self.seek(position)

    def seek(self, position: float) -> None:
        self.position = self.target = min(max(position, 0), self.steps)
        self.playing = False
        self._timer.stop()
        self.moved.emit()

    def toggle(self) -> None:
        if self.playing:
            return self.seek(self.position)
        self.play_to(self.steps)

    def play_to(self, end: float) -> None:
        if self.position >= end:
            self.position = 0
        self._glide(end, playing=True)

    def step(self, direction: int) -> None:
        """Glide one step on (1) or back (-1). A step that is still gliding is finished at once."""
        if not self.playing:
            self.position = self.target
        nearest = math.floor(self.position) if direction > 0 else math.ceil(self.position)
        self._glide(min(max(nearest + direction, 0), self.steps), playing=False)

    def _glide(self, target: float, playing: bool) -> None:
        self.target = target
        self.playing = playing
        self._clock.start()
        self._timer.start()
        self.moved.emit()

    def _advance(self) -> None:
        seconds = self._clock.restart() / 1000
        stride = seconds * _STEPS_A_SECOND * self.speed
        if not self.playing:
            stride *= _SINGLE_STEP_SPEED_UP
        remaining = self.target - self.position
        if abs(remaining) <= stride:
            return self.seek(self.target)
        self.position += math.copysign(stride, remaining)
        self.moved.emit()
