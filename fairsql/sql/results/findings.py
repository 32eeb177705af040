"""The failing comparisons, in order."""

from __future__ import annotations

from fairsql.sql.core.expressions import col, descending, over, rounded, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.derivation import VERDICTS
from fairsql.sql.plan import Plan
from fairsql.sql.results.ordering import group_order
from fairsql.sql.results.query import Output, TableQuery


def _rank_failures(plan: Plan, rows: Relation) -> Relation:
    order = [descending(rounded("excess")), *group_order(plan), "metric_number"]
    return rows.extend(
        "failures",
        "The failing comparisons, the furthest beyond the tolerance first.",
        {"place": over(sql("ROW_NUMBER()"), order=order)},
        where=sql("verdict = 'fail'"),
    )


class FindingsQuery(TableQuery):
    name = "findings"
    operators = (*VERDICTS, _rank_failures)
    reads_total = False
    follows_disparities = True

    def output(self, plan: Plan) -> Output:
        return Output(["place"], {"rank": col("place")})
