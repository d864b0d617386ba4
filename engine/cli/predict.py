"""`treelens predict`."""

import json

from rich import box
from rich.table import Table

from engine.analysis.verdict import ask, continue_text
from engine.cli import options
from engine.paths import BUNDLED_MODELS
from engine.runs.folder import Run
from engine.runs.trained import load_model


def predict(
    a: options.First,
    b: options.Second = None,
    model: options.ModelName = None,
    as_json: options.AsJson = False,
    cell: options.Cell = None,
) -> None:
    """Give a model's answer beside the exact one. Put -- before a formula that starts with -."""
    loaded = load_model(Run.find(model or BUNDLED_MODELS / "worlds"), cell)
    task = loaded.task
    question = task.read(*([a] if b is None else [a, b]))
    verdict = ask(loaded, question)
    notes = [*question.notes, *verdict.notes]
    if as_json:
        left, right, *_ = [*map(str, question.trees or question.sides), None]
        facts = {
            "left": left,
            "right": right,
            "truth": question.truth,
            "prediction": verdict.prediction,
        }
        print(json.dumps({**facts, "probabilities": verdict.probabilities, "notes": notes}))
        return
    out = options.console()
    for name, reading in zip(task.fields, question.readings, strict=False):
        out.print(f"{name} read as  {reading}")
    if question.truth is not None:
        out.print(f"Truth: {task.describe(question.truth)}", style="bold")
    if verdict.prediction is not None:
        mark = (
            "" if question.truth is None else " ✓" if verdict.prediction == question.truth else " ✗"
        )
        out.print(f"{loaded.run.name}: {task.describe(verdict.prediction)}{mark}", style="bold")
        table = Table("Answer", "Probability", box=box.SIMPLE_HEAD)
        for label, chance in list(verdict.probabilities.items())[:10]:
            table.add_row(task.describe(label), f"{chance:6.1%} {'█' * round(20 * chance)}")
        out.print(table)
        if task.continues_text:
            out.print(a + continue_text(loaded, a, length=200, temperature=0.8, seed=0))
    for note in notes:
        out.print(f"Note: {note}")
