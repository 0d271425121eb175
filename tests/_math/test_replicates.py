import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits, load_iris, load_wine

from orthoclass._math import replicates
from orthoclass._math.replicates import find_replicates

FORMS = [np.array, sp.csr_array]


def repeated(subjects, times, d, noise, seed=0):
    """Return rows, labels that follow the subjects, and each subject's first row."""
    rng, subject = np.random.default_rng(seed), np.arange(subjects * times) // times
    X = rng.normal(size=(subjects, d))[subject] + noise * rng.normal(size=(len(subject), d))
    return X, subject % 2, times * subject


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("d", [5, 40, 1000])
def test_exact_and_rounded_copies(form, d):
    X, y, _ = repeated(40, 1, d, 0)
    rows = np.r_[0:40, 0:3, 2:5, [7] * 50]
    X = np.r_[X, X[:3].round(3), X[2:5].round(2), X[[7] * 50]] * np.logspace(-6, 6, d)
    for found in find_replicates(form(X), y[rows]):
        assert_array_equal(found, rows)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("subjects", "times", "d", "noise"),
    [(24, 3, 40, 0.1), (30, 2, 40, 0.4), (30, 3, 1000, 0.5), (4, 3, 100, 0.2), (10, 15, 50, 0.2)],
)
def test_replicates_are_grouped_but_are_no_copies(form, subjects, times, d, noise):
    X, y, first = repeated(subjects, times, d, noise)
    found = find_replicates(form(X), y)
    assert_array_equal(found.groups, first)
    assert_array_equal(found.copies, np.arange(len(y)))


@pytest.mark.parametrize("form", FORMS)
def test_missing_cells_and_other_labels_do_not_hide_them(form):
    X, _, first = repeated(20, 3, 200, 0.1)
    X[np.random.default_rng(1).random(X.shape) < 0.03] = np.nan
    X[:, 0] = np.nan
    assert_array_equal(find_replicates(form(X), np.arange(60) % 3).groups, first)


def test_unsorted_sparse_rows_are_left_as_they_were():
    X, y, first = repeated(20, 3, 50, 0.1)
    unsorted = sp.csr_array(X)[:, np.arange(50)[::-1]]
    assert not unsorted.has_sorted_indices
    assert_array_equal(find_replicates(unsorted, y).groups, first)
    assert_array_equal(unsorted.toarray(), X[:, ::-1])


def ordinary():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    tight, _, first = repeated(12, 4, 100, 0.01)
    return {
        "wine": load_wine(return_X_y=True),
        "digits": load_digits(n_class=3, return_X_y=True),
        "iris, less its one copy": [np.delete(A, 142, 0) for A in load_iris(return_X_y=True)],
        "small tight classes": (tight, first),
        "two columns": (rng.normal(size=(200, 2)), y),
        "a line in many columns": (rng.normal(size=(200, 1)) * rng.normal(size=50), y),
        "yes or no": (rng.integers(2, size=(200, 6)), y),
        "one-hot": (np.eye(4)[rng.integers(4, size=(200, 4))].reshape(200, 16), y),
        "one word each": (sp.eye_array(200, 5000, format="csr") + sp.eye_array(200, 5000, k=9), y),
        "two rows": (np.eye(2, 30), y[:2]),
        "constant": (np.ones((200, 3)), y),
    }


@pytest.mark.parametrize("name", ordinary())
def test_ordinary_rows_stay_alone(name):
    X, y = ordinary()[name]
    assert_array_equal(find_replicates(X, y).groups, np.arange(len(y)))


def test_many_rows_are_compared_in_blocks(monkeypatch):
    monkeypatch.setattr(replicates, "BLOCK", 256)
    X, y, first = repeated(1000, 3, 30, 0.1)
    tracemalloc.start()
    groups = find_replicates(X, y).groups
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.mean(groups == first) > 0.98
    assert peak < 8 * 3000**2 / 8
