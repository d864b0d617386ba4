"""Attention: every head small, and one head large."""

from typing import Literal

from msgspec import structs

from engine.analysis.ablation import head_that_matters
from engine.analysis.attention import AttentionTrace, trace_attention
from engine.analysis.equations import open_verdict
from engine.errors import InputError, check_index
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.models.encoder import WITH_EQUATIONS, Capability
from explorer.draw.equations import equations_table
from explorer.draw.focus import Focus
from explorer.draw.painter import Scene
from explorer.views.attention.cross import CrossPicture, CrossScene
from explorer.views.attention.layouts import AttentionPair, AttentionPairScene, OpenedScene
from explorer.views.attention.scene import AttentionPicture, AttentionScene
from explorer.views.base import Options, SceneAnimation, TraceSide, View

SAMPLED_CHARACTERS = 160
Picture = AttentionPicture | AttentionPair | CrossPicture


class AttentionOptions(Options, frozen=True):
    layer: int | None = None  # with neither this nor a head, the head that matters most
    head: int | None = None
    stage: Literal["scores", "mask", "softmax"] = "softmax"
    lines: bool = False  # in place of the map
    arcs: bool = False  # likewise, for a dependency tree
    by_word: bool = True  # not by piece, if the model has pieces and the stage is the softmax
    outlines: bool = True  # of the subtrees, on the map
    continuation: str | None = None  # for a text model; None has one sampled
    temperature: float = 0.8  # of that sample, and of the bars above it
    inside: bool = False  # open one weight up
    query: int | None = None  # of that weight; by default the last
    key: int | None = None  # by default the one that gets most
    verdict: bool = False  # open the verdict up instead
    unit: int | None = None  # whose numbers are written out there
    beside_layer: int | None = None  # of another model that stands beside this one
    beside_head: int | None = None


def _head_that_follows_tree(trace: AttentionTrace) -> tuple[int, int]:
    """The (layer, head) that keeps most weight inside subtrees. It needs no ablation."""
    scores = trace.subtree_scores  # (layers, heads)
    if scores is None:
        return 0, 0
    # A token's weight on itself is inside any subtree, so it shows nothing.
    on_itself = trace.thumbnails.diagonal(axis1=2, axis2=3).mean(-1)
    return divmod(int((scores - on_itself).argmax()), scores.shape[1])


def main_picture(picture: AttentionPicture | AttentionPair) -> AttentionPicture:
    return picture.first if isinstance(picture, AttentionPair) else picture


class AttentionView(View):
    name = "attention"
    needs = frozenset({Capability.ATTENTION})
    suited_to = "a transformer"
    example = "transformer"
    options = AttentionOptions
    shared_options = ("lines", "outlines", "temperature")
    compares_sides = True
    compares_models = True
    not_in_a_pair = ("inside", "verdict")

    def suits(self, model: Model) -> bool:
        return super().suits(model) or Capability.CROSS_ATTENTION in model.offers

    def options_beside(self, other: Options, head: tuple[int, int] | None) -> Options:
        options = super().options_beside(other, head)
        return structs.replace(options, layer=head[0], head=head[1]) if head else options

    def head_of(self, picture: AttentionPicture | CrossPicture) -> tuple[int, int]:
        return picture.layer, picture.head

    def _maps(
        self, shown: TraceSide, layer: int | None, head: int | None, options: AttentionOptions
    ) -> AttentionPicture:
        trace, side = shown
        if not options.temperature > 0:
            raise InputError(f"the temperature must be above 0, not {options.temperature!r}")
        if options.stage != "softmax" and Capability.HEADS not in trace.model.offers:
            raise InputError(f"{trace.model.name} returns only its weights, and not their scores")
        by_word = options.arcs or (options.by_word and options.stage == "softmax")
        if layer is None and head is None and not trace.model.offers >= WITH_EQUATIONS:
            layer, head = _head_that_follows_tree(trace_attention(trace, side, 0, by_word))
        encoder = trace.model.network.encoder
        is_unranked = False
        if layer is None and head is None:
            found = head_that_matters(trace.of_side(side))
            is_unranked = found is None
            layer, head = found or (0, 0)
        layer = 0 if layer is None else layer
        head = 0 if head is None else head
        check_index("layer", layer, encoder.attention_layers, "the model's attention")
        check_index("head", head, encoder.heads, "each layer")
        picture = AttentionPicture(trace_attention(trace, side, layer, by_word), layer, head)
        picture.is_unranked = is_unranked
        return picture

    def picture(self, trace: Trace, side: int, options: AttentionOptions) -> Picture:
        if Capability.CROSS_ATTENTION in trace.model.offers:
            forms = options.lines, options.arcs, options.inside, options.verdict
            if any(forms) or options.stage != "softmax":
                raise InputError(f"the attention of {trace.model.name} is only shown as a map")
            return CrossPicture(trace, options.layer, options.head)
        for name, position in (("query", options.query), ("key", options.key)):
            if position is not None:
                check_index("position", position, len(trace.sides[side]), f"the {name}'s side")
        if (options.inside or options.verdict) and not trace.model.offers >= WITH_EQUATIONS:
            raise InputError(f"{trace.model.name} does not write its steps out")
        picture = self._maps(TraceSide(trace, side), options.layer, options.head, options)
        if options.verdict:
            own = trace.of_side(side)
            picture.verdict = open_verdict(
                own.sides[side if own is trace else 0], own.verdict.probabilities
            )
        elif options.inside:
            cell = picture.cell(picture.layer, picture.head, options.query, options.key)
            picture.opened(cell)  # worked out here, on the thread, and kept for the scene
        elif trace.model.objective.causal and options.continuation is None:
            picture.continuation = trace.of_side(side).continuation(
                SAMPLED_CHARACTERS, options.temperature
            )
        return picture

    def pair(self, first: TraceSide, second: TraceSide, options: AttentionOptions) -> AttentionPair:
        for model in (first.trace.model, second.trace.model):
            if Capability.CROSS_ATTENTION in model.offers:
                raise InputError(f"the output of {model.name} leaves no room for another picture")
        main = self._maps(first, options.layer, options.head, options)
        if first.side != second.side and first.trace.model is second.trace.model:
            return AttentionPair(main, self._maps(second, main.layer, main.head, options))
        beside = self._maps(second, options.beside_layer, options.beside_head, options)
        return AttentionPair(main, beside)

    def scene(self, picture: Picture, options: AttentionOptions, focus: Focus) -> Scene:
        if isinstance(picture, CrossPicture):
            head = picture.chosen(options.layer, options.head)
            return CrossScene(picture, *head, focus.highlight, focus.camera)

        def scene_of(
            of: AttentionPicture, head: tuple[int, int], highlight: int | None
        ) -> AttentionScene:
            return AttentionScene(
                of,
                *head,
                stage=options.stage,
                lines=options.lines,
                arcs=options.arcs,
                outlines=options.outlines,
                highlight=highlight,
                continuation=options.continuation or of.continuation,
                temperature=options.temperature,
                camera=focus.camera,
            )

        main = main_picture(picture)
        head = (
            main.layer if options.layer is None else options.layer,
            main.head if options.head is None else options.head,
        )
        scene = scene_of(main, head, focus.highlight)
        if isinstance(picture, AttentionPair):
            second = picture.second
            if not picture.shares_head:
                head = second.layer, second.head
            beside = scene_of(second, head, focus.highlight_in(second.side))
            return AttentionPairScene(picture, scene, beside)
        if options.verdict and picture.verdict:
            return OpenedScene(scene, picture.verdict, options.unit)
        if options.inside:
            scene.cell = picture.cell(*head, options.query, options.key)
            return OpenedScene(scene, picture.opened(scene.cell), options.unit)
        return scene

    def animation(self, picture: Picture, options: AttentionOptions) -> SceneAnimation:
        """Go through the heads, layer by layer."""
        main = picture if isinstance(picture, CrossPicture) else main_picture(picture)

        def scene_at(playhead: float) -> Scene:
            layer, head = divmod(int(playhead), main.heads)
            return self.still(picture, structs.replace(options, layer=layer, head=head))

        return SceneAnimation(scene_at, main.layers * main.heads - 1, glides=False)

    def table(self, picture: Picture, options: AttentionOptions) -> list[list[object]]:
        if isinstance(picture, CrossPicture):
            return picture.table(*picture.chosen(options.layer, options.head))
        stage = "softmax" if options.lines or options.arcs else options.stage
        scene = self.scene(picture, options, Focus())
        if isinstance(scene, OpenedScene) and scene.opened:
            return equations_table(scene.opened)
        scenes = [scene.first, scene.second] if isinstance(scene, AttentionPairScene) else [scene]
        return [
            row
            for each in scenes
            if isinstance(each, AttentionScene)
            for row in each.picture.table(each.layer, each.head, stage)
        ]


VIEW = AttentionView()
