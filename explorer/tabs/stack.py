"""The Stack tab."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from engine.analysis.probe import Probe, fit_probe
from engine.analysis.stack import trace_stack
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.models.encoder import Offer
from engine.tasks.base import Question
from explorer.scenes.ink import Scene
from explorer.scenes.stack import StackPicture, StackScene
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.widgets.tab import SteppedTab


class StackTab(SteppedTab):
    title = "Stack"
    needs = "The stack needs a tree model. If this task has trees, train one in the Train tab."

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._probes: WeakKeyDictionary[Model, Probe] = WeakKeyDictionary()
        self._fitting = Job(self)
        self._being_fitted: Model | None = None

    def suits(self, model: Model) -> bool:
        return Offer.STACK in model.offers

    def computation(
        self, model: Model, question: Question, side: int
    ) -> Callable[[], StackPicture]:
        probe = self._probes.get(model)
        edits = self.document.edits_of(model)
        return lambda: StackPicture(trace_stack(Trace(model, question, edits), side), probe)

    def picture_changed(self, is_new_input: bool) -> None:
        super().picture_changed(is_new_input)
        model = self.picture.trace.model if self.picture else None
        if (
            model
            and model.task.table_variables
            and not self.picture.probe
            and model is not self._being_fitted
        ):
            self._being_fitted = model
            self._fitting.start(lambda: fit_probe(model), lambda probe: self._keep(model, probe))

    def _keep(self, model: Model, probe: Probe) -> None:
        self._probes[model], self._being_fitted = probe, None
        self.refresh()

    def scene_at(self, picture: StackPicture, position: float, live: bool) -> Scene:
        return StackScene(picture, position, *((self.lit, self.canvas.camera) if live else ()))
