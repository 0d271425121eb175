"""The precision that the factors need, whatever the caller has chosen for its own work."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import torch
from torch import Tensor


@contextmanager
def own_precision() -> Iterator[None]:
    """Suspend the caller's autocast and TF32: the factors that we solve with need all their bits.

    It also serves as a decorator.
    """
    with ExitStack() as stack:
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        _suspend_tf32_in_products(stack)
        _suspend_tf32_in_convolutions(stack)
        yield


def widest(Z: Tensor) -> torch.dtype:
    """Return float64, except on Apple's GPUs, which lack it."""
    return torch.float32 if Z.is_mps else torch.float64


def _suspend_tf32_in_products(stack: ExitStack) -> None:
    """Torch has two sets of switches, and the older refuses to be read once the newer is used."""
    try:
        chosen = torch.get_float32_matmul_precision()
    except RuntimeError:
        for backend in (torch.backends.cuda, torch.backends.mkldnn):
            _switch(stack, backend.matmul, "fp32_precision", "ieee")
        return
    if chosen != "highest":
        stack.callback(torch.set_float32_matmul_precision, chosen)
        torch.set_float32_matmul_precision("highest")


def _suspend_tf32_in_convolutions(stack: ExitStack) -> None:
    """These have switches of their own, again in two sets. cuDNN's is on by default."""
    with suppress(RuntimeError):
        if torch.backends.cudnn.allow_tf32:
            _switch(stack, torch.backends.cudnn, "allow_tf32", False)
    for backend in (torch.backends.cudnn, torch.backends.mkldnn):
        if hasattr(backend, "conv") and backend.conv.fp32_precision not in ("none", "ieee"):
            _switch(stack, backend.conv, "fp32_precision", "ieee")


def _switch(stack: ExitStack, owner: object, name: str, value: object) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)
