"""The Results tab's page for a language model: its accuracy on minimal pairs, and its failures."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QShowEvent
from PySide6.QtWidgets import (
    QFrame,
    QHeaderView,
    QScrollArea,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from engine.data.pairs import BadRows
from engine.data.syntaxgym import Judgement
from engine.errors import as_sentence, counted
from engine.inference.edits import Edits, summary
from engine.inference.language import Method
from engine.inference.minimal_pairs import PairResults, evaluate_pairs
from engine.inference.model import Model
from engine.pretrained.prefix_tree import shared_length
from engine.runs.measures import Score
from explorer.draw.export import Drawing, Rows
from explorer.draw.layout import cut
from explorer.draw.painter import CENTRE, RIGHT, Hotspot, Painter, Panel, message, signed
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.ui import dialogs
from explorer.ui.canvas import Canvas, as_plain
from explorer.ui.controls import (
    STRETCH,
    ElidedLabel,
    button,
    card,
    check_box,
    column,
    combo,
    label,
    row,
)
from explorer.ui.help import heading
from explorer.ui.progress import ThreadProgress

SUITES_PANEL = Panel(
    "suites",
    "The share of each suite's items that the model gets right, with a 95% interval. A pair is "
    "right if the good sentence is the likelier one, and a SyntaxGym item if its prediction "
    "holds. Click a suite for its failures.",
    tells_answer=True,
)
FAILURES_PANEL = Panel(
    "failures",
    "The items that the model gets wrong, the worst first, with the margin in bits. Click one to "
    "open it on the Why tab.",
)
_ROW = 26
_AROUND_ROWS = 110  # the height of the card's title, its axis and its remark
_MAX_GROUPS = 200  # a column with more values than this names rows, and not groups
_MAX_LISTED = 200


def _from_difference(failure: Judgement, fits: Callable[[str], bool]) -> str:
    """Write the two sentences on two lines, without the words that would hide the difference.

    As much of their beginning is kept as `fits`, since it often holds the subject.
    """
    good, bad = failure.good.split(), failure.bad.split()
    shared = shared_length(good, bad)
    first = max(0, shared - 1)
    while first and all(fits(" ".join(words[first - 1 : shared + 1])) for words in (good, bad)):
        first -= 1
    opening = "… " if first else ""
    return "\n".join(opening + " ".join(words[first:])[:300] for words in (good, bad))


@dataclass
class SuitesScene:
    results: PairResults
    groups: dict[str, Score]
    subject: str
    chosen: str | None = None

    @property
    def height(self) -> int:
        return _AROUND_ROWS + _ROW * (len(self.groups) + 1)

    def __call__(self, painter: Painter, area: QRectF) -> None:
        painter.panel(SUITES_PANEL, area, self._paint)

    def _paint(self, painter: Painter, card: QRectF) -> None:
        theme = painter.theme
        area = painter.card(card, "Accuracy", f"{self.subject} on {self.results.tested_on}")
        painter.paragraph(area, f"Method: {self.results.method}.", theme.muted, 11, gap=6)
        longest = max(painter.width_of(name, 12) for name in self.groups)
        names = min(max(longest, 60) + 14, area.width() * 0.45)
        axis = cut(area, 16, 2).adjusted(names, 0, -122, 0)
        bottom = area.top() + _ROW * (len(self.groups) + 1)
        rows: list[tuple[str | None, Score]] = [(None, self.results.overall), *self.groups.items()]
        for share in (0, 0.5, 1):
            x = axis.left() + share * axis.width()
            painter.caption(QRectF(x - 25, axis.top(), 50, 16), f"{share:.0%}", CENTRE)
            painter.pen(theme.faint, dashed=share == 0.5)
            painter.qt.drawLine(QLineF(x, axis.bottom(), x, bottom))
        for name, score in rows:
            self._row(painter, cut(area, _ROW), axis, name, score)

    def _row(
        self, painter: Painter, band: QRectF, axis: QRectF, name: str | None, score: Score
    ) -> None:
        theme = painter.theme
        if name == self.chosen and painter.on_screen:
            painter.box(band.adjusted(-6, 1, 6, -1), theme.blue_wash, radius=5)
        text = band.adjusted(0, 0, axis.left() - band.right() - 10, 0)
        painter.text(text, name or "All", size=12, bold=name is None)
        low, high = score.interval
        left, middle, right = (axis.left() + axis.width() * x for x in (low, score.accuracy, high))
        y = band.center().y()
        painter.pen(theme.blue, 2)
        painter.qt.drawLine(QLineF(left, y, right, y))
        painter.qt.setBrush(QColor(theme.blue))
        painter.qt.drawEllipse(QPointF(middle, y), 4, 4)
        figure = band.adjusted(0, 0, -62, 0)
        painter.text(figure, f"{score.accuracy:.1%}", size=12, align=RIGHT, bold=name is None)
        painter.caption(band, f"of {score.n:,}", RIGHT)
        tip = f"{name or 'All'}: {score.accuracy:.1%}; 95% interval {low:.1%} to {high:.1%}"
        painter.add_hotspot(band, Hotspot(tip=tip, action=("group", name)))


class PairsPage(QWidget):
    """It tests the chosen language model whenever it is on show, at first on the bundled pairs."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.results: PairResults | None = None
        self.scene: SuitesScene | None = None
        self.job = Job(self)
        self._data: Path | None = None
        self._skips_bad_rows = False
        self._tested: tuple[Model, Edits] | None = None  # or being tested
        self._why_empty = ""
        self._columns: list[str | None] = [None]  # of the entries of `group`
        self._listed: list[Judgement] = []

        tip = "A few dozen model-written pairs that come with Treelens"
        self.examples = button("Bundled pairs", tip, lambda: self.test(None))
        tip = "A file of BLiMP or SyntaxGym, or a table with the columns good and bad"
        self.file = button("File…", tip, lambda: self._choose(folder=False))
        self.folder = button("Folder…", "A folder of such files", lambda: self._choose(folder=True))
        tip = "Put the model's start token first. SyntaxGym's published figures are without it"
        self.start_token = check_box("Start token", tip, True)
        self.group = combo("Group by")
        self.group.setMinimumContentsLength(12)
        self.progress = ThreadProgress("Sentences that have been scored")
        self.cancel = button("Cancel", "Stop the test", lambda: self._refuse("it was cancelled"))
        self.controls = QWidget()  # the tab puts them beside its own
        self.canvas = Canvas(document, "Accuracy by suite", self._paint)
        self.failures = QTreeWidget()
        self.about_failures = ElidedLabel()
        self.notes = ElidedLabel()
        self._lay_out()
        self._hide_progress()

        self.start_token.toggled.connect(lambda _: self._start())
        self.group.activated.connect(lambda _: self._show_groups())
        self.canvas.clicked.connect(self._pick_group)
        self.failures.header().sectionResized.connect(lambda *_: self._write_failures())
        self.failures.itemClicked.connect(self._open)
        self.failures.itemActivated.connect(self._open)
        document.inputs_changed.connect(self._follow_model)
        document.appearance_changed.connect(self._size_canvas)

    def _lay_out(self) -> None:
        self.failures.setRootIsDecorated(False)
        self.failures.setAccessibleName("Failures")
        self.failures.setHeaderLabels(["The good sentence, above the bad one", "Margin"])
        header = self.failures.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFrameShape(QFrame.Shape.NoFrame)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroller.setWidget(self.canvas)
        self.controls.setLayout(row(
            label("Test on"), self.examples, self.file, self.folder, self.start_token,
            label("  Group by"), self.group, self.progress, self.cancel, STRETCH,
        ))  # fmt: skip
        top = heading(self.document, FAILURES_PANEL, (self.about_failures, 1))
        failures = card(column(top, self.failures, spacing=2))
        body = row((scroller, 6), (failures, 5), spacing=10)
        self.setLayout(column((body, 1), self.notes, spacing=8))
        self.setFocusProxy(self.failures)

    @property
    def model(self) -> Model | None:
        return self.document.model_for(lambda model: model.is_language_model)

    def showEvent(self, event: QShowEvent) -> None:
        self._follow_model()

    def _follow_model(self) -> None:
        model = self.model
        if (
            self.isVisible()
            and model
            and self._tested != (model, self.document.lasting_edits_of(model))
        ):
            self._start()

    def _choose(self, folder: bool) -> None:
        dialogs.choose_path(self, "Minimal pairs", self.test, folder=folder)

    def test(self, data: Path | None, skip_bad_rows: bool = False) -> None:
        """Test the model on a file or a folder, or on the bundled pairs."""
        self._data, self._skips_bad_rows = data, skip_bad_rows
        self._start()

    def _start(self) -> None:
        model = self.model
        if model is None:
            return
        edits = self.document.lasting_edits_of(model)
        self._tested = model, edits
        is_causal = model.is_causal_language_model
        self.start_token.setVisible(is_causal)
        method = Method(self.start_token.isChecked() or not is_causal)
        data, skips = self._data, self._skips_bad_rows
        note_progress = self.progress.start()
        self.cancel.show()

        def work() -> PairResults | BadRows:
            try:
                return evaluate_pairs(
                    model, data, method, edits=edits, skip_bad_rows=skips, progress=note_progress
                )
            except BadRows as error:
                return error

        self._show(None, "Scoring…")
        self.job.start(work, self._receive, self._refuse)

    def _receive(self, found: PairResults | BadRows) -> None:
        self._hide_progress()
        if isinstance(found, PairResults):
            return self._show(found)
        self._refuse(found.cause)
        text = f"{found.cause}.\n\nThe data has {counted(found.count, 'bad row')}."
        dialogs.ask(self, text, {"Leave them out": lambda: self.test(self._data, True)})

    def _refuse(self, reason: str) -> None:
        self.job.cancel()
        self._hide_progress()
        self._show(None, as_sentence(f"not tested: {reason}"))

    def _hide_progress(self) -> None:
        self.progress.stop()
        self.cancel.hide()

    def _show(self, results: PairResults | None, why_empty: str = "") -> None:
        self.results, self._why_empty = results, why_empty
        self._columns = [None]
        if results:
            self._columns += [name for name in results.data.columns if name.lower() != "suite"]
        self.group.clear()
        self.group.addItems([name or "suite" for name in self._columns])
        self.group.setEnabled(len(self._columns) > 1)
        self.notes.say("  ".join(results.notes) if results else "")
        self.notes.setVisible(bool(self.notes.full_text))
        self._show_groups()

    @property
    def _column(self) -> str | None:
        return self._columns[self.group.currentIndex()]

    def _show_groups(self) -> None:
        self.scene = None
        if self.results and self._tested:
            model, edits = self._tested
            groups = self.results.grouped(self._column)
            subject = f"{model.name}, with {summary(edits)}," if edits else model.name
            if len(groups) <= _MAX_GROUPS:
                self.scene = SuitesScene(self.results, groups, subject)
            self._why_empty = f"That makes {len(groups):,} groups; at most {_MAX_GROUPS} are drawn."
        self._size_canvas()
        self._list_failures(None)

    def _size_canvas(self) -> None:
        self.canvas.setMinimumHeight(
            round(self.scene.height * self.document.scale) if self.scene else 0
        )

    def _pick_group(self, hotspot: Hotspot | None) -> None:
        if hotspot and hotspot.action[:1] == ("group",):
            self._list_failures(hotspot.action[1])

    def _list_failures(self, group: str | None) -> None:
        failed = []
        if self.results:
            pairs = zip(self.results.groups(self._column), self.results.judgements, strict=True)
            failed = [each for name, each in pairs if not each.is_right and group in (None, name)]
        self._listed = heapq.nsmallest(_MAX_LISTED, failed, key=lambda each: each.margin)
        self.failures.clear()
        for each in self._listed:
            item = QTreeWidgetItem(["", signed(each.margin, "+.2f")])
            item.setToolTip(0, as_plain(f"{each.good[:500]}\n{each.bad[:500]}"))
            self.failures.addTopLevelItem(item)
        self._write_failures()
        about = f"{len(failed):,}" + (f" in {group}" if group else "")
        if len(failed) > _MAX_LISTED:
            about += f"; the worst {_MAX_LISTED} are listed"
        self.about_failures.say(about if self.results else "")
        if self.scene:
            self.scene.chosen = group
        self.canvas.update()

    def _write_failures(self) -> None:
        """Write the listed pairs to suit the width of their column."""
        width_of = self.failures.fontMetrics().horizontalAdvance
        room = self.failures.columnWidth(0) - width_of("… … ")
        for number, failure in enumerate(self._listed):
            if item := self.failures.topLevelItem(number):
                item.setText(0, _from_difference(failure, lambda text: width_of(text) <= room))

    def _open(self, item: QTreeWidgetItem) -> None:
        failure = self._listed[self.failures.indexOfTopLevelItem(item)]
        if self._tested:
            self.document.choose(self._tested[0])
        if self.start_token.isVisible() and not self.start_token.isChecked():
            self.document.say_with_answer("Why scores with the start token, so margins may differ.")
        self.document.load((failure.good, failure.bad))
        self.document.why_wanted.emit()

    def _paint(self, painter: Painter, area: QRectF) -> None:
        if self.scene:
            self.scene(painter, area)
        else:
            painter.panel(
                Panel(SUITES_PANEL.name, SUITES_PANEL.help), area, message(self._why_empty)
            )

    def figure(self) -> Drawing | None:
        if self.scene is None:
            return None
        size = QSize(900, self.scene.height + 20)
        return Drawing(self.scene, size, self.document.theme, self.document.hides_answers)

    def table(self) -> Rows | None:
        if self.results is None:
            return None
        groups = [*self.results.grouped(self._column).items(), ("all", self.results.overall)]
        method = self.results.method
        rows = [[name, each.n, each.accuracy, *each.interval, method] for name, each in groups]
        return [[self._column or "suite", "n", "accuracy", "low", "high", "method"], *rows]
