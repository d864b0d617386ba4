"""One step of a model, written out line by line as on a blackboard, with its numbers.

The step is done again in numpy from the model's weights. Each line computes its value from the
very numbers that it shows, and whoever draws it compares the result with the forward pass's own.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from engine import backends

_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "": lambda z: z,
    "σ": lambda z: 0.5 + 0.5 * np.tanh(z / 2),
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "elu": lambda z: np.where(z > 0, z, np.expm1(np.minimum(z, 0))),
}
# Of the matrix and bias that make each line, as in Vaswani et al. (2017) and Tai et al. (2015).
_SUBSCRIPTS = {
    "query": "_Q",
    "key": "_K",
    "value": "_V",
    "input": "_i",
    "forget": "_f",
    "keep child": "_f",
    "keep left": "_fL",
    "keep right": "_fR",
    "output": "_o",
    "new": "_u",
    "hidden": "_h",
    "logits": "_y",
    "parent": "",
}


class Line(NamedTuple):
    """One equation: `name = equation`, with its numbers."""

    name: str
    equation: str  # its right-hand side; for a given line, what it is
    value: np.ndarray  # (units,), or (slots, units)
    sources: tuple[str, ...] = ()  # the earlier lines that it reads
    arithmetic: str = ""  # the equation for one unit, with {} for each of the operands
    operands: tuple[Any, ...] = ()  # each broadcasts to the value
    is_share: bool = False  # it lies between 0 and 1, as a gate or a probability does


class Equations:
    """Lines by name, in order. Most methods add one, whose sources are names of earlier lines."""

    def __init__(self) -> None:
        self.lines: dict[str, Line] = {}
        self.state_parts: tuple[str, ...] = ()  # the lines that make the state, if not the last
        self.is_independent = True  # false if it only asked the model for its own result

    def __getitem__(self, name: str) -> np.ndarray:
        return self.lines[name].value

    @property
    def result(self) -> np.ndarray:
        """Return the state that the step ends on, as one flat vector."""
        parts = self.state_parts or list(self.lines)[-1:]
        return np.concatenate([self[name].T.ravel() for name in parts])

    def add(self, line: Line) -> None:
        self.lines[line.name] = line._replace(value=np.atleast_1d(np.asarray(line.value, float)))

    def given(self, name: str, value: np.ndarray, about: str) -> None:
        """Add an input, which no equation computes."""
        self.add(Line(name, about, value))

    def layer(
        self, name: str, function: str, sources: Sequence[str], weight: Any, bias: Any = None
    ) -> None:
        """Add function(x @ weight + bias), where x is the sources side by side."""
        x = np.concatenate([self[source] for source in sources], -1)
        weighted = x @ backends.to_numpy(weight)
        inputs = sources[0] if len(sources) == 1 else f"[{', '.join(sources)}]"
        subscript = _SUBSCRIPTS.get(name, f"_{name}")
        if bias is None and not function:
            self.add(Line(name, f"W{subscript}·{inputs}", weighted, tuple(sources)))
            return
        bias = 0.0 if bias is None else backends.to_numpy(bias).ravel()
        equation = f"W{subscript}·{inputs} + b{subscript}"
        arithmetic = "{} + {}"
        if function:
            equation = f"{function}({equation})"
            arithmetic = f"{function}({arithmetic})"
        value = _FUNCTIONS[function](weighted + bias)
        operands = weighted, bias
        is_gate = function == "σ"
        self.add(Line(name, equation, value, tuple(sources), arithmetic, operands, is_gate))

    def sum_of_products(self, name: str, *pairs: tuple[str, str]) -> None:
        """Add a × b + c × d + ..., unit by unit, for the pairs (a, b), (c, d) and so on."""
        sources = tuple(source for pair in pairs for source in pair)
        equation = " + ".join(f"{a} × {b}" for a, b in pairs)
        value = sum(self[a] * self[b] for a, b in pairs)
        arithmetic = " + ".join(["{} × {}"] * len(pairs))
        self.add(
            Line(name, equation, np.asarray(value), sources, arithmetic, self._values(sources))
        )

    def pointwise(
        self, name: str, form: str, function: Callable[..., np.ndarray], *sources: str
    ) -> None:
        """Add a function of the sources, unit by unit. `form` spells it, with {} for each."""
        operands = self._values(sources)
        self.add(Line(name, form.format(*sources), function(*operands), sources, form, operands))

    def layer_norm(self, name: str, source: str, norm: Any) -> None:
        x = self[source]
        mean = x.mean()
        spread = np.sqrt(x.var() + norm.eps)
        gain, bias = backends.to_numpy(norm.weight), backends.to_numpy(norm.bias)
        value = (x - mean) / spread * gain + bias
        equation = f"({source} − mean) / spread × gain + bias"
        operands = x, mean, spread, gain, bias
        self.add(Line(name, equation, value, (source,), "({} − {}) / {} × {} + {}", operands))

    def softmax(self, name: str, source: str) -> None:
        x = self[source]
        powers = np.exp(x - x.max())
        operands = x, x.max(), powers.sum()
        value = powers / powers.sum()
        equation = f"exp({source} − their max) / the sum of those"
        arithmetic = "exp({} − {}) / {}"
        self.add(Line(name, equation, value, (source,), arithmetic, operands, is_share=True))

    def score(self, query: str, key: str, position: float | None) -> None:
        """Add an attention score, from a query, a key and what their positions add."""
        self.sum_of_products("products", (query, key))
        total = self["products"].sum()
        width = len(self[query])
        equation = f"Σ products / √{width}"
        arithmetic = f"{{}} / √{width}"
        match = np.asarray(total / np.sqrt(width))
        if position is None:
            self.add(Line("score", equation, match, ("products",), arithmetic, (total,)))
            return
        self.add(Line("match", equation, match, ("products",), arithmetic, (total,)))
        about = "what the tokens' places add, whatever they hold"
        self.given("position", np.asarray(position), about)
        self.pointwise("score", "{} + {}", np.add, "match", "position")

    def _values(self, names: Sequence[str]) -> tuple[np.ndarray, ...]:
        return tuple(self[name] for name in names)


def with_children(left: np.ndarray, right: np.ndarray) -> Equations:
    equations = Equations()
    equations.given("left", left, "the left child's state")
    equations.given("right", right, "the right child's state")
    return equations
