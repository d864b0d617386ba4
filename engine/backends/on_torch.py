"""The backend functions on torch. `on_numpy` says what each one does."""

import itertools
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, cat, no_grad
from torch.autograd.forward_ad import unpack_dual
from torch.nn import functional
from torch.nn.functional import elu

from engine.errors import InputError

__all__ = ["cat", "elu", "no_grad"]

tanh_backward = torch.ops.aten.tanh_backward.default
sigmoid_backward = torch.ops.aten.sigmoid_backward.default

_BATCHES_BETWEEN_TRIMS = 20
_mps_batches = itertools.count(1)


def devices() -> list[str]:
    """List the devices that work here."""
    working = [] if _cuda_fault("cuda") else ["cuda"]
    if torch.backends.mps.is_available():
        working.append("mps")
    return [*working, "cpu"]


def find_device(name: str) -> str:
    if name == "auto":  # never MPS, which compiles a graph for each of our thousands of shapes
        return "cpu" if _cuda_fault("cuda") else "cuda"
    present = ["cuda"] if torch.cuda.is_available() else []
    present += [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if name.startswith("cuda") and "cuda" not in present:
        raise InputError(f"there is no device {name!r} here: {_why_no_cuda()}")
    if name not in present:
        raise InputError(f"there is no device {name!r} here; torch finds {', '.join(present)}")
    if name.startswith("cuda") and (fault := _cuda_fault(name)):
        raise InputError(f"the device {name!r} does not work: {fault}")
    return name


def _why_no_cuda() -> str:
    """Say why there is no CUDA. A CPU build or an old driver would otherwise look like no GPU."""
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:
        return f"torch {torch.__version__} says: {' '.join(str(error).split())}"
    return "torch finds no GPU"


def _cuda_fault(name: str) -> str | None:
    """Say why a small sum fails on this GPU. torch calls it available even with no code for it."""
    if not torch.cuda.is_available():
        return "torch finds no GPU"
    # Under torchrun each process tries its own GPU, since a trial takes memory there for good.
    number = int(name.partition(":")[2] or 0) + int(os.environ.get("LOCAL_RANK", 0))
    device = f"cuda:{number % torch.cuda.device_count()}"
    try:
        torch.ones(2, device=device).sum().item()
    except RuntimeError as error:
        if "no kernel image" not in str(error):
            return str(error).strip().partition("\n")[0]
        build = "cu126" if torch.cuda.get_device_capability(device) < (7, 5) else "cu130"
        return (
            f"torch {torch.__version__} has no code for the {torch.cuda.get_device_name(device)}. "
            "Run: pip install --force-reinstall torch "
            f"--index-url https://download.pytorch.org/whl/{build}"
        )
    return None


def trim_cache(like: Tensor) -> None:
    if like.is_mps and next(_mps_batches) % _BATCHES_BETWEEN_TRIMS == 0:
        torch.mps.empty_cache()


def seed(number: int) -> None:
    torch.manual_seed(number)


def parameter(values: np.ndarray, device: str = "cpu", requires_grad: bool = True) -> Tensor:
    return torch.nn.Parameter(torch.tensor(values, device=device), requires_grad)


def is_declared_parameter(x: Tensor) -> bool:
    return isinstance(x, torch.nn.Parameter)


def constant(values: Any, like: Tensor) -> Tensor:
    made = torch.as_tensor(values)
    return made.to(like.device, like.dtype if made.is_floating_point() else None)


def indexes(values: np.ndarray | Tensor, like: Tensor) -> Tensor:
    return torch.as_tensor(values).to(like.device, non_blocking=like.is_cuda)


def zeros(shape: Sequence[int], like: Tensor) -> Tensor:
    return like.new_zeros(shape)


def empty(shape: Sequence[int], like: Tensor) -> Tensor:
    return like.new_empty(shape)


def to_numpy(x: Tensor) -> np.ndarray:
    if x.dtype == torch.bfloat16:  # numpy has no such type
        x = x.float()
    return x.detach().cpu().numpy()


def storage(x: Tensor) -> Tensor:
    return x.detach() if x.requires_grad else x


def squared_norm(memory: Tensor) -> Tensor:
    if memory.dtype == torch.float16:
        memory = memory.float()
    return (memory * memory).sum()


def take(x: Tensor, rows: Tensor) -> Tensor:
    if rows.ndim == 1:
        return x.index_select(0, rows)  # its backward is far quicker than that of x[rows]
    return x.index_select(0, rows.ravel()).reshape(*rows.shape, *x.shape[1:])


def sum_rows(x: Tensor, pairs: Tensor) -> Tensor:
    return take(x, pairs).sum(1)


def add_rows(target: Tensor, rows: Tensor, values: Tensor) -> None:
    target.index_add_(0, rows, values)


def copy_into(target: Tensor, values: Tensor) -> None:
    target.copy_(values)


def linear_into(target: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> None:
    torch.addmm(bias, x, weight, out=target)


def add_product(target: Tensor, a: Tensor, b: Tensor) -> None:
    target.addmm_(a, b)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if x.ndim == 2 and bias is not None:  # spares two transposes
        return torch.addmm(bias, x, weight)
    return functional.linear(x, weight.T, bias)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias, eps)


def normalise_columns(x: Tensor, eps: float = 1e-6) -> Tensor:
    mean_square = (x * x).mean(-2, keepdim=True)  # (..., 1, columns)
    return x * (mean_square + eps).rsqrt()


def attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, bias)


def stick_breaking(scores: Tensor) -> Tensor:
    return (scores - functional.softplus(scores).cumsum(-1)).exp()


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy(logits.reshape(-1, logits.shape[-1]), targets.reshape(-1))


def dropout(x: Tensor, probability: float, rng: np.random.Generator) -> Tensor:
    if x.is_cpu:  # the same mask as on the numpy backend
        draws = torch.from_numpy(rng.random(tuple(x.shape), np.float32))
    else:
        generator = torch.Generator(x.device).manual_seed(int(rng.integers(2**62)))
        draws = torch.rand(x.shape, device=x.device, generator=generator)
    kept = draws >= probability
    return x * kept / (1 - probability)


class _CustomBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, fast: Any, plain: Any, *inputs: Tensor) -> Tensor:
        value, ctx.backward_function = fast(*[x.detach() for x in inputs])
        ctx.plain = plain
        ctx.save_for_backward(*inputs)
        return value

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors  # raises if they were changed in place, or freed
        create_graph = torch.is_grad_enabled()
        grads_are_batched = torch._C._functorch.is_legacy_batchedtensor(gradient)
        if create_graph or grads_are_batched:
            gradients = _ordinary_backward(ctx.plain, inputs, gradient, create_graph)
        else:
            with torch.autocast("cuda" if gradient.is_cuda else "cpu", enabled=False):
                gradients = ctx.backward_function(gradient)
        return None, None, *gradients  # `fast` and `plain` have none


def _ordinary_backward(
    plain: Callable[..., Tensor], inputs: Sequence[Tensor], gradient: Tensor, create_graph: bool
) -> list[Tensor | None]:
    """Compute the value again in ordinary operations, and let torch differentiate those."""
    with torch.enable_grad():
        value = plain(*inputs)
    wanted = [x for x in inputs if x.requires_grad]
    gradients = iter(
        torch.autograd.grad(value, wanted, gradient, create_graph=create_graph, allow_unused=True)
    )
    return [next(gradients) if x.requires_grad else None for x in inputs]


def is_recording() -> bool:
    return torch.is_grad_enabled()


def with_custom_backward(
    fast: Callable[..., Any], plain: Callable[..., Tensor], *inputs: Tensor
) -> Tensor:
    device = inputs[0].device.type
    autocasting = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    has_tangents = any(unpack_dual(x).tangent is not None for x in inputs)
    if autocasting or has_tangents or torch._C._are_functorch_transforms_active():
        return plain(*inputs)
    return _CustomBackward.apply(fast, plain, *inputs)
