"""The ranked list of features."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy import stats

from orthoclass.datasets import Dataset, read_table
from orthoclass.report import files, ranking


def named(data):
    return ranking.discoveries(ranking.ranking(data, "none", 0))


@pytest.mark.parametrize("draw", ["normal", "lognormal", "standard_cauchy"])
def test_noise_names_nothing_even_with_long_tails_and_a_small_class(draw):
    X = getattr(np.random.default_rng(0), draw)(size=(40, 500))
    assert named(Dataset("a", X, np.repeat([0, 1, 2], [24, 12, 4]))).empty


def test_replicates_are_no_evidence():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(16), 6)
    X = rng.normal(size=(16, 200))[subject] + rng.normal(0, 0.1, (96, 200))
    assert len(named(Dataset("a", X, subject % 2))) > 20
    assert named(Dataset("a", X, subject % 2, groups=subject)).empty


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_planted_features_are_named_and_one_of_huge_variance_is_not(form):
    X, y = np.random.default_rng(0).normal(size=(40, 500)), np.repeat(["a", "b"], [25, 15])
    X[:, [3, 5]] += 3 * np.column_stack([y == "a", y == "b"])
    X[:, 7] *= 1000
    X[0, 5], X[:, 9] = np.nan, 0.1
    ranked = ranking.ranking(Dataset("a", form(X), y), "standard", 0)
    found = ranking.discoveries(ranked)
    assert len(found) <= 3  # a rate of 5% allows for a fluke
    found = found[:2].sort_index()
    assert found[["feature", "class", "direction"]].to_numpy().tolist() == [
        [4, "a", "higher"],
        [6, "b", "higher"],
    ]
    assert (found["chosen"] > 0.95).all()
    assert (len(ranked), ranked["chosen"].median() < 0.2) == (500, True)
    assert ranked.at[5, "mean_a"] == pytest.approx(np.nanmean(X[:25, 5]))
    assert ranked.loc[9, ["rank", "direction", "p"]].tolist() == [500, "same", 1]
    t, p = stats.ttest_ind(X[:25, 10:], X[25:, 10:])
    np.testing.assert_allclose(ranked["F"].sort_index()[10:], t**2)
    np.testing.assert_allclose(ranked["p"].sort_index()[10:], p, atol=0.02)


def test_a_feature_that_is_low_in_one_class_of_three():
    X, y = np.random.default_rng(0).normal(size=(45, 20)), np.arange(45) % 3
    X[:, 2] -= 3 * (y == 1)
    first = ranking.readable(ranking.strongest(named(Dataset("a", X, y)))).iloc[0]
    assert first[["feature", "is", "chosen"]].tolist() == ["3", "lower in 1", "1.00"]


def test_a_feature_that_is_high_in_half_of_many_classes():
    X, y = np.random.default_rng(0).normal(size=(64, 80)), np.arange(64) % 8
    X[:, 2] += 3 * (y % 2)
    first = named(Dataset("a", X, y)).iloc[0]
    assert first["feature"] == 3
    assert first["F"] == pytest.approx(stats.f_oneway(*X[:, 2].reshape(8, 8).T).statistic)


def test_the_files_own_descriptions_go_with_the_features(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(9, 20)), np.arange(20) % 2
    X[4] += 9 * y
    genes = pd.DataFrame(X).add_prefix("s")
    genes.insert(0, "gene", [f"g{j}" for j in range(9)])
    genes.insert(1, "Description", [f"=what gene {j} does" for j in range(9)])
    genes.to_csv(tmp_path / "a.csv", index=False)
    pd.DataFrame({"sample": genes.columns[2:], "label": y}).to_csv(tmp_path / "y.csv", index=False)
    found = named(read_table(tmp_path / "a.csv", labels_from=tmp_path / "y.csv"))
    assert ranking.readable(found).iloc[0, :2].tolist() == ["g4", "=what gene 4 does"]
    files.write_csv(tmp_path / "g.csv", found.rename(columns={"Description": "@it"}))
    assert pd.read_csv(tmp_path / "g.csv").at[0, "'@it"] == "'=what gene 4 does"
