"""Text files as people save them: each gives the clean file's arrays, or an error with a remedy."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from orthoclass.datasets import load_dataset, read_table

X = np.array([[1.5, 2000.25, 3], [0.25, 1234.5, 7], [-4.5, np.nan, 1], [8.75, 17.5, 12]] * 3)
X[:, 0] += np.repeat([0, 10, 20], 4)
Y = ["bénin", "malin"] * 6
IDS = [f"s{i}" for i in range(12)]
NAMES = ["size", "mass", "count"]
FRAME = pd.DataFrame(X, pd.Index(IDS, name="id"), NAMES).astype({"count": int}).assign(kind=Y)


def csv(frame=FRAME, **options):
    return frame.to_csv(lineterminator="\n", **options)


CLEAN = csv()
HEAD, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
GERMAN = csv(sep=";", decimal=",")


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


SAME = {
    "clean": CLEAN,
    "tabs": csv(sep="\t"),
    "bars": csv(sep="|"),
    "semicolons and decimal commas": GERMAN,
    "quoted decimal commas": csv(decimal=","),
    "spaces and decimal commas": csv(sep=" ", decimal=",", na_rep="NA"),
    "aligned": FRAME.reset_index().to_string(index=False),
    "thousands": CLEAN.replace("2000.25", '"2,000.25"').replace("1234.5", '"1,234.5"'),
    "German thousands": GERMAN.replace("2000,25", "2.000,25").replace("1234,5", "1.234,5"),
    "French thousands": GERMAN.replace("2000,25", "2\u202f000,25"),
    "minus sign": CLEAN.replace("-", "−"),
    "all quoted": csv(quoting=1),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    **{e: CLEAN.encode(e) for e in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
    "separate accents": CLEAN.replace("é", "e\u0301"),
    **{m.__name__: m.compress(CLEAN.encode()) for m in (gzip, bz2, lzma)},
    "zip": zipped(a=CLEAN),
    "sep line": "sep=;\n" + GERMAN,
    "title": "Tumours\n\n" + CLEAN,
    "long title": "About these data\n" * 20 + GERMAN,
    "padded title": "Tumours,,,,\nExported,2024,,,\n,,,,\n" + CLEAN,
    "title with commas": "Tumours, first batch, March, 2024\n" + CLEAN,
    "groups of columns": ",Shape,Shape,Other,Other\n" + CLEAN,
    "units": HEAD + ",mm,g,,\n" + BODY,
    "units of dashes": HEAD + ",-,-,-,\n" + BODY,
    "a block of comments": "#a,b,c,d,e\n#1,1,1,1,1\n" + CLEAN,
    "a total and counters": csv(
        FRAME.assign(Total=np.nansum(X, 1), __no_feature=90_000, N_unmapped=7)
    ),
    "batches": csv(FRAME.assign(batch=[1, 2, 3] * 4, Metadata_Well=7)),
    "comments": "# made, by hand\n" + HEAD + "# first batch\n" + BODY + "# end\n",
    "commented header": "# " + CLEAN,
    "footnote": CLEAN + "\nSource: the clinic, 2024\n",
    "empty rows": HEAD + "\n,,,,\n" + "\n".join(ROWS) + ",,,,\n",
    "empty columns": "".join(f",{line[:-1]},,\n" for line in [HEAD, *ROWS]),
    "rows end in a comma": HEAD + BODY.replace("\n", ",\n"),
    "R": csv(index_label=False, na_rep="NA"),
    "R with spaces": csv(index_label=False, na_rep="NA", sep=" ", quoting=2),
    "R under a title": "Tumours\n" + csv(index_label=False),
    "spaces around": CLEAN.replace(",", " , ").replace("malin", "malin\xa0"),
    "row numbers too": csv(FRAME.reset_index()),
    "total": CLEAN + "Total,138,9756.75,69,\n",
    "summaries": CLEAN + "Mean,11.5,1084,5.75,\nSD,9.8,867,4.4,\n",
    "nameless total": CLEAN + ",138,9756.75,69,\n",
    "notes with line breaks": csv(FRAME.assign(notes=['a, "b"\nc', ""] * 6)),
    "dates": csv(FRAME.assign(seen=pd.date_range("2024-01-01", periods=12), date=20240101)),
    "in columns": csv(FRAME.T),
    "in columns, German": csv(FRAME.T, sep=";").replace(".", ","),
    **{f"missing as {w}": csv(na_rep=w) for w in ("NA", "n/a", "NaN", "?", "#N/A", "null", "-")},
}


@pytest.mark.parametrize("form", SAME)
def test_same_arrays_as_the_clean_file(read, form):
    data = read(SAME[form], label="kind")
    assert_array_equal(data.X, X, strict=True)
    assert data.y.tolist() == Y
    assert (data.feature_names.tolist(), data.sample_names.tolist()) == (NAMES, IDS)


@pytest.mark.parametrize("note", ["plain", "a, b"])
def test_many_blocks(read, note):
    values = np.random.default_rng(0).integers(-9999, 9999, (150, 2000)) / 100
    rows = (f'"s{i}","{note}",{",".join(map(str, x))}\n' for i, x in enumerate(values.tolist()))
    data = read(
        "id,note," + ",".join(f"g{j}" for j in range(2000)) + "\n" + "".join(rows), label=False
    )
    assert_array_equal(data.X, values)


def test_says_what_it_did(read):
    text = "Tumours\n" + csv(FRAME.assign(site="arm", blank=None), sep=";", decimal=",", na_rep="?")
    data = read(text, label="kind", ignore="count")
    assert data.left_out == {
        "count": "named in ignore",
        "site": "text or dates",
        "blank": "has no values",
    }
    for part in ("';'", "header is line 2", "footnotes: line 1", "mark is a comma", "missing: '?'"):
        assert part in " ".join(data.notes)


NUMBERS = FRAME.reset_index(drop=True)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("PatientID", np.arange(12)[::-1] * 37 + 5),
        ("sample no.", np.arange(12) * 2),
        ("", np.arange(12) * 3),
        ("Nummer", np.arange(12) + 1),
        ("tube", [f"{i * 7:03}" for i in range(12)]),
    ],
)
def test_numbers_that_are_ids_are_no_features(read, name, values):
    data = read(csv(NUMBERS.set_index(pd.Index(values, name=name))), label="kind")
    assert_array_equal(data.X, X)
    assert data.sample_names.tolist() == [str(value) for value in values]


def test_features_that_resemble_ids_stay(read):
    frame = NUMBERS.assign(lipid=3, BID=4, ID1=5, NO=6)
    assert read(csv(frame, index=False), label="kind").X.shape == (12, 7)


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["1.0", "2.0"], [1, 2]),
        (["-1", "+1"], [-1, 1]),
        (["007", "010"], ["007", "010"]),
        (["0.5", "1.50"], ["0.5", "1.50"]),
        (["None", "mild"], ["None", "mild"]),
        (["-", "+"], ["-", "+"]),
        (["TRUE", "FALSE"], ["TRUE", "FALSE"]),
        (["=1+1", "$x$"], ["=1+1", "$x$"]),
    ],
)
def test_labels(read, written, labels):
    assert read(csv(FRAME.assign(kind=written * 6)), label="kind").y.tolist() == labels * 6


@pytest.mark.parametrize("word", ["total", "average"])
def test_a_class_is_not_taken_for_a_summary(read, word):
    text = csv(NUMBERS.assign(kind=[*Y[:3], word, *Y[4:]]), index=False)
    assert read(text, label="kind").y[3] == word


WAVES = "400.5,401,401.5,402,402.5\n0.3,0.1,0.4,0.1,0.5\n0.9,0.2,0.6,0.5,0.3\n"
REFUSED = [
    (CLEAN[:-12], {}, "line 13 has 3 cells, but most have 5"),
    (CLEAN + "s12", {}, "line 14 has 1 cells"),
    (CLEAN[:-3], {}, "'mal', which may be 'malin' cut short"),
    (CLEAN.replace("1234.5", "1,234.5", 1), {}, "line 3 has 6 cells"),
    (CLEAN.replace("malin", '"malin', 1), {}, "quote in line 3 is not closed"),
    (CLEAN.replace("malin", '"malin', 2), {}, "quote in line 3 is not closed"),
    (HEAD.replace(",count", "") + BODY, {}, "one cell fewer"),
    ("id,a,kind\ns1,1,5,x\ns2,2,5,y\n", {}, "one cell fewer"),
    (CLEAN + CLEAN, {}, "line 14|repeat"),
    (GERMAN.replace("17,5", "17.5", 1), {}, "'17.5' in line 5 does not go with '1,5'"),
    (CLEAN, {"decimal": ","}, "mark ',' does not go with '1.5' in line 2"),
    (CLEAN.replace("count", "kind"), {}, "names 2 columns"),
    ("#" + BODY, {"label": -1}, "'#s0' in line 1 could be a sample or a comment"),
    (CLEAN, {"label": "Kinds"}, "Did you mean 'kind'"),
    (CLEAN, {"label": "size"}, "measurements"),
    (CLEAN, {"label": "id"}, "ids or measurements"),
    (CLEAN, {"groups": "mass"}, "'s2' in line 4 has no group"),
    (CLEAN, {"relabel": {"benign": "a"}}, "relabel names 'benign'"),
    (CLEAN, {"ignore": "sise"}, "ignore='sise' is not among"),
    (CLEAN, {"samples": "cols"}, "samples='cols' is not valid"),
    (CLEAN, {"header": 0}, "counting from 1"),
    (CLEAN, {"encoding": "klingon"}, "not klingon text"),
    (CLEAN, {"max_bytes": 100}, "limit of 100 bytes.*max_bytes="),
    (CLEAN, {"max_bytes": 400}, "its cells take more"),
    (gzip.compress(bytes(10**6)), {"max_bytes": 10**4}, "unpacks to more"),
    (zipped(a="0" * 10**6), {"max_bytes": 10**4}, "unpacks to more"),
    (zipped(a=CLEAN, b=CLEAN), {}, "archive of 'a', 'b'"),
    (gzip.compress(CLEAN.encode())[:-20], {}, "cut short"),
    (HEAD, {}, "no rows"),
    ("\n \n", {}, "empty"),
    ("<html><table>", {}, "HTML"),
    (b"\x80\x04\x95", {}, "pickle"),
    (bytes(range(256)), {}, "not text"),
    ("+1 1:0.5 2:1 4:-0.3\n-1 1:0.2 3:0.7\n", {}, "svmlight"),
    ("# made by hand\n0 7:2\n1 2:1\n", {}, "svmlight"),
    (b"MATLAB 7.0 MAT-file".ljust(512) + b"\x89HDF\r\n", {}, "HDF5.*-v7"),
    (gzip.compress(b"X\n\0\0\0\3"), {}, "R objects"),
]


@pytest.mark.parametrize(("content", "options", "message"), REFUSED, ids=range(len(REFUSED)))
def test_refused(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **{"label": "kind"} | options)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "UTF-16", "utf-16-be", "latin_1", "mac_roman"])
def test_the_users_own_encoding(read, encoding):
    assert read(CLEAN.encode(encoding), label="kind", encoding=encoding).y.tolist() == Y


@pytest.mark.parametrize("word", ["IL-1β", "HER2−", "µg", "Größe", "да", "肿瘤", "≥5 °C"])
def test_valid_utf8_is_utf8_however_short(read, word):
    data = read(f"kind,{word}\n{word},−1.5\nb,2\n", label="kind")
    assert (data.feature_names.tolist(), data.y.tolist()) == ([word], [word, "b"])
    assert data.X.tolist() == [[-1.5], [2]]


def test_quotes(read):
    text = 'id, a, kind\ns1, 1.5, "x, ""y""\nz"\ns2, 2.5, 5" disk\ns3, 0.5, 5" disk\n'
    assert read(text, label="kind").y.tolist() == ['x, "y"\nz', '5" disk', '5" disk']
    with pytest.raises(ValueError, match="'two' in line 4"):
        read(text.replace("2.5", "two"), label="kind")


def test_a_separator_outside_ascii_stays_itself_inside_quotes(read):
    assert read('a§kind\n1.5§"x§y"\n2.5§z\tz\n', sep="§", label="kind").y.tolist() == [
        "x§y",
        "z\tz",
    ]


def test_a_path_is_never_a_url():
    for reader in (read_table, load_dataset):
        with pytest.raises(FileNotFoundError, match="is a URL"):
            reader("file:///tumours.csv")


def test_thousands_follow_the_other_numbers(read):
    assert read("a;b\n1.234;0,5\n987;1,250\n").X.tolist() == [[1234, 0.5], [987, 1.25]]
    assert read('a,b\n"1,234",0.5\n987,1.250\n').X.tolist() == [[1234, 0.5], [987, 1.25]]


def test_every_digit_is_kept_and_savetxt_has_a_header(read):
    values, buffer = np.random.default_rng(0).normal(size=(9, 3)) * [1e-200, 1, 1e200], io.BytesIO()
    np.savetxt(buffer, np.c_[values, np.arange(9) % 2], header="a b c kind")
    data = read(buffer.getvalue(), label="kind")
    assert_array_equal(data.X, values)
    assert_array_equal(data.y, np.arange(9) % 2, strict=True)


def test_booleans_sentinels_and_repeated_names(read):
    data = read("a,a,ok,kind\n-999.0,2,TRUE,x\n3,4,false,y\n", label="kind", missing=-999)
    assert_array_equal(data.X, [[np.nan, 2, 1], [3, 4, 0]])
    assert data.feature_names.tolist() == ["a", "a (2)", "ok"]


def test_without_a_header_no_sample_is_lost(read):
    for text in (BODY, csv(header=False, index=False), "Tumours\n" + BODY):
        data = read(text, label=-1)
        assert_array_equal(data.X, X)
        assert (data.y.tolist(), data.feature_names) == (Y, None)
    assert_array_equal(read(csv(FRAME[NAMES], header=False, index=False)).X, X)
    assert_array_equal(read("".join(ROWS[2:]), label=4).X, X[2:])  # it starts with a missing cell


def test_a_header_of_numbers(read):
    assert_array_equal(read(csv(pd.DataFrame(X), index=False)).X, X)
    assert_array_equal(read(csv(pd.DataFrame(X))).X, X)
    assert_array_equal(read(CLEAN.replace("size,mass,count", "71,5,902"), label="kind").X, X)
    with pytest.raises(ValueError, match=r"header=1 .* header=False"):
        read(WAVES)
    assert [len(read(WAVES, header=header).X) for header in (1, False)] == [2, 3]


@pytest.mark.parametrize("roles", ["\t\t\tmeta\tclass\n", "\t\t\ti\tc\n"])
def test_orange(read, roles):
    head = "71\t\t902\tdose\tclass\ncontinuous\tc\tc\tc\tbénin malin\n" + roles
    frame = FRAME[NAMES].assign(dose=0.5, kind=Y)
    data = read(head + csv(frame, sep="\t", header=False, index=False))
    assert_array_equal(data.X, X)
    assert (data.y.tolist(), list(data.left_out)) == (Y, ["dose"])


@pytest.mark.parametrize("lines", ["d,c,c,c\nclass\n", "d,c,c,c\nclass,\n", "d,c,c\nclass,,,\n"])
def test_oranges_lines_may_end_early(read, lines):
    text = "kind,1801.2,1797.4,1793.5\n" + lines
    data = read(text + csv(FRAME[["kind", *NAMES]], header=False, index=False), label="kind")
    assert_array_equal(data.X, X)
    assert data.y.tolist() == Y


def test_orange_with_no_continuous_column(read):
    rows = "".join(f"a{i}\t{i % 2}\t{i % 3}\t{y}\n" for i, y in enumerate(Y))
    data = read("name\thair\tlegs\ttype\nstring\td\td\td\nmeta\t\t\tclass\n" + rows)
    assert data.X.tolist() == [[i % 2, i % 3] for i in range(len(Y))]
    assert data.y.tolist() == Y


def test_labels_that_are_not_named(read, tmp_path):
    plain = FRAME.drop(columns="count")
    assert read(csv(plain)).y.tolist() == Y
    assert load_dataset(tmp_path / "a.csv").y.tolist() == Y
    assert read(csv(FRAME.assign(Class=[0, 1, 2] * 4))).y.tolist() == [0, 1, 2] * 4
    for rival in (["m", "f"] * 6, [0, 1] * 6):
        with pytest.raises(ValueError, match=r"could be in 'kind', 'other'.*label="):
            read(csv(plain.assign(other=rival)))
    assert read(CLEAN, label=False).y is None
    assert "no labels" in repr(read(csv(FRAME[NAMES])))
    with pytest.raises(ValueError, match=r"no labels.*label="):
        load_dataset(tmp_path / "a.csv")


def test_a_second_file_is_matched_by_name(read):
    shuffled = FRAME.assign(extra=1)[["count", "extra", "kind", "mass", "size"]]
    for rows in (slice(None), slice(2, 3)):  # one sample, with an empty column
        for text in (csv(shuffled[rows]), csv(shuffled[rows].T)):
            data = read(text, features=np.array(NAMES))
            assert_array_equal(data.X, X[rows])
            assert (data.y, data.sample_names.tolist()) == (None, IDS[rows])
    with pytest.raises(ValueError, match="lacks 1 of the features: 'mass'"):
        read(csv(shuffled.drop(columns="mass")), features=NAMES)


SAMPLES, KINDS = FRAME[NAMES], FRAME[["kind"]]
NUMBERED = pd.Index(np.arange(12) * 3 + 1, name="patient")
TWO_FILES = {
    "by id": (csv(SAMPLES), csv(KINDS[::-1]) + "s99,other\n"),
    "no header": (csv(SAMPLES), csv(KINDS[::-1], header=False, sep=" ")),
    "with row numbers": (csv(SAMPLES.reset_index()), csv(KINDS[::-1].reset_index())),
    "by order": (csv(SAMPLES), csv(KINDS, index=False)),
    "a bare list": (csv(SAMPLES, index=False, header=False), "\n".join(Y)),
    "one line": (csv(SAMPLES), ",".join(Y)),
    "in columns": (csv(SAMPLES.T), csv(KINDS[::-1])),
    "in columns, by order": (csv(SAMPLES.T, header=False, index=False), "\n".join(Y)),
    "numbered features": (csv(pd.DataFrame(X), index=False), csv(KINDS.reset_index(drop=True))),
    "numbered both": (csv(pd.DataFrame(X)), csv(KINDS.reset_index(drop=True)[::-1])),
    "ids under two names": (
        csv(SAMPLES.set_index(NUMBERED.rename("tube"))),
        csv(KINDS.set_index(NUMBERED)[::-1]),
    ),
    "a copy of the labels": (csv(SAMPLES.assign(kind=[0, 1] * 6)), csv(KINDS)),
    "zeros lost": (
        csv(SAMPLES.set_index(NUMBERED.map("{:03}".format))),
        csv(KINDS.set_index(NUMBERED)[::-1]),
    ),
    "calls between the samples": (
        "about,gene,"
        + "".join(f"{i},call," for i in NUMBERED)
        + "\n"
        + "".join(f"a gene,g{j}," + "".join(f"{x},P," for x in X[:, j]) + "\n" for j in range(3)),
        csv(KINDS.set_index(NUMBERED)[::-1]) + "99,other\n",
    ),
}


@pytest.mark.parametrize("form", TWO_FILES)
def test_labels_from_a_second_file(read, form):
    data = read(*TWO_FILES[form])
    assert_array_equal(data.X, X)
    assert data.y.tolist() == Y


def test_labels_with_spaces_and_groups_in_the_second_file(read):
    assert read(csv(SAMPLES), "type 1\ntype 2\n" * 6).y.tolist() == ["type 1", "type 2"] * 6
    labels = csv(KINDS.assign(cage=[*"aabbccddeeff"])[::-1])
    assert read(csv(SAMPLES), labels, groups="cage").groups.tolist() == [*"aabbccddeeff"]


@pytest.mark.parametrize(
    ("samples", "labels", "message"),
    [
        (csv(SAMPLES), csv(KINDS[1:]), "no label for 1 of the 12 samples: 's0'"),
        (csv(SAMPLES), csv(KINDS).replace("s", "t"), "no label for 12.*id_column=False"),
        (csv(SAMPLES), csv(KINDS) + "s0,malin\n", "several labels to 's0'"),
        (csv(SAMPLES), csv(KINDS.assign(sex="f")), "'kind', 'sex'.*label="),
        (csv(SAMPLES), csv(KINDS.set_axis([*"aabbccddefgh"]).rename_axis("tube")), "could be in"),
        (csv(SAMPLES), "\n".join(Y[1:]), "11 labels for 12 samples"),
        (csv(SAMPLES, index=False), csv(KINDS.set_index(NUMBERED)[::-1]), "not in order"),
        (csv(SAMPLES[:3]), "kind\na\nb\na\n", "alike.*samples="),
    ],
    ids=range(8),
)
def test_labels_that_do_not_fit(read, samples, labels, message):
    with pytest.raises(ValueError, match=message):
        read(samples, labels)


def test_ids_that_repeat_and_differ_are_not_matched_by_order(read):
    labels = csv(KINDS.set_axis([*"aabbccddefgh"]).rename_axis("tube"))
    with pytest.raises(ValueError, match="no label for 12"):
        read(csv(SAMPLES), labels, label="kind")


def test_a_table_of_genes_is_not_taken_for_samples(read):
    text = csv(SAMPLES.T, index_label="Gene")
    with pytest.raises(ValueError, match=r"'Gene' suggests.*samples='columns'"):
        read(text)
    assert_array_equal(read(text, samples="columns").X, X)


@pytest.mark.parametrize(
    ("cell", "missing"), [("-9,99", "-9,99"), ("-9,99", -9.99), ("9.999", 9999), ("9.999", "9.999")]
)
def test_a_code_for_missing_beside_decimal_commas(read, cell, missing):
    data = read(f"u;v;kind\n0,5;{cell};a\n1,5;2.500;b\n2,5;7,5;a\n", missing=missing)
    assert_array_equal(data.X, [[0.5, np.nan], [1.5, 2500], [2.5, 7.5]])


def test_a_label_of_a_thousand_is_not_one(read):
    data = read('u,dose\n0.5,10\n1.5,"1,000"\n2.5,10\n', label="dose")
    assert data.y.tolist() == ["10", "1,000", "10"]


def test_files_that_are_sorted_differently_are_not_matched_by_order(read):
    tubes, y = [*"ppqqrrssttuu"], [*"aabbaabbaabb"]
    samples = csv(SAMPLES.assign(tube=tubes), index=False)
    labels = pd.DataFrame({"tube": tubes, "kind": y})
    backwards = csv(labels[::-1], index=False)
    with pytest.raises(ValueError, match=r"'tube' suggests.*id_column="):
        read(samples, backwards, label="kind")
    assert read(samples, backwards, label="kind", id_column="tube", groups=False).y.tolist() == y
    options = {"label": "kind", "groups": False}
    assert read(samples, backwards, **options, id_column=False).y.tolist() == y[::-1]
    assert read(samples, csv(labels, index=False), **options).y.tolist() == y
