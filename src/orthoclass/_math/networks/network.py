"""A whole network: into its frame, through its layers, and back."""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import cast

import torch
from torch import Tensor, nn

from orthoclass._math.module import Fitted, as_rows
from orthoclass._math.networks.class_spans import ClassSpans
from orthoclass._math.networks.frame import Frame, without_noise
from orthoclass._math.networks.layer import Layer
from orthoclass._math.networks.membership import Membership
from orthoclass._math.precision import own_precision
from orthoclass._math.rows import Rows, sphere, unit_rows
from orthoclass._math.span import Span


class LayerStack(Fitted):
    """A fitted ReduNet or Multi-ReduNet, which takes (…, d) samples to their features.

    Attributes
    ----------
    layers : torch.nn.Sequential
        They work on the rows that `encode` returns. Slice it, append to it or replace it at will.
    """

    sharpness: Tensor  # which also tells the layers' type and device, however few are left

    def __init__(
        self, frame: Frame, sharpness: Tensor, n_features: int, outputs_span: bool
    ) -> None:
        super().__init__()
        self.register_buffer("sharpness", sharpness, persistent=False)
        self.frame, self.layers = frame, nn.Sequential()
        self.n_features, self.outputs_span = n_features, outputs_span
        # If given, one for each layer: from features in the input's coordinates to their π.
        self.classifiers: list[Callable[[Tensor], Tensor]] = []

    @own_precision()
    def forward(self, X: Tensor) -> Tensor:
        """Return the features, in float32 for single or half precision and otherwise in float64."""
        features = in_type_of(X, self.features(self._rows(X)))
        return features.reshape(*X.shape[:-1], features.shape[1])

    def features(self, X: Rows) -> Tensor:
        """Take (n, d) samples to unit length, into the frame, through the layers, and back."""
        x = self._unit(X)
        z = z0 = self.enter(x)
        for layer, classifier in zip_longest(self.layers, self.classifiers):
            z = layer(z, classifier(self.frame.decode(x, z0, z)).to(z)) if classifier else layer(z)
        return self.leave(x, z0, z)

    def stages(self, X: Rows, memberships: bool) -> Iterator[Tensor]:
        """Yield each layer's membership, or else the `features` if the network ended there."""
        x = self._unit(X)
        z = z0 = self.enter(x)
        for layer, classifier in zip_longest(cast(list[Layer], self.layers), self.classifiers):
            pi = classifier(self.frame.decode(x, z0, z)).to(z) if classifier else None
            if memberships and pi is None:
                pi = layer.assign(z)
            z = layer(z, pi)
            yield pi if memberships and pi is not None else self.leave(x, z0, z)

    def enter(self, x: Rows) -> Tensor:
        """Return unit rows in the frame, and in the layers' type."""
        return self.frame.encode(x, self.sharpness.device).to(self.sharpness.dtype)

    def leave(self, x: Rows, z0: Tensor, z: Tensor) -> Tensor:
        """Return the features of the unit rows x, which entered as z₀ and have become z."""
        z = sphere(z.contiguous())  # LastNorm's layers have left this undone
        return without_noise(z0, z) if self.outputs_span else self.frame.decode(x, z0, z)

    def encode(self, X: Tensor) -> Tensor:
        """Return (n, d) samples as the first layer meets them: at unit length, and in the frame.

        The frame is the r coordinates of the training span and, last, the length off it. It is the
        input's own where that is quicker: for tall data, and as a rule in Multi-ReduNet.
        """
        return self.enter(self._unit(self._rows(X)))

    def decode(self, z: Tensor, X: Tensor) -> Tensor:
        """Return in the input's coordinates the rows z that operators made of ``encode(X)``."""
        x = self._unit(self._rows(X))
        return self.frame.decode(x, self.enter(x), z).to(z.dtype)

    def set_membership(self, membership: Membership | None) -> None:
        """Give every layer the membership ``f(z, residuals)``, or with None the softmax."""
        for layer in self.modules():
            if isinstance(layer, Layer):
                del layer.membership  # torch would not put a function where a module was
                layer.membership = membership

    @property
    def leaves_torch(self) -> bool:
        """Whether a classifier or SciPy's sparse rows have a part in it. Neither has gradients."""
        rows = [part.B for part in self.modules() if isinstance(part, Span | ClassSpans)]
        return bool(self.classifiers) or not all(isinstance(B, Tensor) for B in rows)

    def write_out_bases(self) -> None:
        """Hold each orthonormal basis as a tensor, where it was held as factors or sparse rows."""
        if isinstance(self.frame.span, Span):
            self.frame.span = self.frame.span.written_out()
        for part in self.modules():
            if isinstance(part, ClassSpans):
                part.write_out()

    def _unit(self, X: Rows) -> Rows:
        return unit_rows(X, self.sharpness.dtype if self.frame.span is None else None)

    def _rows(self, X: Tensor) -> Tensor:
        return as_rows(X, self.n_features)


def in_type_of(X: Tensor, features: Tensor) -> Tensor:
    """Return the features in float32 if X has single or half precision, and else in float64."""
    short = X.is_mps or (X.is_floating_point() and X.itemsize <= 4)
    return features.to(torch.float32 if short else torch.float64)
