"""`treelens predict`."""

import json

from rich import box
from rich.table import Table

from engine.cli import options
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.inference.verdict import Verdict, ask
from engine.loading import load
from engine.metrics import number_text
from engine.models.encoder import Capability
from engine.paths import BUNDLED_MODELS
from engine.tasks.base import Question

_LABELS_LISTED = 10
_BAR_LENGTH = 20


def predict(
    a: options.First,
    b: options.Second = None,
    model: options.ModelName = None,
    as_json: options.AsJson = False,
    code: options.Code = None,
    slots: options.Slots = None,
    device: options.Device = None,
) -> None:
    """Give a model's answer, and the true one if it is known. Put -- before a leading -.

    \b
    The keys of --json:
      left, right        The trees that the model received; right is null for
                         one input.
      truth, prediction  Labels, or null. An output sequence is its words,
                         joined by spaces.
      probabilities      By label; empty if the model cannot read the input.
      notes              Sentences on how the input was read.
      parsed             From a model that finds its own tree: that tree, for
                         each side.
      binding            From precedence: how tightly each word binds, the
                         tightest first.
      value              From a model that predicts a number.
    """
    loaded = load(model or BUNDLED_MODELS / "worlds", code=code, slots=slots, device=device)
    question = loaded.reader.read(a) if b is None else loaded.reader.read(a, b)
    verdict = ask(loaded, question)
    binding = Trace(loaded, question).binding if verdict.parsed else None
    if as_json:
        _print_json(question, verdict, binding)
    else:
        _print_report(loaded, question, verdict)


def _print_json(question: Question, verdict: Verdict, binding: dict[str, float] | None) -> None:
    received = [str(side) for side in question.trees or question.sides]
    if question.pieces:
        received = [" ".join(pieces.symbols) for pieces in question.pieces]
    facts: dict[str, object] = {
        "left": received[0],
        "right": received[1] if len(received) == 2 else None,
        "truth": verdict.truth,
        "prediction": verdict.prediction,
        "probabilities": verdict.probabilities,
        "notes": verdict.notes,
    }
    if verdict.parsed is not None:
        facts["parsed"] = verdict.parsed
    if verdict.value is not None:
        facts["value"] = verdict.value
    if binding is not None:
        facts["binding"] = binding
    print(json.dumps(facts))


def _working(model: Model, question: Question, verdict: Verdict) -> Table | str:
    """Show what lies behind an answer: the rules that made it, or else its probability."""
    if Capability.TEMPLATES in model.offers:
        words = set(map(model.task.notation.symbol, model.vocabulary.tokens(question.sides[0])))
        return "\n".join(f"  {rule}" for rule in model.rules() if rule.word in words)
    if model.objective.writes:
        return f"Probability of this output: {verdict.confidence:.1%}"
    table = Table("Answer", "Probability", box=box.SIMPLE_HEAD)
    for label, probability in list(verdict.probabilities.items())[:_LABELS_LISTED]:
        bar = "█" * round(_BAR_LENGTH * probability)
        table.add_row(model.describe(label), f"{probability:6.1%} {bar}")
    return table


def _print_report(model: Model, question: Question, verdict: Verdict) -> None:
    out = options.console()
    describe = model.describe
    fields = (model.reader if len(question.texts) == 2 else model.task).fields
    is_read_by_own_parser = model.network.parser and verdict.parsed  # its trees are printed below
    if not is_read_by_own_parser:
        for name, reading in zip(fields, question.readings, strict=False):
            out.print(f"{name} read as  {reading}")
    for name, tree in zip(model.task.fields, verdict.parsed or (), strict=False):
        out.print(f"{name} parsed by {model.name} as  {tree}")
    if verdict.truth is not None:
        out.print(f"Truth: {describe(verdict.truth)}", style="bold")
    elif question.choices:
        out.print("Truth: it depends on the notation; see the note", style="bold")
    if verdict.value is not None:
        out.print(f"{model.name}: {number_text(verdict.value)}", style="bold")
    elif verdict.prediction is not None:
        answer = f"{model.name}: {describe(verdict.prediction) or '(nothing)'}"
        if verdict.truth is not None:
            answer += " ✓" if verdict.prediction == verdict.truth else " ✗"
        out.print(answer, style="bold")
        out.print(_working(model, question, verdict))
        if model.objective.causal and not question.minimal_pair:
            (prompt,) = question.texts
            out.print(prompt + model.trace(prompt).continuation())
    for note in verdict.notes:
        out.print(f"Note: {note}")
