"""Categories, many children, dependency trees, word vectors and numeric targets."""

import ast
import json
import random

import numpy as np
import pytest

import engine
from engine.data.word_vector_files import read_vectors
from tests.support import close

SMALL = dict(task="trees", width=16, head_width=16, batch_size=32)
CONLLU = """\
# newdoc
# sent_id = 1
# label = calm
1-2\tdon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tdo\tdo\tAUX\t_\t_\t3\taux\t_\t_
2\tn't\tnot\tPART\t_\t_\t3\tadvmod\t_\t_
3\tshout\tshout\tVERB\t_\t_\t0\troot\t_\t_
3.1\tyou\t_\t_\t_\t_\t_\t_\t3:nsubj\t_
4\t(\t(\tPUNCT\t_\t_\t3\tpunct\t_\t_

# label = loud
1\t#\t#\tSYM\t_\t_\t2\tdep\t_\t_
2\tNew York\t_\tPROPN\t_\t_\t0\troot\t_\t_
"""


def written(path, rows):
    path.write_text("\n".join(rows) + "\n", "utf-8")
    return path


def phrases():
    """The words and the shape say nothing of the label."""
    choose = random.Random(0).choice
    for _ in range(400):
        kind, words = choose(["NP", "VP"]), [choose("abcd") for _ in range(4)]
        yield "{}\t(S ({} {} {} {}) (X {}))".format(kind.lower(), kind, *words)


@pytest.mark.parametrize("preset", ["tree-lstm", "child-sum"])
def test_a_task_that_categories_decide_needs_them(preset, tmp_path):
    data = written(tmp_path / "phrases.tsv", ["label\ttree", *phrases()])
    options = dict(SMALL, model=preset, data=data, steps=80, lr=0.02)
    blind, seeing = (engine.train(**options, categories=given) for given in (False, True))
    assert blind.evaluate()["accuracy"] < 0.75 and seeing.evaluate()["accuracy"] == 1
    assert seeing.predict("(S (VP a b c) (X d))")[0].prediction == "vp"


def test_the_node_types_of_python_can_be_learned(tmp_path):
    def brackets(node):
        children = [brackets(child) for child in ast.iter_child_nodes(node)]
        return f"({type(node).__name__} {' '.join(children)})"

    choose, rows = random.Random(0).choice, ["label\ttree"]
    for _ in range(300):
        label, code = choose([("list", "[{}]"), ("set", "{{{}}}")])
        inner = code.format(", ".join(["1", "-2", "3 + 4"][: choose([1, 2, 3])]))
        rows.append(f"{label}\t{brackets(ast.parse(f'f({inner})'))}")
    data = written(tmp_path / "python.tsv", rows)
    model = engine.train(**SMALL, model="child-sum", data=data, steps=100, lr=0.02, categories=True)
    assert model.evaluate()["accuracy"] == 1


def test_a_root_that_is_the_label_is_not_shown_to_the_model(tmp_path):
    data = written(tmp_path / "bank.txt", [f"({'AB'[n % 2]} (NP a b) c{n})" for n in range(40)])
    model = engine.train(**SMALL, model="child-sum", data=data, steps=30, categories=True)
    first, second = model.predict(["(A (NP a b) c)", "(B (NP a b) c)"])
    assert (first.truth, second.truth) == ("A", "B")
    assert first.probabilities == second.probabilities


@pytest.mark.parametrize("row", ["{0}\t({0} (NP a b) c{1})", "({0} ({0} a b) c{1})"])
def test_categories_that_give_the_label_away_are_refused(row, tmp_path):
    data = written(tmp_path / "bank.txt", [row.format("AB"[n % 2], n) for n in range(40)])
    with pytest.raises(ValueError, match="would show the model its answers"):
        engine.train(**SMALL, model="child-sum", data=data, steps=1, categories=True)


def test_child_sum_follows_the_equations_of_tai_et_al(tmp_path):
    data = written(
        tmp_path / "dev.conllu", [CONLLU.replace("New York", f"town{n}") for n in range(20)]
    )
    model = engine.train(**SMALL, model="child-sum", data=data, steps=5)
    weights = model.network.encoder.state_dict()

    def layer(name, x, h):
        return np.concatenate([x, h]) @ weights[f"op.{name}.weight"] + weights[f"op.{name}.bias"]

    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    def node(word, *children):
        x = weights["embedding.weight"][model.vocabulary[word]]
        i, o, u = np.split(layer("update", x, sum((h for h, _ in children), np.zeros(16))), 3)
        c = sigmoid(i) * np.tanh(u) + sum(sigmoid(layer("forget", x, h)) * c for h, c in children)
        return sigmoid(o) * np.tanh(c), c

    expected = node("shout", node("do"), node("#", node("n't")), node("do"))
    states = model.trace("do/2/aux shout/0/root n't/4/dep #/2/obj do/2/dep").sides[0].states
    close(states[0, -1, :32], np.concatenate(expected), 1e-5)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_conllu_is_read_without_its_ranges_empty_nodes_and_comments(cli, tmp_path, ending):
    (tmp_path / "dev.conllu").write_text(CONLLU, newline=ending)
    found = json.loads(cli("preview", tmp_path / "dev.conllu", "--json"))
    assert (found["rows"], found["leaves"], found["bad_rows"]) == (2, 6, [])
    assert found["labels"] == {"calm": 1, "loud": 1}


def test_pasted_conllu_keeps_its_arcs():
    side = engine.load("english").trace(CONLLU.split("\n\n")[0]).sides[0]
    assert side.tree == "( do ( n't ( shout -LRB- ) ) )"
    assert side.syntax.parents == (2, 2, -1, 2)
    assert side.syntax.categories == ("aux", "advmod", "root", "punct")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a/2/dep b/1/dep c/0/root", "circle"),
        ("a/0/root b/0/root", "one root"),
        ("a/0/root b/7/dep", "must be a word"),
        (CONLLU, "more than one sentence"),
    ],
)
def test_arcs_that_make_no_tree_are_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        engine.load("english").trace(text)


@pytest.mark.parametrize(
    "text",
    [
        "cat 1 2\ndog 3 4.5\n",
        "2 2\ncat 1 2 \ndog 3 4.5 \n",
        "\ufeffCat\t1\t2\r\n\r\ncat\t9\t9\r\n. . .\t0\t0\r\ndog\t3\t45e-1",
    ],
)
def test_word_vectors_are_read_as_glove_and_word2vec_write_them(tmp_path, text):
    (tmp_path / "vectors.txt").write_bytes(text.encode())
    vectors = read_vectors(tmp_path / "vectors.txt", {"cat"}, str.lower)
    assert {word: list(row) for word, row in vectors.items()} == {"cat": [1, 2], "dog": [3, 4.5]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"cat 1.0 2.0\ndog 3.0\n", "line 2: expected a word and 2 numbers"),
        (b"cat 1.0 2.0\ndog 3.0 4.0 5.0\n", "line 2: expected a word and 2 numbers"),
        (b"cat 1 2\ndog 3 4 5\n", "line 2: expected a word and 2 numbers"),
        (b"cat 1 nan\n", "finite"),
        (b"cat,1,2\n", "parted by spaces|none of the data's words"),
        (b"1 2\ncat \xff\xfe\x80\xbf\xff\xfe\x80\xbf", "binary"),
        (b"bird 1 2\n", "none of the data's words"),
    ],
)
def test_a_bad_file_of_vectors_is_refused(tmp_path, content, cause):
    (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_vectors(tmp_path / "vectors.txt", {"cat", "dog"}, str.lower)


def test_word_vectors_carry_a_label_to_words_that_training_never_met(tmp_path):
    vectors = ["good 1 0", "fine 1 0.1", "bad -1 0", "poor -1 0.1", "film 0 1"]
    rows = ["label\ttree"]
    for length in range(1, 30):
        rows += [f"up\t( good{' film' * length} )", f"down\t( bad{' film' * length} )"]
    file = written(tmp_path / "vectors.txt", vectors)
    data = written(tmp_path / "films.tsv", rows)
    run = engine.train(**SMALL, model="tree-lstm", data=data, steps=60, vectors=file).run
    file.unlink()
    verdicts = engine.load(run.path).predict(["( fine film )", "( poor film )"])
    assert [(verdict.prediction, verdict.notes) for verdict in verdicts] == [
        ("up", ()),
        ("down", ()),
    ]


def test_scores_are_learned_as_numbers_and_judged_by_pearson_s_r(cli, tmp_path):
    rng, worth = random.Random(0), {"a": 0.5, "b": 1.2, "c": 2.4}
    pairs = [(rng.choice("abc"), rng.choice("abc")) for _ in range(440)]
    scores = [round(worth[a] + worth[b] + rng.uniform(0, 0.2), 2) for a, b in pairs]
    texts = [(f"( the {a} )", f"( {b} word{rng.randrange(20)} )") for a, b in pairs]
    rows = [f"{a}\t{b}\t{score}" for (a, b), score in zip(texts, scores, strict=True)]
    header = "sentence_A\tsentence_B\trelatedness_score"
    train = written(tmp_path / "train.tsv", [header, *rows[:400]])
    dev = written(tmp_path / "dev.tsv", [header, *rows[400:]])
    model = engine.train(**SMALL, model="child-sum", data=train, steps=200, lr=0.02, numeric=True)

    values = np.array([verdict.value for verdict in model.predict(texts[400:])])
    found = model.evaluate(dev)
    close(found["pearson"], np.corrcoef(values, scores[400:])[0, 1], 1e-5)
    close(found["mse"], ((values - scores[400:]) ** 2).mean(), 1e-5)
    assert found["pearson"] > 0.95
    answer = engine.explain(model.trace(*texts[400])).answer
    assert f"says {values[0]:.4g}; its likeliest grade is" in answer
    assert "Pearson" in cli("eval", model.run.path, "--data", dev)
    words = written(tmp_path / "words.tsv", [header, "( a b )\t( b a )\thigh"])
    assert "'high' is not" in cli("eval", model.run.path, "--data", words, code=2)
