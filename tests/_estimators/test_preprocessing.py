"""The preprocessing steps against scikit-learn and torch."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch import nn
from torch.nn.functional import normalize

from orthoclass import ImputeScale, UnitHead, load, save
from orthoclass._estimators import checks
from orthoclass._estimators.preprocessing import SCALINGS

containers = pytest.mark.parametrize("wrap", [np.array, sp.csr_array, torch.tensor, pd.DataFrame])


def counts(seed):
    rng = np.random.default_rng(seed)
    X = rng.poisson(1.5, size=(30, 7)).astype(float)
    X[:, 1] = 0.1
    X[rng.random(X.shape) < 0.1] = np.nan
    return X


def plain(X):
    return X.toarray() if sp.issparse(X) else np.array(X.numpy() if torch.is_tensor(X) else X)


@parametrize_with_checks([ImputeScale("standard"), ImputeScale("logcpm"), UnitHead()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@containers
@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_new_rows_get_the_training_statistics(wrap, scaling, dtype, atol):
    X, X_new = counts(0), counts(1)
    X[:, 0], X_new[0] = np.nan, 0
    imputer = SimpleImputer(keep_empty_features=True).fit(X)
    filled = imputer.transform(X_new)
    expected = {
        "none": filled,
        "standard": StandardScaler().fit(imputer.transform(X)).transform(filled),
        "log1p": np.log(1 + filled),
        "logcpm": np.log(1 + 1e6 * filled / filled.sum(axis=1, keepdims=True).clip(1e-9)),
    }[scaling]
    given = wrap(X_new.astype(dtype))
    found = ImputeScale(scaling).fit(wrap(X.astype(dtype))).transform(given)
    assert sp.issparse(found) == (sp.issparse(given) and scaling != "standard")
    assert torch.is_tensor(found) == torch.is_tensor(given)
    assert plain(found).dtype == dtype
    assert_allclose(plain(found), expected, atol=atol)
    assert_array_equal(plain(given), X_new.astype(dtype))


@containers
@pytest.mark.parametrize(
    ("scaling", "bad", "message"),
    [("log1p", -0.5, "Negative"), ("logcpm", -2, "Negative"), ("none", np.inf, "infinite")],
)
def test_a_bad_value_is_located(wrap, scaling, bad, message):
    X = counts(0)
    fitted = ImputeScale(scaling).fit(X)
    X[7, 4] = bad
    for call in (ImputeScale(scaling).fit, fitted.transform):
        with pytest.raises(ValueError, match=f"{message}.*row 7, column 4"):
            call(wrap(X))


def test_a_column_is_named_and_pandas_gaps_are_filled():
    table = pd.DataFrame({"a": [1, None, 3], "b": [0, -1, 1]}, dtype="Int64")
    assert ImputeScale().fit_transform(table)[1].tolist() == [2, -1]
    with pytest.raises(ValueError, match="row 1, column 'b'"):
        ImputeScale("log1p").fit(table)


def test_sparse_data_too_large_to_standardise(monkeypatch):
    monkeypatch.setattr(checks, "free_memory", lambda device: 10**9)
    with pytest.raises(MemoryError, match="keep them sparse"):
        ImputeScale("standard").fit_transform(sp.eye_array(20_000, format="csr"))


@containers
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_the_head_is_torchs(wrap, depth):
    X = np.nan_to_num(counts(0)) - 1
    linear = [nn.Linear(7, 5).double(), nn.Linear(5, 4, bias=False).double()][:depth]
    network = nn.Sequential(*linear[:1], *([nn.ReLU(), linear[1]] if depth == 2 else []))
    expected = normalize(network(normalize(torch.tensor(X)))).detach().numpy()
    head = UnitHead([(layer.weight, layer.bias) for layer in linear]).fit(wrap(X))
    for layer in linear:
        nn.init.zeros_(layer.weight)
    assert_allclose(plain(head.transform(wrap(X))), expected, atol=1e-12)
    assert len(head.get_feature_names_out()) == expected.shape[1]


def test_layers_that_do_not_fit():
    with pytest.raises(ValueError, match=r"Layer 1 receives 2 columns.*not \(4, 3\)"):
        UnitHead([(np.ones((2, 3)), None), (np.ones((4, 3)), None)]).fit(np.eye(3))
    with pytest.raises(ValueError, match="Layer 0 holds NaN"):
        UnitHead([(np.eye(3), [0, np.nan, 0])]).fit(np.eye(3))


@containers
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_saved_step_remembers_what_stands_for_missing(wrap, dtype, tmp_path):
    X = counts(0).astype(dtype)
    coded = np.nan_to_num(X, nan=-99.9)
    save(ImputeScale("log1p", missing=["<LOD", -99.9]).fit(wrap(coded)), tmp_path / "m.npz")
    again = load(tmp_path / "m.npz")
    expected = ImputeScale("log1p").fit_transform(X)
    assert again.missing == ["<LOD", "-99.9"]
    assert_allclose(plain(again.transform(wrap(coded))), expected, atol=1e-6)
    assert_allclose(clone(again).fit_transform(coded), expected, atol=1e-6)


@pytest.mark.parametrize(
    "step",
    [*map(ImputeScale, SCALINGS), UnitHead(), UnitHead([(np.eye(7)[:4], None), (np.eye(4), None)])],
)
def test_gradients_reach_the_input(step):
    X = 1 + torch.rand(3, 7, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.autograd.gradcheck(step.fit(X).transform, X.requires_grad_())


def test_a_filled_cell_has_no_gradient():
    X = torch.tensor([[1.0, torch.nan], [3.0, 4.0]], requires_grad=True)
    ImputeScale("log1p").fit_transform(X).sum().backward()
    assert_allclose(X.grad, [[1 / 2, 0], [1 / 4, 1 / 5]])


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_gaps_that_depend_on_the_class_are_filled_low(form, tmp_path):
    y = np.arange(40) % 2
    X = np.tile([[9.0], [9], [11], [11]], (10, 3))
    X[y == 0, 0] = X[:8, 1] = np.nan
    step = ImputeScale(fill="detection").fit(form(X), y)
    assert step.fill_.tolist() == [8, 10, 10]
    assert ImputeScale().fit(form(X), y).fill_.tolist() == [10, 10, 10]
    save(step, tmp_path / "step.npz")
    for rows in (X[:1], torch.tensor(X[:1])):
        assert load(tmp_path / "step.npz").transform(rows).tolist() == [[8, 10, 9]]


@pytest.mark.parametrize("missing", [0, "0.0", [-999, -0.0]])
@pytest.mark.parametrize("wrap", [sp.csr_array, lambda X: torch.tensor(X).to_sparse()])
def test_the_zeros_of_sparse_input_can_be_missing(missing, wrap):
    X = wrap(np.array([[1.0, 0], [3, 4], [0, 8]]))
    assert ImputeScale(missing=missing).fit_transform(X).tolist() == [[1, 6], [3, 4], [2, 8]]
