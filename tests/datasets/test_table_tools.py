"""Tables in the forms that other tools write: declared layouts, annotation and counters."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

X = np.random.default_rng(0).normal(8, 1, (4, 6)).round(3)
IDS, GENES, Y = ["s1", "s2", "s3", "s4"], [f"g{j}" for j in range(6)], [*"aabb"]
MATRIX = pd.DataFrame(X.T, pd.Index(GENES, name="gene_id"), IDS)
LABELS = "sample,group\ns3,b\ns1,a\ns4,b\ns2,a\n"


def tabs(frame, **options):
    return frame.to_csv(sep="\t", lineterminator="\n", **options)


def annotated(**columns):
    return pd.DataFrame(columns, MATRIX.index).join(MATRIX)


def line(name, *words):
    return "\t".join([name, *(f'"{word}"' for word in words)]) + "\n"


SERIES = (
    '!Series_title\t"A study, of 5" tumours"\n\n'
    + line("!Sample_title", "first", "second", "third", "fourth")
    + line("!Sample_type", *["RNA"] * 4)
    + line("!Sample_characteristics_ch1", "state: a", "state: a", "age: 61", "state: b")
    + line("!Sample_characteristics_ch1", "age: 40", "age: 52", "state: b", "")
    + line("!Sample_contact_zip/postal_code", *[12345] * 4)
    + "!series_matrix_table_begin\n{}!series_matrix_table_end\n"
)
GEO = SERIES.format(tabs(MATRIX, index_label="ID_REF", quoting=2))
GCT = "#1.2\n6\t4\n" + tabs(annotated(Description=[f"gene {g}" for g in GENES]))
HEAD, BODY = tabs(annotated(symbol=[*"ABCDEF"], weight=X[0] + 0.1)).split("\n", 1)
GCT_13 = f"#1.3\n6\t4\t2\t2\n{HEAD}\ndose\tna\tna\t8\t7\t9\t8\nstate\tna\tna\ta\ta\tb\tb\n{BODY}"
HTSEQ = ["__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned"]
STAR = ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"]
PLACES = np.array([100, 1500, 70, 9000, 420, 3300])
MARGINS = MATRIX.assign(Total=X.sum(0), mean=X.mean(0))
TOOLS = {
    "GEO": GEO,
    "GEO from Windows": GEO.replace("\n", "\r\n"),
    "GCT 1.2": GCT,
    "GCT 1.2 from Excel": GCT.replace("#1.2\n6\t4", "#1.2\t\t\t\t\t\n6\t4\t\t\t\t"),
    "GCT 1.3": GCT_13,
    "HTSeq": tabs(MATRIX) + "".join(f"{name}\t900\t800\t700\t0\n" for name in HTSEQ),
    "STAR": tabs(pd.concat([pd.DataFrame(900, STAR, IDS), MATRIX])),
    "totals": tabs(pd.concat([MARGINS, MARGINS.sum().to_frame("Total").T])),
    "featureCounts": "# Program: featureCounts\n"
    + tabs(annotated(Chr="chr1", Start=PLACES, End=PLACES + 800, Strand="+", Length=PLACES // 7)),
    "cBioPortal": tabs(annotated(Entrez_Gene_Id=PLACES), index_label="Hugo_Symbol"),
    "QIIME": "# Constructed from biom file\n"
    + tabs(MATRIX.assign(taxonomy="k__B"), index_label="#OTU ID"),
    "MZmine": tabs(annotated(**{"row m/z": X[0] * 40, "row retention time": np.sort(X[1])})),
    "pandas": tabs(MATRIX.reset_index()),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_only_measurements_are_read(read, tool):
    for data in (read(TOOLS[tool], LABELS), plain := read(TOOLS[tool], samples="columns")):
        assert_array_equal(data.X, X)
        assert (data.sample_names.tolist(), data.feature_names.tolist()) == (IDS, GENES)
        assert data.y is None if data is plain else data.y.tolist() == Y


@pytest.mark.parametrize("content", [GEO, GCT_13], ids=["GEO", "GCT"])
def test_a_declared_layout_needs_no_argument_and_may_hold_the_labels(read, content):
    assert_array_equal(read(content).X, X)
    data = read(content, label="state")
    assert_array_equal(data.X, X)
    assert data.y.tolist() == Y


def test_lines_of_a_series_matrix_that_share_a_name_are_numbered(read):
    other = line("!Sample_characteristics_ch2", *["state: pool"] * 4)
    text = GEO.replace("!Sample_contact", other + "!Sample_contact")
    assert read(text, label="state").y.tolist() == Y
    assert read(text, label="state (2)").y.tolist() == ["pool"] * 4


def test_a_series_matrix_without_values_labels_another_file(read):
    counts = tabs(MATRIX.set_axis(["first", "second", "third", "fourth"], axis=1).iloc[:, ::-1])
    series = SERIES.format(line("ID_REF", *IDS))
    assert read(counts, series, label="state").y.tolist() == Y[::-1]
    with pytest.raises(ValueError, match=r"table has no values.*supplementary file"):
        read(series)


@pytest.mark.parametrize("gap", ["\n", "\r\n", "\n\n"])
def test_a_line_break_in_a_cell_of_a_series_matrix(read, gap):
    text = GEO.replace('"second"', f'"the{gap}second"').replace("age: 40", f"age: 40{gap}! or so")
    data = read(text.replace("A study", f"A{gap}study"), label="state")
    assert_array_equal(data.X, X)
    assert data.y.tolist() == Y
    assert read(text, label="!Sample_title").y.tolist()[1:3] == ["the second", "third"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GEO[:-40], "cut short"),
        (GEO.replace(f"\t{X[1, 1]}", ""), "line 11 does not have the header's 5 cells"),
        (GCT.rsplit("g5", 2)[0], "declares 6 features and 4 samples, but it has 5 and 4"),
        (GCT.replace("6\t4", "6\t3", 1), "3 samples, but it has 6 and 4"),
    ],
    ids=range(4),
)
def test_a_file_must_keep_to_what_it_declares(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_cls(read):
    for codes in ("0 0 1 1", "a a b b", "1\t1\t2\t2", "x x y y"):
        assert read(GCT, f"4 2 1\n# a b\n{codes}\n").y.tolist() == Y
    with pytest.raises(ValueError, match="lacks the 4 labels"):
        read(GCT, "4 2 1\n# a b\n0 0 1\n")
    unclear = "4 2 1\n# a b\n1 1 0 0\n"
    with pytest.raises(ValueError, match="'classes by number', 'classes by first use'"):
        read(GCT, unclear)
    assert read(GCT, unclear, label="classes by number").y.tolist() == Y[::-1]
    assert read(GCT, unclear, label="classes by first use").y.tolist() == Y


def test_descriptions_follow_their_features(read):
    data = read(GCT, features=["g4", "g0"])
    assert data.feature_notes["Description"].tolist() == ["gene g4", "gene g0"]
    assert read(tabs(MATRIX.T)).feature_notes == {}


def test_only_the_columns_that_the_labels_name_are_samples(read):
    counts = ["2", "2;1", *"3434"]
    table = annotated(counts=counts, quality=X[0], **{f"iBAQ {i}": X[1] for i in range(9)})
    data = read(tabs(table), LABELS)
    assert_array_equal(data.X, X)
    assert data.left_out["quality"] == "not named in the file of labels"
    with pytest.raises(ValueError, match="no label for 1 of the 5 samples: 'quality'"):
        read(tabs(table), LABELS, keep="quality")


@pytest.mark.parametrize(
    "labels",
    [
        "#Sample\tSubtype\n#Its id\tIts type\n#STRING\tSTRING\n#1\t1\nSAMPLE_ID\tSUBTYPE\n",
        "#SampleID\tSUBTYPE\n#q2:types\tcategorical\n",
    ],
    ids=["cBioPortal", "QIIME"],
)
def test_comments_around_the_header_of_the_labels(read, labels):
    labels += "s3\tb\ns1\ta\ns4\tb\ns2\ta\n"
    assert read(tabs(MATRIX), labels, label="SUBTYPE").y.tolist() == Y


def test_an_axis_is_no_sample(read):
    spectra = MATRIX.set_axis(pd.Index(np.arange(6) * 4 + 900.5, name="Wavelength (nm)"))
    for options in ({}, {"id_column": "Wavelength (nm)"}):
        data = read(tabs(spectra.reset_index()), samples="columns", **options)
        assert_array_equal(data.X, X)
        assert data.feature_names[1] == "904.5"
    unknown = tabs(MATRIX.set_axis(pd.Index(np.arange(6) / 4 + 7.1, name="t")))
    with pytest.raises(ValueError, match="'t' may describe"):
        read(unknown, samples="columns")


def test_a_length_that_is_as_large_as_the_counts_is_asked_about(read):
    rng = np.random.default_rng(0)
    level = rng.lognormal(5, 1, 200)
    counts = pd.DataFrame(rng.poisson(level, (4, 200)).T, columns=IDS).rename("g{}".format)
    assert read(tabs(counts), samples="columns").X.shape == (4, 200)
    with pytest.raises(ValueError, match="'bp' may describe"):
        read(tabs(counts.assign(bp=rng.permutation(level).round())), samples="columns")


def test_what_looks_like_annotation_can_be_kept(read):
    table = tabs(MATRIX.T.assign(Total=X.sum(1), batch=[1, 1, 2, 2]))
    assert list(read(table).left_out) == ["batch", "Total"]
    assert read(table, keep=["Total", "batch"]).X.shape == (4, 8)
    assert read(table, features=["Total"]).X.shape == (4, 1)


def test_words_in_a_table_of_counts_stay_features(read):
    counts = pd.DataFrame(np.eye(9, 4, dtype=int), columns=["the", "person", "site", "run"])
    data = read(tabs(counts.assign(label=[*"abc"] * 3), index=False))
    assert (data.X.shape, data.groups) == ((9, 4), None)


def test_ids_that_look_like_comments(read):
    rows = [f"#{i},{i}.5,1.5,2.5,{'ab'[i % 2]}" for i in range(6)]
    for i in (0, 3):
        sparse = [*rows[:i], f"#{i},,,,b", *rows[i + 1 :]]
        assert len(read("\n".join(["id,u,v,w,kind", *sparse]), label="kind").X) == 6


@pytest.mark.parametrize("key", ["files", "paths", "arr_1"])
def test_any_text_beside_a_matrix_may_be_its_ids(read, key):
    np.savez(file := io.BytesIO(), embeddings=X, split=["train"] * 4, **{key: IDS})
    data = read(file.getvalue(), LABELS)
    assert (data.y.tolist(), data.sample_names.tolist()) == (Y, IDS)
    np.savez(file := io.BytesIO(), embeddings=X, **{key: np.array(IDS, object)})
    with pytest.raises(ValueError, match="Python objects"):
        read(file.getvalue(), LABELS)


def test_a_second_array_in_an_npy_file_marks_the_fitted_rows(read):
    np.save(file := io.BytesIO(), X)
    np.save(file, [True, False, True, True])
    assert read(file.getvalue(), "\n".join(Y)).was_fitted.tolist() == [True, False, True, True]


def test_notes_are_in_plain_words(read):
    notes = read(tabs(MATRIX), "\n".join(Y)).notes
    assert "The samples' names are in the header." in notes
    assert "The labels are in the second file." in notes


@pytest.mark.parametrize("name", ["AveExpr", "logCPM", "lfcSE", "rtmed", "N.Sequences", "End"])
def test_a_name_like_annotation_needs_values_like_it(read, name):
    assert_array_equal(read(tabs(annotated(**{name: X[0] / 50})), samples="columns").X, X)
    with pytest.raises(ValueError, match=f"ignore='{name}'.*keep='{name}'"):
        read(tabs(annotated(**{name: X[0] + 0.5})), samples="columns")


@pytest.mark.parametrize("values", [X.sum(0), X.mean(0)], ids=["sum", "mean"])
def test_a_summary_under_any_name_is_asked_about(read, values):
    table = tabs(annotated(Intensity=values))
    with pytest.raises(ValueError, match="'Intensity' may describe"):
        read(table, samples="columns")
    assert_array_equal(read(table, samples="columns", ignore=["Intensity"]).X, X)


def test_the_margin_of_a_pivot_table_is_no_feature(read):
    assert_array_equal(read(tabs(MATRIX.T.assign(All=X.sum(1)).T), LABELS).X, X)


def test_a_sum_among_statistics_is_a_feature(read):
    names = ["mean", "std", "min", "max", "sum", "skew"]
    assert_array_equal(read(tabs(MATRIX.T.set_axis(names, axis=1))).X, X)


@pytest.mark.parametrize("axis", ["ppm", "mzmed"])
def test_an_axis_suggests_that_the_rows_are_features(read, axis):
    table = tabs(MATRIX.set_axis(pd.Index(np.arange(6) + 1.5, name=axis)))
    with pytest.raises(ValueError, match="samples='columns'"):
        read(table)
    assert_array_equal(read(table, samples="columns").X, X)


@pytest.mark.parametrize("frame", ["aligned/{}.bam", "/data/{0}/{0}_sorted.bam", "{}.AVG_Beta"])
def test_ids_are_found_inside_longer_names(read, frame):
    table = annotated(Length=PLACES).rename(columns={name: frame.format(name) for name in IDS})
    data = read(tabs(table), LABELS)
    assert_array_equal(data.X, X)
    assert_array_equal(data.y, Y)
    assert_array_equal(data.sample_names, table.columns[1:])


def test_ids_inside_two_kinds_of_names_are_refused(read):
    table = MATRIX.add_prefix("Intensity ").join(MATRIX.add_prefix("LFQ intensity "))
    with pytest.raises(ValueError, match="no label for 8 of the 8"):
        read(tabs(table), LABELS, samples="columns")


@pytest.mark.parametrize("suffix", [".Detection Pval", "_conf_lo", ".Avg_NBEADS"])
def test_a_statistic_of_each_sample_is_no_sample(read, suffix):
    table = tabs(MATRIX.add_suffix("_signal").join(MATRIX.add_suffix(suffix) / 30))
    assert_array_equal(read(table, samples="columns").X, X)
    assert_array_equal(read(table, LABELS).X, X)


def test_summaries_of_the_counts_are_no_samples(read):
    table = annotated(**{"Avg Count": X.mean(0), "Min Count": X.min(0), "Max Count": X.max(0)})
    assert_array_equal(read(tabs(table), samples="columns").X, X)


def test_two_measures_of_spread_are_no_samples(read):
    table = annotated(SD=X.std(0), CV=X.std(0) / X.mean(0))
    assert_array_equal(read(tabs(table), samples="columns").X, X)


def test_a_counter_that_r_renamed_is_no_feature(read):
    assert_array_equal(read(tabs(MATRIX.T.assign(X__no_feature=900)), LABELS).X, X)


def test_ambiguous_alone_is_a_feature(read):
    assert_array_equal(read(tabs(MATRIX.T.rename(columns={"g2": "ambiguous"})), LABELS).X, X)


@pytest.mark.parametrize("frame", ["{}", "images/{}.png"])
def test_ids_show_which_way_an_array_lies_despite_extra_labels(read, frame):
    np.savez(file := io.BytesIO(), data=X.T, who=[*map(frame.format, IDS)])
    data = read(file.getvalue(), LABELS + "s9,a\n")
    assert_array_equal(data.X, X)
    assert_array_equal(data.y, Y)
