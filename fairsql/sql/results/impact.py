"""The adverse-impact table: each group's favourable rate against the highest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from fairsql.plan.reasons import COMPARATOR, HIDDEN, PASSED_OVER, UNKNOWN
from fairsql.sql.core.expressions import Columns, Operand, case, col, flag, joined, sql, text
from fairsql.sql.core.relation import Relation
from fairsql.sql.derivation import COMPARE, ESTIMATE, SUMS
from fairsql.sql.operators import comparator, estimate, fisher, judge, mantel_haenszel, suppress
from fairsql.sql.plan import Plan
from fairsql.sql.results.ordering import group_order
from fairsql.sql.results.query import Output, TableQuery
from fairsql.sql.tally.buckets import FEWEST_BUCKETS

_METRIC = "selection_rate"
_IS_COMPARED = "why_not IS NULL AND is_reference = 0"


def _group_keys(plan: Plan) -> list[str]:
    return [key for key in plan.group_keys if key != "stratum"]


def _pool_strata(plan: Plan, rows: Relation) -> Relation:
    return mantel_haenszel.pooled(rows, _group_keys(plan)) if plan.split_by else rows


def _test_exactly(plan: Plan, rows: Relation) -> Relation:
    columns = {"why_not": _why_not_compared(plan)}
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
    return fisher.tested(rows, _group_keys(plan)) if _counts_people(plan) else rows


class ImpactQuery(TableQuery):
    name = "impact"
    # A group that is not judged has its row here, and is marked as excluded.
    operators = (
        *(comparator.add_whole, *SUMS, estimate.without_total, *ESTIMATE),
        *(comparator.choose_comparator, *COMPARE, _pool_strata, _test_exactly),
    )
    reads_total = False

    def narrowed(self, plan: Plan) -> Plan:
        return plan.narrowed([_METRIC])

    def reading(self, plan: Plan) -> Plan:
        """Rates are raw. Under `control`, each stratum is a slice beside the whole one."""
        question = plan.question
        raw = question.without_control().against_largest().measuring([_METRIC])
        raw = raw.as_impact_rule()
        split_by = "stratum" if question.control else None
        return replace(plan.under(raw).narrowed([_METRIC]), split_by=split_by)

    def output(self, plan: Plan) -> Output:
        return Output(group_order(plan), _figures(plan))


def _counts_people(plan: Plan) -> bool:
    """A test of the counts needs them to be of independent people."""
    return plan.question.sampling.counts_independent_people


def _why_not_compared(plan: Plan) -> exp.Expr:
    whole = "its slice" if plan.tally_slices else "the data"
    share = f"under {plan.question.rules.min_share * 100:g}% of {whole} (min_share)"
    branches: list[tuple[exp.Expr, Operand]] = [
        (sql("is_known = 0"), text(UNKNOWN)),
        # This comes before min_share, whose reason would reveal a hidden group's size.
        (suppress.is_hidden(), text(HIDDEN)),
        (sql("has_share = 0"), text(share)),
    ]
    return case([
        *branches,
        *judge.undefined_reasons(plan),
        (sql("estimate IS NULL"), "undefined_when"),
        (sql("reference_group IS NULL"), text("no group can be the comparator")),
    ])  # fmt: skip


def _figures(plan: Plan) -> Columns:
    nothing, is_judged = exp.Null(), sql("why_not IS NULL")
    of_pair = {
        "impact_ratio_low": sql("CASE WHEN ratio IS NOT NULL THEN ratio_low END"),
        "impact_ratio_high": col("ratio_high"),
        "z": sql("CASE WHEN difference < 0 THEN -z_score ELSE z_score END"),
        "fisher_p": col("exact_p"),
        **mantel_haenszel.results(),
    }
    of_pair = {name: case([(sql(_IS_COMPARED), value)]) for name, value in of_pair.items()}
    shortfall = sql("(n * cell_other_yes - cell_yes * reference_n) / (n + reference_n)")
    is_left_out = sql("is_known = 0 OR has_share = 0 OR x", x=suppress.is_hidden())
    return {
        **of_pair,
        **({} if _counts_people(plan) else {"fisher_p": nothing, "mh_p": nothing}),
        "n_favourable": sql("CASE WHEN estimate IS NOT NULL OR n = 0 THEN cell_yes END"),
        "rate": col("estimate"),
        "comparator": case([(is_judged, "reference_group")]),
        "impact_ratio": case([(is_judged, "ratio")]),
        "shortfall": case([(is_judged, shortfall)]),
        "excluded": is_left_out,
        "reason": _reason(plan),
    }


def _reason(plan: Plan) -> exp.Expr:
    each = (case([(sql(test), text(f"; {why}"))], text("")) for test, why in _caveats(plan))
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


def _caveats(plan: Plan) -> Iterator[tuple[str, str]]:
    """The caveats on a compared group's figures, each as a SQL condition and its message."""
    question = plan.question
    yield "is_small = 1 AND ratio > 1", PASSED_OVER
    yield "pooled_rate = 1", "both rates are 100%, so there is no z"
    tests = "exact or Mantel-Haenszel test" if plan.split_by else "exact test"
    if question.sampling.unit:
        yield "is_reference = 0", f"people repeat (unit), so there is no {tests}"
        few = f"buckets < {FEWEST_BUCKETS} OR reference_buckets < {FEWEST_BUCKETS}"
        yield few, "there are too few people for a sound interval or z"
    elif question.sampling.has_survey_weights:
        yield "is_reference = 0", f"sampling weights allow no {tests}"
    else:
        most = fisher.LARGEST_MARGIN
        yield (
            f"least_margin > {most}",
            f"every margin is over {most:,}, so z stands for Fisher's test",
        )
    if question.sampling.weight_type == "frequency" and not question.sampling.unit:
        yield "rounding >= 1e-6", "the weighted counts are not whole, so there is no exact test"
    if plan.split_by:
        yield "mh_for + mh_against = 0", "no stratum has both groups and both outcomes"
        yield "mh_for > 0 AND mh_against = 0", "the odds ratio within strata is unbounded"
