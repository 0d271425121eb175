"""Labels: matched to the samples if they are in a second file, and turned into classes."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from orthoclass.datasets._table import names as called
from orthoclass.datasets._table.cells import MISSING, TEXT, WHOLE, Table
from orthoclass.datasets._table.columns import Columns
from orthoclass.datasets._table.ids import as_listed, plain_id
from orthoclass.datasets._table.names import NO_VALUE, number, spellings
from orthoclass.datasets._table.request import Request, listed, spelt

_AS_WRITTEN = re.compile(r"[+-]?0\d|\d+[eE]\d|[+-]?[1-9]\d{0,2},000$")  # 007, 1E5 and 1,000
_GARBLED = re.compile(r"\b[À-ÿ]{2,}\b|[³¹¼¾][a-z]")  # other alphabets, read as Western European


def classes(
    table: Table, j: int, where: Callable[[int], str], request: Request
) -> tuple[NDArray, NDArray]:
    """Return the labels, and the rows that are kept. ``where`` names a sample for a message."""
    words = table.column(j)
    given, written = (request.relabel or {}).items(), Counter(words)
    relabel = {spelt(old): None if new is None else spelt(new) for old, new in given}
    if unused := relabel.keys() - {*written, ""}:
        raise ValueError(f"relabel names {listed(unused)}, but its labels are {listed(written)}.")
    rows = np.arange(len(words))
    unsettled = Counter({word: n for word, n in written.items() if word not in relabel})
    if relabel := _ask_about(table, j, where, unsettled, request) | relabel:
        rows = np.flatnonzero([relabel.get(word, word) is not None for word in words])
        request.notes.append(f"Samples left out by relabel: {len(words) - len(rows)}.")
        words = [relabel.get(words[i]) or words[i] for i in rows]
    counts = Counter(words) if relabel else written
    if not counts:
        raise ValueError("no sample with a label is left.")
    values = {word: value for word in counts if (value := number(word)) is not None}
    numeric, whole = len(values) == len(counts), all(map(float.is_integer, values.values()))
    all_differ = len(counts) == len(words) >= 8 and not relabel
    if all_differ or (numeric and not whole and len(counts) > max(2, len(words) / 2)):
        raise ValueError(
            f"the labels ({listed(counts, 3)}) are ids or measurements, and no classes. Name "
            "another column in label=."
        )
    exact = len({*values.values()}) == len(counts) and max(map(abs, values.values())) < 2**53
    if exact and whole and not any(map(_AS_WRITTEN.match, counts)):
        return np.array([values[word] for word in words]).astype(np.int64), rows
    return request.array(words), rows


def _ask_about(
    table: Table, j: int, where: Callable[[int], str], counts: Counter[str], request: Request
) -> dict[str, str | None]:
    """Ask about the labels that may be no classes of their own, and return the likely answers."""
    words, cells = table.column(j), table.cells
    absent = [word for word in counts if word in request.missing or NO_VALUE.fullmatch(word)]
    if any(number(word) is None and not NO_VALUE.fullmatch(word) for word in counts):
        # Among words, "None" is a class, and so is "-" beside "+". "NA" could be either.
        is_class = ["none", "-"] if "+" in counts else ["none"]
        absent = [w for w in absent if w.lower() not in is_class or w in request.missing]
    if absent:
        rows = [i for i, word in enumerate(words) if word in absent]
        found = f"the label {absent[0]!r}" if absent[0] else "no label"
        request.ask(
            f"{where(rows[0])} has {found} ({len(rows)} such in all). Give "
            f"relabel={dict.fromkeys(absent)} to leave such samples out, or "
            f"relabel={ {word: word or 'other' for word in absent} } if it is a class."
        )
    alike = spellings(Counter({w: n for w, n in counts.items() if w not in absent}), " ")
    merged = {word: other for word, other in alike.items() if word != other}
    if merged:
        request.ask(
            f"the labels {listed(merged)} differ only in case or spelling from "
            f"{listed(merged.values())}. Give relabel={merged} if they are one class, or "
            f"relabel={ {word: word for word in merged} } if they are two."
        )
    last = words[-1]
    if counts[last] == 1 and number(last) is None and last not in absent:
        is_open = cells.open_ended and table.at[-1, j] == len(cells.kind) - 2
        longer = [word for word, n in counts.items() if word.startswith(last) and n > 1]
        is_stale = called.statistic(last) == "sum" and (table.kind[-1] == TEXT).sum() == 1
        if (is_open and longer) or is_stale:
            cause = f"{longer[0]!r} cut short" if longer else "a summary that is out of date"
            request.ask(
                f"it ends in the label {last!r}, which may be {cause}. Give "
                f"relabel={ {last: None} } to leave it out, or relabel={ {last: last} } to keep it."
            )
    for word in [*filter(_GARBLED.search, counts)][:1] if cells.assumed_encoding else ():
        request.ask(f"the label {word!r} looks garbled. Give the file's encoding=.")
    return dict.fromkeys(absent) | merged


def match(second: Table, columns: Columns, request: Request) -> tuple[list[int], int]:
    """Return each sample's row in the file of labels (-1 for none), and the labels' column."""
    names, ids, id_name = second.names, columns.sample_names(), request.roles.get("id_column")
    keys = [j for j in range(len(names)) if len(names) > 1 and _is_key(second, j, ids, id_name)]
    label = _label_column(second, keys, request)
    keys = [j for j in keys if j != label]
    if ids and not keys and label and 2 * second.count(0) > len(second.at):
        keys = [0]
    if not ids or not keys:
        return _by_order(second, keys, columns, request), label
    found = {j: _rows(ids, second.column(j)) for j in keys}
    by_name = {j: (names[j] == id_name, not called.is_nameless(names[j])) for j in keys}
    merit = {j: (-found[j].count(-1), by_name[j]) for j in keys}
    key, *rivals = [j for j in keys if merit[j] == max(merit.values())]
    rows, theirs = found[key], second.column(key)
    absent = [name for name, row in zip(ids, rows, strict=True) if row < 0]
    lack = f"no label for {len(absent)} of the {len(ids)} samples: {listed(absent, 4)}"
    if len(absent) == len(ids):
        raise ValueError(
            f"it has {lack}. Its ids are {listed(theirs, 4)}. Give id_column= if the samples' ids "
            f"are not in {id_name!r}, or id_column=False if it is in their order."
        )
    if absent and "" not in (request.relabel or {}):
        request.relabel = {"": None, **(request.relabel or {})}
        request.ask(
            f"the file of labels has {lack}. Its ids are {listed(theirs, 4)}. Add them, or give "
            "relabel={'': None} to leave those samples out."
        )
    if any(found[j] != rows for j in rivals):
        alike = listed(names[j] for j in [key, *rivals])
        raise ValueError(f"the ids fit its columns {alike} alike. Call the right one {id_name!r}.")
    used = {theirs[row] for row in rows if row >= 0}
    by_chance = ids[0].isdigit() and names[key] != id_name and request.id_column is None
    if by_chance and len(used) < min(len(ids) - len(absent), len({*theirs})):
        raise ValueError(
            f"the numbers in {id_name!r} repeat, and may not be its ids in {names[key]!r}. "
            f"Give id_column={id_name!r} if they are, or id_column=False to match by order."
        )
    counts = Counter(name for name, _ in {*zip(theirs, second.column(label), strict=True)})
    if torn := sorted(name for name in used if counts[name] > 1):
        raise ValueError(f"it gives several labels to {listed(torn, 4)}. Keep one row for each id.")
    request.notes.append(f"They are matched by id: {len(used)} of its {len(theirs)} rows are used.")
    return rows, label


def _is_key(second: Table, j: int, ids: list[str], id_name: str | None) -> bool:
    name, words = second.names[j], {*second.column(j)}
    named = called.is_id(name) or name == id_name or second.marks.get(name) == "index"
    distinct = (second.kind[:, j] > MISSING).all() and len(words) > 0.8 * len(second.at)
    has_the_ids = 2 * len(words & {*ids}) > len({*ids})
    return bool(named or distinct or has_the_ids) and not called.is_label(name)


def _label_column(second: Table, keys: list[int], request: Request) -> int:
    names = second.names
    found = [j for j in range(len(names)) if j not in keys and j not in second.find(request.groups)]
    found = [j for j in found if not called.is_subject(names[j])] or found
    found = [j for j in found if called.is_label(names[j])] or found or [*range(1, len(names))]
    label, *rivals = found if request.label is None else [second.one("label", request.label)]
    if rivals:
        options = listed(names[j] for j in found)
        raise ValueError(f"the labels could be in {options}. Say which with label=.")
    request.roles["label"] = names[label]
    place = f"{second.call(label)} of " if len(names) > 1 else ""
    request.notes.append(f"The labels are in {place}the second file.")
    return label


def _rows(ids: list[str], theirs: list[str]) -> list[int]:
    """Return each id's row, or -1. 7, 007 and 7.0 are one id, unless a file tells them apart."""
    ids = as_listed(ids, [{*theirs}])
    plain = [[*map(plain_id, side)] for side in (ids, theirs)]
    if [len({*side}) for side in plain] == [len({*ids}), len({*theirs})]:
        ids, theirs = plain
    row = {name: i for i, name in enumerate(theirs) if name}
    return [row.get(name, -1) for name in ids]


def _by_order(second: Table, keys: list[int], columns: Columns, request: Request) -> list[int]:
    if len(second.at) != columns.m:
        header = "no header" if second.head is None else f"the header {listed(second.names, 3)}"
        raise ValueError(
            f"it has {header} and {len(second.at)} labels for {columns.m} samples. Give it a "
            "header and one label a sample, or give both files the samples' ids."
        )
    for j, name in enumerate(second.names if request.id_column is not False else ()):
        theirs = second.column(j)
        ours = columns.table.column(columns.names.index(name)) if name in columns.shared else theirs
        numbered = j in keys and (second.kind[:, j] == WHOLE).all()
        shuffled = ours != theirs and sorted(ours) == sorted(theirs)
        if shuffled or (numbered and (np.diff(second.values(j)) < 0).any()):
            raise ValueError(
                f"its column {name!r} suggests that the labels are not in order. Name the samples' "
                "ids with id_column=, or give id_column=False to match by order all the same."
            )
    request.notes.append("They are matched by order, as the files do not both have ids.")
    return [*range(columns.m)]
