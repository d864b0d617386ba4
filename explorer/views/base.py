"""What a view is: what it needs of a model, what it works out from a trace, and how that looks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from engine.errors import InputError
from engine.inference.model import Model
from engine.inference.trace import Side, Trace
from engine.models.encoder import Capability
from explorer.draw.focus import Focus
from explorer.draw.painter import Scene
from explorer.draw.timeline import captioned
from explorer.state.titles import short_name


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What can be set in a view. Its tab has controls for them, and Python has keywords."""


class SceneAnimation(NamedTuple):
    """A view's animation."""

    scene_at: Callable[[float], Scene]  # any playhead from 0 to `steps`
    steps: int
    glides: bool = True  # there is something to see between one step and the next


class TraceSide(NamedTuple):
    """A trace, and which of its sides is drawn."""

    trace: Trace
    side: int


class View(ABC):
    """A view works out a *picture*, the data to be drawn, and makes the *scene* that paints it."""

    name: str
    needs: frozenset[Capability]
    suited_to: str  # the models that offer that, in words
    example = "worlds"  # the bundled model that `render` takes if none is named
    options: type[Options] = Options
    shows_one_side = True
    compares_sides = False  # `pair` can put A beside B
    compares_models = False  # or one model beside another, in lock-step
    not_in_a_pair: tuple[str, ...] = ()  # the options that there is then no room for
    shared_options: tuple[str, ...] = ()  # those that hold for the model beside it too

    @property
    def title(self) -> str:
        return self.name.capitalize()

    def suits(self, model: Model) -> bool:
        return self.needs <= model.offers

    @abstractmethod
    def picture(self, trace: Trace, side: int, options: Any) -> Any:
        """Do all the slow work, once. The window calls this on a thread, so use no widgets."""

    def can_pair(self, first: Trace, second: Trace) -> bool:
        """Can `pair` show these two models? If not, a `Comparison` gives each a half."""
        models = first.model, second.model
        is_shown = all(self.suits(model) and not model.objective.writes for model in models)
        return self.compares_models and is_shown

    def options_beside(self, other: Options, head: tuple[int, int] | None) -> Options:
        """Return the options for the second half of a `Comparison`, given those of the first.

        `head` is the (layer, head) of its model that was last on show.
        """
        shared = [name for name in self.shared_options if hasattr(other, name)]
        return self.options(**{name: getattr(other, name) for name in shared})

    def head_of(self, picture: Any) -> tuple[int, int] | None:
        """Return the (layer, head) that the picture shows, if it shows one."""
        return None

    def pair(self, first: TraceSide, second: TraceSide, options: Any) -> Any:
        """Work out one picture of two traces in lock-step, in a view that compares."""
        raise InputError(f"the {self.name} view shows nothing beside its trace")

    @abstractmethod
    def scene(self, picture: Any, options: Any, focus: Focus) -> Scene:
        """Return what paints one frame. Its hotspots, like `focus.highlight`, name positions."""

    def still(self, picture: Any, options: Any, playhead: float | None = None) -> Scene:
        """Return the scene for a file, with nothing left to arrive later."""
        return self.scene(picture, options, Focus())

    def leads_to_verdict(self, options: Any) -> bool:
        """Is the model's verdict on the typed input the answer that the picture leads to?"""
        return True

    def animation(self, picture: Any, options: Any) -> SceneAnimation | None:
        return None

    def table(self, picture: Any, options: Any) -> Sequence[Sequence[Any]] | None:
        """Return the numbers behind the picture, with a row of headings."""
        return None


class SteppedView(View):
    """An animation. Its picture is a `timeline.Stepped` with a `table`."""

    def finished(self, picture: Any) -> float:
        """Return the playhead at which the picture is whole."""
        return picture.steps

    def first_playhead(self, picture: Any) -> float:
        """Return the playhead at which the window opens the picture."""
        return self.finished(picture)

    def still(self, picture: Any, options: Any, playhead: float | None = None) -> Scene:
        if playhead is None:
            playhead = self.finished(picture)
        return captioned(self.scene(picture, options, Focus(playhead)), picture, playhead)

    def animation(self, picture: Any, options: Any) -> SceneAnimation:
        return SceneAnimation(
            lambda playhead: self.still(picture, options, playhead), picture.steps
        )

    def table(self, picture: Any, options: Any) -> Sequence[Sequence[Any]]:
        return picture.table()


def pane_names(first: Side, second: Side) -> tuple[str, str]:
    if first.index != second.index:
        fields = first.model.reader.fields
        return fields[first.index], fields[second.index]
    one, other = short_name(first.model), short_name(second.model)
    return (one, other) if one != other else (f"{one}, first", f"{other}, second")
