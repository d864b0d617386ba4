"""`model.vectors` against `predict`, on 1,000 formulas. The target is 1.5 times its time.

`predict` is given the same formulas as 500 pairs, so that both encode each of them once.
"""

import itertools
from random import Random

import threadpoolctl

import engine
from engine.tasks.logic import TASK, rows
from tests.benchmarks.api import NOTATIONS
from tests.benchmarks.timing import in_turn, report

MODELS = "worlds", "tree-lstm", "lstm", "transformer"


def compare(model, pairs):
    formulas = list(itertools.chain.from_iterable(pairs))

    def afresh(work, *arguments, **options):
        return lambda _: (rows.canonical.cache_clear(), work(*arguments, **options))

    return in_turn(
        3,
        predict=afresh(model.predict, pairs),
        roots=afresh(model.vectors, formulas),
        nodes=afresh(model.vectors, formulas, nodes=True),
    )


if __name__ == "__main__":
    examples = list(itertools.islice(TASK.generator.generate(1, 12, Random(0)), 500))
    with threadpoolctl.threadpool_limits(1):
        for name, (notation, write) in itertools.product(MODELS, NOTATIONS.items()):
            pairs = [tuple(map(write, example.sides)) for example in examples]
            report(f"{name}, {notation}", compare(engine.load(name), pairs), "predict")
