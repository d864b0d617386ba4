"""What can be done with a panel: explain it, give it the screen, or export it as a slide."""

from functools import cache, partial

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer
from PySide6.QtWidgets import QWidget

from engine.runs.events import History
from explorer.app.exporting import Exporter
from explorer.app.projector import Projector, canvas_of
from explorer.draw.export import Animation, Drawing, panels_of
from explorer.draw.painter import Panel
from explorer.draw.slide import SCREEN, Shown, Slide, main_panel
from explorer.lessons.lesson import folder_name
from explorer.state.run_list import RunList
from explorer.ui.canvas import Canvas, VisiblePanel
from explorer.ui.help import HelpNote
from explorer.views.tab import TraceTab
from explorer.workspace.curve import LEARNING_PANEL, WIDTH_ON_A_SLIDE, Curves, LearningScene
from explorer.workspace.header import Header
from explorer.workspace.pages import Pages


class Presenter(QObject):
    def __init__(
        self, window: QWidget, header: Header, runs: RunList, pages: Pages, exporter: Exporter
    ) -> None:
        super().__init__(window)
        self.window = window
        self.document = document = pages.document
        self.pages = pages
        self.exporter = exporter
        self.projector = Projector(window, header, pages)
        self._state_before = Qt.WindowState.WindowNoState
        self._preferred: Panel | None = None
        window.installEventFilter(self)
        document.help_wanted.connect(self.explain)
        pages.turned.connect(self._follow_tab)
        runs.changed.connect(self._redraw_plots_soon)
        document.appearance_changed.connect(self._redraw_plots_soon)

    @property
    def is_presenting(self) -> bool:
        return self.projector.isVisible()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.projector.setGeometry(self.window.rect())
        return False

    def _redraw_plots_soon(self) -> None:
        if self.is_presenting and canvas_of(self.pages.tab) is None:
            QTimer.singleShot(100, self, self.projector.draw_plots)  # once the tab has drawn them

    def _follow_tab(self) -> None:
        if self.is_presenting:
            self.projector.take(canvas_of(self.pages.tab), self.projector.panel)
            self.projector.setFocus()
            self._redraw_plots_soon()

    def prefer(self, name: str) -> None:
        """Present the panel of this name from here on, in any picture that has one."""
        self._preferred = self.projector.panel = Panel(name) if name else None

    def toggle(self) -> None:
        """Presents the panel under the mouse, or else the preferred or the main one."""
        if self.is_presenting:
            return self.leave()
        for canvas in self.window.findChildren(Canvas):
            if panel := canvas.panel_under_mouse():
                return self.present(VisiblePanel(panel, canvas))
        self.present(None)

    def present(self, shown: VisiblePanel | None, is_single: bool = False) -> None:
        self.projector.is_single = is_single
        self._state_before = self.window.windowState()
        self.projector.setGeometry(self.window.rect())
        self.projector.show()
        self.projector.raise_()
        if shown:
            self.projector.take(shown.canvas, shown.panel)
        else:
            self.projector.take(canvas_of(self.pages.tab), self._preferred)
        self.projector.tell_keys()
        self.projector.setFocus()
        self.window.showFullScreen()

    def leave(self) -> None:
        if self.is_presenting:
            self.projector.hide()
            self.projector.take(None, None)
            self.projector.second = None
            self.window.setWindowState(self._state_before)
        if canvas := canvas_of(self.pages.tab):
            canvas.focused_button = None
        self.pages.tab.setFocus()
        self.window.update()

    def explain(self, shown: VisiblePanel, corner: QPoint) -> None:
        actions = {}
        if self.drawing(shown):
            actions["Present (F11)"] = partial(self.present, shown, is_single=True)
            actions["Export…"] = partial(self._export, shown)
        HelpNote(self.window, shown.panel.help, actions).show_under(corner, self.document.scale)

    # Slides. Each is of one panel or, given None, of what is presented or F11 would present.

    def _slide(self, shown: VisiblePanel | None) -> tuple[Slide, Drawing | None] | None:
        """Return it with the tab's whole picture. A list or a form is no picture."""
        projector, tab = self.projector, self.pages.tab
        whole = tab.figure()
        if shown is None:
            first = projector.panel if self.is_presenting else self._preferred
            is_single = self.is_presenting and projector.is_single
            panels = projector.arrange(whole.scene if whole else None, first, is_single)
        elif shown.canvas and shown.canvas is not canvas_of(tab):
            panels = [Shown(shown.canvas.scene, shown.panel)]
        else:
            is_there = whole and shown.panel in panels_of(whole)
            panels = [Shown(whole.scene, shown.panel)] if whole and is_there else []
        if not panels:
            return None
        slide = (
            Slide(panels, tab.captions()) if shown else projector.slide_of(panels, tab.captions())
        )
        return slide, whole

    def drawing(self, shown: VisiblePanel | None) -> Drawing | None:
        found = self._slide(shown)
        return found[0].drawing(self.document.theme, self.document.hides_answers) if found else None

    def animation(self, shown: VisiblePanel | None) -> Animation | None:
        tab = self.pages.tab
        found, frames = self._slide(shown), tab.animation()
        if found is None or frames is None:
            return None
        slide, whole = found
        moving = {each.panel for each in slide.panels if whole and each.scene is whole.scene}
        if not moving:
            return None
        theme, hides_answers = self.document.theme, self.document.hides_answers
        caption_at = tab.step_captions()

        def frame_at(playhead: float) -> Drawing:
            scenes = dict.fromkeys(moving, frames.frame_at(playhead).scene)
            panels = [
                each._replace(scene=scenes.get(each.panel, each.scene)) for each in slide.panels
            ]
            captions = slide.captions._replace(step=caption_at(playhead))
            return Slide(panels, captions, slide.headline).drawing(theme, hides_answers)

        return frames._replace(frame_at=frame_at)

    def _export(self, shown: VisiblePanel | None) -> None:
        name = shown.panel.name if shown else "slide"
        self.exporter.ask_for_slide(
            name, partial(self.drawing, shown), partial(self.animation, shown)
        )

    def export_slide(self) -> None:
        if self.drawing(None) is None:
            return self.document.status_message.emit("There is no picture to export.")
        self._export(None)

    @property
    def can_replay(self) -> bool:
        tab = self.pages.tab
        if not isinstance(tab, TraceTab) or tab.trace is None:
            return False
        source = tab.trace.model.source
        return not source.is_bundled and len(source.checkpoints()) > 1

    def export_replay(self) -> None:
        """Export the presented or the main panel at each checkpoint, beside the run's curves."""
        tab = self.pages.tab
        if not (self.can_replay and isinstance(tab, TraceTab) and tab.trace):
            return self.document.status_message.emit("First open a model that you trained.")
        model, replay = tab.trace.model, tab.replay()
        steps, run = model.source.checkpoints(), model.source.training_run
        assert run
        wanted = self.projector.panel if self.is_presenting else None
        theme, hides_answers = self.document.theme, self.document.hides_answers

        @cache
        def curves() -> Curves:
            history = History(run.events_file)
            history.refresh()
            return Curves.of(model, history)

        def frame_at(playhead: float) -> Drawing:
            step = steps[int(playhead)]
            scene, captions = replay(step)
            panels = panels_of(Drawing(scene, SCREEN, theme))
            shown = [Shown(scene, wanted if wanted in panels else main_panel(panels))]
            if len(curves().scores):  # a lesson's run has none
                shown.append(Shown(LearningScene(curves(), step), LEARNING_PANEL, WIDTH_ON_A_SLIDE))
            return Slide(shown, captions).drawing(theme, hides_answers)

        animation = Animation(frame_at, len(steps) - 1, glides=False)
        self.exporter.ask_for_replay(folder_name(model.name), animation)
