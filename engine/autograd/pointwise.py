"""Operations on each element, every derivative beside its value.

`g` is the gradient of the value. `graph.backward` sums it over any axes that were broadcast.
"""

import math
from typing import Any

import numpy as np

from engine.autograd.graph import Array, Result

_erf = np.vectorize(math.erf, otypes=[float])


def add(a: Array, b: Array) -> Result:
    return a + b, (lambda g: g, lambda g: g)


def subtract(a: Array, b: Array) -> Result:
    return a - b, (lambda g: g, lambda g: -g)


def multiply(a: Array, b: Array) -> Result:
    return a * b, (lambda g: g * b, lambda g: g * a)


def divide(a: Array, b: Array) -> Result:
    y = a / b
    return y, (lambda g: g / b, lambda g: -g * y / b)


def power(a: Array, b: Array) -> Result:
    y = a**b
    # x**0 and 0**x are flat, though the general formulas give 0 * inf there.
    return y, (
        lambda g: g * b * a ** np.where(b == 0, 1, b - 1).astype(y.dtype),
        lambda g: g * y * np.log(np.where(a == 0, 1, a)),
    )


def cast(x: Array, *, dtype: Any) -> Result:
    return x.astype(dtype), (lambda g: g,)  # `graph.backward` casts the gradient back


def negate(x: Array) -> Result:
    return -x, (lambda g: -g,)


def exp(x: Array) -> Result:
    y = np.exp(x)
    return y, (lambda g: g * y,)


def log(x: Array) -> Result:
    return np.log(x), (lambda g: g / x,)


def sqrt(x: Array) -> Result:
    y = np.sqrt(x)
    return y, (lambda g: g / (2 * y),)


def absolute(x: Array) -> Result:
    return np.abs(x), (lambda g: g * np.sign(x),)


def sin(x: Array) -> Result:
    return np.sin(x), (lambda g: g * np.cos(x),)


def cos(x: Array) -> Result:
    return np.cos(x), (lambda g: -g * np.sin(x),)


def tanh(x: Array) -> Result:
    y = np.tanh(x)
    return y, (lambda g: g * (1 - y * y),)


def sigmoid(x: Array) -> Result:
    with np.errstate(over="ignore"):  # 1 / inf is the right limit
        y = 1 / (1 + np.exp(-x))
    return y, (lambda g: g * y * (1 - y),)


def relu(x: Array) -> Result:
    y = np.maximum(x, np.zeros(x.shape[-1:], x.dtype))  # twice as quick as with a plain 0
    return y, (lambda g: g * (y > 0),)


def gelu(x: Array) -> Result:
    """Multiply x by the standard normal's distribution function at x."""
    cdf = (0.5 + 0.5 * _erf(x / math.sqrt(2))).astype(x.dtype)
    return x * cdf, (lambda g: g * (cdf + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)),)


def elu(x: Array) -> Result:
    negative = np.expm1(np.minimum(x, 0))
    return np.maximum(x, 0) + negative, (lambda g: g * (negative + 1),)


def where(a: Array, b: Array, *, condition: Array) -> Result:
    return np.where(condition, a, b), (
        lambda g: np.where(condition, g, 0),
        lambda g: np.where(condition, 0, g),
    )
