"""Watching a model find its tree."""

import pytest
from PySide6.QtCore import QPoint

import engine
from engine.runs import storage
from tests.driver import LEFT
from tests.support import bundled

PAIR = "(a or b) and not c", "a"


@pytest.fixture
def run():
    """Its last checkpoint has the bundled model's table, and the others have not searched."""
    model = engine.train(
        model="learned-stack",
        steps=2,
        starts=1,
        search_steps=0,
        examples=200,
        composer="worlds",
        test_slots=4,
    )
    weights = bundled("learned-stack").network.state_dict()
    storage.write_tensors(model.run.checkpoint_file(2), weights, step=2)
    return model.run


def test_play_shows_the_tree_going_from_wrong_to_right(window, run):
    window.type(*PAIR)
    window.document.open_run(run, 2)
    window.settle()
    checkpoints = window.window.pages.model_bar.checkpoints
    checkpoints.play.click()
    window.until(lambda: window.tab.trace.model.step == 0)
    assert "✗  It misses 1 of the true tree's 2 parts:   a ∨ b" in window.drawn(window.tab.canvas)
    assert window.tab.picture.trace.agreement.crossing
    assert "no reduce 33%, one 33%, two 33%" in window.tab.picture.caption(0)

    window.until(lambda: not checkpoints.is_playing)
    window.settle()
    assert window.tab.trace.model.step == 2 and window.tab.playhead.position == len(
        window.tab.picture.trace.tree
    )
    assert "✓  It finds every part of the true tree (2 of 2)" in window.drawn(window.tab.canvas)


def test_exploring_a_live_run_follows_its_new_checkpoints(window, run):
    last = run.checkpoint_file(2).rename(run.path / "later")
    checkpoints = window.window.pages.model_bar.checkpoints
    with run.locked():  # as a trainer holds it
        window.document.open_run(run, 0, then=window.document.picture_wanted.emit)
        window.until(lambda: window.tab.trace.model.step == 1)
        assert checkpoints.is_playing
        last.rename(run.checkpoint_file(2))
    window.until(lambda: not checkpoints.is_playing)
    window.settle()
    assert window.tab.trace.model.step == 2


def test_nine_verdicts_take_no_more_height_than_one(window):
    nine = len(window.document.verdicts), window.header.verdict.height()
    window.menu("ListOps")
    assert len(window.document.verdicts) <= 3
    assert nine == (9, window.header.verdict.height())


def test_seven_variables_draw_a_stack_but_no_truth_table(window):
    window.type("a & b & c & d & e & f & g", "g")
    window.tab.show_all_steps()
    assert "Truth tables are shown for up to six variables." in window.drawn(window.tab.canvas)


def test_feedback_names_its_own_weighting(window):
    window.go("Attention")
    window.choose("feedback")
    assert window.tab.stage.buttons[-1].text() == "stick-breaking"


def test_the_batch_shows_the_typed_tokens_and_the_chosen_reduces(window):
    window.type("not a", "b")
    window.choose("learned-stack")
    entries = window.go("Batch").picture.entries[0]
    tokens = [(entry.text, entry.id) for entry in entries if entry.text != "R"]
    assert tokens == [("(", 0), ("¬", 4), ("a", 7), (")", 1)] and len(entries) == 7


def test_listops_attention_outlines_whole_lists_alone(window):
    window.menu("ListOps")
    window.type("[MAX 2 [MIN 4 7 ] 0 ]")
    outlines = window.go("Attention").picture.trace.outlines
    assert [(outline.start, outline.size) for outline in outlines] == [(2, 4)]


def test_a_keystroke_shows_no_stale_verdict_and_every_model_answers_in_the_end(window):
    window.type("a", "a")
    document, seen = window.document, []
    document.answered.connect(lambda: seen.append(list(document.verdicts.values())))
    document.type_text(1, "not a")
    window.until(lambda: seen)
    document.type_text(1, "not a and")  # an error, before the other models have answered
    window.settle()
    assert seen[0][0].prediction == "^" and seen[0][1:] == [None] * 8
    assert [verdict.prediction for verdict in document.verdicts.values()] == ["^"] * 9


def test_a_word_is_dragged_along_the_ladder_and_put_back(window, qtbot):
    window.document.load(("a and b or c", "a"))
    window.choose("precedence")
    tab = window.go("Stack")
    model, canvas = tab.trace.model, tab.canvas
    tab.playhead.seek(6)
    window.settle()
    assert tab.picture.caption(2).startswith("Step 3 of 9:  reduce, as “a” binds more tightly than")
    assert window.document.verdicts[model].prediction == "#"

    def rung(word):
        canvas.repaint()
        places = [area for area, spot in canvas.painter.hotspots if is_rung(spot, word)]
        return (places[0].center() * window.document.scale).toPoint()

    def is_rung(spot, word):
        return getattr(spot, "tip", "").startswith(f"{word}: strength")

    assert rung("not").y() < rung("and").y() < rung("or").y()
    above_and = rung("and") - QPoint(0, 10)
    qtbot.mousePress(canvas, LEFT, pos=rung("or"))
    window.hover(canvas, above_and)
    qtbot.mouseRelease(canvas, LEFT, pos=above_and)
    window.settle()
    assert abs(rung("or").y() - above_and.y()) <= 2
    assert tab.trace.sides[0].tree == "( ( a and ) ( ( b or ) c ) )"
    assert window.document.verdicts[model].prediction == "<"

    window.document.load(("a and c or b", "a"))  # the word stays where it was put
    window.settle()
    assert window.document.verdicts[model].prediction == "<"
    window.click(canvas, window.find(canvas, action=("unbind",)))
    assert window.document.verdicts[model].prediction == "#"
