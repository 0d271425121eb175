"""An orthonormal basis Qⱼ for each class's span, as a (k, s, r) tensor for each batch."""

import torch
from torch import Tensor, nn

from orthoclass._math.module import Fitted, Modules
from orthoclass._math.networks.layer import Rule
from orthoclass._math.networks.shares import Shares, products
from orthoclass._math.resolvent import inverse
from orthoclass._math.rows import lower_gram


class Bases(Fitted):
    """The bases of one batch."""

    Q: Tensor
    defect: Tensor  # Q Qᵀ − I, which is only rounding

    def __init__(self, Q: Tensor) -> None:
        super().__init__(Q=Q.contiguous())
        defect = Q.double() @ Q.double().mT
        defect.diagonal(dim1=1, dim2=2).sub_(1)
        self.register_buffer("defect", defect.to(Q.dtype), persistent=False)


class DenseSpans(nn.Module):
    """The bases as they are. A sample z is a vector in the same coordinates."""

    def __init__(self, bases: list[Tensor]) -> None:
        super().__init__()
        self.batches = Modules(map(Bases, bases))

    @classmethod
    def of(cls, Z: Tensor, rule: Rule, off: int, turn: bool) -> tuple["DenseSpans", list[Tensor]]:
        """Return the spans of the classes of Z, and each class's coordinates in its own.

        The samples will have ``off`` more columns than Z. With ``turn``, the axes are the classes'
        singular vectors.
        """
        bases, coordinates = [], []
        for batch in rule.batches:
            Q, R = torch.linalg.qr(batch.of(Z).mT)  # a direction too many does no harm
            Y = R.mT
            if turn:
                U = singular_vectors(Y, rule.alphas_of(batch))
                Q, Y = Q @ U, Y @ U
            bases.append(nn.functional.pad(Q.mT, (0, off)))
            coordinates.append(Y)
        return cls(bases), coordinates

    def project(self, z: Tensor) -> list[Tensor]:
        """Return the coordinates pⱼ = z Qⱼᵀ."""
        return [products(z, batch.Q.to(z.dtype)) for batch in self.batches]

    def norm(self, z: Tensor) -> Tensor:
        """Return ‖z‖."""
        return z.norm(dim=1, keepdim=True)

    def captured(self, P: list[Tensor]) -> list[Tensor]:
        """Return ‖z‖² − ‖z − pⱼQⱼ‖², of shape (k, n), which is ‖pⱼ‖² but for the rounding of Qⱼ.

        That rounding can swamp a short residual, and is undone if p has more digits than Q.
        """
        return [
            (p * (p if p.dtype == batch.Q.dtype else p - p @ batch.defect.to(p.dtype))).sum(dim=2)
            for p, batch in zip(P, self.batches, strict=True)
        ]

    def advance(self, z: Tensor, steps: list[Shares]) -> Tensor:
        """Return z + Σⱼ bⱼ Qⱼ, for the steps bⱼ."""
        return sum((b.combine(batch.Q) for b, batch in zip(steps, self.batches, strict=True)), z)

    def vectors(self, batch: int, Y: Tensor) -> Tensor:
        """Return Yⱼ Qⱼ for the classes of one batch."""
        return Y @ self.batches[batch].Q


def singular_vectors(Y: Tensor, alpha_j: Tensor) -> Tensor:
    """Return the eigenvectors of YᵀY, by way of its resolvent, which has the same ones.

    An eigensolver errs in proportion to the largest eigenvalue. The layers turn on the small ones
    of YᵀY, and those are the resolvent's large ones, so this way float32 is enough.
    """
    return torch.linalg.eigh(inverse(lower_gram(Y.mT), alpha_j)).eigenvectors
