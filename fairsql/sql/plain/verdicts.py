"""Each group's rates, held against the reference's.

The intervals and the rule for a fail are an audit's, in the shorter form that they have for rates.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.contrast import Bounded, Contrast
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    col,
    descending,
    joined,
    over,
    quotient,
    sql,
    text,
    total,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import distributions
from fairsql.sql.operators import chance
from fairsql.sql.plain import rates
from fairsql.sql.plain.settings import Settings
from fairsql.sql.plan import Plan
from fairsql.sql.tally.source import Source
from fairsql.sql.tally.source_row import SourceRow
from fairsql.sql.tasks.reader import Branches

# The columns of `disparities` that the statement gives.
COLUMNS = (
    *("group_name", "metric", "n", "value", "low", "high", "reference_group", "reference_value"),
    *(*Bounded.named("difference"), *Bounded.named("ratio"), "reason", "verdict"),
)


def verdicts_select(plan: Plan, source: Source) -> exp.Select:
    rows = judged(plan, SourceRow(plan, source), Settings.of(plan))
    return pipeline.select(rows, plan.dialect, outputs(plan), order=["group_name", "metric"])


def outputs(plan: Plan) -> Columns:
    names = {name: plan.as_text(col(name)) for name in ("group_name", "reference_group")}
    return {name: col(name) for name in COLUMNS} | names


def judged(plan: Plan, row: SourceRow, own: Settings) -> Relation:
    """A row for each group and metric, with `COLUMNS`."""
    rows = _gaps(_beside_reference(_intervals(plan, rates.counted(plan, row, own), own)))
    rows = _step(rows, "bounds", "MOVER combines the two intervals.", _bounds() | _reason(own))
    rows = _step(rows, "verdicts", "", {"verdict": _verdict(own)})
    return rows.inlined(reference_value="ref")


def _step(rows: Relation, name: str, purpose: str, columns: Columns) -> Relation:
    return rows.extend(name, purpose, columns, merging="merge")


def _intervals(plan: Plan, rows: Relation, own: Settings) -> Relation:
    rules, attributes = plan.question.rules, plan.question.membership.attributes
    rows = rows.with_columns({"z": plan.double(distributions.z_of(rules))})
    order: list[Operand] = [descending("n_all"), "group_name"]
    # Two intersections can have one name.
    order += [plan.keys[name] for name in attributes] if attributes[1:] else []
    columns = {
        "value": sql("hits / n"),
        "place": sql("SIGN(n_all) * x", x=over(sql("ROW_NUMBER()"), ["metric"], order)),
    }
    for name, sign in (("low", "-"), ("high", "+")):
        end = sql(f"hits + z * z / 2 {sign} z * SQRT(hits * (n - hits) / n + z * z / 4)")
        columns[name] = quotient(end, sql("n + z * z"))
    columns["n_groups"] = over(total(sql("1e0"), sql("n >= x", x=own.min_group_size)), ["metric"])
    purpose = f"Wilson's {rules.confidence * 100:.4g}% interval. The reference has place 1."
    return _step(rows, "intervals", purpose, columns)


def _beside_reference(rows: Relation) -> Relation:
    reference = Contrast(["metric"], "ref", sql("place = 1"))
    columns = {"z_growth": chance.z_growth(sql("GREATEST(n_groups - 1, 1)"))}
    columns |= {
        "reference_group": reference.fetched("group_name"),
        "ref": reference.fetched("value"),
    }
    columns |= reference.beside(n="n", low="low", high="high")
    return _step(rows, "pairs", chance.GROWTH_PURPOSE, columns)


def _gaps(rows: Relation) -> Relation:
    def of_larger(own: str, theirs: str) -> exp.Expr:
        return sql(f"CASE WHEN value > ref THEN {own} ELSE {theirs} END")

    columns = {
        "difference": sql("value - ref"),
        "ratio": sql("value / ref"),
        "larger": sql("GREATEST(value, ref)"),
        "smaller": sql("LEAST(value, ref)"),
        # The reference has no interval against itself.
        "below": sql("CASE WHEN place <> 1 THEN value - low END"),
        "above": sql("CASE WHEN place <> 1 THEN high - value END"),
        "ref_above": sql("ref_high - ref"),
        "own_term": sql("low * (2 * value - low)"),
        "ref_term": sql("ref_low * (2 * ref - ref_low)"),
        "stretch": chance.stretch(sql("LEAST(n, ref_n)")),
        "log_fall": sql("LN(x)", x=of_larger("value / low", "ref / ref_low")),
        "margin": of_larger("ref_high - ref", "high - value"),
    }
    return _step(rows, "gaps", chance.PURPOSE, columns)


def _bounds() -> Columns:
    low_root = "SQRT(POWER(ref * below, 2) + POWER(ref_above, 2) * own_term)"
    high_root = "SQRT(POWER(value * (ref - ref_low), 2) + POWER(above, 2) * ref_term)"
    return {
        "difference_low": sql("difference - SQRT(POWER(below, 2) + POWER(ref_above, 2))"),
        "difference_high": sql("difference + SQRT(POWER(above, 2) + POWER(ref - ref_low, 2))"),
        # At a rate of 0 the rest of the divisor is 0 too, and the bound must be 0.
        "ratio_low": quotient("own_term", sql(f"value * ref + {low_root} + 1e-19")),
        "ratio_high": sql(f"(value * ref + {high_root}) / ref_term"),
        "fall": chance.fall_of_counts(),
        "rise": sql("stretch * margin"),
    }


def _reason(own: Settings) -> Columns:
    whys = [
        (sql("obstacle IS NOT NULL OR place = 1"), col("obstacle")),
        (sql("reference_group IS NULL"), text("the reference group is absent")),
        (sql("difference IS NULL"), text("a denominator is 0")),
    ]
    if own.ratios:
        whys.append((sql("larger = 0"), text("both rates are 0")))
    return {"reason": case(whys)}


def _verdict(own: Settings) -> exp.Expr:
    """A fail must hold with the larger rate lowered by `fall`, and the smaller raised by `rise`."""
    fails, passes = [], []
    if own.ratios:
        limits = {"least_": own.ratios[0], "most": own.ratios[1]}
        beyond = "value - most * ref > SQRT(POWER(fall, 2) + POWER(most * rise, 2))"
        under = "least_ * ref - value > SQRT(POWER(least_ * fall, 2) + POWER(rise, 2))"
        fails += [sql(beyond, **limits), sql(under, **limits)]
        passes.append(sql("ratio_low >= least_ AND ratio_high <= most", **limits))
    if most := own.max_difference:
        fails.append(sql("ABS(difference) - x > SQRT(POWER(fall, 2) + POWER(rise, 2))", x=most))
        passes.append(sql("-difference_low <= x AND difference_high <= x", x=most))
    rulings: Branches = [
        (sql("reason IS NOT NULL"), text("undefined")),
        (sql("place = 1"), text("reference")),
        (sql("LEAST(n, ref_n) < x", x=own.min_group_size), text("inconclusive")),
        *((test, text("fail")) for test in fails),
        (joined("AND", passes), text("pass")),
    ]
    return case(rulings, text("inconclusive"))
