"""Solves the linear programs, and counts the work that they take.

The work is counted in steps and never in seconds, so that the same rows give the same pattern on
a slow machine and on a fast one. The clock can only end the whole run, at `timeout`.
"""

from __future__ import annotations

import math
import time

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import milp

from fairsql.errors import DataError
from fairsql.values import number_text

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]
SLACK = 1e-6

# A step is about the work of the smallest program. A larger one takes a further step for so many
# of its coefficients, and for so many pairs of an equation and a variable.
_COEFFICIENTS_A_STEP, _PAIRS_A_STEP = 500, 25_000


class OutOfStepsError(Exception):
    """The next program would take more steps than are left."""


def steps_for(sums: sparse.csr_array) -> float:
    # Equations that share no variable, as those of different periods, add no work to each other.
    pairs = min(sums.shape[0], 1_000) * sums.shape[1]
    return float(1 + sums.nnz / _COEFFICIENTS_A_STEP + pairs / _PAIRS_A_STEP)


class Solver:
    def __init__(self, timeout: float | None) -> None:
        self._timeout, self._deadline = timeout, time.monotonic() + (timeout or math.inf)
        self._steps_left = 0.0

    def allow(self, steps: float) -> None:
        """Begin a new allowance, in place of whatever is left of the last."""
        self._steps_left = steps
        self._seconds_left()

    def spend(self, steps: float) -> None:
        self._seconds_left()
        self._steps_left -= steps
        if self._steps_left < 0:
            raise OutOfStepsError

    def cheapest(
        self, costs: Numbers, sums: sparse.csr_array, lower: Numbers, upper: Numbers
    ) -> Numbers:
        """The cheapest values within the bounds that leave each of these sums at 0."""
        self.spend(steps_for(sums))
        options = {"presolve": False, "time_limit": self._seconds_left()}
        # SciPy 1.14 passes the matrix to its solver as it is, and that takes only 32-bit indices.
        indices = sums.indices.astype(np.int32), sums.indptr.astype(np.int32)
        sums = sparse.csr_array((sums.data, *indices), shape=sums.shape)
        # With no integer variable, milp solves what linprog does, and takes half as long to start.
        result = milp(costs, constraints=(sums, 0, 0), bounds=(lower, upper), options=options)
        if result.status == 1:
            raise self._timed_out()
        assert result.success, result.message
        return np.asarray(result.x)

    def _seconds_left(self) -> float:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise self._timed_out()
        return seconds

    def _timed_out(self) -> DataError:
        return DataError(
            "choosing the groups to hide was stopped at the timeout of "
            f"{number_text(self._timeout or 0)} seconds. Raise --timeout, or use fewer attributes "
            "or a longer period."
        )
