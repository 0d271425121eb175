"""Splits, samples and shuffles that keep replicates together. Without groups, a row is a group."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from orthoclass.datasets import Dataset

Array = NDArray[Any]


def units(data: Dataset) -> Array:
    """Number the groups."""
    if data.groups is None:
        return np.arange(len(data.y))
    return np.unique(data.groups, return_inverse=True)[1]


def support(y: Array, groups: Array) -> pd.Series:
    """Return the number of groups that each class is in."""
    return pd.Series(groups).groupby(y).nunique()


def assign(y: Array, groups: Array, n: int, seed: int) -> Array:
    """Return each row's fold, with the classes spread evenly.

    There are fewer than n folds if even the largest class has fewer groups.
    """
    n, fold = min(n, support(y, groups).max()), np.zeros(len(y), int)
    if n < 2:
        return fold
    distinct, codes = np.unique(groups, return_inverse=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        if len(distinct) == len(y):
            splits = StratifiedKFold(n, shuffle=True, random_state=seed).split(y, y)
        else:  # its own shuffle loses the stratification in some releases
            order = np.random.default_rng(seed).permutation(len(distinct))
            splits = StratifiedGroupKFold(n).split(y, y, order[codes])
        for number, (_, rows) in enumerate(splits):
            fold[rows] = number
    return np.unique(fold, return_inverse=True)[1]


def shuffled(y: Array, groups: Array, rng: np.random.Generator) -> Array:
    """Return labels that say nothing of the features, but follow the groups as the true ones do.

    Groups of one class trade labels as wholes. In a group of several classes, the rows trade.
    """
    result, pure = y.copy(), []
    for rows in pd.Series(groups).groupby(groups).indices.values():
        if (y[rows] == y[rows[0]]).all():
            pure.append(rows)
        else:
            result[rows] = rng.permutation(y[rows])
    for rows, other in zip(pure, rng.permutation(len(pure)), strict=True):
        result[rows] = y[pure[other][0]]
    return result


def subsample(y: Array, size: int, seed: int, least: int = 10) -> Array:
    """Return about ``size`` rows, in order: the same share of each class, but ``least`` or all."""
    rng, chosen = np.random.default_rng(seed), []
    for rows in pd.Series(y).groupby(y).indices.values():
        chosen.append(rng.permutation(rows)[: max(least, len(rows) * size // len(y))])
    return np.sort(np.concatenate(chosen))


def balanced_accuracy(y: Array, predicted: Array) -> float:
    """Return the share of each class that is right, averaged over the classes in y."""
    labels = np.unique(y, return_inverse=True)[1]
    return float(np.mean(np.bincount(labels, y == predicted) / np.bincount(labels)))
