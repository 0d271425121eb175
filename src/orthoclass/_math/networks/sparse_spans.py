"""The classes' spans for sparse rows, whose orthonormal bases Q would be large and dense."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from orthoclass._math.batches import Batch
from orthoclass._math.module import Fitted, Modules
from orthoclass._math.networks.class_spans import DenseSpans, singular_vectors
from orthoclass._math.networks.frame import add_scaled
from orthoclass._math.networks.layer import Rule
from orthoclass._math.networks.shares import Shares, side_by_side
from orthoclass._math.rows import Rows, inner, reciprocal, root, squared_lengths
from orthoclass._math.span import OFF_SPAN, farthest_first


class SparseBases(Fitted):
    """The bases of one batch, as Qⱼ = Uⱼᵀ Lⱼ⁻¹ Bⱼ: sparse rows, whitened and perhaps turned."""

    L: Tensor  # (k, s, s)
    U: Tensor | None

    def __init__(self, B: sp.csr_array, L: Tensor, U: Tensor | None) -> None:
        super().__init__(L=L, U=U)
        self.B = B  # (k s, d)

    def whiten(self, products: Tensor) -> Tensor:
        """Turn the (n, k s) products x Bᵀ into the coordinates x Qᵀ."""
        P = self.blocks(products)
        P = torch.linalg.solve_triangular(self.L.mT, P, upper=True, left=False)
        return side_by_side(P if self.U is None else P.to(self.U.dtype) @ self.U)

    def weights(self, Y: Tensor) -> Tensor:
        """Return W such that Wⱼ Bⱼ = Yⱼ Qⱼ, both of shape (k, n, s)."""
        Y = Y if self.U is None else Y @ self.U.mT
        return torch.linalg.solve_triangular(self.L, Y.double(), upper=False, left=False)

    def blocks(self, P: Tensor) -> Tensor:
        """Return (n, k s) columns as a (k, n, s) block for each class."""
        return P.unflatten(1, self.L.shape[:2]).transpose(0, 1)


class SparseSpans(Fitted):
    """All classes' bases, stacked as Q, and the frame in which samples then travel.

    A sample that started as x is scale · x + A Q. It is held as the row (z Qᵀ, A, scale, ‖z‖),
    which is all that a layer needs, and which is rescaled as z itself would be.
    """

    overlap: Tensor  # Q Qᵀ, with zeros in place of each class's own block

    def __init__(self, batches: list[SparseBases], dtype: torch.dtype) -> None:
        super().__init__()
        self.batches, self.widths = Modules(batches), [batch.B.shape[0] for batch in batches]
        B, device = self._stacked(), batches[0].L.device
        lower, stop = torch.zeros(B.shape[0], B.shape[0], dtype=torch.float64, device=device), 0
        for batch, width in zip(batches, self.widths, strict=True):  # below the diagonal suffices
            start, stop, s = stop, stop + width, batch.L.shape[1]
            lower[start + s :, start:stop] = batch.whiten(inner(B[start + s :], batch.B, device))
            lower[start:stop, : stop - s] = batch.whiten(lower[start:stop, : stop - s].T).T
            own = torch.arange(width, device=device) // s
            lower[start:stop, start:stop].masked_fill_(own[:, None] <= own, 0)
        lower = lower.to(dtype)
        self.register_buffer("overlap", lower + lower.T)

    @classmethod
    def of(cls, Z: sp.csr_array, rule: Rule, turn: bool) -> tuple["SparseSpans", list[Tensor]]:
        """Return the spans of the classes of Z, and each class's coordinates in its own."""
        dtype, batches, coordinates = rule.alphas.dtype, [], []
        for batch in rule.batches:
            B, L, Y = _independent(Z, batch, OFF_SPAN / 100 if dtype == torch.float64 else OFF_SPAN)
            Y = Y.to(dtype)
            U = singular_vectors(Y, rule.alphas_of(batch)) if turn else None
            batches.append(SparseBases(B, L, U))
            coordinates.append(Y if U is None else Y @ U)
        return cls(batches, dtype), coordinates

    def encode(self, x: Rows, device: torch.device) -> Tensor:
        """Return the rows x as they start."""
        parts = [batch.whiten(inner(x, batch.B, device)) for batch in self.batches]
        P = torch.cat(parts, dim=1).to(self.overlap.dtype)
        length = squared_lengths(x, device).sqrt()[:, None].to(P.dtype)
        return torch.cat([P, torch.zeros_like(P), torch.ones_like(length), length], dim=1)

    def decode(self, x: Rows, z0: Tensor, z: Tensor) -> Tensor:
        """Return scale · x + A Q."""
        _, A, scale, _ = self._parts(z)
        pairs = zip(self.batches, A.split(self.widths, dim=1), strict=True)
        W = torch.cat([side_by_side(batch.weights(batch.blocks(a))) for batch, a in pairs], dim=1)
        shift = inner(W, self._stacked().tocsc().T, z.device)  # CSC is twice as fast here
        return add_scaled(shift, scale, x)

    def on_sphere(self, z: Tensor) -> Tensor:
        """Return the rows at unit length."""
        return z * reciprocal(self.norm(z))

    def project(self, z: Tensor) -> list[Tensor]:
        """Return the coordinates pⱼ = z Qⱼᵀ."""
        columns = self._parts(z)[0].split(self.widths, dim=1)
        return [batch.blocks(P) for batch, P in zip(self.batches, columns, strict=True)]

    def norm(self, z: Tensor) -> Tensor:
        """Return ‖z‖."""
        return z[:, -1:]

    def captured(self, P: list[Tensor]) -> list[Tensor]:
        """Return ‖pⱼ‖², of shape (k, n)."""
        return [p.square().sum(dim=2) for p in P]

    def advance(self, z: Tensor, steps: list[Shares]) -> Tensor:
        """Return z + Σⱼ bⱼ Qⱼ, for the steps bⱼ."""
        P, A, scale, length = self._parts(z)
        b = torch.cat([step.whole() for step in steps], dim=1)
        after, stop = P + b, 0
        for step, strip in zip(steps, self.overlap.split(self.widths), strict=True):
            start, stop, (k, _, s) = stop, stop + len(strip), step.values.shape
            others = [slice(None)] if k > 1 else [slice(start), slice(stop, None)]
            for columns in others:
                after[:, columns] += step.combine(strip.unflatten(0, (k, s))[..., columns])
        length = root(length**2 + (b * (P + after)).sum(dim=1, keepdim=True))
        return torch.cat([after, A + b, scale, length], dim=1)

    def vectors(self, batch: int, Y: Tensor) -> Tensor:
        """Return Yⱼ Qⱼ for the classes of one batch."""
        bases = self.batches[batch]
        W, s = bases.weights(Y).cpu().numpy(), Y.shape[2]
        found = np.stack([W[j] @ bases.B[j * s : (j + 1) * s] for j in range(len(W))])
        return torch.from_numpy(found).to(Y.device)

    def to_dense(self) -> DenseSpans:
        """Return the same spans with Q written out."""
        bases = []
        for number, batch in enumerate(self.batches):
            identity = torch.ones_like(batch.L[:, 0], dtype=self.overlap.dtype).diag_embed()
            bases.append(self.vectors(number, identity).to(identity.dtype))
        return DenseSpans(bases)

    def _parts(self, z: Tensor) -> tuple[Tensor, ...]:
        return z.split([len(self.overlap), len(self.overlap), 1, 1], dim=1)

    def _stacked(self) -> sp.csr_array:
        return sp.vstack([batch.B for batch in self.batches], format="csr")


def _independent(
    Z: sp.csr_array, batch: Batch, tolerance: float
) -> tuple[sp.csr_array, Tensor, Tensor]:
    """Return each class's independent rows B, their Cholesky factor L, and its coordinates.

    A class of lower rank than the others is padded with zero rows in B, and the identity in L.
    """
    members = [rows[rows >= 0] for rows in batch.rows.cpu().numpy()]
    factors = [farthest_first((Z[rows] @ Z[rows].T).toarray(), tolerance) for rows in members]
    (k, most), s = batch.rows.shape, max(1, *(factor.shape[1] for _, factor in factors))
    pivots, L, Y = np.full((k, s), -1), np.tile(np.eye(s), (k, 1, 1)), np.zeros((k, most, s))
    for j, (rows, (order, factor)) in enumerate(zip(members, factors, strict=True)):
        r = factor.shape[1]
        pivots[j, :r], L[j, :r, :r], Y[j, order, :r] = rows[order[:r]], factor[:r], factor
    B = sp.diags_array((pivots.ravel() >= 0).astype(float)) @ Z[pivots.ravel()]
    return B, torch.from_numpy(L).to(batch.rows.device), torch.from_numpy(Y).to(batch.rows.device)
