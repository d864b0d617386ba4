"""Help, building by hand, presenting, and the keys."""

import re
import sys
from functools import partial

import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication, QPushButton

import explorer
from engine.errors import InputError
from engine.models.presets import PRESETS
from engine.runs.folder import Run
from explorer.draw.heat import paint_number
from explorer.draw.painter import Painter, Panel
from explorer.draw.theme import THEMES, luminance
from explorer.ui.canvas import Canvas, VisiblePanel
from explorer.ui.help import HelpNote
from tests.driver import Key
from tests.legibility import check_legible
from tests.support import bundled


def all_panels():
    modules = [module for name, module in sys.modules.items() if name.startswith("explorer.")]
    panels = [p for module in modules for p in vars(module).values() if isinstance(p, Panel)]
    return {panel.name: panel for panel in panels if panel.name != "lesson"}  # it is only words


def ask_about(window, topic, canvas=None):
    canvas = canvas or window.tab.canvas
    window.click(canvas, window.find(canvas, action=("help", Panel(topic))))
    return window.window.findChildren(HelpNote)[-1]


def press_in(note, text):
    next(each for each in note.findChildren(QPushButton) if each.text() == text).click()


def test_a_first_window_says_what_is_asked_and_the_models_disagree(window, home):
    window.close()
    (home / "settings.json").unlink()
    window.open()
    assert "related" in window.header.asks.text()
    assert PRESETS["worlds"].description in window.header.about_model.full_text
    assert {"✓", "✗"} <= set(window.drawn(window.header.verdict))
    assert window.tab.playhead.position == window.tab.picture.positions


def test_every_panel_has_an_explanation_and_can_stand_alone(window):
    seen, lines = set(), []
    stage = window.window.presenter.projector
    stage.is_single = True

    def look():
        for canvas in window.window.findChildren(Canvas):
            if not canvas.isVisible() or canvas.accessibleName() in (
                "Timeline",
                "Legend",
                "Losses",
            ):
                continue
            texts = window.drawn(canvas)
            assert texts.count("?") >= len(canvas.painter.panels) > 0
            for panel in canvas.painter.panels:
                window.find(canvas, action=("help", panel))
                seen.add(panel.name)
                stage.show()
                stage.take(canvas, panel)
                assert len(window.drawn(stage)) > 1
                drawing = window.window.presenter.drawing(VisiblePanel(panel, canvas))
                lines.append(check_legible(partial(drawing.image, 1)))
                stage.hide()
        marks = [b for b in window.tab.findChildren(QPushButton) if b.text() == "?"]
        seen.update(mark.accessibleName()[len("What is ") : -1].lower() for mark in marks)

    window.menu("The models disagree")
    for title in window.window.pages.titles:
        window.go(title)
        look()
    window.go("Why")
    window.choose("transformer")
    look()
    window.go("Stack")
    window.choose("precedence")
    look()
    window.choose("lstm")
    look()
    window.press("Inside")
    look()
    window.document.show_beside("other side")
    window.settle()
    look()
    window.document.show_beside(Run.find("transformer"))
    window.settle()
    look()
    window.menu("Text")
    look()
    for form in ("Block", "Writing", "Map"):
        window.press(form)
        look()
    window.type("Thou art", "Thou are")
    window.go("Why")
    look()
    window.go("Results")
    window.press("Minimal pairs")
    look()
    window.go("Stack")
    window.menu("SCAN")
    look()
    window.go("Attention")
    look()
    window.menu("7  A language")
    look()
    assert sum(map(bool, lines)) > 10
    assert seen | {"learning"} == all_panels().keys()  # that one needs a run: see test_slides.py
    assert all(2 <= len(re.findall(r"\.( |$)", p.help)) <= 3 for p in all_panels().values())


def test_pictures_keep_the_persons_names_and_tables_have_headings(window):
    window.type("rain and not wet", "wet")
    window.go("Batch")
    window.press("Remove")
    window.press("Remove")
    for title in ("Stack", "Batch", "Attention", "Gradients", "Why"):
        window.go(title)
        text = "\n".join(window.drawn())
        assert "rain" in text and not re.search(r"^a$|\bb\b", text, re.MULTILINE)
    window.go("Stack")
    texts = window.drawn()
    start = texts.index("True meaning")
    assert texts[start - 3 : start + 7] == [
        *("wet:", "rain: T", "rain: F", "True meaning"),
        *"TFFTFF",
    ]


def test_building_a_tree_by_hand(window):
    window.type("not rain and wind", "wind")
    window.press("By hand")
    hand = window.tab.hand
    assert not hand.reduce.isEnabled() and ")" not in window.drawn()
    for key in "SSSSRR":
        window.bot.keyClick(window.tab.canvas, key)
    window.settle()
    assert not hand.shift.isEnabled() and len(window.tab.scene().stack) == 2
    window.press("Reduce")
    text = " ".join(window.drawn())
    assert "another input: ¬(rain ∧ wind)" in text and "says: never both false" in text
    assert "differ in 2 of 4 cases" in text
    window.choose("tree-rnn")
    window.press("B")
    window.press("A")
    assert window.tab.moves == "SSSSRRR" and len(window.tab.table()) == 8
    window.key(Key.Key_Home)
    assert (window.tab.moves, window.tab.playhead.position) == ("SSSSRRR", 0)
    window.press("Start again")
    window.press("Undo")
    assert window.tab.moves == "SSSSRRR"
    window.press("Undo")
    assert window.tab.playhead.position == 6
    window.press("Start again")
    window.type("a or b")
    assert window.tab.moves == "" and not hand.undo.isEnabled()
    window.menu("English")
    assert window.tab.moves is None
    window.menu("Logic")
    window.press("By hand")
    window.choose("lstm")
    assert window.tab.moves is None and window.tab.picture
    window.press("By hand")
    assert "not told a tree" in window.notes and window.tab.moves is None
    window.menu("English")
    window.press("By hand")
    window.menu("Logic")
    assert window.tab.moves is None and window.tab.picture


def test_presenting_gives_one_panel_the_screen_and_a_clicker_steps(window):
    presenter = window.window.presenter
    stage = presenter.projector
    press_in(ask_about(window, "stack"), "Present (F11)")
    window.settle()
    assert window.window.isFullScreen() and stage.geometry() == window.window.rect()
    assert stage.scale == pytest.approx(min(stage.width() / 704, stage.height() / 396))
    texts = window.drawn(stage)
    assert "STACK" in texts and "TREE" not in texts
    assert texts[0].startswith("Possible worlds, on A") and "B: ¬a ∧ c" in texts[0]
    for key, step in ((Key.Key_PageDown, 12), (Key.Key_PageDown, 13), (Key.Key_PageUp, 12)):
        window.bot.keyClick(stage, key)
        window.settle()
        assert any(text.startswith(f"Step {step} of 15") for text in window.drawn(stage))
    window.bot.keyClick(stage, Key.Key_Tab)
    assert "TREE" in window.drawn(stage)
    window.click(stage, window.find(stage, node=6) * stage.scale)
    assert window.document.selected.node == 6
    for _ in range(2):
        window.bot.keyClick(stage, Key.Key_Tab)
    assert "True answer" in window.drawn(stage)
    window.menu("Attention")
    before = window.tab.layer, window.tab.head
    window.bot.keyClick(stage, Key.Key_PageDown)
    assert (window.tab.layer, window.tab.head) == (before[0], before[1] + 1)
    window.menu("Present")
    assert not presenter.is_presenting and not window.window.isFullScreen()


def test_a_panel_exports_alone_with_its_caption(window, tmp_path):
    for topic, canvas in (("tree", None), ("verdict", window.header.verdict)):
        note = ask_about(window, topic, canvas)
        assert note.text.text() == all_panels()[topic].help
        press_in(note, "Export…")
        window.reply(tmp_path / f"{topic}.svg")
        svg = (tmp_path / f"{topic}.svg").read_text("utf-8")
        assert "worlds" in svg and "A: not (a and b) or (c and d)" in svg and "STACK" not in svg
        assert (">TREE<" in svg) == (topic == "tree")


def test_a_panel_and_a_built_tree_from_python(qapp, tmp_path):
    trace = bundled("tree-rnn").trace("not a and b", "b")
    figure = explorer.figure(trace, "stack", panel="tree", moves="ssssrrr", probe=False)
    svg = figure.save(tmp_path / "a.svg").read_text("utf-8")
    assert "YOUR TREE" in svg and "STACK" not in svg and "A: not a and b" in svg
    with pytest.raises(InputError, match="its panels are: input, stack, tree, node"):
        explorer.figure(trace, "stack", panel="trees", probe=False)


@pytest.mark.parametrize(("model", "view"), [("tree-rnn", "gradients"), ("lstm", "stack")])
def test_a_file_never_says_what_to_press(qapp, model, view, tmp_path):
    figure = explorer.figure(bundled(model).trace("a", "b"), view, step=0)
    svg = figure.save(tmp_path / "a.svg").read_text("utf-8")
    assert not re.search("Press|Point at|Step to|arrow keys", svg)


@pytest.mark.parametrize("theme", THEMES.values(), ids=THEMES)
def test_numbers_stand_out_from_every_colour_of_the_scale(qapp, theme, monkeypatch):
    colours = []
    monkeypatch.setattr(
        Painter, "text", lambda painter, area, text, colour, *_: colours.append(colour)
    )
    for ground in map(QColor, [*theme.sequential.tolist(), *theme.diverging.tolist()]):
        paint_number(Painter.__new__(Painter), None, "1", ground)
        darker, lighter = sorted([luminance(ground), luminance(QColor(colours[-1]))])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5


def test_the_model_the_side_and_an_attention_row_have_keys(window):
    control = Qt.KeyboardModifier.ControlModifier
    window.bot.keyClick(window.tab.canvas, Key.Key_BracketRight, control)
    window.bot.keyClick(window.tab.canvas, Key.Key_B, control)
    window.settle()
    assert (window.tab.trace.model.name, window.tab.side) == ("tree-rnn", 1)
    window.go("Attention")
    window.key(Key.Key_Period, times=3)
    window.key(Key.Key_Comma)
    assert any(text.endswith("(token 2) looks most") for text in window.drawn())


def test_text_opens_on_a_picture_and_has_a_temperature(window):
    window.menu("Text")
    tab = window.tab
    assert tab.title == "Attention"
    tab.sampling.temperature.setValue(2)
    window.settle()
    assert tab.continuation == tab.trace.continuation(160, 0.2) != tab.trace.continuation(160)
    window.menu("Add this view")  # the editor leaves too little room for one row of buttons
    shown = [each for each in tab.findChildren(QPushButton) if each.isVisible()]
    window.until(lambda: all(each.width() >= each.sizeHint().width() for each in shown), seconds=2)


def test_the_batch_tab_opens_with_rows_that_share_a_call(window):
    for task in ("Logic", "ListOps", "English"):
        window.menu(task)
        tab = window.go("Batch")
        assert len(tab.picture.trace.trees) == 4 and tab.picture.calls[tab.playhead.current] >= 0


def test_the_chosen_entry_of_the_model_box_can_be_read(window, tmp_path):
    box = window.window.pages.model_bar.models
    for theme in ("Light", "Dark"):
        window.menu(theme)
        box.showPopup()
        QApplication.processEvents()
        view = box.view()
        view.viewport().grab(view.visualRect(view.currentIndex())).save(str(tmp_path / "row.png"))
        box.hidePopup()
        with Image.open(tmp_path / "row.png") as row:
            darkest, lightest = row.convert("L").getextrema()
        assert lightest - darkest > 120
