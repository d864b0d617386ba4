"""Can a stack find the tree of formulas as people write them, with no needless brackets?

python -m tests.benchmarks.precedence [SEEDS] [STEPS]

A word alone no longer says when to reduce. So before each of up to four reduces, a small network
looks at the top two entries and the next token. Its decisions are soft, and sharpen in training.
"""

import itertools
import sys
from random import Random

import numpy as np
import threadpoolctl

from engine import autograd, nn
from engine.data.examples import distinct
from engine.models.cells import GatedCell
from engine.models.heads import MLPHead
from engine.nn.optimisers import Muon
from engine.parses import spans
from engine.tasks.logic import TASK, subformulas
from engine.training.process import keep_freed_memory
from engine.trees.tree import Tree

WORDS = ["end", "[", "]", *TASK.words]  # square brackets, so that they can be leaves of a Tree
TIGHTNESS = {"or": 0, "and": 1, "not": 2, None: 3}
WIDTH, REDUCES, DEPTH, BATCH = 48, 4, 8, 64


def infix(tree, node, least=0):
    connective, operands = subformulas.parts(tree, node)
    tightness = TIGHTNESS[connective]
    if connective is None:
        words = [tree.words[node]]
    elif connective == "not":
        words = ["not", *infix(tree, operands[0], tightness)]
    else:
        left, right = operands
        words = [*infix(tree, left, tightness), connective, *infix(tree, right, tightness + 1)]
    return words if tightness >= least else ["[", *words, "]"]


class Parser(nn.Module):
    def __init__(self):
        self.embedding = nn.Embedding(len(WORDS), WIDTH)
        self.cell = GatedCell(WIDTH)
        self.look = nn.Linear(3 * WIDTH, WIDTH)
        self.decide = nn.Linear(WIDTH, 1)
        self.head = MLPHead(WIDTH, 2, 128, len(TASK.labels), 0.0)

    def forward(self, sides, sharpness):
        """The logits, and how often each token reduced. Infinite sharpness decides hard."""
        lengths = np.array([len(side) for side in sides])
        ids = np.zeros((len(sides), lengths.max() + 1), int)
        for row, side in enumerate(sides):
            ids[row, : len(side)] = [WORDS.index(word) for word in side]
        depth = DEPTH if sharpness < np.inf else lengths.max()
        rows = np.arange(len(sides))  # those that have not ended
        stack = autograd.tensor(np.zeros((len(rows), depth, WIDTH + 1), np.float32))
        reduces = np.zeros(ids.shape, int)
        roots, order = [], []
        for time in range(lengths.max()):
            tokens = self.embedding(ids[rows, time]), self.embedding(ids[rows, time + 1])
            stack, reduces[rows, time] = self.step(stack, *tokens, sharpness)
            has_ended = lengths[rows] == time + 1
            roots.append(stack[np.flatnonzero(has_ended), 0, :WIDTH])
            order += rows[has_ended].tolist()
            stack, rows = stack[np.flatnonzero(~has_ended)], rows[~has_ended]
        vectors = nn.cat(roots)[np.argsort(order)]
        return self.head(vectors[0::2], vectors[1::2]), reduces

    def step(self, stack, top, following, sharpness):
        """An entry is a vector, and the probability that the stack is this deep."""
        rows, depth, _ = stack.shape
        padded = nn.cat([stack, stack[:, :REDUCES] * 0], 1)
        going_on = autograd.tensor(np.ones((rows, 1), np.float32))
        new_top = rest = 0
        reduces = np.zeros(rows, int)
        for count in range(REDUCES + 1):
            stopping = going_on
            if count < REDUCES:
                below, presence = padded[:, count].split([WIDTH, 1], -1)
                logit = self.decide(self.look(nn.cat([below, top, following], -1)).relu())
                if sharpness < np.inf:
                    reducing = (logit * sharpness).sigmoid()
                else:
                    reducing = autograd.tensor(np.float32(logit.numpy() > 0))
                going_on = going_on * reducing * presence
                stopping = stopping - going_on
                reduces += going_on.numpy()[:, 0] > 0.5
            new_top = new_top + stopping * top
            rest = rest + stopping[:, None] * padded[:, count : count + depth - 1]
            if count < REDUCES:
                top = self.cell(below, top)
        entry = nn.cat([new_top, autograd.tensor(np.ones((rows, 1), np.float32))], -1)
        return nn.cat([entry[:, None], rest], 1), reduces


def trees_and_words(examples):
    trees = [Tree.from_tokens(side) for example in examples for side in example.sides]
    return trees, [infix(tree, tree.root) for tree in trees]


def labels(examples):
    return np.array([TASK.labels.index(example.label) for example in examples])


def parse_f1(trees, sides, reduces):
    totals = np.zeros(3, int)
    for true, side, counts in zip(trees, sides, reduces, strict=True):
        words = [w for word, n in zip(side, counts, strict=False) for w in [word, *[None] * n]]
        own = Tree((*words, *[None] * (2 * len(side) - 1 - len(words))))
        totals += [
            len(nodes) for nodes in spans.compare(own, true, subformulas.is_formula, {"[", "]"})
        ]
    return 100 * spans.f1(*totals)


def train(seed, steps, examples):
    with nn.seeded(seed):
        model = Parser()
    parameters = model.parameters()
    matrices = [p for p in parameters if p.ndim == 2 and min(p.shape) >= 32]
    optimiser = Muon(parameters, matrices, lr=5e-3, betas=(0.9, 0.98))
    rng = Random(seed)
    for step in range(steps):
        batch = rng.sample(examples, BATCH)
        sharpness = 10 ** max(0, 2 * step / steps - 1)  # 1 in the first half, then up to 10
        logits, _ = model(trees_and_words(batch)[1], sharpness)
        optimiser.zero_grad()
        nn.CrossEntropyLoss()(logits, labels(batch)).backward()
        nn.clip_grad_norm_(parameters, 1.0)
        optimiser.lr = 5e-3 * nn.one_cycle(step, steps, 0.03)
        optimiser.step()
    return model


if __name__ == "__main__":
    keep_freed_memory()
    threadpoolctl.threadpool_limits(1)
    seeds, steps = (*map(int, sys.argv[1:]), *(3, 2000)[len(sys.argv) - 1 :])
    training = TASK.generator.training_set(100_000, 6, 0, Random(0))
    tests = {
        size: distinct(TASK.generator.generate(size, size, Random(1)), 500) for size in (7, 12)
    }
    trees, sides = trees_and_words(tests[12])
    left = parse_f1(trees, sides, [itertools.chain([0], itertools.repeat(1)) for _ in sides])
    right = parse_f1(trees, sides, [itertools.repeat(0) for _ in sides])
    print(f"F1 at 12 operators of a chain that leans left {left:.1f}, or right {right:.1f}")
    for seed in range(seeds):
        model = train(seed, steps, training)
        for size, examples in tests.items():
            trees, sides = trees_and_words(examples)
            with autograd.no_grad():
                (soft, _), (hard, reduces) = model(sides, 10), model(sides, np.inf)
            scores = [100 * (x.numpy().argmax(1) == labels(examples)).mean() for x in (soft, hard)]
            print(
                f"seed {seed}, {size} operators: soft {scores[0]:.1f}, hard {scores[1]:.1f}, "
                f"F1 {parse_f1(trees, sides, reduces):.1f}",
                flush=True,
            )
