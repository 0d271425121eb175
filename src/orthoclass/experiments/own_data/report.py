"""A study's results, as tables and as sentences in plain text."""

import numpy as np
import pandas as pd

from orthoclass.experiments.own_data.models import BASELINES, CLASSIFIER, OURS
from orthoclass.experiments.own_data.study import Study

MOST_CLASSES = 15  # in a table that has a column for each
N_MARKERS = 4
ENOUGH_SHUFFLES = 19  # for a p-value to reach 0.05


def design(study: Study) -> str:
    """Say how the study was run, and what a model that knows nothing would score."""
    sizes = np.unique(study.y, return_counts=True)[1]
    together = f", with each of the {len({*study.groups})} groups kept whole" * study.grouped
    return (
        f"{len(study.y)} samples in {study.true.fold.max() + 1} folds{together}. Scaling: "
        f"{study.settings.scaling}. Always naming the largest class has an accuracy of "
        f"{sizes.max() / sizes.sum():.3f}, and a balanced accuracy of {1 / len(sizes):.3f}."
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
    """Compare our best model with the best baseline, and the best of all with chance."""
    ours, plain, score = study.best(), study.best(BASELINES), study.true.score
    if ours is None or plain is None:
        return ["None of our models could run.", _control(study)]
    gap, spread = score(ours) - score(plain), _spread(study)["balanced_accuracy"]
    result = "They tie."
    if gap:
        result = "Ours is ahead" if gap > 0 else "The baseline wins"
        within = abs(gap) <= max(spread[ours], spread[plain])
        result += f", by {'no more' if within else 'more'} than the spread between folds."
    return [
        f"By balanced accuracy, the best of ours is {ours} ({score(ours):.3f}), and the best "
        f"baseline is {plain} ({score(plain):.3f}). {result} A winner that is picked on the folds "
        "that score it looks better than it is, and more so if you try several settings. Only new "
        "samples give a fair figure.",
        _control(study),
    ]


def _control(study: Study) -> str:
    if not study.controls:
        return "No control with shuffled labels was run."
    best, *luck = (max(map(t.score, study.names)) for t in (study.true, *study.controls))
    n, reached = len(luck), sum(value >= best for value in luck)
    said = (
        f"With shuffled labels, the best of all the models scores {np.mean(luck):.3f} on average, "
        f"and {max(luck):.3f} at most. Shuffles that reach the true labels' {best:.3f}: {reached} "
        f"of {n}"
    )
    p = (reached + 1) / (n + 1)
    said += f", so p = {p:.3g}." if n >= ENOUGH_SHUFFLES else "."
    if reached and p > 0.05:
        return said + " This run does not show that the features predict the labels."
    if n < ENOUGH_SHUFFLES:
        said += f" A test of significance needs -p shuffles {ENOUGH_SHUFFLES} or more."
    return said


def confusion(study: Study, name: str) -> pd.DataFrame:
    """Count the held-out predictions: a row for each true class, a column for each predicted."""
    classes, labels = np.unique(study.y, return_inverse=True)
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (labels, classes.searchsorted(study.true.predicted[name])), 1)
    return pd.DataFrame(counts, classes, classes)


def mistakes(study: Study) -> tuple[pd.DataFrame, str]:
    """Return the best model's confusion matrix and a title; of many classes, its largest cells."""
    name = study.best() or study.names[0]
    counts = confusion(study, name)
    if len(counts) > MOST_CLASSES:
        cells = counts.rename_axis(index="true", columns="predicted").stack()
        wrong = cells[~np.eye(len(counts), dtype=bool).ravel() & (cells > 0)]
        title = f"The commonest mistakes of {name}" if len(wrong) else f"{name} made no mistakes"
        return wrong.nlargest(MOST_CLASSES).to_frame("samples"), title
    table = counts.copy()
    if sum(len(str(label)) + 2 for label in counts) > 50:  # too wide for a terminal or a phone
        table.columns = [f"({j + 1})" for j in range(len(counts))]
        table.index = [f"({j + 1}) {label}" for j, label in enumerate(counts.index)]
    return table, f"Confusion matrix of {name}: true classes in rows, predicted ones in columns"


def markers(study: Study, names: list[str] | None) -> tuple[pd.DataFrame, str]:
    """Return each class's features of the largest weight in the classifier, and a title."""
    if CLASSIFIER not in study.names:
        return pd.DataFrame(), f"This needs {CLASSIFIER} among the models."
    weights = study.fit(CLASSIFIER)[-1].class_directions().droplevel("direction")
    weights.columns = names or [f"feature {j + 1}" for j in weights]
    table = {
        label: [f"{name} ({row[name]:+z.2f})" for name in row.abs().nlargest(N_MARKERS).index]
        for label, row in weights.iterrows()
    }
    found = pd.DataFrame(table).T.rename(columns=lambda place: place + 1)
    return found, f"The features that {CLASSIFIER} weighs most, for each class"


def about_model(study: Study, path: str) -> str:
    """Say what was saved."""
    name = str(study.best())
    said = f"Saved {name} to {path}, fitted on all {len(study.y)} samples of the folds."
    if OURS[name].network:
        said += " The file contains those samples: share it only as you would share the data."
    return said


def _spread(study: Study) -> pd.DataFrame:
    rows = study.table().query("shuffle == 0")
    return rows.groupby("model")[["accuracy", "balanced_accuracy"]].std()
