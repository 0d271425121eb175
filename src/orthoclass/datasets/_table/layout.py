"""Find the table among the cells: under titles and comments, above footnotes, with its header."""

from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from orthoclass.datasets._table.cells import EMPTY, MISSING, TEXT, WHOLE, Cells, Table
from orthoclass.datasets._table.header import (
    are_orange_types,
    has_names,
    is_header,
    without_subheadings,
)
from orthoclass.datasets._table.names import is_id
from orthoclass.datasets._table.request import Request, listed


def find_table(cells: Cells, request: Request) -> Table:
    if not cells.kind.any():
        raise ValueError("it is empty.")
    layout = _Layout(cells, request)
    head = layout.given_header() if request.header is not None else layout.found_header()
    layout.drop_footnotes()
    return layout.table(head)


class _Layout:
    """``rows`` are the rows that may still be samples. Each step takes some away."""

    def __init__(self, cells: Cells, request: Request) -> None:
        self.cells, self.request, self.asked = cells, request, request.names()
        self.filled, numbers = (cells.count_by_row(least) for least in (MISSING, WHOLE))
        self.everything = rows = np.flatnonzero(self.filled)
        first = cells.starts[rows]
        marked = np.array(pc.match_substring_regex(cells.text.take(first), "^([#!%]|//)"))
        marked &= cells.kind[first] != MISSING
        plain = rows[~marked] if (~marked).sum() > 1 else rows
        plain = plain[1:] if len(plain) > 1 else plain
        self.width = int(np.bincount(cells.widths[plain], self.filled[plain]).argmax())
        plain = plain[cells.widths[plain] == self.width]
        like_data = (cells.widths[rows] == self.width) & (self.filled[rows] >= min(2, self.width))
        like_data &= 2 * numbers[rows] >= np.median(numbers[plain])
        self.comments, self.rows = rows[marked & ~like_data], rows[~marked | like_data]
        if not len(self.rows):
            raise ValueError("it holds only comments.")
        request.check_size(8 * len(self.rows) * self.width, "as numbers, its cells take")
        self.enough = int(np.clip(10**6 // self.width, 50, 2000))  # rows to judge the layout by
        filled = cells.kind[self.at(plain[-self.enough :])] > EMPTY
        self.dense, self.last_is_used = filled.mean(0) > 0.5, filled[:, -1].any()

    def at(self, rows: Any) -> NDArray[Any]:
        """Return the positions of these rows' cells, cut or padded to the table's width."""
        j, end = np.arange(self.width, dtype=np.int32), len(self.cells.kind) - 1
        small: Any = np.int32 if end < 2**30 else np.int64
        at: NDArray[Any] = self.cells.starts[rows, None].astype(small) + j
        if (self.cells.widths[rows] < self.width).any():
            at[j >= self.cells.widths[rows, None]] = end
        return at

    def place(self, row: int) -> str:
        return f"{self.cells.unit} {self.cells.lines[row]}"

    def is_short(self, row: int) -> bool:
        """Say whether a row has one cell too few, as R's header has over the names of the rows."""
        return bool(self.cells.widths[row] == self.width - 1 and self.last_is_used)

    def heading(self, row: int) -> NDArray[Any]:
        return np.roll(self.at(row), 1) if self.is_short(row) else self.at(row)

    def extent(self, row: int) -> int:
        start = self.cells.starts[row]
        return int(np.flatnonzero(self.cells.kind[start : start + self.cells.widths[row]])[-1]) + 1

    def spans(self, row: int) -> bool:
        """Say whether a row has a cell over each column, except perhaps the first."""
        if self.cells.widths[row] < self.width - 1 or self.extent(row) > self.width:
            return False
        return bool((self.cells.kind[self.heading(row)] > EMPTY)[self.dense][1:].all())

    def below(self, row: int) -> NDArray[Any]:
        return self.at(self.rows[self.rows > row][: self.enough])

    def named(self, row: int) -> bool:
        return has_names(self.cells, self.heading(row), self.below(row), self.asked)

    def is_above_header(self, row: int, header: int) -> bool:
        """Say whether a full row is a title with commas, or names groups of the columns below."""
        upper, lower = (self.cells.words(self.at(r)[self.dense]) for r in (row, header))
        if len({*lower}) < len(lower) or self.asked & {*upper} or not self.named(header):
            return False
        named_once = len({*upper[1:]}) == len(upper) - 1
        return not named_once or (self.is_short(row) and not self.is_short(header))

    def given_header(self) -> int | None:
        lines, header = self.cells.lines, self.request.header
        if header is False:
            self.drop_titles()
            return None
        found = self.everything[lines[self.everything] == header[0]]
        if not len(found):
            raise ValueError(f"{self.cells.unit} {header[0]} is empty. header= counts from 1.")
        self.rows = self.rows[lines[self.rows] > max(header)]
        return int(found[0])

    def drop_titles(self) -> None:
        """Drop the first rows if they hold one piece of text, in a table of several columns."""
        for i, row in enumerate(self.rows):
            alone = self.filled[row] == 1 and self.dense.sum() > 1 and not self.spans(row)
            if not alone or self.cells.kind[self.cells.starts[row] + self.extent(row) - 1] != TEXT:
                self.rows = self.rows[i:]
                return

    def found_header(self) -> int | None:
        self.drop_titles()
        top = self.rows[0]
        if len(self.rows) > 3 and are_orange_types(self.cells, self.below(top)):
            self.rows = self.rows[1:]
            return int(top)
        wide = [row for row in self.rows[:100] if self.spans(row)][:2]
        if len(wide) == 2 and self.is_above_header(*wide):
            top = wide[1]
        elif wide and self.named(wide[0]):
            above = self.rows[self.rows < wide[0]]
            few = self.filled[above] <= max(2, self.filled[wide[0]] / 2)
            titles = (few | (self.cells.widths[above] != self.cells.widths[wide[0]])).all()
            if titles or self.is_above_header(above[-1], wide[0]):
                top = wide[0]
        verdict = is_header(self.cells, self.heading(top), self.below(top), self.asked)
        if verdict is None:
            raise ValueError(
                f"{self.place(top)} could be the names of the columns, or a sample. Give "
                f"header={self.cells.lines[top]} if it is the names, or header=False if not."
            )
        if verdict:
            self.rows = self.rows[self.rows > top]
            return int(top)
        above = self.comments[self.comments < top][-1:]  # numpy.savetxt writes its header so
        if len(above) and self.cells.widths[above[0]] == self.width and self.spans(above[0]):
            return int(above[0])
        return None

    def drop_footnotes(self) -> None:
        """Drop the last rows if they hold only text, and are no sample's first cell."""
        cells, end = self.cells, len(self.rows)
        while end > 1 and self.dense.sum() > 1:
            row = self.rows[end - 1]
            at = self.at(row)[cells.kind[self.at(row)] > EMPTY]
            if not len(at) or cells.kind[at[0]] != TEXT:
                break
            prose = (cells.kind[at] < WHOLE).all() or ": " in cells.words(at[:1])[0]
            if self.filled[row] > 1 and not (prose and cells.widths[row] != self.width):
                break
            end -= 1
        if end < len(self.rows):
            first = self.rows[end]
            gap = cells.lines[first] > cells.lines[self.rows[end - 1]] + 1
            word = cells.words(cells.starts[[first]])[0]
            if gap or (not cells.open_ended and (len(word.split()) > 2 or ":" in word)):
                self.rows = self.rows[:end]

    def check_widths(self, head: int | None, needed: int) -> None:
        cells, rows = self.cells, self.rows if head is None else np.r_[head, self.rows]
        for row in rows[cells.widths[rows] != self.width]:
            short = cells.widths[row] < needed and not (row == head and self.is_short(row))
            if short or self.extent(row) > self.width:
                raise ValueError(
                    f"{self.place(row)} has {cells.widths[row]} cells, but most have {self.width}. "
                    "The file may be cut short, or a cell may hold the separator without quotes. "
                    f"Mend that line; or give sep= if it is not {cells.sep!r}, or header= with the "
                    "number of the line that names the columns."
                )

    def table(self, head: int | None) -> Table:
        cells, notes = self.cells, self.request.notes
        if not len(self.rows):
            raise ValueError("it has no rows under its header.")
        at = self.at(self.rows)
        top = None if head is None else self.heading(head)
        used = (cells.kind[at] > EMPTY).any(0) | (top is not None and cells.kind[top] > EMPTY)
        self.check_widths(head, np.flatnonzero(used)[-1] + 1)
        kept = self.rows if head is None else np.r_[head, self.rows]
        skipped = cells.lines[self.everything[~np.isin(self.everything, kept)]]
        notes.append("No header." if head is None else f"The header is {self.place(head)}.")
        if len(skipped):
            lines = listed(skipped).replace("'", "")
            notes.append(f"Skipped as titles, comments or footnotes: {cells.unit} {lines}.")
        columns = np.flatnonzero(used)
        at = at if used.all() else at[:, columns]
        if top is None or head is None:
            return Table(cells, at, [str(j) for j in columns])
        names = cells.words(top[columns])
        if self.is_short(head):
            self.check_row_names(head, names, at[:, 0])
        names[0] = names[0].removeprefix("#").strip() or names[0]
        names = [name or f"Unnamed: {j}" for j, name in enumerate(names)]
        return without_subheadings(Table(cells, at, names, top[columns]), notes)

    def check_row_names(self, head: int, names: list[str], first: NDArray[Any]) -> None:
        values = self.cells.value[first]
        distinct = len({*self.cells.words(first)}) == len(first)
        # Under "id", the second cells must be ids too, or it is a later name that is missing.
        second = self.cells.value[first + 1]
        numbers_after_text = np.isnan(values).all() and not np.isnan(second).all()
        shifted = any(map(is_id, names[1:2])) and (numbers_after_text or (second % 1 > 0).any())
        if (values % 1 > 0).any() or shifted or not distinct:
            raise ValueError(
                f"the header in {self.place(head)} has one cell fewer than the rows, but their "
                "first cells are not names, as they are in R's files. Add the name that is missing."
            )
        self.request.notes.append("The header is one cell short: the first column names the rows.")
