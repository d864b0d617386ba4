"""The Gradients tab."""

from collections.abc import Callable
from typing import Any

from engine.analysis.gradients import trace_gradients
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.models.encoder import Offer
from engine.tasks.base import Question
from explorer.scenes.gradients import GradientPicture, GradientScene
from explorer.scenes.ink import Scene
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.widgets.tab import SteppedTab


class GradientsTab(SteppedTab):
    title = "Gradients"
    needs = (
        "Gradients are shown for tree models and transformers, and none is loaded for this task."
    )
    letters = "←←"

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.slopes: dict[tuple[int, int], float] = {}
        self._depth = 0
        self._checking = Job(self)
        self.playhead.moved.connect(self._check)
        document.selection_changed.connect(self._check)
        self.canvas.pointed.connect(
            lambda spot: self.act(*spot.action) if spot and spot.action else None
        )

    def suits(self, model: Model) -> bool:
        return bool({Offer.STACK, Offer.ATTENTION} & model.offers)

    def computation(
        self, model: Model, question: Question, side: int
    ) -> Callable[[], GradientPicture]:
        edits = self.document.edits_of(model)
        return lambda: GradientPicture(trace_gradients(Trace(model, question, edits), side))

    @property
    def chosen(self) -> tuple[int, int]:
        if self.lit is None:
            return self.picture.reached_at(min(self.playhead.current, self.picture.steps - 1))
        return min(self._depth, self.picture.depths - 1), self.lit

    def act(self, name: str, *arguments: Any) -> None:
        if name == "depth":
            self._depth = arguments[0]
            self._check()
            self.canvas.update()

    def picture_changed(self, is_new_input: bool) -> None:
        self.slopes = {}
        super().picture_changed(is_new_input)
        self._check()

    def _check(self) -> None:
        if (
            not (self.picture and self.isVisible())
            or self.playhead.moving
            or self.chosen in self.slopes
        ):
            return
        trace, chosen, slopes = self.picture.trace, self.chosen, self.slopes

        def keep(slope: float) -> None:
            slopes[chosen] = slope
            self.canvas.update()

        self._checking.start(lambda: trace.backward.finite_difference(*chosen), keep)

    def scene_at(self, picture: GradientPicture, position: float, live: bool) -> Scene:
        if not live:
            return GradientScene(picture, position, picture.reached_at(int(position) - 1))
        return GradientScene(
            picture, position, self.chosen, self.slopes.get(self.chosen), self.canvas.camera
        )
