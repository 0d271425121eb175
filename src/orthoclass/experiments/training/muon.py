"""Muon (K. Jordan and others, 2024), for convolutions that a batch normalisation follows."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.85
QUINTIC = 3.4445, -4.7750, 2.0315  # Muon's own: steep at 0, and maps [0.68, 1.21] into itself
STEPS = 4


class Muon(torch.optim.Optimizer):
    """Nesterov's momentum, with each update's singular values brought near 1.

    The filters are held to a mean square length of 1. The normalisation makes their scale
    irrelevant to the network, so the rate is then the size of a step relative to them.
    """

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for W in group["params"]:
            velocity = self.state[W].setdefault("velocity", torch.zeros_like(W))
            velocity.mul_(MOMENTUM).add_(W.grad)
            update = orthogonalised(W.grad.add(velocity, alpha=MOMENTUM).flatten(1))
            W.mul_(len(W) ** 0.5 / W.norm()).sub_(update.view(W.shape), alpha=group["lr"])


def orthogonalised(X: Tensor) -> Tensor:
    """Scale X to a norm of 1, and repeat X ← (a + bA + cA²) X, where A = X Xᵀ.

    X is wide, so the steps are taken on A alone, and their product Q meets X once.
    """
    a, b, c = QUINTIC
    X = X / (X.norm() + 1e-12)
    A = X @ X.T
    Q = identity = torch.eye(len(A), dtype=X.dtype, device=X.device)
    for _ in range(STEPS):
        P = a * identity + b * A + c * A @ A
        Q, A = P @ Q, P @ A @ P
    return Q @ X
