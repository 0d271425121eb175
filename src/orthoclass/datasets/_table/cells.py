"""The cells of a file, each with its text, kind and value, and a table as a view of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from orthoclass.datasets._table.request import is_position, listed, spelt

# Kinds from WHOLE on are numbers. PADDED is 007; STORED comes from a binary file; POINT and COMMA
# show which the decimal mark is; POINT3 (1.234) and COMMA3 (1,234) could be thousands.
EMPTY, MISSING, TEXT, BOOLEAN, WHOLE, PADDED, STORED, POINT, COMMA, POINT3, COMMA3 = range(11)
NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
NO_VALUE = re.compile(
    r"|[#<]?n[./]?a[.>]?|[+-]?nan|nat|#?null!?|none|nil|missing|\\n|#nv|\?|\.|[-–—]{1,3}", re.I
)
BLOCK = 2**18


@dataclass
class Cells:
    """All cells, row after row, and one empty cell at the end that stands in for absent ones."""

    text: Any  # an Arrow array, stripped of spaces; empty where a binary file stores a number
    kind: NDArray[np.uint8]
    value: NDArray[np.float64]  # a lone point or comma is taken as the decimal mark
    widths: NDArray[Any]  # the number of cells in each row
    lines: NDArray[Any]  # the line on which each row starts
    unit: str = "row"
    sep: str | None = None
    open_ended: bool = False  # whether the last line lacks its line break

    @cached_property
    def starts(self) -> NDArray[Any]:
        return np.cumsum(self.widths) - self.widths

    def count_by_row(self, least: int) -> NDArray[Any]:
        """Count each row's cells of this kind or a later one."""
        lesser = np.flatnonzero(self.kind[:-1] < least)
        return self.widths - np.diff(np.searchsorted(lesser, self.starts), append=len(lesser))

    def words(self, at: NDArray[Any]) -> list[str]:
        words = self.text.take(np.ascontiguousarray(at)).to_numpy(zero_copy_only=False).tolist()
        if all(words) and all(map(str.isascii, words)):
            return list(words)
        return [spelt(word or self.value[i]) for word, i in zip(words, at, strict=True)]

    def line(self, at: Any) -> int:
        return int(self.lines[np.searchsorted(self.starts, at, "right") - 1])

    def quote(self, at: Any) -> str:
        """Say what a cell holds, and where."""
        return f"{listed(self.words(np.array([at])))} in {self.unit} {self.line(at)}"


@dataclass(frozen=True)
class Table:
    """The rows under a header. ``at[i, j]`` is the position of a cell among the ``cells``."""

    cells: Cells
    at: NDArray[Any]
    names: list[str]
    head: NDArray[Any] | None = None  # the header's cells, if there is one
    marks: dict[str, str] = field(default_factory=dict)  # "class", "meta" or "index", by name

    def column(self, j: Any) -> list[str]:
        return self.cells.words(self.at[:, j])

    @cached_property
    def kind(self) -> NDArray[np.uint8]:
        return self.cells.kind[self.at]

    @cached_property
    def numeric(self) -> NDArray[np.bool_]:
        return mostly_numbers(self.kind)

    def shared_names(self, other: "Table | None") -> set[str]:
        named = other is not None and other.head is not None and self.head is not None
        return {*self.names} & {*other.names} if other and named else set()

    def find(self, name: Any) -> list[int]:
        """Return the columns of this name. Without a header, names are positions."""
        if is_position(name) and -len(self.names) <= name < 0 and str(name) not in self.names:
            return [len(self.names) + name]
        wanted = None if name is None or name is False else spelt(name)
        return [j for j, other in enumerate(self.names) if other == wanted]


def mostly_numbers(kind: NDArray[Any]) -> NDArray[np.bool_]:
    """Say of each column whether at least half of its values are numbers."""
    numbers, values = ((kind >= k).sum(0, np.int32) for k in (WHOLE, TEXT))
    return np.asarray(2 * numbers >= np.maximum(values, 1))


def gather(
    blocks: list[Any], missing: Sequence[str], stored: NDArray[Any] | None = None
) -> tuple[Any, NDArray[np.uint8], NDArray[np.float64]]:
    """Return the cells' text, kinds and values. The list is emptied, to free its memory.

    ``stored`` has a binary file's numbers, and NaN for other cells.
    """
    text = pa.concat_arrays([*map(trimmed, blocks), pa.array([""], pa.large_string())])
    blocks.clear()
    kind, value = np.zeros(len(text), np.uint8), np.full(len(text), np.nan)
    for start in range(0, len(text), BLOCK):
        part = slice(start, start + BLOCK)
        _classify(text[part], kind[part], value[part], missing)
    if stored is not None:
        there = ~np.isnan(stored)
        np.copyto(value[:-1], stored, where=there)
        kind[:-1][there] = STORED
        kind[:-1][stored == np.round(stored)] = WHOLE
    return text, kind, value


def trimmed(block: Any) -> Any:
    text = block if isinstance(block, pa.Array) else pa.array(block, pa.large_string())
    data, _ = _bytes(text)
    return pc.utf8_trim_whitespace(text) if (data.view(np.int8) <= ord(" ")).any() else text


def _bytes(text: Any) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return the bytes of all the cells, and where each begins and the last ends."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def _classify(text: Any, kind: NDArray[Any], value: NDArray[Any], missing: Sequence[str]) -> None:
    """Fill in kinds and values: plain numbers all at once, then each other spelling once."""
    data, bounds = _bytes(text)
    if not len(data):
        return
    length, has_comma = np.diff(bounds), (data == ord(",")).any()
    first, last = data.take(bounds[:-1], mode="clip"), data[bounds[1:] - 1]
    pointed = pc.replace_substring(text, ",", ".") if has_comma else text
    plain = (length > 0) & (first <= ord("9")) & (last >= ord("0")) & (last <= ord("9"))
    try:
        value[plain] = np.asarray(pointed.filter(pa.array(plain)).cast(pa.float64()))
    except pa.ArrowInvalid:  # dates, say. The pattern is exact, but several times slower.
        plain = np.asarray(pc.match_substring_regex(pointed, NUMBER))
        value[plain] = np.asarray(pointed.filter(pa.array(plain)).cast(pa.float64()))
    mark = np.asarray(pc.find_substring(pointed, "."))
    comma = has_comma and data.take(bounds[:-1] + mark, mode="clip") == ord(",")
    np.copyto(kind, np.where(mark < 0, WHOLE, POINT + comma), "unsafe", plain)
    for suspects, pattern, change in [
        ((mark > 0) & (length - mark == 4), r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$", POINT3 - POINT),
        ((mark < 0) & (length > 1) & (first == ord("0")), r"^0\d+$", PADDED - WHOLE),
    ]:
        at = np.flatnonzero(plain & suspects)
        kind[at[np.asarray(pc.match_substring_regex(text.take(at), pattern))]] += change
    other = ~plain & (length > 0)
    if other.any():
        coded = text.filter(pa.array(other)).dictionary_encode()
        read = np.array([_word(word, missing) for word in coded.dictionary.to_pylist()])
        kind[other], value[other] = read[np.asarray(coded.indices)].T


def _word(word: str, missing: Sequence[str]) -> tuple[int, float]:
    if word in missing or NO_VALUE.fullmatch(word):
        return MISSING, np.nan
    if word.lower() in ("true", "false"):
        return BOOLEAN, float(word.lower() == "true")
    if word[0].isalpha():
        return TEXT, np.nan
    word = word.replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[+-]?\d{1,3}([\s'’]\d{3})+([.,]\d+)?", word):
        word = re.sub(r"[\s'’]", "", word)
    for kind, unsure, mark, group in ((POINT, POINT3, ".", ","), (COMMA, COMMA3, ",", ".")):
        if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}", word):
            return unsure, float(word.replace(mark, "."))
        if group not in word and re.match(NUMBER, word.replace(mark, ".")):
            return kind if mark in word else WHOLE, float(word.replace(mark, "."))
    for kind, mark, group in ((POINT, ".", ","), (COMMA, ",", ".")):
        if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{mark}]\d+)?", word):
            return kind, float(word.replace(group, "").replace(mark, "."))
    return TEXT, np.nan
