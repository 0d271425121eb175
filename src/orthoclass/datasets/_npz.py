"""The ``.npz`` layouts: from a file to arrays, from arrays to a checked `Dataset`, and back."""

import io
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray

from orthoclass._estimators.checks import require_memory
from orthoclass._saving.atomic import replacing
from orthoclass.datasets._dataset import Dataset

Arrays: TypeAlias = dict[str, Any]

_SPARSE = ("data", "indices", "indptr", "shape")
_SPARSE_INDEX = {"indptr", "row", "coords", "offsets"}  # each of SciPy's formats saves one
PARTS = ("X_train", "y_train", "X_test", "y_test")
_OBJECTS = (
    "Python objects, which could run code if they were loaded. Save text as "
    "numpy.asarray(values, dtype=str), numbers with dtype=float, and a sparse matrix as its "
    "data, indices, indptr and shape."
)
_OPTIONAL = ("feature_names", "sample_names", "groups", "is_test", "was_fitted", "class_names")
_OTHER = ("X", "y", "format", "test_idx", "file_names", "mouse_id")
# Keras and many tutorials write x_train, MATLAB users write Y.
_SPELLING = {key.lower(): key for key in _SPARSE + PARTS + _OPTIONAL + _OTHER}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in any complaint about it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
    except MemoryError as error:
        raise MemoryError(f"Cannot read {path}: there is too little memory. {error}") from None


def has_layout(path: Path) -> bool:
    """Say whether a file is an archive whose arrays have the names of one of the layouts."""
    try:
        with zipfile.ZipFile(path) as archive:
            keys = {_SPELLING.get(n.lower().removesuffix(".npy")) for n in archive.namelist()}
    except (zipfile.BadZipFile, OSError, RuntimeError, ValueError):
        return False
    return any(keys >= {*layout} for layout in (("X", "y"), (*_SPARSE, "y"), PARTS))


def read_samples(path: Path) -> NDArray[Any] | None:
    """Return X as it was saved, if the file has no labels for it."""
    with reading(path):
        arrays = read_arrays(path)
    return None if "y" in arrays else arrays.get("X")


def write_npz(path: Path, arrays: Arrays, *, compressed: bool = True, private: bool = True) -> None:
    """Write the whole file or, if anything fails, leave ``path`` as it was.

    A new file is its owner's alone, unless its samples are public and so not ``private``.
    """
    with replacing(path, private=private) as draft, draft.open("wb") as file:
        (np.savez_compressed if compressed else np.savez)(file, **arrays)


def from_arrays(arrays: Arrays, name: str) -> Dataset:
    """Recognise the layout, and check that the arrays agree with each other."""
    arrays = dict(arrays) if "X" in arrays else with_one_matrix(dict(arrays))
    if not arrays.keys() >= {"X", "y"}:
        raise ValueError(
            f"it holds {', '.join(arrays) or 'no arrays'}, but a dataset needs X and y; or "
            f"{', '.join(PARTS)}; or {', '.join(_SPARSE)} (CSR) and y. "
            "Save it with numpy.savez(path, X=X, y=y)."
        )
    (X, image_shape), y = _samples(arrays["X"]), _labels(arrays["y"], "y")
    m, d = X.shape
    if len(y) != m:
        remedy = "Save X.T: rows are samples." if len(y) == d else "Give one label a row."
        raise ValueError(f"X has {m} rows but y has {len(y)} labels. {remedy}")

    if "file_names" in arrays:
        arrays.setdefault("sample_names", arrays["file_names"])
    if name == "mice_protein" and "mouse_id" in arrays:  # "309_2" is of mouse 309
        ids = _vector(arrays["mouse_id"], "mouse_id")
        arrays.setdefault("sample_names", ids)
        arrays.setdefault("groups", np.array([str(i).rsplit("_", 1)[0] for i in ids]))
    if "test_idx" in arrays and "is_test" not in arrays:
        arrays["is_test"] = _mask(arrays["test_idx"], m)

    lengths = {"feature_names": d, "sample_names": m, "groups": m, "is_test": m, "was_fitted": m}
    fields: Arrays = {key: _vector(arrays[key], key) for key in _OPTIONAL if key in arrays}
    for key, length in lengths.items():
        if key in fields and len(fields[key]) != length:
            raise ValueError(f"{key} has {len(fields[key])} entries, but X asks for {length}.")
    for key in fields.keys() & {"is_test", "was_fitted"}:
        if fields[key].dtype.kind == "U" or not np.isin(fields[key], (0, 1)).all():
            raise ValueError(f"{key} must hold True or False for each row.")
        fields[key] = fields[key].astype(bool)
    check_class_names(y, fields.get("class_names"))
    return Dataset(name, X, y, image_shape=image_shape, **fields)


def check_class_names(y: NDArray | None, names: NDArray | None) -> None:
    if names is not None and y is not None and not np.isin(y, np.arange(len(names))).all():
        raise ValueError(
            f"class_names names the labels 0 to {len(names) - 1}, but y holds others. "
            "Count the classes from 0, or leave class_names out."
        )


def read_arrays(path: Path) -> Arrays:
    """Return the arrays of an .npz file, with the names of a layout spelt as it spells them."""
    with path.open("rb") as file:
        arrays = arrays_in(file)
    for key in list(arrays):
        if (known := _SPELLING.get(key.lower(), key)) not in arrays:
            arrays[known] = arrays.pop(key)
    require_readable(arrays, _SPELLING.values())
    return arrays


def arrays_in(file: BinaryIO) -> Arrays:
    """Read an .npz or .npy file. In place of an array of objects stands a text that says so."""

    def load(read: Callable[..., object], source: object) -> object:
        try:
            return np.asarray(read(source))
        except ValueError as error:
            if "allow_pickle=False" not in str(error):
                raise
            return _OBJECTS

    try:
        if file.read(6) == b"\x93NUMPY":
            file.seek(0)
            arrays = {"X": load(np.load, file)}
            # A second array in the file marks the rows that a map was fitted on.
            if not isinstance(arrays["X"], str) and file.read(1):
                file.seek(-1, 1)
                arrays["was_fitted"] = np.load(file)
            return arrays
        size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        require_memory(size, torch.device("cpu"), "Unpacking the file", "Save a part of it.")
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {key: load(archive.get, key) for key in archive.files}
    except MemoryError:
        raise
    except Exception as error:  # zip, NumPy and each kind of compression have their own
        raise ValueError(
            f"it is damaged or cut short ({error}). Get it or save it again."
        ) from None


def require_readable(arrays: Arrays, names: Iterable[object]) -> None:
    for name in map(str, names):
        if isinstance(arrays.get(name), str):
            raise ValueError(f"{name!r} holds {arrays[name]}")


def with_one_matrix(arrays: Arrays) -> Arrays:
    """Put X in place of the parts of a sparse matrix, or of a training and a test set."""
    spelling = {key.lower(): key for key in arrays}
    if all(part.lower() in spelling for part in PARTS):
        require_readable(arrays, [spelling[part.lower()] for part in PARTS])
        parts = {part: arrays.pop(spelling[part.lower()]) for part in PARTS}
        arrays["X"], arrays["y"], arrays["is_test"] = _join_parts(parts)
        for stem in [key.removesuffix("_train") for key in arrays]:  # of the groups, say
            halves = [arrays.get(f"{stem}_{part}", "") for part in ("train", "test")]
            if all(np.ndim(half) == 1 for half in halves):
                arrays.setdefault(stem, np.concatenate(halves))
    elif arrays.keys() >= {"data", "shape"} and arrays.keys() & _SPARSE_INDEX:
        keys = {*_SPARSE, *_SPARSE_INDEX, "col", "format", "_is_array"} & arrays.keys()
        arrays["X"] = _sparse({key: arrays.pop(key) for key in keys})
    return arrays


def _sparse(parts: Arrays) -> sp.csr_array:
    """Build a matrix from the arrays that `scipy.sparse.save_npz` writes, or from those of CSR."""
    parts = {"format": np.array("csr")} | parts
    np.savez(file := io.BytesIO(), **parts)
    file.seek(0)
    try:
        X = sp.load_npz(file)
        if X.format in ("csr", "csc", "bsr"):
            X.check_format(full_check=True)
        require_memory(8 * X.shape[0], torch.device("cpu"), "Its sparse matrix", "Check its shape.")
        return sp.csr_array(X)
    except (KeyError, NotImplementedError, TypeError, ValueError) as error:
        form = str(parts["format"].astype(str)).upper()
        raise ValueError(
            f"its arrays are no {form} matrix ({error}). Save it with scipy.sparse.save_npz."
        ) from None


def _join_parts(arrays: Arrays) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    Xs = arrays["X_train"], arrays["X_test"]
    ys = _labels(arrays["y_train"], "y_train"), _labels(arrays["y_test"], "y_test")
    for part, X, y in zip(("train", "test"), Xs, ys, strict=True):
        if X.shape[:1] != y.shape:
            raise ValueError(f"X_{part} has shape {X.shape} but y_{part} has {len(y)} labels.")
    if Xs[0].shape[1:] != Xs[1].shape[1:]:
        raise ValueError(f"X_train {Xs[0].shape} and X_test {Xs[1].shape} differ in features.")
    if (ys[0].dtype.kind == "U") != (ys[1].dtype.kind == "U"):
        raise ValueError("one of y_train and y_test holds text, and the other numbers.")
    return np.concatenate(Xs), np.concatenate(ys), np.repeat([False, True], [len(y) for y in ys])


def _samples(X: Any) -> tuple[Any, tuple[int, ...] | None]:
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {X.dtype}. Leave out text columns.")
    if not 2 <= X.ndim <= 4 or 0 in X.shape:
        raise ValueError(f"X has shape {X.shape}: it needs one sample, or one image, in each row.")
    image_shape = X.shape[1:] if X.ndim > 2 else None
    if image_shape:
        X = X.reshape(len(X), -1)
    elif X.dtype.kind != "f":  # products of small integers overflow without a word
        X = X.astype(np.float64)
    if X.dtype.kind == "f" and np.isinf(X.data if sp.issparse(X) else X).any():
        rows, columns = (abs(X) == np.inf).nonzero()
        raise ValueError(
            f"X is infinite at row {rows[0]}, column {columns[0]} (counting from 0). "
            "Use NaN for a missing cell."
        )
    return X, image_shape


def _vector(values: NDArray[Any], key: str) -> NDArray[Any]:
    if values.ndim == 2 and 1 in values.shape:
        values = values.ravel()
    if values.ndim != 1:
        hint = " For one-hot labels, save y.argmax(axis=1)." if key.startswith("y") else ""
        raise ValueError(f"{key} must be one list of values, but has shape {values.shape}.{hint}")
    return np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values


def _labels(values: NDArray[Any], key: str) -> NDArray[Any]:
    y = _vector(values, key)
    if y.dtype.kind in "Ub":
        return y
    if y.dtype.kind not in "iuf":
        raise ValueError(f"{key} must hold whole numbers or text, not {y.dtype}.")
    bad = np.flatnonzero(~np.isfinite(y) | (y != np.round(y)))
    if len(bad):
        raise ValueError(
            f"{key} is {y[bad[0]]} at row {bad[0]} (counting from 0), which is no class. "
            "Labels are whole numbers or text; leave out rows that have none."
        )
    return y.astype(np.int64)


def _mask(rows: NDArray[Any], m: int) -> NDArray[np.bool_]:
    if rows.dtype.kind not in "iu" or not np.isin(rows, np.arange(m)).all():
        raise ValueError(f"test_idx must hold row numbers from 0 to {m - 1}.")
    return np.isin(np.arange(m), rows)
