"""The convolutional ReduNet: at each frequency, a layer of ReduNet on the C channels.

Layers take and give spectra z, which they view as complex matrices v of shape (F, n, C). They store
real tensors only, since ``Module.to(dtype)`` would drop an imaginary part. ONNX has few
operations on complex tensors (no ``conj_physical`` or ``zeros_like``), so some use real views.
"""

import math

import torch
from torch import Tensor, view_as_complex, view_as_real

from orthoclass._math.module import Fitted, Modules
from orthoclass._math.networks import fourier
from orthoclass._math.networks.fourier import Grid, as_rows, by_frequency
from orthoclass._math.networks.frame import Frame
from orthoclass._math.networks.layer import Layer, Rule
from orthoclass._math.networks.network import LayerStack, in_type_of
from orthoclass._math.precision import own_precision
from orthoclass._math.resolvent import Resolvent, factor, inverse
from orthoclass._math.rows import Rows, lower_gram, root, sphere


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


class ClassResolvents(Fitted):
    """The resolvents Sⱼ of k classes at each frequency, from Cholesky factors.

    For classes with far fewer rows than channels Sⱼ = I − MⱼᴴMⱼ, and otherwise Sⱼ = Mⱼ. Either way,
    all that a layer needs of the rows v follows from p = Mⱼvᴴ, of shape (F, k, r, n).
    """

    M: Tensor  # (F, k, r, C, 2)
    H: Tensor | None  # (F, k, r, r, 2) MⱼMⱼᴴ, in the first form only
    B: Tensor | None  # (F, k, r, r, 2) class-wise only: with Bp for p, the scale αⱼ becomes α
    learnable = ("M", "H", "B")

    def __init__(self, V: Tensor, alphas: Tensor, alpha: Tensor | None) -> None:
        """Factor the (F, k, s, C) rows V. A class-wise layer also gives the scale α."""
        S = Resolvent.of(V, alphas)
        H, B = S.M @ S.M.mH if S.woodbury else None, None
        if alpha is not None:
            gamma = alpha / alphas
            B = inverse(S.M, 1 / gamma - 1) / gamma if H is None else gamma * inverse(H, gamma - 1)
        held = {"M": S.M, "H": H, "B": B}
        super().__init__(**{k: A if A is None else view_as_real(A) for k, A in held.items()})

    def project(self, v: Tensor) -> Tensor:
        """Return p."""
        return (view_as_complex(self.M).flatten(1, 2) @ v.mH).unflatten(1, self.M.shape[1:3])

    def squared_lengths(self, z: Tensor, p: Tensor) -> Tensor:
        """Return ‖Sⱼz‖², of shape (k, n). In the first form it is ‖z‖² + pᴴ(Hp − 2p)."""
        q = p if self.H is None else (view_as_complex(self.H) @ p).sub_(p, alpha=2)
        products = (view_as_real(p) * view_as_real(q)).sum(dim=0).sum(dim=(1, 3))
        return products if self.H is None else z.square().sum(dim=1) + products

    def resolve(self, v: Tensor, p: Tensor, pi: Tensor) -> Tensor:
        """Return Σⱼ πⱼ v Sⱼ, for (k, n) weights pi, from the weighted conjugates of p."""
        weighted = view_as_complex(view_as_real(p) * torch.stack([pi, -pi], dim=-1)[:, None])
        if self.H is None:
            return weighted.sum(dim=1).mT
        removed = weighted.flatten(1, 2).mT @ view_as_complex(self.M).flatten(1, 2)
        return view_as_complex(view_as_real(v) * pi.sum(dim=0)[:, None, None]) - removed

    def expanded(self, p: Tensor) -> Tensor:
        """Return what takes the place of p for the resolvents at the scale α."""
        assert self.B is not None
        return view_as_complex(self.B) @ p


class ConvLayer(Layer):
    """z ← P(z + ηα [S − Σⱼ πⱼ Sⱼ] z) on spectra. Class-wise, each class has its own S."""

    def __init__(self, Z: Tensor, grid: Grid, rule: Rule, classwise: bool) -> None:
        """Build the layer from the training spectra."""
        super().__init__(rule)
        self.F = fourier.n_frequencies(grid)
        scale = 1 / fourier.multiplicities(grid, Z)  # undoes the spectra's factor √2 in VᴴV
        self.S = None if classwise else JointResolvent(by_frequency(Z, self.F), rule.alpha * scale)
        self.classes = Modules(
            ClassResolvents(
                by_frequency(batch.of(Z), self.F).contiguous(),
                rule.alphas_of(batch) * scale[:, None],
                rule.alpha * scale[:, None] if classwise else None,
            )
            for batch in rule.batches
        )

    def forward(self, z: Tensor, pi: Tensor | None = None) -> Tensor:
        """Return the next features. ``pi`` takes the place of the layer's own membership."""
        P = self.project(z)
        pi = self.assign(z, P) if pi is None else pi
        v = by_frequency(z, self.F)
        gradient = 0 * v if self.S is None else self.S(v)
        for S_j, p, weights in zip(self.classes, P, self.by_batch(pi), strict=True):
            if self.S is None:  # in the difference of a class's two resolvents, v cancels
                zero = view_as_complex(z.new_zeros(2))
                gradient += S_j.resolve(zero, S_j.expanded(p) - p, weights)
            else:
                gradient -= S_j.resolve(v, p, weights)
        return sphere(z.add(as_rows(gradient), alpha=self.step))

    def E(self, z: Tensor, j: int | None = None) -> Tensor:
        """Apply the expansion operator E = α S, or in a class-wise layer that of class j."""
        if self.S is not None:
            return self.alpha * as_rows(self.S(by_frequency(z, self.F)))
        if j is None:
            raise ValueError("In a class-wise layer each class has its own E. Call E(z, j).")
        return self.alpha * self._resolve(z, j, expanded=True)

    def C(self, z: Tensor, j: int) -> Tensor:
        """Apply the compression operator Cʲ = αⱼ Sⱼ of class j."""
        return self._resolve(z, j, expanded=False) * self.alphas[j]

    def project(self, z: Tensor) -> list[Tensor]:
        """Return Mⱼvᴴ for each batch of classes."""
        return [S_j.project(by_frequency(z, self.F)) for S_j in self.classes]

    def lengths(self, z: Tensor, P: list[Tensor]) -> Tensor:
        """Return ‖Sⱼz‖."""
        batches = zip(self.classes, P, strict=True)
        return root(self.by_class([S_j.squared_lengths(z, p) for S_j, p in batches]))

    @property
    def width(self) -> int:
        """Return about how many numbers one sample needs on its way."""
        shapes = (S_j.M.shape for S_j in self.classes)
        return 8 * sum(F * (k * r + C) for F, k, r, C, _ in shapes)

    def _resolve(self, z: Tensor, j: int, expanded: bool) -> Tensor:
        v, (batch, only_j) = by_frequency(z, self.F), self.only(j, z)
        S_j = self.classes[batch]
        p = S_j.expanded(S_j.project(v)) if expanded else S_j.project(v)
        return as_rows(S_j.resolve(v, p, only_j))


class ConvStack(LayerStack):
    """A fitted ConvReduNet: random filters and a ReLU, if it has them, and then the layers."""

    filters: Tensor | None
    learnable = ("filters",)

    def __init__(self, shape: tuple[int, ...], filters: Tensor | None, sharpness: Tensor) -> None:
        """Start with no layers, for samples of the shape (channels, *grid)."""
        super().__init__(Frame(None), sharpness, math.prod(shape), outputs_span=False)
        self.hold(filters=filters)
        self.shape = shape

    @own_precision()
    def forward(self, X: Tensor) -> Tensor:
        """Return the features, in float32 for single or half precision and otherwise in float64."""
        if isinstance(X, Tensor) and X.shape == (0, *self.shape):  # the FFT refuses an empty batch
            return self.forward(X.new_ones(1, *self.shape))[:0]
        return in_type_of(X, self.features(self._rows(X)))

    def enter(self, x: Rows) -> Tensor:
        """Return unit rows filtered, and as spectra of unit length."""
        x = super().enter(x).unflatten(1, self.shape)
        x = x if self.filters is None else fourier.filter_bank(x, self.filters)
        return sphere(fourier.to_spectra(x))

    def leave(self, x: Rows, z0: Tensor, z: Tensor) -> Tensor:
        """Return spectra as signals or images."""
        return self.decode(z)

    def decode(self, z: Tensor, X: Tensor | None = None) -> Tensor:
        """Return spectra as signals or images. Unlike the other networks, it needs no X."""
        return fourier.from_spectra(z, self.shape[1:])

    def _rows(self, X: Tensor) -> Tensor:
        if not isinstance(X, Tensor) or X.shape[1:] != self.shape:
            found = f"the shape {tuple(X.shape)}" if isinstance(X, Tensor) else type(X)
            raise ValueError(f"Expected a tensor of samples of shape {self.shape}, got {found}.")
        return super()._rows((X if X.layout == torch.strided else X.to_dense()).flatten(1))


def shift_rate(Z: Tensor, grid: Grid, eps2: float) -> Tensor:
    """Return the mean over all N frequencies of ½ log det(I + α VᴴV), with α = C / (m ε²)."""
    counts = fourier.multiplicities(grid, Z).double()
    V = by_frequency(Z.double(), len(counts))
    _, m, C = V.shape
    L = factor(lower_gram(V if m < C else V.mH), C / (m * eps2) / counts)
    return (counts[..., 0] * L.diagonal(dim1=1, dim2=2).real.log()).sum() / counts.sum()
