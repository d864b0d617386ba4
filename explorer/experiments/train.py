"""The Train tab: the form, the queue and the monitor together."""

from pathlib import Path

from PySide6.QtGui import QGuiApplication, QHideEvent, QShowEvent
from PySide6.QtWidgets import QPlainTextEdit, QScrollArea

from engine.data.snapshot import Snapshot
from engine.errors import InputError, explain
from engine.runs.folder import Run
from engine.runs.request import command_to_repeat
from engine.runs.sweep import differing_settings, with_checksums
from explorer.draw.export import Drawing, Rows
from explorer.draw.painter import Panel
from explorer.experiments.estimate import Estimate
from explorer.experiments.form import TrainForm
from explorer.experiments.monitor import Monitor
from explorer.experiments.preview import PreviewDialog
from explorer.experiments.run_table import RunTable, state_of
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.state.run_list import Entry, RunList
from explorer.ui import dialogs
from explorer.ui.controls import STRETCH, button, card, column, row
from explorer.ui.help import heading
from explorer.ui.opening import choose_code, explore, with_code
from explorer.ui.tab import Tab

NEW_RUNS_PANEL = Panel(
    "new runs",
    "A run trains one model from random weights: tick the models that you want, and press the "
    "blue button. The defaults work, but Data changes what they learn from, and Settings how. The "
    "grey box holds the same request as a command for a terminal.",
)
YOUR_RUNS_PANEL = Panel(
    "your runs",
    "Runs wait their turn, and go on if you close the window. Explore opens a run in the "
    "other tabs, where the pictures follow it while it trains.",
)


def _can_resume(entry: Entry) -> bool:
    """Resuming also puts back a finished run's lost weights and results."""
    if entry.config is None or entry.active or entry.run.is_carried:
        return False
    is_complete = entry.status.state == "finished" and entry.tested is not None
    return not (is_complete and entry.run.model_file.exists())


def _progress(entry: Entry) -> tuple[str, float]:
    return f"{entry.progress:.0%}", entry.progress


class TrainTab(Tab):
    title = "Train"

    def __init__(self, document: Document, runs: RunList) -> None:
        super().__init__(document)
        self.runs = runs
        self._previewing = Job(self)
        self._starting = Job(self)
        self._task = document.task
        self._commands: list[str] = []
        self._to_follow: Run | None = None  # just started; chosen once it is listed

        self.form = TrainForm()
        self.command = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.command.setObjectName("command")
        self.command.setAccessibleName("The same as a command")
        self.command.setMinimumHeight(40)
        self.command.setMaximumHeight(84)
        self.estimate = Estimate(self)
        self.start = button("Train", "Add these runs to the queue", self._start, "primary")
        self.copy = button("Copy command", "Copy it, to run in a terminal", self._copy_form)

        self.queue = RunTable("Runs and queue", {"State": state_of, "Done": _progress})
        self.stop = button("Stop", "Save and stop, or take off the queue", self._stop)
        self.resume = button("Resume", "Continue from where it stopped", self._resume)
        self.explore = button("Explore", "Load this run into the other tabs", self._explore)
        self.copy_run = button(
            "Copy command", "Copy the command that makes this run", self._copy_runs
        )
        self.monitor = Monitor(document)
        self._lay_out()

        self.form.edited.connect(self._show_command)
        self.form.data_chosen.connect(self.preview_data)
        self.form.code_wanted.connect(lambda: choose_code(self))
        document.user_code.offered.connect(self.form.add_code)
        self.queue.chosen.connect(self._show_chosen)
        runs.changed.connect(self._show_runs)
        document.texts_replaced.connect(self._follow_task)
        self._show_command()
        self._show_runs()

    def _lay_out(self) -> None:
        scroll = QScrollArea(widgetResizable=True)
        scroll.setWidget(self.form)
        self.form.page.chosen.connect(lambda _: scroll.verticalScrollBar().setValue(0))

        def fit_form() -> None:
            scroll.setMinimumWidth(round(382 * self.document.scale))

        self.document.appearance_changed.connect(fit_form)
        fit_form()
        launch = row((self.start, 1), self.copy)
        new = column(
            heading(self.document, NEW_RUNS_PANEL, STRETCH, self.form.page),
            (scroll, 12),
            (self.command, 1),
            self.estimate.label,
            launch,
            spacing=6,
        )
        actions = self.stop, self.resume, self.explore, self.copy_run
        top = heading(self.document, YOUR_RUNS_PANEL, STRETCH, *actions)
        self.queue.setMinimumHeight(50)
        queue = card(column(top, self.queue, spacing=2))
        right = column((queue, 2), (card(row(self.monitor)), 3), spacing=10)
        self.setLayout(row((card(new), 7), (right, 12), spacing=10))
        self.setFocusProxy(self.start)

    def showEvent(self, event: QShowEvent) -> None:
        self.runs.watch()
        self._show_command()
        self._show_runs()

    def hideEvent(self, event: QHideEvent) -> None:
        self.estimate.show([])

    def _follow_task(self) -> None:
        if self.document.task is not self._task and not self.form.data.text():
            self.form.choose_task(self.document.task)
        self._task = self.document.task

    def preview_data(self, path: Path) -> None:
        dialogs.show(
            PreviewDialog(self, self._previewing, path, self.form.use_data, self.form.tasks)
        )

    def _show_command(self) -> None:
        try:
            configs = self.form.configs()
            text = "\n".join(command_to_repeat(config) for config in configs)
        except (InputError, OSError) as error:
            configs = []
            text = f"Not ready: {explain(error)}"
        self._commands = commands = [command_to_repeat(config) for config in configs]
        self.estimate.show(configs if self.isVisible() else [], self.form.code)
        self.command.setPlainText(text)
        self.start.setText("Train" if len(commands) < 2 else f"Queue {len(commands)} runs")
        self.start.setEnabled(bool(commands))
        self.copy.setEnabled(bool(commands))

    def _copy(self, text: str) -> None:
        QGuiApplication.clipboard().setText(text)
        self.document.status_message.emit("Copied.")

    def _copy_form(self) -> None:
        self._copy("\n".join(self._commands))

    def _copy_runs(self) -> None:
        commands = [command_to_repeat(each.config) for each in self.queue.selection if each.config]
        self._copy("\n".join(commands))

    def _explore(self) -> None:
        explore(self, self.queue.selection[0])

    def _start(self) -> None:
        if self._starting.busy:
            return
        try:
            configs = self.form.configs()
        except (InputError, OSError):  # a file that the form names has gone
            return self._show_command()
        code = self.form.code
        worker = self.runs.worker

        def queue_all() -> list[Run]:
            files_by_run = {}
            data = Snapshot()
            for config in with_checksums(configs, data):
                run = Run.create(config, tags=differing_settings(config, configs))
                files_by_run[run] = code.files_for(config.code)
            worker.submit(files_by_run, data)
            return list(files_by_run)

        def refused(reason: str) -> None:
            dialogs.tell(self, f"Could not start: {reason}")

        self._starting.start(queue_all, lambda runs: self.follow(runs[0]), refused)

    def follow(self, run: Run) -> None:
        """Show this run's curves, once it is listed."""
        self._to_follow = run
        self.runs.refresh()
        self._show_runs()

    def _stop(self) -> None:
        if problem := self.runs.stop([entry.run for entry in self.queue.selection if entry.active]):
            dialogs.tell(self, problem)

    def _resume(self) -> None:
        def resume(run: Run) -> None:
            try:
                self.runs.worker.submit({run: self.document.user_code.files_of(run)})
            except OSError as error:
                dialogs.tell(self, f"Could not resume: {explain(error)}")
            self.runs.refresh()

        for entry in self.queue.selection:
            if entry.config and _can_resume(entry):
                with_code(self, entry.run, entry.config, resume)

    def _show_runs(self) -> None:
        if not self.isVisible():
            return
        own = [entry for entry in self.runs.entries.values() if not entry.run.is_bundled]
        own.sort(key=lambda entry: entry.changed)
        self.queue.show_entries(own)
        if self._to_follow and self._to_follow in self.runs.entries:
            self.queue.choose([self._to_follow])
            self._to_follow = None
        elif own and not self.queue.selection:
            running = (entry for entry in own if entry.status.state == "running")
            self.queue.choose([next(running, own[-1]).run])
        self._show_chosen()

    def _show_chosen(self) -> None:
        chosen = self.queue.selection
        first = chosen[0] if chosen else None
        self.stop.setEnabled(any(entry.active for entry in chosen))
        self.resume.setEnabled(any(_can_resume(entry) for entry in chosen))
        is_readable = len(chosen) == 1 and chosen[0].config is not None
        self.explore.setEnabled(is_readable and chosen[0].run.model_file.exists())
        self.copy_run.setEnabled(any(not entry.run.is_carried for entry in chosen))
        if first is not self.monitor.entry:
            self.monitor.show_entry(first)

    def figure(self) -> Drawing | None:
        return self.monitor.figure() if self.monitor.entry else None

    def table(self) -> Rows | None:
        return self.monitor.table()
