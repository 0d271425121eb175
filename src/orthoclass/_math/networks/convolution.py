"""The convolutional ReduNet: at each frequency, a layer of ReduNet on the C channels.

Layers take and give spectra z, which they view as complex matrices v of shape (F, n, C). They store
real tensors only, since ``Module.to(dtype)`` would drop an imaginary part.
"""

import math

import torch
from torch import Tensor, view_as_complex, view_as_real

from orthoclass._math.module import Fitted, Modules
from orthoclass._math.networks import fourier
from orthoclass._math.networks.fourier import Grid, as_rows, by_frequency
from orthoclass._math.networks.frame import Frame
from orthoclass._math.networks.layer import Layer, Rule
from orthoclass._math.networks.network import LayerStack
from orthoclass._math.precision import own_precision
from orthoclass._math.resolvent import Resolvent, factor
from orthoclass._math.rows import lower_gram, reciprocal, root, sphere


class JointResolvent(Fitted):
    """The resolvent S of all classes together, at each frequency."""

    M: Tensor
    learnable = ("M",)

    def __init__(self, V: Tensor, a: Tensor) -> None:
        S = Resolvent.of(V, a)
        # A Hermitian matrix has a symmetric real part and an antisymmetric imaginary part, so
        # their mean holds both, in half the memory.
        super().__init__(M=view_as_real(S.M) if S.woodbury else (S.M.real + S.M.imag).div_(2))
        self.woodbury = S.woodbury

    def forward(self, v: Tensor) -> Tensor:
        """Return v S."""
        M = self.M
        M = view_as_complex(M) if self.woodbury else torch.complex(M + M.mT, M - M.mT)
        return Resolvent(M, self.woodbury)(v)


class ClassAxes(Fitted):
    """The resolvents of k classes: at each frequency, the identity but on r orthonormal rows Qⱼ."""

    Q: Tensor  # (F, k, r, C, 2)
    compression: Tensor  # (F, k, r) the eigenvalues there of Sⱼ, whose scale is αⱼ
    expansion: Tensor | None  # those with the scale α, in a class-wise layer
    learnable = ("compression", "expansion")

    def __init__(self, V: Tensor, alphas: Tensor, alpha: Tensor | None) -> None:
        """Find the right singular vectors of the (F, k, s, C) rows V, on the cheaper side."""
        if V.shape[-2] >= V.shape[-1]:
            s2, W = torch.linalg.eigh(lower_gram(V.mH))
            Q, s2 = W.mT.conj_physical(), s2.clamp(min=0)
        else:
            Q = torch.linalg.eigh(_inner(V, V)).eigenvectors.mH @ V
            s = view_as_real(Q).flatten(-2).norm(dim=-1)
            Q, s2 = Q.mul_(reciprocal(s)[..., None]), s**2
        super().__init__(
            Q=view_as_real(Q.contiguous()),
            compression=1 / (1 + alphas * s2),
            expansion=None if alpha is None else 1 / (1 + alpha * s2),
        )

    def project(self, v: Tensor) -> Tensor:
        """Return the coordinates p = v Qⱼᴴ, of shape (F, n, k, r)."""
        return _inner(v, view_as_complex(self.Q).flatten(1, 2)).unflatten(2, self.Q.shape[1:3])

    def squared_lengths(self, z: Tensor, p: Tensor) -> Tensor:
        """Return ‖Sⱼz‖², of shape (k, n)."""
        power, kept = p.real.square().addcmul_(p.imag, p.imag), self.compression[:, None] ** 2
        if self.Q.shape[2] == self.Q.shape[3]:  # a whole basis, so nothing need be subtracted
            return (power * kept).sum(dim=0).sum(dim=-1).T
        return z.square().sum(dim=1) - (power * (1 - kept)).sum(dim=0).sum(dim=-1).T

    def pull(self, p: Tensor, pi: Tensor) -> Tensor:
        """Return Σⱼ πⱼ v (S − Sⱼ), where S is class j's own or else I, for (k, n) weights pi."""
        gains = (1 if self.expansion is None else self.expansion) - self.compression
        weighted = (p * gains[:, None]).mul_(pi.T[..., None])
        return weighted.flatten(2) @ view_as_complex(self.Q).flatten(1, 2)


class ConvLayer(Layer):
    """z ← P(z + ηα [S − Σⱼ πⱼ Sⱼ] z) on spectra. Class-wise, each class has its own S."""

    def __init__(self, Z: Tensor, grid: Grid, rule: Rule, classwise: bool) -> None:
        """Build the layer from the training spectra."""
        super().__init__(rule, subtracts=False)
        self.F = fourier.n_frequencies(grid)
        scale = 1 / fourier.multiplicities(grid, Z)  # undoes the spectra's factor √2 in VᴴV
        self.S = None if classwise else JointResolvent(by_frequency(Z, self.F), rule.alpha * scale)
        self.classes = Modules(
            ClassAxes(
                by_frequency(batch.of(Z), self.F).contiguous(),
                rule.alphas_of(batch)[..., 0] * scale,
                rule.alpha * scale if classwise else None,
            )
            for batch in rule.batches
        )

    def forward(self, z: Tensor, pi: Tensor | None = None) -> Tensor:
        """Return the next features. ``pi`` takes the place of the layer's own membership."""
        P = self.project(z)
        pi = self.assign(z, P) if pi is None else pi
        batches = zip(self.classes, P, self.by_batch(pi), strict=True)
        terms = [axes.pull(p, weights) for axes, p, weights in batches]
        if self.S is not None:  # those terms have Σⱼ πⱼ v in the place of v S
            v = by_frequency(z, self.F)
            terms.append(self.S(v).addcmul_(v, pi.sum(dim=1, keepdim=True), value=-1))
        gradient = as_rows(sum(terms[1:], start=terms[0]))
        return sphere(z.add(gradient, alpha=self.step))

    def E(self, z: Tensor, j: int | None = None) -> Tensor:
        """Apply the expansion operator E = α S, or in a class-wise layer that of class j."""
        if self.S is not None:
            return self.alpha * as_rows(self.S(by_frequency(z, self.F)))
        if j is None:
            raise ValueError("In a class-wise layer each class has its own E. Call E(z, j).")
        return self.alpha * self._resolve(z, j, "expansion")

    def C(self, z: Tensor, j: int) -> Tensor:
        """Apply the compression operator Cʲ = αⱼ Sⱼ of class j."""
        return self._resolve(z, j, "compression") * self.alphas[j]

    def project(self, z: Tensor) -> list[Tensor]:
        """Return the coordinates on each class's axes."""
        return [axes.project(by_frequency(z, self.F)) for axes in self.classes]

    def lengths(self, z: Tensor, P: list[Tensor]) -> Tensor:
        """Return ‖Sⱼz‖."""
        batches = zip(self.classes, P, strict=True)
        return root(self.by_class([axes.squared_lengths(z, p) for axes, p in batches]))

    @property
    def width(self) -> int:
        """Return about how many numbers one sample needs on its way."""
        return 8 * sum(axes.compression.numel() + self.F * axes.Q.shape[3] for axes in self.classes)

    def _resolve(self, z: Tensor, j: int, eigenvalues: str) -> Tensor:
        b, place = self.locate(j)
        Q, kept = view_as_complex(self.classes[b].Q), getattr(self.classes[b], eigenvalues)
        p = _inner(by_frequency(z, self.F), Q[:, place])
        return z - as_rows(p * (1 - kept[:, place, None]) @ Q[:, place])


class ConvStack(LayerStack):
    """A fitted ConvReduNet: random filters and a ReLU, if it has them, and then the layers."""

    filters: Tensor | None
    learnable = ("filters",)

    def __init__(self, shape: tuple[int, ...], filters: Tensor | None, sharpness: Tensor) -> None:
        """Start with no layers, for samples of the shape (channels, *grid)."""
        super().__init__(Frame(None), [], sharpness, math.prod(shape), in_span=False)
        self.hold(filters=filters)
        self.shape = shape

    @own_precision()
    def forward(self, X: Tensor) -> Tensor:
        """Return the features, in float32 for single or half precision and otherwise in float64."""
        if isinstance(X, Tensor) and X.shape == (0, *self.shape):  # the FFT refuses an empty batch
            return self.forward(X.new_ones(1, *self.shape))[:0]
        features = self.decode(self.layers(self.encode(X)))
        short = X.is_floating_point() and X.itemsize <= 4
        return features.float() if short else features.double()

    def encode(self, X: Tensor) -> Tensor:
        """Return samples as the first layer meets them: filtered, and as spectra of unit length."""
        if not isinstance(X, Tensor) or X.shape[1:] != self.shape:
            found = f"the shape {tuple(X.shape)}" if isinstance(X, Tensor) else type(X)
            raise ValueError(f"Expected a tensor of samples of shape {self.shape}, got {found}.")
        x = super().encode(X.to_dense().flatten(1)).unflatten(1, self.shape)
        x = x if self.filters is None else fourier.filter_bank(x, self.filters)
        return sphere(fourier.to_spectra(x))

    def decode(self, z: Tensor, X: Tensor | None = None) -> Tensor:
        """Return spectra as signals or images. Unlike the other networks, it needs no X."""
        return fourier.from_spectra(z, self.shape[1:])


def shift_rate(Z: Tensor, grid: Grid, eps2: float) -> Tensor:
    """Return the mean over all N frequencies of ½ log det(I + α VᴴV), with α = C / (m ε²)."""
    counts = fourier.multiplicities(grid, Z).double()
    V = by_frequency(Z.double(), len(counts))
    _, m, C = V.shape
    L = factor(lower_gram(V if m < C else V.mH), C / (m * eps2) / counts)
    return (counts[..., 0] * L.diagonal(dim1=1, dim2=2).real.log()).sum() / counts.sum()


def _inner(A: Tensor, B: Tensor) -> Tensor:
    """Return A Bᴴ. For ``B.mH`` torch would make a transposed copy, which is slower."""
    return A @ B.conj_physical().mT
