"""From each official file to the arrays of its ``NAME.npz``. Nothing is unpacked to disk."""

import gzip
import io
import tarfile
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
from numpy.typing import NDArray

from orthoclass.datasets._npz import PARTS, Arrays
from orthoclass.datasets._pictures import read_picture

DIGITS = list("0123456789")
CLOTHES = [
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
]


def reuters(path: Path) -> Arrays:
    """Read D. Cai's MATLAB file: word counts ``fea``, and topics and rows counted from 1."""
    content = _matlab(path)
    y, test_idx = (content[key].ravel().astype(np.int64) - 1 for key in ("gnd", "testIdx"))
    return _csr_parts(content["fea"]) | {"y": y, "test_idx": test_idx}


def mnist(*paths: Path, class_names: list[str]) -> Arrays:
    """Read four gzipped IDX files: training images and labels, then test images and labels."""
    arrays = {key: _idx(path) for key, path in zip(PARTS, paths, strict=True)}
    return arrays | {"class_names": np.array(class_names)}


def swarm(path: Path) -> Arrays:
    """Read the first of the archive's three labellings, whose last column is the label."""
    with zipfile.ZipFile(path) as archive, _open(archive, "Aligned.csv") as file:
        table = pd.read_csv(file, dtype=np.float64, skipinitialspace=True)
    return {
        "X": table.iloc[:, :-1].to_numpy(),
        "y": table.iloc[:, -1].to_numpy(),
        "feature_names": np.array(table.columns[:-1].str.strip(), dtype=str),
    }


def drivface(path: Path, *, crop: bool) -> Arrays:
    """Read each frame, or the face in it, in grey at 64 × 64. The label is the driver."""
    from PIL import Image

    with zipfile.ZipFile(path) as archive:
        with _open(archive, "drivPoints.txt") as file:
            index = pd.read_csv(file)
        with _open(archive, "DrivImages.zip") as file:
            inner = io.BytesIO(file.read())
    names, images = index["fileName"].str.strip(), []
    with zipfile.ZipFile(inner) as frames:
        for name, (x, y, w, h) in zip(names, index[["xF", "yF", "wF", "hF"]].values, strict=True):
            with _open(frames, f"{name}.jpg") as file, Image.open(file) as frame:
                grey = (frame.crop((x, y, x + w, y + h)) if crop else frame).convert("L")
            images.append(np.asarray(grey.resize((64, 64), Image.Resampling.BILINEAR)))
    drivers, labels = np.unique(index["subject"], return_inverse=True)
    return {
        "X": np.stack(images),
        "y": labels,
        "sample_names": np.array(names, dtype=str),
        "class_names": np.array([f"driver_{driver}" for driver in drivers]),
    }


def arcene(path: Path) -> Arrays:
    """Join the training and validation spectra: the labels of the test set were never published."""
    X, y = [], []
    with zipfile.ZipFile(path) as archive:
        for part in ("train", "valid"):
            with _open(archive, f"arcene_{part}.data") as file:
                X.append(np.loadtxt(file, dtype=np.uint16, ndmin=2))
            with _open(archive, f"arcene_{part}.labels") as file:
                y += [{-1: 0, 1: 1}[int(label)] for label in file.read().split()]
    return {"X": np.concatenate(X), "y": np.array(y), "class_names": np.array(["normal", "cancer"])}


def mice_protein(path: Path) -> Arrays:
    """Read the workbook. Genotype, treatment and behaviour spell out the class: no features."""
    import xlrd

    with zipfile.ZipFile(path) as archive, _open(archive, "Data_Cortex_Nuclear.xls") as file:
        sheet = xlrd.open_workbook(file_contents=file.read()).sheet_by_index(0)
    header, *rows = ([np.nan if cell.value == "" else cell.value for cell in row] for row in sheet)
    table = pd.DataFrame(rows, columns=header)
    proteins = table.drop(columns=["MouseID", "Genotype", "Treatment", "Behavior", "class"])
    class_names, y = np.unique(np.array(table["class"], dtype=str), return_inverse=True)
    return {
        "X": proteins.to_numpy(np.float64),
        "y": y,
        "feature_names": np.array(proteins.columns, dtype=str),
        "mouse_id": np.array(table["MouseID"], dtype=str),
        "class_names": class_names,
    }


def cifar(path: Path, *, train: Sequence[str], test: str, names: str, n_labels: int) -> Arrays:
    """Read records of ``n_labels`` bytes, the finest label last, and 3 planes of 32 × 32 pixels."""
    with tarfile.open(path, "r|*") as archive:
        files = {
            PurePosixPath(member.name).name: file.read()
            for member in archive
            if member.isfile() and (file := archive.extractfile(member))
        }
    arrays: Arrays = {"class_names": np.array(files[names].decode("ascii").split())}
    for part, batches in (("train", train), ("test", [test])):
        content = b"".join(files[batch] for batch in batches)
        records = np.frombuffer(content, np.uint8).reshape(-1, n_labels + 3 * 32 * 32)
        planes = records[:, n_labels:].reshape(-1, 3, 32, 32)
        arrays[f"X_{part}"] = np.ascontiguousarray(planes.transpose(0, 2, 3, 1))
        arrays[f"y_{part}"] = records[:, n_labels - 1].copy()
    return arrays


def svhn(path: Path) -> Arrays:
    """Read a MATLAB file whose last axis counts the images, and which labels the digit 0 as 10."""
    content = _matlab(path)
    X = np.ascontiguousarray(content["X"].transpose(3, 0, 1, 2))
    return {"X": X, "y": content["y"].ravel() % 10, "class_names": np.array(DIGITS)}


def textures(path: Path) -> Arrays:
    """Read the central square of each ``images/KIND/NAME.jpg``, at 32 × 32."""
    images = {}
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            wanted = member.isfile() and name.match("images/*/[!.]*.jpg")
            if wanted and (file := archive.extractfile(member)):
                images[name.parts[-2:]] = read_picture(io.BytesIO(file.read()), (32, 32, 3))
    kinds, names = zip(*sorted(images), strict=True)
    class_names, y = np.unique(kinds, return_inverse=True)
    X = np.stack([images[key] for key in sorted(images)])
    return {"X": X, "y": y, "sample_names": np.array(names), "class_names": class_names}


def scikit_feature(path: Path) -> Arrays:
    """Read a MATLAB file with the samples ``X`` and labels ``Y``, which we count from 0."""
    content = _matlab(path)
    return {"X": content["X"], "y": np.unique(content["Y"].ravel(), return_inverse=True)[1]}


def word_counts(path: Path) -> Arrays:
    """Read such a file whose entries are mostly zero."""
    arrays = scikit_feature(path)
    return _csr_parts(arrays.pop("X")) | arrays


def coil20(path: Path) -> Arrays:
    """Take every sixth view of each object, since neighbouring views are nearly copies."""
    arrays = scikit_feature(path)
    return {"X": arrays["X"][::6].astype(np.float32), "y": arrays["y"][::6]}


def nci60(samples: Path, labels: Path) -> Arrays:
    """Take the cell lines of those cancers that have at least five."""
    cancer = pd.read_csv(labels)["label"]
    kept = cancer.map(cancer.value_counts()) >= 5
    class_names, y = np.unique(np.array(cancer[kept], dtype=str), return_inverse=True)
    return {"X": np.load(samples)[kept], "y": y, "class_names": class_names}


def microarray(path: Path) -> Arrays:
    """Read an R file that holds one list, of the samples ``x`` and their labels ``y``."""
    import rdata

    (study,) = rdata.read_rda(path, default_encoding="utf-8").values()
    return {"X": np.asarray(study["x"], np.float32), "y": np.asarray(study["y"], str)}


def _csr_parts(matrix: Any) -> Arrays:
    X = sp.csr_array(matrix)
    return {"data": X.data, "indices": X.indices, "indptr": X.indptr, "shape": np.array(X.shape)}


def _idx(path: Path) -> NDArray[Any]:
    """Two zero bytes, 8 for uint8, the number of axes, their big-endian lengths, the entries."""
    content = gzip.decompress(path.read_bytes())
    if len(content) < 4 or content[:3] != b"\x00\x00\x08":
        raise ValueError(f"{path.name} is not an IDX file of bytes")
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def _open(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """Open a member in whatever folder it is. Some of DrivFace's have a space before ``.jpg``."""
    for member in archive.namelist():
        if member.rsplit("/", 1)[-1].replace(" ", "") == name:
            return archive.open(member)
    raise ValueError(f"the archive holds no {name}")


def _matlab(path: Path) -> Arrays:
    with warnings.catch_warnings():  # either kind of sparse matrix will do
        warnings.filterwarnings("ignore", "The default value for `spmatrix`")
        return scipy.io.loadmat(path)
