"""Why a language model prefers a sentence. Each fast path is done again slowly."""

import json
import math

import numpy as np
import pytest
import torch

import engine
from engine.analysis.patching import flows
from engine.inference.gradients import Outcome
from engine.pretrained import branches
from tests import library_scores
from tests.support import close

PROMPT, CHANGED = "the cat b the cat", "the cat d the cat"
PAIR = f"{PROMPT} sat.", f"{PROMPT} cat."


def bits(verdict, good, bad):
    return math.log2(verdict.probabilities[good] / verdict.probabilities[bad])


@pytest.mark.parametrize("kind", ["gpt2", "llama", "gemma"])
def test_the_map_is_that_of_a_rerun_for_each_cell(pretrained, kind, monkeypatch):
    monkeypatch.setattr(branches, "_MAX_NODES", 0)  # so that the branches make several groups
    built = pretrained(kind)
    assert built.model.network.encoder.runs_branches
    found = engine.explain(built.model.trace(*PAIR), change=("b", "d"))
    own = library_scores.patching_map(
        built.library, built.tokenizer, PROMPT, CHANGED, " sat", " cat"
    )
    close(found.patching.effect, own, 2e-3)
    assert np.abs(own[1]).max() > 0.01 and own[0, 4] == pytest.approx(1, abs=1e-3)
    good, bad = (library_scores.causal(built.library, built.tokenizer, t).sum() for t in PAIR)
    assert found.margin == pytest.approx((bad - good) / math.log(2), abs=1e-3)


@pytest.mark.parametrize("kind", ["gpt2", "llama", "gemma", "opt"])
def test_branches_give_what_whole_copies_do(pretrained, kind, monkeypatch):
    model = pretrained(kind).model
    trace = model.trace(*PAIR, edits=engine.Ablate(1, 0))
    fast = engine.explain(trace, change=("b", "the")).summary()
    monkeypatch.setattr(model.network.encoder, "runs_branches", False)
    monkeypatch.setattr(model.network.encoder, "runs_batches", False)
    slow = engine.explain(trace, change=("b", "the")).summary()
    close(fast["patching"]["effect"], slow["patching"]["effect"], 2e-3)
    close(*(sorted(tuple(h.values()) for h in each["heads"]) for each in (fast, slow)), 2e-3)


def test_our_own_model_s_map_and_heads_are_those_of_patch_and_ablate():
    model = engine.load("shakespeare")
    found = engine.explain(model.trace("thou hast", "thou have"), change=("thou", "they"))
    assert found.rivals == ["s", "v"]
    donor = model.trace("\nthey ha").sides[0].states

    def after(*edits):
        return bits(model.trace("\nthou ha", edits=edits).verdict, "s", "v")

    whole = bits(model.trace("\nthey ha").verdict, "s", "v") - after()
    for (layer, at), share in np.ndenumerate(found.patching.effect):
        moved = after(engine.Patch(0, layer, at, donor[layer, at])) - after()
        assert share == pytest.approx(moved / whole, abs=1e-3)
    for layer, head, effect in found.heads():
        assert effect == pytest.approx(after(engine.Ablate(layer, head)) - after(), abs=1e-3)
    assert found.lens()[-1][1] == pytest.approx(after(), abs=1e-3)


def test_a_patched_head_has_the_changed_sentence_s_result(pretrained):
    built = pretrained("gpt2")
    found = engine.explain(built.model.trace(*PAIR), change=("b", "d"))
    good, bad = (built.tokenizer(word).input_ids[0] for word in (" sat", " cat"))
    mix, seen = built.library.transformer.h[0].attn.c_proj, []

    def margin(text, hook):
        ids = torch.tensor([[0, *built.tokenizer(text).input_ids]])
        with torch.no_grad(), mix.register_forward_pre_hook(hook):
            logits = built.library(ids).logits[0, -1]
        return (logits[good] - logits[bad]).item()

    changed, own = (margin(text, lambda _, x: seen.append(x[0])) for text in (CHANGED, PROMPT))
    patched = margin(PROMPT, lambda *_: torch.cat([seen[1][..., :8], seen[0][..., 8:]], -1))
    shares = {head[:2]: head.effect for head in found.heads(patched=True)}
    assert shares[0, 1] == pytest.approx((patched - own) / (changed - own), abs=1e-3)


def test_a_masked_model_chooses_at_a_gap(pretrained, monkeypatch):
    monkeypatch.setattr("engine.pretrained.model._PIECES_LISTED", None)
    model = pretrained("bert").model
    found = engine.explain(model.trace("the cat sat on", "the cat saw on"), change=("on", "a"))
    assert found.tokens == ["[CLS]", "the", "cat", "[MASK]", "on", "[SEP]"]
    gap = "the cat [MASK] on"
    donor = model.trace("the cat [MASK] a").sides[0].states

    def after(*edits):
        return bits(model.trace(gap, edits=edits).verdict, "sat", "saw")

    for (layer, at), share in np.ndenumerate(found.patching.effect):
        moved = after(engine.Patch(0, layer, at, donor[layer, at])) - after()
        assert share * (found.patching.bits - after()) == pytest.approx(moved, abs=1e-3)


def test_sentences_that_differ_early_are_explained_where_they_are_decided():
    model = engine.load("shakespeare")
    found = engine.explain(model.trace("thou art a fool", "they art a fool"))
    assert found.choice.bad is None and (found.patching.was, found.patching.becomes) == (
        "thou",
        "they",
    )
    assert found.patching.bits < found.run.bits - 1 and found.choice.piece > 4


def test_the_command_gives_the_margin_and_a_map(cli):
    pair = "the lords are", "the lords is"
    found = json.loads(cli("explain", *pair, "--model", "shakespeare", "--json"))
    good, bad = engine.load("shakespeare").score(pair)
    assert found["margin"] == pytest.approx(bad.total - good.total, abs=1e-3)
    assert np.shape(found["patching"]["effect"]) == (4, len(found["patching"]["tokens"]))
    for more, cause in [
        ([*pair, "--change", "king=queen"], "no word of the first"),
        ([*pair, "--change", "lords"], "WORD=OTHER"),
        ([*pair, "--change", "lords=lords"], "the same word"),
        ([*pair, "--change", "are=was"], "change a word before it"),
        (["a b", "a b "], "the same"),
        (["my lord " * 9 + "is", "my lord are"], "at most 64"),
        (["a b", "--change", "a=b"], "two sentences"),
    ]:
        assert cause in cli("explain", *more, "--model", "shakespeare", code=2)


def test_a_model_without_state_sites_still_has_a_margin(pretrained):
    model = pretrained("albert").model
    found = engine.explain(model.trace("the cat sat", "the cat saw"))
    assert found.margin and found.patching is None and "cannot be patched" in found.notes[0]
    assert model.trace("the cat").sides[0].states.shape == (3, 4, 16)


# Pretrained models, as ours


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_the_lens_reads_each_layer_through_the_last_norm(pretrained, kind):
    built = pretrained(kind)
    base = built.library.base_model
    norm = base.ln_f if kind == "gpt2" else base.norm
    with torch.no_grad():
        ids = built.tokenizer(PROMPT, return_tensors="pt").input_ids
        *lower, last = built.library(ids, output_hidden_states=True).hidden_states
        best = built.library.lm_head(torch.cat([*map(norm, lower), last])).argmax(-1)
    trace = built.model.trace(PROMPT)
    assert trace.sides[0].lens.tolist() == np.array(built.model.labels)[best.numpy()].tolist()
    assert trace.sides[0].lens[-1, -1] == trace.verdict.prediction


@pytest.mark.parametrize(
    ("kind", "text"),
    [("gpt2", PROMPT), ("llama", PROMPT), ("bert", "a [MASK] sat"), ("distilbert", "a good film")],
)
def test_gradients_are_torch_s_and_pass_their_check(pretrained, kind, text):
    built = pretrained(kind)
    side = built.model.trace(text).sides[0]
    ids = built.tokenizer(text, return_tensors="pt").input_ids
    output = built.library(ids, output_hidden_states=True)
    logits = (
        output.logits[0] if kind == "distilbert" else output.logits[0, 2 if kind == "bert" else -1]
    )
    own = torch.autograd.grad(-logits.log_softmax(-1).max(), output.hidden_states)
    close(side.gradients, torch.cat(own), 2e-3)
    assert np.abs(side.gradients).max() > 0.01
    assert side.backward.check(0, 1).outcome == Outcome.AGREE


@pytest.mark.parametrize("kind", ["distilbert", "gpt2-classifier"])
def test_a_classifier_s_flow_is_made_of_patches(pretrained, kind):
    model = pretrained(kind).model
    assert model.network.encoder.runs_batches == (kind == "distilbert")
    trace = model.trace("a good film")
    (flow,) = flows([trace], (0, 1), "film")
    donor = model.trace("a film film").sides[0].states
    labels = [model.labels[each] for each in (flow.outcome.towards, flow.outcome.away)]
    for (layer, at), effect in np.ndenumerate(flow.effects):
        verdict = model.trace(
            "a good film", edits=engine.Patch(0, layer, at, donor[layer, at])
        ).verdict
        moved = bits(verdict, *labels) - bits(trace.verdict, *labels)
        assert effect == pytest.approx(moved * math.log(2), abs=1e-3)
    assert flows([trace]) and engine.explain(trace).heads


@pytest.mark.gpu
def test_a_gpu_gives_what_the_cpu_does(pretrained):
    built = pretrained("llama")
    models = built.model, engine.load(built.name, device="cuda")
    close(
        *(engine.explain(m.trace(*PAIR), change=("b", "d")).patching.effect for m in models), 1e-2
    )
    close(*(model.trace(PROMPT).sides[0].gradients for model in models), 1e-3)
