"""The two preprocessing steps that `save` can store in a pipeline. Their format names are fixed."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from scipy import stats
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin
from sklearn.feature_selection import chi2
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from orthoclass._estimators.arrays import Checked, Output, Samples, encode_labels, working_dtype
from orthoclass._estimators.base import Estimator, Transformer
from orthoclass._estimators.checks import check_count, check_option, require_memory
from orthoclass._estimators.devices import own_precision
from orthoclass._estimators.means import by_blocks, read_blocks
from orthoclass._estimators.record import Record
from orthoclass._math.rows import Rows, dense, inner, unit_rows

SCALINGS = ("none", "standard", "log1p", "logcpm")


class FirstStep(Transformer, Estimator):
    """The start of a pipeline. It stores what is known of the file that the model was fitted on."""

    _source: Record | None = None  # book/saving.md says what the notebooks put in it
    _needs_labels = False

    def _with_source(self, source: Record, columns: list[str] | None) -> Self:
        """Return a copy that knows its file and that file's columns, until it is fitted again."""
        twin = copy.copy(self)
        twin._source, twin._fitted = source, self._fitted | {"_source", "feature_names_in_"}
        if columns:
            twin.feature_names_in_ = np.array(columns, dtype=object)
        return twin

    def _write(self, record: Record) -> None:
        if self._source is not None:
            record.header["source"] = self._source.header
            record.put(**{f"source.{name}": A for name, A in self._source.arrays.items()})

    def _read(self, record: Record) -> None:
        if "source" in record.header:
            start = f"{record.prefix}source."
            found = {
                k.removeprefix(start): A for k, A in record.arrays.items() if k.startswith(start)
            }
            self._source = Record(record.header["source"], found)


@dataclass(eq=False, repr=False)
class ImputeScale(OneToOneFeatureMixin, FirstStep):
    """Fill each missing cell with its column's training mean, and then scale.

    Parameters
    ----------
    scaling : {"none", "standard", "log1p", "logcpm"}, default="none"
        ``"standard"`` subtracts the training mean and divides by the standard deviation.
        ``"log1p"`` is ln(1 + x), and ``"logcpm"`` is ln(1 + 10⁶ x / the row's total); both refuse
        negative values. Sparse input stays sparse, except under ``"standard"`` or if 0 is missing.
    missing : float, str or list, default=()
        What else stands for a missing cell, beside NaN: ``-999``, say. It takes what `read_table`
        takes under this name. Words such as ``"<LOD"`` are only kept, for reading a later file.
    fill : {"mean", "detection"}, default="mean"
        ``"detection"`` needs labels. Where a column's gaps depend on the class, as when a protein
        is too rare to measure in the controls, the mean would hide that. So it fills such a column
        below its smallest value, by as much as its mean is above, but not below 0 unless it has
        negative values. The test is Pearson's χ², at 5% for all the columns together.

    Attributes
    ----------
    scaling_ : str
        The scaling that was fitted.
    missing_ : list of str
        ``missing`` as it was fitted, as text.
    mean_ : ndarray of shape (d,)
        The mean of each column's known values, or 0 if it has none.
    fill_ : ndarray of shape (d,)
        What fills each column's gaps.
    scale_ : ndarray of shape (d,) or None
        For ``"standard"``, the deviation of each filled column, or 1 if it is constant.

    Examples
    --------
    >>> from orthoclass import ImputeScale
    >>> ImputeScale("standard").fit([[1], [3]]).transform([[4], [float("nan")]]).tolist()
    [[2.0], [0.0]]
    >>> ImputeScale(missing=-999).fit([[1], [3], [-999]]).transform([[-999]]).tolist()
    [[2.0]]
    """

    _array_parameters = ("missing",)

    scaling: str = "none"
    _: KW_ONLY
    missing: float | str | Iterable[float | str] = ()
    fill: str = "mean"

    def fit(self, X: Samples, y: Any = None) -> Self:
        """Find the means, and the deviations if they are needed."""
        check_option("scaling", self.scaling, SCALINGS)
        check_option("fill", self.fill, ("mean", "detection"))
        with self._new_fit():
            self.scaling_, self.missing_ = self.scaling, _texts(self.missing)
            rows = self._copy(self._check_samples(X, reset=True))
            m, d = rows.shape
            if sp.issparse(rows):
                sums = np.bincount(rows.indices, np.nan_to_num(rows.data), minlength=d)
                missing = np.bincount(rows.indices[np.isnan(rows.data)], minlength=d)
            else:
                sums, missing = (
                    np.nansum(rows, axis=0, dtype=np.float64),
                    np.isnan(rows).sum(axis=0),
                )
            self.mean_ = sums / np.maximum(m - missing, 1)
            self.fill_ = self.mean_ if self.fill == "mean" else self._by_detection(rows, y, missing)
            self.scale_: NDArray[np.float64] | None = None
            if self.scaling == "standard":
                scaler = StandardScaler(with_mean=False)
                self.scale_ = scaler.fit(self._filled(rows).astype(np.float64, copy=False)).scale_
        return self

    def _by_detection(self, rows: Any, y: Any, missing: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return the means, but a low value for each column whose gaps depend on the class."""
        m, fill = rows.shape[0], self.mean_.copy()
        labels = encode_labels(y, m)[1].numpy()
        gappy = np.flatnonzero((missing > 0) & (missing < m))
        if not len(gappy):
            return fill
        X = rows[:, gappy].toarray() if sp.issparse(rows) else rows[:, gappy]
        pearson = chi2(np.isnan(X), labels)[0] + chi2(~np.isnan(X), labels)[0]
        by_class = stats.chi2.sf(pearson, labels.max()) < 0.05 / len(gappy)
        least = np.nanmin(X, axis=0)
        low = np.maximum(2 * least - fill[gappy], np.where(least < 0, -np.inf, 0))
        fill[gappy[by_class]] = low[by_class]
        return fill

    @own_precision()
    def transform(self, X: Samples) -> Output:
        """Return a filled and scaled copy of X. A tensor keeps its graph."""
        checked, _ = self._new_samples(X)
        rows = self._copy(checked)
        if isinstance(checked, Tensor):
            gaps = torch.from_numpy(np.isnan(rows)).to(checked.device)
            return self._transformed(self._on_tensor(checked.to(working_dtype(checked)), gaps), X)
        rows = self._filled(rows)
        if self.scaling_ == "standard":
            remedy = "Use scaling='none', 'log1p' or 'logcpm', which keep them sparse."
            rows = _dense(rows, "Standardising", remedy)
            rows -= self.mean_
            rows /= np.asarray(self.scale_)
        elif self.scaling_ != "none":
            values = rows.data if sp.issparse(rows) else rows
            if self.scaling_ == "logcpm":
                totals = np.ravel(rows.sum(axis=1, dtype=np.float64))
                by = 1e6 / np.where(totals > 0, totals, 1)
                values *= np.repeat(by, np.diff(rows.indptr)) if sp.issparse(rows) else by[:, None]
            np.log1p(values, out=values)
        if isinstance(X, Tensor) and not sp.issparse(rows):
            return self._transformed(torch.from_numpy(rows), X)
        return rows

    def _on_tensor(self, X: Tensor, gaps: Tensor) -> Tensor:
        """Do what `transform` does, in operations that have gradients."""
        mean = X.new_tensor(self.mean_)
        Z = torch.where(gaps, X.new_tensor(self.fill_), X)
        if self.scaling_ == "standard":
            return (Z - mean) / X.new_tensor(self.scale_)
        if self.scaling_ == "logcpm":
            totals = Z.sum(dim=1, keepdim=True)
            Z = Z * (1e6 / totals.where(totals > 0, 1))
        return Z if self.scaling_ == "none" else Z.log1p()

    def _copy(self, checked: Checked) -> Checked:
        """Return a new floating-point array with NaN in its gaps, if the scaling can take it."""
        dtype = working_dtype(checked)
        if isinstance(checked, Tensor):
            checked = checked.detach().cpu().to(dtype).numpy()
        rows = checked.astype(np.float32 if dtype == torch.float32 else np.float64)
        codes = []
        for text in self.missing_:
            with suppress(ValueError), np.errstate(over="ignore"):  # a word is in no array
                codes.append(rows.dtype.type(text))
        if 0 in codes:
            rows = _dense(
                rows, "Filling the zeros of", "Leave 0 out of missing, or use fewer rows."
            )
        if sp.issparse(rows):
            rows.sum_duplicates()
        values: np.ndarray = rows.data if sp.issparse(rows) else rows
        values[np.isin(values, codes)] = np.nan
        if (bad := np.isinf(values)).any():
            raise ValueError(f"X is infinite at {self._place(rows, bad)}. Use NaN for a gap.")
        if self.scaling_ in ("log1p", "logcpm") and (bad := values < 0).any():
            raise ValueError(
                f"Negative values in data, first at {self._place(rows, bad)}, but "
                f"scaling={self.scaling_!r} takes logarithms of counts. Use 'none' or 'standard'."
            )
        return rows

    def _place(self, rows: Any, bad: NDArray[np.bool_]) -> str:
        first = int(bad.argmax())
        if sp.issparse(rows):
            row, column = rows.indptr.searchsorted(first, "right") - 1, rows.indices[first]
        else:
            row, column = divmod(first, rows.shape[1])
        if hasattr(self, "feature_names_in_"):
            column = repr(self.feature_names_in_[column])
        return f"row {row}, column {column} (counting from 0)"

    def _filled(self, rows: Any) -> Any:
        if sp.issparse(rows):
            np.copyto(rows.data, self.fill_[rows.indices], where=np.isnan(rows.data))
        else:
            np.copyto(rows, self.fill_, where=np.isnan(rows))
        return rows

    def _write(self, record: Record) -> None:
        record.header["fitted"] = {"scaling": self.scaling_, "missing": self.missing_}
        record.put(mean=self.mean_, scale=self.scale_)
        record.put(fill=None if np.array_equal(self.fill_, self.mean_) else self.fill_)
        super()._write(record)

    def _read(self, record: Record) -> None:
        self.scaling_, d = record.header["fitted"]["scaling"], self.n_features_in_
        check_option("scaling", self.scaling_, SCALINGS)
        self.mean_ = record.array("mean", d)
        self.fill_ = record.array("fill", d) if "fill" in record else self.mean_
        self.scale_ = record.array("scale", d) if self.scaling_ == "standard" else None
        self.missing_ = [*map(str, record.header["fitted"].get("missing", ()))]  # not in format 1
        if not _texts(self.missing) and self.missing_:  # a saved file holds them only once
            self.missing = list(self.missing_)
        super()._read(record)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.positive_only = self.scaling in ("log1p", "logcpm")
        return tags


class UnitHead(FirstStep):
    """Scale rows to unit length, pass them through given layers, and scale them again.

    A ReLU stands between layers, and none after the last. A zero row is not scaled. The result is
    dense.

    Parameters
    ----------
    layers : sequence of (weight, bias), default=()
        Arrays or tensors of shapes (out, in) and (out,), as in ``torch.nn.Linear``; a bias may be
        None. With no layers, the rows are only scaled.

    Attributes
    ----------
    layers_ : list of (ndarray, ndarray)
        Copies in float64. `fit` learns nothing else but the number and names of the columns.

    Examples
    --------
    >>> from orthoclass import UnitHead
    >>> swap = [[0, 2], [2, 0]]
    >>> UnitHead([(swap, None)]).fit_transform([[3, 4]]).round(6).tolist()
    [[0.8, 0.6]]
    """

    _array_parameters = ("layers",)

    def __init__(self, layers: Sequence[tuple[Any, Any]] = ()) -> None:
        self.layers = layers

    def fit(self, X: Samples, y: Any = None) -> Self:
        """Check that the layers fit X and each other, and copy them."""
        with self._new_fit():
            checked = self._check_samples(X, reset=True)
            for _ in read_blocks(checked, self._device_for(X), working_dtype(checked)):
                pass  # reading refuses NaN and infinity
            self.layers_ = self._copied_layers(checked.shape[1])
        return self

    def _copied_layers(self, width: int) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
        layers = []
        for number, (weight, bias) in enumerate(self.layers):
            W = _float64(weight)
            b = np.zeros(W.shape[:1]) if bias is None else _float64(bias)
            if W.shape[1:] != (width,) or b.shape != W.shape[:1] or not len(b):
                raise ValueError(
                    f"Layer {number} receives {width} columns, so it needs a weight of shape "
                    f"(out, {width}) and a bias of shape (out,), not {W.shape} and {b.shape}."
                )
            if not (np.isfinite(W).all() and np.isfinite(b).all()):
                raise ValueError(f"Layer {number} holds NaN or infinity. Train the head again.")
            layers.append((W, b))
            width = len(b)
        return layers

    @own_precision()
    def transform(self, X: Samples) -> Output:
        """Return the head's features of X, at unit length. A tensor keeps its graph."""
        checked, device = self._new_samples(X)
        layers = [[torch.tensor(a, device=device) for a in layer] for layer in self.layers_]

        def head(Z: Rows) -> Tensor:
            for number, (W, b) in enumerate(layers):
                Z = inner(Z.relu() if number else unit_rows(Z), W, device) + b
            return dense(unit_rows(Z), device).to(working_dtype(checked))

        return self._transformed(by_blocks(head, checked, X, self._n_features_out), X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the input's column names, or with layers numbered ones."""
        check_is_fitted(self)
        mixin = ClassNamePrefixFeaturesOutMixin if self.layers_ else OneToOneFeatureMixin
        return mixin.get_feature_names_out(self, input_features)

    @property
    def _n_features_out(self) -> int:
        return len(self.layers_[-1][1]) if self.layers_ else self.n_features_in_

    def _write(self, record: Record) -> None:
        record.header["fitted"] = {"n_layers": len(self.layers_)}
        for i, (weight, bias) in enumerate(self.layers_):
            record.put(**{f"weight{i}": weight, f"bias{i}": bias})
        super()._write(record)

    def _read(self, record: Record) -> None:
        n_layers, width = record.header["fitted"]["n_layers"], self.n_features_in_
        check_count("n_layers", n_layers, least=0)
        self.layers_ = []
        for i in range(n_layers):
            weight = record.array(f"weight{i}", None, width)
            width = len(weight)
            self.layers_.append((weight, record.array(f"bias{i}", width)))
        self.layers = self.layers or list(self.layers_)  # a saved file holds them only once
        super()._read(record)


def _texts(values: float | str | Iterable[float | str] | None) -> list[str]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        return [*map(str, values)]
    return [] if values is None else [str(values)]


def _dense(rows: Any, doing: str, remedy: str) -> NDArray[Any]:
    if not sp.issparse(rows):
        return rows
    n, d = rows.shape
    job = f"{doing} {n:,} × {d:,} sparse values, which makes them dense,"
    require_memory(n * d * rows.dtype.itemsize, torch.device("cpu"), job, remedy)
    return rows.toarray()


def _float64(values: Any) -> NDArray[np.float64]:
    if isinstance(values, Tensor):
        values = values.detach().cpu().double().numpy()
    return np.array(values, dtype=np.float64)
