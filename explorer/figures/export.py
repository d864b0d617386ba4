"""Pictures and numbers as files. The same scenes that fill the screen are painted into each."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSize
from PySide6.QtGui import (
    QColor,
    QGuiApplication,
    QImage,
    QPageSize,
    QPaintDevice,
    QPainter,
    QPdfWriter,
)
from PySide6.QtSvg import QSvgGenerator

from engine.errors import InputError
from explorer.scenes.ink import Ink, Scene
from explorer.scenes.theme import Theme

Rows = Sequence[Sequence[Any]]
PICTURES = (".svg", ".pdf", ".png")
_MARGIN = 10
_MOST_FRAMES = 200
_LATEX = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$",
    **{sign: "\\" + sign for sign in "&%$#_{}"},
}  # fmt: skip


class Figure(NamedTuple):
    scene: Scene
    size: QSize
    theme: Theme

    def paint(self, device: QPaintDevice) -> None:
        with QPainter(device) as painter:
            whole = QRectF(0, 0, self.size.width(), self.size.height())
            painter.fillRect(whole, QColor(self.theme.page))
            self.scene(
                Ink(painter, self.theme), whole.adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
            )

    def image(self, zoom: int = 2) -> QImage:
        image = QImage(self.size * zoom, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(
            zoom
        )  # unlike a painter's scale, this also enlarges a plot's symbols
        self.paint(image)
        image.setDevicePixelRatio(1)
        return image


def picture_bytes(figure: Figure, suffix: str) -> bytes:
    """Through memory, since Qt's writers fail silently on a bad path."""
    # pyqtgraph's axes are recorded at the screen's resolution, and stretch at any other.
    dpi = round(QGuiApplication.primaryScreen().logicalDotsPerInch())
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    if suffix == ".png":
        figure.image().save(buffer, "PNG")  # type: ignore[call-overload]
    elif suffix == ".svg":
        svg = QSvgGenerator()
        svg.setOutputDevice(buffer)
        svg.setResolution(dpi)
        svg.setSize(figure.size)
        svg.setViewBox(QRectF(0, 0, figure.size.width(), figure.size.height()))
        figure.paint(svg)
        return re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]", b"", bytes(buffer.data().data()))  # not XML
    elif suffix == ".pdf":
        pdf = QPdfWriter(buffer)
        pdf.setPageSize(
            QPageSize(figure.size * (72 / dpi), matchPolicy=QPageSize.SizeMatchPolicy.ExactMatch)
        )
        pdf.setPageMargins(QMarginsF())
        pdf.setResolution(dpi)
        figure.paint(pdf)
    else:
        raise InputError(
            f"cannot write this as {suffix or 'a file with no ending'}; use {', '.join(PICTURES)}"
        )
    return bytes(buffer.data().data())


def gif_bytes(frame_at: Callable[[float], Figure], steps: int) -> bytes:
    """Each step glides, then rests. A long animation gets fewer frames a step."""
    from PIL import Image

    if (each := min(8, _MOST_FRAMES // steps)) >= 1:
        positions = [i / each for i in range(steps * each + 1)]
    else:
        positions = [round(i * steps / _MOST_FRAMES) for i in range(_MOST_FRAMES + 1)]

    def frame(position: float) -> Image.Image:
        image = frame_at(position).image(1).convertToFormat(QImage.Format.Format_RGB888)
        size = image.width(), image.height()
        return Image.frombytes(
            "RGB", size, bytes(image.constBits()), "raw", "RGB", image.bytesPerLine()
        )

    # One palette for all, or unchanged pixels would shimmer and swell the file.
    palette = frame(max(0, int(steps * 0.75) - 0.4)).quantize(255, Image.Quantize.MAXCOVERAGE)
    frames: Iterator[Image.Image] = (
        frame(p).quantize(palette=palette, dither=Image.Dither.NONE) for p in positions
    )
    durations = [60 if p % 1 else 400 if each > 1 else 120 for p in positions[:-1]] + [2000]
    output = io.BytesIO()
    next(frames).save(
        output, "GIF", save_all=True, append_images=frames, duration=durations, loop=0
    )
    return output.getvalue()


def csv_text(rows: Rows) -> str:
    def inert(cell: Any) -> Any:  # a spreadsheet would run it as a formula
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@") else cell

    output = io.StringIO()
    csv.writer(output).writerows([inert(cell) for cell in row] for row in rows)
    return output.getvalue()


def latex_text(rows: Rows) -> str:
    header, *body = (
        "{}" * str(row[0]).startswith(("[", "*"))
        + " & ".join(str(cell).translate(str.maketrans(_LATEX)) for cell in row)
        + r" \\"
        for row in rows
    )
    begin = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])
