"""What a model keeps of its training file, so that a later file can be read and judged by it.

That is a `Record` in the pipeline's first step, which book/saving.md specifies.
"""

import hashlib

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.extmath import row_norms

from orthoclass import ImputeScale
from orthoclass._estimators.preprocessing import FirstStep
from orthoclass._estimators.record import Record
from orthoclass.datasets import Dataset
from orthoclass.datasets._table.request import listed, spelt
from orthoclass.report import folds, saved
from orthoclass.report.folds import Array, Matrix

MARGIN = 1.5  # by this factor a row must pass the range of the training rows to be unlike them


def remember(step: FirstStep, data: Dataset, options: dict) -> FirstStep:
    """Fit a first step on the training rows, which were read with these options."""
    V, y = _values(step.fit(data.X), data.X), data.y
    fold, distances = folds.assign(y, folds.units(data), 5, 0), np.zeros(len(y))
    for held in (fold == number for number in np.unique(fold)):  # each row as if it were new
        rest = held if held.all() else ~held
        distances[held] = _distances(V[held], *_centres(V[rest], y[rest]))
    relabel = {spelt(a): spelt(b) for a, b in options.get("relabel", {}).items() if b is not None}
    header = {
        "cell_options": data.cell_options,
        "relabel": relabel,
        "sizes": np.quantile(_sizes(step, V), [0.01, 0.5, 0.99]).tolist(),
        "distance": float(np.quantile(distances, 0.99)),
        "missing_share": float(np.max(folds.gaps(data.X)) / V.shape[1]),
        "discrete": folds.rows_repeat_by_chance(data.X),
        "subjects_column": data.roles.get("groups"),
    }
    means, spread = _centres(V, y)
    arrays = {"means": means, "spread": spread, "fingerprints": np.sort(folds.fingerprints(data.X))}
    arrays["subjects"] = np.unique(_hashes(data.groups))
    return step._with_source(Record(header, arrays), None)


def options(step: object) -> dict:
    """Return the arguments of `read_table` that said what the training file's cells meant."""
    header = source.header if (source := _source(step)) else {}
    found = {"missing": getattr(step, "missing_", None), "relabel": header.get("relabel")}
    return {name: value for name, value in found.items() if value} | header.get("cell_options", {})


def was_fitted(step: object, new: Dataset) -> Array:
    """Mark the rows that this model, or a map that made their features, was fitted on.

    Other rows of the same subjects are no newer, if both files name subjects in the same column.
    """
    seen = np.zeros(new.X.shape[0], bool)
    if source := _source(step):
        equal = np.isin(folds.fingerprints(new.X), source.array("fingerprints", None, kinds="u"))
        seen = equal if equal.all() or not source.header["discrete"] else seen
        for role, names in {"groups": new.groups, "id_column": new.sample_names}.items():
            if role in new.roles and new.roles[role] == source.header["subjects_column"]:
                seen |= np.isin(_hashes(names), source.array("subjects", None, kinds="u"))
    return seen if new.was_fitted is None else seen | new.was_fitted


def unlike(step: object, new: Dataset, accepted: bool) -> tuple[Array, str]:
    """Mark the rows that lie far outside the training data, and say how. If most do, stop."""
    n, d = new.X.shape
    if not (source := _source(step)):
        return np.full(n, None), (
            f"This model does not record the range of its training data, so {new.name} could not "
            "be compared with it. A model that is saved again by this notebook does."
        )
    V, known = _values(step, new.X), source.header
    sizes, (least, usual, most) = _sizes(step, V), known["sizes"]
    distances = _distances(V, source.array("means", None, d), source.array("spread", d))
    distances /= known["distance"] or 1
    gaps = folds.gaps(new.X) / d
    empty = gaps > (1 + known["missing_share"]) / 2
    odd_size = (sizes < least / MARGIN) | (sizes > most * MARGIN)
    far = empty | odd_size | (distances > MARGIN)
    if not far.any():
        return far, f"All of {new.name} lies within the range of the training data."

    def typical(values: Array) -> float:
        return float(np.median(values[far]))

    how = f"The distance from the nearest class mean is {typical(distances):.1f} times that of "
    how += "the most unusual training samples."
    if odd_size[far].mean() >= 0.5:
        how = f"The values have a size (root mean square) of {typical(sizes):.4g}, where the "
        how += f"training samples have {usual:.4g}, and range from {least:.4g} to {most:.4g}."
    if empty[far].mean() >= 0.5:
        how = f"Of the cells, {typical(gaps):.0%} are missing."
    said = f"Far outside the training data: {far.sum()} of the {n} samples in {new.name}. {how}"
    if far.mean() > 0.5 and not accepted:
        raise ValueError(
            f"{said} The answers would look sure and mean little. Check for other units, "
            "logarithms, another normalisation or another order of columns, and prepare this file "
            "as the first was. To go on regardless, give accept='unlike'."
        )
    rows = listed(far.nonzero()[0] + 1 if new.sample_names is None else new.sample_names[far])
    return far, f"{said} Do not trust the answer for {rows}."


def _source(step: object) -> Record | None:
    return step._source if isinstance(step, FirstStep) else None


def _hashes(names: Array | None) -> Array:
    plain = [] if names is None else ["".join(str(n).casefold().split()).lstrip("0") for n in names]
    return np.frombuffer(b"".join(hashlib.sha256(n.encode()).digest()[:8] for n in plain), "<u8")


def _values(step: object, X: Matrix) -> Matrix:
    """Return the rows as the model gets them, but in their own units if it standardises."""
    X = X.astype(np.float64)
    if not isinstance(step, ImputeScale):
        return normalize(X)
    V = saved.apply(step.transform, X)
    return V if step.scale_ is None else V * step.scale_ + step.mean_


def _sizes(step: object, V: Matrix) -> Array:
    """Return each row's root mean square, before any logarithm, which would hide a factor.

    Counts per million all have one mean, so theirs is taken about that.
    """
    scaling, d = getattr(step, "scaling_", "none"), V.shape[1]
    squares = row_norms(np.expm1(V) if scaling.startswith("log") else V, squared=True) / d
    return np.sqrt(np.maximum(squares - (1e6 / d) ** 2 * (scaling == "logcpm"), 0))


def _centres(V: Matrix, y: Array) -> tuple[Array, Array]:
    """Return the class means, and each feature's deviation plus a tenth of the usual one."""
    spread = np.sqrt(StandardScaler(with_mean=False).fit(V).var_)
    floor = pd.Series(spread[spread > 0]).median() / 10 if spread.any() else 1
    return folds.means_by(y, V), spread + floor


def _distances(V: Matrix, means: Array, spread: Array) -> Array:
    """Return each row's distance from the nearest mean, in deviations for a typical feature."""
    scaled = V @ sp.diags_array(1 / spread)
    return pairwise_distances_argmin_min(scaled, means / spread)[1] / np.sqrt(len(spread))
