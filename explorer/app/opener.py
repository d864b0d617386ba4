"""Opening whatever a person hands over, and saving a document."""

from pathlib import Path

from engine.errors import InputError, explain
from engine.inference.edits import Ablate, ablated_heads
from engine.inference.model import Model, load_run
from engine.inference.trace import Trace
from engine.runs.folder import Run
from engine.tasks import get_task
from explorer.app.pages import Pages
from explorer.state import stored
from explorer.state.document import OTHER_SIDE, Beside, Document, Loaded
from explorer.state.run_list import RunList, read_entry
from explorer.state.stored import Saved, SavedModel
from explorer.widgets import dialogs
from explorer.widgets.opening import explore


def _beside(saved: Saved, folder: Path) -> Beside:
    if saved.both_sides:
        return OTHER_SIDE
    try:
        return stored.run_named(saved.beside, folder) if saved.beside else None
    except InputError:  # it is among the document's models too, and is reported with those
        return None


class Opener:
    def __init__(self, document: Document, runs: RunList, pages: Pages) -> None:
        self.document = document
        self.runs = runs
        self.pages = pages

    def open(self, path: Path) -> None:
        """A document, a run folder, or data."""
        path = path.resolve()
        run = Run(path.parent if path.name == "config.json" else path)
        try:
            if path.suffix.lower() == stored.SUFFIX:
                self.restore(Saved.load(path), path.parent)
            elif run.config_file.is_file():
                self.runs.elsewhere.append(run)
                explore(self.pages.tab, read_entry(run))
            else:
                self.pages.show_tab("Train")
                self.pages.train.preview_data(path)
        except (InputError, OSError) as error:
            dialogs.tell(self.pages, f"Could not open it: {explain(error)}")

    def open_trace(self, trace: Trace) -> None:
        """Its model, its input and its edits, on the first tab that can show them."""
        model = trace.model
        assert isinstance(model, Model)
        if model.code:
            self.document.cells[model.run] = model.code
        if not model.run.is_bundled:
            self.runs.elsewhere.append(model.run)
        checkpoint = model.step if model.step in model.run.checkpoints() else None
        self.pages.tab.restore(Saved(tab=""))  # the opening example's step is not for this input
        self.document.restore(model.task, trace.texts, [Loaded(model, checkpoint, trace.edits)], 0)
        self.document.picture_wanted.emit(model)

    def restore(self, saved: Saved, beside: Path) -> None:
        """As much as can be found, with a note of the rest."""
        task = get_task(saved.task)
        models = []
        missing: list[str] = []
        for model in saved.models:
            try:
                models.append(self._load(model, beside, missing))
            except (InputError, OSError) as error:
                missing.append(f"{model.name}: {explain(error)}")
        self.pages.show_tab(saved.tab if saved.tab in self.pages.titles else "Stack")
        for tab in self.pages.tabs.values():
            tab.restore(saved)
        self.document.restore(task, saved.texts, models, saved.side, _beside(saved, beside))
        if missing:
            heading = "The document is open, but something of its models is missing:"
            dialogs.tell(self.pages, "\n\n".join([heading, *missing]))

    def _load(self, saved: SavedModel, beside: Path, missing: list[str]) -> Loaded:
        run = stored.run_named(saved.name, beside)
        checkpoint = saved.checkpoint
        if checkpoint is not None and checkpoint not in run.checkpoints():
            missing.append(f"{saved.name} has no step {checkpoint:,}, so it has its best weights.")
            checkpoint = None
        model = load_run(run, self.document.cells.get(run), checkpoint)
        edits = []
        for layer, head in saved.heads_off:
            ablation = Ablate(layer, head)
            try:
                ablation.check(model.network)
            except InputError:
                missing.append(f"{saved.name} has no head {head + 1} in layer {layer + 1}.")
            else:
                edits.append(ablation)
        return Loaded(model, checkpoint, tuple(edits))

    def save(self, path: Path) -> None:
        document = self.document
        beside = path.resolve().parent
        models = []
        for model, checkpoint, edits in document.models_to_save():
            heads_off = tuple(sorted(ablated_heads(edits)))
            models.append(SavedModel(stored.name_of(model.run, beside), checkpoint, heads_off))
        saved = Saved(
            document.task.name,
            document.texts,
            tuple(models),
            self.pages.tab.title,
            side=document.side,
            both_sides=document.beside == OTHER_SIDE,
            beside=stored.name_of(document.beside, beside)
            if isinstance(document.beside, Run)
            else "",
        )
        for tab in self.pages.tabs.values():
            saved = tab.save_into(saved)
        try:
            saved.save(path)
        except OSError as error:
            return dialogs.tell(self.pages, f"Not saved: {explain(error)}")
        in_force = [edit for model in document.models for edit in document.edits_of(model)]
        if all(isinstance(edit, Ablate) for edit in in_force):
            document.news.emit(f"Saved {path}")
        else:
            document.trouble.emit(f"Saved {path}, but a document does not keep patched states.")
