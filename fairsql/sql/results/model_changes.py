"""Each later model against the first: the change in each metric, and in each gap."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from fairsql.metrics import Metric, Scale
from fairsql.sql import contrast, model_axis
from fairsql.sql.contrast import Bounded
from fairsql.sql.core.expressions import Columns, Operand, case, col, sql, text
from fairsql.sql.core.relation import Relation
from fairsql.sql.derivation import COMPARE, ESTIMATE, SUMS
from fairsql.sql.operators import estimate, judge, pair_models, references
from fairsql.sql.operators.compare import OWN, REFERENCE
from fairsql.sql.plan import Plan
from fairsql.sql.results.ordering import group_order
from fairsql.sql.results.query import Output, TableQuery

NOT_PAIRED = "not paired, as it is no metric of the counts: the intervals take the models apart"
_FIRST = Bounded("first_value", "first_low", "first_high")
_FIRST_REFERENCE = Bounded(*(f"first_{name}" for name in REFERENCE))
_FETCHED = (
    *("low", "high", *REFERENCE, "difference", *Bounded.named("ratio")),
    *("n_missing_prediction", "n_missing_score"),
)
_IS_GAP = "is_reference = 0 AND attribute <> '(all)'"


def _beside_the_first(plan: Plan, rows: Relation) -> Relation:
    first = contrast.against_first_model(plan, "metric")
    columns = first.beside(rows, value="estimate", **{name: name for name in _FETCHED})
    columns |= first.beside(is_there=1, problem=case(judge.undefined_reasons(plan), text("")))
    return rows.extend("first_model", "Beside each estimate and gap, the first model's.", columns)


def _take_changes(plan: Plan, rows: Relation) -> Relation:
    columns = contrast.difference("change", OWN, _FIRST, "rho")
    columns |= contrast.difference("reference_change", REFERENCE, _FIRST_REFERENCE, "reference_rho")
    # Two groups share no rows, and are taken to be independent, as they are in `disparities`.
    own, theirs = Bounded.named("change"), Bounded.named("reference_change")
    columns |= contrast.difference("difference_change", own, theirs)
    columns["difference_change"] = sql("difference - first_difference")
    columns |= _of_ratios() | {"why_not": _why_not(plan)}
    steps = [
        ("own_changes", "Each change, with bounds from two correlated intervals (MOVER)."),
        ("gap_changes", "The same for the difference and the ratio."),
    ]
    return rows.layered(steps, columns, where=sql("NOT x", x=model_axis.is_first(plan.question)))


def _of_ratios() -> Columns:
    # An interval's width over its estimate is in proportion to the error of its logarithm.
    sides = {"own": OWN, "first": _FIRST, "theirs": REFERENCE, "their_first": _FIRST_REFERENCE}
    columns = {
        f"{n}_width": sql("(high - low) / value_", value_=x, low=low, high=high)
        for n, (x, low, high) in sides.items()
    }
    columns["ratio_rho"] = sql(
        "COALESCE((rho * own_width * first_width"
        " + reference_rho * theirs_width * their_first_width)"
        " / SQRT((POWER(own_width, 2) + POWER(theirs_width, 2))"
        " * (POWER(first_width, 2) + POWER(their_first_width, 2))), 0)"
    )
    # The reciprocals are for the summary, which tells a gap from the side that is worse off.
    for stem in ("ratio", "first_ratio"):
        for end, other in (("", ""), ("_low", "_high"), ("_high", "_low")):
            columns[f"turned_{stem}{end}"] = sql("1 / x", x=stem + other)
    for turned in ("", "turned_"):
        now, before = Bounded.named(f"{turned}ratio"), Bounded.named(f"{turned}first_ratio")
        columns |= contrast.difference(f"{turned}ratio_change", now, before, "ratio_rho")
    return columns


def _why_not(plan: Plan) -> exp.Expr:
    """The reason why a row's changes can't be computed, or NULL if they can."""
    branches, models = judge.undefined_reasons(plan), plan.question.models
    if models.are_paired_by_cut:
        field = models.first.cut_field
        why = f"the first model has several {field}s, and not this one; give it one, or the same"
        branches.append((sql("first_is_there IS NULL"), text(why)))
    return case([
        *branches,
        (sql("first_problem <> ''"), sql("'in the first model: ' || first_problem")),
        (sql("estimate IS NULL"), "undefined_when"),
        (sql("first_value IS NULL"), sql("'the first model has ' || undefined_when")),
    ])  # fmt: skip


class ChangesQuery(TableQuery):
    name = "changes"
    operators = (
        *(*SUMS, estimate.judged_groups, *ESTIMATE, references.by_value, pair_models.correlate),
        *(*COMPARE, _beside_the_first, _take_changes),
    )

    def narrowed(self, plan: Plan) -> Plan:
        return replace(plan, is_paired=True)

    def output(self, plan: Plan) -> Output:
        given = Columns()
        for stem in ("change", "difference_change", "ratio_change"):
            applies = sql(
                "why_not IS NULL" if stem == "change" else f"why_not IS NULL AND {_IS_GAP}"
            )
            given[stem] = case([(applies, stem)])
            for end in (f"{stem}_low", f"{stem}_high"):
                given[end] = case([(_is_of_the_data(plan), given[stem]), (applies, end)])
        given |= {
            "value": col("estimate"),
            "paired": _is_paired(plan),
            "reference_group": sql("CASE WHEN attribute <> '(all)' THEN reference_group END"),
            "reason": case(_reasons(plan)),
        }
        return Output([*group_order(plan), "metric_number"], given)


def _is_of_the_data(plan: Plan) -> exp.Expr:
    return plan.is_metric(lambda metric: metric.is_of_the_data)


def _is_paired(plan: Plan) -> exp.Expr:
    return plan.is_metric(lambda m: m.is_of_the_data or pair_models.is_paired(plan, m))


def _reasons(plan: Plan) -> Iterator[tuple[exp.Expr, Operand]]:
    yield sql("why_not IS NOT NULL"), "why_not"
    if plan.question.sampling.unit:
        lacks = sql("change_low IS NULL AND NOT x", x=_is_of_the_data(plan))
        yield lacks, text("no interval can allow for repeated people here")
    yield sql(f"{_IS_GAP} AND reference_group IS NULL"), text("there is no reference group")
    lacking = sql("'in one of the models, the reference has ' || undefined_when")
    yield sql(f"{_IS_GAP} AND difference_change IS NULL"), lacking
    for role in ("prediction", "score"):

        def needs_it(metric: Metric, role: str = role) -> bool:
            return role in metric.needs

        counts = {"a": f"n_missing_{role}", "b": f"first_n_missing_{role}"}
        differs = sql("x AND ABS(a - b) > 1e-9 * (a + b)", x=plan.is_metric(needs_it), **counts)
        why = f"the models lack a {role} for different rows, which may account for the change"
        yield differs, text(why)
    yield sql("NOT x", x=_is_paired(plan)), text(NOT_PAIRED)
    is_open = f"x AND {_IS_GAP} AND ratio_change_low + ratio_change_high IS NULL"
    why = "the reference's value is 0 in one of the models, so there is no ratio"
    is_of_rates = plan.is_metric(lambda m: m.scale is Scale.RATIO and not m.has_own_units)
    yield sql(is_open, x=is_of_rates), text(why)
