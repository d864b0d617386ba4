"""The controls of the block, on the Attention tab."""

from functools import partial
from typing import Any

from msgspec import structs
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from engine.inference.edits import Ablate, ablated_parts
from engine.inference.model import Model
from engine.models.encoder import Capability
from engine.models.worked.block import ATTENTION, FEED_FORWARD
from explorer.draw.painter import Hotspot
from explorer.draw.timeline import step_at
from explorer.state.document import Document
from explorer.state.stored import SavedState
from explorer.ui.controls import ButtonGroup, WrappingRow, button, label, row
from explorer.views.base import View
from explorer.views.block import BlockOptions
from explorer.views.block.picture import BlockPicture
from explorer.views.stepped_tab import SteppedTab

_SWITCH_KEYS: dict[int, str] = {Qt.Key.Key_A: ATTENTION, Qt.Key.Key_F: FEED_FORWARD}
_TOKEN_KEYS: dict[int, int] = {Qt.Key.Key_Comma: -1, Qt.Key.Key_Period: 1}
_STAGE_KEYS: dict[int, int] = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}

_DIRECTION_TIPS = {
    "Forward": "How the answer is computed (G switches)",
    "Backward": "How the gradient flows back from the answer (G switches)",
}


class BlockTab(SteppedTab):
    picture: BlockPicture | None

    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self.form_slot = row()
        self.query: int | None = None  # the position that is followed; None for the last
        self.part: str | None = None  # that was clicked; it holds until the playhead moves
        self._query_is_of: object = None  # the input and side that `query` is a position of
        self._was_backward = False
        self._stage = 1  # that was last on show

        self.direction = ButtonGroup("Direction (G)", list(_DIRECTION_TIPS), tips=_DIRECTION_TIPS)
        self.switches = {
            ATTENTION: button("Attention off", "This block's attention adds nothing (A)"),
            FEED_FORWARD: button("Feed-forward off", "Its feed-forward layer adds nothing (F)"),
        }
        for branch, switch in self.switches.items():
            switch.setCheckable(True)
            switch.clicked.connect(partial(self._switch, branch))
        self.all_on = button("All on", "Switch every head and part back on", self._all_on)
        controls = WrappingRow(
            [self.form_slot, label("  Pass"), self.direction],
            [*self.switches.values(), self.all_on],
        )
        self.rows.insertWidget(0, controls)

        self.direction.chosen.connect(lambda _: self.refresh())
        self.playhead.moved.connect(self._follow_playhead)

    def options(self, model: Model) -> BlockOptions:
        backward = self.direction.index == 1 and Capability.PATCHING in model.offers
        layer = min(max(self._stage - 1, 0), model.network.encoder.attention_layers - 1)
        return BlockOptions(layer, self.query, backward=backward)

    @property
    def shown_options(self) -> BlockOptions:
        return structs.replace(super().shown_options, part=self.part, unit=self.unit)

    def refresh(self) -> None:
        """Keep following one position for as long as the input and the model's design stay."""
        model = self.document.model_for(self.suits)
        question = self.document.question_for(model) if model else None
        if model and question:
            subject = question.sides, self.document.side, model.config.preset
            if self._query_is_of not in (None, subject):
                self.query = None
            self._query_is_of = subject
            side = question.sides[min(self.document.side, len(question.sides) - 1)]
            batch = model.vocabulary.encode([side])
            if (self.query or 0) >= model.network.encoder.position_counts(batch)[0]:
                self.query = None  # a document may name any
        super().refresh()

    def picture_changed(self, is_new_input: bool) -> None:
        """Stay at the same place on the path, whatever else has changed."""
        picture, part = self.picture, self.part
        if picture and self.wanted_step is None:
            is_same_path = self.playhead.steps == picture.steps
            if picture.backward != self._was_backward or not is_same_path:
                self.wanted_step = picture.end_of(self._stage)
            else:
                self.wanted_step = round(self.playhead.target)
        super().picture_changed(is_new_input)
        if picture:
            self._was_backward = picture.backward
            self.part = part
            self.direction.setEnabled(Capability.PATCHING in picture.side.model.offers)

    def show_all_steps(self) -> None:
        """The part on show is what the person wants to watch as the model learns."""

    def _follow_playhead(self) -> None:
        self.part = None
        if self.picture:
            self._stage = self.picture.all_steps[max(0, step_at(self.playhead.position))].stage
        self._show_switches()

    @property
    def _layer(self) -> int | None:
        return self.picture.stages[self._stage].layer if self.picture else None

    def _show_switches(self) -> None:
        edits = self.document.edits_of(self.trace.model) if self.trace else ()
        for branch, switch in self.switches.items():
            switch.setEnabled(self._layer is not None)
            switch.setChecked((self._layer, branch) in ablated_parts(edits))
        self.all_on.setEnabled(any(isinstance(edit, Ablate) for edit in edits))

    def _switch(self, branch: str, *_: object) -> None:
        if self.trace and self._layer is not None:
            self.document.switch(self.trace.model, Ablate(self._layer, part=branch))

    def _all_on(self) -> None:
        if self.trace:
            self.document.switch_all_on(self.trace.model)

    def act(self, name: str, *arguments: Any) -> None:
        if self.picture is None:
            return
        if name == "switch":
            self._switch(*arguments)
        elif name == "stage":
            self.playhead.seek(self.picture.end_of(*arguments))
        elif name == "open":
            (symbol,) = arguments
            self.playhead.seek(self.picture.after(self._stage, symbol))
            self.part = symbol
            self.unit = None
            self.canvas.update()

    def _click(self, hotspot: Hotspot | None) -> None:
        super()._click(hotspot)
        if hotspot and hotspot.node is not None:
            self.query = hotspot.node
            self.refresh()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, picture = event.key(), self.picture
        if key in _SWITCH_KEYS:
            self._switch(_SWITCH_KEYS[key])
        elif key == Qt.Key.Key_G:
            self.direction.buttons[1 - self.direction.index].click()
        elif key in _STAGE_KEYS:
            self.act("stage", self._stage + _STAGE_KEYS[key])
        elif key in _TOKEN_KEYS and picture:
            query = picture.query if self.query is None else self.query
            self._click(Hotspot(min(max(query + _TOKEN_KEYS[key], 0), len(picture.symbols) - 1)))
        else:
            super().keyPressEvent(event)

    def save_into(self, saved: SavedState) -> SavedState:
        backward = self.direction.index == 1
        return structs.replace(super().save_into(saved), query=self.query, backward=backward)

    def restore(self, saved: SavedState) -> None:
        super().restore(saved)
        self.query = saved.query if (saved.query or 0) >= 0 else None
        self._query_is_of = None
        self._stage = 1
        self.direction.show_choice(int(saved.backward))


TAB = BlockTab
