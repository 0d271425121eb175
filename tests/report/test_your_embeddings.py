"""The notebook ``your_embeddings``: from files to files."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from orthoclass import ICR, load, orthogonality
from orthoclass.datasets import Dataset, load_dataset
from orthoclass.experiments.notebook.stored import read_run
from orthoclass.report import files, folds, rectifying
from orthoclass.report.rectifying import Settings

SIZES = {"cat": 20, "dog": 15, "=eel": 10}


def arrays(frame):
    return frame.iloc[:, 1:-1].to_numpy(copy=True), frame["diagnosis"].to_numpy(str)


def test_a_run_and_then_one_from_the_saved_map(table, run, tmp_path):
    (X, y), (X_new, y_new) = arrays(table(SIZES)), arrays(table(SIZES, seed=1))
    np.save("x.npy", X.astype(np.float32))
    np.savez("new.npz", X=X_new, y=y_new)
    (tmp_path / "y.txt").write_text("\n".join(y) + "\n")
    text = run(
        "your_embeddings", data="x.npy", labels_from="y.txt", rectified="z.npz", save_model="m.npz"
    ).text
    assert "fitted on the 36 training rows" in text
    assert "No head is used" in text
    assert re.search(r"row \d+: (\S+) 1 \d\.\d\d \1 \d\.\d\d \1", text)
    Z = load_dataset("z.npz")
    assert (Z.X.dtype, Z.y.tolist()) == (np.float32, y.tolist())
    assert Z.feature_names[:4].tolist() == ["class_=eel", "class_cat", "class_dog", "rest_0"]
    icr = ICR().fit(normalize(X)[~Z.is_test], y[~Z.is_test])
    np.testing.assert_allclose(Z.X[:, :3], icr.transform(normalize(X))[:, :3], atol=1e-4)

    later = run("your_embeddings", load_model="m.npz", new_data="new.npz", new_rectified="w.npy")
    assert "45 of 45 are right" in later.text
    expected = icr.transform(normalize(X_new))
    np.testing.assert_allclose(np.load("w.npy")[:, :3], expected[:, :3], atol=1e-4)

    np.savez("new.npz", X=X, y=y)
    later = run("your_embeddings", load_model="m.npz", new_data="new.npz", new_rectified="w.npz")
    assert "9 of 9 are right" in later.text
    assert np.array_equal(load_dataset("w.npz").was_fitted, Z.was_fitted)
    np.savez("new.npz", X=X[:, ::-1])  # as from another model
    with pytest.raises(ValueError, match="Far outside the training data: 45 of the 45"):
        run("your_embeddings", load_model="m.npz", new_data="new.npz")


@pytest.mark.parametrize("suffix", ["npz", "csv", "npy"])
def test_rows_that_the_map_was_fitted_on_are_never_scored(suffix, run):
    X, y = np.random.default_rng(0).normal(size=(150, 60)), np.arange(150) % 3
    np.save("x.npy", X)
    np.savetxt("y.txt", y, "%d")
    fit = {"data": "x.npy", "labels_from": "y.txt", "head": "opl", "epochs": 6}
    run("your_embeddings", **fit, rectified=f"r.{suffix}")
    assert os.name == "nt" or not Path(f"r.{suffix}").stat().st_mode & 0o077
    back = {"data": f"r.{suffix}", "labels_from": "y.txt" * (suffix == "npy")}
    text = run("your_data", **back, models="rocchio", shuffles=0, folds=2, csv="run.csv").text
    assert "fitted on 120 of the 150 rows" in text
    scores = read_run("run.csv").table.groupby("model")
    assert {*scores["m_test"].sum()} == {30}
    assert scores["accuracy"].mean().max() < 0.6
    again = run("your_embeddings", **back, head="none")
    assert "30 are held out: the rows that the model behind these features never" in again.text


def test_rectified_features_that_lost_their_mark(tmp_path):
    names, held = ["class_a", "class_b", "rest_0"], np.arange(6) > 3
    X, y = np.random.default_rng(0).random((6, 3)), [*"ababab"]
    np.savez(tmp_path / "r.npz", X=X, y=y, feature_names=names, is_test=held)
    assert np.array_equal(files.read(tmp_path / "r.npz", {}).was_fitted, ~held)
    pd.DataFrame(X, columns=names).assign(label=y).to_csv(tmp_path / "r.csv", index=False)
    with pytest.raises(ValueError, match="not which rows the map was fitted on"):
        files.read(tmp_path / "r.csv", {})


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
    assert orthogonality(Z.iloc[:, -12:], Z["label"]) < 1e-10
    np.testing.assert_allclose(W.iloc[::-1, -12:], Z.iloc[:, -12:], atol=1e-10)
    with pytest.raises(ValueError, match="fitted on 45 of the 45 rows"):
        run("your_data", data="z.csv")


def test_a_head_gives_room_to_more_classes_than_dimensions(run):
    y = np.arange(120) % 4
    angles = y / 3 + np.random.default_rng(0).normal(0, 0.02, 120)
    np.savez("a.npz", X=(X := np.column_stack([np.cos(angles), np.sin(angles)])), y=y)
    with pytest.raises(ValueError, match=r"4 classes .* in 2 dimensions. Use head='opl'"):
        run("your_embeddings", data="a.npz", head="none")
    done = run("your_embeddings", data="a.npz", epochs=8, save_model="m.npz", rectified="z.npz")
    assert "The head's weights were trained on the samples" in done.text
    held = load_dataset("z.npz").is_test
    Z = load("m.npz").transform(X)[held]
    assert orthogonality(Z, y[held]) < 0.1
    assert (Z[:, :4].argmax(axis=1) == y[held]).all()


def test_a_head_is_chosen_where_a_class_is_two_clusters():
    rng, cluster = np.random.default_rng(0), np.arange(240) % 4
    corners = np.array([[1, 1, 1], [1, -1, 1], [-1, -1, 1], [-1, 1, 1]])
    data = Dataset("a", corners[cluster] + rng.normal(0, 0.1, (240, 3)), cluster % 2)
    chosen, why = rectifying.choose_head(folds.with_units(data), Settings(epochs=5))
    assert chosen.head == "opl"
    assert "On 48 of the training rows" in why


@pytest.mark.parametrize("head", ["auto", "opl"])
def test_held_out_rows_shape_neither_the_map_nor_the_choice(head, table, run):
    (X, y), held, said = arrays(table(SIZES)), np.arange(45) >= 30, []
    other = sp.csr_array(np.where(held[:, None], X[:, ::-1], X))
    parts = {key: getattr(other, key) for key in ("data", "indices", "indptr", "shape")}
    for name, rows in {"a": {"X": X}, "b": parts}.items():
        np.savez(f"{name}.npz", **rows, y=y, is_test=held)
        given = {"data": f"{name}.npz", "save_model": f"map_{name}.npz"}
        text = run("your_embeddings", **given, head=head, epochs=1).text
        said.append(re.findall("head is used.*?Geometry", text))
    assert said[0] == said[1]
    assert len(said[0]) == (head == "auto")
    a, b = (load(f"map_{name}.npz").transform(X)[:, :3] for name in "ab")
    np.testing.assert_allclose(a, b, atol=1e-3)


def test_the_split_keeps_groups_whole_and_every_class_in_training():
    groups = np.repeat(np.arange(21), 2)
    X, y = np.random.default_rng(0).random((42, 3)), np.where(groups == 20, 2, groups % 2)
    for seed in range(6):
        data = Dataset("a", X, y, groups=groups, is_test=np.arange(42) % 2 == 0)
        held, _ = rectifying.held_out(folds.with_units(data), seed)
        assert not {*groups[held]} & {*groups[~held]}
        assert ({*y[held]}, {*y[~held]}) == ({0, 1}, {0, 1, 2})
    data = Dataset("a", X, y, groups=groups, is_test=np.arange(42) < 9)
    assert rectifying.held_out(folds.with_units(data), 0)[0].nonzero()[0].tolist() == [*range(8)]


def test_subjects_are_held_out_whole_and_stay_named(table, run):
    frame = table({"cat": 20, "dog": 20}).sort_values("diagnosis")
    frame.assign(patient=[f"P{i // 2}" for i in range(40)]).to_csv("a.csv", index=False)
    text = run("your_embeddings", data="a.csv", label="diagnosis", rectified="z.csv").text
    assert "each of the 20 subjects (named by 'patient') are kept together" in text
    Z = load_dataset("z.csv")
    assert len({*zip(Z.groups, Z.was_fitted, strict=True)}) == len({*Z.groups}) == 20


def test_refusals(table):
    X, y = arrays(table(SIZES))
    with pytest.raises(ValueError, match="two classes to fit on and two to test on"):
        rectifying.held_out(folds.with_units(Dataset("a", X[:3], np.arange(3))), 0)
    with pytest.raises(ValueError, match="Give head='opl'"):
        Settings(head="none", n_features=8)
    X[6, 2] = np.nan
    for form in (np.asarray, sp.csr_array):
        with pytest.raises(ValueError, match="missing cells, first in sample 7"):
            rectifying.check_values(Dataset("a", form(X), y))
