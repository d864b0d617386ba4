"""A linguist types a minimal pair, asks why, and tests a file of pairs."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import engine
import explorer
from engine.data.syntaxgym import Judgement
from engine.pretrained.hub import HubSource, NeedsDownload
from explorer.draw.focus import Focus
from explorer.experiments.pairs import _from_difference
from explorer.lessons.lesson import Lesson, bundled_lessons
from explorer.views.why.pair import PairPicture, PairScene

PAIR = "the cat b the cat sat.", "the cat b the cat cat."


@pytest.fixture
def gpt2(window, pretrained):
    window.menu("English")
    assert not window.header.fields[1].isVisible()
    window.menu("Open Hugging Face model")
    window.reply(pretrained("gpt2").name)
    window.until(lambda: len(window.document.models) == 3)
    window.settle()
    return window.document.models[0]


def test_a_pair_is_typed_and_explained(window, gpt2, tmp_path):
    window.type(*PAIR)
    good, bad = gpt2.score(PAIR)
    why = window.go("Why")
    drawn = window.drawn()
    assert f"by {abs(bad.total - good.total):.2f} bits." in drawn[1]
    assert {f"{bits:.1f}" for bits in good.surprisal + bad.surprisal} <= set(drawn)
    assert ("prefers A" if good.total < bad.total else "prefers B") in window.drawn(
        window.header.verdict
    )

    window.click(why.canvas, window.find(why.canvas, action=("word", 0, 2)))
    window.fill(why.becomes.lineEdit(), "d")
    why.becomes.lineEdit().returnPressed.emit()
    window.settle()
    expected = engine.explain(gpt2.trace(*PAIR), change=("b", "d"))
    assert [row[-1] for row in why.table() if "b → d" in row[1]] == pytest.approx(
        expected.patching.effect.ravel()
    )
    window.press("Off")
    assert why.picture.heads == expected.heads()

    window.window.opener.save(tmp_path / "pair.treelens")
    window.type("the cat", "the cat")
    assert "the same" in why.why_empty
    window.window.opener.open(tmp_path / "pair.treelens")
    window.settle()
    assert window.document.texts == PAIR and why.picture

    window.document.show_side(1)
    for title in ("Attention", "Gradients"):
        assert window.go(title).side == 1 and window.tab.figure() and window.drawn()
    for title in ("Stack", "Batch", "Meanings"):  # these show the bundled model, which reads A
        assert window.go(title).trace.texts == PAIR[:1] and window.drawn()
    assert "reads only one input" in window.notes
    window.document.forget(gpt2.source)
    window.settle()
    assert window.document.texts == PAIR[:1] and not window.header.fields[1].isVisible()


def test_a_file_is_tested_and_a_failure_opens(window, gpt2, tmp_path):
    likelier, other = sorted(PAIR, key=lambda text: gpt2.score(text)[0].total)
    rows = ["good,bad,kind", f"{likelier},{other},<b>one", f"{other},{likelier},two", "a,a,two"]
    (tmp_path / "mine.csv").write_text("\n".join(rows))
    page = window.go("Results").pairs
    assert page.isVisible() and page.results.overall.n == 36
    window.press("File…")
    window.reply(tmp_path / "mine.csv")
    assert "line 4: the two sentences are the same" in window.dialog.text()
    window.press("Leave them out")
    page.group.setCurrentText("kind")
    page.group.activated.emit(1)
    assert {"<b>one", "100.0%", "two", "0.0%", "50.0%"} <= set(window.drawn(page.canvas))
    assert [row[:3] for row in window.tab.table()[1:3]] == [["<b>one", 1, 1], ["two", 1, 0]]
    window.click(page.canvas, window.find(page.canvas, action=("group", "<b>one")))
    assert page.failures.topLevelItemCount() == 0
    window.click(page.canvas, window.find(page.canvas, action=("group", "two")))
    window.click_row(page.failures, other)
    assert window.tab.title == "Why" and window.tab.trace.texts == (other, likelier)
    assert window.tab.picture.found.margin < 0
    window.go("Results")
    window.press("Runs")
    assert not page.isVisible() and window.window.pages.model_bar.model is not gpt2


def test_a_note_says_which_model_it_is_about(window, gpt2):
    window.type(*PAIR)
    assert f"{gpt2.name}: Method: left to right" in window.notes


def test_a_failure_is_listed_with_its_subject_and_its_difference():
    def listed(beginning):
        failure = Judgement(False, f"{beginning} runs.", f"{beginning} run.", -1)
        return _from_difference(failure, fits=lambda text: len(text) <= 60)

    assert listed("The cat that the dogs that the boy owns chase").startswith("The cat that")
    good, bad = listed("very " * 50 + "old dog").splitlines()
    assert good.startswith("… very") and bad.endswith("dog run.") and len(good) < 70


def test_a_crowded_pair_keeps_room_for_the_words_that_differ():
    trace = engine.load("shakespeare").trace("O " * 20 + "art", "O " * 20 + "are")
    scene = PairScene(PairPicture(engine.explain(trace), patches_heads=False), Focus())
    *others, last = scene._pitches(SimpleNamespace(width_of=lambda *_: 30), room=240)
    assert last == 40 and others == pytest.approx([10] * 20)


def test_no_answer_is_a_broken_character(pretrained):
    labels = pretrained("gpt2").model.labels
    assert "\ufffd" not in "".join(labels) and len(set(labels)) == len(labels)


@pytest.mark.skipif(sys.platform != "linux", reason="only there is it loaded beforehand")
def test_torch_s_library_is_loaded_before_the_import_that_holds_the_gil():
    code = (
        "import sys; from engine import backends; backends._load_torch_libraries(); "
        "assert 'libtorch_cpu' in open('/proc/self/maps').read() and 'torch' not in sys.modules; "
        "assert backends.import_torch().ones(2).sum() == 2"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_our_own_text_model_takes_a_pair_too(window):
    window.menu("Text")
    window.type("Thou art a fool", "Thou are a fool")
    window.go("Why")
    assert any(text.startswith("shakespeare prefers A") for text in window.drawn())
    assert window.go("Attention").picture
    window.go("Results")
    window.press("Minimal pairs")
    assert window.tab.pairs.results.overall.n == 36


@pytest.mark.parametrize("view", ["why", "attention", "gradients"])
@pytest.mark.parametrize(
    ("kind", "texts"),
    [("gpt2", ["a ❤ cat", "a ❤ sat"]), ("gpt2", ["a ❤"]), ("bert-pairs", ["a cat", "a dog"])],
)
def test_pictures_show_pieces_as_text(pretrained, qapp, tmp_path, view, kind, texts):
    figure = explorer.figure(pretrained(kind).model.trace(*texts), view)
    assert "Ġ" not in figure.save(tmp_path / "a.svg").read_text("utf-8") + str(figure.table())


def test_the_lesson_says_what_it_needs_before_it_asks(window, monkeypatch):
    def absent(source):
        raise NeedsDownload("it is not here")

    monkeypatch.setattr(HubSource, "folder", absent)
    window.menu("6  Does GPT-2")
    assert not window.dialog and "550 MB" in window.window.lessons.reader.text.text()
    window.press("Next")
    assert "Download it from Hugging Face?" in window.dialog.text()
    window.press("Cancel")


def test_the_lesson_covers_what_it_asks_about(window, monkeypatch, pretrained):
    folder = pretrained("gpt2").name.removeprefix("hf:")
    monkeypatch.setattr(HubSource, "folder", lambda source: Path(folder))
    window.menu("6  Does GPT-2")
    window.window.lessons.turn(2)
    window.until(lambda: window.tab.title == "Why" and window.tab.picture)
    assert "Hidden until you have answered." in window.drawn()
    assert not any("prefers" in text for text in window.drawn(window.header.verdict))


def test_what_the_lesson_says_of_gpt2_is_so():
    try:
        model = engine.load("hf:openai-community/gpt2", download=False)
    except NeedsDownload:
        pytest.skip("GPT-2 has not been downloaded")
    pages = {page.title: page for page in Lesson.load([*bundled_lessons().values()][5]).pages}

    def says(title, *texts):
        page = pages[title]
        words = page.text + (page.question.explanation if page.question else "")
        return all(text in words for text in texts)

    plain, attractor, garden = (
        engine.explain(model.trace(*pages[title].state.texts))
        for title in ("Surprisal", "An attractor", "A garden path")
    )
    assert says("An attractor", f"by {attractor.margin:.1f} bits", f"it was {plain.margin:.1f}")
    assert (attractor.patching.was, attractor.patching.becomes) == ("keys", "key")
    assert says("Where the number travels", f"carries {attractor.patching.effect[11, -1]:.0%}")
    layer, head, share = attractor.heads(patched=True)[0]
    assert says("Who carries it", f"Head {head + 1} of layer {layer + 1} brings {share:.0%}")
    assert [bits > 0 for _, bits in attractor.lens()[10:]] == [False, True, True]
    assert garden.rivals == ["fell"]
    assert says(
        "A garden path", f"{-garden.run.bits:.1f} bits", f"{-garden.patching.bits:.1f} with"
    )
    assert says("One pair proves little", f"{36 * model.evaluate()['accuracy']:.0f} of 36")
