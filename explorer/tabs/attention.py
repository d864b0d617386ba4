"""The Attention tab."""

from collections.abc import Callable
from typing import Any

from msgspec import structs
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from engine.analysis.attention import trace_attention
from engine.inference.edits import Ablate
from engine.inference.model import Model
from engine.inference.sampling import continue_text
from engine.inference.trace import Trace
from engine.models.encoder import Offer
from engine.tasks.base import Question
from explorer.figures.export import Rows
from explorer.scenes.attention import STAGES, AttentionPicture, AttentionScene
from explorer.scenes.ink import Scene
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.state.stored import Saved
from explorer.widgets.controls import STRETCH, Choice, button, column, label, row, tick_box
from explorer.widgets.tab import TraceTab

_MOVES: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
}
_SAMPLED_CHARACTERS = 160


class AttentionTab(TraceTab):
    title = "Attention"
    needs = "Attention needs a transformer, and this task has none yet. Train one in the Train tab."

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.layer = self.head = self._samples = 0
        self.continuation = ""
        self._sampling = Job(self)
        self.form = Choice("Show as", ("Map", "Lines"))
        self.stage = Choice("Stage", STAGES)
        self.stage.show_choice(STAGES.index("softmax"))
        self.outlines = tick_box("Outline subtrees", "Draw the true subtrees on the map", True)
        for signal in (self.form.chosen, self.stage.chosen, self.outlines.toggled):
            signal.connect(lambda _: self._show_controls())
        self.again = button("Sample again", "Draw another continuation", self._sample)
        self.switch = button(
            "Switch head off", "Silence this head, and see the answer move (Space)", self._switch
        )
        self.all_on = button(
            "All on", "Switch every head back on", lambda: self._set_off(frozenset())
        )
        controls = row(
            self.form,
            label("  Stage"),
            self.stage,
            label(" "),
            self.outlines,
            STRETCH,
            self.again,
            self.switch,
            self.all_on,
        )
        self.setLayout(column(controls, (self.canvas, 1), spacing=10))

    def suits(self, model: Model) -> bool:
        return Offer.ATTENTION in model.offers

    def computation(
        self, model: Model, question: Question, side: int
    ) -> Callable[[], AttentionPicture]:
        edits = self.document.edits_of(model)
        return lambda: AttentionPicture(trace_attention(Trace(model, question, edits), side))

    def picture_changed(self, is_new_input: bool) -> None:
        self.act("head", self.layer, self.head)
        if self.picture and not self.picture.trace.tree:
            self._sample()

    def act(self, name: str, *arguments: Any) -> None:
        if self.picture:
            counts = self.picture.trace.weights.shape
            self.layer, self.head = (
                min(max(at, 0), n - 1) for at, n in zip(arguments, counts, strict=False)
            )
        self._show_controls()

    def _show_controls(self) -> None:
        trace = self.picture.trace if self.picture else None
        off = trace.heads_off if trace else frozenset()
        self.switch.setText(f"Switch head {'on' if (self.layer, self.head) in off else 'off'}")
        self.switch.setEnabled(bool(trace))
        self.all_on.setEnabled(bool(off))
        self.stage.setEnabled(self.form.index == 0)
        self.outlines.setEnabled(bool(trace and trace.tree) and self.form.index == 0)
        self.again.setVisible(bool(trace and not trace.tree))
        self.canvas.update()

    def _switch(self) -> None:
        if self.picture:
            self._set_off(self.picture.trace.heads_off ^ {(self.layer, self.head)})

    def _set_off(self, off: frozenset[tuple[int, int]]) -> None:
        edits = tuple(Ablate(layer, head) for layer, head in sorted(off))
        self.document.set_edits(self.picture.trace.model, edits)

    def _sample(self) -> None:
        def show(text: str) -> None:
            self.continuation = text
            self.canvas.update()

        trace, seed = self.picture.trace, self._samples
        self._samples += 1
        show("")
        prompt = "".join(trace.tokens)
        edits = self.document.edits_of(trace.model)
        self._sampling.start(
            lambda: continue_text(trace.model, prompt, _SAMPLED_CHARACTERS, 0.8, seed, edits), show
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if move := _MOVES.get(event.key()):
            self.act("head", self.layer + move[0], self.head + move[1])
        elif event.key() == Qt.Key.Key_Space:
            self._switch()
        else:
            super().keyPressEvent(event)

    def scene(self) -> Scene:
        stage, lines, outlines = (
            STAGES[self.stage.index],
            self.form.index == 1,
            self.outlines.isChecked(),
        )
        return AttentionScene(
            self.picture,
            self.layer,
            self.head,
            stage,
            lines,
            outlines,
            self.lit,
            self.continuation,
            self.canvas.camera,
        )

    def table(self) -> Rows | None:
        stage = "softmax" if self.form.index else STAGES[self.stage.index]
        return self.picture.table(self.layer, self.head, stage) if self.picture else None

    def save_into(self, saved: Saved) -> Saved:
        return structs.replace(saved, layer=self.layer, head=self.head)

    def restore(self, saved: Saved) -> None:
        self.picture, self.layer, self.head = None, saved.layer, saved.head
