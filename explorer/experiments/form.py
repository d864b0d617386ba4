"""What to train: the Train tab's form, and the configs that it stands for."""

import os
import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QGridLayout,
    QLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QWidget,
)

from engine.analysis.preview import Preview, preview_or_question
from engine.data.reading import ReadOptions
from engine.errors import InputError, quoted
from engine.models.presets import PRESETS
from engine.runs.code import ENCODER, NO_CODE, Code
from engine.runs.config import Config
from engine.runs.devices import BACKENDS
from engine.runs.launcher import ENGINE
from engine.runs.open_settings import OpenSetting, open_settings
from engine.runs.sweep import configure_all, read_seeds
from engine.runs.task_presets import presets_for
from engine.tasks import all_tasks
from engine.tasks.base import Task
from explorer.experiments.model_list import ModelList
from explorer.experiments.preview import EncodingBox, LabelBox
from explorer.experiments.settings_form import SettingsForm
from explorer.state.jobs import Job
from explorer.ui import dialogs
from explorer.ui.controls import ButtonGroup, button, check_box, column, combo, label, row

_FIND = "find…"  # the entry of the Device box that looks for GPUs
_PAGES = {
    "Models": "Which models to train",
    "Data": "What they learn from, and what is kept for the test",
    "Settings": "Their size, and how they learn",
}
_WITH_OWN_FIELDS = "steps", "skip_bad_rows"  # settings that are not on the page of settings


def _entry(name: str, hint: str, tip: str) -> QLineEdit:
    entry = QLineEdit(placeholderText=hint)
    entry.setToolTip(tip)
    entry.setAccessibleName(name)
    entry.setMinimumWidth(40)
    return entry


def _path(entry: QLineEdit) -> Path | None:
    text = entry.text().strip()
    # Unlike Path's own method, this leaves an unknown ~name as it is.
    return Path(os.path.expanduser(text)).absolute() if text else None  # noqa: PTH111


def _whole_number(entry: QLineEdit) -> int | None:
    text = entry.text().strip()
    if text and not re.fullmatch(r"\d{1,9}", text):
        raise InputError(f"{entry.accessibleName()} takes a whole number, not {quoted(text)}")
    return int(text) if text else None


def _column_and_value(entry: QLineEdit) -> str | None:
    text = entry.text().strip()
    if text and "=" not in text[1:]:
        raise InputError(f"{entry.accessibleName()} takes column=value, not {quoted(text)}")
    return text or None


def _page(*lines: Sequence[QWidget | QLayout]) -> QWidget:
    """Lay out lines of titles and fields in turn. The last thing in a line takes the rest of it."""
    page = QWidget()
    grid = QGridLayout(page)
    for line, parts in enumerate(lines):
        for place, part in enumerate(parts):
            span = 4 - place if part is parts[-1] else 1
            if isinstance(part, QLayout):
                grid.addLayout(part, line, place, 1, span)
            else:
                grid.addWidget(part, line, place, 1, span)
    grid.setContentsMargins(0, 0, 4, 0)
    grid.setHorizontalSpacing(8)
    grid.setVerticalSpacing(6)
    grid.setRowStretch(len(lines), 1)
    grid.setColumnStretch(1, 1)
    grid.setColumnStretch(3, 1)
    return page


def _list_devices() -> list[str]:
    """Ask a child process for the devices, since the window must not import torch."""
    child = subprocess.run([*ENGINE, "list-devices"], capture_output=True)
    if child.returncode != 0:
        complaint = child.stderr.decode(errors="replace").strip().splitlines()
        raise InputError(complaint[-1] if complaint else f"it ended with code {child.returncode}")
    lines = child.stdout.decode(errors="replace").splitlines()
    return lines[-1].split()  # a driver may print something first


class TrainForm(QWidget):
    edited = Signal()
    data_chosen = Signal(object)
    code_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.code = NO_CODE
        self.tasks = list(all_tasks().values())
        self.task_box = combo("Task", [task.title for task in self.tasks])
        self.data = _entry("Data", "", "A data file, or a folder of train*, dev* and test* files")
        self.label_box = LabelBox()
        self.encoding = EncodingBox()
        self.encoding_title = label("Encoding")
        self.model_list = ModelList()
        self.presets = self.model_list.boxes
        self.seeds = _entry(
            "Seeds", "0", "A seed picks the random start. 0-2 trains each model three times"
        )
        self.steps = _entry("Steps", "", "How many times the weights are updated")
        self.max_size = _entry("Larger than", "", "Train only on examples up to this size")
        self.max_depth = _entry("Deeper than", "no limit", "Train only on trees up to this depth")
        self.split = combo("A pattern of the task's, which training never sees")
        self.hold_out = _entry(
            "Rows where", "column=value", "Test on these rows of your file, as in genre=poetry"
        )
        self.backend = combo("What computes: our own code on numpy, or PyTorch", BACKENDS)
        self.device = combo("Where it computes: the processor, or a GPU", ["cpu", "auto", _FIND])
        self.settings = SettingsForm()
        self.page = ButtonGroup("Show", list(_PAGES), tips=_PAGES)
        self.code_names = _entry(
            "Own code", "none", "Your own task, cell or encoder, from a Python file"
        )
        self.code_names.setReadOnly(True)
        self.drop_code = button("Clear", "Train without your code", lambda: self._set_code(NO_CODE))
        self.drop_code.setEnabled(False)
        self.skip_bad_rows = check_box("Skip bad rows", "Leave out rows that cannot be read")
        checked = self.seeds, self.steps, self.max_size, self.max_depth, self.hold_out
        self.problems = {entry: label(role="error", wrap=True) for entry in checked}
        self._is_numeric_for_data = False  # did the data itself call for that setting?
        self._finding_devices = Job(self)
        self._finding_labels = Job(self)
        self._lay_out()

        self.data.textChanged.connect(self._change_data)
        self.encoding.activated.connect(self._find_label_choices)
        self.label_box.chosen.connect(self._find_label_choices)
        self.settings.edited.connect(self.edited)
        self.page.chosen.connect(lambda index: self.show_page(list(_PAGES)[index]))
        for entry in self.findChildren(QLineEdit):
            entry.textChanged.connect(lambda _: self.edited.emit())
        for box in (*self.presets.values(), self.skip_bad_rows):
            box.toggled.connect(lambda _: self.edited.emit())
        for choice in (self.split, self.backend, self.device, self.encoding):
            choice.currentIndexChanged.connect(lambda _: self.edited.emit())
        self.device.activated.connect(self._find_devices)
        self.task_box.currentIndexChanged.connect(self._show_task)
        self.edited.connect(self._show_settings)
        self._show_task()
        self._change_data()

    def _lay_out(self) -> None:
        pick_code = button("Add", "Choose a Python file. It is executed", self.code_wanted.emit)
        models = _page(
            [label("Task"), self.task_box],
            [self.model_list],
            [label("Seed"), self.seeds, label("Steps"), self.steps],
            [self.problems[self.seeds]],
            [self.problems[self.steps]],
            [label("Own code"), row(self.code_names, pick_code, self.drop_code)],
        )
        held_out = label("KEPT OUT OF TRAINING", "title")
        held_out.setContentsMargins(0, 10, 0, 0)
        data = _page(
            [label("File"), row(self.data, self._data_button())],
            [self.encoding_title, row((self.encoding, 1), self.skip_bad_rows)],
            [self.label_box.title, self.label_box],
            [held_out],
            [label("A test on these shows whether a model goes beyond what it saw.", wrap=True)],
            [label("Larger than"), self.max_size],
            [self.problems[self.max_size]],
            [label("Deeper than"), self.max_depth],
            [self.problems[self.max_depth]],
            [label("With pattern"), self.split],
            [label("Rows where"), self.hold_out],
            [self.problems[self.hold_out]],
        )
        settings = _page(
            [self.settings], [label("Backend"), self.backend, label("Device"), self.device]
        )
        self._pages = dict(zip(_PAGES, (models, data, settings), strict=True))
        self.setLayout(column(*self._pages.values()))
        self.show_page("Models")
        self.setObjectName("inside")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)

    def show_page(self, name: str) -> None:
        self.page.show_choice(list(_PAGES).index(name))
        if self.isAncestorOf(self.window().focusWidget() or self.page):
            self.page.buttons[self.page.index].setFocus()  # or hiding its field sends it anywhere
        for each, page in self._pages.items():
            page.setVisible(each == name)

    def _data_button(self) -> QPushButton:
        browse = button("Open", "Choose data, and preview how it is read", role="menu")
        menu = QMenu(browse)
        menu.addAction("A file…", self._choose_file)
        menu.addAction("A folder…", self._choose_folder)
        browse.setMenu(menu)
        return browse

    def _choose_file(self) -> None:
        dialogs.choose_path(self, "Data file", self.data_chosen.emit)

    def _choose_folder(self) -> None:
        dialogs.choose_path(self, "Data folder", self.data_chosen.emit, folder=True)

    def add_code(self, code: Code) -> None:
        self._set_code(self.code.updated(code))
        if ENCODER in code.parts:
            for name, box in self.presets.items():
                box.setChecked(PRESETS[name].needs_user_encoder)

    def _set_code(self, code: Code) -> None:
        task = self.task
        self.code = code
        self.tasks = list(all_tasks().values())
        if code.task:
            self.tasks.append(code.task)
        with QSignalBlocker(self.task_box):
            self.task_box.clear()
            self.task_box.addItems([each.title for each in self.tasks])
            self.choose_task(task)
        self.drop_code.setEnabled(bool(code.parts))
        self.code_names.setText(", ".join(dict.fromkeys(each.file for each in code.parts.values())))
        self.code_names.setCursorPosition(0)
        if task is self.task:
            self._show_presets()
            self.edited.emit()
        else:
            self._show_task()

    @property
    def task(self) -> Task:
        return self.tasks[self.task_box.currentIndex()]

    def choose_task(self, task: Task) -> None:
        if task in self.tasks:
            self.task_box.setCurrentIndex(self.tasks.index(task))

    def use_data(self, preview: Preview) -> None:
        self.choose_task(preview.task)
        self.data.setText(str(preview.path))
        self.skip_bad_rows.setChecked(bool(preview.bad_rows))
        self._finding_labels.cancel()
        self.encoding.choose(preview.options.encoding)
        self._show_label_choices(preview)
        self.show_page("Data")

    def _show_label_choices(self, preview: Preview) -> None:
        self.label_box.show_choices(preview)
        numeric = self.settings.fields.get("numeric")
        if preview.has_scores and numeric and not numeric.text:
            self._is_numeric_for_data = True
            numeric.set_text("true")
        self.edited.emit()

    def _change_data(self) -> None:
        """Forget what was said of the last data file, which does not hold for this one."""
        self.encoding.choose(None)
        self.label_box.show_choices(None)
        if self._is_numeric_for_data:
            self.settings.fields["numeric"].set_text("")
        self._is_numeric_for_data = False
        self._find_label_choices()

    def _find_label_choices(self) -> None:
        """Find the label columns of a file whose path was typed, and so had no preview."""

        def unreadable(_reason: str) -> None:
            """It may be half typed. If not, training will say what is wrong."""

        self._finding_labels.cancel()
        path = _path(self.data)
        for widget in (self.encoding, self.encoding_title, self.skip_bad_rows):
            widget.setVisible(path is not None)
        self.hold_out.setEnabled(path is not None)
        self.edited.emit()
        task, options = (
            self.task,
            ReadOptions(self.label_box.choice, self.encoding.choice, max_rows=500),
        )
        if path and task.has_user_labels:
            self._finding_labels.start(
                lambda: preview_or_question(path, task, options),
                self._show_label_choices,
                unreadable,
            )

    def _ticked_presets(self) -> list[str]:
        return [
            name for name, box in self.presets.items() if box.isChecked() and not box.isHidden()
        ]

    def _show_task(self) -> None:
        task = self.task
        self._show_presets()
        for name, box in self.presets.items():
            box.setChecked(name == task.first_preset)
        self.split.clear()
        self.split.addItems(["none", *task.benchmark.splits])
        self.split.setEnabled(bool(task.benchmark.splits))
        self.data.clear()
        self.data.setPlaceholderText(
            "none: examples are generated" if task.generator else "open or drop a file"
        )
        self.max_depth.setEnabled(task.has("trees"))
        usual = task.benchmark.max_size
        self.max_size.setPlaceholderText(
            f"default: {usual} {task.size_name}" if usual else f"no limit on {task.size_name}"
        )
        self.edited.emit()

    def _show_presets(self) -> None:
        """Show only the presets that suit the task."""
        names = [name for name in self.presets if name in presets_for(self.task)]
        if ENCODER not in self.code.parts:
            names = [name for name in names if not PRESETS[name].needs_user_encoder]
        self.model_list.show_presets(names)

    def _open_settings(self) -> dict[str, OpenSetting]:
        presets = [name for name in self._ticked_presets() if name in presets_for(self.task)]
        return open_settings(
            presets, self.task.name, self.settings.typed, _path(self.data), self.code
        )

    def _show_settings(self) -> None:
        try:
            found = self._open_settings()
        except InputError:  # a person's task has a bad setting, which `configs` reports
            found = {}
        steps = found["steps"].defaults.values() if found else ()
        self.steps.setPlaceholderText(", ".join(map(str, dict.fromkeys(steps))))
        self.settings.show_settings(
            {name: each for name, each in found.items() if name not in _WITH_OWN_FIELDS}
        )
        changed = len(self.settings.typed.keys() & found.keys())
        self.page.buttons[-1].setText(f"Settings ({changed})" if changed else "Settings")
        self._show_problems(found.get("steps"))

    def _show_problems(self, steps: OpenSetting | None) -> None:
        """Say under each field what is wrong with it."""
        readers: dict[QLineEdit, Callable[[], object]] = {
            self.seeds: lambda: read_seeds(self.seeds.text()),
            self.max_size: lambda: _whole_number(self.max_size),
            self.max_depth: lambda: _whole_number(self.max_depth),
            self.hold_out: lambda: _column_and_value(self.hold_out),
        }
        problems = {self.steps: steps.problem(self.steps.text()) if steps else ""}
        for entry, read in readers.items():
            try:
                read()
            except InputError as error:
                problems[entry] = str(error)
        for entry, note in self.problems.items():
            is_used = entry.isEnabled() and entry.text().strip()
            note.setText(problems.get(entry, "") if is_used else "")
            note.setVisible(bool(note.text()))

    def _find_devices(self) -> None:
        def found(devices: list[str]) -> None:
            self.device.addItems([name for name in devices if name != "cpu"])
            self.device.setCurrentText(devices[0] if devices else "cpu")
            self.device.setEnabled(True)

        def failed(reason: str) -> None:
            self.device.addItem(_FIND)
            self.device.setCurrentText("cpu")
            self.device.setEnabled(True)
            dialogs.tell(self, f"No GPU could be looked for: {reason.removeprefix('treelens: ')}")

        if self.device.currentText() == _FIND:
            self.device.removeItem(self.device.currentIndex())
            self.device.setEnabled(False)
            self._finding_devices.start(_list_devices, found, failed)

    def configs(self) -> list[Config]:
        """Make a config for each preset, seed and set of settings, or raise InputError."""
        if not self._ticked_presets():
            raise InputError("tick at least one model")
        used = self._open_settings()
        changes = {name: text for name, text in self.settings.typed.items() if name in used}
        if self.steps.text().strip():
            changes["steps"] = self.steps.text()
        data = _path(self.data)
        if data and self.skip_bad_rows.isChecked():
            changes["skip_bad_rows"] = "true"
        if not data and not self.task.generator:
            raise InputError("this task needs your data: open a file under Data, or drop one here")
        if self.label_box.is_unanswered:
            raise InputError("under Data, choose the column that holds the label")
        options = {
            "encoding": self.encoding.choice if data else None,
            "label_column": self.label_box.choice,
            "max_size": _whole_number(self.max_size),
            "max_depth": _whole_number(self.max_depth) if self.task.has("trees") else None,
            "hold_out": _column_and_value(self.hold_out) if data else None,
            "split": self.split.currentText() if self.split.currentIndex() > 0 else None,
            "backend": self.backend.currentText(),
            "device": self.device.currentText().replace(_FIND, "cpu"),
        }
        seeds = read_seeds(self.seeds.text())
        return configure_all(
            self._ticked_presets(), self.task.name, seeds, changes, data, self.code, **options
        )
