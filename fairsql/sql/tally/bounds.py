"""Size limits in SQL. An oversized tally shrinks to one row, so it can't leak the source's rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from fairsql import limits
from fairsql.sql.core.expressions import case, over, running, sql, text
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan
from fairsql.sql.tally.roll_up import as_text, roll_up, tally_select
from fairsql.sql.tally.scan import scan
from fairsql.sql.tally.source import Source

# By what is counted: the columns whose distinct values are counted, and how many there may be.
Sizes = Mapping[str, tuple[Sequence[str], int]]


def cell_sizes(plan: Plan) -> Sizes:
    question = plan.question
    most = {plan.keys[name]: limits.MAX_SLICE_VALUES for name in (*question.per, *question.control)}
    membership = question.membership
    most |= {plan.keys[name]: membership.max_groups for name in membership.ordinary_attributes}
    most |= dict.fromkeys(question.class_roles, limits.MAX_OUTCOME_VALUES)
    slices = {"slices": (plan.tally_slices, limits.MAX_SLICES)} if plan.tally_slices else {}
    return {**{name: ([name], limit) for name, limit in most.items()}, **slices}


def tally_sizes(plan: Plan) -> Sizes:
    return {"groups": (["group_key"], plan.question.membership.max_groups + 1)}


def limited_cells(plan: Plan, source: Source) -> Relation:
    scanned = replace(scan(plan, source), limit=limits.MAX_SCAN_CELLS + 1)
    return as_text(plan, source, scanned)


def bounded_tally(plan: Plan, cells: Relation) -> exp.Select:
    """The tally with a last column, `oversized`, that names what is past its limit."""
    cells = _enforce_limits(plan, cells, "scan", cell_sizes(plan), limits.MAX_SCAN_CELLS)
    rows = roll_up(plan, cells)
    rows = _enforce_limits(plan, rows, "tally", tally_sizes(plan), limits.MAX_TALLY_ROWS)
    oversized = plan.native(plan.dialect.shown, sql("COALESCE(oversized_scan, oversized_tally)"))
    return tally_select(plan, rows, {"oversized": oversized})


def _enforce_limits(
    plan: Plan, rows: Relation, what: str, sizes: Sizes, most_rows: int
) -> Relation:
    oversized, kept = f"oversized_{what}", rows.columns
    window = running if plan.dialect.frames_ranks else over
    ranks = {f"nth_{name}": window(sql("DENSE_RANK()"), (), by) for name, (by, _) in sizes.items()}
    order = next((keys for keys, _ in sizes.values()), ["n_rows"])
    ranks[f"nth_{what}_row"] = window(sql("ROW_NUMBER()"), (), order)
    rows = rows.extend(f"ranked_{what}", "Distinct values, counted to enforce limits.", ranks)
    most = {name: limit for name, (_, limit) in sizes.items()} | {f"{what}_row": most_rows}
    tests = [
        (sql("MAX(x) OVER () > n", x=f"nth_{name}", n=n), text(name)) for name, n in most.items()
    ]
    rows = rows.extend(f"sized_{what}", "Which limit is passed, if any.", {oversized: case(tests)})
    within = sql("x IS NULL OR nth = 1", x=oversized, nth=f"nth_{what}_row")
    purpose = "Past a limit, one row goes on."
    return Relation(f"bounded_{what}", purpose, [*kept, oversized], source=rows, where=within)
