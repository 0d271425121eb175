"""Files of arrays (.npy, .npz, .mat): the matrix of samples, and a table of what is beside it."""

import io
import warnings
import zlib
from dataclasses import replace

import numpy as np
import scipy.io
import scipy.sparse as sp

from orthoclass.datasets._npz import Arrays, arrays_in, require_readable, with_one_matrix
from orthoclass.datasets._table.cells import Table, mask_missing
from orthoclass.datasets._table.features import choose_features
from orthoclass.datasets._table.ids import are_listed, as_listed, id_sets
from orthoclass.datasets._table.names import is_id, is_label, is_subject, spelling
from orthoclass.datasets._table.orient import EITHER
from orthoclass.datasets._table.request import Request, is_position, listed, spelt
from orthoclass.datasets._table.sheets import from_columns
from orthoclass.datasets._table.source import undamaged

_FIELDS = ("feature_names", "class_names", "is_test", "test_idx", "train_idx")
_ONE_HOT = "For one-hot labels, save y.argmax(axis=1)."
_MATLAB_OBJECT = (
    "a MATLAB table, string, categorical or nested array. Save numbers as a matrix and text with "
    "cellstr, or write the table with writetable."
)


def read_arrays(content: bytes, form: str, request: Request) -> Arrays:
    """Return the arrays by name. One that cannot be read is a text that says why."""
    request.notes.append("MATLAB arrays." if form == "mat" else "NumPy arrays.")
    if form != "mat":
        arrays = arrays_in(io.BytesIO(content))
        if "data" in arrays and (shape := np.asarray(arrays.get("shape"))).dtype.kind in "iu":
            request.check_size(8 * int(shape.ravel()[:1].sum()), "its sparse matrix takes")
        return with_one_matrix(arrays)
    # Each compressed variable begins with its own length, so the size is known before unpacking.
    size, at = 0, 128 if content.startswith(b"MATLAB") else len(content)
    integer = "<u4" if content[126:128] == b"IM" else ">u4"
    with undamaged("MATLAB file"):
        while at + 8 <= len(content):
            kind, length = np.frombuffer(content, integer, 2, at).tolist()
            start = content[at + 8 : at + 8 + min(length, 4096)]
            tag = zlib.decompressobj().decompress(start, 8) if kind == 15 else content[at : at + 8]
            size, at = size + int(np.frombuffer(tag, integer)[1]), at + 8 + length
    request.check_size(size, "it unpacks to")
    with undamaged("MATLAB file"), warnings.catch_warnings(action="ignore"):
        found = scipy.io.loadmat(io.BytesIO(content))
    variables = [(name, value) for name, value in found.items() if not name.startswith("__")]
    arrays = {}
    for name, value in variables:
        if sp.issparse(value):
            request.check_size(8 * value.shape[1], "its sparse matrix takes")
            with undamaged("sparse matrix"):
                value.tocsc().check_format(full_check=True)
        if sp.issparse(value) or _is_plain(value):
            arrays[name] = value
        elif type(value) is np.ndarray and value.dtype.names and value.size == 1:  # a struct
            for key in value.dtype.names:
                alone = is_label(key) and key not in dict(variables)
                variables.append((key if alone else f"{name}.{key}", value[key].item()))
        elif type(value) is np.ndarray and all(_is_plain(c) and c.size <= 1 for c in value.flat):
            items = [cell.item() if cell.size else np.nan for cell in value.flat]  # a cell array
            arrays[name] = request.array(items).reshape(value.shape)
        else:
            arrays[name] = _MATLAB_OBJECT
    return arrays


def _is_plain(value: object) -> bool:
    return type(value) is np.ndarray and value.dtype.kind not in "OV"


def _lists(arrays: Arrays) -> Arrays:
    """Return the arrays that are one list of values."""
    dense = {name: v for name, v in arrays.items() if isinstance(v, np.ndarray) and v.ndim}
    return {name: v.ravel() for name, v in dense.items() if v.size == max(v.shape) > 0}


def as_table(arrays: Arrays, request: Request) -> Table:
    """Make a table of an array of records, or of the lists that are as long as the labels."""
    lists = _lists(arrays)
    label = spelling(str(request.label), arrays)
    labels = [name for name in arrays if name == label or is_label(name)]
    require_readable(arrays, [n for n in arrays if n in labels or not lists or is_id(n)])
    if not lists:
        raise ValueError(f"it has no list of labels. {_ONE_HOT}")
    first = next(lists[name] for name in [*labels, *lists] if name in lists)
    columns = {name: first[name] for name in first.dtype.names or ()} or lists
    return from_columns([c for c in columns.items() if len(c[1]) == len(first)], request)


def split_arrays(arrays: Arrays, second: Table | None, request: Request) -> tuple[Arrays, Table]:
    """Return X with what describes it, and a table of the lists with an entry for each sample."""
    for role in ("label", "groups", "id_column"):
        if isinstance(key := getattr(request, role), str):
            setattr(request, role, spelling(key, arrays))
    seeks_labels = second is None and request.label is None and request.features is None
    given = [request.label, request.groups, request.id_column, "groups", "was_fitted"]
    named = [key for key in arrays if key in given or (seeks_labels and is_label(key))]
    seeks_ids = request.id_column is None and bool(id_sets(second))
    seeks_groups = request.groups is None and request.label is not False and not request.features
    sought = [key for key in arrays if seeks_ids or (seeks_groups and is_subject(key))]
    require_readable(arrays, ["X", "None" * seeks_labels, request.sheet, *named, *sought])
    name = _samples_name(arrays, request)
    X, lists = arrays.pop(name), _lists(arrays)
    fields = {key: lists.pop(key) for key in _FIELDS if key in lists}
    if matrices := [key for key in named if key not in lists]:
        raise ValueError(f"{matrices[0]!r} is no list. {_ONE_HOT}")
    repeating = (key for key, values in lists.items() if len({*values}) < len(values))
    lengths = [len(lists[key]) for key in named or filter(is_id, lists)]
    texts = (values.tolist() for values in lists.values() if values.dtype.kind == "U")
    ids = id_sets(second)
    lengths += [len(words) for words in texts if are_listed(as_listed(words, ids), ids)]
    lengths += [len(second.at)] if second else [len(lists[key]) for key in repeating]
    turn = X.ndim == 2 and request.samples == "columns"
    if X.ndim == 2 and request.samples == "auto" and lengths[:1] == [X.shape[1]]:
        turn = X.shape[0] != X.shape[1]
        if not turn and "MATLAB arrays." in request.notes:
            raise ValueError(f"{name} is square, so the labels fit either way. {EITHER}")
    request.notes.append(f"Samples are the {'columns' if turn else 'rows'} of the array {name!r}.")
    X = X.T if turn else X
    widened = X.ndim == 2 and X.dtype.kind != "f"  # to float64; images keep their type
    request.check_size(8 * max(X.shape[0], X.size * widened))
    X, m = sp.csr_array(X) if sp.issparse(X) else X, X.shape[0]
    if odd := [key for key in named if len(lists[key]) != m]:
        raise ValueError(f"it has {m} samples but {len(lists[odd[0]])} labels in {odd[0]!r}.")
    if request.missing and X.dtype.kind in "iuf":
        X = X.astype(X.dtype if X.dtype.kind == "f" else np.float64)
        mask_missing(X.data if sp.issparse(X) else X, request)
    lists = {key: values for key, values in lists.items() if len(values) == m}
    request.left_out |= dict.fromkeys(sorted({*arrays} - {*fields}), "another array in the file")
    fields = _select(fields | {"X": X}, lists, request)
    table = from_columns([*lists.items()], request, "array")
    return fields, replace(table, at=table.at.reshape(m, len(lists)))


def _select(fields: Arrays, lists: Arrays, request: Request) -> Arrays:
    """Choose the columns of X, and move one of labels to the lists. Unnamed, they are 0, 1..."""
    X, asked = fields["X"], request.features or request.ignore or is_position(request.label)
    if not asked and "feature_names" not in fields:
        return fields
    request.check_size(8 * min(20, X.shape[0]) * X.shape[-1])
    names = dict(enumerate(map(spelt, fields.get("feature_names", range(X.shape[-1])))))
    if X.ndim != 2 or len(names) != X.shape[1]:
        if request.features:
            raise ValueError("features are chosen by name, so X needs one name for each column.")
        return fields
    j = None if request.labels_from else request.label
    if is_position(j) and -len(names) <= j < len(names):
        request.label = names.pop(j % len(names))
        lists[request.label] = np.ravel(X[:, [j]].toarray() if sp.issparse(X) else X[:, j])
    ignored = {*map(spelt, request.ignore)} & {*names.values()}
    request.ignore = [key for key in request.ignore if spelt(key) not in ignored]
    request.left_out |= dict.fromkeys(sorted(ignored), "named in ignore")
    top = X[:20].toarray() if sp.issparse(X) else X[:20]
    names = {j: name for j, name in names.items() if name not in ignored}
    chosen, kept = choose_features(names, top, request)
    fields["X"] = X if chosen == [*range(X.shape[1])] else X[:, chosen]
    return fields | {"feature_names": np.array(kept)} if "feature_names" in fields else fields


def _samples_name(arrays: Arrays, request: Request) -> str:
    if request.sheet is not None:
        if request.sheet not in arrays:
            raise ValueError(f"it has no array {request.sheet!r}. Its arrays are {listed(arrays)}.")
        return str(request.sheet)
    found = [k for k, v in arrays.items() if np.ndim(v) >= 2 and v.dtype.kind in "biufc"]
    found = [k for k in found if k not in _lists(arrays) or k in ("X", "x")] or found
    found = [k for k in found if k in ("X", "x", "fea")] or found
    if len(found) > 1:
        raise ValueError(f"the samples could be {listed(found)}. Choose one: sheet={found[0]!r}.")
    if not found:
        require_readable(arrays, arrays)
        held = ", ".join(f"{k} ({v.dtype}, shape {v.shape})" for k, v in arrays.items())
        raise ValueError(f"it holds {held or 'no arrays'}, but samples are a matrix of numbers.")
    return found[0]
