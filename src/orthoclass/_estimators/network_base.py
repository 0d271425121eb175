"""What ReduNet and Multi-ReduNet share: validation, the frame, membership, and `transform`."""

import copy
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Self, TypeAlias, cast

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    OneToOneFeatureMixin,
    clone,
)
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from orthoclass._estimators import arrays, probes
from orthoclass._estimators.arrays import Checked, Labels, Output, Samples
from orthoclass._estimators.base import Estimator, Transformer
from orthoclass._estimators.checks import (
    check_count,
    check_number,
    check_option,
    require_memory,
)
from orthoclass._estimators.devices import (
    Device,
    device_if_present,
    moved,
    own_precision,
    steps_in_own_precision,
    working_device,
)
from orthoclass._estimators.network_settings import (
    FLOAT32_CONDITION,
    MembershipOption,
    Probabilistic,
    Settings,
    is_classifier,
    is_function,
    require_distortion,
    require_several_directions,
    resolve_step,
)
from orthoclass._estimators.record import Record
from orthoclass._estimators.stored_span import is_stored, read_span, write_span
from orthoclass._math import rate
from orthoclass._math.module import released
from orthoclass._math.networks.frame import Frame
from orthoclass._math.networks.layer import Layer, Rule
from orthoclass._math.networks.membership import Membership
from orthoclass._math.networks.network import LayerStack
from orthoclass._math.networks.sparse_spans import SparseSpans
from orthoclass._math.rows import Rows, dense, reciprocal, sphere, take, unit_rows
from orthoclass._math.span import Span

if TYPE_CHECKING:
    import pandas as pd

Stage: TypeAlias = tuple[Callable[[], Tensor], Callable[[], Tensor]]  # features and π, on request


class Network(Transformer, Estimator):
    """A forward-built network of rate-reduction layers."""

    n_layers: int
    eta: float | str
    eps2: float
    lam: float
    membership: MembershipOption
    output: str
    device: Device

    _too_large_a_step: str  # what happens above ηα = 2
    _takes_sparse_rows: bool

    @abstractmethod
    def _safe_step(self, m: int, d: int) -> float:
        """Return the ηα that ``eta="auto"`` stands for."""

    @abstractmethod
    def _entries(self, sizes: list[int], r: int) -> float:
        """Return about how many numbers training holds, for these classes in r coordinates."""

    @abstractmethod
    def _train(self, Z: Rows, fit_classifiers: bool) -> Frame | SparseSpans:
        """Append the layers, from the training rows in the frame; return the samples' frame."""

    @abstractmethod
    def _training_stages(self, start: int) -> Iterator[Tensor]:
        """Yield copies of the training features in the frame, from ``start`` layers onwards."""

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
            sizes = self._labels.bincount().tolist()
            factors = [alpha * m / m_j if self.membership == "paper" else 1 for m_j in sizes]
            sharpness = self.lam * torch.tensor(factors, dtype=dtype, device=device)
            self._function = self.membership if is_function(self.membership) else None
            self._function_at_fit = _snapshot(self._function)  # a module may be trained later
            frame, Z = self._find_frame(checked, device, unit_rows)
            require_several_directions(Z, d)
            self._build(frame, Z, sharpness, self._function, None)
        return self

    @own_precision()
    def transform(self, X: Samples) -> Output:
        """Pass samples through all the layers.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (n, d)

        Returns
        -------
        ndarray or tensor of shape (n, d), or (n, r + 1) with ``output="span"``
            Features of unit length. An all-zero row stays zero. A tensor keeps its graph.
        """
        checked, stack = self._prepare(X)
        n, dtype = checked.shape[0], arrays.working_dtype(checked)
        self._require_output(n, dtype.itemsize, working_device(None, X))
        ends = (deque(stages, maxlen=1).pop() for stages in self._blocks(checked, stack))
        blocks = (features().to(dtype) for features, _ in ends)
        return self._transformed(arrays.gathered(blocks, n, X), X)

    def staged_transform(self, X: Samples) -> Iterator[Output]:
        """Yield, for each layer, what `transform` would give if the network ended there."""
        return self._staged(X, lambda features, _: features())

    def staged_membership(self, X: Samples) -> Iterator[Output]:
        """Yield each layer's membership π, of shape (n, K), with columns as in ``classes_``."""
        return self._staged(X, lambda _, pi: pi())

    def to_module(self, trainable: bool = False) -> LayerStack:
        """Return a copy of the network as a ``torch.nn.Module``, whose output is `transform`'s.

        Parameters
        ----------
        trainable : bool, default=False
            Whether the layers' operators are parameters, for backpropagation to tune.

        Returns
        -------
        torch.nn.Module
            Its ``layers`` are a ``torch.nn.Sequential``, on the rows that ``encode(X)`` gives;
            ``decode(z, X)`` is the way back. A layer applies its operators by ``E(z)`` (in
            Multi-ReduNet, ``E(z, j)``) and ``C(z, j)``, and has ``residuals(z)`` and their
            membership ``assign(z)``. ``set_membership(f)`` replaces the softmax by
            ``f(z, residuals)``.
        """
        check_is_fitted(self)
        with own_precision():
            return released(self._in_tensors(self._rule.sharpness.device), trainable)

    @own_precision()
    def training_features(self, layer: int = -1) -> Output:
        """Return the training samples' features as the paper routes them.

        ReduNet routes them by their membership, as `transform` does; Multi-ReduNet routes them by
        their labels. The paper fits its heads on these.

        Parameters
        ----------
        layer : int, default=-1
            How many layers they have passed: 0 is the input at unit length, −1 the output.

        Returns
        -------
        ndarray or tensor of shape (m, d), or (m, r + 1) with ``output="span"``
        """
        check_is_fitted(self)
        L = self._settings.n_layers
        if not isinstance(layer, Integral) or not -L - 1 <= layer <= L:
            raise ValueError(f"layer={layer!r} is not valid. Use 0 (the input) to {L}, or -1.")
        self._require_output(len(self._labels), 16, self._rule.sharpness.device)
        Z = next(self._training_stages(int(layer) % (L + 1)))
        Z *= reciprocal(Z.norm(dim=1, keepdim=True))  # in place, as this is a fit's peak of memory
        Z = (Z if self._stack.in_span else self._frame.vectors(Z)).to(self._dtype)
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
            (Rᶜ) and ``rate_reduction`` (ΔR), in nats.
        """
        import pandas as pd

        check_is_fitted(self)
        device, d = self._rule.sharpness.device, self.n_features_in_
        rows = []
        for Z in map(sphere, self._training_stages(0)):
            R = rate.coding_rate(Z, self._settings.eps2, d).item()
            Rc = rate.class_rate(Z, self._labels.to(device), self._settings.eps2, d).item()
            rows.append({"rate": R, "class_rate": Rc, "rate_reduction": R - Rc})
        return pd.DataFrame(rows).rename_axis("layer")

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the input's column names, or with ``output="span"`` numbered ones."""
        check_is_fitted(self)
        mixin = ClassNamePrefixFeaturesOutMixin if self._stack.in_span else OneToOneFeatureMixin
        return np.asarray(mixin.get_feature_names_out(self, input_features))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _check_parameters(self) -> None:
        check_count("n_layers", self.n_layers)
        if isinstance(self.eta, str):
            check_option("eta", self.eta, ("auto",), other="a number above 0")
        else:
            check_number("eta", self.eta)
        check_number("eps2", self.eps2)
        check_number("lam", self.lam, zero=True)
        check_option("output", self.output, ("input", "span"))
        if not (is_function(self.membership) or is_classifier(self.membership)):
            other = "an instance of a classifier that has predict_proba, a function f(z, residuals)"
            check_option("membership", self.membership, ("balanced", "paper"), other=other)

    def _find_frame(
        self, X: Checked, device: torch.device, to_unit: Callable[[Rows], Rows]
    ) -> tuple[Frame, Rows]:
        """Choose the coordinates by shape, and return the unit training rows in them."""
        m, d = X.shape
        stays_sparse = sp.issparse(X) and m < d
        # A function is given the features, and so needs them as vectors.
        takes_sparse = stays_sparse and self._takes_sparse_rows and self._function is None
        as_given = self._settings.output == "input" and (m >= d or takes_sparse)
        require_memory(
            8 * ((0 if stays_sparse else 2 * m * d) + (0 if as_given else 4 * min(m, d) ** 2)),
            device,
            f"Finding coordinates for {m} samples of {d} features",
            "Use fewer samples.",
        )
        rows = to_unit(arrays.read_rows(X, device))
        if as_given:
            frame, Z = Frame(None), rows if stays_sparse else dense(rows, device)
        else:
            frame, Z = Frame.of(rows, device, fine=self._dtype == torch.float64)
        self._keep(rows, frame)
        return frame, Z

    def _keep(self, rows: Rows, frame: Frame) -> None:
        """Keep the unit rows for `save` if that is cheap. Otherwise it stores their coordinates."""
        stays_sparse = sp.issparse(rows) and rows.shape[0] < rows.shape[1]
        shared = isinstance(frame.span, Span) and frame.span.B is rows
        self._samples = rows if stays_sparse or shared else None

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
        (m, r), d = Z.shape, self.n_features_in_
        require_memory(
            self._entries(self._labels.bincount().tolist(), r) * sharpness.dtype.itemsize,
            sharpness.device,
            f"Training {self._settings.n_layers} layers on {m} samples in {r} coordinates",
            "Use fewer samples or layers, or pass float32 data.",
        )
        rule = Rule.of(self._labels, self.alpha_, self.eta_ * self.alpha_, sharpness)
        self._rule, self._frame = rule._replace(membership=function), frame
        Z = Z if sp.issparse(Z) else Z.to(sharpness.dtype).contiguous()
        self._coordinates = Z if self._samples is None else None
        self._layers: list[Layer] = []
        self._classifiers = classifiers or []
        with torch.no_grad():  # a function may have parameters
            travels_in = self._train(Z, classifiers is None and is_classifier(self.membership))
        in_span = self._settings.output == "span"
        self._stack = LayerStack(travels_in, self._layers, sharpness, d, in_span)
        self._n_features_out = r if in_span else d

    def _fit_classifier(self, Z: Tensor) -> None:
        """Fit a copy of the membership classifier to the next layer's training features."""
        vectors = self._frame.vectors(Z).cpu().numpy()
        self._classifiers.append(clone(self.membership).fit(vectors, self._labels.numpy()))

    def _classified(self, layer: int, vectors: Callable[[], Tensor], like: Tensor) -> Tensor | None:
        """Return the membership that a layer's classifier gives, if it has one."""
        if not self._classifiers:
            return None
        pi = self._classifiers[layer].predict_proba(vectors().cpu().numpy())
        return torch.from_numpy(pi).to(like)

    def _in_tensors(self, device: torch.device) -> LayerStack:
        """Return the network in a form that has gradients: all torch, with no SciPy in it."""
        if self._classifiers:
            raise ValueError(
                "This network's membership is a scikit-learn classifier, through which torch has "
                "no gradient. Fit it with 'balanced', 'paper' or a function as its membership, or "
                "call transform on X.detach()."
            )
        if self._frame.span is not None or isinstance(self._stack.frame, SparseSpans):
            m, d = len(self._labels), self.n_features_in_
            job = f"Dense bases for {m:,} samples of {d:,} features"
            require_memory(16 * min(m, d) * d, device, job, "Use transform on X.detach() instead.")
        stack = moved(self._stack, device)
        stack.write_out_bases()
        return stack

    def _prepare(self, X: Samples) -> tuple[Checked, LayerStack]:
        """Check new samples, and return them with the network on the device that will work."""
        checked, device = self._new_samples(X)
        outside_torch = self._classifiers or sp.issparse(self._samples)
        if outside_torch and isinstance(checked, Tensor) and checked.requires_grad:
            return checked, self._in_tensors(device)
        here = self._rule.sharpness.device == device
        return checked, self._stack if here else moved(self._stack, device)

    def _row_blocks(self, n: int, device: torch.device, columns: int = 0) -> Iterator[slice]:
        """Cut n rows into blocks for the layers, and for so many float64 columns."""
        layer = self._layers[0]
        width = layer.width * layer.sharpness.itemsize // 4  # a float64 counts as two numbers
        # Smaller blocks stay in the cache, and are quicker as long as they have some 400 rows.
        for_speed = min(3 * width + 2048, 87_000)
        return arrays.row_blocks(n, max(width, columns, for_speed), device)

    def _blocks(self, X: Checked, stack: LayerStack) -> Iterator[Iterator[Stage]]:
        """Yield each block of rows' way through the layers."""
        never_dense = sp.issparse(X) and stack.in_span and not self._classifiers
        device = stack.sharpness.device
        for rows in self._row_blocks(X.shape[0], device, 0 if never_dense else X.shape[1]):
            yield self._stages(stack, unit_rows(arrays.read_rows(X, device, rows=rows)))

    def _stages(self, stack: LayerStack, x: Rows) -> Iterator[Stage]:
        """Take unit rows through the layers."""
        z = z0 = stack.enter(x)
        for number, layer in enumerate(cast(Iterable[Layer], stack.layers)):
            pi = self._classified(number, partial(stack.frame.decode, x, z0, z), like=z)
            membership = partial(layer.assign, z) if pi is None else pi.clone
            z = layer(z, pi)
            yield partial(stack.leave, x, z0, z), membership

    def _staged(self, X: Samples, pick: Callable[..., Tensor]) -> Iterator[Output]:
        checked, stack = self._prepare(X)
        n, dtype = checked.shape[0], arrays.working_dtype(checked)
        return steps_in_own_precision(
            arrays.like(arrays.gathered((pick(*stage).to(dtype) for stage in blocks), n, X), X)
            for blocks in zip(*self._blocks(checked, stack), strict=True)
        )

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
        if isinstance(span, Span) and (self._stack.in_span or samples is None):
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
        """Return what `_find_frame` gave to `fit`."""
        d = self.n_features_in_
        if "coordinates" in record:
            span, self._samples = read_span(record, None, d, device), None
            coordinates = record.array("coordinates", None, len(span.L) + 1)
            return Frame(span), torch.tensor(coordinates, device=device)
        samples = record.rows("samples", d)
        frame, Z = self._find_frame(samples, device, _float64_copy)
        found = frame.span if self._settings.output == "span" else None
        if isinstance(found, Span) and not is_stored(record, found, self._samples):
            rows = arrays.read_rows(samples, device, torch.float64)
            span = read_span(record, rows, d, device)
            frame, Z = Frame(span), torch.nn.functional.pad(span.project(rows), (0, 1))
            self._keep(rows, frame)
        return frame, Z

    def _probes(self) -> Tensor:
        numbers = probes.chosen(len(self._labels)).to(self._rule.sharpness.device)
        if self._samples is None:
            rows = self._frame.vectors(take(self._coordinates, numbers))
        else:
            rows = take(self._samples, numbers)
        width = max(self._layers[0].width, self._n_features_out)
        return probes.digests(rows, partial(probes.by_softmax, self._stack), width)

    def _require_output(self, n: int, itemsize: int, device: torch.device) -> None:
        require_memory(
            n * self._n_features_out * itemsize,
            device,
            f"An output of {n} × {self._n_features_out}",
            "Transform fewer rows at a time, or fit with output='span' for fewer columns.",
        )


def _float64_copy(rows: Rows) -> Rows:
    """Take stored unit rows as they are: scaling them again would change their last bits."""
    return rows.astype(np.float64) if sp.issparse(rows) else rows.to(torch.float64, copy=True)


def _snapshot(function: Membership | None) -> Membership | None:
    """Return a copy of a membership with its present parameters, if it can be copied."""
    with suppress(TypeError, RuntimeError):  # it holds an open file, say, or a tensor's graph
        return copy.deepcopy(function)
    return function
