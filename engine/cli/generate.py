"""`treelens generate`."""

import re
from random import Random
from typing import Annotated

import typer

from engine.cli import options
from engine.data.examples import distinct
from engine.errors import InputError, quoted
from engine.runs.code import Code


def _read_sizes(text: str) -> tuple[int, int]:
    """Read the smallest size and the largest."""
    if match := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text.strip()):
        low = int(match[1])
        high = int(match[2] or low)
        if low <= high:
            return low, high
    raise InputError(f"--size takes a number or a range such as 7-12, not {quoted(text)}")


def generate(
    task: Annotated[
        str | None, typer.Option(help="logic (the default), listops, scan or your own.")
    ] = None,
    size: Annotated[str, typer.Option(help="A size such as 200, or a range such as 7-12.")] = "1-6",
    count: Annotated[int, typer.Option(min=1, help="How many rows.")] = 10,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    variables: Annotated[
        int | None, typer.Option(min=1, max=26, help="logic: exact sizes over this many variables.")
    ] = None,
    code: options.Code = None,
    readable: Annotated[
        bool, typer.Option("--readable", help="Write the inputs as a person would.")
    ] = False,
) -> None:
    """Print different labelled examples, as tab-separated rows.

    Logic pairs of up to 12 operators are made as those of Bowman et al. (2015) were, with four
    variables. For larger sizes, or with --variables, the operators are split at random, so "not"
    may nest and a subformula may be constant.
    """
    low, high = _read_sizes(size)
    opened = Code.open(code or ())
    task = task or (opened.task.name if opened.task else "logic")
    found = opened.find_task(task)
    generator = found.generator
    if generator is None:
        raise InputError(f"the {task} task has no generator; it needs a data file")
    examples = distinct(generator.generate(low, high, Random(seed), variables), count)
    if len(examples) < count:
        raise InputError(f"only {len(examples):,} different examples of size {size} were found")
    for example in examples:
        texts = example.texts or [" ".join(side) for side in example.sides]
        if readable:
            texts = found.notation.write_example(example)
        cells = [*texts, example.label] if found.objective.writes else [example.label, *texts]
        print(*cells, sep="\t")
