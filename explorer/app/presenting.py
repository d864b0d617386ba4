"""What can be done with one panel: explain it, give it the whole screen, or export it."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget

from explorer.app.exporting import Exporter
from explorer.draw import single_panel
from explorer.draw.export import Drawing, panels_of
from explorer.draw.painter import CENTRE, Hotspot, Painter, Panel, Scene, message
from explorer.state.run_list import RunList
from explorer.ui.canvas import Canvas, VisiblePanel
from explorer.ui.help import HelpNote
from explorer.ui.tab import Tab
from explorer.views.tab import TraceTab
from explorer.workspace.pages import Pages
from explorer.workspace.verdict import VERDICT_PANEL

_MARGIN = 8
_LONGEST_HEADLINE = 360  # characters
_KEYS = "Tab: another panel    PageDown, PageUp: step    Esc: leave"
_KEYS_SHOWN_FOR = 4000  # milliseconds


def _canvas_of(tab: Tab) -> Canvas | None:
    return tab.canvas if isinstance(tab, TraceTab) else None


def _paint_keys(painter: Painter, area: QRectF) -> None:
    pill = QRectF(0, 0, painter.width_of(_KEYS, 11) + 24, 22)
    pill.moveCenter(QPointF(area.center().x(), area.bottom() - 17))
    painter.box(pill, painter.theme.solid, radius=11)
    painter.text(pill, _KEYS, painter.theme.card, 11, CENTRE)


class PresentationCanvas(Canvas):
    """Shows one panel over the whole window. The tab works on beneath, and still gets the keys."""

    def __init__(self, window: QWidget, verdict: Canvas, pages: Pages) -> None:
        super().__init__(pages.document, "Presented panel", self._paint)
        self.setParent(window)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.shows_help = False
        self.pages = pages
        self.verdict = verdict
        self.headline = ""
        self.source: Canvas | None = None  # that has the panel; None for a tab's plots
        self.panel: Panel | None = None  # None for the main one
        self._plots: Scene = message("")
        self._keys_timer = QTimer(self, singleShot=True, interval=_KEYS_SHOWN_FOR)
        self._keys_timer.timeout.connect(self.update)
        self.pointed.connect(self._pass_on_pointing)
        self.clicked.connect(self._pass_on_click)
        self.hide()

    @property
    def scale(self) -> float:
        return min(
            self.width() / single_panel.SIZE.width(), self.height() / single_panel.SIZE.height()
        )

    def take(self, source: Canvas | None, panel: Panel | None) -> None:
        if self.source:
            self.source.updated.disconnect(self.update)
        self.source = source
        self.panel = panel
        if source:
            self.camera = source.camera
            source.updated.connect(self.update)
        self.draw_plots()

    def tell_keys(self) -> None:
        self._keys_timer.start()

    def draw_plots(self) -> None:
        """Draw the tab's plots into an image. They are widgets, so `_paint` cannot lay them out."""
        figure = self.pages.tab.figure() if self.source is None and self.isVisible() else None
        self._plots = message("There is nothing to show yet.")
        if figure:
            scene = single_panel.alone(
                figure.scene, self._panel_among(panels_of(figure)), self.headline
            )
            image = Drawing(scene, single_panel.SIZE, figure.theme).image(zoom=3)

            def paint(painter: Painter, area: QRectF) -> None:
                painter.qt.setRenderHint(painter.qt.RenderHint.SmoothPixmapTransform)
                place = QRectF(QPoint(), single_panel.SIZE)
                place.moveCenter(area.center())
                painter.qt.drawImage(place, image)

            self._plots = paint
        self.update()

    def _panels_in(self, source: Canvas | None) -> list[Panel]:
        if source:
            return panels_of(Drawing(source.scene, single_panel.SIZE * 2, self.document.theme))
        figure = self.pages.tab.figure()
        return panels_of(figure) if figure else []

    def _panel_among(self, panels: list[Panel]) -> Panel:
        return self.panel if self.panel in panels else single_panel.main_panel(panels)

    def _paint(self, painter: Painter, area: QRectF) -> None:
        painter.box(area.adjusted(-1, -1, 1, 1), painter.theme.page, radius=0)
        inside = area.adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        if self.source is None:
            self._plots(painter, area)
        elif panels := self._panels_in(self.source):
            above, below = self.pages.tab.captions()
            headline = self.headline
            if len(headline) > _LONGEST_HEADLINE:
                headline = f"{headline[:_LONGEST_HEADLINE]}…"
            above = f"{headline}\n{above}".strip()
            single_panel.alone(self.source.scene, self._panel_among(panels), above, below)(
                painter, inside
            )
        else:  # a message
            self.source.scene(painter, inside)
        if self._keys_timer.isActive():
            _paint_keys(painter, area)

    def _pass_on_pointing(self, hotspot: Hotspot | None) -> None:
        if self.source:
            self.source.pointed.emit(hotspot)

    def _pass_on_click(self, hotspot: Hotspot | None) -> None:
        if self.source:
            self.source.clicked.emit(hotspot)

    def focusNextPrevChild(self, is_next: bool) -> bool:
        """Tab and Shift+Tab go through the panels, as there is nothing else to go to."""
        of_tab = _canvas_of(self.pages.tab)
        choices = [VisiblePanel(panel, of_tab) for panel in self._panels_in(of_tab)]
        choices.append(VisiblePanel(VERDICT_PANEL, self.verdict))
        panels = self._panels_in(self.source)
        current = VisiblePanel(self._panel_among(panels), self.source) if panels else None
        index = 0
        if current in choices:
            direction = 1 if is_next else -1
            index = choices.index(current) + direction
        panel, canvas = choices[index % len(choices)]
        self.take(canvas, panel)
        return True

    def keyPressEvent(self, event: QKeyEvent) -> None:
        QApplication.sendEvent(self.pages.tab, event)
        event.accept()  # the tab has passed on to the window any that it does not use


class Presenter(QObject):
    def __init__(
        self, window: QWidget, verdict: Canvas, runs: RunList, pages: Pages, exporter: Exporter
    ) -> None:
        super().__init__(window)
        self.window = window
        self.document = document = pages.document
        self.pages = pages
        self.exporter = exporter
        self.stage = PresentationCanvas(window, verdict, pages)
        self._state_before = Qt.WindowState.WindowNoState
        self._preferred: Panel | None = None
        window.installEventFilter(self)
        document.help_wanted.connect(self.explain)
        pages.turned.connect(self._follow_tab)
        runs.changed.connect(self._redraw_plots_soon)
        document.appearance_changed.connect(self._redraw_plots_soon)

    @property
    def is_presenting(self) -> bool:
        return self.stage.isVisible()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.stage.setGeometry(self.window.rect())
        return False

    def _redraw_plots_soon(self) -> None:
        if self.is_presenting and self.stage.source is None:
            QTimer.singleShot(100, self, self.stage.draw_plots)  # once the tab has drawn them

    def _follow_tab(self) -> None:
        if self.is_presenting:
            self.stage.take(_canvas_of(self.pages.tab), self.stage.panel)
            self.stage.setFocus()
            self._redraw_plots_soon()

    def prefer(self, name: str) -> None:
        """Present the panel of this name from here on, in any picture that has one."""
        self._preferred = self.stage.panel = Panel(name) if name else None

    def toggle(self) -> None:
        """Presents the panel under the mouse, or else the preferred or the main one."""
        if self.is_presenting:
            return self.leave()
        for canvas in self.window.findChildren(Canvas):
            if panel := canvas.panel_under_mouse():
                return self.present(VisiblePanel(panel, canvas))
        self.present(None)

    def present(self, shown: VisiblePanel | None) -> None:
        self._state_before = self.window.windowState()
        self.stage.setGeometry(self.window.rect())
        self.stage.show()
        self.stage.raise_()
        if shown:
            self.stage.take(shown.canvas, shown.panel)
        else:
            self.stage.take(_canvas_of(self.pages.tab), self._preferred)
        self.stage.tell_keys()
        self.stage.setFocus()
        self.window.showFullScreen()

    def leave(self) -> None:
        if self.is_presenting:
            self.stage.hide()
            self.stage.take(None, None)
            self.window.setWindowState(self._state_before)
        self.pages.tab.setFocus()

    def explain(self, shown: VisiblePanel, corner: QPoint) -> None:
        actions = {}
        if self.drawing(shown):
            actions["Present (F11)"] = partial(self.present, shown)
            actions["Export…"] = partial(self._export, shown)
        HelpNote(self.window, shown.panel.help, actions).show_under(corner, self.document.scale)

    def drawing(self, shown: VisiblePanel) -> Drawing | None:
        """The panel alone, with its captions. A list or a form is no picture."""
        tab = self.pages.tab
        if shown.canvas and shown.canvas is not _canvas_of(self.pages.tab):
            theme, hides = self.document.theme, self.document.hides_answers
            whole: Drawing | None = Drawing(shown.canvas.scene, single_panel.SIZE, theme, hides)
        else:
            whole = tab.figure()
        if whole is None or shown.panel not in panels_of(whole):
            return None
        scene = single_panel.alone(whole.scene, shown.panel, *tab.captions())
        return whole._replace(scene=scene, size=single_panel.SIZE * 1.25)

    def _export(self, shown: VisiblePanel) -> None:
        self.exporter.ask_for_panel(shown.panel.name, partial(self.drawing, shown))
