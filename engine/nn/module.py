"""`Module`: finds its parameters among its attributes; and where new weights come from."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

import numpy as np

from engine import backends
from engine.autograd import Parameter
from engine.backends import AnyTensor
from engine.errors import InputError


class _Source:
    def __init__(self, seed: Any = None, budget: float = math.inf) -> None:
        self.rng, self.budget = np.random.default_rng(seed), budget


# The layers' signatures have no room for a generator, so it is scoped instead of passed.
_source: ContextVar[_Source | None] = ContextVar("source", default=None)


@contextmanager
def seeded(seed: int, max_weights: float = math.inf) -> Iterator[None]:
    """Layers built in this block start from `seed`, and may hold `max_weights` numbers in all."""
    token = _source.set(_Source(seed, max_weights))
    try:
        yield
    finally:
        _source.reset(token)


def generator() -> np.random.Generator:
    return (_source.get() or _Source()).rng


def weights(*shape: int, std: float = 0.0, mean: float = 0.0) -> Parameter:
    """A new float32 parameter, normally distributed."""
    if source := _source.get():
        source.budget -= math.prod(shape)
        if source.budget < 0:
            raise InputError("the settings describe a larger model than there is room for")
    noise = generator().standard_normal(shape, np.float32) if std else np.zeros(shape, np.float32)
    return Parameter(noise * np.float32(std) + np.float32(mean))


def _is_parameter(value: Any) -> bool:
    learned = getattr(value, "requires_grad", False) and getattr(value, "is_leaf", False)
    return isinstance(value, Parameter) or learned is True


class Module:
    training = True
    forward: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def _members(self) -> Iterator[tuple[str, Any, Any, Any]]:
        """(path, container, key, value) of all that is held, through modules and containers."""
        visited = {id(self)}

        def walk(holder: Any, prefix: str) -> Iterator[tuple[str, Any, Any, Any]]:
            holder = vars(holder) if isinstance(holder, Module) else holder
            for key, value in list(
                holder.items() if isinstance(holder, dict) else enumerate(holder)
            ):
                yield f"{prefix}{key}", holder, key, value
                if isinstance(value, Module | list | tuple | dict) and id(value) not in visited:
                    visited.add(id(value))
                    yield from walk(value, f"{prefix}{key}.")

        return walk(self, "")

    def modules(self) -> list["Module"]:
        found = {id(m): m for *_, m in self._members() if isinstance(m, Module)}
        return list({id(self): self, **found}.values())

    def named_parameters(self) -> list[tuple[str, AnyTensor]]:
        """Each parameter once, under the first path that reaches it."""
        found: dict[int, tuple[str, AnyTensor]] = {}
        for path, _, _, value in self._members():
            if _is_parameter(value):
                found.setdefault(id(value), (path, value))
        return list(found.values())

    def parameters(self) -> list[AnyTensor]:
        return [parameter for _, parameter in self.named_parameters()]

    def zero_grad(self) -> None:
        for parameter in self.parameters():
            parameter.grad = None

    def train(self, mode: bool = True) -> Self:
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        return self.train(False)

    def state_dict(self) -> dict[str, np.ndarray]:
        return {path: backends.to_numpy(p).copy() for path, p in self.named_parameters()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Copy in all of the weights or, if any does not fit, none."""
        own = dict(self.named_parameters())
        if own.keys() != state.keys():
            missing, extra = sorted(own.keys() - state.keys()), sorted(state.keys() - own.keys())
            raise InputError(f"the weights do not fit: missing {missing}, unexpected {extra}")
        for path, parameter in own.items():
            if (shape := tuple(state[path].shape)) != tuple(parameter.shape):
                raise InputError(
                    f"{path} has shape {shape}, but {tuple(parameter.shape)} is needed"
                )
        for path, parameter in own.items():
            assign(parameter, state[path])

    def to(self, backend: str, device: str = "cpu", dtype: Any = None) -> Self:
        """Move the parameters to "numpy" or "torch". Make the optimiser afterwards."""
        make = backends.named(backend).parameter
        members = [member for member in self._members() if _is_parameter(member[-1])]
        moved: dict[int, AnyTensor] = {}
        for path, holder, key, value in members:
            if isinstance(holder, tuple):
                raise InputError(f"{path} is in a tuple, so it cannot move; use a list")
            if id(value) not in moved:
                moved[id(value)] = make(np.asarray(backends.to_numpy(value), dtype), device)
            holder[key] = moved[id(value)]
        return self


def assign(target: AnyTensor, values: Any) -> None:
    ops = backends.of(target)
    ops.storage(target)[...] = ops.storage(ops.constant(backends.to_numpy(values), target))
