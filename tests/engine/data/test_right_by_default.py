"""Data files get the right reading under default settings, or a stop that names the choice."""

import csv
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine.analysis.preview import preview
from engine.data.delimited import split_lines
from engine.data.sentences import words_only
from engine.errors import InputError
from engine.tasks import get_task
from tests.support import CASES

DEFAULTS = CASES / "defaults"
TREES = get_task("trees")
ROWS = [[["calm", "upset"][n % 2], f"the kettle hums {n} times"] for n in range(12)]


def saved(tmp_path, rows, name="data.csv", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    (tmp_path / name).write_bytes(text.getvalue().encode(encoding))
    return tmp_path / name


def rows_of(path):
    return [[example.label, *example.texts] for example in preview(path).examples]


def leaves(text):
    return words_only(TREES.read(text).sides[0])


@pytest.mark.parametrize(
    ("name", "rows", "labels", "words"),
    [
        ("minus-is-a-label.tsv", 12, 3, 48),
        ("tall-cell.csv", 56, 2, 190),
        ("russian-1251.csv", 12, 2, 48),
        ("empty-elements.mrg", 12, 2, 60),
        ("escaped-brackets.mrg", 12, 2, 24),
        ("no-heads.conllu", 12, 2, 36),
        ("pasted.conllu", 12, 2, 36),
    ],
)
def test_each_sample_has_its_right_reading(name, rows, labels, words):
    found = preview(DEFAULTS / name).as_dict()
    assert (found["rows"], len(found["labels"]), found["leaves"]) == (rows, labels, words)
    assert found["bad_rows"] == found["notes"] == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("two-possible-labels.csv", "'stars' or 'verified'"),
        ("genre-and-score.tsv", "'genre' or 'score'"),
        ("one-stray-byte.csv", "line 13"),
    ],
)
def test_each_doubtful_sample_stops_and_names_the_cause(name, cause, cli):
    for command in (["preview"], ["train", "--model", "lstm", "--task", "trees", "--data"]):
        assert cause in cli(*command, DEFAULTS / name, code=2)


# Tables


@pytest.mark.parametrize(
    ("header", "extra", "cause"),
    [
        (["mood", "text", "price"], lambda n: 100 + 37 * n % 11 * 50 + n, "'mood' or 'price'"),
        (["label", "text", "gold_label"], lambda n: n % 3, "'gold_label' or 'label'"),
        (None, lambda n: n % 3, "column 1 or column 3"),
        (["label", "utterance", "speaker"], lambda n: "Ann Lee", "'utterance' or 'speaker'"),
    ],
)
def test_two_possible_columns_are_both_named(header, extra, cause, tmp_path):
    rows = [[*row, extra(n)] for n, row in enumerate(ROWS)]
    with pytest.raises(InputError, match=cause):
        preview(saved(tmp_path, [header, *rows] if header else rows))


@pytest.mark.parametrize("header", [[], [["Verdict given", "What was said"]]])
def test_a_label_may_be_a_phrase(header, tmp_path):
    rows = [[f"very {label}", text] for label, text in ROWS]
    assert rows_of(saved(tmp_path, header + rows)) == rows


def test_the_labels_that_a_model_knows_settle_which_column_is_meant(tmp_path):
    rows = [["grade", "text", "source"], *([n % 5, row[1], row[0]] for n, row in enumerate(ROWS))]
    found = engine.load("english-transformer").evaluate(saved(tmp_path, rows))
    assert set(found["confusion"]) == set("01234")


@given(
    st.lists(st.text('ab ,;\t"\n(', min_size=1).map(lambda text: f"x{text}x"), min_size=3),
    st.sampled_from(",;"),
)
def test_cells_come_back_as_they_were_written(texts, separator):
    rows = [["label", "text"], *([str(n % 2), text] for n, text in enumerate(texts))]
    written = io.StringIO()
    csv.writer(written, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(
        rows
    )
    assert [row.cells for row in split_lines(written.getvalue().split("\n"))[1]] == rows


@pytest.mark.parametrize("line", ["one; two", "one, two", "one\ttwo", "\tone"])
def test_a_tall_cell_changes_nothing_else(line, tmp_path):
    rows = [["label", "text"], *ROWS[:6], ["calm", f"{line}\n" * 300], *ROWS[6:]]
    found = rows_of(saved(tmp_path, rows))
    assert found[:6] + found[7:] == ROWS


def test_a_workbook_reads_as_its_csv_does(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["These are remarks on the data."])
    sheet = book.create_sheet("data")
    for row in [
        ["Our survey"],
        [],
        ["label", "text"],
        *([n % 2, r[1]] for n, r in enumerate(ROWS)),
    ]:
        sheet.append(row)
    book.save(tmp_path / "data.xlsx")
    assert rows_of(tmp_path / "data.xlsx") == [[str(n % 2), r[1]] for n, r in enumerate(ROWS)]

    book.create_sheet("more").append(["label", "text"])
    book.save(tmp_path / "data.xlsx")
    with pytest.raises(InputError, match="'data', 'more'"):
        preview(tmp_path / "data.xlsx")
    (tmp_path / "data.xlsx").write_bytes((tmp_path / "data.xlsx").read_bytes()[:900])
    with pytest.raises(InputError, match="workbook is damaged"):
        preview(tmp_path / "data.xlsx")


def test_parquet_from_the_hub_is_read_and_its_unlabelled_rows_are_no_class(tmp_path):
    features = {"info": {"features": {"label": {"names": ["no", "yes"], "_type": "ClassLabel"}}}}
    columns = {
        "sentence": [text for _, text in ROWS],
        "label": [0, 1] * 5 + [-1, 1],
        "idx": range(12),
    }
    table = pyarrow.table(columns, metadata={"huggingface": json.dumps(features)})
    pyarrow.parquet.write_table(table, tmp_path / "train-00000-of-00001.parquet")
    found = preview(tmp_path).as_dict()
    assert found["labels"] == {"1": 6, "0": 5}
    assert "left out 1 row" in found["notes"][0]


def test_hidden_files_are_passed_over(tmp_path):
    (tmp_path / "a.txt").write_text("to be or not to be\n" * 9)
    for name in ("._a.txt", ".DS_Store", "._train.txt"):
        (tmp_path / name).write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X")
    assert [reading.file.path.name for reading in preview(tmp_path).readings] == ["a.txt"]


# Encodings


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "le café est très bon"),
        ("cp1252", "it costs £5"),
        ("cp1250", "zażółć gęślą jaźń, łódź płynie"),
        ("cp1251", "чайник громко шумит"),
        ("cp1250", "był mały łąka"),
        ("cp1254", "kadın ağır"),
        ("cp1252", "città è"),
        ("koi8-r", "чайник громко шумит"),
        ("cp1253", "ο βραστήρας βουίζει δυνατά"),
        ("gbk", "这个水壶很好用 那盏灯坏了"),
        ("utf-16-le", "le café est très bon"),
    ],
)
def test_old_encodings_are_detected(encoding, text, tmp_path):
    rows = [[label, f"{text} {n}"] for n, (label, _) in enumerate(ROWS)]
    assert rows_of(saved(tmp_path, [["label", "text"], *rows], encoding=encoding)) == rows


def test_a_named_encoding_overrules_and_is_remembered(tmp_path, cli):
    rows = [[["süß", "öde"][n % 2], text] for n, (_, text) in enumerate(ROWS)]
    file = saved(tmp_path, [["label", "text"], *rows], encoding="cp850")
    options = "--data", file, "--encoding", "cp850"
    cli(
        "train",
        "--model",
        "tree-rnn",
        "--task",
        "trees",
        "--steps",
        2,
        *options,
        "--out",
        tmp_path / "run",
    )
    model = engine.load(tmp_path / "run")
    assert model.labels == ("süß", "öde")
    assert set(model.evaluate()["confusion"]) <= {"süß", "öde"}
    assert "not 'cp99'" in cli("preview", file, "--encoding", "cp99", code=2)
    assert "line 2: the byte 0x81" in cli("preview", file, "--encoding", "utf-8", code=2)


# Words


def test_a_word_is_the_same_beside_a_stop():
    model = engine.train("tree-rnn", task="trees", data=DEFAULTS / "full-stops.tsv", steps=2)
    bare, stopped = model.predict(["the kettle is good", "The kettle is good."])
    assert not any("Unknown" in note for note in bare.notes + stopped.notes)
    assert "good." not in model.config.words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It isn’t good.", ["It", "is", "n't", "good", "."]),
        ("यह केतली अच्छी है।", ["यह", "केतली", "अच्छी", "है", "।"]),
        (r"(S (NN kettle) (EMO :\)))", ["kettle", ":-RRB-"]),
        (r"(S (X \() (Y \)))", ["-LRB-", "-RRB-"]),
        (r"(S (NN slash) (SYM \))", ["slash", "\\"]),
        ("(S (NP-SBJ (NP (-NONE- *PRO*))) (VP (VB go) (NP (CD 0))))", ["go", "0"]),
        ("1 the _ X _ _ 2 det _ _\n2 cat _ X _ _ 0 root _ _", ["the", "cat"]),
        ("1\tthe\t_\tX\t_\t_\t_\t_\t_\t_\n2\tU.S\t_\tX\t_\t_\t_\t_\t_\t_", ["the", "U.S"]),
        ("1\tyes\t_\tX\t_\t_\t0\tROOT\t_\t_\n2\tgo\t_\tX\t_\t_\t0\tROOT\t_\t_", ["yes", "go"]),
    ],
)
def test_the_words_of_what_is_typed(text, words):
    assert leaves(text) == words


def test_a_stray_quote_leaves_a_file_of_tabs_one(tmp_path):
    rows = [[label, f"well, {text}"] for label, text in ROWS]
    rows[5][1] = '"Stop" he said, twice'
    (tmp_path / "data").write_text("".join("\t".join(row) + "\n" for row in rows))
    assert rows_of(tmp_path / "data") == rows


@pytest.mark.parametrize("other", [lambda n: n, lambda n: f"name{n}", lambda n: f"it is no. {n}"])
def test_a_column_that_never_repeats_is_no_label(other, tmp_path):
    rows = [["other", "utterance"], *([other(n), text] for n, (_, text) in enumerate(ROWS))]
    found = preview(saved(tmp_path, rows), TREES)
    assert found.rows == 0 and "has no label" in found.bad_rows[0]


def test_numbers_under_the_headings_of_a_pair_are_no_input(tmp_path):
    rows = [["a", "b", "label", "text"], *([n, n % 3, *row] for n, row in enumerate(ROWS))]
    assert rows_of(saved(tmp_path, rows)) == ROWS


@pytest.mark.parametrize(("label", "words"), [("<", 3), ("#", 8)])
def test_the_labels_of_a_file_are_evidence_of_its_notation(label, words, tmp_path):
    (example,) = preview(saved(tmp_path, [[label, "a ^ b", "a"]]), get_task("logic")).examples
    assert (example.label, len(words_only(example.sides[0]))) == (label, words)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        (["sentence", "acc"], lambda n, label, text: [n + 1, text, label]),  # as R writes it
        (["Comment", "Sentiment"], lambda n, label, text: [text, label]),
        (["sentence", "lang_id"], lambda n, label, text: [text, label]),
        (
            ["Timestamp", "Please write a sentence about your day", "How do you feel?"],
            lambda n, label, text: [f"2024/03/05 10:{n:02}:11 AM GMT+1", text, label],
        ),
        ([], lambda n, label, text: [label, f"Mon Apr 06 22:{n:02}:45 PDT 2009", text]),
    ],
)
def test_tables_as_other_programs_export_them(header, cells, tmp_path):
    rows = [cells(n, *row) for n, row in enumerate(ROWS)]
    assert rows_of(saved(tmp_path, [header, *rows])) == ROWS
