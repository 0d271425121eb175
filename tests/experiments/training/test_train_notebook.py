"""The training notebook and the command, run from another folder as a user runs them."""

import shlex

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from orthoclass import orthogonality
from orthoclass.cli import main
from orthoclass.datasets import load_dataset
from orthoclass.experiments.notebook.stored import read_run
from orthoclass.experiments.rectification.coordinates import load_network


def test_own_images_give_embeddings_and_a_stored_run(tmp_path, papermill, monkeypatch):
    digits = load_dataset("digits")
    names = np.array(list("abcdefghij"))[digits.y[:200]]
    subjects = np.char.add(names, (np.arange(200) // 20).astype(str))
    X = 15 * digits.X[:200].reshape(-1, 8, 8)
    np.savez(tmp_path / "mine.npz", X=X, y=names, groups=subjects)
    np.savez(tmp_path / "red.npz", X=np.full((7, 20, 30, 3), (200, 0, 0), np.uint8))
    given = {"dataset": "mine.npz", "outliers": "red.npz", "loss": "cider", "n_features": 12}
    given |= {"npz": "z.npz", "csv": "run.csv", "checkpoint": "run.pt"}
    papermill("train", **given)

    features, run = load_dataset(tmp_path / "z.npz"), read_run(tmp_path / "run.csv")
    assert features.X.shape == (200, 12)
    assert sorted(features.y) == sorted(names)
    assert features.was_fitted.tolist() == (~features.is_test).tolist()
    assert [subject[0] for subject in features.groups] == features.y.tolist()
    assert set(features.groups[features.is_test]).isdisjoint(features.groups[~features.is_test])
    with np.load(tmp_path / "z.npz") as arrays:
        assert arrays["outliers_red.npz"].shape == (7, 12)
        Z = arrays["X_test"] / np.linalg.norm(arrays["X_test"], axis=1, keepdims=True)
        measured = orthogonality(Z, arrays["y_test"])
    assert run.table["test_orthogonality"].iloc[-1] == pytest.approx(measured, abs=1e-5)
    assert run.table[["epoch", "loss"]].to_numpy().tolist() == [[1, "cider"], [2, "cider"]]
    assert list(run.provenance["data"]) == ["mine.npz", "red.npz"]

    network = load_network(str(tmp_path / "run.pt"))
    logits = network.classifier(torch.tensor(features.X)).detach().numpy()
    right = np.unique(names)[logits.argmax(axis=1)] == features.y
    assert run.table["test_softmax_accuracy"].iloc[-1] == right[features.is_test].mean()

    # The command that it stored takes up its checkpoint, and writes the same files.
    monkeypatch.chdir(tmp_path)
    (tmp_path / "z.npz").unlink()
    done = CliRunner().invoke(main, shlex.split(run.provenance["command"])[1:])
    assert (done.exit_code, "test_softmax_accuracy" in done.output) == (0, True)
    assert read_run("run.csv").table["seconds"].equals(run.table["seconds"])
    np.testing.assert_allclose(load_dataset("z.npz").X, features.X, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("digits --loss OPL", "'opl', 'cider'"),
        ("digits --layer last", "'embedding', 'pooled'"),
        ("digits --npz missing/z.npz", "a folder that exists"),
        ("iris", "holds no images"),
        ("digits --width 1 --learning-rate 1e30", "Error: The loss is not finite"),
    ],
)
def test_the_command_refuses_with_a_message(arguments, message):
    done = CliRunner().invoke(main, ["train", *arguments.split()])
    assert (done.exit_code, message in done.output) == (1, True)
    assert "--traceback" not in done.output  # which is for errors that we did not expect
