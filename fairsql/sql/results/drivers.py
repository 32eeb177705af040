"""Each raw gap, split into the mix of strata and the gap within them (Kitagawa's decomposition)."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import ClassVar

from sqlglot import exp

from fairsql.spec import Spec
from fairsql.sql.columns import OF_DRIVERS
from fairsql.sql.contrast import Contrast
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    all_of,
    case,
    col,
    flag,
    joined,
    lookup,
    over,
    sql,
    text,
    total,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import Derivation, classes, counts, verdicts
from fairsql.sql.derive.every_stratum import MOST_STRATA
from fairsql.sql.estimators.standardised import Standardised
from fairsql.sql.plan import Plan
from fairsql.sql.results.table import Query, Table, group_order
from fairsql.sql.tally.roll_up import stratum_name
from fairsql.values import TOTAL

_STEPS = [
    ("stratum_pairs", "Beside each group's rows and rate in a stratum, the reference's."),
    ("raw_sums", "Both sides' rows and sums over all strata."),
    ("raw_means", "Their raw means, and each one's share of its rows in the stratum."),
    ("contributions", "What the stratum adds to the raw gap, and to the controlled one."),
    ("summed_contributions", "The same over all strata."),
]
_IS_WHOLE = "is_whole = 1"


class Drivers(Table):
    name = "drivers"
    description = "A row for each group, metric and stratum, with its part in the raw gap."
    own = ("metric", *OF_DRIVERS, "value", "reference_value", "reference_group", "reason")
    meanings: ClassVar[Mapping[str, str]] = {
        "value": "The metric's raw value in the group, in this stratum.",
        "reference_value": "The same in the reference.",
        "reason": "Why any of the figures is NULL.",
    }
    reserved = OF_DRIVERS

    def lacks(self, spec: Spec) -> str | None:
        return None if spec.control else "needs strata. Name their column with --control"

    def is_asked_for(self, spec: Spec) -> bool:
        return False

    def narrowed(self, plan: Plan) -> Plan:
        return replace(plan, has_every_stratum=True)

    def query(self, derived: Derivation) -> Query:
        # There are no intervals here, for which people would matter.
        plan = derived.plan.under(unit=None, simultaneous=False)
        rows = _of_each_metric(plan, Derivation(plan, derived.tally).parts)
        rows = rows.layered(_STEPS, _split(plan, rows))
        is_shown = sql(
            "is_reference = 0 AND (is_whole = 1 AND nth_stratum = 1"
            " OR is_whole = 0 AND n_here + COALESCE(reference_n_here, 0) > 0)"
        )
        rows = rows.extend(
            "strata_and_whole",
            "Each stratum that either side has, and all of them together.",
            {"why_not": _why_not(plan, rows), "stratum_key": col("stratum")},
            join=pipeline.constants("copies", [{"is_whole": 1}, {"is_whole": 0}]),
            where=is_shown,
        )
        order: list[Operand] = [*group_order(plan), "metric_number", flag(sql("is_whole = 0"))]
        return Query(rows, [*order, "stratum_key"], _figures(plan))


def _of_each_metric(plan: Plan, parts: Rows) -> Rows:
    estimators = [each for each in plan.estimators if isinstance(each, Standardised)]

    def by_metric(of: Callable[[Standardised], Operand]) -> exp.Expr:  # type: ignore[type-arg]
        each = {e.metric.name: sql("x", x=of(e)) for e in estimators}
        return lookup("metric", each, complete=True)

    columns = {
        "n_here": by_metric(lambda each: joined("+", each.denominators()[0])),
        "rate": by_metric(lambda each: each.of_sums(col)),
        "pooled_share": by_metric(lambda each: each.share),
        "is_reference": by_metric(lambda each: f"is_{each.reference_role}"),
    }
    listed: pipeline.Constants = [
        {"metric": m.name, "metric_number": i, "undefined_when": m.undefined_when}
        for i, m in enumerate((each.metric for each in estimators), start=1)
    ]
    judged = map(sql, ["attribute <> '(all)'", *counts.are_judged(parts)])
    return parts.extend(
        "stratum_rates",
        "A row for each metric.",
        columns,
        join=pipeline.constants("metric_list", listed),
        where=all_of(*judged, classes.has_metric(plan)),
    )


def _split(plan: Plan, rows: Rows) -> Columns:
    group = [*plan.group_keys, "metric"]

    def summed(template: str) -> exp.Expr:
        return over(sql(f"SUM({template})"), group)

    columns = Contrast([*plan.comparison_keys, "metric", "stratum"]).beside(
        n_here="n_here", rate="rate"
    )
    whole = Contrast([*plan.comparison_keys, "metric"])
    columns |= whole.beside(group=text("(rest)") if plan.against_rest else "group_name")
    if "n_invalid" in rows:
        columns |= whole.beside(invalid="n_invalid") | {
            "n_invalid": over(total("n_invalid"), group)
        }
    columns["shared"] = sql("CASE WHEN n_here > 0 AND reference_n_here > 0 THEN pooled_share END")
    columns["nth_stratum"] = over(sql("ROW_NUMBER()"), group, ["stratum"])
    for side in ("", "reference_"):
        own = {
            name: side + name for name in ("n_here", "rate", "all_rows", "raw_sum", "stratum_share")
        }
        columns[own["all_rows"]] = summed(own["n_here"])
        columns[own["raw_sum"]] = summed(f"{side}n_here * {side}rate")
        columns[f"{side}raw_value"] = sql("raw_sum / all_rows", **own)
        columns[own["stratum_share"]] = sql("n_here / all_rows", **own)
    return columns | {
        "both_value": sql("(raw_sum + reference_raw_sum) / (all_rows + reference_all_rows)"),
        "all_shared": summed("shared"),
        "contribution": sql(
            "COALESCE(stratum_share * (rate - both_value), 0)"
            " - COALESCE(reference_stratum_share * (reference_rate - both_value), 0)"
        ),
        "within": sql("COALESCE((rate - reference_rate) * shared / all_shared, 0)"),
        "all_within": summed("within"),
    }


def _why_not(plan: Plan, rows: Rows) -> exp.Expr:
    too_many = f"control has more than {MOST_STRATA:,} strata; band its columns with edges"
    return case([
        *verdicts.unsound(plan, rows),
        (sql("n_strata > most", most=MOST_STRATA), text(too_many)),
        (sql("reference_group IS NULL"), text("there is no reference group")),
        (sql("raw_value IS NULL"), "undefined_when"),
        (sql("reference_raw_value IS NULL"), sql("'the reference has ' || undefined_when")),
    ])  # fmt: skip


def _figures(plan: Plan) -> Columns:
    def either(whole: Operand, part: Operand, *tests: str) -> exp.Expr:
        applies = joined("AND", map(sql, ["why_not IS NULL", *tests]))
        return case([(applies, case([(sql(_IS_WHOLE), whole)], part))])

    raw_gap, shares = sql("raw_value - reference_raw_value"), "all_shared > 0"
    mixes = sql("x - all_within", x=raw_gap), sql("contribution - within")
    reasons: list[tuple[exp.Expr, Operand]] = [
        (sql("why_not IS NOT NULL"), "why_not"),
        (sql("all_shared IS NULL"), text("no stratum in common with the reference")),
        (sql("is_whole = 0 AND n_here = 0"), text("the group lacks this stratum")),
        (sql("is_whole = 0 AND reference_n_here = 0"), text("the reference lacks this stratum")),
    ]
    return {
        "stratum": case([(sql(_IS_WHOLE), text(TOTAL))], stratum_name(plan, "stratum_key")),
        "contribution": either(raw_gap, "contribution"),
        "mix": either(*mixes, shares),
        "within": either("all_within", "within", shares),
        "stratum_share": either(plan.double(1), "stratum_share"),
        "reference_stratum_share": either(plan.double(1), "reference_stratum_share"),
        "value": either("raw_value", "rate"),
        "reference_value": either("reference_raw_value", "reference_rate"),
        "reason": case(reasons),
    }
