"""Each amount at equal scores."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from fairsql.spec import Spec, resolve
from fairsql.sql.core.expressions import col, sql
from fairsql.sql.derive import Derivation, estimates
from fairsql.sql.plan import Plan, by_score_lacks
from fairsql.sql.results.calibration import with_edges
from fairsql.sql.results.table import Query, Table, group_order


def _amounts(spec: Spec) -> list[str]:
    return [metric.name for metric in resolve.metrics(spec) if metric.is_amount]


class ByScore(Table):
    name = "by_score"
    description = "A row for each group, score bin and amount."
    own = ("bin_low", "bin_high", "metric", "n", "value", "low", "high")
    meanings: ClassVar[Mapping[str, str]] = {
        "metric": "The amount.",
        "n": "Rows in the bin that count in its mean.",
        "value": "Its mean in the bin.",
    }

    def lacks(self, spec: Spec) -> str | None:
        return by_score_lacks(spec) if self.is_asked_for(spec) else "needs amounts and a score"

    def is_asked_for(self, spec: Spec) -> bool:
        return bool(spec.amounts and resolve.has_score(spec))

    def narrowed(self, plan: Plan) -> Plan:
        # Nothing is compared here, so every group has its rows.
        plan = replace(plan.narrowed(_amounts(plan.spec)), by_score=True)
        return plan.under(reference="largest", unknown=None, min_share=0, simultaneous=False)

    def query(self, derived: Derivation) -> Query:
        plan = derived.plan
        rows = with_edges(plan, estimates.with_intervals(plan, derived.groups), sql("n > 0"))
        order = [*group_order(plan), "metric_number", "score_bin"]
        return Query(rows, order, {"value": col("estimate")})
