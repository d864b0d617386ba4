"""Two panels on a projector, slides, replays, answer keys, and the way of Tab."""

import re

import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QHeaderView,
    QLineEdit,
    QPlainTextEdit,
    QSlider,
)

import engine
import explorer
from engine.training.trainer import FALLS, Progress
from explorer.draw.export import picture_bytes
from explorer.lessons import lesson_pages
from explorer.ui.help import HelpNote
from tests.driver import Key
from tests.explorer.app.test_teaching import ask_about, press_in
from tests.support import TINY, bundled


def smallest_text_and_line(drawing, monkeypatch):
    """Measure them in the file's pixels, as Qt is told to paint them."""
    sizes, widths = [], []

    def note(name, measure):
        original = getattr(QPainter, name)

        def noted(qt, *arguments):
            if isinstance(qt.device(), QImage):  # a plot also paints into pictures of its own
                measure(qt, abs(qt.deviceTransform().determinant()) ** 0.5)
            return original(qt, *arguments)

        patch.setattr(QPainter, name, noted)

    def text(qt, scale):
        sizes.append(qt.fontInfo().pixelSize() * scale)

    def line(qt, scale):
        if qt.pen().style() != Qt.PenStyle.NoPen:
            widths.append(qt.pen().widthF() * (1 if qt.pen().isCosmetic() else scale))

    with monkeypatch.context() as patch:
        note("drawText", text)
        for name in ("drawPath", "drawPolyline", "drawLines"):
            note(name, line)
        drawing.image(1)
    return min(sizes), min(widths, default=3)


def test_two_panels_and_the_verdict_can_be_read_from_afar(window, monkeypatch):
    presenter = window.window.presenter
    stage = presenter.stage
    presenter.present(None)
    window.settle()
    assert {"STACK", "TREE", "✓ B entails A, 100%"} <= set(window.drawn(stage))
    window.bot.keyClick(stage, Key.Key_2)
    assert {"TREE"} == {"STACK", "TREE"} & set(window.drawn(stage))
    window.bot.keyClick(stage, Key.Key_1)
    assert len(presenter._slide(None)[0].panels) == 1
    window.bot.keyClick(stage, Key.Key_2)

    for title, form in [
        (None, None),
        ("Batch", None),
        ("Gradients", None),
        ("Attention", "Block"),
        ("Results", None),
    ]:
        if title:
            window.menu(title)
        if form:
            window.press(form)
        window.until(lambda: window.tab.figure())
        for _ in range(4):
            size, width = smallest_text_and_line(presenter.drawing(None), monkeypatch)
            assert size >= 16 and width >= 3 - 1e-6, (title, stage.panel)
            window.bot.keyClick(stage, Key.Key_Tab)


def test_a_head_that_is_off_stands_beside_the_answer_that_changed(window, tmp_path):
    window.document.load(("not (a or b) and (c or d)", "not a"))
    window.go("Attention").act("head", 0, 0)
    stage = window.window.presenter.stage
    window.window.presenter.present(None)
    window.bot.keyClick(stage, Key.Key_Space)
    window.settle()
    texts = window.drawn(stage)
    assert {"LAYER 1, HEAD 1, OFF", "Answer with 1 head off"} <= set(texts)
    assert any(text.startswith("✗ independent") for text in texts)
    window.menu("Slide, 16:9")
    window.reply(tmp_path / "slide.png")
    with Image.open(tmp_path / "slide.png") as slide:
        assert slide.size == (2560, 1440)
    whole = picture_bytes(window.tab.figure(), ".svg").decode()
    assert "transformer, with 1 head off, on A" in whole and "B: not a" in whole


def test_one_panel_is_exported_as_an_animated_slide(window, tmp_path):
    window.type("a")
    press_in(ask_about(window, "tree"), "Export…")
    window.reply(tmp_path / "tree.gif")
    with Image.open(tmp_path / "tree.gif") as gif:
        assert gif.size == (1280, 720) and gif.n_frames > 3
        assert gif.convert("RGB").getpixel((100, 400)) == (255, 255, 255)

    trace = bundled("tree-rnn").trace("not a", "b")
    figure = explorer.figure(
        trace, "stack", panel=["tree", "stack"], slide=True, step=1, probe=False
    )
    svg = figure.save(tmp_path / "a.svg").read_text("utf-8")
    assert all(
        text in svg for text in ("STACK", "TREE", "A: not a", "Step 1 of 3", "✓ independent")
    )
    assert 'viewBox="0 0 1280 720"' in svg and "INPUT" not in svg


def test_a_replay_has_its_curve_beside_it_and_exports(window, tmp_path):
    small = {key: TINY[key] for key in ("examples", "width", "validation_size")}
    run = engine.train(model="lstm", steps=3, **small).run
    curve = window.window.pages.curve
    window.document.open_run(run)
    window.settle()
    assert not curve.isVisible()
    window.document.open_run(run, 1)
    window.settle()
    accuracies = dict(curve.curves.scores.tolist())
    assert list(accuracies) == run.checkpoints()
    assert {"step 1", f"{accuracies[1]:.0%}", "?"} <= set(window.drawn(curve))
    window.click(curve, window.find(curve, action=("checkpoint", 3)))
    assert window.tab.trace.model.step == 3

    window.window.presenter.present(None)
    assert "LEARNING" in window.drawn(window.window.presenter.stage)
    window.window.presenter.leave()
    window.menu("Replay of the training")
    window.reply(tmp_path / "replay")
    with Image.open(tmp_path / "replay.gif") as gif:
        assert (gif.size, gif.n_frames) == ((1280, 720), len(run.checkpoints()))
    window.click(curve, window.find(curve, action=("hide",)))
    assert not curve.isVisible()


def test_checkpoints_crowd_where_the_loss_falls():
    losses = [2.0] * 100 + [2.0 - step / 10 for step in range(20)] + [0.0, 0.5] * 100
    progress, earned = Progress(), set()
    for step, loss in enumerate(losses):
        progress.advance(loss, begins_start=step == 0)
        earned.add(progress.fell_at)
    earned.remove(-1)
    assert FALLS / 2 < len(earned) <= FALLS and 100 < min(earned) < max(earned) < 125


def test_a_question_hides_the_tree_and_the_key_draws_it(window):
    window.menu("1  Shift and reduce")
    lessons = window.window.lessons
    lesson = lessons.lesson
    kinds = [page.question and page.question.kind for page in lesson.pages]
    lessons.turn(kinds.index("true tree"))
    window.settle()
    reading = window.header.readings[0]
    assert "hidden" in reading.full_text
    window.window.presenter.present(None)
    assert lesson.page.text in window.drawn(window.window.presenter.stage)
    window.window.presenter.leave()
    lessons.reveal()
    assert reading.full_text.startswith("read as")
    assert (
        re.findall(r"(\d)\s([✓✗○])", lessons.reader.outcomes.text()).count(
            (str(lesson.index + 1), "✗")
        )
        == 1
    )

    for kind in ("true tree", "wrong tree"):
        lesson.index = kinds.index(kind)
        lesson_pages.show_page(window.window.opener, lesson, is_solved=True)
        window.settle()
        built = window.tab.picture.built
        assert built.is_finished and window.tab.playhead.position == len(built.moves)
        is_same = built.verdict.prediction == built.trace.verdict.prediction
        assert built.is_true_tree == is_same == (kind == "true tree")
    assert built.moves == "SSSSRRR"  # as its explanation says


@pytest.mark.parametrize("title", ["Attention", "Train", "Results"])
def test_tab_reaches_every_control_and_a_ring_shows_where_it_is(window, title):
    window.go(title)
    window.window.repaint()
    ring = window.window.focus_ring
    window.header.fields[0].setFocus()
    stops = []
    while ring.stop not in stops:
        stops.append(ring.stop)
        window.bot.keyClick(QApplication.focusWidget(), Key.Key_Tab)
        assert ring.isVisible() and ring.rect().contains(ring.area().toRect().center())
    kinds = QAbstractButton, QLineEdit, QComboBox, QSlider, QPlainTextEdit, QAbstractItemView
    controls = {each for kind in kinds for each in ring.page.findChildren(kind)}
    usable = {each for each in controls if each.isVisible() and each.isEnabled()}
    assert all(isinstance(each, QHeaderView) for each in usable - {stop.widget for stop in stops})

    painted = [stop for stop in stops if stop.button is not None]
    assert len(painted) == {"Attention": 4, "Train": 1, "Results": 2}[title]
    while ring.stop != painted[-1]:
        window.bot.keyClick(QApplication.focusWidget(), Key.Key_Backtab)
    window.bot.keyClick(QApplication.focusWidget(), Key.Key_Space)
    (note,) = window.window.findChildren(HelpNote)
    assert note.text.text() == painted[-1].widget.buttons[painted[-1].button][1].action[1].help
    note.close()
