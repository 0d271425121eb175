"""A saved model knows the names of its columns, so that a later file can be matched to them."""

import copy
import warnings
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from orthoclass import DCR, ICR, load, save
from orthoclass.datasets import Dataset
from orthoclass.datasets._table.request import spelt


def feature_names(source: Any) -> list[str] | None:
    """Return the columns' names in a dataset or a fitted model, if they tell the columns apart."""
    key = "feature_names" if isinstance(source, Dataset) else "feature_names_in_"
    found = getattr(source, key, None)
    names = [] if found is None else [*map(spelt, found)]
    return names if names and len({*names}) == len(names) else None


def write(model: Pipeline, data: Dataset, path: Any) -> None:
    """Save a pipeline that was fitted on plain or sparse arrays, with the data's column names."""
    (name, first), *rest = model.steps
    first = copy.copy(first)
    if names := feature_names(data):
        first.feature_names_in_ = np.array(names, dtype=object)
    save(Pipeline([(name, first), *rest]), path)


def last_step(model: Any) -> Any:
    return last_step(model[-1]) if isinstance(model, Pipeline) else model


def read_classifier(path: Any) -> Any:
    model = load(str(path))
    if not hasattr(model, "predict"):
        raise ValueError(
            f"{path} ends in {type(last_step(model)).__name__}, which gives features and no "
            "labels. Give a model that your_data saved; a map is for your_embeddings."
        )
    return model


def read_map(path: Any) -> Any:
    model = load(str(path))
    if not isinstance(last := last_step(model), ICR | DCR):
        raise ValueError(
            f"{path} ends in {type(last).__name__}, which is no rectifier. Give a map that "
            "your_embeddings saved; a classifier is for your_data."
        )
    return model


def apply(method: Any, X: Any) -> Any:
    """Call ``predict`` or ``transform`` on an array whose columns are already in order."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return np.asarray(method(X))
