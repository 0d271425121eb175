"""What ReduNet and Multi-ReduNet share: `fit`, the frame, the memberships, and the record."""

import copy
from abc import abstractmethod
from contextlib import suppress
from dataclasses import KW_ONLY, asdict, dataclass, field
from functools import partial
from typing import ClassVar, Self, cast

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, clone
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from orthoclass._estimators import arrays, probes
from orthoclass._estimators.arrays import Checked, Labels, Samples
from orthoclass._estimators.checks import check_number, check_option, require_memory
from orthoclass._estimators.devices import Device, copied_to
from orthoclass._estimators.network_base import Network
from orthoclass._estimators.network_settings import (
    FLOAT32_CONDITION,
    LayerSettings,
    MembershipOption,
    Probabilistic,
    check_layers,
    is_classifier,
    is_function,
    require_distortion,
    require_several_directions,
    resolve_step,
    sharpness_of,
)
from orthoclass._estimators.record import Record
from orthoclass._estimators.stored_span import is_stored, read_span, write_span
from orthoclass._math import rate
from orthoclass._math.networks.frame import Frame
from orthoclass._math.networks.layer import Rule
from orthoclass._math.networks.membership import Membership
from orthoclass._math.networks.network import LayerStack
from orthoclass._math.rows import Rows, dense, sphere, take, unit_rows
from orthoclass._math.span import Span, has_low_rank

# Class-wise layers need no span of all rows. But that of long rows is cheap if they are few or of
# low rank, and saves each layer a pass over all d columns: on ARCENE, half of the time.
FEW_ROWS, LONG_ROW = 512, 4096


@dataclass(frozen=True)
class Settings(LayerSettings):
    """What `fit` settled, as the record has it."""

    alpha: float
    output: str
    dtype: str  # of the training data
    normalize: str | None = None  # Multi-ReduNet's

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("alpha", self.alpha)
        check_option("output", self.output, ("input", "span"))
        check_option("dtype", self.dtype, ("float32", "float64"))


@dataclass(eq=False, repr=False)
class FlatNetwork(Network):
    """A network whose samples are rows of d numbers."""

    n_layers: int = 5
    _: KW_ONLY
    eta: float | str = "auto"
    eps2: float = 0.1
    lam: float = 500.0
    membership: MembershipOption = "balanced"
    output: str = "input"
    device: Device = None
    _settings: Settings = field(init=False)

    _too_large_a_step: ClassVar[str]  # what happens above ηα = 2
    _classwise: ClassVar[bool]  # whether its layers find their own coordinates, class by class

    @abstractmethod
    def _safe_step(self, m: int, d: int) -> float:
        """Return the ηα that ``eta="auto"`` stands for."""

    @abstractmethod
    def _entries(self, sizes: list[int], r: int) -> float:
        """Return about how many numbers training holds, for these classes in r coordinates."""

    @abstractmethod
    def _train(self, Z: Rows, r: int) -> None:
        """Append the layers, from training rows in the frame that lie in its first r columns."""

    def fit(self, X: Samples, y: Labels) -> Self:
        """Build the layers.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (m, d)
            The training samples. Each row is scaled to unit length first.
        y : array-like of shape (m,)
            Their classes.

        Returns
        -------
        self
        """
        self._check_parameters()
        with self._fitting(X, y) as (checked, _, self._labels, device):
            (m, d), dtype = checked.shape, arrays.working_dtype(checked)
            require_distortion(self.eps2, d)
            alpha = float(d / (m * self.eps2))
            self._settings = Settings(
                n_layers=int(self.n_layers),
                eta=resolve_step(self.eta, alpha, self._safe_step(m, d), self._too_large_a_step),
                alpha=alpha,
                eps2=float(self.eps2),
                output=str(self.output),
                dtype=str(dtype).removeprefix("torch."),
                tensor_device=str(X.device) if isinstance(X, Tensor) else None,
                normalize=getattr(self, "normalize", None),
            )
            dtype = dtype if d / self.eps2 <= FLOAT32_CONDITION else torch.float64
            sharpness = sharpness_of(self._labels, alpha, self.lam, self.membership)
            self._function = self.membership if is_function(self.membership) else None
            self._function_at_fit = _snapshot(self._function)  # a module may be trained later
            rows = self._training_rows(checked, device)
            spanned = self._needs_span(rows) or (_are_long(rows) and has_low_rank(rows))
            rows = unit_rows(rows, None if spanned else dtype)
            frame, Z = self._choose_frame(rows, spanned, device)
            require_several_directions(Z, d)
            self._build(frame, Z, sharpness.to(device, dtype), self._function, None)
        return self

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the input's column names, or with ``output="span"`` numbered ones."""
        check_is_fitted(self)
        mixin = (
            ClassNamePrefixFeaturesOutMixin if self._stack.outputs_span else OneToOneFeatureMixin
        )
        return np.asarray(mixin.get_feature_names_out(self, input_features))

    def _check_parameters(self) -> None:
        check_layers(self.n_layers, self.eta, self.eps2, self.lam)
        check_option("output", self.output, ("input", "span"))
        if not (is_function(self.membership) or is_classifier(self.membership)):
            other = "an instance of a classifier that has predict_proba, a function f(z, residuals)"
            check_option("membership", self.membership, ("balanced", "paper"), other=other)

    def _needs_span(self, X: Checked) -> bool:
        """Say whether rows of this shape are put on their span. Saved models rely on the answer."""
        m, d = X.shape
        if self._settings.output == "span" or (m <= FEW_ROWS and _are_long(X)):
            return True
        # A membership function gets wide data in the span's coordinates, in both networks.
        return m < d and (not self._classwise or self._function is not None)

    def _training_rows(self, X: Checked, device: torch.device) -> Rows:
        """Read the rows, if there is room for them and for their span."""
        m, d = X.shape
        entries = 2 * m * d * (not _stay_sparse(X)) + 4 * min(m, d) ** 2 * self._needs_span(X)
        job = f"Finding coordinates for {m} samples of {d} features"
        require_memory(8 * entries, device, job, "Use fewer samples.")
        return arrays.read_rows(X, device)

    def _choose_frame(self, rows: Rows, spanned: bool, device: torch.device) -> tuple[Frame, Rows]:
        """Return the frame of the unit rows' span, or else the input's, and the rows in it."""
        if spanned:
            frame, Z = Frame.of(rows, device, fine=self._dtype == torch.float64)
        else:
            frame, Z = Frame(None), rows if _stay_sparse(rows) else dense(rows, device)
        self._keep(rows, frame)
        return frame, Z

    def _keep(self, rows: Rows, frame: Frame) -> None:
        """Keep the unit rows for `save` if that is cheap. Otherwise it stores their coordinates."""
        shared = isinstance(frame.span, Span) and frame.span.B is rows
        self._samples = rows if _stay_sparse(rows) or shared else None

    def _build(
        self,
        frame: Frame,
        Z: Rows,
        sharpness: Tensor,
        function: Membership | None,
        classifiers: list[Probabilistic] | None,
    ) -> None:
        """Train on the rows Z in their frame, on the device and in the type of ``sharpness``.

        ``classifiers`` are a stored model's fitted memberships, or None if `fit` has to make them.
        """
        self.eta_, self.alpha_ = self._settings.eta, self._settings.alpha
        (m, columns), d = Z.shape, self.n_features_in_
        require_memory(
            self._entries(self._labels.bincount().tolist(), columns) * sharpness.dtype.itemsize,
            sharpness.device,
            f"Training {self._settings.n_layers} layers on {m} samples in {columns} coordinates",
            "Use fewer samples or layers, or pass float32 data.",
        )
        rule = Rule.of(self._labels, self.alpha_, self.eta_ * self.alpha_, sharpness)
        self._rule, self._frame = rule._replace(membership=function), frame
        self._stack = LayerStack(frame, sharpness, d, self._settings.output == "span")
        self._n_features_out = columns if self._stack.outputs_span else d
        self._classifiers = classifiers or []
        self._stack.classifiers = [partial(_probabilities, one) for one in self._classifiers]
        self._fits_classifiers = classifiers is None and is_classifier(self.membership)
        Z = Z.to(sharpness.dtype).contiguous() if isinstance(Z, Tensor) else Z
        self._coordinates = Z if self._samples is None else None
        with torch.no_grad():  # a function may have parameters
            self._train(Z, columns if frame.span is None else columns - 1)

    def _fit_classifier(self, Z: Tensor) -> None:
        """Fit a copy of the membership classifier to the next layer's training features."""
        vectors = self._frame.vectors(Z).cpu().numpy()
        self._classifiers.append(clone(self.membership).fit(vectors, self._labels.numpy()))
        self._stack.classifiers.append(partial(_probabilities, self._classifiers[-1]))

    def _as_output(self, Z: Tensor) -> Tensor:
        Z = sphere(Z.contiguous())
        return (Z if self._stack.outputs_span else self._frame.vectors(Z)).to(self._dtype)

    def _rates(self, Z: Tensor) -> tuple[float, float]:
        Z, labels, eps2, d = sphere(Z), self._labels, self._settings.eps2, self.n_features_in_
        R, Rc = rate.coding_rate(Z, eps2, d), rate.class_rate(Z, labels.to(Z.device), eps2, d)
        return R.item(), Rc.item()

    def _in_tensors(self, device: torch.device) -> LayerStack:
        if self._classifiers:
            raise ValueError(
                "This network's membership is a scikit-learn classifier, through which torch has "
                "no gradient. Fit it with 'balanced', 'paper' or a function as its membership, or "
                "call transform on X.detach()."
            )
        m, d = len(self._labels), self.n_features_in_
        job = f"Dense bases for {m:,} samples of {d:,} features"
        require_memory(16 * min(m, d) * d, device, job, "Use transform on X.detach() instead.")
        stack = copied_to(self._stack, device)
        stack.write_out_bases()
        return stack

    @property
    def _dtype(self) -> torch.dtype:
        return getattr(torch, self._settings.dtype)

    def _why_only_pickle(self) -> str | None:
        if self._classifiers or self._function or not isinstance(self.membership, str):
            kind = "function" if self._function or is_function(self.membership) else "classifier"
            return f"a {kind} as its membership. Fit it with membership='balanced' or 'paper'"
        return None

    def _write(self, record: Record) -> None:
        """Store, to the last bit, what the layers were built from: they can be far larger."""
        fitted = record.header["fitted"] = asdict(self._settings)
        if fitted["normalize"] is None:
            del fitted["normalize"]
        if self._classifiers:
            record.header["memberships"] = self._classifiers
        if self._function is not None:
            record.header.update(function=self._function, function_at_fit=self._function_at_fit)
        record.put_classes(self.classes_)
        record.put(labels=self._labels, sharpness=self._rule.sharpness)
        span, samples = self._frame.span, self._samples
        if span is None:
            record.put(samples=self._coordinates if samples is None else samples)
        else:
            record.put(samples=samples, coordinates=self._coordinates)
        if isinstance(span, Span) and (self._stack.outputs_span or samples is None):
            write_span(record, span, samples)
        record.put(probes=self._probes())

    def _read(self, record: Record) -> None:
        """Build the layers again, on the same axes."""
        self._settings, device = Settings(**record.header["fitted"]), self._device_on_loading()
        self._function = record.header.get("function")
        self._function_at_fit = record.header.get("function_at_fit", self._function)
        if not all(f is None or callable(f) for f in (self._function, self._function_at_fit)):
            raise ValueError("function is not a function")
        self.classes_, (frame, Z) = record.classes(), self._stored_frame(record, device)
        self._labels = record.labels(Z.shape[0], len(self.classes_))
        sharpness = torch.tensor(record.array("sharpness", len(self.classes_))).to(device)
        classifiers = list(record.header.get("memberships", []))
        self._build(frame, Z, sharpness, _snapshot(self._function_at_fit), classifiers)
        self._stack.set_membership(self._function)
        if "probes" in record:
            probes.check(record, self._probes(), self._dtype, type(self).__name__)

    def _stored_frame(self, record: Record, device: torch.device) -> tuple[Frame, Rows]:
        """Return what `_choose_frame` gave to `fit`."""
        d = self.n_features_in_
        if "coordinates" in record:
            span, self._samples = read_span(record, None, d, device), None
            coordinates = record.array("coordinates", None, len(span.L) + 1)
            return Frame(span), torch.tensor(coordinates, device=device)
        rows = self._training_rows(record.rows("samples", d), device)  # of unit length already
        rows = rows.astype(np.float64) if sp.issparse(rows) else rows.to(torch.float64, copy=True)
        frame, Z = self._choose_frame(rows, self._needs_span(rows), device)
        found = frame.span if self._settings.output == "span" else None
        if isinstance(found, Span) and not is_stored(record, found, self._samples):
            span = read_span(record, rows, d, device)
            frame, Z = Frame(span), torch.nn.functional.pad(span.project(rows), (0, 1))
            self._keep(rows, frame)
        return frame, Z

    def _probes(self) -> Tensor:
        numbers = probes.chosen(len(self._labels)).to(self._rule.sharpness.device)
        if self._samples is None:
            rows = self._frame.vectors(cast(Tensor, self._coordinates)[numbers])
        else:
            rows = take(self._samples, numbers)
        width = max(self._layers[0].width, self._n_features_out)
        return probes.digests(rows, partial(probes.by_softmax, self._stack), width)


def _probabilities(classifier: Probabilistic, vectors: Tensor) -> Tensor:
    """Return the membership that a fitted classifier gives."""
    return torch.from_numpy(classifier.predict_proba(vectors.cpu().numpy()))


def _stay_sparse(X: Checked) -> bool:
    return sp.issparse(X) and X.shape[0] < X.shape[1]


def _are_long(X: Checked) -> bool:
    return not sp.issparse(X) and X.shape[1] >= max(LONG_ROW, X.shape[0] + 1)


def _snapshot(function: Membership | None) -> Membership | None:
    """Return a copy of a membership with its present parameters, if it can be copied."""
    with suppress(TypeError, RuntimeError):  # it holds an open file, say, or a tensor's graph
        return copy.deepcopy(function)
    return function
