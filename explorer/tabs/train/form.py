"""What to train: the Train tab's form, and the configs that it stands for."""

import os
import re
import subprocess
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QGridLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QWidget,
)

from engine.analysis.preview import Preview, label_choices
from engine.errors import InputError, quoted
from engine.models.presets import PRESETS, all_settings
from engine.models.settings import read_assignments
from engine.runs.config import Config, presets_for
from engine.runs.devices import BACKENDS
from engine.runs.launcher import ENGINE
from engine.runs.request import configure, unused_settings
from engine.tasks import all_tasks
from engine.tasks.base import Task
from explorer.state.jobs import Job
from explorer.tabs.train.label_box import LabelBox
from explorer.widgets import dialogs
from explorer.widgets.controls import button, combo, label, row, tick_box

_MOST_SEEDS = 100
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


def _seeds(text: str) -> list[int]:
    seeds: dict[int, None] = {}
    for part in re.split(r"[,;\s]+", text.strip() or "0"):
        if not (match := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)):
            raise InputError(
                f"seeds are numbers or ranges, such as 0 1 2 or 0-2, not {quoted(part)}"
            )
        span = range(int(match[1]), int(match[2] or match[1]) + 1)
        if not 0 < len(span) <= _MOST_SEEDS - len(seeds):
            raise InputError(f"give from 1 to {_MOST_SEEDS} seeds")
        seeds |= dict.fromkeys(span)
    return list(seeds)


def _list_devices() -> list[str]:
    """From a child process, since the window must not import torch."""
    child = subprocess.run([*ENGINE, "list-devices"], capture_output=True)
    if child.returncode != 0:
        complaint = child.stderr.decode(errors="replace").strip().splitlines()
        raise InputError(complaint[-1] if complaint else f"it ended with code {child.returncode}")
    lines = child.stdout.decode(errors="replace").splitlines()
    return lines[-1].split()  # a driver may print something first


class TrainForm(QWidget):
    edited = Signal()
    data_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.tasks = list(all_tasks().values())
        self.task_box = combo("Task", [task.title for task in self.tasks])
        self.data = _entry("Data", "", "A data file, or a folder of train*, dev* and test* files")
        self.label_box = LabelBox()
        self.presets = {
            name: tick_box(name, preset.description) for name, preset in PRESETS.items()
        }
        self.seeds = _entry("Seeds", "0", "One run for each preset and seed: 0 1 2, or 0-2")
        self.steps = _entry("Steps", "", "Optimiser steps")
        self.max_size = _entry("Cut-off", "", "Train only on examples up to this size")
        self.split = combo("Held-out pattern")
        self.backend = combo("Backend", BACKENDS)
        self.device = combo("Device", ["cpu", "auto", "find…"])
        self.settings = _entry("Settings", "lr=0.01 width=64", _SETTINGS_HELP)
        self.cell = _entry(
            "Own cell", "optional Python file", "A file with your own Cell class. It is executed."
        )
        self.skip_bad_rows = tick_box("Skip bad rows", "Leave out rows that cannot be read")
        self._job = Job(self)
        self._finding_labels = Job(self)
        self._lay_out()

        self.data.textChanged.connect(self._find_label_choices)
        self.label_box.chosen.connect(self.edited)
        for entry in self.findChildren(QLineEdit):
            entry.textChanged.connect(lambda _: self.edited.emit())
        for box in (*self.presets.values(), self.skip_bad_rows):
            box.toggled.connect(lambda _: self.edited.emit())
        for choice in (self.split, self.backend, self.device):
            choice.currentIndexChanged.connect(lambda _: self.edited.emit())
        self.device.activated.connect(self._find_devices)
        self.task_box.currentIndexChanged.connect(self._show_task)
        self.edited.connect(self._show_defaults)
        self._show_task()

    def _lay_out(self) -> None:
        self._preset_grid = presets = QGridLayout()
        pick_cell = button("Open", "Choose your own cell", self._choose_cell)
        # Each line has one field or two, and each field a title.
        lines: list[list[tuple[QLabel, QLayout]]] = [
            [(label("Task"), row((self.task_box, 1), self.skip_bad_rows))],
            [(label("Data"), row(self.data, self._data_button()))],
            [(self.label_box.title, row(self.label_box))],
            [(label("Presets"), presets)],
            [(label("Seeds"), row(self.seeds)), (label("Steps"), row(self.steps))],
            [(label("Cut-off"), row(self.max_size)), (label("Split"), row(self.split))],
            [(label("Backend"), row(self.backend)), (label("Device"), row(self.device))],
            [(label("Settings"), row(self.settings))],
            [(label("Own cell"), row(self.cell, pick_cell))],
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

    def _choose_cell(self) -> None:
        def use(path: Path) -> None:
            self.cell.setText(str(path))

        dialogs.choose_path(self, "Own cell", use, "Python (*.py)")

    @property
    def task(self) -> Task:
        return self.tasks[self.task_box.currentIndex()]

    @property
    def cell_file(self) -> Path | None:
        return _path(self.cell)

    def choose_task(self, task: Task) -> None:
        self.task_box.setCurrentIndex(self.tasks.index(task))

    def use_data(self, preview: Preview) -> None:
        self.choose_task(preview.task)
        self.data.setText(str(preview.path))
        self.skip_bad_rows.setChecked(bool(preview.bad_rows))
        self._finding_labels.cancel()
        self.label_box.show_choices(preview.readings[0].label_choices, preview.label_column)
        self.edited.emit()

    def _find_label_choices(self) -> None:
        """For a path that was typed, and so had no preview."""

        def unreadable(_reason: str) -> None:
            """It may be half typed. If not, training will say what is wrong."""

        self._finding_labels.cancel()
        self.label_box.show_choices(None)
        path = _path(self.data)
        task = self.task
        if path and task.has_own_labels:
            self._finding_labels.start(
                lambda: label_choices(path, task), self.label_box.show_choices, unreadable
            )

    def _chosen(self) -> list[str]:
        return [name for name, box in self.presets.items() if box.isChecked()]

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
        """Only those that suit the task."""
        names = [name for name in self.presets if name in presets_for(self.task)]
        across = 3 if max(map(len, names)) <= _LONGEST_OF_THREE else 2
        for name, box in self.presets.items():
            self._preset_grid.removeWidget(box)
            place = names.index(name) if name in names else 0
            self._preset_grid.addWidget(box, *divmod(place, across))
            box.setVisible(name in names)

    def _show_defaults(self) -> None:
        steps = [str(PRESETS[name].defaults(self.task.name).steps) for name in self._chosen()]
        self.steps.setPlaceholderText(", ".join(steps))

    def _find_devices(self) -> None:
        def found(devices: list[str]) -> None:
            self.device.addItems([name for name in devices if name != "cpu"])
            self.device.setCurrentText(devices[0] if devices else "cpu")
            self.device.setEnabled(True)

        def failed(reason: str) -> None:
            self.device.addItem("find…")
            self.device.setCurrentText("cpu")
            self.device.setEnabled(True)
            dialogs.tell(self, f"torch did not start, so no GPU could be looked for: {reason}")

        if self.device.currentText() == "find…":
            self.device.removeItem(self.device.currentIndex())
            self.device.setEnabled(False)
            self._job.start(_list_devices, found, failed)

    def warnings(self, configs: list[Config]) -> list[str]:
        """Of typed settings that some of these runs will ignore."""
        keys = read_assignments(self.settings.text().split())
        found = (warning for config in configs for warning in unused_settings(config, keys))
        return list(dict.fromkeys(found))

    def configs(self) -> list[Config]:
        """One for each preset and seed, or an InputError."""
        if not self._chosen():
            raise InputError("tick at least one preset")
        changes = read_assignments(self.settings.text().split())
        if self.steps.text().strip():
            changes["steps"] = self.steps.text()
        if self.skip_bad_rows.isChecked():
            changes["skip_bad_rows"] = "true"
        cut_off = self.max_size.text().strip()
        data = _path(self.data)
        cell = self.cell_file
        if cut_off and not re.fullmatch(r"\d{1,9}", cut_off):
            raise InputError(f"the cut-off is a whole number, not {quoted(cut_off)}")
        if not data and not self.task.generator:
            raise InputError("this task needs your data: open or drop a file")
        if cell and not cell.is_file():
            raise InputError(f"{cell}: there is no such file")
        options = {
            "label_column": self.label_box.choice,
            "max_size": int(cut_off) if cut_off else None,
            "split": self.split.currentText() if self.split.currentIndex() > 0 else None,
            "backend": self.backend.currentText(),
            "device": self.device.currentText().replace("find…", "cpu"),
        }
        return [
            configure(preset, self.task.name, changes, data, cell, seed=seed, **options)
            for seed in _seeds(self.seeds.text())
            for preset in self._chosen()
        ]
