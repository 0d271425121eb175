"""Sums over classes, Σⱼ πⱼ pⱼ Qⱼ, in which a class works only on the rows with a share in it.

The k matrices Qⱼ of shape (s, r) are given one below the other, as k s rows, or as a batch.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from orthoclass._math.rows import CACHED, Rows, inner, may_inspect, product

MOVING_A_ROW = 32  # picking a row out and adding it back costs about as much as so many columns


def products(z: Tensor, Q: Rows, k: int) -> Tensor:
    """Return each z Qⱼᵀ, of shape (k, n, s), by one product in the precision of z.

    In memory the samples come last, which makes sums over a short s several times quicker.
    """
    return inner(Q, z, z.device).to(z.dtype).unflatten(0, (k, Q.shape[0] // k)).mT


class Shares(NamedTuple):
    """πⱼ pⱼ for k classes, without most of the rows in which it is zero."""

    values: Tensor  # (k, kept, s)
    rows: Tensor | None  # (k, kept), or None if all are kept

    @classmethod
    def of(cls, pi: Tensor, P: Tensor) -> "Shares":
        """Weigh the (k, n, s) vectors P by the (k, n) membership, which is mostly one-hot."""
        k, n, s = P.shape
        if may_inspect(pi):
            kept = int(pi.count_nonzero(dim=1).max())
            if kept * (s + MOVING_A_ROW) < n * s:
                rows = pi.abs().topk(kept).indices  # a class's rows without a share come last
                j = torch.arange(k, device=P.device)[:, None]
                return cls(pi[j, rows, None] * P[j, rows], rows)
        return cls(pi[..., None] * P, None)

    def add_product(self, Q: Rows, total: Tensor) -> Tensor:
        """Return total + Σⱼ valuesⱼ Qⱼ, of shape (n, r). It may overwrite ``total``."""
        k, kept, s = self.values.shape
        if not isinstance(Q, Tensor):  # with sparse rows, zeros cost little
            return total + inner(self._side_by_side(len(total)), Q.T, total.device).to(total.dtype)
        if self.rows is None:
            W = self._side_by_side(total.shape[0])
            return total + product(W, Q.flatten(0, -2).to(W.dtype))
        size = max(1, CACHED // max(1, kept * total.shape[1])) if Q.is_cpu else k
        pieces = (A.split(size) for A in (self.values, self.rows, Q.reshape(k, s, -1)))
        for values, rows, Q_j in zip(*pieces, strict=True):
            if may_inspect(values) and len(used := values.any(dim=2).any(dim=0).nonzero()):
                values, rows = values[:, : used[-1] + 1], rows[:, : used[-1] + 1]
            total.index_add_(0, rows.flatten(), product(values, Q_j.to(total.dtype)).flatten(0, 1))
        return total

    def _side_by_side(self, n: int) -> Tensor:
        """Return the values with their zero rows, as one (n, k s) matrix."""
        W = self.values.mT
        if self.rows is not None:
            W = W.new_zeros(*W.shape[:2], n).scatter_(2, self.rows[:, None].expand_as(W), W)
        return W.flatten(0, 1).T
