"""Train `precedence` over several seeds, and test each run on longer generated inputs.

python -m tests.benchmarks.precedence SEEDS SIZE [KEYWORD=VALUE ...]

The keywords are those of `engine.train`, as in binds=or. The time is the processor's.
"""

import itertools
import sys
import tempfile
import time
from random import Random

import engine
from engine.inference.evaluation import score

EXAMPLES = 1000


def train_and_test(seed, size, keywords):
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        model = engine.train(**{"model": "precedence"} | keywords, seed=seed, out=folder)
        seconds = time.process_time() - began
        starts = max(model.run.checkpoints()) // model.config.settings.steps
    longer = model.task.generator.generate(size, size, Random("longer"))
    examples = list(itertools.islice(longer, EXAMPLES))
    results = score(model, examples, "longer inputs")
    binding = model.trace(*model.written(examples[0])).binding or {}
    order = " ".join(word for word in binding if not word.isalnum() or len(word) > 1)
    print(
        f"seed {seed}: {results.summary()['accuracy']:.1%}, parse F1 {results.parse_f1:.1%}, "
        f"{starts} starts, {seconds:.0f} s; tightest first: {order}",
        flush=True,
    )


if __name__ == "__main__":
    seeds, size, *assignments = sys.argv[1:]
    for seed in range(int(seeds)):
        train_and_test(seed, int(size), dict(each.split("=") for each in assignments))
