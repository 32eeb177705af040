"""From the tally to the rows that the result tables are made of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import comparisons, counts, estimates, outcomes, verdicts
from fairsql.sql.plan import Plan


@dataclass
class Derivation:
    plan: Plan
    tally: Rows
    # Where several tables come from one tally, this saves the rows that they share.
    keep: Callable[[Rows], Rows] | None = None

    def __post_init__(self) -> None:
        if not any(name in self.tally for name in ("label", "prediction", "score_cell", "fault")):
            self.plan = replace(self.plan, is_only_sums=True)

    def _kept(self, rows: Rows) -> Rows:
        return self.keep(rows) if self.keep else rows

    @cached_property
    def parts(self) -> Rows:
        """A row for each slice, group, and score bin or stratum."""
        return self._kept(counts.parts(self.plan, outcomes.classified(self.plan, self.tally)))

    @cached_property
    def groups(self) -> Rows:
        """A row for each slice and group, with a column for each metric."""
        return self._kept(estimates.values(self.plan, self.parts))

    @cached_property
    def verdicts(self) -> Rows:
        """A row for each slice, group and metric, compared with its reference and judged."""
        rows = estimates.with_intervals(self.plan, self.groups)
        return self._kept(verdicts.judged(self.plan, comparisons.compared(self.plan, rows)))
