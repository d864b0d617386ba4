"""A transformer's attention on one side of a question. Token n is node n of the tree."""

from dataclasses import dataclass

import numpy as np

from engine.inference.edits import ablated_heads
from engine.inference.trace import Trace
from engine.inference.trained import Trained
from engine.inference.verdict import Verdict, ask
from engine.tasks.base import Question
from engine.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class AttentionTrace:
    model: Trained
    question: Question
    side: int
    tree: Tree | None
    tokens: tuple[str, ...]
    scores: np.ndarray  # (layers, heads, query, key)
    hidden: np.ndarray  # (query, key)
    weights: np.ndarray  # as scores
    heads_off: frozenset[tuple[int, int]]
    following: np.ndarray | None  # (layers, heads): the share of weight kept inside subtrees
    uniform: float  # the same for even attention
    verdict: Verdict
    whole_verdict: Verdict  # with no edits


def _following(
    tree: Tree, weights: np.ndarray, hidden: np.ndarray
) -> tuple[np.ndarray | None, float]:
    """A bracket belongs to its own subtree and a word to its parent's. The root proves nothing."""
    owners = np.array([tree.parents[n] if tree.is_leaf(n) else n for n in range(len(tree))])
    counted = (owners != tree.root) & (owners >= 0)
    if not counted.any():
        return None, 0.0
    keys = np.arange(len(tree))
    inside = (keys >= np.array(tree.first)[owners, None]) & (keys <= owners[:, None])
    inside = (inside & counted[:, None]).astype(np.float32) / counted.sum()
    even = ~hidden / (~hidden).sum(1, keepdims=True)
    return np.einsum("lhqk,qk->lh", weights, inside), float((even * inside).sum())


def trace_attention(trace: Trace, index: int) -> AttentionTrace:
    side = trace.sides[index]
    weights, scores, hidden = side.attention, side.scores, side.mask
    assert weights is not None and scores is not None and hidden is not None
    following, uniform = _following(side.parse, weights, hidden) if side.parse else (None, 0)
    return AttentionTrace(
        model=trace.model,
        question=trace.question,
        side=index,
        tree=side.parse,
        tokens=side.tokens,
        scores=scores,
        hidden=hidden,
        weights=weights,
        heads_off=ablated_heads(trace.edits),
        following=following,
        uniform=uniform,
        verdict=trace.verdict,
        whole_verdict=ask(trace.model, trace.question) if trace.edits else trace.verdict,
    )
