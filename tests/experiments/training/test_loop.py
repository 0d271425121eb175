"""The network, the loop and its checkpoints, on the 8 × 8 digits."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose, assert_array_equal

from orthoclass.datasets import Dataset, load_dataset
from orthoclass.experiments.training import data as training_data
from orthoclass.experiments.training import loop as training
from orthoclass.experiments.training.checkpoints import read_checkpoint, write_checkpoint
from orthoclass.experiments.training.loop import augmented, embed, train
from orthoclass.experiments.training.muon import Muon, orthogonalised
from orthoclass.experiments.training.recipe import Recipe
from orthoclass.experiments.training.resnet import ResNet9
from orthoclass.experiments.training.winograd import Convolution

DIGITS = load_dataset("digits")
IMAGES, Y = 15 * DIGITS.X[DIGITS.y < 3].reshape(-1, 8, 8, 1), DIGITS.y[DIGITS.y < 3]
TINY = Recipe(width=2, n_features=8, epochs=3, batch_size=16, flip=False, precision="float32")
FEW = IMAGES[:33], Y[:33]


def test_the_full_network_has_the_usual_convolutions():
    with torch.device("meta"):
        network = ResNet9(3, 100, 64, 1024, "relu", 0)
    shapes = [tuple(p.shape[:2]) for p in network.body.parameters() if p.ndim == 4]
    assert shapes == [
        *[(64, 3), (128, 64), (128, 128), (128, 128)],
        *[(256, 128), (512, 256), (512, 512), (512, 512)],
    ]
    assert network.classifier.weight.shape == (100, 1024)


@pytest.mark.parametrize(
    ("given", "k", "expected"),
    [
        ({"form": "paper"}, 10, (1, 1, 0.5, "batch", True)),
        ({}, 10, (0.1, 2 / 0.7, 0.95, "sample", False)),
        ({}, 100, (0.1, 1 / 0.7, 0.5, "sample", False)),
        ({"momentum": 0}, 100, (0.1, 1 / 0.7, 0, "sample", False)),
    ],
)
def test_the_forms_of_cider(given, k, expected):
    recipe = Recipe(loss="cider", **given)
    loss = recipe.penalty(k)
    found = loss.temperature, loss.weight, loss.momentum, loss.update, recipe.cross_entropy
    assert found == expected


def test_augmentation_is_a_crop_of_the_mirrored_image():
    images = np.random.default_rng(0).integers(256, size=(4, 8, 10, 3), dtype=np.uint8)
    down, right, flipped = [0, 4, -4, 1], [0, -2, 3, 4], [False, False, True, True]
    padded = np.pad(images, [(0, 0), (4, 4), (4, 4), (0, 0)], "reflect")
    for i, image in enumerate(augmented(*map(torch.tensor, (images, down, right, flipped)))):
        crop = padded[i, 4 - down[i] :, 4 - right[i] :][:8, :10]
        assert_array_equal(image, crop[:, ::-1] if flipped[i] else crop)


@pytest.mark.parametrize(
    ("loss", "form", "more"),
    [
        ("opl", "authors", {"precision": "bfloat16"}),
        ("opl", "paper", {"muon_rate": 0.05}),
        ("cider", "authors", {}),
        ("cider", "paper", {}),
        ("mcr2", "authors", {}),
        ("none", "authors", {}),
    ],
)
def test_every_loss_learns(loss, form, more):
    recipe = replace(TINY, loss=loss, form=form, width=4, batch_size=32, **more)
    state = torch.get_rng_state()
    network, history = train(IMAGES[:400], Y[:400], replace(recipe, epochs=16, shift=0))
    assert torch.get_rng_state().equal(state)
    assert history["epoch"].tolist() == list(range(1, 17))
    assert history["penalty"].iloc[-1] < history["penalty"][0] or loss == "none"
    Z = embed(network, IMAGES)
    assert (network.classifier(torch.tensor(Z)).argmax(1).numpy() == Y)[400:].mean() > 0.8
    assert_allclose(embed(network, IMAGES[-1:]), Z[-1:], atol=1e-4)
    assert embed(network, IMAGES[:2], "pooled").shape == (2, 32)


@pytest.mark.parametrize(
    "given",
    [
        {"loss": "cider", "precision": "float32", "muon_rate": 0.05},
        {"precision": "float16"},
        {"epochs": 1, "head_epochs": 2, "muon_rate": 0.05, "precision": "float16"},
    ],
)
def test_a_run_that_dies_while_saving_resumes_to_the_same_bits(given, tmp_path, monkeypatch):
    recipe, path, saves = replace(TINY, **given), tmp_path / "run.pt", []
    whole, history = train(*FEW, recipe)

    def die_in_the_second(state, file, save=torch.save):
        saves.append(len(state["state"]["history"]))
        if len(saves) == 2:
            file.write(b"PK")
            raise KeyboardInterrupt
        save(state, file)

    monkeypatch.setattr(torch, "save", die_in_the_second)
    with pytest.raises(KeyboardInterrupt):
        train(*FEW, recipe, checkpoint=path)
    for _ in range(2):  # the second time, nothing is left to do
        resumed, again = train(*FEW, recipe, checkpoint=path)
        assert saves == [1, 2, 2, 3]
        assert_array_equal(embed(resumed, IMAGES[:9]), embed(whole, IMAGES[:9]))
        assert again.drop(columns="seconds").equals(history.drop(columns="seconds"))
    assert [file.name for file in tmp_path.iterdir()] == ["run.pt"]
    other = train(*FEW, replace(recipe, seed=1))[0]
    assert not np.array_equal(embed(other, IMAGES[:9]), embed(whole, IMAGES[:9]))


def test_a_checkpoint_of_the_first_release_resumes(tmp_path):
    """That release wrote it after one epoch of three. Never write it again."""
    path = shutil.copy(Path(__file__).with_name("first_release.pt"), tmp_path)
    (saved,) = torch.load(path, weights_only=True)["state"]["history"]
    recipe = replace(TINY, loss="cider", width=1)
    resumed = train(*FEW, replace(recipe, precision="auto"), checkpoint=path)[1]
    unbroken = train(*FEW, recipe)[1]
    assert resumed.iloc[0].to_dict() == saved  # with its seconds, so it was not trained again
    assert_allclose(resumed["penalty"], unbroken["penalty"], rtol=0.02)
    assert len(torch.load(path, weights_only=True)["state"]["history"]) == 3


def test_another_runs_checkpoint_is_refused_and_kept(tmp_path):
    path, recipe = tmp_path / "run.pt", replace(TINY, epochs=1, seed=np.int64(0))
    train(*FEW, recipe, checkpoint=path)
    content = path.read_bytes()
    with pytest.raises(ValueError, match="it has width=2, not 3; epochs=1, not 2"):
        train(*FEW, replace(recipe, width=3, epochs=2), checkpoint=path)
    for data in [(FEW[0][::-1], FEW[1]), (FEW[0], FEW[1][::-1])]:
        with pytest.raises(ValueError, match="it has data="):
            train(*data, recipe, checkpoint=path)
    assert path.read_bytes() == content
    path.write_bytes(content[:1000])
    with pytest.raises(ValueError, match="is damaged"):
        train(*FEW, recipe, checkpoint=path)
    torch.save({"weight": torch.ones(1)}, path)
    with pytest.raises(ValueError, match="not a checkpoint of this"):
        train(*FEW, recipe, checkpoint=path)


def test_a_run_that_diverges_stops_and_saves_nothing(tmp_path):
    with pytest.raises(FloatingPointError, match="smaller learning_rate"):
        train(*FEW, replace(TINY, learning_rate=1e30, batch_size=8), checkpoint=tmp_path / "a.pt")
    assert not any(tmp_path.iterdir())


def test_a_step_reads_no_value_back():
    run = training.Run(FEW[0], torch.tensor(FEW[1]), TINY, torch.device("cpu"))
    for part in (run.network, run.penalty):
        part.to("meta")  # which has no values to read
    filters = [W for W in run.network.parameters() if W.ndim == 4]
    optimizers = torch.optim.AdamW(run.network.head.parameters()), Muon(filters)
    assert run.step(run.network, optimizers, run.inputs.to("meta"), run.labels.to("meta")).is_meta


def test_the_heads_epochs_leave_the_convolutions_alone_and_can_be_added_later(tmp_path):
    first, path = replace(TINY, muon_rate=0.05, head="mlp"), tmp_path / "run.pt"
    both = replace(first, head_epochs=30)
    before = train(*FEW, first, checkpoint=path)[0]
    after, history = train(*FEW, both, checkpoint=path)
    assert len(history) == 33
    assert_array_equal(embed(after, FEW[0], "pooled"), embed(before, FEW[0], "pooled"))
    assert_array_equal(embed(after, FEW[0]), embed(train(*FEW, both)[0], FEW[0]))
    assert history["batch_accuracy"].iloc[-1] > 0.9 > 0.5 > history["batch_accuracy"][2]
    with pytest.raises(ValueError, match="it has head_epochs=30, not 0"):
        train(*FEW, first, checkpoint=path)


def test_the_hidden_layer_has_the_size_asked_for_and_older_checkpoints_keep_theirs(tmp_path):
    usual, path = replace(TINY, head="mlp", epochs=1), tmp_path / "run.pt"
    wide = replace(usual, hidden=21)
    assert train(*FEW, wide)[0].head[0].out_features == 21
    train(*FEW, usual, checkpoint=path)
    settings, state = read_checkpoint(path)
    write_checkpoint(path, {name: v for name, v in settings.items() if name != "hidden"}, state)
    assert train(*FEW, usual, checkpoint=path)[0].head[0].out_features == 8 * usual.width
    with pytest.raises(ValueError, match="it has hidden=0, not 21"):
        train(*FEW, wide, checkpoint=path)


def test_a_run_keeps_its_precision_on_another_processor(tmp_path, monkeypatch):
    for has_bfloat16 in (True, False):
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda has=has_bfloat16: has)
        for path in ("moved.pt", f"{has_bfloat16}.pt"):
            train(*FEW, replace(TINY, precision="auto"), checkpoint=tmp_path / path)
    used = [read_checkpoint(tmp_path / f"{n}.pt")[0]["precision"] for n in ("moved", True, False)]
    assert used == ["bfloat16", "bfloat16", "float32"]


def test_each_image_is_mirrored_in_every_other_epoch():
    recipe = replace(TINY, shift=0, flip=True)
    run = training.Run(FEW[0], torch.arange(33), recipe, torch.device("cpu"))
    mirrored = np.zeros((2, 33), bool)
    for epoch in range(2):
        for images, rows in run.batches(run.inputs, epoch):
            mirrored[epoch, rows] = (images == run.inputs[rows].flip(2)).flatten(1).all(1)
    assert (mirrored[0] != mirrored[1]).all()


@pytest.mark.parametrize("size", [(4, 4), (8, 12), (7, 8)])
def test_winograds_convolution_and_its_gradients_are_torchs(size):
    torch.manual_seed(0)
    layer, x = Convolution(64, 70), torch.randn(21, 64, *size, requires_grad=True)
    ours, literal = layer(x), F.conv2d(x, layer.weight, padding=1)
    assert ("Convolution" in ours.grad_fn.name()) == (size == (7, 8))  # no whole tiles
    dy = torch.randn_like(literal)
    pairs = ((y, *torch.autograd.grad(y, (x, layer.weight), dy)) for y in (ours, literal))
    for found, expected in zip(*pairs, strict=True):
        assert (found - expected).norm() < 1e-5 * expected.norm()


@pytest.mark.parametrize("shape", [(8, 40), (16, 9)])
def test_muon_takes_the_steps_of_newton_and_schulz(shape):
    G = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    X = G.double() / G.norm()
    for _ in range(4):
        X = 3.4445 * X - 4.775 * X @ X.T @ X + 2.0315 * X @ X.T @ X @ X.T @ X
    assert_allclose(orthogonalised(G), X, atol=1e-4)
    assert ((torch.linalg.svdvals(X) - 1).abs() < 0.35).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Recipe(loss="OPL"), "'opl', 'cider', 'mcr2', 'none'"),
        (lambda: Recipe(flip="false"), "True, False"),
        (lambda: Recipe(shift=4), "share of the image's side"),
        (lambda: Recipe(loss="cider", momentum=1), "below 1"),
        (lambda: Recipe(batch_size=1), "at least 2"),
        (lambda: train(IMAGES / 255, Y, TINY), "needs uint8 images"),
        (lambda: train(IMAGES[:, :7], Y, TINY), "at least 8 × 8"),
        (lambda: train(IMAGES, 0 * Y, TINY), "only one class"),
        (lambda: train(*FEW, TINY, device="gpu"), "not a device"),
        (lambda: training_data.image_split(load_dataset("iris")), "holds no images"),
        (lambda: training_data.outlier_sets(["digits"] * 2, (8, 8)), "Two of the outlier sets"),
    ],
)
def test_bad_settings(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_every_class_is_held_out_when_there_is_no_test_set():
    y = np.arange(50) % 5
    split = training_data.image_split(Dataset("a", DIGITS.X[:50], y, image_shape=(8, 8)))
    assert (split.X.shape, np.bincount(split.y_held).tolist()) == ((40, 8, 8, 1), [2] * 5)
