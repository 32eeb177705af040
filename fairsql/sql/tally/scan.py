"""The only steps that touch the user's rows: they end in one GROUP BY."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from fairsql.spec import resolve
from fairsql.sql.core.expressions import Columns, Operand, case, col, flag, joined, sql
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.plan import Plan
from fairsql.sql.tally import amounts, buckets, each_model, periods, top
from fairsql.sql.tally.measures import HIGHEST_TIE, Measure, merged
from fairsql.sql.tally.periods import Resume
from fairsql.sql.tally.score_cells import is_finite
from fairsql.sql.tally.source import Source
from fairsql.sql.tally.source_row import SourceRow


def scan(plan: Plan, source: Source, resume: Resume = None) -> Rows:
    """Count the rows by their raw values."""
    spec, row = plan.spec, SourceRow(plan, source)
    keys, figures, where = row.keys(), row.figures(), row.condition(resume)
    cells, values = row.faults()
    if spec.period:
        cells["period"] = periods.period_start(plan, periods.day_of_seconds(col("seconds")))
    elif spec.time:
        cells["has_time"] = flag(sql("seconds IS NOT NULL"))
    if resolve.has_score(spec):
        cells["score_cell"] = plan.layout.cells.of(plan.dialect, col("score"))
    cells |= each_model.keys(plan)
    if spec.unit:
        cells["bucket"] = plan.native(plan.dialect.integer, buckets.of_digest("digest"))
    present, parts = amounts.parts([*resolve.continuous_roles(spec), *spec.amounts])
    cells |= {f"has_{role}": present[f"has_{role}"] for role in resolve.continuous_roles(spec)}
    kept = [m for m in plan.layout.measures if m.name != "fault_value" or "fault" in cells]
    kept = [m for m in kept if m != HIGHEST_TIE]
    measures = {m.name: _aggregate(plan, m, values) for m in kept}
    scanned = Rows("scanned", "The one scan: the rows, counted by their raw values.")
    scanned = replace(scanned, keys=[*keys, *cells], merging="scan")
    if not figures and all(isinstance(key, exp.Column) for key in keys.values()):
        return replace(scanned, defined=keys | measures, source=source.relation, where=where)

    # Each fence costs a little, and there is no need to keep a bare column from being read twice.
    is_bare = list(figures) == ["score"] and spec.score in source.double_columns
    others = "top reads them twice." if plan.layout.tops else "Nothing else reads the source."
    purpose = f"The columns in use. {others}"
    rows = Rows("source_rows", purpose, (), keys | figures, source.relation, where=where)
    rows = replace(rows, merging="merge" if is_bare else "fence")
    rows = each_model.repeated(plan, rows).extend(
        "row_cells",
        "The cell that each row falls in. A score of NaN or infinity has none.",
        cells | values | present,
        # A row of weight 0 stands for nobody.
        where=sql("weight IS NULL OR weight <> 0") if spec.weight else None,
        merging="fence",
    )
    purpose = "Each amount as a short lead and a tail, whose sums keep a small variance."
    rows = rows.extend("row_parts", purpose, parts, merging="fence")
    if not plan.layout.tops:
        return replace(scanned, carried=scanned.keys, defined=measures, source=rows)
    rows, sides = top.with_sides(plan, source, rows)
    finer = [*scanned.keys, *sides]
    purpose = "The second pass: the rows, counted by their raw values."
    rows = replace(
        scanned, purpose=purpose, keys=finer, carried=finer, defined=measures, source=rows
    )
    return top.placed(plan, rows, list(scanned.keys), merged(kept, plan.dialect, is_steady=False))


def _aggregate(plan: Plan, measure: Measure, values: Columns) -> exp.Expr:
    """Adds what it reads of each row to `values`."""
    if measure.figure is None and not measure.factors:
        return sql("COUNT(*)")
    if measure.merged_by != "SUM":
        return sql(f"{measure.merged_by}(x)", x=measure.figure or "")

    def factor(name: str, value: exp.Expr) -> Operand:
        # Without weights, only a score that has no cell can spoil a sum, and those are dropped.
        if plan.dialect.traps_overflow or plan.spec.weight:
            value = sql("CASE WHEN ABS(x) BETWEEN 1e-50 AND 1e51 THEN x ELSE 0 END", x=value)
        if isinstance(value, exp.Column):
            return value
        name = next((known for known in values if values[known] == value), f"summed_{name}")
        values.setdefault(name, value)
        return name

    factors = [factor(name, col(name)) if name == "weight" else name for name in measure.factors]
    if measure.figure:
        factors = [factor(measure.figure, _term(plan, measure))] * measure.power
    if measure.is_weighted and plan.spec.weight:
        factors.append(factor("weight", col("weight")))
    summed = sql("SUM(x)", x=joined("*", factors))
    is_count = len(factors) == 1 and str(factors[0]).startswith("has_")
    return plan.double(summed) if is_count else summed


def _term(plan: Plan, measure: Measure) -> exp.Expr:
    if measure.term is None:
        return sql("x", x=measure.figure or "")
    if "origin" in measure.term:
        return sql(measure.term, origin=plan.layout.origin) if plan.layout.origin else col("score")
    # Outside its domain, a term such as a logarithm would be an error.
    domain = is_finite(col("score"))
    if "probability" in measure.term:
        low, high = resolve.score_range(plan.spec)
        domain = sql("score BETWEEN low AND high", low=low, high=high)
    return case([(domain, sql(measure.term, probability=plan.scaled("score")))], 0)
