"""What to train: the Train tab's form, and the configs that it stands for."""

import os
import re
import subprocess
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QGridLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QWidget,
)

from engine.analysis.preview import Preview, preview_or_question
from engine.data.reading import ReadOptions
from engine.errors import InputError, quoted
from engine.models.presets import PRESETS, all_settings
from engine.models.settings import read_assignments
from engine.runs.code import ENCODER, NO_CODE, Code
from engine.runs.config import Config
from engine.runs.devices import BACKENDS
from engine.runs.launcher import ENGINE
from engine.runs.sweep import configure_all, read_seeds
from engine.runs.task_presets import default_settings, presets_for
from engine.tasks import all_tasks
from engine.tasks.base import Task
from explorer.experiments.preview import EncodingBox, LabelBox
from explorer.state.jobs import Job
from explorer.ui import dialogs
from explorer.ui.controls import button, check_box, combo, label, row

_FIND = "find…"  # the entry of the Device box that looks for GPUs
_LONGEST_OF_THREE = 13  # characters, of names that fit three in a row
_SETTINGS_HELP = "\n".join(
    f"{name}:  {setting.meaning}" for name, setting in all_settings().items()
)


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
        self.presets = {
            name: check_box(name, preset.description) for name, preset in PRESETS.items()
        }
        self.seeds = _entry("Seeds", "0", "One run for each preset and seed: 0 1 2, or 0-2")
        self.steps = _entry("Steps", "", "Optimiser steps")
        self.max_size = _entry("Cut-off", "", "Train only on examples up to this size")
        self.split = combo("Held-out pattern")
        self.backend = combo("Backend", BACKENDS)
        self.device = combo("Device", ["cpu", "auto", _FIND])
        self.settings = _entry("Settings", "lr=0.01,0.003 width=64", _SETTINGS_HELP)
        self.code_names = _entry("Own code", "a TASK, Cell or Encoder", "The parts that runs take")
        self.code_names.setReadOnly(True)
        self.drop_code = button("Clear", "Train without your code", lambda: self._set_code(NO_CODE))
        self.drop_code.setEnabled(False)
        self.skip_bad_rows = check_box("Skip bad rows", "Leave out rows that cannot be read")
        self._for_scores = ""  # the setting that the data itself called for
        self._finding_devices = Job(self)
        self._finding_labels = Job(self)
        self._lay_out()

        self.data.textChanged.connect(self._change_data)
        self.encoding.activated.connect(self._find_label_choices)
        self.label_box.chosen.connect(self._find_label_choices)
        for entry in self.findChildren(QLineEdit):
            entry.textChanged.connect(lambda _: self.edited.emit())
        for box in (*self.presets.values(), self.skip_bad_rows):
            box.toggled.connect(lambda _: self.edited.emit())
        for choice in (self.split, self.backend, self.device, self.encoding):
            choice.currentIndexChanged.connect(lambda _: self.edited.emit())
        self.device.activated.connect(self._find_devices)
        self.task_box.currentIndexChanged.connect(self._show_task)
        self.edited.connect(self._show_defaults)
        self._show_task()
        self._change_data()

    def _lay_out(self) -> None:
        self._preset_grid = presets = QGridLayout()
        pick_code = button("Add", "Choose a Python file. It is executed", self.code_wanted.emit)
        # Each line has one field or two, and each field a title.
        lines: list[list[tuple[QLabel, QLayout]]] = [
            [(label("Task"), row((self.task_box, 1), self.skip_bad_rows))],
            [(label("Data"), row(self.data, self._data_button()))],
            [(self.encoding_title, row((self.encoding, 1)))],
            [(self.label_box.title, row(self.label_box))],
            [(label("Presets"), presets)],
            [(label("Seeds"), row(self.seeds)), (label("Steps"), row(self.steps))],
            [(label("Cut-off"), row(self.max_size)), (label("Split"), row(self.split))],
            [(label("Backend"), row(self.backend)), (label("Device"), row(self.device))],
            [(label("Settings"), row(self.settings))],
            [(label("Own code"), row(self.code_names, pick_code, self.drop_code))],
        ]
        grid = QGridLayout(self)
        for line, fields in enumerate(lines):
            column_span = 3 if len(fields) == 1 else 1
            for place, (title, field) in enumerate(fields):
                grid.addWidget(title, line, 2 * place)
                grid.addLayout(field, line, 2 * place + 1, 1, column_span)
        grid.setContentsMargins(0, 0, 2, 0)
        grid.setSpacing(8)
        grid.setRowStretch(len(lines), 1)
        grid.setColumnStretch(1, 1)
        grid.setColumnStretch(3, 1)
        self.setObjectName("inside")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)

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

    def _show_label_choices(self, preview: Preview) -> None:
        self.label_box.show_choices(preview)
        if preview.has_scores and "numeric" not in self.settings.text():
            self._for_scores = "numeric=true"
            self.settings.setText(f"{self._for_scores} {self.settings.text()}".strip())
        self.edited.emit()

    def _change_data(self) -> None:
        """Forget what was said of the last data file, which does not hold for this one."""
        self.encoding.choose(None)
        self.label_box.show_choices(None)
        self.settings.setText(self.settings.text().removeprefix(self._for_scores).lstrip())
        self._for_scores = ""
        self._find_label_choices()

    def _find_label_choices(self) -> None:
        """Find the label columns of a file whose path was typed, and so had no preview."""

        def unreadable(_reason: str) -> None:
            """It may be half typed. If not, training will say what is wrong."""

        self._finding_labels.cancel()
        self.edited.emit()
        path = _path(self.data)
        for widget in (self.encoding, self.encoding_title):
            widget.setVisible(path is not None)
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
        self.data.setPlaceholderText("generated" if task.generator else "open or drop a file")
        self.max_size.setPlaceholderText(f"{task.benchmark.max_size or 'any'} {task.size_name}")
        self.edited.emit()

    def _show_presets(self) -> None:
        """Show only the presets that suit the task."""
        names = [name for name in self.presets if name in presets_for(self.task)]
        if ENCODER not in self.code.parts:
            names = [name for name in names if not PRESETS[name].needs_user_encoder]
        across = 3 if max(map(len, names)) <= _LONGEST_OF_THREE else 2
        for name, box in self.presets.items():
            self._preset_grid.removeWidget(box)
            place = names.index(name) if name in names else 0
            self._preset_grid.addWidget(box, *divmod(place, across))
            box.setVisible(name in names)

    def _show_defaults(self) -> None:
        data = _path(self.data)
        defaults = [default_settings(name, self.task, data) for name in self._ticked_presets()]
        self.steps.setPlaceholderText(", ".join(str(each.steps) for each in defaults))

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

    def _assignments(self) -> dict[str, str]:
        """Read the Settings field as keys and values."""
        # "lr=0.1, 0.3" is one setting, so the space after a comma goes unless a key= follows.
        text = re.sub(r",\s+(?!\S*=)", ",", self.settings.text())
        return read_assignments(text.split())

    def configs(self) -> list[Config]:
        """Make a config for each preset, seed and set of settings, or raise InputError."""
        if not self._ticked_presets():
            raise InputError("tick at least one preset")
        changes = self._assignments()
        if self.steps.text().strip():
            changes["steps"] = self.steps.text()
        if self.skip_bad_rows.isChecked():
            changes["skip_bad_rows"] = "true"
        cut_off = self.max_size.text().strip()
        data = _path(self.data)
        if cut_off and not re.fullmatch(r"\d{1,9}", cut_off):
            raise InputError(f"the cut-off is a whole number, not {quoted(cut_off)}")
        if not data and not self.task.generator:
            raise InputError("this task needs your data: open or drop a file")
        if self.label_box.is_unanswered:
            raise InputError("choose the column that holds the label")
        options = {
            "encoding": self.encoding.choice if data else None,
            "label_column": self.label_box.choice,
            "max_size": int(cut_off) if cut_off else None,
            "split": self.split.currentText() if self.split.currentIndex() > 0 else None,
            "backend": self.backend.currentText(),
            "device": self.device.currentText().replace(_FIND, "cpu"),
        }
        seeds = read_seeds(self.seeds.text())
        return configure_all(
            self._ticked_presets(), self.task.name, seeds, changes, data, self.code, **options
        )
