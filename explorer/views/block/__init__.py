"""The block: one token's way through a transformer, part by part. It is a form of Attention."""

from engine.errors import InputError, check_index
from engine.inference.trace import Trace
from engine.models.encoder import Capability
from explorer.draw.focus import Focus
from explorer.draw.painter import Scene
from explorer.views.base import Options, SteppedView
from explorer.views.block.picture import BlockPicture
from explorer.views.block.scene import BlockScene


class BlockOptions(Options, frozen=True):
    layer: int = 0  # the block that is shown, unless a step is asked for
    query: int | None = None  # the position that is followed; by default the last
    part: str | None = None  # the one that is opened, by its symbol or name; by default the step's
    unit: int | None = None  # whose numbers are written out there
    backward: bool = False  # from the answer to the embedding, with the gradients


class BlockView(SteppedView):
    name = "block"
    needs = frozenset({Capability.BLOCK})
    suited_to = "one of our transformers, or one of the families of GPT-2 and BERT"
    options = BlockOptions

    def picture(self, trace: Trace, side: int, options: BlockOptions) -> BlockPicture:
        own = trace.of_side(side)
        shown = own.sides[side if own is trace else 0]
        query = len(shown) - 1 if options.query is None else options.query
        check_index("position", query, len(shown), "the query's side")
        layers = trace.model.network.encoder.attention_layers
        check_index("layer", options.layer, layers, "the model's attention")
        picture = BlockPicture(own, shown, query, options.layer, options.backward)
        parts = [part for stage in picture.stages for part in stage.parts]
        symbols = list(dict.fromkeys(part.symbol for part in parts))
        if options.part not in (None, *symbols, *(part.name for part in parts)):
            raise InputError(f"there is no part {options.part!r}; they are {', '.join(symbols)}")
        return picture

    def finished(self, picture: BlockPicture) -> float:
        return picture.end_of(picture.layer + 1)

    def scene(self, picture: BlockPicture, options: BlockOptions, focus: Focus) -> Scene:
        return BlockScene(picture, focus.playhead, options.part, options.unit, focus.highlight)


VIEW = BlockView()
