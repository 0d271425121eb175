"""The estimators against the papers' algorithms as printed."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from orthoclass import MultiReduNet, ReduNet, rate_reduction, reference
from orthoclass._estimators import flat_network
from orthoclass._math import span
from orthoclass._math.batches import class_batches
from orthoclass.datasets import load_dataset


def make(kind):
    """Return training rows, their labels (in no order) and new rows."""
    rng = np.random.default_rng(0)
    m, d = {"tall": (150, 12), "square": (40, 40), "between": (60, 45)}.get(kind, (48, 130))
    m, d = {"sparse tall": (150, 30), "many of low rank": (1100, 1150)}.get(kind, (m, d))
    y = rng.permutation(np.arange(m) % 3)
    if kind == "imbalanced":
        y = rng.permutation(np.repeat([0, 1, 2], [m - 6, 5, 1]))
    labels = np.r_[y, rng.integers(3, size=15)]
    X = rng.normal(size=(m + 15, d)) + rng.normal(size=(3, d))[labels]
    if "rank" in kind:
        r = 300 if kind.startswith("many") else 9
        X = X[:, :r] @ rng.normal(size=(r, d))
        X[-3:] += rng.normal(size=(3, d))
    if kind.startswith("spectrum"):
        U, _, V = np.linalg.svd(X, full_matrices=False)
        X = U * np.geomspace(1, float(kind.split()[1]), len(V)) @ V
        X[-3:] = rng.normal(size=(3, d))
    if kind == "nearly parallel":
        X = 1 + 0.01 * X
    if kind.startswith("sparse"):
        X *= rng.random(X.shape) < 0.2
    if "repeats" in kind:
        X[:8] = X[8:16]
        X[20] = X[21] + X[22]
        X[23] = 0
    return X[:m], y, X[m:]


def literal(net, X, y, X_new):
    options = net.get_params(deep=False) | {"eta": net.eta_}
    del options["output"], options["device"]
    algorithm = reference.redunet if isinstance(net, ReduNet) else reference.multi_redunet
    return [Z.numpy() for Z in algorithm(*map(torch.from_numpy, (X, y, X_new)), **options)]


def fitted(Net, X, y, step, sparse=False, **options):
    eta = step * len(X) * 0.1 / X.shape[1]
    return Net(eta=eta, **options).fit(sp.csr_array(X) if sparse else X, y)


KINDS = [
    *("wide", "tall", "square", "between", "imbalanced", "low rank", "repeats", "nearly parallel"),
    *("sparse", "sparse tall", "sparse repeats", "sparse low rank"),
    *("spectrum 1e-3", "spectrum 1e-5", "spectrum 1e-6"),
]
steep = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@steep
@pytest.mark.parametrize("membership", ["paper", "balanced"])
@pytest.mark.parametrize("kind", [*KINDS, "spectrum 1e-12"])
def test_features_are_those_of_the_printed_algorithm(Net, kind, membership):
    X, y, X_new = make(kind)
    sparse = kind.startswith("sparse")
    for step in (0.1, 1, 4, 30):
        net = fitted(Net, X, y, step, sparse, membership=membership)
        Z, Z_new = literal(net, X, y, X_new)
        atol = 1e-8 if step <= 4 and kind in KINDS else 1e-5
        assert_allclose(net.training_features(), Z, atol=atol, rtol=0)
        assert_allclose(
            net.transform(sp.csr_array(X_new) if sparse else X_new), Z_new, atol=atol, rtol=0
        )


@pytest.mark.parametrize("kind", ["repeats", "low rank"])
@pytest.mark.parametrize("long_row", [1, 1000])
def test_multi_redunet_takes_the_span_of_all_rows_only_if_they_are_long(
    kind, long_row, monkeypatch
):
    monkeypatch.setattr(flat_network, "LONG_ROW", long_row)
    X, y, X_new = make(kind)
    net = fitted(MultiReduNet, X, y, 1)
    assert (net.to_module().encode(torch.tensor(X)).shape[1] < 130) == (long_row == 1)
    assert_allclose(net.transform(X_new), literal(net, X, y, X_new)[1], atol=1e-9, rtol=0)


@pytest.mark.parametrize("kind", ["low rank", "repeats"])
def test_so_it_does_for_many_long_rows_only_if_their_rank_is_low(kind, monkeypatch):
    monkeypatch.setattr(flat_network, "LONG_ROW", 1)
    monkeypatch.setattr(flat_network, "FEW_ROWS", 1)
    monkeypatch.setattr(span, "FEW_ROWS", 16)
    X, y, X_new = make(kind)
    net = fitted(MultiReduNet, X, y, 1)
    assert (net.to_module().encode(torch.tensor(X)).shape[1] < 130) == (kind == "low rank")
    assert_allclose(net.transform(X_new), literal(net, X, y, X_new)[1], atol=1e-9, rtol=0)
    assert np.array_equal(pickle.loads(pickle.dumps(net)).transform(X_new), net.transform(X_new))


def test_a_sharp_softmax_is_exact_even_on_the_border_of_two_classes():
    """The new rows close in on the border between two classes, down to 1e-12."""
    X, y, X_new = make("tall")
    net = ReduNet(1, lam=1e5).fit(X, y)
    a, b = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)
    for _ in range(40):
        X_new = np.r_[X_new, [(a + b) / 2]]
        first = next(net.staged_membership(X_new[-1:]))[0, 0] > 0.5
        a, b = (X_new[-1], b) if first else (a, X_new[-1])
    assert_allclose(next(net.staged_membership(X_new))[-1, :2], 0.5, atol=1e-3)
    assert_allclose(net.transform(X_new), literal(net, X, y, X_new)[1], atol=1e-10, rtol=0)


@pytest.mark.parametrize("d", [300, 600])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_classes_with_duplicates_agree(Net, d, dtype):
    """At 300 features the first class has more rows than that, and the second over 100."""
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], [320, 140, 20])
    X = rng.normal(size=(500, d)) + rng.normal(size=(3, d))[np.r_[y, [0, 1] * 10]]
    X[:40], X[330:340] = X[40:80], X[340] + X[341:351]
    X, X_new = np.split(X.astype(dtype), [480])
    net, atol = fitted(Net, X, y, 1, n_layers=2), 1e-5 if dtype == np.float32 else 1e-10
    Z, Z_new = literal(net, X.astype(float), y, X_new.astype(float))
    assert_allclose(net.training_features(), Z, atol=atol, rtol=0)
    for found in (net.transform(X_new), net.to_module()(torch.tensor(X_new))):
        assert_allclose(found, Z_new, atol=atol, rtol=0)


def test_a_soft_membership_agrees_too(Net):
    X, y, X_new = make("wide")
    net = fitted(Net, X, y, 1, lam=3.0)
    assert next(net.staged_membership(X_new)).max() < 0.95
    assert_allclose(net.transform(X_new), literal(net, X, y, X_new)[1], atol=1e-12)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("lam", [3.0, 500.0])
@pytest.mark.parametrize("d", [20, 260])
def test_classes_of_many_sizes_agree(Net, d, lam, sparse):
    """They fill several padded batches, and at 260 features the largest is not a small class."""
    rng, sizes = np.random.default_rng(0), [3, 110, 1, 30, 2, 28, *[4] * 10]
    y = rng.permutation(np.repeat(np.arange(16), sizes))
    X = rng.normal(size=(2 * len(y), d)) + rng.normal(size=(16, d))[np.r_[y, y]]
    X, X_new = np.split(X * (X > 0), 2)
    X[np.flatnonzero(y == 3)[:5]] = X[np.flatnonzero(y == 3)[5]]
    assert len(class_batches(torch.tensor(y), torch.device("cpu"))) > 2
    net = fitted(Net, X, y, 1, sparse, n_layers=2, lam=lam)
    Z, Z_new = literal(net, X, y, X_new)
    assert_allclose(net.training_features(), Z, atol=1e-9, rtol=0)
    assert_allclose(net.transform(X_new), Z_new, atol=1e-9, rtol=0)


def test_float32_keeps_the_membership_of_nearly_parallel_rows():
    """Their residuals are small differences of squares, which float32 alone would lose."""
    X, y, X_new = (A.astype(np.float32) for A in make("nearly parallel"))
    single, double = (ReduNet(1).fit(X.astype(dtype), y) for dtype in (np.float32, np.float64))
    pi, expected = (next(net.staged_membership(X_new)) for net in (single, double))
    assert expected.max(axis=1).max() < 0.99
    assert_allclose(pi, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("normalize", ["each", "last"])
@pytest.mark.parametrize("membership", ["paper", "balanced"])
@pytest.mark.parametrize("wrap", [np.asarray, sp.csr_array])
def test_float32_keeps_the_membership_of_rows_that_are_in_two_classes(normalize, membership, wrap):
    """Both residuals are short, and a basis that is orthonormal only in float32 would blur them."""
    rng, y = np.random.default_rng(1), np.arange(80) % 4
    X = (rng.normal(size=(80, 150)) + rng.normal(size=(4, 150))[y] / 2).astype(np.float32)
    X[y == 1] = X[y == 0][::-1]  # in another order, so that the two classes round differently
    net, both = MultiReduNet(normalize=normalize, membership=membership), (X, X.astype(float))
    pi, expected = (list(net.fit(A, y).staged_membership(A)) for A in map(wrap, both))
    assert_allclose(expected[0][y == 0, :2], 0.5, atol=1e-6)
    assert_allclose(pi, expected, atol=5e-4 if membership == "paper" else 2e-5, rtol=0)


def test_many_rows_of_low_rank_agree(Net):
    X, y, X_new = make("many of low rank")
    net = fitted(Net, X, y, 1, n_layers=1)
    assert_allclose(net.transform(X_new), literal(net, X, y, X_new)[1], atol=1e-8)


@pytest.mark.parametrize("kind", ["wide", "tall", "sparse repeats"])
@pytest.mark.parametrize(
    "classifier", [RandomForestClassifier(5, max_depth=2, random_state=0), LogisticRegression()]
)
def test_a_classifier_as_membership_agrees(Net, kind, classifier):
    X, y, X_new = make(kind)
    net = fitted(Net, X, y, 1, kind.startswith("sparse"), membership=classifier, n_layers=3)
    Z, Z_new = literal(net, X, y, X_new)
    assert_allclose(net.training_features(), Z, atol=1e-8)
    assert_allclose(net.transform(X_new), Z_new, atol=1e-8)
    assert not hasattr(classifier, "classes_")


@pytest.mark.parametrize("kind", ["wide", "tall", "low rank", "sparse repeats", "sparse tall"])
def test_span_output_keeps_every_product_with_a_training_feature(Net, kind):
    X, y, X_new = make(kind)
    sparse = kind.startswith("sparse")
    net = fitted(Net, X, y, 1, sparse, output="span")
    Z, Z_new = literal(net, X, y, X_new)
    P, P_new = net.training_features(), net.transform(X_new)
    assert P.shape[1] == P_new.shape[1] == np.linalg.matrix_rank(X) + 1
    assert_allclose(np.r_[P, P_new] @ P.T, np.r_[Z, Z_new] @ Z.T, atol=1e-8)
    assert_allclose(np.linalg.norm(P_new, axis=1), np.linalg.norm(Z_new, axis=1), atol=1e-8)
    assert not P[:, -1].any()
    assert not net.transform(X)[:, -1].any()


@pytest.mark.parametrize("kind", ["wide", "tall"])
def test_each_stage_is_the_network_of_that_depth(Net, kind):
    X, y, X_new = make(kind)
    deep = Net(3).fit(X, y)
    rates = deep.rates()
    assert_allclose(deep.training_features(0), X / np.linalg.norm(X, axis=1, keepdims=True))
    for depth, Z_new in zip((1, 2, 3), deep.staged_transform(X_new), strict=True):
        Z, expected = literal(Net(depth).fit(X, y), X, y, X_new)
        assert_allclose(Z_new, expected, atol=1e-10)
        assert_allclose(deep.training_features(depth), Z, atol=1e-10)
        assert_allclose(deep.training_features(depth - 4), Z, atol=1e-10)
        assert rates.loc[depth, "rate_reduction"] == pytest.approx(rate_reduction(Z, y))


@pytest.mark.parametrize("membership", ["paper", "balanced"])
def test_membership_is_the_softmax_of_the_residuals(Net, membership):
    X, y, X_new = make("imbalanced")
    net = Net(lam=0.01, membership=membership).fit(X, y)
    Z, z = (A / np.linalg.norm(A, axis=1, keepdims=True) for A in (X, X_new))
    logits = []
    for Zj in (Z[y == j] for j in range(3)):
        a = 130 / (len(Zj) * 0.1)
        residual = np.linalg.norm(z @ np.linalg.inv(np.eye(130) + a * Zj.T @ Zj), axis=1)
        logits.append(-0.01 * (a if membership == "paper" else 1) * residual)
    expected = np.exp(logits) / np.exp(logits).sum(axis=0)
    assert_allclose(next(net.staged_membership(X_new)), expected.T, atol=1e-12)


def test_float32_stays_close_to_float64_on_real_data(Net):
    data = load_dataset("khan_srbct")
    X, y = data.X.astype(np.float32), data.y
    single = Net().fit(X[:63], y[:63]).transform(X[63:])
    double = Net().fit(X[:63].astype(float), y[:63]).transform(X[63:].astype(float))
    assert single.dtype == np.float32
    assert_allclose(single, double, atol=1e-4)


@pytest.mark.parametrize("wrap", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("seed", range(4))
def test_the_rank_of_real_images_is_that_of_an_svd(seed, wrap):
    """Rare pixels give images an exact rank, but singular values that fall off steeply to it."""
    data = load_dataset("mnist_5k")
    rows = np.random.default_rng(seed).permutation(5000)
    X, y, X_new = data.X[rows[:700]] / 255, data.y[rows[:700]] % 2, data.X[rows[-9:]] / 255
    net = ReduNet(1, output="span").fit(wrap(X), y)
    Z, Z_new = literal(net, X, y, X_new)
    assert net.training_features().shape[1] == np.linalg.matrix_rank(X) + 1
    assert_allclose(net.transform(X_new) @ net.training_features().T, Z_new @ Z.T, atol=1e-8)
