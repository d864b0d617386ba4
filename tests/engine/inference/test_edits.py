"""Ablations, patches and gradients, each against a slow way of getting the same thing."""

import copy
import dataclasses

import numpy as np
import pytest

from engine import Ablate, Patch
from engine.analysis.batching import trace_batch
from engine.analysis.failures import find_failure
from tests.support import CASES, bundled, close

PAIR = "not (a and b) or (c and d)", "not a and c"
MODELS = "worlds", "tree-rnn", "tree-lstm", "tree-gated", "lstm", "transformer"


def same_verdicts(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert one.probabilities == pytest.approx(other.probabilities, abs=1e-4)


def without_head(model, head, blocks):
    """The slow way: zero the rows of the output matrix that the head feeds."""
    network = copy.deepcopy(model.network)
    size = network.encoder.width // network.encoder.heads
    for block in blocks:
        network.encoder.blocks[block].attention.output.weight.data[head * size :][:size] = 0
    return dataclasses.replace(model, network=network)


def test_an_ablation_holds_in_verdicts_traces_scores_gradients_and_the_failure_search():
    model = bundled("transformer")
    edits = [Ablate(layer, 3) for layer in range(8)]  # its one block serves every layer
    cut, file = without_head(model, 3, [0]), CASES / "files" / "clean.tsv"
    pairs = [PAIR, ("a", "b"), PAIR]
    same_verdicts(model.predict(pairs, edits=edits), cut.predict(pairs))
    edited, expected = model.trace(*PAIR, edits=edits).sides[1], cut.trace(*PAIR).sides[1]
    assert not np.allclose(edited.states, model.trace(*PAIR).sides[1].states, atol=1e-2)
    for part in ("states", "attention", "gradients"):
        close(getattr(edited, part), getattr(expected, part), 1e-4)
    close(model.evaluate(file, edits=edits)["loss"], cut.evaluate(file)["loss"], 1e-4)
    close(
        model.evaluate(file, edits=edits, backend="torch")["loss"], cut.evaluate(file)["loss"], 1e-4
    )
    assert find_failure(model, 0, edits=tuple(edits)) == find_failure(cut, 0)


def test_an_ablation_of_one_layer_holds_in_the_continuation():
    model = bundled("shakespeare")
    edited = model.trace("KING ", edits=Ablate(layer=0, head=1)).continuation(40)
    assert edited == without_head(model, 1, [0]).trace("KING ").continuation(40)
    assert edited != model.trace("KING ").continuation(40)


@pytest.mark.parametrize("name", MODELS)
def test_patching_in_another_word_is_typing_that_word(name):
    """Equal subtrees, and the equal other side, must stay as they were."""
    model, before = bundled(name), "(a and b) or (a and b)"
    after = "(a and b) or (a and c)"
    donor = model.trace(after, before)
    position = donor.sides[0].tokens.index("c")
    # Counted positions read the word itself, so patch a transformer where nothing is left to do.
    layer, position = (8, len(donor.sides[0]) - 1) if name == "transformer" else (0, position)
    patch = Patch(0, layer, position, donor.sides[0].states[layer, position])
    patched = model.trace(before, before, edits=[patch])
    if name != "transformer":
        close(patched.sides[0].states, donor.sides[0].states, 1e-4)
    close(patched.sides[1].states, donor.sides[1].states, 1e-4)
    same_verdicts([patched.verdict], [donor.verdict])
    longer = f"{before} or e", "a"
    in_a_batch = model.predict([longer, (before, before)], edits=[patch])
    same_verdicts(in_a_batch, [model.trace(*longer, edits=[patch]).verdict, donor.verdict])


def test_a_patch_moves_with_a_prompt_that_slides_out_of_sight():
    model, prompt = (
        bundled("shakespeare"),
        "To be, or not to be, that is the question: whether 'tis nobler in"[:64],
    )
    other = prompt[:60] + "x" + prompt[61:]
    patch = Patch(0, 0, 60, model.trace(other).sides[0].states[0, 60])
    assert model.trace(prompt, edits=[patch]).continuation(70) == model.trace(other).continuation(
        70
    )


def test_the_batch_view_keeps_a_patch_to_its_own_subtree():
    model = bundled("tree-rnn")
    trace = model.trace("~a", "~a", edits=[Patch(1, 0, 1, np.zeros(128))])
    timelines = trace_batch(trace, ["~a"]).timelines
    assert timelines["level"].calls == [3]
    assert max(timeline.difference for timeline in timelines.values()) < 1e-5


@pytest.mark.parametrize(
    ("name", "edit", "cause"),
    [
        ("transformer", Ablate(8, 0), "no layer 8"),
        ("transformer", Ablate(0, -1), "no head -1"),
        ("transformer", Ablate(0, 1.0), "no head 1.0"),
        ("lstm", Ablate(0, 0), "no attention heads"),
        ("transformer", Patch(2, 0, 0, np.zeros(64)), "no side 2"),
        ("transformer", Patch(0, 9, 0, np.zeros(64)), "no layer 9"),
        ("transformer", Patch(0, 0, 99, np.zeros(64)), "no position 99"),
        ("transformer", Patch(0, 0, 0, np.zeros(1)), r"shape, \(64,\)"),
        ("transformer", Patch(0, 0, 0, np.full(64, np.nan)), "finite"),
        ("tree-rnn", Patch(0, 1, 0, np.zeros(128)), "no layer 1"),
        ("transformer", (2, 0), "an edit is an engine.Ablate"),
    ],
)
def test_an_edit_that_cannot_apply_is_an_error(name, edit, cause):
    model = bundled(name)
    with pytest.raises(ValueError, match=cause):
        model.trace(*PAIR, edits=[edit])
    with pytest.raises(ValueError, match=cause):
        model.predict([PAIR], edits=[edit])
    with pytest.raises(ValueError, match=cause):
        model.evaluate(CASES / "files" / "clean.tsv", edits=[edit])


def test_a_patch_past_the_end_of_one_item_names_it():
    with pytest.raises(ValueError, match=r"item 1: .* no position 2"):
        bundled("tree-rnn").predict([PAIR, ("a", "b")], edits=[Patch(0, 0, 2, np.zeros(128))])


@pytest.mark.parametrize("name", [*MODELS, "listops", "shakespeare"])
def test_gradients_match_finite_differences(name):
    model = bundled(name)
    trace = model.trace(*model.task.samples[0].texts)
    side = trace.sides[0]
    backward = side.backward
    assert side.gradients.shape == side.states.shape
    close(np.exp(-backward.loss), trace.verdict.probabilities[backward.target], 1e-5)
    for position in (0, 2, len(side) - 1):
        size = np.linalg.norm(backward.margin_gradients[0, position])
        assert size > 0
        assert backward.finite_difference(0, position) == pytest.approx(size, rel=1e-3)


@pytest.mark.parametrize(("name", "layer"), [("lstm", 0), ("transformer", 3), ("tree-gated", 0)])
def test_the_gradient_of_the_loss_predicts_a_small_patch(name, layer):
    model = bundled(name)
    precise = dataclasses.replace(
        model, network=copy.deepcopy(model.network).to("numpy", dtype=float)
    )
    side = precise.trace(*PAIR).sides[0]
    step = 1e-4 * np.random.default_rng(0).standard_normal(side.states.shape[-1])

    def loss(change):
        patch = Patch(0, layer, 2, side.states[layer, 2] + change)
        verdict = precise.trace(*PAIR, edits=[patch]).verdict
        return -np.log1p(
            -sum(p for label, p in verdict.probabilities.items() if label != verdict.truth)
        )

    assert (loss(step) - loss(-step)) / 2 == pytest.approx(
        side.gradients[layer, 2] @ step, rel=1e-2
    )
