"""Opening whatever a person hands over, and saving a document."""

from pathlib import Path

from engine.errors import InputError, explain
from engine.inference.model import load_run
from engine.runs.folder import Run
from engine.tasks import get_task
from explorer.app.pages import Pages
from explorer.state import stored
from explorer.state.document import Document
from explorer.state.run_list import RunList, read_entry
from explorer.state.stored import Saved
from explorer.widgets import dialogs
from explorer.widgets.opening import explore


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

    def restore(self, saved: Saved, beside: Path) -> None:
        document, task, missing = self.document, get_task(saved.task), []
        models = []
        for name in saved.models:
            try:
                run = stored.run_named(name, beside)
                models.append(load_run(run, document.cells.get(run)))
            except (InputError, OSError) as error:
                missing.append(f"{name}: {explain(error)}")
        self.pages.show_tab(saved.tab if saved.tab in self.pages.titles else "Stack")
        for tab in self.pages.tabs.values():
            tab.restore(saved)
        document.restore(task, saved.texts, models, saved.side)
        if missing:
            dialogs.tell(
                self.pages,
                "\n\n".join(["The document is open, but these models are missing:", *missing]),
            )

    def save(self, path: Path) -> None:
        document = self.document
        models = tuple(stored.name_of(run, path.resolve().parent) for run in document.chosen_runs)
        saved = Saved(
            document.task.name, document.texts, models, self.pages.tab.title, side=document.side
        )
        for tab in self.pages.tabs.values():
            saved = tab.save_into(saved)
        try:
            saved.save(path)
        except OSError as error:
            return dialogs.tell(self.pages, f"Not saved: {explain(error)}")
        document.news.emit(f"Saved {path}")
