"""Fit a rectifier, after an optional head, on some rows of an embedding and measure it on all."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from torch import Tensor

from orthoclass import DCR, ICR, Rocchio, UnitHead
from orthoclass._estimators.checks import check_count, check_option
from orthoclass._estimators.devices import working_device
from orthoclass.datasets import Dataset
from orthoclass.datasets._table.request import listed
from orthoclass.experiments.rectification.held_out import Holdout
from orthoclass.experiments.training.loop import train
from orthoclass.experiments.training.recipe import Recipe
from orthoclass.report import folds, models, saved
from orthoclass.report.folds import Array, Matrix, Samples, balanced_accuracy

HIDDEN = 256  # units in the head
WORTHWHILE = 0.02  # the gain in balanced accuracy for which a head is chosen


@dataclass(frozen=True)
class Settings:
    """The notebook ``your_embeddings`` explains each field."""

    method: str = "icr"
    n_iter: int = 5
    head: str = "auto"
    n_features: int | str = "auto"
    epochs: int = 30
    fit_on: str = "train"
    seed: int = 0
    device: str = "cpu"

    def __post_init__(self) -> None:
        check_option("method", self.method, ("icr", "dcr"))
        check_option("head", self.head, ("auto", "none", "opl"))
        check_option("fit_on", self.fit_on, ("train", "all"))
        for name, least in {"n_iter": 1, "epochs": 1, "seed": 0}.items():
            check_count(name, getattr(self, name), least=least)
        if self.n_features != "auto":
            check_count("n_features", self.n_features)
            if self.head == "none":
                raise ValueError("n_features is the width of a head. Give head='opl'.")
        working_device(self.device, None)

    def width(self, d: int, k: int) -> int:
        """Return the number of columns to rectify, if there is room in them for k classes."""
        if self.head != "none":
            d = max(64, 2 * k) if self.n_features == "auto" else int(self.n_features)
        if d < k:
            remedy = "head='opl', which makes more" if self.head == "none" else "more n_features="
            raise ValueError(f"{k} classes cannot be orthogonal in {d} dimensions. Use {remedy}.")
        return d


def check_values(data: Dataset) -> None:
    """Refuse missing cells: in an embedding they are a fault, and no mean would mend it."""
    if len(rows := folds.gaps(data.X).nonzero()[0]):
        raise ValueError(
            f"{data.name} has missing cells, first in sample {rows.min() + 1} (counting from 1). "
            "Embed such samples again, or leave them out."
        )


def held_out(data: Samples, seed: int) -> tuple[Array, list[str]]:
    """Return the rows that the map does not see, and what the user must be told of them."""
    groups, held, how = data.units, data.is_test, "the data's own test part"
    if data.was_fitted is not None and data.was_fitted.any():
        held, how = ~data.was_fitted, "the rows that the model behind these features never saw"
    elif held is None or held.all() or not held.any():
        held, how = _fifth(data.y, groups, seed), "drawn at random from each class"
    elif np.isin(groups[held], groups[~held]).mean() > 0.5:
        held, how = _fifth(data.y, groups, seed), "drawn at random, as its own parts share subjects"
    if (shared := held & np.isin(groups, groups[~held])).any():
        held, how = held & ~shared, f"{how}, less {shared.sum()} with a replicate in the other"
    y, y_held = data.y[~held], data.y[held]
    if min(len(np.unique(y)), len(np.unique(y_held))) < 2:
        raise ValueError(
            f"{data.name} does not leave two classes to fit on and two to test on ({how}). Give "
            "at least two classes of five samples or subjects each, and check label= and groups=."
        )
    notes = [f"{len(y)} rows are fitted on, and {len(y_held)} are held out: {how}."]
    notes[0] += " " + folds.kept_together(data)
    if len(absent := np.setdiff1d(y, y_held)):
        notes.append(f"No row of these classes is held out: {listed(absent)}.")
    if len(absent := np.setdiff1d(y_held, y)):
        notes.append(f"Only in the held-out rows, and so always wrong: {listed(absent)}.")
    return held, notes


def _fifth(y: Array, groups: Array, seed: int) -> Array:
    held = folds.assign(y, groups, 5, seed) == 0
    unseen = ~np.isin(y, y[~held])  # a class of one group is needed for training
    return held & ~np.isin(groups, groups[unseen])


def choose_head(training: Samples, settings: Settings) -> tuple[Settings, str]:
    """Settle ``head="auto"`` on a fifth of the training rows, and say why."""
    d, k = training.X.shape[1], len(np.unique(training.y))
    settings.width(d, k)
    if settings.head != "auto":
        return settings, ""
    plain, head = replace(settings, head="none", n_features="auto"), replace(settings, head="opl")
    if d < k:
        return head, f"A head is used, since {k} classes cannot be orthogonal in {d} dimensions."
    held = _fifth(training.y, training.units, settings.seed)
    if len(np.unique(training.y[held])) < 2:
        return plain, "No head is used: there are too few training rows to try one."
    X, y, y_held = training.X.astype(np.float64), training.y[~held], training.y[held]

    def score(model: BaseEstimator, Z: Matrix) -> float:
        return balanced_accuracy(y_held, model.fit(Z[~held], y).predict(Z[held]))

    def after(option: Settings) -> float:
        return score(Rocchio(), fit(X[~held], y, option)[0].transform(X))

    without, unit = after(plain), UnitHead().fit_transform(X)
    rival = max(score(models.unscaled(name, unit[~held]), unit) for name in ("ridge", "knn"))
    how = f"On {held.sum()} of the training rows, set aside for this choice, the map alone has a "
    how += f"balanced accuracy of {without:.3f}"
    if rival < without + WORTHWHILE:  # so there is little to gain, and training takes long
        return plain, f"No head is used. {how}, and the best baseline {rival:.3f}."
    if (with_head := after(head)) < without + WORTHWHILE:
        return plain, f"No head is used. {how}, and with a head {with_head:.3f}."
    return head, f"An OPL head is used. {how}, and with the head {with_head:.3f}."


def fit(X: Matrix, y: Array, settings: Settings) -> tuple[Pipeline, list[str]]:
    """Return the whole map, and what the rectifier warned of."""
    layers: list[tuple[Tensor, Tensor]] = []
    if settings.head == "opl":
        recipe = Recipe(
            loss="opl",
            head="linear",
            hidden=HIDDEN,
            n_features=settings.width(X.shape[1], len(np.unique(y))),
            epochs=settings.epochs,
            batch_size=int(np.clip(len(y) // 10, 16, 256)),
            learning_rate=0.003,
            seed=settings.seed,
        )
        rows = UnitHead().fit_transform(X.astype(np.float32))
        layers = train(rows, y, recipe, device=settings.device)[0].layers()  # type: ignore[operator]
    rectifier = ICR(settings.n_iter) if settings.method == "icr" else DCR()
    model = make_pipeline(UnitHead(layers), rectifier.set_params(device=settings.device))
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(X.astype(np.float64), y)
    return model, list(dict.fromkeys(str(warning.message) for warning in caught))


def stages(model: Pipeline, data: Dataset, held: Array) -> dict[str, Holdout]:
    """Return the features before and after each step of a map."""
    X = data.X.astype(np.float64)
    features = {"input": UnitHead().fit_transform(X)}
    if model[0].layers_:
        features["OPL head"] = model[0].transform(X)
    features[type(model[-1]).__name__] = model.transform(X)
    return {k: Holdout(Z[~held], data.y[~held], Z[held], data.y[held]) for k, Z in features.items()}


def columns(model: BaseEstimator) -> list[str]:
    """Name a map's output: ``class_`` and a label for each class, and then ``rest_0`` and so on."""
    last = saved.steps(model)[-1]
    classes = [f"class_{label}" for label in last.classes_] if last.align else []
    return classes + [f"rest_{j}" for j in range(last.n_features_in_ - len(classes))]
