"""That the benchmark runs and can fail. Nothing here looks at a time."""

import numpy as np
import pytest
import torch

from orthoclass.experiments import check_gpu, stored
from orthoclass.experiments.benchmark import __main__ as benchmark
from orthoclass.experiments.benchmark import measure, networks, rectifiers, scale


@pytest.fixture
def quick(monkeypatch):
    """Run each job once, in this process."""
    for module in (networks, rectifiers, scale):
        monkeypatch.setattr(module, "alone", lambda job, *arguments: job(*arguments))
        monkeypatch.setattr(
            module, "timed", lambda work, device, *_: measure.timed(work, device, 0)
        )


@pytest.fixture
def wide(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    np.savez(tmp_path / "wide.npz", X=rng.normal(size=(40, 90)) + y[:, None], y=y)
    return str(tmp_path / "wide.npz")


def test_a_run_is_stored_with_its_baselines(quick, wide, tmp_path):
    csv = tmp_path / "bench.csv"
    parts = "wide,tall,depth,precision"
    benchmark.main([parts, "--datasets", wide, "--tall", "iris", "--csv", str(csv)])
    rows = stored.read_run(csv).table
    assert rows["part"].value_counts().to_dict() == {
        "wide": 4,
        "tall": 3,
        "depth": 15,
        "precision": 3,
    }
    assert set(rows["baseline"].dropna()) == set(networks.BASELINES)
    assert 0 < rows["error"].max() < 1e-4


def test_a_wrong_answer_fails_the_run(quick, wide, monkeypatch):
    monkeypatch.setitem(
        networks.BASELINES, "dense ReduNet", networks.BASELINES["Algorithms 4 and 5"]
    )
    with pytest.raises(SystemExit, match="differ"):
        benchmark.main(["wide", "--datasets", wide])


def test_icr_and_growth_at_a_small_size(quick):
    (row,) = rectifiers.compare("cpu", m=200, d=16, k=4)
    assert row["agrees"]
    sizes = {"d": 50, "m": 20, "K": 2, "n_layers": 1}
    assert scale._network("redunet", sizes, True, "cpu")["m"] == 20
    assert scale._icr_from_disk(sizes, "cpu")["orthogonality"] < 1e-4


def test_a_job_runs_in_its_own_process_and_reports_its_memory():
    assert 0.05 < measure.alone(measure.memory, "cpu")["peak_gb"] < 10


def test_a_misspelt_part(capsys):
    with pytest.raises(SystemExit):
        benchmark.main(["wied"])
    assert "'wide', 'tall'" in capsys.readouterr().err


def test_the_gpu_check_compares_and_can_fail(monkeypatch, capsys):
    check_gpu.main("cpu")
    assert capsys.readouterr().out.count(" ok\n") == 20
    monkeypatch.setattr(check_gpu, "TOLERANCES", {"float32": -1})
    monkeypatch.setattr(check_gpu, "MODELS", check_gpu.MODELS[-1:])
    with pytest.raises(SystemExit, match="differ"):
        check_gpu.main("cpu")


@pytest.mark.parametrize(("built", "message"), [(False, "without CUDA"), (True, "finds no GPU")])
def test_the_gpu_check_says_why_torch_cannot(monkeypatch, built, message):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match=message):
        check_gpu.main()
