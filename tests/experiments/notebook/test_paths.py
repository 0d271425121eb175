"""No output is an input or another output, however its path is spelt."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from orthoclass.experiments.notebook import parameters, paths

NOTEBOOKS = sorted((Path(__file__).parents[3] / "notebooks").glob("*.py"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE", "ORTHOCLASS_DATA"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("images", "icr"):
        Path(name).mkdir()
    for name in ("mine.csv", "a,b.csv", "kept.npz", "run.provenance.json", "images/cat.png"):
        Path(name).write_text("the user's")
    Path("hard.csv").hardlink_to("mine.csv")
    Path("cat.csv").hardlink_to("images/cat.png")


def collect(given):
    return parameters.collect(given, " ".join(given))


@pytest.mark.parametrize(
    "csv", ["mine.csv", "icr/../mine.csv", "~/mine.csv", "MINE.csv", "hard.csv"]
)
@pytest.mark.parametrize(
    "source",
    [
        {"datasets": "mine.csv"},
        {"datasets": "iris, ./mine.csv"},
        {"swept": ["iris", Path("mine.csv")]},
        {"labels_from": "~/mine.csv"},
        {"read_options": "header=2, labels_from='mine.csv'"},
        {"new_read_options": {"labels_from": "mine.csv"}},
        {"a_parameter_of_tomorrow": "mine.csv"},
    ],
)
def test_an_input_under_any_spelling(source, csv):
    with pytest.raises(ValueError, match="is also an input"):
        collect(source | {"csv": csv})


@pytest.mark.skipif(os.name == "nt", reason="making a symbolic link needs a privilege")
def test_symbolic_links():
    Path("link.csv").symlink_to("mine.csv")
    Path("here").symlink_to(".")
    Path("dangling.csv").symlink_to("new.csv")
    for given in [
        {"data": "link.csv", "csv": "mine.csv"},
        {"data": "mine.csv", "csv": "here/link.csv"},
        {"csv": "dangling.csv", "predictions": "here/new.csv"},
    ]:
        with pytest.raises(ValueError, match="is also"):
            collect(given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"data": "a,b.csv", "csv": "a,b.csv"}, "is also an input"),
        ({"dataset": "kept", "npz": "kept.npz"}, r"is also an input \(kept.npz\)"),
        ({"datasets": "paper", "csv": "arcene.npz"}, "is also an input"),
        ({"datasets": "run.provenance.json", "csv": "run.csv"}, "provenance file .* an input"),
        ({"csv": "new.csv", "cosines_csv": "new.tsv"}, "is also csv's provenance file"),
        ({"csv": "new.csv", "checkpoint": "new.provenance.json"}, "is also csv's provenance"),
        ({"checkpoint": "run.pt", "csv": "Run.pt"}, "is also checkpoint"),
        ({"network": "kept.npz", "csv": "kept.npz"}, "is also an input"),
        ({"csv": "new", "cache": "new"}, "is also csv"),
        ({"outliers": "iris,images", "csv": "images/cat.png"}, "in a folder of inputs"),
        ({"outliers": "images", "csv": "cat.csv"}, "is also an input"),
        ({"csv": "out.ipynb"}, "not a notebook"),
        ({"npz": "z.npy"}, r"ends in \.npz"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(ValueError, match=message):
        collect(given)


def test_an_older_result_may_be_replaced_and_a_word_is_no_folder():
    given = {"data": "mine.csv", "method": "icr", "label": "~" + "x" * 300, "cache": "."}
    given |= {"csv": "run.csv", "save_model": "icr/map.npz", "rectified": "kept.npz"}
    assert collect(given) == given


@pytest.mark.parametrize("script", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_notebook_declares_what_it_writes(script):
    text = script.read_text(encoding="utf-8")
    writes = re.findall(r'(?m)^(\w+) = ""  # .*\b(?:to write|that keeps)\b', text)
    assert {*writes} <= {*paths.OUTPUTS, *paths.OUTPUT_FOLDERS}
    assert not writes or "parameters.collect(" in text


@pytest.mark.parametrize("module", ["papermill", "orthoclass.experiments.papermill"])
def test_papermills_own_output(module):
    code = "from orthoclass.experiments.notebook import parameters, paths\n"
    code += "paths.keep_output_private(); parameters.collect(vars(), 'csv')"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbformat.write(notebook, "in.ipynb")
    arguments = "in.ipynb -k python3 -l python -p csv ./out.json out.json"
    command = [sys.executable, "-m", module, *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, umask=0o022)
    assert "csv='./out.json' is also one of papermill's own files" in done.stderr
    assert os.name == "nt" or Path("out.json").stat().st_mode & 0o077 == 0
