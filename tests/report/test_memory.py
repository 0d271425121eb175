"""What a model keeps of its training file."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from orthoclass import ImputeScale, load
from orthoclass._estimators.preprocessing import SCALINGS
from orthoclass.datasets import Dataset, load_dataset
from orthoclass.report import files, memory

SAVED = Path(__file__).parents[1] / "_saving" / "files"


@pytest.fixture(scope="module")
def cohorts():
    """Khan's two parts, which were measured apart, as ratios and not their logarithms."""
    khan = load_dataset("khan_srbct")
    khan = replace(khan, X=100 * np.exp(khan.X))
    return files.take(khan, ~khan.is_test), files.take(khan, khan.is_test)


@pytest.mark.parametrize("scaling", SCALINGS)
def test_a_real_second_cohort_passes_and_a_changed_one_does_not(scaling, cohorts):
    first, new = cohorts
    known = pickle.loads(pickle.dumps(memory.remember(ImputeScale(scaling), first, {})))
    assert memory.unlike(known, new, False)[0].sum() <= 2
    changed = {"size|nearest": np.log2(1 + new.X), "nearest class mean": new.X[:, ::-1]}
    changed["cells, 90% are missing"] = np.where(np.arange(2308) % 10, np.nan, new.X)
    if scaling != "logcpm":  # which takes a factor out
        changed["size .root"] = new.X * 0.2
    for how, X in changed.items():
        with pytest.raises(ValueError, match=f"Far outside.*({how}).*accept='unlike'"):
            memory.unlike(known, replace(new, X=X), False)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_training_rows_are_known_again_in_another_precision(form):
    X = np.random.default_rng(0).lognormal(size=(30, 9))
    X[X < 0.5], X[3, 3] = 0, np.nan
    known = memory.remember(ImputeScale("log1p"), Dataset("a", form(X[:20]), np.arange(20) % 2), {})
    new = Dataset("b", X.astype(np.float32), None)
    assert memory.was_fitted(known, new).tolist() == [True] * 20 + [False] * 10
    assert not memory.was_fitted(known.fit(X), new).any()  # a new fit forgets the old file


def test_a_file_of_format_1_says_that_it_cannot_compare():
    step = load(SAVED / "pipeline_table.npz")[0]
    marks, said = memory.unlike(step, Dataset("b", np.ones((2, 12)), None), False)
    assert marks.tolist() == [None, None]
    assert "does not record the range" in said
    assert memory.options(step) == {}


@pytest.mark.parametrize("name", ["pipeline_table_source", "pipeline_head_source"])
def test_a_released_file_keeps_what_it_knew(name):
    step = load(SAVED / f"{name}.npz")[0]
    new = Dataset("b", np.array([[14.0, 8, 8, 8, 8], [14, 8, 8, 8, 800]]), None)
    assert memory.unlike(step, new, False)[0].tolist() == [False, True]
    assert memory.options(step)["relabel"] == {"A": "a"}
