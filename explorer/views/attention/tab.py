"""The Attention tab."""

import bisect
from typing import Any

import msgspec
from msgspec import structs
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from engine.analysis.words import WordSide
from engine.inference.edits import Ablate, Edits, ablated_heads
from engine.inference.model import Model
from engine.models.decoders import EncoderDecoder
from engine.models.encoder import WITH_EQUATIONS, Capability
from engine.runs.model_source import ModelSource
from explorer.draw.painter import Hotspot
from explorer.state.document import Document, Head
from explorer.state.jobs import Job
from explorer.state.stored import SavedState
from explorer.ui.controls import (
    ButtonGroup,
    Item,
    WrappingRow,
    button,
    check_box,
    label,
    row,
)
from explorer.ui.sampling import SamplingControls
from explorer.ui.tab import Tab
from explorer.views import forms_of
from explorer.views.attention import SAMPLED_CHARACTERS, AttentionOptions, main_picture
from explorer.views.attention.cross import CrossPicture
from explorer.views.attention.layouts import AttentionPair
from explorer.views.attention.scene import STAGES, AttentionPicture
from explorer.views.base import View
from explorer.views.tab import TraceTab
from explorer.views.tab_factory import tab_for

_MOVES: dict[int, tuple[int, int]] = {  # down and across
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
}
_ROW_MOVES: dict[int, int] = {Qt.Key.Key_Comma: -1, Qt.Key.Key_Period: 1}
_WORDS = 0  # the buttons of `units`
_PIECES = 1
_OWN_FORMS = ("Map", "Lines", "Arcs", "Inside", "Verdict")
_FORM_KEYS: dict[int, str] = {
    Qt.Key.Key_M: "Map",
    Qt.Key.Key_L: "Lines",
    Qt.Key.Key_I: "Inside",
    Qt.Key.Key_B: "Block",
    Qt.Key.Key_W: "Writing",
}
_TIPS = {
    "Map": "A grid: each row shows how much one token looks at each other one (M)",
    "Lines": "The same weights, as lines from each token to those that it looks at (L)",
    "Arcs": "Where each word looks most, beside the sentence's own dependencies",
    "Inside": "Work out one cell of the map, with its equations and numbers (I)",
    "Verdict": "Work out the answer from the last layer's vectors",
    "Block": "Follow one token through every part of a layer (B)",
    "Writing": "Watch the model write, one piece at a time (W)",
    "scores": "First stage: how well each token's query matches each key",
    "mask": "Second stage: the scores, without those of tokens that it may not look at",
    "softmax": "Last stage: the scores, turned into weights",
    "Words": "Give each word one row and one column",
    "Pieces": "Give one to each of the pieces into which the model cuts words",
}
_TOO_FEW_TOKENS = 4  # to be worth a map: a word, or its negation in brackets


def _clamped(index: int, count: int) -> int:
    return min(max(index, 0), count - 1)


class AttentionTab(TraceTab):
    """It opens on the head that matters most, and stays there until an input is loaded.

    A head that the person picks stays for as long as the model does, and so do those of a pair.
    """

    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self.layer = 0
        self.head = 0
        self.cell: tuple[int, int] | None = None  # (query, key) of the weight that Inside opens
        self.continuation = ""
        self._head_is_of: ModelSource | None = (
            None  # the model for which `layer` and `head` were set
        )
        self._is_picked = False  # by the person, and not for being the head that matters most
        self._sampling = Job(self)

        self._forms = {form.title: tab_for(form, document) for form in forms_of(view.name)}
        for tab in self._forms.values():
            tab.host, tab.title = self, self.title
        self._form_names = [*_OWN_FORMS, *self._forms]
        self.form = ButtonGroup("Show as", self._form_names, _TIPS)
        self.form_slot = row(self.form)
        self.stage = ButtonGroup("Stage", STAGES, _TIPS)
        self.stage.show_choice(STAGES.index("softmax"))
        self.outlines = check_box("Outline subtrees", "Draw the input's tree on the map", True)
        self.units = ButtonGroup("Positions", ("Words", "Pieces"), _TIPS)
        self.units.chosen.connect(self._show_units)
        self.stage.chosen.connect(self._show_stage)
        self.outlines.toggled.connect(lambda _: self._show_controls())
        self.form.chosen.connect(self._show_form)
        self.sampling = SamplingControls(document.sampling)
        document.sampling.changed.connect(self._sample)
        tip = "See how the answer changes without this head (Space)"
        self.switch = button("Switch head off", tip, self._switch)
        tip = "Switch every head back on"
        self.all_on = button("All on", tip, self._all_on)
        self._stage_title = label("  Stage")
        looks: list[Item] = [
            self.form_slot,
            self.units,
            self._stage_title,
            self.stage,
            label(" "),
            self.outlines,
        ]
        self.rows.insertWidget(0, WrappingRow(looks, [self.sampling, self.switch, self.all_on]))
        document.inputs_changed.connect(self._offer_forms)
        document.texts_replaced.connect(self._forget_head)

    # Which head, and which side

    def _knows_head(self, model: Model) -> bool:
        """Do `layer` and `head` hold for this model? If not, the view chooses a head."""
        is_from_document = self._is_picked and self._head_is_of is None  # so for any model
        return model.source == self._head_is_of or is_from_document

    def _head_for(self, model: Model) -> tuple[int, int] | None:
        if not self._knows_head(model):
            return self.document.heads.get(model.source)
        network = model.network
        if isinstance(network, EncoderDecoder):
            layers, heads = network.head.attention_shape
        else:
            layers, heads = network.encoder.attention_layers, network.encoder.heads
        return _clamped(self.layer, layers), _clamped(self.head, heads)

    def _forget_head(self) -> None:
        if not isinstance(self.document.beside, ModelSource):
            self.document.heads.clear()
            if not self._is_picked:
                self._head_is_of = None
        self._share_head()

    def _share_head(self) -> None:
        """Tell the other tabs, which show this head if its model stands beside theirs."""
        model = self.document.model_for(self.suits)
        if model and (head := self._head_for(model)):
            self.document.heads[model.source] = head

    def open_head(self, head: Head) -> None:
        if self.shown is not self:
            self._choose_form("Map")
        self.picture = None
        self.layer = head.layer
        self.head = head.head
        self._head_is_of = head.model.source
        self._is_picked = True
        if head.side is not None:
            self.document.show_side(head.side)
        self.refresh()

    def refresh(self) -> None:
        """Compute the picture. Until a head is chosen, turn from a side too short for a map."""
        model = self.document.model_for(self.suits)
        question = self.document.question
        if self.isVisible() and model and question and not self._head_for(model):
            lengths = [len(side) for side in question.sides]
            if lengths[self.document.side] <= _TOO_FEW_TOKENS < max(lengths):
                return self.document.show_side(lengths.index(max(lengths)))  # which refreshes
        super().refresh()

    def options(self, model: Model) -> AttentionOptions:
        layer, head = self._head_for(model) or (None, None)
        if isinstance(model.network, EncoderDecoder):  # it has one form, and no other controls
            return AttentionOptions(layer, head)
        form = self._form_name
        options: dict[str, Any] = dict(
            layer=layer,
            head=head,
            stage=self._stage_name if Capability.HEADS in model.offers else "softmax",
            lines=form == "Lines",
            arcs=form == "Arcs",
            by_word=self.units.index == _WORDS,
            inside=form == "Inside" and model.offers >= WITH_EQUATIONS,
            verdict=form == "Verdict" and model.offers >= WITH_EQUATIONS,
            unit=self.unit,
            outlines=self.outlines.isChecked(),
            continuation=self.continuation,
            temperature=self.document.sampling.temperature,
        )
        if isinstance(beside := self.beside, ModelSource) and beside in self.document.heads:
            options["beside_layer"], options["beside_head"] = self.document.heads[beside]
        return msgspec.convert(options, AttentionOptions)

    @property
    def shown_options(self) -> AttentionOptions:
        """Keep the layer that is loaded until the next arrives; a long input has only one."""
        options = super().shown_options
        if self.cell:
            options = structs.replace(options, query=self.cell[0], key=self.cell[1])
        if options.layer is None or self._is_at_hand(options.layer):
            return options
        return structs.replace(options, layer=self._main.layer)

    @property
    def replay_options(self) -> AttentionOptions:
        return structs.replace(self.shown_options, continuation=None)

    @property
    def _main(self) -> AttentionPicture:
        return main_picture(self.picture)

    @property
    def _is_cross(self) -> bool:
        return isinstance(self.picture, CrossPicture)

    def _is_at_hand(self, layer: int) -> bool:
        if self._is_cross:
            return True
        pictures = [self._main]
        if isinstance(self.picture, AttentionPair) and self.picture.shares_head:
            pictures.append(self.picture.second)
        return all(layer in picture.trace.maps for picture in pictures)

    def picture_changed(self, is_new_input: bool) -> None:
        if is_new_input:
            self.cell = None
        if self.trace:
            model = self.trace.model
            if self._has_pieces and self._stage_name != "softmax":
                self.units.show_choice(_PIECES)
            self.stage.buttons[-1].setText(model.network.encoder.weighting)
            if not self._knows_head(model):
                self.layer = self._main.layer
                self.head = self._main.head
                self._is_picked = False
            self._head_is_of = model.source
        if isinstance(self.picture, AttentionPair) and not self.picture.shares_head:
            second = self.picture.second
            self.document.heads[second.trace.model.source] = second.layer, second.head
        self._show_head(self.layer, self.head)
        self._sample()

    def act(self, name: str, *arguments: Any) -> None:
        if name == "head":
            self._is_picked = True
            self._show_head(*arguments)
        elif name == "second head" and isinstance(self.picture, AttentionPair):
            self.document.heads[self.picture.second.trace.model.source] = arguments
            self.refresh()
        elif name == "cell":
            self.cell = arguments
            self.canvas.update()

    def _show_head(self, layer: int, head: int) -> None:
        if self.picture is not None:
            self.layer = _clamped(layer, self._main.layers)
            self.head = _clamped(head, self._main.heads)
            self._share_head()
            if not self._is_at_hand(self.layer):
                self.refresh()
        self._show_controls()

    # The forms. Block and Writing have tabs of their own, which borrow the row of buttons.

    @property
    def forms(self) -> list[Tab]:
        return list(self._forms.values())

    @property
    def shown(self) -> TraceTab:
        return self._forms.get(self._form_name, self)

    @property
    def _form_name(self) -> str:
        return self._form_names[self.form.index]

    def _choose_form(self, name: str) -> None:
        self.form.show_choice(self._form_names.index(name))
        if self.form.parent() is not None and self.shown.isAncestorOf(self.form):
            return
        focused = next((each for each in self.form.buttons if each.hasFocus()), None)
        self.shown.form_slot.addWidget(self.form)
        self.form_changed.emit()
        self.form.show()
        if focused:
            focused.setFocus()

    def choose_form_by_key(self, event: QKeyEvent) -> bool:
        name = _FORM_KEYS.get(event.key())
        if name:
            self.form.buttons[self._form_names.index(name)].click()
        return name is not None

    def _show_form(self, index: int) -> None:
        self._choose_form(self._form_name)
        if self._form_name in ("Inside", "Verdict") or self._has_pieces:  # further forward passes
            self.refresh()
        self._show_controls()

    def _offer_forms(self) -> None:
        """Offer only the forms that suit the model and the input, and leave one that does not."""
        model = self.document.model_for(self.suits)
        question = self.document.question_for(model) if model else None
        if model is None or question is None:
            return
        is_cross = Capability.CROSS_ATTENTION in model.offers
        syntaxes = question.syntaxes[self.document.side :] or [None]
        has_arcs = bool(syntaxes[0] and syntaxes[0].is_dependency) and not is_cross
        can_open = model.offers >= WITH_EQUATIONS and not self.beside
        suits = {"Lines": not is_cross, "Arcs": has_arcs, "Inside": can_open, "Verdict": can_open}
        suits |= {name: tab.view.suits(model) for name, tab in self._forms.items()}
        for name, each in zip(self._form_names, self.form.buttons, strict=True):
            each.setEnabled(suits.get(name, True))
            each.setVisible(each.isEnabled() or name not in ("Arcs", "Writing"))
        self.outlines.setText("Mark dependencies" if has_arcs else "Outline subtrees")
        if not suits.get(self._form_name, True):
            self._choose_form("Map")
            self._show_controls()

    # The other controls

    @property
    def _stage_name(self) -> str:
        return STAGES[self.stage.index]

    def _show_units(self, index: int) -> None:
        if index == _WORDS:  # a word has weights, but no scores
            self.stage.show_choice(STAGES.index("softmax"))
        self.refresh()

    def _show_stage(self, index: int) -> None:
        if self._has_pieces and STAGES[index] != "softmax":
            self.units.show_choice(_PIECES)
            self.refresh()
        self._show_controls()

    @property
    def _has_pieces(self) -> bool:
        """Does a model on show split words into pieces, as BERT does?"""
        if isinstance(self.picture, AttentionPair) and self.picture.second.side.question.pieces:
            return True
        return self.trace is not None and bool(self.trace.question.pieces)

    @property
    def _offers_heads(self) -> bool:
        """Can its scores be read and its heads switched off? Some models give only their maps."""
        return self.trace is None or Capability.HEADS in self.trace.model.offers

    def _show_controls(self) -> None:
        for control in (self._stage_title, self.stage, self.switch, self.all_on):
            control.setVisible(not self._is_cross)
        self.units.setVisible(self._has_pieces)
        self.units.setEnabled(self._form_name != "Arcs")
        is_off = (self.layer, self.head) in ablated_heads(self._edits)
        is_map = self._form_name not in ("Lines", "Arcs")
        self.switch.setText("Switch head on" if is_off else "Switch head off")
        self.switch.setEnabled(self.picture is not None and self._offers_heads)
        self.all_on.setEnabled(any(isinstance(edit, Ablate) for edit in self._edits))
        self.stage.setEnabled(is_map and self._offers_heads)
        if not self._offers_heads:
            self.stage.show_choice(STAGES.index("softmax"))
        self.outlines.setEnabled(is_map)
        self.outlines.setVisible(not self._continues_text and not self._is_cross)
        self.sampling.setVisible(self._continues_text)
        self.canvas.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _MOVES and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._move_cell(*_MOVES[event.key()])
        elif event.key() in _MOVES:
            down, across = _MOVES[event.key()]
            self.act("head", self.layer + down, self.head + across)
        elif event.key() in _ROW_MOVES:
            self._move_row(_ROW_MOVES[event.key()])
        elif event.key() == Qt.Key.Key_Space:
            self._switch()
        else:
            super().keyPressEvent(event)

    def step(self, direction: int) -> bool:
        """Step through the heads, layer by layer."""
        if self.picture is None:
            return False
        heads = self._main.heads
        number = self.layer * heads + self.head + direction
        if not 0 <= number < self._main.layers * heads:
            return False
        self.act("head", *divmod(number, heads))
        return True

    def _move_row(self, direction: int) -> None:
        if self.picture is None:
            return
        shown = self.picture.side if self._is_cross else self._main.trace.side
        # The position at which each row starts; a word's row covers all of its pieces.
        rows = shown.firsts.tolist() if isinstance(shown, WordSide) else list(range(len(shown)))
        highlight = self.focus().highlight
        if highlight is None:
            row = 0 if direction > 0 else len(rows) - 1
        else:
            highlight_row = bisect.bisect_right(rows, highlight) - 1
            row = _clamped(highlight_row + direction, len(rows))
        self.document.point(None)
        self._click(Hotspot(rows[row]))

    def _move_cell(self, down: int, across: int) -> None:
        if self.picture is not None and not self._is_cross:
            options = self.shown_options
            layer = self._main.layer if options.layer is None else options.layer
            _, _, query, key = self._main.cell(layer, self.head, options.query, options.key)
            tokens = len(self._main.labels)
            self.act("cell", _clamped(query + down, tokens), _clamped(key + across, tokens))

    # Switching heads off

    @property
    def _edits(self) -> Edits:
        """Read from the document, since the picture may still be catching up with it."""
        return self.document.edits_of(self.trace.model) if self.trace else ()

    def _switch(self) -> None:
        if self.trace and self._offers_heads and not self._is_cross:
            self._is_picked = True
            self.document.switch(self.trace.model, Ablate(self.layer, self.head))

    def _all_on(self) -> None:
        if self.trace:
            self.document.switch_all_on(self.trace.model)

    # Continuing a text

    @property
    def _continues_text(self) -> bool:
        return self.trace is not None and self.trace.model.objective.causal

    def _sample(self) -> None:
        self._sampling.cancel()
        self._show_continuation("")
        trace = self.trace
        temperature, seed = self.document.sampling.temperature, self.document.sampling.seed
        if trace and self._continues_text:
            self._sampling.start(
                lambda: trace.continuation(SAMPLED_CHARACTERS, temperature, seed),
                self._show_continuation,
            )

    def _show_continuation(self, text: str) -> None:
        self.continuation = text
        self.canvas.update()

    def save_into(self, saved: SavedState) -> SavedState:
        saved = structs.replace(
            saved,
            layer=self.layer,
            head=self.head,
            form=self._form_name,
            stage=self._stage_name,
            outlines=self.outlines.isChecked(),
            by_word=self.units.index == _WORDS,
            temperature=self.document.sampling.temperature,
            seed=self.document.sampling.seed,
        )
        return saved if self.shown is self else self.shown.save_into(saved)

    def restore(self, saved: SavedState) -> None:
        self.job.cancel()  # a picture of the old model must not cut the layer and head down
        self.picture = None
        self.trace = None
        self.cell = None
        self._choose_form(saved.form if saved.form in self._form_names else "Map")
        for tab in self._forms.values():  # only the one on show has the document's step
            tab.restore(saved if tab is self.shown else structs.replace(saved, tab=""))
        self.stage.show_choice(STAGES.index(saved.stage if saved.stage in STAGES else "softmax"))
        self.outlines.setChecked(saved.outlines)
        self.units.show_choice(_WORDS if saved.by_word else _PIECES)
        if 0 < saved.temperature <= 2:
            self.document.sampling.choose(saved.temperature, max(0, saved.seed))
        self.layer = saved.layer
        self.head = saved.head
        self._head_is_of = None
        self._is_picked = saved.tab == self.title or (saved.layer, saved.head) != (0, 0)


TAB = AttentionTab
