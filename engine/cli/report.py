"""`treelens report`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from engine import paths
from engine.analysis import report
from engine.analysis.comparison import Curve, TestedRun, curves, why_not_comparable
from engine.cli import options
from engine.errors import InputError, explain
from engine.inference.evaluation import headed
from engine.inference.loading import load_together
from engine.inference.trained import untrained_note
from engine.runs import guard
from engine.runs.config import check_data_options
from engine.runs.folder import Run
from engine.runs.storage import mended_by, write_atomically

Draw = Callable[[Sequence[Curve], str], bytes]  # gives a picture, in the format of a suffix
_TABLES = (".csv", ".tex")
_PICTURES = (".pdf", ".svg", ".png")


def _stored_test(run: Run) -> TestedRun:
    config = run.config()
    state = "finished" if run.is_bundled else run.status().state
    if state != "finished" or not run.results_file.exists():
        raise InputError(f"it has no test results ({state})")
    command = run.resume_command(Path(origin.file) for origin in config.code)
    with mended_by(f"To test it again: {command}"):
        return TestedRun.of(config, run.results(config))


def _stored_tests(names: list[str]) -> dict[Run, TestedRun]:
    """One run that cannot be read does not stop the others: it is left out, with a warning."""
    tests = {}
    for run in dict.fromkeys(run for name in names for run in Run.find_all(name)):
        try:
            tests[run] = _stored_test(run)
        except (InputError, OSError) as error:
            warning = f"Warning: {run.name} is left out, since {explain(error)}"
            options.console(stderr=True).print(warning)
    if not tests:
        raise InputError("none of these runs has finished and been tested")
    return tests


def _conflict(tests: list[TestedRun]) -> str | None:
    return next(filter(None, (why_not_comparable(tests[0], other) for other in tests)), None)


def _comparable(
    stored: dict[Run, TestedRun], data: Path | None, encoding: str | None, code: list[Path]
) -> list[TestedRun]:
    """Test the runs again if there is `data`, or `code` that can settle a conflict."""
    tests = list(stored.values())
    if any(test.config.find_task().objective.per_token for test in tests):
        raise InputError("running text has no sizes to report by; use `treelens eval`")
    is_one_task = len({test.config.task for test in tests}) == 1
    if is_one_task and (data or (code and _conflict(tests))):
        models = load_together([run.path for run in stored], code)
        tests = [
            TestedRun.of(each.config, each.results(data, encoding=encoding)) for each in models
        ]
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
        stored = _stored_tests(runs)
        if data:
            paths.note_input(data)
        for path in outputs or ():
            guard.check_output(path)  # now, before the slow tests
        tests = _comparable(stored, data, encoding, code or [])
        found = curves(tests, {test: run.path for test, run in zip(tests, stored, strict=True)})
        _print(found, list(stored))
        for path in outputs or ():
            suffix = path.suffix.lower()
            if suffix in _TABLES:
                write_atomically(path, report.table_bytes(found, suffix))
            else:
                write_atomically(path, draw(found, suffix))
            print(f"Wrote {path}")

    return run
