"""`treelens report`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from engine.analysis import report
from engine.analysis.comparison import Curve, TestedRun, curves, task_version_warning
from engine.cli import options
from engine.errors import InputError
from engine.inference.evaluation import headed
from engine.inference.loading import load_together
from engine.inference.trained import untrained_note
from engine.runs.config import Config
from engine.runs.folder import Run
from engine.runs.storage import write_atomically

Draw = Callable[[Sequence[Curve], str], bytes]  # gives a picture, in the format of a suffix
_TABLES = (".csv", ".tex")
_PICTURES = (".pdf", ".svg", ".png")


def _has_results(run: Run) -> bool:
    return run.is_bundled or (run.status().state == "finished" and run.results_file.exists())


def _tested(runs: list[Run], data: Path | None, code: list[Path]) -> list[TestedRun]:
    if data is None:
        configs = [run.config() for run in runs]
        pairs = zip(runs, configs, strict=True)
        return [TestedRun.of(config, run.results(config)) for run, config in pairs]
    models = load_together([run.path for run in runs], code)
    return [TestedRun.of(model.config, model.results(data)) for model in models]


def _finished_runs(names: list[str]) -> list[Run]:
    """With a warning for each run that is left out."""
    runs = list(dict.fromkeys(run for name in names for run in Run.find_all(name)))
    finished = [run for run in runs if _has_results(run)]
    if not finished:
        raise InputError("none of these runs has finished and been tested")
    for run in runs:
        if run not in finished:
            why = f"it has no test results ({run.status().state})"
            options.console(stderr=True).print(f"Warning: {run.name} is left out, since {why}.")
    return finished


def _check_comparable(configs: list[Config]) -> None:
    tasks = sorted({config.task for config in configs})
    if len(tasks) > 1:
        raise InputError(f"a report is of one task, and these runs are of {' and '.join(tasks)}")
    if configs[0].find_task().objective.per_token:
        raise InputError("running text has no sizes to report by; use `treelens eval`")
    if warning := task_version_warning(configs):
        options.console(stderr=True).print(warning)


def _print(found: list[Curve], runs: list[Run]) -> None:
    out = options.console()
    results = [run.results for curve in found for run in curve.runs]
    out.print(f"Tested on {', '.join(dict.fromkeys(each.tested_on for each in results))}")
    # Transposed, with a row for each size, since a terminal has more room downward.
    headings, *rows = zip(*report.printed(found), strict=True)
    table = options.table(*(name.replace(" (", "\n(") for name in headings))
    for row in rows:
        table.add_row(*row)
    unlimited = out.options.update_width(10**6)
    out.width = max(out.width, out.measure(table, options=unlimited).maximum)  # never cut a cell
    out.print(table, report.remark(found), sep="\n")
    notes = [note for each in results for note in each.notes]
    # The stored results of an older run do not say this themselves.
    notes += [untrained_note(run.name) for run in runs if run.is_untrained()]
    for note in dict.fromkeys(notes):
        out.print(headed(note))


def _cannot_draw(found: Sequence[Curve], suffix: str) -> bytes:
    raise InputError("a picture needs Qt, so run `treelens report` in place of `python -m engine`")


def command(draw: Draw = _cannot_draw) -> Callable[..., None]:
    """The `report` command. The engine cannot import Qt, so `explorer` passes in `draw`."""

    def run(
        runs: Annotated[
            list[str], typer.Argument(metavar="RUN...", help="Runs, or folders of runs.")
        ],
        outputs: Annotated[
            list[Path] | None,
            typer.Option("-o", "--output", help="FILE.pdf, .svg, .png, .csv or .tex; repeatable."),
        ] = None,
        data: Annotated[
            Path | None, typer.Option(help="Test on this, in place of each run's own test.")
        ] = None,
        code: options.Code = None,
    ) -> None:
        """Compare runs by size: the figure and the table of the Results tab."""
        for path in outputs or ():
            if path.suffix.lower() not in _TABLES + _PICTURES:
                raise InputError(f"cannot write {path}; use {', '.join(_PICTURES + _TABLES)}")
        finished = _finished_runs(runs)
        _check_comparable([run.config() for run in finished])
        found = curves(_tested(finished, data, code or []))
        _print(found, finished)
        for path in outputs or ():
            suffix = path.suffix.lower()
            if suffix in _TABLES:
                write_atomically(path, report.table_bytes(found, suffix))
            else:
                write_atomically(path, draw(found, suffix))
            print(f"Wrote {path}")

    return run
