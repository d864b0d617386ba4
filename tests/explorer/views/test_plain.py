"""What a student reads: whole words, and figures that are what they seem."""

import pytest
from PySide6.QtCore import Qt

from explorer.draw.painter import Painter
from explorer.lessons.lesson import TOUR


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
