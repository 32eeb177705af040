"""Logistic regression for the selection rate, by Newton's method with a pass for each step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fairsql import limits
from fairsql.run.adjustment.cells import Array, SliceCells, merged
from fairsql.run.adjustment.model import ExpectedValue, PassSums, SliceModel
from fairsql.sql.passes.later_pass import (
    EXPECTED,
    EXPECTED_SLOPE,
    GRADIENT,
    INFORMATION,
    OUTSIDE,
    SQUARED_RESIDUALS,
)
from fairsql.sql.passes.model_rows import ModelRows

_TO_BAND = "use a coarser form of it, with edges"
_DETERMINED = "the covariates and the group determine every decision; use fewer covariates"
_NO_CONVERGENCE = "the fit does not converge; use fewer covariates, or band them with edges"
_SAME_DECISION = "the reference's rows all have one decision, once the covariates are allowed for"
# The fit ends once a step moves the coefficients by under a tenth of a standard error, and the
# mean row's log odds by about 0.001. Each step squares the error, and the last pass makes one more.
_LAST_STEP, _LAST_STEP_A_ROW = 0.01, 1e-7


class Logistic(SliceModel):
    sums_for_step = (GRADIENT, INFORMATION)

    def __init__(self, rows: ModelRows, cells: SliceCells) -> None:
        # For a cell whose level always has one decision, that decision. Otherwise NaN.
        self._certain = np.full(len(cells.levels), np.nan)
        super().__init__(rows, cells)
        self._n_steps, self._last_step = 1, np.zeros(self.design.size)
        self._last = PassSums(np.empty(0, int), np.empty(0), {})
        if not self.failure:
            # At coefficients of 0 every chance is a half, so the first pass gives the first step.
            gradient = self._with_outcome - self._products[0] / 2
            self.coefficients = self.design.inverse(self._products / 4) @ gradient
            self.needs_step = True

    def _cells_to_use(self) -> Array:
        """Leaves out the levels and groups that always have one decision.

        Their coefficients would be infinite, and their rows say nothing about the others'.
        """
        cells, used = self.cells, np.ones(len(self.cells.levels), bool)
        categories = dict(enumerate(self.question.control, start=1))
        while not self.failure:
            n_used = used.sum()
            for factor, name in categories.items():
                for level, own, decision in self._separated(factor, used):
                    self._set_aside(f'{name} "{cells.names[factor][level]}"', own, decision)
                    used &= ~own
            if used.sum() < n_used:
                continue
            for _, own, _ in self._separated(-1, used):
                used &= ~own
            if not (used & self.groups[cells.reference_key]).any():
                self.failure = _SAME_DECISION if n_used else _DETERMINED
            if used.sum() == n_used:
                self._look_for_cuts(used)
                break
        return used

    def _set_aside(self, level: str, cells: Array, decision: float) -> None:
        if (cells & self.groups[self.cells.reference_key]).any():
            self.separating.append(level)
            self._certain[cells & np.isnan(self._certain)] = decision
            return
        # To expect a group's own decisions of it would hide their being so, as in redlining.
        self.left_out.append(level)
        self.groups = {
            key: own & ~cells for key, own in self.groups.items() if (own & ~cells).any()
        }

    def _separated(self, factor: int, used: Array) -> Iterator[tuple[int, Array, float]]:
        levels, count = self.cells.levels[:, factor], len(self.cells.names[factor])
        weights, chosen = (
            merged(each[used], levels[used], count)
            for each in (self.cells.weights, self.cells.outcomes)
        )
        for level in np.flatnonzero(
            (weights > 0) & ((chosen <= 0) | (chosen >= weights * (1 - 1e-12)))
        ):
            yield int(level), levels == level, float(chosen[level] > 0)

    def _look_for_cuts(self, used: Array) -> None:
        """Finds a number that has one decision above some value, and the other below it."""
        lowest = self.cells.lowest[used].min(axis=0, initial=np.inf)
        highest = self.cells.highest[used].max(axis=0, initial=-np.inf)
        overlaps = np.minimum(highest[0] - lowest[1], highest[1] - lowest[0])
        varies = highest.max(axis=0) > lowest.min(axis=0)
        for covariate, overlap, is_varied in zip(self.rows.numbers, overlaps, varies, strict=True):
            if overlap < 0:
                why = f"{covariate.name} alone determines every decision; {_TO_BAND}"
                self.failure = self.failure or why
            elif overlap == 0 and is_varied:
                self.separating.append(f"some values of {covariate.name}")

    def step(self, found: PassSums) -> None:
        gradient, information = self._vector(found, GRADIENT), self._matrix(found, INFORMATION)
        step, size = self.design.inverse(information) @ gradient, self.size(self.is_used)
        self.coefficients, self._n_steps = self.coefficients + step, self._n_steps + 1
        row_weight = self._products[0, 0] / size
        self.needs_step = gradient @ step / row_weight > min(_LAST_STEP, _LAST_STEP_A_ROW * size)
        # Under a tenth of one row's worth of doubt is left, so every decision is predicted.
        if information[0, 0] < 0.025 * min(row_weight, self._products[0, 0] / 100):
            self.failure, self.needs_step = _DETERMINED, False
        elif self.needs_step and self._n_steps >= limits.MAX_PASSES - 1:
            self.failure, self.needs_step = _NO_CONVERGENCE, False

    @property
    def last_sums(self) -> Sequence[str]:
        for_sandwich = [SQUARED_RESIDUALS] if self.sampling.has_survey_weights else []
        return [GRADIENT, INFORMATION, EXPECTED, EXPECTED_SLOPE, OUTSIDE, *for_sandwich]

    def finish(self, found: PassSums) -> None:
        super().finish(found)
        self._last, self.covariance = found, self.design.inverse(self._matrix(found, INFORMATION))
        self._last_step = self.covariance @ self._vector(found, GRADIENT)
        self.coefficients = self.coefficients + self._last_step
        if self.sampling.has_survey_weights:
            squares = (
                self._matrix(found, SQUARED_RESIDUALS) * self.size(self.is_used) / self.n_spare
            )
            self.covariance = self.covariance @ squares @ self.covariance
        for key, own in self.groups.items():
            term = self.design.of_group.get(key)
            if not np.isnan(self._certain[own]).any():
                self.group_failures[key] = "its covariates' levels determine all its decisions"
            elif term is not None and abs(self._last_step[term]) > 0.01:
                self.group_failures[key] = _NO_CONVERGENCE

    def expectation(self, group_key: str) -> ExpectedValue:
        own, last, is_certain = self.groups[group_key], self._last, ~np.isnan(self._certain)
        weight, fitted = self.cells.weights[own].sum(), last.where((own & self.is_used)[last.cells])
        uncertain = last.where((own & ~is_certain)[last.cells])
        slopes = self.design.vector(uncertain.sums[EXPECTED_SLOPE], uncertain.cells)
        slopes[[*self.design.of_group.values()]] = 0
        expected = uncertain.sums[EXPECTED].sum() + slopes @ self._last_step
        expected += self.cells.weights[own & is_certain] @ self._certain[own & is_certain]
        of_value = self.design.vector(fitted.sums[INFORMATION][:, 0], fitted.cells)
        return ExpectedValue(
            float(np.clip(expected / weight, 0, 1)), of_value / weight, slopes / weight
        )
