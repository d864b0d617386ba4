"""Which model is on show, what it is called, and any other beside it."""

from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QRect

import engine
import explorer
from engine.analysis.distance import relative_distance
from engine.analysis.meanings import state_map
from explorer.app import placement
from explorer.state import titles
from explorer.state.document import NodeAddress
from explorer.state.stored import SavedState
from tests.support import bundled, close

DE_MORGAN = "not (a and b)", "not a or not b"


def on_show(window, tab):
    return window.go(tab).trace.model.name, window.window.pages.model_bar.notice.full_text


def test_models_are_grouped_by_what_they_are_told(window):
    groups = titles.grouped([*window.document.models, bundled("english"), bundled("listops")])
    told = [model.name for model in groups["Told the tree"]]
    assert told == ["worlds", "tree-rnn", "tree-lstm", "tree-gated", "listops"]
    assert len(groups["Not told the tree"]) == 6  # the one that parses English is among them
    names = [titles.short_name(bundled(name)) for name in ("tree-lstm", "scan-templates")]
    assert names == ["Tree LSTM", "Learned templates"]
    drawn = window.drawn(window.header.verdict)
    assert (
        drawn.index("TOLD THE TREE") < drawn.index("Tree LSTM") < drawn.index("NOT TOLD THE TREE")
    )
    assert ">" not in drawn


def test_the_model_stays_from_tab_to_tab(window):
    assert on_show(window, "Attention") == ("transformer", "This tab cannot show Possible worlds")
    assert on_show(window, "Why") == ("transformer", "")
    window.choose("tree-rnn")
    assert on_show(window, "Gradients") == ("tree-rnn", "")
    assert on_show(window, "Attention") == ("transformer", "This tab cannot show Tree RNN")
    assert on_show(window, "Why") == ("transformer", "")  # whoever chose it
    assert on_show(window, "Stack") == ("tree-rnn", "This tab cannot show Transformer")
    assert on_show(window, "Gradients") == ("tree-rnn", "")


def test_a_distance_is_in_units_of_the_usual_one():
    model = bundled("tree-rnn")
    a, b = model.vectors(DE_MORGAN)
    same = relative_distance(model.trace(*DE_MORGAN))
    usual = state_map(model, ("a", "b"), ()).spread  # of ten times as many inputs
    assert same == pytest.approx(np.linalg.norm(a - b) / usual, rel=0.05)
    assert same < 0.5 < relative_distance(model.trace("a and b", "not a or not b"))
    close(relative_distance(model.trace("a", "a")), 0)
    assert relative_distance(bundled("listops").trace("[MAX 1 2 ]")) is None


def test_a_tree_model_stands_beside_a_transformer(window, tmp_path):
    window.window.opener.restore(SavedState(texts=DE_MORGAN, beside="transformer", step=7), Path())
    window.choose("tree-lstm")
    tab = window.tab
    figures = [f"{relative_distance(trace):.2f}" for trace in tab.comparison.traces]
    assert {*figures, "Tree LSTM", "Transformer"} <= set(window.drawn())
    assert f"Transformer {figures[1]}" in tab.captions().verdict
    assert {row[0] for row in tab.table()} == {"of", "tree-lstm", "transformer"}
    assert [each.panel.name for each in window.window.presenter._slide(None)[0].panels] == [
        panel.name for panel in list(tab.canvas.painter.panels)[:2]
    ]

    window.window.opener.save(tmp_path / "two.treelens")
    menu = window.window.pages.model_bar.beside.menu()
    menu.aboutToShow.emit()
    window.menu("Swap left and right")
    tab = window.tab
    assert [trace.model.name for trace in tab.comparison.traces] == ["transformer", "tree-lstm"]
    window.click(tab.canvas, window.find(tab.canvas, is_typed=True, node=1))
    assert window.document.selected == NodeAddress(0, 1)
    window.window.opener.open(tmp_path / "two.treelens")
    window.settle()
    names = [trace.model.name for trace in window.tab.comparison.traces]
    assert names == ["tree-lstm", "transformer"]
    half = window.tab.comparison.other.picture
    head = f"LAYER {half.layer + 1}, HEAD {half.head + 1}"
    for title in ("Attention", "Gradients", "Stack"):  # the pair keeps its sides, and its head
        assert on_show(window, title)[1] == ""
        assert [trace.model.name for trace in window.tab.comparison.traces] == names
        assert title == "Gradients" or head in window.drawn()
    window.go("Attention").act("head", 5, 6)
    window.go("Stack")
    window.document.load([DE_MORGAN[0], "c or d"])
    window.settle()
    assert "LAYER 6, HEAD 7" in window.drawn()


@pytest.mark.parametrize("view", ["stack", "batch", "gradients"])
def test_a_figure_takes_any_model_beside_it(view, qapp, tmp_path):
    tree, transformer = (bundled(name).trace(*DE_MORGAN) for name in ("tree-rnn", "transformer"))
    figure = explorer.figure(tree, view, beside=transformer, step=2.5)
    picture = figure.save(tmp_path / "two.svg").read_text("utf-8")
    assert picture.count("1 = random inputs") == 2
    assert figure.table()[-1] == ["transformer", relative_distance(transformer)]
    assert f">{relative_distance(transformer):.2f}<" in picture


def test_the_window_and_its_frame_fit_the_screen(window):
    top = window.window
    screen = top.screen().availableGeometry()
    top.setGeometry(QRect(100, 100, 2400, 1300))
    for stored in (bytes(top.saveGeometry().data()).hex(), ""):
        placement.place(top, stored)
        window.settle()
        assert screen.contains(top.frameGeometry())


def test_a_run_on_ones_own_data_opens_on_a_row_of_it(window, tmp_path):
    rows = [f"(word{n} (very {mood})),{mood}" for n in range(20) for mood in ("good", "bad")]
    data = tmp_path / "moods.csv"
    data.write_text("\n".join(["text,label", *rows]))
    model = engine.train(model="tree-rnn", task="trees", data=data, steps=2)
    window.document.open_run(model.source)
    window.settle()
    assert "word" in window.document.texts[0] and "very" in window.document.texts[0]
