"""`treelens eval`."""

import json
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from engine.cli import options
from engine.inference.evaluation import headed
from engine.inference.language import Method
from engine.inference.minimal_pairs import PairResults
from engine.loading import load
from engine.runs.measures import Fit, Score
from engine.runs.results import SHARED_MARK, SHARED_REMARK, Results
from engine.tasks.base import Task


def _table(
    heading: str, rows: Mapping[str, Score | Fit], shared: Set[str], results: Results
) -> Table:
    overall = results.overall()
    table = options.table(heading.capitalize(), "Examples", *overall.printed())
    for name, measure in [*rows.items(), ("all", overall)]:
        mark = SHARED_MARK if name in shared else ""
        figures = measure.printed().values() if measure.n else ()
        table.add_row(mark + name, f"{measure.n:,}", *figures)
    return table


def _table_of_sizes(task: Task, results: Results) -> Table:
    last = task.benchmark.last_size

    def label(size: int) -> str:
        return f"{last}+" if last and size >= last else str(size)

    rows = results.grouped(label) if task.has("sizes") else {}
    shared = set(map(label, results.shared_sizes))
    return _table(task.size_heading or task.size_name, rows, shared, results)


def show_results(task: Task, results: Results) -> None:
    out = options.console()
    loss = f"; loss {results.loss:.4f} nats" if results.overall().n else ""
    out.print(f"Tested on {results.tested_on}{loss}")
    if results.reads:
        out.print(f"The model read {results.reads}")
    if results.unknown_words is not None:
        out.print(f"Unknown {task.token_name}: {results.unknown_words:.2%} of those in the test")
    for by, breakdown in results.breakdowns.items():
        out.print(_table(by, breakdown.measures, breakdown.shared, results))
    if not results.breakdowns:
        out.print(_table_of_sizes(task, results))
    if results.by_length and not results.breakdowns:
        lengths = {str(length): score for length, score in results.by_length.items()}
        out.print(_table("words out", lengths, set(), results))
    if results.by_length:
        out.print("Accuracy is exact match: an output counts only if every word of it is right.")
    if results.shared_sizes:
        out.print(SHARED_REMARK)
    if results.shared_sizes and results.breakdowns:
        sizes = ", ".join(map(str, results.shared_sizes))
        out.print(f"They are those of size {sizes}, which every unmarked group leaves out.")
    if results.numbers:
        out.print("MSE is the mean squared error. Variance is the MSE of always giving the mean.")
    if results.parse_f1 is not None:
        out.print(f"Parse F1: {results.parse_f1:.2%}")
    _show_notes(out, results)


def _show_pairs(results: PairResults) -> None:
    out = options.console()
    out.print(f"Tested on {results.tested_on}; {results.method}")
    for column in (None, *results.by):
        table = options.table(column or "Suite", "Items", "Accuracy", "95% interval")
        for name, score in [*results.grouped(column).items(), ("all", results.overall)]:
            interval = "{:.1%} to {:.1%}".format(*score.interval)
            table.add_row(name, f"{score.n:,}", f"{score.accuracy:.2%}", interval)
        options.print_uncut(out, table)
    _show_notes(out, results)


def _show_notes(out: Console, results: Results | PairResults) -> None:
    for note in results.notes:
        out.print(headed(note))


def evaluate(
    model: options.ModelArgument,
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
    backend: options.Backend = None,
    device: options.Device = None,
    code: options.Code = None,
    skip_bad_rows: options.SkipBadRows = False,
    slots: options.Slots = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="depth|label|COLUMN",
            help="Group by the tree's depth, the true label, or a column of the data; repeatable.",
        ),
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="Write each answer to this .csv, .tsv or .jsonl file.")
    ] = None,
    no_start_token: options.NoStartToken = False,
    mask_rest_of_word: options.MaskRestOfWord = False,
) -> None:
    """Measure accuracy by size, or by suite of minimal pairs; for numbers, Pearson's r and MSE.

    Without --data it uses generated examples, the run's own data or, for a pretrained language
    model, 36 model-written pairs. It knows a model's own data under any name, and scores only what
    was held out. Sizes whose examples training may also hold are marked, and count in no total.
    A label that training never saw counts as wrong. An output sequence must match exactly.

    Minimal pairs are a file of BLiMP, a suite of SyntaxGym, a table with columns such as good and
    bad (and perhaps suite), or a folder of these. A pair is right if the good sentence has the
    smaller total surprisal. A SyntaxGym item is right if its first formula holds; its regions are
    joined by one space, and only the metric sum is taken.

    \b
    The keys of --json:
      n, accuracy, majority   The examples, the share that is right, and the
                              majority rate.
      loss                    The mean of -ln p, for the probability p of the
                              true label.
      reads                   What the model was given, such as the tree or the
                              words.
      unknown_words           The share of the test's words that the model does
                              not know.
      by_size                 The first three for each size, and shared if it is
                              marked.
      confusion               Counts by true label, and then by predicted label.
      by_output_length        For sequences, in place of confusion.
      parse_f1                From a model that finds its own tree, from 0 to 1.
      pearson, mse, variance  For numbers, in place of accuracy, majority and
                              confusion.
      suites, interval        For minimal pairs, with the method. The interval
                              is Wilson's.

    --by adds by_depth, by_label and so on. Depth is that of the tree as it was written.
    --predictions writes each input with its truth, prediction, probability and size. For numbers,
    truth and score are the true one, and prediction and value the model's. For minimal pairs it
    writes each item's margin in bits.
    """
    loaded = load(model, code=code, slots=slots)
    out = options.console(stderr=as_json)  # standard output must hold the JSON alone
    with options.progress_bar("Evaluating") as progress:
        results = loaded.results(
            data,
            skip_bad_rows=skip_bad_rows,
            backend=backend or "auto",
            device=device,
            label_column=label_column,
            encoding=encoding,
            show_summary=out.print,
            by=by,
            predictions=predictions,
            method=Method(not no_start_token, mask_rest_of_word),
            progress=progress,
        )
    if as_json:
        print(json.dumps(results.summary()))
        _show_notes(out, results)
    elif isinstance(results, PairResults):
        _show_pairs(results)
    else:
        show_results(loaded.task, results)
