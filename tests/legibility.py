"""Measuring a slide's text and lines, as Qt is told to paint them."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter

LINES = "drawPath", "drawPolyline", "drawLine", "drawLines", "drawArc"


def check_legible(paint, pixels=1):
    """`paint` draws an image, with `pixels` to each of a 1280x720 screen's. Counts its lines."""
    texts, widths = [], []

    def note(name, measure):
        original = getattr(QPainter, name)

        def noted(qt, *arguments):
            if isinstance(qt.device(), QImage):  # a plot also paints into pictures of its own
                measure(qt, abs(qt.deviceTransform().determinant()) ** 0.5 / pixels, arguments)
            return original(qt, *arguments)

        patch.setattr(QPainter, name, noted)

    def text(qt, scale, arguments):
        texts.append((qt.fontInfo().pixelSize() * scale, str(arguments[-1])))

    def line(qt, scale, arguments):
        if qt.pen().style() != Qt.PenStyle.NoPen:
            widths.append(qt.pen().widthF() * (1 / pixels if qt.pen().isCosmetic() else scale))

    with pytest.MonkeyPatch.context() as patch:
        note("drawText", text)
        for name in LINES:
            note(name, line)
        paint()
    assert min(texts)[0] >= 16 - 1e-6, min(texts)
    assert all(width >= 3 - 1e-6 for width in widths), (min(widths), texts[:4])
    return len(widths)
