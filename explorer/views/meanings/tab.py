"""The Meanings tab."""

from typing import Any

from msgspec import structs

from engine.inference.model import Model
from engine.trees.tree import Tree
from explorer.draw.painter import Hotspot
from explorer.state.document import Document
from explorer.state.stored import SavedState
from explorer.ui.controls import STRETCH, ButtonGroup, label, row
from explorer.views.base import View
from explorer.views.meanings import MeaningsOptions
from explorer.views.tab import TraceTab

_WEIGHTS_TIPS = {
    "Trained": "The model as it is",
    "Untrained": "The same model with random weights, before it learned anything",
}


class MeaningsTab(TraceTab):
    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self._pointed: int | None = None
        # A point that is loaded may have fewer variables, and the map should stay as it is.
        self._variables_for: dict[tuple[str, ...], tuple[str, ...]] = {}  # by the loaded texts
        self.weights = ButtonGroup("Weights", list(_WEIGHTS_TIPS), tips=_WEIGHTS_TIPS)
        advice = label("Points are close if the model gives their inputs similar vectors.")
        self.rows.insertLayout(0, row(label("Weights"), self.weights, STRETCH, advice))
        self.weights.chosen.connect(lambda _: self.refresh())
        self.canvas.pointed.connect(self._ring_point)

    def options(self, model: Model) -> MeaningsOptions:
        variables = self._variables_for.get(self.document.texts, ())
        return MeaningsOptions(variables, untrained=self._is_untrained, point=self._pointed)

    @property
    def _is_untrained(self) -> bool:
        return self.weights.index == 1

    def save_into(self, saved: SavedState) -> SavedState:
        return structs.replace(saved, untrained=self._is_untrained)

    def restore(self, saved: SavedState) -> None:
        self.weights.show_choice(int(saved.untrained))
        self._variables_for = {}

    def _ring_point(self, hotspot: Hotspot | None) -> None:
        point = hotspot.action[1] if hotspot and hotspot.action[:1] == ("load",) else None
        if point != self._pointed:
            self._pointed = point
            self.canvas.update()

    def act(self, name: str, *arguments: Any) -> None:
        """A click on a point loads its input, in place of the side on show."""
        if self.trace is None or not self.is_up_to_date:
            return
        tokens = self.picture.population.inputs[arguments[0]]
        texts = self.trace.texts
        if written := self.picture.population.texts.get(tokens):
            texts = (*texts[: self.side], written, *texts[self.side + 1 :])
        else:
            tree = Tree.from_tokens(tokens)
            texts = self.trace.model.reader.with_side(self.trace.question, self.side, tree).texts
        self._variables_for = {texts: self.picture.variables}
        self.document.load(texts)


TAB = MeaningsTab
