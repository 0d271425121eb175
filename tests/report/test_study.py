"""Folds, shuffles, and what the report concludes."""

import os
import re

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import balanced_accuracy_score

from orthoclass import ImputeScale, ReduNet, load
from orthoclass.datasets import Dataset
from orthoclass.experiments.classifier import compare
from orthoclass.experiments.multi_redunet.splits import paper_split
from orthoclass.experiments.rectification.held_out import held_out
from orthoclass.report import (
    folds,
    memory,
    models,
    pictures,
    rectifying,
    results,
    saved,
    second,
)
from orthoclass.report.study import Settings, Study, select


def noise(y, d=8, **fields):
    return Dataset("mine", np.random.default_rng(0).random((len(y), d)), np.array(y), **fields)


def study(data, **settings):
    settings = Settings(**{"models": "rocchio", "shuffles": 0, "folds": 3} | settings)
    samples, notes = select(data, settings)
    found = Study(samples, settings)
    found.notes[:0] = notes
    return found


def test_the_scaling_never_sees_the_rows_that_it_is_tested_on(monkeypatch):
    data, seen, fit = noise([0, 1] * 9), [], ImputeScale.fit
    monkeypatch.setattr(ImputeScale, "fit", lambda self, X: seen.append(X) or fit(self, X))
    fold = study(data, scaling="standard").true.fold
    assert len(seen) == 3
    for number, X in enumerate(seen):
        np.testing.assert_array_equal(X, data.X[fold != number])


def test_replicates_leak_unless_they_are_grouped():
    subjects = np.repeat(np.arange(40), 4)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 30))[subjects] + rng.normal(0, 0.01, (160, 30))
    assert study(Dataset("a", X, subjects % 2)).true.score("knn") > 0.9
    grouped = study(Dataset("a", X, subjects % 2, groups=subjects), shuffles=1)
    assert grouped.true.score("knn") < 0.7
    for trial in (grouped.true, *grouped.controls):
        assert len({*zip(subjects, trial.fold, trial.y, strict=True)}) == 40
    assert (grouped.controls[0].y != grouped.y).any()


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_copies_of_a_row_share_a_fold(form):
    rows = np.repeat(np.arange(40), 4)
    found = study(
        Dataset("a", form(np.random.default_rng(0).normal(size=(40, 30))[rows]), rows % 2)
    )
    assert found.true.score("knn") < 0.7
    assert "exact copies of each other are kept together" in results.design(found)


def test_copies_join_groups_but_rows_that_are_equal_by_chance_do_not():
    data = noise([0] * 6, groups=np.repeat(["a", "b", "c"], 2))
    data.X[2] = data.X[1]
    assert folds.units(data).tolist() == [0, 0, 0, 0, 1, 1]
    answers = np.random.default_rng(0).integers(2, size=(60, 4)).astype(float)
    assert len({*folds.units(Dataset("a", answers, np.arange(60) % 2))}) == 60


def test_the_classifier_is_not_made_sure_by_replicates():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(30), 4)
    X = rng.normal(size=(30, 60))[subjects] + rng.normal(0, 0.1, (120, 60))
    found = study(Dataset("a", X, subjects % 2, groups=subjects), models=models.CLASSIFIER, folds=2)
    assert found.true.probability.mean() < 0.7


def test_a_group_of_several_classes_is_shuffled_within_itself():
    y, pairs = np.tile([0, 1], 20), np.repeat(np.arange(20), 2)
    result = folds.shuffled(y, pairs, np.random.default_rng(0))
    assert (result.reshape(-1, 2).sum(axis=1) == 1).all()
    assert 0.2 < np.mean(result == y) < 0.8


def test_small_classes():
    found = study(noise(["big"] * 20 + ["two"] * 2 + ["one"]), folds=5, models="all")
    assert sorted({*found.y}) == ["big", "two"]
    assert "Left out of the report and the model: 'one'" in found.notes[0]
    assert "fewer than 5 distinct samples: 'two'" in found.notes[1]
    assert results.scores(found).at["baseline: majority", "balanced"].startswith("0.500")
    assert "accuracy of 0.909, and a balanced accuracy of 0.500" in results.design(found)
    for name, guess in found.true.predicted.items():
        assert found.true.score(name) == pytest.approx(balanced_accuracy_score(found.y, guess))


@pytest.mark.parametrize("d", [1, 2, 30])
def test_the_least_data(d):
    found = study(noise([0, 0, 1, 1], d), folds=5, models="all", shuffles=1)
    assert "4 samples in 2 folds" in results.design(found)
    assert {points.shape for points in pictures.views(found)[1].values()} == {(2, 2)}


def test_too_few_groups():
    with pytest.raises(ValueError, match="at least two subjects each, and mine has 0"):
        study(noise([0] * 5 + [1] * 5, groups=np.repeat(["a", "b"], 5)))


def test_many_rows_are_sampled_openly_and_rare_classes_kept():
    found = study(noise([0] * 996 + [1] * 4), max_samples=50)
    assert np.bincount(found.y).tolist() == [49, 4]
    assert "use 53 of the 1000 samples" in found.notes[0]


def test_a_network_that_does_not_fit_in_memory_is_passed_over(monkeypatch):
    def refuse(*_):
        raise MemoryError("Too large.")

    monkeypatch.setattr(ReduNet, "fit", refuse)
    found = study(noise([0, 1] * 9), models="redunet", shuffles=1)
    assert found.names == list(models.BASELINES)
    assert found.notes == ["redunet could not run: Too large. Lower max_samples=."]
    assert results.verdict(found)[0] == "None of our models could run."
    assert list(pictures.views(found)[1]) == ["input"]


def test_noise_is_not_passed_off_as_a_result():
    found = study(noise([0, 1] * 30, d=300), models="multi-redunet", shuffles=6)
    assert "does not show that the features predict" in results.verdict(found)[1]
    held, places = pictures.views(found)
    fitted = found.fit("multi-redunet", ~held)
    assert fitted.score(found.X[~held], found.y[~held]) > 0.9  # it has learnt the noise
    first, second = (places["multi-redunet"][found.y[held] == j] for j in (0, 1))
    assert (len(first), len(second)) == (15, 15)
    assert (abs(first.mean(0) - second.mean(0)) < first.std(0) + second.std(0)).all()


def test_the_baseline_is_said_to_win_when_only_size_matters():
    data = noise([0, 1] * 15)
    data.X[:] = (data.X + 1) * (1 + 2 * data.y[:, None])
    found = study(data, shuffles=19, folds=2)
    _, control, comparison = results.verdict(found)
    assert "(1.000). The baseline wins, by more than the spread" in comparison
    assert "0 of 19 shuffles, so p = 0.05." in control
    counts = results.confusion(found.y, found.true.predicted["majority"])
    assert counts.sum(axis=1).tolist() == [15, 15]


def test_many_classes_get_a_list_of_mistakes():
    table, title = results.mistakes(study(noise(list(range(20)) * 3)))
    assert (title, len(table)) == ("The commonest mistakes of rocchio", 15)
    assert all(true != guess for true, guess in table.index)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_every_model_of_ours_is_saved_with_its_columns(form, tmp_path):
    X, names = noise([0] * 18, d=24).X, np.array([f"g{j}" for j in range(24)])
    X[X < 0.4], X[0, 0] = 0, np.nan
    data = Dataset("mine", form(X), np.array(["a", "b"] * 9), names)
    found = study(data, models="all", scaling="log1p", folds=2)
    assert found.notes == []
    assert len(pictures.views(found)[1]) == 2
    known = memory.remember(ImputeScale("log1p"), data, {})
    for name in models.OURS:
        saved.write(model := found.fit(name), known, data, tmp_path / "m.npz")
        again = load(tmp_path / "m.npz")
        assert saved.feature_names(again) == names.tolist()
        method = "predict_proba" if name == models.CLASSIFIER else "decision_function"
        got, expected = (saved.apply(getattr(m, method), data.X) for m in (again, model))
        np.testing.assert_allclose(got, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "holds"),
    [
        (models.CLASSIFIER, "contains all 26 of those samples"),
        ("multi-redunet", "contains all 26 of those samples"),
        ("nearest-subspace", "reveals the samples of .*: 'pair', 'some'"),
        ("rocchio", r"reveals the samples of .*: 'pair'\."),
    ],
)
def test_the_report_says_what_a_saved_file_gives_away(name, holds, tmp_path):
    data = noise(["many"] * 18 + ["pair"] * 2 + ["some"] * 6, d=40)
    known = memory.remember(ImputeScale(), data, {})
    said = saved.write(study(data).fit(name), known, data, tmp_path / "m.npz")
    assert re.search(holds, said)
    assert ("Only you can read it" in said) == (os.name != "nt")
    (tmp_path / "m.npz").chmod(0o644)  # a file that is replaced keeps its permissions
    assert "Others may" in saved.write(study(data).fit(name), known, data, tmp_path / "m.npz")


def test_counts_get_a_hint():
    rng, y = np.random.default_rng(0), np.arange(30) % 2
    counts = Dataset("a", rng.poisson(rng.lognormal(2, 2, 50), (30, 50)).astype(float), y)
    assert "look like counts" in results.about_counts(counts, "none")
    assert results.about_counts(counts, "logcpm") == ""
    assert results.about_counts(Dataset("a", rng.integers(1, 6, (30, 50)), y), "none") == ""


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize(("cell", "counts"), [(np.nan, [1, 0]), (0.0, [0, 0])])
def test_missing_cells_of_new_samples_are_counted(form, cell, counts):
    model = study(noise([0, 1] * 9, d=3)).fit("rocchio")
    new = Dataset("new", form(np.array([[0, cell, 0], [0, 0, 0]])), None)
    assert second.predictions(model, new, False, False)["missing_cells"].tolist() == counts


def test_no_experiment_scores_a_subject_that_a_map_was_fitted_on():
    rows = np.arange(60)
    groups = np.where(rows < 30, rows % 20, rows)  # rows 20 to 29 repeat the first ten subjects
    data = noise(rows % 2, groups=groups, was_fitted=rows < 20, is_test=rows >= 20)
    scored = {
        "your_data": select(data, Settings())[0].groups,
        "your_embeddings": rows[rectifying.held_out(data, 0)[0]],
        "Part II": rows[held_out(data)],
        "beyond": np.concatenate([test for _, test in compare.folds(data, 1)]),
    }
    for name, found in scored.items():
        assert sorted(found) == list(range(30, 60)), name
    assert len(paper_split(data, 0).y_test) == 30
