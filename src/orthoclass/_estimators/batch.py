"""A loss's batch: checked, at unit length, and if need be gathered from all processes."""

from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor

from orthoclass._math.geometry import unit
from orthoclass._math.losses import IGNORED
from orthoclass._math.precision import has_values, may_look


def check_batch(features: Tensor, *labels: Tensor, soft: bool = False) -> None:
    """Check the types and shapes of a batch, and of its labels if it has any."""
    for name, value in zip(("features", "labels"), (features, *labels), strict=False):
        if not isinstance(value, Tensor):
            raise TypeError(
                f"{name} must be a tensor, not {type(value).__name__}. Use torch.as_tensor, and "
                "number any text labels first."
            )
    real = features.layout == torch.strided and features.is_floating_point()
    if not real or features.ndim not in (2, 3) or 0 in (*features.shape[:-2], features.shape[-1]):
        raise ValueError(
            "features must be a dense floating-point tensor of shape (n, d) or (views, n, d), got "
            f"{features.dtype} of shape {tuple(features.shape)}. Call loss(features, labels), in "
            "that order, and pool a feature map to one vector."
        )
    for y in labels:
        ndim = 2 if soft and y.is_floating_point() else 1
        inexact = y.is_complex() or (y.is_floating_point() and ndim == 1)
        if inexact or y.ndim != ndim or y.shape[0] != features.shape[-2]:
            raise ValueError(
                f"labels must hold one integer{', or a row of probabilities,' if soft else ''} for "
                f"each of the {features.shape[-2]} rows, got {y.dtype} of shape {tuple(y.shape)}. "
                "Use labels.flatten().long(), or labels.argmax(1) for one-hot labels. For features "
                "of shape (n, views, d), use features.transpose(0, 1)."
            )
        if ndim == 2 and may_look(y):
            wrong = (y < -1e-4).any(dim=1) | ((y.sum(dim=1) - 1).abs() > 0.02)  # beyond rounding
            if wrong.any():
                raise ValueError(
                    f"Row {wrong.nonzero()[0, 0]} of the membership has a negative entry, or does "
                    "not sum to 1. Use logits.softmax(dim=1)."
                )


def read_batch(
    features: Tensor, *labels: Tensor, gather: bool, soft: bool = False
) -> tuple[Tensor, ...]:
    """Return the unit rows in float32 or better, and beside them the labels or the membership."""
    check_batch(features, *labels, soft=soft)
    Z = features.to(torch.promote_types(features.dtype, torch.float32))
    ys = [y.to(Z.device, Z.dtype if y.ndim == 2 else torch.int64) for y in labels]
    for y in ys:
        if y.ndim == 1 and (not may_look(y) or IGNORED in y.tolist()):
            Z = Z.where(y[:, None] != IGNORED, 0)
    if gather and dist.is_available() and dist.is_initialized():
        Z, *ys = _from_all_processes([Z.movedim(-2, 0), *ys])
        Z = Z.movedim(0, -2)
    if has_values(Z) and Z.shape[-2] == 0:
        raise ValueError(f"The batch is empty: features has shape {tuple(Z.shape)}. Skip it.")
    return unit(Z), *ys


def _from_all_processes(parts: list[Tensor]) -> list[Tensor]:
    """Join the processes' rows in order: each pads its own with zeros, and all are added up."""
    rank, ranks = dist.get_rank(), torch.arange(dist.get_world_size(), device=parts[0].device)
    sizes = _Sum.apply((ranks == rank) * parts[0].shape[0]).tolist()
    padding = sum(sizes[:rank]), sum(sizes[rank + 1 :])
    return [_Sum.apply(F.pad(part, (0, 0) * (part.ndim - 1) + padding)) for part in parts]


class _Sum(torch.autograd.Function):
    """The sum over processes. So is its gradient, of which DistributedDataParallel takes a mean."""

    @staticmethod
    def forward(ctx: Any, part: Tensor) -> Tensor:
        total = part.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> Tensor:
        return _Sum.apply(slope)
