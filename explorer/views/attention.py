"""Attention: every head small, and one head large."""

from typing import Literal

from msgspec import structs

from engine.analysis.attention import trace_attention
from engine.errors import check_index
from engine.inference.trace import Trace
from engine.models.encoder import Offer
from explorer.scenes.attention import AttentionPicture, AttentionScene
from explorer.scenes.ink import Focus, Scene
from explorer.views.base import Film, Options, View

SAMPLED_CHARACTERS = 160


class AttentionOptions(Options, frozen=True):
    layer: int = 0
    head: int = 0
    stage: Literal["scores", "mask", "softmax"] = "softmax"
    lines: bool = False  # in place of the map
    outlines: bool = True  # of the subtrees, on the map
    continuation: str | None = None  # for a text model; None has one sampled


class AttentionView(View):
    name = "attention"
    needs = frozenset({Offer.ATTENTION})
    suited_to = "a transformer"
    example = "transformer"
    options = AttentionOptions

    def picture(self, trace: Trace, side: int, options: AttentionOptions) -> AttentionPicture:
        encoder = trace.model.network.encoder
        check_index("layer", options.layer, encoder.attention_layers, "the model's attention")
        check_index("head", options.head, encoder.heads, "each layer")
        picture = AttentionPicture(trace_attention(trace, side, options.layer))
        if trace.model.task.objective.per_token and options.continuation is None:
            picture.continuation = trace.continuation(SAMPLED_CHARACTERS)
        return picture

    def scene(self, picture: AttentionPicture, options: AttentionOptions, focus: Focus) -> Scene:
        return AttentionScene(
            picture,
            layer=options.layer,
            head=options.head,
            stage=options.stage,
            lines=options.lines,
            outlines=options.outlines,
            lit=focus.lit,
            continuation=options.continuation or picture.continuation,
            camera=focus.camera,
        )

    def film(self, picture: AttentionPicture, options: AttentionOptions) -> Film:
        """Through the heads, layer by layer."""

        def scene_at(playhead: float) -> Scene:
            layer, head = divmod(int(playhead), picture.heads)
            return self.still(picture, structs.replace(options, layer=layer, head=head))

        return Film(scene_at, picture.layers * picture.heads - 1, glides=False)

    def table(self, picture: AttentionPicture, options: AttentionOptions) -> list[list[object]]:
        stage = "softmax" if options.lines else options.stage
        return picture.table(options.layer, options.head, stage)


VIEW = AttentionView()
