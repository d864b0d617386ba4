import pytest
import torch
from PySide6.QtCore import QPointF, Qt

from engine.inference.verdict import ask
from engine.recursive import Recursive, RNNOp
from explorer.state.document import NodeAddress
from explorer.state.titles import short_name
from tests.driver import Key
from tests.support import bundled, close


def test_type_step_read_attention_train_and_explore(window):
    window.choose("tree-rnn")
    window.type("( ( not a ) ( or d ) )", "d")
    assert window.drawn(window.header.verdict)[1:3] == ["True answer", "B entails A"]
    window.key(Key.Key_Home)
    window.tab.player.speed.setValue(8)
    moves = []
    for _ in range(7):
        window.key(Key.Key_Right)
        moves.append(
            (
                window.drawn(window.tab.player.timeline)[0].split()[4],
                len(window.tab.scene().stack),
            )
        )
    assert moves == [
        ("shift", 1),
        ("shift", 2),
        ("reduce", 1),
        ("shift", 2),
        ("shift", 3),
        ("reduce", 2),
        ("reduce", 1),
    ]

    model = bundled("tree-rnn")
    weights = {
        key: torch.tensor(value) for key, value in model.network.encoder.state_dict().items()
    }
    recursive = Recursive(RNNOp, *weights["embedding.weight"].shape, padding_idx=2)
    recursive.load_state_dict(weights)
    root = recursive(
        torch.tensor([[model.vocabulary[t]] for t in "( ( not a ) ( or d ) )".split()])
    )[0]
    scene = window.tab.scene()
    close(scene.trace.states[scene.stack[-1]], root, 1e-5)
    card_values = window.tab.canvas.painter.hotspots[-1][0]
    tip = window.tab.canvas.hotspot_at(
        QPointF(card_values.left() + 0.5, card_values.center().y())
    ).tip
    assert float(tip.removeprefix("[0] = ")) == pytest.approx(root[0].item(), abs=1e-5)

    canvas, transformer = window.go("Attention").canvas, bundled("transformer")
    window.click(canvas, window.find(canvas, action=("head", 1, 2)))
    area = canvas.painter.zoomable[0]
    cell = area.topLeft() + QPointF(1.5, 2.5) * area.width() / 7
    window.hover(canvas, cell)
    expected = transformer.trace("not a or d", "d").sides[0].attention[1, 2, 2, 1]
    assert canvas.hotspot_at(cell).tip == f") (3) → a (2): {expected.item():.6f}"

    (run,) = window.queue("tree-rnn", steps=40)
    window.wait_for_state([run], "finished")
    assert len(window.tab.monitor.loss_plot.listDataItems()[0].getData()[0]) == 40
    window.press("Explore")
    assert (window.tab.title, window.tab.picture.trace.model.run) == ("Stack", run)
    assert run.name in window.drawn(window.header.verdict)


def test_the_verdict_shows_each_models_own_answer(window):
    window.type("a & b", "a | c")
    texts = window.drawn(window.header.verdict)
    for name in ("worlds", "tree-rnn", "tree-lstm", "tree-gated", "lstm", "transformer"):
        verdict = ask(bundled(name), window.document.question)
        at = texts.index(short_name(bundled(name)))
        assert texts[at + 1 : at + 4] == [
            "✓" if verdict.prediction == "<" else "✗",
            window.document.task.notation.describe(verdict.prediction),
            f"{verdict.confidence:.0%}",
        ]


def test_a_half_typed_formula_keeps_the_picture_dimmed(window):
    window.type("𝑎 ∧ z")
    assert "The models see z as b" in window.notes
    picture = window.tab.picture
    window.bot.keyClicks(window.header.fields[0], " ?")
    window.settle()
    assert window.header.readings[0].full_text.startswith("character 7: expected")
    assert (window.header.fields[0].error_at, window.tab.canvas.dimmed) == (6, True)
    assert window.notes == ""
    assert window.tab.picture.trace.tree.words == picture.trace.tree.words
    window.choose("tree-lstm")
    assert window.tab.picture.trace.model.run.name == "tree-lstm" and window.tab.canvas.dimmed
    window.bot.keyClick(window.header.fields[0], Key.Key_Backspace)
    window.settle()
    assert not window.tab.canvas.dimmed


def test_play_pause_step_back_and_scrub(window):
    playhead, timeline = window.tab.playhead, window.tab.player.timeline
    window.key(Key.Key_Home)
    window.bot.keyClick(window.tab.canvas, Key.Key_Space)
    window.until(lambda: playhead.position > 0)
    window.key(Key.Key_Space)
    assert 0 < playhead.position < 15 and not playhead.playing
    window.tab.player.speed.setValue(10)
    window.key(Key.Key_Space)
    assert playhead.position == 16  # the last step is the verdict
    window.key(Key.Key_Left, times=3)
    assert playhead.position == 13
    window.click(timeline, QPointF(timeline.width() * 4.5 / 16, timeline.height() - 10))
    assert playhead.position == 5


def test_one_selection_runs_through_text_tree_and_attention(window):
    window.type("not (a and b) or c", "d or a")
    field, canvas = window.header.fields[0], window.tab.canvas
    window.hover(field, QPointF(field.x_of(11) + 3, field.height() / 2))
    assert window.document.highlight == NodeAddress(0, 3)
    assert {"SELECTED NODE", "b"} <= set(window.drawn())
    window.click(canvas, window.find(canvas, node=5, tip="a ∧ b"))
    window.hover(canvas, QPointF(2, 2))
    assert field.text()[slice(*field.highlight_span)] == "a and b"
    assert window.go("Attention").scene().highlight == 5
    window.press("B")
    assert window.tab.picture.trace.side.tokens == ("d", "or", "a", ")", ")")


def test_meaning_at_each_node(window):
    window.type("a and not b", "a")
    texts = window.drawn()
    start = texts.index("True meaning")
    assert texts[start : start + 14] == ["True meaning", *"TFFTFF", "From the vector", *"TFFTFF"]
    assert texts[start + 14 : start + 16] == [
        "✓  The tables agree in all 4 cases",
        "The vector gives the truth for 100% of formulas (0% before training).",
    ]
    window.tab.binary.click()
    window.drawn()
    window.click(window.tab.canvas, window.find(window.tab.canvas, tip="… ∧ ¬b"))
    assert any("waiting for the rest" in text for text in window.drawn())
    window.choose("tree-lstm")
    assert any(text.startswith("keep left") for text in window.drawn())


def test_zoom_and_fit_on_a_large_tree(window):
    window.type(" or ".join(["(a and not b)"] * 40))
    canvas = window.tab.canvas
    assert "a ∧ ¬b" not in window.drawn()[60:]
    for _ in range(5):
        window.click(canvas, window.find(canvas, tip="Zoom in"))
    assert canvas.camera.zoom == 1.5**5
    window.bot.mousePress(canvas, Qt.MouseButton.LeftButton, pos=canvas.rect().center())
    window.hover(canvas, QPointF(canvas.rect().center()) + QPointF(-200, 0))
    window.bot.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=canvas.rect().center())
    assert canvas.camera.x > 0.5
    window.click(canvas, window.find(canvas, tip="Show it all"))
    assert canvas.camera.zoom == 1


@pytest.mark.parametrize(
    "text", ["a", "~" * 3000 + "a", "a&b&c&d&e&f&g"], ids=["leaf", "deep", "unreadable"]
)
def test_every_view_draws_or_says_why_not(window, text):
    window.choose("tree-rnn")
    window.type(text)
    for title in ("Stack", "Batch", "Attention", "Gradients"):
        tab = window.go(title)
        if hasattr(tab, "playhead"):
            for position in (0, 0.5, tab.playhead.steps - 0.2):
                tab.playhead.seek(position)
                assert window.drawn()
        assert tab.picture or any(
            cause in window.drawn()[0] for cause in ("knows six variables", "at most")
        )


def test_listops_shows_true_and_predicted_values(window):
    window.menu("ListOps")
    window.type("[MAX 2 [MIN 4 7 ] 0 ]")
    picture = window.tab.picture
    assert [picture.badge(n) for n in range(picture.positions) if picture.badge(n)] == ["4", "4"]
    assert "✓  It says 4; the truth is 4" in window.drawn()
    assert window.go("Batch").picture and window.go("Gradients").picture
    assert window.go("Attention").trace.model.name == "listops-feedback"


def test_a_tab_that_no_model_suits_says_what_to_do(window):
    window.menu("Text")
    assert "Train one" in window.drawn(window.go("Batch").canvas)[0]


def test_text_shows_odds_and_a_continuation(window):
    window.menu("Text")
    window.type("KING RICHAR")
    tab = window.go("Attention")
    assert {"D", tab.continuation} <= set(window.drawn())
    assert len(first := tab.continuation) == 160
    window.press("Sample again")
    assert tab.continuation != first
    window.press("mask")
    assert tab.table()[1][2] == float("-inf")
    assert window.go("Gradients").picture


def test_binary_tree_holds_for_every_tab_and_is_saved(window, tmp_path):
    opener, stack = window.window.opener, window.tab
    before = opener.snapshot(tmp_path)
    window.go("Gradients")
    window.press("Binary tree")
    assert stack.binary.isChecked() and opener.snapshot(tmp_path).binary
    gradients = window.tab
    opener.restore(before, tmp_path)
    assert not gradients.binary.isChecked() and not stack.binary.isChecked()
