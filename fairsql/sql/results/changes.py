"""Each later model against the first: the change in each metric, and in each gap."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

from sqlglot import exp

from fairsql.metrics import Scale
from fairsql.spec import Spec, models
from fairsql.sql import model_axis
from fairsql.sql.columns import OF_CHANGES
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    col,
    joined,
    one_of,
    sql,
    text,
    texts,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import Derivation, comparisons, counts, estimates, pairing, verdicts
from fairsql.sql.estimators import paired_intervals
from fairsql.sql.plan import Plan
from fairsql.sql.results.table import Query, Table, group_order

NOT_PAIRED = "not paired, as it is no metric of the counts: the intervals take the models apart"
_STEPS = [
    ("first_model", "Beside each estimate and gap, the first model's."),
    (
        "own_changes",
        "Each change, with margins from the two intervals and their correlation (MOVER).",
    ),
    ("gap_changes", "The same for the difference and the ratio."),
]


class Changes(Table):
    name = "changes"
    description = "A row for each later model, group and metric, against the first model."
    own = ("metric", "value", *OF_CHANGES, "reference_group", "reason")
    meanings: ClassVar[Mapping[str, str]] = {
        "value": "The metric's value in the group, in this model.",
        "reference_group": "The first model's reference, against which both gaps are taken.",
        "reason": "Why a figure is NULL, or the intervals are not paired.",
    }
    optional = tuple(name for name in own if name.startswith("ratio"))
    reserved = OF_CHANGES

    def lacks(self, spec: Spec) -> str | None:
        return None if len(spec.models) > 1 else "needs two models or more, under models"

    def is_asked_for(self, spec: Spec) -> bool:
        return bool(spec.models)

    def narrowed(self, plan: Plan) -> Plan:
        return replace(plan, is_paired=True, has_total=True)

    def query(self, derived: Derivation) -> Query:
        plan = derived.plan
        rows = comparisons.compared(plan, estimates.with_intervals(plan, derived.groups))
        rows = _beside_the_first(plan, rows)
        columns = paired_intervals.of_changes(rows)
        columns["why_not"] = _why_not(plan, rows)
        later = sql("NOT x", x=model_axis.is_first(plan.spec))
        rows = rows.layered(_STEPS[1:], columns, where=later)
        return Query(rows, [*group_order(plan), "metric_number"], _figures(plan, rows))


def _among(plan: Plan, names: list[str]) -> exp.Expr:
    if not names or len(names) == len(plan.metrics):
        return sql("1 = x", x=int(bool(names)))
    return one_of("metric", texts(names))


def _is_fixed(plan: Plan) -> exp.Expr:
    return _among(plan, [m.name for m in plan.metrics if m.is_of_the_data])


def _is_paired(plan: Plan) -> exp.Expr:
    names = [each.estimator.metric.name for each in pairing.pairings(plan)]
    return _among(plan, names + [m.name for m in plan.metrics if m.is_of_the_data])


def _beside_the_first(plan: Plan, rows: Rows) -> Rows:
    fetched: dict[str, Operand] = {"value": "estimate", "is_there": 1}
    others = ["low", "high", "reference_value", "reference_low", "reference_high", "difference"]
    others += [name for name in counts.UNDECIDED.values() if name in rows]
    others += ["ratio", "ratio_low", "ratio_high"] * ("ratio" in rows)
    fetched |= {name: name for name in others} | {
        "problem": case(verdicts.unsound(plan, rows), text(""))
    }
    keys = [*plan.slices, "attribute", "group_key", "metric"]
    columns = model_axis.against_first(plan.spec, keys).beside(**fetched)
    for side in ("", "reference_"):
        columns[f"{side}rho"] = paired_intervals.correlation(rows, side)
    return rows.extend(*_STEPS[0], columns)


def _why_not(plan: Plan, rows: Rows) -> exp.Expr:
    """What leaves a row without any change."""
    branches = verdicts.unsound(plan, rows)
    if models.is_paired_by_cut(plan.spec):
        field = models.cut_field(models.every(plan.spec)[0])
        why = f"the first model has several {field}s, and not this one; give it one, or the same"
        branches.append((sql("first_is_there IS NULL"), text(why)))
    return case([
        *branches,
        (sql("first_problem <> ''"), sql("'in the first model: ' || first_problem")),
        (sql("estimate IS NULL"), "undefined_when"),
        (sql("first_value IS NULL"), sql("'the first model has ' || undefined_when")),
    ])  # fmt: skip


def _figures(plan: Plan, rows: Rows) -> Columns:
    is_sound, given = sql("why_not IS NULL"), Columns()
    is_gap = sql("why_not IS NULL AND is_reference = 0 AND attribute <> '(all)'")
    for stem in (stem for stem in ("change", "difference_change", "ratio_change") if stem in rows):
        applies = is_sound if stem == "change" else is_gap
        given[stem] = case([(applies, stem)])
        for end in (f"{stem}_low", f"{stem}_high"):
            given[end] = case([(_is_fixed(plan), given[stem]), (applies, end)])
    return given | {
        "value": col("estimate"),
        "paired": _is_paired(plan),
        "reference_group": sql("CASE WHEN attribute <> '(all)' THEN reference_group END"),
        "reason": case(_reasons(plan, rows)),
    }


def _reasons(plan: Plan, rows: Rows) -> Iterator[tuple[exp.Expr, Operand]]:
    yield sql("why_not IS NOT NULL"), "why_not"
    if plan.spec.unit:
        lacks = sql("change_low IS NULL AND NOT x", x=_is_fixed(plan))
        yield lacks, text("no interval can allow for repeated people here")
    of_gap = "is_reference = 0 AND attribute <> '(all)'"
    yield sql(f"{of_gap} AND reference_group IS NULL"), text("there is no reference group")
    lacking = sql("'in one of the models, the reference has ' || undefined_when")
    yield sql(f"{of_gap} AND difference_change IS NULL"), lacking
    for role, count in counts.UNDECIDED.items():
        if count in rows and (names := [m.name for m in plan.metrics if role in m.needs]):
            differs = sql("ABS(a - b) > 1e-9 * (a + b)", a=count, b=f"first_{count}")
            why = f"the models lack a {role} for different rows, which may account for the change"
            yield joined("AND", [_among(plan, names), differs]), text(why)
    yield sql("NOT x", x=_is_paired(plan)), text(NOT_PAIRED)
    if "ratio_change" in rows:
        has_ratio = _among(plan, [m.name for m in plan.metrics if m.scale is Scale.RATIO])
        is_open = sql(f"{of_gap} AND ratio_change_low + ratio_change_high IS NULL")
        why = "the reference's value is 0 in one of the models, so there is no ratio"
        yield joined("AND", [has_ratio, is_open]), text(why)
