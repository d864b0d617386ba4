"""Questions and messages. None of them blocks the event loop."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QInputDialog, QMessageBox, QWidget


def show(dialog: QDialog) -> None:
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()


def _message(parent: QWidget, icon: QMessageBox.Icon, text: str) -> QMessageBox:
    box = QMessageBox(icon, "Treelens", text[:3000], parent=parent.window())
    box.setTextFormat(Qt.TextFormat.PlainText)
    return box


def tell(parent: QWidget, text: str, details: str = "") -> None:
    box = _message(parent, QMessageBox.Icon.Information, text)
    box.setDetailedText(details)
    box.addButton(QMessageBox.StandardButton.Ok)
    show(box)


def ask(
    parent: QWidget,
    text: str,
    choices: Mapping[str, Callable[[], object]],
    cancelled: Callable[[], object] | None = None,
) -> None:
    """A question with a button for each of `choices`, and Cancel."""
    box = _message(parent, QMessageBox.Icon.Question, text)
    for name, action in choices.items():
        pressed = box.addButton(name, QMessageBox.ButtonRole.AcceptRole).clicked
        pressed.connect(lambda _=False, action=action: action())
    cancel = box.addButton(QMessageBox.StandardButton.Cancel)
    box.setDefaultButton(cancel)

    def finished(_: int) -> None:
        if cancelled and box.clickedButton() in (cancel, None):
            cancelled()

    box.finished.connect(finished)
    show(box)


def ask_text(parent: QWidget, prompt: str, text: str, then: Callable[[str], None]) -> None:
    dialog = QInputDialog(parent.window())
    dialog.setWindowTitle("Treelens")
    dialog.setLabelText(prompt)
    dialog.setTextValue(text)
    dialog.textValueSelected.connect(then)
    show(dialog)


def choose_path(
    parent: QWidget, title: str, then: Callable[[Path], None], kinds: str = "", folder: bool = False
) -> None:
    dialog = QFileDialog(parent.window(), title, filter=kinds)
    if folder:
        dialog.setFileMode(QFileDialog.FileMode.Directory)
    else:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    show(dialog)


def choose_new_file(
    parent: QWidget, title: str, name: str, then: Callable[[Path], None], others: Sequence[str] = ()
) -> None:
    """`others` are suffixes that are offered after that of `name`."""
    suffix = Path(name).suffix
    kinds = {f"{each[1:].upper()} (*{each})": each for each in (suffix, *others)}
    dialog = QFileDialog(parent.window(), title, filter=";;".join(kinds))
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kinds[kind][1:]))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix[1:])
    dialog.selectFile(name)
    dialog.fileSelected.connect(lambda chosen: then(Path(chosen)))
    show(dialog)
