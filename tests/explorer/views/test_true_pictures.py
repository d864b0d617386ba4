"""The window marks rightly and draws truly."""

import json
import re

import numpy as np
import pytest
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

import engine
import explorer
from engine.analysis import probe
from engine.analysis.attention import arcs_between_neighbours, by_distance_alone
from engine.analysis.equations import open_attention, open_step, open_verdict
from engine.analysis.exercises import Attempt, Exercise, Setting, check_fits, mark
from engine.analysis.meanings import place_meanings, untrained
from engine.errors import InputError
from engine.models.encoder import AttentionCell
from explorer.draw import patches, tree
from explorer.draw.painter import Painter
from explorer.lessons.lesson import Lesson, Page
from explorer.state.stored import SavedState
from explorer.views import get_view
from explorer.views.attention import head
from tests.driver import Key
from tests.explorer.lessons.test_lessons import STORED, build, open_file, reader
from tests.support import TINY, bundled

SENTENCE = "The first hour drags and the dialogue is clumsy."
RIGHT_MOVES = "SSSRRSRSSSRSSRRRRSR"  # ((The (first hour)) drags) (and ((the dialogue) (is clumsy)))
PAIR = "not (a and b)", "not a or not b"


@pytest.fixture
def painted(monkeypatch):
    """Paint a figure, and give each text with the angle at which it stands."""
    found, original = [], Painter.text

    def recording(painter, area, text, *rest, **options):
        count = len(found)
        original(painter, area, text, *rest, **options)
        if len(found) == count:  # else it was handed on, to be painted upright
            turn = painter.qt.transform()
            found.append((text, round(np.degrees(np.arctan2(turn.m12(), turn.m11())))))

    monkeypatch.setattr(Painter, "text", recording)

    def paint(trace, view, **options):
        found.clear()
        explorer.figure(trace, view, **options)._repr_png_()
        return list(found)

    return paint


def texts(painted):
    return [text for text, _ in painted]


# Lessons


def test_every_option_of_a_choice_is_reached_by_keyboard_and_no_other(window, tmp_path):
    pages = [
        Page(
            SavedState(texts=PAIR),
            question=Exercise("choice", "?", options=tuple("abcdefg"[:n]), right=r),
        )
        for n, r in ((7, 6), (3, 1), (2, 1), (4, 3))
    ]
    Lesson("Keys", tuple(pages)).save(tmp_path / "keys.lesson")
    open_file(window, tmp_path / "keys.lesson")

    def press(key):
        window.bot.keyClick(QApplication.focusWidget(), key)
        window.settle()

    for page in pages:
        reader(window).leave.setFocus()
        press(Key.Key_Tab)
        assert QApplication.focusWidget() is reader(window).options[0].dot
        for _ in range(page.question.right):
            press(Key.Key_Down)
        press(Key.Key_Space)
        window.press("Check (one try)")
        assert reader(window).mark.text().startswith("✓")
        window.window.lessons.turn(1)
        window.settle()


def test_an_author_builds_the_key_where_the_parser_is_wrong(window, tmp_path):
    window.menu("English")
    window.document.load((SENTENCE,))
    window.press("By hand")
    window.tab.playhead.speed = 100
    build(window, RIGHT_MOVES)
    assert "This is not the guessed tree. Either may be right." in window.drawn()
    window.menu("Add this view")
    window.press("Add question…")
    window.dialog.kind.setCurrentText("Build the true tree by hand")
    window.dialog.prompt.setPlainText("Build it.")
    window.press("Keep")
    assert "say which tree is right" in window.dialog.problem.text()
    window.press("Use the tree that I built")
    window.press("Keep")
    window.press("Save")
    window.reply(tmp_path / "key")
    window.press("Close")

    open_file(window, tmp_path / "key.lesson")
    assert window.tab.moves == ""
    guess = window.document.question.trees[0]
    build(window, "".join("S" if word else "R" for word in guess.words))
    window.press("Check")
    assert reader(window).mark.text().startswith("✗")
    window.press("Start again")
    build(window, RIGHT_MOVES)
    window.press("Check")
    assert reader(window).mark.text().startswith("✓")
    assert "✓  This is the true tree." in window.drawn()
    window.press("Close")
    assert "This is not the guessed tree. Either may be right." in window.drawn()


def test_a_lesson_of_format_2_opens_with_its_key(window):
    open_file(window, STORED / "lesson-format-2.lesson")
    build(window, RIGHT_MOVES[len(window.tab.moves) :])
    window.press("Check")
    assert reader(window).mark.text() == "✓ Right. That is the true tree."


def test_a_question_of_format_1_marks_no_tree_wrong_against_a_guess(tmp_path):
    content = json.loads((STORED / "lesson-format-2.lesson").read_text("utf-8")) | {"format": 1}
    del content["pages"][0]["question"]["key"]
    (tmp_path / "old.lesson").write_text(json.dumps(content))
    question = Lesson.load(tmp_path / "old.lesson").pages[0].question
    setting = Setting(bundled("english").trace(SENTENCE), 0)
    check_fits(question, setting)
    with pytest.raises(InputError, match="either may be right"):
        mark(question, setting, Attempt(texts=(SENTENCE,), moves=RIGHT_MOVES))


@pytest.mark.parametrize(
    "key", ["( dull film )", "( a film", "a film )", ") a film (", "( ( a film ) )"]
)
def test_a_key_must_be_a_tree_over_the_words(key):
    setting = Setting(bundled("english").trace("a film"), 0)
    check_fits(Exercise("true tree", "?", key=("(", "a", "film", ")")), setting)
    with pytest.raises(InputError, match="no tree over the words"):
        check_fits(Exercise("true tree", "?", key=tuple(key.split())), setting)


@pytest.mark.parametrize(
    ("model", "view"), [("english", "stack"), ("english-transformer", "attention")]
)
def test_a_guess_is_called_a_guess_and_a_typed_tree_is_not(painted, model, view):
    for text, is_guess in (("It is not very good.", True), ("( it ( is ( very good ) ) )", False)):
        shown = texts(painted(bundled(model).trace(text), view))
        assert any("guess" in each for each in shown) == is_guess


# Pictures


def matrices(opened):
    return [
        name
        for line in opened.equations.lines.values()
        for name in re.findall(r"W\w*(?=·)", line.equation)
    ]


def test_no_two_matrices_of_a_step_share_a_name():
    for name in ("tree-rnn", "tree-gated", "worlds", "lstm", "tree-lstm"):
        trace = bundled(name).trace(*PAIR)
        side = trace.sides[0]
        for opened in (
            open_verdict(side, trace.verdict.probabilities),
            open_step(side, len(side) - 1),
        ):
            assert len(set(matrices(opened))) == len(matrices(opened)) > 0
    assert matrices(opened) == ["W_fL", "W_fR", "W_i", "W_u", "W_o"]
    side = bundled("transformer").trace(*PAIR).sides[0]
    opened = open_attention(side, AttentionCell(0, 0, 1, 0), side.scores[0, 0, 1], 0)
    assert matrices(opened) == ["W_Q", "W_K", "W_V"]


@pytest.mark.parametrize("lines", [False, True])
def test_signs_stay_upright_among_turned_words(painted, lines):
    formula = " and ".join(["(raining or not sprinkler)"] * 3)
    shown = painted(bundled("transformer").trace(formula, "raining"), "attention", lines=lines)
    assert {angle for text, angle in shown if text in ("∨", "∧", "¬")} == {0}
    assert ("raining", -90) in shown


def test_the_highest_score_and_the_highest_weight_are_both_the_darkest(monkeypatch):
    maps, original = [], head.paint_heat

    def recording(painter, area, *rest):
        maps.append((area, rest[0].shape))
        original(painter, area, *rest)

    monkeypatch.setattr(head, "paint_heat", recording)
    trace = bundled("transformer").trace(*PAIR)
    scores = trace.sides[0].scores[1, 0]
    for stage in ("scores", "softmax"):
        figure = explorer.figure(trace, "attention", layer=1, head=0, stage=stage, size=(1000, 500))
        image = QImage.fromData(figure._repr_png_())
        (area, (rows, _)), scale = maps[-1], image.width() / 1000
        middles = (np.arange(rows) + 0.5) * area.width() / rows
        for y, row in zip(area.top() + middles, scores, strict=True):
            pixels = [
                image.pixelColor(int(scale * x), int(scale * y)) for x in area.left() + middles
            ]
            lightness = np.array([pixel.lightness() for pixel in pixels])[np.argsort(row)]
            assert (np.diff(lightness) <= 0).all() and lightness[0] > lightness[-1]


def test_the_bars_are_those_that_the_sample_is_drawn_from(window):
    window.document.open_run(bundled("shakespeare").run)
    window.settle()
    window.document.load(("To be ",))
    tab = window.go("Attention")
    logits = np.log(list(tab.trace.verdict.probabilities.values()))
    for tenths in (2, 20):
        tab.sampling.temperature.setValue(tenths)
        powers = np.exp(logits * 10 / tenths)
        shares = [text for text in window.drawn() if re.fullmatch(r"\d+%", text)]
        assert shares[:3] == [f"{share:.0%}" for share in powers[:3] / powers.sum()]


def test_the_dots_of_a_long_sentence_have_signs(monkeypatch):
    signed = []
    monkeypatch.setattr(
        tree, "paint_valence_sign", lambda painter, at, value, arm: signed.append(value)
    )
    trace = bundled("english").trace(
        "The cast is wonderful but the plot is awful, and " * 3 + "so on."
    )
    explorer.figure(trace, "stack")._repr_png_()
    assert len(signed) == len(trace.sides[0]) and min(signed) < -0.3 and max(signed) > 0.3


@pytest.mark.parametrize(
    ("model", "inputs", "view", "options"),
    [
        ("tree-lstm", PAIR, "stack", {"probe": False}),
        ("tree-lstm", (" and ".join("ab" * 30), "a"), "stack", {"probe": False}),
        ("tree-lstm", PAIR, "batch", {}),
        ("tree-lstm", PAIR, "gradients", {}),
        ("lstm", PAIR, "stack", {}),
        ("lstm", PAIR, "gradients", {}),
        ("transformer", PAIR, "attention", {"layer": 1}),
        ("transformer", PAIR, "attention", {"layer": 1, "lines": True}),
        ("transformer", PAIR, "gradients", {}),
        ("english", ("(S (NP the long act) (VP drags))",), "stack", {}),
        ("english", ("the/2/det cats/3/nsubj sat/0/root",), "stack", {}),
    ],
)
def test_a_patched_state_has_a_sign_on_its_own_side_alone(
    monkeypatch, model, inputs, view, options
):
    signs, original = [], patches.Hotspot
    monkeypatch.setattr(
        patches, "Hotspot", lambda node, tip: signs.append(node) or original(node, tip)
    )
    model = bundled(model)
    patch = engine.Patch(0, 0, 1, np.zeros(model.network.encoder.width))
    trace = model.trace(*inputs, edits=[patch])
    explorer.figure(trace, view, **options)._repr_png_()
    assert signs and (set(signs) == {1} or "(S" in inputs[0])  # phrases are numbered otherwise
    signs.clear()
    if len(inputs) == 2 and view != "batch":
        explorer.figure(trace, view, side=1, **options)._repr_png_()
    explorer.figure(model.trace(*inputs), view, **options)._repr_png_()
    assert not signs


@pytest.mark.parametrize("view", ["attention", "gradients"])
def test_patched_counters_have_a_sign_too(monkeypatch, view):
    signs, original = [], patches.Hotspot
    monkeypatch.setattr(
        patches, "Hotspot", lambda node, tip: signs.append(node) or original(node, tip)
    )
    model = bundled("transformer")
    patch = engine.Patch(0, "counters", 2, np.zeros(model.network.encoder.heads))
    explorer.figure(model.trace(*PAIR, edits=[patch]), view, layer=0)._repr_png_()
    assert set(signs) == {2}


# Controls


def test_meanings_stand_beside_untrained_weights_and_say_when_they_show_them(painted):
    trace = bundled("tree-rnn").trace(*PAIR)
    fresh = engine.Trace(untrained(trace.model), trace.question)
    control = place_meanings(fresh, ("a", "b")).map.alike_nearest
    trained = " ".join(texts(painted(trace, "meanings")))
    assert f"({control:.0%} before training)" in trained and "UNTRAINED" not in trained
    assert {f"{control:.0%}", "MAP OF UNTRAINED WEIGHTS"} <= set(
        texts(painted(trace, "meanings", untrained=True))
    )


def test_distance_explains_away_a_head_that_looks_next_door_but_not_one_that_knows_the_tree():
    trace = bundled("transformer").trace("((a and b) or not c) and not (d or (a and not e))", "a")
    view = get_view("attention")
    picture = view.picture(trace, 0, view.options(layer=0, head=0))
    weights = picture.maps(0).weights
    size = len(weights[0])
    weights[0] = np.eye(size, k=-1)
    assert np.allclose(by_distance_alone(weights[0]), weights[0])
    assert picture.distance_score(0, 0) > picture.trace.uniform_score + 0.2
    weights[1] = np.eye(size)[trace.sides[0].parse.parents]  # each token looks at its parent
    weights[1][trace.sides[0].parse.inner] = np.eye(size)[
        picture.trace.extents[trace.sides[0].parse.inner, 0]
    ]
    assert picture.distance_score(0, 1) < 0.7  # where the head itself keeps everything inside
    assert arcs_between_neighbours([2, 2, 3, -1, 3]) == 3


# Checkpoints


@pytest.fixture
def player(window, monkeypatch):
    player = window.window.pages.model_bar.checkpoints
    for timer in (player._timer, player._watch):
        timer.setInterval(20)
    monkeypatch.setattr(probe, "_MAX_NUMBERS", 2000)
    return player


@pytest.fixture
def run():
    return engine.train(
        model="tree-rnn", steps=3, **{k: TINY[k] for k in ("examples", "width", "validation_size")}
    ).run


def test_the_replay_waits_for_each_probe_and_fits_it_once(window, player, run, monkeypatch):
    fits, original = [], probe._fit
    monkeypatch.setattr(probe, "_fit", lambda *given: fits.append(1) or original(*given))
    window.document.open_run(run, 0)
    window.settle()
    seen = []
    window.tab.picture_ready.connect(
        lambda: seen.append((window.tab.trace.model.step, bool(window.tab.picture.tables)))
    )

    def replay():
        seen.clear()
        player.play.click()
        window.until(lambda: not player.is_playing)
        window.settle()

    replay()
    assert {step for step, has_tables in seen if has_tables} >= set(run.checkpoints()[1:])
    fits.clear()
    replay()
    assert seen and all(has_tables for _, has_tables in seen) and not fits


@pytest.mark.parametrize("is_paused", [False, True])
def test_the_pictures_follow_a_resumed_run_unless_they_were_paused(window, player, run, is_paused):
    *_, stopped_at, last = run.checkpoints()
    later = run.checkpoint_file(last).rename(run.path / "later")
    with run.locked():  # as a trainer holds it
        window.document.open_run(run, stopped_at, then=window.document.picture_wanted.emit)
        window.until(lambda: player.is_playing)
        if is_paused:
            player.play.click()
    window.until(lambda: not player.is_playing)
    window.go("Results")
    with run.locked():
        later.rename(run.checkpoint_file(last))
    window.go("Stack")
    if is_paused:
        window.bot.wait(150)
        assert window.tab.trace.model.step == stopped_at
    else:
        window.until(lambda: window.tab.trace.model.step == last, seconds=20)
