"""Gradients: the backward pass, and a check of it by finite differences."""

from engine.errors import check_index
from engine.inference.gradients import trace_gradients
from engine.inference.trace import Trace
from engine.models.encoder import Capability
from explorer.draw.focus import Focus
from explorer.draw.painter import Scene
from explorer.draw.timeline import step_at
from explorer.views.base import Options, SteppedView
from explorer.views.gradients.scene import GradientPicture, GradientScene, State


class GradientOptions(Options, frozen=True):
    """Which state's gradient is shown in full. With neither, it follows the steps."""

    layer: int | None = None
    position: int | None = None
    binary: bool = False  # the tree that the model computes on, not the one that was written


class GradientsView(SteppedView):
    name = "gradients"
    needs = frozenset({Capability.PATCHING})
    suited_to = "a model with one answer, whose states can be differentiated"
    options = GradientOptions
    shared_options = ("binary",)

    def picture(self, trace: Trace, side: int, options: GradientOptions) -> GradientPicture:
        layers = trace.model.network.encoder.state_layers
        if options.layer is not None:
            check_index("layer", options.layer, layers, "a side's `states`")
        if options.position is not None:
            check_index("position", options.position, len(trace.sides[side]), f"side {side}")
        picture = GradientPicture(trace_gradients(trace, side))
        picture.check(self.chosen(picture, options, Focus(picture.steps)))  # the first on show
        return picture

    def chosen(self, picture: GradientPicture, options: GradientOptions, focus: Focus) -> State:
        if focus.highlight is not None:
            return State(min(focus.highlight_layer, picture.layers - 1), focus.highlight)
        if options.position is not None:
            return State(options.layer or 0, options.position)
        reached = picture.reached_at(step_at(focus.playhead))
        return reached if options.layer is None else State(options.layer, reached.position)

    def scene(self, picture: GradientPicture, options: GradientOptions, focus: Focus) -> Scene:
        chosen = self.chosen(picture, options, focus)
        return GradientScene(picture, focus.playhead, chosen, focus.camera, options.binary)

    def still(
        self, picture: GradientPicture, options: GradientOptions, playhead: float | None = None
    ) -> Scene:
        if playhead is None:
            playhead = picture.steps
        picture.check(self.chosen(picture, options, Focus(playhead)))
        return super().still(picture, options, playhead)


VIEW = GradientsView()
