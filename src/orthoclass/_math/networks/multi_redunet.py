"""Multi-ReduNet's layers. Training never moves a class out of its span, so each works in its own.

A layer holds two operators for class j, on that span's s coordinates: the resolvent Sⱼ, and the
update Δⱼ = ηα (S − Sⱼ), where S is the resolvent of the same rows with α in place of αⱼ. Each
function takes a batch of k classes at once.
"""

import torch
from torch import Tensor

from orthoclass._math.module import Fitted, Modules
from orthoclass._math.networks.class_spans import DenseSpans
from orthoclass._math.networks.layer import Layer, Rule
from orthoclass._math.networks.shares import Shares
from orthoclass._math.networks.sparse_spans import SparseSpans
from orthoclass._math.resolvent import inverse
from orthoclass._math.rows import lower_gram, reciprocal, root, sphere


class Operators(Fitted):
    """Sⱼ and Δⱼ: (k, s, s) matrices, or (k, s) diagonals."""

    S: Tensor
    delta: Tensor
    learnable = ("S", "delta")


def train_class(Y: Tensor, alpha: float, alpha_j: Tensor, step: float, L: int) -> list[Operators]:
    """Return L layers for each class, whose rows Y return to the sphere after each."""
    layers = []
    for layer in range(1, L + 1):
        scatter = lower_gram(Y.mT)
        S_j = inverse(scatter, alpha_j)
        delta = step * (inverse(scatter, alpha) - S_j)
        layers.append(Operators(S=S_j, delta=delta))
        if layer < L:  # no layer needs the output, so it is computed only on request
            Y = sphere(Y + Y @ delta)
    return layers


def train_spectrum(
    Y: Tensor, alpha: float, alpha_j: Tensor, step: float, L: int
) -> list[Operators]:
    """Return L layers of LastNorm, for rows Y on the axes of their singular vectors."""
    s2, layers = Y.square().sum(dim=1), []  # the squared singular values
    for _ in range(L):
        S_j = 1 / (1 + alpha_j[:, 0] * s2)
        delta = step * (1 / (1 + alpha * s2) - S_j)
        s2 = s2 * (1 + delta) ** 2
        layers.append(Operators(S=S_j, delta=delta))
    return layers


def times(Y: Tensor, operator: Tensor) -> Tensor:
    """Apply each class's matrix, or diagonal, to its (k, n, s) rows."""
    return (operator.to(Y.dtype) @ Y.mT).mT if operator.ndim == 3 else Y * operator[:, None]


class ClasswiseLayer(Layer):
    """z ← z + Σⱼ πⱼ Δⱼ z, followed by the sphere if that comes after ``each`` layer."""

    def __init__(
        self, spans: DenseSpans | SparseSpans, classes: list[Operators], rule: Rule, each: bool
    ) -> None:
        super().__init__(rule, subtracts=True)
        self.spans, self.classes, self.each = spans, Modules(classes), each

    def forward(self, z: Tensor, pi: Tensor | None = None) -> Tensor:
        """Return the next features. ``pi`` takes the place of the layer's own membership."""
        P = self.project(z)
        pi = self.assign(z, P) if pi is None else pi
        steps = []
        for p, weights, batch in zip(P, self.by_batch(pi), self.classes, strict=True):
            weighted, rows, n = Shares.of(weights, p)  # πⱼ pⱼ, for the rows in which it is not 0
            steps.append(Shares(times(weighted, batch.delta), rows, n))
        z = self.spans.advance(z, steps)
        return z * reciprocal(self.norm(z)) if self.each else z

    def lengths(self, z: Tensor, P: list[Tensor]) -> Tensor:
        """Return ‖Sⱼz‖. Sⱼ is the identity off class j's span."""
        removed = [
            whole - times(p, batch.S).square().sum(dim=2)
            for whole, p, batch in zip(self.spans.captured(P), P, self.classes, strict=True)
        ]
        return root(self.norm(z) ** 2 - self.by_class(removed))

    def E(self, z: Tensor, j: int) -> Tensor:
        """Apply the expansion operator Eʲ = α (Sⱼ + Δⱼ / ηα) of class j to each row."""
        return self.alpha * self._resolvent(z, j, 1 / self.step)

    def C(self, z: Tensor, j: int) -> Tensor:
        """Apply the compression operator Cʲ = αⱼ Sⱼ of class j to each row."""
        return self._resolvent(z, j, 0) * self.alphas[j]

    def replay(self, rows: list[Tensor]) -> list[Tensor]:
        """Take each batch's training rows through the layer, in their classes' coordinates."""
        rows = [Y + times(Y, batch.delta) for Y, batch in zip(rows, self.classes, strict=True)]
        return [sphere(Y) for Y in rows] if self.each else rows

    def project(self, z: Tensor) -> list[Tensor]:
        """Return the coordinates pⱼ in each class's span."""
        return self.spans.project(z)

    def norm(self, z: Tensor) -> Tensor:
        """Return ‖z‖."""
        return self.spans.norm(z)

    @property
    def width(self) -> int:
        """Return about how many numbers one sample needs on its way."""
        coordinates = sum(batch.S.shape[0] * batch.S.shape[1] for batch in self.classes)
        return (4 if isinstance(self.spans, DenseSpans) else 8) * coordinates + 8 * len(self.order)

    def _resolvent(self, z: Tensor, j: int, share: float) -> Tensor:
        """Apply Sⱼ + share · Δⱼ."""
        assert isinstance(self.spans, DenseSpans)  # as in every module that a user holds
        b, place = self.locate(j)
        batch, Q = self.classes[b], self.spans.batches[b].Q[place]
        p = z @ Q.T
        operator = torch.add(batch.S[place], batch.delta[place], alpha=share)
        return z + (times(p[None], operator[None])[0] - p) @ Q
