import dataclasses
import itertools
from collections import Counter
from random import Random

import numpy as np
import pytest

from engine.analysis import comparison
from engine.analysis.attention import trace_attention
from engine.analysis.batching import trace_batch
from engine.analysis.failures import find_failure
from engine.analysis.probe import fit_probe, lowest_wrong, read_tables
from engine.analysis.stack import trace_stack
from engine.inference.evaluation import score
from engine.inference.verdict import ask
from engine.paths import ASSETS
from engine.runs.folder import bundled_runs
from engine.runs.request import configure
from engine.runs.results import Results
from tests.support import bundled, close, tiny_config

PAIR = "not (a and b) or (c and d)", "¬a ∧ c"


@pytest.mark.parametrize("run", bundled_runs(), ids=lambda run: run.name)
def test_bundled_models_are_small_trained_and_say_how(run):
    model = bundled(run.name)
    if model.task.name == "english":  # which has one budget, with its word vectors
        files = [*run.path.parent.glob("english*/*"), *(ASSETS / "words").iterdir()]
        assert sum(file.stat().st_size for file in files) < 12_000_000
    else:
        assert sum(file.stat().st_size for file in run.path.iterdir()) < 2_000_000
    assert model.config.command.startswith(f"treelens train --model {model.config.preset}")
    if model.task.name == "logic":  # though the defaults have changed since it was trained
        again = configure(model.config.preset, changes=model.config.settings.as_dict())
        assert model.config.command == again.command
    if model.task.generator:
        examples = model.task.generator.generate(1, 5, Random(9))
        if split := model.config.split:  # the transformer is there to fail on what that holds out
            examples = itertools.filterfalse(model.task.benchmark.splits[split], examples)
        fresh = score(model, list(itertools.islice(examples, 100)), "")
        # The ListOps transformer is the contrast that does not solve its task; chance is 0.1.
        assert fresh.score().accuracy >= (0.5 if run.name == "listops-feedback" else 0.9)
    elif model.task.name == "english":
        good, bad = model.predict(["A wonderful, moving film.", "A dull, stupid mess."])
        assert good.prediction in "34" and bad.prediction in "01"
    else:
        assert ask(model, model.task.read("KING RICHAR")).prediction == "D"


def test_worlds_knows_double_negation_and_constants():
    model = bundled("worlds")
    for pair in [("~~a", "a"), ("~~~(a | ~~b)", "a"), ("a | ~a", "b"), ("false", "a & b")]:
        question = model.task.read(*pair)
        assert ask(model, question).prediction == question.truth


def test_the_probe_reads_tables_and_the_lowest_wrong_node_is_found():
    model = bundled("worlds")
    probe = fit_probe(model)
    trace = trace_stack(model.trace("(a and not b) or c", "c"), 0)
    tables = read_tables(probe, trace)
    assert probe.accuracy.tables > 0.9
    assert (tables.row_names, tables.column_names) == (("a",), ("b", "c"))
    assert tables.truth[-1].astype(int).tolist() == [[1, 0, 1, 1], [1, 0, 1, 0]]
    assert lowest_wrong(trace, tables) is None
    spoiled = trace.states.copy()
    spoiled[[4, -1]] = trace.states[3]  # ¬b, and the root, now hold b
    trace = dataclasses.replace(trace, states=spoiled)
    assert lowest_wrong(trace, read_tables(probe, trace)) == 4


def test_the_batch_trace_counts_the_real_calls():
    model = bundled("tree-lstm")
    lines = trace_batch(model.trace("~a | d", "~a"), ["b & c"]).timelines
    assert {name: line.calls for name, line in lines.items()} == {
        "sequential": [1] * 6, "stack": [2, 1, 1, 1, 1], "level": [3, 2],
    }  # fmt: skip
    assert max(line.difference for line in lines.values()) < 1e-5


def test_attention_stages_and_head_scores():
    model = bundled("transformer")
    trace = trace_attention(model.trace("~a | d", "d"), 0)
    scores, _, weights = trace.maps[1]
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    close(weights, odds / odds.sum(-1, keepdims=True), 1e-5)
    head = weights[2]  # not a ) | or d ) | )
    close(trace.subtree_scores[1, 2], (head[:3, :3].sum() + head[3:6, 3:6].sum()) / 6, 1e-5)
    close(trace.uniform_score, 3 / 7, 1e-6)


def test_a_found_failure_fails_and_cannot_be_made_smaller():
    model = bundled("lstm")
    task, texts = model.task, find_failure(model, seed=1).texts
    question = task.read(*texts)
    assert ask(model, question).prediction != question.truth
    for smaller in task.meaning.simpler(question.trees[0]):
        other = task.read(str(smaller), texts[1])
        assert other.notes or ask(model, other).prediction == other.truth


def test_curves_average_over_seeds_only():
    def run(seed, right, **changes):
        counts = Counter(
            {(7, "#", "#"): right, (7, "<", "#"): 10 - right, (12, "#", "#"): 1, (15, "<", "#"): 1}
        )
        return comparison.TestedRun.of(tiny_config(seed=seed, **changes), Results(counts, 0.0))

    both, other = comparison.curves([run(0, 6), run(1, 8), run(0, 5, lr=0.5)])
    assert [point.label for point in both.points] == ["7", "12+"]
    close(
        [point[:6] for point in both.points],
        [(7, 0.7, np.std([0.6, 0.8], ddof=1), 0.7, 10, 2), (12, 0.5, 0, 0.5, 2, 2)],
    )
    assert other.name == "tree-rnn (lr=0.5)"
