"""Each amount's mean in each score bin, to compare groups at equal scores."""

from __future__ import annotations

from dataclasses import replace

from fairsql.sql.core.expressions import col
from fairsql.sql.core.relation import Relation
from fairsql.sql.derivation import ESTIMATE, SUMS
from fairsql.sql.plan import Plan
from fairsql.sql.results.calibration import with_edges
from fairsql.sql.results.ordering import group_order
from fairsql.sql.results.query import Output, TableQuery


def _filled_bins(plan: Plan, rows: Relation) -> Relation:
    return with_edges(plan, rows, "n")


class ByScoreQuery(TableQuery):
    name = "by_score"
    # Nothing is compared here, so every group has its rows.
    operators = (*SUMS, *ESTIMATE, _filled_bins)

    def narrowed(self, plan: Plan) -> Plan:
        amounts = (m.name for m in plan.question.metrics if m.is_average_amount)
        question = plan.question.against_largest().with_rules(simultaneous=False)
        return replace(plan.narrowed(amounts).under(question), split_by="score_bin")

    def output(self, plan: Plan) -> Output:
        order = [*group_order(plan), "metric_number", "score_bin"]
        return Output(order, {"value": col("estimate")})
