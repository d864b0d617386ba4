"""Building a user's own `Cell` or `Encoder`."""

import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

from engine import autograd, nn, user_code
from engine.errors import InputError
from engine.models.encoder import Encoder

_CELL = "Cell(hidden_size, dropout)"


def is_torch_class(value: Any) -> bool:
    """Is it a subclass of `torch.nn.Module`? A file that defines one has imported torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, type) and issubclass(value, torch.nn.Module)


def build_cell(kind: Any, width: int, dropout: float) -> nn.Module:
    """Build a person's cell, and call it once so that a mistake shows before training."""
    children = autograd.ones(3, width)
    if is_torch_class(kind):
        from engine.user.torch_module import TorchCell  # late: it loads torch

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


def build_encoder(kind: Any, settings: Mapping[str, Any], words: int, width: int) -> Encoder:
    """Build a person's encoder. `settings` are its keyword arguments."""
    from engine.user.encoder import UserEncoder  # late: it loads torch

    encoder = UserEncoder(partial(kind, **settings), words, width)
    if not encoder.parameters():
        raise InputError("Encoder has no parameters to train")
    return encoder
