"""The second file: its columns matched to the model's, and its labels if it has any."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from orthoclass.datasets import Dataset, read_table
from orthoclass.datasets._table.names import is_label
from orthoclass.datasets._table.request import listed, spelt
from orthoclass.datasets._table.source import local_file
from orthoclass.experiments.own_data import files, hints, saved
from orthoclass.experiments.own_data.folds import balanced_accuracy

# These say how a file is written. The other arguments are about the first file's own samples.
SHARED = (
    "samples", "id_column", "sheet", "sep", "decimal", "encoding", "header", "missing", "max_bytes",
)  # fmt: skip


def read(path: Any, like: Any, first: Mapping[str, Any], own: Mapping[str, Any]) -> Dataset:
    """Read new samples with the columns of ``like``, which is the first dataset or a model.

    ``first`` and ``own`` are the arguments of `read_table` that were given for the two files.
    """
    path, names = local_file(str(path)), saved.feature_names(like)
    width = like.X.shape[1] if isinstance(like, Dataset) else like.n_features_in_
    shared = SHARED if names else (*SHARED, "ignore")
    options = {key: first[key] for key in shared if key in first} | dict(own)
    if names:
        options["features"] = names

    def attempt(label: Any) -> Dataset:
        data = _with_replicates(path, options | {"label": label}, first.get("groups"))
        if data.X.shape[1] != width:
            raise ValueError(
                f"{path} has {data.X.shape[1]} features, but the model takes {width}. They have "
                "no names to match, so give the same columns in the same order, or use ignore=."
            )
        return data

    with files.remedy_in("new_read_options"):
        if "label" in own or "labels_from" in own:
            data = attempt(own.get("label", first.get("label")))
        else:
            data = _labelled_if_possible(attempt, first.get("label"), getattr(like, "notes", ()))
    if data.y is not None and first.get("relabel"):
        merged = {spelt(a): spelt(b) for a, b in first["relabel"].items() if b is not None}
        data = replace(data, y=np.array([merged.get(y, y) for y in map(spelt, data.y)]))
        data = replace(data, class_names=None)
    how = "by name" if names else "by order, as the model's have no names"
    return replace(data, notes=(*data.notes, f"Features are matched {how}."))


def _with_replicates(path: Path, options: dict[str, Any], groups: Any) -> Dataset:
    """Ids that repeat need ``groups``, but a new file need not have that column."""
    try:
        return read_table(path, **options)
    except ValueError as error:
        if groups is not None and "groups=" in str(error):
            with suppress(ValueError):
                return read_table(path, **options | {"groups": groups})
        raise


def _labelled_if_possible(attempt: Any, label: Any, notes: tuple[str, ...]) -> Dataset:
    """A column of labels that is absent, empty or partly filled must not stop the labelling."""
    plain = None
    if label is None:
        plain = attempt(False)
        found = [name for name in plain.left_out if f"The labels are {name!r}." in notes]
        found += filter(is_label, plain.left_out)
        if not found:
            return plain
        label = found[0]
    try:
        return attempt(label)
    except ValueError as error:
        complaint = str(error).partition(": ")[2]
    plain = plain or attempt(False)
    if spelt(label) not in plain.left_out:
        return plain
    return replace(plain, notes=(*plain.notes, f"Its labels were not used: {complaint}"))


def predictions(model: Any, new: Dataset) -> pd.DataFrame:
    """Return a row for each sample, in the file's order."""
    X = new.X
    gaps = X != X  # NaN, in a dense array or a sparse one
    return files.about_rows(new).assign(
        predicted=saved.apply(model.predict, X), missing_cells=gaps.sum(axis=1)
    )


def score(predicted: Any, new: Dataset, classes: NDArray[Any], first: Dataset | None) -> list[str]:
    """Say how well the predictions agree with the file's own labels, and what that is worth."""
    if new.y is None:
        return [f"No labels were read from {new.name}, so there is no accuracy to report."]
    y, guess = (np.array([*map(spelt, labels)]) for labels in (new.y, predicted))
    if not (known := np.isin(y, [*map(spelt, classes)])).any():
        return [
            f"None of the labels in {new.name} ({listed(np.unique(y))}) is a class of the model "
            f"({listed(classes)}), so there is no accuracy to report."
        ]
    largest = np.unique(y, return_counts=True)[1].max()
    said = [
        f"On {new.name}, {(y == guess).sum()} of {len(y)} are right: accuracy "
        f"{np.mean(y == guess):.3f}, balanced accuracy {balanced_accuracy(y, guess):.3f}. Its "
        f"largest class has {largest / len(y):.3f} of the samples."
    ]
    if not known.all():
        said.append(
            f"Counted as wrong, since the model lacks their classes "
            f"({listed(np.unique(y[~known]))}): {(~known).sum()} of the samples."
        )
    if first is not None:
        seen = {*hints.row_keys(first.X)}
        if copies := sum(key in seen for key in hints.row_keys(new.X)):
            said.append(
                f"Rows that are also in {first.name}: {copies}. They make this accuracy optimistic."
            )
    return said
