"""The words that say whose picture it is, once it has left the window."""

from collections.abc import Sequence

from engine.inference.edits import summary
from engine.inference.trace import Trace
from explorer.draw.slide import verdict_line
from explorer.state.titles import short_name


def models_of(traces: Sequence[Trace], side: int | None) -> str:
    """Name the models, with their steps and edits. `side` is the one on show, if only one is."""
    names = []
    for trace in traces:
        model = trace.model
        name = short_name(model)
        if model.step == 0:
            name += ", untrained"
        elif model.source.checkpoints():
            name += f" at step {model.step:,}"
        names.append(f"{name}, with {summary(trace.edits)}" if trace.edits else name)
    models = " beside ".join(names)
    if side is not None and len(traces[0].sides) > 1:
        models += f", on {traces[0].model.reader.fields[side]}"
    return models


def subject_of(traces: Sequence[Trace], side: int | None) -> str:
    """Describe the models and the inputs in one line."""
    model = traces[0].model
    fields = (model.reader if len(traces[0].texts) == 2 else model.task).fields
    inputs = [f"{field}: {text}" for field, text in zip(fields, traces[0].texts, strict=False)]
    return "   ·   ".join([models_of(traces, side), *inputs])


def answers_of(traces: Sequence[Trace]) -> tuple[tuple[str, str], ...]:
    """Give each model's name and its answer."""
    return tuple(
        (short_name(trace.model), verdict_line(trace.model, trace.verdict, with_truth=False))
        for trace in traces
    )
