"""Models that write, in the window and in figures."""

import pytest

import engine
import explorer
from engine.analysis.outputs import first_difference, walk
from engine.errors import InputError
from engine.tasks import get_task
from explorer.views import NAMES
from tests.driver import Key
from tests.languages import write
from tests.support import bundled


def test_a_walk_turns_and_moves():
    poses = walk("I_RUN I_TURN_LEFT I_JUMP I_LOOK I_TURN_RIGHT I_WALK".split())
    assert [pose.place for pose in poses] == [0, 2j, 2j, 2j - 1, 2j - 1, 2j - 1, 3j - 1]
    assert [first_difference("ab", other) for other in ("ab", "ac", "a", "abc")] == [None, 1, 1, 2]


def test_a_student_reads_the_rules_and_sees_the_transformer_go_wrong(window):
    window.menu("SCAN")
    window.type("jump left twice and run")
    stack = window.go("Stack")
    drawn = window.drawn()
    assert {"x twice", "x around y", "✓  the same as the truth (5 words)", "WALK"} <= set(drawn)
    assert stack.table()[2] == [
        *(2, "jump left", "x left → I_TURN_LEFT x"),
        *["I_TURN_LEFT I_JUMP"] * 2,
    ]
    window.hover(stack.canvas, window.find(stack.canvas, tip="jump left twice"))
    assert "of “jump left twice”:  ✓  the same as the truth (4 words)" in window.drawn()
    for key in (Key.Key_I, Key.Key_H, Key.Key_Home, Key.Key_Right, Key.Key_End):
        window.key(key)
        assert "x twice" in window.drawn()

    attention = window.go("Attention")
    verdict = attention.trace.verdict
    place = first_difference(verdict.prediction.split(), verdict.truth.split())
    assert any(
        text.startswith(f"✗  they first differ at word {place + 1};") for text in window.drawn()
    )
    window.click(attention.canvas, window.find(attention.canvas, action=("head", 0, 2)))
    for key in (Key.Key_Space, Key.Key_Period):
        window.key(key)
    weights = attention.trace.sides[0].cross_attention[0, 2]
    assert [row[1:] for row in attention.table()[1:]] == weights.tolist()

    for title in ("Batch", "Gradients", "Why", "Meanings"):
        window.go(title)
        assert any("needs" in text for text in window.drawn())
    results = window.go("Results")
    assert "ACCURACY BY OUTPUT LENGTH" in window.drawn(results.confusion)
    window.menu("Logic")
    assert window.go("Attention").switch.isVisible()


@pytest.mark.parametrize(
    ("preset", "its_view"),
    [("templates", "stack"), ("lstm", "attention"), ("transformer", "attention")],
)
def test_each_view_draws_a_writer_or_refuses_it(preset, its_view, tmp_path, qapp):
    data = write(tmp_path / "rows.tsv", [("<b> ( a", "x & <i>"), ("a", "x")])
    small = {"starts": 1} if preset == "templates" else {"width": 8}
    model = engine.train(preset, task="sequences", data=data, steps=2, **small)
    for text in ("a", "<b> ( a new " * 50):
        trace = model.trace(text)
        for view in NAMES:
            if view == its_view:
                explorer.figure(trace, view).save(tmp_path / "figure.svg")
            else:
                with pytest.raises(InputError, match="needs"):
                    explorer.figure(trace, view)


@pytest.mark.parametrize(
    ("name", "view"), [("scan-templates", "stack"), ("scan-transformer", "attention")]
)
def test_options_that_do_not_apply_are_refused(name, view, qapp):
    trace = bundled(name).trace(*get_task("scan").samples[0].texts)
    with pytest.raises(InputError, match=name):
        explorer.figure(trace, view, inside=True)
