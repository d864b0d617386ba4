"""The Stack tab with one step opened up, beside a small picture of where that step is."""

from dataclasses import dataclass

from PySide6.QtCore import QRectF

from explorer.scenes.ink import Ink, columns
from explorer.scenes.sequence import SequenceScene
from explorer.scenes.stack import StackScene
from explorer.scenes.timeline import step_at
from explorer.scenes.working import paint_opened


@dataclass
class InsideScene:
    scene: StackScene | SequenceScene
    playhead: float  # unlike the scene's, it may go on into the verdict
    unit: int | None

    def __call__(self, ink: Ink, area: QRectF) -> None:
        picture = self.scene.picture
        overview, card = columns(area, area.width() * 0.3, 0)
        self.scene.overview(ink, overview)
        step = step_at(self.playhead)
        phase = self.playhead - step
        if step == picture.positions:
            if picture.verdict is None:
                return ink.note(ink.card(card, "Inside"), "Working…")
            return paint_opened(ink, card, picture.verdict, self.unit, phase)
        if self.scene.lit is not None:
            step, phase = self.scene.lit, 1.0
        if step < 0:
            return ink.note(ink.card(card, "Inside"), "Step on, or point at a step on the left.")
        paint_opened(ink, card, picture.opened(step), self.unit, phase)
