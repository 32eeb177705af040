"""How many rows of each cell some figure rests on, or with `unit` how many people.

A tally holds no ids, but it has each cell's rows by bucket of people. A person is always in the
same bucket, so the buckets that a set of rows occupies are a lower bound on its people.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairsql.run.suppression.solver import SLACK, Mask, Numbers
from fairsql.sql.tally.buckets import N_BUCKETS

# The last bucket holds the rows without an id. They may belong to a person who is in another
# bucket, so that bucket counts as only half a person.
_PEOPLE_IN_BUCKET = np.r_[np.ones(N_BUCKETS), 0.5]
_CELLS_AT_ONCE = 500


@dataclass(frozen=True)
class Population:
    rows: Numbers
    # With `unit`, a row for each cell, which says whether it has anyone in each bucket.
    buckets: Mask | None

    def within(self, places: Sequence[int]) -> Population:
        return Population(self.rows[places], None if self.buckets is None else self.buckets[places])

    @property
    def sizes(self) -> Numbers:
        """The size of each cell: its rows, or with `unit` a lower bound on its people."""
        return self.rows if self.buckets is None else self.buckets @ _PEOPLE_IN_BUCKET

    @property
    def total(self) -> float:
        if self.buckets is None:
            return float(self.rows.sum())
        return float(self.buckets.any(axis=0) @ _PEOPLE_IN_BUCKET)

    def additive_sizes(self, least: int) -> Numbers:
        """Sizes whose sum is under `least` for every set of cells that has fewer people than that.

        One person may be in several cells, as in every month, so their own sizes can't be added.
        Each bucket is therefore shared among the cells that could be in one small set together.
        """
        if self.buckets is None:
            return self.rows
        own = self.sizes
        small = np.flatnonzero(own < least - SLACK)
        # A large cell is in no small set, so it gets a size big enough to raise every small cell to
        # `least`.
        found = np.full(len(own), float(least * len(own)))
        occupied = self.buckets[small].astype(float)
        for start in range(0, len(small), _CELLS_AT_ONCE):
            cells = small[start : start + _CELLS_AT_ONCE]
            people = self.buckets[cells] * _PEOPLE_IN_BUCKET
            together = own[cells, None] + own[small] - people @ occupied.T
            sharers = (together < least - SLACK) @ occupied
            found[cells] = (people / np.maximum(sharers, 1)).sum(axis=1)
        return found
