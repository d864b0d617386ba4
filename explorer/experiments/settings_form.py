"""The Train tab's settings: a field for each, with its default, its help and its error."""

import itertools
from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from engine.runs.open_settings import OpenSetting
from explorer.ui import dialogs
from explorer.ui.controls import STRETCH, button, check_box, column, label, row, set_role

# Shown first, in this order. The others wait behind "Show all".
_COMMON = "lr batch_size width slots layers heads dropout examples brackets numeric".split()
_FILES = ("vectors",)
_UNUSED = "Kept, but not used: it has no effect on the ticked models as they are set up."


def spelt(value: Any) -> str:
    """Write a value as it is typed."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value) or "none"


def default_text(defaults: Mapping[str, Any]) -> str:
    """Give one default, or each model's if they differ."""
    if len(set(defaults.values())) == 1:
        return spelt(next(iter(defaults.values())))
    return "; ".join(f"{spelt(value)} for {model}" for model, value in defaults.items())


class _Choice(QComboBox):
    """The default, then each value, then each set of values to compare."""

    def __init__(self, choices: tuple[str, ...]) -> None:
        super().__init__()
        self.addItem("", "")
        for count in range(1, len(choices) + 1):
            for some in itertools.combinations(choices, count):
                self.addItem(" and ".join(some), ",".join(some))
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling down the form must not change a value


class SettingField(QWidget):
    edited = Signal()

    def __init__(self, setting: OpenSetting) -> None:
        super().__init__()
        self.setting = setting
        self.control = _Choice(setting.choices) if setting.choices else QLineEdit()
        self.control.setAccessibleName(setting.name)
        self.title = label(setting.name, "", wrap=True)
        self.help = label(wrap=True)
        self.note = label(wrap=True)
        controls: list[QWidget] = [self.control]
        if setting.name in _FILES:
            controls.append(button("Open", "Choose a file", self._choose_file))
        top = row((self.title, 2), (row((self.control, 1), *controls[1:]), 3))
        self.setLayout(column(top, self.help, self.note, spacing=2))
        if isinstance(self.control, QLineEdit):
            self.control.textChanged.connect(lambda _: self.edited.emit())
        else:
            self.control.currentIndexChanged.connect(lambda _: self.edited.emit())

    @property
    def text(self) -> str:
        """Give the values as `--set` takes them. It is empty for the default."""
        if isinstance(self.control, QLineEdit):
            return self.control.text().strip()
        return str(self.control.currentData())

    def set_text(self, text: str) -> None:
        if isinstance(self.control, QLineEdit):
            self.control.setText(text)
        else:
            self.control.setCurrentIndex(max(0, self.control.findData(text)))

    def _choose_file(self) -> None:
        dialogs.choose_path(self, self.setting.name, lambda path: self.set_text(str(path)))

    def show_setting(self, setting: OpenSetting | None) -> None:
        """Show its default, help and error. With None, no ticked model uses it."""
        self.setting = setting or self.setting
        default = default_text(self.setting.defaults)
        is_shared = len(set(self.setting.defaults.values())) == 1
        placeholder = f"default: {default}" if is_shared else "each model's default"
        if isinstance(self.control, QLineEdit):
            self.control.setPlaceholderText(placeholder)
        else:
            self.control.setItemText(0, placeholder)
        # Typing hides the placeholder, and a longer help would move the fields below.
        self.title.setText(
            self.setting.name + f" (default {default})" * bool(self.text and is_shared)
        )
        self.help.setText(f"{self.setting.meaning}." + f" Default: {default}." * (not is_shared))
        self.control.setAccessibleDescription(self.help.text())
        set_role(self.title, "asks" if self.text else "")
        problem = setting.problem(self.text) if setting and self.text else ""
        self.note.setText(problem if setting else _UNUSED)
        set_role(self.note, "error" if problem else "news")
        self.note.setVisible(bool(self.note.text()))


def _rank(setting: OpenSetting) -> int:
    if setting.is_users:
        return -1
    return _COMMON.index(setting.name) if setting.name in _COMMON else len(_COMMON)


class SettingsForm(QWidget):
    """A field outlives the models that it was made for, so nothing that was typed is lost."""

    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, SettingField] = {}
        self._open: Mapping[str, OpenSetting] = {}
        self._before_reset: dict[str, str] = {}
        self._touched: set[str] = set()  # emptying a field must not hide it under the cursor
        self.show_all = check_box("Show all", "Show the settings that are seldom changed, too")
        self.reset = button("Back to defaults", "Empty every field", self._reset)
        self._list = column(spacing=12)
        hint = label("Values with commas, as in 0.01, 0.003, make one run for each.", wrap=True)
        self.setLayout(column(row(self.show_all, STRETCH, self.reset), hint, self._list, spacing=6))
        self.show_all.toggled.connect(self._change_detail)

    @property
    def typed(self) -> dict[str, str]:
        return {name: field.text for name, field in self.fields.items() if field.text}

    def show_settings(self, settings: Mapping[str, OpenSetting]) -> None:
        self._open = settings
        for name, setting in settings.items():
            field = self.fields.get(name)
            if field is None or field.setting.choices != setting.choices:
                self._add(setting)
        typed = self.typed
        self._touched |= typed.keys()
        for name, field in self.fields.items():
            field.show_setting(settings.get(name))
            is_wanted = self.show_all.isChecked() or _rank(field.setting) < len(_COMMON)
            is_wanted |= name in self._touched
            field.setVisible(name in typed or (name in settings and is_wanted))
        if typed:
            self._before_reset = {}
        self.reset.setText("Undo" if self._before_reset else "Back to defaults")
        self.reset.setToolTip("Put your values back" if self._before_reset else "Empty every field")
        self.reset.setEnabled(bool(typed or self._before_reset))

    def _add(self, setting: OpenSetting) -> None:
        field = SettingField(setting)
        if old := self.fields.pop(setting.name, None):  # another Encoder's argument of that name
            field.set_text(old.text)
            self._list.removeWidget(old)
            old.deleteLater()
        before = [each for each in self.fields.values() if _rank(each.setting) <= _rank(setting)]
        self._list.insertWidget(len(before), field)
        self.fields[setting.name] = field
        field.edited.connect(self.edited)

    def _change_detail(self) -> None:
        self._touched.clear()
        self.show_settings(self._open)

    def _reset(self) -> None:
        wanted, self._before_reset = self._before_reset, self.typed
        with QSignalBlocker(self):
            for name, field in self.fields.items():
                field.set_text(wanted.get(name, ""))
        self.edited.emit()
