"""The Gradients tab. It checks whichever gradient is on show, off the event loop."""

import dataclasses
from typing import Any

from engine.inference.model import Model
from explorer.draw.focus import Focus
from explorer.draw.painter import Hotspot, Scene
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.views.base import View
from explorer.views.gradients import GradientOptions, GradientsView
from explorer.views.gradients.scene import State
from explorer.views.stepped_tab import SteppedTab


class GradientsTab(SteppedTab):
    view: GradientsView

    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self._layer = 0  # the last that was pointed at
        self._checking = Job(self)
        self.binary = self.add_binary_button()
        self.playhead.moved.connect(self._check)
        document.selection_changed.connect(self._check)
        self.canvas.pointed.connect(self._point_at_layer)

    def options(self, model: Model) -> GradientOptions:
        return GradientOptions(binary=self.document.binary)

    def focus(self) -> Focus:
        return dataclasses.replace(super().focus(), highlight_layer=self._layer)

    @property
    def chosen(self) -> State:
        return self.view.chosen(self.picture, self.shown_options, self.focus())

    def _point_at_layer(self, hotspot: Hotspot | None) -> None:
        if hotspot and hotspot.action:
            self.act(*hotspot.action)

    def act(self, name: str, *arguments: Any) -> None:
        if name == "layer":
            self._layer = arguments[0]
            self._check()
            self.canvas.update()

    def picture_changed(self, is_new_input: bool) -> None:
        super().picture_changed(is_new_input)
        shape = self.picture.shape if self.picture else None
        self.binary.setVisible(shape is not None and shape.written is not shape.binary)
        self._check()

    def _check(self) -> None:
        if self.picture is None or not self.isVisible() or self.playhead.moving:
            return
        picture = self.picture
        chosen = self.chosen
        if chosen not in picture.checks:
            self._checking.start(lambda: picture.check(chosen), lambda _: self.canvas.update())

    def exported_scene(self) -> Scene:
        self.picture.check(self.chosen)  # a file cannot wait for it
        return super().exported_scene()


TAB = GradientsTab
