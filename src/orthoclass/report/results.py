"""A study's results, as tables and as sentences in plain text."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from orthoclass.datasets import Dataset
from orthoclass.report.folds import Array
from orthoclass.report.models import BASELINES, OURS
from orthoclass.report.study import Study

MOST_CLASSES = 15  # in a table that has a column for each
ENOUGH_SHUFFLES = 19  # for a p-value to reach 0.05
SURE = 0.9  # a probability


def about_counts(data: Dataset, scaling: str) -> str:
    """Suggest a logarithm for values that look like counts."""
    values = data.X.data if sp.issparse(data.X) else data.X
    values = values[values == values]  # not NaN
    if scaling.startswith("log") or data.image_shape or data.X.shape[1] < 10 or not values.any():
        return ""
    if values.min() < 0 or (values % 1).any() or values.max() < 10 * np.median(values[values > 0]):
        return ""
    return (
        "The values look like counts: whole, never negative, and a few are far above the rest. "
        "Try scaling='logcpm' if the samples' totals differ for technical reasons, as in "
        "sequencing, or else scaling='log1p'."
    )


def kept_together(data: Dataset, units: Array) -> str:
    """Say which rows no split separates."""
    subjects = len(units) if data.groups is None else len(np.unique(data.groups))
    said = []
    if subjects < len(units):
        column = f" (named by {data.roles['groups']!r})" if "groups" in data.roles else ""
        said.append(f"The rows of each of the {subjects} subjects{column} are kept together.")
    if len(np.unique(units)) < subjects:
        said.append("Rows that are exact copies of each other are kept together.")
    return " ".join(said) or "Each row is taken for a different subject."


def design(study: Study) -> str:
    """Say how the study was run, and what a model that knows nothing would score."""
    sizes = np.unique(study.y, return_counts=True)[1]
    return (
        f"{len(study.y)} samples in {study.true.fold.max() + 1} folds. "
        f"{kept_together(study.data, study.groups)} Scaling: {study.settings.scaling}. Always "
        f"naming the largest class has an accuracy of {sizes.max() / sizes.sum():.3f}, and a "
        f"balanced accuracy of {1 / len(sizes):.3f}."
    )


def scores(study: Study) -> pd.DataFrame:
    """Return each model's scores over all rows, ± their standard deviation between folds."""
    spread, true, rows = _spread(study), study.true, {}
    for name in study.names:
        accuracy = np.mean(true.predicted[name] == true.y)
        row = {
            "balanced": f"{true.score(name):.3f} ± {spread.at[name, 'balanced_accuracy']:.3f}",
            "accuracy": f"{accuracy:.3f} ± {spread.at[name, 'accuracy']:.3f}",
        }
        if study.controls:
            row["shuffled"] = f"{np.mean([trial.score(name) for trial in study.controls]):.3f}"
        rows[name if name in OURS else f"baseline: {name}"] = row
    return pd.DataFrame(rows).T


def verdict(study: Study) -> list[str]:
    """Give the chosen model's score, and compare it with chance and with the other models."""
    ours, plain, score = study.chosen, study.best(BASELINES), study.true.score
    if ours is None or plain is None:
        return ["None of our models could run.", _control(study)]
    spread = _spread(study)["balanced_accuracy"]

    def clear(other: str) -> bool:
        return bool(abs(score(ours) - score(other)) > max(spread[ours], spread[other]))

    result = "They tie."
    if score(ours) != score(plain):
        result = "Ours is ahead" if score(ours) > score(plain) else "The baseline wins"
        result += f", by {'more' if clear(plain) else 'no more'} than the spread between folds."
    if (rival := study.best(OURS) or ours) != ours and clear(rival):
        result += f" {rival} is clearly better ({score(rival):.3f}): models={rival!r} uses it."
    return [
        f"The model, {ours}, gives the right class to "
        f"{np.sum(study.true.predicted[ours] == study.y)} of {len(study.y)} samples that it was "
        f"not trained on. Its balanced accuracy is {score(ours):.3f}, where guessing has "
        f"{1 / len(np.unique(study.y)):.3f}.",
        _control(study),
        f"The best of the standard methods is {plain} ({score(plain):.3f}). {result}",
    ]


def _control(study: Study) -> str:
    if not study.controls:
        return "No control with shuffled labels was run."
    best, *luck = (max(map(t.score, study.names)) for t in (study.true, *study.controls))
    n, reached = len(luck), sum(value >= best for value in luck)
    said = (
        f"With the labels shuffled, the best of all the methods scores {np.mean(luck):.3f} on "
        f"average. It reaches the true labels' {best:.3f} in {reached} of {n} shuffles"
    )
    p = (reached + 1) / (n + 1)
    said += f", so p = {p:.3g}." if n >= ENOUGH_SHUFFLES else "."
    if reached and p > 0.05:
        return said + " This run does not show that the features predict the labels."
    if n < ENOUGH_SHUFFLES:
        said += f" For a p-value, run with shuffles={ENOUGH_SHUFFLES} or more."
    return said


def confusion(y: Array, predicted: Array) -> pd.DataFrame:
    """Count the predictions: a row for each true class, and a column for each predicted one."""
    classes = np.union1d(y, predicted)
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (classes.searchsorted(y), classes.searchsorted(predicted)), 1)
    return pd.DataFrame(counts, classes, classes)


def mistakes(study: Study) -> tuple[pd.DataFrame, str]:
    """Return the model's confusion matrix and a title; of many classes, its largest cells."""
    name = study.chosen or study.names[0]
    table = confusion(study.y, study.true.predicted[name])
    if len(table) > MOST_CLASSES:
        cells = table.rename_axis(index="true", columns="predicted").stack()
        wrong = cells[~np.eye(len(table), dtype=bool).ravel() & (cells > 0)]
        title = f"The commonest mistakes of {name}" if len(wrong) else f"{name} made no mistakes"
        return wrong.nlargest(MOST_CLASSES).to_frame("samples"), title
    if sum(len(str(label)) + 2 for label in table) > 50:  # too wide for a terminal or a phone
        table.columns = [f"({j + 1})" for j in range(len(table))]
        table.index = [f"({j + 1}) {label}" for j, label in enumerate(table.index)]
    return table, f"Confusion matrix of {name}: true classes in rows, predicted ones in columns"


def about_probabilities(study: Study) -> str:
    """Say how often the model was right when it was sure, and when it was not."""
    if study.chosen is None or np.isnan(study.true.probability).any():
        return ""
    right, sure = study.true.predicted[study.chosen] == study.y, study.true.probability >= SURE
    parts = {f"{SURE} or more": right[sure], f"less than {SURE}": right[~sure]}
    return " ".join(
        f"Of its answers with a probability of {text}, {hits.sum()} of {len(hits)} were right."
        for text, hits in parts.items()
        if len(hits)
    )


def _spread(study: Study) -> pd.DataFrame:
    rows = study.table().query("shuffle == 0")
    return rows.groupby("model")[["accuracy", "balanced_accuracy"]].std()
