"""What numbers show, whatever they are called: that they number things, or sum others up."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ENOUGH = 8  # values, for their order or their repeats to be no accident


def is_ordered(values: NDArray) -> NDArray[np.bool_]:
    """Say of each row whether it only rises or only falls, as wavelengths and positions do."""
    earlier, later = values[..., :-1], values[..., 1:]
    return np.asarray((earlier < later).all(-1) | (earlier > later).all(-1))


def is_numbering(x: NDArray) -> bool:
    """Say whether whole numbers are 1 to k, or are in an order or repeat as measurements do not."""
    values, sizes = np.unique(x, return_counts=True)
    m, k = len(x), len(values)
    if k > 1 and values[0] == 1 and values[-1] == k:
        return True
    in_blocks = np.count_nonzero(np.diff(x)) + 1 == k
    evenly, far_apart = np.ptp(sizes) <= 1 < sizes.min(), np.ptp(x) > 100 * m
    repeats = 3 * k <= 2 * m and (in_blocks or evenly or far_apart)
    return bool(k > 1 and m >= ENOUGH and (repeats or (np.diff(x) >= 0).all()))


def is_summary(x: NDArray, parts: NDArray, statistic: str) -> bool:
    """Say whether ``x``, of shape (k,), is this statistic of the rows of ``parts``, (n, k)."""
    frame = pd.DataFrame(parts[:, :300])
    if statistic in ("std", "var", "sem"):
        results = [frame.agg(statistic, ddof=ddof) for ddof in (0, 1)]
    elif statistic == "cv":
        results = [unit * frame.std(ddof=d) / frame.mean() for d in (0, 1) for unit in (1, 100)]
    else:
        results = [frame.agg(statistic)]
    return len(parts) > 1 and is_among(x[:300], np.array(results))


def is_among(x: NDArray, results: NDArray) -> bool:
    """Say whether most of ``x`` is one row of ``results`` up to rounding. Zeros do not count."""
    last_digit = np.select([np.round(x, d) == x for d in range(4)], 0.1 ** np.arange(4))
    telling = ~np.isnan(x) & ((x != 0) | (results != 0))
    close = np.isclose(x, results, rtol=0.01, atol=last_digit / 1.99)
    return bool((2 * (close & telling).sum(1) > telling.sum(1)).any())


def unlike(values: NDArray, plain: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Say of each column whether it is unlike the ``plain`` ones, as a length is among samples.

    A plain column needs a strong sign, or a weak one and a place at an edge of the table, where
    annotation stands. For the others, whose names are a sign already, a weak one will do.
    """
    x = pd.DataFrame(values).dropna(how="all")
    size = np.log10(x.abs().where(x != 0).median())
    apart, whole = (size - size[plain].median()).abs(), ~(x % 1 > 0).any()
    ordered, enough = is_ordered(x.to_numpy().T), len(x) >= 5
    ranks = x.rank(pct=True)
    distance = ranks.sub(ranks.loc[:, plain].median(axis=1), axis=0).abs().mean()
    strong = (apart > 2) | (((whole - whole[plain].mean()).abs() > 0.5) & size.notna() & enough)
    weak = strong | (apart > max(1, 5 * apart[plain].median()))
    weak |= ordered & (ordered[plain].mean() < 0.5) & enough
    weak |= (distance > max(0.2, 2.5 * distance[plain].median())) & (len(x) >= 30)
    rest = x.rsub(x.loc[:, plain].sum(axis=1), axis=0)  # the sum of the other plain columns
    for parts in (1, plain.sum() - 1) if plain.sum() > 3 and enough else ():
        sums_up = np.isclose(parts * x, rest, rtol=1e-3).all(0)
        weak |= sums_up & (sums_up.sum() == 1)
    odd = weak | ~plain
    at_edge = odd.cummin() | odd[::-1].cummin()
    return np.where(plain, (strong | at_edge) & (plain.sum() > 2 < len(x)), weak)
