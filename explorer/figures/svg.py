"""Making the SVG that Qt writes look the same in other viewers."""

import re
import zlib
from functools import cache
from xml.dom import minidom

from PySide6.QtCore import QPointF
from PySide6.QtGui import QFont, QFontInfo, QTransform

from explorer.scenes.theme import MONOSPACE

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_POINT = re.compile(r"([-+.\de]+),([-+.\de]+)")
_POINT_LISTS = {"path": "d", "polyline": "points"}  # by tag, the attribute that holds them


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
