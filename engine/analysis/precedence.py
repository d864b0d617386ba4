"""A model's ladder on one side of a trace, and the comparison that decided each of its steps."""

from typing import NamedTuple

from engine.inference.edits import hooks_for
from engine.inference.trace import Side
from engine.models.ladder import Binding, Ladder, bindings
from engine.models.sites import Sites

_MAX_OTHER_WORDS = 20  # a task's whole vocabulary is listed if it is no larger


class Rung(NamedTuple):
    words: tuple[str, ...]  # several, if they share their strength and step
    strength: float
    step: int
    is_used: bool  # does the side have any of these words?


class Comparison(NamedTuple):
    """Two tokens, as their positions: one on the stack, and the next one of the input."""

    waiting: int | None  # None if the stack is empty
    coming: int | None  # None once the input has ended


class LadderTrace:
    def __init__(self, side: Side, ladder: Ladder) -> None:
        assert side.parse
        self.side = side
        self.tree = side.parse
        self.ladder = ladder
        model = side.model
        batch = model.vocabulary.encode([side.question.sides[side.index]])
        sites = Sites(hooks_for(model.network, side.edits, batch, [side.index]))
        self.strengths = ladder.edited_strengths(sites)
        self.leaves = [node for node in range(len(self.tree)) if self.tree.is_leaf(node)]
        of_tokens = bindings(self.strengths[batch.ids].tolist(), ladder.steps[batch.ids].tolist())
        self.bindings: dict[int, Binding] = dict(zip(self.leaves, of_tokens, strict=True))
        self.comparisons = self._compare()

    def _compare(self) -> list[Comparison]:
        """Find the comparison behind each node. The head of a part is its loosest, latest word."""
        heads: list[int] = []
        comparisons = []
        coming = iter(self.leaves)
        next_leaf = next(coming, None)
        for node in range(len(self.tree)):
            if self.tree.is_leaf(node):
                comparisons.append(Comparison(heads[-1] if heads else None, node))
                heads.append(node)
                next_leaf = next(coming, None)
                continue
            left, right = (heads[child] for child in self.tree.children(node))
            takes_its_left = self.bindings[left] >= self.bindings[right]
            comparisons.append(Comparison(left, right if takes_its_left else next_leaf))
            heads.append(right if takes_its_left else left)
        return comparisons

    def takes_left_part(self, leaf: int) -> bool:
        """Say whether this word is shifted only to be joined to the part before it."""
        waiting, _ = self.comparisons[leaf]
        return waiting is not None and self.bindings[waiting] >= self.bindings[leaf]

    def rungs(self) -> list[Rung]:
        """List the side's words and, for a small language, all the others: the tightest first."""
        model = self.side.model
        used = [self.side.tokens[leaf] for leaf in self.leaves]
        others = [*model.task.words, *model.task.notation.punctuation]
        by_row: dict[int, list[str]] = {}
        for word in dict.fromkeys(used + others * (len(others) <= _MAX_OTHER_WORDS)):
            by_row.setdefault(int(self.ladder.rows[model.vocabulary[word]]), []).append(word)
        steps = self.ladder.steps
        rungs = [
            Rung(tuple(words), float(self.strengths[row]), int(steps[row]), words[0] in used)
            for row, words in by_row.items()
        ]
        return sorted(rungs, key=lambda rung: -rung.strength)


def trace_ladder(side: Side) -> LadderTrace | None:
    """Return None for a model that has no ladder."""
    ladder = side.model.network.ladder
    return LadderTrace(side, ladder) if ladder else None
