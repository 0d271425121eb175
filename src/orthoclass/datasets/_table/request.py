"""What the user asked for, and the account of what was done."""

import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from operator import length_hint
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

MAX_BYTES = 10**9
# Real data seldom swell more than 500-fold. A file that does gets a twentieth of the limit.
_SWELLING, _SHARE = 500, 20


class TooLargeError(ValueError):
    """A file is past ``max_bytes``, which is no damage."""


@dataclass
class Request:
    """The arguments of `read_table`, checked. The steps fill in the fields after ``max_bytes``."""

    label: str | int | None = None
    labels_from: str | os.PathLike[str] | None = None
    samples: str = "auto"
    groups: str | int | None = None
    id_column: str | int | None = None
    sheet: str | int | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: Any = None
    features: list[str] | None = None
    ignore: list[str | int] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    relabel: Mapping[object, object] | None = None
    max_bytes: float = MAX_BYTES
    file_size: float = np.inf
    questions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.sep = {r"\t": "\t", "tab": "\t", r"\s+": " "}.get(str(self.sep), self.sep)
        self.ignore, self.keep = _several(self.ignore), [*map(spelt, _several(self.keep))]
        self.missing = [*map(spelt, _several(self.missing))]
        if self.features is not None:
            self.features = [*map(spelt, _several(self.features))]
        for name in ("label", "groups", "id_column", "sheet"):
            value = getattr(self, name)
            self._check(name, isinstance(value, str | Integral | None) and value is not True)
        one_mark = isinstance(self.sep, str) and len(self.sep) == 1 and self.sep not in '"\r\n'
        self._check("sep", self.sep is None or one_mark, "one character, or ' ' for any spaces")
        self._check("samples", self.samples in ("auto", "rows", "columns"), "'rows' or 'columns'")
        self._check("decimal", self.decimal in (None, ".", ","), "'.' or ','")
        self._check("encoding", isinstance(self.encoding, str | None), "a name such as 'cp1252'")
        self._check("labels_from", isinstance(self.labels_from, str | os.PathLike | None), "a path")
        self._check("label", self.label is not False or not self.labels_from, "no labels_from")
        self._check("features", self.features != [], "the names of some columns")
        self._check("relabel", isinstance(self.relabel, Mapping | None), "a dict")
        self._check("max_bytes", isinstance(self.max_bytes, Real) and self.max_bytes > 0, "a size")
        lines = self.header is False or all(is_position(n) and n > 0 for n in _several(self.header))
        self._check("header", lines, "the header's line, counting from 1, or False if it has none")
        given = self.label, self.groups, self.id_column, *self.ignore, *(self.features or ())
        self._mentioned = {spelt(name).casefold() for name in given if isinstance(name, str)}

    def _check(self, name: str, valid: bool, expected: str = "one name") -> None:
        if not valid:
            raise ValueError(f"{name}={getattr(self, name)!r} is not valid. Give {expected}.")

    def mentions(self, names: Iterable[str]) -> int:
        """Count the names that the arguments mention, in any letter case."""
        return sum(name.casefold() in self._mentioned for name in {*names})

    def ask(self, question: str) -> None:
        """Note what only the user can settle. The reading goes on, to find the other questions."""
        self.questions.append(question)

    def ask_if_feature(self, name: str, doubt: str, remedy: str = "ignore") -> None:
        self.ask(f"{doubt}. Give {remedy}={name!r} if so, or keep={name!r} if it is a feature.")

    @property
    def limit(self) -> float:
        return min(self.max_bytes, max(self.max_bytes / _SHARE, _SWELLING * self.file_size))

    def check_size(self, size: float, what: str = "as numbers, its cells take") -> None:
        if size > self.limit:
            needed = size * _SHARE if size > _SWELLING * self.file_size else size
            raise TooLargeError(
                f"{what} more than the limit of {self.limit:,.0f} bytes for a file of its size. "
                f"If there is memory for several times that, give max_bytes={4 * int(needed)}."
            )

    def array(self, words: Sequence[object]) -> NDArray:
        """Return words as an array, in which each takes as much room as the longest."""
        self.check_size(4 * len(words) * max(map(length_hint, words), default=0), "its text takes")
        return np.array(words)


def is_position(value: object) -> TypeGuard[int]:
    return isinstance(value, Integral) and not isinstance(value, bool)


def spelt(value: object) -> str:
    """Return a value as it would stand in a text file."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else repr(float(value)).removesuffix(".0")
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text).strip()


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names, for a message."""
    words = [str(name) for name in names]
    shown = ", ".join(repr(word if len(word) <= 60 else word[:59] + "…") for word in words[:most])
    return shown + (f" and {len(words) - most} more" if len(words) > most else "")


def advice(argument: str, values: Iterable[str]) -> str:
    """Write an argument as the user would give it, unless its values are too many to show."""
    several = [*dict.fromkeys(values)]
    shown = repr(several[0] if len(several) == 1 else several)
    return f"{argument}={shown if len(shown) <= 500 else ''}"


def _several(value: object) -> list[Any]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [] if value is None else [value]
