"""Which rows are of one subject, so that a fair split keeps them together."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import groupby
from statistics import median

import numpy as np
from numpy.typing import NDArray

from orthoclass.datasets._table.names import (
    is_batch,
    is_id,
    is_measure,
    is_subject,
    number,
    spellings,
)
from orthoclass.datasets._table.request import Request, listed

_ABSENT = {"", "na", "n/a", "nan", "#n/a", "null", "none", "unknown", "?", "-"}
_STEM = re.compile(r"(.*\w)[-_./\\ ]+([^\W_]+)")  # 309_2, P1-rep2, P1/a
_LETTERED = re.compile(r"(.*\d)([A-Za-z])")  # P7a, P7T
_DATE = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}\b.*")
_CODE = re.compile(r"(?=.*\d)[^\W\d][\w.# -]*|\d+[-_A-Za-z]\w*")  # P3, D-17, 50810A
MANY = 8  # values, for a column to list subjects rather than kinds


def find_groups(
    columns: Mapping[str, Sequence[str]],
    y: NDArray | None,
    request: Request,
    where: Callable[[int], str] = "row {} (from 0)".format,
    features: Collection[str] = (),
) -> NDArray[np.str_] | None:
    """Return each row's subject, from the column that is asked for or that plainly names them.

    ``columns`` has what is known of the rows besides their labels; those in ``features`` pass for
    measurements so far. Someone who reads no labels, or reads new samples for a model, makes no
    folds, and so is asked nothing.
    """
    if request.groups is False:
        return None
    name = request.roles.get("groups")
    if name is None:
        asks = y is not None and request.features is None
        name = _search(columns, y, features, request.roles.get("id_column"), asks)
        if name is None or (not asks and _absent(columns[name])):
            return None
    words = columns[name]
    if absent := _absent(words):
        raise ValueError(
            f"{where(absent[0])} has no group in {name!r} ({words[absent[0]]!r}). Fill it in, with "
            "a name of its own if it has no replicates, or give groups=False if none has any."
        )
    stems = _stems(words, y)
    if stems and _names_subjects(name, stems, y, False, True) is False:
        stems = None
    groups = _respelt(stems or words)
    source = f"the start of {name!r}, as {stems[0]!r} in {words[0]!r}" if stems else repr(name)
    if len({*groups}) < len(groups):
        request.notes.append(
            f"Rows of one subject are kept together: {len({*groups})} groups, named by {source}. "
            + "If the rows are independent, give groups=False." * (request.groups is None)
        )
    request.roles["groups"] = name
    return request.array(groups)


def _search(
    columns: Mapping[str, Sequence[str]],
    y: NDArray | None,
    features: Collection[str],
    ids: str | None,
    asks: bool,
) -> str | None:
    """Take the coarsest of the columns that surely name subjects, or ask about one that may."""
    sure: dict[str, list[str]] = {}
    unsure: dict[str, list[str]] = {}
    for name, words in columns.items():
        if name in features:
            unsure |= {} if _is_measured(name, words, y) else {name: [*words]}
            continue
        top = words[:500]  # this saves time on a long column of plain ids
        all_differ = len({*words}) == len(words)
        all_differ = all_differ and len({*_respelt(_stems(top, None) or top)}) == len(top)
        if not all_differ and (is_subject(name) or 2 * len(_absent(top)) <= len(top)):
            stems = _stems(words, y)
            groups = _respelt(stems or words)
            verdict = _names_subjects(name, groups, y, name == ids, bool(stems))
            if verdict is not False:
                (sure if verdict else unsure)[name] = groups
    sure = {name: groups for name, groups in sure.items() if is_subject(name)} or sure
    for name, groups in sure.items():
        if all(_nested(other, groups) for other in sure.values()):
            return name
    named = (words for n, words in columns.items() if is_subject(n) and n not in features)
    each_row_a_subject = any(len({*words}) == len(words) for words in named)
    if not asks or not (sure or (unsure and not each_row_a_subject)):
        return None
    name, groups = max((sure or unsure).items(), key=lambda item: len({*item[1]}))
    raise ValueError(
        f"{listed(sure or unsure)} may name subjects that have several rows: {name!r} has "
        f"{len({*groups})} values, such as {groups[0]!r}, in {len(groups)} rows. A model could "
        f"recognise the subject in place of the class. Give groups={name!r} to keep each subject's "
        "rows together, or groups=False if the rows are independent."
    )


def _names_subjects(
    name: str, groups: list[str], y: NDArray | None, are_ids: bool, are_stems: bool
) -> bool | None:
    """Say whether these values name subjects that repeat, or None if they may."""
    sizes = Counter(groups)
    m, k, classes = len(groups), len(sizes), 0 if y is None else len(np.unique(y))
    if not 1 < k < m:
        return False
    follows = y is not None and _labels_follow(groups, y)
    if (is_subject(name) or are_ids) and not are_stems:
        return True if k > 2 and not (y is not None and _nested(y.tolist(), groups)) else None
    if follows and k <= classes:  # another spelling of the labels
        return False
    if is_batch(name) or _DATE.fullmatch(groups[0]):
        return None if follows and k >= MANY else False
    if are_stems and is_subject(name):
        return True if k >= MANY else None
    coded = are_stems or is_id(name) or 2 * sum(bool(_CODE.fullmatch(g)) for g in sizes) > k
    if coded and k >= _many(y) and (follows or are_stems):
        return True
    if follows:
        return None if k >= (4 if coded else 6) else False
    return None if k >= MANY and coded else False  # as when each is measured before and after


def _many(y: NDArray | None) -> int:
    """Return how many codes it takes to list subjects, if their column's name gives no hint."""
    return MANY if y is None else max(MANY, 3 * len(np.unique(y)))


def _is_measured(name: str, words: Sequence[str], y: NDArray | None) -> bool:
    """Say whether whole numbers repeat as a measurement's do, and not as subjects' numbers do."""
    sizes = Counter(words)
    if y is None or is_measure(name) or len(sizes) < 2 or median(sizes.values()) < 2:
        return True
    in_blocks, evenly = len([*groupby(words)]) == len(sizes), len({*sizes.values()}) == 1
    many = len(sizes) >= MANY
    if is_subject(name) and (in_blocks or evenly or (many and "0" not in sizes)):
        return False  # "Patients", or "patient" among genes, is a feature since it may be a count
    if len(sizes) < 6 or not _labels_follow(words, y):
        return not (many and in_blocks and evenly)  # as when each is measured before and after
    if evenly or (in_blocks and _nested(words, y.tolist())):
        return len(sizes) <= len(np.unique(y))  # then it is another spelling of the labels
    # Along a measurement the label seldom changes. Along subjects' numbers it changes by chance.
    label = dict(zip(words, y.tolist(), strict=True))
    along = [label[word] for word in sorted(sizes, key=lambda word: number(word) or 0)]
    chance = 1 - sum((n / len(along)) ** 2 for n in Counter(along).values())
    return len([*groupby(along)]) - 1 <= max(len({*along}), chance * len(along) / 2)


def _labels_follow(groups: Sequence[str], y: NDArray) -> bool:
    """Say whether rows of one group agree in their labels, nearly always and not by chance."""
    pairs = Counter(zip(groups, y.tolist(), strict=True))
    commonest = {group: n for (group, _), n in reversed(pairs.most_common())}
    repeats = len(groups) - len(commonest)
    agreeing = sum(commonest.values()) - len(commonest)
    chance = np.unique(y, return_counts=True)[1].max() / len(y)
    return bool(agreeing >= repeats * (0.8 + 0.2 * chance) and chance**repeats < 0.1)


def _nested(inner: Collection[object], outer: Collection[object]) -> bool:
    return len({*zip(inner, outer, strict=True)}) == len({*inner})


def _absent(words: Sequence[str]) -> list[int]:
    return [i for i, word in enumerate(words) if word.lower() in _ABSENT]


def _stems(words: Sequence[str], y: NDArray | None) -> list[str] | None:
    """Return 309 for 309_2 or 309_day1_2.png, if all names differ and such starts repeat."""
    in_parts = any(_STEM.fullmatch(word) or _LETTERED.fullmatch(word) for word in words[:20])
    if not in_parts or _DATE.fullmatch(words[0]) or len({*words}) < len(words):
        return None
    shared = os.path.commonprefix([word[::-1] for word in words])[::-1]  # noqa: RUF071
    ending = re.sub(r"^[^\W_]*", "", shared)  # such as .png or _bold.nii
    bare = [word.removesuffix(ending) for word in words]
    for form in (_STEM, _LETTERED):
        parts = [found.groups() if (found := form.fullmatch(w)) else (w, "") for w in bare]
        stems, ends = zip(*parts, strict=True)
        kinds = _kinds(Counter(stems))
        stems = tuple(w if stem in kinds else stem for stem, w in zip(stems, bare, strict=True))
        if 1 < len({*stems}) <= 0.75 * len(words) and len({*ends}) <= 0.75 * len(words):
            break
    else:
        return None
    distinct = [*dict.fromkeys(stems)]
    shorter = dict(zip(distinct, _stems(distinct, y) or distinct, strict=True))
    return [*map(shorter.__getitem__, stems)] if len({*shorter.values()}) >= _many(y) else [*stems]


def _kinds(sizes: Counter[str]) -> set[str]:
    """Return the starts like AML in AML_1 … AML_11: bare words, and common, among rare codes."""
    codes = {stem: n for stem, n in sizes.items() if any(map(str.isdigit, stem))}
    most = 3 * median(codes.values()) if 2 * len(codes) > len(sizes) else np.inf
    return {stem for stem, n in sizes.items() if stem not in codes and n > most}


def _respelt(words: Sequence[str]) -> list[str]:
    spelling = spellings(Counter(words), "")
    return [spelling[word] for word in words]
