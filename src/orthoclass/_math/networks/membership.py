"""Membership: how much of each class's update a sample receives."""

from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor

# (n, r) features z and the (n, K) lengths ‖Sⱼz‖ of their residuals → (n, K) weights π
Membership: TypeAlias = Callable[[Tensor, Tensor], Tensor]
ROUNDING = 16  # bounds the error of a squared residual, in units of ‖z‖² times the precision
TOLERATED = 1e-3  # the most by which that may change a weight; a tenth of it is usual


def membership(residuals: Tensor, sharpness: Tensor) -> Tensor:
    """Return π = softmax over j of −sharpnessⱼ ‖Sⱼz‖: λαⱼ in the paper, λ when balanced."""
    pi = torch.softmax(-sharpness * residuals, dim=1)
    return pi.masked_fill(pi < torch.finfo(pi.dtype).eps / 100, 0)  # it would be lost in any sum


def doubtful(residuals: Tensor, z: Tensor, sharpness: Tensor) -> Tensor:
    """Return the rows whose membership feels the rounding in ‖Sⱼz‖², which is a share of ‖z‖².

    A weight moves by about the doubt in the two leading logits, times the odds of the second.
    """
    slack = ROUNDING * torch.finfo(residuals.dtype).eps * z.norm(dim=1, keepdim=True) ** 2
    least, most = (sharpness * (residuals**2 + e).clamp(min=0).sqrt() for e in (-slack, slack))
    odds, leading = (most.amin(dim=1, keepdim=True) - least).clamp(-60, 0).exp().topk(2)
    doubt = (most - least).gather(1, leading).amax(dim=1)
    return (odds[:, 1] * doubt > TOLERATED).nonzero()[:, 0]
