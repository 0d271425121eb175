"""The wheel holds the whole package, and the README's example and the command run from it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
ORIGINS = """
import pathlib, sys
for name, module in list(sys.modules.items()):
    if name.split(".")[0] == "orthoclass":
        assert pathlib.Path(module.__file__).is_relative_to(sys.argv[1]), module.__file__
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    (wheel,) = folder.glob("*.whl")
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-compile", "--target", "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, wheel], cwd=folder, check=True)
    return folder / "site"


def test_the_wheel_holds_the_code_the_data_and_the_stored_runs(installed):
    for pattern in [
        "**/*.py",
        "py.typed",
        "datasets/subsets.npz",
        "datasets/data/*.npz",
        "datasets/data/NOTICE.txt",
        "experiments/published/*.csv",
        "experiments/results/[!.]*",
    ]:
        source, shipped = (
            {path.relative_to(root) for path in (root / "orthoclass").glob(pattern)}
            for root in (ROOT / "src", installed)
        )
        assert source, pattern
        assert shipped == source
    carried = sorted(path.stem for path in (installed / "orthoclass" / "notebooks").iterdir())
    assert carried == ["table3", "your_data", "your_embeddings"]
    top = sorted(path.name for path in installed.iterdir())
    assert re.fullmatch(r"bin orthoclass orthoclass-\S+\.dist-info", " ".join(top))


def test_the_wheel_knows_its_commit(installed):
    git = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    copied = (ROOT / "src/orthoclass/commit.txt").read_text(encoding="utf-8")  # with no history
    written = (installed / "orthoclass/commit.txt").read_text(encoding="utf-8")
    assert written[:10] == (git.stdout if (ROOT / ".git").exists() else copied)[:10]


def test_the_readmes_example_runs_from_the_wheel(installed, tmp_path):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    example = re.findall(r"^```python\n(.*?)^```", readme, re.M | re.S)[0]
    (tmp_path / "example.py").write_text(example + ORIGINS, encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "example.py", installed],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(installed), "ORTHOCLASS_DATA": str(tmp_path / "empty")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert 0.9 < float(done.stdout.split()[0]) <= 1  # the accuracy that it prints


def test_the_command_goes_from_a_table_to_a_report_a_model_and_predictions(installed, tmp_path):
    y = np.arange(36) % 2
    X = np.random.default_rng(0).normal(size=(36, 8)) + 8 * np.eye(8)[y]
    table = pd.DataFrame(X).add_prefix("g").assign(diagnosis=np.array(["ill", "well"])[y])
    table[:30].to_csv(tmp_path / "first.csv", index=False)
    table[30:].drop(columns="diagnosis").to_csv(tmp_path / "new.csv", index=False)
    for line in (
        "report first.csv --label diagnosis --save-model m.npz --shuffles 0 --folds 2",
        "predict m.npz new.csv -o labels.csv",
    ):
        done = subprocess.run(
            [installed / "bin" / "orthoclass", *line.split()],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(installed)},
            capture_output=True,
            errors="replace",
        )
        assert done.returncode == 0, done.stderr
    assert "balanced accuracy of 100%" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert pd.read_csv(tmp_path / "labels.csv")["predicted"].tolist() == ["ill", "well"] * 3
