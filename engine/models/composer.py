"""The cell and head of a model that finds its own tree: those of `tree-gated`, or of `worlds`."""

from typing import Annotated, Literal

from engine.errors import InputError, setting
from engine.models import tree, worlds
from engine.models.network import Network
from engine.models.preset import Problem
from engine.models.settings import about


class ComposerSettings(tree.TreeSettings, frozen=True, kw_only=True):
    search_steps: Annotated[int, about("Steps in which a stack looks for its tree", 0, 10**9)] = 400
    composer: Annotated[
        Literal["gated", "worlds"],
        about("What computes along the tree that it finds: tree-gated, or worlds"),
    ] = "gated"
    slots: worlds.Slots = 64
    test_slots: worlds.TestSlots = 320
    channels: worlds.Channels = 8
    centring: worlds.Centring = 0.0

    @property
    def drawn_worlds(self) -> int:
        return self.test_slots if self.composer == "worlds" else 0

    @property
    def unused(self) -> tuple[str, ...]:
        searching = ("extra_pairs",)  # a search weighs its trees by the given pairs alone
        if self.composer == "worlds":
            return *searching, "width", "head_width", "head_dropout", "dropout"
        return *searching, "slots", "test_slots", "channels", "centring"


def build_composer(settings: ComposerSettings, problem: Problem) -> Network:
    if settings.composer == "gated":
        return tree.TREE_GATED.build(settings, problem)
    if not problem.variable_ids:
        choice = setting("composer", "worlds")
        raise InputError(f"{choice} needs a task with variables, such as logic")
    of_worlds = worlds.WorldsSettings(draws=True).changed(settings.as_dict())
    return worlds.WORLDS.build(of_worlds, problem)


def alike_words(settings: ComposerSettings, problem: Problem) -> tuple[int, ...]:
    """List the words that are parsed alike, so that a variable that training never showed is."""
    return problem.variable_ids if settings.drawn_worlds else ()
