"""Which rows are copies or replicates of each other, judged by their distances. On the host.

A few rows form a *clump* if they are each other's nearest neighbours, and much nearer to each
other than to the next row. Very tight clumps are copies. Looser ones are replicates, provided that
many rows are in one: ordinary data have a few by chance.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from orthoclass._math.rows import Rows

Numbers = NDArray[np.int64]
Points = NDArray[np.float64]

# A gap is the distance within a clump, over the distance to the next row.
COPY_GAP, CLEAR_GAP, LOOSE_GAP = 0.05, 0.6, 0.85
LEAST_SHARE = 1 / 3  # of the rows that must be in clear clumps, for loose ones to be replicates
LARGEST = 20  # rows in a clump, not counting exact copies
SKETCH = 256  # longer rows are projected to this many columns
BLOCK = 2048  # rows that are compared with each other at one time
PAIRS = 256  # of rows, which show how often a column's values are equal
ROUNDS = 4  # of cutting more rows than that into blocks


class Replicates(NamedTuple):
    """For each row, the number of the first row of its kind. A row that is alone has its own."""

    copies: Numbers  # equal, exactly or but for rounding
    groups: Numbers  # copies, and repeated measurements of one subject


def find_replicates(X: Rows, labels: Numbers) -> Replicates:
    """Group the rows of an (m, d) NumPy or CSR array, in which NaN is a missing cell.

    The labels only keep a tight class from being taken for a subject: no clump has more than half
    of a class. A group may hold rows of several classes. In a table of a few coarse columns, where
    different samples are equal by chance, every row is alone. Time and memory are linear in m.
    """
    m, P = X.shape[0], _sketch(X)
    _, first, same = np.unique(P.astype(np.float32), axis=0, return_index=True, return_inverse=True)
    if equal_by_chance(X[first]):
        return Replicates(np.arange(m), np.arange(m))
    labels = np.unique(labels, return_inverse=True)[1]
    copies = _with_clumps(first[same.ravel()], P, labels, COPY_GAP, chance=0.01 / m)
    clear = _with_clumps(copies, P, labels, CLEAR_GAP, chance=0.05)
    sizes = np.bincount(clear[np.unique(copies)])
    if sizes[sizes > 1].sum() <= LEAST_SHARE * sizes.sum():
        return Replicates(copies, copies)
    return Replicates(copies, _with_clumps(copies, P, labels, LOOSE_GAP, chance=0.5))


def joined(first: Numbers, second: Numbers) -> Numbers:
    """Join the groups that share a row in two groupings, and return each row's first row."""
    rows = np.arange(len(first))
    leaders = (np.unique(A, return_index=True, return_inverse=True)[1:] for A in (first, second))
    return _components(len(rows), [np.stack([rows, lead[group]]) for lead, group in leaders])


def equal_by_chance(X: Rows) -> bool:
    """Say whether these distinct rows take so few values that equal ones need not be copies."""
    rng, m = np.random.default_rng(0), X.shape[0]
    A, B = (_without_gaps(X[rng.integers(m, size=min(m, PAIRS))]) for _ in range(2))
    agreement = 1 - (A != B).sum(axis=0) / A.shape[0]  # of two rows, in each column
    log_chance = np.log(agreement.clip(min=1e-3)).sum() * _free_share(A - B)
    return bool(m * np.exp(log_chance) > 0.1)


def _free_share(differences: Rows) -> float:
    """Return the share of the varying columns that the others do not determine, or 1 if unknown.

    The last column of a one-hot code gives two rows no further chance to differ.
    """
    n, d = differences.shape
    if 2 * d > n:
        return 1.0
    D = differences.toarray() if sp.issparse(differences) else differences
    D = D[:, D.any(axis=0)]
    return float(np.linalg.matrix_rank(D / abs(D).max(axis=0)) / D.shape[1]) if D.size else 1.0


def _without_gaps(X: Rows) -> Rows:
    """Return a float64 copy with zero in each missing cell."""
    X = X.astype(float)
    np.nan_to_num(X.data if sp.issparse(X) else X, copy=False)
    return X


def _sketch(X: Rows) -> Points:
    """Return short rows that are about as far apart as the standardised ones, up to a factor."""
    d = X.shape[1]
    Z = _without_gaps(X)
    Z /= max(Z.max(), -Z.min()) or 1.0  # squares could overflow
    mean = Z.mean(axis=0)
    if sp.issparse(Z):
        variance = Z.power(2).mean(axis=0) - mean**2
        varies = variance > 1e-12 * mean**2
    else:
        missing = np.isnan(X)
        mean /= (1 - missing.mean(axis=0)).clip(min=1e-12)
        Z -= mean
        Z[missing] = 0
        variance = np.einsum("ij,ij->j", Z, Z) / len(Z)
        varies = variance > (1e-12 * mean) ** 2
    projection = sp.diags_array(np.where(varies, variance, np.inf) ** -0.5, format="csr")
    if d > SKETCH:  # each column is added to four, with random weights
        rng = np.random.default_rng(0)
        cells = np.arange(4 * d) // 4, rng.integers(SKETCH, size=4 * d)
        projection = projection @ sp.csr_array((rng.normal(size=4 * d), cells), (d, SKETCH))
    P = Z @ projection
    P = P.toarray() if sp.issparse(P) else P
    return P - P.mean(axis=0)


def _with_clumps(first: Numbers, P: Points, labels: Numbers, gap: float, chance: float) -> Numbers:
    """Join the groups whose first rows form a clump, and return each row's new first row."""
    m, rows, rng = len(first), np.unique(first), np.random.default_rng(0)
    halves = np.bincount(labels[rows]) / 2
    links = [np.stack([np.arange(m), first])]
    for _ in range(1 if len(rows) <= BLOCK else ROUNDS):
        for block in _blocks(rows, P, rng):
            links.append(block[_clumps(P[block], labels[block], halves, gap, chance)])
    return _components(m, links)


def _components(m: int, links: list[Numbers]) -> Numbers:
    """Return the first of the rows that each of m rows is tied to, by (2, n) pairs of rows."""
    pairs = np.concatenate(links, axis=1)
    graph = sp.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (m, m))
    component = connected_components(graph, directed=False)[1]
    return np.unique(component, return_index=True)[1][component]


def _blocks(rows: Numbers, P: Points, rng: np.random.Generator) -> Iterator[Numbers]:
    """Halve the rows along random directions until they are few. Near rows seldom part."""
    if len(rows) <= BLOCK:
        yield rows
        return
    along = P[rows] @ rng.normal(size=P.shape[1])
    for half in np.array_split(rows[along.argsort()], 2):
        yield from _blocks(half, P, rng)


def _clumps(P: Points, labels: Numbers, halves: Points, gap: float, chance: float) -> Numbers:
    """Return the (2, n) pairs of rows that share a clump. ``halves`` is half of each class.

    Rows that fill few dimensions have many gaps by luck. So a gap must also be one that a share
    ``chance`` of such rows would have at most.
    """
    m, lengths = len(P), np.square(P).sum(axis=1)
    if m < 3:
        return np.zeros((2, 0), np.int64)
    D = lengths[:, None] + lengths - 2 * P @ P.T
    np.maximum(D, 1e-12 * lengths.mean() or 1.0, out=D)  # below this is rounding
    np.fill_diagonal(D, 0)
    n = min(LARGEST + 1, m)
    near = D.argpartition(n - 1, axis=1)[:, :n]
    near = np.take_along_axis(near, np.take_along_axis(D, near, axis=1).argsort(axis=1), axis=1)
    D, near = np.take_along_axis(D, near, axis=1), near[:, :-1]
    # Entry (i, j) is about the set of row i and its j nearest neighbours.
    gaps = np.sqrt(D[:, :-1] / D[:, 1:])
    # Among scattered rows in r dimensions, gap^(j r) is uniform on (0, 1). So its median is ½.
    one_over_r = -np.log2(np.median((gaps ** np.arange(n - 1))[:, 1:]))
    apart = gaps < min(gap, chance**one_over_r)
    apart &= (labels[near] == labels[:, None]).cumsum(axis=1) <= halves[labels, None]
    # A sum of random numbers names each set. It is a clump if all of its members name it.
    names = np.random.default_rng(0).integers(2**56, size=m)[near].cumsum(axis=1)
    _, name, votes = np.unique(names[apart], return_inverse=True, return_counts=True)
    i, j = apart.nonzero()
    whole = votes[name] == j + 1
    lowest = np.minimum.accumulate(near, axis=1)
    return np.stack([i, lowest[i, j]])[:, whole]
