"""What to train: the Train tab's form, and the configs that it stands for."""

import os
import re
import subprocess
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QMenu, QWidget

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
from explorer.widgets import dialogs
from explorer.widgets.controls import button, combo, label, row, tick_box

_MOST_SEEDS = 100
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
        self.presets = {
            name: tick_box(name, preset.description) for name, preset in PRESETS.items()
        }
        self.seeds = _entry("Seeds", "0", "One run for each preset and seed: 0 1 2, or 0-2")
        self.steps = _entry("Steps", "", "Optimiser steps")
        self.max_size = _entry("Cut-off", "", "Train only on examples up to this size")
        self.split = combo("Held-out pattern")
        self.backend, self.device = (
            combo("Backend", BACKENDS),
            combo("Device", ["cpu", "auto", "find…"]),
        )
        self.settings = _entry("Settings", "lr=0.01 width=64", _SETTINGS_HELP)
        self.cell = _entry(
            "Own cell", "optional Python file", "A file with your own Cell class. It is executed."
        )
        self.skip_bad_rows = tick_box("Skip bad rows", "Leave out rows that cannot be read")
        self._job = Job(self)
        self._lay_out()
        for entry in self.findChildren(QLineEdit):
            entry.textChanged.connect(lambda _: self.edited.emit())
        for box in self.findChildren(QCheckBox):
            box.toggled.connect(lambda _: self.edited.emit())
        for choice in (self.split, self.backend, self.device):
            choice.currentIndexChanged.connect(lambda _: self.edited.emit())
        self.device.activated.connect(self._find_devices)
        self.task_box.currentIndexChanged.connect(self._show_task)
        self.edited.connect(self._show_defaults)
        self._show_task()

    def _lay_out(self) -> None:
        browse = button("Open", "Choose data, and preview how it is read", role="menu")
        browse.setMenu(menu := QMenu(browse))
        menu.addAction(
            "A file…", lambda: dialogs.choose_path(self, "Data file", self.data_chosen.emit)
        )
        menu.addAction(
            "A folder…",
            lambda: dialogs.choose_path(self, "Data folder", self.data_chosen.emit, folder=True),
        )
        pick = button(
            "Open",
            "Choose your own cell",
            lambda: dialogs.choose_path(
                self, "Own cell", lambda p: self.cell.setText(str(p)), "Python (*.py)"
            ),
        )
        boxes, grid = QGridLayout(), QGridLayout(self)
        for place, box in enumerate(self.presets.values()):
            boxes.addWidget(box, *divmod(place, 3))
        rows: list[tuple[Any, ...]] = [
            ("Task", row((self.task_box, 1), self.skip_bad_rows)),
            ("Data", row(self.data, browse)),
            ("Presets", boxes),
            ("Seeds", row(self.seeds), "Steps", row(self.steps)),
            ("Cut-off", row(self.max_size), "Split", row(self.split)),
            ("Backend", row(self.backend), "Device", row(self.device)),
            ("Settings", row(self.settings)),
            ("Own cell", row(self.cell, pick)),
        ]
        for place, cells in enumerate(rows):
            for at in range(0, len(cells), 2):
                grid.addWidget(label(str(cells[at])), place, at)
                grid.addLayout(cells[at + 1], place, at + 1, 1, 3 if len(cells) == 2 else 1)
        grid.setContentsMargins(0, 0, 2, 0)
        grid.setSpacing(8)
        grid.setRowStretch(len(rows), 1)
        grid.setColumnStretch(1, 1)
        grid.setColumnStretch(3, 1)
        self.setObjectName("inside")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)

    @property
    def task(self) -> Task:
        return self.tasks[self.task_box.currentIndex()]

    @property
    def cell_file(self) -> Path | None:
        return _path(self.cell)

    def choose_task(self, task: Task) -> None:
        self.task_box.setCurrentIndex(self.tasks.index(task))

    def _chosen(self) -> list[str]:
        return [name for name, box in self.presets.items() if box.isChecked()]

    def _show_task(self) -> None:
        task = self.task
        for name, box in self.presets.items():
            box.setEnabled(name in presets_for(task))
            box.setChecked(name == task.first_preset)
        self.split.clear()
        self.split.addItems(["none", *task.benchmark.splits])
        self.split.setEnabled(bool(task.benchmark.splits))
        self.data.clear()
        self.data.setPlaceholderText("generated" if task.generator else "open or drop a file")
        self.max_size.setPlaceholderText(f"{task.benchmark.max_size or 'any'} {task.size_name}")
        self.edited.emit()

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
        changes |= {"steps": self.steps.text()} if self.steps.text().strip() else {}
        changes |= {"skip_bad_rows": "true"} if self.skip_bad_rows.isChecked() else {}
        cut_off, data, cell = self.max_size.text().strip(), _path(self.data), self.cell_file
        if cut_off and not re.fullmatch(r"\d{1,9}", cut_off):
            raise InputError(f"the cut-off is a whole number, not {quoted(cut_off)}")
        if not data and not self.task.generator:
            raise InputError("this task needs your data: open or drop a file")
        if cell and not cell.is_file():
            raise InputError(f"{cell}: there is no such file")
        options = {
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
