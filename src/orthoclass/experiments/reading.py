"""Users' files in a notebook: the arguments of `read_table` as a parameter, and what was read."""

import ast
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from orthoclass.datasets import Dataset, read_table
from orthoclass.datasets._load import is_name, locate, read_labelled
from orthoclass.datasets._table.request import listed
from orthoclass.experiments import parameters, plots


def options(read_options: Any, **named: Any) -> dict[str, Any]:
    """Return arguments for `read_table`, from those that are not empty and from ``read_options``.

    That is a dict, or text as a message gives it: ``"samples='columns', ignore='age'"``.
    """
    given = read_options or {}
    try:
        if isinstance(given, str) and given.lstrip().startswith("{"):
            given = ast.literal_eval(given.strip())
        elif isinstance(given, str):
            call: Any = ast.parse(f"dict({given})", mode="eval").body
            pairs = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
            given = None if call.args else pairs
    except (SyntaxError, ValueError, AttributeError):
        given = None
    known = list(inspect.signature(read_table).parameters)[1:]
    if not isinstance(given, Mapping) or given.keys() - {*known}:
        raise ValueError(
            f"read_options={read_options!r} is not valid. Write arguments as in Python, with text "
            f"in quotes: \"samples='columns', header=2\". They are: {', '.join(known)}."
        )
    return {key: value for key, value in named.items() if value not in ("", None)} | dict(given)


def load_all(datasets: Any, given: Mapping[str, Any]) -> tuple[list[Dataset], dict[str, str]]:
    """As `parameters.load_all`, with these arguments of `read_table` for each file."""
    if not given:
        return parameters.load_all(datasets)
    items = parameters.items("datasets", datasets)
    named = [item for item in items if item == "paper" or is_name(item)]
    paths = [path for item in items if item not in named and (path := locate(item)[1])]
    if not paths:
        raise ValueError(
            f"{', '.join(given)} applies to files, but datasets={datasets!r} has none."
        )
    if len({path.name for path in paths}) < len(paths):
        raise ValueError("Two of the files in datasets have the same name. Rename one of them.")
    files = [read_labelled(path, **given) for path in paths]
    data, missing = parameters.load_all(named) if named else ([], {})
    return data + files, missing


def describe(data: Dataset) -> pd.DataFrame:
    """Return what was read, as a table of text for `plots.show_table`."""
    m, d = data.X.shape
    rows = {"samples": str(m), "features": str(d)}
    if data.feature_names is not None:
        rows["features"] += f": {listed(data.feature_names, 4)}"
    if data.y is not None:
        labels, counts = np.unique(data.y, return_counts=True)
        sizes = [f"{listed([y])} ({count})" for y, count in zip(labels, counts, strict=True)]
        rows["classes"] = f"{len(sizes)}: {', '.join(sizes[:20])}" + ", …" * (len(sizes) > 20)
    if data.groups is not None:
        rows["groups"] = str(len(np.unique(data.groups)))
    rows["missing cells"] = str(np.isnan(data.X.data if sp.issparse(data.X) else data.X).sum())
    for reason in dict.fromkeys(data.left_out.values()):
        rows[f"left out: {reason}"] = listed(k for k, v in data.left_out.items() if v == reason)
    if data.notes:
        rows["read as"] = " ".join(data.notes)
    return pd.DataFrame({"": rows})


def show(data: Dataset) -> None:
    """Display what was read. Names from the file stay text."""
    with pd.option_context("display.max_colwidth", None):
        plots.show_table(describe(data), f"What was read from {data.name}")
