"""From the cells of the features to numbers: the decimal mark, missing cells and stray words."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from orthoclass.datasets._table.cells import (
    BOOLEAN,
    COMMA,
    COMMA3,
    MISSING,
    NUMBER,
    POINT,
    POINT3,
    TEXT,
    WHOLE,
    Cells,
    Table,
)
from orthoclass.datasets._table.request import Request, listed

_WITH_UNIT = re.compile(
    r"(?=.*\d)([-+(]?[<>≤≥~$€£¥]=? ?[-\d.,]+\)?|[-+]?[\d.,]+( ?[%€$£]| [^\d\s]{1,6}))"
)


def hides_numbers(words: list[str], kind: NDArray[Any]) -> bool:
    """Say whether a column of mostly text is measurements: "5%", or numbers among many "<LOD"."""
    text = [word for word, k in zip(words, kind, strict=True) if k == TEXT]
    if 2 * sum(bool(_WITH_UNIT.fullmatch(word)) for word in text) > len(text):
        return True
    count = (kind >= WHOLE).sum()
    return bool(count and (len({*text}) <= 2 or 4 * count >= len(text)))


def numbers(table: Table, columns: list[int], request: Request) -> NDArray[np.float64]:
    in_a_run = columns == list(range(columns[0], columns[-1] + 1))  # then a view will do
    chosen = slice(columns[0], columns[-1] + 1) if in_a_run else columns
    cells, at, kind = table.cells, table.at[:, chosen], table.kind[:, chosen]
    X = np.ascontiguousarray(cells.value[at])
    mask_missing(X, request)
    if with_comma := [word for word in request.missing if "," in word]:
        found = pc.is_in(cells.text.take(at.ravel()), pa.array(with_comma, pa.large_string()))
        X[np.asarray(found).reshape(X.shape)] = np.nan
    stray = (kind == TEXT) | np.isinf(X)
    if has_booleans := (kind == BOOLEAN).any():
        stray |= (kind == BOOLEAN) & (kind >= WHOLE).any(0)
    if stray.any():
        i, j = np.argwhere(stray)[0]
        word, name = cells.words(at[i, [j]])[0], table.names[columns[j]]
        raise ValueError(
            f"the feature {name!r} has {cells.quote(at[i, j])}, which is not a finite number "
            f"({stray.sum()} such in all). Correct it, or give missing={word!r} if it means that "
            f"there is no value, or ignore={name!r} to leave the feature out."
        )
    mark = request.decimal or _decimal_mark(cells, at, kind)
    wrong, thousands = (COMMA, COMMA3) if mark == "." else (POINT, POINT3)
    if (kind == wrong).any():
        raise ValueError(
            f"{cells.quote(at[kind == wrong][0])} is no number if the decimal mark is {mark!r}. "
            "Correct it, or give the other decimal=."
        )
    if (grouped := (kind == thousands) & ~np.isnan(X)).any():
        X[grouped] = np.round(1000 * X[grouped])
        request.notes.append(f"{cells.quote(at[grouped][0])} is read as {X[grouped][0]:.0f}.")
        mask_missing(X, request)  # only now is "9,999" 9999
    if mark == ",":
        request.notes.append("The decimal mark is a comma.")
    if has_booleans:
        request.notes.append("True and false are read as 1 and 0.")
    if (kind == MISSING).any():
        spellings = cells.text.take(at[kind == MISSING]).unique().to_pylist()
        request.notes.append(f"Read as missing: {listed(spellings)}.")
    return X


def mask_missing(X: NDArray[Any], request: Request) -> None:
    """Put NaN for the numbers that ``missing`` lists, however the file spells them."""
    for word in request.missing:
        if re.match(NUMBER, word) or word.lower() in ("inf", "-inf"):
            X[np.equal(X, float(word))] = np.nan


def _decimal_mark(cells: Cells, at: NDArray[Any], kind: NDArray[Any]) -> str:
    first = {
        k: at.flat[(kind == k).argmax()] for k in range(POINT, COMMA3 + 1) if (kind == k).any()
    }
    if POINT in first and COMMA in first:
        raise ValueError(
            f"it has both {cells.quote(first[POINT])} and {cells.quote(first[COMMA])}. Use one "
            "decimal mark throughout, or leave a column out with ignore=."
        )
    if POINT in first or COMMA in first:
        return "." if POINT in first else ","
    # Only 1.234 is left to go by. Beside semicolons, or in a column with 987, it may be thousands.
    mixed = ((kind == POINT3).any(0) & (kind == WHOLE).any(0)).any()
    if COMMA3 in first or (POINT3 in first and (cells.sep == ";" or (mixed and cells.sep != ","))):
        raise ValueError(
            f"the mark of {cells.quote(first.get(COMMA3, first.get(POINT3)))} could separate "
            "thousands or decimals, and no other number shows which. Give the decimal mark: "
            "decimal='.' or decimal=','."
        )
    return "."


def distinct(names: list[str], request: Request) -> list[str]:
    """Number the later uses of a feature's name."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    if repeated := [name for name, count in seen.items() if count > 1]:
        request.notes.append(f"Features that share a name are numbered: {listed(repeated)}.")
    return result
