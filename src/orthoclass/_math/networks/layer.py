"""What the layers of ReduNet and Multi-ReduNet have in common: classes, and a membership."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

from orthoclass._math.batches import Batch, class_batches
from orthoclass._math.module import Fitted
from orthoclass._math.networks.membership import Membership, doubtful, membership
from orthoclass._math.precision import widest
from orthoclass._math.rows import may_inspect


class Rule(NamedTuple):
    """What all the layers of one network are built with."""

    batches: list[Batch]
    alpha: float
    alphas: Tensor  # (K,) αⱼ = α m / mⱼ
    step: float  # ηα
    sharpness: Tensor  # (K,) of the softmax
    membership: Membership | None = None

    @classmethod
    def of(cls, labels: Tensor, alpha: float, step: float, sharpness: Tensor) -> "Rule":
        """Return the rule for classes from 0 to K − 1, in the type and place of ``sharpness``."""
        alphas = (alpha * len(labels) / labels.bincount().double()).to(sharpness)
        return cls(class_batches(labels, sharpness.device), alpha, alphas, step, sharpness)

    def alphas_of(self, batch: Batch) -> Tensor:
        """Return a batch's αⱼ, in the shape (k, 1, 1)."""
        return self.alphas[batch.classes, None, None]


class Layer(Fitted, ABC):
    """A step of gradient ascent, which moves n features z in the network's frame.

    The K classes are held in batches of like size. ``P`` is always a list with a (k, n, s) tensor
    for each batch: what its k classes make of the n samples.

    Attributes
    ----------
    membership : callable or None
        Set it to a function or a module ``f(z, residuals)``, which takes the features and the
        (n, K) lengths ‖Sⱼz‖ to (n, K) weights. None is the softmax.
    """

    order: Tensor  # (K,) the classes, as the batches have them
    alphas: Tensor
    sharpness: Tensor

    def __init__(self, rule: Rule) -> None:
        order = torch.cat([batch.classes for batch in rule.batches])
        super().__init__(order=order, alphas=rule.alphas, sharpness=rule.sharpness)
        self.counts = [len(batch.classes) for batch in rule.batches]
        self.alpha, self.step, self.membership = rule.alpha, rule.step, rule.membership

    @property
    def loses_digits(self) -> bool:
        """Whether `lengths` loses digits in a difference of squares."""
        return False

    @abstractmethod
    def project(self, z: Tensor) -> list[Tensor]:
        """Return P: the products of z with the classes' factors, which all else is made from."""

    @abstractmethod
    def lengths(self, z: Tensor, P: list[Tensor]) -> Tensor:
        """Return ‖Sⱼz‖, of shape (n, K), in the precision of z."""

    @property
    @abstractmethod
    def width(self) -> int:
        """Return about how many numbers one sample needs on its way."""

    def residuals(self, z: Tensor) -> Tensor:
        """Return ‖Sⱼz‖, of shape (n, K), with all the digits that z's type can hold."""
        wide = z.to(widest(z)) if self.loses_digits else z
        return self.lengths(wide, self.project(wide)).to(z.dtype)

    def assign(self, z: Tensor, P: list[Tensor] | None = None) -> Tensor:
        """Return the membership π, of shape (n, K)."""
        residuals = self._residuals_for_softmax(z, P)
        if self.membership is None:
            return membership(residuals, self.sharpness)
        pi = self.membership(z, residuals)
        if not isinstance(pi, Tensor) or pi.shape != residuals.shape:
            found = f"shape {tuple(pi.shape)}" if isinstance(pi, Tensor) else type(pi).__name__
            raise ValueError(
                "A membership must return a tensor with a row for each sample and a column for "
                f"each class, here of shape {tuple(residuals.shape)}, but it returned {found}."
            )
        return pi.to(z.dtype)

    def by_batch(self, pi: Tensor) -> tuple[Tensor, ...]:
        """Cut (n, K) columns into each batch's (k, n) numbers."""
        return pi.T.index_select(0, self.order).split(self.counts)

    def by_class(self, parts: list[Tensor]) -> Tensor:
        """Join each batch's (k, n) numbers into (n, K) columns."""
        return torch.cat(parts)[self.order.argsort()].T

    def only(self, j: int, z: Tensor) -> tuple[int, Tensor]:
        """Return the batch of class j, and its (k, n) weights that give all of z to that class."""
        if not 0 <= j < len(self.order):
            raise IndexError(f"j={j!r} is not a class. Use 0 to {len(self.order) - 1}.")
        chosen = (self.order == j).split(self.counts)
        batch = next(b for b, classes in enumerate(chosen) if classes.any())
        return batch, chosen[batch][:, None].to(z.dtype).expand(-1, len(z))

    def extra_repr(self) -> str:
        return f"classes={len(self.order)}, alpha={self.alpha:.4g}, step={self.step:.4g}"

    def _residuals_for_softmax(self, z: Tensor, P: list[Tensor] | None) -> Tensor:
        """Return the residuals, and spend float64 only on the rows whose softmax needs it."""
        P = self.project(z) if P is None else P
        if not self.loses_digits or z.dtype == widest(z):
            return self.lengths(z, P)
        if self.membership is not None or not may_inspect(P[0]):
            return self.residuals(z)
        residuals = self.lengths(z, P)
        rows = doubtful(residuals, z, self.sharpness)
        if len(rows):
            residuals[rows] = self.residuals(z[rows])
        return residuals
