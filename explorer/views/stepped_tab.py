"""The tab of an animated view, with a playhead and its buttons."""

import dataclasses
from collections.abc import Callable

from msgspec import structs
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QPushButton

from explorer.draw.focus import Focus
from explorer.draw.painter import Scene
from explorer.draw.slide import Captions
from explorer.draw.timeline import HEIGHT_IN_EXPORT, captioned, step_at
from explorer.state.document import Document
from explorer.state.stored import SavedState
from explorer.ui.controls import button
from explorer.ui.player import PlayerBar, Playhead
from explorer.views.base import SteppedView, View
from explorer.views.tab import TraceTab


class SteppedTab(TraceTab):
    view: SteppedView
    _extra_export_height = HEIGHT_IN_EXPORT

    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self.playhead = Playhead(self)
        self.playhead.moved.connect(self.canvas.update)
        self.player = PlayerBar(document, self.playhead)
        self.rows.addWidget(self.player)
        self.wanted_step: int | None = None  # at which the next picture opens
        self._wants_finished = False  # the next picture opens at its end
        self._wants_playing = False  # the next picture starts to play

    def add_binary_button(self) -> QPushButton:
        """Add the switch for `Document.binary`, which all tabs share."""
        tip = "Show the tree that the model computes on, in which a step joins exactly two parts"
        binary = button("Binary tree", tip)
        binary.setCheckable(True)
        binary.toggled.connect(self.document.show_binary)
        self.document.binary_changed.connect(binary.setChecked)
        self.document.binary_changed.connect(lambda _: self.canvas.update())
        self.player.add(binary)
        return binary

    def focus(self) -> Focus:
        return dataclasses.replace(super().focus(), playhead=self.playhead.position)

    def picture_changed(self, is_new_input: bool) -> None:
        self.player.picture = self.picture
        self.player.setVisible(self.picture is not None)
        if self.picture is None:
            return self.playhead.reset(0, 0)
        if self.wanted_step is not None:
            self.playhead.reset(self.picture.steps, self.wanted_step)
        elif self._wants_finished:
            self.playhead.reset(self.picture.steps, self.view.finished(self.picture))
        elif is_new_input or self.playhead.steps != self.picture.steps:
            self.playhead.reset(self.picture.steps, self.view.first_playhead(self.picture))
        self.wanted_step = None
        self._wants_finished = False
        if self._wants_playing:
            self._play()
        self.player.timeline.update()

    def play_when_ready(self) -> None:
        """Play the animation, as soon as a restored state has its picture."""
        self._wants_playing = True
        if self.picture is not None and self.wanted_step is None:
            self._play()

    def _play(self) -> None:
        self._wants_playing = False
        self.playhead.play_to(self.view.finished(self.picture))

    def show_all_steps(self) -> None:
        if self.picture is not None:
            self.playhead.seek(self.view.finished(self.picture))
        self._wants_finished = self.job.busy  # another picture is on its way

    def step(self, direction: int) -> bool:
        before = self.playhead.target
        self.playhead.step(direction)
        return self.playhead.target != before

    def captions(self) -> Captions:
        if self.picture is None:
            return Captions()
        return super().captions()._replace(step=self.picture.caption(self.playhead.current))

    def step_captions(self) -> Callable[[float], str]:
        picture = self.picture
        return lambda playhead: picture.caption(step_at(playhead))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self.player.handle(event):
            super().keyPressEvent(event)

    def exported_scene(self) -> Scene:
        return captioned(self.scene(), self.picture, self.playhead.position)

    def save_into(self, saved: SavedState) -> SavedState:
        if saved.tab != self.title:
            return saved
        return structs.replace(saved, step=round(self.playhead.target))

    def restore(self, saved: SavedState) -> None:
        self.job.cancel()  # a picture of the old input must not use the step up
        self._wants_playing = False
        self.wanted_step = saved.step if saved.tab == self.title else None
