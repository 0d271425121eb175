"""Find the table among the cells: under titles and comments, above footnotes, with its header."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from orthoclass.datasets._table.cells import EMPTY, MISSING, TEXT, WHOLE, Cells, Table
from orthoclass.datasets._table.names import is_feature, is_id, is_label
from orthoclass.datasets._table.request import Request, listed
from orthoclass.datasets._table.values import is_ordered

_ORANGE_TYPES = {"continuous", "discrete", "string", "time", "c", "d", "s", "t", ""}
_ORANGE_ROLES = {"class": {"class", "c"}, "meta": {"meta", "m", "ignore", "i", "weight", "w"}}


def find_table(cells: Cells, request: Request) -> Table:
    if not cells.kind.any():
        raise ValueError("it is empty.")
    layout = _Layout(cells, request)
    head = layout.header()
    layout.drop_footnotes()
    return layout.table(head)


class _Layout:
    """``rows`` are the rows that may still be samples. Each step takes some away."""

    def __init__(self, cells: Cells, request: Request) -> None:
        self.cells, self.request = cells, request
        self.filled, numbers = (cells.count_by_row(least) for least in (MISSING, WHOLE))
        rows = np.flatnonzero(self.filled)
        first = cells.text.take(cells.starts[rows])
        marked = np.array(pc.match_substring_regex(first, "^([#!%]|//)"))
        marked &= cells.kind[cells.starts[rows]] != MISSING
        plain = rows[~marked] if (~marked).sum() > 1 else rows
        plain = plain[1:] if len(plain) > 1 else plain
        self.width = int(np.bincount(cells.widths[plain], self.filled[plain]).argmax())
        plain = plain[cells.widths[plain] == self.width]
        # A marked row is a comment if it is above the header, or unlike the data. "#3" is an id.
        like_data = (self.filled[rows] > 1) & (2 * numbers[rows] >= np.median(numbers[plain]))
        like_data |= np.array(pc.match_substring_regex(first, r"^#\w*\d$"))
        like_data &= cells.widths[rows] == self.width
        if not numbers[rows[top := (~marked).argmax()]]:
            like_data[:top] = False
        self.comments, self.rows = rows[marked & ~like_data], rows[~marked | like_data]
        if not len(self.rows):
            raise ValueError("it holds only comments.")
        request.check_size(8 * len(self.rows) * self.width)
        self.enough = int(np.clip(10**6 // self.width, 50, 2000))  # rows to judge the layout by
        filled = cells.kind[cells.grid(plain[-self.enough :], self.width)] > EMPTY
        self.dense, self.last_is_used = filled.mean(0) > 0.5, filled[:, -1].any()

    def is_short(self, row: int) -> bool:
        """Say whether a row has one cell too few, as R's header has over the names of the rows."""
        return bool(self.cells.widths[row] == self.width - 1 and self.last_is_used)

    def heading(self, row: int) -> NDArray:
        return np.roll(self.cells.grid(row, self.width), int(self.is_short(row)))

    def fits(self, row: int) -> bool:
        return bool(np.count_nonzero(self.cells.kind[self.heading(row)]) == self.filled[row])

    def spans(self, row: int) -> bool:
        """Say whether a row has a cell over each column, except perhaps the first."""
        full = self.cells.kind[self.heading(row)][self.dense][1:].all()
        return bool(self.cells.widths[row] >= self.width - 1 and self.fits(row) and full)

    def below(self, row: int) -> NDArray:
        return self.cells.grid(self.rows[self.rows > row][: self.enough], self.width)

    def recurs(self, row: int) -> bool:
        """Say whether one of the row's words comes again in its column, as a label does."""
        cells, top, body = self.cells, self.heading(row), self.below(row)
        text = np.flatnonzero(~cells.numeric(body) & (cells.kind[top] > MISSING))
        return any(cells.words(top[[j]])[0] in cells.words(body[:, j]) for j in text[:20])

    def has_names(self, row: int) -> bool:
        """Say whether a row is plainly a header: words over numbers, or a name that is expected."""
        top = self.heading(row)
        over = self.cells.kind[top][self.cells.numeric(self.below(row))]
        if (over == TEXT).sum() > (over >= WHOLE).sum():
            return True
        words = self.cells.words(top[self.cells.kind[top] == TEXT])
        known = any(is_id(word) or is_label(word) or is_feature(word) for word in words)
        return bool(known or self.request.mentions(words)) and not self.recurs(row)

    def is_header(self, row: int) -> bool | None:
        """Say whether a first row without plain names is a header, or None if it may be."""
        cells, top, body = self.cells, self.heading(row), self.below(row)
        kind, numeric = cells.kind[top], cells.numeric(body)
        if not len(body) or self.recurs(row):
            return not len(body) and not (kind >= WHOLE).any()
        if not numeric.any() or self.request.mentions(cells.words(top)) > max(2, len(top) / 2):
            return True
        first, *others = np.flatnonzero(cells.kind[body].any(0))
        nameless = kind[first] == EMPTY and (kind[others] > MISSING).all()
        if nameless and _are_names(cells, body[:, first]):
            return True  # as pandas writes it

        # What is left is a row of numbers, which may be gene ids, wavelengths, or 0, 1, 2, ...
        x, rest = cells.value[top[numeric]], cells.value[body[:, numeric]]
        if np.isnan(x).any() or len(np.unique(x)) < len(x):
            return None if TEXT in kind[numeric] else False
        whole, rising = (kind[numeric] == WHOLE).all() and len(x) > 1, is_ordered(rest).all()
        unlike = whole and (cells.kind[body[:, numeric]] > WHOLE).mean() > 0.5
        axis = len(x) > 4 and is_ordered(x) and not rising
        if whole and len(x) > 2 and x[0] in (0, 1) and (np.diff(x) == 1).all():
            return True if unlike or axis else False if rising else None
        # Beside them may stand a word that is none of the labels, or the name of the ids.
        texts = [cells.words(body[:, j]) for j in np.flatnonzero(~numeric & (kind == TEXT))]
        named = any(whole or 2 * len({*words}) <= len(words) for words in texts)
        apart = min(rest.shape) > 4 and ((x > rest).all(0) | (x < rest).all(0)).mean() > 0.9
        return None if axis or apart or unlike or named else False

    def is_above_header(self, row: int, header: int) -> bool:
        """Say whether a full row is a title with commas, or names groups of the columns below."""
        upper, lower = (self.cells.words(self.heading(r)[self.dense]) for r in (row, header))
        if len({*lower}) < len(lower) or self.request.mentions(upper) or not self.has_names(header):
            return False
        named_once = len({*upper[1:]}) == len(upper) - 1
        return not named_once or (self.is_short(row) and not self.is_short(header))

    def header(self) -> int | None:
        """Return the header's row, if there is one, and drop it with all that is above it."""
        cells, given = self.cells, self.request.header
        if given:
            found = np.flatnonzero((cells.lines == np.ravel(given)[0]) & (self.filled > 0))
            if not len(found):
                raise ValueError(f"{cells.unit} {np.ravel(given)[0]} is empty. Count from 1.")
            self.rows = self.rows[cells.lines[self.rows] > np.max(given)]
            return int(found[0])
        while len(self.rows) > 1 and self.filled[top := self.rows[0]] == 1 < self.dense.sum():
            if self.spans(top) or cells.kind[cells.grid(top, cells.widths[top])].max() != TEXT:
                break
            self.rows = self.rows[1:]  # a title
        head = None if given is False else self.found_header()
        self.rows = self.rows if head is None else self.rows[self.rows > head]
        return head

    def found_header(self) -> int | None:
        cells, top = self.cells, self.rows[0]
        if len(self.rows) > 3 and _are_orange_types(cells, self.below(top)):
            return top
        wide = [*islice(filter(self.spans, self.rows[:100]), 2)]
        if len(wide) == 2 and self.is_above_header(*wide):
            return wide[1]
        if wide and self.has_names(wide[0]):
            above = self.rows[self.rows < wide[0]]
            few = self.filled[above] <= max(2, self.filled[wide[0]] / 2)
            titles = (few | (cells.widths[above] != cells.widths[wide[0]])).all()
            if titles or self.is_above_header(above[-1], wide[0]):
                return wide[0]
        if self.has_names(top):
            return top
        for row in self.comments[self.comments < top][::-1][:3]:  # as numpy.savetxt and QIIME write
            if cells.widths[row] == self.width and self.spans(row) and self.has_names(row):
                return row
        if (verdict := self.is_header(top)) is None:
            line = cells.lines[top]
            lines = (int(line), *self.subheadings(self.below(top)))
            raise ValueError(
                f"{cells.unit} {line} could be the names of the columns, or a sample. Give "
                f"header={lines if lines[1:] else line} if it is the names, or header=False if not."
            )
        return top if verdict else None

    def subheadings(self, body: NDArray) -> list[int]:
        """Return the first lines, if they have words over numbers or an axis, as of wavelengths."""
        body = body[:50]
        body = body[:, self.cells.numeric(body)]
        kind, ordered = self.cells.kind[body], is_ordered(self.cells.value[body])
        odd = ~(kind >= WHOLE).any(1) & ((kind == TEXT).sum(1) > 1)
        odd |= ordered & (body.shape[1] >= 8 and not ordered[-1])
        return [self.cells.line(row.min()) for row in body[: np.argmin(np.r_[odd, False])]]

    def drop_footnotes(self) -> None:
        """Drop the last rows if they hold only text, and are no sample's first cell."""
        cells, end = self.cells, len(self.rows)
        while end > 1 and self.dense.sum() > 1:
            at = cells.grid(row := self.rows[end - 1], cells.widths[row])
            at = at[cells.kind[at] > EMPTY]
            prose = (cells.kind[at] < WHOLE).all() or ": " in cells.words(at[:1])[0]
            ragged = prose and cells.widths[row] != self.width
            if cells.kind[at[0]] != TEXT or not (len(at) == 1 or ragged):
                break
            end -= 1
        if end < len(self.rows):
            gap = np.diff(cells.lines[self.rows[end - 1 : end + 1]]) > 1
            word = cells.words(cells.starts[self.rows[[end]]])[0]
            if gap or (not cells.open_ended and (len(word.split()) > 2 or ":" in word)):
                self.rows = self.rows[:end]

    def table(self, head: int | None) -> Table:
        cells = self.cells
        if not len(self.rows):
            raise ValueError("it has no rows under its header.")
        at, top = cells.grid(self.rows, self.width), None if head is None else self.heading(head)
        used = np.flatnonzero(cells.kind[at].any(0) | (top is not None and cells.kind[top] > EMPTY))
        at = at if len(used) == self.width else at[:, used]
        if top is None or head is None:
            self.account_for(self.rows, used[-1], None)
            return Table(cells, at, [str(j) for j in used])
        names = cells.words(top[used])
        names[0] = names[0].removeprefix("#").strip() or names[0]
        names = [name or f"Unnamed: {j}" for j, name in enumerate(names)]
        table = _without_types_or_units(Table(cells, at, names, top[used]))
        self.account_for(np.r_[head, self.rows[-len(table.at) :]], used[-1], head)
        if self.is_short(head):
            self.check_row_names(names, table.at[:, 0])
        self.check_subheadings(table, int(cells.lines[head]))
        return table

    def account_for(self, rows: NDArray, last_column: int, head: int | None) -> None:
        """Check that the table's rows are whole, and note which rows are not in it."""
        cells, notes = self.cells, self.request.notes
        for row in rows[cells.widths[rows] != self.width]:
            short = cells.widths[row] <= last_column and not (row == head and self.is_short(row))
            if short or not self.fits(row):
                raise ValueError(
                    f"{cells.unit} {cells.lines[row]} has {cells.widths[row]} cells, but most have "
                    f"{self.width}. The file may be cut short, lines may have lost their last "
                    "empty cells, or a cell may hold the separator without quotes. Mend it; or "
                    f"give sep= if that is not {cells.sep!r}, or header= with the header's line."
                )
        place = "absent" if head is None else f"{cells.unit} {cells.lines[head]}"
        notes.append(f"The header is {place}.")
        if len(skipped := np.setdiff1d(np.flatnonzero(self.filled), rows, assume_unique=True)):
            lines = listed(cells.lines[skipped]).replace("'", "")
            notes.append(f"Skipped as titles, units, comments or footnotes: {cells.unit} {lines}.")

    def check_row_names(self, names: list[str], first: NDArray) -> None:
        cells = self.cells
        # Under "id", the second cells must be ids too, or it is a later name that is missing.
        after_text = (cells.kind[first] < WHOLE).all() and (cells.kind[first + 1] >= WHOLE).any()
        shifted = any(map(is_id, names[1:2])) and (after_text or _has_fractions(cells, first + 1))
        if shifted or not _are_names(cells, first):
            raise ValueError(
                "the header has one cell fewer than the rows, but their first cells are not "
                "names, as they are in R's files. Add the name that is missing."
            )
        self.request.notes.append("The header is one cell short: the first column names the rows.")

    def check_subheadings(self, table: Table, line: int) -> None:
        """Ask about a second header. If samples are columns, it may hold their labels instead."""
        request, lines = self.request, self.subheadings(table.at)
        names = table.cells.words(table.at[: len(lines), 0])
        named = request.mentions(names) or any(map(is_label, names))
        holds_labels = named or request.samples == "columns"
        if lines and not holds_labels and not isinstance(request.header, tuple | list):
            raise ValueError(
                f"{self.cells.unit}s {line} and {lines[0]} both look like a header. Give "
                f"header={(line, *lines)} if the first has the names, header={lines[-1]} if the "
                f"last has, or header={(line,)} if the others are data. If samples are in columns, "
                "name the row of their labels with label=."
            )


def _has_fractions(cells: Cells, at: NDArray) -> bool:
    return bool((np.floor(cells.value[at]) < cells.value[at]).any())


def _are_names(cells: Cells, at: NDArray) -> bool:
    return len({*cells.words(at)}) == len(at) and not _has_fractions(cells, at)


def _are_orange_types(cells: Cells, body: NDArray) -> bool:
    """Orange gives each column's type, or its values with spaces, in the line under the header."""
    types = cells.words(body[0])
    continuous = [word in ("continuous", "c") for word in types]
    known = all(word in _ORANGE_TYPES or " " in word for word in types)
    has_class = len(body) > 1 and "class" in cells.words(body[1]) and {*types} & {"d", "discrete"}
    return known and bool(has_class or (cells.kind[body[1:20]][:, continuous] >= WHOLE).any())


def _without_types_or_units(table: Table) -> Table:
    """Take Orange's types and roles, or a row of units, from under the header."""
    cells, at = table.cells, table.at
    if len(at) < 3:
        return table
    if _are_orange_types(cells, at):
        has_roles = not (cells.kind[at[1]] >= WHOLE).any()  # an empty line has gone already
        for name, words in zip(table.names, cells.words(at[1]), strict=True):
            for role, spellings in _ORANGE_ROLES.items():
                if has_roles and spellings & {*words.split()}:
                    table.marks[name] = role
        return replace(table, at=at[1 + has_roles :])
    kind, numeric = cells.kind[at[0]], cells.numeric(at[1:200])
    units = (kind == TEXT).any() or {*cells.words(at[0])} <= {*"-–—", ""}
    if units and kind.min() < TEXT and kind.max() <= TEXT and (kind[~numeric] < TEXT).all():
        return replace(table, at=at[1:])
    return table
