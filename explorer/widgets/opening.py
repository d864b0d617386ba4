"""Opening a run in the window. One with its own cell needs that file named again."""

from collections.abc import Callable, Sequence
from pathlib import Path

from engine.inference.model import Model
from engine.models.encoder import Offer
from engine.runs.config import Config
from engine.runs.folder import Run
from explorer.state.run_list import Entry
from explorer.widgets import dialogs
from explorer.widgets.tab import Tab


def with_cell(tab: Tab, run: Run, config: Config, then: Callable[[Run], None]) -> None:
    def named(path: Path) -> None:
        tab.document.cells[run] = path
        then(run)

    if not config.cell or run in tab.document.cells:
        return then(run)
    text = (
        f"{run.name} uses a cell from {config.cell}. That file will be executed, if you choose it."
    )
    dialogs.ask(
        tab,
        text,
        {"Choose the file…": lambda: dialogs.choose_path(tab, "Own cell", named, "Python (*.py)")},
    )


def explore(tab: Tab, entry: Entry, texts: Sequence[str] = ()) -> None:
    def show(model: Model) -> None:
        if texts:
            tab.document.load(texts)
        if Offer.STACK in model.offers:
            tab.document.tab_wanted.emit("Stack")
        elif Offer.ATTENTION in model.offers:
            tab.document.tab_wanted.emit("Attention")

    if entry.config:
        with_cell(tab, entry.run, entry.config, lambda run: tab.document.open_run(run, then=show))
    else:
        tab.document.trouble.emit(entry.status.message)
