"""Reading, writing and printing lessons."""

import base64
import json
import re
import shutil

import pytest
from msgspec import structs

import engine
from engine.analysis.exercises import Attempt, Exercise, Setting, mark
from engine.analysis.solving import check_solvable
from engine.errors import InputError
from engine.runs.folder import Run
from explorer.draw.export import picture_bytes
from explorer.draw.painter import Painter, Panel
from explorer.lessons.lesson import TOUR, Lesson, Page, bundled_lessons
from explorer.lessons.open_lesson import OpenLesson
from explorer.state.stored import SavedState
from explorer.ui.canvas import VisiblePanel
from tests.driver import Key
from tests.support import CASES, CELL, ROOT, bundled

STORED = ROOT / "tests" / "stored"
SAMPLE = STORED / "lesson-format-1.lesson"


def reader(window):
    return window.window.lessons.reader


def editor(window):
    return window.window.lessons.editor


def open_file(window, path):
    window.window.opener.open(path)
    window.settle()


def build(window, moves):
    for move in moves:
        window.button("Shift" if move == "S" else "Reduce").click()
    window.settle()


def answer(window, question):
    """As the page's explanation would have a student do it."""
    if question.kind == "equivalent":
        window.fill(reader(window).entry, "not a and not b")
    elif question.kind == "output":
        window.fill(reader(window).entry, window.document.question.truth.lower())
    elif question.kind == "fool":
        window.type("(a or b) and ((c and a) or b)", "b")
    elif question.kind == "head":
        window.click(window.tab.canvas, window.find(window.tab.canvas, action=("head", 0, 0)))
        window.press("Switch head off")
    elif question.kind.endswith("tree"):
        build(window, "SSSRRSSRR" if question.kind == "true tree" else "SSSSRRR")
    else:
        pick = {"choice": question.right, "truth": 0, "prediction": 1}[question.kind]
        reader(window).options[pick].dot.click()
    window.press(reader(window).commit.text())


@pytest.mark.parametrize("title", [title for title in bundled_lessons() if "GPT-2" not in title])
def test_each_lesson_can_be_finished(window, title):
    window.window.pages.tabs["Stack"].playhead.speed = 100
    window.menu(title)
    lessons = window.window.lessons
    assert title.endswith(lessons.lesson.lesson.title)
    for page in lessons.lesson.pages:
        assert not window.dialog and (window.tab.figure() or page.state.tab == "Train")
        assert reader(window).text.text().split() == page.text.split()
        assert window.document.texts == page.state.texts
        assert not page.points_at or not lessons.ring.area().isNull()
        if page.question:
            assert not reader(window).explanation.isVisible()
            answer(window, page.question)
            assert reader(window).mark.text().startswith("✓")
            assert reader(window).explanation.text().split() == page.question.explanation.split()
        window.press(reader(window).next.text())
    right, asked, *_ = re.findall(r"\d+", window.dialog.text())
    assert window.dialog.text().count("✓  Page") == int(asked)
    assert right == asked and int(asked) >= 3
    window.press("Close the lesson")
    bundled_ones = 9 if window.document.task.name == "logic" else 0  # the lesson's own have gone
    assert not lessons.panel.isVisible() and len(window.document.models) == bundled_ones


def test_the_answer_stays_hidden_until_the_student_commits(window):
    window.menu("2  Meaning")
    window.press("Next")
    assert window.drawn(window.header.verdict) == ["?", "Hidden until you have answered."]
    for title in ("Attention", "Gradients", "Why", "Meanings"):
        window.go(title)
        assert not any("equivalent" in text for text in window.drawn())
    verdict = VisiblePanel(Panel("verdict"), window.header.verdict)
    assert b"equivalent" not in picture_bytes(window.window.presenter.drawing(verdict), ".svg")
    window.press("Check (one try)")
    assert reader(window).mark.text() == "Choose an answer first."
    reader(window).options[6].dot.click()
    window.type("a")
    window.press("Check (one try)")
    assert "Reset brings it back" in reader(window).mark.text() and window.document.hides_answers
    window.press("Reset view")
    reader(window).options[6].dot.click()
    window.press("Check (one try)")
    assert reader(window).mark.text() == "✗ No. The answer is: equivalent."
    assert "equivalent" in window.drawn(window.header.verdict)
    window.press("Back")
    window.press("Next")
    assert not reader(window).commit.isVisible() and not window.document.hides_answers


@pytest.mark.parametrize("change", [{"edits": (engine.Ablate(0, 0),)}, {"step": 1}])
def test_a_prediction_is_not_marked_beside_a_changed_model(change):
    setting = Setting(bundled("transformer").trace("a", "a"), 0)
    attempt = Attempt(picked=0, texts=("a", "a"), **change)
    assert mark(Exercise("truth", "?"), setting, attempt).is_right
    with pytest.raises(InputError, match="transformer as the page has it"):
        mark(Exercise("prediction", "?"), setting, attempt)


def test_an_equivalent_may_eliminate_an_arrow_but_not_just_respell_it():
    setting = Setting(bundled("tree-rnn").trace("(p -> q) and p", "q"), 0)
    for typed, is_right in (("(not p or q) and p", True), ("((p implies q) & (p))", False)):
        assert mark(Exercise("equivalent", "?"), setting, Attempt(typed=typed)).is_right == is_right


def test_a_question_about_a_head_needs_a_head_that_matters():
    question = Exercise("head", "?")
    model = bundled("transformer")
    check_solvable(question, Setting(model.trace("not (a or b) and (c or d)", "not a"), 0))
    with pytest.raises(InputError, match="whichever one head is off"):
        check_solvable(question, Setting(model.trace("(p -> q) and p", "q"), 0))


def test_a_wrong_try_may_be_followed_by_another_or_by_the_answer(window):
    window.menu("1  Shift")
    lesson = window.window.lessons.lesson
    lesson.index = 4
    lesson.change_page(state=structs.replace(lesson.page.state, moves=None, step=9))
    window.press("Reset view")
    assert window.tab.moves == ""  # though the page was made without By hand
    window.press("Check")
    assert reader(window).mark.isVisible() and reader(window).mark.text().startswith("Go on")
    build(window, "SSRSRSRSR")
    assert not reader(window).mark.isVisible()
    window.press("Check")
    assert reader(window).mark.text().startswith("✗") and not reader(window).explanation.text()
    window.press("Reset view")
    assert window.tab.moves == ""
    window.press("Show the answer")
    assert reader(window).explanation.text().startswith("Shift three times")


def test_the_tour_can_be_skipped_and_gives_the_window_back(window):
    window.type("a -> b", "b")
    window.window.lessons.open(TOUR)
    window.settle()
    window.press("Next")
    assert "✗" in window.drawn(window.header.verdict)
    window.press("Skip")
    assert window.document.texts == ("a -> b", "b") and not window.window.lessons.ring.isVisible()


def test_a_lecturer_writes_a_lesson_that_carries_a_model_and_no_path(window, tmp_path, cli):
    data = shutil.copy(CASES / "files" / "clean.tsv", tmp_path / "secret-rows.tsv")
    model = engine.train(model="tree-rnn", data=data, steps=4, out=tmp_path / "mine", width=8)
    open_file(window, model.run.path)
    verdict = window.tab.trace.verdict
    window.menu("Add this view")
    window.fill(editor(window).title, "<b>Mine</b> & yours")
    editor(window).text.setPlainText("<img src='http://localhost/x'> a <-> b")
    window.go("Results")
    window.press("Add this view as a page")
    window.go("Attention")
    window.press("Add this view as a page")
    window.press("Add question…")
    window.dialog.prompt.setPlainText("Well?")
    window.press("Keep")
    assert "from 2 to 10 answers" in window.dialog.problem.text()
    window.dialog.kind.setCurrentText("Find an input that fools the model")
    window.press("Keep")
    window.press("↑")
    window.press("↑")
    editor(window).list.setCurrentRow(1)
    window.settle()
    assert [model.name for model in window.document.models].count("mine") == 1
    window.press("Save")
    window.reply(tmp_path / "week 1")
    window.close()

    file = tmp_path / "week 1.lesson"
    text = file.read_text("utf-8")
    assert tmp_path.name not in text and "secret" not in text
    shutil.rmtree(model.run.path)
    window.open(file)
    assert (window.tab.title, reader(window).prompt.text()) == ("Attention", "Well?")
    window.press("Next")
    assert reader(window).title.text() == "<b>Mine</b> & yours"
    assert window.tab.trace.model.name == "mine"
    assert window.tab.trace.verdict.probabilities == verdict.probabilities
    window.press("Next")
    assert window.tab.title == "Results" and not window.dialog
    folder = window.window.lessons.lesson.folder
    window.press("Close")
    assert not folder.exists()
    cli("render", "lesson", file, "-o", tmp_path / "week.pdf")
    assert pages_in(tmp_path / "week.pdf") == 3


def pages_in(pdf):
    return len(re.findall(rb"/Type /Page\s", pdf.read_bytes()))


def test_unsaved_work_is_never_lost_without_a_question(window, tmp_path):
    window.menu("Add this view")
    lessons = window.window.lessons
    mine = lessons.lesson
    for leave in (
        window.window.close,
        lessons.close,
        lessons.start_new,
        lambda: lessons.open(TOUR),
    ):
        leave()
        window.settle()
        assert "unsaved" in window.dialog.text()
        window.press("Cancel")
        assert lessons.lesson is mine and window.window.isVisible()
    window.press("Delete")
    window.press("Cancel")
    lessons.close()
    window.press("Save it")
    window.dialog.reject()
    editor(window).text.setPlainText("x" * 5001)
    lessons.close()
    window.press("Save it")
    assert "page 1: its text has 5,001" in window.dialog.text() and lessons.lesson is mine
    window.press("OK")
    editor(window).text.setPlainText("short")
    lessons.close()
    window.press("Save it")
    window.reply(tmp_path / "kept")
    assert lessons.lesson is None and Lesson.load(tmp_path / "kept.lesson").pages[0].text == "short"


def test_a_changed_tour_is_not_replaced_by_a_new_lesson(window):
    window.menu("Take the tour")
    window.menu("Edit this lesson")
    editor(window).text.setPlainText("Mine")
    window.press("Try it")
    window.menu("Add this view")
    assert [page.text for page in window.window.lessons.lesson.pages][:2] == ["Mine", ""]


def test_nothing_of_one_page_reaches_the_next(window):
    lessons = window.window.lessons
    window.menu("5  A model")
    lessons.turn(4)
    window.settle()
    player = window.window.pages.model_bar.checkpoints
    player.play.click()
    window.header.suggestions.find_button.click()
    window.press("Back")
    assert not player.is_playing and window.tab.trace.model.step == 246
    assert window.document.texts == lessons.lesson.page.state.texts

    window.go("Meanings").weights.buttons[1].click()
    window.go("Attention")
    window.press("Lines")
    window.press("Reset view")
    assert (window.go("Meanings").weights.index, window.go("Attention").form.index) == (0, 0)
    window.press("Lines")
    window.menu("Add this view")
    assert lessons.lesson.page.state.form == "Lines"


def test_carried_runs_keep_their_own_curves_whatever_their_names(window, tmp_path):
    for name in ("lstm", "other"):
        data = shutil.copy(CASES / "files" / "clean.tsv", tmp_path / f"{name}.tsv")
        out = tmp_path / "runs" / name
        engine.train(model="tree-rnn", data=data, label_column="1", steps=2, out=out, width=8)
    open_file(window, tmp_path / "runs")
    mine = [run for run in window.window.runs.entries if not run.is_bundled]
    for runs in ([Run.find("lstm")], mine):
        window.tab.table_of_runs.choose(runs)
        window.menu("Add this view")
    assert "will hold a copy of" in window.notes
    window.press("Try it")
    assert len(window.tab.chart.curves) == 2 and not set(window.tab.chosen_runs) & set(mine)
    window.press("Back")
    assert window.tab.chosen_runs == [Run.find("lstm")]


def test_a_page_on_the_train_tab_keeps_its_curves(window, tmp_path, cli, monkeypatch):
    data = shutil.copy(CASES / "files" / "clean.tsv", tmp_path / "secret-rows.tsv")
    run = engine.train(model="tree-rnn", data=data, steps=20, width=8).run
    monitor = window.go("Train").monitor
    window.until(lambda: len(monitor.validations))
    curves = monitor.losses.tolist(), monitor.validations.tolist()
    window.menu("Add this view")
    file = tmp_path / "curves.lesson"
    window.window.lessons.lesson.save(file)
    assert "secret" not in file.read_text("utf-8")
    shutil.rmtree(run.path)
    engine.train(model="lstm", data=data, steps=2, width=8)  # the student's own
    open_file(window, file)
    window.until(lambda: monitor.entry and monitor.entry.run.is_carried and len(monitor.losses))
    assert (monitor.losses.tolist(), monitor.validations.tolist()) == curves and all(curves)
    assert not window.tab.resume.isEnabled()
    texts = []
    monkeypatch.setattr(Painter, "text", lambda painter, area, text, *_, **__: texts.append(text))
    cli("render", "lesson", file, "-o", tmp_path / "curves.pdf")
    assert "LOSS" in texts and any("step 20 of 20" in text for text in texts)


def test_a_long_page_flows_onto_more_sheets_at_the_same_size(cli, qapp, tmp_path, monkeypatch):
    words = [f"w{number}" for number in range(60)]
    Lesson("L", (Page(SavedState(texts=("a", "b")), "T", "\n".join(words)),)).save(tmp_path / "a")
    drawn = {}

    def record(painter, area, text, colour=None, size=13, *_, **__):
        drawn[text] = size * painter.qt.transform().m11(), area.bottom()

    monkeypatch.setattr(Painter, "text", record)
    cli("render", "lesson", tmp_path / "a", "-o", tmp_path / "a.pdf")
    assert pages_in(tmp_path / "a.pdf") == 3 and "1 of 1, continued" in drawn
    assert all(drawn[word][0] == drawn["A:  a"][0] and drawn[word][1] < 870 for word in words)


def test_a_model_with_code_cannot_be_a_page(window):
    model = engine.load(STORED / "run-format-1-scalar-cell", code=CASES / "scalar_cell.py")
    window.window.opener.open_trace(model.trace("a", "b"))
    window.settle()
    window.menu("Add this view")
    assert "needs code" in window.dialog.text() and not window.window.lessons.lesson.pages


def test_a_lesson_of_format_1_opens_whole(window):
    open_file(window, SAMPLE)
    assert (reader(window).title.text(), window.tab.moves) == ("By hand", "SSR")
    assert (window.tab.trace.model.name, window.tab.trace.model.step) == ("run-format-1", 1)
    window.press("Next")
    assert window.tab.title == "Attention" and window.document.hides_answers


def first_state(lesson):
    return lesson["pages"][0]["state"]


def carried(lesson):
    return lesson["models"]["run-format-1"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: x.update(format=4), "newer"),
        (lambda x: x.update(pages=[]), "from 1 to 200 pages"),
        (lambda x: x.update(pages=x["pages"] * 101), "not 202"),
        (lambda x: x["pages"][0].update(text=5), "text"),
        (lambda x: x["pages"][1]["question"].update(kind="python"), "page 2: there is no kind"),
        (lambda x: first_state(x).update(texts=["a" * 200_001]), "an input has 200,001"),
        (lambda x: first_state(x).update(curves=["lstm"] * 50), "too many models"),
        (lambda x: first_state(x)["models"][0].update(checkpoint=7), "no step 7"),
        (lambda x: first_state(x).update(task="arithmetic"), "runs none"),
        (lambda x: first_state(x).update(models=[{"name": str(STORED)}]), "neither bundled"),
        (lambda x: first_state(x).update(beside="hf:../folder"), "neither bundled"),
        (lambda x: x["models"].update({"../out": carried(x)}), "cannot be a model's name"),
        (lambda x: carried(x)["config"].update(cell=CELL.name), "runs no code"),
        (lambda x: carried(x)["config"]["settings"].update(width=4000), "run-format-1"),
        (lambda x: x["models"].update(other=carried(x) | {"weights": {}}), "no weights"),
        (lambda x: carried(x).update(weights={"1": "?"}), "base64"),
        (lambda x: carried(x).update(weights={"1": base64.b64encode(b"x").decode()}), "damaged"),
    ],
)
def test_a_damaged_lesson_is_refused_with_its_cause(spoil, cause, tmp_path):
    content = json.loads(SAMPLE.read_text("utf-8"))
    spoil(content)
    (tmp_path / "bad.lesson").write_text(json.dumps(content))
    with pytest.raises(InputError, match=cause) as refusal:
        OpenLesson.read(tmp_path / "bad.lesson")
    assert "bad.lesson" in str(refusal.value) and "treelens-lesson" not in str(refusal.value)


def test_an_oversized_lesson_changes_nothing(window, tmp_path):
    with (tmp_path / "huge.lesson").open("wb") as file:
        file.truncate(10**8 + 1)
    window.menu("1  Shift")
    open_file(window, tmp_path / "huge.lesson")
    assert "100 MB" in window.dialog.text() and len(window.window.lessons.lesson.pages) == 9


def test_a_lesson_fetches_nothing_and_reads_no_data_that_it_names(window, tmp_path):
    content = json.loads(SAMPLE.read_text("utf-8"))
    carried(content)["config"]["data"] = str(CASES / "files" / "clean.tsv")
    content["pages"][1] = {"state": {"task": "english", "models": [{"name": "hf:no/such-model"}]}}
    (tmp_path / "a.lesson").write_text(json.dumps(content))
    open_file(window, tmp_path / "a.lesson")
    assert window.tab.trace.model.training_data is None
    window.press("Next")
    assert "not on this computer" in window.dialog.text()
    assert [each.text() for each in window.dialog.buttons()] == ["OK"]


def test_a_clicker_plays_a_page_out_and_then_turns_it(window):
    window.menu("1  Shift")
    lesson = window.window.lessons.lesson
    window.key(Key.Key_PageDown)
    assert (lesson.index, window.tab.playhead.position) == (0, 8)
    window.key(Key.Key_PageDown)
    assert (lesson.index, window.tab.playhead.position) == (1, 0)
    window.window.presenter.present(None)
    assert "STACK" in window.drawn(window.window.presenter.projector)  # the ringed panel
    window.window.presenter.leave()
    window.key(Key.Key_PageUp)
    assert lesson.index == 0


def test_a_presented_lesson_asks_and_then_gives_the_answer(window):
    window.menu("3  Attention")
    lesson = window.window.lessons.lesson
    lesson.index = 3
    lesson.change_page(question=Exercise("prediction", "What will the model say?", "It still is."))
    window.press("Reset view")
    window.window.presenter.present(None)
    window.settle()
    stage = window.window.presenter.projector
    for start in ("What will the model say", "(b)\xa0A entails B. It still", "Switch off one head"):
        assert window.drawn(stage)[0].startswith(start)
        assert window.document.hides_answers == start.startswith("What")
        window.bot.keyClick(stage, Key.Key_PageDown)
        window.settle()
    lessons = window.window.lessons
    lessons.turn(3 - lessons.lesson.index)
    window.settle()
    window.press("Reset view")
    assert re.search(r"\n\(a\)\sequivalent +\(b\)\sA entails B", stage.headline)
    assert window.document.hides_answers
    answer(window, lessons.lesson.page.question)
    assert reader(window).mark.text().startswith("✓") and lessons.lesson.score[0] == 0
    lessons.end()


def test_render_draws_a_page_for_each_page(cli, qapp, tmp_path, monkeypatch):
    pdf = tmp_path / "lesson.pdf"
    texts = []
    monkeypatch.setattr(Painter, "text", lambda painter, area, text, *_, **__: texts.append(text))
    cli("render", "lesson", SAMPLE, "-o", pdf)
    assert pages_in(pdf) == 2 and {"Go on.", "YOUR TREE", "LAYER 2, HEAD 3"} <= set(texts)
    assert texts.count("True answer") == 1 and not re.search("It is right|●", "".join(texts))
    texts.clear()
    cli("render", "lesson", SAMPLE, "-o", pdf, "--answers")
    assert texts.count("True answer") == 2 and "●  B entails A" in texts
    assert "An answer:  S S R S S R R" in texts and "It is right" in "".join(texts)
    SavedState(texts=("p -> q", "q")).save(tmp_path / "arrow.treelens")
    cli("render", "lesson", tmp_path / "arrow.treelens", "-o", pdf)
    assert "A is rewritten as" in "".join(texts)
    cli("render", "lesson", STORED / "document-format-1.treelens", "-o", pdf)
    assert pages_in(pdf) == 1
    assert ".pdf" in cli("render", "lesson", SAMPLE, "-o", tmp_path / "a.png", code=2)


def test_the_window_exports_a_lesson_that_is_not_saved_yet(window, tmp_path):
    window.choose("learned-stack")
    window.menu("Add this view")
    window.menu("Export it as PDF")
    window.reply(tmp_path / "draft")
    assert pages_in(tmp_path / "draft.pdf") == 1


def test_a_page_does_not_name_a_model_that_stood_beside_and_has_gone(window, tmp_path):
    run = Run(STORED / "run-format-1")
    open_file(window, run.path)
    window.choose("worlds")
    window.document.show_beside(run)
    window.document.forget(run)  # as Rename and Delete do
    window.menu("Add this view")
    window.window.lessons.lesson.save(tmp_path / "saved.lesson")
    assert Lesson.load(tmp_path / "saved.lesson").pages[0].model_names == ["worlds"]
