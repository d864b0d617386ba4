"""Binary trees as flat arrays, and the batched evaluation of a cell over them.

Read `tree.py` (one tree), `forest.py` (a batch), `schedule.py` (which nodes share a call of the
cell) and `executor.py` (making those calls). `fused.py` is a faster executor for built-in cells.
"""

from engine.trees.executor import encode

__all__ = ["encode"]
