"""The models that a report compares. A new one needs only a line in `OURS`."""

from collections.abc import Callable
from typing import Self, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.extmath import row_norms

from orthoclass import MultiReduNet, NearestSubspace, ReduNet, ReduNetClassifier, Rocchio, UnitHead
from orthoclass._estimators.checks import check_option
from orthoclass.experiments.classifier.baselines import RIDGES
from orthoclass.experiments.notebook import parameters
from orthoclass.report.folds import Array, Matrix

# Makes the unfitted steps from the training rows and a device.
Steps: TypeAlias = Callable[[Matrix, str], list[BaseEstimator]]


def _unit(X: Matrix) -> list[BaseEstimator]:
    """Rows at unit length, as a network has them; but that step would make sparse rows dense."""
    return [] if sp.issparse(X) else [UnitHead()]


def _subspaces(X: Matrix) -> NearestSubspace:
    return NearestSubspace(min(10, X.shape[1] // 4))  # one that fills the space tells nothing


def _network(kind: Callable[..., BaseEstimator], **options: str) -> Steps:
    return lambda X, device: [kind(output="span", device=device, **options), _subspaces(X)]


CLASSIFIER = "redunet-classifier"
# `save` must accept each. Of two that tie, the earlier is chosen, so the simplest come first.
OURS: dict[str, Steps] = {
    "rocchio": lambda X, _: [*_unit(X), Rocchio()],
    "nearest-subspace": lambda X, _: [*_unit(X), _subspaces(X)],
    CLASSIFIER: lambda _, device: [ReduNetClassifier(device=device)],
    "redunet": _network(ReduNet),
    "multi-redunet": _network(MultiReduNet),
    "multi-redunet-lastnorm": _network(MultiReduNet, normalize="last"),
}


class CommonScale(TransformerMixin, BaseEstimator):
    """Centre dense rows, and divide all by one number, so that a penalty suits any units."""

    def fit(self, X: Matrix, y: Array | None = None) -> Self:
        self.centre_ = 0 if sp.issparse(X) else X.mean(axis=0)
        self.scale_ = np.sqrt(row_norms(X - self.centre_, squared=True).mean()) or 1.0
        return self

    def transform(self, X: Matrix) -> Matrix:
        return (X - self.centre_) / self.scale_


def _neighbours(X: Matrix, device: str) -> list[BaseEstimator]:
    metric = "cosine" if sp.issparse(X) else "euclidean"
    return [KNeighborsClassifier(min(5, X.shape[0]), weights="distance", metric=metric)]


BASELINES: dict[str, Steps] = {
    "ridge": lambda *_: [CommonScale(), RidgeClassifierCV(RIDGES, class_weight="balanced")],
    "logistic": lambda *_: [
        CommonScale(),
        LogisticRegression(C=100, class_weight="balanced", max_iter=1000),
    ],
    "knn": _neighbours,
    "majority": lambda *_: [DummyClassifier()],
}


def chosen(models: str | list[str]) -> list[str]:
    """Return those of ours that the parameter ``models`` names."""
    names = parameters.items("models", models)
    for name in names:
        check_option("models", name, ("all", *OURS))
    return [name for name in OURS if name in names or "all" in names]


def build(name: str, X: Matrix, device: str = "cpu") -> Pipeline:
    """Return an unfitted model for rows like X, which are already filled and scaled."""
    return make_pipeline(*(OURS | BASELINES)[name](X, device))
