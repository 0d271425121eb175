"""ReduNet's layer, in any orthonormal coordinates that hold the training rows."""

import torch
from torch import Tensor

from orthoclass._math.module import Modules
from orthoclass._math.networks.layer import Layer, Rule
from orthoclass._math.networks.shares import Shares, products
from orthoclass._math.resolvent import Resolvent
from orthoclass._math.rows import root, sphere

SMALL_CLASS = 100  # up to so many rows, it pays to form H anew if it is not at hand


class ClassResolvents(Resolvent):
    """The resolvents Sⱼ of a batch of k classes, applied through P = z Mⱼᵀ."""

    H: Tensor | None  # M Mᵀ − 2I in Woodbury's form, so that ‖z − pM‖² = ‖z‖² + p H pᵀ
    derived = ("H",)

    def __init__(self, M: Tensor, woodbury: bool) -> None:
        super().__init__(M, woodbury)
        self.hold(H=_form(M) if woodbury else None)

    @property
    def loses_digits(self) -> bool:
        """Whether `squared_lengths` takes a difference of squares, and forms no Sⱼz."""
        return self.woodbury and (self.H is not None or self.M.shape[1] <= SMALL_CLASS)

    def squared_lengths(self, z: Tensor, P: Tensor) -> Tensor:
        """Return ‖Sⱼz‖², of shape (k, n)."""
        if not self.woodbury:
            return P.square().sum(dim=2)
        H = self.H
        if H is None or H.dtype != z.dtype:
            if self.M.shape[1] > SMALL_CLASS:
                return z.baddbmm(P, self.M.to(z.dtype), alpha=-1).norm(dim=2) ** 2
            H = _form(self.M.to(z.dtype))
        return z.square().sum(dim=1) + (H @ P.mT).mul_(P.mT).sum(dim=1)

    def mixed(self, z: Tensor, P: Tensor, pi: Tensor) -> Tensor:
        """Return Σⱼ πⱼ Sⱼz, for the (k, n) weights pi."""
        if self.woodbury:
            return Shares.of(-pi, P).add_product(self.M, pi.sum(dim=0)[:, None] * z)
        return (pi[:, None] * P.mT).sum(dim=0).T


def _form(M: Tensor) -> Tensor:
    return M @ M.mT - 2 * torch.eye(M.shape[1], dtype=M.dtype, device=M.device)


class JointLayer(Layer):
    """z ← sphere(z + ηα [S − Σⱼ πⱼ Sⱼ] z), with S from all classes and Sⱼ from class j.

    The samples z may have more columns than the r of the training rows. Those lie off the span,
    where every resolvent is the identity, and stays so if it is trained.
    """

    def __init__(self, Z: Tensor, rule: Rule) -> None:
        """Build the layer from the (m, r) training features."""
        classes = [ClassResolvents.of(batch.of(Z), rule.alphas_of(batch)) for batch in rule.batches]
        super().__init__(rule)
        self.S, self.classes = Resolvent.of(Z, rule.alpha), Modules(classes)

    def forward(self, z: Tensor, pi: Tensor | None = None) -> Tensor:
        """Return the next features. ``pi`` takes the place of the layer's own membership."""
        P = self.project(z)
        pi = self.assign(z, P) if pi is None else pi
        return sphere(self.advance(z, pi, P))

    def advance(self, z: Tensor, pi: Tensor, P: list[Tensor]) -> Tensor:
        """Return z after the step, and before the sphere."""
        return z + self.step * (self.expand(z) - self.compress(z, pi, P))

    def expand(self, z: Tensor) -> Tensor:
        """Return S z."""
        p, off = self._split(z)
        return torch.cat([self.S(p), off], dim=1)

    def compress(self, z: Tensor, pi: Tensor, P: list[Tensor]) -> Tensor:
        """Return Σⱼ πⱼ Sⱼz."""
        p, off = self._split(z)
        batches = zip(self.classes, P, self.by_batch(pi), strict=True)
        first, *others = (Sj.mixed(p, Pj, weights) for Sj, Pj, weights in batches)
        return torch.cat([sum(others, first), pi.sum(dim=1, keepdim=True) * off], dim=1)

    def E(self, z: Tensor) -> Tensor:
        """Apply the expansion operator E = α S to each row."""
        return self.alpha * self.expand(z)

    def C(self, z: Tensor, j: int) -> Tensor:
        """Apply the compression operator Cʲ = αⱼ Sⱼ of class j to each row."""
        (p, off), (b, only_j) = self._split(z), self.only(j, z)
        residual = self.classes[b].mixed(p, self.project(z)[b], only_j)
        return self.alphas[j] * torch.cat([residual, off], dim=1)

    def project(self, z: Tensor) -> list[Tensor]:
        """Return z Mⱼᵀ."""
        p, _ = self._split(z)
        return [products(p, Sj.M.flatten(0, 1), len(Sj.M)) for Sj in self.classes]

    def lengths(self, z: Tensor, P: list[Tensor]) -> Tensor:
        """Return ‖Sⱼz‖."""
        p, off = self._split(z)
        squares = [Sj.squared_lengths(p, Pj) for Sj, Pj in zip(self.classes, P, strict=True)]
        return root(self.by_class(squares) + off.square().sum(dim=1, keepdim=True))

    @property
    def width(self) -> int:
        """Return about how many numbers one sample needs on its way."""
        r = self.S.M.shape[1]
        held = (len(Sj.M) * (3 * Sj.M.shape[1] + r * (not Sj.loses_digits)) for Sj in self.classes)
        return sum(held) + 8 * len(self.order) + 6 * r

    @property
    def loses_digits(self) -> bool:
        """Whether `lengths` loses digits in a difference of squares."""
        return any(Sj.loses_digits for Sj in self.classes)

    def _split(self, z: Tensor) -> tuple[Tensor, Tensor]:
        r = self.S.M.shape[1]
        return z[:, :r], z[:, r:]
