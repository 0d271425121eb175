"""The role of each column: labels, ids, groups, a feature, or none."""

import re

import numpy as np
import pyarrow.compute as pc

from orthoclass.datasets._npz import Arrays
from orthoclass.datasets._table import names as called
from orthoclass.datasets._table.cells import MISSING, PADDED, TEXT, WHOLE, Table, numbers
from orthoclass.datasets._table.features import WIDE, choose_features
from orthoclass.datasets._table.ids import are_listed, id_sets, plain_id
from orthoclass.datasets._table.orient import HEADER
from orthoclass.datasets._table.request import Request, listed
from orthoclass.datasets._table.values import ENOUGH, is_numbering, is_ordered

_WITH_UNIT = re.compile(
    r"(?=.*\d)([-+(]?[<>≤≥~$€£¥]=? ?[-\d.,]+\)?|[-+]?[\d.,]+( ?[%€$£]| [^\d\s]{1,6}))"
)


class Columns:
    """Hands out the columns of a table. In the end, those in ``free`` are the features."""

    def __init__(self, table: Table, second: Table | None, request: Request) -> None:
        self.table, self.request, self.names = table, request, table.names
        self.kind, self.numeric, self.m = table.kind, table.numeric, len(table.at)
        self.top = table.cells.value[table.at[:200]]
        self.whole = ~(np.floor(self.top) < self.top).any(0)  # columns of text too
        self.filled = self.kind.max(0) > MISSING
        request.keep = [called.spelling(name, self.names) for name in request.keep]
        self.wanted, self.known = {*request.keep, *(request.features or ())}, id_sets(second)
        self.of_counts = (self.whole & self.numeric).sum() > max(WIDE, self.numeric.sum() / 2)
        both_named = second is not None and second.head is not None and table.head is not None
        self.shared = {*self.names} & {*second.names} if second and both_named else set()
        self.free = {j: None for j, name in enumerate(self.names) if name != "was_fitted"}
        for name in request.ignore:
            for j in table.find(name) or [table.one("ignore", name)]:
                self.leave(j, "named in ignore")
        in_second = second and request.groups not in self.names and second.find(request.groups)
        self.groups = None if in_second else self.take("groups", request.groups)
        self.ids = self.take("id_column", request.id_column)
        self.label = None if second else self.take("label", self._label())
        self.others = self._no_features(second)
        for j, reason in self.others.items():
            self.leave(j, reason)
        if request.id_column is None:
            self.ids = self._ids()
        roles = {"label": self.label, "id_column": self.ids, "groups": self.groups}
        request.roles |= {role: self.names[j] for role, j in roles.items() if j is not None}
        for what, k in (("labels", self.label), ("samples' names", self.ids)):
            if k is not None:
                place = "the header" if self.names[k] == HEADER else table.call(k)
                request.notes.append(f"The {what} are in {place}.")

    def leave(self, j: int, reason: str) -> None:
        self.free.pop(j, None)
        self.request.left_out[self.names[j]] = reason

    def take(self, argument: str, name: object) -> int | None:
        if name is None or name is False:
            return None
        self.free.pop(j := self.table.one(argument, name), None)
        return j

    def _label(self) -> object:
        """Name the labels: by the argument, the file's mark, their name, or a lack of rivals."""
        if self.request.label is not None or self.request.features is not None:
            return self.request.label
        names, table = self.names, self.table
        free = [j for j in self.free if self.filled[j] and (self.whole[j] or table.noun == "array")]
        named = [j for j in free if called.is_label(names[j])]
        if table.of_features or {"x", "X"} & {*names}:  # then y is a gene, or a coordinate
            named = [j for j in named if names[j].lower() != "y"]
        found = [j for j in free if table.marks.get(names[j]) == "class"] or named
        found = found or self._could_be_labels([j for j in free if names[j] not in table.marks])
        if len(found) > 1:
            self.request.ask(
                f"the labels could be in {listed(names[j] for j in found)}. Say which, as in "
                f"label={names[found[0]]!r}, or give label=False if there are none."
            )
        return names[found[0]] if len(found) == 1 else None

    def _could_be_labels(self, free: list[int]) -> list[int]:
        """Return the columns of words that repeat and, if there are any, those of a few numbers."""
        table, names, m = self.table, self.names, self.m
        free = [j for j in free if not called.is_id(names[j]) and not called.is_date(names[j])]
        words = [j for j in free if not self.numeric[j] or table.noun == "array"]
        codes = [j for j in free if j not in words and not called.is_batch(names[j])]
        words = [j for j in words if 1 < table.count(j) <= max(m // 2, min(m - 1, 3))]
        codes = [j for j in codes if words and 1 < table.count(j) <= min(10, m // 2)]
        others = [j for j in words + codes if not called.is_subject(names[j])]
        return others if {*others} & {*words} else words + codes

    def _no_features(self, second: Table | None) -> dict[int, str]:
        """Return the free columns that are no measurements, each with the first sign of that."""
        table, top, by_tool = self.table, self.top, called.bookkeeping(self.names)
        counting = np.isin(top[0], (0, 1)) & (top[1:] == top[:-1] + 1).all(0) & (self.m >= ENOUGH)
        padded = (self.kind[:1000] == PADDED).any(0) & self.whole & self.numeric
        padded &= 2 * padded.sum() <= self.numeric.sum()  # if most are, numbers are written so
        sparse = (top == 0).mean(0) > 0.5  # among counts of words, "patient" is just a word
        coded = self.whole & ~(sparse & (sparse.sum() > 0.8 * self.numeric.sum()))
        dated = coded & ~(top < 10**4).any(0) & (not table.of_features)  # such as 20240501

        def reason(j: int, name: str) -> str:
            if not self.filled[j]:
                return "has no values"
            if name in table.marks or name in by_tool:
                return "the file marks it as no feature"
            if second and self._is_in(second, j):
                return "also in the file of labels"
            if self._is_text(j) or (dated[j] and called.is_date(name)):
                return "text or dates"
            if table.noun == "array":
                return "another array in the file"
            if (padded[j] or counting[j]) and self.request.id_column is not False:
                return "codes with leading zeros" if padded[j] else "row numbers"
            if called.is_label(name) and not table.of_features and table.count(j) == 1 < self.m:
                return "the same label for all"
            return "ids, subjects or batches" if coded[j] and self._are_codes(j) else ""

        free = [(j, self.names[j]) for j in self.free if self.names[j] not in self.wanted]
        return {j: why for j, name in free if (why := reason(j, name))}

    def _are_codes(self, j: int) -> bool:
        """Say whether whole numbers are codes, if their name suggests so. Ask if they may be."""
        name, request = self.names[j], self.request
        is_subject, is_id = called.is_subject(name), called.is_id(name)
        named = is_subject or (not self.table.of_features and (is_id or called.is_batch(name)))
        if not named or called.is_plural(name) or self.kind[:, j].max() < WHOLE:
            return False
        if not called.is_one_word(name):
            return True
        x = self.table.values(j)[self.kind[:, j] >= WHOLE]
        among_genes = self.table.of_features or (self.of_counts and 2 < j < len(self.names) - 3)
        if self.numeric[j] and among_genes:
            return is_subject and is_numbering(x)
        k, are_ids = len(np.unique(x)), is_id or is_subject
        if TEXT in self.kind[:, j] or is_numbering(x) or k == 1 or (are_ids and k == len(x)):
            return True
        may_be = are_ids or 2 * k <= len(x)
        if may_be and request.features is None and not (is_subject and request.groups is False):
            doubt = f"{self.table.call(j)} holds whole numbers that repeat, which may be codes"
            request.ask_if_feature(name, doubt, "groups" if is_subject else "ignore")
        return may_be

    def _is_in(self, second: Table, j: int) -> bool:
        """Say whether a column is a copy of the second file's labels, or of its ids."""
        table, name, label = self.table, self.names[j], self.request.label
        if name in self.shared:
            theirs = {*second.column(k := second.names.index(name))}
            if len(theirs) < len(second.at) and (label is None or k in second.find(label)):
                return table.count(j) <= len(theirs)
            may_be_ids = self.whole[j] and table.count(j) == self.m and not called.is_measure(name)
            return may_be_ids and are_listed(table.column(j), [{*map(plain_id, theirs)}])
        if j > 0 or not self.known or self.request.id_column is False:
            return False
        ids = {*table.column(0)}
        return any(ids == there or (len(ids) >= ENOUGH and ids <= there) for there in self.known)

    def _is_text(self, j: int) -> bool:
        """Say whether a column is text, and not measurements: "5%", or numbers among "<LOD"."""
        if self.numeric[j] or not (is_word := self.kind[:, j] == TEXT).any():
            return False
        words = self.table.cells.words(self.table.at[is_word, j][:1000])
        with_units = 2 * sum(bool(_WITH_UNIT.fullmatch(word)) for word in words) > len(words)
        count = (self.kind[:, j] >= WHOLE).sum()
        return not with_units and not (count and (len({*words}) < 3 or 4 * count >= is_word.sum()))

    def _ids(self) -> int | None:
        """Return the column that names the samples best. The second file's ids count most."""
        table, options = self.table, [*self.others, self.groups]
        merits = {j: self._merit(j) for j in options if j is not None and self.filled[j]}
        best = max((j for j in merits if any(merits[j][:3])), key=merits.__getitem__, default=None)
        self._ask_about_numbers("id_column" if best is None else "ignore")
        if best is None:
            return None
        marked = pc.starts_with(table.cells.text.take(table.at[:, best].copy()), "#")
        if 0 < 2 * np.count_nonzero(marked) < self.m:
            self.request.ask(
                f"{table.cells.quote(table.at[np.argmax(marked), best])} could be a sample or a "
                f"comment. Delete it, or give id_column={self.names[best]!r} to keep it."
            )
        return best

    def _merit(self, j: int) -> tuple[bool, bool, bool, bool]:
        """Say whether a column has the second file's ids, is distinct, is called so, has a name."""
        table, name, is_text = self.table, self.names[j], not self.numeric[j]
        distinct = table.count(j) == self.m > 1 or (j == 0 and table.count(j) > 0.8 * self.m)
        distinct &= not called.is_date(name) and (is_text or table.noun != "array")
        called_so = called.is_id(name) or table.marks.get(name) == "index"
        called_so &= not called.is_batch(name)
        if table.noun == "array" and self.known:  # then any array of text may be the ids
            called_so |= is_text
        has_name = is_text or not called.is_nameless(name)
        shared = name in self.shared and (distinct or called_so or j == self.groups)
        in_second = has_name and (shared or are_listed(table.column(j), self.known))
        return in_second, distinct, called_so, has_name

    def _ask_about_numbers(self, remedy: str) -> None:
        """Distinct whole numbers may be ids if they have no gap, start alike, or lead and rise."""
        free, m = [*self.free], self.m
        if m < 3 or len(free) < 2 or self.request.features or self.table.of_features:
            return
        whole = [j for j in free if self.whole[j]]
        for j in whole if len(whole) <= 3 else {*whole} & {free[0]}:
            x, rest, name = self.table.values(j), self.top[:, free[1:50]], self.names[j]
            leads = j == free[0] and remedy == "id_column" and not is_ordered(rest.T).all()
            alike = np.ptp(x) == m - 1 or x.min() > max(10**4, 10 * np.ptp(x))
            rises = leads and (np.diff(x) > 0).all()
            signs = (rises or alike) if m >= ENOUGH else rises and x[-1] <= m
            if signs and len({*x}) == m and not (name in self.wanted or called.is_measure(name)):
                doubt = f"{self.table.call(j)} holds distinct whole numbers, which may be ids"
                self.request.ask_if_feature(name, doubt, remedy)

    def read_features(self) -> Arrays:
        """Return X, and the names and descriptions of its features if the file has them."""
        table, request, last = self.table, self.request, len(self.names) - 1
        nameless = self.names[last].startswith("Unnamed: ") and table.noun == "column"
        full = last in self.free or (last in self.others and (self.kind[:, last] > MISSING).all())
        if nameless and full and not request.features and self.names[last] not in self.wanted:
            request.ask(
                "the last column has values but no name, so the names may be out of place. Name "
                f"it in the file, or give ignore={self.names[last]!r}."
            )
        top = table.glance(table.at[:50], request)
        chosen, names = choose_features({j: self.names[j] for j in self.free}, top, request)
        if not chosen:
            raise ValueError(
                f"none of its {table.noun}s ({listed(self.names, 4)}) holds a feature's numbers. "
                "If its lines were cut into cells wrongly, give sep=."
            )
        self.free = dict.fromkeys(chosen)
        notes = {k: request.array(table.cells.words(at[chosen])) for k, at in table.beside.items()}
        arrays = {"X": numbers(table, chosen, request), "feature_notes": notes}
        return arrays if table.head is None else arrays | {"feature_names": request.array(names)}

    def read_rows(self) -> Arrays:
        """Return the other fields of a `Dataset` that have an entry for each row."""
        fields = {self.names[j]: self.table.values(j) for j in self.table.find("was_fitted")}
        names = self.sample_names()
        return fields | {"sample_names": self.request.array(names)} if names else fields

    def sample_names(self) -> list[str]:
        return [] if self.ids is None else self.table.column(self.ids)

    def where(self, i: int) -> str:
        """Say which sample this is, in a message."""
        table, name = self.table, self.sample_names()[i : i + 1]
        sample = f"the sample {name[0]!r}" if any(name) else f"the sample {i} (from 0)"
        if table.noun != "column" or self.request.labels_from:
            return sample
        return f"{sample} in {table.cells.unit} {table.cells.line(table.at[i].min())}"

    def about(self) -> dict[str, list[str]]:
        """Return the columns that may name subjects: text, and whole numbers that stand out."""
        features, table = [*self.free], self.table
        whole = [j for j in features if self.whole[j] and self.names[j] not in self.wanted]
        if len(whole) > min(WIDE, len(features) / 2):  # among counts, look only at the edges
            edges = [j for j in (features[0], features[-1]) if np.median(self.top[:, j])]
            whole = [j for j in whole if j in edges or called.is_subject(self.names[j])]
        ignored = [j for name in self.request.ignore for j in table.find(name)]
        chosen = [*(j for j in [*whole, *self.others, *ignored] if self.whole[j]), self.groups]
        return {self.names[j]: table.column(j) for j in [*chosen, self.ids] if j is not None}
