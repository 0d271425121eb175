import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from orthoclass import NearestSubspace


def literal(X, y, X_new, k, center):
    distances = []
    for Xj in (X[y == j] for j in np.unique(y)):
        mean = Xj.mean(axis=0) * center
        U = np.linalg.svd(Xj - mean, full_matrices=False)[2]
        U = U[: min(k, X.shape[1] - 1, np.linalg.matrix_rank(Xj - mean))]
        distances.append((((X_new - mean) - (X_new - mean) @ U.T @ U) ** 2).sum(axis=1))
    return np.transpose(distances)


def data(m, d):
    rng = np.random.default_rng(0)
    y = np.r_[3, np.arange(m - 1) % 3]  # one class has a single sample
    return rng.normal(size=(m, d)) + 1, y, rng.normal(size=(9, d))


@parametrize_with_checks([NearestSubspace(), NearestSubspace(1, center=False)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("wrap", [np.asarray, sp.csr_array, torch.tensor])
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize(("m", "d", "k"), [(31, 50, 3), (31, 50, 20), (90, 6, 10), (31, 50, 0)])
def test_distances_are_those_of_an_svd(m, d, k, center, wrap):
    k = k if center else max(k, 1)
    X, y, X_new = data(m, d)
    given, new = wrap(X), wrap(X_new)
    with torch.device("meta"):  # would catch a tensor made on the default device
        model = NearestSubspace(k, center=center).fit(given, y)
        scores, predicted = model.decision_function(new), model.predict(new)
    expected = literal(X, y, X_new, k, center)
    assert_allclose(scores.tolist(), -expected, atol=1e-10)
    assert isinstance(predicted, np.ndarray)
    if k or center:
        assert_array_equal(predicted, expected.argmin(axis=1))


def test_a_large_class_takes_the_partial_eigensolver():
    X, _, X_new = data(1030, 1020)
    y = np.arange(1030) // 1010 + (np.arange(1030) == 1029)
    scores = NearestSubspace(3).fit(X, y).decision_function(X_new)
    assert_allclose(scores, -literal(X, y, X_new, 3, True), atol=1e-8)


@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_scale_changes_no_prediction(factor):
    X, y, X_new = data(31, 50)
    names = np.array(list("dcba"))[y]
    expected = NearestSubspace().fit(X, names).predict(X_new)
    assert_array_equal(NearestSubspace().fit(X * factor, names).predict(X_new * factor), expected)


def test_bad_input():
    X, y, _ = data(31, 50)
    with pytest.raises(ValueError, match="True, False"):
        NearestSubspace(center="yes").fit(X, y)
    with pytest.raises(ValueError, match="only one class"):
        NearestSubspace().fit(X, 0 * y)
    X[2, 5] = np.nan
    with pytest.raises(ValueError, match="row 2, column 5"):
        NearestSubspace().fit(X, y)


def test_distances_that_overflow_are_refused():
    model = NearestSubspace(1).fit([[1, 0], [2, 0], [0, 1], [0, 2]], [0, 0, 1, 1])
    with pytest.raises(ValueError, match="overflow"):
        model.predict([[1, 1], [0, 1e200]])


def test_two_large_distances_are_subtracted_before_they_are_rounded():
    X, far = np.float32([[0, 0], [0, 0], [1, 0], [1, 0]]), np.float32([[3, 1e5]])
    model = NearestSubspace(0).fit(X, [0, 0, 1, 1])
    assert_allclose(model.decision_function(far), [3**2 - 2**2], rtol=1e-5)
