"""Floating-point operations of `fit` on m rows plus `transform` of n, from the sizes alone.

A product of an a × b and a b × c matrix counts 2abc, and half of that if the code uses a symmetry
or a triangle. A Cholesky factor counts r³/3, and an inverse by way of it r³. Entrywise work and
products with sparse rows are left out.
"""

from collections.abc import Sequence

import numpy as np


def printed(baseline: str, sizes: Sequence[int], n: int, d: int, L: int) -> float:
    """Count one of the printed algorithms, as `orthoclass.reference` has it."""
    m_j, m, K = np.array(sizes, dtype=float), sum(sizes), len(sizes)
    woodbury = [2 * s * d**2 + 4 * s**2 * d + s**3 / 3 for s in [*m_j, m]]
    if baseline == "Algorithms 4 and 5":  # two operators a class, built twice
        return float(L * (4 * sum(woodbury[:-1]) + 4 * (m + K * n) * d**2))
    building = sum(woodbury) if baseline == "imp-ReduNet" else 4 * m * d**2 + (K + 1) * d**3
    return float(L * (building + (K + 1) * 2 * (m + n) * d**2))


def span(m: int, n: int, d: int, r: int, sparse: bool) -> float:
    """Count finding r coordinates, and taking the new rows there and back."""
    products = 0 if sparse else min(m * m, 2 * m * r) * d + 4 * n * r * d
    return products + m * r**2 - 2 * r**3 / 3 + 2 * n * r**2


def joint(sizes: Sequence[int], n: int, r: int, L: int) -> float:
    """Count ReduNet's layers in r coordinates."""
    m, total = sum(sizes), 0.0
    rows = (L - 1) * m + L * n
    for s in [*sizes, m]:
        if s > 0.6 * r:
            total += L * (s * r**2 + r**3) + rows * 2 * r**2
        else:
            total += L * (2 * s**2 * r + s**3 / 3) + rows * 4 * s * r
    return total


def classwise(
    sizes: Sequence[int], ranks: Sequence[int], n: int, r: int | None, L: int, last: bool
) -> float:
    """Count Multi-ReduNet in r dense coordinates, or on sparse rows if r is None.

    Each new row is taken to go to one class, in proportion to the classes' sizes.
    """
    m_j, r_j = np.array(sizes, dtype=float), np.array(ranks, dtype=float)
    n_j, R = n * m_j / m_j.sum(), r_j.sum()
    if r is None:
        solves = r_j**2 * (R - r_j + 2 * n)  # LastNorm turns each result too
        bases, moves = r_j**3 / 3 + (3 if last else 1) * solves, 2 * n_j * r_j * (R - r_j)
    else:
        bases = 2 * (r + m_j) * r_j**2 - 4 * r_j**3 / 3 + (4 * n + 2 * last * r_j) * r * r_j
        moves = 2 * (n_j + n) * r * r_j
    if last:  # a symmetric eigendecomposition counts 4r³
        return float((bases + 3 * m_j * r_j**2 + 5 * r_j**3 + L * moves).sum())
    training = L * (m_j * r_j**2 + 2 * r_j**3) + (L - 1) * 2 * m_j * r_j**2
    return float((bases + training + L * (2 * (n + n_j) * r_j**2 + moves)).sum())
