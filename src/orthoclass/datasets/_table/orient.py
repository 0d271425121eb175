"""Whether samples are rows or columns, and which rows are totals and no samples."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthoclass.datasets._table.cells import EMPTY, MISSING, TEXT, WHOLE, Table
from orthoclass.datasets._table.ids import id_sets
from orthoclass.datasets._table.names import SPREAD, SUMMARY, TOTAL, is_feature, is_id, is_label
from orthoclass.datasets._table.request import Request, listed, spelt

EITHER = "Give samples='rows' or samples='columns'."


def in_columns(table: Table, labels: Table | None, request: Request) -> bool:
    """Decide by where the names that are asked for stand, or the ids of the second file."""
    if request.samples != "auto":
        return request.samples == "columns"
    numeric = table.numeric
    leading = sorted({0, *np.flatnonzero(~numeric)[:3]})
    down = [table.column(j) for j in leading]
    wanted = request.features or ([] if labels else [request.label])
    for name in wanted[:1]:
        if name is not None and name is not False:
            return not table.find(name) and any(_names_row(table, w, spelt(name)) for w in down)
    if labels is not None:
        if (answer := _by_labels(table, labels, numeric, down)) is not None:
            return answer
    elif any(map(is_label, table.names)):
        return False
    elif not numeric[0] and sum(map(is_label, down[0])) == 1 and "x" not in down[0]:
        return True
    if suspects := [table.names[j] for j in leading if is_feature(table.names[j])]:
        raise ValueError(f"its column {suspects[0]!r} suggests that rows are features. {EITHER}")
    return False


def _names_row(table: Table, words: list[str], name: str) -> bool:
    """Say whether a column names rows, one of them so. That row must not be a second header."""
    if words.count(name) != 1 or 2 * len({*words}) <= len(words):
        return False
    row = table.at[words.index(name)]
    return not (table.cells.kind[row] == TEXT).all() or len({*table.cells.words(row)}) < len(row)


def _by_labels(
    table: Table, labels: Table, numeric: NDArray[Any], down: list[list[str]]
) -> bool | None:
    ids = id_sets(labels)
    first = table.names[0]
    has_index = is_id(first) or is_feature(first) or not numeric[0]
    across = [table.names[j] for j in np.flatnonzero(numeric) if j or not has_index]
    fits_columns, fits_rows = len(across) == len(labels.at), len(table.at) == len(labels.at)
    by_column = table.head is not None and _among(across, ids)
    by_row = any(_among(words, ids) for words in down)
    if by_column and all(map(str.isdigit, across)):  # 0, 1, 2 may number the features as well
        by_column = fits_columns or (has_index and not fits_rows)
        by_row = (by_row or fits_rows) and (fits_rows or not fits_columns)
    if not by_column and not by_row:
        by_column, by_row = fits_columns, fits_rows
    if by_column and by_row:
        raise ValueError(f"the labels fit its rows and its columns alike. {EITHER}")
    return by_column if by_column or by_row else None


def _among(names: list[str], ids: list[set[str]]) -> bool:
    distinct = {*names}
    return 2 * len(distinct) > len(names) and any(
        2 * len(distinct & known) > len(names) for known in ids
    )


def turned(table: Table, request: Request) -> Table:
    """Return the table with samples in rows. Its header becomes a first column of ids."""
    cells, numeric = table.cells, table.numeric
    ignored = {name: table.find(name) for name in request.ignore}
    request.ignore = [name for name, found in ignored.items() if not found]  # those are rows
    dropped = {j for found in ignored.values() for j in found}
    naming = _naming_column(table, numeric, dropped, request)
    keep = []
    for j, name in enumerate(table.names):
        if j in dropped:
            request.left_out[name] = "named in ignore"
        elif j == naming:
            request.notes.append(f"Features are named by the column {name!r}.")
        elif numeric[j] and not is_feature(name):
            keep.append(j)
        else:
            request.left_out[name] = "text, empty, or about the features"
    if not keep:
        raise ValueError(f"none of its columns holds numbers. {EITHER}")
    at = table.at[:, keep].T
    names = [str(i) for i in range(len(table.at))] if naming is None else table.column(naming)
    head = None if naming is None else table.at[:, naming]
    if TOTAL.fullmatch(names[-1]) and _is_sum(cells.value[at.T[(cells.kind[at] != TEXT).all(0)]]):
        request.left_out[names.pop()] = "the sum of the other features"
        at = at[:, :-1]
    names = [name or f"Unnamed: {i + 1}" for i, name in enumerate(names)]
    if table.head is None:
        return Table(cells, at, names, head)
    ids = np.column_stack([table.head[keep], at])
    if naming is not None and table.names[naming] in request.names():  # a header of labels
        return Table(cells, ids, [table.names[naming], *names], head)
    return Table(cells, ids, ["(header)", *names], head, {"(header)": "index"})


def _naming_column(
    table: Table, numeric: NDArray[Any], dropped: set[int], request: Request
) -> int | None:
    if found := table.find(request.id_column):
        request.id_column = None
        return found[0]
    first = table.names[0]
    named = is_id(first) or is_feature(first) or first in table.marks
    options = [j for j in range(len(numeric)) if not numeric[j] or (j == 0 and named)]
    words = {j: {*table.column(j)} for j in options[:10] if j not in dropped}
    asked = request.names()
    return max(words, key=lambda j: (len(asked & words[j]), len(words[j])), default=None)


def without_totals(table: Table, request: Request) -> Table:
    """Drop rows called "Total", "Mean" and the like, and a nameless last row of sums."""
    cells, numeric = table.cells, table.numeric
    kind = table.kind
    rows = np.flatnonzero((kind == TEXT).any(1))
    words = cells.words(table.at[rows, (kind == TEXT).argmax(1)[rows]])
    count, first_word = Counter(words), dict(zip(rows.tolist(), words, strict=True))
    found = {
        i: word
        for i, word in first_word.items()
        if TOTAL.fullmatch(word) and (count[word] == 1 or word.lower().startswith("sub"))
    }
    for i, word in list(found.items()):  # a full row among the samples may be of a class "total"
        if 0 < i < len(kind) - 1 and word.lower() == "total" and kind[i].all():
            column = table.column((kind[i] == TEXT).argmax())
            if len({*column}) < len(column):
                del found[i]
    ending = {}  # "average" and "Max" could be a class and a name, unless they end the table
    for i in range(len(kind) - 1, 0, -1):
        word = first_word.get(i, "")
        alone = count[word] == 1 and (kind[i] == TEXT).sum() == 1
        if i not in found and not (alone and (SUMMARY.fullmatch(word) or SPREAD.fullmatch(word))):
            break
        ending[i] = word
    if not all(map(SPREAD.fullmatch, ending.values())):
        found |= ending
    last = len(kind) - 1
    numbers = numeric & (kind[last] >= WHOLE)
    nameless = (
        not (kind[last] == TEXT).any()
        and ((kind[:last] > MISSING).all(0) & (kind[last] == EMPTY)).any()
    )
    if nameless and _is_sum(cells.value[table.at[:, numbers]]):
        found[last] = "sums"
    if found and len(found) < len(kind):
        request.notes.append(f"Skipped as summaries of the samples: {listed(found.values())}.")
        return replace(table, at=np.delete(table.at, list(found), axis=0))
    return table


def _is_sum(values: NDArray[Any]) -> bool:
    """Say whether the last row is the sum of the others."""
    if len(values) < 3 or not np.nan_to_num(values[-1]).any():
        return False
    return bool(np.allclose(np.nansum(values[:-1], axis=0), values[-1], rtol=1e-3))
