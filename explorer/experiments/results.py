"""The Results tab: all runs, their curves, and one curve's confusions and mistakes."""

import math
import os
import textwrap
from collections.abc import Callable

from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from engine.analysis import records, report
from engine.analysis.comparison import Curve, curves, unlike_published, why_not_comparable
from engine.data.writing import latex_text
from engine.inference.model import Model
from engine.metrics import ACCURACY, number_text
from engine.models.presets import PRESETS
from engine.runs.folder import Run
from engine.runs.measures import Fit, Score
from engine.runs.model_source import ModelSource
from engine.runs.results import SHARED_MARK, Mistake
from engine.tasks import all_tasks
from explorer.draw.export import Drawing, Rows
from explorer.draw.painter import Hotspot, Painter, Panel, message
from explorer.experiments import losses
from explorer.experiments.chart import ACCURACY_BY_SIZE_PANEL, Chart
from explorer.experiments.confusion import (
    CONFUSION_PANEL,
    ConfusionScene,
    LengthsScene,
    ScatterScene,
)
from explorer.experiments.mistakes import MistakeList
from explorer.experiments.pairs import PairsPage
from explorer.experiments.run_actions import RunActions
from explorer.experiments.run_table import RunTable, state_of
from explorer.state.document import Document
from explorer.state.run_list import Entry, RunList
from explorer.ui.canvas import Canvas, as_plain
from explorer.ui.controls import (
    STRETCH,
    ButtonGroup,
    ElidedLabel,
    card,
    check_box,
    column,
    label,
    row,
)
from explorer.ui.help import heading
from explorer.ui.opening import explore
from explorer.ui.tab import Tab

RUNS_PANEL = Panel(
    "runs",
    "Every trained model, with the share of test examples that it gets right; Longer counts only "
    "those larger than any it was trained on. A model of text has its perplexity (ppl): among how "
    "many characters it seems to guess. Choose several with Ctrl or Shift.",
)
MISTAKES_PANEL = Panel(
    "mistakes",
    "A few examples of each size and kind that the chosen run gets wrong. Click one to open it in "
    "the other tabs.",
)

_MAX_CURVES = 10
_LONGEST_NOTES = 480  # characters under the chart; the tooltip has them all
_PUBLISHED_TIP = "From Tan et al. (2023); SUT is their Sparse Universal Transformer"


def _cell(measure: Score | Fit | None) -> tuple[str, float]:
    if not measure or not measure.n:
        return "", -2
    if isinstance(measure, Score):
        return f"{measure.accuracy:.1%}", measure.accuracy
    rank = -1 if math.isnan(measure.pearson) else measure.pearson
    return f"r {number_text(measure.pearson, '.3f')}", rank


def _overall(entry: Entry) -> tuple[str, float]:
    if entry.tested and entry.tested.config.objective.causal:
        perplexity = losses.perplexity(entry.tested.results.loss)
        return f"ppl {number_text(perplexity, '.3g')}", 1 / perplexity
    return _cell(entry.tested.overall if entry.tested else None)


_COLUMNS = {
    "About": state_of,
    "Test": _overall,
    "Longer": lambda entry: _cell(entry.tested.beyond if entry.tested else None),
}


_COLUMN_TIPS = (
    "Accuracy on the whole test. For numbers: correlation (r). For text: perplexity (ppl)",
    "The same, on examples that are larger than any in training",
)


def _bottom_to_top(entries: list[Entry]) -> list[Entry]:
    """The newest run is on top, and the bundled models follow by task and preset."""

    def task_and_preset(entry: Entry) -> tuple[int, ...]:
        if not entry.config:
            return ()
        return list(all_tasks()).index(entry.config.task), list(PRESETS).index(entry.config.preset)

    bundled = [entry for entry in entries if entry.run.is_bundled]
    own = [entry for entry in entries if not entry.run.is_bundled]
    bundled.sort(key=task_and_preset, reverse=True)
    own.sort(key=lambda entry: entry.changed)
    return bundled + own


def _has_run(model: Model) -> bool:
    return model.source.training_run is not None


def _scatter(name: str, curve: Curve) -> ScatterScene:
    return ScatterScene(name, [row[1:] for run in curve.runs for row in run.results.numbers])


class ResultsTab(Tab):
    """The confusion matrix is the chosen model's, and turning to another curve chooses that."""

    title = "Results"
    subject_changed = Signal(str)  # the curve's name if none of its runs is loaded; else empty

    def __init__(self, document: Document, runs: RunList) -> None:
        super().__init__(document)
        self.runs = runs
        self.curve: Curve | None = None  # whose confusions and mistakes are shown
        self._confusion_scene: ConfusionScene | LengthsScene | ScatterScene | None = None
        self._task_shown = ""
        self._wanted_runs: list[Run] = []  # by a document, until they can be chosen
        self._run_followed: ModelSource | None = None  # of the model that was last chosen

        self.table_of_runs = RunTable("Runs", _COLUMNS)
        for place, tip in enumerate(_COLUMN_TIPS, 2):
            self.table_of_runs.headerItem().setToolTip(place, tip)
        self.run_actions = RunActions(self, runs, self.table_of_runs)
        self.chart = Chart(document)
        self.chart_title = label(role="title")
        self.about = ElidedLabel()
        self.notes = label(wrap=True)
        self.published = check_box("Published results", _PUBLISHED_TIP, True)
        self.confusion = Canvas(document, "Confusion matrix", self._paint_confusion)
        self.mistakes = MistakeList()
        self.about_mistakes = ElidedLabel()
        self.page_of_runs = QWidget()
        self.pairs = PairsPage(document)
        self.page = ButtonGroup("Show", ("Runs", "Minimal pairs"))
        self._model_followed: Model | None = None  # by the choice of the page
        self._lay_out()

        self.page.chosen.connect(self._show_page)
        self.table_of_runs.chosen.connect(self._show_selection)
        self.published.toggled.connect(lambda _: self._draw_chart())
        self.chart.point_clicked.connect(self._pick_point)
        self.confusion.clicked.connect(self._pick_cell)
        self.mistakes.opened.connect(lambda entry, texts: explore(self, entry, texts))
        runs.changed.connect(self._show_runs)
        document.inputs_changed.connect(self._follow_document)
        document.model_chosen.connect(self._follow_choice)
        self._show_selection()

    def _lay_out(self) -> None:
        top = heading(self.document, RUNS_PANEL, (ElidedLabel("Ctrl or Shift chooses several"), 1))
        runs = card(column(top, self.table_of_runs, self.run_actions, spacing=4))
        top = heading(
            self.document,
            ACCURACY_BY_SIZE_PANEL,
            (self.about, 1),
            self.published,
            name=self.chart_title,
        )
        # With wrapped text beside it, the plot would get all the height that it asks for.
        self.chart.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.notes.setContentsMargins(0, 8, 0, 0)  # clear of the axis title
        chart = card(column(top, (self.chart, 1), self.notes, spacing=2))
        top = heading(self.document, MISTAKES_PANEL, (self.about_mistakes, 1))
        mistakes = card(column(top, self.mistakes, spacing=2))
        details = row((self.confusion, 1), (mistakes, 1), spacing=10)
        right = column((chart, 3), (details, 2), spacing=10)
        self.page_of_runs.setLayout(row((runs, 10), (right, 17), spacing=10))
        switch = row(self.page, (self.pairs.controls, 1), STRETCH, spacing=18)
        self.setLayout(column(switch, (self.page_of_runs, 1), (self.pairs, 1), spacing=10))
        for hidden in (self.page, self.pairs, self.pairs.controls):
            hidden.hide()
        self.setFocusProxy(self.table_of_runs)

    def suits(self, model: Model) -> bool:
        return _has_run(model) or model.is_language_model

    @property
    def shows_pairs(self) -> bool:
        return self.page.index == 1

    def _show_page(self, index: int) -> None:
        self.page.show_choice(index)
        self.page_of_runs.setVisible(not self.shows_pairs)
        self.pairs.setVisible(self.shows_pairs)
        self.pairs.controls.setVisible(self.shows_pairs)
        self.setFocusProxy(self.pairs if self.shows_pairs else self.table_of_runs)
        model = self.pairs.model if self.shows_pairs else self.document.model_for(_has_run)
        if model:
            self._model_followed = model
            self._choose(model)
        if self.shows_pairs:
            self.subject_changed.emit("")
        else:
            self._follow_document()

    def _choose(self, model: Model) -> None:
        """Merely opening the tab must not change the model that the other tabs show."""
        if model is not self.document.model_for(self.suits):
            self.document.choose(model)

    def _follow_kind_of_model(self) -> None:
        """Turn to the pairs for a model that has no run, and back for one that has no pairs."""
        self.page.setVisible(self.pairs.model is not None)
        model = self.document.model_for(self.suits)
        if model is not self._model_followed:
            self._model_followed = model
            can_show_pairs = model is not None and model.is_language_model
            wants_pairs = can_show_pairs and (self.shows_pairs or not (model and _has_run(model)))
            if wants_pairs != self.shows_pairs:
                self._show_page(int(wants_pairs))

    def showEvent(self, event: QShowEvent) -> None:
        self.runs.watch()
        self._show_runs()

    def _show_runs(self) -> None:
        if self.isVisible():
            self._follow_kind_of_model()
            self.table_of_runs.show_entries(_bottom_to_top(list(self.runs.entries.values())))
            self._follow_document()

    def _follow_choice(self, model: Model) -> None:
        self._run_followed = None  # even if it was the chosen one already
        self._follow_document()

    def _follow_document(self) -> None:
        """Turn to the task and the model, if they have changed."""
        if self.isVisible():
            self._follow_kind_of_model()
        if not self.isVisible() or not self.runs.entries or self.shows_pairs:
            return
        model = self.document.model_for(_has_run)
        wanted = self._wanted_runs
        if wanted and self.document.question and all(run in self.runs.entries for run in wanted):
            self._wanted_runs = []
            self._task_shown = self.document.task.name
            self._run_followed = model.run if model else None
            self.table_of_runs.choose(wanted)
        elif self._task_shown != self.document.task.name:
            self._task_shown = self.document.task.name
            self._run_followed = model.run if model else None
            loaded = [each.run for each in self.document.models]
            self.table_of_runs.choose(loaded)
            if model and not self._curve_of(model.run):
                self._choose(model)
                self.table_of_runs.choose([model.run])
        elif model and model.run != self._run_followed:
            self._run_followed = model.run
            if curve := self._curve_of(model.run):
                self._focus(curve)
            else:
                self.table_of_runs.choose([model.run])

    def _entries_of(self, curve: Curve) -> list[Entry]:
        tested = set(curve.runs)
        return [entry for entry in self.table_of_runs.selection if entry.tested in tested]

    def _curve_of(self, run: ModelSource) -> Curve | None:
        tested = next((e.tested for e in self.table_of_runs.selection if e.run == run), None)
        return next((curve for curve in self.chart.curves if tested in curve.runs), None)

    def _show_selection(self) -> None:
        selection = self.table_of_runs.selection
        folders = {e.tested: e.run.path for e in selection if e.tested and e.tested.results.counts}
        tested = [run for run in folders if not why_not_comparable(next(iter(folders)), run)]
        found = curves(tested, folders)
        self.chart.curves = found[:_MAX_CURVES]
        self._draw_chart()

        if not tested:
            about = self._problem() or "Choose finished runs on the left."
        elif len(tested) < len(selection) or len(found) > _MAX_CURVES:
            about = f"Only finished runs of one task are drawn together, {_MAX_CURVES} at most"
        else:
            about = self.chart.hint + (
                "" if self.chart.is_of_text else "; click a point for its mistakes"
            )
        self.about.say(about)
        caption = self.chart.caption
        short = textwrap.shorten(caption, _LONGEST_NOTES, placeholder="…")
        self.notes.setText(short.replace(f"{SHARED_MARK} ", f"{SHARED_MARK}\N{NO-BREAK SPACE}"))
        self.notes.setToolTip(as_plain(caption))
        self.notes.setVisible(bool(caption))

        model = self.document.model_for(_has_run)
        chosen_curve = self._curve_of(model.run) if model else None
        self._focus(chosen_curve or next(iter(self.chart.curves), None))

    def _draw_chart(self) -> None:
        objection = unlike_published(self.chart.curves)
        self.published.setEnabled(objection is None)
        self.published.setToolTip(
            as_plain(f"Not drawn: {objection}" if objection else _PUBLISHED_TIP)
        )
        self.chart.with_published = objection is None and self.published.isChecked()
        self.published.setVisible(self.chart.measure is ACCURACY and not self.chart.is_of_text)
        self.chart_title.setText(self.chart.title.upper())
        self.chart.draw()

    def _focus(self, curve: Curve | None) -> None:
        """Show this curve's confusions and mistakes, and have the Model box agree."""
        if self.shows_pairs:  # a run that ends meanwhile must not choose its model
            return
        self.curve = curve
        self._confusion_scene = None
        subject = ""
        if curve:
            task = curve.config.find_task()
            name = curve.name
            if curve.config.objective.writes:
                self._confusion_scene = LengthsScene(name, curve.by_length())
            elif any(run.results.numbers for run in curve.runs):
                self._confusion_scene = _scatter(name, curve)
            else:  # of labels, or of the nearest grades where the numbers were not stored
                self._confusion_scene = ConfusionScene(task, name, curve.confusion())
            runs = {entry.run for entry in self._entries_of(curve)}
            if model := self.document.model_for(lambda model: model.run in runs):
                self._run_followed = model.run
                self._choose(model)
            else:
                subject = name
        self.subject_changed.emit(subject)
        self._list_mistakes(lambda _: True)

    def _list_mistakes(
        self,
        wanted: Callable[[Mistake], bool],
        which: str = "",
        cell: tuple[str, str] | None = None,
    ) -> None:
        if self.curve and self._confusion_scene:
            if isinstance(self._confusion_scene, ConfusionScene):
                self._confusion_scene.chosen = cell
            self.mistakes.show_mistakes(self._entries_of(self.curve), wanted)
            if not self.mistakes.topLevelItemCount():
                which += "none "
            source = self.curve.runs[0].results.mistakes_from
            self.about_mistakes.say(f"{which}from {source}" if source else "none are kept")
        else:
            self.mistakes.show_mistakes([], wanted)
            self.about_mistakes.say("")
        self.confusion.update()

    def _pick_point(self, number: int, index: int) -> None:
        curve = self.chart.curves[number]
        point = curve.points[index]
        is_last = point.largest == curve.config.find_task().benchmark.last_size

        def is_at_point(mistake: Mistake) -> bool:
            return point.size <= mistake.size and (is_last or mistake.size <= point.largest)

        self._focus(curve)
        if not curve.by:  # a mistake is kept with its size alone
            self._list_mistakes(is_at_point, f"size {point.label}, ")

    def _pick_cell(self, hotspot: Hotspot | None) -> None:
        if hotspot and hotspot.action:
            _, truth, prediction = hotspot.action
            cell = truth, prediction
            self._list_mistakes(lambda m: (m.truth, m.prediction) == cell, "this cell, ", cell)

    def _paint_confusion(self, painter: Painter, area: QRectF) -> None:
        hint = self._problem() or "Choose a run to see which answers it mixes up."
        if self._confusion_scene:
            self._confusion_scene(painter, area)
        else:
            painter.panel(CONFUSION_PANEL, area, message(hint))

    def _problem(self) -> str:
        """Why the first chosen run has no results, if its folder says. Its row names the folder."""
        selection = self.table_of_runs.selection
        if not selection:
            return ""
        entry = selection[0]
        return entry.status.message.replace(f"{entry.run.path}{os.sep}", "")

    @property
    def chosen_runs(self) -> list[Run]:
        return [entry.run for entry in self.table_of_runs.selection]

    def choose_runs(self, runs: list[Run]) -> None:
        """Choose a document's runs, once they are listed and its input has been read."""
        self._wanted_runs = runs
        if unlisted := [run for run in runs if run not in self.runs.entries]:
            self.runs.elsewhere += unlisted
            self.runs.refresh()

    def figure(self) -> Drawing | None:
        if self.shows_pairs:
            return self.pairs.figure()
        return self.chart.figure() if self.chart.curves else None

    def table(self) -> Rows | None:
        if self.shows_pairs:
            return self.pairs.table()
        if self.chart.is_of_text:
            return losses.numbers(self.chart.curves)
        return records.numbers(self.chart.curves) if self.chart.curves else None

    def latex(self) -> bytes | None:
        has_curves = self.chart.curves and not self.shows_pairs
        if has_curves and self.chart.is_of_text:
            return latex_text(losses.printed(self.chart.curves), "").encode("utf-8", "replace")
        return report.table_bytes(self.chart.curves, ".tex") if has_curves else None
