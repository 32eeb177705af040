"""Each model and cut's utility against its worst gap, and which are not beaten on both."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from fairsql.metrics.criteria import VERDICTS
from fairsql.plan.reasons import SMALL_GROUPS_LEFT_OUT, UNBOUNDED_RATIO
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    col,
    descending,
    flag,
    number,
    one_of,
    over,
    position,
    rounded,
    running,
    sql,
    text,
    texts,
    total,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.derivation import COMPARE, ESTIMATE, JUDGE, SUMS
from fairsql.sql.operators import estimate, judge, references
from fairsql.sql.plan import Plan
from fairsql.sql.results.ordering import slice_order
from fairsql.sql.results.query import Output, TableQuery

# Stands for a ratio without bound, which is worse than any other.
_FAR = 1e30
_STEPS = [
    ("small_groups", "A small group's gap is mostly noise, so it counts only if it ever fails."),
    ("gap_sizes", "Each gap's size, 1e30 if it has no bound, beside the utility of all rows."),
    ("worst_gaps", "The widest gap of each choice, and its worst verdict."),
]
_RANKING_STEPS = [
    ("choices", "A row for each model and cut."),
    ("candidates", "One that leaves more comparisons undefined than another has no known gap."),
    ("rivals", "The best that any other does on one count, while as good on the other."),
]


def _measure_groups(plan: Plan, rows: Relation) -> Relation:
    least = plan.question.choice.small_share
    if not least:
        return rows.with_constants(is_minor=number(0))
    own, invalid = (over(total(name), plan.group_keys) for name in ("n", "n_invalid"))
    whole = over(total("n", sql("is_named = 1")), plan.attribute_keys)
    template = "own < (least - 1e-12) * whole AND invalid = 0"
    is_minor = flag(sql(template, own=own, least=least, whole=whole, invalid=invalid))
    purpose = f"A small group has under {least:g} of the rows whose group is known."
    return rows.extend("group_shares", purpose, {"is_minor": is_minor}).with_facts("is_minor")


def _find_worst_gaps(plan: Plan, rows: Relation) -> Relation:
    return rows.layered(_STEPS, _gaps(plan))


def _rank_choices(plan: Plan, rows: Relation) -> Relation:
    return rows.layered(_RANKING_STEPS, _ranking(plan), where=sql("place = 1"))


class FrontierQuery(TableQuery):
    name = "frontier"
    # The total's row is kept, since the utility is measured on it.
    operators = (
        *(*SUMS, _measure_groups, estimate.judged_groups, *ESTIMATE, references.by_value),
        *(*COMPARE, *JUDGE, _find_worst_gaps, _rank_choices),
    )

    def narrowed(self, plan: Plan) -> Plan:
        choice = plan.question.choice
        plan = replace(plan, also=tuple(filter(None, [choice.utility])))
        return plan.narrowed(metric.name for metric in choice.gap_metrics)

    def output(self, plan: Plan) -> Output:
        whose = ("metric", "attribute", "group_name", "group_key", "reference_group")
        given = {name: case([(sql("known_gap IS NOT NULL"), name)]) for name in whose}
        reasons: list[tuple[exp.Expr, Operand]] = [
            (sql("utility IS NULL"), "utility_reason"),
            (
                sql("gap_size IS NULL AND worst_reason IS NULL"),
                text("no two groups can be compared"),
            ),
            (sql("known_gap IS NULL"), sql("COALESCE(undefined_reason, worst_reason)")),
            (sql("known_gap >= far", far=_FAR), text(UNBOUNDED_RATIO)),
        ]
        if plan.question.models.named:
            why = "it lacks a prediction for more rows than another model, which may flatter it"
            reasons.append((sql("undecided > fewest_undecided * (1 + 1e-9)"), text(why)))
        reasons.append(
            (sql("worst_verdict = 'pass' AND n_doubtful > 0"), text(SMALL_GROUPS_LEFT_OUT))
        )
        is_unbeaten = "gap_rank <= least_gap AND utility_rank >= most_utility"
        given |= {
            "gap": sql("CASE WHEN known_gap < far THEN known_gap END", far=_FAR),
            "verdict": sql("COALESCE(worst_verdict, 'undefined')"),
            "on_frontier": sql(f"is_candidate = 1 AND {is_unbeaten}"),
            "reason": case(reasons, "worst_reason"),
        }
        return Output(slice_order(plan), given)


def _size(plan: Plan) -> exp.Expr:
    size, parity = sql("ABS(difference)"), 0
    if plan.question.choice.is_on_ratio:
        template = "CASE WHEN ratio >= 1 THEN ratio WHEN ratio > 0 THEN 1 / ratio ELSE far END"
        size, parity = sql(template, far=_FAR), 1
    if not plan.question.rules.adverse_only:
        return size
    is_tolerated = sql("harm * difference < 0", harm=judge.harm(plan))
    return case([(is_tolerated, parity)], size)


def _gaps(plan: Plan) -> Columns:
    [utility], keys = plan.also, plan.slices
    gaps = one_of("metric", texts(metric.name for metric in plan.question.choice.gap_metrics))
    is_gap = sql("x AND attribute <> '(all)' AND verdict <> 'reference'", x=gaps)
    is_compared = sql("x AND is_left_out = 0", x=is_gap)
    fails = over(total(1, sql("x AND verdict = 'fail'", x=gaps)), [*plan.tally_slices, "group_key"])

    def where(condition: exp.Expr, value: Operand, aggregate: str = "MAX") -> exp.Expr:
        return over(sql(f"{aggregate}(x)", x=case([(condition, value)])), keys)

    def of_total(metric: str, value: Operand) -> exp.Expr:
        return where(sql("attribute = '(all)' AND metric = x", x=text(metric)), value)

    is_undefined = sql("x AND verdict = 'undefined'", x=is_compared)
    order: list[Operand] = [flag(sql("gap_size IS NULL")), descending(rounded("gap_size"))]
    order += [position("attribute", ["(all)", *plan.groupings]), "group_key", "metric_number"]
    is_worst = sql("severity = worst_severity")
    return {
        "is_left_out": flag(sql("is_minor = 1 AND x = 0", x=fails)),
        "n_doubtful": over(total(1, sql("x AND verdict <> 'pass'", x=is_gap)), keys),
        "gap_size": case([(sql("x AND verdict <> 'undefined'", x=is_compared), _size(plan))]),
        "severity": case([(is_compared, position("verdict", VERDICTS))]),
        "worst_severity": where(is_compared, position("verdict", VERDICTS), "MIN"),
        "undecided": of_total(utility.name, "n_missing_prediction"),
        "n_undefined": over(total(1, is_undefined), keys),
        "undefined_reason": where(is_undefined, "reason", "MIN"),
        "utility": of_total(utility.name, "value"),
        "utility_reason": sql(
            "'no utility: ' || COALESCE(x, usual)",
            x=of_total(utility.name, sql("CASE WHEN verdict = 'undefined' THEN reason END")),
            usual=text(utility.undefined_when),
        ),
        "worst_verdict": where(is_worst, "verdict"),
        "worst_reason": where(is_worst, "reason", "MIN"),
        "place": over(sql("ROW_NUMBER()"), keys, order),
        "all_valid": over(sql("MIN(is_valid)"), keys),
    }


def _ranking(plan: Plan) -> Columns:
    rivals = plan.tally_slices
    fewest = sql("MIN(CASE WHEN gap_size IS NOT NULL THEN n_undefined END)")
    ranks = {"gap_rank": rounded("known_gap"), "utility_rank": rounded("utility")}
    narrowest, best = col("gap_rank"), descending("utility_rank")
    is_known = sql("n_undefined = x AND all_valid = 1", x=over(fewest, rivals))
    among = [*rivals, "is_candidate"]
    return {
        "known_gap": case([(is_known, "gap_size")]),
        "is_candidate": flag(sql("known_gap IS NOT NULL AND utility IS NOT NULL")),
        "fewest_undecided": over(sql("MIN(undecided)"), rivals),
        **ranks,
        "least_gap": running(sql("MIN(gap_rank)"), among, [best, narrowest]),
        "most_utility": running(sql("MAX(utility_rank)"), among, [narrowest, best]),
    }
