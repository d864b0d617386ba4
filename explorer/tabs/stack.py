"""The Stack tab. It shows a new model at once, and the probe's readings when they are ready."""

from typing import Any

from msgspec import structs
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from engine.analysis.probe import can_probe, fit_probe, fitted_probe
from engine.analysis.workings import Opened
from engine.inference.trained import Trained
from explorer.figures.export import Rows
from explorer.scenes.ink import Scene
from explorer.scenes.inside import InsideScene
from explorer.scenes.pair import PairPicture
from explorer.scenes.stack import StackPicture
from explorer.scenes.working import working_table
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.state.stored import Saved
from explorer.views.base import View
from explorer.views.stack import StackOptions
from explorer.widgets.controls import button
from explorer.widgets.trace_tab import SteppedTab


class StackTab(SteppedTab):
    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self._fitting = Job(self)
        self._being_fitted: Trained | None = None
        self._opening = Job(self, patience=0.03)
        self._being_opened: Any = None  # the picture whose verdict that is
        self.inside = button("Inside", "Open each step: its equations and its numbers (I)")
        self.inside.setCheckable(True)
        self.binary = button("Binary", "Show the binary tree that the model computes on")
        self.binary.setCheckable(True)
        self.transport.add(self.binary)
        self.transport.add(self.inside)

        self.inside.toggled.connect(lambda _: self.canvas.update())
        self.binary.toggled.connect(lambda _: self.canvas.update())
        self.playhead.moved.connect(self._open_verdict)

    def options(self, model: Trained) -> StackOptions:
        has_probe = fitted_probe(model) is not None
        return StackOptions(has_probe, self.inside.isChecked(), self.unit, self.binary.isChecked())

    def picture_changed(self, is_new_input: bool) -> None:
        super().picture_changed(is_new_input)
        is_pair = isinstance(self.picture, PairPicture)
        self.inside.setEnabled(not is_pair)
        panes = self.picture.panes if is_pair else [self.picture]
        self.binary.setVisible(any(isinstance(p, StackPicture) and p.written for p in panes))
        self._open_verdict()
        if self.trace is None or is_pair:
            return
        model = self.trace.model
        if can_probe(model) and self.picture.probe is None and model is not self._being_fitted:
            self._being_fitted = model
            self._fitting.start(lambda: fit_probe(model), lambda _: self._show_probe())

    def _show_probe(self) -> None:
        self._being_fitted = None
        self.refresh()

    def _open_verdict(self) -> None:
        picture = self.picture
        if picture is None or picture is self._being_opened:
            return
        if self.playhead.position > picture.positions:
            self._being_opened = picture
            self._opening.start(picture.open_verdict, lambda _: self.canvas.update())

    def act(self, name: str, *arguments: Any) -> None:
        if name == "inside":
            self.inside.setChecked(True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_I:
            self.inside.click()
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.unit = (self.unit or 0) + (1 if event.key() == Qt.Key.Key_Up else -1)
            self.canvas.update()
        else:
            super().keyPressEvent(event)

    def _exported_scene(self) -> Scene:
        if self.playhead.position > self.picture.positions:
            self.picture.open_verdict()  # a file cannot wait for it
        return super()._exported_scene()

    def table(self) -> Rows | None:
        opened = self._opened_step() if self.picture else None
        return working_table(opened) if opened else super().table()

    def _opened_step(self) -> Opened | None:
        if self.playhead.position > self.picture.positions:
            self.picture.open_verdict()
        scene = self.scene()
        return scene.opened if isinstance(scene, InsideScene) else None

    def save_into(self, saved: Saved) -> Saved:
        return structs.replace(super().save_into(saved), inside=self.inside.isChecked())

    def restore(self, saved: Saved) -> None:
        super().restore(saved)
        self.inside.setChecked(saved.inside)
