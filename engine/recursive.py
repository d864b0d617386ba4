"""A batched recursive network for PyTorch, on the same cells and executor as the presets."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from engine.errors import InputError
from engine.models.rules import LSTMRule, RNNRule
from engine.trees import executor
from engine.trees.forest import read_padded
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
        both = torch.cat([left, right], -1)  # (nodes, 2 * hidden)
        parent, *_ = self.rule.forward(both, self.weight, self.bias)
        return self.dropout(parent)


class RNNOp(_RuleOp):
    """tanh of a linear map of both children, then dropout."""

    rule = RNNRule()


class LSTMOp(_RuleOp):
    """A binary Tree-LSTM, then dropout. A vector is h and c side by side."""

    rule = LSTMRule()


def _is_watched(module: nn.Module) -> bool:
    """Would skipping this module's `forward` be noticed?"""
    for part in module.modules():
        if "forward" in vars(part):  # replaced on this very object
            return True
        for kind in _HOOK_KINDS:
            if getattr(part, f"_{kind}") or getattr(torch_module, f"_global_{kind}"):
                return True
    return False


def _is_plain_lookup(embedding: nn.Embedding) -> bool:
    """Is reading rows of its weight the same as calling it?"""
    has_options = embedding.sparse or embedding.max_norm or embedding.scale_grad_by_freq
    return type(embedding) is nn.Embedding and not has_options and not _is_watched(embedding)


def _is_bare_rule(op: Any) -> bool:
    """Is this a built-in op with no active dropout? Then it is deterministic, and can be fused."""
    if type(op) not in (RNNOp, LSTMOp):
        return False
    return not (op.dropout.training and op.dropout.p > 0)


class Recursive(nn.Module):
    """Maps a padded (time, batch) tensor of bracketed ids to one (batch, hidden) vector a tree.

    A word pushes its embedding; a closing bracket replaces the top two vectors with
    `op(left, right)`. `share_subtrees` says whether "level" computes equal subtrees once; by
    default it does for the built-in ops, unless their dropout is active.
    """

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
        if padding_idx is not None and not -vocabulary_size <= padding_idx < vocabulary_size:
            raise InputError(f"padding_idx {padding_idx} is outside 0 to {vocabulary_size - 1}")
        self.embedding = nn.Embedding(vocabulary_size, hidden_size, padding_idx)
        if len(parens_id) != 2 or len({*parens_id, self.embedding.padding_idx}) != 3:
            raise InputError(
                f"parens_id {parens_id} and padding_idx {padding_idx} must be three ids"
            )
        self.op: Any = op(hidden_size, dropout=dropout)
        self.parens_id = parens_id
        self.schedule = schedule
        self.share_subtrees = share_subtrees

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim != 2 or input.is_floating_point() or input.dtype == torch.bool:
            raise InputError(
                f"expected (time, batch) integers, not {input.dtype} of shape {tuple(input.shape)}"
            )
        embedding = self.embedding
        op = self.op
        if input.shape[1] == 0:
            return embedding.weight[:0]  # (0, hidden)

        # Plan on the CPU.
        forest = read_padded(
            input.cpu().numpy(), embedding.num_embeddings, embedding.padding_idx, self.parens_id
        )
        is_bare_rule = _is_bare_rule(op)
        share = is_bare_rule if self.share_subtrees is None else self.share_subtrees
        schedule = plan(forest, self.schedule, share)

        # Find the leaves' vectors.
        table: Tensor = embedding.weight  # (vocabulary, hidden)
        if not _is_plain_lookup(embedding):
            words = torch.from_numpy(schedule.words).to(table.device)
            table = embedding(words)  # (leaves, hidden)
            schedule = schedule.with_own_leaves()
        if len(schedule.children) == 0:
            # Bare words never call the op, but DistributedDataParallel expects its gradients.
            table = table + sum(parameter.sum() * 0 for parameter in op.parameters())

        if is_bare_rule and self.schedule != "sequential" and not _is_watched(op):
            return executor.run_fused(schedule, table, op.rule, op.weight, op.bias, schedule.roots)
        return executor.run(schedule, table, op, schedule.roots)
