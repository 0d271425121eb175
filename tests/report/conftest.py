"""Small tables, and the notebooks as the command runs them."""

from pathlib import Path
from types import SimpleNamespace

import jupytext
import numpy as np
import pandas as pd
import pytest

from orthoclass.experiments.report import execute

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.fixture
def table():
    """Make a table whose classes lie along different axes, in no order."""

    def make(sizes, d=12, seed=0, noise=0.2):
        rng = np.random.default_rng(seed)
        codes = rng.permutation(np.repeat(np.arange(len(sizes)), list(sizes.values())))
        X = 1 + noise * rng.random((len(codes), d))
        X[np.arange(len(codes)), codes % d] += 3
        frame = pd.DataFrame(X, columns=[f"g{j}" for j in range(d)])
        frame.insert(0, "id", [f"s{seed}n{i}" for i in range(len(X))])
        return frame.assign(diagnosis=np.array(list(sizes))[codes])

    return make


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a notebook's script in a new folder, and return what it showed."""
    monkeypatch.chdir(tmp_path)

    def shown_by(name, **given):
        notebook = jupytext.read(NOTEBOOKS / f"{name}.py")
        execute(notebook, given)
        shown = [output.data for cell in notebook.cells for output in cell.get("outputs", ())]
        text = " ".join(" ".join(bundle["text/plain"] for bundle in shown).split())
        return SimpleNamespace(text=text, shown=shown)

    return shown_by
