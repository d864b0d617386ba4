"""Sentences: cutting them into words, parsing them, and grading them."""

import itertools
import json
import math
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine.data.sentences import tokenise
from engine.models import parser
from engine.parses.spans import word_spans
from engine.trees.tree import Tree
from tests.support import close

SENTENCE = "The plot isn't bad, but the jokes fall flat."


@pytest.fixture(scope="module")
def english():
    return engine.load("english")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SENTENCE, "The plot is n't bad , but the jokes fall flat ."),
        ("It’s “fine”… I can't say—really!", "It 's `` fine '' ... I ca n't say -- really !"),
        ('Mr. Lee (aged 40) said "no".', "Mr. Lee -LRB- aged 40 -RRB- said `` no '' ."),
        ("A well-made U.S. film, $1,000.50", "A well-made U.S. film , $ 1,000.50"),
        ("the actors' café cannot", "the actors ' café can not"),
    ],
)
def test_text_is_cut_as_the_treebank_is(text, words):
    assert [word for word, _ in tokenise(text)] == words.split()


@given(st.text(st.sampled_from("ab't.n ()\"-s,é1\n"), max_size=30))
def test_every_character_belongs_to_one_word(text):
    assert "".join(text[start:stop] for _, (start, stop) in tokenise(text)) == "".join(text.split())


def test_a_sentence_is_parsed_and_graded(english):
    trace = english.trace(SENTENCE)
    side = trace.sides[0]
    assert trace.verdict.notes == () and trace.verdict.parsed == (side.tree,)
    assert "( The plot )" in side.tree and "( the jokes )" in side.tree
    assert {SENTENCE[slice(*span)] for span in side.spans} >= {"n't", "The plot", SENTENCE}
    texts = ["A wonderful, moving film.", "This film is very good.", "This film is not very good."]
    best, good, not_good = (int(verdict.prediction) for verdict in english.predict(texts))
    assert best >= good > 2 > not_good


def test_no_word_is_unknown(english):
    first, second, emoji = english.predict(["unputdownable", "unwatchably", "a 🙂"])
    assert first.notes == second.notes == ()
    assert first.probabilities != second.probabilities
    assert emoji.notes == ("english has no pieces for: 🙂",)


def test_a_typed_parse_is_used_as_given(english):
    left, right = "( ( not very ) good )", "( not ( very good ) )"
    traces = [english.trace(text) for text in (left, right)]
    assert [trace.sides[0].tree for trace in traces] == [left, right]
    assert traces[0].verdict.probabilities != traces[1].verdict.probabilities
    own = english.trace("not very good")
    assert english.trace(own.sides[0].tree).verdict.probabilities == own.verdict.probabilities


def all_parses(stack, last, odds):
    """Each with its log probability."""
    if stack == (0, last):
        return [(0.0, ())]
    shift, reduce = (*stack, stack[-1] + 1), (*stack[:-2], stack[-1])
    if len(stack) < 3:
        steps = [(parser.SHIFT, shift, 1)]
    elif stack[-1] == last:
        steps = [(parser.REDUCE, reduce, 1)]
    else:
        chance = 1 / (1 + math.exp(-odds[stack[-3:]]))
        steps = [(parser.SHIFT, shift, 1 - chance), (parser.REDUCE, reduce, chance)]
    return [
        (math.log(chance) + rest, (action, *actions))
        for action, after, chance in steps
        for rest, actions in all_parses(after, last, odds)
    ]


@pytest.mark.parametrize(("words", "seed"), list(itertools.product([1, 2, 4], range(5))))
def test_the_beam_finds_the_likeliest_parse_of_a_short_sentence(words, seed):
    odds = np.random.default_rng(seed).normal(size=(5, 5, 5))
    steps = parser._beam_search(0, words, lambda tops: odds[tuple(tops.T)])
    log_probability, actions = max(all_parses((0,), words, odds))
    assert tuple(action for action, _ in steps) == actions
    assert sum(math.log(chance or 1) for _, chance in steps) == pytest.approx(log_probability)


def inner_spans(tree):
    spans = set(word_spans(Tree.from_tokens(tree.split())))
    words = max(stop for _, stop in spans)
    return {(start, stop) for start, stop in spans if 1 < stop - start < words}


def test_eval_hides_the_trees_and_scores_its_own(english, tmp_path):
    words = "the film is not very good".split()
    shapes = ["( ( ( ( ( {} {} ) {} ) {} ) {} ) {} )", "( ( {} {} ) ( ( {} {} ) ( {} {} ) ) )"]
    own = english.predict(" ".join(words))[0]
    for shape in shapes:
        tree = shape.format(*words)
        (tmp_path / "dev.tsv").write_text(f"label\ttree\n1\t{tree}\n")
        found = english.evaluate(tmp_path / "dev.tsv")
        assert found["parse_f1"] == len(inner_spans(tree) & inner_spans(own.parsed[0])) / 4
        close(found["loss"], -math.log(own.probabilities["1"]), 1e-5)


def test_only_written_phrases_are_scored(english, tmp_path):
    rows = ["1\t(S (NP the jokes) fall flat)", *["1\tthe jokes fall flat"] * 3]
    (tmp_path / "dev.tsv").write_text("\n".join(["label\ttree", *rows]))
    assert english.evaluate(tmp_path / "dev.tsv")["parse_f1"] == 1
    (tmp_path / "dev.tsv").write_text("label\ttree\n1\t(S (NP the very long film) (VP is dull))")
    assert english.evaluate(tmp_path / "dev.tsv")["parse_f1"] == 1


def test_plain_sentences_do_not_teach_the_parser_chains(tmp_path):
    rows = [f"{n % 2}\tthe jokes fall flat {n} times" for n in range(60)]
    (tmp_path / "plain.tsv").write_text("\n".join(["label\ttext", *rows]))
    options = dict(data=tmp_path / "plain.tsv", steps=30, lr=0.02, width=16, parser_width=16)
    model = engine.train(model="english", **options)
    model = engine.load(model.run.path, checkpoint=30)
    assert "( the jokes )" in model.predict("the jokes fall flat 7 times")[0].parsed[0]
    assert "parse_f1" not in model.evaluate()


@pytest.mark.parametrize(
    "text", ["(Really, it isn't bad.)", "(NOT good)", "(1) buy it :(", "9/11/01.", "[MASK]"]
)
def test_a_sentence_is_not_mistaken_for_a_tree(english, text):
    assert english.predict(text)[0].prediction
    assert english.trace(text).sides[0].step_probabilities is not None


@given(st.permutations(range(1, 8)), st.randoms())
def test_words_keep_their_order_whatever_their_arcs(english, top_down, rng):
    heads = {word: rng.choice(top_down[:n] or [0]) for n, word in enumerate(top_down)}
    side = english.trace(" ".join(f"w{word}/{heads[word]}/dep" for word in range(1, 8))).sides[0]
    assert [token for token in side.tokens if token != ")"] == [f"w{n}" for n in range(1, 8)]
    assert side.syntax.parents == tuple(heads[word] - 1 for word in range(1, 8))


def test_the_preset_learns_to_parse_another_treebank(cli, tmp_path):
    """Its adjectives follow their nouns, and its verbs go with their subjects."""
    choose = random.Random(0).choice

    def phrase():
        noun = f"(NP {choose(['cat', 'dog', 'film'])} {choose(['red', 'old'])})"
        return choose([noun, f"(NP {noun} {choose(['red', 'old'])})", "it"])

    rows = [f"({choose('SQ')} (VP {phrase()} saw) {phrase()})" for _ in range(300)]
    (tmp_path / "bank.txt").write_text("\n".join(rows))
    run = tmp_path / "run"
    small = ["--set", "width=16", "--set", "parser_width=16", "--set", "lr=0.02"]
    cli(
        "train",
        "--model",
        "english",
        "--data",
        tmp_path / "bank.txt",
        "--steps",
        60,
        "--out",
        run,
        *small,
    )
    assert json.loads(cli("eval", run, "--json"))["parse_f1"] == 1
    answer = json.loads(cli("predict", "dog old saw cat red old", "--model", run, "--json"))
    assert answer["parsed"] == ["( ( ( dog old ) saw ) ( ( cat red ) old ) )"]


def test_the_word_transformer_sees_no_tree():
    model = engine.load("english-transformer")
    plain, parsed = model.trace("not very good"), model.trace("( ( not very ) good )")
    assert plain.sides[0].tokens == ("not", "very", "good")
    close(plain.sides[0].attention, parsed.sides[0].attention)


def test_english_loads_only_when_it_is_chosen():
    check = "import engine, sys; engine.load('worlds').predict([('a', 'a')]); print(*sys.modules)"
    assert (
        "tokenizers"
        not in subprocess.check_output([sys.executable, "-c", check], text=True).split()
    )
