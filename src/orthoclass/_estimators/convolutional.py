"""The convolutional ReduNet as a scikit-learn transformer and classifier."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, asdict, dataclass, field
from functools import partial
from itertools import islice
from typing import Self, cast

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils import Tags, check_random_state
from torch import Tensor
from tqdm import trange

from orthoclass._estimators import arrays, probes
from orthoclass._estimators.arrays import Checked, Labels, Samples
from orthoclass._estimators.base import Classifier
from orthoclass._estimators.checks import check_count, check_option, require_memory
from orthoclass._estimators.devices import Device, own_precision
from orthoclass._estimators.network_base import Network
from orthoclass._estimators.network_settings import (
    FLOAT32_CONDITION,
    LayerSettings,
    check_layers,
    require_distortion,
    resolve_step,
    sharpness_of,
)
from orthoclass._estimators.record import Record
from orthoclass._math.networks.convolution import ConvLayer, ConvStack, shift_rate
from orthoclass._math.networks.fourier import n_frequencies, spread
from orthoclass._math.networks.layer import Rule
from orthoclass._math.networks.training import Ascent
from orthoclass._math.resolvent import WOODBURY

# A squared residual is a difference from 1. Between samples that are much alike, such as signals
# with a large offset, it would be lost in float32.
FLOAT32_SPREAD = 1e-3
PATIENCE = 5  # seconds of training before a progress bar appears


@dataclass(frozen=True)
class Settings(LayerSettings):
    """What `fit` settled, as the record has it."""

    lam: float
    membership: str
    classwise: bool

    def __post_init__(self) -> None:
        _check_layers(self)


@dataclass(eq=False, repr=False)
class ConvReduNet(Classifier, Network):
    """ReduNet for signals and images whose class does not change under a cyclic shift.

    It is exactly ReduNet trained on all N shifts of every sample, whose operators are
    convolutions, and it works in the Fourier domain, where they are small matrices. `transform`
    commutes with a cyclic shift, and `predict` ignores one.

    Samples have the shape (n, channels, T) or (n, channels, H, W): images without a channel axis
    need ``X[:, None]``, or their rows are taken for the channels of a signal. Below, C is the
    number of channels that the layers see, and m the number of training samples. Float32 input is
    about twice as fast as any other, which is worked on in float64.

    Parameters
    ----------
    n_layers : int, default=5
        The depth L.
    n_channels : int or None, default=64
        The number of Gaussian random filters which, with a ReLU, come before the layers. With
        None the layers see the input's own channels. Keep C above the size of a class, or at each
        frequency every class explains every sample, and accuracy can fall.
    kernel_size : int, default=13
        The length of a filter along each axis. Along a shorter axis it is that axis's length.
    eta : float or "auto", default="auto"
        The step η. What matters is ηα, with α = C / (m ε²): ``"auto"`` makes it 1, and above 2
        the layers can diverge and `fit` warns. Chan et al. use 0.5.
    eps2 : float, default=1e-4
        The squared distortion ε², as in the code of Chan et al., who use 0.1. For `ReduNet` on
        all shifts it is N times this, and so are ``eta`` and, in the paper's membership, ``lam``.
    lam : float, default=500.0
        The sharpness λ of the membership's softmax.
    membership : {"balanced", "paper"}, default="balanced"
        As in `ReduNet`.
    classwise : bool, default=False
        Whether to use the layers of `MultiReduNet`, which train each class on its own.
    random_state : int, numpy.random.RandomState or None, default=None
        The seed of the filters.
    device : str, torch.device or None, default=None
        As in `ReduNet`.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The sorted labels.
    filters_ : ndarray of shape (C, channels, ...), or None
        The random filters. Each is centred on a point, and correlated with the sample.
    eta_ : float
        The step that was used.
    alpha_ : float
        C / (m ε²).
    n_features_in_ : int
        The number of values in a sample.

    References
    ----------
    Chan, Yu, You, Qi, Wright and Ma, "ReduNet: a white-box deep network from the principle of
    maximizing rate reduction", Journal of Machine Learning Research 23, 2022.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_digits
    >>> from orthoclass import ConvReduNet
    >>> X, y = load_digits(return_X_y=True)
    >>> X = X.reshape(-1, 1, 8, 8)
    >>> net = ConvReduNet(random_state=0).fit(X[:100], y[:100])
    >>> net.transform(X[100:110]).shape
    (10, 64, 8, 8)
    >>> shifted = np.roll(X[100:110], (3, 5), axis=(2, 3))
    >>> np.array_equal(net.predict(shifted), net.predict(X[100:110]))
    True
    """

    n_layers: int = 5
    _: KW_ONLY
    n_channels: int | None = 64
    kernel_size: int = 13
    eta: float | str = "auto"
    eps2: float = 1e-4
    lam: float = 500.0
    membership: str = "balanced"
    classwise: bool = False
    random_state: int | np.random.RandomState | None = None
    device: Device = None
    _stack: ConvStack = field(init=False)
    _settings: Settings = field(init=False)

    def fit(self, X: Samples, y: Labels) -> Self:
        """Build the layers, with a progress bar if that takes more than five seconds.

        Parameters
        ----------
        X : array-like or tensor of shape (m, channels, T) or (m, channels, H, W)
            The training samples. Their scale does not matter.
        y : array-like of shape (m,)
            Their classes.

        Returns
        -------
        self
        """
        _check_layers(self)
        check_count("kernel_size", self.kernel_size)
        if self.n_channels is not None:
            check_count("n_channels", self.n_channels)
        with self._fitting(X, y) as (checked, _, self._labels, device):
            C = int(self.n_channels or self._shape[0])
            require_distortion(self.eps2, C)
            alpha = C / (len(checked) * float(self.eps2))
            self._settings = Settings(
                n_layers=int(self.n_layers),
                eta=resolve_step(self.eta, alpha, 1.0, "the layers can diverge"),
                eps2=float(self.eps2),
                lam=float(self.lam),
                membership=str(self.membership),
                classwise=bool(self.classwise),
                tensor_device=str(X.device) if isinstance(X, Tensor) else None,
            )
            self._keep(checked, C, device)
            self._build(self._random_filters())
        return self

    @own_precision()
    @torch.no_grad()
    def predict(self, X: Samples) -> NDArray[np.generic]:
        """Return, for each sample, the class with the largest membership in the last layer."""
        checked, stack = self._prepare(X)
        before, last = stack.layers[:-1], cast(ConvLayer, stack.layers[-1])
        spectra = (stack.encode(x.unflatten(1, self._shape)) for x in self._blocks(checked, stack))
        residuals = torch.cat([last.residuals(before(z)) for z in spectra])
        factors = last.alphas if self._settings.membership == "paper" else 1
        return np.asarray(self.classes_[(factors * residuals).argmin(dim=1).cpu().numpy()])

    def _check_samples(self, X: Samples, *, reset: bool) -> Checked:
        """Check the samples' shape, and return each as one row."""
        shape = tuple(np.shape(X))
        if reset:
            _check_shape(shape)
            self._shape = shape[1:]
        elif shape[1:] != self._shape:
            wanted = ", ".join(map(str, self._shape))
            lacks_an_axis = len(shape) <= len(self._shape)
            raise ValueError(
                f"X has the shape {shape}, but ConvReduNet was fitted on the shape (n, {wanted})."
                + f" If these are such samples, pass X.reshape(-1, {wanted})." * lacks_an_axis
            )
        X = X.to_dense() if isinstance(X, Tensor) else np.asarray(X)
        rows = X.reshape(shape[0], math.prod(self._shape))
        return arrays.check_samples(rows, self, reset=reset, graph=not reset)

    def _keep(self, X: Checked, C: int, device: torch.device) -> None:
        """Copy the training samples to the device, and choose the type of the layers."""
        self._channels, self._dtype = C, arrays.working_dtype(X)
        self._n_features_out = C * math.prod(self._shape[1:])
        self._require_layers(device)
        self._samples = arrays.read_rows(X, device).reshape(-1, *self._shape).clone()
        if C / self._settings.eps2 > FLOAT32_CONDITION or spread(self._samples) < FLOAT32_SPREAD:
            self._dtype = torch.float64
            self._require_layers(device)

    def _require_layers(self, device: torch.device) -> None:
        s, C, m = self._settings, self._channels, len(self._labels)
        ranks = [m_j if m_j <= WOODBURY * C else C for m_j in self._labels.bincount().tolist()]
        axes = sum(2 * r * (C + r * ((r < C) + s.classwise)) for r in ranks)  # M, H and B
        joint = 0 if s.classwise else C * min(2 * m, C)
        entries = s.n_layers * (axes + joint) + 8 * m * C + 2 * axes + 8 * joint  # a frequency
        require_memory(
            n_frequencies(self._shape[1:]) * entries * self._dtype.itemsize,
            device,
            f"Training {s.n_layers} layers of {C} channels on {m} samples of shape {self._shape}",
            "Use fewer channels, layers or samples, smaller samples, or float32 data.",
        )

    def _random_filters(self) -> NDArray[np.float64] | None:
        if self.n_channels is None:
            return None
        kernel = [min(self.kernel_size, side) for side in self._shape[1:]]
        shape = self.n_channels, self._shape[0], *kernel
        return check_random_state(self.random_state).standard_normal(shape)

    def _build(self, filters: NDArray[np.float64] | None) -> None:
        """Train on the kept samples, on their device."""
        s, m = self._settings, len(self._labels)
        self.filters_, self.eta_, self.alpha_ = filters, s.eta, self._channels / (m * s.eps2)
        sharpness = sharpness_of(self._labels, self.alpha_, s.lam, s.membership)
        sharpness = sharpness.to(self._samples.device, self._dtype)
        rule = Rule.of(self._labels, self.alpha_, self.eta_ * self.alpha_, sharpness)
        weights = None if filters is None else torch.tensor(filters).to(sharpness)
        self._stack = stack = ConvStack(self._shape, weights, sharpness)
        build = partial(ConvLayer, grid=self._shape[1:], rule=rule, classwise=s.classwise)
        depths = trange(s.n_layers, desc="ConvReduNet", unit="layer", delay=PATIENCE)
        ascent = Ascent(self._route, arrays.layer_blocks)
        stack.layers.extend(ascent.train(stack.encode(self._samples), build, depths)[0])

    def _training_stages(self, start: int) -> Iterator[Tensor]:
        ascent, Z = Ascent(self._route, arrays.layer_blocks), self._stack.encode(self._samples)
        return islice(ascent.stages(Z, self._layers, 0), start, None)

    def _route(self, depth: int, Z: Tensor) -> Tensor | None:
        return torch.nn.functional.one_hot(self._labels).to(Z) if self._settings.classwise else None

    def _as_output(self, Z: Tensor) -> Tensor:
        return self._stack.decode(Z).to(self._samples.dtype)

    def _rates(self, Z: Tensor) -> tuple[float, float]:
        rate = partial(shift_rate, grid=self._shape[1:], eps2=self._settings.eps2)
        members = self._labels.argsort(stable=True).split(self._labels.bincount().tolist())
        return rate(Z).item(), sum(len(rows) * rate(Z[rows]).item() for rows in members) / len(Z)

    def _write(self, record: Record) -> None:
        """Store the samples and the settings: the layers are far larger than they."""
        record.header["fitted"] = asdict(self._settings)
        record.header["shape"] = list(self._shape)
        record.put_classes(self.classes_)
        record.put(samples=self._samples, labels=self._labels, filters=self.filters_)
        record.put(probes=self._probes())

    def _read(self, record: Record) -> None:
        """Build the layers again."""
        self._settings, device = Settings(**record.header["fitted"]), self._device_on_loading()
        self.classes_, self._shape = record.classes(), tuple(record.header["shape"])
        rows = record.array("samples", None, *self._shape).reshape(-1, self.n_features_in_)
        self._labels = record.labels(len(rows), len(self.classes_))
        kernel = [None] * len(self._shape[1:])
        filters = (
            record.array("filters", None, self._shape[0], *kernel) if "filters" in record else None
        )
        self._keep(rows, self._shape[0] if filters is None else len(filters), device)
        self._build(filters)
        if "probes" in record:
            probes.check(record, self._probes(), self._samples.dtype, type(self).__name__)

    def _probes(self) -> Tensor:
        rows = self._samples[probes.chosen(len(self._labels))].flatten(1)
        return probes.digests(rows, self._stack.features, self._layers[0].width)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def _check_layers(given: ConvReduNet | Settings) -> None:
    check_layers(given.n_layers, given.eta, given.eps2, given.lam)
    check_option("membership", given.membership, ("balanced", "paper"))
    check_option("classwise", given.classwise, (True, False))


def _check_shape(shape: tuple[int, ...]) -> None:
    """Refuse what is neither signals nor images, and warn of images with their channels last."""
    if len(shape) not in (3, 4):
        raise ValueError(
            f"X has the shape {shape}, but ConvReduNet takes signals (n, channels, T) or images "
            "(n, channels, H, W). Reshape a flat table: X.reshape(len(X), 1, -1) gives signals of "
            "one channel, and X.reshape(len(X), 1, H, W) grey images. A DataFrame needs "
            "X.to_numpy() first, and a sparse matrix X.toarray()."
        )
    if len(shape) == 4 and shape[3] in (1, 3) and min(shape[1:3]) >= 8:
        warnings.warn(
            f"X has the shape {shape}, which is read as {shape[1]} channels on a grid of "
            f"{shape[2]} × {shape[3]}. If the last axis holds the colours, pass "
            "np.moveaxis(X, 3, 1).",
            stacklevel=6,
        )
