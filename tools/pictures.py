"""Renew the manual's pictures: python tools/pictures.py (under xvfb-run without a display)."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import structs
from PySide6.QtWidgets import QApplication

import engine
import explorer
from engine.tasks import get_task
from explorer.app.application import open_window
from explorer.lessons.lesson import bundled_lessons
from explorer.state.document import NodeAddress
from explorer.state.jobs import any_busy
from explorer.state.stored import SavedModel, SavedState

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"


def renew() -> None:
    application = QApplication([])
    window = open_window(None)
    window.resize(1280, 720)
    document = window.document

    def wait(done: Callable[[], object] = lambda: True) -> None:
        for _ in range(2):
            application.processEvents()
            while not done() or any_busy(window):
                time.sleep(0.01)
                application.processEvents()

    def save(name: str) -> None:
        wait()
        window.grab().save(str(IMAGES / f"{name}.png"))

    def show(title: str, model: str | None = None) -> Any:
        window.show_tab(title)
        for each in document.models:
            if each.run.name == model:
                document.adopt(each)
        wait()
        return window.tab

    document.load(document.task.samples[1].texts)
    wait()
    show("Stack").playhead.seek(11.3)
    document.select(NodeAddress(0, 6))
    save("stack")
    document.select(None)
    window.presenter.present(None)
    gone = time.monotonic() + 5  # the line about the keys
    wait(lambda: time.monotonic() > gone)
    save("present")
    window.presenter.leave()
    window.resize(1280, 720)
    window.opener.restore(SavedState("logic", document.texts, (SavedModel("transformer"),)), IMAGES)
    attention = show("Attention", "transformer")
    scores = attention.picture.trace.subtree_scores
    attention.act("head", *divmod(int(scores.argmax()), scores.shape[1]))
    save("attention")
    block = SavedState("logic", document.texts, (SavedModel("transformer"),), "Attention", step=11)
    window.opener.restore(structs.replace(block, form="Block"), IMAGES)
    save("block")
    window.opener.restore(block, IMAGES)
    wait()
    stack = show("Stack", "tree-lstm")
    stack.inside.click()
    stack.playhead.seek(7)
    save("inside")
    stack.inside.click()
    texts = document.texts
    document.load(["a or not b and (c or d)", "a"])
    show("Stack", "precedence").playhead.seek(8)
    save("ladder")
    document.load(texts)
    show("Meanings", "tree-rnn")
    document.load(["not (a and b)", "not a or not b"])
    save("meanings")
    models = SavedModel("transformer"), SavedModel("tree-lstm")
    beside = SavedState("logic", document.texts, models, step=7, beside="transformer")
    window.opener.restore(beside, IMAGES)
    save("beside")
    mistake = "(cold or wind) and (rain or rain)", "rain"
    window.opener.restore(SavedState("logic", mistake, models[:1], "Why"), IMAGES)
    save("why")
    logic, english = document.task, get_task("english")
    document.load(english.samples[0].texts, english)
    wait()
    show("Stack", "english").playhead.seek(21)
    save("english")
    scan = get_task("scan")
    document.load(scan.samples[2].texts, scan)
    wait()
    show("Stack", "scan-templates")
    save("rules")
    document.load(logic.samples[1].texts, logic)
    wait()
    show("Results")
    document.choose(next(model for model in document.models if model.name == "transformer"))
    save("results")
    train = show("Train")
    document.status_message.emit("")  # the last one named a folder
    train.form.seeds.setText("0-2")
    train.start.click()
    wait(lambda: len(train.monitor.validations) > 16)
    train.form.show_page("Settings")
    save("train")
    for run in reversed(window.runs.entries):
        if not run.is_bundled:
            run.request_stop()
    wait(lambda: not any(entry.active for entry in window.runs.entries.values()))
    window.lessons.open(list(bundled_lessons().values())[2])
    wait()
    window.lessons.turn(2)
    save("lesson")
    window.lessons.end()
    by_hand = SavedState(texts=("not rain and wind", "wind"), moves="SSSSRRR", step=7)
    window.opener.restore(by_hand, IMAGES)
    save("by-hand")
    pair = "The keys to the cabinet are here.", "The keys to the cabinet is here."
    gpt2 = (SavedModel("hf:openai-community/gpt2"),)  # it must have been downloaded
    window.opener.restore(SavedState("english", pair, gpt2, "Why"), IMAGES)
    save("pair")
    window.close()
    trace = engine.load("worlds").trace("not (a and b) or c", "not a")
    explorer.figure(trace, "stack").save(IMAGES / "stack.gif")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as os.environ["TREELENS_HOME"]:
        renew()
