"""The canvas that covers the window while one panel or two are presented."""

import bisect
import re

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QPaintEvent
from PySide6.QtWidgets import QApplication, QWidget

from explorer.draw.export import Drawing, panels_of
from explorer.draw.painter import CENTRE, RIGHT, Hotspot, Painter, Panel, Scene, message
from explorer.draw.slide import (
    USUAL_AREA,
    Captions,
    Shown,
    Slide,
    main_panel,
    partners_of,
    room_for,
)
from explorer.ui.canvas import Canvas
from explorer.ui.tab import Tab
from explorer.views.tab import TraceTab
from explorer.workspace.curve import LEARNING_PANEL, WIDTH_ON_A_SLIDE
from explorer.workspace.header import Header
from explorer.workspace.pages import Pages
from explorer.workspace.verdict import VERDICT_PANEL

_LESSON = Panel("lesson")
_WORD = re.compile(r"[^ \n]+")
_MARGIN = 7
_LONGEST_HEADLINE = 360  # characters
_LONGEST_ABOVE = 120  # characters of a page's text that may stand above two models
_KEYS = "Tab: another panel    2: another beside it    1: one alone    PageDown: step    Esc: leave"
_KEYS_HEIGHT = 22
_KEYS_SHOWN_FOR = 4000  # milliseconds
_WIDTHS = {VERDICT_PANEL: 460, LEARNING_PANEL: WIDTH_ON_A_SLIDE, _LESSON: 400}


def canvas_of(tab: Tab) -> Canvas | None:
    return tab.canvas if isinstance(tab, TraceTab) else None


def _paint_keys(painter: Painter, area: QRectF) -> None:
    pill = QRectF(0, 0, painter.width_of(_KEYS, 11) + 24, _KEYS_HEIGHT)
    pill.moveCenter(QPointF(area.center().x(), area.bottom() - 14))
    painter.box(pill, painter.theme.solid, radius=11)
    painter.text(pill, _KEYS, painter.theme.card, 11, CENTRE)


class _LessonText:
    """A page's text, of which a slide shows as much at a time as can be read from afar."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._starts = [0]  # of the part on show, and of those before it
        self._stop = len(text)  # of that part, as it was last painted

    def turn(self, direction: int) -> bool:
        """Go to the next part or the one before, if there is one."""
        if direction > 0 and self._starts[-1] < self._stop < len(self.text):
            self._starts.append(self._stop)
        elif direction < 0 and len(self._starts) > 1:
            self._starts.pop()
        else:
            return False
        return True

    def __call__(self, painter: Painter, area: QRectF) -> None:
        painter.panel(_LESSON, area, self._paint)

    def _paint(self, painter: Painter, card: QRectF) -> None:
        inside = painter.card(card).adjusted(-2, 2, 4, 4)
        start = self._starts[-1]
        sizes = [14, 13, 12, 11]

        def overflows(stop: int) -> bool:
            part = self.text[start:stop].strip()
            return painter.height_of(part, inside.width(), sizes[-1]) > inside.height()

        self._stop = len(self.text)
        if start or overflows(self._stop):
            sizes = sizes[-1:]
        if overflows(self._stop):
            inside.adjust(0, 0, 0, -_KEYS_HEIGHT)
            foot = QRectF(inside.left(), inside.bottom(), inside.width(), _KEYS_HEIGHT)
            painter.caption(foot, "continued…", RIGHT)
            ends = [word.end() for word in _WORD.finditer(self.text, start)]
            self._stop = ends[max(bisect.bisect_left(ends, True, key=overflows) - 1, 0)]
        painter.fitted(inside, self.text[start : self._stop].strip(), sizes)


class Projector(Canvas):
    """The tab works on beneath it, and still gets the keys."""

    def __init__(self, window: QWidget, header: Header, pages: Pages) -> None:
        super().__init__(pages.document, "Presented panel", self._paint)
        self.setParent(window)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.shows_help = False
        self.pages = pages
        self.header = header
        self.headline = ""
        self._text = _LessonText("")
        self._is_reading = False  # the text has been stepped to, in place of a second model
        self.source: Canvas | None = None  # that the first panel was taken from
        self.panel: Panel | None = None  # None for the main one
        self.second: Panel | None = None  # None for the one that suits the first
        self.is_single = False
        self._clicked_beside = ""  # a lesson's text, which gives way to what a click has opened
        self._on_show: Slide | None = None  # as it was last painted; plots are an image instead
        self._room = room_for(1)
        self._plots: Scene = message("")
        self._keys_timer = QTimer(self, singleShot=True, interval=_KEYS_SHOWN_FOR)
        self._keys_timer.timeout.connect(self.update)
        for canvas in (header.verdict, *pages.findChildren(Canvas)):
            canvas.updated.connect(self.update)
        self.pointed.connect(self._pass_on_pointing)
        self.clicked.connect(self._pass_on_click)
        self.hide()

    @property
    def scale(self) -> float:
        return min(self.width() / self._room.width(), self.height() / self._room.height())

    @property
    def text(self) -> str:
        """Give the text of a lesson's page."""
        return self._text.text

    @text.setter
    def text(self, text: str) -> None:
        if text != self.text:
            self._text = _LessonText(text)
            self._is_reading = False

    def step_text(self, direction: int) -> bool:
        """Show more of a lesson's text, or go back in it. False if there is no more."""
        slide, _ = self._slide()
        if not (slide and self.text and self.isVisible()):
            return False
        if any(each.panel == _LESSON for each in slide.panels):
            has_moved = self._text.turn(direction)
            if not has_moved and direction < 0 and self._is_reading:
                self._is_reading, has_moved = False, True
        else:
            is_unread = self.text not in slide.headline and not self._is_reading
            has_moved = direction > 0 and is_unread and self._has_pair and not self.is_single
            self._is_reading |= has_moved
        self.draw_plots()
        return has_moved

    @property
    def _has_pair(self) -> bool:
        return canvas_of(self.pages.tab) is not None and self.document.beside is not None

    def take(self, source: Canvas | None, panel: Panel | None) -> None:
        self.source = source
        self.panel = panel
        self._clicked_beside = ""
        if camera_owner := canvas_of(self.pages.tab):
            self.camera = camera_owner.camera
        self.draw_plots()

    def tell_keys(self) -> None:
        self._keys_timer.start()

    # What is on the slide

    def _panels_of(self, scene: Scene) -> list[Panel]:
        return panels_of(Drawing(scene, USUAL_AREA.size().toSize(), self.document.theme))

    def _choices(self, scene: Scene | None) -> dict[Panel, Scene]:
        """List all that can be presented: the panels of the tab's `scene`, and those round it."""
        choices = dict.fromkeys(self._panels_of(scene), scene) if scene else {}
        source, tab = self.source, self.pages.tab
        if source and source is not canvas_of(tab) and tab.isAncestorOf(source):  # beside its plots
            choices |= dict.fromkeys(self._panels_of(source.scene), source.scene)
        choices[VERDICT_PANEL] = self.header.verdict_scene
        if self.pages.curve.isVisibleTo(self.pages):
            choices[LEARNING_PANEL] = self.pages.curve.current_scene
        if self.text:
            choices[_LESSON] = self._text
        return choices

    def arrange(self, scene: Scene | None, first: Panel | None, is_single: bool) -> list[Shown]:
        """Choose the slide's panels. With no picture, there are none."""
        choices = self._choices(scene)
        of_tab = [panel for panel in choices if panel not in _WIDTHS]
        if first not in choices and not of_tab:
            return []
        first = next((panel for panel in choices if panel == first), None) or main_panel(of_tab)
        around = _LESSON, LEARNING_PANEL
        wishes = self.second, *around, *partners_of(first)
        is_compared = self._has_pair and not self._is_reading
        if self.text and (is_compared or self.text == self._clicked_beside):
            wishes = self.second, *partners_of(first), *around
        usual = [main_panel(of_tab)] if of_tab else []
        others = [panel for panel in (*wishes, *usual) if panel in choices and panel != first]
        chosen = [first] if is_single else [first, *others[:1]]
        return [Shown(choices[panel], panel, _WIDTHS.get(panel)) for panel in chosen]

    def slide_of(self, panels: list[Shown], captions: Captions) -> Slide:
        headline = self.headline
        is_left_out = self._has_pair and all(each.panel != _LESSON for each in panels)
        if is_left_out and self.text and len(self.text) < _LONGEST_ABOVE:
            headline = f"{self.text}\n{headline}".strip()
        if len(headline) > _LONGEST_HEADLINE:
            headline = f"{headline[:_LONGEST_HEADLINE]}…"
        return Slide(panels, captions, headline)

    def _tab_scene(self) -> Scene | None:
        if canvas := canvas_of(self.pages.tab):
            return canvas.scene
        figure = self.pages.tab.figure()
        return figure.scene if figure else None

    def _slide(self) -> tuple[Slide | None, bool]:
        """Return what is to be shown, and whether it has one of a tab's plots."""
        tab, scene = self.pages.tab, self._tab_scene()
        panels = self.arrange(scene, self.panel, self.is_single)
        has_plots = canvas_of(tab) is None and any(each.scene is scene for each in panels)
        return self.slide_of(panels, tab.captions()) if panels else None, has_plots

    # Painting

    def draw_plots(self) -> None:
        """Draw the tab's plots into an image. They are widgets, so `_paint` cannot lay them out."""
        slide, has_plots = self._slide() if self.isVisible() else (None, False)
        self._plots = message("There is nothing to show yet.")
        if slide and has_plots:
            image = slide.drawing(self.document.theme, self.document.hides_answers).image()

            def paint(painter: Painter, area: QRectF) -> None:
                painter.qt.setRenderHint(painter.qt.RenderHint.SmoothPixmapTransform)
                size = QSizeF(self._room).scaled(area.size(), Qt.AspectRatioMode.KeepAspectRatio)
                place = QRectF(QPointF(), size)
                place.moveCenter(area.center())
                painter.qt.drawImage(place, image)

            self._plots = paint
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        slide, has_plots = self._slide()
        self._on_show = None if has_plots else slide
        self._room = self._on_show.room if self._on_show else room_for(1)
        super().paintEvent(event)

    def _paint(self, painter: Painter, area: QRectF) -> None:
        painter.box(area.adjusted(-1, -1, 1, 1), painter.theme.page, radius=0)
        screen, tells_keys = area, self._keys_timer.isActive()
        area = screen.adjusted(0, 0, 0, -_KEYS_HEIGHT * tells_keys)
        inside = area.adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        if self._on_show:
            self._on_show.projected(painter, inside)
        elif canvas := canvas_of(self.pages.tab):  # a message
            canvas.scene(painter, inside)
        else:
            self._plots(painter, area)
        if tells_keys:
            _paint_keys(painter, screen)

    # The mouse and the keys

    def _pass_on_pointing(self, hotspot: Hotspot | None) -> None:
        if canvas := canvas_of(self.pages.tab):
            canvas.pointed.emit(hotspot)

    def _pass_on_click(self, hotspot: Hotspot | None) -> None:
        name = hotspot.action[0] if hotspot and hotspot.action else ""
        if name:
            self._clicked_beside = self.text
        owners = {"model": self.header.verdict, "checkpoint": self.pages.curve}
        if canvas := owners.get(name) or canvas_of(self.pages.tab) or self.source:
            canvas.clicked.emit(hotspot)

    def _first_and_others(self) -> tuple[Panel | None, list[Panel]]:
        scene = self._tab_scene()
        alone = self.arrange(scene, self.panel, is_single=True)
        return alone[0].panel if alone else None, list(self._choices(scene))

    def focusNextPrevChild(self, is_next: bool) -> bool:
        """Tab and Shift+Tab go through the panels, as there is nothing else to go to."""
        scene = self._tab_scene()

        def shown_with(panel: Panel | None) -> set[Panel]:
            return {each.panel for each in self.arrange(scene, panel, self.is_single)}

        first, choices = self._first_and_others()
        if not is_next:
            choices.reverse()
        after = choices.index(first) + 1 if first else 0
        in_turn = *choices[after:], *choices[:after]
        self.panel = next((p for p in in_turn if shown_with(p) != shown_with(first)), first)
        self.draw_plots()
        return True

    def _change_second(self) -> None:
        first, choices = self._first_and_others()
        others = [panel for panel in choices if panel != first]
        shown = [each.panel for each in self.arrange(self._tab_scene(), first, is_single=False)]
        current = next((panel for panel in shown if panel != first), None)
        if others and (current is None or not self.is_single):
            self.second = others[(others.index(current) + 1) % len(others) if current else 0]
        self.is_single = False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_1:
            self.is_single = True
        elif event.key() == Qt.Key.Key_2:
            self._change_second()
        else:
            QApplication.sendEvent(self.pages.tab, event)
            return event.accept()  # the tab has passed on to the window any that it does not use
        self.draw_plots()
