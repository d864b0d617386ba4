"""Keeping answers, handing them in and marking them; and questions that have no answer."""

import csv
import itertools
import json
import shutil
import threading

import numpy as np
import pytest
from msgspec import structs

from engine.analysis import connectives
from engine.analysis.exercises import Attempt, Exercise, Setting, mark
from engine.analysis.solving import check_solvable, solution
from engine.errors import InputError
from engine.tasks import get_task
from explorer.lessons.answers import Answer, AnswerSheet
from explorer.lessons.handout import handout_bytes
from explorer.lessons.lesson import Lesson, Page
from explorer.lessons.marks import mark_folder
from explorer.lessons.open_lesson import OpenLesson
from explorer.lessons.progress import Progress
from explorer.state.stored import Preferences, SavedModel, SavedState
from tests.support import ROOT, bundled

STORED = ROOT / "tests" / "stored"


def page(title, question, texts=("not (a or b)", "a"), model="tree-rnn"):
    return Page(SavedState(texts=texts, models=(SavedModel(model),)), title, "", question)


PICK = page("Pick", Exercise("choice", "Which?", options=("this", "that"), right=1))
NAND = page("Nand", Exercise("equivalent", "Again?", "So.", only=("nand", "not")))
HEAD = page("Head", Exercise("head", "?"), ("not (a or b) and (c or d)", "not a"), "transformer")
FOOL = page("Fool", Exercise("fool", "?"), model="lstm")
TREE = page("Tree", Exercise("true tree", "?"))
WEEK = Lesson("Week 1", (PICK, NAND, HEAD, FOOL, TREE))


def table(file):
    assert file.read_bytes().startswith(b"\xef\xbb\xbf")  # or Excel garbles names
    headings, *rows = csv.reader(file.read_text("utf-8-sig").splitlines())
    return headings, {row[1]: [row[0], *row[2:]] for row in rows}


def test_a_student_answers_over_two_days_and_the_lecturer_marks_it(window, tmp_path):
    file, folder = tmp_path / "week.lesson", tmp_path / "class"
    folder.mkdir()
    WEEK.save(file)
    window.window.lessons.open(file)
    window.settle()
    reader = window.window.lessons.reader
    for picked in (0, 1):  # the second try, after Reset, does not count
        reader.options[picked].dot.click()
        window.press("Check (one try)")
        window.press("Reset view")
    window.press("Next")
    assert reader.restriction.text() == "You may use only: ¬\xa0(not), ↑\xa0(nand)."
    window.fill(reader.entry, "not a and not b")
    window.press("Check")
    assert reader.mark.text().endswith("does not allow ∧\xa0(and).")
    window.fill(reader.entry, "not (not a nand not b)")
    window.press("Check")
    after_crash = OpenLesson.read(file)
    after_crash.progress.restore(after_crash.lesson, after_crash.folder)
    assert list(after_crash.outcomes.values()) == [False, True, None, None, None]

    window.close()
    window.open(file)
    lessons = window.window.lessons
    assert lessons.reader.mark.text() == "✗ No. The answer is: that."
    assert "Your earlier answers are back" in window.notes
    window.press("Hand in…")
    window.reply(" ")
    window.reply("李 Ångström")
    window.reply(folder / "mine")
    window.press("OK")
    assert "right" not in (folder / "mine.answers").read_text("utf-8")

    window.menu("Start this lesson afresh")
    window.press("Erase my answers")
    assert lessons.reader.commit.isVisible() and not AnswerSheet.kept_for("Week 1").answers
    window.menu("Mark a folder")
    window.reply(folder)
    window.reply(tmp_path / "marks")
    assert window.dialog.text().startswith("Marked 1 file.")
    _, rows = table(tmp_path / "marks.csv")
    typed = ["not (not a nand not b)", ""]
    assert rows == {"mine.answers": ["李 Ångström", "1", "5", "0", "1", "", "", "", "", *typed]}


def test_an_answer_stays_with_its_own_question():
    def outcomes(*pages, title="Week 1"):
        lesson = OpenLesson(Lesson(title, pages))
        lesson.progress.restore(lesson.lesson, lesson.folder)
        return list(lesson.outcomes.values())

    def changed(**fields):
        return structs.replace(PICK, question=structs.replace(PICK.question, **fields))

    AnswerSheet("Week 1", "", (structs.replace(Answer.blank(PICK), picked=1),)).keep()
    assert outcomes(NAND, PICK) == [None, True]
    assert outcomes(changed(right=0)) == [False]  # the author has corrected the key
    assert outcomes(PICK, title="Week 2") == [None]
    assert outcomes(changed(prompt="Which one?")) == [True]
    assert outcomes(changed(options=("this", "That."))) == [True]
    assert outcomes(changed(options=("that", "this"), right=0)) == [True]  # the pick moves along
    assert outcomes(changed(prompt="Which not?"), PICK) == [None, True]
    assert outcomes(changed(prompt="Which?!"), changed(prompt="Which not?")) == [None, None]
    others = changed(options=("other", "this")), changed(prompt="Who?", options=("I", "you"))
    others += (page("Pick", PICK.question, ("a", "b")),)
    assert outcomes(*others) == [None] * 3
    Progress().erase(Lesson("Week 1", others))  # another lesson with that title
    assert outcomes(PICK) == [True]


def test_correcting_wording_and_layout_loses_no_mark(tmp_path):
    def corrected(page):
        state = structs.replace(page.state, step=3, tab="Why", binary=True)
        question = structs.replace(page.question, prompt=f"Now: {page.question.prompt}")
        return Page(state, "New title", "New text", question)

    (folder := tmp_path / "class").mkdir()
    shutil.copy(STORED / "answers-format-1.answers", folder)
    lesson = OpenLesson(Lesson("Week 1", tuple(map(corrected, WEEK.pages))))
    (row,) = mark_folder(lesson, folder, tmp_path / "marks.csv").rows
    assert row.marks == [1] * 5 and "worded otherwise on page: 1, 2, 3, 4, 5" in row.notes[0]


def test_an_answer_that_was_shown_earns_no_mark_even_after_a_restart(window, tmp_path):
    WEEK.save(tmp_path / "week.lesson")
    lessons = window.window.lessons
    lessons.open(tmp_path / "week.lesson")
    window.settle()
    assert lessons.reveal()
    lessons.open(tmp_path / "week.lesson")
    window.settle()
    lessons.reader.options[1].dot.click()
    window.press("Check (one try)")
    said = lessons.reader.mark.text()
    assert said == "✓ Right. This is not handed in, since the answer had been shown."
    assert lessons.lesson.progress.sheet(WEEK).answers[0].is_blank


def test_an_answer_is_kept_beside_a_draft_whose_own_is_not(window, tmp_path):
    WEEK.save(tmp_path / "week.lesson")
    lessons = window.window.lessons
    lessons.open(tmp_path / "week.lesson")
    window.settle()
    lessons.lesson.add_page(page("Draft", Exercise("choice", "New?", options=("x", "y"))))
    for turn in (0, -1):
        lessons.turn(turn)
        window.settle()
        lessons.reader.options[1].dot.click()
        window.press("Check (one try)")
    (kept,) = AnswerSheet.kept_for("Week 1").answers
    assert (kept.prompt, kept.picked) == ("Which?", 1)
    lessons.end()


def test_no_picture_gives_the_true_tree_away(window, tmp_path):
    asking = structs.replace(
        TREE, state=structs.replace(TREE.state, texts=("a -> b", "a"), moves="")
    )
    Lesson("Trees", (asking,)).save(tmp_path / "tree.lesson")
    window.window.lessons.open(tmp_path / "tree.lesson")
    window.settle()
    assert window.tab.picture is not None and "rewritten" not in window.notes
    window.press("By hand")
    for title in ("Stack", "Batch", "Gradients", "Attention", "Why"):
        window.go(title)
        assert window.tab.figure() is None and "give the tree away" in window.tab.why_empty
    window.window.lessons.reveal()
    window.settle()
    assert window.tab.picture is not None


def test_the_window_waits_for_a_table_of_marks(window, tmp_path, monkeypatch):
    may_mark = threading.Event()
    monkeypatch.setattr(
        "explorer.lessons.handing_in.mark_folder",
        lambda *arguments: may_mark.wait(60) and mark_folder(*arguments),
    )
    shutil.copy(STORED / "answers-format-1.answers", tmp_path)
    Lesson("Week 1", (PICK,)).save(tmp_path / "week.lesson")
    window.window.lessons.open(tmp_path / "week.lesson")
    window.settle()
    window.menu("Mark a folder")
    window.reply(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(window, "settle", lambda: None)
        window.reply(tmp_path / "marks")
        window.window.close()
        assert window.dialog.text() == "marks.csv is still being written."
        window.press("Close when it is done")
    with window.bot.waitSignal(window.window.closed, timeout=120_000):  # it then deletes itself
        may_mark.set()
    assert table(tmp_path / "marks.csv")[1]["answers-format-1.answers"][:3] == ["Ada", "1", "1"]


def test_answers_from_a_newer_release_are_left_alone(window, home):
    AnswerSheet("Shift and reduce", "", ()).keep()
    (file,) = (home / "answers").iterdir()
    file.write_text('{"format": 2}')
    window.menu("1  Shift")
    assert "cannot be saved" in window.dialog.text() and "newer" in window.dialog.text()
    window.press("OK")
    window.window.lessons.turn(3)
    window.window.lessons.reader.options[1].dot.click()
    window.press("Check (one try)")
    assert window.window.lessons.lesson.score[0] == 1 and file.read_text() == '{"format": 2}'


def test_every_file_of_a_download_gets_a_row(cli, tmp_path):
    WEEK.save(tmp_path / "week.lesson")
    folder = tmp_path / "download"
    for name in ("Ada_1_file", "Nobody_2_file", "__MACOSX"):
        (folder / name).mkdir(parents=True)
    stored = shutil.copy(STORED / "answers-format-1.answers", folder / "Ada_1_file" / "a.answers")
    good = json.loads(stored.read_bytes())

    def hand_in(file, student, answers=good["answers"], encoding="utf-8", **fields):
        content = good | {"student": student, "answers": answers} | fields
        (folder / file).write_text(json.dumps(content), encoding)

    wrong = {"picked": 7}, {"typed": "a +"}, {"head": [99, 0]}, {"texts": ["a"]}, {"moves": "RR"}
    hand_in(
        "wrong.answers", "=1+1;=2", [a | b for a, b in zip(good["answers"], wrong, strict=True)]
    )
    hand_in("@renamed.txt", "ADA ", encoding="utf-16")
    hand_in("older.answers", "Old", good["answers"][1:])
    hand_in("other.answers", "Lost", [{"question": "0"}], lesson="Week 2")
    hand_in("twice.answers", "Twice", good["answers"] * 2)
    hand_in("claims.answers", "Sly", [good["answers"][0] | {"is_right": True}])
    (folder / "cut.answers").write_bytes(stored.read_bytes()[:90])
    for name in ("essay.pdf", "all.zip", ".DS_Store", "__MACOSX/._a.answers"):
        (folder / name).write_bytes(b"PK")

    for _ in range(2):  # the table itself is no stray
        printed = cli("mark", tmp_path / "week.lesson", folder, "-o", folder / "marks.csv")
    assert "Marked 4 files. 7 more could not be marked" in printed and "2 system files" in printed
    headings, rows = table(folder / "marks.csv")
    assert headings[:5] == ["Student", "File", "Right", "Out of", "Page 1: Pick"]
    unmarked = [""] * 7
    expected = {
        "Ada_1_file/a.answers": (["Ada", *"5511111"], "same name is on @renamed.txt"),
        "'@renamed.txt": (["ADA", *"5511111"], "same name is on Ada_1_file/a.answers"),
        "wrong.answers": (["'=1+1;'=2", *"0500000"], "Page 3 has an answer that Treelens refuses"),
        "older.answers": (["Old", *"44", "other version", *"1111"], "another version"),
        "other.answers": (["Lost", *unmarked], "the lesson 'Week 2'"),
        "twice.answers": (["", *unmarked], "one question twice"),
        "claims.answers": (["", *unmarked], "damaged"),
        "cut.answers": (["", *unmarked], "damaged"),
        "essay.pdf": (["", *unmarked], "not a file of answers"),
        "all.zip": (["", *unmarked], "unpack it"),
        "Nobody_2_file": (["", *unmarked], "an empty folder"),
    }
    assert {file: row[:-3] for file, row in rows.items()} == {f: e[0] for f, e in expected.items()}
    assert all(note in rows[file][-3] for file, (_, note) in expected.items())

    (tmp_path / "link.csv").hardlink_to(stored)
    assert "would overwrite" in cli("mark", "1", folder, "-o", tmp_path / "link.csv", code=2)


TRUTH = {
    "not": lambda a, b: ~a, "and": lambda a, b: a & b, "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b, "nand": lambda a, b: ~(a & b), "nor": lambda a, b: ~(a | b),
    "implies": lambda a, b: ~a | b, "implied": lambda a, b: a | ~b, "iff": lambda a, b: ~(a ^ b),
    "true": lambda a, b: a | ~a, "false": lambda a, b: a & ~a,
}  # fmt: skip


def reachable(allowed):
    """Every table of three variables that the connectives can make, by trying them all."""
    tables, before = np.array([0xAA, 0xCC, 0xF0], np.uint8), 0
    while len(tables) > before:
        made = [TRUTH[name](tables[:, None], tables).ravel() for name in allowed]
        tables, before = np.unique(np.concatenate([tables, *made])), len(tables)
    return set(tables.tolist())


def test_what_connectives_can_write_is_decided_as_a_search_of_all_formulas_would():
    tables = [np.array([bits >> row % 8 & 1 for row in range(64)], bool) for bits in range(256)]
    for allowed in [*zip(TRUTH), *itertools.combinations(["not", "and", "or", "xor", "true"], 2)]:
        decided = {n for n, each in enumerate(tables) if not connectives.obstacle(each, allowed)}
        assert decided == reachable(allowed), allowed


def test_a_search_that_finds_no_answer_says_so_and_lets_the_author_decide(window, monkeypatch):
    monkeypatch.setattr("engine.analysis.solving._TREES_TRIED", 0)
    window.menu("Add this view")
    window.press("Add question…")
    window.dialog.prompt.setPlainText("Well?")
    window.dialog.kind.setCurrentText("Build a tree that changes the answer")
    window.press("Keep")
    assert "another tree may" in window.dialog.problem.text()
    window.press("Keep")
    assert window.window.lessons.lesson.page.question.kind == "wrong tree"


def test_an_author_is_told_of_a_question_with_no_answer():
    def check(kind, *texts, **fields):
        return check_solvable(Exercise(kind, "?", **fields), Setting(model.trace(*texts), 0))

    model = bundled("tree-rnn")
    assert check("equivalent", "p or q", "p", only=("implies",)) == ""
    with pytest.raises(InputError, match=r"no answer exists.*all its letters are true"):
        check("equivalent", "not p", "p", only=("and", "or"))
    with pytest.raises(InputError, match="no answer exists"):
        check("equivalent", "p and q", "p", without=("not", "and"))
    with pytest.raises(InputError, match="every tree"):
        check("wrong tree", "not a", "b")
    assert check("wrong tree", "not a and b", "b") == check("fool", "a", "b") == ""
    setting = Setting(model.trace("p or q", "p"), 0)
    only_arrows = Exercise("equivalent", "?", only=("implies",))
    assert mark(only_arrows, setting, Attempt(typed="(p -> q) -> q")).is_right


@pytest.mark.parametrize(
    ("a", "b", "truth"),  # as the release that wrote format 1 has them
    [
        ("p ^ q", "p", "<"),
        ("p ^ q & r", "p", "#"),
        ("T or F", "T", ">"),
        ("a == b && c", "a or b", "v"),
        ("Ē or E", "E", ">"),
        ("AB + C", "A", "#"),
        ("AB' + C", "A and not B", ">"),
        ("both and a", "a", "<"),
    ],
)
def test_stored_formulas_keep_their_meaning_and_their_tree(a, b, truth, tmp_path):
    def stored(content, version):
        (file := tmp_path / "old").write_text(json.dumps({"format": version, **content}))
        return file

    state = {"texts": [a, b]}
    document = SavedState.load(stored(state, 2))
    assert document == Lesson.load(stored({"pages": [{"state": state}]}, 1)).pages[0].state
    assert document.binary and get_task("logic").read(*document.texts).truth == truth
    assert SavedState.load(stored(state, 3)) == SavedState(texts=(a, b))
    assert SavedState.load(stored({"texts": ["a -> b", "b"]}, 2)).texts == ("a -> b", "b")


def test_a_question_that_cannot_be_asked_stops_no_other(cli, qapp, tmp_path):
    hopeless = page("Hopeless", Exercise("equivalent", "?", only=("and", "or")))
    lesson = Lesson("Week 1", (hopeless, NAND))
    lesson.save(file := tmp_path / "week.lesson")
    (folder := tmp_path / "class").mkdir()
    answers = Answer.blank(hopeless), structs.replace(Answer.blank(NAND), typed="=a")
    (folder / "a.answers").write_bytes(AnswerSheet("Week 1", "Ada", answers).to_bytes())
    (folder / "empty.answers").touch()
    for name in ("first.csv", "second.csv"):
        marks = mark_folder(OpenLesson(lesson), folder, folder / name)
    assert marks.remarks()[0].startswith("Page 1 is left out, as it cannot be asked: no answer")
    ada, empty = table(folder / "second.csv")[1].values()
    assert ada[:4] == ["Ada", "0", "1", "0"] and "version" not in ada[4] and ada[5] == "'=a"
    assert "it is empty" in empty[4]
    warnings = []
    assert handout_bytes(file, True, warnings.append).startswith(b"%PDF")
    assert [warning[:7] for warning in warnings] == ["Page 1:"]


@pytest.mark.parametrize(
    ("text", "only", "found"),
    [
        ("a -> b", ("nand",), "a ↑ (a ↑ b)"),
        ("a and b", ("not", "or"), "¬(¬a ∨ ¬b)"),
        ("a or b", (), "b ∨ a"),
        ("(a or not a) and b", ("and",), "b"),
        ("(a and b) or (c and not d) or (e and f)", ("nor",), None),
    ],
)
def test_the_key_has_a_formula_that_is_marked_as_right(text, only, found):
    exercise = Exercise("equivalent", "?", only=only)
    setting = Setting(bundled("tree-rnn").trace(text, "a"), 0)
    typed = solution(exercise, setting)
    assert mark(exercise, setting, Attempt(typed=typed)).is_right and found in (None, typed)


def test_no_unchecked_answer_is_lost_and_a_restart_returns_to_the_page(window, tmp_path):
    WEEK.save(file := tmp_path / "week.lesson")
    window.window.lessons.open(file)
    window.settle()
    reader = window.window.lessons.reader
    reader.options[1].dot.click()
    window.press("Next")
    window.fill(reader.entry, "a")
    window.press("Check")
    assert window.window.lessons.lesson.signs[1] == "✗"
    window.fill(reader.entry, "not (not a nand not b)")
    reader.outcomes.linkActivated.emit("3")
    window.settle()
    window.type("a and b", "c")
    window.press("Next")
    window.press("Shift")
    window.press("Shift")

    window.close()
    window.open()
    lessons = window.window.lessons
    assert (lessons.lesson.index, window.tab.moves) == (4, "SS")
    window.press("Back")
    assert window.document.texts == ("a and b", "c")
    lessons.turn(-2)
    window.settle()
    assert lessons.reader.entry.text() == "not (not a nand not b)"
    window.press("Hand in…")
    assert window.dialog.labelText().splitlines()[1:3] == [
        "Not answered: page 3.",
        "Not checked, and handed in as it stands: pages 1, 2, 4, 5.",
    ]
    window.reply("Cy")
    (folder := tmp_path / "class").mkdir()
    window.reply(folder / "cy")
    window.press("OK")
    (row,) = mark_folder(OpenLesson(WEEK), folder, tmp_path / "marks.csv").rows
    assert row.marks == [1, 1, "", 0, 0]
    window.menu("1  Shift")
    assert lessons.lesson.progress.student == "Cy"


def test_settings_of_format_2_keep_their_lesson():
    preferences = Preferences.load(STORED / "settings-format-2.json")
    assert (preferences.lesson, preferences.page, preferences.theme) == ("week-1.lesson", 3, "dark")


def test_a_page_keeps_its_view_if_its_question_would_have_no_answer(window):
    lessons = window.window.lessons
    lessons.start_new()
    monotone = page("Or", Exercise("equivalent", "?", only=("and", "or")), ("a or b", "a"))
    lessons.lesson.add_page(monotone)
    lessons.set_editing(True)
    window.settle()
    window.type("not a", "a")
    window.press("Use this view")
    assert "no answer exists" in window.dialog.text() and lessons.lesson.page == monotone
    window.press("OK")
    lessons.end()
