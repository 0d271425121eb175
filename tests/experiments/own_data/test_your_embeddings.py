"""The notebook ``your_embeddings``: from files to files."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from orthoclass import ICR, load, orthogonality
from orthoclass.datasets import Dataset, load_dataset
from orthoclass.experiments.own_data import geometry, rectifying
from orthoclass.experiments.own_data.rectifying import Run, Settings

SIZES = {"cat": 20, "dog": 15, "=eel": 10}


def arrays(frame):
    return frame.iloc[:, 1:-1].to_numpy(copy=True), frame["diagnosis"].to_numpy(str)


def test_by_papermill_and_then_from_the_saved_map(table, papermill, run, tmp_path):
    (X, y), (X_new, y_new) = arrays(table(SIZES)), arrays(table(SIZES, seed=1))
    np.save("x.npy", X.astype(np.float32))
    np.savez("new.npz", X=X_new, y=y_new)
    (tmp_path / "y.txt").write_text("\n".join(y) + "\n")
    text = papermill(
        "your_embeddings", data="x.npy", labels_from="y.txt", rectified="z.npz", save_model="m.npz"
    )
    assert "fitted on the 36 training rows" in text
    Z = load_dataset("z.npz")
    assert (Z.X.dtype, Z.y.tolist()) == (np.float32, y.tolist())
    assert Z.feature_names[:4].tolist() == ["class_=eel", "class_cat", "class_dog", "rest_0"]
    icr = ICR().fit(normalize(X)[~Z.is_test], y[~Z.is_test])
    np.testing.assert_allclose(Z.X[:, :3], icr.transform(normalize(X))[:, :3], atol=1e-4)

    later = run("your_embeddings", load_model="m.npz", new_data="new.npz", new_rectified="w.npy")
    assert "45 of 45 are right" in later.text
    expected = icr.transform(normalize(X_new))
    np.testing.assert_allclose(np.load("w.npy")[:, :3], expected[:, :3], atol=1e-4)


def test_tables_in_and_out_with_the_map_fitted_on_all_rows(table, run):
    (frame := table(SIZES)).to_csv("a.csv", index=False)
    frame.drop(columns="diagnosis").iloc[::-1, ::-1].to_csv("b.csv", index=False)
    done = run(
        "your_embeddings", data="a.csv", method="dcr", fit_on="all", rectified="z.csv",
        new_data="b.csv", new_rectified="w.csv",
    )  # fmt: skip
    assert "fitted again, on all 45 rows" in done.text
    Z, W = pd.read_csv("z.csv"), pd.read_csv("w.csv")
    assert Z["sample"].tolist() == frame["id"].tolist()
    assert ({*Z["part"]}, {*Z["label"]}) == ({"train"}, {"cat", "dog", "'=eel"})
    assert orthogonality(Z.iloc[:, 4:], Z["label"]) < 1e-10
    np.testing.assert_allclose(W.iloc[::-1, 2:], Z.iloc[:, 4:], atol=1e-10)


def test_a_head_gives_room_to_more_classes_than_dimensions(run):
    y = np.arange(120) % 4
    angles = y / 3 + np.random.default_rng(0).normal(0, 0.02, 120)
    np.savez("a.npz", X=(X := np.column_stack([np.cos(angles), np.sin(angles)])), y=y)
    with pytest.raises(ValueError, match=r"4 classes .* in 2 dimensions. Use -p head opl"):
        run("your_embeddings", data="a.npz")
    done = run("your_embeddings", data="a.npz", head="opl", epochs=8, save_model="m.npz")
    Z = load("m.npz").transform(X)[done.run.unseen]
    assert orthogonality(Z, y[done.run.unseen]) < 0.1
    assert (Z[:, :4].argmax(axis=1) == y[done.run.unseen]).all()


@pytest.mark.parametrize("head", ["none", "opl"])
def test_held_out_rows_do_not_shape_the_map(head, table):
    X, y = arrays(table(SIZES))
    settings = Settings(head=head, epochs=1)
    first = Run(Dataset("a", X, y), settings)
    other = np.where(first.unseen[:, None], X[:, ::-1], X)
    second = Run(Dataset("a", sp.csr_array(other), y), settings)
    np.testing.assert_allclose(first.model.transform(X), second.model.transform(X), atol=1e-3)


def test_the_split_keeps_groups_whole_and_every_class_in_training():
    groups = np.repeat(np.arange(21), 2)
    y = np.where(groups == 20, 2, groups % 2)
    for seed in range(6):
        data = Dataset("a", None, y, groups=groups, is_test=np.arange(42) % 2 == 0)
        held, _ = rectifying.held_out(data, seed)
        assert not {*groups[held]} & {*groups[~held]}
        assert ({*y[held]}, {*y[~held]}) == ({0, 1}, {0, 1, 2})


def test_wide_classes_get_advice(table):
    X, y = arrays(table(SIZES))
    assert geometry.advice(Run(Dataset("a", X, y), Settings())) == []
    X += 3 * np.random.default_rng(0).normal(size=X.shape)
    assert "-p head opl" in geometry.advice(Run(Dataset("a", X, y), Settings()))[-1]


def test_refusals(table):
    X, y = arrays(table(SIZES))
    with pytest.raises(ValueError, match="two classes to fit on and two to test on"):
        Run(Dataset("a", X[:3], np.arange(3)), Settings())
    with pytest.raises(ValueError, match="Add -p head opl"):
        Settings(n_features=8)
    X[6, 2] = np.nan
    for form in (np.asarray, sp.csr_array):
        with pytest.raises(ValueError, match="missing cells, first in sample 7"):
            Run(Dataset("a", form(X), y), Settings())
