"""Every refusal that suggests an argument names the cause, and its advice gives the right data."""

import ast
import io
import re
import sys
import traceback
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_array_equal

from orthoclass import datasets
from orthoclass.datasets._table.request import Request

X = np.array([[1.5, 2000.25, 3], [0.25, 1234.5, 7], [-4.5, np.nan, 1], [8.75, 17.5, 12]] * 3)
X[:, 0] += np.repeat([0, 10, 20], 4)
Y = ["bénin", "malin"] * 6
IDS = [f"s{i}" for i in range(12)]
NAMES = ["size", "mass", "count"]
FRAME = pd.DataFrame(X, pd.Index(IDS, name="id"), NAMES).astype({"count": int}).assign(kind=Y)


def csv(frame=FRAME, **options):
    return frame.to_csv(lineterminator="\n", **options)


CLEAN = csv()
HEAD, BODY = CLEAN.split("\n", 1)
SAMPLES, KINDS = FRAME[NAMES], FRAME[["kind"]]
RIGHT = {"X": X, "y": Y}


def saved(save, *args, **options):
    save(buffer := io.BytesIO(), *args, **options)
    return buffer.getvalue()


def two_sheets(file):
    with pd.ExcelWriter(file, engine="openpyxl") as book:
        FRAME[:2].to_excel(book, sheet_name="pilot")
        FRAME.to_excel(book, sheet_name="study")


def with_label(word):
    return [*Y[:3], word, *Y[4:]]


def relabelled(word):
    return csv(FRAME.assign(kind=with_label(word)))


def case(content, cause, remedy, expected=RIGHT, **given):
    return pytest.param(content, {"label": "kind"} | given, cause, remedy, expected, id=cause)


WITHOUT_3 = {"X": np.delete(X, 3, 0), "y": np.delete(Y, 3), "sample_names": np.delete(IDS, 3)}
TUBES = csv(FRAME.set_axis(pd.Index(np.arange(12) * 11 + 500, name="tube")))
THOUSANDS = "a;b;kind\n1.234;5;x\n987;6;y\n"
STRAY = CLEAN.replace("2000.25", "high", 1)
BLANKED = {"X": np.where((np.arange(36) == 1).reshape(12, 3), np.nan, X)}
NOISE = np.random.default_rng(0).normal(size=(6, 10)).round(4)
AXES = np.linspace(900.5, 400.5, 10), np.linspace(1.25, 9.25, 10)
SPECTRA = csv(pd.DataFrame([*AXES, *NOISE], ["nm", "eV", *"abcdef"]), header=False)
GENES = pd.DataFrame(NOISE.T, [f"g{j}" for j in range(10)], [*"abcdef"])
IN_COLUMNS = {"label": None, "samples": "columns"}
RUSSIAN = CLEAN.replace("bénin", "да").replace("malin", "нет")
CAGES = [*"ppqqrrssttuu"]
PAIRED = csv(FRAME.assign(kind=[*"aabbaabbaabb"], origin=CAGES))
LONG = csv(FRAME.assign(id=np.repeat(IDS[:4], 3), gene=[*"uvw"] * 4), index=False)
VISITS = csv(FRAME.assign(visit=[0, 6, 6, 6, 24, 0] * 2))
FILTERED = csv(pd.DataFrame(0.5, IDS, [f"g{j}" for j in range(30)]).assign(Total=90.5, kind=Y))
STALE = csv(index=False) + "100,200,300,Total\n"
NUMBERED = KINDS.set_axis(pd.Index(range(12), name="id"))

CASES = [
    # Bytes and cells
    case(CLEAN, "limit of 300 bytes", {"max_bytes": 1664}, max_bytes=300),
    case(CLEAN.encode("utf-16-le"), "neither UTF-8", {"encoding": "utf-16-le"}),
    case(RUSSIAN.encode("cp1251"), "garbled", {"encoding": "cp1251"}, {"y": ["да", "нет"] * 6}),
    case(csv(sep="§"), "is not among", {"sep": "§"}),
    case(csv(sep=":"), "holds a feature's numbers", {"sep": ":"}, {"X": X}, label=False),
    case(
        CLEAN.replace(",", ":").replace("bénin", "a,b,c").replace("kind", "k,l"),
        "cells, but most",
        {"sep": ":"},
        {"X": X},
        label=-1,
    ),
    case(saved(two_sheets), "sheets 'pilot', 'study'", {"sheet": "study"}),
    case(saved(np.savez, a=X, b=2 * X, kind=Y), "could be 'a', 'b'", {"sheet": "a"}),
    case(THOUSANDS, "'1.234' in line 2", {"decimal": ","}, {"X": [[1234, 5], [987, 6]]}),
    case(THOUSANDS, "thousands or decimals", {"decimal": "."}, {"X": [[1.234, 5], [987, 6]]}),
    case('a,kind\n"1,234",x\n5,y\n', "thousands", {"decimal": "."}, {"X": [[1234], [5]]}),
    case(CLEAN, "mark ',' does not go with '1.5' in line 2", {"decimal": "."}, decimal=","),
    case(csv(FRAME.assign(version="1,5")), "two decimal marks", {"ignore": "version"}),
    case(STRAY, "'mass' has 'high' in line 2", {"missing": "high"}, BLANKED),
    case(STRAY, "not a finite number", {"ignore": "mass"}, {"X": X[:, [0, 2]]}),
    case(STRAY.replace("high", "-Inf"), "'-Inf'", {"missing": "-Inf"}, BLANKED),
    case(csv(FRAME.assign(share="5%")), "'5%'", {"ignore": "share"}),
    case(csv(FRAME.assign(lead=["<1"] * 11 + [2])), "'<1'", {"ignore": "lead"}),
    # The header
    case(f"{HEAD}\nname,mm,g,n,type\n{BODY}", "both look like a header", {"header": (1, 2)}),
    case("A,B,C,D,E\n" + CLEAN, "lines 1 and 2", {"header": 2}),
    case(SPECTRA, "or a sample", {"header": (1, 2)}, {"X": NOISE}, label=None),
    case(SPECTRA, "line 1 could be", {"header": False}, {"X": [*AXES, *NOISE]}, label=None),
    case(SPECTRA, "first has the names", {"header": (1, 2)}, {"X": NOISE}, label=None, header=1),
    case(SPECTRA, "are data", {"header": (1,)}, {"X": [AXES[1], *NOISE]}, label=None, header=1),
    case(csv(FRAME[["kind", *NAMES]].T), "row of their labels", {"label": "kind"}, label=None),
    case(csv(FRAME.assign(**{" ": 1.5})), "no name", {"ignore": "Unnamed: 5"}),
    case(BODY, "No header was found", {"label": -1}),
    # Rows or columns
    case(
        csv(SAMPLES.T, index_label="Gene"),
        "'Gene' suggests",
        {"samples": "columns"},
        {"X": X},
        label=None,
    ),
    case(
        csv(GENES.rename(lambda g: f"{g}_at")),
        "'g0_at'",
        {"samples": "columns"},
        {"X": NOISE},
        label=None,
    ),
    case(csv(SAMPLES[:3]), "alike", {"samples": "rows"}, {"X": X[:3]}, labels="kind\na\nb\na\n"),
    case(
        saved(scipy.io.savemat, {"X": X[:3], "kind": Y[:3]}),
        "square",
        {"samples": "rows"},
        {"X": X[:3]},
    ),
    case(
        csv(GENES.assign(Ort=np.arange(10) * 7)),
        "'Ort' may describe",
        {"ignore": "Ort"},
        {"X": NOISE},
        **IN_COLUMNS,
    ),
    case(
        csv(GENES.assign(f=1e3 * NOISE[5])),
        "'f' may describe",
        {"keep": "f"},
        {"sample_names": [*"abcdef"]},
        **IN_COLUMNS,
    ),
    case(LONG, "long table", {"groups": "id"}),
    case(FILTERED, "more than the sum", {"ignore": "Total"}, {"X": np.full((12, 30), 0.5)}),
    case(STALE, "summary that is out of date", {"relabel": {"Total": None}}),
    # Ids
    case(VISITS, "may be codes", {"ignore": "visit"}),
    case(VISITS, "numbers that repeat", {"keep": "visit"}, {"feature_names": [*NAMES, "visit"]}),
    case(
        "n,a,kind\n1,.5,x\n2,.1,y\n3,.7,x\n",
        "'n' holds",
        {"id_column": "n"},
        {"X": [[0.5], [0.1], [0.7]]},
    ),
    case(csv(FRAME.assign(tube=np.arange(12) ** 2 + 842302)), "'tube' holds", {"ignore": "tube"}),
    case(TUBES, "may be ids", {"id_column": "tube"}),
    case(TUBES, "if it is a feature", {"keep": "tube"}, {"feature_names": ["tube", *NAMES]}),
    case(CLEAN.replace("s1,", "#s1,"), "or a comment", {"id_column": "id"}),
    case(
        csv(SAMPLES), "no label for 12", {"id_column": False}, labels=csv(KINDS).replace("s", "t")
    ),
    case(
        csv(SAMPLES, index=False),
        "not in order",
        {"id_column": False},
        {"y": Y[::-1]},
        labels=csv(NUMBERED[::-1]),
    ),
    case(
        saved(np.savez, X=X, files=[f"scan_{i[1:]}.png" for i in IDS]),
        "'scan_0.png'",
        {"id_column": False},
        labels=csv(KINDS),
    ),
    case(
        csv(SAMPLES.assign(animal=[1, 2, 3] * 4), index=False),
        "repeat, and may not",
        {"id_column": False},
        labels=csv(NUMBERED),
    ),
    # Labels and groups
    case(
        csv(SAMPLES),
        "no label for 1 of",
        {"relabel": {"": None}},
        WITHOUT_3,
        labels=csv(KINDS.drop("s3")),
    ),
    case(
        csv(FRAME.assign(sex=[*"ffm"] * 4)),
        "could be in 'kind', 'sex'",
        {"label": "kind"},
        label=None,
    ),
    case(
        csv(SAMPLES),
        "'kind', 'sex'",
        {"label": "kind"},
        label=None,
        labels=csv(KINDS.assign(sex="f")),
    ),
    case(CLEAN, "ids or measurements", {"label": "kind"}, label="size"),
    case(relabelled("Malin"), "only in case", {"relabel": {"Malin": "malin"}}),
    case(
        relabelled("Malin"),
        "if they are two",
        {"relabel": {"Malin": "Malin"}},
        {"y": with_label("Malin")},
    ),
    case(relabelled("malin."), "spelling from", {"relabel": {"malin.": "malin"}}),
    case("a,kind\n.5,1\n.7,1.0\n.1,1\n", "spelling", {"relabel": {"1.0": "1"}}, {"y": [1, 1, 1]}),
    case(
        relabelled("NA"), "'s3' in line 5 has the label 'NA'", {"relabel": {"NA": None}}, WITHOUT_3
    ),
    case(relabelled("NA"), "if it is a class", {"relabel": {"NA": "NA"}}, {"y": with_label("NA")}),
    case(relabelled(""), "line 5 has no label", {"relabel": {"": None}}, WITHOUT_3),
    case(relabelled(""), "has no label", {"relabel": {"": "other"}}, {"y": with_label("other")}),
    case(CLEAN[:-3], "cut short", {"relabel": {"mal": "mal"}}, {"y": [*Y[:-1], "mal"]}),
    case(PAIRED, "may name subjects", {"groups": "origin"}, {"groups": CAGES}),
    case(PAIRED, "are independent", {"groups": False}, {"X": X, "groups": None}),
    case(csv(FRAME.assign(mouse=["", *CAGES[1:]])), "has no group", {"groups": False}),
]


@pytest.mark.parametrize(("content", "given", "cause", "remedy", "expected"), CASES)
def test_following_the_advice(read, content, given, cause, remedy, expected):
    with pytest.raises(ValueError, match=re.escape(cause)) as error:
        read(content, **given)
    ((argument, value),) = remedy.items()
    # The message gives this very value, or leaves the value to the user.
    advice = str(error.value).split(".csv: ", 1)[1]
    assert f"{argument}={value!r}" in advice or re.search(rf"\b{argument}=[ .,;]", advice)
    data = read(content, **given | remedy)
    for field, values in expected.items():
        assert_array_equal(getattr(data, field), values)


def test_all_questions_come_at_once(read):
    frame = FRAME.assign(kind=["", "Malin", *Y[2:]], visit=[0, 6, 6, 6, 24, 0] * 2)
    text = csv(frame).replace("2000.25", "high", 1).replace("17.5", "<LOD", 1)
    with pytest.raises(ValueError, match="several questions") as error:
        read(text, label="kind")
    answers = ["ignore='visit'", "missing=['high', '<LOD']", "{'': None}", "{'Malin': 'malin'}"]
    for question, answer in zip(str(error.value).splitlines()[1:], answers, strict=True):
        assert answer in question
    answers = {"ignore": "visit", "missing": ["high", "<LOD"], "label": "kind"}
    assert read(text, **answers, relabel={"": None, "Malin": "malin"}).y.tolist() == Y[1:]


def test_no_advice_is_left_untried(read, monkeypatch):
    folder, advice = Path(datasets.__file__).parent, set()
    for path in [folder / "_groups.py", *folder.glob("_table/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            code = ast.unparse(node) if isinstance(node, ast.Raise | ast.Expr) else ""
            if re.match(r"(raise|(self\.)?request\.ask).*(\w=|EITHER|advice|_if_feature)", code):
                advice.add((path.name, node.lineno))
    assert len(advice) > 25

    def ask(request, question):
        for caller in (sys._getframe(1), sys._getframe(2)):  # perhaps through ask_if_feature
            advice.discard((Path(caller.f_code.co_filename).name, caller.f_lineno))
        request.questions.append(question)

    monkeypatch.setattr(Request, "ask", ask)
    for content, given, *_ in (each.values for each in CASES):
        with pytest.raises(ValueError, match="Cannot read") as error:
            read(content, **given)
        origin = traceback.extract_tb(error.value.__context__.__traceback__)[-1]
        advice.discard((Path(origin.filename).name, origin.lineno))
    assert advice == set()
