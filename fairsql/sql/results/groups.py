"""Each group's counts and metrics."""

from __future__ import annotations

from sqlglot import exp

from fairsql.spec import Spec, resolve
from fairsql.sql.columns import OF_TOP, Column
from fairsql.sql.core.expressions import case, col, number, sql
from fairsql.sql.derive import Derivation, classes
from fairsql.sql.results.table import Query, Table, group_order, own_side

_LAST = ("n_selected", "n_positive")


class Groups(Table):
    name = "groups"
    description = "A row for each group, with its counts and a column for each metric."
    own = (
        *("n", "n_missing_label", "n_missing_prediction", "n_missing_score", "n_invalid"),
        *("tp", "fp", "tn", "fn"),
    )
    optional = (*own, *_LAST)
    is_for_dashboards = True

    def own_columns(self, spec: Spec) -> list[Column]:
        metrics = (
            Column(metric.name, "double", f"{metric.meaning} Formula: {metric.formula}.")
            for metric in resolve.asked_metrics(spec)
        )
        of_top = OF_TOP if resolve.tops(spec) else ()
        last = (self.column(spec, name) for name in (*_LAST, *of_top))
        return [*super().own_columns(spec), *metrics, *last]

    def query(self, derived: Derivation) -> Query:
        plan = derived.plan
        given = {
            metric.name: plan.double(exp.Null()) for metric in resolve.asked_metrics(plan.spec)
        }
        given |= {"n_invalid": number(0)} if plan.is_sound else {}
        if plan.spec.task == "multiclass":
            of_one = (name for name in ("tp", "fp", "tn", "fn", *_LAST) if name in derived.groups)
            given |= {name: case([(sql(classes.IS_ONE), name)]) for name in of_one}
        if plan.spec.suppress_below and plan.spec.top:
            # It is one person's score.
            given["cut"] = plan.double(exp.Null())
        given |= {e.metric.name: col(e.name) for e in plan.estimators if e.metric in plan.metrics}
        return Query(derived.groups, group_order(plan), given, own_side(plan))
