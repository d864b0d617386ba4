"""Why: the rewrite that mends a mistake, where a change flows, and the heads that matter."""

from typing import Literal

from engine.analysis.ablation import rank_heads
from engine.analysis.explanation import explain_answer
from engine.analysis.patching import flows
from engine.analysis.preference import explain_pair
from engine.analysis.reruns import is_explainable
from engine.errors import InputError
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.models.encoder import Capability
from explorer.draw.focus import Focus
from explorer.draw.painter import Scene
from explorer.views.base import Options, TraceSide, View
from explorer.views.why.pair import PairPicture, PairScene
from explorer.views.why.scene import WhyPicture, WhyScene


class WhyOptions(Options, frozen=True):
    word: tuple[int, int] | None = None  # to change: a side, and one of its words
    becomes: str | int | None = None  # a digit may come as a number
    data: str | None = None  # with this or a sample, the heads are ranked over a data set
    sample: int | None = None
    heads: Literal["patched", "off"] = "patched"  # how they are ranked in a minimal pair


Picture = WhyPicture | PairPicture


class WhyView(View):
    name = "why"
    needs: frozenset[Capability] = frozenset()  # see `suits`
    suited_to = "a model that gives one answer, and not a sequence"
    example = "transformer"
    options = WhyOptions
    shows_one_side = False
    compares_models = True
    not_in_a_pair = ("data", "sample")

    def suits(self, model: Model) -> bool:
        return is_explainable(model)

    def _picture(self, traces: list[Trace], options: WhyOptions) -> Picture:
        if options.becomes is not None and options.word is None:
            raise InputError("`becomes` needs the word to change, as word=(side, number)")
        becomes = None if options.becomes is None else str(options.becomes)
        if any(trace.question.minimal_pair for trace in traces):
            side, word = options.word or (0, None)
            if side != 0:
                raise InputError("in a minimal pair, the word to change is one of side 0")
            return PairPicture(explain_pair(traces[0], word, becomes), options.heads == "patched")
        explanations = [explain_answer(trace) for trace in traces]
        culprit = explanations[0].diagnosis.mend
        return WhyPicture(explanations, flows(traces, options.word, becomes, culprit))

    def picture(self, trace: Trace, side: int, options: WhyOptions) -> Picture:
        picture = self._picture([trace], options)
        if options.data is not None or options.sample is not None:
            picture.ranking = rank_heads(
                trace.model, options.data, sample=options.sample, edits=trace.edits
            )
        return picture

    def can_pair(self, first: Trace, second: Trace) -> bool:
        is_minimal_pair = first.question.minimal_pair or second.question.minimal_pair
        return super().can_pair(first, second) and not is_minimal_pair

    def pair(self, first: TraceSide, second: TraceSide, options: WhyOptions) -> Picture:
        return self._picture([first.trace, second.trace], options)

    def scene(self, picture: Picture, options: WhyOptions, focus: Focus) -> Scene:
        if isinstance(picture, PairPicture):
            return PairScene(picture, focus)
        return WhyScene(picture, focus)

    def table(self, picture: Picture, options: WhyOptions) -> list[list[object]]:
        return picture.table()


VIEW = WhyView()
