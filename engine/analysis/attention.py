"""A transformer's attention on one side of a question. Token n is node n of the tree."""

from dataclasses import dataclass

import numpy as np

from engine import autograd
from engine.analysis.verdict import Heads, Verdict, as_batch, ask, head_scales
from engine.models.transformer import Transformer
from engine.runs.trained import Model
from engine.tasks.base import Question
from engine.trees.tree import CLOSE, Tree


@dataclass(frozen=True, eq=False)
class AttentionTrace:
    model: Model
    question: Question
    side: int
    tokens: tuple[str, ...]
    scores: np.ndarray  # (layers, heads, query, key)
    hidden: np.ndarray  # (query, key)
    weights: np.ndarray  # as scores
    heads_off: Heads
    following: np.ndarray | None  # (layers, heads): the share of weight kept inside subtrees
    uniform: float  # the same for even attention
    verdict: Verdict
    whole_verdict: Verdict  # with every head on

    @property
    def tree(self) -> Tree | None:
        return self.question.trees[self.side] if self.question.trees else None


def transformer(model: Model) -> Transformer:
    encoder = model.network.encoder
    assert isinstance(encoder, Transformer)
    return encoder


def token_matrices(model: Model, question: Question) -> list[np.ndarray]:
    """For each side, its ids as the transformer reads them: (1, time)."""
    as_batch(model, question)
    encode, encoder = model.vocabulary.encode, transformer(model)
    return [encoder.plan(encode([side])).matrices[0] for side in question.sides]


def token_names(question: Question, side: int) -> tuple[str, ...]:
    if not question.trees:
        return tuple(question.sides[side])
    return tuple(word or CLOSE for word in question.trees[side].words)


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


def trace_attention(
    model: Model, question: Question, side: int, heads_off: Heads = frozenset()
) -> AttentionTrace:
    ids = token_matrices(model, question)[side]
    with autograd.no_grad():
        stages = transformer(model).run(ids, True, head_scales(model, heads_off)).attention
    scores = np.concatenate([stage.scores.numpy() for stage in stages])
    weights = np.concatenate([stage.weights.numpy() for stage in stages])
    hidden = np.broadcast_to(stages[0].hidden, (1, 1, *scores.shape[2:]))[0, 0]
    following, uniform = (
        _following(question.trees[side], weights, hidden) if question.trees else (None, 0)
    )
    whole = ask(model, question)
    verdict = ask(model, question, heads_off) if heads_off else whole
    tokens = token_names(question, side)
    return AttentionTrace(
        model,
        question,
        side,
        tokens,
        scores,
        hidden,
        weights,
        heads_off,
        following,
        uniform,
        verdict,
        whole,
    )
