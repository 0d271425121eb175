"""Coordinates on each class's own span, for dense or sparse rows. Classes come in batches."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from orthoclass._math.batches import Batch
from orthoclass._math.module import Fitted
from orthoclass._math.networks.shares import Shares, products
from orthoclass._math.resolvent import inverse
from orthoclass._math.rows import Rows, dense, in_pieces, lower_gram, product, solve, sphere, take

# What `_shifted_factor` adds for each row of a class: far below the rounding of layers of this
# type, and yet enough that the noise in a product, divided by its root, stays small.
SHIFT = {torch.float32: 1e-12, torch.float64: 2e-16}


class ClassSpans(Fitted):
    """The orthonormal bases Qⱼ = Uⱼᵀ Lⱼ⁻¹ Bⱼ of k classes, kept as their factors.

    Bⱼ holds the s rows of class j, and Lⱼ Lⱼᵀ = Bⱼ Bⱼᵀ. Only LastNorm has the rotation Uⱼ. Where Bⱼ
    is orthonormal itself, there is no Lⱼ.
    """

    B: Rows  # (k s, r)
    L: Tensor | None  # (k, s, s), in float64
    U: Tensor | None  # (k, s, s)
    Q: Tensor | None  # (k s, r) the Qⱼ of dense rows, for work in their own precision

    def __init__(self, B: Rows, L: Tensor | None, Q: Tensor | None, k: int) -> None:
        super().__init__(B=B, L=L, U=None, Q=Q)
        self.k, self.s = k, B.shape[0] // k
        self.frame_axes = L is None  # every basis is just the first s axes of the frame

    @classmethod
    def of(cls, Z: Rows, batch: Batch, r: int, dtype: torch.dtype) -> tuple[Self, Tensor]:
        """Return the spans of a batch's classes, and their rows' coordinates in them.

        The rows Z lie in their first r columns. Classes of r rows or more just take those axes.
        """
        k, s = batch.rows.shape
        if s >= r:
            axes = torch.eye(r, Z.shape[1], dtype=dtype, device=batch.rows.device)
            return cls(axes.repeat(k, 1), None, None, k), batch.of(dense(Z, axes.device))[..., :r]
        B = take(Z, batch.rows.flatten())
        B = B.astype(np.float32) if dtype == torch.float32 and not isinstance(B, Tensor) else B
        G = _grams(B, k).to(batch.rows.device)
        L, nonzero = _shifted_factor(G, SHIFT[dtype] * s), G.diagonal(dim1=1, dim2=2) > 0
        # A span's first axes hold most of each row, so rounding would not average out there.
        work = torch.float64 if r < Z.shape[1] else dtype
        Q = _whitened(L.to(work), B.to(work)).to(dtype) if isinstance(B, Tensor) else None
        return cls(B, L, Q, k), L.to(dtype) * nonzero[..., None]

    def turn(self, Y: Tensor, alpha_j: Tensor) -> Tensor:
        """Take the singular vectors of the rows Y as the axes, and return Y on those.

        An eigensolver errs in proportion to the largest eigenvalue. The layers turn on the small
        ones of YᵀY, and those are its resolvent's large ones, so this way float32 is enough.
        """
        U = torch.linalg.eigh(inverse(lower_gram(Y.mT), alpha_j)).eigenvectors
        Q = None if self.Q is None else (U.mT @ self.Q.unflatten(0, U.shape[:2])).flatten(0, 1)
        self.hold(U=U, Q=Q)
        return product(Y, U)

    def project(self, z: Tensor) -> Tensor:
        """Return the coordinates pⱼ = z Qⱼᵀ, of shape (k, n, s), in the precision of z."""
        if self.Q is not None and self.Q.dtype == z.dtype:
            return products(z, self.Q, self.k)
        P = (
            z[:, : self.s].expand(self.k, -1, -1)
            if self.frame_axes
            else products(z, self.B, self.k)
        )
        P = P if self.L is None else solve(self.L.to(z.dtype), P.mT).mT
        if self.U is None:
            return P
        turned = product(P, self.U.to(z.dtype))
        # In more digits than its own, U is not orthogonal, and would change the length.
        return turned if z.dtype == self.U.dtype else sphere(turned) * P.norm(dim=2, keepdim=True)

    def add(self, steps: Shares, total: Tensor) -> Tensor:
        """Return total + Σⱼ bⱼ Qⱼ, for the steps bⱼ. It may overwrite ``total``."""
        if self.Q is not None:
            return steps.add_product(self.Q, total)
        b = steps.values if self.U is None else product(steps.values, self.U.mT)
        b = b if self.L is None else solve(self.L.to(b.dtype), b.mT, transposed=True).mT
        return steps._replace(values=b).add_product(self.B, total)

    def write_out(self) -> None:
        """Keep only Lⱼ⁻¹ Bⱼ, in float64: it is dense, but survives an export or a cast."""
        if self.L is not None:
            self.hold(B=_whitened(self.L, dense(self.B, self.L.device).double()), L=None, Q=None)


def _whitened(L: Tensor, B: Tensor) -> Tensor:
    return solve(L, B.unflatten(0, L.shape[:2])).flatten(0, 1).contiguous()


def _grams(B: Rows, k: int) -> Tensor:
    """Return each Bⱼ Bⱼᵀ in float64, right on and below the diagonal."""
    s = B.shape[0] // k
    if not isinstance(B, Tensor):
        classes = (B[j * s : (j + 1) * s].astype(np.float64) for j in range(k))
        return torch.from_numpy(np.stack([(B_j @ B_j.T).toarray() for B_j in classes]))
    G = B.new_empty(k, s, s, dtype=torch.float64)
    return in_pieces(lambda classes: lower_gram(classes.double()), B.unflatten(0, (k, s)), G)


def _shifted_factor(G: Tensor, shift: float) -> Tensor:
    """Return the Cholesky factor of G + shift · I, which dependent rows have too.

    It is as if each row had a short part of its own, in which no new sample has a share. That moves
    a resolvent by at most α · shift, which is no more than rounding does.
    """
    identity = torch.eye(G.shape[1], dtype=G.dtype, device=G.device)
    while True:
        L, failed = torch.linalg.cholesky_ex(G.add(identity, alpha=shift))
        if not failed.any():
            return L
        shift *= 16  # the rounding of G was larger
