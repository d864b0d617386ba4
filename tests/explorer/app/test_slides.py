"""Two panels on a projector, slides, replays, answer keys, and the way of Tab."""

import re

import pytest
from msgspec.structs import replace
from PIL import Image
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
from explorer.draw.export import picture_bytes
from explorer.lessons import lesson_pages
from explorer.lessons.lesson import Lesson, Page
from explorer.state.stored import SavedModel, SavedState
from explorer.ui.help import HelpNote
from tests.driver import Key
from tests.explorer.app.test_teaching import ask_about, press_in
from tests.legibility import check_legible
from tests.support import TINY, bundled


def show_solved(window, lesson):
    answer = lesson_pages.solved_answer(lesson.page, lesson.folder)
    lesson_pages.show_page(window.window.opener, lesson, answer=answer)


def test_a_presented_pair_has_both_answers_and_a_long_text_is_shown_whole(window, tmp_path):
    texts = "(rain or wind) and ((cold and rain) or wind)", "wind"
    state = SavedState(texts=texts, models=(SavedModel("tree-lstm"),), beside="transformer")
    words = [f"word{number}" for number in range(300)]
    pages = Page(replace(state, step=99), text=" ".join(words)), Page(state)
    Lesson("Long", pages).save(tmp_path / "long.lesson")
    lessons, projector = window.window.lessons, window.window.presenter.projector
    lessons.open(tmp_path / "long.lesson")
    window.settle()
    window.window.presenter.present(None)
    drawn = window.drawn(projector)
    assert drawn[drawn.index("Tree LSTM") + 1].startswith("✓ B entails A")
    assert drawn[drawn.index("Transformer") + 1].startswith("✗ A entails B")
    seen = []
    while lessons.lesson.index == 0:
        seen += re.findall(r"word\d+", " ".join(window.drawn(projector)))
        window.bot.keyClick(projector, Key.Key_PageDown)
        window.settle()
    assert seen == words
    before = window.drawn(projector)
    window.bot.keyClick(projector, Key.Key_Tab)
    assert sorted(window.drawn(projector)) != sorted(before)


def test_two_panels_and_the_verdict_can_be_read_from_afar(window):
    presenter = window.window.presenter
    projector = presenter.projector
    presenter.present(None)
    window.settle()
    assert {"STACK", "TREE", "✓ B entails A, 100%"} <= set(window.drawn(projector))
    window.bot.keyClick(projector, Key.Key_2)
    assert {"TREE"} == {"STACK", "TREE"} & set(window.drawn(projector))
    window.bot.keyClick(projector, Key.Key_1)
    assert len(presenter._slide(None)[0].panels) == 1
    window.bot.keyClick(projector, Key.Key_2)

    for title, form in [(None, None), ("Attention", "Block"), ("Results", None)]:
        if title:
            window.menu(title)
        if form:
            window.press(form)
        window.until(lambda: window.tab.figure())
        assert check_legible(lambda: presenter.drawing(None).image(1)) > 0
        window.bot.keyClick(projector, Key.Key_Tab)


def test_a_click_shows_the_opened_part_in_place_of_a_lessons_text(window):
    window.menu("3  Attention")
    lessons, projector = window.window.lessons, window.window.presenter.projector
    lessons.turn([page.plays for page in lessons.lesson.pages].index(True))
    window.tab.playhead.speed = 100
    window.settle()
    window.window.presenter.present(None)
    assert lessons.lesson.page.text in window.drawn(projector)
    window.click(projector, window.find(projector, action=("open", "q")) * projector.scale)
    assert "q = Wq·h" in window.drawn(projector)
    window.window.presenter.leave()

    lessons.lesson.index = 4
    show_solved(window, lessons.lesson)
    window.settle()
    assert window.tab.trace.edits == (engine.Ablate(0, 0),) and window.tab.head == 0


def test_a_head_that_is_off_stands_beside_the_answer_that_changed(window, tmp_path):
    window.document.load(("not (a or b) and (c or d)", "not a"))
    window.go("Attention").act("head", 0, 0)
    projector = window.window.presenter.projector
    window.window.presenter.present(None)
    window.bot.keyClick(projector, Key.Key_Space)
    window.settle()
    texts = window.drawn(projector)
    assert {"LAYER 1, HEAD 1, OFF", "Answer with 1 head off"} <= set(texts)
    assert any(text.startswith("✗ independent") for text in texts)
    window.menu("Slide, 16:9")
    window.reply(tmp_path / "slide.png")
    with Image.open(tmp_path / "slide.png") as slide:
        assert slide.size == (2560, 1440)
    whole = picture_bytes(window.tab.figure(), ".svg").decode()
    assert "Transformer, with 1 head off, on A" in whole and "B: not a" in whole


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
    check_legible(lambda: figure.save(tmp_path / "a.png"), pixels=2)
    pdf = figure.save(tmp_path / "a.pdf").read_bytes()
    ((width, height),) = re.findall(rb"/MediaBox \[0 0 (\S+) (\S+?)\]", pdf)
    assert float(width) / float(height) == pytest.approx(16 / 9, 0.01)
    assert b"/FontDescriptor" in pdf  # its text is text
    for options in (dict(slide="no"), dict(slide=True, size=(1000, 500))):
        with pytest.raises(ValueError, match="slide"):
            explorer.figure(trace, "stack", **options)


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
    assert "LEARNING" in window.drawn(window.window.presenter.projector)
    assert check_legible(lambda: window.window.presenter.drawing(None).image(1)) > 0
    window.window.presenter.leave()
    window.menu("Replay of the training")
    window.reply(tmp_path / "replay")
    with Image.open(tmp_path / "replay.gif") as gif:
        assert (gif.size, gif.n_frames) == ((1280, 720), len(run.checkpoints()))
    window.click(curve, window.find(curve, action=("hide",)))
    assert not curve.isVisible()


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
    assert lesson.page.text in window.drawn(window.window.presenter.projector)
    window.window.presenter.leave()
    lessons.reveal()
    assert reading.full_text.startswith("read as")
    assert f">{lesson.index + 1}&nbsp;✗<" in lessons.reader.outcomes.text()

    for kind in ("true tree", "wrong tree"):
        lesson.index = kinds.index(kind)
        show_solved(window, lesson)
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
