"""`Module`, the base class of every layer, and the seeded initialisation of its weights."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from engine import backends
from engine.autograd import Parameter
from engine.backends import AnyTensor
from engine.errors import InputError


@dataclass
class _WeightSource:
    rng: np.random.Generator
    weights_left: float


# The layers' signatures have no room for a generator, so it is scoped instead of passed.
_source: ContextVar[_WeightSource | None] = ContextVar("source", default=None)


@contextmanager
def seeded(seed: int, max_weights: float = math.inf) -> Iterator[None]:
    """Layers built in this block start from `seed`, and may hold `max_weights` numbers in all."""
    token = _source.set(_WeightSource(np.random.default_rng(seed), max_weights))
    try:
        yield
    finally:
        _source.reset(token)


def generator() -> np.random.Generator:
    """Return the random generator of the enclosing `seeded` block, or else a fresh one."""
    source = _source.get()
    return np.random.default_rng() if source is None else source.rng


def weights(*shape: int, std: float = 0.0, mean: float = 0.0) -> Parameter:
    """Make a new float32 parameter, normally distributed."""
    source = _source.get()
    if source is not None:
        source.weights_left -= math.prod(shape)
        if source.weights_left < 0:
            raise InputError("the settings describe a larger model than there is room for")
    noise = generator().standard_normal(shape, np.float32) if std else np.zeros(shape, np.float32)
    return Parameter(noise * np.float32(std) + np.float32(mean))


def _is_parameter(value: Any) -> bool:
    """Is it a declared parameter, frozen or not, or another leaf tensor that wants a gradient?"""
    is_tensor = hasattr(value, "requires_grad") and hasattr(value, "is_leaf")
    if not is_tensor:
        return False
    if value.requires_grad and value.is_leaf:
        return True
    return bool(backends.of(value).is_declared_parameter(value))


class _Member(NamedTuple):
    """Something that a module holds: `container[key]` is `value`."""

    path: str  # such as "blocks.0.feed.expand.weight"
    container: Any  # a list, a tuple, a dict, or a module's attributes
    key: Any
    value: Any


def _walk(holder: Any, prefix: str, visited: set[int]) -> Iterator[_Member]:
    """Yield the members depth first, in order of assignment, as saved optimiser states expect."""
    visited.add(id(holder))
    container = vars(holder) if isinstance(holder, Module) else holder
    entries = container.items() if isinstance(container, dict) else enumerate(container)
    for key, value in list(entries):
        path = f"{prefix}{key}"
        yield _Member(path, container, key, value)
        if isinstance(value, (Module, list, tuple, dict)) and id(value) not in visited:
            yield from _walk(value, f"{path}.", visited)


class Module:
    """A subclass defines `forward`, and keeps its parameters and layers in attributes."""

    training = True
    forward: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def _members(self) -> Iterator[_Member]:
        return _walk(self, prefix="", visited=set())

    def modules(self) -> list["Module"]:
        """List this module and all that are inside it, each once."""
        by_identity: dict[int, Module] = {id(self): self}
        for member in self._members():
            if isinstance(member.value, Module):
                by_identity.setdefault(id(member.value), member.value)
        return list(by_identity.values())

    def named_parameters(self) -> list[tuple[str, AnyTensor]]:
        """List each parameter once, frozen or not, under the first path that reaches it."""
        by_identity: dict[int, tuple[str, AnyTensor]] = {}
        for member in self._members():
            if _is_parameter(member.value):
                by_identity.setdefault(id(member.value), (member.path, member.value))
        return list(by_identity.values())

    def parameters(self) -> list[AnyTensor]:
        return [parameter for _, parameter in self.named_parameters()]

    def lookup_tables(self) -> list[AnyTensor]:
        """List its own parameters that are read row by row, and never multiplied as a matrix."""
        return []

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
        parameters = dict(self.named_parameters())
        missing = sorted(parameters.keys() - state.keys())
        unexpected = sorted(state.keys() - parameters.keys())
        if missing or unexpected:
            raise InputError(f"the weights do not fit: missing {missing}, unexpected {unexpected}")
        for path, parameter in parameters.items():
            if not fits(parameter, state[path]):
                raise InputError(
                    f"{path} has shape {tuple(state[path].shape)}, "
                    f"but {tuple(parameter.shape)} is needed"
                )
        for path, parameter in parameters.items():
            assign(parameter, state[path])

    def to(self, backend: str, device: str = "cpu", dtype: Any = None) -> Self:
        """Move the parameters to "numpy" or "torch". Make the optimiser afterwards."""
        ops = backends.named(backend)
        members = [member for member in self._members() if _is_parameter(member.value)]
        for member in members:
            if isinstance(member.container, tuple):
                raise InputError(f"{member.path} is in a tuple, so it cannot move; use a list")

        moved: dict[int, AnyTensor] = {}  # by identity, so that tied weights stay tied
        for parameter in self.parameters():
            values = backends.to_numpy(parameter)
            if dtype is not None and values.dtype.kind == "f":
                values = values.astype(dtype)
            moved[id(parameter)] = ops.parameter(values, device, parameter.requires_grad)
        for member in members:
            member.container[member.key] = moved[id(member.value)]
        return self


def count_weights(module: Module) -> int:
    return sum(math.prod(parameter.shape) for parameter in module.parameters())


def is_finite(module: Module) -> bool:
    """Is every weight a number? One that does not learn, such as a mask, may be infinite."""
    for parameter in module.parameters():
        values = backends.to_numpy(parameter)
        if np.isnan(values).any() or (parameter.requires_grad and np.isinf(values).any()):
            return False
    return True


def fits(target: AnyTensor, values: Any) -> bool:
    """Can `values` be loaded into `target`? Older run folders hold a scalar with shape (1,)."""
    if target.ndim == 0 and tuple(values.shape) == (1,):
        return True
    return tuple(values.shape) == tuple(target.shape)


def assign(target: AnyTensor, values: Any) -> None:
    """Overwrite `target` in place, with values of either backend."""
    ops = backends.of(target)
    array = backends.to_numpy(values).reshape(tuple(target.shape))
    ops.storage(target)[...] = ops.storage(ops.constant(array, target))
