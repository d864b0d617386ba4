"""The tabs, and the bar above them that chooses a tab and a model."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QTabBar, QWidget

from engine.inference.model import Model
from engine.tasks.base import Task
from explorer.experiments.results import ResultsTab
from explorer.experiments.train import TrainTab
from explorer.state.document import Document, Head
from explorer.state.run_list import RunList
from explorer.ui.controls import column, row
from explorer.ui.tab import Tab
from explorer.views import all_views
from explorer.views.attention.tab import AttentionTab
from explorer.views.stack.tab import StackTab
from explorer.views.tab import TraceTab
from explorer.views.tab_factory import tab_for
from explorer.workspace.curve import LearningCurve
from explorer.workspace.model_bar import ModelBar

_VIEWS_BEFORE_TRAIN = 4  # so that Train and Results keep their keys when a view is added


class Pages(QWidget):
    turned = Signal()  # to another tab
    picture_ready = Signal()  # a tab has a new picture

    def __init__(self, document: Document, runs: RunList) -> None:
        super().__init__()
        self.document = document
        views = [tab_for(view, document) for view in all_views()]
        self.train = TrainTab(document, runs)
        self.results = ResultsTab(document, runs)
        self.stack = next(tab for tab in views if isinstance(tab, StackTab))
        first_views, later_views = views[:_VIEWS_BEFORE_TRAIN], views[_VIEWS_BEFORE_TRAIN:]
        in_order: list[Tab] = [*first_views, self.train, self.results, *later_views]
        self._about_a_model: list[Tab] = [*views, self.results]
        self.tabs = {tab.title: tab for tab in in_order}
        self.titles = list(self.tabs)
        self.tab = in_order[0]  # the one on show

        self.tab_bar = QTabBar(drawBase=False, expanding=False, usesScrollButtons=False)
        self.tab_bar.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        self.tab_bar.setAccessibleName("Views")
        self.tab_bar.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.model_bar = ModelBar(document, self.tab)
        self.curve = LearningCurve(document)
        self._stack = QStackedWidget()
        for tab in in_order:
            self.tab_bar.addTab(tab.title)
            tab.form_changed.connect(self._follow_form)
            for each in (tab, *tab.forms):
                self._stack.addWidget(each)
                if isinstance(each, TraceTab):
                    each.picture_ready.connect(self.picture_ready)
        self._body = row((self._stack, 1), self.curve, spacing=10)
        layout = column(
            row(self.tab_bar, (self.model_bar.notice, 1), self.model_bar),
            (self._body, 1),
            spacing=7,
        )
        layout.setContentsMargins(14, 3, 14, 10)
        self.setLayout(layout)

        self.tab_bar.currentChanged.connect(lambda index: self.show_tab(self.titles[index]))
        document.model_chosen.connect(self._turn_to_suit)
        document.picture_wanted.connect(self._show_first_tab_for)
        document.why_wanted.connect(lambda: self.show_tab("Why"))
        document.head_wanted.connect(self._show_head)
        self.model_bar.changed.connect(self._show_curve)
        self.model_bar.checkpoints.started.connect(self._bring_curve_back)
        self.curve.checkpoint_chosen.connect(self.model_bar.checkpoints.open_step)
        self.results.subject_changed.connect(partial(self.model_bar.set_subject, self.results))

    def add_beside_tabs(self, widget: QWidget) -> None:
        self._body.insertWidget(0, widget)

    def _show_curve(self) -> None:
        checkpoints = self.model_bar.checkpoints
        is_wanted = isinstance(self.tab, TraceTab) and checkpoints.is_replaying
        self.curve.show_model(checkpoints.model if is_wanted else None)

    def _bring_curve_back(self) -> None:
        self.curve.is_dismissed = False
        self._show_curve()

    def switch_task(self, task: Task) -> None:
        self.document.switch_task(task)
        self.leave_empty_tab()

    def leave_empty_tab(self) -> None:
        """Turn to another tab if this one can show none of the task's models."""
        if not self.document.model_for(self.tab.suits) and self.document.models:
            self._show_first_tab_for(self.document.models[0])

    def _turn_to_suit(self, model: Model) -> None:
        """A tab that cannot show the chosen model would silently go on showing another."""
        if not self.tab.suits(model):
            self._show_first_tab_for(model)

    def _show_first_tab_for(self, model: Model) -> None:
        self.open_tab(next(tab.title for tab in self._about_a_model if tab.suits(model)))

    def _show_head(self, head: Head) -> None:
        attention = self.tabs["Attention"]
        assert isinstance(attention, AttentionTab)
        attention.open_head(head)
        self.show_tab(attention.title)

    def _follow_form(self) -> None:
        if self.tabs[self.tab.title].shown is not self.tab:
            self.show_tab(self.tab.title)

    def show_tab(self, title: str) -> Tab:
        """Turn to a tab, and take along the model that is on show."""
        if title != self.tab.title and (on_show := self.model_bar.model):
            self.document.stay_with(on_show)
        return self.open_tab(title)

    def open_tab(self, title: str) -> Tab:
        """Turn to a tab, for a model that has just been chosen."""
        self.tab = self.tabs[title].shown
        self.tab_bar.setCurrentIndex(self.titles.index(title))
        self._stack.setCurrentWidget(self.tab)
        self.model_bar.follow(self.tab)
        if not self.tab_bar.hasFocus():
            self.tab.setFocus()
        self.turned.emit()
        return self.tab
