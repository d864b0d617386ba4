"""Data-parallel training. Under `torchrun`, each process takes a share of every batch."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from engine import backends
from engine.backends import AnyTensor
from engine.errors import InputError, counted, explain

T = TypeVar("T")


class ProcessGroup:
    """The processes that train one model. This class is a group of one; `_TorchGroup` has more."""

    rank = 0
    world_size = 1

    @property
    def is_main_process(self) -> bool:
        """Is this the one process that touches the run folder? The others may not even see it."""
        return self.rank == 0

    def local_device(self, name: str) -> str:
        """Return the device that this process takes when the run asks for `name`."""
        return name

    def connect(self, device: str) -> None:
        """Get ready to exchange gradients that are on `device`."""

    def broadcast(self, value: Any) -> Any:
        """Return the main process's `value`, in every process."""
        return value

    def from_main_process(self, work: Callable[[], T]) -> T:
        """The main process does the work, and every process gets its result or its error."""
        result = None
        with self.failing_together():
            if self.is_main_process:
                result = work()
        return self.broadcast(result)

    def any(self, flag: bool) -> bool:
        """Is `flag` true in any process?"""
        return flag

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """An error inside this block ends every process, so that none waits for one that left."""
        yield

    def average_gradients(
        self, parameters: Sequence[AnyTensor], loss: float, answers: int
    ) -> float:
        """Make the gradients those of the whole batch, and return its loss."""
        return loss


def gpu_for_rank(name: str, local_rank: int, gpus: int) -> str:
    """A machine's processes take consecutive GPUs: from 0 for "cuda", and from N for "cuda:N"."""
    first = int(name.partition(":")[2] or 0)
    number = first + local_rank
    if number >= gpus:
        raise InputError(
            f"each process needs a GPU of its own, and this one would take cuda:{number}, "
            f"but the machine has {counted(gpus, 'GPU')}; lower --nproc-per-node"
        )
    return f"cuda:{number}"


class _TorchGroup(ProcessGroup):
    """Everything travels through gloo on the CPU, apart from gradients that NCCL can carry."""

    def __init__(self, on_leaving: ExitStack) -> None:
        self.torch = backends.import_torch()
        self.dist = self.torch.distributed
        self._on_leaving = on_leaving
        if not self.dist.is_initialized():  # a person's script may have its own group
            self.dist.init_process_group("gloo")
            on_leaving.callback(self.dist.destroy_process_group)
        self.rank = self.dist.get_rank()
        self.world_size = self.dist.get_world_size()
        self._gloo = self._new_group("gloo")
        self._nccl = None

    def _new_group(self, backend: str) -> Any:
        group = self.dist.new_group(backend=backend)
        self._on_leaving.callback(self.dist.destroy_process_group, group)
        return group

    def local_device(self, name: str) -> str:
        if not name.startswith("cuda"):
            return name
        local_rank = int(os.environ.get("LOCAL_RANK", 0))
        return gpu_for_rank(name, local_rank, self.torch.cuda.device_count())

    def connect(self, device: str) -> None:
        has_nccl = device.startswith("cuda") and self.dist.is_nccl_available()
        if not self.any(not has_nccl):  # under --device auto, machines may differ
            self._on_leaving.enter_context(self.torch.cuda.device(device))
            self._nccl = self._new_group("nccl")

    def broadcast(self, value: Any) -> Any:
        box = [value]
        self.dist.broadcast_object_list(box, src=0, group=self._gloo)
        return box[0]

    def any(self, flag: bool) -> bool:
        votes = self.torch.tensor([int(flag)])
        self.dist.all_reduce(votes, group=self._gloo)
        return bool(votes)

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._gather(explain(error))
            raise
        for rank, complaint in enumerate(self._gather(None)):
            if complaint is not None:
                raise InputError(f"process {rank} failed: {complaint}")

    def _gather(self, value: Any) -> list[Any]:
        values = [None] * self.world_size
        self.dist.all_gather_object(values, value, group=self._gloo)
        return values

    def _summed(self, tensor: AnyTensor) -> AnyTensor:
        if self._nccl is not None:
            self.dist.all_reduce(tensor, group=self._nccl)
            return tensor
        on_cpu = tensor.cpu()  # gloo cannot read an MPS tensor
        self.dist.all_reduce(on_cpu, group=self._gloo)
        return on_cpu.to(tensor.device)

    def average_gradients(
        self, parameters: Sequence[AnyTensor], loss: float, answers: int
    ) -> float:
        torch = self.torch
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        was_used = [float(p.grad is not None) for p in parameters]

        # One message holds it all: (every gradient, a flag for each parameter, the loss, 1).
        tail = gradients[0].new_tensor([*was_used, loss, 1])
        message = torch.cat([*(gradient.ravel() for gradient in gradients), tail])
        total = self._summed(message * answers)  # shares differ in size, so each is weighted
        mean = total / total[-1]  # the 1 has become the number of answers in the whole batch

        sizes = [parameter.numel() for parameter in parameters]
        *gradients, tail = mean.split([*sizes, len(tail)])
        *was_used, loss, _ = tail.tolist()
        for parameter, gradient, used in zip(parameters, gradients, was_used, strict=True):
            parameter.grad = gradient.view_as(parameter) if used else None
        return loss


@contextmanager
def join_process_group() -> Iterator[ProcessGroup]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup()
    else:
        with ExitStack() as on_leaving:
            yield _TorchGroup(on_leaving)
