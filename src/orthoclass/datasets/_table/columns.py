"""The role of each column: labels, groups, a feature, or none."""

from difflib import get_close_matches
from typing import Any

import numpy as np

from orthoclass.datasets._table.cells import MISSING, TEXT, WHOLE, Table
from orthoclass.datasets._table.names import is_date, is_id, is_label
from orthoclass.datasets._table.request import Request, listed
from orthoclass.datasets._table.values import distinct, hides_numbers


def one_column(table: Table, argument: str, name: Any) -> int:
    found = table.find(name)
    if len(found) > 1:
        raise ValueError(f"{argument}={name!r} names {len(found)} columns. Rename all but one.")
    if not found:
        lower = {other.lower(): other for other in table.names}
        near = get_close_matches(str(name).lower(), lower, n=1)
        message = f"{argument}={name!r} is not among its columns, which are {listed(table.names)}."
        if near:
            message += f" Did you mean {lower[near[0]]!r}?"
        if table.head is None:
            message += " No header was found: give a position, such as 0 or -1, or header=."
        raise ValueError(message)
    return found[0]


class Columns:
    """Hands out the columns of a table. Those in ``free`` have no role yet."""

    def __init__(self, table: Table, request: Request) -> None:
        self.table, self.request, self.names = table, request, table.names
        self.kind, self.numeric = table.kind, table.numeric
        self.free = dict.fromkeys(range(len(self.names)))
        for name in request.ignore:
            for j in table.find(name) or [one_column(table, "ignore", name)]:
                self.leave(j, "named in ignore")
        self._check_first_row()

    def leave(self, j: int, reason: str) -> None:
        self.free.pop(j, None)
        self.request.left_out[self.names[j]] = reason

    def take(self, argument: str, name: Any) -> int | None:
        if name is None or name is False:
            return None
        j = one_column(self.table, argument, name)
        self.free.pop(j, None)
        return j

    def values(self, j: int) -> Any:
        return self.table.cells.value[self.table.at[:, j]]

    def is_whole(self, j: int) -> bool:
        return not (np.nan_to_num(self.values(j), posinf=0, neginf=0) % 1).any()

    def label(self) -> int | None:
        """Find labels that were not named: by the file's mark, their name, or a lack of rivals."""
        names, m = self.names, len(self.kind)
        free = [j for j in self.free if (self.kind[:, j] > MISSING).any()]
        found = [j for j in free if self.table.marks.get(names[j]) == "class"]
        found = found or [
            j
            for j in free
            if is_label(names[j])
            and (not self.numeric[j] or (self.is_whole(j) and not {"x", "X"} & {*names}))
        ]
        if not found:
            text = [j for j in free if not self.numeric[j] and not is_date(names[j])]
            found = [j for j in text if self.count(j) <= max(m // 2, min(m - 1, 3))]
            found = [j for j in found if not is_id(names[j])]
            whole = np.flatnonzero(self.numeric & (self.kind <= WHOLE).all(0)) if found else ()
            few = min(10, m // 2)
            found += [
                j for j in map(int, whole) if j in self.free and 1 < len({*self.values(j)}) <= few
            ]
        if len(found) > 1:
            raise ValueError(
                f"the labels could be in {listed(names[j] for j in found)}. Say which, as in "
                f"label={names[found[0]]!r}, or give label=False if there are none."
            )
        return self.take("label", names[found[0]]) if found else None

    def features(self) -> tuple[list[int], list[str]]:
        """Return the columns that are left and hold numbers, and their names."""
        if self.request.features is not None:
            return self._wanted(self.request.features)
        has_text, filled = (self.kind == TEXT).any(0), (self.kind > MISSING).sum(0)
        for j in list(self.free):
            name = self.names[j]
            full = self.numeric[j] or filled[j] == len(self.kind)
            if name.startswith("Unnamed: ") and j == len(self.names) - 1 and full:
                raise ValueError(
                    f"the last column has values but no name, so the names may be out of "
                    f"place. Name it in the file, or give ignore={name!r}."
                )
            if not filled[j]:
                self.leave(j, "has no values")
            elif self.table.marks.get(name):
                self.leave(j, "the file marks it as no feature")
            elif is_date(name) and self.is_whole(j):
                self.leave(j, "dates")
            elif has_text[j] and self.is_text(j):
                self.leave(j, "text or dates")
        if not self.free:
            raise ValueError(
                f"none of its columns ({listed(self.names, 4)}) is left as a feature. If they were "
                "cut wrongly, give sep=; if samples are in columns, samples='columns'."
            )
        return list(self.free), distinct([self.names[j] for j in self.free], self.request)

    def _wanted(self, wanted: list[str]) -> tuple[list[int], list[str]]:
        names = distinct([self.names[j] for j in self.free], Request())
        known = dict(zip(names, self.free, strict=True))
        if absent := [name for name in wanted if name not in known]:
            raise ValueError(
                f"it lacks {len(absent)} of the features: {listed(absent)}. Its columns are "
                f"{listed(known)}. Rename or add them; an empty column is read as missing."
            )
        asked = {*wanted}
        for name, j in known.items():
            if name not in asked:
                if self.names[j] in asked:
                    raise ValueError(f"several columns are called {self.names[j]!r}. Rename one.")
                self.leave(j, "not among the features asked for")
        return [known[name] for name in wanted], wanted

    def count(self, j: int) -> int:
        return len({*self.table.column(j)})

    def is_text(self, j: int) -> bool:
        return not self.numeric[j] and not hides_numbers(self.table.column(j), self.kind[:, j])

    def _check_first_row(self) -> None:
        cells, head = self.table.cells, self.table.head
        over = self.kind[0, self.numeric]
        if head is None or (over >= WHOLE).any() or (over == TEXT).sum() < 2:
            return
        lines = cells.line(head.min()), cells.line(self.table.at[0].min())
        if lines[0] < lines[1]:
            raise ValueError(
                f"{cells.unit}s {lines[0]} and {lines[1]} both look like a header. Give "
                f"header={lines[1]} if the second has the names, header={lines} if it has units, "
                "or samples='columns' and the row's name in label= if it has labels."
            )
