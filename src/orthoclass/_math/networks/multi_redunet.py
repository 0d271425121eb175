"""Multi-ReduNet's layers. Training never moves a class out of its span, so each works in its own.

A layer holds two operators for class j, on that span's s coordinates: the resolvent Sⱼ, and the
update Δⱼ = ηα (S − Sⱼ), where S is the resolvent of the same rows with α in place of αⱼ. Each
function takes a batch of k classes at once.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate, islice

import torch
from torch import Tensor

from orthoclass._math.module import Fitted, Modules
from orthoclass._math.networks.class_spans import ClassSpans
from orthoclass._math.networks.layer import Layer, Rule
from orthoclass._math.networks.shares import Shares
from orthoclass._math.resolvent import inverse
from orthoclass._math.rows import Rows, lower_gram, product, root, sphere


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
            Y = sphere(Y + product(Y, delta))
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
    return product(operator.to(Y.dtype), Y.mT).mT if operator.ndim == 3 else Y * operator[:, None]


class ClasswiseLayer(Layer):
    """z ← z + Σⱼ πⱼ Δⱼ z, followed by the sphere if that comes after ``each`` layer."""

    loses_digits = True

    def __init__(
        self, spans: Modules[ClassSpans], classes: Iterable[Operators], rule: Rule, each: bool
    ) -> None:
        super().__init__(rule)
        self.spans, self.classes, self.each = spans, Modules(classes), each

    def forward(self, z: Tensor, pi: Tensor | None = None) -> Tensor:
        """Return the next features. ``pi`` takes the place of the layer's own membership."""
        P = self.project(z)
        pi = self.assign(z, P) if pi is None else pi
        z = z.clone()
        for Q, ops, p, pi_j in zip(self.spans, self.classes, P, self.by_batch(pi), strict=True):
            weighted, rows = Shares.of(pi_j, p)  # πⱼ pⱼ, for the rows in which it is not 0
            z = Q.add(Shares(times(weighted, ops.delta), rows), z)
        return sphere(z) if self.each else z

    def project(self, z: Tensor) -> list[Tensor]:
        """Return the coordinates pⱼ in each class's span."""
        return [Q.project(z) for Q in self.spans]

    def lengths(self, z: Tensor, P: list[Tensor]) -> Tensor:
        """Return ‖Sⱼz‖. Sⱼ is the identity off class j's span."""
        removed = [
            p.square().sum(dim=2) - times(p, ops.S).square().sum(dim=2)
            for p, ops in zip(P, self.classes, strict=True)
        ]
        return root(z.square().sum(dim=1, keepdim=True) - self.by_class(removed))

    def E(self, z: Tensor, j: int) -> Tensor:
        """Apply the expansion operator Eʲ = α (Sⱼ + Δⱼ / ηα) of class j to each row."""
        return self.alpha * self._resolvent(z, j, 1 / self.step)

    def C(self, z: Tensor, j: int) -> Tensor:
        """Apply the compression operator Cʲ = αⱼ Sⱼ of class j to each row."""
        return self._resolvent(z, j, 0) * self.alphas[j]

    def replay(self, rows: list[Tensor]) -> list[Tensor]:
        """Take each batch's training rows through the layer, in their classes' coordinates."""
        rows = [Y + times(Y, ops.delta) for Y, ops in zip(rows, self.classes, strict=True)]
        return [sphere(Y) for Y in rows] if self.each else rows

    @property
    def width(self) -> int:
        """Return about how many numbers one sample needs on its way."""
        return sum(Q.k * (4 * Q.s + 8) for Q in self.spans) + 3 * self.spans[0].B.shape[1]

    def _resolvent(self, z: Tensor, j: int, share: float) -> Tensor:
        """Apply Sⱼ + share · Δⱼ."""
        b, only_j = self.only(j, z)
        p, ops = self.spans[b].project(z), self.classes[b]
        change = times(p, torch.add(ops.S, ops.delta, alpha=share)) - p
        return self.spans[b].add(Shares.of(only_j, change), z.clone())


class Training:
    """The layers for rows Z that lie in their first r columns, and those rows' way through them."""

    def __init__(self, Z: Rows, r: int, rule: Rule, n_layers: int, each: bool) -> None:
        self.batches, self.shape, self.rows, spans, trained = rule.batches, Z.shape, [], [], []
        for batch in rule.batches:
            alpha_j = rule.alphas_of(batch)
            Q, Y = ClassSpans.of(Z, batch, r, alpha_j.dtype)
            Y, train = (Y, train_class) if each else (Q.turn(Y, alpha_j), train_spectrum)
            spans.append(Q)
            self.rows.append(Y)
            trained.append(train(Y, rule.alpha, alpha_j, rule.step, n_layers))
        self.spans, by_layer = Modules(spans), zip(*trained, strict=True)
        self.layers = [ClasswiseLayer(self.spans, classes, rule, each) for classes in by_layer]

    def stages(self, start: int) -> Iterator[Tensor]:
        """Yield the training features, in the coordinates of Z, from ``start`` layers onwards."""
        m, columns = self.shape
        stages = accumulate(self.layers, lambda rows, layer: layer.replay(rows), initial=self.rows)
        for rows in islice(stages, start, None):
            Z = rows[0].new_zeros(m + 1, columns)  # the last row takes the padding
            for Q, Y, batch in zip(self.spans, rows, self.batches, strict=True):
                Z = Q.add(Shares(Y, batch.rows % (m + 1)), Z)
            yield Z[:m]
