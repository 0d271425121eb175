"""The command: its options, its messages, and what it needs."""

import inspect
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from orthoclass import cli, load
from orthoclass.datasets import read_table

QUICK = "--models rocchio --shuffles 0 --folds 2"


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    """Write a.csv, whose label is the column 007."""
    monkeypatch.chdir(tmp_path)
    y = np.arange(24) % 2
    X = 5 + np.random.default_rng(0).normal(size=(24, 6)) + 6 * np.eye(6)[y]
    table = pd.DataFrame(X).add_prefix("g").assign(**{"007": np.array(["ill", "well"])[y]})
    table.to_csv("a.csv", index=False)
    return table


def orthoclass(line, status=0):
    done = CliRunner().invoke(cli.main, shlex.split(line), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return " ".join(done.output.split())


def test_help_imports_nothing_slow_and_the_other_commands_need_no_jupyter():
    code = """
import sys
from orthoclass.cli import main
main(["--help"], standalone_mode=False)
assert not {"torch", "pandas", "sklearn"} & {*sys.modules}
sys.modules.update(dict.fromkeys(["IPython", "nbformat", "papermill", "matplotlib", "pooch"]))
for name in ("train", "check-gpu", "benchmark"):
    try:
        main([name, "--help"])
    except SystemExit as exit:
        assert not exit.code
main(["report", "a.csv"])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "Usage: orthoclass train" in done.stdout
    assert "usage: orthoclass check-gpu" in done.stdout
    assert "usage: orthoclass benchmark" in done.stdout
    assert re.fullmatch(
        r'Error: This needs .* -m pip install "orthoclass\[notebooks\]"\n', done.stderr
    )


def test_every_argument_of_the_reader_is_an_option():
    arguments = inspect.signature(read_table).parameters.keys() - {"path", "features"}
    assert arguments == cli.READING.keys() - {"drop"}


@pytest.mark.parametrize(
    ("advice", "options"),
    [
        ("give groups=False.", "give --groups False."),
        ("samples='rows' or samples='columns'", "--samples rows or --samples columns"),
        ("keep=['a]', 'b'], header=(1, 2), or", "--keep 'a]' --keep b --header 1 --header 2, or"),
        ("relabel={'': None, 'None': 'None'}", "--drop '' --relabel None None"),
        ("with labels_from=, or id_column=.", "with --labels-from, or --id-column."),
        ("the column 'label=3', p = 1, eta=2", "the column 'label=3', p = 1, eta=2"),
    ],
)
@pytest.mark.skipif(os.name == "nt", reason="Windows has other quotes")
def test_advice_is_put_as_options(advice, options):
    flags = {name: f"--{name.replace('_', '-')}" for name in cli.READING}
    assert cli.as_options(advice, flags) == options


@pytest.mark.skipif(os.name == "nt", reason="Windows has other quotes")
def test_following_the_advice_gives_a_report(frame):
    frame["the code"] = 0.5 * (frame["007"] == "ill")
    frame.loc[0, "007"] = ""
    frame.to_csv("a.csv", index=False)
    line = f"report a.csv --label 007 {QUICK}"
    for option in ("--drop ''", "--ignore 'the code'"):
        said = orthoclass(line, 1)
        assert option in said
        assert not re.search(r"\w=| -p |read_table", said)
        line += f" {option}"
    assert "samples: 23 features: 6" in orthoclass(line)


def test_a_report_a_model_and_predictions(frame):
    said = orthoclass(f"report a.csv --label 007 --save-model m.npz --markers g.csv {QUICK}")
    assert "Can '007' ('ill', 'well') be predicted from the 6 features in a.csv?" in said
    assert "Wrote report.html" in said
    assert "by <code>orthoclass report a.csv" in Path("report.html").read_text(encoding="utf-8")
    frame.assign(g3=frame["g3"] + 0.1).to_csv("b.csv", index=False, sep="|")
    assert "24 of 24 are right" in orthoclass("predict m.npz b.csv -o p.csv --label 007 --sep |")
    assert pd.read_csv("p.csv")["predicted"].tolist() == frame["007"].tolist()
    frame.assign(g0=frame["g0"] / 18).to_csv("b.csv", index=False)
    assert re.search("'g0'.*give --accept unlike", orthoclass("predict m.npz b.csv -o q.csv", 1))
    assert not Path("q.csv").exists()
    orthoclass("predict m.npz b.csv -o q.csv --accept unlike --report new.html")
    assert pd.read_csv("q.csv")["unlike_training"].all()
    assert "Do not trust" in Path("new.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["pipeline_table", "pipeline_table_source"])
def test_a_model_of_an_earlier_release_predicts(name):
    saved = Path(__file__).parent / "_saving" / "files" / f"{name}.npz"
    about = json.loads(saved.with_suffix(".json").read_bytes())
    rows = pd.DataFrame(np.array(about["X"], float), columns=about["columns"])
    rows.to_csv("b.csv", index=False, header=bool(about["columns"]), na_rep="NA")
    orthoclass(f"predict {shlex.quote(str(saved))} b.csv -o p.csv --accept unlike")
    assert pd.read_csv("p.csv")["predicted"].tolist() == about["outputs"]["predict"]


def test_rectifying_and_applying_the_map(frame):
    orthoclass("rectify a.csv --label 007 --head none --save-model map.npz --rectified z.npy")
    orthoclass("rectify a.csv --load-model map.npz --rectified w.npy")  # it replaces its own page
    np.testing.assert_allclose(np.load("w.npy"), np.load("z.npy"), atol=1e-10)
    np.testing.assert_allclose(np.load("z.npy"), load("map.npz").transform(frame.iloc[:, :6]))


def test_table3_is_printed():
    said = orthoclass(
        "table3 --datasets a.csv --label 007 --eta 0.1 --eps2 .10 --seeds 1 --n-layers 1"
    )
    assert re.search(r"η = 0\.1.*Multi-ReduNet.*\d\.\d{3}", said)
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("report a.csv --markers ./a.csv", "--markers ./a.csv is also an input"),
        ("report x.csv --labels-from a.csv --csv a.csv", "is also an input"),
        ("report a.csv -o a.csv", "ends in .html"),
        ("report a.csv -o absent/r.html", "Give --output the path of a file"),
        ("predict m.npz a.csv -o a.csv", "--output a.csv is also an input"),
    ],
)
def test_paths_are_checked_before_any_work(line, message, monkeypatch):
    monkeypatch.delattr("orthoclass.experiments.report.execute")
    assert message in orthoclass(line, 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("report absent.csv", "absent.csv"),
        ("report a.csv --label 07x", "--label 07x is not among its columns"),
        ("report a.csv --scaling log", "--scaling log is not valid"),
        ("report a.csv --folds many", "--folds many is not valid"),
        ("predict a.csv a.csv -o p.csv", "a.csv"),
    ],
)
def test_an_error_is_a_message(line, message):
    assert message in orthoclass(line, 1).partition("Error: ")[2]
    assert not Path("report.html").exists()


def test_an_unexpected_error_has_a_traceback_only_on_request(monkeypatch):
    monkeypatch.setattr("orthoclass.experiments.report.execute", lambda *_: {}["key"])
    assert "Error: KeyError: 'key'" in orthoclass("report a.csv", 1)
    with pytest.raises(KeyError):
        orthoclass("--traceback report a.csv")


def test_another_page_of_the_usual_name_is_not_replaced():
    Path("report.html").write_text("the user's")
    assert "report.html is here already" in orthoclass("report a.csv", 2)
    assert Path("report.html").read_text() == "the user's"
