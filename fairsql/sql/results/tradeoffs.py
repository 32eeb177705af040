"""Chouldechova's identity, which ties the FPR to the base rate, the PPV and the FNR."""

from __future__ import annotations

from sqlglot import exp

from fairsql.spec import Spec, direction, resolve
from fairsql.sql.core.expressions import joined, sql, text
from fairsql.sql.derive import Derivation, classes, hiding
from fairsql.sql.plan import Plan
from fairsql.sql.results.table import Query, Table, group_order

_METRICS = ("base_rate", "ppv", "fnr", "fpr")


class Tradeoffs(Table):
    name = "tradeoffs"
    description = "A row for each group: what differing base rates make impossible."
    own = (
        *("reference_group", "base_rate", "reference_base_rate", "base_rates_differ"),
        *("implied_fpr", "reference_fpr"),
    )

    def lacks(self, spec: Spec) -> str | None:
        if spec.control:
            return "is not standardised, so control leaves it out"
        if spec.task == "regression":
            return "is of error rates, which a regression lacks"
        if not {"label", "prediction"} <= resolve.inputs(spec):
            return "needs a label and a prediction"
        absent = [name for name in _METRICS if name not in (m.name for m in resolve.metrics(spec))]
        return f"needs {', '.join(absent)} in select" if absent else None

    def narrowed(self, plan: Plan) -> Plan:
        # The identity needs one reference for all its terms.
        plan = plan.narrowed(_METRICS)
        is_varying = direction.has_reference_by_metric(plan.spec)
        return plan.under(reference="largest") if is_varying else plan

    def query(self, derived: Derivation) -> Query:
        plan, rows = derived.plan, derived.verdicts
        is_valid = sql("is_valid = 1") if "is_valid" in rows else None

        def pivot(metric: str, column: str) -> exp.Expr:
            only = joined("AND", [sql("metric = m", m=text(metric)), is_valid])
            return sql("MAX(CASE WHEN only_ THEN x END)", only_=only, x=column)

        columns = {
            "reference_group": sql("MAX(reference_group)"),
            "base_rate": pivot("base_rate", "value"),
            "gap_low": pivot("base_rate", "difference_low"),
            "gap_high": pivot("base_rate", "difference_high"),
            **{f"reference_{metric}": pivot(metric, "reference_value") for metric in _METRICS},
        }
        keys = [*plan.slices, "attribute", "group_name", "group_key"]
        rows = rows.aggregate(
            "base_rates",
            "Each base rate beside the reference's rates.",
            keys,
            columns,
            facts=[hiding.MARK],
        )
        given = {
            "base_rates_differ": sql(
                "base_rate <> reference_base_rate AND (gap_low > 0 OR gap_high < 0)"
            ),
            "implied_fpr": sql(
                "base_rate / (1 - base_rate) * (1 - reference_ppv) / reference_ppv"
                " * (1 - reference_fnr)"
            ),
        }
        of_a_class = sql(classes.IS_ONE) if plan.spec.task == "multiclass" else None
        return Query(rows, group_order(plan), given, of_a_class)
