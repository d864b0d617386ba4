"""Models that are not told the parse: the learned stack, and the feedback transformer."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import autograd, nn
from engine.inference import parses
from engine.models.batch import CLOSE_ID, OPEN_ID, Batch
from engine.models.cells import GatedCell
from engine.models.feedback import stick_breaking
from engine.models.learned_stack import Controller, soft_tops
from engine.models.prefixes import by_time
from engine.parses import spans
from engine.training.distributed import ProcessGroup
from engine.training.preparation import prepare_data
from engine.training.state import TrainState
from engine.trees import executor
from engine.trees.schedule import plan
from engine.trees.tree import Tree
from tests.support import bundled, close, tiny_config

PAIR = "not (a and b) or (c and d)", "¬a ∧ c"


def tree(text):
    return Tree.from_tokens(text.split())


@st.composite
def trees_of(draw, words):
    if len(words) == 1:
        return words[0]
    cut = draw(st.integers(1, len(words) - 1))
    return f"( {draw(trees_of(words[:cut]))} {draw(trees_of(words[cut:]))} )"


@given(st.data(), st.lists(st.sampled_from("ww#"), min_size=1, max_size=9).map(lambda w: ["w", *w]))
def test_spans_are_compared_as_by_trying_every_pair(data, words):
    own = tree(data.draw(trees_of(words)))
    true = tree(data.draw(trees_of([word for word in words if word != "#"])))
    found, missed, crossing = spans.compare(own, true, lambda *_: True, {"#"})

    def inner_spans(tree):
        return {span for span in spans.word_spans(tree) if span[1] - span[0] > 1}

    made = inner_spans(spans.without_leaves(own, {"#"}))
    parts = inner_spans(true) - {(0, words.count("w"))}
    crossed = {(a, b) for a, b in made for c, d in parts if a < c < b < d or c < a < d < b}
    assert (len(found), len(missed)) == (len(parts & made), len(parts - made))
    assert sorted(spans.word_spans(own, {"#"})[node] for node in crossing) == sorted(crossed)


def test_only_whole_subformulas_count():
    model = bundled("learned-stack")
    true = tree("( ( not a ) ( or ( b ( and c ) ) ) )")
    other_way = tree("( ( ( not a ) or ) ( ( b and ) c ) )")
    chain = tree("( ( ( ( ( not a ) or ) b ) and ) c )")
    assert spans.f1(*map(len, parses.agreement(model, other_way, true))) == 1
    assert list(map(len, parses.agreement(model, chain, true))) == [1, 1, 2]
    assert spans.f1(1, 1, 2) == pytest.approx(2 * (1 / 3) * (1 / 2) / (1 / 3 + 1 / 2))


def test_a_soft_stack_with_sure_decisions_is_the_hard_one():
    with nn.seeded(0):
        controller, cell, embedding = Controller(1, 6, ()), GatedCell(8), nn.Embedding(6, 8)
    for word, reduces in enumerate([0, 2, 0, 0, 1, 1]):
        controller.logits.data[0, word, reduces] = 1
    ids = np.array([0, 4, 0, 5, 4, 1, 1, 5, 0, 0, 4, 5, 1, 4, 1])
    batch = Batch(ids, np.array([7, 1, 7]))
    schedule = plan(controller.forest(batch), "level", False)
    hard = executor.run(schedule, embedding.weight, cell, schedule.roots)
    prefixes = by_time(batch, share=True)
    rows = np.concatenate([step.ids for step in prefixes.steps])
    soft = soft_tops(prefixes, embedding(rows), controller.choices()[0][rows], cell)
    close(soft[prefixes.rows_at(None)].numpy(), hard.numpy(), 1e-5)


def started(preset, task="logic", **changes):
    config, data, *_ = prepare_data(tiny_config(preset, task, steps=8, **changes))
    return lambda: TrainState(config, data, "numpy", "cpu", ProcessGroup())


@pytest.mark.parametrize("bracket", [OPEN_ID, CLOSE_ID])
@pytest.mark.parametrize(
    ("preset", "composer"),
    [("learned-stack", "gated"), ("learned-stack", "worlds"), ("feedback", "gated")],
)
def test_nothing_knows_which_token_is_a_bracket(preset, composer, bracket):
    """Exchange the ids of a bracket and "not", and their weights: every gradient stays the same."""
    start = started(preset, scouts=1, composer=composer)
    words = prepare_data(tiny_config(preset, composer=composer))[0].words
    negation = 4 + words.index("not")
    same = np.arange(4 + len(words))
    swap = same.copy()
    swap[[bracket, negation]] = negation, bracket

    def gradients(order):
        state = start()
        state.network.begin_step(0, np.random.default_rng(0))
        batch = state.sampler.batch(0, state.sampler.rows(0))
        batch = Batch(order[batch.ids], batch.lengths, batch.labels)
        by_word = [p for p in state.parameters if len(order) in p.shape[:2]]
        for parameter in by_word:
            parameter.data[...] = parameter.data.take(order, parameter.shape.index(len(order)))
        loss = nn.CrossEntropyLoss()(state.network(batch), batch.labels)
        extra = state.network.extra_loss(batch)
        (loss if extra is None else loss + extra).backward()
        return [p.grad.numpy().take(order, p.shape.index(len(order))) for p in by_word]

    plain, swapped = gradients(same), gradients(swap)
    assert len(plain) >= 2 and all(gradient.any() for gradient in plain)
    for a, b in zip(plain, swapped, strict=True):
        close(a, b, 1e-4)


@pytest.mark.parametrize("name", ["listops-learned", "listops-feedback"])
def test_listops_is_read_without_its_round_brackets(name):
    (side,) = bundled(name).trace("[MAX 2 [MIN 4 7 ] 0 ]").sides
    assert [token for token in side.tokens if token != ")"] == "[MAX 2 [MIN 4 7 ] 0 ]".split()
    batch = side.model.vocabulary.encode(side.question.sides)
    without = batch.keeping((batch.ids != OPEN_ID) & (batch.ids != CLOSE_ID))
    close(side.model.network(without).numpy(), side.model.network(batch).numpy(), 0)


@pytest.mark.parametrize("stop", [2, 5, 7])  # in the soft search, in the hard one, and after both
@pytest.mark.parametrize("preset", ["learned-stack", "feedback", "worlds"])
def test_a_new_process_goes_on_exactly(preset, stop):
    start = started(preset, search_steps=6, scouts=2)
    whole, resumed = start(), start()
    for step in range(8):
        if step == stop:
            resumed.load_state_dict(whole.state_dict())
        next(whole.train(step))
    for step in range(stop, 8):
        next(resumed.train(step))
    np.testing.assert_equal(resumed.state_dict(), whole.state_dict())


def test_the_search_moves_the_tables_and_then_leaves_them():
    state = started("learned-stack", "listops", search_steps=4, scouts=2)()
    tables = []
    for step in range(6):
        next(state.train(step))
        tables.append(state.network.controller.logits.data.copy())
    assert (tables[1] != tables[0]).any() and (tables[1][0] != tables[1][1]).any()
    np.testing.assert_equal(tables[5], tables[3])


def test_predict_gives_the_found_trees_and_eval_scores_them(cli, tmp_path):
    answer = json.loads(cli("predict", *PAIR, "--model", "learned-stack", "--json"))
    assert answer["parsed"] == [answer["left"], answer["right"]]
    assert "parsed" not in json.loads(cli("predict", *PAIR, "--json"))
    (data := tmp_path / "long").write_text(cli("generate", "--size", 12, "--count", 30))
    assert json.loads(cli("eval", "learned-stack", "--data", data, "--json"))["parse_f1"] == 1
    assert "parse_f1" not in bundled("tree-rnn").evaluate(data)

    fresh = engine.train(model="learned-stack", steps=1, starts=1, search_steps=0, examples=200)
    assert fresh.evaluate(data)["parse_f1"] < 0.7
    assert fresh.predict([("(a or b) and c", "a")])[0].parsed == (
        "( a ( or ( b ( and c ) ) ) )",
        "a",
    )


def test_a_found_tree_has_the_true_meanings_and_its_decisions():
    side = bundled("learned-stack").trace(*PAIR).sides[0]
    given = bundled("worlds").trace(*PAIR).sides[0]
    assert side.tree == given.tree and given.decisions is None
    assert [t for t in side.truths if t is not None] == [t for t in given.truths if t is not None]
    assert side.decisions.shape == (side.steps.count("shift"), 3)
    close(side.decisions.sum(1), np.ones(len(side.decisions)), 1e-5)


def test_stick_breaking_gives_the_nearest_match_the_weight():
    shares = np.array([0.1, 0.9, 0.9])
    weights = stick_breaking(autograd.tensor(np.log(shares / (1 - shares))))
    close(weights.numpy(), [0.1, 0.9 * 0.9, 0.9 * 0.1 * 0.9], 1e-6)
    scores = np.random.default_rng(0).normal(0, 4, (2, 3, 5))
    assert autograd.gradcheck(stick_breaking, [autograd.tensor(scores, requires_grad=True)])


def test_feedback_looks_only_back_and_each_head_matters():
    model = bundled("feedback")
    side = model.trace(*PAIR).sides[0]
    assert not np.triu(side.attention[0]).any() and side.attention.sum(-1).max() < 1.001
    for head in range(side.attention.shape[1]):
        ablated = model.trace(*PAIR, edits=[engine.Ablate(0, head)]).sides[0]
        assert not np.allclose(ablated.states[1], side.states[1], atol=0.01)


def test_a_variable_that_training_never_showed_is_parsed_like_the_rest():
    model = bundled("learned-stack")
    side = model.trace("a & g & h & i & j & k & z", "a").sides[0]
    shifted = [
        token for token, step in zip(side.tokens, side.steps, strict=True) if step == "shift"
    ]
    decisions = dict(zip(shifted, side.decisions.tolist(), strict=True))
    assert decisions["z"] == decisions["a"] and max(decisions["z"]) > 0.6


def test_words_with_no_parse_are_not_scored_against_one(tmp_path):
    rows = [f"{number % 2}\tthis film is not very good {number}" for number in range(40)]
    (data := tmp_path / "sentences.tsv").write_text("\n".join(rows))
    model = engine.train(model="learned-stack", task="trees", data=data, steps=1, scouts=1)
    assert "parse_f1" not in model.evaluate(data)
