"""What a step of `Recursive` would ask of a GPU, counted on torch's "meta" device without one."""

from collections import Counter

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_NO_KERNEL = ("empty", "new_empty", "empty_like", "detach")


class Launches(TorchDispatchMode):
    """Counts transfers to the device, and the operations that compute there.

    A meta tensor has no values, so whatever would wait for the device raises an error instead.
    """

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        first = result[0] if isinstance(result, tuple | list) else result
        name = operation.overloadpacket.__name__
        if isinstance(first, torch.Tensor) and first.is_meta:
            if any(getattr(each, "is_cpu", False) and each.ndim for each in tree_leaves(args)):
                self.counts["transfers"] += 1
            elif not operation.is_view and name not in _NO_KERNEL:
                self.counts["kernels"] += 1
        return result


def count(model, trees):
    """Count for one forward and backward pass. `trees` are ids or their plan."""
    model.to("meta")
    with Launches() as launches:
        model(trees).sum().backward()
    return dict(launches.counts)


if __name__ == "__main__":
    from tests.benchmarks.recursive import BATCH, LSTMOp, OwnOp, RNNOp, batches, make

    for task in ("logic", "listops"):
        ids = batches(task, BATCH)[0]
        for op in (RNNOp, LSTMOp, OwnOp):
            print(f"{op.__name__} on {task}: {count(make(op), ids)}")
