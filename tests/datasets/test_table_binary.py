"""Workbooks, Parquet and files of arrays."""

import datetime
import gzip
import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from orthoclass.datasets import load_dataset, read_table

X = np.array([[1.234, 2], [0.1 + 0.2, 4], [np.nan, 1e-7], [7, 8], [9.125, 3], [2, 2]])
Y = [*"aaabbb"]
IDS = ["007", "8", "x", "10", "11", "12"]
FRAME = pd.DataFrame(X, pd.Index(IDS, name="tube"), ["u", "v"]).assign(kind=Y)
ROWS = [["u", "v", "kind"], [1.5, 2, "a"], [2.5, 3, "a"], [3.5, 4, "b"]]


def workbook(path, rows=ROWS, merge=(), **others):
    book = openpyxl.Workbook()
    for sheet, content in [
        (book.active, rows),
        *((book.create_sheet(k), others[k]) for k in others),
    ]:
        for row in content:
            sheet.append(row)
    for cells in merge:
        book.active.merge_cells(cells)
    book.save(path / "a.xlsx")
    return path / "a.xlsx"


@pytest.mark.parametrize(
    "save",
    [
        lambda f: FRAME.to_excel(f, engine="openpyxl", startrow=2, startcol=1),
        lambda f: FRAME.T.to_excel(f, engine="openpyxl"),
        FRAME.to_parquet,
        FRAME.astype({"kind": "category", "u": "Float64"}).to_parquet,
        FRAME.rename_axis(None).to_parquet,
        lambda f: np.save(f, FRAME.to_records(index_dtypes="U3", column_dtypes={"kind": "U1"})),
    ],
)
def test_tables_under_a_wrong_suffix(tmp_path, save):
    with (tmp_path / "a.csv").open("wb") as file:
        save(file)
    data = read_table(tmp_path / "a.csv", label="kind")
    np.testing.assert_allclose(data.X, X, rtol=1e-15)  # a workbook keeps 16 digits
    assert (data.y.tolist(), data.sample_names.tolist()) == (Y, IDS)
    assert data.feature_names.tolist() == ["u", "v"]


def test_old_excel(tmp_path):
    def record(code, body):
        return struct.pack("<HH", code, len(body)) + body

    cells = b"".join(
        record(4, struct.pack("<HH3xB", i, j, len(x)) + x.encode())
        if isinstance(x, str)
        else record(3, struct.pack("<HH3xd", i, j, x))
        for i, row in enumerate(ROWS)
        for j, x in enumerate(row)
    )
    (tmp_path / "a.xls").write_bytes(record(9, b"\2\0\x10\0") + cells + record(10, b""))
    data = read_table(tmp_path / "a.xls", label="kind")
    assert (data.X.tolist(), data.y.tolist()) == ([r[:2] for r in ROWS[1:]], [*"aab"])


def test_sheets(tmp_path):
    assert len(read_table(workbook(tmp_path, empty=[])).X) == 3
    path = workbook(tmp_path, more=[*ROWS, ROWS[1]], empty=[])
    with pytest.raises(ValueError, match=r"'Sheet', 'more'\. Name one with sheet="):
        read_table(path)
    assert [len(read_table(path, sheet=s).X) for s in ("Sheet", "more", 1)] == [3, 4, 4]
    with pytest.raises(ValueError, match="no sheet 'More'"):
        read_table(path, sheet="More")
    path = workbook(tmp_path, [r[:2] for r in ROWS], labels=[r[2:] for r in ROWS])
    assert read_table(path, sheet="Sheet", labels_from=path).y.tolist() == [*"aab"]


def test_merged_cells_hold_for_each_row(tmp_path):
    data = read_table(workbook(tmp_path, [["Title"], *ROWS], ["A1:C1", "B3:B4", "C3:C4"]))
    assert (data.X.tolist(), data.y.tolist()) == ([[1.5, 2], [2.5, 2], [3.5, 4]], [*"aab"])


def test_formulas(tmp_path):
    path = workbook(tmp_path, [*ROWS, ["=A2*3", 5, "b"]])
    with pytest.raises(ValueError, match="formula in cell A5 has no stored result"):
        read_table(path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            new.writestr(name, content.replace(b"</f><v>", b"</f><v>4.5"))
    assert read_table(tmp_path / "b.xlsx").X[3].tolist() == [4.5, 5]


def test_a_date_is_never_a_number(tmp_path):
    day = datetime.datetime(2024, 5, 1)
    with pytest.raises(ValueError, match=r"'u' has '2024-05-01.* in row 5"):
        read_table(workbook(tmp_path, [*ROWS, [day, 5, "b"]]))
    rows = [[*ROWS[0], "seen"], *([*row, day] for row in ROWS[1:])]
    assert read_table(workbook(tmp_path, rows), label="kind").left_out == {"seen": "text or dates"}


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 11, name="tube"), pd.Index([9, 2, 7, 5, 1, 4])])
def test_parquet_index_of_numbers(tmp_path, index):
    FRAME.set_index(index).to_parquet(tmp_path / "a.parquet")
    data = load_dataset(tmp_path / "a.parquet")
    assert_array_equal(data.X, X)
    assert data.sample_names.tolist() == [str(i) for i in index]


def test_parquet_column_of_vectors(tmp_path):
    pd.DataFrame({"embedding": list(X), "label": [0, 1] * 3}).to_parquet(tmp_path / "a.parquet")
    data = read_table(tmp_path / "a.parquet")
    assert_array_equal(data.X, X)
    assert data.y.tolist() == [0, 1] * 3


def test_embeddings_with_labels_in_a_second_file(tmp_path):
    np.save(tmp_path / "z.npy", X.astype(np.float32))
    np.save(tmp_path / "y.npy", Y)
    np.savez(tmp_path / "z.npz", embeddings=X.astype(np.float32), ids=IDS)
    FRAME[["kind"]][::-1].to_csv(tmp_path / "y.csv")
    np.savez(tmp_path / "y.npz", ids=IDS[::-1], labels=Y[::-1])
    assert read_table(tmp_path / "z.npy").y is None
    for first, second in [("npy", "npy"), ("npz", "npy"), ("npz", "csv"), ("npz", "npz")]:
        data = read_table(tmp_path / f"z.{first}", labels_from=tmp_path / f"y.{second}")
        assert_array_equal(data.X, X.astype(np.float32), strict=True)
        assert data.y.tolist() == Y


def test_arrays_by_name(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, X, np.array(Y))
    assert load_dataset(path).y.tolist() == Y
    np.savez(path, a=X, b=2 * X, kind=Y, cage=[1, 1, 2, 2, 3, 3], feature_names=["u", "v"])
    with pytest.raises(ValueError, match="sheet='a'"):
        read_table(path)
    with pytest.raises(ValueError, match="label='kind'"):
        read_table(path, sheet="b")
    data = read_table(path, sheet="b", label="kind", groups="cage", features=["v", "u"])
    assert_array_equal(data.X, 2 * X[:, ::-1])
    assert (data.groups.tolist(), list(data.left_out)) == ([*"112233"], ["a"])


def test_labels_in_a_column_of_an_array(tmp_path):
    np.save(tmp_path / "a.npy", np.c_[X, [0, 1] * 3])
    data = read_table(tmp_path / "a.npy", label=-1)
    assert_array_equal(data.X, X)
    assert data.y.tolist() == [0, 1] * 3


@pytest.mark.parametrize(
    "form", [sp.csr_array, sp.csc_matrix, sp.coo_array, sp.dia_array, sp.bsr_array]
)
def test_sparse_stays_sparse(tmp_path, form):
    sp.save_npz(tmp_path / "a.npz", form(X))
    scipy.io.savemat(tmp_path / "a.mat", {"fea": form(X), "gnd": np.c_[[1.0, 2] * 3]})
    for name in ("a.npz", "a.mat"):
        data = read_table(tmp_path / name)
        assert isinstance(data.X, sp.csr_array)
        assert_array_equal(data.X.toarray(), X)
    assert data.y.tolist() == [1, 2] * 3


LONGER = ["a", "bcd"] * 3


@pytest.mark.parametrize(
    "variables",
    [
        {"X": X, "Y": np.array(LONGER, object)},  # a cell array
        {"X": X.T, "labels": LONGER},  # a matrix of characters, padded with spaces
        {"study": {"data": X, "class": np.array(LONGER, object)}},
    ],
)
def test_matlab(tmp_path, variables):
    scipy.io.savemat(tmp_path / "a.mat", variables, do_compression=True)
    data = load_dataset(tmp_path / "a.mat")
    assert_array_equal(data.X, X)
    assert data.y.tolist() == LONGER


ZEROS = np.zeros((500, 500))


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda f: np.save(f, X.astype(object)), "Python objects"),
        (lambda f: np.savez(f, X=X, y=np.array(Y, object)), "'y' holds Python objects"),
        (lambda f: np.savez(f, X=X, y=np.eye(6)), "one-hot"),
        (lambda f: np.savez(f, X=X, y=Y[1:]), "6 samples but 5 labels"),
        (lambda f: np.savez(f, X=X, y=[0, 1, 0, 1, np.nan, 1]), "sample 4 .* has no label"),
        (lambda f: np.save(f, X[:, 0]), "matrix of numbers"),
        (lambda f: np.save(f, X + np.inf), "infinite"),
        (lambda f: scipy.io.savemat(f, {"X": np.eye(4), "Y": [1, 1, 2, 2]}), "square.*samples="),
        (lambda f: f.write(b"MATLAB 7.3 MAT-file".ljust(600)), "-v7"),
        (lambda f: np.savez_compressed(f, X=ZEROS), "unpacks to more"),
        (lambda f: scipy.io.savemat(f, {"X": ZEROS}, do_compression=True), "unpacks to more"),
        (lambda f: pd.DataFrame({"a": ZEROS.ravel()}).to_parquet(f), "unpacks to more"),
    ],
)
def test_refused(tmp_path, save, message):
    with (tmp_path / "a").open("wb") as file:
        save(file)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "a", max_bytes=10**6)


@pytest.mark.parametrize(
    "save",
    [
        lambda f: FRAME.to_excel(f, engine="openpyxl"),
        FRAME.to_parquet,
        lambda f: np.save(f, X),
        lambda f: np.savez(f, X=X),
        lambda f: scipy.io.savemat(f, {"X": X}),
    ],
)
def test_cut_short(tmp_path, save):
    with (tmp_path / "a").open("wb") as file:
        save(file)
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-30])
    with pytest.raises(ValueError, match="cut short"):
        read_table(tmp_path / "a")


def test_a_stray_cell_far_below_takes_no_room(tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path))
    book.active["CV50000"] = "checked"
    book.save(path)
    data = read_table(path, label="kind", max_bytes=10**7)  # a full grid would take 4 times that
    assert data.X.tolist() == [row[:2] for row in ROWS[1:]]


LONG = "x" * 30_000
REPEATED = pa.DictionaryArray.from_arrays(np.zeros(200, np.int32), [LONG])
AS_DELTAS = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}


def one_text_in_every_cell(file):
    """Excel stores a text once, and its number in each cell."""
    book = openpyxl.Workbook()
    for _ in range(200):
        book.active.append([LONG])
    book.save(file)


def wide_for_one_cell(file):
    book = openpyxl.Workbook()
    for _ in range(100):
        book.active.append([1.5])
    book.active["XFD1"] = "note"
    book.save(file)


@pytest.mark.parametrize(
    "save",
    [
        one_text_in_every_cell,
        wide_for_one_cell,
        lambda f: pq.write_table(pa.table({"a": REPEATED}), f),
        lambda f: pq.write_table(pa.table({"a": REPEATED}), f, store_schema=False),
        lambda f: pq.write_table(pa.table({"a": [LONG] * 200}), f, **AS_DELTAS),
        lambda f: pq.write_table(pa.table({"a": [[LONG]] * 200}), f),
        lambda f: pq.write_table(pa.table({"a": REPEATED.cast(pa.binary(30_000))}), f),
        lambda f: np.savez_compressed(f, X=np.zeros((1000, 1000), bool)),
        lambda f: sp.save_npz(f, sp.coo_array((10**6, 3))),
        lambda f: scipy.io.savemat(f, {"X": sp.csc_array((10**6, 3))}),
        lambda f: scipy.io.savemat(f, {"X": X, "a": np.array([LONG, *"a" * 99], object)}),
        lambda f: f.write(gzip.compress(b"1\n" * 10**6)),
        lambda f: f.write(f"id,u\n{LONG},1\n".encode() + b"a,1\n" * 99),
    ],
)
def test_a_small_file_that_swells_is_refused_for_its_size(tmp_path, save):
    with (tmp_path / "a").open("wb") as file:
        save(file)
    with pytest.raises(ValueError, match="max_bytes=") as error:
        read_table(tmp_path / "a", max_bytes=5 * 10**6)
    assert "damaged" not in str(error.value)


def test_a_tiny_file_gets_a_part_of_the_limit_and_the_advice_lifts_it(tmp_path):
    np.savez_compressed(path := tmp_path / "a.npz", X=ZEROS)
    with pytest.raises(ValueError, match="limit of 1,500,000 bytes") as error:
        read_table(path, max_bytes=3 * 10**7)
    advised = int(str(error.value).split("max_bytes=")[1].rstrip("."))
    assert_array_equal(read_table(path, max_bytes=advised).X, ZEROS)


def test_too_little_memory_is_no_damage(tmp_path, monkeypatch):
    def fail(*args, **options):
        raise MemoryError

    monkeypatch.setattr(openpyxl, "load_workbook", fail)
    with pytest.raises(MemoryError, match=r"a\.xlsx: there is too little memory"):
        read_table(workbook(tmp_path))


def test_records_with_dates_and_vectors(tmp_path):
    records = np.zeros(6, [("seen", "M8[ns]"), ("z", float, 2), ("kind", "U1")])
    records["seen"], records["z"], records["kind"] = "2024-03-01", X, Y
    np.save(tmp_path / "a.npy", records)
    data = read_table(tmp_path / "a.npy", label="kind")
    assert_array_equal(data.X, X)
    assert data.left_out == {"seen": "text or dates"}


def test_groups_named_in_the_second_file_replace_those_of_the_first(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, groups=np.arange(6))
    pd.DataFrame({"kind": Y, "cage": [*"ppqqrr"]}).to_csv(tmp_path / "b.csv", index=False)
    options = {"labels_from": tmp_path / "b.csv", "label": "kind"}
    assert read_table(tmp_path / "a.npz", **options, groups="cage").groups.tolist() == [*"ppqqrr"]
    assert len({*read_table(tmp_path / "a.npz", **options).groups}) == 6
