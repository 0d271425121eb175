"""Whether a row names the columns, says more about them, or is a sample."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthoclass.datasets._table.cells import (
    EMPTY,
    MISSING,
    TEXT,
    WHOLE,
    Cells,
    Table,
    mostly_numbers,
)
from orthoclass.datasets._table.names import is_feature, is_id, is_label

_ORANGE_TYPES = {"continuous", "discrete", "string", "time", "c", "d", "s", "t", ""}
_ORANGE_ROLES = {"class": "class", "c": "class"} | dict.fromkeys(
    ("meta", "m", "ignore", "i", "weight", "w"), "meta"
)


def has_names(cells: Cells, row: NDArray[Any], body: NDArray[Any], asked: set[str]) -> bool:
    """Say whether a row is plainly a header: words over numbers, or a name that is expected."""
    words = [word for word, k in zip(cells.words(row), cells.kind[row], strict=True) if k == TEXT]
    numeric = mostly_numbers(cells.kind[body[:200]])
    over = cells.kind[row][numeric]
    if (over == TEXT).sum() > (over >= WHOLE).sum():
        return True
    expected = any(w in asked or is_id(w) or is_label(w) or is_feature(w) for w in words)
    return expected and not _recurs(cells, row, body, numeric)


def is_header(cells: Cells, row: NDArray[Any], body: NDArray[Any], asked: set[str]) -> bool | None:
    """Say whether the first row is a header, or None if it could be either."""
    if has_names(cells, row, body, asked):
        return True
    if not len(body):
        return not (cells.kind[row] >= WHOLE).any()
    kind, below = cells.kind[row], cells.kind[body[:200]]
    numeric = mostly_numbers(below)
    if _recurs(cells, row, body, numeric):
        return False
    if len(asked) > 2 and asked <= {*cells.words(row)}:
        return True
    used = np.flatnonzero((below > EMPTY).any(0))
    if not numeric.any():
        return True
    first = cells.words(body[:, used[0]])
    if kind[used[0]] == EMPTY and (kind[used[1:]] > MISSING).all() and len({*first}) == len(first):
        values = cells.value[body[:, used[0]]]
        if not numeric[used[0]] or (values == np.round(values)).all():
            return True  # an index with no name
    if (kind[numeric] == TEXT).any():
        return None

    # What is left is a row of numbers, which may be gene ids, wavelengths, or 0, 1, 2, ...
    top, rest = cells.value[row[numeric]], cells.value[body[:200, numeric]]
    if np.isnan(top).any() or len(np.unique(top)) < len(top):
        return False
    whole = (kind[numeric] == WHOLE).all() and len(top) > 1
    fractions = (below[:, numeric] > WHOLE).mean() > 0.5
    ordered = [abs(np.sign(np.diff(x)).sum()) == len(top) - 1 for x in (top, rest[0])]
    if whole and len(top) > 2 and top[0] in (0, 1) and (np.diff(top) == 1).all():
        if fractions or (len(top) > 4 and not ordered[1]):
            return True
        return False if ordered[1] else None
    texts = [cells.words(body[:, j]) for j in used if not numeric[j] and kind[j] == TEXT]
    if any(2 * len({*words}) <= len(words) for words in texts):  # a word unlike the labels below
        return True if whole and fractions else None
    apart = len(rest) > 4 and ((top > rest).all(0) | (top < rest).all(0)).mean() > 0.9
    odd = len(top) > 4 and (apart or ordered == [True, False])
    return None if odd or (whole and (fractions or bool(texts))) else False


def _recurs(cells: Cells, row: NDArray[Any], body: NDArray[Any], numeric: NDArray[Any]) -> bool:
    """Say whether one of the row's words comes again in its column, as a label does."""
    columns = np.flatnonzero(~numeric & (cells.kind[row] > MISSING))[:20]
    words = cells.words(row[columns])
    return any(w in cells.words(body[:, j]) for w, j in zip(words, columns, strict=True))


def are_orange_types(cells: Cells, body: NDArray[Any]) -> bool:
    """Orange gives each column's type, or its values with spaces, in the line under the header."""
    types = cells.words(body[0])
    continuous = [word in ("continuous", "c") for word in types]
    known = all(word in _ORANGE_TYPES or " " in word for word in types)
    return known and bool((cells.kind[body[1:20]][:, continuous] >= WHOLE).any())


def without_subheadings(table: Table, notes: list[str]) -> Table:
    """Take Orange's types and roles, or a row of units, from under the header."""
    cells, at = table.cells, table.at
    if len(at) < 3:
        return table
    kind, numeric = cells.kind[at[0]], mostly_numbers(cells.kind[at[1:200]])
    if are_orange_types(cells, at):
        has_roles = not (cells.kind[at[1]] >= WHOLE).any()  # an empty line has gone already
        for name, words in zip(table.names, cells.words(at[1]), strict=True):
            roles = [_ORANGE_ROLES[w] for w in words.split() if has_roles and w in _ORANGE_ROLES]
            if roles:
                table.marks[name] = roles[0]
        table = replace(table, at=at[1 + has_roles :])
        notes.append("Orange's lines of types and roles follow the header.")
    elif (
        (kind < WHOLE).all()
        and (kind == TEXT).any()
        and not kind[~numeric].any()
        and not kind.all()
    ):
        table = replace(table, at=at[1:])
        notes.append(f"Skipped as a row of units: {cells.quote(at[0][kind == TEXT][0])}.")
    return table
