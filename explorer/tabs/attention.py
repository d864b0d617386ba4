"""The Attention tab."""

from typing import Any

import msgspec
from msgspec import structs
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from engine.inference.edits import Ablate, ablated_heads
from engine.inference.trained import Trained
from explorer.scenes.attention import STAGES
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.state.stored import Saved
from explorer.views.attention import SAMPLED_CHARACTERS, AttentionOptions
from explorer.views.base import View
from explorer.widgets.controls import STRETCH, Choice, button, label, row, tick_box
from explorer.widgets.trace_tab import TraceTab

_MOVES: dict[int, tuple[int, int]] = {  # layers and heads
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
}


def _within(index: int, count: int) -> int:
    return min(max(index, 0), count - 1)


class AttentionTab(TraceTab):
    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self.layer = 0
        self.head = 0
        self.continuation = ""
        self._seed = 0  # only "Sample again" changes it, so a new text shows what an edit did
        self._sampling = Job(self)

        self.form = Choice("Show as", ("Map", "Lines"))
        self.stage = Choice("Stage", STAGES)
        self.stage.show_choice(STAGES.index("softmax"))
        self.outlines = tick_box("Outline subtrees", "Draw the true subtrees on the map", True)
        for signal in (self.form.chosen, self.stage.chosen, self.outlines.toggled):
            signal.connect(lambda _: self._show_controls())
        self.again = button("Sample again", "Draw another continuation", self._sample_again)
        tip = "Silence this head, and see the answer move (Space)"
        self.switch = button("Switch head off", tip, self._switch)
        tip = "Switch every head back on"
        self.all_on = button("All on", tip, lambda: self._set_heads_off(frozenset()))
        looks = [self.form, label("  Stage"), self.stage, label(" "), self.outlines]
        self.rows.insertLayout(0, row(*looks, STRETCH, self.again, self.switch, self.all_on))

    def options(self, model: Trained) -> AttentionOptions:
        encoder = model.network.encoder
        options = dict(
            layer=_within(self.layer, encoder.attention_layers),
            head=_within(self.head, encoder.heads),
            stage=STAGES[self.stage.index],
            lines=self.form.index == 1,
            outlines=self.outlines.isChecked(),
            continuation=self.continuation,
        )
        return msgspec.convert(options, AttentionOptions)

    @property
    def shown_options(self) -> AttentionOptions:
        """Of a long input only one layer is at hand. It stays on show until the next arrives."""
        options = super().shown_options
        at_hand = self.picture.trace.maps
        if options.layer in at_hand:
            return options
        return structs.replace(options, layer=min(at_hand))

    @property
    def _continues_text(self) -> bool:
        return self.trace is not None and self.trace.model.task.objective.per_token

    @property
    def _heads_off(self) -> frozenset[tuple[int, int]]:
        """By the document, which a picture that is being computed has yet to catch up with."""
        if self.trace is None:
            return frozenset()
        return ablated_heads(self.document.edits_of(self.trace.model))

    def picture_changed(self, is_new_input: bool) -> None:
        if self.trace:
            self.stage.buttons[-1].setText(self.trace.model.network.encoder.weighting)
        self.act("head", self.layer, self.head)
        self._sample()

    def act(self, name: str, *arguments: Any) -> None:
        if self.picture:
            layer, head = arguments
            self.layer = _within(layer, self.picture.layers)
            self.head = _within(head, self.picture.heads)
            if self.layer not in self.picture.trace.maps:
                self.refresh()
        self._show_controls()

    def _show_controls(self) -> None:
        is_off = (self.layer, self.head) in self._heads_off
        is_map = self.form.index == 0
        self.switch.setText("Switch head on" if is_off else "Switch head off")
        self.switch.setEnabled(self.picture is not None)
        self.all_on.setEnabled(bool(self._heads_off))
        self.stage.setEnabled(is_map)
        self.outlines.setEnabled(is_map and bool(self.picture and self.picture.trace.tree))
        self.again.setVisible(self._continues_text)
        self.canvas.update()

    def _switch(self) -> None:
        self._set_heads_off(self._heads_off ^ {(self.layer, self.head)})

    def _set_heads_off(self, heads: frozenset[tuple[int, int]]) -> None:
        if self.trace is None:
            return
        model = self.trace.model
        others = [edit for edit in self.document.edits_of(model) if not isinstance(edit, Ablate)]
        ablations = [Ablate(layer, head) for layer, head in sorted(heads)]
        self.document.set_edits(model, (*others, *ablations))

    def _sample_again(self) -> None:
        self._seed += 1
        self._sample()

    def _sample(self) -> None:
        self._sampling.cancel()
        self._show_continuation("")
        trace = self.trace
        seed = self._seed
        if trace and self._continues_text:
            self._sampling.start(
                lambda: trace.continuation(SAMPLED_CHARACTERS, seed=seed), self._show_continuation
            )

    def _show_continuation(self, text: str) -> None:
        self.continuation = text
        self.canvas.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _MOVES:
            down, across = _MOVES[event.key()]
            self.act("head", self.layer + down, self.head + across)
        elif event.key() == Qt.Key.Key_Space:
            self._switch()
        else:
            super().keyPressEvent(event)

    def save_into(self, saved: Saved) -> Saved:
        return structs.replace(saved, layer=self.layer, head=self.head)

    def restore(self, saved: Saved) -> None:
        self.job.cancel()  # a picture of the old model must not cut the layer and head down
        self.picture = None
        self.layer = saved.layer
        self.head = saved.head
