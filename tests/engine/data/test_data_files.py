import csv
import io
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.analysis.preview import preview
from engine.data import files
from engine.errors import InputError
from engine.tasks import get_task
from engine.tasks.sources import Source
from tests.support import CASES

LOGIC, LISTOPS, TREES = map(get_task, ("logic", "listops", "trees"))
TABLES = {
    "logic": [["<", "a and b", "a"], ["#", "d", "e"], [">", "Or(a, f)", "f"], ["=", "¬¬a", "a"]],
    "listops": [
        ["9", "[MAX 2 9 ]"],
        ["3", "( ( ( [MED 2 ) 5 ) ] )"],
        ["1", "[SM 4 [MIN 7 8 ] ]"],
        ["9", "[MIN 9 9]"],
    ],
    "trees": [
        ["yes", "( café , )", "( a b )"],
        ["no", '( " ( b ; ) )', "c"],
        ["yes", "word", "( a b )"],
        ["no", "( a b )", "( b c )"],
    ],
}
KNOWN = {
    "logic": ["Relation", "LEFT", "right"],
    "listops": ["Value", "Expression"],
    "trees": ["gold_label", "Premise", "Hypothesis"],
}
WAYS = {
    "plain": lambda rows, names: rows,
    "header": lambda rows, names: [names, *rows],
    "unknown header": lambda rows, names: [["foo", "bar", "baz"][: len(names)], *rows],
    "reversed columns": lambda rows, names: [row[::-1] for row in [names, *rows]],
    "label last": lambda rows, names: [[*row[1:], row[0]] for row in rows],
    "title": lambda rows, names: [["Logic and sets"], [], names, *rows],
    "title alone": lambda rows, names: [["Week 3 (draft)"], *rows],
    "extra columns": lambda rows, names: [
        ["id", *names, "note"],
        *([i, *row, f"line\r\n{i}"] for i, row in enumerate(rows, 1)),
    ],
    "unnamed ids": lambda rows, names: [[i, *row] for i, row in enumerate(rows, 1)],
    "blank rows and spaces": lambda rows, names: [
        x for row in rows for x in ([f" {c} " for c in row], [""] * 3)
    ],
}


def read(task, tmp_path, content):
    path = tmp_path / "data.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return task.read_file(path)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", TABLES)
def test_a_table_reads_the_same_however_it_was_saved(name, way, tmp_path):
    task, rows = get_task(name), TABLES[name]
    expected = [(row[0], task.read(*row[1:]).sides) for row in rows]
    savings = [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
    for separator, quoting, (encoding, ending) in itertools.product(
        "\t,;", (csv.QUOTE_MINIMAL, csv.QUOTE_ALL), savings
    ):
        text = io.StringIO()
        csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(
            WAYS[way](rows, KNOWN[name])
        )
        reading = read(task, tmp_path, text.getvalue().encode(encoding))
        assert not reading.bad_rows
        assert [(example.label, example.sides) for example in reading.examples] == expected


@pytest.mark.parametrize("file", sorted((CASES / "files").iterdir()), ids=lambda file: file.name)
def test_sample_files(file):
    reading, clean = LOGIC.read_file(file), LOGIC.read_file(CASES / "files" / "clean.tsv").examples
    assert [example.label for example in clean] == list("<=^|v#>")
    if "-line-" in file.name:
        line = int(file.stem[-1])
        del clean[line - 1]
        (problem,) = reading.bad_rows
        assert problem.startswith(f"{file}, line {line}: ")
    assert reading.examples == clean


@pytest.mark.parametrize(
    ("content", "good", "bad"),
    [
        ("a\tb\na & b\ta\n", 2, []),
        ("A,B\na & b,a\n", 1, []),
        ("label,left,right\n", 0, []),
        ("c,d\ne,f\na & b,a\n", 3, []),
        ("A,B\nA & B,A\n", 1, []),
        ("rel,p,q\n<,p & q,p\n", 1, []),
        ("one,two,remark\na & b,a,not hard\n~a,b,not easy\n", 2, []),
        ("rain &,wet\na & b,a\n", 1, ["line 1: formula A"]),
        ("?\tc\td\n<\ta & b\ta\n#\ta\tb\n", 2, ["line 1: '?' is not a relation"]),
        ("id,a,b\n1,a & b,a\n2,a,b\n", 2, []),
        ("entials\ta & b\ta\n#\ta\tb\n", 1, ["line 1: 'entials' is not a relation"]),
        ("<\ta &\ta\n#\ta\tb\n", 1, ["line 1: formula A, character 4"]),
        ("a &\ta\na | b\tb\n", 1, ["line 1: formula A"]),
        ("<\ta & b\n#\ta\tb\n", 1, ["line 1: column 3 is empty"]),
        ('#\t"a\tb\n#\ta\tb\n#\tc\td\n', 2, ["line 1"]),
        ("#\ta\tb\n#\ta&b&c&d\te&f&g\n", 2, []),
    ],
)
def test_no_row_is_lost_in_silence(content, good, bad, tmp_path):
    reading = read(LOGIC, tmp_path, content)
    assert (len(reading.examples), len(reading.bad_rows)) == (good, len(bad))
    assert all(cause in problem for cause, problem in zip(bad, reading.bad_rows, strict=True))


def test_bad_rows_stop_reading_unless_skipped():
    file = CASES / "files" / "bad-formula-on-line-3.tsv"
    with pytest.raises(InputError, match="line 3: formula B, character 5"):
        Source(LOGIC, file).test()
    source = Source(LOGIC, file, skip_bad_rows=True)
    assert len(source.test()) == 6
    assert "Skipped 1 bad row" in source.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (b"PK\x03\x04...", "save it as CSV"),
        (b"\x89PNG\0\0\x81", "not text"),
        (b"a" * 1_000_001, "1 MB"),
    ],
    ids=range(5),
)
def test_unreadable_files(content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(LOGIC, tmp_path, content)


def test_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 5)
    with pytest.raises(InputError, match="1 GB"):
        read(LOGIC, tmp_path, "#\ta\tb\n")


def test_treebank_entries(tmp_path):
    text = "Title\n( (S\n    (NP (DT the) (JJ big) (NN dog))\n    (VP (VB ran))) )\n"
    text += "(3 (2 8\u00a01/2) (4 ,))\n"
    wide, small = read(TREES, tmp_path, text).examples
    assert " ".join(wide.sides[0]) == "( ( the ( big dog ) ) ran )"
    assert wide.node_labels == ("DT", "JJ", "NN", None, "NP", "VP", "S")
    assert (small.sides[0], small.label) == (("(", "8\u00a01/2", ",", ")"), "3")
    assert read(TREES, tmp_path, 'id,tree\n1,"(3 (2 8\u00a01/2) (4 ,))"\n').examples == [small]


def test_a_no_break_space_parts_words_outside_a_treebank(tmp_path):
    (example,) = read(TREES, tmp_path, "yes\t(\u00a0a\u00a0b\u00a0)\n").examples
    assert example.sides == (("(", "a", "b", ")"),)


@pytest.mark.parametrize(
    ("task", "content", "expected"),
    [
        (LOGIC, "<,a & b,a,not hard\n#,~a,b,not easy\n", ["< a and b a", "# not a b"]),
        (LISTOPS, "depth,x,y\n1,9,[MAX 2 9 ]\n1,2,[MIN 2 9 ]\n", ["9 [MAX 2 9 ]", "2 [MIN 2 9 ]"]),
        (LISTOPS, "id,expr\n1,[MAX 2 9 ]\n", ["9 [MAX 2 9 ]"]),
        (TREES, '"(3 (2 a) (2 b))"\n"(1 (2 c) (2 d))"\n', ["3 a b", "1 c d"]),
        (TREES, "(3 (2 a) (2 b)),,\n(1 (2 c) (2 d)),,\n", ["3 a b", "1 c d"]),
        (TREES, "pos\t(ROOT (S (NP cats) (VP run)))\n", ["pos cats run"]),
        (
            TREES,
            "x\t(a (b c))\ny\t(a (b c) (d e))\nx\t((a b) c)\n",
            ["x a b c", "y a b c d e", "x a b c"],
        ),
        (TREES, "( a b )\tyes\t( c d )\n", ["yes a b c d"]),
        (TREES, "label\tA\tB\nx\t( a b )\tc\ny\t( a b )\t( c d )\n", ["x a b c", "y a b c d"]),
        (TREES, "sentiment\tparse\tfold\npos\t( a b )\t1\n", ["pos a b"]),
        (
            TREES,
            "".join(f"s{i}\t{i // 70}x\t( a b )\n" for i in range(140)),
            ["0x a b"] * 70 + ["1x a b"] * 70,
        ),
    ],
    ids=range(11),
)
def test_the_right_columns_are_found(task, content, expected, tmp_path):
    examples = read(task, tmp_path, content).examples
    words = [[token for side in e.sides for token in side if token not in "()"] for e in examples]
    assert [" ".join([e.label, *w]) for e, w in zip(examples, words, strict=True)] == expected


def test_an_unfamiliar_header_names_the_columns(tmp_path):
    assert "input in 'foo' and 'bar'" in read(LOGIC, tmp_path, "foo,bar\n~a,b").columns


def test_a_missing_bracket_spoils_one_entry_of_several_lines(tmp_path):
    whole = "(S\n  (NP a)\n  (VP b))\n"
    reading = read(TREES, tmp_path, whole[:-2] + "\n" + 2 * whole)
    assert (len(reading.examples), len(reading.bad_rows)) == (2, 1)


def test_a_broken_treebank_entry_spoils_no_other(tmp_path):
    reading = read(
        TREES, tmp_path, "(1 (2 a) (2 b))\n(1 (2 a) (2 b)\n(0 (2 a) (2 c))\n( a ( b c ) )\n"
    )
    assert [example.label for example in reading.examples] == ["1", "0"]
    assert ["line 2" in reading.bad_rows[0], "no label" in reading.bad_rows[1]] == [True, True]


@pytest.mark.parametrize("name", TABLES)
@settings(max_examples=150)
@given(
    st.binary(max_size=30)
    | st.lists(
        st.sampled_from([*'\t\t,;"\n\n() #<19²', "a", "a & b", "[MAX 1 9 ]", "(2 a)", "label"]),
        max_size=25,
    ).map("".join)
)
def test_any_file_gives_rows_or_a_clear_error(name, tmp_path, content):
    try:
        reading = read(get_task(name), tmp_path, content)
    except InputError as error:
        assert "data.txt" in str(error)
    else:
        assert all("data.txt, line " in problem for problem in reading.bad_rows)
        assert all(example.label and all(example.sides) for example in reading.examples)


def test_the_preview_finds_the_task(tmp_path):
    for name, rows in {
        **TABLES,
        "text": [["To be, or not to be (he said),"], ["that is the question"]],
    }.items():
        (tmp_path / name).write_text("\n".join(map("\t".join, rows)), "utf-8")
        assert preview(tmp_path / name).task.name == name


def test_every_public_label_is_our_truth(public_data):
    from engine.tasks.logic import relation

    readings = [LOGIC.read_file(file) for file in (public_data / "logic").iterdir()]
    assert not any(reading.bad_rows for reading in readings)
    train = [
        e for reading in readings if "train" in reading.file.path.name for e in reading.examples
    ]
    assert len(train) == 135_529
    assert [sum(LOGIC.benchmark.splits[split](e) for e in train) for split in "ABC"] == [
        6_560,
        47_581,
        83_633,
    ]
    for line in (
        (public_data / "logic" / "test12").read_text().splitlines()
    ):  # the general parser too
        label, a, b = line.split("\t")
        assert relation(a, b) == label


@pytest.mark.parametrize(
    ("file", "task", "rows"),
    [
        ("listops/test.tsv", "listops", 3000),
        ("sentiment/dev.txt", "trees", 1101),
        ("sick/dev.tsv", "trees", 500),
        ("text/shakespeare.txt", "text", 1),
    ],
)
def test_the_other_public_files(file, task, rows, public_data):
    found = preview(public_data / file)
    assert (found.task.name, found.rows, found.bad_rows) == (task, rows, [])
