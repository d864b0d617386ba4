"""Stack: the states as they are made, one step after another, and then the verdict."""

from typing import Any

from msgspec import structs

from engine.analysis.by_hand import Built
from engine.analysis.probe import can_probe, fit_probe
from engine.analysis.stack import trace_stack
from engine.errors import InputError
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.models.encoder import Capability
from explorer.draw.focus import Camera, Focus
from explorer.draw.painter import Scene
from explorer.views.base import Options, SteppedView, TraceSide
from explorer.views.stack.by_hand import BuiltPicture, BuiltScene
from explorer.views.stack.layouts import InsideScene, PairPicture, PairScene
from explorer.views.stack.rules import RulesPicture, RulesScene
from explorer.views.stack.scene import StackPicture, StackScene
from explorer.views.stack.sequence import SequencePicture, SequenceScene

Single = StackPicture | SequencePicture
Picture = Single | PairPicture | RulesPicture


class StackOptions(Options, frozen=True):
    probe: bool = True  # fitting one takes up to two seconds, once for each model
    inside: bool = False  # open the step up
    unit: int | None = None  # whose numbers are written out there
    binary: bool = False  # the tree that the model computes on, not the one that was written
    moves: str | None = None  # build the tree by hand: S shifts and R reduces, as in "SSR"
    true_tree: tuple[str, ...] = ()  # a lesson's answer key, to compare that tree with


def _scene_of(
    picture: Single, playhead: float, highlight: int | None, camera: Camera, binary: bool
) -> StackScene | SequenceScene:
    playhead = min(playhead, picture.positions)
    if isinstance(picture, SequencePicture):
        return SequenceScene(picture, playhead, highlight, camera)
    if isinstance(picture, BuiltPicture):
        return BuiltScene(picture, playhead, None, camera)
    return StackScene(picture, playhead, highlight, camera, binary)


class StackView(SteppedView):
    name = "stack"
    needs = frozenset({Capability.STATES, Capability.STEPS})
    suited_to = "a tree model, or an LSTM that gives a label"
    options = StackOptions
    shared_options = ("binary",)
    compares_sides = True
    compares_models = True
    not_in_a_pair = ("inside", "moves")

    def suits(self, model: Model) -> bool:
        return super().suits(model) or Capability.TEMPLATES in model.offers

    def options_beside(self, other: Options, head: tuple[int, int] | None) -> Options:
        """A probe is slow to fit, and shows in no main panel."""
        return structs.replace(super().options_beside(other, head), probe=False)

    def picture(self, trace: Trace, side: int, options: StackOptions) -> Single | RulesPicture:
        if Capability.TEMPLATES not in trace.model.offers:
            return self._states(trace, side, options)
        if options.inside or options.moves is not None:
            raise InputError(
                f"{trace.model.name} has rules, and no steps to open or to make by hand"
            )
        return RulesPicture(trace.sides[side])

    def _states(self, trace: Trace, side: int, options: StackOptions) -> Single:
        probe = fit_probe(trace.model) if options.probe and can_probe(trace.model) else None
        if options.moves is not None:
            return BuiltPicture(Built(trace, side, options.moves.upper(), options.true_tree), probe)
        states = trace_stack(trace, side)
        if Capability.STACK not in trace.model.offers:
            return SequencePicture(states)
        return StackPicture(states, probe)

    def pair(self, first: TraceSide, second: TraceSide, options: StackOptions) -> PairPicture:
        for model in (first.trace.model, second.trace.model):
            if Capability.TEMPLATES in model.offers:
                raise InputError(f"the rules of {model.name} leave no room for another picture")
        panes = [self._states(*shown, StackOptions(probe=False)) for shown in (first, second)]
        return PairPicture(panes, (first.trace, second.trace))

    def leads_to_verdict(self, options: StackOptions) -> bool:
        return options.moves is None

    def scene(self, picture: Picture, options: StackOptions, focus: Focus) -> Scene:
        if isinstance(picture, RulesPicture):
            return RulesScene(picture, focus.playhead, focus.highlight, focus.camera)
        if isinstance(picture, PairPicture):
            return self._pair_scene(picture, options, focus)
        scene = _scene_of(picture, focus.playhead, focus.highlight, focus.camera, options.binary)
        if isinstance(picture, BuiltPicture):
            return scene
        if options.inside or focus.playhead > picture.positions:
            return InsideScene(scene, focus.playhead, options.unit)
        return scene

    def _pair_scene(self, picture: PairPicture, options: StackOptions, focus: Focus) -> Scene:
        highlights = focus.highlight, focus.highlight_in(picture.sides[1])
        scenes = []
        for number, (pane, highlight) in enumerate(zip(picture.panes, highlights, strict=True)):
            playhead = picture.playhead_of(number, focus.playhead)
            scenes.append(_scene_of(pane, playhead, highlight, focus.camera, options.binary))
        into_verdict = focus.playhead - picture.positions
        if picture.is_one_model and into_verdict > 0:
            return InsideScene(scenes[0], picture.panes[0].positions + into_verdict, options.unit)
        return PairScene(picture, scenes, focus.playhead)

    def finished(self, picture: Picture) -> float:
        """Stop before the verdict, which takes the room of the tree."""
        return min(picture.positions, picture.steps)

    def still(self, picture: Picture, options: Any, playhead: float | None = None) -> Scene:
        if playhead is not None and playhead > picture.positions:
            picture.open_verdict()
        return super().still(picture, options, playhead)


VIEW = StackView()
