"""From columns that have names and types, as in Parquet, to a table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthoclass.datasets._table.cells import Cells, Table, gather
from orthoclass.datasets._table.request import Request, spelt
from orthoclass.datasets._table.source import undamaged


def read_parquet(content: bytes, request: Request) -> Table:
    import pyarrow.parquet as pq

    with undamaged("Parquet file"):
        file = pq.ParquetFile(pa.BufferReader(content))
        groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
        chunks = (group.column(j) for group in groups for j in range(group.num_columns))
        size = sum(max(8 * c.num_values, c.total_uncompressed_size) for c in chunks)
    request.check_size(size, "it unpacks to")
    with undamaged("Parquet file"):
        data = file.read()
    columns = list(zip(data.column_names, data.columns, strict=True))
    index = []
    for level in (data.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(level, str):
            index.append(columns.pop([name for name, _ in columns].index(level)))
        elif level["name"] is not None or (level["start"], level["step"]) != (0, 1):
            values = np.arange(level["start"], level["stop"], level["step"])  # it is not stored
            index += [(level["name"] or "index", values)] if len(values) == len(data) else []
    request.notes.append("Parquet.")
    table = from_columns([*index, *columns], request)
    table.marks.update(dict.fromkeys(table.names[: len(index)], "index"))
    return table


def from_columns(columns: Sequence[tuple[Any, Any]], request: Request) -> Table:
    """Make a table of Arrow or NumPy columns. A column of vectors gives one for each entry."""
    columns = [part for name, values in columns for part in _flat(spelt(name), values)]
    if not columns or not len(columns[0][1]):
        raise ValueError("it is empty.")
    names, m, d = [name for name, _ in columns], len(columns[0][1]), len(columns)
    stored = np.full((m + 1, d), np.nan)
    at = np.zeros((m + 1, d), np.int64)  # into the texts, of which the first is empty
    at[0], size = np.arange(d) + 1, d + 1
    texts = [pa.array(["", *names], pa.large_string())]
    for j, (_, values) in enumerate(columns):
        if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
            stored[1:, j] = values.cast(pa.float64()).to_numpy(zero_copy_only=False)
            continue
        if not pa.types.is_integer(values.type):
            values = pa.array([None if v is None else spelt(v) for v in values.to_pylist()])
        texts.append(values.cast(pa.large_string()).fill_null(""))
        at[1:, j], size = size + np.arange(m), size + m
    text = pa.concat_arrays(texts).take(at.ravel())
    cells = Cells(
        *gather([text], request.missing, stored.ravel()), np.full(m + 1, d), np.arange(m + 1)
    )
    at = np.arange(at.size).reshape(at.shape)
    return Table(cells, at[1:], names, at[0])


def _flat(name: str, values: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(values, np.ndarray):
        dates = values.dtype.kind == "M"  # as a list, those in nanoseconds would be integers
        values = pa.array((values.astype(str) if dates else values).tolist())
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    item = getattr(values.type, "value_type", pa.null())
    if not (pa.types.is_floating(item) or pa.types.is_integer(item)):
        yield name, values
        return
    lengths = pc.list_value_length(values).unique().to_pylist()
    if len(lengths) != 1 or not lengths[0]:
        yield name, values
        return
    entries = values.flatten().to_numpy(zero_copy_only=False).reshape(len(values), -1)
    yield from ((f"{name}_{k}", pa.array(column)) for k, column in enumerate(entries.T))
