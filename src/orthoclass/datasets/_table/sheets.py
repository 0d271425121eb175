"""Tables whose cells have types: Excel's sheets, Parquet, and columns from NumPy."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from orthoclass.datasets._table.cells import Cells, Table
from orthoclass.datasets._table.request import Request, is_position, listed, spelt
from orthoclass.datasets._table.source import undamaged

# The rows, and the merged areas as (top, bottom, left, right), each pair a start and a stop.
Sheet: TypeAlias = tuple[Iterable[Sequence[object]], list[tuple[int, int, int, int]]]
_FORMULA = rb"<(?:\w+:)?c ([^>]*)>\s*<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*<[^>]*>)\s*(?:<[\w:]*v>([^<]*))?"


def read_excel(content: bytes, form: str, request: Request, taken: object = None) -> Cells:
    """Read the sheet that is asked for, or the only one that is filled and is not ``taken``."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        lines, merged = (_xlsx if form == "xlsx" else _xls)(content, request, taken)
        rows, count = {}, 0  # empty rows take no room, so a stray cell far below costs little
        with undamaged("workbook"):
            for i, line in enumerate(lines):
                request.check_size(8 * (count := count + 1 + len(line)))
                row = [*line]
                while row and row[-1] is None:
                    row.pop()
                if row:
                    rows[i] = row
    width = max([1, *map(len, rows.values())])
    request.check_size(8 * width * max(len(rows), sum(area[1] - area[0] for area in merged)))
    rows = {i: row + [None] * (width - len(row)) for i, row in rows.items()}
    for top, bottom, left, right in merged:
        is_title = top not in rows or width - rows[top].count(None) <= 1
        for i in [] if is_title or left >= width else filter(rows.get, range(top, bottom)):
            rows[i][left:right] = [rows[top][left]] * len(rows[i][left:right])
    flat = [cell for row in rows.values() for cell in row]
    request.check_size(sum(len(c) for c in flat if type(c) is str), "its text takes")
    stored = np.array([cell if type(cell) is float else np.nan for cell in flat])
    text = ["" if cell is None or type(cell) is float else spelt(cell) for cell in [*flat, None]]
    widths = np.full(len(rows), width)
    cells = Cells(pa.array(text, pa.large_string()), widths, request.missing, stored)
    cells.lines = np.array([*rows]) + 1
    return cells


def _choose(names: list[str], filled: list[str], request: Request, taken: object) -> str:
    def named(key: object) -> str:
        if is_position(key) and str(key) not in names and 0 <= key < len(names):
            return names[key]
        return str(key)

    filled = [name for name in filled if name != named(taken)] or filled or names[:1]
    sheet = filled[0] if request.sheet is None else named(request.sheet)
    if request.sheet is None and len(filled) > 1:
        raise ValueError(
            f"it has the sheets {listed(filled)}. Name one with sheet=. For labels_from, save the "
            "sheet of labels in a file of its own."
        )
    if sheet not in names:
        raise ValueError(f"it has no sheet {request.sheet!r}. Its sheets are {listed(names)}.")
    request.notes.append(f"Excel, sheet {sheet!r}.")
    return sheet


def _xlsx(content: bytes, request: Request, taken: object) -> Sheet:
    from openpyxl import load_workbook
    from openpyxl.utils import range_boundaries

    with undamaged("workbook"):
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        # This streaming reader shows no merged cells, so they are found in the sheet's XML.
        xml = {sheet.title: sheet._get_source().read() for sheet in book}
    shown = (sheet.title for sheet in book if sheet.sheet_state == "visible")
    filled = [name for name in shown if re.search(rb"<(\w+:)?(v|is|f)[ >]", xml[name])]
    name = _choose(list(xml), filled, request, taken)
    # A program that writes a formula stores no result for it, or 0, until Excel has computed it.
    formulas = re.findall(_FORMULA, xml[name]) if re.search(rb"f[ >/]", xml[name]) else []
    unknown = [cell for cell, result in formulas if not result and b't="str"' not in cell]
    zero = [cell for cell, result in formulas if result == b"0" and b't="b"' not in cell]
    if unknown or 0 < len(zero) == len(formulas):
        place = b"".join(re.findall(rb'\br="(\w+)"', (unknown or zero)[0])).decode()
        raise ValueError(
            f"the formula in cell {place} has no stored result (or all formulas give 0). Open the "
            "workbook in Excel and save it, or paste them as values."
        )
    book[name].reset_dimensions()  # the size that a file declares can be wrong
    areas = re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml[name])
    bounds = (range_boundaries(area.decode()) for area in areas)
    merged = [(top - 1, bottom, left - 1, right) for left, top, right, bottom in bounds]
    return book[name].values, merged


def _xls(content: bytes, request: Request, taken: object) -> Sheet:
    import xlrd

    def value(kind: int, cell: Any) -> object:
        if kind == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell, book.datemode)
        if kind == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell]
        if kind == xlrd.XL_CELL_BOOLEAN:
            return bool(cell)
        return None if cell == "" else cell

    with undamaged("workbook"):
        options = {"file_contents": content, "formatting_info": True, "ragged_rows": True}
        book = xlrd.open_workbook(None, io.StringIO(), **options)
    filled = [sheet.name for sheet in book.sheets() if sheet.nrows and not sheet.visibility]
    sheet = book.sheet_by_name(_choose(book.sheet_names(), filled, request, taken))
    rows = ([*map(value, sheet.row_types(i), sheet.row_values(i))] for i in range(sheet.nrows))
    return rows, sheet.merged_cells


def read_parquet(content: bytes, request: Request) -> Table:
    with undamaged("Parquet file"):
        file = pq.ParquetFile(pa.BufferReader(content))
        _check_unpacked_size(file, request)
        data = file.read()
    arrays = (column.combine_chunks() for column in data.columns)
    columns = [*zip(data.column_names, arrays, strict=True)]
    index = []
    for level in (data.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(level, str):
            index.append(columns.pop([name for name, _ in columns].index(level)))
        elif level["name"] is not None or (level["start"], level["step"]) != (0, 1):
            rows = range(level["start"], level["stop"], level["step"])  # it is not stored
            index += [(level["name"] or "index", np.array(rows))] if len(rows) == len(data) else []
    if not len(data):
        raise ValueError("it is empty.")
    request.notes.append("Parquet.")
    table = from_columns([*index, *columns], request)
    table.marks.update(dict.fromkeys(table.names[: len(index)], "index"))
    return table


def _check_unpacked_size(file: pq.ParquetFile, request: Request) -> None:
    """A text that repeats is stored once, so unpack a few rows at a time to find its size."""
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    size, longest = 0, Counter[str]()
    for j, column in enumerate(file.schema):
        for chunk in (group.column(j) for group in groups):
            size += max(max(8, column.length) * chunk.num_values, chunk.total_uncompressed_size)
            if column.physical_type == "BYTE_ARRAY":
                longest[column.path] = max(longest[column.path], chunk.total_uncompressed_size, 1)
    request.check_size(max(size, 8 * file.metadata.num_rows), "it unpacks to")
    size = 0
    for path, most in longest.items():
        rows = int(np.clip(request.limit // most, 1, 2**16))
        for batch in file.iter_batches(rows, columns=[path], use_threads=False):
            request.check_size(size := size + _decoded(batch[0]).nbytes, "it unpacks to")


def _decoded(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def from_columns(
    columns: Sequence[tuple[str, pa.Array | NDArray]], request: Request, noun: str = "column"
) -> Table:
    """Make a table of Arrow or NumPy columns. A column of vectors gives one for each entry."""
    request.check_size(8 * sum(len(values) for _, values in columns))
    flat = [part for name, values in columns for part in _flat(spelt(name), values)]
    names, m, d = [name for name, _ in flat], len(flat[0][1]) if flat else 0, len(flat)
    stored = np.full((m + 1, d), np.nan)
    at = np.zeros((m + 1, d), np.int64)  # into the texts, of which the first is empty
    texts, at[0], size = [pa.array(["", *names], pa.large_string())], np.arange(d) + 1, d + 1
    for j, (_, values) in enumerate(flat):
        if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
            stored[1:, j] = values.cast(pa.float64()).to_numpy(zero_copy_only=False)
            continue
        if not pa.types.is_integer(values.type):
            values = pa.array([None if v is None else spelt(v) for v in values.to_pylist()])
        texts.append(values.cast(pa.large_string()).fill_null(""))
        at[1:, j], size = size + np.arange(m), size + m
    text = pa.concat_arrays(texts).take(np.append(at, 0))
    at = np.arange(at.size).reshape(at.shape)
    cells = Cells(text, np.full(m + 1, d), request.missing, stored.ravel())
    cells.lines -= 1  # the names are in no row
    return Table(cells, at[1:], names, at[0], noun=noun)


def _flat(name: str, values: pa.Array | NDArray) -> Iterator[tuple[str, pa.Array]]:
    if isinstance(values, np.ndarray):  # as a list, dates in nanoseconds would be integers
        values = pa.array((values.astype(str) if values.dtype.kind in "Mc" else values).tolist())
    values = _decoded(values)
    item = getattr(values.type, "value_type", pa.null())
    of_numbers = pa.types.is_floating(item) or pa.types.is_integer(item)
    lengths = pc.list_value_length(values).unique().to_pylist() if of_numbers else []
    if len(lengths) == 1 and lengths[0]:
        entries = values.flatten().to_numpy(zero_copy_only=False).reshape(len(values), -1)
        yield from ((f"{name}_{k}", pa.array(column)) for k, column in enumerate(entries.T))
    else:
        yield name, values
