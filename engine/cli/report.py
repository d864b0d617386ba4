"""`treelens report`."""

import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from rich.console import Console

from engine import inputs
from engine.analysis import records, report
from engine.analysis.best_setting import by_setting, swept_settings
from engine.analysis.comparison import Curve, TestedRun, curves, why_not_comparable
from engine.analysis.findings import findings
from engine.analysis.naming import renamed
from engine.cli import options
from engine.data.writing import beyond_pdflatex, csv_text
from engine.errors import InputError, explain, quoted
from engine.inference.breakdown import MEASURES
from engine.inference.evaluation import evaluate_for_report, headed
from engine.inference.model import untrained_note
from engine.loading import load_together, read_weights
from engine.paths import program
from engine.runs import guard
from engine.runs.budget import training_of
from engine.runs.config import Config, check_data_options
from engine.runs.folder import Run
from engine.runs.storage import mended_by, write_output

Inches = tuple[float, float]
Draw = Callable[[Sequence[Curve], str, Inches], bytes]  # gives a picture, in a suffix's format
Found = TypeVar("Found")
_TABLES = (".csv", ".tex")
_PICTURES = (".pdf", ".svg", ".png")
_SMALLEST, _LARGEST = 2, 20  # inches


def _finished_config(run: Run) -> Config:
    config = run.config()
    state = "finished" if run.is_bundled else run.status().state
    if state != "finished":
        raise InputError(f"it has no test results ({state})")
    return config


def stored_test(run: Run) -> TestedRun:
    config = run.config()
    command = run.resume_command(Path(origin.file) for origin in config.code)
    if not run.results_file.exists():
        raise InputError(f"it has no test results. To test it: {command}")
    with mended_by(f"To test it again: {command}"):
        results = run.results(config)
    if results.training is None:  # the results of an older run do not hold it
        with suppress(InputError, OSError):  # and without its weights, it is not known
            results = dataclasses.replace(results, training=training_of(run, config))
    return TestedRun.of(config, results, run.name)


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
    configs: dict[Run, Config], data: Path | None, encoding: str | None, code: list[Path], by: str
) -> dict[Run, TestedRun]:
    """Test the runs again for `data`, for groups that are not stored, or to settle a conflict."""

    def test_again(runs: Iterable[Run]) -> dict[Run, TestedRun]:
        whole = list(_read_each(runs, lambda run: read_weights(run, run.model_file)))
        tests = {}
        for run, model in zip(whole, load_together([r.path for r in whole], code), strict=True):
            results = evaluate_for_report(model, data or model.training_data, by, encoding)
            tests[run] = TestedRun.of(model.config, results, run.name)
        return tests

    for config in configs.values():
        config.find_task().require("sizes", f"sizes to report by; use `{program()} eval`")
    is_one_task = len({config.task for config in configs.values()}) == 1
    if is_one_task and data:
        tests = test_again(configs)
    else:
        tests = _read_each(configs, stored_test)
        lacks_groups = by and not all(test.results.has_groups(by) for test in tests.values())
        if is_one_task and (lacks_groups or (code and _conflict(tests))):
            if lacks_groups and by not in MEASURES:
                taken = f"{quoted(by)} is no setting that varied, so it is taken for a column."
                options.console(stderr=True).print(taken)
            tests = test_again(tests)
    if conflict := _conflict(tests):
        raise InputError(conflict)
    return tests


def _read_by(by: str | None, configs: Iterable[Config]) -> tuple[str | None, str | None]:
    """Tell what to group the examples by, from the setting to draw along the figure's axis."""
    configs = list(configs)
    if by is None or by.lower() not in MEASURES:
        values = {each[by] for config in configs if by and by in (each := config.all_settings())}
        return (None, by) if len(values) > 1 else (by, None)
    is_size = by.lower() == "depth" and all(each.find_task().size_is_depth for each in configs)
    return "size" if is_size else by.lower(), None


def _read_size(text: str) -> Inches:
    match = re.fullmatch(r"(\d+\.?\d*) ?[x×] ?(\d+\.?\d*) ?(in|cm)?", text.strip().lower())
    if match:
        width, height = (float(match[n]) / (2.54 if match[3] == "cm" else 1) for n in (1, 2))
        if min(width, height) >= _SMALLEST and max(width, height) <= _LARGEST:
            return width, height
    raise InputError(
        f"--size is such as 5.5x3.4, in inches, or 8x6cm, with each side from "
        f"{_SMALLEST} to {_LARGEST} inches; not {quoted(text)}"
    )


def _notes(found: list[Curve], runs: Iterable[Run]) -> list[str]:
    notes = report.notes(found)
    # The stored results of an older run do not say this themselves.
    untrained = [untrained_note(run.name) for run in runs if run.is_untrained()]
    notes += [note for note in untrained if not any(note in other for other in notes)]
    return list(map(headed, notes))


def _print(out: Console, found: list[Curve]) -> None:
    # Transposed, with a row for each size, since a terminal has more room downward.
    headings, *rows = zip(*report.printed(found), strict=True)
    table = options.table(*(re.sub(r" (?=\(|minus )|: ", "\n", name) for name in headings))
    for row in rows:
        table.add_row(*row)
    options.print_uncut(out, table)
    out.print(report.remark(found))
    names, *models = report.models(found)
    table = options.table(*names)
    for model in models:
        table.add_row(*model)
    options.print_uncut(out, table)


def _cannot_draw(found: Sequence[Curve], suffix: str, size: Inches) -> bytes:
    raise InputError("a picture needs Qt, so run `treelens report` in place of `python -m engine`")


def command(draw: Draw = _cannot_draw) -> Callable[..., None]:
    """The `report` command. The engine cannot import Qt, so `explorer` passes in `draw`."""

    def run(
        runs: Annotated[
            list[str], typer.Argument(metavar="RUN...", help="Runs, or folders of runs.")
        ],
        by: Annotated[
            str | None,
            typer.Option(
                metavar="size|depth|label|COLUMN|SETTING",
                help="Group the examples by this, or draw this setting along the axis.",
            ),
        ] = None,
        outputs: Annotated[
            list[Path] | None,
            typer.Option("-o", "--output", help="FILE.pdf, .svg, .png, .csv or .tex; repeatable."),
        ] = None,
        tidy: Annotated[
            Path | None, typer.Option(metavar="FILE.csv", help="A row for each run and group.")
        ] = None,
        size: Annotated[
            str, typer.Option(metavar="WxH", help="Of the figure, in inches, or as in 8x6cm.")
        ] = "5.5x3.4",
        names: Annotated[
            list[str] | None,
            typer.Option("--name", metavar="OLD=NEW", help="Rename a model; repeatable."),
        ] = None,
        data: Annotated[
            Path | None, typer.Option(help="Test on this, in place of each run's own test.")
        ] = None,
        encoding: options.Encoding = None,
        code: options.Code = None,
        as_json: options.AsJson = False,
    ) -> None:
        """Compare runs: their budgets, their figures, and each difference with its interval.

        Runs that differ only in their seed are one model. A sweep's best setting is chosen on
        validation data. Examples seen are steps times batch size, with any extra_pairs, so a repeat
        counts again. --by COLUMN tests the runs again, which needs their data and any code.

        In the figure, a band is one standard deviation over the seeds, and a hollow point is of
        examples that training may hold. A bar is one run's 95% interval: Wilson's for an accuracy,
        and for an MSE a rough one, which is too narrow where a few errors dwarf the rest. The LaTeX
        needs no package; put it in a table. In the CSV of means, spread is the standard deviation,
        a bin runs from size to largest_size, and the bar from interval_low to interval_high.

        --tidy has the columns model, seed, each setting that varied, the group, n, accuracy,
        majority, shared, validation, parameters, examples_seen, reads and run.

        \b
        The keys of --json:
          models       Each name, model, settings, seeds, reads, parameters,
                       examples_seen, validation, tested_on, n, accuracy, majority
                       and groups. For numbers it has mse, pearson and variance.
          differences  Each pair a and b with its difference, its interval (null
                       with one seed) and whether it is paired; the same
                       beyond_cut_off and in groups.
          best         The name and settings that validation chose, for each model
                       of a sweep.
          notes        A list of sentences.
        """
        check_data_options(None, encoding, has_data=data is not None)
        inches = _read_size(size)
        for path in outputs or ():
            if path.suffix.lower() not in _TABLES + _PICTURES:
                raise InputError(f"cannot write {path}; use {', '.join(_PICTURES + _TABLES)}")
        if tidy and (tidy.suffix.lower() != ".csv" or tidy in (outputs or ())):
            raise InputError(f"--tidy takes a .csv file of its own, not {tidy}")
        configs = _read_each((run for name in runs for run in Run.find_all(name)), _finished_config)
        if data:
            inputs.note(data)
        for path in filter(None, [*(outputs or ()), tidy]):
            guard.check_output(path)  # now, before the slow tests
        group, setting = _read_by(by, configs.values())
        stored_by = "" if group in (None, "size") else str(group)
        tests = _comparable(configs, data, encoding, code or [], stored_by)
        folders = {test: run.path for run, test in tests.items()}
        found = renamed(curves(list(tests.values()), folders, group), names or [])

        out = options.console(stderr=as_json)  # standard output must hold the JSON alone
        notes = [*findings(found), *_notes(found, tests)]
        if as_json:
            print(json.dumps(records.summary(found) | {"notes": notes}))
        else:
            _print(out, found)
        for note in notes:
            out.print(note)
        if by is None:
            setting = next(iter(swept_settings(found)), None)
        for path in outputs or ():
            suffix = path.suffix.lower()
            if suffix in _TABLES:
                write_output(path, table := report.table_bytes(found, suffix))
                if suffix == ".tex" and (letters := beyond_pdflatex(table.decode())):
                    out.print(f"Note: pdflatex cannot set {letters}; use XeLaTeX, or --name.")
            else:
                drawn = by_setting(found, setting) if setting else found
                write_output(path, draw(drawn, suffix, inches))
            out.print(f"Wrote {path}")
        if tidy:
            is_depth = found[0].config.find_task().size_is_depth and (by or "").lower() != "size"
            rows = records.tidy(found, found[0].by or ("depth" if is_depth else "size"))
            write_output(tidy, csv_text(rows).encode("utf-8", "replace"))
            out.print(f"Wrote {tidy}")

    return run
