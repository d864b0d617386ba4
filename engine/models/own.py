"""The model around a user's own `Encoder`."""

from typing import Annotated

from engine.models.heads import HeadSettings, with_head
from engine.models.network import Network
from engine.models.preset import Preset, Problem
from engine.models.settings import about


class UserSettings(HeadSettings, frozen=True, kw_only=True):
    context: Annotated[int, about("The longest input that it reads, in tokens", 1, 100_000)] = 1024

    @property
    def max_positions(self) -> float:
        return self.context


def _build(settings: UserSettings, problem: Problem) -> Network:
    assert problem.user_encoder
    encoder = problem.user_encoder(problem.words, settings.width)
    return with_head(encoder, settings, problem)


_RECIPE = dict(width=64, batch_size=64, steps=3000, lr=2e-3)
OWN = Preset(
    "own",
    "Your own code makes the vector",
    UserSettings,
    _build,
    title="Your own encoder",
    tuned=dict.fromkeys(["logic", "listops", "trees"], _RECIPE),
    needs_user_encoder=True,
    reads_every_token=True,
)
