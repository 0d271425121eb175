"""Tables of our figures, with their spread over seeds, beside the class-rectification paper's."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orthoclass.experiments.notebook import stored, tables
from orthoclass.experiments.published import published
from orthoclass.experiments.rectification.held_out import figure

# The stored embeddings: what the book calls each, and which of the paper's it stands for.
FAMILIES = {
    "resnet9_cifar100_opl": ("ResNet-9, CIFAR-100, OPL", "cifar100", "opl"),
    "resnet9_cifar100_cider": ("ResNet-9, CIFAR-100, CIDER", "cifar100", "cider"),
    "resnet9_cifar10_opl": ("ResNet-9, CIFAR-10, OPL", "cifar10", "opl"),
    "resnet9_cifar10_cider": ("ResNet-9, CIFAR-10, CIDER", "cifar10", "cider"),
    "resnet9_cifar10_cider_pooled_cider": ("ResNet-9, looser heads", "cifar10", "cider"),
}
_PRINTED = {name: title for name, (title, _, _) in FAMILIES.items()} | {
    "dinov2_cifar100_opl": "DINOv2, CIFAR-100, OPL",
    "dinov2_cifar100_cider": "DINOv2, CIFAR-100, CIDER",
    "fashion_opl": "Fashion, OPL",
    "fashion_cider": "Fashion, CIDER",
    "opl": "OPL",
    "cider": "CIDER",
    "mcr2": "MCR²",
    "none": "cross-entropy",
    "cifar100": "CIFAR-100",
    "cifar10": "CIFAR-10",
    "cifar10_12k": "CIFAR-10",
    "ood_textures_10": "textures",
    "mnist_12k": "MNIST",
    "mnist_5k": "MNIST",
    "fashion_mnist": "Fashion",
    "orthogonality": "mean |cos|",
    "least_singular_value": "least singular value",
    "factor": "factor a round",
    "test_cosine": "test mean |cos|, after",
    "compactness_after": "compactness, after",
    "fpr95": "FPR95",
    "auroc": "AUROC",
    "knn": "neighbour",
    "mahalanobis": "Mahalanobis",
    "icr": "ICR, zeroed",
    "icr, kept": "ICR, nothing removed",
    "blind": "ICR, remove",
    "leace": "LEACE",
    "linear_probe": "linear probe",
    "distance_probe": "distance probe",
    "near_moved": "neighbours moved",
    "far_moved": "others moved",
    "near_recall": "neighbours' recall",
}
_CLASSIFIERS = {"rocchio": "Rocchio", "stale": "not refitted"}
_PRINTED |= {
    f"{name}_top{n}": f"{_CLASSIFIERS.get(name, name)} top-{n}"
    for name in ("rocchio", "logistic", "softmax", "stale")
    for n in (1, 5)
}
ROUNDING = 1e-13  # a smaller mean |cos| is rounding error
_NO_SHARES = ("compactness", "test_cosine", "least_singular_value", "near_moved", "far_moved")


def title(name: object) -> str:
    """Return what the book calls an embedding, a loss, a dataset or a measure."""
    return _PRINTED.get(str(name), str(name))


def stored_rows(prefix: str) -> tuple[pd.DataFrame, str]:
    """Return the rows of the stored runs whose names start so, and how they were made."""
    table, made = stored.read_runs(prefix)
    if "embedding" in table:
        order = {name: place for place, name in enumerate(_PRINTED)}
        table = table.sort_values("embedding", key=lambda names: names.map(order), kind="stable")
    return table, made


def paper(dataset: str | None, loss: str, tables: Sequence[int]) -> pd.DataFrame:
    """Return the paper's figures from these tables, with a column for each measure."""
    rows = published("rectification").query("dataset == @dataset and loss == @loss")
    rows = rows[rows["table"].isin(tables)]
    return rows.pivot(index=["d", "stage", "part"], columns="measure", values="value").reset_index()


def factor(cosines: ArrayLike) -> float:
    """Return by how much a round divides the mean |cos|, on average, until rounding stops it."""
    values = np.asarray(cosines)
    rounds = max(1, int((values[1:] > ROUNDING).sum()))
    return float((values[0] / values[rounds]) ** (1 / rounds))


def gains(rows: pd.DataFrame, rounds: int = 5) -> pd.DataFrame:
    """Return the `factor` of the training means, by embedding and seed.

    Beside it are the training set's compactness before and after, and the test means' mean |cos|.
    """

    def at(stage: str, part: str) -> pd.DataFrame:
        chosen = rows[(rows["stage"] == stage) & (rows["part"] == part)]
        return chosen.set_index(["embedding", "seed"])

    first, last = at("before", "train"), at(f"ICR {rounds}", "train")
    cosines = [first, *(at(f"ICR {t}", "train") for t in range(1, rounds + 1))]
    table = {
        "compactness": first["compactness"],
        "compactness_after": last["compactness"],
        "factor": pd.concat([c["orthogonality"] for c in cosines], axis=1).apply(factor, axis=1),
        "test_cosine": at(f"ICR {rounds}", "test")["orthogonality"],
    }
    return pd.DataFrame(table).reset_index()


def paper_gains() -> pd.Series:
    """Return the paper's factor a round, for each dataset and loss that it has one for."""
    rows = published("rectification").query("table in (3, 8) and measure == 'orthogonality'")
    table = rows.query("d == 1024").pivot(
        index=["dataset", "loss"], columns="stage", values="value"
    )
    return (table["before"] / table["ICR 5"]) ** (1 / 5)


def number(value: float, measure: str = "", digits: int = 1) -> str:
    """Write a figure as the book does: shares in percent, and tiny cosines by their exponent."""
    if measure == "orthogonality":
        return figure(value)
    if measure.startswith(_NO_SHARES):
        return tables.fixed(value, digits + 2)
    return tables.fixed(value if measure == "factor" else 100 * value, digits)


def between(values: pd.Series, measure: str = "") -> str:
    """Write the least and the largest value."""
    return " to ".join(dict.fromkeys(number(x, measure) for x in (values.min(), values.max())))


def by_measure(
    rows: pd.DataFrame,
    by: str,
    measures: Sequence[str],
    theirs: pd.DataFrame | None = None,
    digits: int = 1,
) -> pd.DataFrame:
    """Return a row for each value of ``by``: "mean ± deviation [the paper's figure]"."""
    table = {}
    for key, group in rows.groupby(by, sort=False):
        cells = {
            measure: tables.mean_and_spread(
                group[measure], partial(number, measure=measure, digits=digits)
            ).partition(" ± <")[0]  # a deviation at the level of rounding is left out
            for measure in measures
        }
        printed = pd.DataFrame() if theirs is None else theirs[theirs[by] == key]
        for measure in printed.columns.intersection(measures):
            for value in printed[measure].dropna():
                cells[measure] += f" [{number(value, measure, digits)}]"
        table[title(key)] = cells
    return pd.DataFrame.from_dict(table, orient="index").rename(columns=title)


def by_column(
    rows: pd.DataFrame, by: str, columns: str, measure: str, digits: int = 1
) -> pd.DataFrame:
    """Return one measure, with a row for each value of ``by`` and a column for each of another."""
    parts = {
        name: by_measure(group, by, [measure], digits=digits).iloc[:, 0]
        for name, group in rows.groupby(rows[columns].map(title), sort=False)
    }
    return pd.concat(parts, axis=1, sort=False).fillna("–")
