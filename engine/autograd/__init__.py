"""Reverse-mode automatic differentiation on numpy, spelled as torch spells it."""

from engine.autograd.check import gradcheck
from engine.autograd.creation import (
    ones,
    ones_like,
    rand,
    rand_like,
    randint,
    randint_like,
    randn,
    randn_like,
    tensor,
    zeros,
    zeros_like,
)
from engine.autograd.graph import no_grad
from engine.autograd.tensors import Parameter, Tensor, cat, stack, where
from engine.memory import keep_some_freed_memory

keep_some_freed_memory()  # each backward pass frees a whole graph

__all__ = [
    "Parameter",
    "Tensor",
    "cat",
    "gradcheck",
    "no_grad",
    "ones",
    "ones_like",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "stack",
    "tensor",
    "where",
    "zeros",
    "zeros_like",
]
