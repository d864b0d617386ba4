"""Where a model computes: on which backend, and on which device."""

from engine import backends, paths
from engine.errors import InputError, option

BACKENDS = ("auto", "numpy", "torch")


def check_backend(backend: str, device: str) -> None:
    if backend not in BACKENDS:
        raise InputError(f"unknown backend {backend!r}; choose from {', '.join(BACKENDS)}")
    if backend == "numpy" and device not in ("cpu", "auto"):
        raise InputError(
            f"the numpy backend has no device {device!r}; use {option('backend', 'torch')}"
        )


def choose_backend(backend: str, device: str, processes: int = 1) -> tuple[str, str]:
    """Choose a backend and a device. "auto" takes torch only for GPUs and for torchrun."""
    check_backend(backend, device)
    if backend == "numpy":
        if processes > 1:
            raise InputError("training in several processes needs the torch backend")
        return "numpy", "cpu"
    if device == "auto" and paths.IN_BUNDLE:  # it has no torch to look for a GPU with
        device = "cpu"
    may_be_numpy = backend == "auto" and processes == 1
    if not (may_be_numpy and device == "cpu"):  # spares importing torch
        device = backends.named("torch").find_device(device)
    if may_be_numpy and device == "cpu":
        return "numpy", "cpu"
    return "torch", device
