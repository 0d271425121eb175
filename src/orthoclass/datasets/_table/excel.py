"""From an Excel workbook to the cells of one sheet."""

import io
import re
import warnings
from collections.abc import Sequence
from contextlib import closing
from typing import Any, TypeAlias

import numpy as np

from orthoclass.datasets._table.cells import Cells, gather
from orthoclass.datasets._table.request import Request, is_position, listed, spelt
from orthoclass.datasets._table.source import undamaged

Rows: TypeAlias = list[list[Any]]
Span: TypeAlias = tuple[int, int, int, int]  # merged rows and columns, each as start and stop


def read_excel(content: bytes, form: str, request: Request, taken: Any = None) -> Cells:
    """Read the sheet that is asked for, or the only one that is filled and is not ``taken``."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        rows, merged = (_xlsx if form == "xlsx" else _xls)(content, request, taken)
    width = max(map(len, rows), default=0)
    request.check_size(8 * width * len(rows), "as numbers, its cells take")
    for row in rows:
        row += [None] * (width - len(row))
    for top, bottom, left, right in merged:
        is_title = top >= len(rows) or sum(cell is not None for cell in rows[top]) <= 1
        if is_title or left >= width:
            continue
        for row in rows[top:bottom]:
            row[left:right] = [rows[top][left]] * len(row[left:right])
    flat = [cell for row in rows for cell in row]
    stored = np.array([cell if type(cell) is float else np.nan for cell in flat])
    text = ["" if cell is None or type(cell) is float else spelt(cell) for cell in flat]
    cells = gather([text], request.missing, stored)
    return Cells(*cells, np.full(len(rows), width), np.arange(len(rows)) + 1)


def _choose(names: Sequence[str], filled: Sequence[str], request: Request, taken: Any) -> str:
    sheet = request.sheet
    if sheet is None:
        taken = names[taken] if is_position(taken) and str(taken) not in names else str(taken)
        filled = [name for name in filled if name != taken] or filled or names[:1]
        if len(filled) > 1:
            raise ValueError(
                f"it has the sheets {listed(filled)}. Name one with sheet=. For "
                "labels_from, save the sheet of labels in a file of its own."
            )
        sheet = filled[0]
    elif str(sheet) not in names:
        if not is_position(sheet) or not 0 <= sheet < len(names):
            raise ValueError(f"it has no sheet={sheet!r}. Its sheets are {listed(names)}.")
        sheet = names[sheet]
    request.notes.append(f"Excel, sheet {str(sheet)!r}.")
    return str(sheet)


def _xlsx(content: bytes, request: Request, taken: Any) -> tuple[Rows, list[Span]]:
    from openpyxl import load_workbook
    from openpyxl.utils import range_boundaries

    def cells(name: str, values: bool) -> Any:
        with closing(load_workbook(io.BytesIO(content), True, data_only=values)) as book:
            book[name].reset_dimensions()  # the size that a file declares can be wrong
            yield from book[name].iter_rows()

    with undamaged("workbook"), closing(load_workbook(io.BytesIO(content), True)) as book:
        # The streaming reader does not list merged cells, so they are found in the sheet's XML.
        xml = {sheet.title: sheet._get_source().read() for sheet in book.worksheets}
        shown = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
    filled = [name for name in shown if re.search(rb"<(\w+:)?(v|is|f)[ >]", xml[name])]
    name = _choose(list(xml), filled, request, taken)
    rows: Rows = []
    formulas: dict[tuple[int, int], str] = {}
    with undamaged("workbook"):
        if re.search(rb"<(\w+:)?f[ >/]", xml[name]):
            for row in cells(name, values=False):
                formulas |= {(c.row, c.column): c.coordinate for c in row if c.data_type == "f"}
        results = {}
        for row in cells(name, values=True):
            for j, cell in enumerate(row if formulas else (), start=1):
                if (at := (len(rows) + 1, j)) in formulas:
                    empty_text = cell.value is None and cell.data_type in ("s", "str")
                    results[formulas[at]] = "" if empty_text else cell.value
            rows.append([cell.value for cell in row])
            while rows[-1] and rows[-1][-1] is None:
                rows[-1].pop()
    # A program that writes a formula stores no result for it, or 0, until Excel has computed it.
    unknown = [at for at, result in results.items() if result is None]
    if unknown or (
        results and all(result == 0 and result is not False for result in results.values())
    ):
        raise ValueError(
            f"the formula in cell {(unknown or list(results))[0]} has no stored result (or all "
            "formulas give 0). Open the workbook in Excel and save it, or paste them as values."
        )
    while rows and not rows[-1]:
        rows.pop()
    ranges = re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml[name])
    bounds = (range_boundaries(area.decode()) for area in ranges)
    return rows, [(top - 1, bottom, left - 1, right) for left, top, right, bottom in bounds]


def _xls(content: bytes, request: Request, taken: Any) -> tuple[Rows, list[Span]]:
    import xlrd

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        return None if cell.value == "" else cell.value

    with undamaged("workbook"):
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, logfile=io.StringIO()
        )
    filled = [sheet.name for sheet in book.sheets() if sheet.nrows and not sheet.visibility]
    sheet = book.sheet_by_name(_choose(book.sheet_names(), filled, request, taken))
    with undamaged("workbook"):
        return [[value(cell) for cell in row] for row in sheet.get_rows()], sheet.merged_cells
