"""The experiments of the second paper, each against a case whose answer is known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import top_k_accuracy_score

from orthoclass import ICR, orthogonality
from orthoclass.datasets import Dataset, load_dataset
from orthoclass.experiments import backbone
from orthoclass.experiments.notebook.synthetic import around, simplex_classes
from orthoclass.experiments.published import published
from orthoclass.experiments.rectification import coordinates, dimension, report
from orthoclass.experiments.rectification.embeddings import (
    Embedding,
    load_embedding,
    load_embeddings,
    measure_each,
)
from orthoclass.experiments.rectification.held_out import held_out
from orthoclass.experiments.rectification.stages import stages, top
from orthoclass.experiments.training.data import image_split
from orthoclass.experiments.training.loop import embed, train
from orthoclass.experiments.training.recipe import Recipe
from orthoclass.experiments.training.resnet import HEADS, ResNet9


def embedding(X, y, name="made", **outliers):
    return Embedding(Dataset(name, X, y, is_test=np.arange(len(y)) >= len(y) // 2), outliers)


@pytest.fixture(scope="module")
def leaning():
    """Five tight classes, of which the first two are 30° apart."""
    centres = np.eye(5, 12)
    centres[1, :2] = np.cos(np.pi / 6), np.sin(np.pi / 6)
    return embedding(*around(centres, 1000, spread=0.1))


def test_top_agrees_with_scikit_learn_and_a_tie_is_no_hit():
    rng = np.random.default_rng(0)
    scores, y = rng.normal(size=(200, 9)), np.arange(200) % 9
    assert top(scores, y) == {f"top{k}": top_k_accuracy_score(y, scores, k=k) for k in (1, 5)}
    assert top(0 * scores, y) == {"top1": 0, "top5": 0}
    assert top(np.array([-1.0, 2.0, 3.0]), np.array([0, 1, 0]))["top1"] == 2 / 3


def test_each_round_is_the_estimators(leaning):
    X, y, X_test, _ = leaning.split()
    found = dict(stages(X, y, [X_test], [1, 2, 3]))
    assert list(found) == ["before", "DCR", "ICR 1", "ICR 2", "ICR 3", "linear"]
    expected = ICR(2, lift=False, align=False).fit(X, y).transform(X_test)
    np.testing.assert_allclose(found["ICR 2"][0], expected)
    with pytest.raises(ValueError, match="at least one round"):
        next(stages(X, y, [X], []))


def test_a_subjects_rows_stay_together_and_fitted_rows_are_never_held_out():
    X, y, rows = np.ones((60, 2)), np.arange(60) // 30, np.arange(60)
    held = held_out(Dataset("made", X, y, groups=rows // 3))
    assert np.bincount(y[held]).tolist() == [6, 6]
    assert set(rows[held] // 3).isdisjoint(rows[~held] // 3)
    fitted = rows % 3 > 0
    assert (held_out(Dataset("made", X, y, was_fitted=fitted)) == ~fitted).all()
    assert not held_out(Dataset("made", X, y, is_test=rows % 2 > 0, was_fitted=fitted))[
        fitted
    ].any()
    with pytest.raises(ValueError, match="no map was fitted on"):
        held_out(Dataset("made", X, y, was_fitted=rows >= 0))


def test_stages_that_cannot_exist_are_left_out():
    def names(X, y):
        return [name for name, _ in stages(X, y, [X], [2])]

    X, y = simplex_classes(400, 8, 4, spread=0.1)
    assert names(X - X.mean(axis=0), y) == ["before", "DCR", "ICR 2", "lifted DCR", "lifted ICR 2"]
    assert names(X[:, :3], y) == ["before"]


def test_seeds_form_a_family_and_the_cache_follows_data_and_settings(leaning, tmp_path):
    calls = []

    def measure(one, power):
        calls.append(one.name)
        return [{"value": one.data.X.sum() ** power}]

    second = Embedding(replace(leaning.data, name="made_seed12.npz", X=-leaning.data.X), {})
    first = measure_each([leaning, second], measure, str(tmp_path), power=1)
    assert first[["embedding", "seed"]].to_numpy().tolist() == [["made", 0], ["made", 12]]
    assert first["value"][0] == -first["value"][1]
    assert measure_each([leaning, second], measure, str(tmp_path), power=1).equals(first)
    assert len(calls) == 2
    measure_each([leaning], measure, str(tmp_path), power=2)
    assert len(calls) == 3


def test_the_cache_follows_the_code_of_a_notebooks_functions(leaning, tmp_path):
    def measured_by(name, value):
        source = (
            f"def helper():\n    return {value}\ndef measure(one):\n    return [{{'v': helper()}}]"
        )
        (tmp_path / name).write_text(source, encoding="utf-8")
        namespace = {"__name__": "notebook"}
        exec(compile(source, tmp_path / name, "exec"), namespace)
        return measure_each([leaning], namespace["measure"], str(tmp_path / "cache"))["v"].item()

    assert [measured_by("first.py", 1), measured_by("edited.py", 2)] == [1, 2]


def test_heads_write_embeddings_that_the_other_experiments_read(leaning, tmp_path):
    features = replace(leaning, outliers={"far": -leaning.data.X[:7]})
    grid = dimension.recipes(Recipe(hidden=30, epochs=25, batch_size=64), ["opl"], [8, 16], 1)
    rows, cosines = dimension.heads(features, grid, "cpu", str(tmp_path / "heads"))
    assert rows["d"].tolist() == [8, 8, 16, 16]
    assert (rows["rocchio_top1"] > 0.95).all()

    (written,) = load_embeddings([str(path) for path in (tmp_path / "heads").iterdir()])
    assert (written.family, written.outliers["far"].shape) == ("made_opl", (7, 16))
    X, y, _, _ = written.split()
    stored = rows.query("d == 16 and part == 'train'")["orthogonality"].item()
    assert orthogonality(X, y) == pytest.approx(stored, abs=1e-5)
    pairs = cosines.query("d == 16")[list(range(5))].to_numpy()[np.triu_indices(5, 1)]
    assert np.abs(pairs).mean() == pytest.approx(stored, abs=0.005)


def test_a_perceptrons_layers_give_its_embedding(leaning):
    X, y, _, _ = leaning.split(np.float32)
    network, _ = train(50 * X + 3, y, Recipe(head="linear", epochs=1))
    (W, b), (V, c) = ((w.numpy(), b.numpy()) for w, b in network.layers())
    by_hand = np.maximum((50 * X + 3) @ W.T + b, 0) @ V.T + c
    np.testing.assert_allclose(by_hand, embed(network, 50 * X + 3), atol=1e-4)


@pytest.mark.parametrize("head", HEADS)
def test_a_network_is_rebuilt_from_its_state(head):
    torch.manual_seed(0)
    network, images = ResNet9(3, 4, 2, 5, head, 7), np.full((2, 8, 8, 3), 7, np.uint8)
    assert (embed(ResNet9.from_state(network.state_dict()), images) == embed(network, images)).all()
    assert (embed(network, images).min() >= 0) == ("relu" in head)


def test_the_bundled_features_are_the_bundled_networks():
    images = image_split(load_dataset("fashion_mnist_6k"))
    made = embed(coordinates.load_network("fashion_opl"), images.X_held[::20])
    bundled = load_embedding("fashion_opl").split(unit=False)
    np.testing.assert_allclose(made, bundled.X_held[::20], rtol=2**-8, atol=1e-4)
    for name in ("fashion_opl", "fashion_cider"):
        _, y, _, y_test = load_embedding(name).split()
        assert (y == images.y).all()
        assert (y_test == images.y_held).all()


def test_coordinates_refuse_another_network_and_an_unknown_class():
    X_test = load_embedding("fashion_cider").split().X_held
    with pytest.raises(ValueError, match="does not give the features"):
        coordinates.network_and_images("fashion_opl", "fashion_mnist_6k", X_test)
    with pytest.raises(ValueError, match="no test image of 'bag'"):
        coordinates.highest_scores({}, np.arange(2), ["Bag", "Coat"], ["bag"], [])


def test_the_pair_is_chosen_before_rectification():
    before = np.array([[0.9, 0.1], [0.8, 0.5], [0.0, 1.0]])
    scores = {"before": before, "ICR": np.array([[0.9, 0.7], [0.3, 0.4], [0.0, 1.0]])}
    rows = coordinates.highest_scores(scores, np.array([0, 0, 1]), ["a", "b"], [], ["a", "b"])
    found = pd.DataFrame(rows).query("part == 'image' and stage == 'ICR'")
    assert found[["row", "name", "score"]].to_numpy().tolist() == [[1, "b", 0.4], [1, "a", 0.3]]


def test_the_backbone_sees_enlarged_standardised_colour_images(tmp_path, monkeypatch):
    class Patches:
        """Three tokens: the pixel of one corner, and twice that of the opposite one."""

        device, dtype = torch.device("cpu"), torch.float32

        def __call__(self, pixels):
            assert pixels.shape[1:] == (3, 28, 28)
            return SimpleNamespace(last_hidden_state=pixels[:, :, [0, -1, -1], [0, -1, -1]].mT)

        def to(self, *_):
            return self

    X = np.zeros((10, 8, 8), np.uint8)
    X[:, 4:] = 255
    np.savez(tmp_path / "in.npz", X=X, y=np.arange(10) % 2)
    monkeypatch.setattr(backbone, "load_model", lambda name: Patches())
    given = [tmp_path / "in.npz", tmp_path / "out.npz", "--size", 28, "--outliers", "mnist_5k"]
    backbone.main([*map(str, given), "--limit", "3"])
    written = load_embedding(str(tmp_path / "out.npz"))
    mean, spread = np.array(backbone.MEAN), np.array(backbone.SPREAD)
    expected = np.tile(np.r_[-mean / spread, (1 - mean) / spread], (10, 1))
    np.testing.assert_allclose(written.data.X, expected, atol=1e-5)
    assert written.outliers["mnist_5k"].shape == (3, 6)
    assert written.data.was_fitted is None  # the backbone saw no label


def test_a_table_has_our_mean_and_deviation_and_the_papers_figure():
    rows = pd.DataFrame(
        {"stage": "ICR 5", "orthogonality": [1e-5, 3e-5], "rocchio_top1": [0.7, 0.72]}
    )
    theirs = report.paper("cifar100", "opl", [3]).query("d == 1024")
    found = report.by_measure(rows, "stage", ["orthogonality", "rocchio_top1"], theirs)
    assert found.loc["ICR 5"].tolist() == ["2.0e-05 ± 1.4e-05 [1.8e-06]", "71.0 ± 1.4"]


def test_a_table_has_a_dash_for_what_was_not_measured():
    rows = pd.DataFrame({"stage": ["a", "a", "b", "b"], "auroc": [np.nan, np.nan, np.nan, 0.5]})
    assert report.by_measure(rows, "stage", ["auroc"])["AUROC"].tolist() == ["–", "50.0"]


def test_two_names_with_one_title_share_a_column():
    rows = pd.DataFrame({"stage": ["a", "b"], "set": ["cifar10", "cifar10_12k"], "auroc": 0.5})
    assert report.by_column(rows, "stage", "set", "auroc")["CIFAR-10"].tolist() == ["50.0"] * 2


def test_the_papers_averages_check_our_copy_of_its_outlier_tables():
    rows = published("rectification_outliers").set_index(["table", "loss", "stage"])
    printed, sets = (rows[(rows["outliers"] == "average") == flag] for flag in (True, False))
    for measure in ("fpr95", "auroc"):
        means = sets[measure].groupby(level=[0, 1, 2]).mean()
        assert (means - printed[measure]).abs().max() < 1e-4


def test_gains_are_factors_a_round_of_the_training_means():
    table = [
        ("before", "train", 1e-1, 0.8),
        ("before", "test", 2e-1, 0.7),
        ("ICR 1", "train", 1e-3, 0.7),
        ("ICR 2", "train", 1e-4, 0.6),
        ("ICR 2", "test", 3e-2, 0.5),
    ]
    rows = pd.DataFrame(table, columns=["stage", "part", "orthogonality", "compactness"])
    found = report.gains(rows.assign(embedding="e", seed=0), rounds=2).iloc[0]
    assert list(found[["factor", "compactness", "test_cosine"]]) == pytest.approx(
        [10**1.5, 0.8, 0.03]
    )
    assert report.factor([1e-3, 1e-7, 1e-11, 1e-14, 1e-14]) == pytest.approx(1e4)
    assert report.paper_gains()["cifar100", "opl"] == pytest.approx(9.36, abs=0.01)
