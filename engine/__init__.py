"""Treelens without its window: models, their traces, and training.

    import engine

    model = engine.load("transformer")
    trace = model.trace("not (a and b)", "not a or not b")
    trace.sides[0].attention  # (layers, heads, query, key)

The names below load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from engine.fit import fit  # at once, or importing its module later would hide the function

if TYPE_CHECKING:
    from engine.analysis.ablation import rank_heads
    from engine.analysis.class_probe import probe
    from engine.analysis.explanation import explain
    from engine.analysis.relations import relation_heads
    from engine.analysis.words import by_word
    from engine.inference.edits import Ablate, Bind, Patch
    from engine.inference.model import Model
    from engine.inference.trace import Side, Trace
    from engine.inference.verdict import Verdict
    from engine.loading import load
    from engine.tasks.exact.task import ExactTask
    from engine.training.api import sweep, train

__version__ = "1.0.0"
__all__ = [
    "Ablate",
    "Bind",
    "ExactTask",
    "Model",
    "Patch",
    "Side",
    "Trace",
    "Verdict",
    "by_word",
    "explain",
    "fit",
    "load",
    "probe",
    "rank_heads",
    "relation_heads",
    "sweep",
    "train",
]

_MODULES = {
    "Ablate": "engine.inference.edits",
    "Bind": "engine.inference.edits",
    "Patch": "engine.inference.edits",
    "Model": "engine.inference.model",
    "load": "engine.loading",
    "Side": "engine.inference.trace",
    "Trace": "engine.inference.trace",
    "Verdict": "engine.inference.verdict",
    "explain": "engine.analysis.explanation",
    "probe": "engine.analysis.class_probe",
    "rank_heads": "engine.analysis.ablation",
    "relation_heads": "engine.analysis.relations",
    "by_word": "engine.analysis.words",
    "ExactTask": "engine.tasks.exact.task",
    "sweep": "engine.training.api",
    "train": "engine.training.api",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'engine' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
