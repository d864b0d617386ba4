"""Pictures and the window from a person's own Python."""

import base64
import dataclasses
import io
import itertools
import os
import subprocess
import sys

import nbclient
import nbformat
import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QSize
from PySide6.QtGui import QFontMetricsF, QPainter

import explorer
from engine import Ablate, Patch
from explorer import views
from explorer.draw import export, theme
from tests.support import ROOT, bundled, close

PAIR = "not (a and b)", "not a or not b"
VIEWS_OF = {
    "tree-lstm": ["stack", "batch", "gradients"],
    "lstm": ["stack", "gradients"],
    "transformer": ["attention", "gradients"],
}

SHOW_FROM_A_SCRIPT = """
import engine, explorer
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

trace = engine.load("transformer").trace("a and b", "a", edits=[engine.Ablate(1, 2)])
explorer.figure(trace, "attention")

def look():
    for window in QApplication.topLevelWidgets():
        if window.isVisible() and window.tab.picture:
            shown = window.tab.trace
            print(window.tab.title, shown.verdict == trace.verdict, shown.edits == trace.edits)
            window.close()

timer = QTimer(interval=20, timeout=look)
timer.start()
explorer.show(trace)
print("closed")
"""


def without_display():
    hidden = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"
    return {name: value for name, value in os.environ.items() if name not in hidden}


def pixels(figure):
    with Image.open(io.BytesIO(figure._repr_png_())) as image:
        return np.asarray(image.convert("L"))


@pytest.mark.parametrize("name", VIEWS_OF)
def test_a_model_has_the_views_that_its_encoder_can_serve(name, qapp):
    trace = bundled(name).trace(*PAIR)
    served = [*VIEWS_OF[name], "why", "meanings"]
    # The same input and words, so only what the model computed can make the pictures differ.
    untrained = dataclasses.replace(trace.model, network=trace.model.untrained).trace(*PAIR)
    for view in views.NAMES:
        if view in served:
            figure, control = (explorer.figure(each, view) for each in (trace, untrained))
            assert np.array_equal(pixels(figure), pixels(explorer.figure(trace, view)))
            assert not np.array_equal(pixels(figure), pixels(control)), view
        else:
            with pytest.raises(ValueError, match=f"it has: {', '.join(served)}"):
                explorer.figure(trace, view)


def test_a_figure_shows_the_numbers_of_its_trace_edits_included(qapp):
    trace = bundled("transformer").trace(*PAIR, edits=[Ablate(0, 1)])
    rows = explorer.figure(trace, "attention", side=1, layer=np.int64(3), head=2).table()
    close([row[1:] for row in rows[1:]], trace.sides[1].attention[3, 2], 1e-6)

    trace = bundled("lstm").trace(*PAIR, edits=[Patch(0, 0, 2, np.zeros(192))])
    rows = explorer.figure(trace, "stack").table()
    assert rows[0][2:5] == ["mean input gate", "mean forget gate", "mean output gate"]
    close([row[5:] for row in rows[1:]], trace.sides[0].states[0])
    assert not any(rows[3][5:])


def test_a_step_and_a_theme_change_the_picture(qapp):
    trace = bundled("tree-rnn").trace(*PAIR)
    whole = pixels(explorer.figure(trace, "stack", probe=False))
    assert (pixels(explorer.figure(trace, "stack", probe=False, step=2.5)) != whole).any()
    assert (
        pixels(explorer.figure(trace, "stack", probe=False, theme="dark")).mean()
        < 80
        < whole.mean()
    )


@pytest.mark.parametrize(
    ("view", "options", "cause"),
    [
        ("tree", {}, "the views are stack"),
        ("attention", dict(layer=8), "no layer 8"),
        ("attention", dict(head=-1), "no head -1"),
        ("attention", dict(side=2), "no side 2"),
        ("attention", dict(step=1), "has no steps"),
        ("attention", dict(colour="red"), "options are: layer"),
        ("gradients", dict(step=99), "from 0 to 9"),
        ("gradients", dict(size=(10, 10)), "size is"),
        ("gradients", dict(theme="pink"), "no theme"),
        ("gradients", dict(theme=["dark"]), "no theme"),
        ("attention", dict(stage="x"), "Choose from scores"),
    ],
)
def test_a_bad_request_names_its_cause(view, options, cause, qapp):
    with pytest.raises(ValueError, match=cause):
        explorer.figure(bundled("transformer").trace(*PAIR), view, **options)


def test_a_layer_alone_chooses_the_gradient_on_show(qapp):
    trace = bundled("transformer").trace(*PAIR)

    def drawn(**options):
        return explorer.figure(trace, "gradients", **options)._repr_png_()

    assert drawn(layer=3) == drawn(layer=3, position=len(trace.sides[0]) - 1) != drawn()


def run_python(program, **options):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def test_show_opens_the_window_on_the_trace_and_returns_when_it_closes():
    done = run_python(SHOW_FROM_A_SCRIPT)
    assert (done.returncode, done.stdout) == (0, "Attention True True\nclosed\n"), done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_show_without_a_display_is_an_error_and_no_abort():
    program = "import engine, explorer; explorer.show(engine.load('lstm').trace('a', 'b'))"
    done = run_python(program, env=without_display())
    assert done.returncode == 1 and "there is no display" in done.stderr


def test_a_patch_lasts_in_the_window_until_the_input_changes(window):
    trace = bundled("tree-rnn").trace("not a", "a", edits=[Patch(0, 0, 2, np.zeros(128))])
    window.window.opener.open_trace(trace)
    window.settle()
    assert window.tab.playhead.position == 3
    assert (
        window.tab.trace.verdict == trace.verdict and not window.tab.picture.trace.states[2].any()
    )
    window.bot.keyClicks(window.header.fields[1], "~")
    window.settle()
    assert window.tab.picture.trace.states[2].any() and "no state is patched" in window.notes


def test_find_a_failure_leaves_a_patch_behind(window):
    trace = bundled("transformer").trace(*PAIR, edits=[Patch(0, 0, 5, np.zeros(64))])
    window.window.opener.open_trace(trace)
    window.settle()
    window.header.suggestions.find_button.click()
    window.settle()
    verdict = window.tab.trace.verdict
    assert verdict.prediction != verdict.truth


def test_the_example_notebook_runs_in_a_kernel_with_no_display(tmp_path, monkeypatch):
    for name in set(os.environ) - set(without_display()):
        monkeypatch.delenv(name)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path))
    notebook = nbformat.read(ROOT / "assets" / "examples" / "tour.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=180).execute()
    shown = [
        out.data for cell in notebook.cells for out in cell.get("outputs", ()) if "data" in out
    ]
    assert sum("<table" in data.get("text/html", "") for data in shown) == 3
    stack, *maps = [data for data in shown if "image/png" in data]
    assert len(maps) == 2 and maps[0]["image/png"] != maps[1]["image/png"]
    gif = base64.b64decode(stack["text/html"].split("base64,")[1].split('"')[0])
    with Image.open(io.BytesIO(gif)) as animation:
        assert animation.n_frames > 7


def texts_in(figure, monkeypatch):
    """Each text as it is painted, after any ellipsis, with the place that its letters cover."""
    painted, draw = [], QPainter.drawText

    def recording(painter, area, align, text):
        metrics = QFontMetricsF(painter.font())
        line = metrics.boundingRect(area, align, text)
        letters = metrics.tightBoundingRect(text).translated(line.x(), line.y() + metrics.ascent())
        painted.append((text, painter.worldTransform().mapRect(letters)))
        draw(painter, area, align, text)

    monkeypatch.setattr(QPainter, "drawText", recording)
    figure._repr_png_()
    return painted


def test_the_letters_beside_a_map_of_running_text_do_not_touch(qapp, monkeypatch):
    prompt = "But soft, what light through yonder window breaks?"
    trace = bundled("shakespeare").trace(prompt)
    figure = explorer.figure(trace, "attention", layer=0, head=0, continuation="-", panel="head")
    letters = [place for text, place in texts_in(figure, monkeypatch) if len(text) == 1]
    assert len(letters) >= 2 * len(prompt)
    for one, other in itertools.pairwise(letters):
        assert not one.adjusted(0.5, 0.5, -0.5, -0.5).intersects(other)


def test_no_badge_touches_a_name(qapp, monkeypatch):
    trace = bundled("english").trace("A gorgeous , witty , seductive and utterly charming movie")
    painted = texts_in(explorer.figure(trace, "stack", size=(1260, 480)), monkeypatch)
    badges = [place for text, place in painted if text == "++"]
    names = [place for text, place in painted if "charming" in text]
    assert len(badges) > 5 and len(names) > 5
    for badge, name in itertools.product(badges, names):
        pill_and_gap = badge.adjusted(-5, -4, 5, 5)
        assert not pill_and_gap.intersects(name)


@pytest.mark.parametrize("panel", ["id matrix", "stacks"])
def test_the_cells_of_a_long_batch_keep_their_names(panel, qapp, monkeypatch):
    trace = bundled("listops").trace(f"[MAX {'[MIN 4 7 ] [MED 1 5 9 ] ' * 6}]")
    figure = explorer.figure(trace, "batch", schedule="level", step=3, panel=panel, size=(900, 480))
    texts = [text for text, _ in texts_in(figure, monkeypatch)]
    assert any(text.startswith("[MED") for text in texts)
    assert not any(text.endswith("…") for text in texts if text != "…")  # that ends a long row


def test_a_figure_without_a_probe_does_not_promise_one(qapp, monkeypatch):
    figure = explorer.figure(bundled("tree-rnn").trace(*PAIR), "stack", probe=False)
    assert not any("Learning" in text for text, _ in texts_in(figure, monkeypatch))


def test_a_gif_keeps_a_colour_that_only_its_last_frame_has(qapp):
    def frame_at(position):
        colour = "#00ff00" if position == 4 else "#808080"
        return export.Drawing(
            lambda painter, area: painter.box(area, colour), QSize(60, 60), theme.LIGHT
        )

    with Image.open(io.BytesIO(export.gif_bytes(frame_at, 4))) as gif:
        gif.seek(gif.n_frames - 1)
        assert gif.convert("RGB").getpixel((30, 30)) == (0, 255, 0)
