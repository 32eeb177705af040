"""Chouldechova's identity, which ties the FPR to the base rate, the PPV and the FNR."""

from __future__ import annotations

from sqlglot import exp

from fairsql.plan.tables.catalog import TRADEOFF_METRICS
from fairsql.sql.core.expressions import Operand, sql, text
from fairsql.sql.core.relation import Relation
from fairsql.sql.derivation import VERDICTS
from fairsql.sql.operators import suppress
from fairsql.sql.plan import Plan
from fairsql.sql.results.ordering import group_order
from fairsql.sql.results.query import Output, TableQuery
from fairsql.sql.tasks.reader import HAS_POSITIVE_CLASS


def _rates_as_columns(plan: Plan, rows: Relation) -> Relation:
    def pivot(metric: str, column: Operand) -> exp.Expr:
        return sql(
            "MAX(CASE WHEN metric = m AND is_valid = 1 THEN x END)", m=text(metric), x=column
        )

    columns = {
        "reference_group": sql("MAX(reference_group)"),
        "base_rate": pivot("base_rate", "value"),
        "proven_gap": pivot("base_rate", sql("least_gap * (1 - is_small)")),
        **{f"reference_{metric}": pivot(metric, "reference_value") for metric in TRADEOFF_METRICS},
    }
    keys = [*plan.slices, "class_name", "attribute", "group_name", "group_key", suppress.MARK]
    return rows.aggregate(
        "base_rates", "Each base rate beside the reference's rates.", keys, columns
    )


class TradeoffsQuery(TableQuery):
    name = "tradeoffs"
    operators = (*VERDICTS, _rates_as_columns)
    reads_total = False

    def narrowed(self, plan: Plan) -> Plan:
        # The identity needs one reference for all its terms.
        plan, question = plan.narrowed(TRADEOFF_METRICS), plan.question
        return plan.under(question.against_largest()) if question.reference.is_by_metric else plan

    def output(self, plan: Plan) -> Output:
        differ = "base_rate <> reference_base_rate AND proven_gap > 0"
        odds = "base_rate / (1 - base_rate) * (1 - reference_ppv) / reference_ppv"
        given = {
            "base_rates_differ": sql(differ),
            "implied_fpr": sql(f"{odds} * (1 - reference_fnr)"),
        }
        return Output(group_order(plan), given, sql(HAS_POSITIVE_CLASS))
