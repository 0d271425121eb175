"""What the training notebook reads, measures and writes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from orthoclass import Rocchio, compactness, orthogonality
from orthoclass._base import check_option
from orthoclass.datasets import Dataset
from orthoclass.datasets._npz import write_npz
from orthoclass.experiments.rectification_data import Split
from orthoclass.experiments.stored import check_destination
from orthoclass.outliers import load_images

OUTLIER_LIMIT = 10_000


def image_split(data: Dataset) -> Split:
    """Return images (n, height, width, channels) and their labels.

    A dataset with no test set of its own holds out every fifth image of each class.
    """
    if data.image_shape is None:
        raise ValueError(
            f"{data.name} holds no images. Save X as uint8, of shape (n, height, width) or "
            "(n, height, width, 3)."
        )
    images, held = data.X.reshape(len(data.X), *data.image_shape[:2], -1), data.is_test
    if held is None or held.all() or not held.any():
        held = np.zeros(len(images), bool)
        for label in np.unique(data.y):
            held[np.flatnonzero(data.y == label)[4::5]] = True
    if len(np.unique(data.y[held])) < 2:
        raise ValueError(
            f"{data.name} leaves fewer than two classes to test on. Give it a test set that has "
            "more, or at least five images of each class."
        )
    return Split(images[~held], data.y[~held], images[held], data.y[held])


def outlier_sets(
    sources: Iterable[str], shape: tuple[int, ...], limit: int = OUTLIER_LIMIT
) -> list[Dataset]:
    """Load each source under its name, or that of its file or folder. All labels are 0."""
    sets: dict[str, Dataset] = {}
    for source in sources:
        name = Path(source).resolve().name
        if name in sets:
            raise ValueError(f"Two of the outlier sets are called {name}. Rename one of them.")
        images = load_images(source, shape, limit=limit)
        X, y = images.reshape(len(images), -1), np.zeros(len(images), np.int64)
        sets[name] = Dataset(name, X, y, image_shape=shape)
    return list(sets.values())


def check_layer(layer: Any) -> None:
    """Fail before the run if `embed` would not know the layer."""
    check_option("layer", layer, ("embedding", "pooled"))


def check_outputs(inputs: Iterable[str], **paths: Any) -> None:
    """Fail before the run if a file cannot be written, or would replace another of the run's."""
    taken = {Path(source).expanduser().resolve(): "an input" for source in inputs}
    for name, path in paths.items():
        if path in ("", None):
            continue
        check_destination(path, name)
        if name == "npz" and not str(path).endswith(".npz"):
            raise ValueError(f"npz={path!r} is not valid. Give a path that ends in .npz.")
        if (other := taken.setdefault(Path(path).expanduser().resolve(), name)) != name:
            raise ValueError(f"{name}={path!r} is also {other}. Give it a path of its own.")


def measures(features: Split) -> dict[str, float]:
    """Measure the unit-length features of each part. Rocchio is fitted on the training part."""
    parts = {"train": (features.X, features.y), "test": (features.X_held, features.y_held)}
    parts = {name: (normalize(Z), y) for name, (Z, y) in parts.items()}
    functions: dict[str, Any] = {
        "accuracy": Rocchio().fit(*parts["train"]).score,
        "orthogonality": orthogonality,
        "compactness": compactness,
    }
    return {f"{p}_{name}": f(*parts[p]) for name, f in functions.items() for p in parts}


def write_embeddings(path: str, features: Split, outliers: dict[str, Any], data: Dataset) -> None:
    """Write a file that `load_dataset` reads, with one more array for each outlier set."""
    arrays = dict(zip(("X_train", "y_train", "X_test", "y_test"), features, strict=True))
    arrays |= {f"outliers_{name}": Z for name, Z in outliers.items()}
    if data.class_names is not None:
        arrays["class_names"] = data.class_names
    write_npz(Path(path).expanduser(), arrays)
