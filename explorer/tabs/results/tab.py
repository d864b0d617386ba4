"""All runs, their curves, their confusions and their mistakes."""

from collections import Counter
from collections.abc import Callable

from PySide6.QtCore import QFile, QRectF
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from engine.analysis.comparison import Curve, curves, differences
from engine.errors import InputError, explain
from engine.models.presets import PRESETS
from engine.runs.results import Mistake, Score
from engine.tasks import all_tasks, get_task
from explorer.figures.export import Figure, Rows
from explorer.scenes.confusion import ConfusionScene
from explorer.scenes.ink import Ink, Spot, message
from explorer.state.document import Document
from explorer.state.run_list import Entry, RunList
from explorer.tabs.results.chart import Chart
from explorer.widgets import dialogs
from explorer.widgets.canvas import Canvas
from explorer.widgets.controls import Line, button, card, column, label, row, tick_box
from explorer.widgets.opening import explore
from explorer.widgets.run_table import RunTable
from explorer.widgets.tab import Tab

_MOST_CURVES = 10
_MOST_MISTAKES = 200


def _percent(score: Score | None) -> tuple[str, float]:
    return (f"{score.accuracy:.1%}", score.accuracy) if score and score.n else ("", -1)


def _place_in_list(entry: Entry) -> tuple[float, ...]:
    """From the bottom: the bundled models in their presets' order, then runs by age."""
    if entry.run.is_bundled and entry.config:
        return (
            0,
            -list(all_tasks()).index(entry.config.task),
            -list(PRESETS).index(entry.config.preset),
        )
    return (entry.changed,)


class ResultsTab(Tab):
    title = "Results"

    def __init__(self, document: Document, runs: RunList) -> None:
        super().__init__(document)
        self.runs, self.chart = runs, Chart(document)
        self.tested: list[Entry] = []  # those chosen that the chart shows
        self.focus: list[Entry] = []  # whose confusions and mistakes are shown
        self.cell: tuple[str, str] | None = None
        self._listed: list[tuple[Entry, Mistake]] = []
        self._task_shown = ""
        self.table_of_runs = RunTable("Runs", {
            "Run": lambda e: (e.run.name, e.run.name),
            "State": lambda e: (e.status.state,) * 2,
            "All": lambda e: _percent(e.overall),
            "Longer": lambda e: _percent(e.beyond),
        })  # fmt: skip
        self.table_of_runs.headerItem().setToolTip(3, "Accuracy on sizes beyond any in training")
        self.explore = button(
            "Explore", "Load this run into the other tabs", lambda: explore(self, self.chosen[0])
        )
        self.compare = button(
            "Compare", "List the settings in which two runs differ", self._compare
        )
        self.rename = button("Rename", "Rename this run's folder", self._rename)
        self.delete = button("Delete", "Move these runs to the trash", self._delete)
        self.published = tick_box(
            "Published rows",
            "From Tan et al. (2023); SUT is their Sparse Universal Transformer",
            True,
        )
        self.published.toggled.connect(lambda _: self._show_chosen())
        self.confusion = Canvas(document, "Confusion matrix", self._paint_confusion)
        self.mistakes = QTreeWidget()
        self.mistakes.setRootIsDecorated(False)
        self.mistakes.setAccessibleName("Mistakes")
        self.mistakes.setHeaderLabels(["Input", "True", "Said"])
        self.mistakes.header().setStretchLastSection(False)
        self.mistakes.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.mistakes.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.about, self.about_mistakes = Line(), Line()
        self._lay_out()
        self.table_of_runs.chosen.connect(self._show_chosen)
        self.chart.point_clicked.connect(self._pick_point)
        self.confusion.clicked.connect(self._pick_cell)
        self.mistakes.itemClicked.connect(self._open_mistake)
        self.mistakes.itemActivated.connect(self._open_mistake)
        runs.changed.connect(self._show_runs)
        self._show_chosen()

    def _lay_out(self) -> None:
        actions = row(self.explore, self.compare, self.rename, self.delete, spacing=5)
        heading = row(label("RUNS", "title"), (Line("Ctrl or Shift chooses several"), 1))
        left = card(column(heading, self.table_of_runs, actions, spacing=4))
        top = card(
            column(
                row(label("ACCURACY BY SIZE", "title"), (self.about, 1), self.published),
                (self.chart, 1),
                spacing=2,
            )
        )
        mistakes = card(
            column(
                row(label("MISTAKES", "title"), (self.about_mistakes, 1)), self.mistakes, spacing=2
            )
        )
        self.mistakes.setMinimumHeight(40)
        right = column(
            (top, 3), (row((self.confusion, 1), (mistakes, 1), spacing=10), 2), spacing=10
        )
        self.setLayout(row((left, 8), (right, 17), spacing=10))
        self.setFocusProxy(self.table_of_runs)

    @property
    def chosen(self) -> list[Entry]:
        return self.table_of_runs.selection

    def showEvent(self, event: QShowEvent) -> None:
        self.runs.watch()
        self._show_runs()

    def _show_runs(self) -> None:
        if not self.isVisible():
            return
        entries = sorted(self.runs.entries.values(), key=_place_in_list)
        self.table_of_runs.show_entries(entries)
        if entries and self._task_shown != self.document.task.name:
            self._task_shown = self.document.task.name
            self.table_of_runs.choose([model.run for model in self.document.models])

    def _show_chosen(self) -> None:
        chosen = self.chosen
        own = bool(chosen) and not any(entry.run.is_bundled or entry.active for entry in chosen)
        self.explore.setEnabled(len(chosen) == 1)
        self.compare.setEnabled(len(chosen) == 2 and all(entry.config for entry in chosen))
        self.rename.setEnabled(own and len(chosen) == 1)
        self.delete.setEnabled(own)
        tested = [
            (e, e.config, e.results) for e in chosen if e.config and e.results and e.results.counts
        ]
        tested = [each for each in tested if each[1].task == tested[0][1].task]
        found = curves([(config, results) for _, config, results in tested])
        self.chart.curves, self.chart.with_published = (
            found[:_MOST_CURVES],
            self.published.isChecked(),
        )
        self.chart.draw()
        self.tested = [entry for entry, _, _ in tested]
        about = f"on {', '.join(dict.fromkeys(r.tested_on for *_, r in tested))}; click a point"
        if len(tested) < len(chosen) or len(found) > _MOST_CURVES:
            about += f". Drawn: finished runs of one task, up to {_MOST_CURVES} curves"
        problem = chosen[0].status.message if chosen else ""
        self.about.say(about if tested else problem or "Choose finished runs on the left.")
        weakest = min(self.chart.curves, key=lambda c: c.results[0].score().accuracy, default=None)
        self._pick(weakest, lambda _: True, "")

    def _pick(
        self,
        curve: Curve | None,
        wanted: Callable[[Mistake], bool],
        what: str,
        cell: tuple[str, str] | None = None,
    ) -> None:
        self.curve, self.cell = curve, cell
        self.focus = [
            e for e in self.tested if curve and any(e.results is r for r in curve.results)
        ]
        listed = [(e, m) for e in self.focus if e.results for m in e.results.mistakes if wanted(m)]
        self._listed = sorted(listed, key=lambda pair: pair[1].size)[:_MOST_MISTAKES]
        self.mistakes.clear()
        for _, mistake in self._listed:
            item = QTreeWidgetItem(
                ["   vs   ".join(mistake.texts)[:200], mistake.truth, mistake.prediction]
            )
            self.mistakes.addTopLevelItem(item)
        source = f"from {curve.results[0].mistakes_from}" if curve else ""
        self.about_mistakes.say(f"{what}{'' if listed else 'none '}{source}" if curve else "")
        self.confusion.update()

    def _pick_point(self, number: int, size: int) -> None:
        curve = self.chart.curves[number]
        last = get_task(curve.config.task).benchmark.last_size
        self._pick(curve, lambda m: min(m.size, last or m.size) == size, f"size {size}, ")

    def _pick_cell(self, spot: Spot | None) -> None:
        if spot and spot.action:
            cell = spot.action[1], spot.action[2]
            self._pick(self.curve, lambda m: (m.truth, m.prediction) == cell, "this cell, ", cell)

    def _open_mistake(self, item: QTreeWidgetItem) -> None:
        entry, mistake = self._listed[self.mistakes.indexOfTopLevelItem(item)]
        explore(self, entry, mistake.texts)

    def _paint_confusion(self, ink: Ink, area: QRectF) -> None:
        if not self.curve:
            return message("A chosen run's confusions appear here.")(ink, area)
        counts = Counter[tuple[str, str]]()
        for results in self.curve.results:
            for (_, truth, prediction), count in results.counts.items():
                counts[truth, prediction] += count
        ConfusionScene(get_task(self.curve.config.task), self.curve.name, counts, self.cell)(
            ink, area
        )

    def _compare(self) -> None:
        first, second = self.chosen
        if first.config and second.config:
            lines = [
                f"{name}:  {a}  →  {b}"
                for name, (a, b) in differences(first.config, second.config).items()
            ]
            dialogs.tell(
                self,
                "\n".join(
                    [
                        f"{first.run.name}  →  {second.run.name}",
                        "",
                        *(lines or ["The settings are the same."]),
                    ]
                ),
            )

    def _rename(self) -> None:
        run = self.chosen[0].run

        def rename(name: str) -> None:
            try:
                if name != run.name:
                    self.runs.elsewhere.append(run.rename(name))
                    self.document.forget(run)
            except (InputError, OSError) as error:
                dialogs.tell(self, f"Not renamed: {explain(error)}")
            self.runs.refresh()

        dialogs.ask_text(self, "A new name for this run", run.name, rename)

    def _delete(self) -> None:
        runs = [entry.run for entry in self.chosen]

        def delete() -> None:
            for run in runs:
                if not run.is_running() and QFile(str(run.path)).moveToTrash():
                    self.document.forget(run)
                else:
                    dialogs.tell(
                        self, f"{run.path} could not be moved to the trash, so it is kept."
                    )
            self.runs.refresh()

        dialogs.ask(
            self,
            f"Move {', '.join(run.name for run in runs)[:500]} to the trash?",
            {"Move to the trash": delete},
        )

    def figure(self) -> Figure | None:
        return self.chart.figure() if self.chart.curves else None

    def table(self) -> Rows | None:
        rows = [(curve.name, *point) for curve in self.chart.curves for point in curve.points]
        return (
            [("model", "size", "accuracy", "spread", "majority", "examples", "runs"), *rows]
            if rows
            else None
        )

    def printed_table(self) -> Rows | None:
        if not (found := self.chart.curves):
            return None
        sizes, last = (
            sorted({p.size for c in found for p in c.points}),
            get_task(found[0].config.task).benchmark.last_size,
        )
        rows = [["Model", *(f"{size}{'+' * (size == last)}" for size in sizes)]]
        for curve in found:
            cells = {
                p.size: f"{100 * p.mean:.1f}" + f" ± {100 * p.spread:.1f}" * (p.runs > 1)
                for p in curve.points
            }
            rows.append([curve.name, *(cells.get(size, "") for size in sizes)])
        return rows
