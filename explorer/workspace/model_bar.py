"""Beside the tabs: which model, which of its checkpoints, and which side."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtWidgets import QWidget

from engine.inference.model import Model
from engine.runs.model_source import ModelSource
from explorer.state.document import Document
from explorer.state.titles import short_name
from explorer.ui.controls import ButtonGroup, ElidedLabel, button, label, row, slider
from explorer.ui.player import play_or_pause
from explorer.ui.tab import Tab
from explorer.views.tab import TraceTab
from explorer.workspace.model_menus import BesideButton, ModelBox

_MILLISECONDS_EACH = 700


class Checkpoints(QWidget):
    """A slider over a run's checkpoints. While the run trains, playing waits for the next.

    A run that was explored or played is followed until the person pauses or moves the slider, so
    playing starts again by itself when that run trains on.
    """

    started = Signal()

    def __init__(self, document: Document, is_drawing: Callable[[], bool]) -> None:
        super().__init__()
        self.document = document
        self._is_drawing = is_drawing
        self.model: Model | None = None
        self._steps: list[int] = []
        self._asked_for = 0  # the step last opened; the model stays behind if its file is damaged
        self._is_paused = False  # then playing goes on from here, and not from the start
        self._timer = QTimer(self, interval=_MILLISECONDS_EACH)
        self._was_drawing = False  # at the timer's last tick
        self._followed: ModelSource | None = None
        self._last_known = 0  # of its checkpoints, when it was last playing
        self._watch = QTimer(self, interval=_MILLISECONDS_EACH)

        self.step = label()
        self.play = button("", "Watch it learn: play the weights that training saved", self._toggle)
        self.slider = slider("Show the model as it was earlier in its training", 0, 0, 110)
        self.slider.setMinimumWidth(44)
        self.setLayout(row(self.step, self.play, self.slider))
        self._restyle()

        self.slider.valueChanged.connect(self._open)
        self.slider.sliderPressed.connect(self._let_go)
        self._timer.timeout.connect(self._advance)
        self._watch.timeout.connect(self._play_if_training)
        document.appearance_changed.connect(self._restyle)
        document.restoring.connect(self._let_go)
        document.picture_wanted.connect(self._explore)

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    @property
    def is_replaying(self) -> bool:
        """Is it playing, or has the person stopped at a checkpoint of their choice?"""
        if self.model is None or not self._steps:
            return False
        return self.is_playing or self.document.checkpoint_of(self.model) is not None

    def open_step(self, step: int) -> None:
        if step in self._steps:
            self._let_go()
            self.slider.setValue(self._steps.index(step))

    def show_model(self, model: Model | None) -> None:
        if model is None or self.model is None or model.source != self.model.source:
            self._pause()
        self.model = model
        self._steps = model.source.checkpoints() if model and not model.source.is_bundled else []
        self.setVisible(len(self._steps) > 1 or self.is_playing)
        if model is None or model.step not in self._steps:
            return
        self.step.setText(f"step {model.step:,}" if model.step else "untrained")
        if not self.slider.isSliderDown():
            with QSignalBlocker(self.slider):
                self.slider.setMaximum(len(self._steps) - 1)
                self.slider.setValue(self._steps.index(model.step))

    def _open(self, index: int) -> None:
        if not self.is_playing:
            self._let_go()
        if self.model and index < len(self._steps):
            self._asked_for = self._steps[index]
            self.document.open_run(self.model.source, self._asked_for)

    def _toggle(self) -> None:
        if self.is_playing:
            self._is_paused = True
            return self._let_go()
        assert self.model
        self._asked_for = self.model.step
        if not self._is_paused or self.slider.value() == self.slider.maximum():
            self.slider.setValue(0)
        self._start()

    def _explore(self, model: Model) -> None:
        if not model.source.is_bundled:
            self._follow(model.source)
        if model.source.is_running():
            self.show_model(model)
            self._play_if_training()

    def _follow(self, run: ModelSource) -> None:
        self._followed = run
        self._last_known = max(run.checkpoints(), default=0)
        self._watch.start()

    def _let_go(self) -> None:
        self._followed = None
        self._watch.stop()
        self._pause()

    def _play_if_training(self) -> None:
        model = self.model
        if self.is_playing or model is None or model.source != self._followed:
            return
        if (
            model.source.is_running()
            or max(model.source.checkpoints(), default=0) > self._last_known
        ):
            self._asked_for = model.step
            self._start()

    def _start(self) -> None:
        assert self.model
        self._follow(self.model.source)
        self._is_paused = False
        self._timer.start()
        self.setVisible(True)
        self._restyle()
        self.started.emit()

    def _pause(self) -> None:
        if self.is_playing:
            self._timer.stop()
            self._restyle()

    def _advance(self) -> None:
        assert self.model
        was_drawing, self._was_drawing = self._was_drawing, self._is_drawing()
        if self._was_drawing or was_drawing:  # a slow picture is finished, and then seen for a tick
            return
        run = self.model.source
        is_running = run.is_running()  # asked first, so that its very last checkpoint is seen
        later = [step for step in run.checkpoints() if step > self._asked_for]
        self._last_known = max(later, default=self._asked_for)
        if later:
            self._asked_for = later[0]
            self.document.open_run(run, self._asked_for)
        elif not is_running:
            self._pause()

    def _restyle(self) -> None:
        self.play.setIcon(play_or_pause(self.document.theme.text, self.is_playing))
        self.play.setFixedSize(round(30 * self.document.scale), round(28 * self.document.scale))


class ModelBar(QWidget):
    """The box always names what the tab on show is about."""

    changed = Signal()

    def __init__(self, document: Document, tab: Tab) -> None:
        super().__init__()
        self.document = document
        self.tab = tab
        self._subjects: dict[Tab, str] = {}  # see `set_subject`

        self.checkpoints = Checkpoints(document, lambda: document.is_busy or self.tab.is_busy)
        self.notice = ElidedLabel()  # it stands before the bar, in whatever room the tabs leave
        self.notice.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.models = ModelBox(document)
        self.sides = ButtonGroup("The input to show", ("A", "B"))
        self.beside = BesideButton(document)
        self.setLayout(row(self.checkpoints, label(" Model"), self.models, self.beside, self.sides))

        self.checkpoints.started.connect(lambda: self.tab.show_all_steps())
        self.sides.chosen.connect(document.show_side)
        document.inputs_changed.connect(lambda: self.follow(self.tab))

    @property
    def model(self) -> Model | None:
        if self._subjects.get(self.tab):
            return None
        return self.document.model_for(self.tab.suits)

    def set_subject(self, tab: Tab, name: str) -> None:
        """Name what a tab shows, if that is stored results, which no checkpoint changes.

        `name` is that of a run that is not loaded, or empty if they are the chosen model's.
        """
        self._subjects[tab] = name
        self.follow(self.tab)

    def follow(self, tab: Tab) -> None:
        self.tab = tab
        self._show_models()
        self.checkpoints.show_model(None if tab in self._subjects else self.model)
        question = self.document.question
        self.sides.setVisible(tab.shows_sides and question is not None and len(question.sides) == 2)
        self.sides.show_choice(self.document.side)
        self.beside.follow(tab)
        self.changed.emit()

    def choose_next(self, direction: int) -> None:
        if listed := self.models.listed:
            model = self.model
            index = listed.index(model) if model else -1
            self.document.adopt(listed[(index + direction) % len(listed)])

    def switch_side(self) -> None:
        self.document.show_side(1 - self.document.side)

    def _show_models(self) -> None:
        model, preferred = self.model, self.document.preferred
        self.models.show_models(filter(self.tab.suits, self.document.models), model)
        self.models.setPlaceholderText(self._subjects.get(self.tab, ""))
        notice = ""
        beside = self.tab.beside if isinstance(self.tab, TraceTab) else None
        if model and preferred and preferred.source not in (model.source, beside):
            notice = f"This tab cannot show {short_name(preferred)}"
        if notice != self.notice.full_text:
            self.notice.say(notice, "news")
