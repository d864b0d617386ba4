"""Opening a run in the window. One with its own cell needs that file named again."""

from collections.abc import Callable, Sequence
from pathlib import Path

from engine.inference.model import Model
from engine.runs.config import Config
from engine.runs.folder import Run
from explorer.state.run_list import Entry
from explorer.widgets import dialogs
from explorer.widgets.tab import Tab


def with_cell(tab: Tab, run: Run, config: Config, then: Callable[[Run], None]) -> None:
    """Go on with the run, once any cell of its own has been named."""
    if not config.cell or run in tab.document.cells:
        return then(run)

    def named(path: Path) -> None:
        tab.document.cells[run] = path
        then(run)

    def choose_file() -> None:
        dialogs.choose_path(tab, "Own cell", named, "Python (*.py)")

    warning = "That file will be executed, if you choose it."
    text = f"{run.name} uses a cell from {config.cell}. {warning}"
    dialogs.ask(tab, text, {"Choose the file…": choose_file})


def explore(tab: Tab, entry: Entry, texts: Sequence[str] = ()) -> None:
    """Load a run and show it, on these texts if any are given."""

    def show(model: Model) -> None:
        if texts:
            tab.document.load(texts)
        tab.document.picture_wanted.emit(model)

    if entry.config:
        with_cell(tab, entry.run, entry.config, lambda run: tab.document.open_run(run, then=show))
    else:
        tab.document.trouble.emit(entry.status.message)
