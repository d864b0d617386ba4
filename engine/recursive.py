"""`Recursive` is a batched recursive network for PyTorch, on the presets' cells and executor."""

from collections.abc import Callable
from math import inf
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from engine.errors import InputError
from engine.models.cells import LSTMRule, RNNRule
from engine.trees import executor, fused
from engine.trees.layout import Layout
from engine.trees.plan import Plan, PlanOptions, make_plan
from engine.trees.schedule import check_schedule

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
        self, input: Tensor | Plan, *, leaves: Tensor | None = None, return_nodes: bool = False
    ) -> Any:
        """Encode each column of `input` as one vector. It may also be the `plan` of such ids.

        `leaves`, of shape (time, batch, hidden), gives each word's vector in place of the
        embedding. With `return_nodes` the result is a pair: the roots, and in that same shape the
        vector at every word and closing bracket, with zeros elsewhere.
        """
        # Every batch has other trees, and so another graph. There is nothing to compile once.
        encode = torch.compiler.disable(_encode) if torch.compiler.is_compiling() else _encode
        return encode(self, input, leaves, return_nodes)

    def plan(self, input: Tensor, *, leaves: bool = False, return_nodes: bool = False) -> Plan:
        """Do the part of `forward` that needs no weights, as a `DataLoader`'s worker can.

        The keywords say whether `forward` will be given them.

            model(model.plan(ids))  # the same as model(ids)
        """
        _check_ids(input)
        if isinstance(leaves, Tensor):
            raise InputError("a plan takes leaves=True; give the vectors to the call itself")
        return make_plan(_ReadIds.apply(input), self._options(leaves, return_nodes))

    def _options(self, has_leaves: bool, return_nodes: bool) -> PlanOptions:
        is_bare_rule = _is_bare_rule(self.op)
        share = is_bare_rule if self.share_subtrees is None else self.share_subtrees
        embedded: Literal["rows", "called"] = (
            "rows" if _is_plain_lookup(self.embedding) else "called"
        )
        return PlanOptions(
            vocabulary_size=getattr(self.embedding, "num_embeddings", self.vocabulary_size),
            padding=self._padding,
            parens=tuple(self.parens_id),
            schedule=self.schedule,
            share=share,
            is_fused=is_bare_rule and self.schedule != "sequential" and not _has_hooks(self.op),
            leaves="given" if has_leaves else embedded,
            return_nodes=return_nodes,
        )

    @property
    def _padding(self) -> int | None:
        """Return the embedding's padding id, or ours if it was replaced by one that has none."""
        own = getattr(self.embedding, "padding_idx", None)
        return self.padding_idx if own is None else own


def _check_ids(input: Tensor) -> None:
    if not isinstance(input, Tensor):
        raise InputError(f"expected a torch tensor of ids, not {type(input).__name__}")
    if input.ndim != 2 or input.is_floating_point() or input.dtype == torch.bool:
        raise InputError(
            f"expected (time, batch) integers, not {input.dtype} of shape {tuple(input.shape)}"
        )


def _check_leaves(leaves: Tensor, time: int, batch: int, hidden_size: int | None) -> None:
    if not isinstance(leaves, Tensor):
        raise InputError(f"leaves must be a torch tensor, not {type(leaves).__name__}")
    expected = time, batch, hidden_size or leaves.shape[-1]
    if leaves.shape != expected or not leaves.is_floating_point():
        raise InputError(
            f"leaves must be floats of shape (time, batch, hidden) = {expected}, "
            f"not {leaves.dtype} of shape {tuple(leaves.shape)}"
        )


def _encode(
    model: Recursive, input: Tensor | Plan, leaves: Tensor | None, return_nodes: bool
) -> Any:
    has_leaves = leaves is not None
    if isinstance(input, Plan):
        options = model._options(has_leaves, return_nodes)
        # What was right for `eval()`, say, shares subtrees that dropout must now keep apart.
        plan = input if input.options == options else make_plan(input.ids, options)
    else:
        plan = model.plan(input, leaves=has_leaves, return_nodes=return_nodes)
    time, batch = plan.ids.shape
    op = model.op

    # Find the leaves' vectors.
    if leaves is not None:
        _check_leaves(leaves, time, batch, model.hidden_size)
        table = leaves.flatten(0, 1)  # (time * batch, hidden)
    elif plan.options.leaves == "rows":
        table = model.embedding.weight  # (vocabulary, hidden)
    else:
        (words,) = plan.words.upload(next(model.parameters(), torch.empty(0)))
        table = model.embedding(words.long())  # (leaves, hidden)
    if type(op) in (RNNOp, LSTMOp):
        op.check_width(table.shape[1])
    if len(plan.schedule.children) == 0:
        # Bare words never call the op, but DistributedDataParallel expects its gradients.
        table = table + sum(parameter.sum() * 0 for parameter in op.parameters())

    if isinstance(plan.routes, Layout):
        vectors = fused.run(
            plan.schedule, table, op.rule, op.weight, op.bias, plan.wanted, plan.routes
        )
    else:
        vectors = executor.follow(plan.routes, table, op)
    if not return_nodes:
        return vectors

    # Put each node's vector at its token.
    (places,) = plan.places.upload(vectors)
    roots, at_nodes = vectors.split([batch, len(places)])
    roots = roots.clone()  # torch lets nothing change a result of `split` in place
    nodes = vectors.new_zeros(time * batch, vectors.shape[1]).index_copy(0, places.long(), at_nodes)
    return roots, nodes.reshape(time, batch, vectors.shape[1])
