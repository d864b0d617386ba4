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


def _playhead_of(picture: BlockPicture, name: str) -> int:
    """Find a part in the block on show, or else before or after the blocks."""
    symbols = []
    for stage in (picture.layer + 1, 0, len(picture.stages) - 1):
        for part in picture.stages[stage].parts:
            if name in (part.symbol, part.name):
                return picture.after(stage, part.symbol)
            symbols.append(part.symbol)
    raise InputError(f"there is no part {name!r}; they are {', '.join(dict.fromkeys(symbols))}")


class BlockView(SteppedView):
    name = "block"
    needs = frozenset({Capability.BLOCK})
    suited_to = "one of our transformers, or one of the families of GPT-2 and BERT"
    options = BlockOptions
    shared_options = ("backward",)

    def picture(self, trace: Trace, side: int, options: BlockOptions) -> BlockPicture:
        own = trace.of_side(side)
        shown = own.sides[side if own is trace else 0]
        query = len(shown) - 1 if options.query is None else options.query
        check_index("position", query, len(shown), "the query's side")
        layers = trace.model.network.encoder.attention_layers
        check_index("layer", options.layer, layers, "the model's attention")
        picture = BlockPicture(own, shown, query, options.layer, options.backward)
        if options.part is not None:
            picture.last_playhead = _playhead_of(picture, options.part)
        return picture

    def finished(self, picture: BlockPicture) -> float:
        return picture.last_playhead

    def scene(self, picture: BlockPicture, options: BlockOptions, focus: Focus) -> Scene:
        return BlockScene(picture, focus.playhead, options.part, options.unit, focus.highlight)


VIEW = BlockView()
