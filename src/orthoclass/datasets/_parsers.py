"""From each official file to the arrays of its ``NAME.npz``. Nothing is unpacked to disk."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthoclass.datasets._npz import Arrays

DIGITS = list("0123456789")
CLOTHES = [
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
]


def mnist(*paths: Path, class_names: list[str]) -> Arrays:
    """Read four gzipped IDX files: training images and labels, then test images and labels."""
    keys = ("X_train", "y_train", "X_test", "y_test")
    arrays = {key: _idx(path) for key, path in zip(keys, paths, strict=True)}
    return arrays | {"class_names": np.array(class_names)}


def _idx(path: Path) -> NDArray[Any]:
    """Two zero bytes, 8 for uint8, the number of axes, their big-endian lengths, the entries."""
    content = gzip.decompress(path.read_bytes())
    if len(content) < 4 or content[:3] != b"\x00\x00\x08":
        raise ValueError(f"{path.name} is not an IDX file of bytes")
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)
