"""Vectors in bulk agree with traces, and a probe stands beside its control."""

import itertools
from random import Random

import numpy as np
import pytest

import engine
import explorer
from engine import autograd
from tests.support import ARITHMETIC, TINY, close

FORMULAS = ["not (a and b) or c", "( ( not a ) ( or d ) )", "a", "rain -> wet", "a"]
TEXTS = {
    "listops": ["[MAX 2 [MIN 4 7 ] 0 ]", "[SM 1 2 ]"],
    "english": ["A fine film.", "It drags on and on."],
    "english-transformer": ["A fine film.", "It drags on and on."],
    "shakespeare": ["Thou art", "a"],
    "scan-transformer": ["jump twice", "walk"],
}
LOGIC = ["worlds", "tree-lstm", "lstm", "transformer", "feedback", "learned-stack", "precedence"]


@pytest.mark.parametrize("name", [*LOGIC, *TEXTS])
def test_vectors_are_those_of_a_trace(name):
    model, texts = engine.load(name), TEXTS.get(name, FORMULAS)
    sides = [model.trace(*[text] * model.config.sides).sides[0] for text in texts]
    for (vectors, spans), side in zip(model.vectors(texts, nodes=True), sides, strict=True):
        close(vectors, side.states[-1], 1e-3)
        assert spans.tolist() == side.spans.tolist()
    if name == "english-transformer":  # its answer is made from the mean of its words
        logits = model.logits_from(autograd.tensor(model.vectors(texts)))
        close(logits.softmax(-1).amax(-1), [each.confidence for each in model.predict(texts)], 1e-4)
    elif "vectors" in model.offers:
        close(model.vectors(texts), [side.states[-1, -1] for side in sides], 1e-3)


@pytest.mark.parametrize("name", ["tree-lstm", "lstm", "transformer", "feedback"])
def test_spans_that_are_found_in_bulk_are_the_parser_s(name):
    model = engine.load(name)
    pairs = itertools.islice(model.task.generator.generate(1, 8, Random(0)), 20)
    texts = [" ".join(side) for pair in pairs for side in pair.sides]
    texts += ["a", "  ( not\t( a\xa0( or  b ) ) ) "]
    assert model.task.token_spans(texts) is not None is model.task.token_spans([*texts, "not a"])
    parsed = model.vectors([*texts, "not a"], nodes=True)[:-1]
    for found, expected in zip(model.vectors(texts, nodes=True), parsed, strict=True):
        assert found.spans.tolist() == expected.spans.tolist()
        close(found.vectors, expected.vectors, 1e-3)


def test_a_pretrained_model_has_states_but_no_one_vector(pretrained):
    model = pretrained("bert").model
    (nodes,) = model.vectors("the cat sat", nodes=True)
    close(nodes.vectors, model.trace("the cat sat").sides[0].states[-1], 1e-4)
    with pytest.raises(ValueError, match="nodes=True"):
        model.vectors(["the cat sat"])


def test_a_bad_item_is_named():
    model = engine.load("tree-rnn")
    assert model.vectors([]).shape == (0, 128) and model.vectors([], nodes=True) == []
    for text, cause in [("a and", "character"), ("p & q & r & s & t & u & w", "six variables")]:
        with pytest.raises(ValueError, match=f"item 1: .*{cause}"):
            model.vectors(["a", text])
    with pytest.raises(ValueError, match="a string"):
        model.vectors([("a", "b")])


def test_a_probe_reads_what_training_put_there_and_no_noise(qapp, tmp_path):
    code = ARITHMETIC.with_name("fuzzy.py")
    small = TINY | dict(width=24, head_width=32, examples=2000, batch_size=32, steps=150)
    model = engine.train("tree-gated", code=code, **small)
    found = engine.probe(model)
    assert found.accuracy > found.control + 0.2 > found.majority and found.n > 100
    noise = np.random.default_rng(0)
    chance = engine.probe(model, lambda text: int(noise.integers(2)))
    assert abs(chance.accuracy - 0.5) < 0.08

    (reading,) = found.read(model.vectors("7 and not(4)"))
    explorer.figure(model.trace("7 and not(4)"), "stack").save(tmp_path / "stack.svg")
    drawn = (tmp_path / "stack.svg").read_text("utf-8")
    assert f"by a probe: {reading}<" in drawn and f"({found.control:.0%}" in drawn
    with pytest.raises(ValueError, match="classes, not numbers"):
        engine.probe(model, lambda text: len(text) / 7)
    with pytest.raises(ValueError, match="give a target"):
        engine.probe(engine.load("tree-rnn"))
