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


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="torch has it from 2.9")
def test_a_matrix_that_leaves_muon_starts_adamw_afresh():
    weight = autograd.Parameter(np.zeros((4, 4), np.float32))

    def step(optimiser):
        before = weight.data.copy()
        weight.grad = None
        weight.sum().backward()
        optimiser.step()
        return np.abs(weight.data - before).max()

    muon, later = (Muon([weight], matrices, lr=0.01) for matrices in ([weight], []))
    for _ in range(20):
        step(muon)
    later.load_state_dict(muon.state_dict())
    assert step(later) == pytest.approx(0.01, rel=1e-3)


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
    assert nn.one_cycle(100, 100) == nn.one_cycle(190, 100) == 0


@pytest.mark.parametrize("shape", [(2, 1), (3,), (3, 2)])
def test_a_padding_mask_of_another_shape_is_refused(shape):
    attention = nn.MultiHeadSelfAttention(4, 4, n_heads=2, n_timesteps=8)
    with pytest.raises(ValueError, match="padding_mask"):
        attention(autograd.ones(2, 3, 4), np.zeros(shape, bool))


def partly_frozen():
    with nn.seeded(0):
        layer = nn.Linear(2, 3)
    layer.weight.requires_grad = False
    return layer


def train_a_step(layer, optimiser):
    optimiser.zero_grad()
    ((layer([[1.0, 2.0]]) - 1) ** 2).sum().backward()
    optimiser.step()


@pytest.mark.parametrize("moves", [["numpy"], ["torch"], ["torch", "torch"], ["torch", "numpy"]])
def test_a_frozen_parameter_stays_frozen_and_saved(moves):
    layer = partly_frozen()
    before = layer.state_dict()
    for backend in moves:
        layer = copy.deepcopy(layer.to(backend))
    train_a_step(layer, nn.AdamW(layer.parameters(), lr=0.1))
    after = layer.state_dict()
    assert list(after) == ["weight", "bias"]
    close(after["weight"], before["weight"], 0)
    assert (after["bias"] != before["bias"]).all()


def test_a_parameter_frozen_on_torch_is_still_saved_and_loaded():
    layer = nn.Linear(2, 3).to("torch")
    layer.weight.requires_grad_(False)
    layer.load_state_dict({"weight": np.ones((2, 3)), "bias": np.ones(3)})
    close(layer.state_dict()["weight"], np.ones((2, 3)))


def test_moving_keeps_ties_and_integers_and_is_all_or_nothing():
    layer = nn.Linear(2, 2)
    layer.tied = [layer.weight]
    layer.order = nn.Parameter([1, 0], requires_grad=False)
    layer.to("torch", dtype=float)
    assert layer.tied[0] is layer.weight
    assert (layer.weight.dtype, layer.order.dtype) == (torch.float64, torch.int64)
    layer.fixed = (layer.bias,)
    with pytest.raises(ValueError, match="in a tuple"):
        layer.to("numpy")
    assert isinstance(layer.weight, torch.Tensor)


@pytest.mark.parametrize("backend", ["numpy", "torch"])
@pytest.mark.parametrize("kind", [nn.SGD, nn.Adam, nn.AdamW])
def test_a_parameter_listed_twice_or_given_alone_counts_once(kind, backend):
    results = []
    for listed in (lambda w: [w], lambda w: [w, w], lambda w: w):
        layer = partly_frozen().to(backend)
        train_a_step(layer, kind(listed(layer.bias), lr=0.1))
        norm = nn.clip_grad_norm_(listed(layer.bias), 0.01)
        results.append([norm, *layer.bias.tolist(), *layer.bias.grad.tolist()])
    assert results[0] == results[1] == results[2]


def test_an_optimiser_refuses_a_computed_tensor():
    with pytest.raises(ValueError, match="only a leaf"):
        nn.SGD([nn.Parameter([1.0]) * 2])


def test_older_optimiser_states_load():
    layer = partly_frozen()
    velocity = np.array([1, 2, 3], np.float32)

    repeated = nn.SGD([layer.bias, layer.bias])
    repeated.load_state_dict({"counts": np.array([4, 4]), "0.0": velocity, "1.0": velocity})
    close(repeated.state_dict()["0.0"], velocity)

    without_frozen = nn.SGD(layer.parameters())
    without_frozen.load_state_dict({"counts": np.array([4]), "0.0": velocity})
    close(without_frozen.state_dict()["1.0"], velocity)
    close(without_frozen.state_dict()["counts"], [0, 4])

    for state in ({}, {"counts": np.array([4])}, {"counts": np.array([4]), "0.0": np.ones(4)}):
        with pytest.raises(ValueError, match="other parameters"):
            without_frozen.load_state_dict(state)


@pytest.mark.parametrize("backend", ["numpy", "torch"])
def test_a_scalar_stored_with_one_axis_loads(backend):
    module = nn.Module()
    module.scale = nn.Parameter(1.0)
    module.to(backend).load_state_dict({"scale": np.array([3.0])})
    close(module.scale, 3)
    optimiser = nn.SGD(module.parameters())
    optimiser.load_state_dict({"counts": np.array([1]), "0.0": np.array([2.0])})
    close(optimiser.state_dict()["0.0"], 2)
