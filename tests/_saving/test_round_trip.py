"""A loaded model is the saved one, and what cannot be saved or loaded is refused."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import orthoclass
from orthoclass import (
    DCR,
    ICR,
    ConvReduNet,
    MultiReduNet,
    NearestSubspace,
    ReduNet,
    Rocchio,
    load,
    save,
)
from orthoclass._estimators.preprocessing import ImputeScale, UnitHead
from orthoclass._math import resolvent, span
from orthoclass._saving.archive import KINDS

NETWORKS = [ReduNet(2), MultiReduNet(2), MultiReduNet(2, normalize="last")]
OTHERS = [ICR(), ICR(align=False), DCR(robust=True), NearestSubspace(2), Rocchio()]
SHARPNESS = 30
networks = pytest.mark.parametrize("net", NETWORKS, ids=repr)
models = pytest.mark.parametrize("model", NETWORKS + OTHERS, ids=repr)


def blobs(m=24, d=40):
    rng = np.random.default_rng(0)
    y = np.arange(m) % 3
    return 0.3 * rng.normal(size=(m, d)) + 2 * rng.normal(size=(3, d))[y], y


def fresh(d=40):
    return np.random.default_rng(1).normal(size=(7, d))


def output(model, X):
    return model.transform(X) if hasattr(model, "transform") else model.decision_function(X)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


@pytest.fixture
def again(path):
    def round_trip(model):
        save(model, path)
        return load(path)

    return round_trip


def rewrite(path, change):
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").item())
    change(header, arrays)
    np.savez(path, header=json.dumps(header).encode(), **arrays)


def test_every_public_estimator_has_a_format():
    public = [getattr(orthoclass, name) for name in orthoclass.__all__]
    estimators = {x for x in public if isinstance(x, type) and issubclass(x, BaseEstimator)}
    assert estimators == set(KINDS.values())


@networks
@pytest.mark.parametrize("form", ["input", "span"])
@pytest.mark.parametrize("data", ["wide", "repeats", "tall"])
@pytest.mark.parametrize("wrap", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_network_to_the_last_bit(net, form, data, wrap, dtype, again):
    X, y = blobs(24, 6 if data == "tall" else 40)
    if data == "repeats":
        X[3], X[4], X[5] = X[0], 0, X[1] + X[2]
    X, X_new = X.astype(dtype), wrap(fresh(X.shape[1]).astype(dtype))
    net = clone(net).set_params(output=form, membership="paper", lam=5).fit(wrap(X), y)
    loaded = again(again(net))
    assert loaded.get_params() == net.get_params()
    assert (loaded.eta_, loaded.alpha_) == (net.eta_, net.alpha_)
    assert_array_equal(loaded.transform(X_new), net.transform(X_new))
    assert_array_equal(loaded.training_features(), net.training_features())
    assert loaded.training_features().dtype == dtype


def round_otherwise(monkeypatch):
    """Change the last bits of every layer, as another machine would."""
    factor = resolvent.factor
    monkeypatch.setattr(
        resolvent, "factor", lambda G, a: factor(G, a) * (1 + 2 * torch.finfo(G.dtype).eps)
    )


def unstable(kind):
    """Return a pipeline with 30 layers at ηα = 4, which magnify any rounding, and its rows."""
    X, y = np.random.default_rng(0).normal(size=(40, 60)).astype(np.float32), np.arange(24) % 3
    net = ReduNet(30, eta=4 * 24 * 0.1 / 60)
    if kind == "convolutional":
        X, net = X.reshape(40, 10, 6), ConvReduNet(30, n_channels=None, eta=0.0096, eps2=1e-3)
    elif kind == "transposed tensor":
        X = torch.tensor(X.T.copy(), dtype=torch.float64).T
    elif kind == "low rank":
        X = X[:, :12] @ X[:12].astype(float)
    with pytest.warns(ConvergenceWarning):
        return make_pipeline(net).fit(X[:24], y), X


@pytest.mark.parametrize("kind", ["wide", "low rank", "transposed tensor", "convolutional"])
def test_an_unstable_network_is_the_same_or_says_that_it_is_not(kind, path, monkeypatch):
    model, X = unstable(kind)
    save(model, path)
    content = pickle.dumps(model)
    for twin in (load(path), pickle.loads(content)):
        assert_array_equal(twin.transform(X), model.transform(X))

    round_otherwise(monkeypatch)
    if kind in ("wide", "convolutional"):
        for restore in (lambda: load(path), lambda: pickle.loads(content)):
            with pytest.warns(RuntimeWarning, match="cannot give the output.*smaller eta"):
                twin = restore()
            assert abs(twin.transform(X) - model.transform(X)).max() > 1e-3


@networks
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_ordinary_network_loads_quietly_under_other_rounding(net, dtype, path, monkeypatch):
    X, y = blobs()
    net = clone(net).fit(X.astype(dtype), y)
    save(net, path)
    round_otherwise(monkeypatch)
    assert 0 < abs(load(path).transform(fresh()) - net.transform(fresh())).max() < 1e-4


class Learnt(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(3, dtype=torch.float64)

    def forward(self, z, residuals):
        return self.norm(-residuals).softmax(dim=1)


@networks
def test_a_membership_that_was_trained_after_fit(net):
    net = clone(net).set_params(membership=Learnt()).fit(*blobs())
    before = net.transform(fresh())
    net.membership.eval().norm.weight.data *= 30
    assert not np.allclose(net.transform(fresh()), before, atol=1e-3)
    twin = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(net))))
    assert_array_equal(twin.transform(fresh()), net.transform(fresh()))
    for model in (net, twin):  # and training can go on
        model.membership.norm.weight.data /= 60
    assert_array_equal(twin.transform(fresh()), net.transform(fresh()))


def by_a_global(z, residuals):
    return torch.softmax(-SHARPNESS * residuals, dim=1)


def test_a_membership_that_has_changed_behind_the_models_back(monkeypatch):
    content = pickle.dumps(ReduNet(2, membership=by_a_global).fit(*blobs()))
    monkeypatch.setitem(globals(), "SHARPNESS", 1)
    with pytest.warns(RuntimeWarning, match="cannot give the output"):
        pickle.loads(content)


@networks
@pytest.mark.parametrize("wrap", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("gap", [0, 1e-4, 1e-7])
def test_the_axes_survive_a_machine_that_would_choose_others(net, wrap, gap, path, monkeypatch):
    X, y = blobs()
    X[3] = X[0] + gap * X[3]
    net = clone(net).set_params(output="span").fit(wrap(X), y)
    save(net, path)
    choose = span._farthest_first
    nudge = torch.diag(1e-15 * (torch.arange(24) == 17))  # breaks the tie for the first pivot
    monkeypatch.setattr(span, "_farthest_first", lambda G, tol: choose(G + nudge[: len(G)], tol))
    if gap == 0:
        assert not np.allclose(clone(net).fit(wrap(X), y).transform(X), net.transform(X), atol=0.1)
    assert_allclose(load(path).transform(fresh()), net.transform(fresh()), atol=1e-8)


@networks
@pytest.mark.parametrize("form", ["input", "span"])
def test_a_file_is_about_as_large_as_the_samples(net, form, path):
    rng = np.random.default_rng(0)
    entries = (rng.random(2000), (np.arange(2000) % 100, rng.integers(10**5, size=2000)))
    for X, size in [(sp.csr_array(entries), 16 * 2000), (blobs(100, 120)[0], 8 * 12000)]:
        save(clone(net).set_params(output=form).fit(X, np.arange(100) % 3), path)
        assert path.stat().st_size < size + 6000


@pytest.mark.parametrize("model", OTHERS, ids=repr)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("centred", [False, True])
def test_the_others_with_all_their_attributes(model, dtype, centred, again):
    X, y = blobs()
    model = clone(model).fit((X - centred * X.mean(axis=0)).astype(dtype), y)
    loaded = again(model)
    assert vars(loaded).keys() == vars(model).keys()
    public = [name for name in vars(model) if not name.startswith("_")]
    for name in public:
        assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)
    assert_allclose(output(loaded, fresh()), output(model, fresh()), atol=1e-12)
    if isinstance(model, ICR):
        assert (loaded.lift_ is not None) == centred
        assert_allclose(loaded.inverse_transform(model.transform(X)), X, atol=1e-10)


@pytest.mark.parametrize("model", [ReduNet(1), DCR(), NearestSubspace(), Rocchio()], ids=repr)
@pytest.mark.parametrize(
    "labels",
    [
        np.array(["größe", "猫", ""]),
        np.array(["a\0", "a", "\udcff"], dtype=object),
        pd.Series(["1", "2", "nan"], dtype="category"),
        np.array([True, False, True]),
        np.array([-1.0, 0.0, 7.0], dtype=np.float32),
        np.array([2**63 + 1, 0, 2**63], dtype=np.uint64),
    ],
    ids=["text", "objects", "categories", "booleans", "floats", "huge"],
)
def test_labels_keep_their_values_and_type(model, labels, again):
    X, y = blobs()
    model = clone(model).fit(X, labels.take(y))
    assert_array_equal(again(model).classes_, model.classes_, strict=True)


@models
def test_column_names_and_set_output(model, again):
    X, y = blobs()
    table, model = pd.DataFrame(X).add_prefix('"gène" $'), clone(model)
    if hasattr(model, "set_output"):
        model.set_output(transform="pandas")
    loaded = again(model.fit(table, y))
    assert_array_equal(loaded.feature_names_in_, model.feature_names_in_, strict=True)
    assert type(output(loaded, table)) is type(output(model, table))
    with pytest.raises(ValueError, match="feature names"):
        output(loaded, table.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        (ReduNet(2, lam=3), {"n_layers": 9, "eps2": 1, "lam": 0, "output": "span", "eta": -1}),
        (MultiReduNet(2, lam=3), {"normalize": "last", "membership": "paper", "eta": 0.001}),
        (ICR(2), {"n_iter": 7, "align": False}),
        (NearestSubspace(2), {"n_components": 1, "center": False}),
        (ImputeScale("standard"), {"scaling": "log1p"}),
    ],
)
def test_parameters_set_after_fit_wait_for_the_next_fit(model, changes, again):
    expected = output(model.fit(*blobs()), fresh())
    loaded = again(model.set_params(**changes))
    assert loaded.get_params() == model.get_params()
    assert_allclose(output(loaded, fresh()), expected, atol=1e-9)


def test_numpy_scalars_and_devices_become_plain_values(again):
    given = {"eps2": np.float32(0.5), "output": np.str_("span"), "device": torch.device("cpu")}
    net = ReduNet(np.int64(2), **given).fit(*blobs())
    loaded = again(net)
    assert repr(loaded) == "ReduNet(device='cpu', eps2=0.5, n_layers=2, output='span')"
    assert_allclose(loaded.transform(fresh()), net.transform(fresh()), atol=1e-6)
    assert again(DCR(robust=np.True_).fit(*blobs())).robust is True
    with pytest.raises(ValueError, match="lam=nan cannot be saved"):
        again(net.set_params(lam=float("nan")))


@pytest.mark.parametrize("model", [ReduNet(2), MultiReduNet(2), ICR()], ids=repr)
def test_a_gpu_that_is_not_here(model, again):
    X, y = blobs()
    model = clone(model).fit(torch.tensor(X), y)
    expected = model.transform(X)
    model.device = "cuda:99"
    if not isinstance(model, ICR):
        model._settings = replace(model._settings, tensor_device="cuda:99")
    loaded = again(model)
    assert loaded.device is None
    assert_allclose(loaded.transform(X), expected, atol=1e-9)
    if not isinstance(model, ICR):
        assert loaded.training_features().device.type == "cpu"


@networks
@pytest.mark.parametrize("wrap", [np.array, sp.csr_array, torch.tensor])
def test_a_later_change_of_the_data_is_not_saved(net, wrap, again):
    X, y = blobs()
    X = wrap(X / np.linalg.norm(X, axis=1, keepdims=True))
    net = clone(net).fit(X, y)
    expected = net.transform(fresh())
    (X.data if sp.issparse(X) else X)[:] = y[:] = 1
    assert_allclose(again(net).transform(fresh()), expected, atol=1e-9)


@models
def test_a_loaded_model_pickles_and_clones(model, again):
    X, y = blobs()
    loaded = again(clone(model).fit(X, y))
    for other in (pickle.loads(pickle.dumps(loaded)), clone(loaded).fit(X, y)):
        assert_allclose(output(other, fresh()), output(loaded, fresh()), atol=1e-9)


def test_a_pipeline_inside_a_pipeline(again):
    X, y = blobs()
    inner = make_pipeline(UnitHead([(fresh(), None)]), ICR())
    model = Pipeline([("0.x/é", inner), ("none", None), ("head", Rocchio())]).fit(X, y)
    loaded = again(model)
    assert list(loaded.named_steps) == ["0.x/é", "none", "head"]
    for other in (loaded, clone(loaded).fit(X, y)):
        assert_allclose(other.decision_function(X), model.decision_function(X), atol=1e-10)


class Mine(Rocchio):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(), "class LogisticRegression.*pickle"),
        (make_pipeline(StandardScaler(), Rocchio()), "step 'standardscaler'.*Leave it out"),
        (ReduNet(1, membership=LogisticRegression()), "membership='balanced'.*pickle"),
        (Mine(), "subclass.*plain Rocchio"),
    ],
)
def test_someone_elses_estimator_is_refused(model, message, path):
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match=message):
        save(model.fit(*blobs()), path)
    assert path.read_bytes() == b"old"


def test_a_classifier_counts_once_it_is_fitted_in(path):
    net = ReduNet(1, membership=LogisticRegression()).fit(*blobs())
    with pytest.raises(TypeError, match="classifier as its membership"):
        save(net.set_params(membership="paper"), path)


@models
def test_no_fit_or_half_of_one_is_refused(model, path):
    model = clone(model)
    with pytest.raises(NotFittedError, match="Call fit"):
        save(model, path)
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        save(path, model)
    with pytest.raises(ValueError, match="one class"):
        model.fit(np.eye(3), [0, 0, 0])
    with pytest.raises(NotFittedError, match="Call fit"):
        save(model, path)
    assert not path.exists()


def test_a_file_cut_short_or_with_a_changed_byte_is_never_misread(path):
    model = ICR(2).fit(*blobs(6, 3))
    save(model, path)
    whole, expected = path.read_bytes(), model.transform(fresh(3))
    for n in range(0, len(whole), 97):
        path.write_bytes(whole[:n])
        with pytest.raises(ValueError, match="cut short"):
            load(path)
    for n in range(0, len(whole), 13):
        path.write_bytes(whole[:n] + bytes([whole[n] ^ 0x44]) + whole[n + 1 :])
        try:
            result = load(path).transform(fresh(3))
        except ValueError as error:
            result = str(error)
        if isinstance(result, str):
            assert result.startswith(str(path))
        else:  # a time stamp, say
            assert_allclose(result, expected, atol=1e-12)


class Unpickled:
    def __reduce__(self):
        return pytest.fail, ("load ran code from the file",)


def test_a_foreign_file(path):
    for write in [
        lambda: path.write_text("a,b\n1,2\n", encoding="utf-8"),
        lambda: path.write_bytes(pickle.dumps(Unpickled())),
        lambda: np.savez(path, X=np.eye(2), y=[0, 1]),
        lambda: np.savez(path, header=["a", "b"]),
        lambda: np.savez(path, header=np.array(Unpickled())),
        lambda: torch.save({"header": 1}, path),
    ]:
        write()
        with pytest.raises(ValueError, match=r"not a model that orthoclass\.save wrote"):
            load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, a: h.update(version=9, written_by="9.0"), r"newer.*9\.0.*version 9.*Upgrade"),
        (lambda h, a: h["model"].update(kind="Later"), "newer.*'Later'.*Upgrade"),
        (lambda h, a: h["model"]["parameters"].update(later=1), "newer.*'later'.*Upgrade"),
        (lambda h, a: h["model"]["fitted"].update(n_layers=0), "damaged.*n_layers"),
        (lambda h, a: h.pop("model"), "damaged.*'model' is missing"),
        (lambda h, a: a.pop("sharpness"), "damaged.*'sharpness' is missing"),
        (lambda h, a: a.update(labels=a["labels"][1:]), "damaged.*labels has shape"),
        (lambda h, a: a.update(labels=a["labels"] + 1), "damaged.*labels"),
        (lambda h, a: a["samples.indices"].fill(40), "damaged.*ind(ex|ices).* < 40"),
        (lambda h, a: a["samples.data"].fill(np.nan), "damaged.*samples.data"),
        (lambda h, a: a.update(classes=np.array([Unpickled()])), "damaged"),
    ],
)
def test_a_newer_or_altered_file(change, message, path):
    X, y = blobs()
    save(ReduNet(1).fit(sp.csr_array(X), y), path)
    rewrite(path, change)
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_file_in_the_other_byte_order_that_lacks_a_parameter(path):
    def change(header, arrays):
        del header["model"]["parameters"]["lam"]
        arrays.update({name: a.astype(a.dtype.newbyteorder()) for name, a in arrays.items()})

    net = ReduNet(2, output="span").fit(*blobs())
    save(net, path)
    rewrite(path, change)
    assert_allclose(load(path).transform(fresh()), net.transform(fresh()), atol=1e-9)
