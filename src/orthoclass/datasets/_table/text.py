"""From the bytes of a text file to its table: the encoding, the separator, and declared layouts."""

import csv
import re
import unicodedata
from collections import Counter
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bs4.dammit import UnicodeDammit

from orthoclass.datasets._table.cells import Cells, Table
from orthoclass.datasets._table.layout import find_table
from orthoclass.datasets._table.names import NUMBER
from orthoclass.datasets._table.request import Request
from orthoclass.datasets._table.sheets import from_columns
from orthoclass.datasets._table.source import SAVE_AS, undamaged

_SEP, _BREAK, _QUOTE = "\x0e\x0f\x10"  # no text has these, so they can stand in inside quotes
_NO_TEXT = "\0", _SEP, _BREAK, _QUOTE


def decode(content: bytes, request: Request, of_labels: bool) -> str:
    """Beside a first file in the user's own encoding, the file of labels may be in Unicode."""
    own = [request.encoding.lower()] if request.encoding else []
    known, tried = ([], ["utf-8", *(own or ["cp1252"])]) if of_labels or not own else (own, [])
    found = UnicodeDammit(content, known_definite_encodings=known, user_encodings=tried)
    text, encoding = found.unicode_markup or "", found.original_encoding
    guessed = encoding not in (*known, *tried, found.detector.sniffed_encoding)
    garbled = found.contains_replacement_characters or any(map(text.__contains__, _NO_TEXT))
    if text and (guessed or garbled):
        what = f"not {own[0]} text" if own else "not text, or neither UTF-8 nor Western European"
        raise ValueError(
            f"it is {what}. Give its encoding, such as encoding='cp1251' or encoding='utf-16-le'. "
            + SAVE_AS
        )
    request.notes.append(f"Text in {encoding}.")
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    return unicodedata.normalize("NFC", text).strip("\ufeff\x1a")


def read_text(text: str, request: Request, of_labels: bool = False) -> Table:
    """Read a file by the layout that it declares, if it does."""
    if re.match(r'\s*"?!S(eries|ample)_|\s*"?!series_matrix_table_begin', text):
        return _series_matrix(text, request, of_labels)
    if re.match(r"#1\.[23][\s,;]+\d+[\s,;]+\d", text):
        return _gct(text, request)
    if declared := re.match(r"\s*(\d+)[ \t]+(\d+)[ \t]+1\s*\n#(.*)\n([^#]*)$", text):
        return _cls(declared, request)
    cells = split(text, request)
    if of_labels and (cells.count_by_row(1) > 0).sum() == 1:  # all labels in one line
        return Table(cells, np.flatnonzero(cells.kind)[:, None], ["0"])
    return find_table(cells, request)


def split(text: str, request: Request) -> Cells:
    """Cut text into cells. Arrow's CSV reader is slower, and needs lines of equal length."""
    sep = request.sep
    request.check_size(8 * text.count("\n"))
    if declared := re.match(r'"?sep=(.)"?[,;\t]*(?=\n)', text, re.I):  # a line for Excel
        sep, text = sep or declared[1], text[declared.end() :]
    sep, open_ended = sep or _separator(text), not text.endswith("\n")
    shown = {"\t": "tabs", " ": "spaces"}.get(sep, repr(sep))
    request.notes.append(f"Cells are separated by {shown}.")
    text = _hide_quoted(text, sep) if '"' in text else text
    if sep == " ":  # those at the ends of a line do not separate, and "# a b" has two cells
        spaced = (re.sub(r"^\s*#\s*", "#", line).encode() for line in text.split("\n"))
        text = b"\n".join(b" ".join(line.split()) for line in spaced).decode()
    request.check_size(8 * text.count(sep))
    lines = (text + "\n" * open_ended).split("\n")  # the last is empty, as `Cells` wants it
    rows = pc.split_pattern(pa.array(lines, pa.large_string()), sep)
    words, widths = rows.flatten(), np.diff(rows.offsets)[:-1]
    breaks = np.cumsum([0, *(line.count(_BREAK) for line in lines[:-2])]) if _BREAK in text else 0
    del lines, rows
    for code, hidden in ((_SEP, sep), (_BREAK, "\n")):
        words = pc.replace_substring(words, code, hidden) if code in text else words
    if not text.isascii() or any(space in text for space in {" ", "\t", _SEP, _BREAK} - {sep}):
        words = pc.utf8_trim_whitespace(words)
    cells = Cells(words, widths, request.missing)
    cells.lines += breaks
    cells.unit, cells.sep, cells.open_ended = "line", sep, open_ended
    cells.assumed_encoding = request.encoding is None and "Text in cp1252." in request.notes
    return cells


def _hide_quoted(text: str, sep: str) -> str:
    """Take the quotes off cells, and hide the separators and line breaks inside them."""
    mark = r" \t" if sep == " " else re.escape(sep)
    opening = rf'"(?:(?<![^{mark}\n]")|(?<=[{mark}\n ] "))'
    pieces = re.split(rf'{opening}((?:[^"]++|"")*+)"(?= *(?:[{mark}\n]|$))', text)
    inside = "\0".join(pieces[1::2]).replace('""', '"')
    # Two stray quotes would swallow the rows between them.
    swallowed = re.search(rf"\n[^\n\0]*([{mark}]-?\d[\d.]*){{2}}[{mark}]", inside)
    for hidden, code in ((" \t" if sep == " " else sep, _SEP), ("\n", _BREAK), ('"', _QUOTE)):
        inside = inside.translate(dict.fromkeys(map(ord, hidden), code))
    pieces[1::2] = inside.split("\0") if len(pieces) > 1 else []
    text = (_SEP if sep == " " else "").join(pieces)  # between spaces, "" must stay a cell
    stray = re.search(rf'{opening}[^"\n]*$', text, re.M)
    if stray or swallowed:
        before = text[: stray.start() if stray else text.index(_BREAK)]
        line = 1 + before.count("\n") + before.count(_BREAK)
        raise ValueError(
            f"a quote in line {line} is not closed there: the file may be cut short. Close the "
            'quote, or write a quote inside quotes twice ("").'
        )
    return text.replace(_QUOTE, '"')


def _separator(text: str) -> str:
    """Choose the mark that cuts most lines into equally many cells, and most cells to numbers."""
    lines = [line for line in text.split("\n", 1000)[:1000] if line.strip()]
    lines = [line for line in lines if not line.startswith(("#", "!"))] or lines or [""]
    sample = [line[: 10**4] for line in lines[:: 1 + len(lines) // 50]]
    scores, typical = {}, {}
    for sep in "\t;|, ":
        cut = (" ".join(line.split()) if sep == " " else line for line in sample)
        rows = [next(csv.reader([s], delimiter=sep, skipinitialspace=True)) for s in cut]
        rows = [row[:200] for row in rows]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width = max(widths, key=lambda n: (widths[n], n), default=0)
        under_titles = widths[width] > 1 and len(rows[-1]) == width and _numbers(rows[-1])
        if 2 * widths.total() >= len(rows) or under_titles:
            typical[sep] = [row for row in rows if len(row) == width]
            cells = [cell for row in typical[sep] for cell in row]
            scores[sep] = widths[width] * (0.1 + _numbers(cells) / len(cells))
    spaced = typical.pop(" ", [])
    best = max(typical, key=scores.__getitem__, default=None)
    if best == "," and spaced:  # perhaps every comma is a decimal comma
        with_comma = [cell for row in spaced for cell in row if "," in cell]
        return " " if _numbers(with_comma) == len(with_comma) and _numbers(spaced[-1]) > 1 else ","
    if best is None and spaced:  # perhaps it is one column, of labels such as "type 1"
        ids = len({row[0] for row in spaced}) == len(spaced) > len(sample) / 2
        return " " if ids or _numbers(spaced[-1][:1]) or _numbers(spaced[-1]) > 1 else "\t"
    return best or "\t"


def _numbers(cells: list[str]) -> int:
    return sum(bool(re.match(NUMBER, re.sub(r",(?=\d)", ".", cell.strip()))) for cell in cells)


def _series_matrix(text: str, request: Request, of_labels: bool) -> Table:
    """Read GEO's table, and put what its "!Sample_" lines say in further rows below it."""
    pieces = re.split(r'\n"?!series_matrix_table_(?:begin|end).*', "\n" + text)
    if len(pieces) != 3:
        raise ValueError("it is a GEO series matrix without one whole table: it may be cut short.")
    if not of_labels and "\n" not in pieces[1].strip():
        raise ValueError(
            "it is a GEO series matrix whose table has no values, as is usual for sequencing data. "
            "Read the series' supplementary file of counts, with this file as its labels_from."
        )
    request.notes.append("A GEO series matrix.")
    request.sep = sep = _separator(pieces[1])
    about: dict[str, list[str]] = {}
    # A quoted cell may hold line breaks, so a line goes on up to the next one's name.
    records = re.split(r'\n(?="?![A-Za-z]+_)', re.sub(r"\n[\t,; ]*(?=\n|$)", "", pieces[0]))
    records = [r.replace("\n", " ") for r in records if r.lstrip('"').startswith("!Sample_")]
    with undamaged("GEO series matrix"):
        lines = [next(csv.reader([record], delimiter=sep)) for record in records]
    width = max(map(len, lines), default=1) - 1
    for name, *words in lines:
        for i, word in enumerate(words):  # a line of "tag: value" may hold several tags
            tag, colon, value = word.partition(": ")
            tag, value = (tag, value) if colon and "_characteristics" in name else (name, word)
            names = (tag if n == 1 else f"{tag} ({n})" for n in count(1))
            unused = next(key for key in names if key not in about or not about[key][i])
            about.setdefault(unused, [""] * width)[i] = value
    rows = ([word.replace('"', '""') for word in (tag, *words)] for tag, words in about.items())
    below = "".join('\n"' + f'"{sep}"'.join(row) + '"' for row in rows)
    cells = split("\n" * pieces[0].count("\n") + pieces[1] + below, request)
    return _declared(cells, 0, 1, dict.fromkeys(about, "meta"))


def _gct(text: str, request: Request) -> Table:
    """Line 2 counts the features and the samples, and in version 1.3 what describes each."""
    sizes = [*map(int, re.findall(r"\d+", text.split("\n", 2)[1]))]
    d, m, columns, rows = sizes if len(sizes) == 4 else (*sizes[:2], 1, 0)
    request.notes.append("A GCT file.")
    table = _declared(split(text, request), 2, 1 + columns, {})
    if table.at.shape != (rows + d, 1 + columns + m):
        raise ValueError(
            f"line 2 declares {d} features and {m} samples, but it has {len(table.at) - rows} and "
            f"{len(table.names) - 1 - columns}. Get the whole file, or correct that line."
        )
    table.marks.update(dict.fromkeys(table.column(0)[:rows], "meta"))
    return table


def _declared(cells: Cells, skip: int, first_sample: int, marks: dict[str, str]) -> Table:
    """Take every row as it stands, under a header that follows ``skip`` rows."""
    rows = np.flatnonzero(cells.count_by_row(1))[skip:]
    if not len(rows):
        raise ValueError("it has no table: it may be cut short.")
    width = np.flatnonzero(cells.kind[cells.grid(rows[0], cells.widths[rows[0]])])[-1] + 1
    at = cells.grid(rows, width)
    lost = cells.count_by_row(1)[rows] > (cells.kind[at] > 0).sum(1)
    if len(odd := rows[lost | (cells.widths[rows] < width)]):
        raise ValueError(f"line {cells.lines[odd[0]]} does not have the header's {width} cells.")
    return Table(cells, at[1:], cells.words(at[0]), at[0], marks, first_sample=first_sample)


def _cls(declared: re.Match[str], request: Request) -> Table:
    """GenePattern takes a label 0 for the first class, and GSEA the label that comes first."""
    m, k = int(declared[1]), int(declared[2])
    names, codes = declared[3].split(), declared[4].split()
    order = [*dict.fromkeys(codes)]
    if len(codes) != m or not len(order) <= len(names) == k:
        raise ValueError(f"it is a CLS file, but lacks the {m} labels and {k} classes of line 1.")
    keys = {"by number": [*map(str, range(len(names)))], "by first use": order}
    keys = {"by name": names} if {*order} <= {*names} else keys
    readings = {
        tuple(names[key.index(code)] for code in codes): f"classes {way}"
        for way, key in keys.items()
        if {*order} <= {*key}
    }
    return from_columns([(way, np.array(labels)) for labels, way in readings.items()], request)
