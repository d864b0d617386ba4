"""Layers and optimisers against torch's own."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from engine import autograd, nn
from engine.nn.optimisers import Muon
from tests.support import close


def dense(x, w, name):
    return x @ w[f"{name}weight"] + w.get(f"{name}bias", 0)


def attention(x, w, name="", causal=True):
    q, k, v = (
        dense(x, w, f"{name}{part}.").unflatten(-1, (2, -1)).transpose(1, 2)
        for part in ("query", "key", "value")
    )
    mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=causal)
    return dense(mixed.transpose(1, 2).flatten(2), w, f"{name}output.")


def feed(x, w, name=""):
    return dense(dense(x, w, f"{name}expand.").relu(), w, f"{name}contract.")


def norm(x, w, name=""):
    return functional.layer_norm(x, x.shape[-1:], w[f"{name}weight"], w[f"{name}bias"])


def block(x, w):
    x = x + attention(norm(x, w, "attention_norm."), w, "attention.")
    residual = dense(x, w, "projection.") if "projection.weight" in w else x
    return residual + feed(norm(x, w, "feed_norm."), w, "feed.")


LAYERS = {
    "Linear": (lambda n: nn.Linear(n, 3), lambda x, w: dense(x, w, "")),
    "Linear without bias": (lambda n: nn.Linear(n, 3, bias=False), lambda x, w: dense(x, w, "")),
    "LayerNorm": (nn.LayerNorm, norm),
    "ReLU": (lambda n: nn.ReLU(), lambda x, w: x.relu()),
    "Tanh": (lambda n: nn.Tanh(), lambda x, w: x.tanh()),
    "Softmax": (lambda n: nn.Softmax(), lambda x, w: x.softmax(-1)),
    "FullyConnected": (lambda n: nn.FullyConnected(n, 3), feed),
    "causal attention": (lambda n: nn.MultiHeadSelfAttention(n, 3, 2, 4), attention),
    "full attention": (
        lambda n: nn.MultiHeadSelfAttention(n, n, 2, 4, causal=False),
        lambda x, w: attention(x, w, causal=False),
    ),
    "Block": (lambda n: nn.Block(n, n, 2, 4), block),
    "projecting Block": (lambda n: nn.Block(n, 3, 2, 4), block),
}


@pytest.mark.parametrize("name", LAYERS)
@settings(max_examples=5)
@given(st.tuples(st.integers(1, 2), st.integers(1, 4), st.sampled_from([4, 6])))
def test_layer(name, shape):
    make, reference = LAYERS[name]
    rng = np.random.default_rng(0)
    layer = make(shape[-1]).to("numpy", dtype=float)
    layer.load_state_dict(
        {key: rng.normal(size=w.shape) / 2 for key, w in layer.state_dict().items()}
    )
    weights = {key: torch.tensor(w, requires_grad=True) for key, w in layer.state_dict().items()}
    x = autograd.tensor(rng.normal(size=shape), requires_grad=True)
    twin = torch.tensor(x.numpy(), requires_grad=True)
    found, expected = layer(x), reference(twin, weights)
    close(found, expected)
    close(copy.deepcopy(layer).to("torch")(twin), expected)
    direction = rng.normal(size=found.shape)
    found.backward(direction)
    expected.backward(torch.tensor(direction))
    close(x.grad, twin.grad)
    for key, parameter in layer.named_parameters():
        close(parameter.grad, weights[key].grad)
    assert autograd.gradcheck(layer, x)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_cross_entropy_over_any_leading_axes(leading):
    rng = np.random.default_rng(0)
    x, classes = (
        autograd.tensor(rng.normal(size=(*leading, 3)), True),
        rng.integers(3, size=leading),
    )
    expected = functional.cross_entropy(
        torch.tensor(x.numpy()).reshape(-1, 3), torch.tensor(classes).ravel()
    )
    close(nn.CrossEntropyLoss()(x, classes), expected)
    assert autograd.gradcheck(lambda x: nn.CrossEntropyLoss()(x, classes), x)


def test_initial_weights():
    with nn.seeded(0):
        linear, few, many, places = (
            nn.Linear(400, 50),
            nn.Embedding(10, 500),
            nn.Embedding(1000, 5),
            nn.PositionalEmbedding(8, 3),
        )
    with nn.seeded(0):
        close(nn.Linear(400, 50).weight, linear.weight, 0)
    assert linear.weight.shape == (400, 50)
    close(
        [400 * linear.weight.var().item(), few.weight.var().item(), many.weight.var().item()],
        [1, 1, 1],
        0.05,
    )
    close(places(np.zeros((2, 5), int)), places.weight[:5])


def test_dropout():
    with nn.seeded(0):
        layer = nn.Dropout(0.25)
    x = autograd.ones(10_000, requires_grad=True)
    y = layer(x)
    y.sum().backward()
    close(np.unique(y), [0, 4 / 3], 1e-6)
    close(y.mean(), 1, 0.01)
    close(x.grad, y)
    assert layer.eval()(x) is x
    assert nn.Dropout(1)(x).sum().item() == 0


def test_weights_that_do_not_fit_change_nothing():
    layer = nn.Linear(2, 3)
    before = layer.state_dict()
    with pytest.raises(ValueError, match=r"bias has shape \(4,\)"):
        layer.load_state_dict({"weight": np.ones((2, 3)), "bias": np.ones(4)})
    with pytest.raises(ValueError, match="missing"):
        layer.load_state_dict({"weight": np.ones((2, 3))})
    close(layer.weight, before["weight"], 0)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", dict(momentum=0.9, weight_decay=0.1)),
        ("Adam", {}),
        ("Adam", dict(weight_decay=0.1, betas=(0.8, 0.9))),
        ("AdamW", {}),
    ],
)
@settings(max_examples=5)
@given(st.lists(st.integers(1, 4), max_size=3))
def test_optimiser_with_clipping(name, options, shape):
    start = np.asarray(np.random.default_rng(0).normal(size=shape))
    ours, theirs = autograd.Parameter(start), torch.tensor(start, requires_grad=True)
    unused = autograd.Parameter([1.0])
    for x, optimiser, clip in (
        (ours, getattr(nn, name)([ours, unused], lr=0.1, **options), nn.clip_grad_norm_),
        (
            theirs,
            getattr(torch.optim, name)([theirs], lr=0.1, **options),
            torch.nn.utils.clip_grad_norm_,
        ),
    ):
        for _ in range(6):
            optimiser.zero_grad()
            ((x - 1) ** 4).sum().backward()
            clip([x], 2.0)
            optimiser.step()
    close(ours, theirs)
    assert unused.item() == 1


def test_muon_follows_torch():
    start = np.random.default_rng(0).normal(size=(12, 6)).astype(np.float32)
    ours, theirs = autograd.Parameter(start), torch.tensor(start, requires_grad=True)
    reference = torch.optim.Muon(
        [theirs], lr=0.1, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"
    )
    for x, optimiser in ((ours, Muon([ours], [ours], lr=0.1)), (theirs, reference)):
        (x**3).sum().backward()
        optimiser.step()
    close(
        (ours.numpy() - start) * 10, (theirs.detach().numpy() - start) * 10, 0.03
    )  # torch's is bfloat16


def test_one_cycle():
    rates = [nn.one_cycle(step, 100) for step in range(100)]
    close([rates[0], rates[9], rates[55]], [0.1, 1, 0.5])
    assert 0 < rates[-1] < 0.001
