"""Users' files in a notebook: the arguments of `read_table` as a parameter, and what was read."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from orthoclass.datasets import Dataset, read_table
from orthoclass.datasets._table.request import listed

WIDTH = 88  # of text in a terminal
HANDFUL, NEARLY_ALL = 8, 0.9
# Advice is written as Python's ``name=value``. The command sets this to put it as options.
WORDING: ContextVar[Callable[[str], str]] = ContextVar("wording", default=str)


def options(read_options: Any, parameter: str = "read_options", /, **named: Any) -> dict[str, Any]:
    """Return arguments for `read_table`, from those that are not empty and from ``read_options``.

    That is a dict, or text as a message gives it: ``"samples='columns', ignore='age'"``.
    """
    given, keys = read_options or {}, []
    try:
        if isinstance(given, str) and given.lstrip().startswith("{"):
            literal: Any = ast.parse(given.strip(), mode="eval").body
            given, keys = ast.literal_eval(literal), [*map(ast.literal_eval, literal.keys)]
        elif isinstance(given, str):
            call: Any = ast.parse(f"dict({given})", mode="eval").body
            pairs = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
            given, keys = None if call.args else pairs, [keyword.arg for keyword in call.keywords]
    except (SyntaxError, TypeError, ValueError, AttributeError):
        given = None
    known = list(inspect.signature(read_table).parameters)[1:]
    if not isinstance(given, Mapping) or given.keys() - {*known}:
        raise ValueError(
            f"{parameter}={read_options!r} is not valid. Write arguments as in Python, with text "
            f"in quotes: \"samples='columns', header=2\". They are: {', '.join(known)}."
        )
    # Papermill takes the name of a column such as 0.5 for a number.
    named = {key: str(value) if isinstance(value, float) else value for key, value in named.items()}
    named = {key: value for key, value in named.items() if value not in ("", None)}
    for key, value in given.items():
        if keys.count(key) > 1 or named.get(key, value) != value:
            raise ValueError(
                f"{key} is given twice, with {parameter}={read_options!r}. Give it once; several "
                "values go in a list, as in ignore=['age', 'batch']."
            )
    return named | dict(given)


def describe(data: Dataset) -> pd.DataFrame:
    """Return what was read, as a table of text."""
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
    if data.was_fitted is None and (heavy := _dominant(data)):  # class coordinates should
        rows["a few features dominate"] = heavy
    for reason in dict.fromkeys(data.left_out.values()):
        rows[f"left out: {reason}"] = listed(k for k, v in data.left_out.items() if v == reason)
    if data.notes:
        rows["read as"] = " ".join(data.notes)
    return pd.DataFrame({"": rows})


def _dominant(data: Dataset) -> str:
    """Name a handful of features, if they hold nearly all of the rows' squared length."""
    squares = data.X[:: data.X.shape[0] // 2000 + 1].astype(float) ** 2
    np.nan_to_num(squares.data if sp.issparse(squares) else squares, copy=False, posinf=1e300)
    totals = np.ravel(squares.sum(axis=1))
    shares = squares.T @ (1 / np.where(totals > 0, totals, np.inf)) / max(1, (totals > 0).sum())
    order = np.argsort(-shares, kind="stable")[: min(HANDFUL, len(shares) // 3)]
    held = shares[order].cumsum()
    if not (held >= NEARLY_ALL).any():
        return ""
    order = order[: held.searchsorted(NEARLY_ALL) + 1]
    names = order if data.feature_names is None else data.feature_names[order]
    return (
        f"{held[len(order) - 1]:.0%} of a row's squared length is in {listed(names)}, so most "
        "models see little else. Leave out totals and counters with ignore=; if these are "
        "measurements, put the features on one scale."
    )


def show(data: Dataset) -> None:
    """Display what was read, with long lines wrapped. Names from the file stay text."""
    title = f"What was read from {data.name}"
    rows = list(describe(data)[""].map(WORDING.get()).items())
    cells = "".join(
        f"<tr><th>{escape(key, False)}</th><td>{escape(value, False)}</td></tr>"
        for key, value in rows
    )
    html = f'<p class="table-title">{escape(title)}</p><table class="table">{cells}</table>'
    lines = [_wrapped(f"  {key}: {value}", indent=4) for key, value in rows]
    _display(html, "\n".join([title, *lines]))


def tell(*paragraphs: str) -> None:
    """Display sentences that may hold a user's names. Nothing in them is taken for markup."""
    if kept := [WORDING.get()(text) for text in paragraphs if text]:
        html = "".join(f"<p>{escape(text, quote=False)}</p>" for text in kept)
        _display(html, "\n\n".join(map(_wrapped, kept)))


def _wrapped(text: str, indent: int = 0) -> str:
    return textwrap.fill(
        text, WIDTH, subsequent_indent=" " * indent, break_on_hyphens=False, break_long_words=False
    )


def _display(html: str, text: str) -> None:
    from IPython.display import display  # commands use this module too, with no Jupyter

    html = f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
    display({"text/html": html, "text/plain": text + "\n"}, raw=True)
