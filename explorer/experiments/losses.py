"""The results of models of running text, which has no sizes: their loss and their perplexity."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF

from engine.analysis.comparison import Curve
from engine.metrics import number_text
from explorer.draw.export import Rows
from explorer.draw.layout import cut
from explorer.draw.painter import RIGHT, Painter

TITLE = "Loss and perplexity"
HINT = "for each character; lower is better"
_BASELINE = "by frequency alone"
_HEADINGS = "loss, nats", "bits", "perplexity", "accuracy"
_LARGEST_LOSS = 700  # whose exponential is still a float


def perplexity(loss: float) -> float:
    """Give the number of equally likely characters that would be as hard to choose from."""
    return math.exp(min(loss, _LARGEST_LOSS))


class Loss(NamedTuple):
    name: str
    loss: float  # in nats a character; the mean over a curve's runs
    spread: float | None  # its standard deviation over them
    accuracy: float

    @property
    def cells(self) -> list[str]:
        loss = f"{self.loss:.3f}" + ("" if self.spread is None else f" ± {self.spread:.3f}")
        bits = f"{self.loss / math.log(2):.3f}"
        return [loss, bits, number_text(perplexity(self.loss), ".3g"), f"{self.accuracy:.1%}"]


def _by_frequency(curve: Curve) -> Loss:
    """Score a model that knows only how often each character comes in the test."""
    counts: Counter[str | float] = Counter()
    for (_, truth), count in curve.runs[0].truths.items():
        counts[truth] += count
    shares = [count / counts.total() for count in counts.values()]
    return Loss(_BASELINE, -sum(p * math.log(p) for p in shares), None, max(shares))


def losses_of(curves: Sequence[Curve]) -> list[Loss]:
    """List each curve's figures and, if all had one test, the baseline's."""
    found = []
    for curve in curves:
        losses = [run.results.loss for run in curve.runs]
        spread = statistics.stdev(losses) if len(losses) > 1 else None
        accuracy = statistics.mean(run.overall.value for run in curve.runs)
        found.append(Loss(curve.name, statistics.mean(losses), spread, accuracy))
    baselines = {_by_frequency(curve) for curve in curves}
    return [*found, *baselines] if len(baselines) == 1 else found


def numbers(curves: Sequence[Curve]) -> Rows:
    rows = [
        (name, loss, spread, loss / math.log(2), perplexity(loss), accuracy)
        for name, loss, spread, accuracy in losses_of(curves)
    ]
    return [("model", "loss", "spread", "bits", "perplexity", "accuracy"), *rows]


def printed(curves: Sequence[Curve]) -> Rows:
    return [["Model", *_HEADINGS], *([each.name, *each.cells] for each in losses_of(curves))]


def paint_losses(painter: Painter, area: QRectF, losses: list[Loss], colours: list[str]) -> None:
    """Paint a bar for each loss, with its figures. `colours` are those of the curves."""
    theme = painter.theme
    by_column = zip(_HEADINGS, *(each.cells for each in losses), strict=True)
    widths = [max(painter.width_of(cell, 13) for cell in column) + 18 for column in by_column]
    names = min(area.width() * 0.3, max(painter.width_of(each.name) for each in losses) + 14)
    pitch = min(34, area.height() / (len(losses) + 1))
    largest = max(each.loss for each in losses) or 1

    def write(band: QRectF, cells: Sequence[str], colour: str, size: int) -> None:
        for index, cell in enumerate(cells):
            painter.text(
                band.adjusted(0, 0, -sum(widths[index + 1 :]), 0), cell, colour, size, RIGHT
            )

    write(cut(area, pitch), _HEADINGS, theme.muted, 12)
    for each, colour in zip(losses, [*colours, theme.faint], strict=False):
        band = cut(area, pitch)
        painter.text(QRectF(band.left(), band.top(), names - 8, pitch), each.name)
        length = max(0, band.width() - names - sum(widths)) * each.loss / largest
        painter.box(
            QRectF(band.left() + names, band.center().y() - 6, length, 12), colour, radius=3
        )
        write(band, each.cells, theme.text, 13)
