"""A criterion takes the worst verdict among its metrics."""

from __future__ import annotations

from fairsql.spec import Spec, resolve
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import sql
from fairsql.sql.derive import Derivation
from fairsql.sql.plan import Plan
from fairsql.sql.results.table import Query, Table, group_order, worst_first


class Criteria(Table):
    name = "criteria"
    description = "A row for each group and criterion, with its verdict."
    own = (
        *("criterion", "reference_group", "verdict", "reason"),
        *("metric", "value", "reference_value", "difference", "ratio"),
    )
    optional = ("ratio",)
    follows_disparities = True

    def lacks(self, spec: Spec) -> str | None:
        if resolve.criteria(spec):
            return None
        if spec.select:
            return "needs a criterion in select"
        wanted = "needs a prediction, a threshold or a label"
        return wanted + ". An amount's verdict is in disparities" * bool(spec.amounts)

    def narrowed(self, plan: Plan) -> Plan:
        return plan.narrowed(name for c in resolve.criteria(plan.spec) for name in c.metrics)

    def query(self, derived: Derivation) -> Query:
        members: pipeline.Constants = [
            {"criterion": criterion.name, "criterion_number": i, "criterion_metric": metric}
            for i, criterion in enumerate(resolve.criteria(derived.plan.spec), start=1)
            for metric in criterion.metrics
        ]
        rows = derived.verdicts.extend(
            "criterion_metrics",
            "Each criterion's metrics, the worst verdict first.",
            worst_first(derived.plan, "criterion"),
            join=pipeline.constants("criterion_list", members),
            on=sql("criterion_metric = metric"),
        )
        return Query(rows, [*group_order(derived.plan), "criterion_number"], where=sql("place = 1"))
