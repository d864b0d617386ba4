"""A lecture, offline."""

from PIL import Image

from tests.driver import Key


def test_a_lecture(window, tmp_path):
    window.menu("Four shifts")
    window.menu("Projector text")
    assert window.window.size().toTuple() == (1280, 720)
    window.tab.player.speed.setValue(10)
    window.key(Key.Key_Home)
    window.key(Key.Key_Right, times=3)
    assert window.tab.scene().stack == [2]
    window.menu("Animation as GIF")
    window.reply(tmp_path / "stack")
    with Image.open(tmp_path / "stack.gif") as gif:
        assert gif.n_frames > 7 * 4

    window.go("Batch")
    window.press("Add")
    assert len(window.tab.picture.trace.trees) == 5

    window.go("Attention")
    first = window.tab.table()
    window.key(Key.Key_Right)
    assert window.tab.table() != first

    document = window.document
    window.header.suggestions.rng.seed(0)
    while all(v.prediction == document.question.truth for v in document.verdicts.values()):
        assert document.question.size < 500
        window.menu("Random, a size larger")
    assert "✗" in window.drawn(window.header.verdict)
    window.menu("Picture as PDF")
    window.reply(tmp_path / "attention")
    assert (tmp_path / "attention.pdf").read_bytes().startswith(b"%PDF")

    window.go("Stack")
    window.choose("tree-gated")
    window.key(Key.Key_Home)
    window.key(Key.Key_Right, times=2)
    texts, shown = document.texts, window.drawn()
    window.menu("Save document")
    window.reply(tmp_path / "lecture")
    window.menu("A first look")
    window.close()
    window.open(tmp_path / "lecture.treelens")
    assert window.document.texts == texts
    assert window.drawn() == shown
    assert window.tab.picture.trace.model.run.name == "tree-gated"
