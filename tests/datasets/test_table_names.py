"""A word alone never removes data: a name is only a reason to look at the values."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

RNG = np.random.default_rng(0)
IDS, Y = [f"S{i}" for i in range(12)], [*"ab"] * 6
LABELS = pd.DataFrame({"sample": IDS, "group": Y}).to_csv(index=False)
MEASURED = pd.DataFrame(RNG.normal(10, 2, (12, 3)).round(3), columns=[*"uvw"])
GENES = ["IDS", "run", "Rep", "MAX", "y", "NR", "row", "Rat", "cage", "sum", "Date", "All"]


@pytest.mark.parametrize("level", [1, 200, 20_000])
@pytest.mark.parametrize("others", [0, 40])
def test_a_gene_is_a_gene(read, level, others):
    names = [*GENES, *(f"g{j}" for j in range(others))]
    counts = np.random.default_rng(level).poisson(level, (12, len(names)))
    table = pd.DataFrame(counts, IDS, names).T.to_csv(index_label="gene")
    for data in (read(table, LABELS), read(table, samples="columns")):
        assert data.feature_names.tolist() == names
        assert_array_equal(data.X, counts)


def test_a_gene_is_a_gene_where_samples_are_rows(read):
    names = [*GENES[:4], *(f"g{j}" for j in range(30)), *GENES[4:-2]]
    counts = pd.DataFrame(RNG.poisson(200, (12, len(names))), IDS, names)
    data = read(counts.assign(batch=[1, 2, 3] * 4, group=Y).to_csv(), label="group")
    assert (data.feature_names.tolist(), list(data.left_out)) == (names, ["batch"])


@pytest.mark.parametrize("name", ["original_glcm_Id", "ID", "patient_id", "batch", "index", "Date"])
def test_an_id_is_never_a_fraction(read, name):
    table = MEASURED.rename(columns={"u": name}).assign(ill=[0, 1] * 6)
    data = read(table.to_csv(index=False), label="ill")
    assert_array_equal(data.X, MEASURED)
    assert data.sample_names is None


@pytest.mark.parametrize("words", [("Total", "Subtotal", "Wedge"), ("Min", "Average", "Max")])
def test_a_class_is_no_summary(read, words):
    data = read(MEASURED.assign(grade=words * 4).to_csv(index=False), label="grade")
    assert_array_equal(data.X, MEASURED)
    assert data.y.tolist() == [*words * 4]
    summed = pd.concat([MEASURED, MEASURED.sum().to_frame().T]).assign(grade=[*words * 4, "Total"])
    assert_array_equal(read(summed.to_csv(index=False), label="grade").X, MEASURED)


@pytest.mark.parametrize("name", ["Total", "Mean", "Max", "SD"])
def test_a_sample_is_no_summary_by_its_name(read, name):
    table = MEASURED.set_axis([*IDS[1:], name])
    assert_array_equal(read(table.to_csv()).X, MEASURED)


@pytest.mark.parametrize("decimals", [0, 1, 6])
def test_rows_that_sum_up_the_rows_above_are_skipped(read, decimals):
    table = MEASURED.set_axis([f"S{letter}" for letter in "ABCDEFGHIJKL"])  # SD is a sample too
    parts = [table[:5], table[:5].sum(), table[5:], table[5:].sum(), table.sum()]
    parts += [table.mean(), table.median(), table.std(), table.min(), table.max(), table.count()]
    words = iter(["Subtotal", "Subtotal", "TOTAL", "Mean", "Median", "StDev", "Min", "Max", "N"])
    rows = [p if p.ndim == 2 else p.round(decimals).to_frame(next(words)).T for p in parts]
    assert_array_equal(read(pd.concat(rows).to_csv()).X, MEASURED)


def test_a_total_is_known_despite_marks_for_thousands(read):
    data = read("id;u;v\na;1.200;900\nb;800;2.500\nc;50;70\nSumme;2.050;3.470\n", decimal=",")
    assert data.X.tolist() == [[1200, 900], [800, 2500], [50, 70]]


@pytest.mark.parametrize("name", ["total", "Sum", "All"])
def test_a_total_is_left_out_because_it_is_the_sum(read, name):
    survey = pd.DataFrame(RNG.integers(1, 6, (12, 4)), columns=["age", "q1", "q2", "q3"])
    for total in (survey.sum(axis=1), survey.q1 + survey.q2 + survey.q3):
        assert list(read(survey.assign(**{name: total}).to_csv(index=False)).left_out) == [name]
    score = survey.assign(**{name: RNG.integers(20, 50, 12)})
    assert_array_equal(read(score.to_csv(index=False)).X, score)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("apart", [0, 30, 60])
def test_an_ordinary_measurement_raises_no_question(read, seed, apart):
    rng, ill = np.random.default_rng(seed), np.arange(120) % 2
    table = pd.DataFrame({"platelets": rng.choice(300_000, 120, replace=False) + 150_000})
    table["glucose"] = rng.normal(95 + apart * ill, 10).round()
    table["bmi"], table["crp"], table["ph"] = rng.normal(27, 3, (3, 120)).round(1)
    table = table.sort_values("glucose") if apart == 30 else table
    data = read(table.assign(outcome=table.index % 2).to_csv(index=False), label="outcome")
    assert_array_equal(data.X, table)
    assert data.groups is None


@pytest.mark.parametrize("name", ["Index", "mouse", "rep"])
def test_uneven_repeats_under_the_name_of_a_code_are_asked_about(read, name):
    table = MEASURED.assign(**{name: [22, 25, 22, 31, 22, 25, 22, 27, 25, 22, 31, 22]})
    with pytest.raises(ValueError, match=f"may be codes.*keep='{name}'"):
        read(table.to_csv(index=False))
    assert_array_equal(read(table.to_csv(index=False), keep=name).X, table)


def test_a_gene_is_not_dropped_for_a_word_among_its_counts(read):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(200, (12, 30)), IDS)
    counts = counts.rename(columns="g{}".format)
    counts.insert(15, "run", ["<5", *range(40, 29, -1)])
    with pytest.raises(ValueError, match="missing='<5'"):
        read(counts.to_csv(), LABELS)
    assert read(counts.to_csv(), LABELS, missing="<5").X.shape == (12, 31)


SCATTERED = np.random.default_rng(0).permutation(np.repeat(np.arange(8) * 13 + 5, [2, 4] * 4))


@pytest.mark.parametrize(
    ("name", "values", "genes"),
    [
        ("Rats", np.repeat(np.arange(1, 5), 6), 0),
        ("Patients", SCATTERED, 0),
        ("patient", SCATTERED, 30),
        ("pig", np.repeat(np.arange(101, 113), 2), 0),
        ("donor", ["P1", "P1", "P2", "P2", *[""] * 20], 0),
    ],
)
def test_subjects_that_are_in_both_classes_are_asked_about(read, name, values, genes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.poisson(200, (24, genes)) if genes else rng.normal(size=(24, 2)))
    table = table.rename(columns="g{}".format).assign(kind=Y * 2)
    table.insert(genes // 2, name, values)
    with pytest.raises(ValueError, match=f"'{name}'.*groups=False"):
        read(table.to_csv(index=False), label="kind")
    if "" not in [*values]:
        data = read(table.to_csv(index=False), label="kind", groups=name)
        assert (data.X.shape[1], data.groups.tolist()) == (genes or 2, [*map(str, values)])


def test_true_and_false_are_no_codes(read):
    table = MEASURED.assign(patient=[True, False] * 6)
    assert_array_equal(read(table.to_csv(index=False), label=False).X, table.astype(float))


LONG = pd.MultiIndex.from_product([[f"lipid{j}" for j in range(6)], IDS]).to_frame(index=False)


@pytest.mark.parametrize("samples", ["auto", "rows"])
@pytest.mark.parametrize(
    "columns",
    [["Peptide", "Replicate", "RT", "Area"], ["analyte", "tube", "value"], ["gene", "id", "tpm"]],
)
def test_a_long_table_is_refused_with_how_to_pivot_it(read, samples, columns):
    table = LONG.assign(**dict.fromkeys(columns[2:], RNG.normal(size=72))).set_axis(columns, axis=1)
    with pytest.raises(ValueError, match=f"long table.*pivot.*'{columns[1]}' as the rows"):
        read(table[1:].to_csv(index=False), LABELS, samples=samples)


def test_a_long_table_may_lack_pairs_or_repeat_them(read):
    table = LONG.set_axis(["taxon", "sample"], axis=1).assign(reads=RNG.poisson(50, 72))
    for rows in (table.sample(30, random_state=0), pd.concat([table] * 3)):
        with pytest.raises(ValueError, match="long table"):
            read(rows.to_csv(index=False), LABELS)


def test_visits_are_no_long_table(read):
    table = LONG.set_axis(["time", "patient"], axis=1).assign(u=RNG.normal(size=72), v=0.5)
    data = read(table.to_csv(index=False), LABELS)
    assert (data.X.shape, len({*data.groups})) == ((72, 2), 12)


@pytest.mark.parametrize("digits", [0, 1])
def test_annotation_in_front_of_the_samples_is_no_sample(read, digits):
    counts = pd.DataFrame(RNG.poisson(1500, (50, 12)), columns=IDS)
    about = {"gene_length": RNG.integers(500, 3000, 50), "gc_percent": RNG.uniform(35, 60, 50)}
    table = pd.DataFrame(about).round(digits).join(counts).rename("g{}".format).to_csv()
    with pytest.raises(ValueError, match="ignore='gene_length'"):
        read(table, samples="columns")
    assert_array_equal(read(table, samples="columns", ignore="gene_length").X, counts.T)


@pytest.mark.parametrize("name", ["Max", "SD", "Total", "ER_pos_1"])
def test_a_column_like_the_other_samples_is_a_sample(read, name):
    table = MEASURED.rename(columns={"w": name}).set_axis(IDS)
    assert_array_equal(read(table.to_csv(), samples="columns").X, MEASURED.T)


def test_an_argument_names_a_column_in_any_case(read):
    table = MEASURED.assign(DIAGNOSIS=Y, Cage=[*"ppqqrr"] * 2).set_axis(IDS)
    np.savez(arrays := io.BytesIO(), X=MEASURED[["v", "w"]], DIAGNOSIS=Y, Cage=[*table.Cage])
    options = {"label": "diagnosis", "groups": "cage"}
    for data in (
        read(table.to_csv(), **options, ignore="U"),
        read(table.T.to_csv(), **options, ignore="U"),
        read(table[["v", "w"]].to_csv(), table[["DIAGNOSIS", "Cage"]].to_csv(), **options),
        read(arrays.getvalue(), **options),
    ):
        assert_array_equal(data.X, MEASURED[["v", "w"]])
        assert (data.y.tolist(), data.roles["label"]) == (Y, "DIAGNOSIS")
        assert data.groups.tolist() == [*table.Cage]
    assert read(table.assign(diagnosis=Y[::-1]).to_csv(), **options).y.tolist() == Y[::-1]


def test_rows_that_the_file_of_labels_lacks_can_be_dropped_or_be_a_class(read):
    table = pd.concat([MEASURED.set_axis(IDS), MEASURED[:3].set_axis(["blank", "QC", "QC"])])
    with pytest.raises(ValueError, match=r"'blank', 'QC'.*relabel=\{'': None\}"):
        read(table.to_csv(), LABELS)
    data = read(table.to_csv(), LABELS, relabel={"": None})
    assert_array_equal(data.X, MEASURED)
    assert (data.y.tolist(), data.sample_names.tolist(), data.groups) == (Y, IDS, None)
    data = read(table.to_csv(), LABELS, relabel={"": "control"}, groups=False)
    assert data.y.tolist() == [*Y, *["control"] * 3]
