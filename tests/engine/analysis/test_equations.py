"""A step that is written out, and the map of states, against the forward pass itself."""

from random import Random

import numpy as np
import pytest

import engine
from engine import Ablate, Patch
from engine.analysis.equations import open_attention, open_step, open_verdict
from engine.analysis.meanings import _steadied, place_meanings, principal_axes, variables_for
from engine.models.encoder import AttentionCell
from engine.models.sites import Site, Sites
from engine.tasks.logic import relation
from tests.support import CELL, TINY, bundled, close

PAIR = "not (a and b) or c", "not a"
FUNCTIONS = dict(
    exp=np.exp,
    tanh=np.tanh,
    sqrt=np.sqrt,
    σ=lambda z: 1 / (1 + np.exp(-z)),
    relu=lambda z: np.maximum(z, 0),
    elu=lambda z: np.where(z > 0, z, np.expm1(z)),
)


def check_arithmetic(equations):
    """What is shown for a unit must really give that unit's value."""
    for line in equations.lines.values():
        if not line.arithmetic:
            continue
        text = line.arithmetic.format(*(f"x[{n}]" for n in range(len(line.operands))))
        text = text.replace("×", "*").replace("−", "-").replace("√8", "sqrt(8)")
        if text.startswith("|"):
            text = f"abs({text.strip('|')})"
        result = eval(text, FUNCTIONS | {"x": line.operands})
        close(np.broadcast_to(result, line.value.shape), line.value, 1e-5)


@pytest.mark.parametrize(
    "name", ["worlds", "tree-rnn", "tree-lstm", "tree-gated", "lstm", "learned-stack"]
)
def test_a_written_step_ends_on_the_state(name):
    trace = bundled(name).trace(*PAIR)
    side = trace.sides[0]
    for position in range(len(side)):
        opened = open_step(side, position)
        close(opened.equations.result, side.states[0, position], 1e-4)
        check_arithmetic(opened.equations)
        assert opened.agrees is (None if side.steps[position] == "shift" else True)
    for gate, values in side.gates.items():
        close(opened.equations[gate], values[-1], 1e-5)
    verdict = open_verdict(side, trace.verdict.probabilities)
    expected = [trace.verdict.probabilities[label] for label in trace.model.labels]
    close(verdict.equations.result, expected, 1e-5)
    check_arithmetic(verdict.equations)


def test_the_check_fails_when_the_pass_went_on_with_another_state():
    trace = bundled("tree-rnn").trace(*PAIR)
    zeros = np.zeros(trace.sides[0].states.shape[-1])
    side = trace.model.trace(*PAIR, edits=[Patch(0, 0, 4, zeros)]).sides[0]
    assert open_step(side, 4).agrees is False and "patch" in open_step(side, 4).edit
    assert open_step(side, 5).agrees
    of_another_input = trace.model.trace("a", "a").verdict
    assert not open_verdict(side, of_another_input.probabilities).agrees


def test_ones_own_cell_shows_its_gates_and_its_parent():
    model = engine.train(model="tree-rnn", steps=1, code=CELL, examples=100, width=8)
    side = model.trace(*PAIR).sides[0]
    opened = open_step(side, 4)
    assert list(opened.equations.lines) == ["left", "right", "new gate", "parent"]
    close(opened.equations["new gate"], side.gates["new"][4], 1e-6)
    assert opened.agrees is None


@pytest.mark.parametrize(
    ("name", "texts"), [("transformer", PAIR), ("feedback", PAIR), ("shakespeare", ("To be or",))]
)
def test_a_written_attention_weight_is_the_maps(name, texts):
    trace = bundled(name).trace(*texts)
    side, rng = trace.sides[0], Random(0)
    for _ in range(40):
        cell = AttentionCell(*(rng.randrange(size) for size in side.attention.shape))
        scores = np.where(side.mask[cell.query], -np.inf, side.scores[cell[:3]])
        equations = open_attention(side, cell, scores, side.attention[cell]).equations
        close(equations["weight"][0], side.attention[cell], 1e-4)
        if np.isfinite(side.scores[cell]):
            close(equations["score"][0], side.scores[cell], 1e-3)
        if name != "shakespeare":
            check_arithmetic(equations)
    assert open_verdict(side, trace.verdict.probabilities).agrees


def test_what_a_head_fetches_is_the_sum_of_its_cells_unless_it_is_off():
    trace = bundled("transformer").trace(*PAIR)
    side, network = trace.sides[0], trace.model.network
    sites = Sites(record=[Site.HEADS])
    network.encode(trace.model.vocabulary.encode(trace.question.sides[:1]), sites)
    cells = [AttentionCell(2, 1, 4, key) for key in range(len(side))]
    opened = [open_attention(side, c, side.scores[2, 1, 4], side.attention[c]) for c in cells]
    fetched = sum(each.equations["fetched"] for each in opened)
    close(fetched, sites.recorded[Site.HEADS][2].detach().numpy()[0, 1, 4], 1e-4)
    off = trace.model.trace(*PAIR, edits=[Ablate(2, 1)]).sides[0]
    assert "is off" in open_attention(off, cells[0], off.scores[2, 1, 4], 0).edit


def test_the_map_does_not_flip_with_the_signs_of_its_axes():
    states = np.random.default_rng(0).standard_normal((50, 6))
    meanings = (states[:, :2] > 0).astype(int) @ [1, 2]
    axes = np.eye(6)[:, :2]
    close(_steadied(axes, states, meanings), _steadied(-axes[:, ::-1], states, meanings))


def test_the_axes_are_the_principal_components():
    x = np.random.default_rng(0).standard_normal((300, 40)) * np.geomspace(5, 0.1, 40)
    x -= x.mean(0)
    expected = np.linalg.svd(x, full_matrices=False)[2][:2]
    close(np.abs(expected @ principal_axes(x)), np.eye(2), 1e-4)


def test_the_map_and_its_neighbours_are_those_of_single_runs():
    model = bundled("tree-rnn")
    trace = model.trace("not (a and b)", "not a or not b")
    found = place_meanings(trace, variables_for(model.task, trace.question))
    texts = [" ".join(tokens) for tokens in found.map.population.inputs]
    assert len(set(texts)) == 2000

    def state(text):
        return model.trace(text, "a").sides[0].states[0, -1]

    states = np.array([state(text) for text in texts])
    centred = states - states.mean(0)
    variances = np.linalg.svd(centred, compute_uv=False) ** 2
    close(found.map.variance_held, variances[:2].sum() / variances.sum(), 1e-4)
    close(found.map.points, centred @ found.map.axes, 1e-3)
    assert [len(mark.tokens) for mark in found.marks if mark.side == 0] == [10, 7, 1, 1]
    for mark in found.marks:
        own = " ".join(mark.tokens)
        distances = np.linalg.norm(states - state(own), axis=1) / found.map.spread
        others = sorted(d for d, text in zip(distances, texts, strict=True) if text != own)
        close([each.distance for each in mark.neighbours], others[:10], 1e-3)
        row = mark.neighbours[0].row
        assert found.relation(mark, row) == model.task.notation.relate(relation(own, texts[row]))


def test_training_draws_equivalent_formulas_together():
    settings = {key: TINY[key] for key in ("examples", "validation_size")}
    trained = engine.train(model="worlds", steps=150, slots=16, test_slots=32, **settings)
    untrained = engine.load(trained.run.path, checkpoint=0)
    before, after = (
        place_meanings(model.trace("a", "b"), ("a", "b")).map for model in (untrained, trained)
    )
    assert before.population is after.population
    assert before.alike_nearest < after.alike_nearest
    control = place_meanings(trained.trace("a", "b"), ("a", "b")).alike_untrained
    assert control == pytest.approx(before.alike_nearest, abs=0.1)  # from another seed's weights
