import json
import re
import shlex
from functools import cache
from itertools import chain
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import orthoclass
from commands import NOTEBOOKS, Command, chapters, parameters_of
from orthoclass.datasets import load_dataset
from orthoclass.datasets._load import is_name
from orthoclass.evaluation.cache import fingerprint
from orthoclass.experiments.notebook import stored

SHIPPED = sorted(path.stem for path in stored.RESULTS.glob("*.csv"))
NAMES = ["=1+1.npz", "-x", "'quoted", "NA", "007", 'größe, "big"']


def test_a_run_reads_back_whole_and_its_text_is_no_formula(tmp_path):
    table = pd.DataFrame({"dataset": NAMES, "accuracy": [-1 / 3, 0.1, 0.2, 0.3, None, 1]})
    iris = load_dataset("iris")
    stored.write_run(tmp_path / "run.csv", table, "the command", [iris])
    lines = (tmp_path / "run.csv").read_text(encoding="utf-8").splitlines()
    assert lines[1:3] == ["'=1+1.npz,-0.3333333333333333", "'-x,0.1"]
    run = stored.read_run(tmp_path / "run.csv")
    assert_frame_equal(run.table, table, rtol=1e-14)
    assert run.provenance["data"] == {"iris": fingerprint(iris)}
    assert "the command" in run.describe()
    assert len(list(tmp_path.iterdir())) == 2


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.provenance.json").write_text(json.dumps({"format": 99}), encoding="utf-8")
    with pytest.raises(ValueError, match="newer"):
        stored.read_run(tmp_path / "run.csv")


def test_the_command_can_be_pasted():
    given = {"eta": 0.1, "datasets": "my data.npz", "csv": "", "lam": 0}
    expected = "papermill notebooks/t.ipynb out.ipynb -p eta 0.1 -p datasets 'my data.npz' -p lam 0"
    assert stored.command("t", given) == expected


def test_a_command_writes_into_the_folder_that_it_is_run_in(tmp_path):
    given = {"datasets": "data/a.npz", "npz": tmp_path / "z.npz", "cache": "~/kept"}
    assert stored.options(given) == "--datasets data/a.npz --npz z.npz --cache kept"
    path = tmp_path / "my run.csv"
    stored.write_run(path, pd.DataFrame({"a": [1]}), shlex.join(["run", "--csv", str(path)]), [])
    assert stored.read_run(path).provenance["command"] == "run --csv 'my run.csv'"


@pytest.mark.parametrize(
    ("written", "commit"),
    [
        ("0123456789abcdef" * 2 + "01234567", "0123456789"),
        ("0123456789 with changes", "0123456789 with changes"),
        ("$Format:%H$", f"version {orthoclass.__version__}"),
    ],
)
def test_the_commit_where_there_is_no_history(written, commit, tmp_path, monkeypatch):
    (tmp_path / "commit.txt").write_text(written + "\n", encoding="utf-8")
    monkeypatch.setattr(orthoclass, "__file__", str(tmp_path / "__init__.py"))
    stored.write_run(tmp_path / "run.csv", pd.DataFrame({"a": [1]}), "", [])
    assert stored.read_run(tmp_path / "run.csv").provenance["commit"] == commit


@cache
def commands():
    """The stored commands, and those that the chapters print for their inputs."""
    kept = [Command(stored.read_run(name).provenance["command"]) for name in SHIPPED]
    return [*kept, *chain(*chapters().values())]


@pytest.mark.parametrize("name", SHIPPED)
def test_a_reader_can_make_every_shipped_run_again(name, tmp_path, monkeypatch):
    monkeypatch.setenv("ORTHOCLASS_DATA", str(tmp_path))  # a reader has no data yet
    provenance = stored.read_run(name).provenance
    command = Command(provenance["command"])
    page = (NOTEBOOKS.parent / "book/datasets.md").read_text(encoding="utf-8")
    by_hand = set(re.findall(r'np\.savez\(\s*"(\w+\.npz)"', page)) - {"mine.npz"}
    for file in command.reads:
        if file.endswith(".ipynb"):
            assert set(command.options) <= set(parameters_of(NOTEBOOKS.parent / file))
        else:
            assert file in by_hand or any(other.makes(file) for other in commands())
    for data in provenance["data"]:
        assert is_name(data) or data in {Path(file).name for file in command.reads}
    assert not any("/" in file for file in command.writes)


@pytest.mark.parametrize("name", SHIPPED)
def test_every_shipped_run_opens_and_names_a_clean_commit(name):
    run = stored.read_run(name)
    assert len(run.table)
    assert re.fullmatch("[0-9a-f]{10}", run.provenance["commit"])
    assert run.provenance["hardware"] in run.describe()
    assert not re.search(r"\s/\w", run.provenance["command"])  # no path of one machine
