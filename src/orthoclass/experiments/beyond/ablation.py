"""ReduNetClassifier with parts left out, and other features to set beside its own."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from orthoclass import ICR, ReduNet, ReduNetClassifier
from orthoclass._arrays import read_rows
from orthoclass._math.evidence import coding_costs
from orthoclass.experiments.beyond.baselines import Array, Predictor, fit_ridge

Mapper = Callable[[Any, Array, Any], tuple[Array, Array]]  # from X, y and T to their features


def evidence(X: Any, y: Array, T: Any) -> dict[str, Array]:
    """Return the two kinds of logit that the first membership adds up."""
    model = ReduNetClassifier(n_layers=0).fit(X, y)._model
    x = model.span.encode(read_rows(T, model.P.device))
    linear = (x - model.centre) @ model.W[:, : len(model.classes)] + model.learnt.bias
    return {"linear": linear.numpy(), "costs": -coding_costs(x, model.classes).numpy()}


def ridge_scores(X: Any, y: Array, T: Any) -> tuple[Array, Array]:
    """The control: a ridge regression's estimates of the one-hot labels, offered as features."""
    ridge = fit_ridge(X, y)

    def scores(A: Any) -> Array:
        S = ridge.decision_function(A)
        return (1 + (np.column_stack([-S, S]) if S.ndim == 1 else S)) / 2

    return scores(X), scores(T)


def _inputs(X: Any, y: Array, T: Any) -> tuple[Array, Array]:
    return X, T


def _features(model: Callable[[], Any]) -> Mapper:
    def features(X: Any, y: Array, T: Any) -> tuple[Array, Array]:
        fitted = model().fit(X, y)
        return fitted.transform(X), fitted.transform(T)

    return features


PARTS: dict[str, Predictor] = {
    "ours": lambda X, y, T: ReduNetClassifier().fit(X, y).predict(T),
    "no_layers": lambda X, y, T: ReduNetClassifier(n_layers=0).fit(X, y).predict(T),
    "linear_only": lambda X, y, T: np.unique(y)[evidence(X, y, T)["linear"].argmax(axis=1)],
    "costs_only": lambda X, y, T: np.unique(y)[evidence(X, y, T)["costs"].argmax(axis=1)],
}
FEATURES: dict[str, Mapper] = {
    "knn_input": _inputs,
    "knn_redunet": _features(lambda: ReduNet(30, output="span")),
    "knn_redunet_icr": _features(lambda: make_pipeline(ReduNet(30, output="span"), ICR())),
    "knn_ridge_scores": ridge_scores,
    "knn_no_layers": _features(lambda: ReduNetClassifier(n_layers=0)),
    "knn_ours": _features(ReduNetClassifier),
}
