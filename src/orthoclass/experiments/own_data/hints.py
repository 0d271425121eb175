"""What in the data could make a report mislead. A hint changes nothing."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from orthoclass.datasets import Dataset
from orthoclass.datasets._table.request import listed


def about_scaling(data: Dataset, scaling: str) -> str:
    """Suggest a scaling, from the values alone."""
    X = data.X
    values = X.data if sp.issparse(X) else X
    values = values[values == values]  # not NaN
    if scaling in ("log1p", "logcpm") or data.image_shape or not values.any():
        return ""
    whole = values.min() >= 0 and not (values % 1).any()
    if whole and X.shape[1] >= 10 and values.max() >= 10 * np.median(values[values > 0]):
        return (
            "The values look like counts: whole, never negative, and a few are far above the rest. "
            "Try -p scaling logcpm if the samples' totals differ for technical reasons, as in "
            "sequencing, or else -p scaling log1p."
        )
    if scaling == "standard" or sp.issparse(X):
        return ""
    spread = pd.DataFrame(X, dtype=float).std()
    if spread.max() >= 10 * spread[spread > 0].quantile(0.5, interpolation="lower"):
        return (
            "Some features vary over ten times as much as most, and will outweigh them. If they "
            "are in different units, try -p scaling standard."
        )
    return ""


def about_leaks(data: Dataset) -> list[str]:
    """Point out what would let a model pass the test without learning anything of use."""
    said = []
    if data.groups is None:
        remedy = "Add a column that is equal for replicates, and name it with -p groups COLUMN."
        copies = len(data.y) - len({*row_keys(data.X)})
        if copies >= len(data.y) / 100:  # fewer can hardly move an accuracy
            said.append(
                f"Rows that repeat an earlier row exactly: {copies}. If they are copies, a model "
                f"is tested on what it was trained on. {remedy}"
            )
        if names := _replicates(data):
            said.append(
                f"Names such as {listed(names, 2)} look like replicates of one subject. If they "
                f"are, the accuracies below are too high for a new subject. {remedy}"
            )
    if columns := _codes(data):
        said.append(
            f"Constant within every class, but not between them: {listed(columns)}. If that is a "
            "code for the label, leave it out with -p read_options \"ignore='NAME'\"."
        )
    return said


def row_keys(X: Any) -> Iterator[bytes]:
    """Yield a digest of each row, which is the same for equal rows, dense or sparse."""
    X = sp.csr_array(X).sorted_indices() if sp.issparse(X) else X
    for i in range(X.shape[0]):
        if sp.issparse(X):
            part = slice(X.indptr[i], X.indptr[i + 1])
            columns, values = X.indices[part], X.data[part]
        else:
            columns, values = np.arange(X.shape[1]), X[i]
        pairs = np.stack([columns, values], dtype=np.float64)[:, values != 0]
        yield hashlib.sha256(np.nan_to_num(pairs, nan=np.inf).tobytes()).digest()


def _replicates(data: Dataset) -> list[str]:
    """Return names that share a stem, if stems repeat, keep to a class, and outnumber them."""
    if data.sample_names is None:
        return []
    names = [*map(str, data.sample_names)]
    stems = [re.sub(r"(?i)[-_. ]+(rep|r)?(\d+|[a-z])$", "", name) for name in names]
    counts = Counter(stems)
    pure = len({*zip(stems, data.y, strict=True)}) == len(counts)
    if not pure or not 2 * len({*data.y}) <= len(counts) <= 0.75 * len(names):
        return []
    commonest = counts.most_common(1)[0][0]
    return [name for name, stem in zip(names, stems, strict=True) if stem == commonest][:2]


def _codes(data: Dataset) -> list[Any]:
    _, first, labels = np.unique(data.y, return_index=True, return_inverse=True)
    if sp.issparse(data.X) or len(labels) < len(first) + 10:
        return []
    typical = data.X[first]
    found = (typical[labels] == data.X).all(axis=0) & (typical != typical[0]).any(axis=0)
    return [j if data.feature_names is None else data.feature_names[j] for j in found.nonzero()[0]]
