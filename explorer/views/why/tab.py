"""The Why tab."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from engine.analysis.ablation import HeadRanking, rank_heads
from engine.analysis.patching import substitutes, words_of
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.tasks.base import Question
from explorer.state.document import Document, Head
from explorer.state.jobs import Job
from explorer.state.stored import SavedState
from explorer.ui import dialogs
from explorer.ui.controls import STRETCH, ButtonGroup, button, combo, label, row
from explorer.ui.progress import ThreadProgress
from explorer.views.base import View
from explorer.views.tab import TraceTab
from explorer.views.why import WhyOptions
from explorer.views.why.pair import PairPicture

_SAMPLE_OF_A_FILE = 1000
_THIS_INPUT = 0  # the buttons of `scope`
_A_DATA_SET = 1
_SCOPE_TIPS = {
    "This input": "Switch each head off, and see how this one answer moves",
    "A data set": "Switch each head off, and see how the accuracy on many examples moves",
}
_HEADS_TIPS = {
    "Patched": "Give each head in turn its result from the changed sentence",
    "Off": "Switch each head off in turn",
}


class HeadRanker(QWidget):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self._trace: Trace | None = None
        self._found: HeadRanking | None = None
        self._job = Job(self)

        self.progress = ThreadProgress("Heads that have been tried")
        self.cancel = button("Cancel", "Stop ranking the heads", self._stop)
        self.scope = ButtonGroup("Rank the heads on", list(_SCOPE_TIPS), tips=_SCOPE_TIPS)
        tip = "Rank the heads on a labelled file of your own"
        self.file = button("File…", tip, self._choose_file)
        self.setLayout(
            row(self.progress, self.cancel, label("  Test heads on"), self.scope, self.file)
        )
        self._hide_progress()

        self.scope.chosen.connect(self._choose_scope)

    @property
    def ranking(self) -> HeadRanking | None:
        """The ranking over data, if that is chosen and ready."""
        return self._found if self.scope.index == _A_DATA_SET else None

    def follow(self, trace: Trace) -> None:
        """A ranking over data holds for any input, but for only one model and its edits."""
        old = self._trace
        if not (old and trace.model is old.model and trace.edits == old.edits):
            self._found = None
            self._stop()
        self._trace = trace

    def _choose_scope(self, index: int) -> None:
        if index == _THIS_INPUT:
            self._stop()
        elif self._found is None and not self._job.busy:
            self._start(None)
        self.changed.emit()

    def _choose_file(self) -> None:
        dialogs.choose_path(self, "Data file", self._start)

    def _start(self, file: Path | None) -> None:
        if self._trace is None:
            return
        self._found = None
        note_progress = self.progress.start()
        self.cancel.show()

        sample = _SAMPLE_OF_A_FILE if file else None
        trace = self._trace
        work = partial(
            rank_heads, trace.model, file, sample=sample, edits=trace.edits, progress=note_progress
        )
        self._job.start(work, self._receive, self._refuse)
        self.scope.show_choice(_A_DATA_SET)
        self.changed.emit()

    def _receive(self, ranking: HeadRanking) -> None:
        self._found = ranking
        self._hide_progress()
        self.document.status_message.emit(
            "  ".join([f"Ranked on {ranking.tested_on}.", *ranking.notes])
        )
        self.changed.emit()

    def _refuse(self, reason: str) -> None:
        self._stop()
        self.document.error_message.emit(f"The heads were not ranked: {reason}")

    def _stop(self) -> None:
        self._job.cancel()
        self.scope.show_choice(_THIS_INPUT)
        self._hide_progress()

    def _hide_progress(self) -> None:
        self.progress.stop()
        self.cancel.hide()


class _Chosen(NamedTuple):
    """A change that the person picked. It holds for one input."""

    question: Question
    word: tuple[int, int]
    becomes: str | None


class WhyTab(TraceTab):
    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self._chosen: _Chosen | None = None
        self._words: list[tuple[int, int]] = []  # (side, number) of each entry in the `word` box
        self._substitutes: list[str] = []

        self.load = button("Load the rewrite", "Put the rewritten input in the fields", self._load)
        self.word = combo("The word to change; a click on it in the picture does the same")
        self.word.setMinimumContentsLength(16)
        self.becomes = combo("What it is changed to")
        self.becomes.setMinimumContentsLength(7)
        self.becomes.setInsertPolicy(self.becomes.InsertPolicy.NoInsert)
        self.ranker = HeadRanker(document)
        self.heads = ButtonGroup("Rank each head", list(_HEADS_TIPS), tips=_HEADS_TIPS)
        self.heads.hide()
        change = label("  Change"), self.word, label("to"), self.becomes
        self.rows.insertLayout(0, row(self.load, *change, STRETCH, self.ranker, self.heads))

        self.word.activated.connect(lambda index: self._choose(self._words[index]))
        self.becomes.activated.connect(
            lambda index: self._choose_substitute(self._substitutes[index])
        )
        self.ranker.changed.connect(self._show_ranking)
        self.heads.chosen.connect(lambda _: self.refresh())

    def options(self, model: Model) -> WhyOptions:
        options = WhyOptions(heads="off" if self.heads.index else "patched")
        if self._chosen and self._chosen.question == self.document.question_for(model):
            return structs.replace(options, word=self._chosen.word, becomes=self._chosen.becomes)
        return options

    def restore(self, saved: SavedState) -> None:
        self._chosen = None
        self.heads.show_choice(0)

    def _choose(self, word: tuple[int, int], becomes: str | None = None) -> None:
        assert self.trace
        self._chosen = _Chosen(self.trace.question, word, becomes)
        self.refresh()

    def _choose_substitute(self, becomes: str) -> None:
        if self.word.currentIndex() >= 0:
            self._choose(self._words[self.word.currentIndex()], becomes)

    def _choose_typed_substitute(self) -> None:
        if self.becomes.findText(self.becomes.currentText()) < 0:  # else it is `activated`
            self._choose_substitute(self.becomes.currentText())

    def _refuse(self, reason: str) -> None:
        """A change that cannot be made leaves the rest of the picture."""
        model = self.document.model_for(self.suits)
        if model is None or self.options(model).word is None:
            return super()._refuse(reason)
        self._chosen = None
        self.refresh()
        self.document.error_message.emit(f"Not changed: {reason}.")

    def picture_changed(self, is_new_input: bool) -> None:
        picture = self.picture
        is_pair = isinstance(picture, PairPicture)
        self.load.setVisible(not is_pair)
        self.heads.setVisible(is_pair and picture.found.patching is not None)
        if is_pair:
            self.ranker.setVisible(bool(picture.heads))
        else:
            self.load.setEnabled(picture is not None and picture.mend is not None)
            is_of_one_model = picture is not None and len(picture.explanations) == 1
            self.ranker.setVisible(is_of_one_model and bool(picture.explanations[0].heads))
        if self.trace:
            self.ranker.follow(self.trace)
        self._show_ranking()
        if is_pair:
            self._show_change_in_pair(picture)
        else:
            self._show_change()

    def _show_change_in_pair(self, picture: PairPicture) -> None:
        found = picture.found
        self._words = [(0, number) for number in picture.changeable]
        self._substitutes = [found.patching.becomes] if found.patching else []
        for box in (self.word, self.becomes):
            box.clear()
            box.setEnabled(bool(self._words))
        spans = found.pair.word_spans
        for number in picture.changeable:
            self.word.addItem(f"{found.cuts[0].text[slice(*spans[number])]}   (word {number + 1})")
        changed = found.change.span if found.change else None
        shown = [spans[number] for number in picture.changeable]
        self.word.setPlaceholderText("A's words to B's" if changed else "")
        self.word.setCurrentIndex(shown.index(changed) if changed in shown else -1)
        self.becomes.addItems(self._substitutes)
        self._allow_typing(True)

    def _show_ranking(self) -> None:
        if self.picture is not None:
            self.picture.ranking = None if self.ranker.isHidden() else self.ranker.ranking
            self.canvas.update()

    def _show_change(self) -> None:
        """Fill the two boxes: the words that can be changed, and what the chosen one can become."""
        has_change = self.picture is not None and bool(self.picture.flows)
        for box in (self.word, self.becomes):
            box.clear()
            box.setEnabled(has_change)
        if self.trace is None or not has_change:
            return
        model = self.trace.model
        question = self.trace.question
        task = model.task
        side, word, becomes = self.picture.flows[0].flow.outcome.change

        def shown(word: str) -> str:
            return question.in_typed_names(task.notation.symbol(word))

        self._words = []
        for each_side, field in enumerate(model.reader.fields[: len(question.sides)]):
            words = words_of(question, each_side)
            syntax = self.trace.sides[each_side].syntax
            where = f"rewritten {field}" if syntax and syntax.is_formula else field
            for number, text in enumerate(words):
                if self._can_change(text):
                    self._words.append((each_side, number))
                    which = f"no. {words[: number + 1].count(text)} " * (words.count(text) > 1)
                    self.word.addItem(f"{shown(text)}   ({which}in {where})")
        self.word.setCurrentIndex(self._words.index((side, word)))

        offered = substitutes(model, question, words_of(question, side)[word])
        self._substitutes = offered if becomes in offered else [becomes, *offered]
        self.becomes.addItems([shown(each) for each in self._substitutes])
        self.becomes.setCurrentIndex(self._substitutes.index(becomes))
        self._allow_typing(task.meaning is None)

    def _can_change(self, word: str) -> bool:
        assert self.trace
        model = self.trace.model
        meaning = model.task.meaning
        return meaning is None or bool(meaning.substitutes(word, model.config.words))

    def _allow_typing(self, is_allowed: bool) -> None:
        """Let any word be typed, or not. A task without exact meanings allows any."""
        if is_allowed == self.becomes.isEditable():
            return
        self.becomes.setEditable(is_allowed)
        if field := self.becomes.lineEdit():
            self.becomes.setCompleter(None)  # type: ignore[arg-type]
            field.returnPressed.connect(self._choose_typed_substitute)

    def _load(self) -> None:
        if not self.is_up_to_date:
            return
        mend = self.picture.mend
        self.document.say_with_answer(
            f"“{mend.was}” is now written “{mend.becomes}”: the same meaning."
        )
        self.document.load(mend.question.texts)

    def act(self, name: str, *arguments: Any) -> None:
        if self.trace is None:
            return
        if name == "word" and arguments in self._words:
            self._choose(arguments)
        elif name == "head":
            self.document.head_wanted.emit(Head(self.trace.model, *arguments))


TAB = WhyTab
