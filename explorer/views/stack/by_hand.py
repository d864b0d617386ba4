"""The Stack tab's picture while a person does the shifting and reducing."""

import dataclasses

from PySide6.QtCore import QRectF

from engine.analysis.by_hand import Built
from engine.analysis.class_probe import ClassProbe
from engine.analysis.probe import Probe
from engine.inference.verdict import Verdict
from explorer.draw.layout import cut
from explorer.draw.painter import Hotspot, Painter
from explorer.state.titles import short_name
from explorer.views.stack.scene import StackPicture, StackScene


class BuiltPicture(StackPicture):
    """The picture of a tree that is built by hand, whose steps are the moves so far."""

    letters = "SR"

    def __init__(self, built: Built, probe: Probe | ClassProbe | None) -> None:
        super().__init__(built.states, probe)
        self.built = built
        self.steps = len(built.moves)
        self.flagged = None  # red already marks where the tree goes wrong
        self.input.keep_words_alone("shift takes the next word; reduce joins the top two cards")
        self.usual_verdict = built.trace.verdict
        # A sentence has only the parse that was typed, or that was guessed.
        self.usual = "true" if self.trace.model.task.meaning else "given"
        if built.is_guess:
            self.usual = "guessed"
        self.compared_with = "true" if built.has_key else self.usual

    def table(self) -> list[list[object]]:
        return super().table()[: 1 + self.steps]

    def _says(self, verdict: Verdict) -> str:
        assert verdict.prediction is not None
        return f"{self.trace.model.describe(verdict.prediction)} ({verdict.confidence:.0%})"

    @property
    def outcome(self) -> tuple[str, str]:
        """Say what the finished tree is, and what the model then answers."""
        built = self.built
        name = short_name(self.trace.model)
        assert built.verdict
        if built.is_true_tree:
            return (
                f"This is the {self.compared_with} tree.",
                f"{name} says: {self._says(built.verdict)}.",
            )
        what = f"This is not the {self.compared_with} tree."
        if built.is_beside_guess:
            what += " Either may be right."
        if other := built.other_reading:
            what = f"This is the tree of another input: {other.texts[built.side.index]}"
        answers = (
            f"With it, {name} says: {self._says(built.verdict)}.\n"
            f"With the {self.usual} tree: {self._says(self.usual_verdict)}."
        )
        return what, answers


class BuiltScene(StackScene):
    picture: BuiltPicture

    def __call__(self, painter: Painter, area: QRectF) -> None:
        def unlinked(hotspot: Hotspot) -> Hotspot:
            """These nodes are not the typed tree's, so they light nothing up elsewhere."""
            return hotspot._replace(node=None)

        with painter.changing_hotspots(unlinked):
            super().__call__(painter, area)

    def _tree(self, painter: Painter, card: QRectF) -> None:
        built = self.picture.built
        hint = f"a part with a red outline is not in the {self.picture.compared_with} tree"
        inside = painter.card(card, "Your tree", hint, spare=90)
        painter.zoom_buttons(card)
        if built.is_finished and self.done == self.picture.steps:
            what, answers = self.picture.outcome
            if built.is_beside_guess:  # neither a tick nor a cross
                painter.text(cut(inside, 18), what, size=12, bold=True)
            else:
                painter.right_or_wrong(cut(inside, 18), built.is_true_tree, what)
            if painter.hides_answers:
                answers = ""
            painter.paragraph(inside, answers, size=12, gap=4)
        wrong = [node for node in range(self.done) if built.side.twins[node] is None]
        tree = self._tree_picture(painter)
        tree.valences = None  # here red must mean only one thing
        dataclasses.replace(tree, wrong=frozenset(wrong), shows_plan=False).paint(painter, inside)
