"""Cut lines into cells: with Arrow, or with `csv` if a quote holds more than plain text."""

import csv
import re
from collections.abc import Iterable
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from orthoclass.datasets._table.cells import BLOCK, trimmed

# The cells in blocks, and each row's width and first line.
Split: TypeAlias = tuple[list[Any], NDArray[Any], NDArray[Any]]
_END = "\uffff"  # a last line, which an open quote would swallow


def split(lines: list[str], sep: str) -> Split:
    return _split_plain(lines, sep) or _split_quoted(lines, sep)


def rows_of(lines: Iterable[str], sep: str) -> Any:
    if sep == " ":
        lines = (_spaced(line).replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=sep, skipinitialspace=True)


def _spaced(line: str) -> str:
    """Where spaces separate, those at the ends do not, and "# a b" has two cells."""
    line = line.strip()
    return "#" + line[1:].lstrip() if line.startswith("#") else line


def _split_plain(lines: list[str], sep: str) -> Split | None:
    """Return None if a quote does anything but enclose one piece of a line."""
    blocks, widths = [], []
    step = max(1, 8 * BLOCK * len(lines) // sum(map(len, lines)))
    for start in range(0, len(lines), step):
        part = lines[start : start + step]
        if sep == " ":
            rows = pc.ascii_split_whitespace(pa.array(map(_spaced, part), pa.large_string()))
        else:
            rows = pc.split_pattern(pc.ascii_rtrim(pa.array(part, pa.large_string()), "\n"), sep)
        cells = trimmed(rows.flatten())
        if quotes := sum(line.count('"') for line in part):
            quoted = cells.filter(pc.starts_with(cells, '"'))
            simple = pc.match_substring_regex(quoted, '^"[^"]*"$')
            if not pc.all(simple, min_count=0).as_py() or 2 * len(quoted) != quotes:
                return None
            cells = pc.ascii_trim(cells, '"')
        blocks.append(cells)
        widths.append(np.diff(np.asarray(rows.offsets)))
    return blocks, np.concatenate(widths), np.arange(len(lines)) + 1


def _split_quoted(lines: list[str], sep: str) -> Split:
    reader, line = rows_of(chain(lines, [_END]), sep), 1
    blocks, widths, starts = [], [], []
    block: list[str] = []
    remedy = 'Close the quote, or write a quote inside quotes twice ("").'
    try:
        for row in reader:
            if row == [_END]:
                break
            if reader.line_num > line and any(_swallows(cell, sep, len(row)) for cell in row):
                raise ValueError(
                    f"a quote in line {line} is not closed there: the file may be cut short. "
                    + remedy
                )
            if row:
                widths.append(len(row))
                starts.append(line)
                block += row
            line = reader.line_num + 1
            if len(block) > BLOCK:
                blocks.append(trimmed(block))
                block = []
    except csv.Error as error:
        raise ValueError(
            f"line {line} cannot be cut into cells ({error}). Give sep=. {remedy}"
        ) from None
    return [*blocks, trimmed(block)], np.array(widths), np.array(starts)


def _swallows(cell: str, sep: str, width: int) -> bool:
    """Say whether a cell holds the end of the file, or a line break and a row of numbers."""
    if _END in cell:
        return True
    mark = re.escape(sep)
    numbers = re.search(rf"{mark}-?\d[\d.]*{mark}|\n-?\d[\d.]*{mark}", cell)
    return "\n" in cell and cell.count(sep) >= width - 1 and bool(numbers)
