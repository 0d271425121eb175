"""The resolvent S = (I + a ZᵀZ)⁻¹ of rows Z, of which every layer is made."""

from dataclasses import dataclass

import torch
from torch import Tensor

from orthoclass._math.rows import lower_gram


def factor(G: Tensor, a: float) -> Tensor:
    """Return the Cholesky factor of I + a G, from the lower triangle of a Gram matrix G."""
    shifted = a * G
    shifted.diagonal().add_(1)
    # It cannot fail while a‖G‖ is far below 1 / precision, which the estimators see to; asking
    # whether it did would make a GPU wait.
    return torch.linalg.cholesky_ex(shifted).L


def inverse(G: Tensor, a: float) -> Tensor:
    """Return (I + a G)⁻¹."""
    return torch.cholesky_inverse(factor(G, a))


@dataclass
class Resolvent:
    """S as the (r, r) matrix M, or for few rows as I − MᵀM with M of shape (m, r)."""

    M: Tensor
    woodbury: bool

    @classmethod
    def of(cls, Z: Tensor, a: float) -> "Resolvent":
        """Factor the resolvent of the (m, r) rows Z on the cheaper side."""
        m, r = Z.shape
        if m > 0.6 * r:
            return cls(inverse(lower_gram(Z.T), a), woodbury=False)
        L = factor(lower_gram(Z), a)
        return cls(torch.linalg.solve_triangular(L, a**0.5 * Z, upper=False), woodbury=True)

    def __call__(self, z: Tensor) -> Tensor:
        """Apply S to each row of z."""
        return z.addmm(z @ self.M.T, self.M, alpha=-1) if self.woodbury else z @ self.M

    def quadratic(self, z: Tensor) -> Tensor:
        """Return zᵀ S z for each row of z."""
        if self.woodbury:
            return z.square().sum(dim=1) - (z @ self.M.T).square().sum(dim=1)
        return (z @ self.M * z).sum(dim=1)
