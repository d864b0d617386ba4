"""One panel by itself, under a line that says what it is of."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, QSize

from engine.inference.edits import summary
from engine.inference.trace import Trace
from explorer.draw.layout import cut
from explorer.draw.painter import Painter, Panel, Scene

SIZE = QSize(710, 400)  # that is enlarged to fill a screen: at 1280x720, by 1.8
_LINE = 19
_LONGEST = 500  # characters above the panel


def main_panel(panels: Sequence[Panel]) -> Panel:
    return next((panel for panel in panels if panel.is_main), panels[0])


def models_of(traces: Sequence[Trace], side: int | None) -> str:
    """Name the models, with their steps and edits. `side` is the one on show, if only one is."""
    names = []
    for trace in traces:
        model = trace.model
        name = model.name
        if model.step == 0:
            name += ", untrained"
        elif model.source.checkpoints():
            name += f" at step {model.step:,}"
        names.append(f"{name}, with {summary(trace.edits)}" if trace.edits else name)
    models = " beside ".join(names)
    if side is not None and len(traces[0].sides) > 1:
        models += f", on {traces[0].model.reader.fields[side]}"
    return models


def subject(traces: Sequence[Trace], side: int | None) -> str:
    """Describe the models and the inputs in one line."""
    model = traces[0].model
    fields = (model.reader if len(traces[0].texts) == 2 else model.task).fields
    inputs = [f"{field}: {text}" for field, text in zip(fields, traces[0].texts, strict=False)]
    return "   ·   ".join([models_of(traces, side), *inputs])


def alone(scene: Scene, panel: Panel, above: str, below: str = "") -> Scene:
    """Make a scene of one panel of another, with text above and below it."""

    def paint(painter: Painter, area: QRectF) -> None:
        area = QRectF(area)
        if above:
            text = above if len(above) < _LONGEST else f"{above[:_LONGEST]}…"
            size = 13 if painter.height_of(text, area.width(), 13) < 4 * _LINE else 10
            painter.paragraph(area, text, size=size, gap=5)
        card = cut(area, area.height() - (_LINE + 4 if below else 0), 4)
        painter.alone(scene, panel, card)
        painter.text(area, below)

    return paint
