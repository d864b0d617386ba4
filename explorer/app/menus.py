"""The menu bar."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox

import engine
from engine.tasks import all_tasks
from explorer.app.exporting import KINDS, Exporter
from explorer.app.look import Look
from explorer.app.opener import Opener
from explorer.app.pages import Pages
from explorer.scenes.theme import THEMES
from explorer.state import stored
from explorer.state.document import Document
from explorer.tabs.header import Header
from explorer.widgets import dialogs

TEXT_SIZES = {"&Normal text": 1.0, "La&rge text": 1.2, "&Projector text": 1.5}
_ABOUT = f"""<h3>Treelens {engine.__version__}</h3>
<p>Watch a shift/reduce stack build the meaning of a formula, read a transformer's attention on the
same input, and train either. Every picture is a real computation.</p><p>MIT licence.</p>"""
_HELP = """Type in any usual notation:
not a or b,  ¬a ∨ b,  a -> b,  \\neg a \\lor b,  Or(Not(a), b).

Space plays, the arrows step, Home and End jump. Click a picture first, or press Esc.
Point at text, a token, a card or a node to light it up everywhere; click to keep it.
The wheel zooms and dragging pans. In Attention, the arrows choose a head and Space switches it off.

Drop a document, a run folder or a data file on the window to open it."""


def _add(menu: QMenu, text: str, action: Callable[[], Any], keys: str = "") -> QAction:
    item = menu.addAction(text)
    item.setShortcut(QKeySequence(keys))
    item.triggered.connect(lambda: action())
    return item


def _add_choice(
    menu: QMenu, text: str, action: Callable[[], Any], now: Callable[[], Any], value: Any
) -> None:
    item = _add(menu, text, action)
    item.setCheckable(True)
    menu.aboutToShow.connect(lambda: item.setChecked(now() == value))


def add_file_menu(window: QMainWindow, files: Opener, exporter: Exporter) -> None:
    file = window.menuBar().addMenu("&File")
    kinds = f"Documents (*{stored.SUFFIX})"
    _add(
        file,
        "&Open document…",
        lambda: dialogs.choose_path(window, "Open", files.open, kinds),
        "Ctrl+O",
    )
    _add(
        file,
        "Open &run folder…",
        lambda: dialogs.choose_path(window, "Run folder", files.open, folder=True),
    )
    _add(
        file,
        "Open &data file…",
        lambda: dialogs.choose_path(window, "Data file", files.open),
        "Ctrl+D",
    )
    _add(
        file,
        "&Save document…",
        lambda: dialogs.choose_new_file(window, "Save", f"example{stored.SUFFIX}", files.save),
        "Ctrl+S",
    )
    file.addSeparator()
    exports = file.addMenu("&Export")
    items = {
        suffix: _add(exports, text, partial(exporter.ask, suffix)) for suffix, text in KINDS.items()
    }
    exports.aboutToShow.connect(lambda: items[".gif"].setEnabled(exporter.tab().film() is not None))
    exports.aboutToShow.connect(
        lambda: items[".tex"].setEnabled(exporter.tab().printed_table() is not None)
    )
    _add(file, "Copy &picture", exporter.copy_picture, "Ctrl+Shift+C")
    _add(file, "Copy &numbers", exporter.copy_numbers)
    file.addSeparator()
    _add(file, "&Quit", window.close, "Ctrl+Q")


def add_task_menu(window: QMainWindow, document: Document) -> None:
    task = window.menuBar().addMenu("&Task")
    for each in all_tasks().values():
        enter = partial(document.load, each.samples[0].texts, each)
        _add_choice(task, each.title, enter, lambda: document.task, each)


def add_view_menu(window: QMainWindow, pages: Pages, header: Header, look: Look) -> None:
    view = window.menuBar().addMenu("&View")
    for number, title in enumerate(pages.titles, 1):
        _add(view, title, partial(pages.show_tab, title), f"Ctrl+{number}")
    _add(view, "Go to the &input", header.fields[0].setFocus, "Ctrl+L")
    _add(view, "Go to the pi&cture", lambda: pages.tab.setFocus(), "Esc")
    view.addSeparator()
    for text, factor, keys in (
        ("Zoom in", 1.5, "Ctrl+="),
        ("Zoom out", 1 / 1.5, "Ctrl+-"),
        ("&Fit", 0, "Ctrl+0"),
    ):
        _add(view, text, lambda factor=factor: pages.tab.zoom(factor), keys)  # type: ignore[misc]
    view.addSeparator()
    for name, theme in THEMES.items():
        _add_choice(
            view,
            f"&{name.capitalize()}",
            partial(look.choose, theme),
            lambda: look.document.theme,
            theme,
        )
    view.addSeparator()
    for text, scale in TEXT_SIZES.items():
        _add_choice(
            view, text, partial(look.choose, text_size=scale), lambda: look.text_size, scale
        )


def add_help_menu(window: QMainWindow) -> None:
    help_ = window.menuBar().addMenu("&Help")
    _add(help_, "&Keys and notations", lambda: dialogs.tell(window, _HELP), "F1")
    _add(help_, "&About Treelens", lambda: _about(window))


def _about(window: QMainWindow) -> None:
    box = QMessageBox(QMessageBox.Icon.NoIcon, "About Treelens", _ABOUT, parent=window)
    box.setIconPixmap(window.windowIcon().pixmap(64))
    dialogs.show(box)
