"""A view drawn into a file without a window."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtGui import QGuiApplication

from engine.analysis.attention import trace_attention
from engine.analysis.batching import trace_batch
from engine.analysis.probe import fit_probe
from engine.analysis.stack import trace_stack
from engine.errors import InputError
from engine.inference.model import Model, load_run
from engine.inference.trace import Trace
from engine.models.encoder import Offer
from engine.paths import BUNDLED_MODELS
from engine.runs.folder import Run
from engine.runs.storage import write_atomically
from engine.tasks.base import Question
from explorer.figures import export
from explorer.scenes.attention import AttentionPicture, AttentionScene
from explorer.scenes.batch import BatchPicture, BatchScene
from explorer.scenes.ink import Scene
from explorer.scenes.stack import StackPicture, StackScene
from explorer.scenes.theme import LIGHT
from explorer.scenes.timeline import captioned

_SIZE = QSize(1200, 600)


def _film(
    view: str, model: Model, question: Question
) -> tuple[Callable[[float], Scene], int, float]:
    """The scene at each position, the number of steps, and the position for a still."""
    whole = Trace(model, question)
    if view == "attention":
        if Offer.ATTENTION not in model.offers:
            raise InputError(f"{model.run.name} has no attention; choose a transformer")
        maps, encoder = (
            AttentionPicture(trace_attention(whole, 0)),
            model.network.encoder,
        )
        text = "" if question.trees else whole.continuation(120)
        last = max(1, encoder.attention_layers * encoder.heads - 1)
        heads = [divmod(i, encoder.heads) for i in range(encoder.attention_layers * encoder.heads)]
        return (
            lambda at: AttentionScene(maps, *heads[int(at) % len(heads)], continuation=text),
            last,
            0,
        )
    if Offer.STACK not in model.offers:
        raise InputError(f"{model.run.name} has no stack; choose a tree model")
    if view == "batch":
        batch = BatchPicture(trace_batch(whole, []), "stack")
        fullest = 1 + int(batch.is_reduce.argmax())
        return lambda at: captioned(BatchScene(batch, at), batch, at), batch.steps, fullest
    trace = trace_stack(whole, 0)
    stack = StackPicture(trace, fit_probe(model) if model.task.table_variables else None)
    return lambda at: captioned(StackScene(stack, at), stack, at), stack.steps, stack.steps


def draw(view: str, texts: list[str], output: Path, name: str | None, cell: Path | None) -> None:
    suffix = output.suffix.lower()
    if suffix not in (*export.PICTURES, ".gif"):
        raise InputError(f"{output} must end in .svg, .pdf, .png or .gif")
    model = load_run(
        Run.find(name or BUNDLED_MODELS / ("transformer" if view == "attention" else "worlds")),
        cell,
    )
    question = model.task.read(*(texts * 2 if len(texts) < model.config.sides else texts))
    scene_at, steps, still = _film(view, model, question)
    if not QGuiApplication.instance():
        QGuiApplication([])

    def figure(position: float) -> export.Figure:
        return export.Figure(scene_at(position), _SIZE, LIGHT)

    data = (
        export.gif_bytes(figure, steps)
        if suffix == ".gif"
        else export.picture_bytes(figure(still), suffix)
    )
    write_atomically(output, data)
