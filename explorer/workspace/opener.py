"""Opening whatever a person hands over, and saving a document."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from engine.errors import InputError, explain, quoted
from engine.inference.edits import ablated_heads, ablated_parts
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.loading import load_source, source_named
from engine.pretrained.hub import PREFIX, HubSource, holds_pretrained, is_hub_name
from engine.runs.folder import Run, runs_in
from engine.runs.model_source import ModelSource
from explorer.state import stored
from explorer.state.document import OTHER_SIDE, Beside, Document, Loaded
from explorer.state.models import bundled_model
from explorer.state.run_list import RunList, read_entry
from explorer.state.stored import SavedModel, SavedState
from explorer.ui import dialogs
from explorer.ui.opening import ask_for_code, choose_code, explore, open_code, with_code
from explorer.workspace.hub import CANCELLED, HubLoader
from explorer.workspace.pages import Pages

# For each model that had to be fetched or asked about, by name: the model, or why it is not open.
Outcomes = dict[str, Model | str]
_SUGGESTED_PRETRAINED = "google-bert/bert-base-uncased"

_NO_WEIGHTS = "A document does not hold your own models. To hand one out, write a lesson."


def _beside(saved: SavedState, folder: Path) -> Beside:
    if saved.both_sides:
        return OTHER_SIDE
    try:
        return source_named(saved.beside, folder) if saved.beside else None
    except InputError:  # it is among the document's models too, and is reported with those
        return None


class Opener:
    def __init__(self, document: Document, runs: RunList, pages: Pages) -> None:
        self.document = document
        self.runs = runs
        self.pages = pages
        self.open_lesson: Callable[[Path], None] | None = None
        self.report_missing: Callable[[list[str]], None] = self._tell_missing

    def open(self, path: Path) -> None:
        """Open a document, a lesson, a run or sweep, a Hugging Face model, code, or data."""
        if is_hub_name(path.as_posix()):
            return self.open_pretrained(path.as_posix())
        path = path.resolve()
        run = Run(path.parent if path.name == "config.json" else path)
        try:
            if path.suffix.lower() == stored.SUFFIX:
                self.restore(SavedState.load(path), path.parent)
            elif path.suffix.lower() == stored.LESSON_SUFFIX and self.open_lesson:
                self.open_lesson(path)
            elif path.suffix.lower() == ".py":
                choices = {"Execute it": lambda: self.open_code([path])}
                dialogs.ask(self.pages, f"Execute {path.name}, as code of your own?", choices)
            elif holds_pretrained(run.path):
                self.open_pretrained(f"{PREFIX}{run.path}")
            elif run.config_file.is_file():
                self.runs.elsewhere.append(run)
                explore(self.pages.tab, read_entry(run))
            elif runs_in(path):
                self.pages.show_tab("Results")
                self.pages.results.choose_runs(runs_in(path))
            else:
                self.pages.show_tab("Train")
                self.pages.train.preview_data(path)
        except (InputError, OSError) as error:
            dialogs.tell(self.pages, f"Could not open it: {explain(error)}")

    def choose_code(self) -> None:
        choose_code(self.pages.tab)

    def open_code(self, files: Sequence[Path], then: Callable[[], None] = lambda: None) -> None:
        open_code(self.pages.tab, files, then)

    def ask_for_pretrained(self) -> None:
        prompt = "A model's name on Hugging Face, or a folder that holds one:"
        dialogs.ask_text(self.pages, prompt, _SUGGESTED_PRETRAINED, self.open_pretrained)

    def open_pretrained(self, name: str) -> None:
        def opened(model: Model) -> None:
            self.document.adopt(model)
            self.document.picture_wanted.emit(model)

        def failed(reason: str) -> None:
            if reason != CANCELLED:
                dialogs.tell(self.pages, f"Could not open it: {reason}")

        try:
            source = HubSource.named(name if is_hub_name(name) else PREFIX + name)
        except InputError as error:
            return failed(str(error))
        HubLoader(self.pages, source, opened, failed, self.document.device)

    def open_trace(self, trace: Trace) -> None:
        """Show the trace's model, input and edits, on the first tab that can."""
        model = trace.model
        self.document.user_code.adopt(model)
        if (run := model.source.training_run) and not run.is_bundled:
            self.runs.elsewhere.append(run)
        checkpoint = model.step if model.step in model.source.checkpoints() else None
        # The opening example's step is not for this input.
        self.pages.tab.restore(SavedState(tab=""))
        self.document.restore(model.task, trace.texts, [Loaded(model, checkpoint, trace.edits)], 0)
        self.document.picture_wanted.emit(model)

    def restore(self, saved: SavedState, folder: Path, outcomes: Outcomes | None = None) -> None:
        """Show a document that was saved in `folder`, and report whatever cannot be found.

        A Hugging Face model or a file of code needs a dialog first. This then returns at once,
        and is called again with one more entry in `outcomes` or one more file named.
        """
        outcomes = outcomes or {}
        untried = [model.name for model in saved.models if model.name not in outcomes]
        for name in untried:
            if is_hub_name(name):
                return self._open_then_restore(name, saved, folder, outcomes)
            if self._asks_for_code(name, saved, folder, outcomes):
                return
        task = self.document.user_code.tasks.get(saved.task)
        if task is None:
            return self._ask_for_task(saved, folder, outcomes)
        models = []
        missing: list[str] = []
        for model in saved.models:
            try:
                models.append(self._load(model, folder, missing, outcomes))
            except (InputError, OSError) as error:
                missing.append(f"{model.name}: {explain(error)}")
        curves = []
        for name in saved.curves:
            try:
                if run := source_named(name, folder).training_run:
                    curves.append(run)
            except InputError as error:
                missing.append(f"{name}: {error}")
        self.pages.open_tab(saved.tab if saved.tab in self.pages.titles else "Stack")
        self.document.show_binary(saved.binary)
        for tab in self.pages.tabs.values():
            tab.restore(saved)
        self.pages.results.choose_runs(curves)
        self.document.restore(task, saved.texts, models, saved.side, _beside(saved, folder))
        if missing:
            self.report_missing(missing)

    def _tell_missing(self, missing: list[str]) -> None:
        heading = "The document is open, but a model or a part of one is missing:"
        dialogs.tell(self.pages, "\n\n".join([heading, *missing, _NO_WEIGHTS]))

    def _asks_for_code(
        self, name: str, saved: SavedState, folder: Path, outcomes: Outcomes
    ) -> bool:
        """Ask for any code that the model lacks. If True, the answer calls `restore` again."""

        def go_on(_: Run) -> None:
            self.restore(saved, folder, outcomes)

        def go_on_without() -> None:
            self.restore(saved, folder, {**outcomes, name: "its code was not named"})

        with suppress(InputError, OSError):  # `_load` will say so
            run = source_named(name, folder).training_run
            if run and self.document.user_code.lacking(run, config := run.config()):
                with_code(self.pages.tab, run, config, go_on, go_on_without)
                return True
        return False

    def _ask_for_task(self, saved: SavedState, folder: Path, outcomes: Outcomes) -> None:
        def chosen(path: Path) -> None:
            self.open_code([path], lambda: self.restore(saved, folder, outcomes))

        text = f"Treelens has no task {quoted(saved.task)}, so this document needs a file of yours."
        ask_for_code(self.pages.tab, text, chosen)

    def _open_then_restore(
        self, name: str, saved: SavedState, folder: Path, outcomes: Outcomes
    ) -> None:
        def go_on(outcome: Model | str) -> None:
            self.restore(saved, folder, {**outcomes, name: outcome})

        try:
            source = HubSource.named(name, folder)
        except InputError as error:
            return go_on(str(error))
        if model := self.document.loaded(source):  # as on each page of a lesson
            return go_on(model)
        HubLoader(self.pages, source, go_on, go_on, self.document.device)

    def _load(
        self, saved: SavedModel, folder: Path, missing: list[str], outcomes: Outcomes
    ) -> Loaded:
        """A checkpoint or a head that the model lacks is left out, and noted in `missing`."""
        opened = outcomes.get(saved.name)
        if isinstance(opened, str):
            raise InputError(opened)
        source = source_named(saved.name, folder)
        checkpoint = saved.checkpoint
        if checkpoint is not None and checkpoint not in source.checkpoints():
            missing.append(f"{saved.name} has no step {checkpoint:,}, so it has its best weights.")
            checkpoint = None
        if source.is_bundled:
            opened = bundled_model(source)
        model = opened or load_source(source, self.document.user_code.files_of(source), checkpoint)
        edits = []
        for ablation in saved.ablations:
            try:
                ablation.check(model.network)
            except InputError:
                what = (
                    quoted(ablation.part or "")
                    if ablation.head is None
                    else f"head {ablation.head + 1}"
                )
                missing.append(f"{saved.name} has no {what} in layer {ablation.layer + 1}.")
            else:
                edits.append(ablation)
        return Loaded(model, checkpoint, tuple(edits))

    def snapshot(self, folder: Path) -> SavedState:
        """Return the window's state, for a file in that folder."""
        document = self.document
        models = []
        for model, checkpoint, edits in document.models_to_save():
            heads, parts = tuple(sorted(ablated_heads(edits))), tuple(sorted(ablated_parts(edits)))
            models.append(SavedModel(model.source.name_in(folder), checkpoint, heads, parts))
        beside = ""
        if isinstance(document.beside, ModelSource):
            beside = document.beside.name_in(folder)
        saved = SavedState(
            document.task.name,
            document.texts,
            tuple(models),
            self.pages.tab.title,
            side=document.side,
            both_sides=document.beside == OTHER_SIDE,
            beside=beside,
            binary=document.binary,
        )
        for tab in self.pages.tabs.values():
            saved = tab.save_into(saved)
        if self.pages.tab is self.pages.results:
            curves = tuple(run.name_in(folder) for run in self.pages.results.chosen_runs)
            saved = structs.replace(saved, curves=curves)
        return saved

    def save(self, path: Path) -> None:
        document = self.document
        saved = self.snapshot(path.resolve().parent)
        try:
            saved.save(path)
        except (InputError, OSError) as error:
            return dialogs.tell(self.pages, f"Not saved: {explain(error)}")
        if document.unsaved_edits:
            document.error_message.emit(
                f"Saved {path}, but a document does not keep this: {document.unsaved_edits}."
            )
        elif any(not model.source.is_bundled for model, _, _ in document.models_to_save()):
            document.status_message.emit(f"Saved {path}. {_NO_WEIGHTS}")
        else:
            document.status_message.emit(f"Saved {path}")
