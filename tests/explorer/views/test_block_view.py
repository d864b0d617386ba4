"""The block and writing, on the Attention tab and from Python."""

import re
from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

import engine
import explorer
from engine.errors import InputError
from explorer.draw.painter import Painter
from explorer.draw.theme import LIGHT
from explorer.state.document import NodeAddress
from explorer.state.stored import SavedState
from explorer.views.block.scene import BlockScene
from tests.driver import Key
from tests.support import ROOT, bundled, close

STORED = ROOT / "tests" / "stored"
FORMULAS = "not (a or b) and (c or d)", "not a"
TICK = "✓ the model got the same numbers"


def open_block(window):
    window.document.load(FORMULAS)
    window.go("Attention")
    window.press("Block")
    return window.tab


def test_a_lecturer_steps_opens_a_part_and_switches_it_off(window):
    tab = open_block(window)
    tab.playhead.speed = 100
    assert tab.title == "Attention" and "BLOCK 1 OF 8" in window.drawn()
    window.key(Key.Key_Right, times=2)
    assert {"BLOCK 2 OF 8", "q = Wq·h", TICK} <= set(window.drawn())
    window.key(Key.Key_Up)
    window.click(tab.canvas, window.find(tab.canvas, node=3))
    window.click(tab.canvas, window.find(tab.canvas, action=("open", "u")))
    hidden = bundled("transformer").trace(*FORMULAS).sides[0].block(0)["hidden"][3]
    (line,) = [text for text in window.drawn() if text.startswith("u[")]
    assert line.startswith(f"u[{hidden.argmax()}] = ReLU(") and line.endswith(f"{hidden.max():.2f}")
    assert "u = ReLU" in tab.captions().step

    window.click(tab.canvas, window.find(tab.canvas, action=("switch", "attention")))
    assert tab.trace.edits == (engine.Ablate(0, part="attention"),)
    assert tab.switches["attention"].isChecked() and (tab.picture.query, tab.part) == (3, "u")
    texts = window.drawn()
    assert texts[texts.index("with block 1's attention off") + 1] == "independent"
    assert "✗" in window.drawn(window.header.verdict)

    window.key(Key.Key_G)
    window.click(tab.canvas, window.find(tab.canvas, action=("open", "q")))
    assert (
        "BLOCK 1 OF 8" in window.drawn()
        and "zero: nothing here reaches the answer" in window.drawn()
    )
    window.key(Key.Key_M)
    assert window.tab.picture.trace.heads_off == {(0, head) for head in range(8)}
    window.press("All on")
    assert window.tab.trace.edits == () and "HEADS" in window.drawn()


def test_a_document_keeps_the_block(window, tmp_path):
    window.window.opener.open(STORED / "document-format-3.treelens")
    window.settle()
    picture = window.tab.picture
    assert (picture.query, picture.backward, window.tab.playhead.position) == (3, True, 80)
    assert set(picture.side.edits) == {engine.Ablate(2, 1), engine.Ablate(0, part="feed_forward")}
    window.window.opener.save(tmp_path / "again.treelens")
    again = SavedState.load(tmp_path / "again.treelens")
    stored = SavedState.load(STORED / "document-format-3.treelens")
    for key in ("models", "form", "query", "backward", "step"):
        assert getattr(again, key) == getattr(stored, key)
    window.type("a")  # it has no position 3
    assert window.tab.picture.query == 0

    window.window.opener.open(STORED / "lesson-format-3.lesson")
    window.settle()
    assert window.tab.trace.edits == (engine.Ablate(0, part="attention"),)
    assert "independent" not in " ".join(window.drawn())  # its question is still open
    window.key(Key.Key_End)
    assert "independent" not in " ".join(window.drawn())
    window.key(Key.Key_G)
    picture = window.tab.picture
    assert not any(picture.target in picture.caption(step) for step in range(picture.steps))


def test_a_long_prompt_shows_what_is_read_and_the_model_writes_on(window):
    prompt = "Now is the winter of our discontent made glorious summer by this sun"
    window.menu("Text")
    window.document.load((prompt,))
    window.settle()
    assert window.header.readings[0].full_text.endswith(f"68 characters: {prompt[4:]}")
    window.document.point(NodeAddress(0, 0))
    assert (window.header.fields[0].unread, window.header.fields[0].highlight_span) == (4, (4, 5))

    window.press("Writing")
    tab = window.tab
    written = tab.trace.continuation(60)
    assert "".join(tab.picture.written) == written
    tab.sampling.temperature.setValue(10)
    window.settle()
    tab.playhead.seek(7)
    so_far = prompt + "".join(tab.picture.written[:6])
    chances = list(bundled("shakespeare").trace(so_far).verdict.probabilities.values())
    close([chance for _, chance in tab.picture.choices[6].options[:5]], chances[:5], 1e-5)
    assert f"{chances[0]:.0%}" in window.drawn() and "".join(window.drawn()).count(so_far[:40]) == 1
    assert tab.host.sampling.temperature.value() == 10
    before = tab.picture.written
    window.press("Sample again")
    assert tab.picture.written != before

    window.go("Results")
    window.until(lambda: window.tab.chart.curves)
    texts = window.drawn(window.tab.chart.losses)
    loss = window.tab.chart.curves[0].runs[0].results.loss
    assert {f"{loss:.3f}", f"{np.exp(loss):.3g}", "by frequency alone"} <= set(texts)
    assert not window.tab.chart.plot.isVisible() and window.tab.table()[1][4] == np.exp(loss)

    window.go("Attention")
    window.menu("Logic")  # its transformer does not write
    assert "HEADS" in window.drawn()


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("transformer", FORMULAS),
        ("feedback", FORMULAS),
        ("english-transformer", ("a fine film",)),
        ("scan-transformer", ("jump twice",)),
        ("gpt2", ("the cat sat",)),
        ("bert", ("the cat [MASK]",)),
    ],
)
def test_each_transformer_is_drawn_at_every_kind_of_step(
    qapp, pretrained, monkeypatch, name, texts
):
    model = pretrained(name).model if name in ("gpt2", "bert") else bundled(name)
    trace = model.trace(*texts)
    drawn = []
    monkeypatch.setattr(Painter, "text", lambda painter, area, text, *_, **__: drawn.append(text))
    for backward in (False, True) if "patching" in model.offers else (False,):
        figure = explorer.figure(trace, "attention", block=True, query=1, backward=backward)
        picture = figure._picture
        for step in [*range(13), *range(picture.steps - 3, picture.steps)][: picture.steps]:
            figure._framed(figure._view.still(picture, figure._options, step + 0.7), None).image(1)
    read = [
        explorer.figure(trace, "attention", block=True, query=query)._picture
        for query in (1, len(trace.sides[0]) - 1 - (name == "bert"))
    ]
    reads_all = name in ("english-transformer", "scan-transformer")
    assert [each.is_read_out for each in read] == [reads_all, True]
    assert name == "scan-transformer" or read[1].answer.agrees
    assert drawn.count(TICK) >= 8 and not re.search(r"\bnan\b|✗ the forward", " ".join(drawn))


def test_the_figure_holds_the_real_numbers(qapp, pretrained):
    trace = bundled("transformer").trace(*FORMULAS)
    side = trace.sides[0]

    def row(stage, symbol, **options):
        table = explorer.figure(trace, "attention", block=True, query=3, **options).table()
        return next(row[3:] for row in table if row[:2] == [stage, symbol])

    close(row("Block 3", "f"), side.residual["feed_forward"][2, 3], 1e-6)
    close(row("Block 3", "α"), side.attention[2, :, 3].ravel(), 1e-6)
    close(row("Block 3", "x", backward=True), side.backward.margin_gradients[2, 3])
    for options, complaint in [
        (dict(block=True, layer=8), "layer"),
        (dict(block=True, query=15), "position"),
        (dict(block=True, part="mlp"), "no part 'mlp'"),
        (dict(block=True, head=0), "has no 'head'"),
        (dict(block=1), "True or False"),
        (dict(writing=True), "predicts what comes next"),
    ]:
        with pytest.raises(InputError, match=complaint):
            explorer.figure(trace, "attention", **options)

    gpt2 = pretrained("gpt2").model.trace("the cat")
    rows = explorer.figure(gpt2, "attention", writing=True, temperature=1, length=2).table()
    assert rows[1][1:3] == [gpt2.verdict.prediction, pytest.approx(gpt2.verdict.confidence)]


def test_the_part_that_is_asked_for_is_opened_with_its_step(qapp, pretrained, tmp_path):
    def slide(trace, **options):
        figure = explorer.figure(trace, "attention", block=True, slide=True, **options)
        return figure.save(tmp_path / "slide.svg").read_text("utf-8")

    trace = bundled("transformer").trace(*FORMULAS)
    assert "output, y = LayerNorm(x)" in slide(trace, part="y")
    found = re.search(
        r"exp\((\S+) ([+−]) (\S+)\) / (\S+) = (\S+)",
        " ".join(re.findall(r">([^<]+)</text>", slide(trace, part="α"))).replace("  ", " "),
    )
    match, sign, position, total, weight = (each.replace("−", "-") for each in found.groups())
    close(np.exp(float(match) + float(sign + position)) / float(total), float(weight), 0.02)
    assert "not from this token" in slide(trace, query=3, step=83)
    bert = pretrained("bert").model.trace("the cat [MASK]")
    assert "Nothing is replaced" not in slide(bert, step=2) and "NORM" in slide(bert, step=2)


@pytest.mark.parametrize("height", [215, 275, 349, 350])
def test_a_low_window_keeps_the_parts_apart(qapp, height):
    figure = explorer.figure(bundled("transformer").trace(*FORMULAS), "attention", block=True)
    image = QImage(1040, height, QImage.Format.Format_RGB32)
    with QPainter(image) as qt:
        painter = Painter(qt, LIGHT)
        BlockScene(figure._picture, 11)(painter, QRectF(image.rect()))
    boxes = [box for box, each in painter.hotspots if getattr(each, "action", ())[:1] == ("open",)]
    assert len(boxes) == 13 and min(box.height() for box in boxes) >= 18
    assert not any(a.intersects(b) for a, b in combinations(boxes, 2))


def test_a_pretrained_model_writes_after_the_prompt_as_it_was_typed(qapp, pretrained):
    trace = pretrained("gpt2").model.trace("café “x”")
    picture = explorer.figure(trace, "attention", writing=True, length=8)._picture
    assert "".join(picture.prompt).endswith("café “x”")
    assert "part of a character" not in "".join(picture.written)
    with pytest.raises(InputError, match="at most 64 characters"):
        bundled("shakespeare").vectors(["a" * 65])
