"""A cell lies wholly on one side of each threshold or top, so its number gives its prediction."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import Operand, sql

WAYS = {
    "threshold": ("score_cell", "CASE WHEN x >= edge THEN 1 WHEN x < edge THEN 0 END"),
    "top": ("top_cell", "CASE WHEN x <= edge THEN 1 WHEN x > edge THEN 0 END"),
}


def prediction(way: str, edge: Operand, prefix: str = "") -> exp.Expr:
    """`edge` is the first score cell that is positive, or the last top cell."""
    cell, template = WAYS[way]
    return sql(template, x=prefix + cell, edge=edge)
