"""The child-sum Tree-LSTM (Tai et al., 2015), whose nodes may have any number of children.

    sum h = Σ h_k        f_k = σ(W x + U h_k + b)        i, o, new from x and sum h
    c = i × new + Σ f_k × c_k        h = o × tanh(c)

It reads curried trees, where a node starts as its word or category x and takes in one child at a
time. So one binary cell that keeps the two sums runs it on the batched executor, and after a node's
last child, h and c are those of the equations above.
"""

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.models.batch import Batch
from engine.models.cells import split_outputs
from engine.models.heads import MLPHead
from engine.models.network import Network
from engine.models.preset import TREEBANK_RECIPE, Preset, Problem
from engine.models.recursive import ForestPlan
from engine.models.sites import UNWATCHED, Sites
from engine.models.tree import TreeEncoder, TreeSettings
from engine.models.worked.equations import Equations

_PARTS = ("h", "c", "x", "sum h", "kept c")  # of a state, side by side


def _h_of(state: AnyTensor) -> AnyTensor:
    return state.chunk(len(_PARTS), -1)[0]


class ChildSumCell(nn.Module):
    def __init__(self, size: int, dropout: float) -> None:
        self.forget = nn.Linear(2 * size, size)
        self.update = nn.Linear(2 * size, 3 * size)
        self.dropout = nn.Dropout(dropout)

    def _state(self, x: AnyTensor, sum_h: AnyTensor, kept_c: AnyTensor) -> AnyTensor:
        input_gate, output_gate, new = self.update(nn.cat([x, sum_h], -1)).chunk(3, -1)
        c = input_gate.sigmoid() * self.dropout(new.tanh()) + kept_c
        h = output_gate.sigmoid() * c.tanh()
        return nn.cat([h, c, x, sum_h, kept_c], -1)

    def without_children(self, x: AnyTensor) -> AnyTensor:
        zeros = backends.of(x).zeros(x.shape, x)
        return self._state(x, zeros, zeros)

    def gates(self, node: AnyTensor, child: AnyTensor) -> dict[str, AnyTensor]:
        _, _, x, _, _ = node.chunk(5, -1)
        child_h = _h_of(child)
        return {"keep child": self.forget(nn.cat([x, child_h], -1)).sigmoid()}

    def forward(self, node: AnyTensor, child: AnyTensor) -> AnyTensor:
        _, _, x, sum_h, kept_c = node.chunk(5, -1)
        child_h, child_c, *_ = child.chunk(5, -1)
        keep = self.gates(node, child)["keep child"]
        return self._state(x, sum_h + child_h, kept_c + keep * child_c)

    def equations(self, node: np.ndarray, child: np.ndarray) -> Equations:
        _, _, x, sum_h, kept_c = np.split(node, 5)
        child_h, child_c, *_ = np.split(child, 5)
        equations = Equations()
        equations.given("x", x, "the vector of the node's word or category")
        equations.given("h so far", sum_h, "the sum of its earlier children's h")
        equations.given("child h", child_h, "what the new child shows")
        equations.given("child c", child_c, "the new child's memory")
        equations.given("c so far", kept_c, "what it has kept of its earlier children's memories")
        equations.pointwise("sum h", "{} + {}", np.add, "h so far", "child h")
        equations.layer("keep child", "σ", ["x", "child h"], self.forget.weight, self.forget.bias)
        names = "c so far", "keep child", "child c"
        equations.pointwise("kept c", "{} + {} × {}", lambda a, b, c: a + b * c, *names)
        to_input, to_output, to_new = split_outputs(self.update.weight, self.update.bias, 3)
        equations.layer("input", "σ", ["x", "sum h"], *to_input)
        equations.layer("output", "σ", ["x", "sum h"], *to_output)
        equations.layer("new", "tanh", ["x", "sum h"], *to_new)
        equations.pointwise(
            "c", "{} + {} × {}", lambda a, b, c: a + b * c, "kept c", "input", "new"
        )
        equations.pointwise("h", "{} × tanh({})", lambda gate, c: gate * np.tanh(c), "output", "c")
        equations.state_parts = _PARTS
        return equations


class ChildSumEncoder(TreeEncoder):
    def __init__(self, words: int, size: int, settings: TreeSettings) -> None:
        cell = ChildSumCell(size, settings.dropout)
        super().__init__(nn.Embedding(words, size, std=0.3), cell, settings.schedule)
        self.width = len(_PARTS) * size

    def plan(self, batch: Batch, sites: Sites = UNWATCHED, name: str | None = None) -> ForestPlan:
        schedule, rows, _ = super().plan(batch, sites, name)
        return ForestPlan(schedule.with_separate_leaves(), rows, schedule.words)

    def table(self, plan: ForestPlan) -> AnyTensor:
        return self.op.without_children(self.embedding(plan.words))


class ChildSumHead(MLPHead):
    """Classifies from the h part of each state alone."""

    def forward(self, a: AnyTensor, b: AnyTensor = None) -> AnyTensor:
        if b is None:
            return super().forward(_h_of(a))
        return super().forward(_h_of(a), _h_of(b))

    def write_equations(self, equations: Equations, roots: list[str]) -> None:
        for name in roots:
            equations.given(name, np.split(equations[name], 5)[0], f"h at the root of {name}")
        super().write_equations(equations, roots)


def _build(settings: TreeSettings, problem: Problem) -> Network:
    size = settings.width
    head = ChildSumHead(
        size, problem.sides, settings.head_width, problem.classes, settings.head_dropout
    )
    return Network(ChildSumEncoder(problem.words, size, settings), head, problem.sides)


CHILD_SUM = Preset(
    "child-sum",
    "Is told the tree, and adds up any number of children at each node",
    TreeSettings,
    _build,
    title="Child-sum tree",
    tuned={"trees": dict(TREEBANK_RECIPE, width=64)},
    tasks=("trees",),
    reads_curried_trees=True,
    follows_tree=True,
)
