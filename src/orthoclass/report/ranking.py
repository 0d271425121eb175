"""Which features differ between the classes, and how sure that is. No model takes part."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.stats import false_discovery_control
from sklearn.preprocessing import StandardScaler

from orthoclass import ImputeScale
from orthoclass.datasets import Dataset
from orthoclass.report import folds
from orthoclass.report.folds import Array, Matrix

SHUFFLES, RESAMPLES = 299, 100
LISTED, CLEAR = 0.05, 0.01  # false discovery rates: of the list, and of its best if there is one


def ranking(data: Dataset, scaling: str, seed: int) -> pd.DataFrame:
    """Return a row for each feature, the strongest first. The notebook explains the columns."""
    classes, labels = np.unique(data.y, return_inverse=True)
    # A subject counts once in each class that it is in.
    subject_and_class, unit = np.unique([folds.units(data), labels], axis=1, return_inverse=True)
    subjects, y = subject_and_class
    X = ImputeScale("none" if scaling == "standard" else scaling).fit_transform(
        data.X.astype(float)
    )
    X = folds.averaging(unit.ravel()) @ X
    (m, d), k, rng = X.shape, len(classes), np.random.default_rng(seed)

    standard = _standardiser(X)
    r = _correlations(X, y, *standard)
    explained, best = _explained(r, y), (abs(r) + 1e-9 * r).argmax(axis=0)  # of two, the higher
    r = r[best, np.arange(d)]
    reached = np.zeros(d)  # by any feature, with the labels shuffled
    for _ in range(SHUFFLES):
        dealt = folds.shuffled(y, subjects, rng)
        luck = np.sort(_explained(_correlations(X, dealt, *standard), dealt))
        reached += d - luck.searchsorted(explained - 1e-9)
    p = (reached + 1) / (SHUFFLES * d + 1)

    chosen = np.zeros(d)
    for number in range(RESAMPLES):
        half = folds.subsample(y, m // 2, seed + number, least=2)
        strength = _correlations(X[half], y[half], *_standardiser(X[half])).round(9)
        place = np.argsort(-strength, kind="stable").argsort()[best, np.arange(d)]
        chosen += (np.where(r < 0, d - 1 - place, place) < np.clip(d // 10, 1, 50)) / RESAMPLES

    names = np.arange(d) + 1 if data.feature_names is None else data.feature_names
    known = 1 - folds.means_by(labels, data.X != data.X)
    totals = folds.means_by(labels, _zero_filled(data.X))
    means = totals / np.where(known > 1e-9, known, np.nan)
    columns = {
        "class": classes[best],
        "direction": np.select([r > 0, r < 0], ["higher", "lower"], "same"),
        **{f"mean_{label}": mean for label, mean in zip(classes, means, strict=True)},
        "F": explained / np.maximum(1 - explained, 1e-12) * (m - k) / (k - 1),
        "p": p,
        "fdr": false_discovery_control(p),
        "chosen": chosen.round(2),
    }
    notes = {
        f"{k} (file)" if k in (*columns, "feature", "rank") else k: v
        for k, v in data.feature_notes.items()
    }
    table = pd.DataFrame({"feature": names, **notes, **columns})
    table = table.iloc[np.argsort(-explained.round(9), kind="stable")]
    return table.assign(rank=np.arange(d) + 1)[["rank", *table]]


def discoveries(ranked: pd.DataFrame) -> pd.DataFrame:
    """Return the features to name. On noise there are none, in 99 runs of 100."""
    return ranked[(ranked["fdr"] <= LISTED) & (ranked["fdr"].min() <= CLEAR)]


def verdict(ranked: pd.DataFrame) -> str:
    """Say how many features differ."""
    if n := len(discoveries(ranked)):
        return (
            f"Features that differ between the classes, at a false discovery rate of {LISTED:.0%}: "
            f"{n} of {len(ranked)}."
        )
    return f"None of the {len(ranked)} features differs clearly more than it would by chance."


def strongest(named: pd.DataFrame) -> pd.DataFrame:
    """Return about twenty of the features, as many for each class, with their ``place`` in it."""
    named = named.assign(place=named.groupby("class").cumcount())
    each = -(-20 // named["class"].nunique())
    named = named[named["place"] < each][:24]
    return named.iloc[np.argsort(pd.factorize(named["class"])[0], kind="stable")]


def readable(named: pd.DataFrame) -> pd.DataFrame:
    """Return rows of the ranking as a report prints them. Many classes' means are left out."""
    means = [name for name in named.loc[:, "direction":"F"] if name.startswith("mean_")]
    table = named.loc[:, "feature":"class"].iloc[:, :-1].iloc[:, :3].astype(str)
    table = table.map(lambda text: text if len(text) <= 50 else f"{text[:49]}…")
    table["is"] = named["direction"] + " in " + named["class"].astype(str)
    for name in means if len(means) <= 6 else ():
        table[name.replace("_", " in ", 1)] = [f"{float(f'{x:.3g}'):g}" for x in named[name]]
    table["FDR"] = ["<0.001" if q < 0.001 else f"{q:.3f}" for q in named["fdr"]]
    table["chosen"] = named["chosen"].map("{:.2f}".format)
    return table.set_axis(named["rank"]).rename_axis(index=None, columns="rank")


def _standardiser(X: Matrix) -> tuple[Array, Array]:
    scaler = StandardScaler(with_mean=False).fit(X)
    return scaler.mean_, scaler.scale_


def _correlations(X: Matrix, y: Array, mean: Array, deviation: Array) -> Array:
    """Return the correlation of each class's indicator with each feature, of shape (k, d)."""
    n = np.bincount(y)[:, None]
    r = (folds.means_by(y, X) - mean) / deviation * np.sqrt(n / (len(y) - n))
    return np.where(abs(r) > 1e-9, r, 0)


def _explained(r: Array, y: Array) -> Array:
    """Return the share of each feature's variance that lies between the classes."""
    return (1 - np.bincount(y) / len(y)) @ r**2


def _zero_filled(X: Matrix) -> Matrix:
    if not sp.issparse(X):
        return np.nan_to_num(X)
    return sp.csr_array((np.nan_to_num(X.data), X.indices, X.indptr), X.shape)
