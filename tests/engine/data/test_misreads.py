"""Files that were once read wrongly without a word, and others of their kinds."""

import json
import shutil

import pandas as pd
import pytest

import engine
from engine.analysis.preview import preview
from engine.data.folders import data_files
from engine.errors import InputError
from engine.runs.folder import Run
from engine.tasks import get_task
from tests.support import CASES, ROOT, TINY, sets

MISREAD = CASES / "misread"
SENTENCES = [(f"the {thing} hums", f"it {verb}") for thing in "abcd" for verb in ("hums", "naps")]
LABELS = ["entailment", "neutral"] * 4


def previewed(cli, path, *options):
    return json.loads(cli("preview", path, "--json", *options))


def written(tmp_path, rows, name="data.txt"):
    path = tmp_path / name
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), "utf-8")
    return path


def words(example):
    return tuple(" ".join(t for t in side if t not in "()") for side in example.sides)


def trained(data, **options):
    settings = {key: TINY[key] for key in ("width", "head_width")}
    return engine.train(model="tree-rnn", task="trees", data=data, steps=5, **settings, **options)


@pytest.mark.parametrize(
    ("name", "sides", "leaves", "labels", "note"),
    [
        ("pairs.jsonl", 2, 60, dict(calm=4, upset=4, idle=4), None),
        ("second-sentence.csv", 2, 72, dict(same=6, differs=6), None),
        ("numbered-header.csv", 2, 60, dict(calm=6, upset=6), None),
        ("numbered-header-logic.csv", 2, 15, dict.fromkeys("<>=^", 1), None),
        ("float-labels", 1, 72, {"0": 12, "1": 12}, "read '1.0' as '1'"),
        ("root-wrapper.mrg", 1, 36, dict(S=6, FRAG=6), None),
        ("indented-cells.csv", 1, 48, dict(calm=6, upset=6), None),
        ("sentence-tags.fid", 1, 24, dict(IP=12), "the single label 'IP'"),
        ("dash-label.tsv", 2, 55, dict(calm=5, upset=6), "without an agreed label"),
        ("prefixed-names", 1, 96, dict.fromkeys("23456789", 3), None),
        ("wide-brackets.tsv", 1, 36, dict(calm=6, upset=6), None),
        ("operators-two-rows.tsv", 1, 10, {"True": 1, "False": 1}, None),
        ("words.conllu", 1, 90, dict(NOUN=12), "the root word's part of speech"),
    ],
)
def test_each_sample_has_its_right_reading(name, sides, leaves, labels, note, cli):
    found = previewed(cli, MISREAD / name)
    assert (found["sides"], found["leaves"], found["labels"]) == (sides, leaves, labels)
    assert (found["rows"], found["bad_rows"]) == (sum(labels.values()), [])
    assert any(note in each for each in found["notes"]) if note else not found["notes"]


def snli_rows():
    yield (
        "gold_label",
        *(f"sentence{n}{kind}" for kind in ("_binary_parse", "_parse", "") for n in "12"),
        "captionID",
        "pairID",
        "label1",
    )
    for number, ((a, b), label) in enumerate(zip(SENTENCES, LABELS, strict=True)):
        binary = "( ( {} {} ) {} )".format(*a.split()), f"( {b} )"
        penn = [f"(ROOT (S {' '.join(f'(NN {w})' for w in text.split())}))" for text in (a, b)]
        yield label, *binary, *penn, a, b, f"{number}.jpg#0", f"{number}e", "neutral"


def quora_rows():
    yield "id", "qid1", "qid2", "question1", "question2", "is_duplicate"
    for number, (a, b) in enumerate(SENTENCES):
        yield number, 2 * number + 1, 2 * number + 2, a, b, number % 2


def sick_rows(full):
    if full:
        yield (
            "pair_ID",
            "sentence_A",
            "sentence_B",
            "entailment_label",
            "relatedness_score",
            "entailment_AB",
            "entailment_BA",
            "sentence_A_original",
            "sentence_B_original",
            "SemEval_set",
        )
    else:
        yield "pair_ID", "sentence_A", "sentence_B", "relatedness_score", "entailment_judgment"
    for number, ((a, b), label) in enumerate(zip(SENTENCES, LABELS, strict=True), 1):
        score = 1 + number / 10
        if full:
            yield (
                number,
                a,
                b,
                label,
                score,
                "A_neutral_B",
                "B_neutral_A",
                f"so {a}",
                f"so {b}",
                "TRAIN",
            )
        else:
            yield number, a, b, score, label


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (list(snli_rows()), LABELS),
        (list(quora_rows()), ["0", "1"] * 4),
        (list(sick_rows(full=False)), LABELS),
        (list(sick_rows(full=True)), LABELS),
    ],
    ids=["SNLI", "Quora", "SICK of SemEval", "SICK"],
)
def test_public_data_sets_in_the_layout_in_which_they_are_distributed(
    rows, labels, as_json, tmp_path
):
    if as_json:
        path = written(
            tmp_path, [[json.dumps(dict(zip(rows[0], row, strict=True)))] for row in rows[1:]]
        )
    else:
        path = written(tmp_path, rows)
    found = preview(path)
    assert [example.label for example in found.examples] == labels
    assert list(map(words, found.examples)) == SENTENCES


def test_a_table_saved_by_pandas_with_trees_over_several_lines(tmp_path):
    trees = [f"(S\n  (NP {thing})\n  (VP hums , loudly))" for thing in "abcdef"]
    pd.DataFrame({"parse": trees, "label": [0, 1] * 3}).to_csv(tmp_path / "saved.csv")
    examples = preview(tmp_path / "saved.csv").examples
    assert [(e.label, *words(e)) for e in examples] == [
        (str(number % 2), f"{thing} hums , loudly") for number, thing in enumerate("abcdef")
    ]


def test_stray_quotes_between_tabs_swallow_no_row(tmp_path):
    rows = [["ab"[number % 2], f"word {number} here"] for number in range(60)]
    rows[3][1] = '"he said so'
    rows[40][1] = 'and so it ended"'
    found = preview(written(tmp_path, [["label", "text"], *rows]))
    assert [(e.label, *e.texts) for e in found.examples] == list(map(tuple, rows))


def test_a_third_text_column_is_not_dropped_in_silence(tmp_path):
    rows = [[label, a, b, f"a remark {a}"] for (a, b), label in zip(SENTENCES, LABELS, strict=True)]
    path = written(tmp_path, [["label", "premise", "hypothesis", "remark"], *rows])
    assert "not used: 'remark'" in preview(path).report()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"PAR1\x15\x04", "Parquet"),
        (b"\x1f\x8b\x08", "compressed"),
        (b'<?xml version="1.0"?>\n<corpus/>\n', "XML"),
        (b"__label__a one two\n__label__b three four\n", "fastText"),
        (b"| label | tree |\n|---|---|\n| a | ( b c ) |\n", "Markdown"),
        (b"the DT\ncat NN\nsat VBD\n\n" * 4, "CoNLL's format"),
    ],
)
def test_a_format_that_is_not_read_is_named(content, name, tmp_path, cli):
    (tmp_path / "data").write_bytes(content)
    for command in (["preview"], ["train", "--model", "lstm", "--task", "trees", "--data"]):
        message = cli(*command, tmp_path / "data", code=2)
        assert name in message and "--skip-bad-rows" not in message


def test_a_file_for_another_task_is_not_blamed_on_its_rows(cli):
    message = cli("eval", "worlds", "--data", MISREAD / "pairs.jsonl", code=2)
    assert "another task" in message and "--skip-bad-rows" not in message
    assert "train with --task trees" in message


def test_labels_that_differ_only_in_spelling_are_one_and_odd_ones_get_warnings(tmp_path):
    def read(labels):
        return preview(written(tmp_path, [["label", "tree"], *([x, "( a b )"] for x in labels)]))

    found = read(["Pos", "pos", "pos", "2", "2.0", "2", "02"])
    assert found.as_dict()["labels"] == {"2": 4, "pos": 3}
    assert "'Pos' as 'pos'" in found.notes[0]
    assert "numeric=True" in read(n * 7 % 300 for n in range(300)).notes[0]
    with pytest.raises(InputError, match="the labels are scores"):
        rows = [[n / 7, f"( a{n} b )"] for n in range(40)]
        trained(written(tmp_path, [["label", "tree"], *rows]))


def test_an_unseen_label_gets_a_warning_and_never_lowers_the_loss(tmp_path, caplog):
    model = trained(MISREAD / "float-labels")
    known = [["1.0", "( a kettle )"], ["0", "( a lamp )"]]
    before = model.evaluate(written(tmp_path, known))
    after = model.evaluate(written(tmp_path, [*known, ["7", "( a kettle )"]]))
    assert set(before["confusion"]) == {"0", "1"}
    assert after["n"] == 3 and after["loss"] >= before["loss"] > 0
    assert "never seen in training ('7')" in caplog.text


def test_preview_train_and_eval_print_one_summary_and_follow_the_label_column(cli, tmp_path):
    file, run = MISREAD / "two-possible-labels.csv", tmp_path / "run"
    assert "'stars' or 'source'. Choose with --label-column" in cli("preview", file, code=2)
    chosen = previewed(cli, file, "--label-column", "Stars")
    assert set(chosen["labels"]) == set("12345") and chosen["notes"] == []
    summary = cli("preview", file, "--label-column", "stars").split("\n", 1)[1].strip()
    options = (
        "--model",
        "tree-rnn",
        "--task",
        "trees",
        "--data",
        file,
        "--label-column",
        "stars",
        "--out",
        run,
    )
    assert summary in cli("train", *options, *sets(steps=5, examples=None))
    assert summary in cli("eval", run, "--data", file)  # the run remembers the column
    assert "no column 'rating'" in cli("preview", file, "--label-column", "rating", code=2)


def test_a_model_reads_typed_trees_and_later_files_as_it_read_its_own(tmp_path):
    operators = trained(MISREAD / "operators-seven-rows.tsv")
    treebank = trained(MISREAD / "root-wrapper.mrg")

    def leaves(model, text):
        return [token for token in model.trace(text).sides[0].tokens if token != ")"]

    assert leaves(operators, "(and (not T) (not F))") == ["and", "not", "T", "not", "F"]
    assert leaves(treebank, "(X (Y a b) c)") == ["a", "b", "c"]
    assert leaves(treebank, "( (S (A x)) )") == ["x"]
    assert leaves(treebank, "[S [NP the cat] [VP sat]]") == ["the", "cat", "sat"]
    assert operators.trace("( a b ) c").sides[0].tree == "( ( a b ) c )"
    later = written(tmp_path, [["label", "tree"], ["True", "(S (NP a) (VP b))"]])
    assert list(operators.evaluate(later)["by_size"]) == ["5"]


def test_every_character_after_the_first_is_scored():
    assert engine.load("shakespeare").evaluate(MISREAD / "short-text.txt")["n"] == 101


def test_a_test_that_may_overlap_generated_training_data_says_so(cli, tmp_path):
    short, long = tmp_path / "short", tmp_path / "long"
    short.write_text(cli("generate", "--size", "2", "--count", 20))
    long.write_text(cli("generate", "--size", "9", "--count", 20))
    assert "only larger ones are surely new" in cli("eval", "tree-rnn", "--data", short)
    assert "surely new" not in cli("eval", "tree-rnn", "--data", long)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["café", "¬", "£5", "naïve–ish"])
def test_one_odd_character_late_in_a_file_is_read_rightly(word, encoding, tmp_path):
    text = "yes\t( a b )\nno\t( c d )\n" * 2000 + f"no\t( {word} d )\n"
    (tmp_path / "data").write_bytes(text.encode(encoding))
    assert words(preview(tmp_path / "data").examples[-1]) == (f"{word} d",)


def test_a_run_of_format_2_opens_with_its_label_column_and_its_style(tmp_path):
    stored = ROOT / "tests" / "stored"
    run = Run(shutil.copytree(stored / "run-format-2", tmp_path / "run"))
    model = engine.load(run.path)
    expected = json.loads((stored / "run-format-2-answer.json").read_text("utf-8"))
    (verdict,) = model.predict(["(X (Y the kettle) hums)"])
    assert verdict.probabilities == pytest.approx(expected["probabilities"], abs=1e-5)
    assert (model.config.label_column, model.config.convention.style) == ("mood", "labelled")
    with pytest.raises(InputError, match="no column 'stars'"):
        model.evaluate(MISREAD / "indented-cells.csv", label_column="stars")


def sentences(labels=("pos", "neg"), count=40):
    return [[labels[n % 2], f"the cat sat {n}"] for n in range(count)]


@pytest.mark.parametrize(
    "labels, changes",
    [
        (("question", "answer"), {16: "(laughs) is it so"}),
        (("answer", "question"), {}),
        (("pos", "neg"), {9: "No", 16: "(laughs) is it so"}),
        (("pos", "neg"), {19: "(laughs) is it so"}),
    ],
)
def test_a_row_that_looks_like_a_header_hides_no_rows(labels, changes, tmp_path):
    rows = sentences(labels, 20)
    for row, text in changes.items():
        rows[row][1] = text
    (reading,) = preview(written(tmp_path, rows)).readings
    assert [example.label for example in reading.examples] == [label for label, _ in rows]
    assert reading.convention.style == "sentences"


def test_a_title_above_a_known_header_gets_a_note(tmp_path):
    found = preview(written(tmp_path, [["Our survey"], ["label", "text"], *sentences()]))
    assert found.rows == 40 and "'Our survey'" in found.notes[0]


def test_an_odd_header_above_numeric_labels_is_no_example(tmp_path):
    found = preview(written(tmp_path, [["Quality", "#1 String"], *sentences("01")]))
    assert found.as_dict()["labels"] == {"0": 20, "1": 20}


@pytest.mark.parametrize(
    "headings, extra",
    [
        (["text", "annotator"], "Ann Lee"),
        (["utterance", "date"], "2020-01-01 10:00:00"),
        (["utterance", "label_text"], "very positive"),
    ],
)
def test_a_column_about_the_text_is_not_its_pair(headings, extra, tmp_path):
    rows = [["label", *headings], *([*row, extra] for row in sentences())]
    assert words(preview(written(tmp_path, rows)).examples[0]) == ("the cat sat 0",)


def test_a_later_file_may_have_the_pair_in_another_order(tmp_path):
    rows = [["label", "claim", "evidence"], *([*row, "it was seen"] for row in sentences())]
    written(tmp_path, rows, "train.tsv")
    written(tmp_path, [row[::-1] for row in rows], "test.tsv")
    train, test = preview(tmp_path).readings
    assert words(train.examples[0]) == ("the cat sat 0", "it was seen")
    assert test.examples == train.examples


def test_tables_of_one_name_are_both_read_and_scoring_one_is_no_test(tmp_path, cli):
    written(tmp_path, sentences(count=40), "train.tsv")
    written(tmp_path, sentences(count=20), "train.csv")
    assert preview(tmp_path).rows == 60
    run = trained(tmp_path).run.path
    assert "no test of it" in cli("eval", run, "--data", tmp_path / "train.tsv")


def test_a_comment_above_json_lines_is_a_bad_row(tmp_path):
    records = [[json.dumps({"label": label, "text": text})] for label, text in sentences()]
    found = preview(written(tmp_path, [["// exported"], *records])).as_dict()
    assert found["labels"] == {"pos": 20, "neg": 20}
    assert len(found["bad_rows"]) == 1


def test_single_words_beside_a_sentence_are_not_taken_for_formulas(tmp_path):
    rows = [["gj04", label, text] for label, text in sentences("01")]
    assert preview(written(tmp_path, rows)).task.name == "trees"


def test_a_doubtful_reading_is_refused_or_named(tmp_path):
    trees = [[label, "(S (NP the cat) (VP sat))"] for label, _ in sentences()]
    path = written(tmp_path, [*trees, ["pos", "( S (NP the) cat )"]])
    assert "line 41: in this file every opening bracket needs" in preview(path).bad_rows[0]
    path.write_text("pos|the cat sat\nneg|a dog ran\n" * 9)
    assert "taken as running text" in " ".join(preview(path).notes)


def test_english_with_crossing_arcs_keeps_its_order_in_a_file_as_when_typed(tmp_path):
    sentence = "A hearing is scheduled on it today"
    arcs = enumerate(zip(sentence.split(), [2, 3, 0, 3, 2, 5, 4], strict=True), 1)
    rows = [(at, word, "_", "X", "_", "_", head, "dep", "_", "_") for at, (word, head) in arcs]
    path = written(tmp_path, [("# label = 3",), *rows])
    english = get_task("english")
    (example,) = english.read_file(path).examples
    assert words(example) == (sentence,)
    assert example.sides == english.read(path.read_text()).sides


def test_labels_that_take_turns_are_not_row_numbers(tmp_path):
    rows = [(row, row % 10, f"( word{row} ( b c ) )") for row in range(40)]
    examples = get_task("trees").read_file(written(tmp_path, rows)).examples
    assert [example.label for example in examples] == list("0123456789") * 4


def test_training_rows_in_another_file_are_no_test(tmp_path, caplog):
    rows = [["label", "text"], *([n % 2, f"the {n} hums"] for n in range(40))]
    model = trained(written(tmp_path, rows))
    longer = [*rows, [1, "a new row"]]
    model.evaluate(written(tmp_path, longer, "copy.txt"))
    assert "Left out 36 of these 41 examples" in caplog.text  # 4 were for test
    assert model.evaluate(tmp_path / "copy.txt")["n"] == 5
    assert model.evaluate(written(tmp_path, longer[:1] + longer[-9:], "part.txt"))["n"] == 9
    assert "of these 9 examples are also in the training data" in caplog.text
    with pytest.raises(InputError, match=r"data\.txt has changed since"):
        model.evaluate(written(tmp_path, longer))


def test_a_script_or_a_log_is_not_data(tmp_path):
    files = [written(tmp_path, [], name) for name in ("my_train.tsv", "train.log", "train.py")]
    assert data_files(files, "train") == files[:1]


def test_a_table_whose_words_pass_for_formulas_points_to_the_trees_task(tmp_path):
    file = written(tmp_path, [["Fine, I think.", "Positive", "Ann"]] * 5)
    with pytest.raises(InputError, match=r"lone words\. .* task=.trees."):
        engine.train("tree-rnn", data=file)


@pytest.mark.parametrize(
    ("labels", "pair"),
    [
        (["calm", "upset", "calm."], "'calm.' and 'calm'"),
        (["calm", "upset", "Upset!"], "'Upset!' and 'upset'"),
        (["calm.", "upset.", "."], None),
    ],
)
def test_a_label_with_stray_punctuation_is_warned_of(labels, pair, tmp_path, cli):
    file = tmp_path / "moods.tsv"
    rows = (f"{label}\t( word{n} ( is here ) )\n" for n, label in enumerate(labels * 4))
    file.write_text("".join(rows))
    notes = " ".join(previewed(cli, file)["notes"])
    assert ("last punctuation" in notes) == (pair is not None)
    assert pair is None or pair in notes
