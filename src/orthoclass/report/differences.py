"""Tests of whether a feature differs between the classes.

Each takes values V of shape (m, d), with NaN in a missing cell; their classes y, from 0 to k − 1;
and h masks of the rows to use, of shape (h, m). A p-value is NaN where there is nothing to test.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import comb

from orthoclass.report.folds import Array

LOPSIDED = 2  # a class is small if the largest is over this many times its size
FEWEST_GAPS = 3  # subjects with a feature, and as many without, for a test of detection


class Outcome(NamedTuple):
    """A test's p-values under every mask, and what it found under the first."""

    p: Array  # (h, d)
    F: Array  # (d,): the statistic, which for a t-test is t²
    lean: Array  # (k, d): how clearly each class lies above the others, or below if negative


def welch(V: Array, y: Array, masks: Array) -> Outcome:
    """Welch's t-test, or for more than two classes his analysis of variance.

    A small class can have a small variance by luck, or by missing a long tail, which these take for
    certainty. So a test that pools the variances must agree, unless two classes have like sizes.
    """
    moments = n, mean, variance = _moments(V - np.fmin.reduce(V), y, masks)
    k, total = (n > 0).sum(axis=0), n.sum(axis=0)
    gap, pooled, on_values = _anova(*moments)
    on_ranks = _anova(*_moments(pd.DataFrame(V).rank().to_numpy(), y, masks))[2]
    standing_out = np.take_along_axis(n, (n * gap**2).argmax(axis=0)[None], 0)[0]
    small = LOPSIDED * standing_out < n.max(axis=0)
    if len(n) == 2:
        first, second = zip(mean, np.sqrt(variance), n, strict=True)
        t, p = stats.ttest_ind_from_stats(*first, *second, equal_var=False)
        F, p = t**2, np.maximum(p, small * on_ranks)
    else:  # ranks alone cannot show one small class among many, so it gets Hsu's degrees of freedom
        F, p = _welch_anova(n, mean, np.where(variance > 0, variance, pooled))
        hsu = small * stats.f.sf(F, k - 1, standing_out - 1)
        p = np.max([p, hsu, np.minimum(on_values, on_ranks)], axis=0)
    # With no spread in any class, p is the chance that the largest class gets just these rows.
    p = np.where(pooled == 0, 2 / comb(total, n.max(axis=0)), p)
    testable = (k > 1) & ((pooled > 0) | gap.any(axis=0, where=n > 0))
    return Outcome(np.where(testable, p, np.nan), F[0], (gap * np.sqrt(n / (total - n)))[:, 0])


def _anova(n: Array, mean: Array, variance: Array) -> tuple[Array, Array, Array]:
    """Return the means less the grand mean, the pooled variance, and the ordinary F-test's p."""
    k, total = (n > 0).sum(axis=0), n.sum(axis=0)
    gap = mean - (n * mean).sum(axis=0) / total
    pooled = ((n - 1) * variance).sum(axis=0) / (total - k)
    return gap, pooled, stats.f.sf((n * gap**2).sum(axis=0) / (k - 1) / pooled, k - 1, total - k)


def _welch_anova(n: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
    """Do as `scipy.stats.f_oneway` does with ``equal_var=False``, but from the classes' moments."""
    k, weight = (n > 0).sum(axis=0), n / variance
    share = weight / weight.sum(axis=0)
    between = (weight * (mean - (share * mean).sum(axis=0)) ** 2).sum(axis=0) / (k - 1)
    doubt = np.where(n > 0, (1 - share) ** 2 / (n - 1), 0).sum(axis=0) / (k**2 - 1)
    F = between / (1 + 2 * (k - 2) * doubt)
    return F, stats.f.sf(F, k - 1, 1 / (3 * doubt))


def paired(V: Array, y: Array, masks: Array, subjects: Array) -> Outcome:
    """The paired t-test of each class against the mean of the same subjects' other classes."""
    known, Z = ~np.isnan(V), np.nan_to_num(V)
    totals, counts = np.zeros((2, subjects.max() + 1, V.shape[1]))
    np.add.at(totals, subjects, Z)
    np.add.at(counts, subjects, known)
    D = V - (totals[subjects] - Z) / (counts[subjects] - 1)
    D[abs(D) < 1e-12 * abs(Z).max(axis=0)] = 0  # rounding, in what belongs to the subject
    n, mean, variance = _moments(D, y, masks)
    # Against a constant zero, Welch's test is the one-sample t-test.
    t, p = stats.ttest_ind_from_stats(mean, np.sqrt(variance), n, 0, 0, 2, equal_var=False)
    p = np.where(np.isinf(t), 2 / 2**n, p)  # equal differences: the chance of equal signs
    p = _best_of(len(p), np.fmin.reduce(p))
    return Outcome(p, np.fmax.reduce(t[:, 0] ** 2), t[:, 0].clip(-1e9, 1e9))


def detection(known: Array, y: Array, masks: Array) -> Outcome:
    """Fisher's exact test of whether a class has a value more often than the others, or less."""
    (m, d), classes = known.shape, range(y.max() + 1)
    tested = (known.sum(axis=0) >= FEWEST_GAPS) & (known.sum(axis=0) <= m - FEWEST_GAPS)
    seen = np.stack([masks[:, y == j].astype(int) @ known[y == j][:, tested] for j in classes])
    gaps = np.stack([masks[:, y == j].sum(axis=1, keepdims=True) for j in classes]) - seen
    tables = np.stack([seen, gaps, seen.sum(axis=0) - seen, gaps.sum(axis=0) - gaps])
    fisher, first = np.vectorize(_fisher, [float]), tables[:, :, 0]
    each = fisher(*first)
    best = np.take_along_axis(tables, each.argmin(axis=0)[None, None, None], axis=1)[:, 0]
    p, lean = np.full((len(masks), d), np.nan), np.zeros((len(classes), d))
    p[:, tested] = _best_of(len(classes), fisher(*best))
    more = np.sign(first[0] * first[3] - first[1] * first[2])
    lean[:, tested] = more * -np.log(each.clip(min=1e-300))
    return Outcome(p, np.full(d, np.nan), lean)


@lru_cache(2**16)
def _fisher(seen: int, gaps: int, others_seen: int, others_gaps: int) -> float:
    return stats.fisher_exact([[seen, gaps], [others_seen, others_gaps]]).pvalue


def _best_of(k: int, p: Array) -> Array:
    """Correct the least of k classes' p-values by Bonferroni's rule. Two classes are one test."""
    return (p * (k if k > 2 else 1)).clip(max=1)


def _moments(V: Array, y: Array, masks: Array) -> tuple[Array, Array, Array]:
    """Return each class's count, mean and variance, as (k, h, d). With under two values, zeros."""
    known, Z, W = ~np.isnan(V), np.nan_to_num(V), masks.astype(float)
    n, sums, squares = (
        np.stack([W[:, y == j] @ A[y == j] for j in range(y.max() + 1)]) for A in (known, Z, Z**2)
    )
    spread = squares - sums**2 / n
    variance = np.where(spread > 1e-12 * squares, spread / (n - 1), 0)
    return n * (n > 1), np.where(n > 1, sums / n, 0), variance
