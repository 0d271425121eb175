"""From the bytes of an .npy, .npz or .mat file to its arrays by name. Nothing is unpickled."""

import io
import warnings
import zlib
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp

from orthoclass.datasets._npz import Arrays
from orthoclass.datasets._table.request import Request
from orthoclass.datasets._table.source import undamaged

_SPARSE_INDEX = {"indptr", "row", "coords", "offsets"}  # each of SciPy's formats saves one


def read_arrays(content: bytes, form: str, request: Request) -> tuple[Arrays, dict[str, str]]:
    """Return the arrays, and for each one that cannot be read, why and what to do."""
    request.notes.append("MATLAB arrays." if form == "mat" else "NumPy arrays.")
    return _matlab(content, request) if form == "mat" else _numpy(content, form, request)


def _numpy(content: bytes, form: str, request: Request) -> tuple[Arrays, dict[str, str]]:
    arrays, refused = {}, {}
    with undamaged("NumPy file"):
        archive = np.load(io.BytesIO(content), allow_pickle=False) if form == "npz" else None
        for name in ["array"] if archive is None else archive.files:
            try:
                value = np.load(io.BytesIO(content)) if archive is None else archive[name]
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                refused[name] = (
                    "Python objects, which could run code if they were loaded. Save text as "
                    "numpy.asarray(values, dtype=str), numbers with dtype=float, and a sparse "
                    "matrix with scipy.sparse.save_npz."
                )
            else:
                arrays[name] = np.asarray(value)
    if arrays.keys() >= {"data", "shape"} and arrays.keys() & _SPARSE_INDEX:
        request.check_size(8 * int(arrays["shape"].max()), "its sparse matrix takes")
        with undamaged("sparse matrix"):
            if "format" in arrays:
                X = sp.load_npz(io.BytesIO(content))
            else:
                parts = arrays["data"], arrays["indices"], arrays["indptr"]
                X = sp.csr_array(parts, shape=tuple(arrays["shape"]))
            arrays["X"] = _csr(X)
        for part in (*_SPARSE_INDEX, "data", "shape", "indices", "col", "format", "_is_array"):
            arrays.pop(part, None)
    return arrays, refused


def _csr(X: Any) -> Any:
    if X.format in ("csr", "csc"):
        X.check_format(full_check=True)
    return sp.csr_array(X)


def _matlab(content: bytes, request: Request) -> tuple[Arrays, dict[str, str]]:
    if content.startswith(b"MATLAB 7.3"):
        raise ValueError(
            "it is in MATLAB's format 7.3, which is HDF5. In MATLAB, save it again with "
            "save('data.mat', 'X', 'y', '-v7')."
        )
    with undamaged("MATLAB file"):
        size = _unpacked_size(content, request.max_bytes)
    request.check_size(size, "it unpacks to")
    with undamaged("MATLAB file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of MATLAB's objects, which are refused below
        variables = list(scipy.io.loadmat(io.BytesIO(content)).items())
    arrays, refused = {}, {}
    for name, value in variables:
        if name.startswith("__"):
            continue
        if sp.issparse(value):
            request.check_size(8 * max(value.shape), "its sparse matrix takes")
            with undamaged("sparse matrix"):
                arrays[name] = _csr(value)
        elif type(value) is np.ndarray and value.dtype.names and value.size == 1:  # a struct
            variables += [(f"{name}.{key}", value[key].item()) for key in value.dtype.names]
        elif type(value) is np.ndarray and value.dtype.kind not in "OV":
            arrays[name] = value
        elif type(value) is np.ndarray and all(map(_is_scalar, value.flat)):  # a cell array
            items = [cell.item() if cell.size else np.nan for cell in value.flat]
            arrays[name] = np.array(items).reshape(value.shape)
        else:
            refused[name] = (
                "a MATLAB table, string, categorical or nested array. Save numbers as a matrix "
                "and text with cellstr, or write the table with writetable."
            )
    return arrays, refused


def _is_scalar(cell: Any) -> bool:
    return type(cell) is np.ndarray and cell.size <= 1 and cell.dtype.kind not in "OV"


def _unpacked_size(content: bytes, limit: float) -> int:
    """Add up the variables. Each compressed one begins with its own length."""
    order: Any = "little" if content[126:128] == b"IM" else "big"
    size, at = 0, 128 if content.startswith(b"MATLAB") else len(content)
    while at + 8 <= len(content) and size <= limit:
        kind, length = (int.from_bytes(content[i : i + 4], order) for i in (at, at + 4))
        tag = content[at : at + 8]
        if kind == 15:
            tag = zlib.decompressobj().decompress(content[at + 8 : at + 8 + min(length, 4096)], 8)
        size, at = size + int.from_bytes(tag[4:], order), at + 8 + length
    return size
