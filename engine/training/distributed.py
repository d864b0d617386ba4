"""Data-parallel training. Under `torchrun`, each process takes a share of every batch."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from engine.backends import AnyTensor


class ProcessGroup:
    """A process on its own."""

    rank, world_size = 0, 1

    @property
    def is_main_process(self) -> bool:
        """The leader alone touches the run folder."""
        return self.rank == 0

    def device(self, name: str) -> str:
        return name

    def broadcast(self, value: Any) -> Any:
        return value

    def any(self, flag: bool) -> bool:
        return flag

    def average_gradients(
        self, parameters: Sequence[AnyTensor], loss: float, answers: int
    ) -> float:
        """Make the gradients those of the whole batch, and return its loss."""
        return loss


class _Distributed(ProcessGroup):
    def __init__(self, device: str) -> None:
        import torch

        self.torch, self.dist = torch, torch.distributed
        on_gpus = device.startswith("cuda") or (device == "auto" and torch.cuda.is_available())
        # Flags and configs stay on the CPU, so gloo is needed beside NCCL.
        self.dist.init_process_group(
            "cpu:gloo,cuda:nccl" if on_gpus and torch.cuda.is_available() else "gloo"
        )
        self.rank, self.world_size = self.dist.get_rank(), self.dist.get_world_size()

    def device(self, name: str) -> str:
        if name != "cuda":
            return name
        self.torch.cuda.set_device(number := int(os.environ["LOCAL_RANK"]))
        return f"cuda:{number}"

    def broadcast(self, value: Any) -> Any:
        box = [value]
        self.dist.broadcast_object_list(box, device=self.torch.device("cpu"))
        return box[0]

    def any(self, flag: bool) -> bool:
        votes = self.torch.tensor([int(flag)])
        self.dist.all_reduce(votes)
        return bool(votes)

    def average_gradients(
        self, parameters: Sequence[AnyTensor], loss: float, answers: int
    ) -> float:
        torch = self.torch
        parts = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        used = [float(p.grad is not None) for p in parameters]
        flat = torch.cat([*(part.ravel() for part in parts), parts[0].new_tensor([*used, loss, 1])])
        flat *= answers  # shares differ in size, so each counts by its answers
        self.dist.all_reduce(flat)
        *gradients, facts = (flat / flat[-1]).split([*(p.numel() for p in parts), len(used) + 2])
        *used, loss, _ = facts.tolist()
        for parameter, gradient, was_used in zip(parameters, gradients, used, strict=True):
            parameter.grad = gradient.view_as(parameter) if was_used else None
        return loss


@contextmanager
def join_process_group(device: str) -> Iterator[ProcessGroup]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup()
        return
    group = _Distributed(device)
    try:
        yield group
    finally:
        group.dist.destroy_process_group()
