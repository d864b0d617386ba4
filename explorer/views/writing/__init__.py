"""Writing, a step at a time: a language model draws a piece, appends it, and goes on."""

from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.models.encoder import Capability
from explorer.draw.focus import Focus
from explorer.draw.painter import Scene
from explorer.views.base import Options, SteppedView
from explorer.views.writing.scene import WritingPicture, WritingScene

_CHARACTERS = 60
_PIECES = 16  # of a pretrained model, each of which takes far longer


class WritingOptions(Options, frozen=True):
    temperature: float = 0.8
    seed: int = 0
    length: int | None = None  # the pieces to write


class WritingView(SteppedView):
    name = "writing"
    needs = frozenset({Capability.ATTENTION})
    suited_to = "a transformer that predicts what comes next"
    options = WritingOptions
    shared_options = ("temperature", "seed", "length")

    def suits(self, model: Model) -> bool:
        return super().suits(model) and model.is_causal_language_model

    def picture(self, trace: Trace, side: int, options: WritingOptions) -> WritingPicture:
        prompt = trace.of_side(side).sides[0]
        length = options.length
        if length is None:
            length = _PIECES if prompt.pieces else _CHARACTERS
        return WritingPicture(prompt, length, options.temperature, options.seed)

    def leads_to_verdict(self, options: WritingOptions) -> bool:
        return False

    def first_playhead(self, picture: WritingPicture) -> float:
        return min(1, picture.steps)

    def scene(self, picture: WritingPicture, options: WritingOptions, focus: Focus) -> Scene:
        return WritingScene(picture, focus.playhead)


VIEW = WritingView()
