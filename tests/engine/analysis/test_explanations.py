"""Each explanation against a slow oracle: really rewrite, really patch, really ablate."""

import itertools
import json
import math
from functools import cache
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine
from engine import Ablate, Patch
from engine.analysis import patching, rewrites
from engine.analysis.ablation import head_that_matters
from engine.analysis.patching import flows
from engine.analysis.stack import clocks
from engine.tasks.logic import TASK as LOGIC
from engine.tasks.logic import relation
from engine.tasks.logic.shortest import shorter_equivalents, swapped_operands
from engine.tasks.logic.truth import RELATIONS
from tests.support import close

load = cache(engine.load)
PAIR = "not (a and b) or (c and d)", "not a and c"


def formulas(letters, most):
    def bigger(part):
        joined = st.tuples(part, st.sampled_from(["and", "or"]), part).map(
            "({0[0]} {0[1]} {0[2]})".format
        )
        return joined | part.map("not {}".format)

    return st.recursive(st.sampled_from(letters), bigger, max_leaves=most)


def operators(text):
    return sum(word in ("not", "and", "or") for word in text.split())


@settings(max_examples=60)
@given(formulas("abcdefgh", 10))
def test_every_rewrite_keeps_the_meaning(text):
    tree = LOGIC.read(text, text).trees[0]
    for node, shorter in shorter_equivalents(tree):
        was = str(tree.subtree(node))
        assert relation(was, str(shorter)) == "="
        assert operators(str(shorter)) < operators(was)
    for node, swapped in swapped_operands(tree):
        assert relation(str(tree.subtree(node)), str(swapped)) == "="
        assert swapped != tree.subtree(node) and len(swapped) == len(tree.subtree(node))


@pytest.mark.parametrize(
    ("text", "fewest"),
    [
        ("not (not d and b)", 2),
        ("(a and b) or (a and c)", 2),
        ("(f or (f and e)) and (f or a or b or c or d)", 0),
        ("not a and not b and not c and not d and not e and not f and not g", 7),
    ],
)
def test_the_shortest_form_is_found(text, fewest):
    tree = LOGIC.read(text, text).trees[0]
    forms = [str(form) for node, form in shorter_equivalents(tree) if node == tree.root]
    assert min(map(operators, forms)) == fewest


def mistakes(name, size, count):
    model = load(name)
    examples = itertools.islice(model.task.generator.generate(size, size, Random(0)), 150)
    inputs = [model.task.notation.write_example(example) for example in examples]
    verdicts = model.predict(inputs)
    wrong = [each for each, v in zip(inputs, verdicts, strict=True) if v.prediction != v.truth]
    assert len(wrong) >= count
    return wrong[:count]


@pytest.mark.parametrize(
    ("name", "size"), [("transformer", 9), ("lstm", 9), ("listops-feedback", 2)]
)
def test_the_rewrite_mends_the_mistake_and_no_smaller_one_does(name, size):
    model, mended = load(name), 0
    for texts in mistakes(name, size, 6):
        trace = model.trace(*texts)
        mending = []
        for side, tree in enumerate(trace.question.trees):
            for node, form in model.task.meaning.shorter(tree):
                inputs = list(texts)
                inputs[side] = str(tree.replace(node, form.words))
                if model.trace(*inputs).verdict.prediction == trace.verdict.truth:
                    mending.append(len(tree.subtree(node)))
        found = rewrites.diagnose(trace).rewrite
        assert (found is not None) == bool(mending)
        if found:
            mended += 1
            assert len(trace.question.trees[found.side].subtree(found.node)) == min(mending)
            after = model.trace(*found.question.texts).verdict
            assert after.prediction == after.truth == trace.verdict.truth
    assert mended


def test_an_explanation_keeps_ones_own_names():
    trace = load("lstm").trace("rain and (wet or wet)", "(wet or cold) and rain")
    found = engine.explain(trace)
    assert found.sentence == "It is right if “wet ∨ wet” is written “wet”."
    assert found.diagnosis.rewrite.question.texts == ("rain ∧ wet", "(wet or cold) and rain")
    assert "rain and cold are true, and wet is false" in found.answer
    assert flows([trace], (0, 0), "cold")[0].outcome.change.becomes == "c"
    # Here the names would get other letters, and the model another input.
    swapped = LOGIC.with_side(trace.question, 0, LOGIC.read("b and a", "a").trees[0])
    assert swapped.texts == ("b ∧ a", "(b ∨ c) ∧ a")


def test_it_says_when_there_is_no_rewrite(monkeypatch):
    assert "no mistake" in engine.explain(load("lstm").trace("a", "a")).sentence
    assert "not known" in engine.explain(load("shakespeare").trace("To be")).sentence
    unmended = engine.explain(load("lstm").trace("c and (e or a)", "e or (c and d)"))
    assert unmended.summary()["rewrite"] is None and unmended.sentence.startswith("No shorter")
    assert unmended.answer.endswith("A true and B false: a and c are true, and d and e are false.")
    monkeypatch.setattr(rewrites, "_MAX_TOKENS", 1)
    assert "too long" in engine.explain(load("lstm").trace("(e or f) and (b or e)", "e")).sentence


@settings(max_examples=40)
@given(formulas("abc", 4), formulas("abc", 4))
def test_every_wrong_relation_is_refuted_and_the_right_one_is_not(a, b):
    question = LOGIC.read(a, b)
    for label in RELATIONS:
        assert bool(LOGIC.meaning.refutation(question.trees, label, {})) == (
            label != question.truth
        )


def log_odds(verdict, outcome, labels):
    chances = verdict.probabilities
    return math.log(chances[labels[outcome.towards]] / chances[labels[outcome.away]])


@pytest.mark.parametrize(
    ("name", "texts", "edits"),
    [
        ("transformer", ("not (a and b)", "not a"), [Ablate(1, 2)]),
        ("feedback", ("not (a and b)", "not a"), []),
        ("lstm", ("not a", "not (a and b)"), []),
        ("tree-gated", PAIR, []),
        ("tree-lstm", PAIR, []),
        ("worlds", PAIR, []),
        ("learned-stack", ("not (a and b)", "not a"), []),
        ("listops", ("[MAX 2 [MIN 4 7 ] 0 ]",), []),
        ("shakespeare", ("KING RI",), []),
    ],
)
def test_each_effect_is_that_of_one_patch(name, texts, edits):
    model = load(name)
    trace = model.trace(*texts, edits=edits)
    (flow,) = flows([trace])
    outcome, side = flow.outcome, flow.outcome.change.side
    changed = model.trace(*map(model.task.notation.write, outcome.question.sides), edits=edits)
    assert changed.verdict.truth == outcome.question.truth
    assert trace.verdict.truth is None or changed.verdict.truth != trace.verdict.truth
    differing = [a != b for a, b in zip(flow.side.tokens, changed.sides[side].tokens, strict=True)]
    assert np.flatnonzero(differing).tolist() == [flow.position]

    before = log_odds(trace.verdict, outcome, model.labels)
    close(outcome.shift, log_odds(changed.verdict, outcome, model.labels) - before, 2e-3)
    expected = np.zeros(flow.effects.shape)
    for (number, row), position in itertools.product(enumerate(flow.rows), range(len(flow.side))):
        if row.name == "counters":
            patch = Patch(side, "counters", position, changed.sides[side].counters[position])
        else:
            value = flow.side.states[row.layer, position].copy()
            value[row.units] = changed.sides[side].states[row.layer, position, row.units]
            patch = Patch(side, row.layer, position, value)
        patched = model.trace(*texts, edits=[*edits, patch])
        expected[number, position] = log_odds(patched.verdict, outcome, model.labels) - before
    close(flow.effects, expected, 2e-3)
    assert abs(outcome.shift) > 1


def test_in_a_tree_the_effect_climbs_and_two_models_share_the_change():
    traces = [load(name).trace(*PAIR) for name in ("tree-gated", "transformer")]
    tree, attention = flows(traces, (0, 1), "e")
    assert np.flatnonzero(tree.shares[0] > 0.99).tolist() == [1, 5, 6, 14]
    assert attention.outcome.change == tree.outcome.change == (0, 1, "e")


def test_a_long_input_gets_a_sample_that_is_still_exact(monkeypatch):
    trace = load("transformer").trace(*PAIR)
    (whole,) = flows([trace], (0, 1), "e")
    monkeypatch.setattr(patching, "_MAX_PATCHED_TOKENS", 500)
    (sample,) = flows([trace], (0, 1), "e")
    is_measured = np.isfinite(sample.effects)
    assert 3 <= sample.measured_positions < 8 and is_measured[:, [1, -1]].all()
    close(sample.effects[is_measured], whole.effects[is_measured], 1e-3)


@pytest.mark.parametrize(
    ("word", "becomes", "message"),
    [
        ((2, 0), "a", "no side 2"),
        ((0, 9), "a", "no word 9"),
        ((0, 9), None, "no word 9"),
        ((0, 1), "and", "cannot be changed"),
        ((0, 1), "a", "cannot be changed"),
        ((0, 1), "z", "does not know 'z'"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused(word, becomes, message):
    with pytest.raises(ValueError, match=message):
        flows([load("lstm").trace(*PAIR)], word, becomes)


@pytest.mark.parametrize("name", ["transformer", "feedback"])
def test_each_heads_effect_is_that_of_ablating_it(name):
    model, texts = load(name), ("e or a", "(b and d) and (e or a)")
    trace = model.trace(*texts, edits=[Ablate(0, 1)])
    heads = engine.explain(trace).heads
    truth = trace.verdict.truth
    for layer, head, effect, _ in heads:
        (after,) = model.predict([texts], edits=[Ablate(0, 1), Ablate(layer, head)])
        close(effect, after.probabilities[truth] - trace.verdict.probabilities[truth], 1e-4)
    sizes = [abs(each.effect) for each in heads]
    assert sizes == sorted(sizes, reverse=True) and sizes[0] > 0.1
    assert len(heads) == np.prod(trace.sides[0].attention.shape[:2])
    assert head_that_matters(trace) == heads[0][:2]


def test_limits_and_patches_are_refused():
    with pytest.raises(ValueError, match="at most 250 nodes a side, and this has 301"):
        engine.explain(load("transformer").trace("~" * 150 + "a", "a"))
    with pytest.raises(ValueError, match="patch"):
        engine.explain(load("lstm").trace("a", "a", edits=[Patch(0, 0, 0, np.zeros(192))]))


def test_explain_as_a_command(cli):
    found = json.loads(cli("explain", "(e or f) and (b or e)", "e", "--model", "lstm", "--json"))
    assert (found["truth"], found["prediction"], found["heads"]) == (">", "<", [])
    rewrite = found["rewrite"]
    assert relation(rewrite["was"], rewrite["becomes"]) == "="
    assert load("lstm").trace(rewrite["left"], rewrite["right"]).verdict.prediction == ">"
    assert "Layer" in cli("explain", *PAIR, "--model", "feedback")
    assert "character 4" in cli("explain", "a &", "b", code=2)


def test_heads_as_a_command_agrees_with_eval(cli, tmp_path):
    data = tmp_path / "pairs.tsv"
    data.write_text(cli("generate", "--task", "logic", "--size", "3-5", "--count", "40"))
    found = json.loads(cli("heads", "feedback", "--data", data, "--json"))
    model = load("feedback")
    assert (found["n"], found["accuracy"]) == (40, model.evaluate(data)["accuracy"])
    accuracies = [each.pop("accuracy") for each in found["ablation"]]
    expected = [
        model.evaluate(data, edits=Ablate(**each))["accuracy"] for each in found["ablation"]
    ]
    assert accuracies == expected == sorted(expected) and accuracies[0] < found["accuracy"]
    assert "9 sampled from pairs.tsv" in cli("heads", "feedback", "--data", data, "--sample", 9)
    assert "no attention heads" in cli("heads", "lstm", code=2)
    assert "from 1 up" in cli("heads", "feedback", "--sample", 0, code=2)


def test_heads_are_ranked_under_edits_that_have_been_checked():
    model = load("feedback")
    ranking = engine.rank_heads(model, sample=5, edits=Ablate(0, 1))
    assert (0, 1, ranking.accuracy) in ranking.heads  # it was off already
    with pytest.raises(ValueError, match="there is no head 99"):
        engine.rank_heads(model, sample=5, edits=[Ablate(0, 99)])


def test_two_models_keep_pace_token_by_token():
    tree, sequence = (load(name).trace("not a", "a and b") for name in ("tree-rnn", "lstm"))
    assert clocks(tree.sides[0], sequence.sides[0]).tolist() == [[0, 0, 1, 2, 3], [0, 1, 2, 3, 4]]
    assert clocks(*tree.sides).tolist() == [[0, 1, 2, 3, 3, 3], [0, 1, 2, 3, 4, 5]]
