"""A reader who has only the impact page, and reasons from every count that is written on it."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import fairsql
from tests.export.test_impact_page import lines, rendered
from tests.support.disclosure import random_rows, small_sets

pytestmark = pytest.mark.filterwarnings("ignore::fairsql.errors.SuppressionWarning")

LEAST = 11
SPEC = {"prediction": "p", "favourable": "positive", "unknown": "Unknown", "suppress_below": LEAST}
SELECTED, REJECTED, UNDECIDED = np.eye(3)
DECIDED = SELECTED + REJECTED
# Lines whose numbers are dates, settings, or ratios of the counts in the tables.
WITHOUT_COUNTS = re.compile(
    r"Some figures are hidden|The impact ratio is under|No impact ratio|No category could|"
    r"Date of the audit|Favourable outcome|Hidden: |Category\||.*: both rates are 100%|"
    r".*: too small to be the comparator|.*: the comparator's rate is 0"
)


def page_of(rows, folder, **fields):
    fairsql.audit(rows, **SPEC | fields).to_markdown(folder / "i.md", layout="impact")
    page = lines(rendered(folder / "i.md"))
    return page[: page.index("How to read it")]


class Reader:
    """The unknowns are each cell's selected, rejected and undecided rows."""

    def __init__(self, rows, names, page):
        kinds = pd.DataFrame({0: rows["p"] == 1, 1: rows["p"] == 0, 2: rows["p"].isna()})
        counted = kinds.groupby([rows[name].fillna("(missing)") for name in names]).sum()
        self.cells, self.truth = counted.index.to_frame(index=False), counted.to_numpy().ravel()
        self.stated, self.called_hidden = [], []
        self._slice = self._all = np.ones(len(self.cells), bool)
        for line in page:
            self._read(line)

    def _read(self, line):
        if found := re.fullmatch(r"Site (\w+)", line):
            self._slice = (self.cells["site"] == found[1]).to_numpy()
        elif found := re.fullmatch(r"By ([\w &]+?)( \(.*\))?", line):
            self._names = found[1].split(" & ")
        elif line.startswith("Data: "):
            for count in re.findall(r"([\d,]+) rows", line):
                self._state(self._all, DECIDED + UNDECIDED, count)
        elif line == "Every figure here is hidden.":
            self.called_hidden.append(np.kron(self._slice, DECIDED))
        elif line.startswith("In all, there are"):
            counts = re.findall(r"\d[\d,]*", line)
            for kind, count in zip([DECIDED, UNDECIDED], counts, strict=False):
                self._state(self._slice, kind, count)
        elif found := re.fullmatch(r"Unknown .*, and so in no category: (.*)\.", line):
            self._read_unknown(found[1].replace(" people", ""))
        elif found := re.fullmatch(
            r"These people lack a decision, and are not counted: (.*)\.", line
        ):
            for name, count in (each.rsplit(" ", 1) for each in found[1].split(", ")):
                self._state(self._group(name), UNDECIDED, count)
        elif line.endswith("|hidden"):
            self.called_hidden.append(np.kron(self._group(line.split("|")[0]), DECIDED))
        elif not WITHOUT_COUNTS.match(line) and "|" in line:
            name, decided, selected, *_ = line.split("|")
            self._state(self._group(name), DECIDED, decided)
            self._state(self._group(name), SELECTED, selected)
        else:
            assert WITHOUT_COUNTS.match(line) or not re.search(r"\b\d", line), line

    def _read_unknown(self, text):
        is_unknown = self.cells[self._names].isin(["Unknown", "(missing)"]).any(axis=1).to_numpy()
        if "hidden" not in text:
            self._state(self._slice & is_unknown, DECIDED, text)
            return
        self.called_hidden.append(np.kron(self._slice & is_unknown, DECIDED))
        for count in re.findall(r"^([\d,]+), and more", text):
            # The page does not say which unknown groups these are, so it is only a lower bound.
            assert not 0 < int(count.replace(",", "")) < LEAST

    def _group(self, name):
        return self._slice & (self.cells[self._names] == name.split(" & ")).all(axis=1).to_numpy()

    def _state(self, cells, kind, count):
        self.stated.append(np.kron(cells, kind))
        assert self.stated[-1] @ self.truth == int(count.replace(",", ""))

    def follows(self, wanted):
        sums = np.array(self.stated)
        least, most = (
            sign * linprog(sign * wanted, A_eq=sums, b_eq=sums @ self.truth, bounds=(0, 1e6)).fun
            for sign in (1, -1)
        )
        return most - least < 1e-6

    def small_counts(self):
        """Each count of a small set of cells, and every small count of rows without a decision."""
        _, _, undecided = by_kind = self.truth.reshape(-1, 3).T
        places, decided = np.arange(len(self.cells)), DECIDED @ by_kind
        for sizes, kinds in ((decided, (DECIDED, SELECTED, REJECTED)), (undecided, [UNDECIDED])):
            present = places[sizes > 0]
            for own in small_sets(sizes[present], LEAST):
                yield from (np.kron(np.isin(places, present[own]), kind) for kind in kinds)
        for stated in self.stated:
            of_undecided = np.kron(stated.reshape(-1, 3).any(axis=1), UNDECIDED)
            if 0 < of_undecided @ self.truth < LEAST:
                yield of_undecided


def applicants(seed, n_values):
    rows = random_rows(seed, **n_values).drop(columns="y").astype({"p": float})
    rows["a"] = rows["a"].replace({"a0": "Unknown", "a1": None})
    undecided = np.random.default_rng(seed).choice(len(rows), [3, 12][seed % 2], replace=False)
    rows.loc[undecided, "p"] = None
    return rows


SHAPES = {
    "one way": ({"a": 5}, {"by": "a"}),
    "two ways": ({"a": 4, "b": 2}, {"by": ["a", "b"], "intersections": 2}),
    "slices": ({"a": 4, "site": 2}, {"by": "a", "per": "site"}),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_no_small_count_follows_and_nor_does_anything_called_hidden(shape, seed, tmp_path):
    n_values, spec = SHAPES[shape]
    rows = applicants(seed, n_values)
    reader = Reader(rows, list(n_values), page_of(rows, tmp_path, **spec))
    assert reader.stated
    assert not any(map(reader.follows, reader.small_counts()))
    assert not any(map(reader.follows, reader.called_hidden))


def rows_of(*counts):
    """From each group's selected, rejected and undecided rows."""
    kinds = (1, 0, None)
    rows = [(a, p) for a, *own in counts for p, n in zip(kinds, own, strict=True) for _ in range(n)]
    return pd.DataFrame(rows, columns=["a", "p"])


def test_the_unknown_are_counted_where_subtraction_gives_them_anyway(tmp_path):
    rows = rows_of(("F", 140, 160, 0), ("M", 150, 170, 0), ("Unknown", 10, 15, 0), (None, 1, 2, 0))
    assert "Unknown a, and so in no category: 28 people." in page_of(rows, tmp_path, by="a")


@pytest.mark.parametrize(
    ("more", "said"), [(0, ""), (9, " Another 18 lack a decision, and are in no table.")]
)
def test_a_few_rows_without_a_decision_are_not_counted(more, said, tmp_path):
    rows = rows_of(("F", 140, 160, more), ("M", 150, 170, 0), ("Y", 10, 15, 0), ("X", 0, 0, 9))
    page = page_of(rows, tmp_path, by="a")
    assert f"In all, there are 645 people.{said}" in page
    assert not re.search(
        rf"\b(9|{len(rows)})\b", "\n".join(p for p in page if "Date" not in p and "|" not in p)
    )


def test_nor_are_many_rows_of_one_person(tmp_path):
    rows = rows_of(("F", 140, 160, 40), ("M", 150, 170, 0))
    rows["id"] = np.where(rows["p"].isna(), -1, rows.index)
    assert "In all, there are 620 rows." in page_of(rows, tmp_path, by="a", unit="id")
