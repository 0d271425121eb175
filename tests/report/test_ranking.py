"""The ranked list of features: SciPy's numbers, and their false discovery rate."""

import inspect

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy import stats

from orthoclass.datasets import read_table
from orthoclass.report import files, folds, ranking
from orthoclass.report.folds import Samples


def samples(X, y, units=None):
    return Samples("a", X, np.asarray(y), units=np.arange(len(y)) if units is None else units)


def rank(data, scaling="none"):
    """Return the ranking, in the order of the columns."""
    return ranking.ranking(data, scaling, 0).sort_index()


def named(data):
    return ranking.discoveries(rank(data)).index.tolist()


def verdict(data):
    return ranking.verdict(rank(data), ranking.Design(data))


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize("n", [4, 5])
def test_a_small_experiment_finds_what_welchs_test_finds(n):
    X, y = normal(2 * n, 500), np.repeat(["a", "b"], n)
    X[:n, :25] += 8
    ranked, (t, p) = rank(samples(X, y)), stats.ttest_ind(X[:n], X[n:], equal_var=False)
    np.testing.assert_allclose(ranked[["F", "p"]].T, [t**2, p])
    np.testing.assert_allclose(ranked["fdr"], stats.false_discovery_control(p))
    assert named(samples(X, y))[:25] == [*range(25)]
    assert len(named(samples(X, y))) <= 28
    assert {*ranked["test"]} == {"Welch's t-test"}


@pytest.mark.parametrize(("n", "said"), [(2, "too few"), (4, "too few"), (30, "None of the 500")])
def test_too_few_samples_are_not_taken_for_no_difference(n, said):
    assert said in verdict(samples(normal(2 * n, 500), np.arange(2 * n) % 2))


def test_subjects_in_both_classes_get_the_paired_test():
    rng, patient, y = np.random.default_rng(0), np.arange(26) // 2, np.arange(26) % 2
    X = 3 * rng.normal(size=(13, 200))[patient] + rng.normal(0, 0.3, (26, 200))
    X[y == 1, :20] += 1.5
    X[:, -1], X[0, 30], patient[-1] = 0.1 * patient, np.nan, 13  # an age; a gap; two without a pair
    data = samples(X, y, patient)
    expected = stats.ttest_rel(X[:24:2, :-1], X[1:24:2, :-1], nan_policy="omit").pvalue
    np.testing.assert_allclose(rank(data)["p"], [*expected, np.nan])
    assert named(data)[:20] == [*range(20)]
    assert {*rank(data)["class"][:20]} == {1}
    assert "The 12 subjects that are in" in ranking.methods(rank(data), ranking.Design(data))
    assert named(samples(X, y)) == []


def test_a_partly_paired_study_uses_its_pairs_and_its_other_subjects():
    rng, patient, y = np.random.default_rng(0), np.r_[:8, :48], np.r_[[1] * 8, [0] * 28, [1] * 20]
    X = rng.normal(size=(56, 100))
    X[:, :5] = 3 * rng.normal(size=(48, 5))[patient] + 0.2 * X[:, :5]  # only the pairs show these
    X[y == 1, :10] += 1.5
    ranked = rank(samples(X, y, patient))
    assert named(samples(X, y, patient))[:10] == [*range(10)]
    assert ranked["test"][:10].tolist() == [ranking.PAIRED] * 5 + ["Welch's t-test"] * 5
    np.testing.assert_allclose(
        ranked["fdr"], stats.false_discovery_control((2 * ranked["p"]).clip(0, 1))
    )


def test_a_smaller_class_keeps_its_markers_when_the_spread_grows_with_the_mean():
    X, y = normal(38, 2000), np.arange(38) < 11
    X[~y, :100] += 1.8
    assert len({*named(samples(np.exp(X), y))} & {*range(100)}) > 50


@pytest.mark.skipif("equal_var" not in inspect.signature(stats.f_oneway).parameters, reason="1.16")
def test_more_classes_get_welchs_analysis_of_variance():
    X, y = normal(64, 80), np.arange(64) % 8
    X[:, 2] += 3 * (y % 2)
    X[:, 3] -= 4 * (y == 1)
    ranked, each = rank(samples(X, y)), [X[y == j] for j in range(8)]
    F, p = stats.f_oneway(*each, equal_var=False)
    np.testing.assert_allclose(ranked["F"], F)
    ordinary = [
        stats.f_oneway(*(A[y == j] for j in range(8)))[1] for A in (X, stats.rankdata(X, axis=0))
    ]
    np.testing.assert_allclose(ranked["p"], np.maximum(p, np.min(ordinary, axis=0)))
    assert named(samples(X, y)) == [2, 3]
    assert ranking.how(ranked)[3] == "lower in 1"


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_values_that_are_missing_by_class_differ_in_detection(form):
    X, y = 10 + normal(40, 60), np.repeat(["case", "control"], 20)
    X[20:, :5] = X[[0, 1, 30], 5] = np.nan
    data = samples(form(X), y)
    ranked = rank(data)
    assert ranked["rank"][:5].tolist() == [1, 2, 3, 4, 5]
    assert ranked["fdr"][:5].max() < 1e-8
    assert ranked.at[0, "p"] == pytest.approx(stats.fisher_exact([[20, 0], [0, 20]]).pvalue)
    assert ranking.how(ranked)[0] == "detected more often in case"
    gaps = ranked.loc[[0, 5], ["missing_case", "missing_control"]]
    assert gaps.to_numpy().tolist() == [[0, 20], [2, 1]]
    omitted = stats.ttest_ind(X[:20, 5], X[20:, 5], equal_var=False, nan_policy="omit")
    assert ranked.at[5, "p"] == pytest.approx(omitted.pvalue)
    assert "Fisher's exact test" in ranking.methods(ranked, ranking.Design(data))


def test_a_rare_word_marks_one_of_many_classes():
    rng, y = np.random.default_rng(0), np.arange(240) % 30
    X = rng.poisson(0.03, (240, 100)) * 1.0
    X[y == 7, 0] = [1, 9, 2, 1, 30, 1, 3, 1]
    assert named(data := samples(sp.csr_array(X), y)) == [0]
    assert ranking.how(rank(data))[0] == "detected more often in 7"


def test_more_replicates_are_not_more_detection():
    units = np.repeat(np.arange(60), np.where(np.arange(60) < 30, 6, 1))
    X = normal(len(units), 100)
    X[np.random.default_rng(1).random(X.shape) < 0.5] = np.nan
    assert named(samples(X, units < 30, units)) == []


def test_unequal_spread_is_no_difference():
    X, y = normal(60, 300), np.arange(60) < 10
    X[y] *= 3
    assert (stats.false_discovery_control(stats.ttest_ind(X[y], X[~y]).pvalue) < 0.05).sum() > 5
    assert named(samples(X, y)) == []


def test_constant_columns_change_nothing():
    X, y, units = normal(120, 300), np.arange(120) // 3 % 2, np.arange(120) // 3
    wide = samples(np.hstack([X, np.full((120, 900), 0.1)]), y, units)
    ranked = rank(wide)
    pd.testing.assert_frame_equal(ranked[:300], rank(samples(X, y, units)))
    assert 8 <= (ranked["p"] < 0.05).sum() <= 22
    assert ranked["p"][300:].isna().all()
    assert "300 features that vary" in verdict(wide)


def test_values_without_spread_are_no_certainty():
    X, y = np.tile([[0.0], [1]], (3, 1)), np.arange(6) % 2
    assert rank(samples(X, y)).at[0, "p"] == pytest.approx(2 / 20)
    assert rank(samples(X, y, np.arange(6) // 2)).at[0, "p"] == pytest.approx(2 / 8)


def test_replicates_are_no_evidence():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(16), 6)
    X = rng.normal(size=(16, 200))[subject] + rng.normal(0, 0.1, (96, 200))
    assert len(named(data := samples(X, subject % 2))) > 20
    assert named(folds.with_units(data)) == []


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_fold_changes_are_of_the_values_and_not_of_their_logarithms(form, monkeypatch):
    monkeypatch.setattr(ranking, "CELLS", 1000)  # so that there are several blocks
    X, y = 100 + 5 * normal(20, 30), np.arange(20) % 2
    X[y == 1, 17] *= 4
    row = rank(samples(form(X), y), "log1p").loc[17]
    assert row[["rank", "class", "direction", "chosen"]].tolist() == [1, 1, "higher", 1]
    assert row["fold_change"] == pytest.approx(X[1::2, 17].mean() / X[::2, 17].mean())
    deeper = samples(form(X * (1 + 9 * y[:, None])), y)  # one class was sequenced ten times as deep
    assert rank(deeper, "logcpm").at[17, "fold_change"] == pytest.approx(4 / 1.1, rel=0.05)
    row = rank(samples(form(X - 100), y)).loc[17]
    assert np.isnan(row["fold_change"])
    assert row["difference"] == pytest.approx(X[1::2, 17].mean() - X[::2, 17].mean())


DESIGNS = {
    "4 against 4": {"sizes": [4, 4], "shift": 8},
    "unequal spread": {"sizes": [10, 50], "spread": 3, "shift": 8},
    "a small class with long tails": {"sizes": [10, 50], "draw": "lognormal", "shift": 8},
    "a small class of counts": {"sizes": [10, 100], "draw": "poisson", "shift": 5},
    "rare counts": {"sizes": [5, 10, 40], "draw": "poisson", "zeros": 0.8, "shift": 20},
    "three classes": {"sizes": [6, 10, 30], "spread": 3, "shift": 16},
    "pairs": {"sizes": [8, 8], "paired": True, "shift": 4},
    "some pairs": {"sizes": [8, 16], "paired": True, "shift": 4},
    "triples": {"sizes": [8, 8, 8], "paired": True, "shift": 4},
    "detection": {"sizes": [20, 20], "gaps": 0.2},
}


def simulate(rng, planted, sizes, shift=0, spread=1, draw="normal", paired=False, gaps=0, zeros=0):
    """Return the features that are named, of 200. In the first ``planted``, class 0 differs."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = getattr(rng, draw)(size=(len(y), 200)).astype(float)
    units = np.concatenate([*map(np.arange, sizes)]) if paired else None
    X[y == 0] *= spread
    X[rng.random(X.shape) < zeros] = 0
    X[y == 0, :planted] += shift
    if paired:
        X += 3 * rng.normal(size=X.shape)[units]
    if gaps:
        X[rng.random(X.shape) < gaps] = X[y == 0, :planted] = np.nan
    return np.array(named(samples(X, y, units)))


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_a_design_keeps_its_false_discovery_rate_and_finds_what_is_planted(design, monkeypatch):
    monkeypatch.setattr(ranking, "HALVES", 1)
    rng = np.random.default_rng(0)
    on_noise = sum(len(simulate(rng, 0, **design)) > 0 for _ in range(40))
    assert on_noise <= stats.binom.ppf(0.99, 40, ranking.RATE)
    found = [simulate(rng, 20, **design) for _ in range(50)]
    assert np.mean([np.mean(features >= 20) for features in found]) < 0.07  # 5%, and its error
    assert np.mean([np.sum(features < 20) for features in found]) > 18


def test_the_files_own_descriptions_go_with_the_features(tmp_path):
    X, y = normal(9, 20), np.arange(20) % 2
    X[4] += 9 * y
    genes = pd.DataFrame(X).add_prefix("s")
    genes.insert(0, "gene", [f"g{j}" for j in range(9)])
    genes.insert(1, "Description", [f"=what gene {j} does" for j in range(9)])
    genes.to_csv(tmp_path / "a.csv", index=False)
    pd.DataFrame({"sample": genes.columns[2:], "label": y}).to_csv(tmp_path / "y.csv", index=False)
    data = folds.with_units(read_table(tmp_path / "a.csv", labels_from=tmp_path / "y.csv"))
    found = ranking.ranking(data, "none", 0)
    first = ranking.readable(found, ranking.Design(data)).iloc[0, :2]
    assert first.tolist() == ["g4", "=what gene 4 does"]
    files.write_csv(tmp_path / "g.csv", found.rename(columns={"Description": "@it"}))
    assert pd.read_csv(tmp_path / "g.csv").at[0, "'@it"] == "'=what gene 4 does"
