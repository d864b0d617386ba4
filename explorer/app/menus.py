"""The menu bar."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox

import engine
from explorer.app.appearance import Appearance
from explorer.app.exporting import KINDS, Exporter
from explorer.app.presenting import Presenter
from explorer.draw.theme import THEMES
from explorer.lessons import lesson
from explorer.lessons.authoring import Author
from explorer.state import stored
from explorer.ui import dialogs
from explorer.workspace.header import Header
from explorer.workspace.opener import Opener
from explorer.workspace.pages import Pages

TEXT_SIZES = {"&Normal text": 1.0, "La&rge text": 1.2, "&Projector text": 1.5}
_ABOUT = f"""<h3>Treelens {engine.__version__}</h3>
<p>Watch a shift/reduce stack build the meaning of a formula, read a transformer's attention on the
same input, and train either. Every picture is a real computation.</p><p>MIT licence.</p>"""
_HELP = """TYPING
Any usual notation will do:  not a or b,  ¬a ∨ b,  a -> b,  \\neg a \\lor b,  Or(Not(a), b).
Task > English takes a sentence, a tree in brackets, or CoNLL-U.

ANY PICTURE  (click it first, or press Esc)
Point at a word or a node to light it up everywhere. Click to keep it lit.
The wheel zooms, and dragging moves the picture. Each "?" explains its panel.
Space plays, the arrows step, and Home and End jump to the start and the end.

STACK
I shows the equations. H lets you build the tree: S shifts, R reduces and U undoes.

ATTENTION
The arrows choose a head, and Space switches it off. Comma and full stop choose a row.
M shows the map, L lines, B one block, and W the model writing.
In a block, A and F switch attention and feed-forward off, and G shows the gradients.

PRESENTING
F11 (on a Mac, Control+Command+F) gives the screen to the panel under the mouse.
Tab changes that panel, 2 changes the one beside it, and 1 shows one alone.
PageDown and PageUp step.

To open a document, a lesson, a trained model's folder or a data file, drop it on the window."""


def _add(menu: QMenu, text: str, action: Callable[[], Any], keys: str = "") -> QAction:
    item = menu.addAction(text)
    item.setShortcut(QKeySequence(keys))
    item.triggered.connect(lambda: action())
    return item


def _add_choices(
    menu: QMenu, choices: Mapping[str, Any], choose: Callable[[Any], Any], now: Callable[[], Any]
) -> None:
    """An item for each value, with a tick at the one that is in force."""
    items = [(_add(menu, text, partial(choose, value)), value) for text, value in choices.items()]
    one_of = QActionGroup(menu)
    for item, _ in items:
        item.setCheckable(True)
        one_of.addAction(item)

    def tick() -> None:
        for item, value in items:
            item.setChecked(value == now())

    menu.aboutToShow.connect(tick)


def add_file_menu(window: QMainWindow, files: Opener, presenter: Presenter) -> None:
    exporter = presenter.exporter

    def ask_to_open(title: str, kinds: str = "", folder: bool = False) -> Callable[[], None]:
        return lambda: dialogs.choose_path(window, title, files.open, kinds, folder)

    def ask_to_save() -> None:
        dialogs.choose_new_file(window, "Save", f"example{stored.SUFFIX}", files.save)

    menu = window.menuBar().addMenu("&File")
    documents = f"Documents (*{stored.SUFFIX} *{stored.LESSON_SUFFIX})"
    _add(menu, "&Open document…", ask_to_open("Open", documents), "Ctrl+O")
    _add(menu, "Open &run folder…", ask_to_open("Run folder", folder=True))
    _add(menu, "Open &Hugging Face model…", files.ask_for_pretrained)
    _add(menu, "Open your own &code…", files.choose_code)
    _add(menu, "Open &data file…", ask_to_open("Data file"), "Ctrl+D")
    _add(menu, "&Save document…", ask_to_save, "Ctrl+S")
    menu.addSeparator()
    _fill_export_menu(menu.addMenu("&Export"), presenter)
    _add(menu, "Copy &picture", exporter.copy_picture, "Ctrl+Shift+C")
    _add(menu, "Copy &numbers", exporter.copy_numbers)
    menu.addSeparator()
    _add(menu, "&Quit", window.close, "Ctrl+Q")


def _fill_export_menu(menu: QMenu, presenter: Presenter) -> None:
    exporter = presenter.exporter
    items = {
        suffix: _add(menu, text, partial(exporter.ask, suffix)) for suffix, text in KINDS.items()
    }
    menu.addSeparator()
    _add(menu, "Sl&ide, 16:9…", presenter.export_slide, "Ctrl+E")
    replay = _add(menu, "&Replay of the training as GIF…", presenter.export_replay)

    def enable() -> None:
        replay.setEnabled(presenter.can_replay)
        items[".gif"].setEnabled(exporter.tab().animation() is not None)
        items[".tex"].setEnabled(exporter.tab().latex() is not None)

    menu.aboutToShow.connect(enable)


def add_task_menu(window: QMainWindow, pages: Pages) -> None:
    document = pages.document
    menu = window.menuBar().addMenu("&Task")
    items: dict[str, QAction] = {}
    one_of = QActionGroup(menu)

    def switch(name: str) -> None:
        pages.switch_task(document.user_code.tasks[name])

    def fill() -> None:
        for name, task in document.user_code.tasks.items():
            if name not in items:
                text = f"{task.title}:  {task.asks}"
                items[name] = _add(menu, text.replace("&", "&&"), partial(switch, name))
                items[name].setCheckable(True)
                one_of.addAction(items[name])
            items[name].setChecked(task is document.task)

    menu.aboutToShow.connect(fill)
    fill()


def add_view_menu(
    window: QMainWindow, pages: Pages, header: Header, appearance: Appearance, presenter: Presenter
) -> None:
    menu = window.menuBar().addMenu("&View")
    for number, title in enumerate(pages.titles, 1):
        _add(menu, title, partial(pages.show_tab, title), f"Ctrl+{number}")
    _add(menu, "Go to the &input", header.fields[0].setFocus, "Ctrl+L")
    _add(menu, "Go to the pi&cture", presenter.leave, "Esc")
    menu.addSeparator()
    _add(menu, "Next &model", partial(pages.model_bar.choose_next, 1), "Ctrl+]")
    _add(menu, "Previous model", partial(pages.model_bar.choose_next, -1), "Ctrl+[")
    _add(menu, "Switch between A and &B", pages.model_bar.switch_side, "Ctrl+B")
    present = _add(menu, "Pre&sent", presenter.toggle)
    # macOS keeps F11 for itself. A key that is listed twice would be ambiguous, and do nothing.
    usual = QKeySequence.keyBindings(QKeySequence.StandardKey.FullScreen)
    present.setShortcuts(usual if QKeySequence("F11") in usual else [*usual, QKeySequence("F11")])
    menu.addSeparator()
    _add(menu, "Zoom in", lambda: pages.tab.zoom(1.5), "Ctrl+=")
    _add(menu, "Zoom out", lambda: pages.tab.zoom(1 / 1.5), "Ctrl+-")
    _add(menu, "&Fit the whole picture", lambda: pages.tab.zoom(0), "Ctrl+0")
    menu.addSeparator()
    themes = {f"&{name.capitalize()}": theme for name, theme in THEMES.items()}
    _add_choices(menu, themes, appearance.choose, lambda: appearance.document.theme)
    menu.addSeparator()
    _add_choices(menu, TEXT_SIZES, appearance.choose_text_size, lambda: appearance.text_size)


def add_lessons_menu(window: QMainWindow, author: Author, exporter: Exporter) -> None:
    lessons = author.lessons

    def ask_to_open() -> None:
        kinds = f"Lessons (*{stored.LESSON_SUFFIX} *{stored.SUFFIX})"
        dialogs.choose_path(window, "Open a lesson", lessons.open, kinds)

    def ask_to_export() -> None:
        assert lessons.lesson
        exporter.ask_for_handout(lessons.lesson.lesson)

    menu = window.menuBar().addMenu("&Lessons")
    _add(menu, "Take the &tour", partial(lessons.open, lesson.TOUR))
    for title, path in lesson.bundled_lessons().items():
        _add(menu, f"&{title}", partial(lessons.open, path))
    _add(menu, "&Open a lesson…", ask_to_open)
    menu.addSeparator()
    _add(menu, "Write a &new lesson", lessons.start_new)
    _add(menu, "&Add this view as a page", author.add_page, "Ctrl+Shift+A")
    _add(menu, "&Mark a folder of answers…", partial(lessons.mark_folder, exporter.start))
    menu.addSeparator()
    of_the_open_one = [
        _add(menu, "Next page", partial(lessons.turn, 1), "Alt+Right"),
        _add(menu, "Previous page", partial(lessons.turn, -1), "Alt+Left"),
        _add(menu, "&Hand in my answers…", lessons.hand_in),
        _add(menu, "Start this lesson a&fresh…", lessons.start_afresh),
        _add(menu, "&Edit this lesson", partial(lessons.set_editing, True)),
        _add(menu, "&Save the lesson", lessons.save, "Ctrl+Shift+S"),
        _add(menu, "Save the lesson as…", partial(lessons.save, ask_for_name=True)),
        _add(menu, "Export it as &PDF…", ask_to_export),
        _add(menu, "&Close the lesson", lessons.close),
    ]

    def enable() -> None:
        for item in of_the_open_one:
            item.setEnabled(lessons.lesson is not None)

    lessons.shown.connect(enable)
    enable()


def add_help_menu(window: QMainWindow) -> None:
    menu = window.menuBar().addMenu("&Help")
    _add(menu, "&Keys and notations", lambda: dialogs.tell(window, _HELP), "F1")
    _add(menu, "&About Treelens", lambda: _about(window))


def _about(window: QMainWindow) -> None:
    box = QMessageBox(QMessageBox.Icon.NoIcon, "About Treelens", _ABOUT, parent=window)
    box.setIconPixmap(window.windowIcon().pixmap(64))
    dialogs.show(box)
