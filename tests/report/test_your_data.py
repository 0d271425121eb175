"""The notebook ``your_data``: from files to files."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orthoclass import ICR, ReduNetClassifier, load, save
from orthoclass.experiments import report
from orthoclass.experiments.notebook import paths
from orthoclass.experiments.notebook.stored import read_run
from orthoclass.report import second
from orthoclass.report.files import read
from orthoclass.report.study import Study

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "your_data.ipynb"
SIZES = {"benign": 12, "malignant": 9}
QUICK = {"data": "a.csv", "label": "diagnosis", "models": "rocchio", "shuffles": 0, "folds": 2}


@pytest.fixture
def new(table, tmp_path, monkeypatch):
    """Write a.csv, and return more samples of its classes."""
    monkeypatch.chdir(tmp_path)
    table(SIZES).to_csv("a.csv", index=False)
    return table({"benign": 4, "malignant": 3}, seed=1)


def test_one_command_writes_a_page_and_a_model_that_labels_later(new, run):
    new.iloc[:, ::-1].assign(extra=0.5).to_csv("b.csv", index=False)
    given = {
        "data": "a.csv", "label": "diagnosis", "shuffles": "1", "folds": "2", "csv": "run.csv",
        "markers": "genes.csv", "save_model": "m.npz", "new_data": "b.csv", "predictions": "p.csv",
    }  # fmt: skip
    words = [word for pair in given.items() for word in ("-p", *pair)]
    report.main([str(NOTEBOOK), "report.html", *words])
    page = Path("report.html").read_text(encoding="utf-8")
    assert "On b.csv, 7 of 7 are right" in page
    assert re.findall("<h2[^>]*>(.*?)</h2>", page)[:2] == ["Summary", "What was read"]
    assert not re.search(r"<script|<link|<pre|href=|src=\"(?!data:)|url\(|@import", page)
    assert not re.search(r"\{ref\}|```|:::|\$|\*\*|user_tables|plain code", page)
    opening = re.sub("<[^>]*>", "", page.split("<h2")[1].partition(">")[2])
    assert re.search("Can 'diagnosis'.*Yes.*95% interval.*specificity.*higher in", opening, re.S)
    assert not re.search(r"(?i)\bours?\b|\s--?[a-z]|=", opening)
    if os.name != "nt":
        files = "report.html", "genes.csv", "m.npz", "p.csv"
        assert {Path(name).stat().st_mode & 0o077 for name in files} == {0}

    written, model = pd.read_csv("p.csv"), load("m.npz")
    assert written["predicted"].tolist() == new["diagnosis"].tolist()
    assert written["sample"].tolist() == new["id"].tolist()
    assert isinstance(model[-1], ReduNetClassifier)  # although simpler models tie with it
    P = model.predict_proba(new.iloc[:, 1:13])
    np.testing.assert_allclose(written.filter(like="probability_"), P, atol=1e-6)
    np.testing.assert_allclose(written["probability"], P.max(axis=1), atol=1e-6)
    assert {*pd.read_csv("genes.csv")["feature"][:2]} == {"g0", "g1"}
    assert read_run("run.csv").table.query("shuffle == 0 and model == 'knn'")["m_test"].sum() == 21

    later = run("your_data", load_model="m.npz", new_data="b.csv", predictions="q.csv")
    assert "folds" not in later.text
    assert "no accuracy to report" in later.text
    pd.testing.assert_frame_equal(pd.read_csv("q.csv"), written.drop(columns="label"), atol=1e-5)
    pd.concat([new, pd.read_csv("a.csv")[:5]]).to_csv("c.csv", index=False)
    later = run("your_data", load_model="m.npz", new_data="c.csv", label="diagnosis")
    assert "7 of 7 are right" in later.text
    assert "used in training: 5 of the 12 rows" in later.text


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
@pytest.mark.parametrize("more", [{}, {"cwd": "work"}])
def test_papermills_own_notebook_is_private_before_anything_is_read(more, new, run, monkeypatch):
    (output := Path("start" * bool(more), "out.ipynb")).parent.mkdir(exist_ok=True)
    output.touch()
    output.chmod(0o644)
    monkeypatch.setenv("PWD", str(Path("start").absolute()))
    monkeypatch.setattr(paths, "_papermill_arguments", lambda: {"output_path": "out.ipynb"} | more)
    with pytest.raises(FileNotFoundError):
        run("your_data", data="absent.csv")
    assert output.stat().st_mode & 0o077 == 0


def test_the_page_is_no_input(new):
    Path("a.csv").rename("a.html")
    with pytest.raises(SystemExit, match=r"html='a\.html' is also an input"):
        report.main([str(NOTEBOOK), "a.html", "-p", "data", "a.html"])


def balanced_accuracies():
    scores = read_run("run.csv").table
    return scores.groupby("model")["balanced_accuracy"].mean()


def test_subjects_stay_in_one_fold_however_they_are_spelt(run):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(30), 4)
    frame = pd.DataFrame(rng.normal(size=(30, 40))[patient] + rng.normal(0, 0.1, (120, 40)))
    frame = frame.add_prefix("g").assign(
        sample=[f"s{i}" for i in range(120)],
        patient=[f"{'Pp'[i % 2]}{p}" for i, p in enumerate(patient)],
        diagnosis=np.array(["a", "b"])[patient % 2],
    )
    frame.to_csv("a.csv", index=False)
    again = frame[:8].assign(g0=0.0, patient=["p0"] * 3 + ["P 1"] * 3 + ["P99"] * 2)
    again.to_csv("b.csv", index=False)
    text = run("your_data", **QUICK, csv="run.csv", new_data="b.csv").text
    assert "a subject that was used in training: 6 of the 8 rows" in text
    assert "each of the 30 subjects (named by 'patient') are kept together" in text
    assert "None of the 40 features differs" in text
    assert balanced_accuracies().max() < 0.75
    run("your_data", **QUICK, csv="run.csv", groups=False)
    assert balanced_accuracies()["knn"] > 0.9


def test_a_saved_model_remembers_what_its_cells_meant(table, new, run):
    first = table(SIZES).replace({"benign": "B"})
    first.loc[0, "g4"], new["g5"] = -999, [-999] * 6 + ["<LOD"]
    first.to_csv("a.csv", index=False)
    new.replace({"benign": "B"}).to_csv("b.csv", index=False)
    options = "missing=[-999, '<LOD'], relabel={'B': 'benign'}"
    run("your_data", **QUICK, read_options=options, save_model="m.npz")
    later = {"load_model": "m.npz", "new_data": "b.csv", "label": "diagnosis"}
    for more in ("", "missing='lost'"):
        text = run("your_data", **later, predictions="p.csv", new_read_options=more).text
        assert "7 of 7 are right" in text
        assert pd.read_csv("p.csv")["missing_cells"].tolist() == [1] * 7
    raw = new.iloc[:6, 1:13].astype(float)
    assert load("m.npz").predict(raw).tolist() == new["diagnosis"][:6].tolist()


def test_a_file_in_other_units_stops_it_and_one_such_row_is_marked(new, run):
    run("your_data", **QUICK, scaling="standard", save_model="m.npz")
    later = {"load_model": "m.npz", "new_data": "b.csv", "predictions": "p.csv"}
    new.iloc[2, 1:13] *= 0.2
    new.to_csv("b.csv", index=False)
    assert "Do not trust the answer for 's1n2'" in run("your_data", **later).text
    assert pd.read_csv("p.csv")["unlike_training"].to_numpy().nonzero()[0].tolist() == [2]
    new.iloc[:, 1:13] *= 0.2
    new.to_csv("b.csv", index=False)
    with pytest.raises(ValueError, match=r"7 of the 7 samples.*size.*accept='unlike'"):
        run("your_data", **later)
    run("your_data", **later, accept="unlike")
    assert pd.read_csv("p.csv")["unlike_training"].all()


def test_a_code_for_the_label_stops_it(table, run):
    frame = table(SIZES)
    frame.assign(stage=2.5 * (frame["diagnosis"] == "benign")).to_csv("a.csv", index=False)
    with pytest.raises(ValueError, match="constant within every class") as error:
        run("your_data", **QUICK)
    remedy = re.search(r"ignore=\[.*?\]", str(error.value))[0]
    assert "features: 12" in run("your_data", **QUICK, read_options=remedy).text
    assert "features: 13" in run("your_data", **QUICK, accept="codes").text


def test_names_stay_text(table, run):
    names = [r"$\bad{$", "<script>x</script>", "=1+1", "_*a*_", "腫瘍"]
    table(dict.fromkeys(names, 4)).rename(columns={"g0": "<i>g"}).to_csv("a.csv", index=False)
    done = run("your_data", **QUICK, new_data="a.csv", predictions="p.csv")
    html = "".join(bundle.get("text/html", "") for bundle in done.shown)
    markdown = "".join(bundle.get("text/markdown", "") for bundle in done.shown)
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    assert "<i>" not in html
    assert not any(name in markdown for name in names)
    assert {*pd.read_csv("p.csv")["predicted"]} == {*names} - {"=1+1"} | {"'=1+1"}
    assert "20 of the 20 rows of a.csv. So there is no accuracy" in done.text


@pytest.mark.parametrize("name", [5, 0.5])
def test_a_column_whose_name_papermill_takes_for_a_number(name, table, run):
    table(SIZES).rename(columns={"diagnosis": str(name)}).to_csv("a.csv", index=False)
    assert "'benign' (12), 'malignant' (9)" in run("your_data", **QUICK | {"label": name}).text


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"csv": "./a.csv"}, "csv='./a.csv' is also an input"),
        ({"new_data": "b.csv", "predictions": "b.csv"}, "is also an input"),
        ({"new_data": "a.csv", "new_read_options": "labels_from='b.csv'", "csv": "b.csv"}, "input"),
        ({"new_data": "b.csv", "predictions": "p.csv", "csv": "P.csv"}, "is also csv="),
        ({"save_model": "absent/m.npz"}, "Cannot write"),
        ({"save_model": True}, "ends in .npz"),
        ({"predictions": "p.csv"}, "needs a file of new samples"),
        ({"load_model": "m.npz", "new_data": "b.csv"}, "so data= has no use"),
        ({"data": "khan_srbct", "load_model": "m.npz", "new_data": "b.csv"}, "ends in ICR"),
        ({"data": "iris"}, "label= applies to files"),
        ({"label": "diagnoses"}, "Did you mean 'diagnosis'"),
        ({"new_data": "short.csv"}, "lacks 1 of the features: 'g3'"),
        ({"new_data": "b.csv", "scaling": "log1p"}, r"Cannot scale b.csv.*row 2, column 'g1'"),
        ({"new_data": "b.csv", "new_read_options": "label='x'"}, "(?s)not among.*new_read_options"),
        ({"models": "svm"}, "Use one of: 'all', 'rocchio'"),
        ({"scaling": "log"}, "Use one of: 'none'"),
        ({"folds": 1}, "at least 2"),
        ({"fold": 3}, "Did you mean folds"),
    ],
)
def test_faults_stop_it_before_any_work(given, message, new, run, monkeypatch):
    monkeypatch.delattr(Study, "_trial")
    new.drop(columns="g3").to_csv("short.csv", index=False)
    new.loc[2, "g1"] = -1
    new.to_csv("b.csv", index=False)
    save(ICR().fit(np.eye(2), [0, 1]), "m.npz")
    with pytest.raises(ValueError, match=message):
        run("your_data", **QUICK | given)


def second_file(frame, **options):
    frame.to_csv("b.csv", index=False)
    return second.read("b.csv", read("a.csv", options), {}, options, {})


@pytest.mark.parametrize("options", [{}, {"label": "diagnosis"}])
def test_the_labels_of_a_second_file_are_used_if_they_are_whole(options, new):
    assert second_file(new, **options).y.tolist() == new["diagnosis"].tolist()
    assert second_file(new.drop(columns="diagnosis"), **options).y is None
    for labels in ("", ["benign"] + [""] * 6):
        found = second_file(new.assign(diagnosis=labels), **options)
        assert (found.y, found.X.shape) == (None, (7, 12))
        assert "Its labels were not used" in " ".join(found.notes)


def test_a_second_file_of_one_sample(new):
    found = second_file(new.drop(columns="diagnosis")[:1], label="diagnosis")
    np.testing.assert_allclose(found.X, new.iloc[:1, 1:13])


def test_a_second_file_is_read_as_the_first(new):
    new.loc[0, "g2"], new["id"] = -999, "same"
    found = second_file(new, label="diagnosis", groups="id", missing=-999, relabel={"benign": "b"})
    assert np.argwhere(np.isnan(found.X)).tolist() == [[0, 2]]
    assert {*found.y} == {"b", "malignant"}


def test_columns_without_names_go_by_order(new):
    rows = new.iloc[:, 1:]
    rows.to_csv("a.csv", index=False, header=False)
    first = read("a.csv", options := {"label": -1})
    for width, labelled in [(13, True), (12, False)]:
        rows.iloc[:, :width].to_csv("b.csv", index=False, header=False)
        found = second.read("b.csv", first, {}, options, {})
        assert (found.y is not None) == labelled
        np.testing.assert_array_equal(found.X, first.X)
    np.save("b.npy", first.X[:, 1:])
    with pytest.raises(ValueError, match="has 11 features, but the model takes 12"):
        second.read("b.npy", first, {}, options, {})


def test_labels_that_the_model_lacks(new):
    found = second_file(new.assign(diagnosis=list("112233x")), label="diagnosis")
    said = " ".join(second.score([1] * 7, found, np.array([1, 2, 3]), np.zeros(7, bool)))
    assert "2 of 7 are right" in said
    assert "('x'): 1 of the samples" in said
    assert "None of the labels" in second.score(["a"] * 7, found, ["a"], np.zeros(7, bool))[0]
