import copy
import gc
import io
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.autograd import forward_ad
from torch.nn.utils.rnn import pad_sequence

from engine.recursive import LSTMOp, Recursive, RNNOp
from engine.trees.schedule import SCHEDULES
from tests.benchmarks.launches import count
from tests.support import bracketed, close, nested_trees

PAD = 6
TREES = [2, ((3, 3), (2, 2)), (2, (3, (2, 3)))]


class OwnOp(torch.nn.Module):
    def __init__(self, hidden_size, dropout=0.0):
        super().__init__()
        self.mix = torch.nn.Bilinear(hidden_size, hidden_size, hidden_size)

    def forward(self, left, right):
        return self.mix(left, right).tanh() + left / 2


def make(op=RNNOp, **options):
    torch.manual_seed(0)
    return Recursive(op, 7, 4, padding_idx=PAD, **options).double()


def padded(columns):
    return pad_sequence(
        [torch.tensor(column, dtype=torch.long) for column in columns], padding_value=PAD
    )


def batch(trees=TREES):
    return padded(map(bracketed, trees))


def by_recursion(model, trees):
    def value(tree):
        return (
            model.embedding.weight[tree] if isinstance(tree, int) else model.op(*map(value, tree))
        )

    return torch.stack([value(tree) for tree in trees])


def gradients(model, result, **options):
    direction = torch.randn(
        result.shape, dtype=result.dtype, generator=torch.Generator().manual_seed(1)
    )
    return torch.autograd.grad(
        result, list(model.parameters()), direction, materialize_grads=True, **options
    )


def calls_of(model, ids):
    rows = []
    model.op.register_forward_hook(lambda op, inputs, output: rows.append(len(output)))
    model(ids)
    return rows


@pytest.mark.parametrize("op", [RNNOp, LSTMOp, OwnOp])
@pytest.mark.parametrize("schedule", SCHEDULES)
@settings(max_examples=25)
@given(st.lists(nested_trees, min_size=1, max_size=5))
def test_every_schedule_agrees_with_plain_recursion(op, schedule, trees):
    model = make(op, schedule=schedule)
    found, expected = model(batch(trees)), by_recursion(model, trees)
    close(found, expected)
    for a, b in zip(gradients(model, found), gradients(model, expected), strict=True):
        close(a, b)


def test_the_cells_are_the_published_ones():
    rnn, lstm = make().op, make(LSTMOp).op
    left, right = torch.randn(2, 3, 4, dtype=torch.double)
    close(rnn(left, right), torch.tanh(left @ rnn.weight[:4] + right @ rnn.weight[4:] + rnn.bias))
    i, f_left, f_right, o, u = (
        left[:, :2] @ lstm.weight[:2] + right[:, :2] @ lstm.weight[2:] + lstm.bias
    ).chunk(5, 1)
    c = i.sigmoid() * u.tanh() + f_left.sigmoid() * left[:, 2:] + f_right.sigmoid() * right[:, 2:]
    close(lstm(left, right), torch.cat([o.sigmoid() * c.tanh(), c], 1))


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        (dict(schedule="sequential"), [1] * 6),
        (dict(schedule="stack"), [1, 1, 2, 2]),
        (dict(), [3, 2, 1]),
    ],
)
def test_calls_and_rows(options, rows):
    assert calls_of(make(**options), batch()) == rows


def test_subtrees_are_shared_only_where_that_is_exact():
    twice = batch([(2, 3), (2, 3)])
    assert calls_of(make(), twice) == [1]
    assert calls_of(make(dropout=0.5), twice) == [2]
    assert calls_of(make(dropout=0.5).eval(), twice) == [1]
    assert calls_of(make(OwnOp), twice) == [2]
    assert calls_of(make(OwnOp, share_subtrees=True), twice) == [1]
    assert len(make(dropout=0.5)(batch([(2, 3)] * 20)).unique(dim=0)) > 1


@pytest.mark.parametrize("among_others", [False, True])
@pytest.mark.parametrize(
    ("column", "position"),
    [
        ([0, 2, 3, 4, 1], 3), ([2, 3], 1), ([0, 2, 0, 3, 4, 1], 0), ([2, 3, 1], 1),
        ([0, 1], 1), ([0, 2, 1], 2), ([PAD], 0), ([0, 2, 7, 1], 2), ([-1], 0),
        ([1, 2, 3, 0], 0), ([0, 0, 2, 1, 3, 4, 1], 3),
    ],
)  # fmt: skip
def test_bad_columns_are_named(column, position, among_others):
    columns = [bracketed((2, 3)), column, [2]] if among_others else [column]
    with pytest.raises(ValueError, match=f"column {int(among_others)}, position {position}:"):
        make()(padded(columns))


def well_formed(column):
    stack = []
    for token in column:
        if token == 1 and stack[-3:] != [0, 2, 2]:
            return False
        stack = [*stack[:-3], 2] if token == 1 else [*stack, token]
    return stack == [2]


def test_exactly_the_well_formed_columns_are_accepted():
    model = make()
    for length in range(1, 8):
        for column in np.ndindex(*[3] * length):
            try:
                model(padded([column]))
            except ValueError:
                assert not well_formed(column)
            else:
                assert well_formed(column)


def test_other_guards():
    for mistake, cause in [
        (lambda: Recursive(LSTMOp, 7, 5, PAD), "even, not 5"),
        (lambda: make(schedule="fast"), "unknown schedule"),
        (lambda: Recursive(RNNOp, 7, 4, 1), "three ids"),
        (lambda: Recursive(RNNOp, 7, 4, 9), "padding_idx 9"),
        (lambda: Recursive(RNNOp(4), 7, 4, PAD), "not an instance of RNNOp"),
        (lambda: make()(batch().tolist()), "tensor of ids, not list"),
        (lambda: make()(batch().numpy()), "tensor of ids, not ndarray"),
        (lambda: make()(batch(), leaves=np.zeros((10, 3, 4))), "tensor, not ndarray"),
        (lambda: make()(batch().float()), "integers"),
        (lambda: make()(batch()[:, 0]), "time, batch"),
        (lambda: make()(batch()[:0]), "empty"),
        (lambda: make(lambda size, dropout: torch.nn.Bilinear(size, size, 3))(batch()), "shape"),
    ]:
        with pytest.raises(ValueError, match=cause):
            mistake()


def test_padding_anywhere_and_other_bracket_ids():
    close(make()(padded([[PAD, 0, 2, PAD, 3, 1, PAD]]).int()), make()(batch([(2, 3)])))
    close(make(parens_id=(5, 4))(padded([[5, 2, 3, 4]])), make()(batch([(2, 3)])))


@pytest.mark.parametrize("schedule", ["stack", "level"])
def test_a_chain_ten_thousand_deep(schedule):
    model = make(schedule=schedule)
    result = model(padded([[0] * 10_000 + [2] + [3, 1] * 10_000]))
    with torch.no_grad():
        expected = model.embedding.weight[2]
        for _ in range(10_000):
            expected = model.op(expected, model.embedding.weight[3])
    close(result[0], expected)
    assert gradients(model, result)[0][3].abs().sum() > 0


def test_copies_behave_as_the_original():
    model, saved, loaded = make(LSTMOp), io.BytesIO(), Recursive(LSTMOp, 7, 4, PAD).double()
    torch.save(model.state_dict(), saved)
    loaded.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    assert list(model.state_dict()) == ["embedding.weight", "op.weight", "op.bias"]
    for other in (loaded, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        close(other(batch()), model(batch()), 0)


@pytest.mark.parametrize("op", [RNNOp, LSTMOp])
def test_retained_graphs_and_second_derivatives(op):
    model = make(op)
    result = model(batch())
    close(gradients(model, result, retain_graph=True)[1], gradients(model, result)[1], 0)
    second = [
        gradients(model, gradients(model, value, create_graph=True)[1])[0]
        for value in (model(batch()), by_recursion(model, TREES))
    ]
    close(*second)


def test_a_vectorised_jacobian():
    model = make()
    found, expected = (
        torch.autograd.grad(value, model.op.bias, torch.eye(4).double(), is_grads_batched=True)[0]
        for value in (model(batch())[1], by_recursion(model, TREES)[1])
    )
    close(found, expected)


def nodes_by_stack(model, ids, leaves):
    nodes = torch.zeros_like(leaves)
    for column in range(ids.shape[1]):
        stack = []
        for time, token in enumerate(ids[:, column].tolist()):
            if token not in (0, PAD):
                stack.append(
                    model.op(stack.pop(-2), stack.pop()) if token == 1 else leaves[time, column]
                )
                nodes[time, column] = stack[-1]
    return nodes


@pytest.mark.parametrize("op", [RNNOp, LSTMOp, OwnOp])
@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("own_leaves", [False, True])
@settings(max_examples=8)
@given(st.lists(nested_trees, min_size=1, max_size=4))
def test_leaves_go_in_and_nodes_come_out(op, schedule, own_leaves, trees):
    model = make(op, schedule=schedule, share_subtrees=True)
    ids = padded([[PAD, *bracketed(tree)] for tree in [*trees, *trees]])
    leaves = model.embedding(ids)
    if own_leaves:
        leaves = leaves * torch.randn_like(leaves)
    given = dict(leaves=leaves) if own_leaves else {}
    roots, found = model(ids, return_nodes=True, **given)
    expected = nodes_by_stack(model, ids, leaves)
    close(found, expected)
    close(roots, expected[(ids != PAD).sum(0), range(ids.shape[1])])
    close(roots, model(ids, **given))
    ours, theirs = (gradients(model, nodes, retain_graph=True) for nodes in (found, expected))
    for a, b in zip(ours, theirs, strict=True):
        close(a, b)


def test_leaves_of_another_shape_and_an_empty_batch():
    with pytest.raises(ValueError, match=r"\(10, 3, 4\), not .* \(3, 10, 4\)"):
        make()(batch(), leaves=torch.zeros(3, 10, 4))
    roots, nodes = make()(batch()[:, :0], return_nodes=True)
    assert (roots.shape, nodes.shape) == ((0, 4), (10, 0, 4))


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")  # torch's own use of it
@pytest.mark.filterwarnings("ignore:There is a performance drop")  # of Bilinear under vmap
@pytest.mark.parametrize("op", [RNNOp, LSTMOp, OwnOp])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_function_transforms(op, schedule):
    model, ids = make(op, schedule=schedule), batch()
    table = model.embedding.weight.detach()

    def ours(table):
        return torch.func.functional_call(model, {"embedding.weight": table}, ids)

    def plain(table):
        return nodes_by_stack(model, ids, table[ids])[(ids != PAD).sum(0) - 1, range(3)]

    jacobian = torch.autograd.functional.jacobian(plain, table)  # (3, 4, 7, 4)
    close(torch.func.grad(lambda table: ours(table).sum())(table), jacobian.sum((0, 1)))
    close(torch.func.jacrev(ours)(table), jacobian)
    close(torch.func.jacfwd(ours)(table), jacobian)
    along_table = (jacobian * table).sum((2, 3))
    close(torch.func.jvp(ours, (table,), (table,))[1], along_table)
    with forward_ad.dual_level():
        dual = ours(forward_ad.make_dual(table, table))
        close(forward_ad.unpack_dual(dual).tangent, along_table)
    close(torch.func.vmap(ours)(torch.stack([table, -table]))[1], plain(-table))
    with pytest.raises(ValueError, match="one batch"):
        torch.func.vmap(model)(torch.stack([ids, ids]))


class Classifier(torch.nn.Module):
    def __init__(self, op):
        super().__init__()
        self.trees = make(op)

    def forward(self, ids):
        roots, nodes = self.trees(ids, return_nodes=True)
        return (self.trees(ids) + roots * nodes.mean(0)).softmax(-1)


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # torch hides it, unless it is an error
@pytest.mark.parametrize("build", [make, Classifier])
@pytest.mark.parametrize("op", [LSTMOp, OwnOp])
def test_a_compiled_model_follows_each_batch_s_trees(build, op):
    model = build(op)
    torch.compiler.reset()
    compiled = torch.compile(model, backend="aot_eager")
    for trees in (TREES, TREES[::-1], [(2, 3)]):
        found, expected = compiled(batch(trees)), model(batch(trees))
        close(found, expected)
        close(gradients(model, found)[1], gradients(model, expected)[1])


def test_another_embedding_keeps_the_padding():
    model = make()
    expected, table = model(batch()), model.embedding.weight.detach()
    model.embedding = torch.nn.Embedding.from_pretrained(table)
    close(model(batch()), expected)
    model.embedding = torch.nn.Sequential(model.embedding, torch.nn.Identity())
    close(model(batch()), expected)
    model.embedding = torch.nn.Embedding.from_pretrained(table.repeat(1, 2))
    with pytest.raises(ValueError, match="must have 4 numbers, not 8"):
        model(batch())


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("kind", ["forward", "forward_pre", "full_backward", "full_backward_pre"])
@pytest.mark.parametrize("is_global", [False, True])
def test_every_kind_of_hook_is_called(kind, is_global):
    """We find hooks through private names of torch."""
    model, called = make(), []
    if is_global:
        register = getattr(torch.nn.modules.module, f"register_module_{kind}_hook")
    else:
        register = getattr(model.op, f"register_{kind}_hook")
    with register(lambda module, *_: called.append(module)):
        model(batch()).sum().backward()
    assert called.count(model.op) == 3


@pytest.mark.parametrize("training", [True, False])
def test_a_module_in_place_of_the_dropout_is_called(training):
    model = make()
    model.op.dropout = torch.nn.ReLU()
    close(model.train(training)(batch()), by_recursion(model, TREES))


def test_frozen_parameters_and_hooks_on_the_embedding():
    model = make()
    model.embedding.requires_grad_(False)
    model(batch()).sum().backward()
    assert model.embedding.weight.grad is None and model.op.weight.grad.any()
    model.embedding.register_forward_hook(lambda module, inputs, output: output * 0)
    assert not model(batch([2])).any()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("op", [RNNOp, LSTMOp])
def test_autocast(op, device):
    model = make(op).float().to(device)
    with torch.autocast(device, torch.bfloat16):
        result = model(batch())
    close(result.float().cpu(), model(batch()).cpu(), 0.03)
    assert all(
        g.dtype == torch.float32 and g.any()
        for g in gradients(model.cpu() if device == "cpu" else model, result.sum()[None].cpu())
    )


@pytest.mark.parametrize("op", [RNNOp, LSTMOp, OwnOp])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_one_upload_and_no_read_back(op, schedule):
    """Reading a value from the meta device raises, so any read-back fails here."""
    model = make(op, schedule=schedule).to("meta")
    result, uploads = model(batch()), count(model, batch())["transfers"]
    assert (result.shape, result.is_meta, uploads) == ((3, 4), True, 1)


def test_distributed_data_parallel(tmp_path):
    def train(model):
        for trees in (TREES, [2], TREES):  # a batch of bare words does not call the op
            model(batch(trees)).sum().backward()

    plain, shared = make(), make()
    train(plain)
    torch.distributed.init_process_group(
        "gloo", (tmp_path / "store").as_uri(), rank=0, world_size=1
    )
    try:
        train(torch.nn.parallel.DistributedDataParallel(shared))
    finally:
        # The wrapper must go before its group. As the group's last owner it would hold the GIL
        # while it waits for gloo's thread, which needs the GIL to finish: a deadlock.
        gc.collect()
        torch.distributed.destroy_process_group()
    close(shared.op.weight.grad, plain.op.weight.grad)


@pytest.mark.gpu
@pytest.mark.parametrize("op", [RNNOp, LSTMOp, OwnOp])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_cuda_agrees_with_the_cpu_at_batch_4096(op, schedule):
    ids = batch(TREES * 1366)[:, :4096]
    here, there = make(op, schedule=schedule), make(op, schedule=schedule).cuda()
    found, expected = there(ids.cuda()).cpu(), here(ids)
    close(found, expected)
    for a, b in zip(gradients(there, found), gradients(here, expected), strict=True):
        close(a.cpu(), b, 1e-7)


@pytest.mark.parametrize("op", [RNNOp, LSTMOp, OwnOp])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_roots_may_be_changed_in_place_also_beside_the_nodes(op, schedule):
    ids = padded(map(bracketed, TREES))
    alone, beside = make(op, schedule=schedule), make(op, schedule=schedule)
    roots, nodes = beside(ids, return_nodes=True)
    before = nodes.clone()
    for vectors in (alone(ids), roots):
        torch.nn.ReLU(inplace=True)(vectors).sum().backward()
    assert torch.equal(nodes, before)
    for expected, found in zip(alone.parameters(), beside.parameters(), strict=True):
        close(found.grad, expected.grad)
