"""Uses the window as a person does: with keys and the mouse."""

from pathlib import Path

import shiboken6
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QDialog,
    QFileDialog,
    QLineEdit,
    QMenu,
)

from engine.models.settings import read_assignments
from engine.runs.folder import user_runs
from explorer.app.application import open_window
from explorer.draw.painter import Hotspot, Painter
from explorer.state.jobs import any_busy
from explorer.state.stored import SavedState
from tests.support import TINY, wait_for

Key, LEFT = Qt.Key, Qt.MouseButton.LeftButton
TINY_SETTINGS = " ".join(f"{key}={value}" for key, value in TINY.items())
FIRST_LOOK = SavedState(
    texts=("not (a and b) or (c and d)", "¬a ∧ c"), step=11
)  # where tests begin


class Driver:
    def __init__(self, qtbot):
        self.widgets_before = set(QApplication.allWidgets())
        self.bot = qtbot
        self.open()
        self.window.opener.restore(FIRST_LOOK, Path())
        self.settle()

    def open(self, file=None, resize=True):
        self.window = open_window(file)
        self.document, self.header = self.window.document, self.window.header
        if resize:
            self.window.resize(1280, 720)
        self.window.activateWindow()
        self.settle()

    @property
    def tab(self):
        return self.window.tab

    @property
    def notes(self):
        return self.header.notes.full_text

    def until(self, condition, seconds=120):
        self.bot.waitUntil(lambda: bool(condition()), timeout=1000 * seconds)

    def settle(self):
        def idle():
            moving = hasattr(self.tab, "playhead") and self.tab.playhead.moving
            return not moving and not any_busy(self.window)

        QApplication.processEvents()
        self.until(idle)
        QApplication.processEvents()

    def fill(self, field, text):
        field.setFocus()
        field.selectAll()
        if text.isascii() and 0 < len(text) < 80:
            self.bot.keyClicks(field, text)
        else:
            QApplication.clipboard().setText(text)
            self.bot.keyClick(field, Key.Key_Delete)
            self.bot.keyClick(field, Key.Key_V, Qt.KeyboardModifier.ControlModifier)
        self.settle()

    def type(self, *texts):
        for field, text in zip(self.header.fields, texts, strict=False):
            self.fill(field, text)

    def key(self, key, times=1):
        for _ in range(times):
            self.bot.keyClick(self.tab.canvas, key)
        self.settle()

    def go(self, title):
        bar = self.window.pages.tab_bar
        self.bot.mouseClick(
            bar, LEFT, pos=bar.tabRect(self.window.pages.titles.index(title)).center()
        )
        self.settle()
        return self.tab

    def choose(self, name):
        models = self.window.pages.model_bar.models
        models.setCurrentText(name)
        assert models.currentText() == name
        models.activated.emit(models.currentIndex())
        self.settle()

    @property
    def dialog(self):
        shown = [each for each in self.window.findChildren(QDialog) if each.isVisible()]
        return shown[-1] if shown else None

    def button(self, text):
        buttons = (self.dialog or self.window).findChildren(QAbstractButton)
        button = next(b for b in buttons if b.text().replace("&", "") == text and b.isVisible())
        assert button.isEnabled()
        return button

    def press(self, text):
        self.button(text).click()
        self.settle()

    def menu(self, text):
        actions = [action for menu in self.window.findChildren(QMenu) for action in menu.actions()]
        matching = [a for a in actions if a.text().replace("&", "").startswith(text)]
        min(matching, key=lambda action: len(action.text())).trigger()
        self.settle()

    def reply(self, text):
        """To a dialog that asks for a file or a line of text."""
        dialog = self.dialog
        name = "fileNameEdit" if isinstance(dialog, QFileDialog) else ""
        (dialog.findChild(QLineEdit, name) if name else dialog.findChild(QLineEdit)).setText(
            str(text)
        )
        dialog.accept()
        self.settle()

    def find(self, canvas, **wanted):
        """The middle of the last-drawn hotspot with these attributes."""
        canvas.repaint()
        for area, hotspot in reversed(canvas.painter.hotspots):
            if isinstance(hotspot, Hotspot) and all(
                getattr(hotspot, k) == v for k, v in wanted.items()
            ):
                return area.center() * self.document.scale
        raise AssertionError(f"nothing drawn with {wanted}")

    def hover(self, widget, point):
        none = Qt.MouseButton.NoButton
        point = QPointF(point)
        event = QMouseEvent(
            QEvent.Type.MouseMove,
            point,
            widget.mapToGlobal(point),
            none,
            none,
            Qt.KeyboardModifier.NoModifier,
        )
        QApplication.sendEvent(widget, event)
        self.settle()

    def click(self, widget, point, modifier=Qt.KeyboardModifier.NoModifier):
        self.bot.mouseClick(widget, LEFT, modifier, QPointF(point).toPoint())
        self.settle()

    def click_row(self, view, text, extend=False):
        item = view.findItems(text, Qt.MatchFlag.MatchStartsWith)[0]
        view.scrollToItem(item)
        modifier = Qt.KeyboardModifier.ControlModifier if extend else Qt.KeyboardModifier.NoModifier
        self.click(view.viewport(), view.visualItemRect(item).center(), modifier)

    def drawn(self, canvas=None):
        """Every text that a canvas paints."""
        texts, original = [], Painter.text
        canvas = canvas or self.tab.canvas

        def recording(painter, area, text, *rest, **options):
            if canvas.painter and painter.qt is canvas.painter.qt:  # others may be painted too
                texts.append(text)
            original(painter, area, text, *rest, **options)

        Painter.text = recording
        try:
            canvas.repaint()
        finally:
            Painter.text = original
        return texts

    def set_settings(self, assignments):
        """Fill in the Train tab's settings from text such as "lr=0.1 width=8"; empty the rest."""
        wanted = read_assignments(assignments.split())
        fields = self.tab.form.settings.fields
        for name in [*fields, *wanted]:
            fields[name].set_text(wanted.get(name, ""))
        self.settle()

    def queue(self, *presets, settings=TINY_SETTINGS, **entries):
        """Fill in the Train tab and press its button; gives the new runs."""
        form, before = self.go("Train").form, set(user_runs())
        for name, box in form.presets.items():
            box.setChecked(name in presets)
        self.set_settings(settings)
        for name, text in entries.items():
            self.fill(getattr(form, name), str(text))
        self.press(self.tab.start.text())
        return [run for run in user_runs() if run not in before]

    def wait_for_state(self, runs, state):
        entries = lambda: [self.window.runs.entries.get(run) for run in runs]  # noqa: E731
        self.until(lambda: all(entry and entry.status.state == state for entry in entries()))
        self.settle()

    def close(self, answer=None):
        self.window.close()
        if answer:
            self.button(answer).click()
        self.wait_until_gone()

    def wait_until_gone(self):
        def gone():
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            return not shiboken6.isValid(self.window)

        self.until(gone)
        leaked = set(QApplication.allWidgets()) - self.widgets_before
        assert not leaked, f"these widgets outlived the window: {leaked}"

    def finish(self):
        for run in user_runs():
            run.request_stop()
        wait_for(lambda: not any(run.is_running() for run in user_runs()))
        if shiboken6.isValid(self.window):
            while self.dialog:
                self.dialog.reject()
            self.window.exporter.abandon()
            self.window.lessons.end()
            self.close()
