"""Whether the names in one file are the ids of another."""

import re
from collections import defaultdict
from itertools import combinations

from orthoclass.datasets._table import names as called
from orthoclass.datasets._table.cells import Table


def id_sets(second: Table | None) -> list[set[str]]:
    """Return the values of each column that could hold ids, in a file of labels."""
    if second is None:
        return []
    columns = ({*map(plain_id, second.column(j))} for j in range(len(second.names)))
    return [words for words in columns if len(words) > 0.8 * len(second.at)]


def plain_id(word: str) -> str:
    """Write 007 and 7.0 as 7."""
    digits = word.removesuffix(".0")
    return (digits.lstrip("0") or "0") if digits.isdigit() else word


def are_listed(words: list[str], ids: list[set[str]]) -> bool:
    """Say whether these are largely the ids of the second file."""
    distinct = {*map(plain_id, words)} if ids else set()
    return any(2 * len(distinct & known) > min(len(distinct), len(known)) > 0 for known in ids)


def as_listed(words: list[str], ids: list[set[str]]) -> list[str]:
    """Write "aligned/S1.bam" as the second file's "S1", if all have the same text around an id."""
    known = set().union(*ids)
    if not known or are_listed(words, ids):
        return words
    by_frame: dict[str, dict[str, str]] = defaultdict(dict)
    for word in words:
        parts = [*re.finditer(r"[^\W_]+", word[-300:])][-16:]
        for first, last in [*zip(parts, parts, strict=True), *combinations(parts, 2)]:
            name = first.string[first.start() : last.end()]
            if name in known and called.number(name) is None:
                by_frame[word.replace(name, "\0")][word] = name
    frames = [found for frame, found in by_frame.items() if not called.is_annotation(frame)]
    count = len(set().union(*frames))
    fitting = [found for found in frames if len(found) == count > 1]
    return [fitting[0].get(word, word) for word in words] if len(fitting) == 1 else words
