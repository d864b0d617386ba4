"""`Recursive` is a batched recursive network for PyTorch, on the presets' cells and executor."""

from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from engine.errors import InputError
from engine.models.cells import LSTMRule, RNNRule
from engine.trees import executor, fused
from engine.trees.forest import node_places, read_padded
from engine.trees.schedule import check_schedule, plan

__all__ = ["LSTMOp", "RNNOp", "Recursive"]

_HOOK_KINDS = "forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks"


class _RuleOp(nn.Module):
    rule: ClassVar[RNNRule | LSTMRule]

    def __init__(self, hidden_size: int, dropout: float = 0.0) -> None:
        super().__init__()
        inputs, outputs = self.rule.weight_shape(hidden_size)
        self.weight = nn.Parameter(torch.randn(inputs, outputs) * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.dropout = nn.Dropout(dropout)

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return self.dropout(self.rule.forward(left, right, self.weight, self.bias))

    def check_width(self, width: int) -> None:
        expected = len(self.weight) // 2 * self.rule.parts
        if width != expected:
            raise InputError(f"the embedding's vectors must have {expected} numbers, not {width}")


class RNNOp(_RuleOp):
    """Joins two children by the tanh of a linear map of both, and then applies dropout."""

    rule = RNNRule()


class LSTMOp(_RuleOp):
    """Applies a binary Tree-LSTM and then dropout. A vector is h and c side by side."""

    rule = LSTMRule()


def _has_hooks(module: nn.Module) -> bool:
    """Has it, or a part of it, a hook or a replaced `forward`? Then it must really be called."""
    for part in module.modules():
        if "forward" in vars(part):  # replaced on this very object
            return True
        for kind in _HOOK_KINDS:
            if getattr(part, f"_{kind}") or getattr(torch_module, f"_global_{kind}"):
                return True
    return False


def _is_plain_lookup(embedding: nn.Module) -> bool:
    """Is reading rows of its weight the same as calling it?"""
    if type(embedding) is not nn.Embedding:
        return False
    has_options = embedding.sparse or embedding.max_norm or embedding.scale_grad_by_freq
    return not has_options and not _has_hooks(embedding)


def _is_bare_rule(op: Any) -> bool:
    """Is this a built-in op with no active dropout? Then it is deterministic, and can be fused."""
    if type(op) not in (RNNOp, LSTMOp) or type(op.dropout) is not nn.Dropout:
        return False
    return not (op.dropout.training and op.dropout.p > 0)


class _ReadIds(torch.autograd.Function):
    """Inside `torch.func`, only such a function is handed a tensor whose values can be read."""

    @staticmethod
    def forward(ids: Tensor) -> np.ndarray:
        return ids.cpu().numpy()

    @staticmethod
    def setup_context(*_: Any) -> None:
        """Ids have no derivative."""

    @staticmethod
    def vmap(*_: Any) -> None:
        raise InputError("vmap cannot map over the ids; give all the trees as one batch")


class Recursive(nn.Module):
    """Maps a padded (time, batch) tensor of bracketed ids to one (batch, hidden) vector a tree.

    A word pushes its embedding; a closing bracket replaces the top two vectors with
    `op(left, right)`. `share_subtrees` says whether "level" computes equal subtrees once; by
    default it does for the built-in ops, unless their dropout is active.
    """

    # For a module that was pickled without these.
    padding_idx: int | None = None
    hidden_size: int | None = None
    vocabulary_size: float = inf

    def __init__(
        self,
        op: Callable[..., nn.Module],
        vocabulary_size: int,
        hidden_size: int,
        padding_idx: int | None,
        parens_id: tuple[int, int] = (0, 1),
        dropout: float = 0.0,
        schedule: str = "level",
        *,
        share_subtrees: bool | None = None,
    ) -> None:
        super().__init__()
        check_schedule(schedule)
        if isinstance(op, nn.Module) or not callable(op):
            raise InputError(
                "op is a class such as RNNOp, which Recursive calls as op(hidden_size, dropout=…), "
                f"not an instance of {type(op).__name__}"
            )
        if padding_idx is not None and not -vocabulary_size <= padding_idx < vocabulary_size:
            raise InputError(f"padding_idx {padding_idx} is outside 0 to {vocabulary_size - 1}")
        self.embedding = nn.Embedding(vocabulary_size, hidden_size, padding_idx)
        if len(parens_id) != 2 or len({*parens_id, self.embedding.padding_idx}) != 3:
            raise InputError(
                f"parens_id {parens_id} and padding_idx {padding_idx} must be three ids"
            )
        self.op: Any = op(hidden_size, dropout=dropout)
        self.vocabulary_size = vocabulary_size
        self.hidden_size = hidden_size
        self.padding_idx = self.embedding.padding_idx  # never negative
        self.parens_id = parens_id
        self.schedule = schedule
        self.share_subtrees = share_subtrees

    def forward(
        self, input: Tensor, *, leaves: Tensor | None = None, return_nodes: bool = False
    ) -> Any:
        """Encode each column of `input` as one vector.

        `leaves`, of shape (time, batch, hidden), gives each word's vector in place of the
        embedding. With `return_nodes` the result is a pair: the roots, and in that same shape the
        vector at every word and closing bracket, with zeros elsewhere.
        """
        # Every batch has other trees, and so another graph. There is nothing to compile once.
        encode = torch.compiler.disable(_encode) if torch.compiler.is_compiling() else _encode
        return encode(self, input, leaves, return_nodes)

    @property
    def _padding(self) -> int | None:
        """Return the embedding's padding id, or ours if it was replaced by one that has none."""
        own = getattr(self.embedding, "padding_idx", None)
        return self.padding_idx if own is None else own


def _check_inputs(input: Tensor, leaves: Tensor | None, hidden_size: int | None) -> None:
    if not isinstance(input, Tensor):
        raise InputError(f"expected a torch tensor of ids, not {type(input).__name__}")
    if input.ndim != 2 or input.is_floating_point() or input.dtype == torch.bool:
        raise InputError(
            f"expected (time, batch) integers, not {input.dtype} of shape {tuple(input.shape)}"
        )
    if leaves is None:
        return
    if not isinstance(leaves, Tensor):
        raise InputError(f"leaves must be a torch tensor, not {type(leaves).__name__}")
    expected = (*input.shape, hidden_size or leaves.shape[-1])
    if leaves.shape != expected or not leaves.is_floating_point():
        raise InputError(
            f"leaves must be floats of shape (time, batch, hidden) = {expected}, "
            f"not {leaves.dtype} of shape {tuple(leaves.shape)}"
        )


def _encode(model: Recursive, input: Tensor, leaves: Tensor | None, return_nodes: bool) -> Any:
    _check_inputs(input, leaves, model.hidden_size)
    embedding = model.embedding
    op = model.op
    time, batch = input.shape
    if batch == 0:
        nodes = embedding(input.long()) if leaves is None else leaves  # (time, 0, hidden)
        roots = nodes.sum(0)  # (0, hidden), and still part of the graph
        return (roots, nodes) if return_nodes else roots

    # Plan on the CPU.
    ids = _ReadIds.apply(input)
    vocabulary_size = getattr(embedding, "num_embeddings", model.vocabulary_size)
    if leaves is not None:  # the embedding is not read, so any id will do
        vocabulary_size = inf
    forest = read_padded(ids, vocabulary_size, model._padding, model.parens_id)
    is_bare_rule = _is_bare_rule(op)
    share = is_bare_rule if model.share_subtrees is None else model.share_subtrees
    if leaves is not None or return_nodes:
        places = node_places(ids, model._padding, model.parens_id)
    if leaves is not None:  # each leaf is then a word of its own
        forest = replace(forest, words=np.where(forest.words < 0, -1, places))
        share = False
    schedule = plan(forest, model.schedule, share)

    # Find the leaves' vectors.
    if leaves is not None:
        table = leaves.flatten(0, 1)  # (time * batch, hidden)
    elif _is_plain_lookup(embedding):
        table = embedding.weight  # (vocabulary, hidden)
    else:
        device = next(model.parameters(), input).device
        table = embedding(torch.from_numpy(schedule.words).to(device))  # (leaves, hidden)
        schedule = schedule.with_separate_leaves()
    if type(op) in (RNNOp, LSTMOp):
        op.check_width(table.shape[1])
    if len(schedule.children) == 0:
        # Bare words never call the op, but DistributedDataParallel expects its gradients.
        table = table + sum(parameter.sum() * 0 for parameter in op.parameters())

    # Compute.
    wanted = np.concatenate([schedule.roots, schedule.rows]) if return_nodes else schedule.roots
    if is_bare_rule and model.schedule != "sequential" and not _has_hooks(op):
        vectors = fused.run(schedule, table, op.rule, op.weight, op.bias, wanted)
    else:
        vectors = executor.run(schedule, table, op, wanted)
    if not return_nodes:
        return vectors

    # Put each node's vector at its token.
    roots, at_nodes = vectors.split([batch, len(places)])
    roots = roots.clone()  # torch lets nothing change a result of `split` in place
    nodes = vectors.new_zeros(time * batch, vectors.shape[1])
    nodes = nodes.index_copy(0, torch.from_numpy(places).to(nodes.device), at_nodes)
    return roots, nodes.unflatten(0, (time, batch))
