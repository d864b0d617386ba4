"""Shift, Reduce and Undo, for building a tree by hand."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QPushButton, QWidget

from engine.analysis.by_hand import REDUCE, SHIFT, refusal
from explorer.widgets.controls import button, row


class HandControls(QWidget):
    moved = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.moves = ""
        self._words = 0
        self._cleared = ""  # the moves that Start again took away, for Undo to bring back
        self.shift = button("Shift", "Put the next word on the stack (S)", lambda: self._add(SHIFT))
        self.reduce = button("Reduce", "Join the top two cards (R)", lambda: self._add(REDUCE))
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
