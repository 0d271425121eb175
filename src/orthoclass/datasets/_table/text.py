"""From the bytes of a text file to its cells: the encoding and the separator."""

import codecs
import csv
import io
import re
from collections import Counter

from orthoclass.datasets._table.cells import NUMBER, Cells, gather
from orthoclass.datasets._table.request import Request
from orthoclass.datasets._table.source import SAVE_AS
from orthoclass.datasets._table.split import rows_of, split

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# What other alphabets, and UTF-8 with a stray byte, look like when read as Western European.
_GARBLED = re.compile(
    r"[^\x00-\x7f]{4}|[ÂÃ][\xa0-\xbf]|[³¹¥¼¾ŽŸ‡ˆ‰ƒ†\ufffd][a-z]|[a-z][£¿¯Ž]|\ufffd"
)


def read_text(content: bytes, request: Request) -> Cells:
    encoding = request.encoding or _encoding(content)
    try:
        lines = list(io.TextIOWrapper(io.BytesIO(content), encoding, newline=None))
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"it is not {encoding} text ({error}). Give its encoding=.") from None
    if any("\0" in line for line in lines):
        raise ValueError(f"it is not text in {encoding}. Give its encoding=, if any. {SAVE_AS}")
    if not any(line.strip("\ufeff \t\n") for line in lines):
        raise ValueError("it is empty.")
    lines[0] = lines[0].lstrip("\ufeff")
    lines[-1] = lines[-1].rstrip("\x1a")
    sep = request.sep
    if declared := re.match(r'"?sep=(.)"?[,;\t]*$', lines[0], re.I):  # a line for Excel
        sep, lines[0] = sep or declared[1], "\n"
    sep = sep or _separator(lines)
    if 8 * len(content) > request.max_bytes:
        count = sum(len(line.split()) if sep == " " else line.count(sep) + 1 for line in lines)
        request.check_size(8 * count, "as numbers, its cells take")
    open_ended = not lines[-1].endswith("\n")
    shown = {"\t": "tabs", " ": "spaces"}.get(sep, repr(sep))
    request.notes.append(f"Text in {encoding}, separated by {shown}.")
    blocks, widths, starts = split(lines, sep)
    del lines
    cells = gather(blocks, request.missing)
    return Cells(*cells, widths, starts, "line", sep, open_ended)


def _encoding(content: bytes) -> str:
    for mark, name in _MARKS.items():
        if content.startswith(mark):
            return name
    start = content[:1000]
    for name, high, low in (("utf-16-le", 1, 0), ("utf-16-be", 0, 1)):
        if start[high::2].count(0) > len(start) / 4 > 10 * start[low::2].count(0):
            return name
    try:
        content.decode()
    except UnicodeDecodeError:
        if b"\0" in content:
            raise ValueError(f"it is not text, or any other known format. {SAVE_AS}") from None
    else:
        return "utf-8"
    # A few names among numbers are too little to tell code pages apart, so a guess is only offered.
    words = b" ".join(
        dict.fromkeys(re.findall(rb"[A-Za-z]{0,20}[\x80-\xff][A-z\x80-\xff]*", content))
    )
    if not _GARBLED.search(words.decode("cp1252", "replace")):
        return "cp1252"
    from charset_normalizer import from_bytes

    guess = from_bytes(words).best()
    raise ValueError(
        "it is neither UTF-8 nor Western European text. Save it as UTF-8, or give its encoding, "
        f"which may be encoding={guess.encoding if guess else 'cp1250'!r}."
    )


def _separator(lines: list[str]) -> str:
    """Choose the mark that cuts most lines into equally many cells, and most cells to numbers."""
    filled = [line for line in lines if line.strip()]
    filled = [line for line in filled if not line.startswith(("#", "!"))] or filled
    count = max(3, min(100, 200_000 // len(filled[len(filled) // 2]))) if filled else 0
    sample = filled[:: max(1, len(filled) // count)] if count else []
    scores, typical = {}, {}
    for sep in "\t;|, ":
        try:
            rows = [row for line in sample for row in rows_of([line], sep)]
        except csv.Error:
            continue
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width = max(widths, key=lambda n: (widths[n], n), default=0)
        under_titles = (
            widths[width] > 1 and len(rows[-1]) == width and any(map(_is_number, rows[-1]))
        )
        if 2 * widths.total() < max(len(rows), 1) and not under_titles:
            continue
        typical[sep] = [row for row in rows if len(row) == width]
        cells = [cell for row in typical[sep] for cell in row[:200]]
        scores[sep] = widths[width] / len(rows) * (0.1 + sum(map(_is_number, cells)) / len(cells))
    spaced = typical.pop(" ", [])
    scores.pop(" ", None)
    best = max(scores, key=lambda sep: scores[sep], default=None)
    if best == "," and spaced:  # perhaps every comma is a decimal comma
        with_comma = [cell for row in spaced for cell in row[:200] if "," in cell]
        if all(map(_is_number, with_comma)) and sum(map(_is_number, spaced[-1])) > 1:
            return " "
    if best is None and spaced:  # perhaps it is one column, of labels such as "type 1"
        ids = len({row[0] for row in spaced}) == len(spaced) > len(sample) / 2
        if ids or _is_number(spaced[-1][0]) or sum(map(_is_number, spaced[-1])) > 1:
            return " "
    return best or "\t"


def _is_number(cell: str) -> bool:
    return not cell.strip().endswith(",") and bool(re.match(NUMBER, cell.strip().replace(",", ".")))
