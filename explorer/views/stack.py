"""Stack: the states as they are made, one step after another."""

from engine.analysis.probe import can_probe, fit_probe
from engine.analysis.stack import trace_stack
from engine.inference.trace import Trace
from engine.models.encoder import Offer
from explorer.scenes.ink import Focus, Scene
from explorer.scenes.sequence import SequencePicture, SequenceScene
from explorer.scenes.stack import StackPicture, StackScene
from explorer.views.base import Options, SteppedView

Picture = StackPicture | SequencePicture


class StackOptions(Options, frozen=True):
    probe: bool = True  # fitting one takes up to two seconds, once for each model


class StackView(SteppedView):
    name = "stack"
    needs = frozenset({Offer.STATES, Offer.STEPS})
    suited_to = "a tree model or an LSTM"
    options = StackOptions

    def picture(self, trace: Trace, side: int, options: StackOptions) -> Picture:
        states = trace_stack(trace, side)
        if Offer.STACK not in trace.model.offers:
            return SequencePicture(states)
        if options.probe and can_probe(trace.model):
            return StackPicture(states, fit_probe(trace.model))
        return StackPicture(states, None)

    def scene(self, picture: Picture, options: StackOptions, focus: Focus) -> Scene:
        if isinstance(picture, SequencePicture):
            return SequenceScene(picture, focus.playhead, focus.lit, focus.camera)
        return StackScene(picture, focus.playhead, focus.lit, focus.camera)


VIEW = StackView()
