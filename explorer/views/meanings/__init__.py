"""Meanings: a map of the states of many inputs, with the typed one and its parts on it."""

from engine.analysis.meanings import place_meanings, untrained, variables_for
from engine.errors import InputError
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.models.encoder import Capability
from explorer.draw.focus import Focus
from explorer.draw.painter import Scene
from explorer.views.base import Options, View
from explorer.views.meanings.scene import MeaningsPicture, MeaningsScene


class MeaningsOptions(Options, frozen=True):
    variables: tuple[str, ...] = ()  # of the formulas on the map; by default, the input's
    untrained: bool = False  # the same model with fresh weights, as a control
    point: int | None = None  # all that mean the same as this one are ringed


class MeaningsView(View):
    name = "meanings"
    needs = frozenset({Capability.VECTORS})
    suited_to = "a model that labels a whole input from one vector"
    options = MeaningsOptions
    shared_options = ("variables", "untrained")

    def suits(self, model: Model) -> bool:
        return super().suits(model) and not model.objective.causal

    def picture(self, trace: Trace, side: int, options: MeaningsOptions) -> MeaningsPicture:
        task = trace.model.task
        variables = tuple(sorted(set(options.variables))) or variables_for(task, trace.question)
        if not set(variables) <= set(task.table_variables):
            allowed = ", ".join(task.table_variables) or "none"
            raise InputError(f"the variables that a map of {task.name} can have are: {allowed}")
        if options.untrained:
            trace = Trace(untrained(trace.model), trace.question, trace.edits)
        return MeaningsPicture(place_meanings(trace, variables), side, variables)

    def scene(self, picture: MeaningsPicture, options: MeaningsOptions, focus: Focus) -> Scene:
        return MeaningsScene(picture, focus, options.point)

    def table(self, picture: MeaningsPicture, options: MeaningsOptions) -> list[list[object]]:
        return picture.table()


VIEW = MeaningsView()
