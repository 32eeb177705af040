"""The adverse-impact table: each group's favourable rate against the highest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import ClassVar

from sqlglot import exp

from fairsql.spec import Spec, direction, resolve
from fairsql.sql.columns import OF_IMPACT, OF_STRATIFIED_IMPACT, Column
from fairsql.sql.core.expressions import Columns, Operand, case, col, flag, joined, sql, text
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import Derivation, hiding, selection_rates, verdicts
from fairsql.sql.estimators import fisher, mantel_haenszel
from fairsql.sql.plan import Plan
from fairsql.sql.results.table import Query, Table, group_order
from fairsql.sql.tally.buckets import FEWEST_BUCKETS

PASSED_OVER = "too small to be the comparator (min_group_size)"
UNKNOWN, COMPARATOR = "its group is not known", "it is the comparator"
_IS_COMPARED = "why_not IS NULL AND is_reference = 0"


class Impact(Table):
    name = "impact"
    description = "A row for each group, with its favourable rate against the highest."
    own = ("n", *OF_IMPACT, "reason")
    meanings: ClassVar[Mapping[str, str]] = {
        "n": "Rows with a prediction.",
        "reason": "Why any of the figures is NULL, or what limits them.",
    }
    reserved = OF_IMPACT | OF_STRATIFIED_IMPACT

    def lacks(self, spec: Spec) -> str | None:
        if spec.task != "binary":
            return f"is of a yes-or-no decision, and the task is {spec.task}"
        if "prediction" not in resolve.inputs(spec):
            return "needs a prediction, a threshold or a top. For a scoring rate, give --top 50%"
        return None if spec.favourable else f"needs favourable. {direction.ASK}"

    def is_asked_for(self, spec: Spec) -> bool:
        return False

    def own_columns(self, spec: Spec) -> list[Column]:
        return [
            *super().own_columns(spec),
            *(OF_STRATIFIED_IMPACT.values() if spec.control else ()),
        ]

    def narrowed(self, plan: Plan) -> Plan:
        return plan.narrowed([selection_rates.METRIC])

    def query(self, derived: Derivation) -> Query:
        plan = selection_rates.raw_plan(derived.plan)
        rows = selection_rates.compared(plan, derived.tally)
        keys = [key for key in plan.group_keys if key != "stratum"]
        if plan.by_stratum:
            rows = mantel_haenszel.pooled(rows, keys)
        columns = {"why_not": _why_not_compared(plan, rows)}
        if _counts_people(plan):
            is_exact = f"{_IS_COMPARED} AND rounding < 1e-6 AND least_margin <= most"
            columns |= fisher.margins()
            columns["is_exact"] = flag(sql(is_exact, most=fisher.LARGEST_MARGIN))
        steps = [
            ("exclusions", "Why a group is not compared, if it is not."),
            ("table_margins", "The smallest margin of its table with the comparator."),
            ("testable", "Whether there is an exact test."),
        ]
        rows = rows.layered(steps, columns)
        rows = fisher.tested(rows, keys) if _counts_people(plan) else rows
        return Query(rows, group_order(derived.plan), _figures(plan, rows))


def _counts_people(plan: Plan) -> bool:
    """Whether each count is of independent people, as a test of the counts needs."""
    return not plan.spec.unit and plan.spec.weight_type != "sampling"


def _why_not_compared(plan: Plan, rows: Rows) -> exp.Expr:
    branches: list[tuple[exp.Expr, Operand]] = [(sql("is_known = 0"), text(UNKNOWN))]
    if plan.is_marked:
        # Before min_share, which would tell of its size.
        branches.append((hiding.is_hidden(), text(hiding.HIDDEN)))
    if "has_share" in rows:
        whole = "its slice" if plan.tally_slices else "the data"
        share = f"under {plan.spec.min_share * 100:g}% of {whole} (min_share)"
        branches.append((sql("has_share = 0"), text(share)))
    return case([
        *branches,
        *verdicts.unsound(plan, rows),
        (sql("estimate IS NULL"), "undefined_when"),
        (sql("reference_group IS NULL"), text("no group can be the comparator")),
    ])  # fmt: skip


def _figures(plan: Plan, rows: Rows) -> Columns:
    nothing, is_judged = plan.double(exp.Null()), sql("why_not IS NULL")
    of_pair = {
        "impact_ratio_low": sql("CASE WHEN ratio IS NOT NULL THEN ratio_low END"),
        "impact_ratio_high": col("ratio_high"),
        "z": sql("CASE WHEN difference < 0 THEN -z_score ELSE z_score END"),
        "fisher_p": col("exact_p"),
        **mantel_haenszel.results(),
    }
    of_pair = {name: case([(sql(_IS_COMPARED), value)]) for name, value in of_pair.items()}
    shortfall = sql("(n * cell_other_yes - cell_yes * reference_n) / (n + reference_n)")
    is_left_out = [sql("x = 0", x=name) for name in ("is_known", "has_share") if name in rows]
    is_left_out += [hiding.is_hidden()] * plan.is_marked
    return {
        **of_pair,
        **({} if _counts_people(plan) else {"fisher_p": nothing, "mh_p": nothing}),
        "n_favourable": sql("CASE WHEN estimate IS NOT NULL OR n = 0 THEN cell_yes END"),
        "rate": col("estimate"),
        "comparator": case([(is_judged, "reference_group")]),
        "impact_ratio": case([(is_judged, "ratio")]),
        "shortfall": case([(is_judged, shortfall)]),
        "excluded": joined("OR", is_left_out),
        "reason": _reason(plan),
    }


def _reason(plan: Plan) -> exp.Expr:
    each = (case([(sql(test), text(f"; {why}"))], text("")) for test, why in _limits(plan))
    limits = sql("NULLIF(SUBSTRING(x, 3, 1000), '')", x=joined("||", each))
    firsts: list[tuple[exp.Expr, Operand]] = [
        (sql("why_not IS NOT NULL"), "why_not"),
        (
            sql("reference_value = 0 AND is_small = 1 AND estimate > 0"),
            text(f"{PASSED_OVER}, whose rate is 0"),
        ),
        (sql("reference_value = 0"), text("the comparator's rate is 0")),
        (sql("is_reference = 1"), text(COMPARATOR)),
    ]
    return case(firsts, limits)


def _limits(plan: Plan) -> Iterator[tuple[str, str]]:
    """For a group that is compared: each test, and what is then to be said."""
    spec = plan.spec
    yield "is_small = 1 AND ratio > 1", PASSED_OVER
    yield "pooled_rate = 1", "both rates are 100%, so there is no z"
    tests = "exact or Mantel-Haenszel test" if plan.by_stratum else "exact test"
    if spec.unit:
        yield "is_reference = 0", f"people repeat (unit), so there is no {tests}"
        few = f"buckets < {FEWEST_BUCKETS} OR reference_buckets < {FEWEST_BUCKETS}"
        yield few, "there are too few people for a sound interval or z"
    elif spec.weight_type == "sampling":
        yield "is_reference = 0", f"sampling weights allow no {tests}"
    else:
        most = fisher.LARGEST_MARGIN
        yield (
            f"least_margin > {most}",
            f"every margin is over {most:,}, so z stands for Fisher's test",
        )
    if spec.weight_type == "frequency" and not spec.unit:
        yield "rounding >= 1e-6", "the weighted counts are not whole, so there is no exact test"
    if plan.by_stratum:
        yield "mh_for + mh_against = 0", "no stratum has both groups and both outcomes"
        yield "mh_for > 0 AND mh_against = 0", "the odds ratio within strata is unbounded"
