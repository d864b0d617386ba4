"""Showing a lesson's page in the window, and making a page of what the window shows."""

from pathlib import Path

from msgspec import structs

from engine.analysis.exercises import KINDS
from engine.analysis.solving import solving_head, solving_moves
from engine.errors import InputError
from engine.inference.model import Model
from engine.loading import source_named
from engine.pretrained.hub import HubSource, NeedsDownload, is_hub_name
from engine.runs.folder import Run
from engine.tasks import all_tasks
from explorer.lessons.answers import Answer
from explorer.lessons.lesson import CARRIED, MAX_MODELS, Page, folder_name
from explorer.lessons.open_lesson import OpenLesson, user_curves
from explorer.lessons.setting import setting_of
from explorer.state.stored import SavedModel, SavedState
from explorer.workspace.opener import Opener, Outcomes


def _absent_pretrained(page: Page, folder: Path) -> Outcomes:
    """Find the page's Hugging Face models that are not here."""
    absent: Outcomes = {}
    for name in filter(is_hub_name, page.model_names):
        try:
            HubSource.named(name, folder).folder()
        except NeedsDownload:
            absent[name] = "it is not on this computer; File > Open Hugging Face model fetches it"
        except InputError as error:
            absent[name] = str(error)
    return absent


def _opening_state(page: Page) -> SavedState:
    """A page that asks for a tree opens with By hand on, even if its author had it off."""
    if page.question and KINDS[page.question.kind].is_built and page.state.moves is None:
        return structs.replace(page.state, tab="Stack", moves="", step=0)
    return page.state


def solved_answer(page: Page, folder: Path) -> Answer | None:
    """Find the tree or the head that the page asks for, for an answer key's picture."""
    question = page.question
    setting = setting_of(question, page.state, folder) if question else None
    if question is None or setting is None:
        return None
    moves = solving_moves(question, setting) if KINDS[question.kind].is_built else None
    head = solving_head(setting.trace) if question.kind == "head" else None
    return structs.replace(Answer.blank(page), moves=moves, head=head)


def show_page(
    opener: Opener, lesson: OpenLesson, may_ask: bool = False, answer: Answer | None = None
) -> None:
    """Show the page. Only if it `may_ask` does it offer to download a model that it lacks."""
    page = lesson.page
    assert page
    for run in lesson.runs:
        if CARRIED + run.name not in page.model_names:
            opener.document.forget(run)
    for model in opener.document.models:  # or an author would see a run beside its own copy
        is_original = model.source not in lesson.runs and not model.source.is_bundled
        if is_original and CARRIED + folder_name(model.name) in page.model_names:
            opener.document.forget(model.source)
    opener.pages.stack.true_tree = page.question.key if page.question else ()
    absent = {} if may_ask else _absent_pretrained(page, lesson.folder)
    state = answer.put_into(_opening_state(page)) if answer else _opening_state(page)
    opener.restore(state, lesson.folder, absent)
    is_of_curves = state.tab == opener.pages.train.title and state.curves
    if is_of_curves and (shown := source_named(state.curves[0], lesson.folder).training_run):
        opener.pages.train.follow(shown)


def put_away(opener: Opener, lesson: OpenLesson) -> None:
    """Unload the lesson's models, and remove their temporary folder."""
    for run in lesson.runs:
        opener.document.forget(run)
    opener.runs.elsewhere = [run for run in opener.runs.elsewhere if run not in lesson.runs]
    opener.runs.refresh()
    opener.pages.stack.true_tree = ()
    opener.pages.stack.refresh()
    lesson.remove_folder()


def _obstacle(model: Model) -> str:
    """Say why the model cannot be on a page, or return "" if it can."""
    if model.config.code:
        return f"{model.name} needs code of your own, and a lesson runs none"
    return model.source.lesson_obstacle


def _run_on_train_tab(opener: Opener) -> tuple[Run | None, str]:
    """Find the run whose curves are on show, if a page can keep them, with a note that says so."""
    entry = next(iter(opener.pages.train.queue.selection), None)
    if entry is None or entry.config is None or not entry.run.model_file.exists():
        return None, "There are no curves to keep, so students will see their own."
    if entry.config.code:
        return None, f"{entry.run.name} needs code of your own, so its curves are left out."
    return entry.run, f"It keeps the curves of {entry.run.name}."


def capture(opener: Opener, lesson: OpenLesson) -> tuple[SavedState, list[str]]:
    """Take the window's state and models into the lesson, and note what is left out."""
    document = opener.document
    if document.task.name not in all_tasks():
        raise InputError("this task is code of your own, and a lesson runs none")
    state = opener.snapshot(lesson.folder)
    by_name = {model.source.name_in(lesson.folder): model for model in document.models}
    on_show = opener.pages.model_bar.model
    notes = []
    models = []
    for saved in state.models:
        model = by_name[saved.name]
        obstacle = _obstacle(model)
        if obstacle and (model is on_show or saved.name == state.beside):
            raise InputError(obstacle)
        if obstacle:
            notes.append(f"{obstacle}, so it is left out.")
        else:
            models.append(saved)
    if on_show:  # last, even if it was never chosen
        name = on_show.source.name_in(lesson.folder)
        last = next((saved for saved in models if saved.name == name), SavedModel(name))
        models = [saved for saved in models if saved is not last]
        models.append(last)
    if opener.pages.tab is opener.pages.train:
        run, note = _run_on_train_tab(opener)
        state = structs.replace(state, curves=(run.name_in(lesson.folder),) if run else ())
        notes.append(note)
    if document.unsaved_edits:
        notes.append(f"A page does not keep this: {document.unsaved_edits}.")
    kept = {saved.name: by_name[saved.name] for saved in models}
    own = {name: model for name, model in kept.items() if model.source.must_be_carried}
    state = structs.replace(state, models=tuple(models))
    if len(state.curves) + len(state.models) >= MAX_MODELS:
        raise InputError(f"a page has fewer than {MAX_MODELS} models")
    curves = user_curves(state, lesson.folder)
    if carried := dict.fromkeys(model.name for model in (*own.values(), *curves.values())):
        notes.append(f"The lesson's file will hold a copy of {', '.join(carried)}.")
    return lesson.carry(state, own, curves), notes
