"""Stack: the states as they are made, one step after another."""

from engine.analysis.probe import can_probe, fit_probe
from engine.analysis.stack import trace_stack
from engine.inference.trace import Trace
from engine.models.encoder import Offer
from explorer.scenes.ink import Focus, Scene
from explorer.scenes.stack import StackPicture, StackScene
from explorer.views.base import Options, SteppedView


class StackOptions(Options, frozen=True):
    probe: bool = True  # fitting one takes up to two seconds, once for each model


class StackView(SteppedView):
    name = "stack"
    needs = frozenset({Offer.STACK})
    suited_to = "a tree model"
    options = StackOptions

    def picture(self, trace: Trace, side: int, options: StackOptions) -> StackPicture:
        stack = trace_stack(trace, side)
        if options.probe and can_probe(trace.model):
            return StackPicture(stack, fit_probe(trace.model))
        return StackPicture(stack, None)

    def scene(self, picture: StackPicture, options: StackOptions, focus: Focus) -> Scene:
        return StackScene(picture, focus.playhead, focus.lit, focus.camera)


VIEW = StackView()
