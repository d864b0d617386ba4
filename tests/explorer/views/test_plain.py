"""What a student reads: whole words, and figures that are what they seem."""

import numpy as np
import pytest
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter

from engine.analysis.by_hand import Built
from explorer.draw.focus import Camera
from explorer.draw.painter import Painter
from explorer.draw.slide import SMALLEST_TEXT
from explorer.draw.tree_layout import Shape
from explorer.lessons.lesson import TOUR
from explorer.views.attention.head import HeadPicture
from tests.support import bundled


@pytest.fixture
def cut_short(monkeypatch):
    """The texts that are painted in less room than they need."""
    found, original = [], Painter.text

    def text(painter, area, text, colour=None, size=13, align=0, bold=False, mono=False):
        if align & int(Qt.TextFlag.TextWordWrap):
            fits = painter.height_of(text, area.width(), size, bold) <= area.height() + 1
        else:
            fits = len(text) < 2 or painter.width_of(text, size, bold, mono) <= area.width() + 1
        if not fits or "…" in text:
            found.append(text)
        original(painter, area, text, colour, size, align, bold, mono)

    def paint(canvas):
        with monkeypatch.context() as patch:
            patch.setattr(Painter, "text", text)
            canvas.repaint()
        return found

    return paint


def test_the_tours_why_page_is_whole_and_its_heads_show_their_effects(window, cut_short):
    window.window.lessons.open(TOUR)
    window.settle()
    window.window.lessons.turn(3)
    window.settle()
    assert window.tab.title == "Why" and cut_short(window.tab.canvas) == []
    layer, head, effect, _ = window.tab.picture.explanations[0].heads[0]
    drawn = {text.replace("−", "-") for text in window.drawn()}
    assert {f"1st:  layer {layer + 1}, head {head + 1}", f"{100 * effect:+.0f}"} <= drawn
    assert "64" not in drawn  # the last head's rank


def test_english_labels_on_the_map_are_wrapped(window, cut_short):
    window.menu("English")
    window.type("The film (a remake) is not as good as its wonderful, old-fashioned original.")
    canvas = window.go("Meanings").canvas
    assert cut_short(canvas) == []
    drawn = " ".join(window.drawn())
    assert "( a remake )" in drawn and "-LRB-" not in drawn


@pytest.mark.parametrize("tokens", [24, 34])
def test_the_rows_of_an_attention_map_do_not_overlap_on_a_slide(window, monkeypatch, tokens):
    rows = []
    monkeypatch.setattr(
        Painter, "text", lambda _, area, text, *rest, **more: rows.append((text, area.center().y()))
    )
    image = QImage(560, 560, QImage.Format.Format_RGB32)
    with QPainter(image) as qt:
        painter = Painter(qt, window.document.theme)
        painter.smallest_text = SMALLEST_TEXT
        head = HeadPicture(np.eye(tokens), ["g"] * tokens, Camera(), None, range(0))
        head.paint_map(painter, QRectF(image.rect()), 0, 1, [])
    heights = sorted({y for text, y in rows if text == "g" or text.endswith("0")})[1:-1]
    assert len(heights) > 1 and np.diff(heights).min() >= SMALLEST_TEXT


@pytest.mark.parametrize(
    "text, moves, names",
    [
        ("not a and b", "SSSSRRR", ["… ∧ b", "a ∧ b", "¬(a ∧ b)"]),
        ("a or b", "SSRSR", ["a ∨ …", "b", "a ∨ b"]),
    ],
)
def test_a_tree_built_otherwise_is_named_as_a_textbook_would(text, moves, names):
    side = Built(bundled("tree-rnn").trace(text, "a"), 0, moves).side
    assert [side.name(node) for node in range(len(side))][-3:] == names


def test_a_copy_that_rewriting_made_lights_the_word_that_was_typed():
    side = bundled("tree-rnn").trace("a <-> b", "a").sides[0]
    drawn = Shape(side, own_operators=True).written
    copies = [step for step, token in enumerate(side.tokens) if token == "a"]
    assert [drawn.label(drawn.node_showing(step)) for step in copies] == ["a", "a"]


def test_the_header_warns_first_and_once_and_keeps_its_counts(window):
    window.type(" -> ".join(f"{name}{'x' * 30}" for name in "abcdefg"), "a")
    notes = window.header.notes.full_text
    assert notes.startswith("No answer: each of 6 models knows six") and notes.count("No ans") == 1
    assert window.header.readings[0].text().endswith("…  ·  12 operators once rewritten")
    window.type("a", "b")
    window.choose("precedence")
    assert window.header.about_model.text() == window.header.about_model.full_text
    window.menu("English")
    window.type("The film (a remake) is good.")
    assert "“(”" in window.header.readings[0].full_text
