"""Pictures and numbers as files. The same scenes that fill the screen are painted into each."""

import io
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple
from xml.dom import minidom

import numpy as np
from PySide6.QtCore import QBuffer, QMarginsF, QPointF, QRectF, QSize
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontInfo,
    QGuiApplication,
    QImage,
    QPageLayout,
    QPageSize,
    QPaintDevice,
    QPainter,
    QPdfWriter,
    QTransform,
)
from PySide6.QtSvg import QSvgGenerator

from engine import cancellation
from engine.errors import InputError
from explorer.draw.painter import Painter, Panel, Scene
from explorer.draw.theme import MONOSPACE, Theme

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_POINT = re.compile(r"([-+.\de]+),([-+.\de]+)")
_POINT_LISTS = {"path": "d", "polyline": "points"}  # by tag, the attribute that holds them

Rows = Sequence[Sequence[Any]]
PICTURES = (".svg", ".pdf", ".png")
_MARGIN = 10
_MAX_FRAMES = 200


def portable(svg: bytes) -> bytes:
    """The same SVG, with fallback fonts, unique ids, and only features that all viewers have."""
    document = minidom.parseString(_NOT_IN_XML.sub("", svg.decode()))
    # Pictures in one web page share their ids, and Qt numbers each one's clips from 1.
    suffix = f"-{zlib.crc32(svg):08x}"
    for element in document.getElementsByTagName("*"):
        if family := element.getAttribute("font-family"):
            element.setAttribute("font-family", _with_fallbacks(family))
        if element.tagName == "clipPath":
            element.setAttribute("id", element.getAttribute("id") + suffix)
        if clip := element.getAttribute("clip-path"):
            element.setAttribute("clip-path", clip.replace(")", suffix + ")"))
        if element.tagName == "g":
            _move_transform_into_points(element)
    return document.toxml("utf-8")


@cache
def _with_fallbacks(family: str) -> str:
    """Some viewers draw nothing for Qt's own name for a font, such as "Sans Serif"."""
    if family.split(",")[0] in MONOSPACE:
        *names, generic = MONOSPACE
    else:
        names = [QFontInfo(QFont(family)).family(), "Helvetica", "Arial"]
        generic = "sans-serif"
    return ", ".join([*(f"'{name}'" for name in names), generic])


def _move_transform_into_points(group: minidom.Element) -> None:
    """A plot's curves are in the units of its data, with a pen that is marked as not to scale.

    That mark is not in SVG 1.1, and a viewer that ignores it draws each line as a broad smear.
    """
    shapes = [child for child in group.childNodes if isinstance(child, minidom.Element)]
    matrix = re.fullmatch(r"matrix\((.*)\)", group.getAttribute("transform"))
    if not matrix or not shapes or not all(map(_is_line_of_fixed_width, shapes)):
        return
    a, b, c, d, e, f = map(float, matrix[1].split(","))
    transform = QTransform(a, b, c, d, e, f)

    def moved(point: re.Match[str]) -> str:
        mapped = transform.map(QPointF(float(point[1]), float(point[2])))
        return f"{mapped.x():.3f},{mapped.y():.3f}"

    group.removeAttribute("transform")
    for shape in shapes:
        points = _POINT_LISTS[shape.tagName]
        shape.setAttribute(points, _POINT.sub(moved, shape.getAttribute(points)))
        shape.removeAttribute("vector-effect")


def _is_line_of_fixed_width(shape: minidom.Element) -> bool:
    is_marked = shape.getAttribute("vector-effect") == "non-scaling-stroke"
    return is_marked and shape.tagName in _POINT_LISTS


class Drawing(NamedTuple):
    """A scene, with all that is needed to paint it into a file."""

    scene: Scene
    size: QSize
    theme: Theme
    hides_answers: bool = False

    def paint(self, device: QPaintDevice) -> None:
        with QPainter(device) as qpainter:
            self.paint_with(qpainter)

    def paint_with(self, qpainter: QPainter) -> None:
        whole = QRectF(0, 0, self.size.width(), self.size.height())
        inside = whole.adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        qpainter.fillRect(whole, QColor(self.theme.page))
        painter = Painter(qpainter, self.theme)
        painter.hides_answers = self.hides_answers
        self.scene(painter, inside)

    def image(self, zoom: int = 2) -> QImage:
        image = QImage(self.size * zoom, QImage.Format.Format_RGB32)
        # Unlike a painter's scale, this also enlarges a plot's symbols.
        image.setDevicePixelRatio(zoom)
        self.paint(image)
        image.setDevicePixelRatio(1)
        return image


def panels_of(drawing: Drawing) -> list[Panel]:
    """A drawing's panels, in reading order. Nothing is painted to find them."""
    scrap = QImage(1, 1, QImage.Format.Format_RGB32)
    with QPainter(scrap) as qpainter:
        painter = Painter(qpainter, drawing.theme)
        painter.alone(
            drawing.scene, None, QRectF(0, 0, drawing.size.width(), drawing.size.height())
        )
    return sorted(
        painter.panels, key=lambda panel: (painter.panels[panel].y(), painter.panels[panel].x())
    )


class Animation(NamedTuple):
    """The arguments of `gif_bytes`."""

    frame_at: Callable[[float], Drawing]
    steps: int
    glides: bool


def picture_bytes(figure: Drawing, suffix: str) -> bytes:
    """The contents of a picture file. Qt is given no path, as it fails silently on a bad one."""
    if suffix not in PICTURES:
        kind = suffix or "a file with no ending"
        raise InputError(f"cannot write this as {kind}; use {', '.join(PICTURES)}")
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    if suffix == ".png":
        figure.image().save(buffer, "PNG")  # type: ignore[call-overload]
    elif suffix == ".svg":
        figure.paint(_svg_writer(buffer, figure.size))
    else:
        figure.paint(_pdf_writer(buffer, figure.size))
    data = bytes(buffer.data().data())
    return portable(data) if suffix == ".svg" else data


def pdf_of_pages(pages: Iterable[Drawing], size: QSize) -> bytes:
    """Make an A4 PDF; `size` has those proportions. Pages are asked for one at a time."""
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    pdf = _pdf_writer(buffer, size)
    pdf.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    pdf.setPageOrientation(QPageLayout.Orientation.Landscape)
    with QPainter(pdf) as qpainter:
        zoom = pdf.width() / size.width()
        qpainter.scale(zoom, zoom)
        for number, page in enumerate(pages):
            if number:
                pdf.newPage()
            page.paint_with(qpainter)
    return bytes(buffer.data().data())


def _screen_dpi() -> int:
    """pyqtgraph's axes are recorded at the screen's resolution, and stretch at any other."""
    return round(QGuiApplication.primaryScreen().logicalDotsPerInch())


def _svg_writer(buffer: QBuffer, size: QSize) -> QSvgGenerator:
    svg = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # the default, SVG Tiny, cannot clip
    svg.setOutputDevice(buffer)
    svg.setResolution(_screen_dpi())
    svg.setSize(size)
    svg.setViewBox(QRectF(0, 0, size.width(), size.height()))
    return svg


def _pdf_writer(buffer: QBuffer, size: QSize) -> QPdfWriter:
    pdf = QPdfWriter(buffer)
    points = size * (72 / _screen_dpi())
    pdf.setPageSize(QPageSize(points, matchPolicy=QPageSize.SizeMatchPolicy.ExactMatch))
    pdf.setPageMargins(QMarginsF())
    pdf.setResolution(_screen_dpi())
    return pdf


def _timetable(steps: int, glides: bool) -> tuple[list[float], list[int]]:
    """List each frame's playhead and milliseconds. A long animation gets fewer frames a step."""
    frames_a_step = min(8 if glides else 1, _MAX_FRAMES // max(steps, 1))
    if frames_a_step >= 1:
        positions = [i / frames_a_step for i in range(steps * frames_a_step + 1)]
    else:
        positions = [round(i * steps / _MAX_FRAMES) for i in range(_MAX_FRAMES + 1)]
    is_long = 2 * steps > _MAX_FRAMES
    rest = 120 if is_long else 400
    durations = [rest if position == int(position) else 60 for position in positions]
    durations[-1] = 2000
    return positions, durations


def gif_bytes(frame_at: Callable[[float], Drawing], steps: int, glides: bool = True) -> bytes:
    """An animated GIF that pauses after each step. `glides` adds frames between the steps."""
    from PIL import Image

    def frame(position: float) -> Image.Image:
        cancellation.check()
        image = frame_at(position).image(1).convertToFormat(QImage.Format.Format_RGB888)
        size = image.width(), image.height()
        pixels = bytes(image.constBits())
        return Image.frombytes("RGB", size, pixels, "raw", "RGB", image.bytesPerLine())

    # One palette for all, or unchanged pixels would shimmer and swell the file. It is taken from
    # the middle of a late step, which has the most colours, and from the verdict at the end.
    late, last = frame(max(0, int(steps * 0.75) - 0.4)), frame(steps)
    both = Image.new("RGB", (late.width, 2 * late.height))
    both.paste(late)
    both.paste(last, (0, late.height))
    palette = both.quantize(255, Image.Quantize.MAXCOVERAGE)
    # Pillow finds a colour's nearest only roughly, and would turn a white card cream.
    colours = np.reshape(palette.getpalette() or [], (-1, 3))
    for _, ground in sorted(last.getcolors(last.width * last.height) or [])[-2:]:
        colours[np.abs(colours - ground).max(1) <= 6] = ground
    palette.putpalette(colours.ravel().tolist())
    positions, durations = _timetable(steps, glides)
    frames = (frame(at).quantize(palette=palette, dither=Image.Dither.NONE) for at in positions)
    output = io.BytesIO()
    first = next(frames)
    first.save(output, "GIF", save_all=True, append_images=frames, duration=durations, loop=0)
    return output.getvalue()
