"""Turn a finished run into a bundled model: python tools/bundle.py RUN NAME [TEST_DATA].

The stored totals come from the test data. The listed mistakes come from generated examples,
because no public rows are shipped.
"""

import dataclasses
import shutil
import sys
from pathlib import Path

from engine import paths
from engine.inference.evaluation import evaluate
from engine.inference.model import load_run
from engine.runs.folder import Run
from engine.runs.request import configure


def bundle(run: Run, name: str, data: Path | None) -> None:
    model, target = load_run(run), Run(paths.BUNDLED_MODELS / name)
    config, results = model.config, evaluate(model, data)
    if data and model.task.generator:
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
    command = configure(config.preset, config.task, settings, source, seed=config.seed).command
    if source:
        command = command.replace(str(source), source.name)
    target.path.mkdir(parents=True, exist_ok=True)
    config = config.changed(command=command, data=source.name if source else None)
    config.save(target.config_file)
    results.save(target.results_file)
    shutil.copyfile(run.model_file, target.model_file)
    print(
        name,
        command,
        {
            size: round(100 * s.accuracy, 2)
            for size, s in results.by_size(model.task.benchmark.last_size).items()
        },
    )


if __name__ == "__main__":
    bundle(Run.find(sys.argv[1]), sys.argv[2], Path(sys.argv[3]) if len(sys.argv) > 3 else None)
