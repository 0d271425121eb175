"""Which of the columns of numbers become features, and under which names."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from orthoclass.datasets._table.names import COUNTER, spelling, statistic
from orthoclass.datasets._table.request import Request, listed
from orthoclass.datasets._table.values import is_among

WIDE = 20  # features, past which they are genes, words or the like


def choose_features(
    names: dict[int, str], top: NDArray, request: Request
) -> tuple[list[int], list[str]]:
    """Number repeated names. Return the columns asked for, or else all but counters and totals.

    ``top`` has the first rows, with a column for each key of ``names``.
    """
    seen: Counter[str] = Counter()
    known = {}
    for j, name in names.items():
        seen[name] += 1
        known[name if seen[name] == 1 else f"{name} ({seen[name]})"] = j
    if repeated := [name for name, count in seen.items() if count > 1]:
        request.notes.append(f"Features that share a name are numbered: {listed(repeated)}.")
    sums = {} if request.features else _sums(known, top, request)
    wanted = request.features or [name for name in known if name not in sums]
    if absent := [name for name in wanted if name not in known]:
        raise ValueError(
            f"it lacks {len(absent)} of the features: {listed(absent)}. It has {listed(known)}. "
            "Rename or add them; an empty column is read as missing."
        )
    asked = {*wanted}
    for name in [name for name in known if name not in asked]:
        if names[known[name]] in asked:
            raise ValueError(f"several columns are called {names[known[name]]!r}. Rename one.")
        request.left_out[name] = sums.get(name, "not asked for")
    return [known[name] for name in wanted], wanted


def _sums(known: dict[str, int], top: NDArray, request: Request) -> dict[str, str]:
    """Return a tool's counters, and each "Total" that adds up the rest, or its neighbours."""
    found = dict.fromkeys(filter(COUNTER.fullmatch, known), "a tool's counter")
    found |= {"ambiguous": "a tool's counter"} if "no_feature" in found else {}  # the older HTSeq
    kept = {spelling(name, known) for name in request.keep}
    totals = [name for name in known if statistic(name) == "sum"]
    others = [j for name, j in known.items() if name not in totals]
    for name in [name for name in totals if name not in kept]:
        x, parts = top[:, known[name]], np.nan_to_num(top[:, others].T)
        i = np.searchsorted(others, known[name])
        runs = parts[:i][::-1].cumsum(0)[1:], parts[i:].cumsum(0)[1:], parts.sum(0)
        if is_among(x, np.vstack(runs)):
            found[name] = "the sum of other features"
        elif len(known) > WIDE and (parts >= 0).all() and (x > parts.sum(0)).all():
            doubt = f"{name!r} is more than the sum of the other features, and may be a total"
            request.ask_if_feature(name, doubt)
    return {name: reason for name, reason in found.items() if name not in kept}
