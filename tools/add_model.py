"""Turn a finished run into a bundled model: python tools/add_model.py RUN NAME [TEST_DATA].

The stored totals come from the test data. The listed mistakes come from generated examples,
because no public rows are shipped. The English weights are stored in 16 bits, and tested as stored.
"""

import dataclasses
import shutil
import sys
from pathlib import Path

import numpy as np

from engine import paths
from engine.inference.evaluation import evaluate, score
from engine.inference.held_out import held_out_examples
from engine.inference.model import Model
from engine.loading import load_run
from engine.runs import storage
from engine.runs.folder import Run
from engine.runs.request import configure
from engine.runs.results import Results


def tested(model: Model, data: Path | None) -> Results:
    """The public logic files hold the training sizes too, and those count in no total."""
    examples, name, notes, shared_sizes, _ = held_out_examples(model, data)
    if cut_off := model.config.max_size:
        shared_sizes, notes = range(cut_off + 1), []
    return score(model, examples, name, notes, shared_sizes=shared_sizes)


def add_model(run: Run, name: str, data: Path | None) -> None:
    target = Run(paths.BUNDLED_MODELS / name)
    target.path.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(run.config_file, target.config_file)
    shutil.copyfile(run.model_file, target.model_file)
    if run.config().tree_form.is_english:
        tensors, facts = storage.read_tensors(run.model_file)
        halved = {key: array.astype(np.float16) for key, array in tensors.items()}
        storage.write_tensors(target.model_file, halved, **facts)
    model = load_run(target)
    config, results = model.config, tested(model, data)
    if not model.task.generator:
        results = dataclasses.replace(results, mistakes=[], mistakes_from="")
    elif data:
        generated = evaluate(model, None)
        results = dataclasses.replace(
            results,
            tested_on="the public test files",
            mistakes=generated.mistakes,
            mistakes_from=generated.mistakes_from,
        )
    # The command is spelled against today's defaults, and names no folder of this machine.
    source = Path(config.data) if config.data else None
    settings = config.settings.as_dict()
    chosen = dict(seed=config.seed, split=config.split)
    command = configure(config.preset, config.task, settings, source, **chosen).command
    if source:
        command = command.replace(str(source), source.name)
    config = config.changed(command=command, data=source.name if source else None)
    config.save(target.config_file)
    results.save(target.results_file)
    print(name, command, results.score(), results.parse_f1)


if __name__ == "__main__":
    add_model(Run.find(sys.argv[1]), sys.argv[2], Path(sys.argv[3]) if len(sys.argv) > 3 else None)
