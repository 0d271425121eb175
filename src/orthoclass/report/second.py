"""The second file: its columns matched to the model's, and its labels if it has any."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from orthoclass.datasets import Dataset, read_table
from orthoclass.datasets._table.names import is_label
from orthoclass.datasets._table.request import listed, spelt
from orthoclass.report import files, saved
from orthoclass.report.folds import Array, balanced_accuracy, gaps

# These say how a file is written. The other arguments are about the first file's own samples.
SHARED = (
    "samples", "id_column", "sheet", "sep", "decimal", "encoding", "header", "missing", "max_bytes",
)  # fmt: skip


def read(
    path: str,
    like: Dataset | BaseEstimator,
    remembered: Mapping[str, Any],
    first: Mapping[str, Any],
    own: Mapping[str, Any],
) -> Dataset:
    """Read new samples with the columns of ``like``, which is the first dataset or a model.

    The arguments of `read_table` are those that the model remembers, and those that were given for
    the first file and for this one. The last count, except that all spellings of "missing" do.
    """
    path, names = str(path), saved.feature_names(like)
    width = like.X.shape[1] if isinstance(like, Dataset) else like.n_features_in_
    first = {**remembered, **first}
    shared = SHARED if names else (*SHARED, "ignore", "keep")
    options = {key: first[key] for key in shared if key in first} | dict(own)
    missing = [np.array(o.get("missing", ()), object).ravel() for o in (remembered, first, own)]
    options["missing"] = list(dict.fromkeys(map(spelt, np.concatenate(missing))))
    if names:
        options["features"] = names

    def attempt(label: object) -> Dataset:
        options["label"] = label
        data = read_table(path, **options)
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
            data = _labelled_if_possible(attempt, first.get("label"), getattr(like, "roles", {}))
    if data.y is not None and first.get("relabel"):
        merged = {spelt(a): spelt(b) for a, b in first["relabel"].items() if b is not None}
        data = replace(data, y=np.array([merged.get(y, y) for y in map(spelt, data.y)]))
        data = replace(data, class_names=None)
    how = "by name" if names else "by order, as the model's have no names"
    return files.with_fitted_rows(
        replace(data, notes=(*data.notes, f"Features are matched {how}."))
    )


def _labelled_if_possible(
    attempt: Callable[[object], Dataset], label: object, roles: Mapping[str, str]
) -> Dataset:
    """A column of labels that is absent, empty or partly filled must not stop the labelling."""
    plain = None
    if label is None:
        plain = attempt(False)
        found = [name for name in plain.left_out if name == roles.get("label")]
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


def predictions(model: BaseEstimator, new: Dataset, unlike: Array, fitted: Array) -> pd.DataFrame:
    """Return a row for each sample, in the file's order."""
    table = files.about_rows(new).assign(predicted=saved.apply(model.predict, new.X))
    each = {}
    if hasattr(model, "predict_proba"):
        P = saved.apply(model.predict_proba, new.X).astype(float).round(6)
        table["probability"] = P.max(axis=1)
        each = {f"probability_{label}": p for label, p in zip(model.classes_, P.T, strict=True)}
    table = table.assign(missing_cells=gaps(new.X), unlike_training=unlike, was_fitted=fitted)
    return table.join(pd.DataFrame(each))


def score(predicted: Array, new: Dataset, classes: Array, fitted: Array) -> list[str]:
    """Say how well the predictions agree with the file's own labels, on rows that are new."""
    if new.y is None:
        return [f"No labels were read from {new.name}, so there is no accuracy to report."]
    repeats = "Not counted, as they repeat a row or a subject that was used in training: "
    repeats += f"{fitted.sum()} of the {len(fitted)} rows of {new.name}."
    if column := new.roles.get("groups"):
        repeats += f" If {column!r} names other subjects in this file, rename that column."
    if fitted.all():
        return [f"{repeats} So there is no accuracy to report."]
    y, guess = (np.array([*map(spelt, labels)])[~fitted] for labels in (new.y, predicted))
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
    if fitted.any():
        said.append(repeats)
    if not known.all():
        said.append(
            f"Counted as wrong, since the model lacks their classes "
            f"({listed(np.unique(y[~known]))}): {(~known).sum()} of the samples."
        )
    return said
