"""The failing comparisons, in order."""

from __future__ import annotations

from fairsql.sql.core.expressions import col, descending, over, rounded, sql
from fairsql.sql.derive import Derivation
from fairsql.sql.results.disparities import Disparities
from fairsql.sql.results.table import Query, group_order


class Findings(Disparities):
    name = "findings"
    description = "The failing comparisons, ranked by how far they lie beyond the tolerance."
    own = (*Disparities.own, "rank")
    follows_disparities = True
    is_for_dashboards = False

    def query(self, derived: Derivation) -> Query:
        order = [descending(rounded("excess")), *group_order(derived.plan), "metric_number"]
        rows = derived.verdicts.extend(
            "failures",
            "The failing comparisons, the furthest beyond the tolerance first.",
            {"place": over(sql("ROW_NUMBER()"), order=order)},
            where=sql("verdict = 'fail'"),
        )
        return Query(rows, ["place"], {"rank": col("place")})
