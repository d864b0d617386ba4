"""A token's way through a transformer, against the weights and against finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

import engine
from engine import autograd, backends, nn
from engine.analysis.block import TokenPath
from engine.inference.activations import adding
from engine.inference.writing import write
from engine.models.sites import Hook, Site
from tests.support import bundled, close

ABSOLUTE = dict(positions="absolute", shared_layers=False, layers=2)
FORMULAS = "not (a and b) or c", "a"
TEXTS = {
    "transformer": FORMULAS,
    "feedback": FORMULAS,
    "absolute": FORMULAS,
    "shakespeare": ("To be, or",),
    "english-transformer": ("the film is not good",),
    "scan-transformer": ("jump left twice",),
    "gpt2": ("the cat sat",),
    "bert": ("the cat [MASK] on a mat",),
    "distilbert": ("the film is bad",),
}


@pytest.fixture
def model_named(pretrained):
    def load(name):
        if name == "absolute":
            model = bundled("transformer")
            settings = structs.replace(model.config.settings, **ABSOLUTE)
            config = structs.replace(model.config, settings=settings)
            with nn.seeded(0):
                return replace(model, config=config, network=config.build().eval())
        is_ours = name not in ("gpt2", "bert", "distilbert", "llama", "gemma", "albert")
        return bundled(name) if is_ours else pretrained(name).model

    return load


def checks(path):
    return {
        (number, part.symbol): path.check(number, part)
        for number, stage in enumerate(path.stages)
        for part in stage.parts
    }


@pytest.mark.parametrize("name", TEXTS)
def test_every_part_follows_from_the_weights(name, model_named):
    model = model_named(name)
    off = [engine.Ablate(0, 1), engine.Ablate(0, part="feed_forward")]
    for edits in ((), off):
        side = model.trace(*TEXTS[name], edits=edits).sides[0]
        for position in (0, len(side) - 1):
            found = checks(TokenPath(side, position))
            assert [key for key, each in found.items() if each.worked and not each.agrees] == []
            assert sum(each.agrees is True for each in found.values()) >= 8
            edited = {key for key, each in found.items() if each.edit}
            assert edited == ({(1, "z"), (1, "f")} if edits else set())


def test_the_block_with_sites_does_what_the_plain_one_does(model_named):
    model = model_named("absolute")
    states = model.trace(*TEXTS["absolute"]).sides[0].states
    with autograd.no_grad():
        plain = model.network.encoder.blocks[0](autograd.Tensor(states[:1]))
    close(plain.numpy()[0], states[1], 1e-5)


def test_the_check_notices_a_forward_pass_that_does_something_else(monkeypatch):
    side = bundled("transformer").trace(*FORMULAS).sides[0]
    extra = Hook(Site.HIDDEN, 2, lambda units, _: units * 1.01)
    monkeypatch.setattr(side, "_hooks", lambda more=(): [extra, *more])
    wrong = [key for key, each in checks(TokenPath(side, 3)).items() if each.agrees is False]
    assert wrong == [(3, "u")]


@pytest.mark.parametrize("name", ["absolute", "feedback", "gpt2", "bert"])
def test_each_gradient_is_the_slope_that_a_nudge_finds(name, model_named):
    side = model_named(name).trace(*TEXTS[name]).sides[0]
    path = TokenPath(side, 2)
    backward = path.go_backward()
    assert path.gradients.keys() == path.values.keys()
    rng = np.random.default_rng(0)

    def margin(place, nudge):
        hook = adding(place, 2, lambda _, like: backends.of(like).constant(nudge, like))
        with autograd.no_grad():
            return float(backward._margin(backward._logits(backward._vectors(0, [hook]))))

    for place, gradient in path.gradients.items():
        if place[0] != Site.ATTENTION:
            nudge = 1e-6 * rng.normal(size=gradient.shape)
            slope = (margin(place, nudge) - margin(place, -nudge)) / 2
            assert slope == pytest.approx(gradient @ nudge, rel=1e-4, abs=1e-13), place
    at = path.gradients
    assert np.abs(at[Site.HIDDEN, 0]).max() > 0
    if name != "feedback":  # a sum hands its gradient on unchanged
        close(at[Site.ATTENTION_SUM, 0], at[Site.ATTENTION_OUTPUT, 0])
    # To scale all of a token's weights is to scale what its heads fetch.
    by_weights, by_heads = (
        (at[site, 0] * path.values[site, 0]).sum() for site in (Site.ATTENTION, Site.HEADS)
    )
    assert by_weights == pytest.approx(by_heads, rel=1e-3)


@pytest.mark.parametrize("name", ["transformer", "shakespeare", "gpt2", "llama", "gemma"])
def test_a_state_is_the_one_before_plus_what_the_block_adds(name, model_named):
    model = model_named(name)
    texts = TEXTS.get(name, ("the cat sat",))
    whole = model.trace(*texts)
    for part, other in (("attention", "feed_forward"), ("feed_forward", "attention")):
        trace = model.trace(*texts, edits=[engine.Ablate(layer=0, part=part)])
        side = trace.sides[0]
        assert not side.residual[part][0].any() and side.residual[other][0].any()
        assert trace.verdict.probabilities != whole.verdict.probabilities
        sums = side.states[:-1] + side.residual[part] + side.residual[other]
        layers = len(sums) - (model.source.training_run is None)  # its last state is normalised
        close(sums[:layers], side.states[1 : layers + 1], 1e-4)


def test_a_block_gives_its_vectors_by_name(model_named):
    side = bundled("transformer").trace(*FORMULAS).sides[0]
    block = side.block(3)
    assert block["hidden"].shape == (len(side), 4 * side.states.shape[-1])
    close(block["feed_forward_output"], side.residual["feed_forward"][3])
    close(block["feed_forward_sum"], side.states[4])
    feedback = bundled("feedback").trace(*FORMULAS).sides[0]
    assert feedback.residual is None
    close(feedback.block(0)["hidden"][4], TokenPath(feedback, 4).values[Site.HIDDEN, 0])
    with pytest.raises(ValueError, match="parts cannot be switched off"):
        model_named("albert").trace("the cat", edits=[engine.Ablate(0, part="attention")])


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (engine.Ablate(0), "either a head or a part"),
        (engine.Ablate(0, 1, "attention"), "either a head or a part"),
        (engine.Ablate(0, part="mlp"), "'attention' and 'feed_forward'"),
        (engine.Ablate(99, part="attention"), "layer"),
    ],
)
def test_a_part_that_is_not_there_is_refused(edit, complaint):
    with pytest.raises(ValueError, match=complaint):
        bundled("transformer").trace("a", "b", edits=[edit])


def test_each_character_is_drawn_from_the_verdict_on_the_text_so_far():
    model = bundled("shakespeare")
    text = "Now is the winter of our discontent made glorious summer by th"
    for draw in write(model, model.trace(text).sides[0].ids, 6, 1.0, 0):
        trace = model.trace(text)
        verdict = trace.verdict.probabilities
        close(draw.probabilities, [verdict[label] for label in model.labels], 1e-5)
        assert draw.dropped == trace.question.unread == max(0, len(text) - 64)
        text += model.labels[draw.drawn]
    side = trace.sides[0]
    assert "Only the last 64 characters are read." in trace.verdict.notes
    assert tuple(text[start:stop] for start, stop in side.spans) == side.tokens
