"""The two lists of models: the one to show, and the one to stand beside it."""

from collections.abc import Iterable
from functools import partial

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QStandardItemModel
from PySide6.QtWidgets import (
    QComboBox,
    QMenu,
    QPushButton,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionComboBox,
    QStyleOptionViewItem,
    QStylePainter,
    QWidgetAction,
)

from engine.inference.model import Model
from explorer.state.document import OTHER_SIDE, Beside, Document
from explorer.state.titles import grouped, short_name, title_of
from explorer.ui.canvas import as_plain
from explorer.ui.controls import label, set_style_property
from explorer.ui.tab import Tab
from explorer.views.tab import TraceTab

_TITLE = Qt.ItemDataRole.UserRole  # of an entry, whose own text is the model's name
_INDENT = 16
_LONGEST_NAME = 300  # pixels


def _flagged(name: str, model: Model) -> str:
    return f"{name} (untrained)" if model.step == 0 else name


class _EntryPainter(QStyledItemDelegate):
    """Paints a model's title with its name at the right, or else a group's heading."""

    def __init__(self, box: "ModelBox") -> None:
        super().__init__(box)
        self.document = box.document

    def sizeHint(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> QSize:
        metrics = option.fontMetrics
        name = min(metrics.horizontalAdvance(index.data()), _LONGEST_NAME)
        title = metrics.horizontalAdvance(index.data(_TITLE) or "")
        return QSize(title + name + 3 * _INDENT, metrics.height() + 8)

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        theme, metrics, title = self.document.theme, option.fontMetrics, index.data(_TITLE)
        is_current = option.state & QStyle.StateFlag.State_Selected
        painter.fillRect(option.rect, QColor(theme.blue_wash if is_current else theme.card))
        middle = Qt.AlignmentFlag.AlignVCenter
        painter.setPen(QColor(theme.muted))
        if title is None:
            painter.drawText(option.rect.adjusted(6, 0, 0, 0), middle, index.data())
            return
        area = option.rect.adjusted(_INDENT, 0, -8, 0)
        room = area.width() - metrics.horizontalAdvance(title) - _INDENT
        name = metrics.elidedText(index.data(), Qt.TextElideMode.ElideMiddle, room)
        painter.drawText(area, middle | Qt.AlignmentFlag.AlignRight, name)
        painter.setPen(QColor(theme.text))
        painter.drawText(area, middle, title)


class ModelBox(QComboBox):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self._offered: list[Model] = []
        self._entries: list[Model | None] = []  # None for a heading
        self.setAccessibleName("Model")
        self.setToolTip("The model that this tab shows. Ctrl+] and Ctrl+[ go through them")
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(15)
        self.setMinimumWidth(90)
        self.setMaxVisibleItems(20)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setItemDelegate(_EntryPainter(self))
        self.activated.connect(self._adopt)

    @property
    def listed(self) -> list[Model]:
        return [model for model in self._entries if model]

    def show_models(self, models: Iterable[Model], current: Model | None) -> None:
        offered = list(models)
        if offered != self._offered:
            self._offered = offered
            self._fill()
        self.setEnabled(bool(offered))
        self.setCurrentIndex(self._entries.index(current) if current else -1)
        self.update()

    def _fill(self) -> None:
        self.clear()
        self._entries = []
        items = self.model()
        assert isinstance(items, QStandardItemModel)
        for heading, models in grouped(self._offered).items():
            self.addItem(heading)
            items.item(self.count() - 1).setEnabled(False)
            for model in models:
                self.addItem(_flagged(model.name, model), title_of(model))
                items.item(self.count() - 1).setToolTip(as_plain(model.description))
            self._entries += [None, *models]

    def _adopt(self, index: int) -> None:
        if model := self._entries[index]:
            self.document.adopt(model)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0))
        super().showPopup()

    def paintEvent(self, event: QPaintEvent) -> None:
        """Closed, it has room for only one of the model's two names."""
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        model = self._entries[self.currentIndex()] if self.currentIndex() >= 0 else None
        option.currentText = _flagged(short_name(model), model) if model else self.placeholderText()
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)


class BesideButton(QPushButton):
    def __init__(self, document: Document) -> None:
        super().__init__("Beside")
        self.document = document
        self._choices: list[Beside] = []
        self._chosen: Beside = None
        self._model: Model | None = None  # that the tab shows
        self.setToolTip("Show another model, or the other input, beside this picture")
        self.setProperty("role", "menu")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMenu(QMenu(self))
        self.menu().aboutToShow.connect(self._fill)

    def follow(self, tab: Tab) -> None:
        self._choices = tab.beside_choices() if isinstance(tab, TraceTab) else []
        self._chosen = tab.beside if isinstance(tab, TraceTab) else None
        self._model = self.document.model_for(tab.suits)
        self.setVisible(bool(self._choices))
        set_style_property(self, "on", bool(self._chosen))

    def _fill(self) -> None:
        menu = self.menu()
        menu.clear()
        self._add("Nothing", None)
        if OTHER_SIDE in self._choices:
            self._add("A beside B", OTHER_SIDE)
        others = [model for model in self.document.models if model.source in self._choices]
        for heading, models in grouped(others).items():
            menu.addSeparator()
            self._add_heading(heading)
            for model in models:  # Qt sets what follows a tab in a column of its own
                self._add(f"{title_of(model)}\t{_flagged(model.name, model)}", model.source)
        beside = next((model for model in others if model.source == self._chosen), None)
        if beside and self._model:
            menu.addSeparator()
            menu.addAction("Swap left and right", partial(self._swap, self._model, beside))

    def _add_heading(self, text: str) -> None:
        """A disabled item would be too faint to read."""
        item, heading = QWidgetAction(self.menu()), label(text)
        heading.setContentsMargins(8, 5, 0, 2)
        item.setDefaultWidget(heading)
        self.menu().addAction(item)

    def _add(self, text: str, choice: Beside) -> None:
        item = self.menu().addAction(text.replace("&", "&&"), partial(self._show, choice))
        item.setCheckable(True)
        item.setChecked(choice == self._chosen)

    def _show(self, choice: Beside) -> None:
        if self._model:  # it stays, whatever comes or goes beside it
            self.document.choose(self._model)
        self.document.show_beside(choice)

    def _swap(self, own: Model, other: Model) -> None:
        self.document.stay_with(own)
        self.document.choose(other if own is self.document.preferred else own)
