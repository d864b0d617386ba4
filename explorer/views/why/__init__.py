"""Why: the rewrite that mends a mistake, where a change flows, and the heads that matter."""

from engine.analysis.ablation import rank_heads
from engine.analysis.explanation import explain
from engine.analysis.patching import flows
from engine.errors import InputError
from engine.inference.trace import Trace
from engine.models.encoder import Capability
from explorer.draw.focus import Focus
from explorer.draw.painter import Scene
from explorer.views.base import Options, TraceSide, View
from explorer.views.why.scene import WhyPicture, WhyScene


class WhyOptions(Options, frozen=True):
    word: tuple[int, int] | None = None  # to change: a side, and one of its words
    becomes: str | int | None = None  # a digit may come as a number
    data: str | None = None  # with this or a sample, the heads are ranked over a data set
    sample: int | None = None


class WhyView(View):
    name = "why"
    needs = frozenset({Capability.VECTORS})
    suited_to = "a model that Treelens has trained"
    example = "transformer"
    options = WhyOptions
    shows_one_side = False
    compares_models = True
    not_in_a_pair = ("data", "sample")

    def _picture(self, traces: list[Trace], options: WhyOptions) -> WhyPicture:
        if options.becomes is not None and options.word is None:
            raise InputError("`becomes` needs the word to change, as word=(side, number)")
        explanations = [explain(trace) for trace in traces]
        culprit = explanations[0].diagnosis.mend
        becomes = None if options.becomes is None else str(options.becomes)
        return WhyPicture(explanations, flows(traces, options.word, becomes, culprit))

    def picture(self, trace: Trace, side: int, options: WhyOptions) -> WhyPicture:
        picture = self._picture([trace], options)
        if options.data is not None or options.sample is not None:
            picture.ranking = rank_heads(
                trace.model, options.data, sample=options.sample, edits=trace.edits
            )
        return picture

    def pair(self, first: TraceSide, second: TraceSide, options: WhyOptions) -> WhyPicture:
        return self._picture([first.trace, second.trace], options)

    def scene(self, picture: WhyPicture, options: WhyOptions, focus: Focus) -> Scene:
        return WhyScene(picture, focus)

    def table(self, picture: WhyPicture, options: WhyOptions) -> list[list[object]]:
        return picture.table()


VIEW = WhyView()
