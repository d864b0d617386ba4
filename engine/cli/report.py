"""`treelens report`."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from engine import inputs
from engine.analysis import report
from engine.analysis.comparison import Curve, TestedRun, curves, why_not_comparable
from engine.cli import options
from engine.errors import InputError, explain
from engine.inference.evaluation import evaluate, headed
from engine.inference.loading import load_together, read_weights
from engine.inference.model import untrained_note
from engine.runs import guard
from engine.runs.config import Config, check_data_options
from engine.runs.folder import Run
from engine.runs.storage import mended_by, write_output

Draw = Callable[[Sequence[Curve], str], bytes]  # gives a picture, in the format of a suffix
Found = TypeVar("Found")
_TABLES = (".csv", ".tex")
_PICTURES = (".pdf", ".svg", ".png")


def _finished_config(run: Run) -> Config:
    config = run.config()
    state = "finished" if run.is_bundled else run.status().state
    if state != "finished":
        raise InputError(f"it has no test results ({state})")
    return config


def _stored_test(run: Run) -> TestedRun:
    config = run.config()
    command = run.resume_command(Path(origin.file) for origin in config.code)
    if not run.results_file.exists():
        raise InputError(f"it has no test results. To test it: {command}")
    with mended_by(f"To test it again: {command}"):
        return TestedRun.of(config, run.results(config))


def _read_each(runs: Iterable[Run], read: Callable[[Run], Found]) -> dict[Run, Found]:
    """One run that cannot be read does not stop the others: it is left out, with a warning."""
    found = {}
    for run in dict.fromkeys(runs):
        try:
            found[run] = read(run)
        except (InputError, OSError) as error:
            warning = f"Warning: {run.name} is left out, since {explain(error)}"
            options.console(stderr=True).print(warning)
    if not found:
        raise InputError("none of these runs has finished and been tested")
    return found


def _conflict(tests: dict[Run, TestedRun]) -> str | None:
    first = next(iter(tests.values()))
    return next(filter(None, (why_not_comparable(first, other) for other in tests.values())), None)


def _comparable(
    configs: dict[Run, Config], data: Path | None, encoding: str | None, code: list[Path]
) -> dict[Run, TestedRun]:
    """Test the runs again if there is `data`, or `code` that can settle a conflict."""

    def test_again(runs: Iterable[Run]) -> dict[Run, TestedRun]:
        whole = list(_read_each(runs, lambda run: read_weights(run, run.model_file)))
        models = load_together([run.path for run in whole], code)
        return {
            run: TestedRun.of(model.config, evaluate(model, data, encoding=encoding))
            for run, model in zip(whole, models, strict=True)
        }

    for config in configs.values():
        config.find_task().require("sizes", "sizes to report by; use `treelens eval`")
    is_one_task = len({config.task for config in configs.values()}) == 1
    if is_one_task and data:
        tests = test_again(configs)
    else:
        tests = _read_each(configs, _stored_test)
        if is_one_task and code and _conflict(tests):
            tests = test_again(tests)
    if conflict := _conflict(tests):
        raise InputError(conflict)
    return tests


def _print(found: list[Curve], runs: list[Run]) -> None:
    out = options.console()
    # Transposed, with a row for each size, since a terminal has more room downward.
    headings, *rows = zip(*report.printed(found), strict=True)
    table = options.table(*(name.replace(" (", "\n(").replace(": ", "\n") for name in headings))
    for row in rows:
        table.add_row(*row)
    options.print_uncut(out, table)
    out.print(report.remark(found))
    notes = report.notes(found)
    # The stored results of an older run do not say this themselves.
    untrained = [untrained_note(run.name) for run in runs if run.is_untrained()]
    notes += [note for note in untrained if not any(note in other for other in notes)]
    for note in notes:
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
        encoding: options.Encoding = None,
        code: options.Code = None,
    ) -> None:
        """Compare runs by size: the figure and the table of the Results tab."""
        check_data_options(None, encoding, has_data=data is not None)
        for path in outputs or ():
            if path.suffix.lower() not in _TABLES + _PICTURES:
                raise InputError(f"cannot write {path}; use {', '.join(_PICTURES + _TABLES)}")
        configs = _read_each((run for name in runs for run in Run.find_all(name)), _finished_config)
        if data:
            inputs.note(data)
        for path in outputs or ():
            guard.check_output(path)  # now, before the slow tests
        tests = _comparable(configs, data, encoding, code or [])
        found = curves(list(tests.values()), {test: run.path for run, test in tests.items()})
        _print(found, list(tests))
        for path in outputs or ():
            suffix = path.suffix.lower()
            if suffix in _TABLES:
                write_output(path, report.table_bytes(found, suffix))
            else:
                write_output(path, draw(found, suffix))
            print(f"Wrote {path}")

    return run
