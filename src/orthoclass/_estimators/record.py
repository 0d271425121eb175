"""One estimator's share of a saved file: plain values for the header, and named arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor

VERSION = 3  # of saved files and of pickles. Each `_read` also takes earlier versions' records.
_CSR = ("data", "indices", "indptr")


@dataclass
class Record:
    """Readers say what they expect, and get a ValueError or a KeyError for anything else."""

    header: dict[str, Any]
    arrays: dict[str, NDArray[Any]]  # of the whole file
    prefix: str = ""  # of this estimator's arrays

    def __contains__(self, name: str) -> bool:
        return any(self.prefix + key in self.arrays for key in (name, f"{name}.data"))

    def part(self, index: int) -> "Record":
        """Return the record of an estimator inside this one."""
        return Record(self.header["parts"][index], self.arrays, f"{self.prefix}{index}.")

    def new_part(self, name: str) -> "Record":
        """Add an empty record for an estimator inside this one."""
        self.header.setdefault("parts", []).append({"name": name})
        return self.part(len(self.header["parts"]) - 1)

    def put(self, **arrays: Any) -> None:
        """Add arrays, tensors or CSR arrays, and leave out those that are None."""
        for name, value in arrays.items():
            if sp.issparse(value):
                self.put(**{f"{name}.{part}": getattr(value, part) for part in _CSR})
            elif value is not None:
                value = value.detach().cpu().numpy() if isinstance(value, Tensor) else value
                self.arrays[self.prefix + name] = np.asarray(value)

    def array(self, name: str, *shape: int | None, kinds: str = "f") -> NDArray[Any]:
        """Return an array of this shape, in which None is any length."""
        found = self.arrays[self.prefix + name]
        lengths = zip(shape, found.shape, strict=False)
        if found.ndim != len(shape) or any(n not in (None, length) for n, length in lengths):
            raise ValueError(f"{self.prefix}{name} has shape {found.shape}, not {shape}")
        kind = found.dtype.kind
        if kind not in kinds or (kind == "f" and not np.isfinite(found).all()):
            raise ValueError(f"{self.prefix}{name} holds values of the wrong kind")
        return found.astype(found.dtype.newbyteorder("="), copy=False)

    def tensor(self, name: str, *shape: int | None) -> Tensor:
        """Return an array of this shape as a float64 tensor."""
        return torch.from_numpy(np.require(self.array(name, *shape), np.float64, ["W"]))

    def rows(self, name: str, d: int) -> Any:
        """Return a matrix of d columns, dense or CSR as it was stored."""
        if self.prefix + name in self.arrays:
            return self.array(name, None, d)
        data, indices, indptr = (
            self.array(f"{name}.{part}", None, kinds="f" if part == "data" else "i")
            for part in _CSR
        )
        matrix = sp.csr_array((data, indices, indptr), shape=(len(indptr) - 1, d))
        matrix.check_format(full_check=True)
        return matrix

    def labels(self, m: int, k: int) -> Tensor:
        """Return the class of each of m training samples, from 0 to k − 1."""
        labels = self.array("labels", m, kinds="i")
        if not np.array_equal(np.unique(labels), np.arange(k)):
            raise ValueError("labels does not number the classes")
        return torch.from_numpy(labels.astype(np.int64))

    def put_classes(self, classes: NDArray[Any]) -> None:
        """Add the labels. NumPy would pickle Python strings, so those go in the header."""
        if classes.dtype.hasobject:
            self.header["classes"] = classes.tolist()
        else:
            self.put(classes=classes)

    def classes(self) -> NDArray[Any]:
        """Return the labels, in the type that they had."""
        if "classes" in self.header:
            return self.texts("classes")
        return self.array("classes", None, kinds="biufUSMm")

    def texts(self, name: str) -> NDArray[np.object_]:
        """Return a list of strings from the header."""
        values = self.header[name]
        if not isinstance(values, list) or not all(isinstance(text, str) for text in values):
            raise ValueError(f"{name} is not a list of strings")
        return np.array(values, dtype=object)
