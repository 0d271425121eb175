"""The check, before any work, that a run will write over nothing that it reads or also writes."""

import os
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from orthoclass.datasets._load import is_name, locate
from orthoclass.evaluation.splits import APPENDIX_DATASETS, PAPER_DATASETS
from orthoclass.experiments.notebook import user_tables

# Every parameter that names a file to write, with the endings that it may have; () is any.
# Whatever file another parameter names is taken for an input.
WITH_PROVENANCE = ("csv", "causes_csv", "cosines_csv")
OUTPUTS = dict.fromkeys(WITH_PROVENANCE, ()) | {
    "checkpoint": (),
    "latex": (),
    "npz": (".npz",),
    "save_model": (".npz",),
    "predictions": (".csv",),
    "markers": (".csv",),
    "rectified": (".npy", ".npz", ".csv"),
    "new_rectified": (".npy", ".npz", ".csv"),
    "html": (".html",),
}
OUTPUT_FOLDERS = ("cache", "folder")
INPUT_FOLDERS = ("outliers", "model")  # elsewhere a word such as "icr" is no folder's name


def check_paths(given: Mapping[str, object]) -> None:
    """Refuse an output that cannot be written, or that is an input or another output.

    ``given`` holds a notebook's parameters, or a command's arguments, by name.
    """
    given = {name: value for name, value in given.items() if value not in ("", None)}
    outputs = [output for name, value in given.items() for output in _outputs(name, value)]
    if not outputs:
        return
    inputs = [path for name, value in given.items() for path in _inputs(name, value)]
    taken = {key: f"an input ({path.name})" for path in inputs for key in _identity(path)}
    found = _papermill_arguments()
    own = found.get("notebook_path"), found.get("output_path"), *found.get("parameters_file", ())
    for file in filter(None, own):
        taken |= dict.fromkeys(_identity(Path(str(file))), "one of papermill's own files")
    folders = {key for path in inputs if path.is_dir() for key in _identity(path)}
    for _, what, path in outputs:
        if folders & {key for parent in _real(path).parents for key in _identity(parent)}:
            raise ValueError(f"{what} is in a folder of inputs. Give a path outside it.")
        for key in _identity(path):
            if key in taken:
                raise ValueError(f"{what} is also {taken[key]}. Give it a path of its own.")
        taken |= dict.fromkeys(_identity(path), what)
    for name, _, path in outputs:
        if name in OUTPUTS:
            _check_writable(name, _real(path))


def keep_output_private() -> None:
    """Make the notebook that papermill is writing its owner's alone, before it shows any sample."""
    found = _papermill_arguments()
    start = os.environ.get("PWD", "") if "cwd" in found else ""  # --cwd moves us, and not the file
    output = Path(start, str(found.get("output_path", "")))
    if output.is_file():
        with suppress(OSError):  # some file systems have no permissions
            output.chmod(output.stat().st_mode & 0o700)


def _check_writable(name: str, target: Path) -> None:
    if target.is_dir() or not os.access(target.parent, os.W_OK) or not target.parent.is_dir():
        raise ValueError(
            f"Cannot write {target}. Give {name}= the path of a file in a folder that exists."
        )
    if target.exists() and not os.access(target, os.W_OK):
        raise ValueError(f"{target} is read-only. Give {name}= another path.")


def _outputs(name: str, value: object) -> Iterator[tuple[str, str, Path]]:
    """Yield the parameter's name, a description and the path of all that it makes a run write."""
    if name not in (*OUTPUTS, *OUTPUT_FOLDERS):
        return
    endings = OUTPUTS.get(name, ())
    path = Path(value).expanduser() if isinstance(value, str | os.PathLike) else Path()
    if endings and path.suffix.lower() not in endings:
        wanted = " or ".join(endings)
        raise ValueError(f"{name}={value!r} is not valid. Give a path that ends in {wanted}.")
    if name in OUTPUTS and (not path.name or path.suffix.lower() == ".ipynb"):
        raise ValueError(f"{name}={value!r} is not valid. Give the path of a file, not a notebook.")
    yield name, f"{name}={value!r}", path
    if name in WITH_PROVENANCE:
        provenance = provenance_path(path)
        yield name, f"{name}'s provenance file {provenance.name}", provenance


def _inputs(name: str, value: object) -> Iterator[Path]:
    """Yield every file that a parameter may name: alone, in a list, or as a dataset."""
    if name in (*OUTPUTS, *OUTPUT_FOLDERS):
        return
    if name.endswith("read_options"):
        value = user_tables.options(value, name).get("labels_from", "")
    whole = [*map(str, value)] if isinstance(value, list | tuple) else [str(value)]
    texts = {*whole, *(part.strip() for text in whole for part in text.split(","))} - {""}
    for text in texts | {*(PAPER_DATASETS + APPENDIX_DATASETS if "paper" in texts else ())}:
        path = Path(os.path.expanduser(text))  # noqa: PTH111  # Path's raises on a word like ~x
        if is_name(text):
            yield from filter(None, [locate(text)[1]])
        elif os.path.isfile(path):  # noqa: PTH113  # Path's raises on a very long word
            yield path
        elif name in INPUT_FOLDERS and path.is_dir():
            yield from (path, *path.rglob("*"))  # one of them may be a link to the output


def _papermill_arguments() -> dict[str, Any]:
    """Return the command line of the papermill that started this kernel, if one did."""
    for parent in psutil.Process().parents()[:2]:  # on Windows a launcher stands between
        try:
            words = parent.cmdline()
        except psutil.Error:
            break
        programs = [Path(word.removeprefix("orthoclass.experiments.")).stem for word in words[:3]]
        if "papermill" in programs:
            from papermill.cli import papermill

            arguments = words[programs.index("papermill") + 1 :]
            parser = papermill.make_parser(papermill.context_class(papermill))
            return parser.parse_args(arguments)[0]
    return {}


def provenance_path(path: Path) -> Path:
    """Return the file that says how the run at this path was made."""
    return path.with_suffix(".provenance.json")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _identity(path: Path) -> list[object]:
    """Return keys that two spellings of one file share. Some file systems ignore case."""
    keys: list[object] = [unicodedata.normalize("NFC", str(_real(path))).casefold()]
    if path.exists() and (found := path.stat()).st_ino:
        keys.append((found.st_dev, found.st_ino))
    return keys
