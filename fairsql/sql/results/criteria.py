"""A criterion takes the worst verdict among its metrics."""

from __future__ import annotations

from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import sql
from fairsql.sql.core.relation import Constants, Relation
from fairsql.sql.derivation import VERDICTS
from fairsql.sql.plan import Plan
from fairsql.sql.results.ordering import group_order, worst_first
from fairsql.sql.results.query import Output, TableQuery


def _rank_metrics(plan: Plan, rows: Relation) -> Relation:
    members: Constants = [
        {"criterion": criterion.name, "criterion_number": i, "criterion_metric": metric}
        for i, criterion in enumerate(plan.question.criteria, start=1)
        for metric in criterion.metrics
    ]
    return rows.extend(
        "criterion_metrics",
        "Each criterion's metrics, the worst verdict first.",
        worst_first(plan, "criterion"),
        join=pipeline.constants("criterion_list", members),
        on=sql("criterion_metric = metric"),
    )


class CriteriaQuery(TableQuery):
    name = "criteria"
    operators = (*VERDICTS, _rank_metrics)
    reads_total = False
    follows_disparities = True

    def narrowed(self, plan: Plan) -> Plan:
        return plan.narrowed(name for each in plan.question.criteria for name in each.metrics)

    def output(self, plan: Plan) -> Output:
        return Output([*group_order(plan), "criterion_number"], where=sql("place = 1"))
