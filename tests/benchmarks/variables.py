"""`worlds` beside plain sampling of assignments: does A entail B?

python -m tests.benchmarks.variables [MODEL]

Half of the pairs entail. The other half are near misses: an entailing pair with one variable
changed, since nearly any assignment refutes two unrelated formulas.
"""

import sys
from random import Random

import numpy as np

import engine
from engine.tasks.logic import relation
from engine.tasks.logic.generator import pairs_of_many_variables
from engine.tasks.logic.lowering import ALPHABET
from engine.trees.tree import Tree

ENTAILS = ("<", "=")
PAIRS = 600
SLOTS = (320, 4096)


def formulas(variables, rng):
    """With about two mentions of each variable."""
    for pair in pairs_of_many_variables(variables, 3 * variables, variables, rng):
        yield max(pair.sides, key=len)


def weakened(tokens, rng):
    """A formula that this one entails: an "and" outside any odd "not" becomes "or", or the dual."""
    tree = Tree.from_tokens(tokens)
    words = list(tree.words)
    negated = [False] * len(tree)
    for node in reversed(tree.inner):
        left, right = tree.children(node)
        negated[left] = negated[node]
        negated[right] = negated[node] != (words[left] == "not")
    for node, word in enumerate(tree.words):
        if word == ("or" if negated[node] else "and") and rng.random() < 0.3:
            words[node] = "and" if negated[node] else "or"
    return list(Tree(tuple(words)).tokens)


def balanced_pairs(fewest, most, rng):
    pairs = []
    while len(pairs) < PAIRS:
        variables = rng.randint(fewest, most)
        a = next(formulas(variables, rng))
        b = weakened(a, rng)
        near = list(b)
        place = rng.choice([at for at, token in enumerate(b) if token in ALPHABET])
        near[place] = rng.choice(ALPHABET[:variables])
        a, b, near = map(" ".join, (a, b, near))
        if a != b and relation(a, near) not in ENTAILS:
            pairs += [(a, b), (a, near)]
    return pairs


def values(text, assignments):
    stack = []
    for word in Tree.from_tokens(text.split()).words:
        if word is not None:
            stack.append(assignments.get(word, word))
            continue
        right, left = stack.pop(), stack.pop()
        if isinstance(left, str):
            stack.append(~right if left == "not" else (left, right))
        else:
            stack.append(left & right[1] if right[0] == "and" else left | right[1])
    return stack[0]


def sampling_says_entails(pair, count, rng):
    assignments = {letter: rng.random(count) < 0.5 for letter in ALPHABET}
    a, b = (values(text, assignments) for text in pair)
    return not (a & ~b).any()


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else "worlds"
    for fewest, most in ((2, 10), (10, 10), (16, 16), (26, 26)):
        pairs = balanced_pairs(fewest, most, Random(0))
        truths = np.arange(PAIRS) % 2 == 0
        cells = []
        for slots in SLOTS:
            verdicts = engine.load(name, slots=slots).predict(pairs)
            assert [verdict.truth in ENTAILS for verdict in verdicts] == truths.tolist()
            model = [verdict.prediction in ENTAILS for verdict in verdicts]
            rng = np.random.default_rng(0)
            sampled = [sampling_says_entails(pair, slots, rng) for pair in pairs]
            scores = (100 * (truths == answers).mean() for answers in (model, sampled))
            cells.append("{} slots: {:.1f}, sampling {:.1f}".format(slots, *scores))
        print(f"{fewest} to {most} variables |", " | ".join(cells), flush=True)
