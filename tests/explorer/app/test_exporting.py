"""SVG in a renderer that is not Qt's, and closing in the middle of an export."""

import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QRectF, QSize

from explorer.draw import export
from explorer.draw.theme import LIGHT


def brightness(path):
    """In blocks of about 16 pixels, since two renderers smooth edges differently."""
    with Image.open(path) as image:
        return np.asarray(image.convert("L").resize((80, 36), Image.Resampling.BOX), float)


@pytest.mark.skipif(not shutil.which("rsvg-convert"), reason="needs librsvg")
@pytest.mark.parametrize("title", ["Stack", "Attention", "Results"])
def test_another_renderer_draws_an_svg_as_we_draw_the_png(window, title, tmp_path):
    window.type("not (a and b) or (c and (d or not (e and (f or a))))")
    tab = window.go(title)
    window.window.repaint()
    tab.zoom(3)  # now much of the picture lies outside its panel
    figure = tab.figure()
    figure.image(1).save(str(tmp_path / "ours.png"))  # Qt does not enlarge a plot's pens
    (tmp_path / "view.svg").write_bytes(export.picture_bytes(figure, ".svg"))
    subprocess.run(["rsvg-convert", "-o", "theirs.png", "view.svg"], cwd=tmp_path, check=True)
    difference = np.abs(brightness(tmp_path / "ours.png") - brightness(tmp_path / "theirs.png"))
    assert difference.max() < 20


def test_an_outer_clip_holds_again_after_an_inner_one(qapp):
    def scene(painter, area):
        with painter.within(QRectF(0, 0, 50, 50)):
            with painter.within(QRectF(20, 20, 10, 10)):
                painter.text(area, "inner")
            painter.text(area, "outer")

    svg = export.picture_bytes(export.Drawing(scene, QSize(99, 99), LIGHT), ".svg")
    elements = list(ElementTree.fromstring(svg).iter())
    outer = next(e for e in elements if e.get("clip-path") and "outer" in "".join(e.itertext()))
    clip = next(e for e in elements if f"url(#{e.get('id')})" == outer.get("clip-path"))
    assert "50,50" in clip[0].get("d")


def test_every_font_in_an_svg_ends_in_a_generic_family(window):
    svg = ElementTree.fromstring(export.picture_bytes(window.tab.figure(), ".svg"))
    families = {element.get("font-family") for element in svg.iter()} - {None}
    assert {family.split(", ")[-1] for family in families} == {"sans-serif", "monospace"}
    assert not any("Sans Serif" in family for family in families)


def test_closing_can_wait_for_an_export(window, tmp_path):
    window.type("not a")
    window.window.exporter.write(tmp_path / "stack.gif")
    window.close("Close when it is done")
    with Image.open(tmp_path / "stack.gif") as gif:
        assert gif.n_frames > 3


def test_a_failed_export_keeps_the_window_open_to_say_so(window, tmp_path):
    window.type("a")
    window.window.exporter.write(tmp_path / "missing" / "stack.gif")
    window.window.close()
    window.press("Close when it is done")
    assert window.window.isVisible() and "Not exported" in window.notes


ABANDONS_A_GIF = """
import sys
from pathlib import Path
from PySide6.QtWidgets import QApplication, QPushButton
from explorer.app.application import open_window, wait_until_closed
from explorer.draw.export import Drawing
application = QApplication([])
window = open_window()
while not window.tab.picture:
    application.processEvents()
frames, image = [], Drawing.image
Drawing.image = lambda *arguments: (frames.append(1), image(*arguments))[1]
window.exporter.write(Path(sys.argv[1]))
while len(frames) < 3:
    application.processEvents()
window.close()
next(b for b in window.findChildren(QPushButton) if b.text() == "Abandon it").click()
begun = len(frames)
wait_until_closed(window)
import atexit
atexit.register(lambda: print(len(frames) - begun))
"""


def test_an_abandoned_export_ends_within_a_frame_and_leaves_the_old_file(tmp_path):
    (tmp_path / "stack.gif").write_text("the old one")
    command = [sys.executable, "-c", ABANDONS_A_GIF, tmp_path / "stack.gif"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and int(done.stdout) <= 1, done.stderr
    assert (tmp_path / "stack.gif").read_text() == "the old one"
