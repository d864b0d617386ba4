"""Files of minimal pairs, and a model's accuracy on them."""

import json

import openpyxl
import pytest

import engine
from engine.data.pairs import read_pairs
from engine.data.syntaxgym_formulas import parse_prediction, value_of

PAIRS = [
    ("Thou art here", "Thou xqz here", "noise"),
    ("my good lord", "my lord good good", "order"),
    ("zzq jjx", "the king", "noise"),
]


@pytest.fixture(scope="module")
def model():
    return engine.load("shakespeare")


def table(path, rows=PAIRS, header="good,bad,kind"):
    path.write_text("\n".join([header, *map(",".join, rows)]))
    return path


def suite(path, formula="(2;%a%) < (2;%b%)", **changes):
    def condition(name, *contents):
        regions = [{"region_number": n, "content": text} for n, text in enumerate(contents, 1)]
        return {"condition_name": name, "regions": regions}

    items = [
        [condition("a", "Thou ", "art", "", "zzzzzzq"), condition("b", "Thou", "xqz", ",", "here")],
        [condition("a", "my", "jjx", "", "is"), condition("b", "my", "lord", "", "qqqqqqqz")],
    ]
    content = {
        "meta": {"name": "mine", "metric": "sum"},
        "predictions": [{"type": "formula", "formula": formula}],
        "items": [{"item_number": n, "conditions": each} for n, each in enumerate(items, 1)],
    }
    path.write_text(json.dumps(content | changes, indent=1))
    return path


def test_every_kind_of_table_gives_the_same_figures(model, tmp_path):
    blimp = [{"sentence_bad": b, "sentence_good": g, "UID": "mine", "kind": k} for g, b, k in PAIRS]
    (tmp_path / "x.jsonl").write_text("\n".join(map(json.dumps, blimp)))
    book = openpyxl.Workbook()
    for row in [["My pairs"], ["Grammatical sentence", "Ungrammatical", "Kind"], *PAIRS]:
        book.active.append(row)
    book.save(tmp_path / "mine.xlsx")
    table(tmp_path / "mine.txt")
    for file in (
        table(tmp_path / "mine.csv"),
        *map(tmp_path.joinpath, ("x.jsonl", "mine.xlsx", "mine.txt")),
    ):
        found = model.evaluate(file, by="kind")
        assert (found["n"], found["accuracy"]) == (3, 2 / 3) and "start token" in found["method"]
        assert list(found["suites"]) == ["mine"]
        groups = found["by_kind"]
        assert {name: each["accuracy"] for name, each in groups.items()} == {
            "noise": 0.5,
            "order": 1,
        }
        assert found["interval"] == pytest.approx([0.208, 0.939], abs=1e-3)
    swapped = table(tmp_path / "swapped.csv", header="bad,good,kind")
    assert model.evaluate(swapped)["accuracy"] == 1 / 3


def test_a_suite_is_judged_on_its_regions(model, tmp_path):
    results = model.results(suite(tmp_path / "s.json"))
    right, wrong = results.judgements
    assert (right.is_right, right.good, right.bad) == (True, "Thou art zzzzzzq", "Thou xqz , here")
    good, bad = model.score([wrong.good, wrong.bad])
    assert not wrong.is_right and good.total < bad.total  # the whole sentences say otherwise
    assert wrong.margin == pytest.approx(bad.surprisal[1] - good.surprisal[1], abs=1e-3)
    for formula in ("(2;%b%) > (2;%a%)", "[(2;%b%) - (2;%a%)] > 0", "0 < (2;%b%) - (2;%a%)"):
        assert model.results(suite(tmp_path / "s.json", formula)).judgements == results.judgements


def test_every_prediction_of_a_suite_is_tested(model, tmp_path):
    formulas = ["(2;%a%) < (2;%b%)", "(2;%a%) > (2;%b%)", "(1;%a%) > 0"]
    results = model.results(suite(tmp_path / "s.json", predictions=formulas))
    found = results.summary()["suites"]["mine"]
    assert (found["accuracy"], found["n"]) == (0.5, 2)
    assert (found["predictions"], found["all_predictions"]) == ([0.5, 0.5, 1], 0)
    assert "50.0%, 50.0%, 100.0% of its items" in results.notes[0]
    with pytest.raises(ValueError, match="no region 9"):
        model.results(suite(tmp_path / "s.json", predictions=[*formulas, "(9;%a%) > 0"]))


@pytest.mark.parametrize(
    ("formula", "holds"),
    [
        ("(5;%a%) - (2;%a%) - (1;%a%) = 2", True),
        ("(5;%a%) - [(2;%a%) - (1;%a%)] = 2", False),
        ("(1;%a%) = 1.0005", True),
        ("(1;%a%) = 1.01", False),
        ("(1;%a%) > 0 | (1;%a%) > 2 & (1;%a%) > 3", True),
        ("((1;%a%) > 0 | (1;%a%) > 2) & (1;%a%) > 3", False),
        ("(*;%no-sub%) > -1", True),
    ],
)
def test_formulas(formula, holds):
    assert value_of(parse_prediction(formula), lambda region: region.number or 0) == holds


@pytest.mark.parametrize(
    "formula",
    ["", "(1;%a%)", "len('a') > 0", "[(1;%a%) > 2", "1 < (1;%a%) < 3", "1 > 0", "[" * 290],
)
def test_a_formula_that_is_none_is_refused(formula):
    with pytest.raises(ValueError, match="cannot be read"):
        parse_prediction(formula)


def test_a_folder_has_a_suite_for_each_file(cli, tmp_path):
    (folder := tmp_path / "all").mkdir()
    table(folder / "own.csv")
    suite(folder / "s.json")
    (folder / "LICENSE").write_text("Free for all.")
    out = tmp_path / "items.jsonl"
    found = json.loads(cli("eval", "shakespeare", "--data", folder, "--json", "--predictions", out))
    assert {name: each["n"] for name, each in found["suites"].items()} == {"own": 3, "mine": 2}
    correct = [json.loads(line)["correct"] for line in out.read_text().splitlines()]
    assert correct == [True, True, False, True, False] and found["accuracy"] == 0.6
    assert "Not read: LICENSE" in cli("eval", "shakespeare", "--data", folder)


def test_bad_data_is_refused_with_its_place(model, tmp_path):
    csv, json_ = tmp_path / "t.csv", tmp_path / "s.json"
    for make, cause in [
        (
            lambda: table(csv, [*PAIRS, ("a b", "a b ", "x")]),
            "line 5: the two sentences are the same",
        ),
        (lambda: table(csv, [*PAIRS, ("a b", "", "x")]), "line 5: a sentence is empty"),
        (
            lambda: table(csv, [*PAIRS * 3, ("Well", " no", "b", "x")]),
            "line 11: the row has 4 cells",
        ),
        (lambda: table(csv, header="x,y,z"), "Head one column 'good'"),
        (lambda: table(csv, header="good,bad,bad"), "two columns"),
        (lambda: table(csv, []), "holds no minimal pairs"),
        (lambda: suite(json_, "(9;%a%) > 0"), "item 1: the condition 'a' has no region 9"),
        (lambda: suite(json_, "(1;%c%) > 0"), "no condition 'c'"),
        (lambda: suite(json_, meta={"metric": "mean"}), "metric"),
        (lambda: suite(json_, items=[3]), "damaged"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.evaluate(make())
    results = model.results(table(csv, [*PAIRS, ("a", "a", "x")]), skip_bad_rows=True)
    assert results.overall.n == 3 and "Left out 1 bad row" in results.notes[0]
    with pytest.raises(ValueError, match="the columns are: 'kind'"):
        model.evaluate(table(csv), by="colour")
    with pytest.raises(ValueError, match="no language model"):
        engine.load("english").evaluate(table(csv))


def test_running_text_is_still_running_text(model, tmp_path):
    (tmp_path / "play.txt").write_text("Now, good my lord, be not so bad.\n" * 9)
    assert "suites" not in model.evaluate(tmp_path / "play.txt")
    with pytest.raises(ValueError, match="only for a language model on minimal pairs"):
        model.evaluate(tmp_path / "play.txt", no_start_token=True)


def test_sentences_that_are_the_same_in_pieces_tie(pretrained, tmp_path):
    results = pretrained("bert").model.results(table(tmp_path / "t.csv", [("a cat", "A CAT", "x")]))
    assert results.overall.accuracy == 0 and "tie counts as wrong" in results.notes[0]


def test_heads_are_ranked_on_the_bundled_pairs(pretrained):
    model = pretrained("llama").model
    ranking = engine.rank_heads(model)
    assert ranking.answers == 36 and len({head.accuracy for head in ranking.heads}) > 1
    for layer, head, accuracy in ranking.heads:
        assert model.evaluate(edits=engine.Ablate(layer, head))["accuracy"] == accuracy


def test_a_ranking_of_heads_says_how_its_pairs_were_scored(model, tmp_path):
    long = table(tmp_path / "t.csv", [("my lord " * 9 + "is", "my lord are", "x")])
    assert any("windows" in note for note in engine.rank_heads(model, long).notes)


def test_the_public_suites_are_read(public_data):
    assert len(read_pairs(public_data / "pairs" / "syntaxgym").items) == 248
    blimp = read_pairs(public_data / "pairs" / "blimp" / "npi_present_1.jsonl")
    assert len(blimp.items) == 1000 and blimp.items[0].cell("field") == "semantics"


def test_a_star_is_no_part_of_the_bad_sentence(model, tmp_path):
    starred = [
        (good, mark + bad, kind)
        for mark, (good, bad, kind) in zip(["*", "?? ", "*"], PAIRS, strict=True)
    ]
    data = read_pairs(table(tmp_path / "a.csv", [*starred, ("#1 is", "#1 are", "x")]))
    assert [item.sentences[1] for item in data.items] == [*(pair[1] for pair in PAIRS), "#1 are"]
    assert "3 bad sentences" in data.notes[0]


def test_an_item_keeps_the_number_that_its_table_gives_it(tmp_path):
    rows = [("17", "a b", "a c"), ("", "a b", "a d")]
    data = read_pairs(table(tmp_path / "a.csv", rows, "Item,good,bad"))
    assert [item.number for item in data.items] == ["17", "3"]


def test_scored_words_keep_the_columns_of_their_table(cli, tmp_path):
    file = table(tmp_path / "a.csv", [("art", "*are", "sg", "verb")], "good,bad,kind,word")
    cli("score", "thou", "--model", "shakespeare", "--data", file, "-o", tmp_path / "out.jsonl")
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [(row["word"], row["member"], row["kind"], row["data_word"]) for row in rows] == [
        ("thou", "", "", ""),
        ("art", "good", "sg", "verb"),
        ("are", "bad", "sg", "verb"),
    ]
    assert "sentence 2 is empty" in cli("score", "a", " ", "--model", "shakespeare", code=2)
