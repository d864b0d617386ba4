"""The Stack tab. It shows a new model at once, and the probe's readings when they are ready."""

from typing import Any

from msgspec import structs
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QPushButton, QWidget

from engine.analysis.by_hand import REDUCE, SHIFT, can_build, refusal
from engine.analysis.equations import WorkedStep
from engine.analysis.probe import can_probe, fit_probe, fitted_probe
from engine.errors import InputError
from engine.inference.edits import Bind, checked_edits
from engine.inference.model import Model
from engine.models.encoder import Capability
from explorer.draw.equations import equations_table
from explorer.draw.export import Rows
from explorer.draw.painter import Scene
from explorer.state.document import Beside, Document
from explorer.state.jobs import Job
from explorer.state.stored import SavedState
from explorer.state.titles import short_name
from explorer.ui.controls import button, row
from explorer.views.base import View
from explorer.views.stack import StackOptions
from explorer.views.stack.by_hand import BuiltPicture
from explorer.views.stack.layouts import InsideScene, PairPicture
from explorer.views.stack.rules import RulesPicture
from explorer.views.stack.scene import StackPicture
from explorer.views.stepped_tab import SteppedTab

_Input = tuple[int, tuple[str, ...]]  # a side, and its tokens


class HandControls(QWidget):
    moved = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.moves = ""
        self._words = 0
        self._cleared = ""  # the moves that Start again took away, for Undo to bring back
        self.shift = button("Shift", "Put the next word on the stack (S)", lambda: self._add(SHIFT))
        self.reduce = button(
            "Reduce", "Join the top two items of the stack (R)", lambda: self._add(REDUCE)
        )
        self.undo = button("Undo", "Take the last move back (U)", self._undo)
        self.clear = button("Start again", "Empty the stack; Undo brings it back", self._clear)
        self.by_key: dict[int, QPushButton] = {
            Qt.Key.Key_S: self.shift,
            Qt.Key.Key_R: self.reduce,
            Qt.Key.Key_U: self.undo,
            Qt.Key.Key_Backspace: self.undo,
        }
        self.setLayout(row(self.shift, self.reduce, self.undo, self.clear, spacing=5))

    def start(self, words: int, moves: str) -> None:
        """Keeps as many of the moves as these words allow."""
        self._words = words
        self.moves = ""
        for move in moves[: 2 * words]:
            if refusal(move, self.moves, words):
                break
            self.moves += move
        self._enable()

    def forget_cleared(self) -> None:
        self._cleared = ""

    def _add(self, move: str) -> None:
        self._set(self.moves + move)

    def _undo(self) -> None:
        if self.moves:
            return self._set(self.moves[:-1])
        cleared = self._cleared
        self.forget_cleared()
        self._set(cleared)

    def _clear(self) -> None:
        self._cleared = self.moves
        self._set("")

    def _set(self, moves: str) -> None:
        self.moves = moves
        self._enable()
        self.moved.emit()

    def _enable(self) -> None:
        self.shift.setEnabled(not refusal(SHIFT, self.moves, self._words))
        self.reduce.setEnabled(not refusal(REDUCE, self.moves, self._words))
        self.undo.setEnabled(bool(self.moves or self._cleared))
        self.clear.setEnabled(bool(self.moves))


class StackTab(SteppedTab):
    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self._fitting = Job(self)
        self._being_fitted: Model | None = None
        self._opening = Job(self, patience=0.03)
        self._being_opened: Any = None  # the picture whose verdict `_opening` works out
        self.inside = button("Inside", "Show the equations and the numbers of each step (I)")
        self.inside.setCheckable(True)
        tip = "Shift and reduce yourself, and see what the model makes of your tree (H)"
        self.by_hand = button("By hand", tip, self._switch_hand)
        self.by_hand.setCheckable(True)
        self.hand = HandControls()
        self.true_tree: tuple[str, ...] = ()  # the answer key, while a lesson's page has one
        self._hand_is_for: _Input | None = None
        self._moves_made: dict[_Input | None, str] = {}  # under None, those of a restored document
        self._task_name = document.task.name  # of the task that By hand was set for
        self._show_hand()
        self.player.add(self.by_hand)
        self.binary = self.add_binary_button()
        self.player.add(self.inside)

        self.inside.toggled.connect(lambda _: self.canvas.update())
        self.playhead.moved.connect(self._open_verdict)
        self.hand.moved.connect(self._keep_moves)
        document.texts_replaced.connect(self._follow_task)

    def options(self, model: Model) -> StackOptions:
        has_probe = fitted_probe(model) is not None
        can_open = Capability.STATES in model.offers and not self.beside
        return StackOptions(
            probe=has_probe,
            inside=self.inside.isChecked() and can_open,
            unit=self.unit,
            binary=self.document.binary,
            moves=self.moves,
            true_tree=self.true_tree,
        )

    # Building the tree by hand

    @property
    def is_built_by_hand(self) -> bool:
        return self.by_hand.isChecked()

    @property
    def moves(self) -> str | None:
        return self.hand.moves if self.by_hand.isChecked() else None

    def _switch_hand(self) -> None:
        model = self.document.model_for(self.suits)
        if self.by_hand.isChecked() and model and not can_build(model):
            self.by_hand.setChecked(False)
            advice = "Choose a model that is, such as Tree LSTM."
            return self.document.error_message.emit(
                f"{short_name(model)} is not told a tree. {advice}"
            )
        self._show_hand()
        self.document.inputs_changed.emit()  # the Beside button follows too

    def _follow_task(self) -> None:
        """Another task opens on a finished tree, and not on an empty stack."""
        if self.document.task.name != self._task_name:
            self._task_name = self.document.task.name
            self.by_hand.setChecked(False)
            self._show_hand()

    def _show_hand(self) -> None:
        advice = "Press Shift to take the first word."
        if self.hand.moves:  # Home has wound the picture back
            advice = "Press Space to replay your moves."
        self.player.swap_player(self.hand, self.by_hand.isChecked(), advice)
        self.inside.setVisible(not self.by_hand.isChecked())

    def beside_choices(self) -> list[Beside]:
        return [] if self.by_hand.isChecked() else super().beside_choices()

    def refresh(self) -> None:
        model = self.document.model_for(self.suits)
        question = self.document.question_for(model) if model else None
        if self.by_hand.isChecked() and model and not can_build(model):
            self.by_hand.setChecked(False)
            self._show_hand()
        if question and question.trees and self.by_hand.isChecked():
            tree = question.trees[self.document.side]
            on_show = self.document.side, tree.tokens
            if on_show != self._hand_is_for:
                self.hand.forget_cleared()
            self._hand_is_for = on_show
            if None in self._moves_made:
                self._moves_made = {self._hand_is_for: self._moves_made[None]}
            words = len(tree) - len(tree.inner)
            self.hand.start(words, self._moves_made.get(self._hand_is_for, ""))
            self._show_hand()
        super().refresh()

    def _keep_moves(self) -> None:
        if self._hand_is_for:
            self._moves_made[self._hand_is_for] = self.hand.moves
        self.refresh()

    def _show_last_move(self, shown_before: float) -> None:
        """Animate the move that was just made. An undo is not animated."""
        steps = self.picture.steps
        if shown_before < steps:
            self.playhead.reset(steps, steps - 1)
            self.playhead.step(1)

    # The picture

    @property
    def is_busy(self) -> bool:
        return super().is_busy or self._fitting.busy

    def picture_changed(self, is_new_input: bool) -> None:
        shown_before = self.playhead.target
        super().picture_changed(is_new_input)
        if isinstance(self.picture, BuiltPicture) and not is_new_input:
            self._show_last_move(shown_before)
        is_pair = isinstance(self.picture, PairPicture)
        has_rules = isinstance(self.picture, RulesPicture)
        self.inside.setEnabled(not (is_pair or has_rules or self.comparison))
        self.by_hand.setEnabled(not has_rules)
        panes = self.picture.panes if is_pair else [self.picture]
        self.binary.setVisible(any(isinstance(p, StackPicture) and p.syntax for p in panes))
        self._open_verdict()
        if self.trace is None or is_pair or self.comparison:
            return
        model = self.trace.model
        if can_probe(model) and self.picture.probe is None and model is not self._being_fitted:
            self._being_fitted = model
            self._fitting.start(lambda: fit_probe(model), lambda _: self._show_probe())

    def _show_probe(self) -> None:
        self._being_fitted = None
        self.refresh()

    @property
    def _is_at_verdict(self) -> bool:
        """Is the playhead past the last position, where the classifier's steps are shown?"""
        return self.playhead.position > self.picture.positions

    def _open_verdict(self) -> None:
        picture = self.picture
        if picture is None or picture is self._being_opened:
            return
        if self._is_at_verdict:
            self._being_opened = picture
            self._opening.start(picture.open_verdict, lambda _: self.canvas.update())

    def act(self, name: str, *arguments: Any) -> None:
        if name == "inside":
            self.inside.setChecked(True)
        elif name == "bind":
            self._bind(Bind(*arguments))
        elif name == "unbind":
            self._bind(None)

    def _bind(self, moved: Bind | None) -> None:
        """Move a word to another rung or, with None, put them all back."""
        assert self.trace
        model = self.trace.model
        try:
            edits = checked_edits(model.network, [moved] if moved else [])
        except InputError:
            return self.document.error_message.emit(f"{short_name(model)} does not know that word.")
        kept = [
            edit
            for edit in self.document.edits_of(model)
            if not isinstance(edit, Bind) or (moved and edit.word != moved.word)
        ]
        self.document.set_edits(model, (*kept, *edits))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_H:
            self.by_hand.click()
        elif self.by_hand.isChecked() and event.key() in self.hand.by_key:
            self.hand.by_key[event.key()].click()
        elif event.key() == Qt.Key.Key_I:
            self.inside.click()
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.unit = (self.unit or 0) + (1 if event.key() == Qt.Key.Key_Up else -1)
            self.canvas.update()
        else:
            super().keyPressEvent(event)

    def exported_scene(self) -> Scene:
        if self._is_at_verdict:
            self.picture.open_verdict()  # a file cannot wait for it
        return super().exported_scene()

    def table(self) -> Rows | None:
        if self.picture is None:
            return None
        opened = self._opened_step()
        return equations_table(opened) if opened else super().table()

    def _opened_step(self) -> WorkedStep | None:
        if self._is_at_verdict:
            self.picture.open_verdict()
        scene = self.scene()
        return scene.opened if isinstance(scene, InsideScene) else None

    def save_into(self, saved: SavedState) -> SavedState:
        saved = super().save_into(saved)
        return structs.replace(saved, inside=self.inside.isChecked(), moves=self.moves)

    def restore(self, saved: SavedState) -> None:
        super().restore(saved)
        self.inside.setChecked(saved.inside)
        self.by_hand.setChecked(saved.moves is not None)
        self._task_name = saved.task
        self._hand_is_for = None
        self._moves_made = {None: saved.moves or ""}
        self._show_hand()


TAB = StackTab
