"""The Gradients tab."""

from collections.abc import Callable
from typing import Any

from engine.analysis.gradients import finite_difference, trace_gradients
from engine.runs.trained import Model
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
        return model.network.follows_tree or model.config.preset == "transformer"

    def computation(
        self, model: Model, question: Question, side: int
    ) -> Callable[[], GradientPicture]:
        return lambda: GradientPicture(trace_gradients(model, question, side))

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

        self._checking.start(lambda: finite_difference(trace, *chosen), keep)

    def scene_at(self, picture: GradientPicture, position: float, live: bool) -> Scene:
        if not live:
            return GradientScene(picture, position, picture.reached_at(int(position) - 1))
        return GradientScene(
            picture, position, self.chosen, self.slopes.get(self.chosen), self.canvas.camera
        )
