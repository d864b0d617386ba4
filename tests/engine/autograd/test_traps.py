"""What small autograd libraries get wrong, and the right value for each."""

import gc
import tracemalloc

import numpy as np
import pytest

import engine
from engine import autograd, nn
from engine.autograd import tensor
from tests.support import close


def leaf(values):
    return tensor(np.array(values, float), requires_grad=True)


def randn(*shape):
    return autograd.randn(*shape, rng=np.random.default_rng(1))


def test_tanh_and_sigmoid_of_large_values():
    close(nn.Tanh()(leaf([-1, 0, 1, 800])), [-0.76159, 0, 0.76159, 1], 1e-5)
    close(leaf([-800, 800]).sigmoid(), [0, 1])


def test_softmax_of_large_values():
    close(nn.Softmax()(leaf([1000, 1000])), [0.5, 0.5])
    close(nn.Softmax()(leaf([[0, 0], [2000, 2000]]), dim=-1), np.full((2, 2), 0.5))


def test_cross_entropy_of_a_hopeless_class():
    logits = leaf([[0, -800]])
    loss = nn.CrossEntropyLoss()(logits, [1])
    loss.backward()
    assert loss.item() == 800
    close(logits.grad, [[1, -1]])


@pytest.mark.parametrize("width", [1, 300])
def test_repeated_ids_add_their_gradients(width):
    embedding = nn.Embedding(3, width)
    embedding(tensor([1, 1, 1, 2])).sum().backward()
    close(embedding.weight.grad[:, 0], [0, 3, 1])


@pytest.mark.parametrize("backend", ["numpy", "torch"])
@pytest.mark.parametrize("bad", [-1, 3])
def test_ids_and_classes_never_wrap(bad, backend):
    embedding = nn.Embedding(3, 3).to(backend)
    with pytest.raises(ValueError, match=f"id {bad} is outside 0 to 2"):
        embedding([0, bad])
    with pytest.raises(ValueError, match=f"class {bad} is outside 0 to 2"):
        nn.CrossEntropyLoss()(embedding([0]), [bad])


def test_layer_norm_of_a_constant():
    close(nn.LayerNorm(3)(leaf([3, 3, 3])), [0, 0, 0])


def test_an_unused_result_blocks_nothing():
    x = leaf(1)
    h = 2 * x
    h.mean()
    (3 * h).backward()
    assert x.grad.item() == 6


def test_sum_sends_its_gradient_along_the_right_axis():
    x = leaf([[1, 2], [3, 4]])
    x.sum(1).backward(tensor([1.0, 10.0]))
    close(x.grad, [[1, 1], [10, 10]])


def test_ties_share_the_gradient():
    x = leaf([2, 2, 1])
    x.amax().backward()
    close(x.grad, [0.5, 0.5, 0])


def test_cat_vectors_and_reflected_forms():
    a, b = leaf([2]), leaf([1, 2, 4])
    (autograd.cat([a, 1 / b]) @ np.array([1.0, 2, 3, 4]) + (2**a).sum()).backward()
    close(a.grad, [1 + 4 * np.log(2)])
    close(b.grad, [-2, -3 / 4, -4 / 16])


def test_an_array_on_the_left_gives_a_tensor():
    x = leaf([1, 2])
    product = np.array([3.0, 4.0]) * x
    assert isinstance(product, autograd.Tensor)
    (np.ones(2) @ product).backward()
    close(x.grad, [3, 4])


def test_a_long_chain_needs_no_recursion():
    x = y = leaf(0)
    for _ in range(100_000):
        y += 1
    y.backward()
    assert (x.item(), y.item(), x.grad.item()) == (0, 100_000, 1)


def test_a_second_backward_says_that_the_graph_was_freed():
    x = leaf(3)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="freed"):
        y.backward()
    assert x.grad.item() == 12


def test_indexes_are_remembered_as_they_were():
    x, index = leaf([1, 2]), np.array([0, 0])
    y = x[index].sum() + x[(0, 0),].sum()
    index[:] = 1
    y.backward()
    close(x.grad, [4, 0])
    assert (f"{y:.1f}", "ab"[x.argmax()], int(y)) == ("4.0", "b", 4)


def test_gradients_of_two_leaves_do_not_share_memory():
    a, b = leaf([1, 1]), leaf([1, 1])
    (a + b).sum().backward()
    nn.clip_grad_norm_([a], 0.1)
    close(b.grad, [1, 1])


def test_adam_with_a_constant_gradient_takes_steps_of_lr():
    x = leaf([0])
    optimiser = nn.Adam([x], lr=0.1)
    for step in range(1, 11):
        optimiser.zero_grad()
        (5 * x).sum().backward()
        optimiser.step()
        close(x, [-0.1 * step], 1e-7)


def test_each_parameter_is_found_once():
    class Holder(nn.Module):
        def __init__(self):
            shared = nn.Linear(2, 2)
            self.listed, self.keyed = [shared, shared], {"plain": nn.Linear(2, 2, bias=False)}
            self.scale, self.constant, self.me = leaf(1), tensor(1.0), self
            self.derived = self.scale * 2

    assert list(Holder().state_dict()) == [
        "listed.0.weight",
        "listed.0.bias",
        "keyed.plain.weight",
        "scale",
    ]


def test_memory_is_flat_under_no_grad():
    layer, x = nn.Linear(64, 64), randn(32, 64)
    gc.disable()
    tracemalloc.start()
    try:
        with autograd.no_grad():
            for _ in range(1000):
                x = layer(x).tanh()
        assert tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()
        gc.enable()
    assert not x.requires_grad


def test_a_tree_saves_no_gates_under_no_grad():
    model, deep = engine.load("tree-lstm"), [("~" * 3000 + "a", "b")]
    model.predict(deep)  # so that what is made only once is not counted
    tracemalloc.start()
    try:
        model.predict(deep)
        assert tracemalloc.get_traced_memory()[1] < 20e6  # 27 MB with each node's gates
    finally:
        tracemalloc.stop()


def test_a_later_token_changes_no_earlier_output():
    block, x = nn.Block(8, 8, 2, 5), randn(1, 5, 8)
    changed = tensor(x)
    changed.numpy()[0, 3, 0] += 1
    close(block(changed)[:, :3], block(x)[:, :3], 0)
    assert (block(changed)[:, 3] != block(x)[:, 3]).numpy().any()


@pytest.mark.parametrize("backend", ["numpy", "torch"])
@pytest.mark.parametrize("with_weights", [False, True])
def test_a_row_with_every_key_masked_gives_zeros(with_weights, backend):
    embedding, layer = (
        nn.Embedding(3, 4).to(backend),
        nn.MultiHeadSelfAttention(4, 4, 2, 3).to(backend),
    )
    result = layer(embedding([[0, 1, 2]]), np.ones((1, 3), bool), return_weights=with_weights)
    y = result[0] if with_weights else result
    close(y, np.zeros((1, 3, 4)))
    if with_weights:
        close(result[1], np.zeros((1, 2, 3, 3)))
    y.sum().backward()
    close(embedding.weight.grad, np.zeros((3, 4)))


def test_padding_changes_neither_output_nor_map():
    layer, x = nn.MultiHeadSelfAttention(8, 8, 2, 5, causal=False), randn(2, 5, 8)
    padding = np.arange(5) >= np.array([[3], [5]])
    (together, maps), (alone, own_map) = (
        layer(x, padding, return_weights=True),
        layer(x[:1, :3], return_weights=True),
    )
    close(together[:1, :3], alone, 1e-5)
    close(layer(x, padding)[:1, :3], alone, 1e-5)
    close(maps[:1, :, :3, :3], own_map, 1e-5)


@pytest.mark.parametrize(
    ("mistake", "numbers"),
    [
        (lambda: nn.Block(4, 4, 2, 3)(randn(1, 5, 4)), "5 .* 3"),
        (lambda: nn.PositionalEmbedding(3, 4)(np.zeros((1, 5), int)), "5 .* 3"),
        (lambda: nn.MultiHeadSelfAttention(10, 10, 3, 5), "3 .* 10"),
        (lambda: nn.Dropout(1.5), r"1\.5"),
        (lambda: nn.Dropout(-0.1), r"-0\.1"),
        (lambda: nn.Linear(3, 2)(randn(6, 2)), r"3 .* \(6, 2\)"),
    ],
)
def test_errors_name_the_numbers(mistake, numbers):
    with pytest.raises(ValueError, match=numbers):
        mistake()
