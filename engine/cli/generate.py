"""`treelens generate`."""

import re
from random import Random
from typing import Annotated

import typer

from engine.data.examples import distinct
from engine.errors import InputError, quoted
from engine.tasks import get_task


def generate(
    task: Annotated[str, typer.Option(help="logic or listops.")] = "logic",
    size: Annotated[str, typer.Option(help="A size such as 200, or a range such as 7-12.")] = "1-6",
    count: Annotated[int, typer.Option(min=1, help="How many rows.")] = 10,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    variables: Annotated[
        int | None, typer.Option(min=1, max=26, help="logic: exact sizes over this many variables.")
    ] = None,
) -> None:
    """Print different labelled examples, as tab-separated rows."""
    match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", size.strip())
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise InputError(f"--size takes a number or a range such as 7-12, not {quoted(size)}")
    low, high = int(match[1]), int(match[2] or match[1])
    generator = get_task(task).generator
    if generator is None:
        raise InputError(f"the {task} task has no generator; it needs a data file")
    examples = distinct(generator.generate(low, high, Random(seed), variables), count)
    if len(examples) < count:
        raise InputError(f"only {len(examples):,} different examples of size {size} were found")
    for example in examples:
        print(example.label, *(" ".join(side) for side in example.sides), sep="\t")
