"""The tab that shows a view. A view with controls of its own has a subclass in its folder."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout

from engine.errors import InputError, as_sentence
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.loading import load_source
from explorer.draw import slide
from explorer.draw.export import Animation, Drawing, Rows
from explorer.draw.focus import Focus
from explorer.draw.painter import Hotspot, Painter, Scene, message
from explorer.draw.slide import Captions
from explorer.state.captions import answers_of, models_of, subject_of
from explorer.state.document import OTHER_SIDE, Beside, Document, NodeAddress
from explorer.state.jobs import Job
from explorer.state.titles import short_name
from explorer.ui.canvas import Canvas
from explorer.ui.controls import column
from explorer.ui.tab import Tab
from explorer.views import view_for
from explorer.views.base import Options, TraceSide, View
from explorer.views.comparison import Comparison, compare

_NO_INPUT = "Type something above to see it here."
_PARSE_HIDDEN = (
    "This picture would give the tree away, so it is hidden until you have answered. "
    "Reset brings back the tree that you build by hand."
)
_EXPORT_MARGINS = QSize(20, 20)
_MIN_EXPORT = QSize(1100, 520)


class TraceTab(Tab):
    """Computes its view's picture off the event loop, whenever it is on show and out of date."""

    picture_ready = Signal()  # a new picture has arrived, or a reason why there is none
    form_slot: QBoxLayout  # in a tab with forms, and in theirs: the place of the buttons for those
    _extra_export_height = 0

    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document)
        self.view = view
        self.title = view.title
        self.host: TraceTab | None = None  # the tab of which this is a form
        self.picture: Any = None  # whatever the view computes; None while there is none
        self.trace: Trace | None = None  # that the picture shows
        self.comparison: Comparison | None = None  # if another model stands beside
        self.side = 0
        self.why_empty = _NO_INPUT
        self.job = Job(self, patience=0.03)
        self._stale = True
        self._last_pointed: int | None = None  # a position
        self.unit: int | None = None  # whose numbers a step that is opened up shows

        self.canvas = Canvas(document, self.title, self._paint)
        self.canvas.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setFocusProxy(self.canvas)
        self.rows = column((self.canvas, 1), spacing=10)
        self.setLayout(self.rows)

        self.canvas.pointed.connect(self._point)
        self.canvas.clicked.connect(self._click)
        document.inputs_changed.connect(self.refresh)
        document.selection_changed.connect(self.canvas.update)
        document.restoring.connect(lambda: self.zoom(0))

    # For a subclass with controls

    def options(self, model: Model) -> Options:
        """Read the controls as the options for a picture of this model."""
        return self.view.options()

    @property
    def is_built_by_hand(self) -> bool:
        """Does the picture show the person's own tree, in place of the true one?"""
        return False

    def picture_changed(self, is_new_input: bool) -> None:
        """Bring the controls up to date with `picture`, which may be None."""

    def act(self, name: str, *arguments: Any) -> None:
        """Handle a click on a hotspot that has an action."""

    # The picture

    def suits(self, model: Model) -> bool:
        """A form's tab is about the same models as its host, which leaves it if it must."""
        return (self.host or self).view.suits(model)

    @property
    def is_busy(self) -> bool:
        return self.job.busy

    @property
    def is_up_to_date(self) -> bool:
        """Is the picture of what stands in the fields? If not, a click must not replace that."""
        texts = tuple(text for text in self.document.texts if text.strip())
        return self.trace is not None and self.trace.texts == texts

    def beside_choices(self) -> list[Beside]:
        model = self.document.model_for(self.suits)
        choices: list[Beside] = []
        question = self.document.question_for(model) if model else None
        has_two_sides = model and (
            model.config.sides == 2 or (question and len(question.sides) == 2)
        )
        if self.view.compares_sides and has_two_sides and model and not model.objective.writes:
            choices.append(OTHER_SIDE)
        if model:
            others = [each for each in self.document.models if each is not model]
            choices += [other.source for other in others if view_for(other)]
        return choices

    @property
    def beside(self) -> Beside:
        """Return what the document wants beside the picture, if this tab can show that."""
        model = self.document.model_for(self.suits)
        beside = self.document.beside_of(model) if model else None
        return beside if beside and beside in self.beside_choices() else None

    @property
    def shows_sides(self) -> bool:
        model = self.document.model_for(self.suits)
        question = self.document.question_for(model) if model else None
        has_one_side = question is not None and len(question.sides) == 1
        return self.view.shows_one_side and self.beside != OTHER_SIDE and not has_one_side

    def showEvent(self, event: QShowEvent) -> None:
        if self._stale:
            self.refresh()

    def refresh(self) -> None:
        """Compute the picture again: at once if the tab is on show, else when it is next shown."""
        self._stale = not self.isVisible()
        if self._stale:
            return
        self.canvas.dimmed = self.picture is not None
        self.canvas.update()
        model = self.document.model_for(self.suits)
        if model is None:
            need = f"{self.title} needs {self.view.suited_to}, and none is open."
            return self._refuse(f"{need} Train one in the Train tab, or open one from Results.")
        if not self.view.suits(model):
            return self._refuse(f"{self.view.title} needs {self.view.suited_to}.")
        question = self.document.question_for(model)
        if question is None:
            return self._refuse(_NO_INPUT)
        if self.document.hides_parse and not self.is_built_by_hand:
            return self._refuse(_PARSE_HIDDEN)
        # The thread must touch no widget and no document, so all that it needs is read here.
        view = self.view
        beside = self.beside
        side = 0 if beside == OTHER_SIDE else min(self.document.side, len(question.sides) - 1)
        edits = self.document.edits_of(model)
        options = self.options(model)
        other = next((each for each in self.document.models if each.source == beside), None)
        other_question = self.document.question_for(other) if other else None
        other_edits = self.document.edits_of(other) if other else ()
        other_head = self.document.heads.get(other.source) if other else None
        is_mirrored = other is self.document.preferred  # the pair keeps its sides
        host = self.host.view if self.host else None

        def compute() -> tuple[Trace, Any, Comparison | None]:
            trace = Trace(model, question, edits)
            first = TraceSide(trace, side)
            if beside == OTHER_SIDE:
                return trace, view.pair(first, TraceSide(trace, 1), options), None
            if other is None:
                return trace, view.picture(trace, side, options), None
            second = Trace(other, other_question or question, other_edits)
            if side >= len(second.sides):
                raise InputError(f"{other.name} reads only one input, so choose A to compare it")
            comparison = compare(view, first, TraceSide(second, side), options, host, other_head)
            comparison.is_mirrored = is_mirrored
            return trace, comparison.own.picture, comparison

        def computed(found: tuple[Trace, Any, Comparison | None]) -> None:
            self._receive(*found, side)

        def refused(reason: str) -> None:
            is_about_model = reason.startswith(f"{model.name} ")
            self._refuse(
                short_name(model) + reason[len(model.name) :] if is_about_model else reason
            )

        self.job.start(compute, computed, refused)

    def _refuse(self, reason: str) -> None:
        self.job.cancel()
        self.why_empty = as_sentence(reason)
        self._receive(None, None, None, 0)

    def _receive(
        self, trace: Trace | None, picture: Any, comparison: Comparison | None, side: int
    ) -> None:
        self.comparison = comparison
        half = comparison.other if comparison else None
        if half and (head := half.view.head_of(half.picture)):
            self.document.heads[half.shown.trace.model.source] = head
        is_same_question = trace and self.trace and trace.question == self.trace.question
        is_new_input = not is_same_question or side != self.side
        self.trace = trace
        self.picture = picture
        self.side = side
        self.canvas.dimmed = picture is not None and bool(self.document.errors)
        if is_new_input:
            self.canvas.camera.zoom = 1
        self.picture_changed(is_new_input)
        self.canvas.update()
        self.picture_ready.emit()

    @property
    def shown_options(self) -> Any:
        assert self.trace
        return self.options(self.trace.model)

    def focus(self) -> Focus:
        place = self.document.highlight
        if place is None or not self._shares_selection:
            return Focus(camera=self.canvas.camera)
        highlight = self._position_of(place)
        return Focus(
            highlight=highlight,
            highlight_side=place.side,
            highlight_node=place.node,
            camera=self.canvas.camera,
        )

    def scene(self) -> Scene:
        focus = self.focus()
        scene = self.view.scene(self.picture, self.shown_options, focus)
        return self.comparison.scene(scene, focus) if self.comparison else scene

    def _paint(self, painter: Painter, area: QRectF) -> None:
        if self.picture is not None:
            self.scene()(painter, area)
        else:
            message("Working…" if self.job.busy else self.why_empty)(painter, area)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not (self.host or self).choose_form_by_key(event):
            super().keyPressEvent(event)

    def choose_form_by_key(self, event: QKeyEvent) -> bool:
        """Show the form that has this key, if the tab has forms. Say whether one has."""
        return False

    def zoom(self, factor: float) -> None:
        self.canvas.zoom(factor)

    # The selection. The document knows the typed parse's nodes, and a picture its own positions.

    @property
    def _shares_selection(self) -> bool:
        """Say whether the picture is of the current input, read as the same tree."""
        question = self.document.question
        if self.trace is None or question is None:
            return False
        is_current = self.trace.question is self.document.question_for(self.trace.model)
        return is_current and self.trace.question.is_like(question)

    def _position_of(self, place: NodeAddress) -> int | None:
        """Several positions may stand for one node, as both of its brackets do."""
        if self.trace is None or not self._shares_selection:
            return None
        if self.view.shows_one_side and place.side != self.side:
            return None
        positions = np.flatnonzero(self.trace.sides[place.side].nodes == place.node).tolist()
        if self._last_pointed in positions:
            return self._last_pointed
        return max(positions, default=None)

    def _place_of(self, hotspot: Hotspot | None) -> NodeAddress | None:
        if hotspot is None or hotspot.node is None or self.trace is None:
            return None
        side = self.side if hotspot.side is None else hotspot.side
        if hotspot.is_typed:
            return NodeAddress(side, hotspot.node)
        sides = self.trace.sides
        if side >= len(sides) or hotspot.node >= len(
            sides[side]
        ):  # painted from the picture before
            return None
        return NodeAddress(side, int(sides[side].nodes[hotspot.node]))

    def _point(self, hotspot: Hotspot | None) -> None:
        if hotspot and hotspot.action[:1] == ("unit",):
            self.unit = hotspot.action[1]
            self.canvas.update()
        place = self._place_of(hotspot)
        moved_within_node = False
        if hotspot and place:
            moved_within_node = (
                place == self.document.highlight and hotspot.node != self._last_pointed
            )
            self._last_pointed = hotspot.node
        self.document.point(place)
        if moved_within_node:
            self.document.selection_changed.emit()

    def _click(self, hotspot: Hotspot | None) -> None:
        if hotspot and hotspot.action:
            self.act(*hotspot.action)
        if hotspot is None:
            self.document.select(None)
        elif hotspot.node is not None:
            self._last_pointed = hotspot.node
            self.document.select(self._place_of(hotspot))

    # Exports

    def captions(self) -> Captions:
        if self.picture is None or self.trace is None:
            return Captions()
        subject = subject_of(self._traces, self.side if self.shows_sides else None)
        if self.comparison:
            return Captions(subject, "", self.comparison.line, answers_of(self._traces))
        model = self.trace.model
        verdict = self.document.verdicts.get(model) if self._shows_verdict else None
        return Captions(subject, "", slide.verdict_line(model, verdict))

    @property
    def _traces(self) -> list[Trace]:
        if self.comparison:
            return self.comparison.traces
        return [self.trace] if self.trace else []

    @property
    def _shows_verdict(self) -> bool:
        return self.view.leads_to_verdict(self.shown_options)

    @property
    def models_on_show(self) -> str:
        return models_of(self._traces, self.side if self.shows_sides else None)

    def exported_scene(self) -> Scene:
        return self.scene()

    def figure(self) -> Drawing | None:
        if self.picture is None:
            return None
        size = self.canvas.size() / self.document.scale
        size += _EXPORT_MARGINS + QSize(0, self._extra_export_height + slide.HEIGHT_OF_SUBJECT)
        scene = slide.named(self.exported_scene(), self.captions().subject)
        document = self.document
        return Drawing(scene, size.expandedTo(_MIN_EXPORT), document.theme, document.hides_answers)

    def animation(self) -> Animation | None:
        still = self.figure()
        if still is None:
            return None
        if self.comparison:
            animation = self.comparison.animation(self.shown_options)
        else:
            animation = self.view.animation(self.picture, self.shown_options)
        if animation is None:
            return None
        subject = self.captions().subject

        def frame_at(playhead: float) -> Drawing:
            return still._replace(scene=slide.named(animation.scene_at(playhead), subject))

        return Animation(frame_at, animation.steps, animation.glides)

    @property
    def replay_options(self) -> Any:
        """Return the options for the picture at another checkpoint."""
        return self.shown_options

    def replay(self) -> Callable[[int], tuple[Scene, Captions]]:
        """Return what computes the picture at any checkpoint. Another thread may call it."""
        assert self.trace
        source, texts, edits = self.trace.model.source, self.trace.texts, self.trace.edits
        code = self.document.user_code.files_of(source)
        view, side, options = self.view, self.side, self.replay_options
        named_side, shows_verdict = side if self.shows_sides else None, self._shows_verdict

        def at(step: int) -> tuple[Scene, Captions]:
            trace = load_source(source, code, step).trace(*texts, edits=edits)
            scene = view.still(view.picture(trace, side, options), options)
            verdict = slide.verdict_line(trace.model, trace.verdict if shows_verdict else None)
            return scene, Captions(subject_of([trace], named_side), "", verdict)

        return at

    def table(self) -> Rows | None:
        if self.picture is None:
            return None
        if self.comparison:
            return self.comparison.table(self.shown_options)
        return self.view.table(self.picture, self.shown_options)
