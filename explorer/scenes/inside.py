"""The Stack tab with one step opened up, beside a small picture of where that step is."""

from dataclasses import dataclass

from PySide6.QtCore import QRectF

from engine.analysis.workings import Opened
from explorer.scenes.ink import Ink
from explorer.scenes.layout import columns
from explorer.scenes.sequence import SequenceScene
from explorer.scenes.stack import StackScene
from explorer.scenes.timeline import step_at
from explorer.scenes.working import paint_opened


@dataclass
class InsideScene:
    scene: StackScene | SequenceScene
    playhead: float  # unlike the scene's, it may go on into the verdict
    unit: int | None

    def __post_init__(self) -> None:
        self.step = step_at(self.playhead)
        self.phase = self.playhead - self.step
        self.is_verdict = self.step == self.scene.picture.positions
        if self.scene.lit is not None and not self.is_verdict:
            self.step, self.phase = self.scene.lit, 1.0

    @property
    def opened(self) -> Opened | None:
        if self.is_verdict:
            return self.scene.picture.verdict
        return self.scene.picture.opened(self.step) if self.step >= 0 else None

    def __call__(self, ink: Ink, area: QRectF) -> None:
        overview, card = columns(area, area.width() * (0.3 if area.width() > 1100 else 0.22), 0)
        self.scene.overview(ink, overview)
        ink.panel("inside", card, self._inside)

    def _inside(self, ink: Ink, card: QRectF) -> None:
        if self.step < 0:
            ink.advice(ink.card(card, "Inside"), "Step on, or point at a step on the left.")
        elif self.is_verdict and self.opened is None:
            ink.note(ink.card(card, "Inside"), "Working…")
        else:
            paint_opened(ink, card, self.opened, self.unit, self.phase)
