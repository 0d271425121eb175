"""Labels from a second file: by id where both files have ids, and else by order."""

import re
from collections import Counter

import numpy as np

from orthoclass.datasets._table.cells import MISSING, WHOLE, Table
from orthoclass.datasets._table.columns import one_column
from orthoclass.datasets._table.names import is_id, is_label, is_nameless
from orthoclass.datasets._table.parts import Parts
from orthoclass.datasets._table.request import Request, listed


def match(labels: Table, parts: Parts, request: Request) -> tuple[list[int], int]:
    """Return each sample's row in the file of labels, and the column of the labels."""
    names, ids, id_name, m = labels.names, parts.ids, parts.id_name, parts.X.shape[0]
    label = None if request.label is None else one_column(labels, "label", request.label)
    others = [j for j in range(len(names)) if j != label]
    keys = [j for j in others if len(names) > 1 and _is_key(labels, j, id_name)]
    if label is None:
        options = [j for j in others if j not in keys and j not in labels.find(request.groups)]
        options = [j for j in options if is_label(names[j])] or options or others[1:]
        if len(options) != 1:
            raise ValueError(
                f"the labels could be in {listed(names[j] for j in options or others)}. Say "
                "which with label=."
            )
        label = options[0]
        keys = [j for j in keys if j != label]
    if ids is not None and not keys:  # ids that repeat, under a name that does not show them
        sets = {j: {*labels.column(j)} for j in others if j != label}
        keys = [j for j in sets if {*ids} & sets[j] and 2 * len(sets[j]) > len({*ids})]
        keys = keys or [j for j in sets if j == 0 and 2 * len(sets[j]) > len(labels.at)]
    if ids is None or not keys:
        if request.id_column is not False:
            _check_same_order(labels, parts.shared)
        return _by_order(labels, keys, m, request), label

    found = {j: _rows(ids, labels.column(j)) for j in keys}
    merit = {j: (-found[j].count(-1), names[j] == id_name, not is_nameless(names[j])) for j in keys}
    key, *rivals = [j for j in keys if merit[j] == max(merit.values())]
    rows, theirs, words = found[key], labels.column(key), labels.column(label)
    if absent := [name for name, row in zip(ids, rows, strict=True) if row < 0]:
        raise ValueError(
            f"it has no label for {len(absent)} of the {m} samples: {listed(absent, 4)}. Its "
            f"column {names[key]!r} has {listed(theirs, 4)}. Add them; or give id_column= if the "
            f"ids are not in {id_name!r}, id_column=False to match by order, or ignore= for a "
            "column that is no sample."
        )
    if any(found[j] != rows for j in rivals):
        raise ValueError(
            f"the ids fit its columns {listed(names[j] for j in [key, *rivals])} alike. Call the "
            f"right one {id_name!r}, or delete the others."
        )
    used = {theirs[row] for row in rows}
    pairs = {(name, word) for name, word in zip(theirs, words, strict=True) if name in used}
    if torn := sorted(name for name, n in Counter(name for name, _ in pairs).items() if n > 1):
        raise ValueError(f"it gives several labels to {listed(torn, 4)}. Keep one row for each id.")
    request.notes.append(
        f"Labels are matched by id, with the column {names[key]!r}: "
        f"{len(used)} of its {len(theirs)} rows are used."
    )
    return rows, label


def _is_key(labels: Table, j: int, id_name: str | None) -> bool:
    name, words = labels.names[j], labels.column(j)
    if is_label(name):
        return False
    if is_id(name) or name == id_name or labels.marks.get(name) == "index":
        return True
    present = (labels.cells.kind[labels.at[:, j]] > MISSING).all()
    return bool(present and len({*words}) > 0.8 * len(words))


def _rows(ids: list[str], theirs: list[str]) -> list[int]:
    """Return each id's row, or -1. 7, 007 and 7.0 are one id, unless a file tells them apart."""
    if not {*ids} <= {*theirs}:
        plain = [[re.sub(r"^0*(\d+)(\.0+)?$", r"\1", w) for w in side] for side in (ids, theirs)]
        if [len({*side}) for side in plain] == [len({*ids}), len({*theirs})]:
            ids, theirs = plain
    row = {name: i for i, name in enumerate(theirs) if name}
    return [row.get(name, -1) for name in ids]


def _check_same_order(labels: Table, shared: dict[str, list[str]]) -> None:
    """A column that both files have can show that they are sorted differently."""
    for j, name in enumerate(labels.names):
        if name not in shared:
            continue
        ours, theirs = shared[name], labels.column(j)
        if ours != theirs and sorted(ours) == sorted(theirs):
            raise ValueError(
                f"both files have the column {name!r}, but in different orders. Give "
                f"groups={name!r} if it holds ids to match the labels by; or sort the files alike; "
                "or give id_column=False to match by order all the same."
            )


def _by_order(labels: Table, keys: list[int], m: int, request: Request) -> list[int]:
    if len(labels.at) != m:
        header = "no header" if labels.head is None else f"the header {listed(labels.names, 3)}"
        raise ValueError(
            f"it has {header} and {len(labels.at)} labels for {m} samples, and the files have no "
            "ids in common to match them by. Give it a header and one label a sample, or name the "
            "samples' ids with id_column=; check samples= too."
        )
    for j in keys if request.id_column is not False else ():
        at = labels.at[:, j]
        x = labels.cells.value[at]
        if (labels.cells.kind[at] == WHOLE).all() and (np.diff(x) < 0).any():
            raise ValueError(
                f"its ids in {labels.names[j]!r} are not in order, and the samples have no ids. "
                "Name theirs with id_column=, or give id_column=False to match by order."
            )
    request.notes.append("Labels are matched by order, as the files do not both have ids.")
    return list(range(m))
