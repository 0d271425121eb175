"""Heads of several sizes on frozen features: their geometry and their accuracy."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.preprocessing import normalize

from orthoclass import Rocchio
from orthoclass._estimators.checks import check_count
from orthoclass.experiments.rectification.embeddings import Embedding, Rows, measured
from orthoclass.experiments.rectification.held_out import Array
from orthoclass.experiments.rectification.stages import geometry, top
from orthoclass.experiments.training.data import write_embeddings
from orthoclass.experiments.training.loop import embed, train
from orthoclass.experiments.training.recipe import Recipe


def recipes(
    common: Recipe, losses: Sequence[str], sizes: Sequence[int], seeds: int
) -> list[Recipe]:
    """Return a recipe for each loss, size and seed. The widest heads come first."""
    check_count("seeds", seeds)
    return [
        replace(common, loss=loss, n_features=d, seed=seed)
        for d, loss, seed in product(sorted(sizes, reverse=True), losses, range(seeds))
    ]


def heads(
    features: Embedding, grid: Sequence[Recipe], device: str, folder: str = "", cache: str = ""
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Train each head. Return their measures, and the cosines between their training means.

    The cosines are those of seed 0 at the least and the largest d, with a row and a column for
    each class. The embeddings of the largest d go to ``folder``, if that is given.
    """
    sizes = [recipe.n_features for recipe in grid]
    if folder:
        Path(folder).expanduser().mkdir(exist_ok=True)
    measures, cosines = [], []
    for recipe in grid:
        key = {"features": features.name, "loss": recipe.loss, "d": recipe.n_features}
        file = Path(folder, f"{features.name}_{recipe.loss}_seed{recipe.seed}.npz").expanduser()
        npz = str(file) if folder and recipe.n_features == max(sizes) else ""
        # A head that writes a file is always trained: the file there may be gone, or another's.
        keep = "" if npz else cache
        rows, cos = measured(keep, head, features, recipe=recipe, device=device, npz=npz)
        measures += [key | {"seed": recipe.seed} | row for row in rows]
        if recipe.seed == 0 and recipe.n_features in (min(sizes), max(sizes)):
            cosines += [
                key | {"class": name} | dict(enumerate(row))
                for name, row in zip(features.class_names, cos.astype(float).round(2), strict=True)
            ]
    return pd.DataFrame(measures).sort_values("d", kind="stable"), pd.DataFrame(cosines)


def head(features: Embedding, recipe: Recipe, device: str, npz: str) -> tuple[Rows, Array]:
    """Train one head. Return its two rows, and the cosines between its training means."""
    split = features.split(np.float32, unit=False)
    network, _ = train(split.X, split.y, recipe, device=device)
    split = split._replace(X=embed(network, split.X), X_held=embed(network, split.X_held))
    if npz:
        others = {name: embed(network, X.astype("f4")) for name, X in features.outliers.items()}
        names = np.array(features.class_names)
        write_embeddings(npz, features.data, split, others, names, trained=True)

    rocchio, rows = Rocchio().fit(normalize(split.X), split.y), []
    for part, Z, y in [("train", split.X, split.y), ("test", split.X_held, split.y_held)]:
        with torch.no_grad():
            logits = network.cpu().classifier(torch.from_numpy(Z)).numpy()
        row = {"part": part, "n": len(y)} | geometry(normalize(Z), y)
        for name, scores in {"rocchio": rocchio.decision_function(Z), "softmax": logits}.items():
            row |= {f"{name}_{key}": value for key, value in top(scores, y).items()}
        rows.append(row)
    return rows, rocchio.means_ @ rocchio.means_.T
