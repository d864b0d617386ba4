"""`treelens explain`."""

import json

from engine.analysis import explanation
from engine.analysis.ablation import NEGLIGIBLE
from engine.cli import options
from engine.inference.loading import load
from engine.paths import BUNDLED_MODELS

_HEADS_LISTED = 8


def explain(
    a: options.First,
    b: options.Second = None,
    model: options.ModelName = None,
    as_json: options.AsJson = False,
    code: options.Code = None,
    slots: options.Slots = None,
) -> None:
    """Find the smallest rewrite that mends a mistake, and the heads that matter."""
    loaded = load(model or BUNDLED_MODELS / "worlds", code=code, slots=slots)
    found = explanation.explain(loaded.trace(a) if b is None else loaded.trace(a, b))
    out = options.console(stderr=as_json)  # standard output must hold the JSON alone
    if as_json:
        print(json.dumps(found.summary()))
    out.print(found.answer, style="bold")
    out.print(found.sentence)
    if found.heads and abs(found.heads[0].effect) < NEGLIGIBLE:
        out.print("No head matters here by itself.")
    elif found.heads and not as_json:
        out.print(f"\nWith one head off, the probability of {found.target_text} changes most by:")
        table = options.table("Layer", "Head", "Points")
        for layer, head, effect, _ in found.heads[:_HEADS_LISTED]:
            table.add_row(str(layer + 1), str(head + 1), f"{100 * effect:+.2f}")
        out.print(table)
    for note in found.trace.verdict.notes:
        out.print(f"Note: {note}")
