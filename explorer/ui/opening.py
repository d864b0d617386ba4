"""Opening a run in the window. One with code of its own needs those files named again."""

from collections.abc import Callable, Sequence
from pathlib import Path

from engine.inference.model import Model
from engine.runs.code import TASK, Code
from engine.runs.config import Config
from engine.runs.folder import Run
from explorer.state.run_list import Entry
from explorer.ui import dialogs
from explorer.ui.tab import Tab


def open_code(tab: Tab, files: Sequence[Path], then: Callable[[], None] = lambda: None) -> None:
    """Execute them, offer their parts on the Train tab, and turn to any task among them."""
    document = tab.document

    def opened(code: Code) -> None:
        document.user_code.offered.emit(code)
        news = f"Your code defines: {', '.join(code.parts)}. The Train tab now uses it."
        if code.task and code.task is not document.task:
            document.say_with_answer(news)
            document.switch_task(code.task)
        else:
            document.status_message.emit(news)
        then()

    document.user_code.open(files, opened, lambda reason: dialogs.tell(tab, reason))


def choose_code(tab: Tab, then: Callable[[Path], None] | None = None) -> None:
    """Ask for a Python file. Without `then`, it is opened as the person's own code."""

    def open_it(path: Path) -> None:
        open_code(tab, [path])

    dialogs.choose_path(tab, "Your own code, to be executed", then or open_it, "Python (*.py)")


def ask_for_code(
    tab: Tab, text: str, then: Callable[[Path], None], cancelled: Callable[[], None] | None = None
) -> None:
    text += " That file will be executed, if you choose it."
    dialogs.ask(tab, text, {"Choose the file…": lambda: choose_code(tab, then)}, cancelled)


def with_code(
    tab: Tab,
    run: Run,
    config: Config,
    then: Callable[[Run], None],
    cancelled: Callable[[], None] | None = None,
) -> None:
    """Go on with the run, once any code of its own has been named."""
    user_code = tab.document.user_code
    lacking = user_code.lacking(run, config)
    if lacking is None:
        return then(run)

    def opened(code: Code) -> None:
        if lacking.part not in code.parts:
            return dialogs.tell(tab, f"That file defines no {lacking.part}.")
        user_code.offered.emit(code.only(TASK))
        for part, origin in code.parts.items():
            if config.origin(part):
                user_code.name(run, part, code.paths[origin.digest])
        with_code(tab, run, config, then, cancelled)

    def chosen(path: Path) -> None:
        user_code.open([path], opened, lambda reason: dialogs.tell(tab, reason))

    text = f"{run.name} takes its {lacking.part} from {lacking.file}."
    ask_for_code(tab, text, chosen, cancelled)


def explore(tab: Tab, entry: Entry, texts: Sequence[str] = ()) -> None:
    """Load a run and show it, on these texts if any are given."""

    def show(model: Model) -> None:
        if texts:
            tab.document.load(texts)
        tab.document.picture_wanted.emit(model)

    if entry.config:
        with_code(tab, entry.run, entry.config, lambda run: tab.document.open_run(run, then=show))
    else:
        tab.document.error_message.emit(entry.status.message)
