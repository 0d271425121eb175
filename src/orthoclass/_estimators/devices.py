"""Where the work is done, and in what precision."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import TypeAlias, TypeVar

import torch
from torch import Tensor

from orthoclass._math.module import M
from orthoclass._math.precision import own_precision as own_precision

T = TypeVar("T")
Device: TypeAlias = str | torch.device | None


def working_device(device: Device, X: object) -> torch.device:
    """Resolve the ``device`` parameter. MPS has no float64, so its work goes to the CPU."""
    if device is None:
        device = X.device if isinstance(X, Tensor) else "cpu"
    elif device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError):
        raise ValueError(
            f"device={device!r} is not a device. Use None, 'auto', 'cpu', 'cuda' or 'cuda:N'."
        ) from None
    if chosen.type == "cuda" and (chosen.index or 0) >= _usable_gpus():
        raise ValueError(
            f"device={device!r}, but torch {torch.__version__} sees {_usable_gpus()} "
            "CUDA devices. Install a CUDA build of torch, or use device='cpu'."
        )
    return torch.device("cpu") if chosen.type == "mps" else chosen


def device_if_present(device: Device) -> Device:
    """Return a device that a model remembers, or None if it is a GPU that this machine lacks."""
    kind, _, index = str(device).partition(":")
    absent = kind == "cuda" and int(index or 0) >= _usable_gpus()
    return None if absent or (kind == "mps" and not torch.backends.mps.is_available()) else device


def on_device(module: M, device: torch.device) -> M:
    """Return the module if it is on the device, and else a copy that is."""
    place = torch.empty(0, device=device).device  # "cuda" becomes "cuda:0", as tensors have it
    return module if next(module.buffers()).device == place else copied_to(module, device)


def copied_to(module: M, device: torch.device) -> M:
    """Copy a module to the device. It shares the buffers that are there, and its parameters."""
    shared = {id(tensor): tensor.to(device) for tensor in module.buffers()}
    return copy.deepcopy(module, shared | {id(weight): weight for weight in module.parameters()})


def steps_in_own_precision(steps: Iterator[T]) -> Iterator[T]:
    """Compute each item under `own_precision`, and leave the caller's loop in its own."""
    take = own_precision()(partial(next, steps, None))
    while (item := take()) is not None:
        yield item


def _usable_gpus() -> int:
    """A driver that is too old still counts its devices."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0
