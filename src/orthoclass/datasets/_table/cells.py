"""The cells of a file, each with its text, kind and value, and a table as a view of them."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from orthoclass.datasets._table.names import NO_VALUE, NUMBER, spelling
from orthoclass.datasets._table.request import Request, advice, is_position, listed, spelt

# Kinds from WHOLE on are numbers. PADDED is 007; STORED comes from a binary file; POINT and COMMA
# show which the decimal mark is; POINT3 (1.234) and COMMA3 (1,234) could be thousands.
EMPTY, MISSING, TEXT, BOOLEAN, WHOLE, PADDED, STORED, POINT, COMMA, POINT3, COMMA3 = range(11)
_BLOCK = 2**16
_MORE_THAN_TEXT = rf"(?i)^({NO_VALUE.pattern}|true|false|[-+−\d.,'’\pZ]+(e[-+−]?\d+)?)$"


class Cells:
    """All cells, row after row, and one empty cell at the end that stands in for absent ones.

    ``widths`` counts each row's cells. ``stored`` has a binary file's numbers, and NaN elsewhere.
    """

    unit, sep, open_ended = "row", "", False  # the last: whether the file lacks its last line break
    assumed_encoding = False  # whether it is no Unicode, and was taken for Western European

    def __init__(
        self, text: pa.Array, widths: NDArray, missing: Sequence[str], stored: NDArray | None = None
    ) -> None:
        self.text, self.widths = text, widths
        self.starts, self.lines = np.cumsum(widths) - widths, np.arange(len(widths)) + 1
        self.kind, self.value = np.zeros(len(text), np.uint8), np.full(len(text), np.nan)
        parts = [slice(start, start + _BLOCK) for start in range(0, len(text), _BLOCK)]
        with ThreadPoolExecutor(min(4, pa.cpu_count())) as pool:  # Arrow lets go of Python's lock
            [*pool.map(lambda s: _classify(text[s], self.kind[s], self.value[s], missing), parts)]
        if stored is not None:
            np.copyto(self.value[:-1], stored, where=~np.isnan(stored))
            self.kind[:-1][~np.isnan(stored)] = STORED
            self.kind[:-1][stored == np.round(stored)] = WHOLE

    def count_by_row(self, least: int) -> NDArray:
        """Count each row's cells of this kind or a later one."""
        return np.add.reduceat(self.kind >= least, self.starts, dtype=np.int32)

    def numeric(self, at: NDArray) -> NDArray[np.bool_]:
        """Say of each column of these cells whether at least half of its values are numbers."""
        kind = self.kind[at]
        numbers, values = ((kind >= least).sum(0, np.int32) for least in (WHOLE, TEXT))
        return 2 * numbers >= np.maximum(values, 1)

    def grid(self, rows: NDArray | int, width: int) -> NDArray:
        """Return the positions of these rows' cells, cut or padded to a width."""
        at = self.starts[rows, None] + np.arange(width)
        if (self.widths[rows] < width).any():
            at[np.arange(width) >= self.widths[rows, None]] = len(self.kind) - 1
        return at

    def words(self, at: NDArray) -> list[str]:
        words = self.text.take(np.ascontiguousarray(at)).to_numpy(zero_copy_only=False).tolist()
        if self.sep:
            return words
        return [word or spelt(self.value[i]) for word, i in zip(words, at, strict=True)]

    def line(self, at: int) -> int:
        return int(self.lines[np.searchsorted(self.starts, at, "right") - 1])

    def quote(self, at: int) -> str:
        """Say what a cell holds, and where."""
        return f"{listed(self.words(np.array([at])))} in {self.unit} {self.line(at)}"


@dataclass(frozen=True)
class Table:
    """The rows under a header. ``at[i, j]`` is the position of a cell among the ``cells``."""

    cells: Cells
    at: NDArray
    names: list[str]
    head: NDArray | None = None  # the header's cells, if there is one
    marks: dict[str, str] = field(default_factory=dict)  # "class", "meta" or "index", by name
    noun: str = "column"  # what a column is in the file: "column", "row" or "array"
    first_sample: int = 0  # the column of the first sample, if the format says so
    of_features: bool = False  # whether the file shows that its rows list genes or their like
    beside: dict[str, NDArray] = field(default_factory=dict)  # cells that describe each column
    _columns: dict[int, list[str]] = field(default_factory=dict, init=False)

    def column(self, j: int) -> list[str]:
        if j not in self._columns:
            self._columns[j] = self.cells.words(self.at[:, j])
        return self._columns[j]

    def values(self, j: int | Sequence[int] | NDArray) -> NDArray[np.float64]:
        return self.cells.value[self.at[:, j]]

    def glance(self, at: NDArray, request: Request) -> NDArray[np.float64]:
        """Return a few cells' numbers, before all of the features have shown the decimal mark."""
        x, kind = self.cells.value[at], self.cells.kind[at]
        comma = request.decimal == "," or ((kind == COMMA).any() and not (kind == POINT).any())
        x[kind == (POINT3 if comma else COMMA3)] *= 1000
        return np.where(np.isinf(x), np.nan, x)

    def count(self, j: int) -> int:
        """Count the different values in a column."""
        return len({*self.column(j)})

    @cached_property
    def kind(self) -> NDArray[np.uint8]:
        return self.cells.kind[self.at]

    @cached_property
    def numeric(self) -> NDArray[np.bool_]:
        return self.cells.numeric(self.at)

    def find(self, name: object) -> list[int]:
        """Return the columns of this name, or else of it in another case. It may be a position."""
        if name is None or name is False:
            return []
        if is_position(name) and -len(self.names) <= name < 0 and str(name) not in self.names:
            return [len(self.names) + name]
        wanted = spelling(spelt(name), self.names)
        return [j for j, other in enumerate(self.names) if other == wanted]

    def one(self, argument: str, name: object) -> int:
        """Return the column that an argument names."""
        found, given = self.find(name), f"{argument}={name!r}"
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(f"{given} names {len(found)} {self.noun}s. Rename all but one.")
        lower = {other.lower(): other for other in self.names}
        near = get_close_matches(str(name).lower(), lower, n=1)
        hint = f" Did you mean {lower[near[0]]!r}?" if near else ""
        if self.head is None:
            hint = f" No header was found: give a position, such as {argument}=-1, or header=."
        elif len(self.names) == 1 and self.cells.sep:
            hint = " If its lines were not cut into cells, give sep=."
        raise ValueError(f"{given} is not among its {self.noun}s ({listed(self.names)}).{hint}")

    def call(self, j: int) -> str:
        """Say which column this is, in a note."""
        if self.head is None:
            return f"{self.noun} {self.names[j]} (counting from 0)"
        return f"the {self.noun} {self.names[j]!r}"


def _classify(text: pa.Array, kind: NDArray, value: NDArray, missing: Sequence[str]) -> None:
    """Fill in kinds and values: plain numbers all at once, then each other spelling once."""
    _, offsets, content = text.buffers()
    bounds = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    if bounds[0] == bounds[-1]:
        return
    data, length = np.frombuffer(content, np.uint8), np.diff(bounds)
    first, last = data.take([bounds[:-1], bounds[1:] - 1], mode="clip")
    has_comma = (data[bounds[0] : bounds[-1]] == ord(",")).any()
    pointed = pc.replace_substring(text, ",", ".") if has_comma else text
    plain = (length > 0) & (first <= ord("9")) & (last >= ord("0")) & (last <= ord("9"))
    try:
        value[plain] = pc.filter(pointed, plain).cast(pa.float64())
    except pa.ArrowInvalid:  # dates, say. The pattern is exact, but several times slower.
        plain = np.asarray(pc.match_substring_regex(pointed, NUMBER))
        value[plain] = pc.filter(pointed, plain).cast(pa.float64())
    mark = np.asarray(pc.find_substring(pointed, "."))
    comma = has_comma and data.take(bounds[:-1] + mark, mode="clip") == ord(",")
    kind[length > 0], kind[plain], kind[plain & (mark >= 0)] = TEXT, WHOLE, POINT
    kind += plain & (mark >= 0) & comma
    for suspects, pattern, change in [
        ((mark > 0) & (length - mark == 4), r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$", POINT3 - POINT),
        ((mark < 0) & (length > 1) & (first == ord("0")), r"^0\d+$", PADDED - WHOLE),
    ]:
        at = np.flatnonzero(plain & suspects)
        kind[at[np.asarray(pc.match_substring_regex(text.take(at), pattern))]] += change
    at = np.flatnonzero(kind == TEXT)
    other = text.take(at)
    kind[at[np.asarray(pc.is_in(other, pa.array(missing, text.type)))]] = MISSING
    at = at[np.asarray(pc.match_substring_regex(other, _MORE_THAN_TEXT)) & (kind[at] == TEXT)]
    if len(at):
        coded = text.take(at).dictionary_encode()
        read = np.array([*map(_read_word, coded.dictionary.to_pylist())])
        kind[at], value[at] = read[np.asarray(coded.indices)].T


def _read_word(word: str) -> tuple[int, float]:
    """Return a cell's kind and value. A lone point or comma is taken as the decimal mark."""
    if NO_VALUE.fullmatch(word):
        return MISSING, np.nan
    if word.lower() in ("true", "false"):
        return BOOLEAN, float(word.lower() == "true")
    word = word.replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[+-]?\d{1,3}([\s'’]\d{3})+([.,]\d+)?", word):
        word = re.sub(r"[\s'’]", "", word)
    if unsure := re.fullmatch(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", word):
        return POINT3 + (unsure[1] == ","), float(word.replace(",", "."))
    for kind, mark, group in ((POINT, ".", ","), (COMMA, ",", ".")):
        if group not in word and re.match(NUMBER, word.replace(mark, ".")):
            return kind if mark in word else WHOLE, float(word.replace(mark, "."))
        if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{mark}]\d+)?", word):
            return kind, float(word.replace(group, "").replace(mark, "."))
    return TEXT, np.nan


def numbers(table: Table, columns: list[int], request: Request) -> NDArray[np.float64]:
    """Return the features' values. Together they show the decimal mark."""
    cells, at, kind = table.cells, table.at.take(columns, 1), table.kind.take(columns, 1)
    X = cells.value[at]
    mask_missing(X, request)
    if with_comma := [word for word in request.missing if "," in word]:
        found = pc.is_in(cells.text.take(at.ravel()), pa.array(with_comma, pa.large_string()))
        X[np.asarray(found).reshape(X.shape)] = np.nan
    first = {k: at.flat[is_k.argmax()] for k in range(COMMA3 + 1) if (is_k := kind == k).any()}
    stray = (kind == TEXT) | np.isinf(X)
    if BOOLEAN in first:
        stray |= (kind == BOOLEAN) & (kind >= WHOLE).any(0)
        request.notes.append("True and false are read as 1 and 0.")
    if stray.any():
        names = [table.names[columns[j]] for j in np.flatnonzero(stray.any(0))]
        cell = cells.quote(at.T[stray.T][0])
        request.ask(
            f"the feature {names[0]!r} has {cell}, which is not a finite number "
            f"({stray.sum()} such in all). Correct it, or give "
            f"{advice('missing', cells.words(at[stray][: 10**5]))} if it means that there is no "
            f"value, or {advice('ignore', names)} if it is no feature."
        )
        X[stray] = np.nan
    mark = request.decimal or ("." if POINT in first else "," if COMMA in first else None)
    if mark is None and (unsure := first.get(COMMA3, first.get(POINT3))) is not None:
        # Only 1.234 is left to go by. Beside semicolons, or in a column with 987, it is unclear.
        mixed = ((kind == POINT3).any(0) & (kind == WHOLE).any(0)).any() and cells.sep != ","
        if COMMA3 in first or cells.sep == ";" or mixed:
            request.ask(
                f"the mark of {cells.quote(unsure)} could separate thousands or decimals, and no "
                "other number shows which. Give the decimal mark: decimal='.' or decimal=','."
            )
    right, wrong, thousands = (COMMA, POINT, POINT3) if mark == "," else (POINT, COMMA, COMMA3)
    if wrong in first:
        clash = cells.quote(first[right]) if right in first else f"the mark {mark!r}"
        request.ask(
            f"it has two decimal marks: {clash} does not go with {cells.quote(first[wrong])}. "
            "Use one throughout, leave a column out with ignore=, or give the right decimal=."
        )
    if thousands in first and (grouped := (kind == thousands) & ~np.isnan(X)).any():
        X[grouped] = np.round(1000 * X[grouped])
        request.notes.append(f"{cells.quote(at[grouped][0])} is read as {X[grouped][0]:.0f}.")
        mask_missing(X, request)  # only now is "9,999" 9999
    if mark == ",":
        request.notes.append("The decimal mark is a comma.")
    if MISSING in first:
        spellings = cells.text.take(at[kind == MISSING]).unique().to_pylist()
        request.notes.append(f"Read as missing: {listed(spellings)}.")
    return X


def mask_missing(X: NDArray, request: Request) -> None:
    """Put NaN for the numbers that ``missing`` lists, however the file spells them."""
    for word in request.missing:
        if re.match(NUMBER, word) or word.lower() in ("inf", "-inf"):
            X[np.equal(X, float(word))] = np.nan
