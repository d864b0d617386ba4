"""What a page's question is about: its model, run on its input."""

from pathlib import Path

from engine.analysis.exercises import Exercise, Setting, check_fits
from engine.analysis.solving import check_solvable
from engine.errors import InputError
from engine.inference.trace import Trace
from engine.loading import load_source, source_named
from engine.tasks import get_task
from explorer.state.stored import SavedState


def setting_of(exercise: Exercise, state: SavedState, folder: Path) -> Setting | None:
    """Load what a page's question is about, whatever the student does to the window.

    An InputError says that the question does not fit the page.
    """
    if exercise.kind == "choice":
        return None
    if not state.models:
        raise InputError("the page names no model")
    saved = state.models[-1]
    model = load_source(source_named(saved.name, folder), step=saved.checkpoint)
    if model.task is not get_task(state.task):
        raise InputError(f"{model.name} is not a model for {state.task}")
    question = model.reader.read(*filter(str.strip, state.texts))
    trace = Trace(model, question, saved.ablations)
    setting = Setting(trace, min(max(state.side, 0), len(trace.sides) - 1))
    check_fits(exercise, setting)
    if exercise.kind == "equivalent":  # for the other kinds that takes a search
        check_solvable(exercise, setting)
    return setting
