"""What a model keeps of its training file, so that a later file can be read and judged by it.

That is a `Record` in the pipeline's first step, which book/saving.md specifies.
"""

import hashlib

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.extmath import row_norms
from torch import Tensor

from orthoclass import ImputeScale
from orthoclass._estimators.preprocessing import FirstStep
from orthoclass._estimators.record import Record
from orthoclass._math.replicates import CLEAR_GAP, equal_by_chance, find_replicates
from orthoclass.datasets import Dataset
from orthoclass.datasets._table.request import spelt
from orthoclass.report import folds, saved
from orthoclass.report.folds import Array, Matrix, Samples


def remember(step: FirstStep, data: Samples, options: dict) -> FirstStep:
    """Fit a first step on the training rows, which were read with these options."""
    V, y = values(step.fit(data.X, data.y), data.X), data.y
    fold, apart = folds.assign(y, data.units, 5, 0), np.zeros(len(y))
    for held in (fold == number for number in np.unique(fold)):  # each row as if it were new
        rest = held if held.all() else ~held
        apart[held] = distances(V[held], *_centres(V[rest], y[rest]))
    relabel = {spelt(a): spelt(b) for a, b in options.get("relabel", {}).items() if b is not None}
    prints, distinct = np.unique(folds.fingerprints(data.X), return_index=True)
    header = {
        "cell_options": data.cell_options,
        "relabel": relabel,
        "sizes": np.quantile(sizes(step, V), [0.01, 0.5, 0.99]).tolist(),
        "distance": float(np.quantile(apart, 0.99)),
        "missing_share": float(np.max(folds.gaps(data.X)) / V.shape[1]),
        "discrete": equal_by_chance(data.X[distinct]),
        "subjects_column": data.roles.get("groups"),
    }
    means, spread = _centres(V, y)
    arrays = {"means": means, "spread": spread, "fingerprints": prints}
    arrays["subjects"] = np.unique(_hashes(data.groups))
    arrays["lowest"], arrays["highest"] = folds.extremes(V)
    arrays["gaps"] = folds.means_by(y, data.X != data.X).max(axis=0)
    return step._with_source(Record(header, arrays), None)


def options(step: object) -> dict:
    """Return the arguments of `read_table` that said what the training file's cells meant."""
    header = kept.header if (kept := source(step)) else {}
    found = {"missing": getattr(step, "missing_", None), "relabel": header.get("relabel")}
    return {name: value for name, value in found.items() if value} | header.get("cell_options", {})


def was_fitted(model: BaseEstimator, step: BaseEstimator, new: Dataset) -> Array:
    """Mark the rows that this model, or a map that made their features, was fitted on.

    Other rows of the same subjects are no newer, if both files name subjects in the same column.
    """
    seen = np.zeros(new.X.shape[0], bool)
    if kept := source(step):
        prints, known = folds.fingerprints(new.X), kept.array("fingerprints", None, kinds="u")
        if kept.header["discrete"]:  # equal rows prove nothing, unless this is the same file
            seen[:] = np.array_equal(np.unique(prints), known)
        else:
            seen = np.isin(prints, known) | _repeats(model, step, new.X)
        for role, names in {"groups": new.groups, "id_column": new.sample_names}.items():
            if role in new.roles and new.roles[role] == kept.header["subjects_column"]:
                seen |= np.isin(_hashes(names), kept.array("subjects", None, kinds="u"))
    return seen if new.was_fitted is None else seen | new.was_fitted


def _repeats(model: BaseEstimator, step: BaseEstimator, X: Matrix) -> Array:
    """Mark the rows that are much nearer to a training row than its subjects are to each other."""
    if not (last := saved.classifier(model)):  # the other models are known by fingerprints alone
        return np.zeros(X.shape[0], bool)
    T = last._samples.cpu().numpy() if isinstance(last._samples, Tensor) else last._samples
    scaler = StandardScaler(with_mean=False).fit(T)
    T, X = map(scaler.transform, (T, saved.apply(step.transform, X.astype(np.float64))))
    subjects = np.unique(find_replicates(T, last._Y.argmax(dim=1).cpu().numpy()).groups)
    apart = NearestNeighbors(n_neighbors=1).fit(T[subjects]).kneighbors()[0]
    return pairwise_distances_argmin_min(X, T)[1] < CLEAR_GAP * np.quantile(apart, 0.01)


def source(step: object) -> Record | None:
    """Return what a first step remembers, if it does."""
    return step._source if isinstance(step, FirstStep) else None


def _hashes(names: Array | None) -> Array:
    plain = [] if names is None else ["".join(str(n).casefold().split()).lstrip("0") for n in names]
    return np.frombuffer(b"".join(hashlib.sha256(n.encode()).digest()[:8] for n in plain), "<u8")


def values(step: object, X: Matrix) -> Matrix:
    """Return the rows as the model gets them, but in their own units if it standardises."""
    X = X.astype(np.float64)
    if not isinstance(step, ImputeScale):
        return normalize(X)
    V = saved.apply(step.transform, X)
    return V if step.scale_ is None else V * step.scale_ + step.mean_


def sizes(step: object, V: Matrix) -> Array:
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


def distances(V: Matrix, means: Array, spread: Array) -> Array:
    """Return each row's distance from the nearest mean, in deviations for a typical feature."""
    scaled = V @ sp.diags_array(1 / spread)
    return pairwise_distances_argmin_min(scaled, means / spread)[1] / np.sqrt(len(spread))
