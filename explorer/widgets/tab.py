"""What the window expects of a tab, and what the tabs that draw a trace have in common."""

from collections.abc import Callable
from typing import Any

from msgspec import structs
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from engine.inference.model import Model
from engine.tasks.base import Question
from explorer.figures.export import Figure, Rows
from explorer.scenes.ink import Ink, Scene, Spot, message
from explorer.scenes.timeline import captioned
from explorer.state.document import Document, Place
from explorer.state.jobs import Job
from explorer.state.playback import Playhead
from explorer.state.stored import Saved
from explorer.widgets.canvas import Canvas
from explorer.widgets.controls import column
from explorer.widgets.transport import Transport


class Tab(QWidget):
    title: str
    shows_sides = False

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document

    def suits(self, model: Model) -> bool:
        return True

    def figure(self) -> Figure | None:
        return None

    def film(self) -> tuple[Callable[[float], Figure], int] | None:
        """The figure at any position, and the number of steps."""
        return None

    def table(self) -> Rows | None:
        return None

    def printed_table(self) -> Rows | None:
        """For LaTeX."""
        return None

    def zoom(self, factor: float) -> None:
        """0 shows everything."""

    def save_into(self, saved: Saved) -> Saved:
        return saved

    def restore(self, saved: Saved) -> None:
        """Called before the document's texts are loaded."""


class TraceTab(Tab):
    """Computes a picture off the event loop whenever it is on show and out of date."""

    needs: str  # said when no loaded model suits
    shows_sides = True

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.picture: Any = None
        self.excuse = "Type something above to see it here."
        self.canvas = Canvas(document, self.title, self._paint)
        self.canvas.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setFocusProxy(self.canvas)
        self.canvas.pointed.connect(lambda spot: document.point(self._place(spot)))
        self.canvas.clicked.connect(self._click)
        self.job = Job(self, patience=0.03)
        self._subject: tuple[Question, int] | None = None
        self._stale = True
        document.inputs_changed.connect(self.refresh)
        document.selection_changed.connect(self.canvas.update)

    def computation(self, model: Model, question: Question, side: int) -> Callable[[], Any]:
        """A function that makes the picture. It runs on another thread, so it touches no widget."""
        raise NotImplementedError

    def scene(self) -> Scene:
        raise NotImplementedError

    def picture_changed(self, is_new_input: bool) -> None:
        pass

    def act(self, name: str, *arguments: Any) -> None:
        """A click on a spot that has an action."""

    @property
    def lit(self) -> int | None:
        """The document's lit node, if it belongs to the picture on show."""
        current = self._subject and self._subject[0] is self.document.question
        return self.document.lit_node(self._subject[1]) if current and self._subject else None

    def showEvent(self, event: QShowEvent) -> None:
        if self._stale:
            self.refresh()

    def refresh(self) -> None:
        self._stale = not self.isVisible()
        document, question = self.document, self.document.question
        if self._stale:
            return
        self.canvas.dimmed = self.picture is not None
        self.canvas.update()
        if not (model := document.model_for(self.suits)):
            self._refuse(self.needs)
        elif question is None:
            self._refuse("Type something above to see it here.")
        else:
            subject = question, document.side
            self.job.start(
                self.computation(model, *subject), lambda p: self._receive(p, subject), self._refuse
            )

    def _refuse(self, reason: str) -> None:
        self.job.cancel()
        self.excuse = f"{reason[:1].upper()}{reason[1:].rstrip('.')}."
        self._receive(None, None)

    def _receive(self, picture: Any, subject: tuple[Question, int] | None) -> None:
        is_new_input, self._subject, self.picture = subject != self._subject, subject, picture
        self.canvas.dimmed = bool(picture and self.document.errors)
        if is_new_input:
            self.canvas.camera.zoom = 1
        self.picture_changed(is_new_input)
        self.canvas.update()

    def _paint(self, ink: Ink, area: QRectF) -> None:
        (self.scene() if self.picture else message("Working…" if self.job.busy else self.excuse))(
            ink, area
        )

    def _place(self, spot: Spot | None) -> Place | None:
        if spot is None or spot.node is None:
            return None
        return Place(self.document.side if spot.side is None else spot.side, spot.node)

    def _click(self, spot: Spot | None) -> None:
        if spot and spot.action:
            self.act(*spot.action)
        if not spot or spot.node is not None:
            self.document.select(self._place(spot))

    def _figure(self, scene: Scene, taller: int = 0) -> Figure:
        size = self.canvas.size() / self.document.scale + QSize(20, 20 + taller)
        return Figure(scene, size.expandedTo(QSize(1100, 520)), self.document.theme)

    def figure(self) -> Figure | None:
        return self._figure(self.scene()) if self.picture else None

    def table(self) -> Rows | None:
        return self.picture.table() if self.picture else None

    def zoom(self, factor: float) -> None:
        self.canvas.zoom(factor)


class SteppedTab(TraceTab):
    letters = "SR"

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.playhead = Playhead(self)
        self.playhead.moved.connect(self.canvas.update)
        self.transport = Transport(document, self.playhead, self.letters)
        self.wanted_step: int | None = None  # for the next picture
        self.rows = column((self.canvas, 1), self.transport, spacing=10)
        self.setLayout(self.rows)

    def scene_at(self, picture: Any, position: float, live: bool) -> Scene:
        """Only a `live` scene has the selection and the zoom."""
        raise NotImplementedError

    def scene(self) -> Scene:
        return self.scene_at(self.picture, self.playhead.position, True)

    def first_position(self) -> float:
        return self.picture.steps

    def picture_changed(self, is_new_input: bool) -> None:
        self.transport.picture = self.picture
        self.transport.setVisible(self.picture is not None)
        if not self.picture:
            return self.playhead.reset(0, 0)
        if self.wanted_step is not None:
            self.playhead.reset(self.picture.steps, self.wanted_step)
        elif is_new_input or self.playhead.steps != self.picture.steps:
            self.playhead.reset(self.picture.steps, self.first_position())
        self.wanted_step = None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self.transport.handle(event):
            super().keyPressEvent(event)

    def figure(self) -> Figure | None:
        if not self.picture:
            return None
        return self._figure(
            captioned(self.scene(), self.picture, self.playhead.position, self.letters), 70
        )

    def film(self) -> tuple[Callable[[float], Figure], int] | None:
        if not (still := self.figure()):
            return None
        picture = self.picture

        def frame(position: float) -> Figure:
            scene = self.scene_at(picture, position, False)
            return still._replace(scene=captioned(scene, picture, position, self.letters))

        return frame, picture.steps

    def save_into(self, saved: Saved) -> Saved:
        return (
            structs.replace(saved, step=round(self.playhead.target))
            if saved.tab == self.title
            else saved
        )

    def restore(self, saved: Saved) -> None:
        self.job.cancel()  # a picture of the old input must not use the step up
        self.wanted_step = saved.step if saved.tab == self.title else None
