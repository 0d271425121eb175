"""Directions, and how orthogonal and how compact classes are. Rows are vectors."""

import torch
from torch import Tensor

TIE = 1e-12  # cosines or angles this close count as equal


def resolution(dtype: torch.dtype) -> float:
    """Return the relative size below which a length computed from such data is only rounding."""
    return 1e-11 if dtype == torch.float64 else 1e-5


def unit(V: Tensor, least: float | Tensor = 0.0) -> Tensor:
    """Scale each vector to length 1. One no longer than ``least`` has no direction and gives 0."""
    length = V.norm(dim=-1, keepdim=True)
    return V / length.where(length > least, torch.inf)  # whose gradient there is 0 too


def rejection(v: Tensor, Q: Tensor) -> Tensor:
    """Return the part of v that is orthogonal to the orthonormal rows of Q."""
    v = v - (Q @ v) @ Q
    return v - (Q @ v) @ Q  # the second pass removes what rounding left of the first


def pair_cosines(M: Tensor) -> Tensor:
    """Return |cos| of each pair of different rows of M (k, d), with zeros on the diagonal."""
    V = unit(M)
    return (V @ V.T).abs().fill_diagonal_(0)


def orthogonality(M: Tensor) -> Tensor:
    """Return the mean |cos| over the pairs of class means M (k, d)."""
    k = len(M)
    return pair_cosines(M).sum() / (k * (k - 1))


def compactness(M: Tensor, U: Tensor) -> Tensor:
    """Return the mean over classes of the mean cosine between a sample and its class's mean.

    M (k, d) holds each class's mean of x, and U (k, d) its mean of x / ‖x‖. An inner product is
    linear, so the mean of the cosines is the product of Uⱼ with the direction of Mⱼ.
    """
    return (unit(M) * U).sum(dim=1).mean()
