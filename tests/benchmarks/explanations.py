"""How long Why and Meanings take, and how often a rewrite mends a mistake."""

import itertools
import statistics
import time
from random import Random

from threadpoolctl import threadpool_limits

import engine
from engine.analysis import meanings
from engine.analysis.failures import find_failure
from engine.analysis.rewrites import diagnose
from engine.tasks.logic import TASK
from explorer.views import get_view

MODELS = "worlds tree-rnn tree-lstm tree-gated lstm transformer learned-stack feedback".split()


def pairs(size, count):
    examples = itertools.islice(TASK.generator.generate(size, size, Random(1)), count)
    return [TASK.notation.write_example(example) for example in examples]


def mistakes(model, inputs):
    verdicts = model.predict(inputs)
    return [pair for pair, v in zip(inputs, verdicts, strict=True) if v.prediction != v.truth]


def seconds(name, model, pair):
    meanings.state_map.cache_clear()
    meanings._generated.cache_clear()
    view = get_view(name)
    start = time.perf_counter()
    view.picture(model.trace(*pair), 0, view.options())
    return time.perf_counter() - start


def mended(what, model, inputs):
    found = [diagnose(model.trace(*pair)) for pair in inputs]
    shorter = sum(each.rewrite is not None for each in found)
    either = sum(each.mend is not None for each in found)
    print(f"{model.name}, {what}: {shorter} of {len(found)} mended; with swaps, {either}")


if __name__ == "__main__":
    threadpool_limits(1)
    long = pairs(12, 200)
    for model in map(engine.load, MODELS):
        inputs = [*mistakes(model, long), *long][:20]
        for name, count in (("why", 20), ("meanings", 3)):
            times = [seconds(name, model, pair) for pair in inputs[:count]]
            median = statistics.median(times)
            print(f"{model.name:<14} {name:<9} median {median:.2f} s, worst {max(times):.2f} s")
    transformer = engine.load("transformer")
    mended("mistakes at 9 operators", transformer, mistakes(transformer, pairs(9, 1500)))
    for model in map(engine.load, ("transformer", "lstm", "tree-gated")):
        mended("found failures", model, [find_failure(model, seed).texts for seed in range(20)])
