"""From one file, or two, to a `Dataset`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from orthoclass.datasets._dataset import Dataset
from orthoclass.datasets._groups import find_groups
from orthoclass.datasets._npz import Arrays, check_class_names, from_arrays, reading
from orthoclass.datasets._table.arrays import as_table, read_arrays, split_arrays
from orthoclass.datasets._table.cells import Table
from orthoclass.datasets._table.columns import Columns
from orthoclass.datasets._table.labels import classes, match
from orthoclass.datasets._table.layout import find_table
from orthoclass.datasets._table.orient import turned, with_samples_in_rows
from orthoclass.datasets._table.request import Request
from orthoclass.datasets._table.sheets import read_excel, read_parquet
from orthoclass.datasets._table.source import local_file, open_file
from orthoclass.datasets._table.text import decode, read_text


def assemble(path: Path, request: Request) -> Dataset:
    """Read as far as the files allow, and then ask every open question at once."""
    try:
        data = _read(path, request)
    except ValueError as error:
        if not request.questions:
            raise
        request.ask(str(error).removeprefix(f"Cannot read {path}: "))
    if questions := request.questions:
        each = (f"\n{n}. {text[0].upper()}{text[1:]}" for n, text in enumerate(questions, 1))
        several = "several questions are open. Answers to one argument go in one list or dict."
        with reading(path):
            raise ValueError(several + "".join(each) if questions[1:] else questions[0])
    return data


def _read(path: Path, request: Request) -> Dataset:
    with reading(second_path := local_file(request.labels_from or path)):
        taken = request.sheet if second_path.samefile(path) else None
        second = _labels_file(second_path, request, taken) if request.labels_from else None
    with reading(path):
        arrays, table = _samples_file(path, second, request)
        columns = Columns(table, second, request)
        arrays = (arrays or columns.read_features()) | columns.read_rows()
        if columns.label is None or request.relabel:
            arrays.pop("class_names", None)
        data, about = from_arrays(arrays | {"y": np.zeros(columns.m)}, path.name), columns.about()
    with reading(second_path):
        y, kept, label = None, np.arange(columns.m), columns.label
        if second:
            rows, label = match(second, columns, request)
            empty = np.full(len(second.names), len(second.cells.kind) - 1)
            table = replace(second, at=np.vstack([second.at, empty])[rows])
            about = {n: table.column(j) for j, n in enumerate(table.names) if j != label} | about
            in_second = columns.groups is None and request.groups is not None
            if in_second and request.groups is not False:
                request.roles["groups"] = table.names[table.one("groups", request.groups)]
        if label is not None:
            y, kept = classes(table, label, columns.where, request)
        if len(kept) < columns.m:
            about = {name: [words[i] for i in kept] for name, words in about.items()}
            by_row = {k: getattr(data, k) for k in ("X", "sample_names", "is_test", "was_fitted")}
            data = replace(data, **{key: v[kept] for key, v in by_row.items() if v is not None})
        if columns.table.noun == "array" and "groups" in about:
            request.roles.setdefault("groups", "groups")
        features = {columns.names[j] for j in columns.free}
        groups = find_groups(about, y, request, lambda i: columns.where(kept[i]), features)
        check_class_names(y, data.class_names)
    for role in ("groups", "id_column") if second else request.roles:
        request.left_out.pop(request.roles.get(role, ""), None)
    options = {"missing": request.missing, "decimal": request.decimal}
    return replace(
        data,
        y=y,
        groups=groups,
        left_out=request.left_out,
        notes=tuple(request.notes),
        roles=request.roles,
        cell_options={key: value for key, value in options.items() if value},
        feature_notes=arrays.get("feature_notes", {}),
    )


def _samples_file(path: Path, second: Table | None, request: Request) -> tuple[Arrays, Table]:
    """Return X and its like if the file holds arrays, and a table with a row for each sample."""
    content = _open(path, request, of_labels=False)
    if isinstance(content, dict):
        if not np.asarray(content.get("X")).dtype.names:
            return split_arrays(content, second, request)
        content = as_table(content, request)
    return {}, with_samples_in_rows(content, second, request)


def _labels_file(path: Path, first: Request, taken: object) -> Table:
    """The second file has its own separator, header and sheet; only the encoding may be shared."""
    request = Request(first.label, groups=first.groups, encoding=first.encoding)
    request.max_bytes = first.max_bytes
    content = _open(path, request, of_labels=True, taken=taken)
    table = as_table(content, request) if isinstance(content, dict) else content
    return turned(table, None, request) if table.first_sample else table


def _open(path: Path, request: Request, of_labels: bool, taken: object = None) -> Table | Arrays:
    content, form = open_file(path, request)
    if form == "text":
        text, content = decode(content, request, of_labels), b""  # this frees the bytes
        return read_text(text, request, of_labels)
    if form in ("xlsx", "xls"):
        return find_table(read_excel(content, form, request, taken), request)
    if form == "parquet":
        return read_parquet(content, request)
    return read_arrays(content, form, request)
