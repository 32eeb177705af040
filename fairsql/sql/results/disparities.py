"""Each group's metrics against its reference's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from sqlglot import exp

from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import position
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import Derivation, verdicts
from fairsql.sql.plan import Plan
from fairsql.sql.results.table import Query, Table, group_order, output_name


class Disparities(Table):
    name = "disparities"
    description = "A row for each group and metric, compared with the reference."
    own: ClassVar[Sequence[str]] = verdicts.SHOWN
    meanings: ClassVar[Mapping[str, str]] = {"n": "The metric's denominator."}
    optional = tuple(name for name in own if name.startswith(("ratio", "standardized", "p_value")))
    is_for_dashboards: ClassVar[bool] = True

    def query(self, derived: Derivation) -> Query:
        return Query(derived.verdicts, [*group_order(derived.plan), "metric_number"])


def stored_disparities(plan: Plan, table: exp.Table, where: exp.Expr | None) -> Rows:
    """The rows of `Derivation.verdicts`, from a table that holds them."""
    keys, columns = {axis.column.name: axis.key for axis in plan.axes}, {}
    for name, kind in Disparities().kinds(plan.spec).items():
        stored = exp.Column(this=output_name(plan, name, keys))
        columns[keys.get(name, name)] = plan.native(
            plan.dialect.collated if kind == "text" else "x", stored
        )
    purpose = "The stored comparisons."
    rows = pipeline.Rows("comparisons", purpose, (), columns, table, where=where, merging="merge")
    numbers = position("metric", (metric.name for metric in plan.metrics))
    return rows.also({"metric_number": numbers})
