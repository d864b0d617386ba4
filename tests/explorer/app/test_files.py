"""Exports."""

import csv
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtGui import QPainter
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from engine.data.writing import csv_text, latex_text
from explorer.draw import export


def assert_is_a_picture(path):
    if path.suffix == ".svg":
        assert len(list(ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text"))) > 10
    elif path.suffix == ".pdf":
        assert path.read_bytes().startswith(b"%PDF") and path.stat().st_size > 5000
    else:
        with Image.open(path) as image:
            assert len(np.unique(np.asarray(image.convert("L")))) > 30


@pytest.mark.parametrize("title", ["Stack", "Batch", "Attention", "Gradients", "Results"])
def test_every_view_exports(window, title, tmp_path):
    tab = window.go(title)
    for kind in ("SVG", "PDF", "PNG"):
        window.menu(f"Picture as {kind}")
        window.reply(tmp_path / "view")
        assert_is_a_picture(tmp_path / f"view.{kind.lower()}")
    window.menu("Numbers as CSV")
    window.reply(tmp_path / "view")
    rows = list(csv.reader((tmp_path / "view.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == len(tab.table()) > 5
    assert rows[-1] == ["" if cell is None else str(cell) for cell in tab.table()[-1]]
    window.menu("Copy picture")
    assert QApplication.clipboard().image().width() > 1000
    window.menu("Copy numbers")
    assert QApplication.clipboard().text() == csv_text(tab.table())


def test_a_plots_axes_and_curves_land_in_the_same_place_in_every_format(window, tmp_path):
    figure = window.go("Results").figure()
    for suffix in (".svg", ".pdf"):
        (tmp_path / f"plot{suffix}").write_bytes(export.picture_bytes(figure, suffix))
    image = figure.image(1)  # at any other scale, hairlines differ between the formats
    image.save(str(tmp_path / "plot.png"))
    QSvgRenderer(str(tmp_path / "plot.svg")).render(painter := QPainter(image))
    painter.end()
    image.save(str(tmp_path / "svg.png"))
    if shutil.which("pdftoppm"):
        subprocess.run(
            ["pdftoppm", "-png", "-r", "96", "plot.pdf", "pdf"], cwd=tmp_path, check=True
        )

    def blurred(path):
        with Image.open(path) as image:
            return np.asarray(image.convert("L").resize((45, 24), Image.Resampling.BOX), float)

    for other in [tmp_path / "svg.png", *tmp_path.glob("pdf*.png")]:
        assert np.abs(blurred(other) - blurred(tmp_path / "plot.png")).max() < 10


def test_a_failed_export_says_so(window, tmp_path):
    window.window.exporter.write(tmp_path / "missing" / "stack.png")
    window.settle()
    assert "Not exported" in window.notes and "No such file" in window.notes


@pytest.mark.parametrize(
    "name", ["stack.svg", "batch.pdf", "attention.png", "batch.gif", "gradients.png"]
)
def test_render(name, cli, tmp_path, qapp):
    cli("render", name.split(".")[0], "a & b", "a", "-o", tmp_path / name)
    assert_is_a_picture(tmp_path / name)


def test_typed_text_stays_text(window, tmp_path):
    window.menu("Text")
    window.type("=<b>&x</b>")
    assert window.header.notes.textFormat().name == "PlainText"
    window.go("Attention")
    window.window.exporter.write(tmp_path / "map.svg")
    window.settle()
    assert {"<", "&"} <= {text.text for text in ElementTree.parse(tmp_path / "map.svg").iter()}
    assert csv_text([["=1", "+a", "-a", "@a", -1.5, "a"]]) == "'=1,'+a,'-a,'@a,-1.5,a\r\n"
    assert csv_text([["a;=1", "a; b"]]) == "a;'=1,a; b\r\n"
    assert r"a\_b \& \textbackslash{}x & 5\% \\" in latex_text([["h", "h"], ["a_b & \\x", "5%"]])
