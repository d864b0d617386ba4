"""The parser of `precedence`, its search, and runs of several starts."""

import json
import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import autograd, nn
from engine.analysis.precedence import trace_ladder
from engine.models.batch import Batch
from engine.models.ladder import Ladder, bindings, parse
from engine.runs.folder import Run
from engine.tasks.logic import TASK
from engine.training.state import TrainState
from engine.trees.forest import REDUCE
from tests.support import ARITHMETIC, bundled

SMALL = dict(examples=300, validation_size=20, slots=8, test_slots=8)


def slow_parse(ids, keys):
    """The loosest word is the head, and of equals the last."""
    if not ids:
        return []
    head = max(range(len(ids)), key=lambda at: ([-x for x in keys[at]], at))
    left, right = slow_parse(ids[:head], keys[:head]), slow_parse(ids[head + 1 :], keys[head + 1 :])
    return [*left, ids[head], *[REDUCE] * bool(left), *right, *[REDUCE] * bool(right)]


@given(st.lists(st.tuples(st.integers(-2, 2), st.integers(-1, 1)), min_size=1, max_size=12))
def test_shifting_and_reducing_makes_the_loosest_word_the_head(tokens):
    strengths, steps = zip(*tokens, strict=True)
    ids = list(range(len(tokens)))
    assert parse(ids, strengths, steps) == slow_parse(ids, list(bindings(strengths, steps)))


@pytest.mark.parametrize(
    ("typed", "as_usual", "with_or_tighter"),
    [
        ("((a and b) or (c))", "a and b or c", "( a and b ) or c"),
        ("(a or b) and not c", "( a or b ) and not c", "a or b and not c"),
        ("not (a or (b or c))", "not ( a or ( b or c ) )", "not ( a or ( b or c ) )"),
        ("a -> not not b", "not a or not not b", "not a or not not b"),
    ],
)
def test_a_formula_is_written_with_the_brackets_that_it_needs(typed, as_usual, with_or_tighter):
    side = TASK.read(typed, "a").sides[0]
    assert TASK.notation.as_written(side) == as_usual.split()
    assert TASK.notation.with_tighter("or").as_written(side) == with_or_tighter.split()
    assert TASK.read(as_usual, "a").sides[0] == side


@pytest.mark.parametrize("leans_left", [True, False])
def test_the_search_moves_towards_the_trees_with_less_loss(leans_left):
    ladder, rng = Ladder(3, gain=1), np.random.default_rng(0)
    batch = Batch(np.tile([0, 1, 2], 8), np.full(8, 3), np.zeros(8, np.int64))

    def does_lean_left(forest):
        return forest.words[forest.roots - 1] >= 0

    def each_loss(copies):
        return autograd.tensor(3.0 * (does_lean_left(copies.forest) != leans_left))

    def loss_of(ladder, batch):
        return ladder.search_loss(each_loss, batch, 4, rng, has_counter=False)[0]

    list(engine.fit(ladder, [batch] * 40, loss_of, nn.Adam(ladder.parameters(), lr=0.1)))
    drawn, _ = ladder.draw(batch.repeated(20), 1, rng, has_counter=False)
    assert (does_lean_left(drawn) == leans_left).mean() > 0.9


def test_untrained_it_cannot_tell_a_bracket_or_an_operator_from_any_other_word():
    run = engine.train("precedence", steps=1, starts=1, **SMALL).run
    ladder = engine.load(run.path, checkpoint=0).network.ladder
    assert not ladder.strengths.any() and not ladder.steps.any()


def test_the_bundled_model_has_learned_the_usual_order(cli):
    arguments = "predict", "p or not q and (r or z)", "p", "--model", "precedence", "--json"
    answer = json.loads(cli(*arguments))
    assert answer["binding"]["not"] > answer["binding"]["and"] > answer["binding"]["or"]
    assert answer["prediction"] == answer["truth"] == ">"
    assert "binding" not in json.loads(cli("predict", "a", "a", "--json"))
    all_letters = " and ".join(f"(x{n} or y{n} or z)" for n in range(12)) + " and w"  # 26 of them
    assert bundled("precedence").predict([(all_letters, "w")])[0].prediction == "<"


def test_a_moved_word_changes_the_tree_and_the_answer():
    model, pair = bundled("precedence"), ("a and b or c", "a")
    binding = model.trace(*pair).binding
    moved = engine.Bind("or", (binding["and"] + min(binding["a"], binding["not"])) / 2)
    assert model.trace(*pair).verdict.prediction == "#"
    trace = model.trace(*pair, edits=[moved])
    assert trace.verdict.prediction == "<"  # as for a and (b or c)
    assert trace.sides[0].tree == trace.verdict.parsed[0] == "( ( a and ) ( ( b or ) c ) )"
    assert model.predict([pair], edits=[moved]) == [trace.verdict]
    assert trace.binding["or"] == pytest.approx(moved.strength)
    assert model.trace(*pair).binding == binding
    assert trace.sides[0].name(8) == "a ∧ b ∨ c" and engine.explain(trace).is_mistake


@pytest.mark.parametrize(
    ("name", "edit", "cause"),
    [
        ("worlds", engine.Bind("or", 1), "no binding strengths"),
        ("precedence", engine.Bind("xor", 1), "does not know"),
        ("precedence", engine.Bind("or", float("nan")), "finite"),
    ],
)
def test_a_bad_move_is_refused(name, edit, cause):
    with pytest.raises(ValueError, match=cause):
        bundled(name).trace("a", "b", edits=[edit])


def test_each_step_follows_from_its_comparison():
    side = bundled("precedence").trace("not (a or b) and c or d and e", "a").sides[0]
    found = trace_ladder(side)
    for step, (waiting, coming) in enumerate(found.comparisons[1:], 1):
        goes_first = coming is None or found.bindings[waiting] >= found.bindings[coming]
        if side.steps[step] == "reduce":
            assert goes_first
        else:  # a word that takes the part on its left does so at once
            assert goes_first == (found.comparisons[step + 1] == (waiting, coming))


@pytest.mark.parametrize("task", ["listops", "arithmetic", "trees"])
def test_it_reads_other_tasks_as_they_are_written(task, tmp_path):
    rows = [f"{n % 2},the (old) cat {n}" for n in range(30)]
    (tmp_path / "rows.csv").write_text("\n".join(["label,text", *rows]))
    options, text, tokens = {
        "listops": (dict(examples=100), "[MAX 2 9 ]", "[MAX 2 9 ]"),
        "arithmetic": (dict(examples=100, code=ARITHMETIC), "(1+2)*3", "( 1 + 2 ) * 3"),
        "trees": (dict(data=tmp_path / "rows.csv"), "( the ( old cat ) )", "the old cat"),
    }[task]
    model = engine.train("precedence", task=task, steps=2, starts=1, width=8, **options)
    side = model.trace(text).sides[0]
    shifted = [t for t, step in zip(side.tokens, side.steps, strict=True) if step == "shift"]
    assert shifted == tokens.split()
    assert model.network.ladder.strengths.any()


def test_starts_go_on_until_one_is_good_enough():
    never = engine.train("precedence", steps=3, starts=3, good_enough=1, **SMALL)
    assert never.run.checkpoints()[-1] == 9
    first, second = (engine.load(never.run.path, checkpoint=step).network for step in (3, 4))
    assert abs(first.head.output.weight.data - second.head.output.weight.data).mean() > 0.1
    at_once = engine.train("precedence", steps=3, starts=3, good_enough=0, **SMALL)
    assert at_once.run.checkpoints()[-1] == 3 and at_once.run.status().state == "finished"
    assert engine.train(resume=at_once.run.path).run.checkpoints()[-1] == 3


@pytest.mark.parametrize("stop_at", [2, 3, 4])
def test_a_resume_is_exact_across_starts(stop_at, tmp_path, monkeypatch):
    options = dict(steps=3, starts=2, good_enough=1, **SMALL)
    whole = engine.train("precedence", **options)
    begin_step = TrainState.begin_step

    def stopping(state, step):
        if step + 1 == stop_at:
            signal.raise_signal(signal.SIGINT)
        return begin_step(state, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainState, "begin_step", stopping)
        engine.train("precedence", out=tmp_path / "run", **options)
    assert Run(tmp_path / "run").status()[:2] == ("stopped", stop_at)
    resumed = engine.train(resume=tmp_path / "run")
    last = [model.run.checkpoint_file(6).read_bytes() for model in (whole, resumed)]
    assert last[0] == last[1]


def test_a_verdict_says_if_the_formulas_were_rewritten_for_or(tmp_path):
    model = engine.train("precedence", steps=1, starts=1, binds="or", out=tmp_path / "run", **SMALL)
    for each, says in ((model, True), (bundled("precedence"), False)):
        (verdict,) = each.predict([("a or b and c", "a")])
        assert any("rewritten as if “or”" in note for note in verdict.notes) == says
