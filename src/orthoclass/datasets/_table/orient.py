"""Which rows or columns are the samples, and which are annotation or totals."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow.compute as pc

from orthoclass.datasets._table import names as called
from orthoclass.datasets._table.cells import EMPTY, TEXT, Table
from orthoclass.datasets._table.ids import are_listed, as_listed, id_sets, plain_id
from orthoclass.datasets._table.request import Request, advice, listed, spelt
from orthoclass.datasets._table.values import is_summary, unlike

EITHER = "Give samples='rows' or samples='columns'."
_ABOUT = "about the features"
HEADER = "sample names"  # the name of the header, once it has become a column


def with_samples_in_rows(table: Table, second: Table | None, request: Request) -> Table:
    if request.groups is None and len(table.names) <= 50:
        _check_not_long(table, id_sets(second), request)
    turn = request.samples == "columns"
    if request.samples == "auto":
        turn = table.first_sample > 0 or _in_columns(table, second, request)
    request.notes.append(f"Samples are in {'columns' if turn else 'rows'}.")
    return turned(table, second, request) if turn else _without_summaries(table, request)


def _check_not_long(table: Table, ids: list[set[str]], request: Request) -> None:
    """Refuse a table with a row for each pair of a sample and a feature."""
    names, m = table.names, len(table.at)
    keys = [j for j, name in enumerate(names) if not table.numeric[j] or _is_heading(name)]
    measured = [name for j, name in enumerate(names) if j not in keys]
    lists_features = any(called.is_feature(names[j]) for j in keys)
    keys = [j for j in keys if measured and j not in table.find(request.label)]
    counts = {j: n for j in keys if 1 < (n := table.count(j)) < 0.9 * m}
    for a, b in permutations(counts, 2):
        known = called.is_id(names[a]) and not called.is_batch(names[a])
        known = known or are_listed(table.column(a), ids)
        wrong_way = called.is_feature(names[a]) or called.is_batch(names[b])
        if wrong_way or not (known or lists_features):
            continue
        pairs = len({*zip(table.column(a), table.column(b), strict=True)})
        each_once = pairs > max(0.9 * m, counts[a] * counts[b] / 2)
        # A patient's visits are as regular, but each has several measurements.
        many = counts[b] > (2 if lists_features else len(measured))
        many &= lists_features or not called.is_subject(names[a])
        if (each_once and many) or (known and len(measured) == 1 and pairs >= 2 * counts[a]):
            raise ValueError(
                f"it is a long table, with a row for each {names[a]!r} and {names[b]!r}. Make it "
                f"wide with a pivot table (DataFrame.pivot in pandas): {names[a]!r} as the rows, "
                f"{names[b]!r} as the columns, and one such as {measured[-1]!r} as the values. "
                f"If each row is a sample after all, give groups={names[a]!r}."
            )


def _in_columns(table: Table, second: Table | None, request: Request) -> bool:
    """Decide by where the names that are asked for stand, or the ids of the second file."""
    wanted = request.features[0] if request.features else None if second else request.label
    unasked = not second and wanted is None
    if table.find(wanted) or (unasked and any(map(called.is_label, table.names))):
        return False
    leading = sorted({0, *np.flatnonzero(~table.numeric)[:3]})
    down = [table.column(j) for j in leading]
    if wanted is not None and wanted is not False:
        return any(
            _names_row(table, words, called.spelling(spelt(wanted), words)) for words in down
        )
    if second and (answer := _fit_columns(table, second, down)) is not None:
        return answer
    if not second and sum(map(called.is_label, down[0])) == 1 and "x" not in down[0]:
        return True
    signs = [*filter(called.is_feature, [*table.names[:2], *(table.names[j] for j in leading)])]
    ends = [word for words in down for word in (*words[:5], *words[-5:]) if not word.isalpha()]
    signs += [*filter(called.ACCESSION.match, ends), *filter(called.COUNTER.fullmatch, ends)]
    if signs:
        raise ValueError(f"{signs[0]!r} suggests that its rows are features. {EITHER}")
    return False


def _fit_columns(table: Table, second: Table, down: list[list[str]]) -> bool | None:
    """Say whether the labels fit the columns or the rows: by their ids, or else by their number."""
    ids, first = id_sets(second), table.names[0]
    indexed = called.is_id(first) or called.is_feature(first)
    across = [table.names[j] for j in np.flatnonzero(table.numeric) if j or not indexed]
    by_count = len(across) == len(second.at), len(table.at) == len(second.at)
    by_row = any(2 * len({*words}) > len(words) and are_listed(words, ids) for words in down)
    across = across if by_row else as_listed(across, ids)
    by_id = table.head is not None and are_listed(across, ids), by_row
    if by_id[0] and all(map(str.isdigit, across)):  # 0, 1, 2 may number the features as well
        by_id = by_count if any(by_count) else (indexed or not table.numeric[0], by_row)
    columns, rows = by_id if any(by_id) else by_count
    if columns and rows:
        raise ValueError(f"the labels fit its rows and its columns alike. {EITHER}")
    return columns if columns or rows else None


def _names_row(table: Table, words: list[str], name: str) -> bool:
    """Say whether a column names rows, one of them so. That row must not be a second header."""
    if words.count(name) != 1 or 2 * len({*words}) <= len(words):
        return False
    row = table.at[words.index(name)]
    return not (table.cells.kind[row] == TEXT).all() or len({*table.cells.words(row)}) < len(row)


def turned(table: Table, second: Table | None, request: Request) -> Table:
    """Return the table with its samples in rows. Its header becomes a first column of ids."""
    ignored = {j for name in request.ignore for j in table.find(name)}
    request.ignore = [name for name in request.ignore if not table.find(name)]  # those are rows
    ids = [] if request.id_column is False or table.head is None else id_sets(second)
    table = replace(table, names=as_listed(table.names, ids))
    ids = [known for known in ids if are_listed(table.names, [known])]
    kept = {j for name in request.keep for j in table.find(name)}
    reasons = _no_samples(table, ids, kept) | dict.fromkeys(ignored, "named in ignore")
    if not ids and not table.first_sample:
        reasons |= _annotation(table, {*reasons, *table.find(request.id_column)}, kept, request)
    reasons = {j: reasons.get(j, "") for j in range(len(table.names))}
    others = [j for j, reason in reasons.items() if reason and j not in ignored][:10]
    naming = _naming_column(table, others, request)
    samples = [j for j, reason in reasons.items() if not reason and j != naming]
    if not samples:
        raise ValueError(f"none of its columns ({listed(table.names, 4)}) holds a sample.")
    request.left_out |= {table.names[j]: why for j, why in reasons.items() if why and j != naming}
    at, head = table.at[:, samples].T, None if naming is None else table.at[:, naming]
    names = [*map(str, range(len(table.at)))] if naming is None else table.column(naming)
    names, beside = [name or f"Unnamed: {i + 1}" for i, name in enumerate(names)], {}
    for j in others:  # a few values, such as "+" and "-", describe nothing
        if j != naming and not table.numeric[j] and table.count(j) > min(3, len(names) - 1):
            beside[table.names[j]] = table.at[:, j]
    for i, name in enumerate(table.column(0) if table.first_sample else ()):
        names[i] = name if name in table.marks else names[i]  # a declared row of annotation
    if table.head is not None:
        of_labels = naming in table.find(request.label)
        names = [str(request.label) if of_labels else HEADER, *names]
        at, beside = np.c_[table.head[samples], at], {k: np.r_[0, v] for k, v in beside.items()}
    marks = table.marks | {HEADER: "index"}
    of_features = bool(second) or (naming is not None and called.is_feature(table.names[naming]))
    return Table(table.cells, at, names, head, marks, "row", 0, of_features, beside)


def _naming_column(table: Table, others: list[int], request: Request) -> int | None:
    """Return the column that names the features: by the argument, the format, or its content."""

    def merit(j: int) -> tuple[int, bool, int, bool]:
        words, name = {*table.column(j)}, table.names[j]
        says_what = not table.numeric[j] or called.is_feature(name)
        return request.mentions(words), says_what, len(words), not called.is_nameless(name)

    given = table.find(request.id_column)
    request.id_column = None if given else request.id_column  # if not, it is a row
    naming = max(given or (others[:1] if table.first_sample else others), key=merit, default=None)
    if naming is not None:
        request.notes.append(f"Features are named by {table.call(naming)}.")
    return naming


def _no_samples(table: Table, ids: list[set[str]], kept: set[int]) -> dict[int, str]:
    """Return the columns that the format, the file of labels, a tool or their text rules out."""
    by_tool, reasons = called.bookkeeping(table.names), {}
    for j, name in enumerate(table.names):
        if j < table.first_sample or name in by_tool or (j == 0 and name in table.marks):
            reasons[j] = _ABOUT
        elif ids and not any(plain_id(name) in known for known in ids):
            reasons[j] = "not named in the file of labels"
        elif not (table.numeric[j] or table.first_sample or (ids and j)):
            reasons[j] = _ABOUT
    return {j: reason for j, reason in reasons.items() if j not in kept}


def _annotation(table: Table, out: set[int], kept: set[int], request: Request) -> dict[int, str]:
    """Leave out a column whose name and numbers are both unlike a sample's. Ask if one is."""
    columns, reasons = [j for j in range(len(table.names)) if j not in out], {}
    while len(columns) > 1 and columns[0] not in kept and _is_heading(table.names[columns[0]]):
        reasons[columns.pop(0)] = _ABOUT  # in front of the samples, it lists the features
    if not columns:
        return reasons
    names = [table.names[j] for j in columns]
    statistics = np.array([called.statistic(name) or "" for name in names])
    named = np.array([_is_heading(name) or called.is_annotation(name) for name in names])
    named |= np.isin(statistics, ["mean", "median"])  # these would be like the samples
    plain = ~named & (statistics == "")
    if not plain.any():  # then that is how these samples are called
        named, plain = plain, ~plain
    x = table.glance(table.at[:: 1 + len(table.at) // 300, columns], request)
    odd, doubtful = unlike(x, plain), []
    for i, j in enumerate(columns):
        if j in kept:
            continue
        if statistics[i] and is_summary(x[:, i], x[:, plain].T, statistics[i]):
            reasons[j] = "a summary of the samples"
        elif odd[i] or named[i]:
            reasons[j] = _ABOUT
            doubtful += [] if odd[i] and not plain[i] else [names[i]]
    if doubtful:
        request.ask(
            f"{listed(doubtful)} may describe the features, by name or by numbers unlike those in "
            f"the other columns. Give {advice('ignore', doubtful)} for what does, and "
            f"{advice('keep', doubtful)} for what is a sample; or list the samples in labels_from=."
        )
    return reasons


def _is_heading(name: str) -> bool:
    return called.is_feature(name) or called.is_id(name)


def _without_summaries(table: Table, request: Request) -> Table:
    """Drop rows such as "Total" or "Mean", if they are that of the rows above them."""
    is_text, every, last = table.kind == TEXT, np.arange(len(table.at)), len(table.at) - 1
    first = table.cells.text.take(table.at[every, is_text.argmax(1)])
    rows = np.flatnonzero(pc.match_substring_regex(first, r"^\D{1,20}$"))
    words = dict(zip(rows.tolist(), first.take(rows).to_pylist(), strict=True))
    statistics = {word: called.statistic(word) for word in {*words.values()}}
    named = {i: statistic for i, word in words.items() if (statistic := statistics[word])}
    if not is_text[last].any() and (table.kind[:last, table.kind[last] == EMPTY] > EMPTY).any():
        words[last], named[last] = "sums", "sum"  # a last row without a name
    if not named:
        return table
    x = table.glance(table.at[:, np.flatnonzero(table.numeric)[:300]], request)
    found, of_samples = list[int](), set()
    for i in (i for i in named if words[i] not in of_samples or i == last):
        above = np.setdiff1d(every[:i], found)
        choices = above, above[above > max(found, default=-1)], np.delete(every, [*named])
        if any(is_summary(x[i], x[parts], named[i]) for parts in choices):
            found.append(i)
        else:
            of_samples.add(words[i])  # a class, say, whose other rows can fit only by chance
    found = [i for i in found if words[i] not in of_samples or (i, named[i]) == (last, "sum")]
    if not found:
        return table
    request.notes.append(f"Skipped as summaries of the samples: {listed(map(words.get, found))}.")
    return replace(table, at=np.delete(table.at, found, axis=0))
