"""The terms of one slice's model, and the matrices that follow from its cells' sums."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fairsql import limits
from fairsql.errors import DataError
from fairsql.run.adjustment.cells import Array, SliceCells

# A term adds nothing if the earlier ones leave less than this share of its sum of squares.
_LEAST_PIVOT = 1e-9


class DesignMatrix:
    """The terms are the intercept, the covariates in the spec's order, and last the groups.

    The reference has no term, nor has the commonest level of each category.
    """

    def __init__(
        self, cells: SliceCells, covariates: Sequence[str], categories: Sequence[str], used: Array
    ) -> None:
        """Only the cells that are `used` inform the coefficients."""
        self._terms: dict[tuple[int, int], int] = {(0, cells.number): 0}
        self.of_covariate: dict[str, list[int]] = {}
        self.size = 1
        for name in covariates:
            start = self.size
            if name in categories:
                factor = 1 + categories.index(name)
                sizes = np.bincount(cells.levels[used, factor], cells.weights[used])
                commonest_first = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
                self._add(factor, commonest_first[1:].tolist())
            else:
                self.size += 1
            self.of_covariate[name] = [*range(start, self.size)]
        self.of_numbers = [self.of_covariate[n][0] for n in covariates if n not in categories]
        last, keys = len(categories) + 1, cells.names[-1]
        groups = [
            g for g in np.unique(cells.levels[used, -1]).tolist() if keys[g] != cells.reference_key
        ]
        self._add(last, groups)
        self.of_group = {keys[group]: self._terms[last, group] for group in groups}
        if self.size > limits.MAX_MODEL_TERMS:
            raise DataError(
                f"adjust: the groups and the covariates' levels give {self.size:,} terms, over the "
                f"limit of {limits.MAX_MODEL_TERMS:,}. Use fewer of either."
            )
        # A level without a term is sent to a spare one past the end, which is then cut off.
        terms = [
            [self._terms.get(each, self.size) for each in enumerate(own)]
            for own in cells.levels.tolist()
        ]
        self._of_cells = np.array(terms, int).reshape(cells.levels.shape)
        self.is_kept = np.ones(self.size, bool)
        self.unidentified: set[int] = set()

    def _add(self, factor: int, levels: Sequence[int]) -> None:
        for level in levels:
            self._terms[factor, level] = self.size
            self.size += 1

    def of_levels(self, coefficients: Array) -> dict[tuple[int, int], float]:
        """By factor and level."""
        return {key: float(coefficients[term]) for key, term in self._terms.items()}

    def vector(self, sums: Array, cells: Array) -> Array:
        """The sum of a figure times each term, from its sums times 1 and the numbers in cells."""
        found = np.zeros(self.size + 1)
        np.add.at(found, self._of_cells[cells], sums[:, :1])
        found[self.of_numbers] += sums[:, 1:].sum(axis=0)
        return found[:-1]

    def matrix(self, sums: Array, cells: Array) -> Array:
        """The same, of a figure times each pair of terms."""
        terms, numbers = self._of_cells[cells], self.of_numbers
        found = np.zeros((self.size + 1, self.size + 1))
        np.add.at(found, (terms[:, :, None], terms[:, None, :]), sums[:, :1, :1])
        mixed = np.zeros((self.size + 1, len(numbers)))
        np.add.at(mixed, terms, sums[:, :1, 1:])
        found[:, numbers] += mixed
        found[numbers, :] += mixed.T
        found[np.ix_(numbers, numbers)] += sums[:, 1:, 1:].sum(axis=0)
        return found[:-1, :-1]

    def drop_collinear(self, products: Array) -> None:
        """Drops each term that the earlier ones determine, by Cholesky's elimination."""
        scaled, factor = products / np.outer(*[scales_of(products)] * 2), np.zeros_like(products)
        for term in range(self.size):
            left = scaled[term:, term] - factor[term:, :term] @ factor[term, :term]
            self.is_kept[term] = left[0] > _LEAST_PIVOT
            if self.is_kept[term]:
                factor[term:, term] = left / np.sqrt(left[0])
        # A group's term is not known if it drops, or if it helps to determine one that does.
        dropped = [term for term in self.of_group.values() if not self.is_kept[term]]
        parts = abs(self.inverse(scaled) @ scaled[:, dropped]).max(axis=1, initial=0)
        self.unidentified = {t for t in self.of_group.values() if t in dropped or parts[t] > 1e-6}

    def inverse(self, matrix: Array, whole: Array | None = None) -> Array:
        """The inverse over the kept terms. A matrix that is part of a `whole` takes its scale."""
        kept = np.ix_(self.is_kept, self.is_kept)
        scales = np.outer(*[scales_of(matrix if whole is None else whole)] * 2)[kept]
        found = np.zeros_like(matrix)
        found[kept] = np.linalg.pinv(matrix[kept] / scales, 1e-13, hermitian=True) / scales
        return found


def scales_of(matrix: Array) -> Array:
    """What gives the matrix a diagonal of ones."""
    return np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), 1))
