"""Models with a user's own `Cell` or `Encoder` in them."""

import sys
from functools import partial
from typing import Annotated, Any

from engine import autograd, nn, user_code
from engine.errors import InputError
from engine.models.heads import HeadSettings, with_head
from engine.models.network import Network
from engine.models.preset import Preset, Problem
from engine.models.settings import about

_CELL = "Cell(hidden_size, dropout)"


def is_torch_class(value: Any) -> bool:
    """Is it a subclass of `torch.nn.Module`? A file that defines one has imported torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, type) and issubclass(value, torch.nn.Module)


def build_cell(kind: Any, width: int, dropout: float) -> nn.Module:
    """Build a person's cell, and call it once so that a mistake shows before training."""
    children = autograd.ones(3, width)
    if is_torch_class(kind):
        from engine.models.user_torch import TorchCell  # late: it loads torch

        cell = TorchCell(lambda: kind(width, dropout=dropout), _CELL)
        cell.what = "Cell"
        cell.eval()(children, children)
        return cell.train()
    with user_code.blaming(_CELL):
        cell = kind(width, dropout=dropout)
        parent = cell(children, children)
    if not isinstance(parent, autograd.Tensor) or parent.shape != children.shape:
        got = parent.shape if isinstance(parent, autograd.Tensor) else type(parent).__name__
        raise InputError(f"Cell must return its inputs' shape {children.shape}, not {got}")
    return cell


class UserSettings(HeadSettings, frozen=True, kw_only=True):
    context: Annotated[int, about("The longest input that it reads, in tokens", 1, 100_000)] = 1024

    @property
    def max_positions(self) -> float:
        return self.context


def _build(settings: UserSettings, problem: Problem) -> Network:
    from engine.models.user_encoder import UserEncoder  # late: it loads torch

    kind = partial(problem.user_encoder, **problem.encoder_settings)
    encoder = UserEncoder(kind, problem.words, settings.width)
    if not encoder.parameters():
        raise InputError("Encoder has no parameters to train")
    return with_head(encoder, settings, problem)


_RECIPE = dict(width=64, batch_size=64, steps=3000, lr=2e-3)
OWN = Preset(
    "own",
    "The Encoder of your own code",
    UserSettings,
    _build,
    title="Your own encoder",
    tuned=dict.fromkeys(["logic", "listops", "trees"], _RECIPE),
    needs_user_encoder=True,
    reads_every_token=True,
)
