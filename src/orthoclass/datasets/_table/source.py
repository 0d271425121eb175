"""From a path to its bytes, unpacked, and their format. The content decides, not the suffix."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orthoclass.datasets._table.request import Request, TooLargeError, listed

_PACKED = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
_FORMATS = {
    rb"\x93NUMPY": "npy",
    rb"MATLAB \d\.\d MAT": "mat",
    rb"PAR1\x15": "parquet",
    rb"\xd0\xcf\x11\xe0|\x09[\x00\x02\x04\x08][\x04-\x10]\x00": "xls",
}
_FOREIGN = {
    rb"\x80[\x02-\x05]": "a pickle, which could run code if it were loaded",
    rb"(?s)MATLAB (7\.3|.{505}\x89HDF)": "HDF5 from MATLAB, which save(..., '-v7') avoids",
    rb"\x89HDF": "an HDF5 file",
    rb"(RD[AX]\d\n)?X\n\0\0": "a file of R objects",
    rb"%PDF": "a PDF file",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "HTML or XML",
    rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[\[{])': "JSON",
    rb"(?i)(%.*\n|\s)*@relation\s": "an ARFF file",
    rb"%%MatrixMarket": "a Matrix Market file",
    rb"##fileformat=VCF": "a VCF file",
    rb"##TITLE ?=": "a JCAMP-DX file",
    rb"\^[A-Z]+ ?=": "in GEO's SOFT format, and not its series matrix",
    rb"#numeric\s": "a CLS file of measurements, and not of classes",
    rb"(#.*\n)*[-+\d.,]+[ \t]+(qid:\d+ )?\d+:[-+\d.eE]+\s+([-+\d.,]+[ \t]+)?\d+:": (
        "in the svmlight format, which sklearn.datasets.load_svmlight_file reads"
    ),
    rb"version https://git-lfs": "a Git LFS pointer, and not the data that it points to",
}
SAVE_AS = "Save the table as CSV, Excel (.xlsx), Parquet, .npy, .npz or .mat."


def local_file(name: object) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise TypeError(f"Expected the path of a file, got {type(name).__name__}.")
    if re.match(r"[A-Za-z][\w+.-]+://", str(name)):
        raise FileNotFoundError(f"{name} is a URL. Download the file, and give its path.")
    path = Path(name).expanduser()
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise FileNotFoundError(f"{path.absolute()} {problem}. Give the path of a file.")
    return path


@contextmanager
def undamaged(what: str) -> Iterator[None]:
    """Report the failure of another library's reader. Each has many exceptions of its own."""
    try:
        yield
    except (ImportError, MemoryError, TooLargeError):
        raise
    except Exception as error:
        raise ValueError(
            f"it is damaged, cut short or locked, or is no {what} ({error}). "
            "Get it or save it again."
        ) from None


def open_file(path: Path, request: Request) -> tuple[bytes, str]:
    """Return the content and one of "text", "xlsx", "xls", "parquet", "npy", "npz" and "mat"."""
    request.file_size = path.stat().st_size
    request.check_size(request.file_size, "it has")
    content = path.read_bytes()
    for magic, module in _PACKED.items():
        if re.match(magic, content):
            size = 0  # measured first, so that a file past the limit takes no memory
            with undamaged("compressed file"), module.open(io.BytesIO(content)) as file:
                while block := file.read(2**22):
                    request.check_size(size := size + len(block), "it unpacks to")
            content = module.decompress(content)
    for _ in range(2):  # a workbook is an archive, and may be in another
        if not content.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            break
        with undamaged("zip, .npz or .xlsx file"):
            archive = zipfile.ZipFile(io.BytesIO(content))
        request.check_size(sum(member.file_size for member in archive.infolist()), "it unpacks to")
        names = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX|\.DS_Store$", n)]
        if "xl/workbook.xml" in names:
            return content, "xlsx"
        if all(name.endswith(".npy") for name in names):
            return content, "npz"
        if len(names) > 1:
            raise ValueError(f"it is an archive of {listed(names, 4)}. Unpack it. {SAVE_AS}")
        with undamaged("zip file"):
            content = archive.read(names[0])
    if not content:
        raise ValueError("it is empty.")
    for magic, what in _FOREIGN.items():
        if re.match(magic, content[:4096]):
            raise ValueError(f"it is {what}. {SAVE_AS}")
    if path.suffix.lower() == ".mat" and b"\0" in content[:4]:  # version 4 has no signature
        return content, "mat"
    return content, next((_FORMATS[m] for m in _FORMATS if re.match(m, content)), "text")
