"""What least squares and logistic regression have in common, for one slice."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairsql.run.adjustment.cells import Array, SliceCells, merged
from fairsql.run.adjustment.design import DesignMatrix
from fairsql.sql.passes.later_pass import GRADIENT, INFORMATION, OUTSIDE
from fairsql.sql.passes.model_rows import ModelRows

_NO_REFERENCE = "the reference has no row with every covariate"
_FEW_ROWS = "the model has about as many terms as rows; use fewer covariates or levels"


class PassSums(NamedTuple):
    """A later pass's rows for one slice: the cell and bucket of each, and its sums by name."""

    cells: Array
    buckets: Array
    sums: Mapping[str, Array]

    def where(self, is_wanted: Array) -> PassSums:
        kept = {name: each[is_wanted] for name, each in self.sums.items()}
        return PassSums(self.cells[is_wanted], self.buckets[is_wanted], kept)


class ExpectedValue(NamedTuple):
    """A group's expected value, and how that and its own value move with the coefficients."""

    expected: float
    value_slopes: Array
    expected_slopes: Array


class SliceModel(ABC):
    # Whether it needs another pass before the last, and the sums that such a pass gives.
    needs_step: bool = False
    sums_for_step: Sequence[str] = ()

    def __init__(self, rows: ModelRows, cells: SliceCells) -> None:
        self.rows, self.cells, self.metric = rows, cells, rows.metric
        self.question, self.groups = rows.plan.question, cells.groups
        self.sampling = self.question.sampling
        # Why no group's gap can be adjusted, and why single groups' can't.
        self.failure = "" if cells.reference_key in self.groups else _NO_REFERENCE
        self.group_failures: dict[str, str] = {}
        # What the model has found out about its covariates, for the notes.
        self.separating: list[str] = []
        self.left_out: list[str] = []
        self.is_exact = False
        self.is_used = self._cells_to_use()
        self.design = DesignMatrix(
            cells, self.question.covariates, self.question.control, self.is_used
        )
        self.coefficients = np.zeros(self.design.size)
        used = np.flatnonzero(self.is_used)
        self._products = self.design.matrix(cells.products[used, :-1, :-1], used)
        self._with_outcome = self.design.vector(cells.products[used, :-1, -1], used)
        self.design.drop_collinear(self._products)
        self._inverse = self.design.inverse(self._products)
        self.n_spare = self.size(self.is_used) - self.design.is_kept.sum()
        if self.n_spare < 2:
            self.failure = self.failure or _FEW_ROWS
        # The last pass gives these: the coefficients' covariance for independent rows, the same
        # among buckets of people, and each cell's weight outside the reference's range.
        self.covariance = np.zeros((self.design.size, self.design.size))
        self.jackknife_covariance: Array | None = None
        self.outside = np.zeros(len(cells.levels))
        # Any rows of this are the only combinations of the numbers whose variances are needed.
        self.combinations = np.empty((0, len(rows.numbers)))

    def _cells_to_use(self) -> Array:
        return np.ones(len(self.cells.levels), bool)

    def at_other_levels(self, group_key: str) -> dict[str, Array]:
        """For each category, the group's cells that are at a level which the reference lacks."""
        levels, reference = self.cells.levels, self.groups[self.cells.reference_key]
        return {
            name: self.groups[group_key] & ~np.isin(levels[:, factor], levels[reference, factor])
            for factor, name in enumerate(self.question.control, start=1)
        }

    def weight_unlike_reference(self, group_key: str) -> float:
        """That of the group's rows at a level that the reference lacks, or beyond its range."""
        own = self.groups[group_key]
        is_apart = np.any([*self.at_other_levels(group_key).values(), np.zeros(len(own))], axis=0)
        return float(self.cells.weights[is_apart].sum() + self.outside[own & ~is_apart].sum())

    def size(self, cells: Array) -> float:
        """How many observations these cells hold. Survey weights may be on any scale."""
        sizes = self.cells.n_rows if self.sampling.has_survey_weights else self.cells.weights
        return float(sizes[cells].sum())

    def overlap(self, group_key: str) -> float:
        """The share of the reference's rows that would tell as much, were they like the group.

        It is small where the covariates nearly tell who is in the group, as when a job has only
        one man in it. The gap then rests on a few rows, however many the reference has.
        """
        if (term := self.design.of_group.get(group_key)) is None:
            return 1
        own = self.cells.weights[self.groups[group_key] & self.is_used].sum()
        theirs = self.cells.weights[self.groups[self.cells.reference_key]].sum()
        return float(1 / max(theirs * (self._inverse[term, term] - 1 / own), 1))

    @property
    def reference_range(self) -> Array:
        """Each number's lowest and highest value in the reference, with room for rounding."""
        if self.failure:
            return np.zeros((2, len(self.rows.numbers)))
        own = self.groups[self.cells.reference_key]
        low, high = (
            self.cells.lowest[own].min(axis=(0, 1)),
            self.cells.highest[own].max(axis=(0, 1)),
        )
        room = 1e-9 * (abs(low) + abs(high))
        return np.array([low - room, high + room])

    def is_beyond_range(self) -> Array:
        """For each cell, end of the reference's range and number, whether a row lies beyond it."""
        low, high = self.reference_range
        ends = (self.cells.lowest < low).any(axis=1), (self.cells.highest > high).any(axis=1)
        return np.stack(ends, axis=1)

    @property
    @abstractmethod
    def last_sums(self) -> Sequence[str]: ...

    def step(self, found: PassSums) -> None:
        raise NotImplementedError

    def finish(self, found: PassSums) -> None:
        self.outside = merged(found.sums[OUTSIDE][:, 0], found.cells, len(self.outside))
        if self.sampling.unit:
            self.jackknife_covariance = self._jackknife(found.where(self.is_used[found.cells]))

    @abstractmethod
    def expectation(self, group_key: str) -> ExpectedValue: ...

    def least_variance(self, group_key: str, share: float = 1) -> float:
        """A floor under the variance of the mean of this share of the group's rows."""
        return 0

    def _vector(self, found: PassSums, name: str) -> Array:
        own = found.where(self.is_used[found.cells])
        return self.design.vector(own.sums[name], own.cells)

    def _matrix(self, found: PassSums, name: str) -> Array:
        own = found.where(self.is_used[found.cells])
        return self.design.matrix(own.sums[name], own.cells)

    def _jackknife(self, found: PassSums) -> Array:
        """Leaves out each bucket in turn. One of Newton's steps then gives the new coefficients."""
        whole, gradient = self._matrix(found, INFORMATION), self._vector(found, GRADIENT)
        moves = []
        for bucket in np.unique(found.buckets):
            own = found.where(found.buckets == bucket)
            inverse = self.design.inverse(whole - self._matrix(own, INFORMATION), whole)
            moves.append(inverse @ (gradient - self._vector(own, GRADIENT)))
        deviations = np.array(moves) - self.design.inverse(whole) @ gradient
        covariance: Array = deviations.T @ deviations * (len(moves) - 1) / len(moves)
        return covariance
