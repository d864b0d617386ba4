"""Opening whatever a person hands over, and saving a document."""

from pathlib import Path

from engine.errors import InputError, explain
from engine.inference.edits import Ablate, ablated_heads
from engine.inference.loading import load_run
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.runs.folder import Run
from engine.runs.hub import PREFIX, HubRun, holds_pretrained, is_hub_name
from engine.tasks import get_task
from explorer.app.hub import CANCELLED, HubOpening
from explorer.app.pages import Pages
from explorer.state import stored
from explorer.state.document import OTHER_SIDE, Beside, Document, Loaded
from explorer.state.run_list import RunList, read_entry
from explorer.state.stored import Saved, SavedModel
from explorer.widgets import dialogs
from explorer.widgets.opening import explore

Pretrained = dict[str, Model | str]  # by name: the model, or why it is not open
_FIRST_PRETRAINED = "google-bert/bert-base-uncased"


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
        """A document, a run folder, a Hugging Face model, or data."""
        if is_hub_name(path.as_posix()):
            return self.open_pretrained(path.as_posix())
        path = path.resolve()
        run = Run(path.parent if path.name == "config.json" else path)
        try:
            if path.suffix.lower() == stored.SUFFIX:
                self.restore(Saved.load(path), path.parent)
            elif holds_pretrained(run.path):
                self.open_pretrained(f"{PREFIX}{run.path}")
            elif run.config_file.is_file():
                self.runs.elsewhere.append(run)
                explore(self.pages.tab, read_entry(run))
            else:
                self.pages.show_tab("Train")
                self.pages.train.preview_data(path)
        except (InputError, OSError) as error:
            dialogs.tell(self.pages, f"Could not open it: {explain(error)}")

    def ask_for_pretrained(self) -> None:
        prompt = "A model's name on Hugging Face, or a folder that holds one:"
        dialogs.ask_text(self.pages, prompt, _FIRST_PRETRAINED, self.open_pretrained)

    def open_pretrained(self, name: str) -> None:
        def opened(model: Model) -> None:
            self.document.adopt(model)
            self.document.picture_wanted.emit(model)

        def failed(reason: str) -> None:
            if reason != CANCELLED:
                dialogs.tell(self.pages, f"Could not open it: {reason}")

        try:
            run = HubRun.named(name if is_hub_name(name) else PREFIX + name)
        except InputError as error:
            return failed(str(error))
        HubOpening(self.pages, run, opened, failed)

    def open_trace(self, trace: Trace) -> None:
        """Its model, its input and its edits, on the first tab that can show them."""
        model = trace.model
        assert isinstance(model, Model)
        if model.code:
            self.document.cells[model.run] = model.code
        if not model.run.is_bundled and not isinstance(model.run, HubRun):
            self.runs.elsewhere.append(model.run)
        checkpoint = model.step if model.step in model.run.checkpoints() else None
        self.pages.tab.restore(Saved(tab=""))  # the opening example's step is not for this input
        self.document.restore(model.task, trace.texts, [Loaded(model, checkpoint, trace.edits)], 0)
        self.document.picture_wanted.emit(model)

    def restore(self, saved: Saved, beside: Path, pretrained: Pretrained | None = None) -> None:
        """As much as can be found, with a note of the rest. Pretrained models are opened first."""
        task = get_task(saved.task)
        pretrained = pretrained or {}
        for name in (model.name for model in saved.models):
            if is_hub_name(name) and name not in pretrained:
                return self._open_then_restore(name, saved, beside, pretrained)
        models = []
        missing: list[str] = []
        for model in saved.models:
            try:
                models.append(self._load(model, beside, missing, pretrained))
            except (InputError, OSError) as error:
                missing.append(f"{model.name}: {explain(error)}")
        self.pages.show_tab(saved.tab if saved.tab in self.pages.titles else "Stack")
        for tab in self.pages.tabs.values():
            tab.restore(saved)
        self.document.restore(task, saved.texts, models, saved.side, _beside(saved, beside))
        if missing:
            heading = "The document is open, but something of its models is missing:"
            dialogs.tell(self.pages, "\n\n".join([heading, *missing]))

    def _open_then_restore(
        self, name: str, saved: Saved, beside: Path, pretrained: Pretrained
    ) -> None:
        def go_on(outcome: Model | str) -> None:
            self.restore(saved, beside, {**pretrained, name: outcome})

        try:
            run = HubRun.named(name, beside)
        except InputError as error:
            return go_on(str(error))
        HubOpening(self.pages, run, go_on, go_on)

    def _load(
        self, saved: SavedModel, beside: Path, missing: list[str], pretrained: Pretrained
    ) -> Loaded:
        opened = pretrained.get(saved.name)
        if isinstance(opened, str):
            raise InputError(opened)
        run = stored.run_named(saved.name, beside)
        checkpoint = saved.checkpoint
        if checkpoint is not None and checkpoint not in run.checkpoints():
            missing.append(f"{saved.name} has no step {checkpoint:,}, so it has its best weights.")
            checkpoint = None
        model = opened or load_run(run, self.document.cells.get(run), checkpoint)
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
