"""The shell of all three networks: it checks samples, and gives them to the module in blocks."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, cast

import scipy.sparse as sp
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from orthoclass._estimators import arrays
from orthoclass._estimators.arrays import Checked, Output, Samples
from orthoclass._estimators.base import Estimator, Transformer
from orthoclass._estimators.devices import (
    device_if_present,
    on_device,
    own_precision,
    steps_in_own_precision,
)
from orthoclass._estimators.network_settings import LayerSettings
from orthoclass._math.module import released
from orthoclass._math.networks.layer import Layer
from orthoclass._math.networks.network import LayerStack
from orthoclass._math.rows import Rows
from orthoclass._saving.states import migrate

if TYPE_CHECKING:
    import pandas as pd


class Network(Transformer, Estimator):
    """A forward-built network of rate-reduction layers."""

    _stack: LayerStack
    _settings: LayerSettings
    _labels: Tensor
    _n_features_out: int

    @abstractmethod
    def _training_stages(self, start: int) -> Iterator[Tensor]:
        """Yield the training features as the layers meet them, from ``start`` layers onwards."""

    @abstractmethod
    def _as_output(self, Z: Tensor) -> Tensor:
        """Return such features as the user gets them, in memory of their own."""

    @abstractmethod
    def _rates(self, Z: Tensor) -> tuple[float, float]:
        """Return R and Rᶜ of such features."""

    @own_precision()
    def transform(self, X: Samples) -> Output:
        """Pass samples through all the layers.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor
            n samples, each of the shape that `fit` was given.

        Returns
        -------
        ndarray or tensor
            Features of unit length. Their shape is (n, d), or (n, r + 1) with ``output="span"``,
            and for `ConvReduNet` (n, C, T) or (n, C, H, W). An all-zero sample stays zero. A tensor
            keeps its graph.
        """
        checked, stack = self._prepare(X)
        n, dtype = checked.shape[0], arrays.working_dtype(checked)
        features = map(stack.features, self._blocks(checked, stack))
        return self._transformed(arrays.gathered((Z.to(dtype) for Z in features), n, X), X)

    def staged_transform(self, X: Samples) -> Iterator[Output]:
        """Yield, for each layer, what `transform` would give if the network ended there."""
        return self._staged(X, memberships=False)

    def staged_membership(self, X: Samples) -> Iterator[Output]:
        """Yield each layer's membership π, of shape (n, K), with columns as in ``classes_``."""
        return self._staged(X, memberships=True)

    def to_module(self, trainable: bool = False) -> LayerStack:
        """Return a copy of the network as a ``torch.nn.Module``, whose output is `transform`'s.

        Parameters
        ----------
        trainable : bool, default=False
            Whether the layers' operators, and any filters, are parameters for backpropagation.

        Returns
        -------
        torch.nn.Module
            Its ``layers`` are a ``torch.nn.Sequential``, on the rows that ``encode(X)`` gives;
            ``decode(z, X)`` is the way back. It does not rescale, so after LastNorm's layers first
            scale z to unit length. (In `ConvReduNet` those rows are the spectra of the filtered
            samples, and ``decode`` needs no X.) A layer applies its operators by ``E(z)`` (if it
            is class-wise, ``E(z, j)``) and ``C(z, j)``, and has ``residuals(z)`` and their
            membership ``assign(z)``. ``set_membership(f)`` replaces the softmax by
            ``f(z, residuals)``.
        """
        check_is_fitted(self)
        with own_precision():
            module = released(self._in_tensors(self._stack.sharpness.device), trainable)
        module.register_load_state_dict_pre_hook(migrate)
        return module

    @own_precision()
    def training_features(self, layer: int = -1) -> Output:
        """Return the training samples' features as training routes them.

        Class-wise layers, as in Multi-ReduNet, route them by their labels. Other layers route them
        by their membership, as `transform` does. The paper fits its heads on these features.

        Parameters
        ----------
        layer : int, default=-1
            How many layers they have passed: 0 is the first layer's input, −1 the output.

        Returns
        -------
        ndarray or tensor
            The features of the m samples, shaped as by `transform`.
        """
        check_is_fitted(self)
        L = self._settings.n_layers
        if not isinstance(layer, Integral) or not -L - 1 <= layer <= L:
            raise ValueError(f"layer={layer!r} is not valid. Use 0 (the input) to {L}, or -1.")
        m, device = len(self._labels), self._stack.sharpness.device
        arrays.require_output(m, self._n_features_out, 16, device)
        Z = self._as_output(next(self._training_stages(int(layer) % (L + 1))))
        if self._settings.tensor_device is None:
            return Z.cpu().numpy()
        return Z.to(device_if_present(self._settings.tensor_device) or "cpu")

    @own_precision()
    def rates(self) -> "pd.DataFrame":
        """Return the coding rates of the training features at the input and after each layer.

        Returns
        -------
        pandas.DataFrame
            One row for each ``layer`` from 0 to L, with the columns ``rate`` (R), ``class_rate``
            (Rᶜ) and ``rate_reduction`` (ΔR), in nats. For `ConvReduNet`, as Chan et al. have it,
            each rate is that of all N shifts of the samples, divided by N.
        """
        import pandas as pd

        check_is_fitted(self)
        rows = [(R, Rc, R - Rc) for R, Rc in map(self._rates, self._training_stages(0))]
        table = pd.DataFrame(rows, columns=["rate", "class_rate", "rate_reduction"])
        return table.rename_axis("layer")

    @property
    def _layers(self) -> list[Layer]:
        return cast(list[Layer], list(self._stack.layers))

    def _in_tensors(self, device: torch.device) -> LayerStack:
        """Return the network in a form that has gradients: all torch, with no SciPy in it."""
        return on_device(self._stack, device)

    def _prepare(self, X: Samples) -> tuple[Checked, LayerStack]:
        """Check new samples, and return them with the network on the device that will work."""
        checked, device = self._new_samples(X)
        if isinstance(checked, Tensor) and checked.requires_grad and self._stack.leaves_torch:
            return checked, self._in_tensors(device)
        return checked, on_device(self._stack, device)

    def _blocks(self, X: Checked, stack: LayerStack) -> Iterator[Rows]:
        """Yield the rows in blocks that are small enough to go through the layers."""
        device, (n, d) = stack.sharpness.device, X.shape
        never_dense = stack.outputs_span and not stack.classifiers and sp.issparse(X)
        width = self._layers[0].width * stack.sharpness.itemsize // 4  # in float32 entries
        width = max(width, 0 if never_dense else d)
        return (arrays.read_rows(X, device, rows=b) for b in arrays.layer_blocks(n, width, device))

    def _staged(self, X: Samples, memberships: bool) -> Iterator[Output]:
        checked, stack = self._prepare(X)
        n, dtype = checked.shape[0], arrays.working_dtype(checked)
        held = 3 * dtype.itemsize  # x, z₀ and z wait
        arrays.require_output(n, self._n_features_out, held, stack.sharpness.device)
        ways = map(partial(stack.stages, memberships=memberships), self._blocks(checked, stack))
        return steps_in_own_precision(
            arrays.like(arrays.gathered((block.to(dtype) for block in blocks), n, X), X)
            for blocks in zip(*ways, strict=True)
        )
