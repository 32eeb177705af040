"""Intervals for a formula that is not a simple proportion, by a form of the delta method.

Each count of a label and prediction pair is moved in turn to the ends of its Poisson score
interval, and the changes in the formula are added in squares. Unlike a derivative, this gives a
count of 0 some uncertainty.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from sqlglot import exp

from fairsql.metrics import Interval, formula
from fairsql.metrics.formula import ABSENT, COUNTS, Cell
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    case,
    col,
    joined,
    one_of,
    over,
    sql,
    texts,
    total,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import arithmetic, distributions, intervals
from fairsql.sql.estimators.estimator import Estimator, IntervalMethod, Named


class DeltaMethod(Estimator):
    method = IntervalMethod.MARGINS

    @cached_property
    def cells(self) -> dict[Cell, str]:
        assert self.metric.tree is not None
        return arithmetic.cell_names(self.plan, formula.cells_of(self.metric.tree))

    @cached_property
    def names(self) -> list[str]:
        assert self.metric.tree is not None
        return formula.names(self.metric.tree)

    def _own_denominators(self) -> list[list[str]]:
        assert self.metric.tree is not None
        sets = formula.denominators(self.metric.tree)
        return [arithmetic.count_names(self.plan, cells) for cells in sets]

    def denominators(self) -> list[list[str]]:
        return self._own_denominators() + [d for part in self.parts for d in part.denominators()]

    def sums(self) -> Columns:
        names = [name for name in self.names if name in COUNTS] + list(self.cells.values())
        names += [name for names in self._own_denominators() for name in names]
        return arithmetic.counts(self.plan, dict.fromkeys(names))

    def of_group(self) -> Columns:
        return {self.name: arithmetic.compiled(self.metric)}

    def of_sums(self, named: Named) -> exp.Expr | None:
        # A formula that uses a metric of the scores has no variance for independent rows, which the
        # jackknife needs for its design effect.
        return None if self.parts else arithmetic.compiled(self.metric, named)

    def shift(self) -> Columns:
        new = arithmetic.compiled(self.metric, lambda name: col(f"{name}_new"))
        if self.metric.interval is not Interval.LOG_FORMULA:
            return {f"{self.name}_shift": sql("new_ - x", new_=new, x=self.name)}
        on_log = "CASE WHEN x > 0 AND new_ > 0 THEN LN(new_ / x) ELSE new_ - x END"
        shift = sql(on_log, new_=f"{self.name}_new", x=self.name)
        return {f"{self.name}_new": new, f"{self.name}_shift": shift}

    def margins(self) -> Columns:
        shift, keys, columns = f"{self.name}_shift", self.plan.group_keys, {}
        is_score = one_of("moved", texts(p.name for p in self.parts)) if self.parts else None
        for side, function in (("drop", "LEAST"), ("rise", "GREATEST")):
            part = sql(f"{function}(x, 0)", x=shift)
            of_counts = total(sql("POWER(x, 2)", x=part), is_score and sql("NOT x", x=is_score))
            columns[f"{self.name}_{side}s"] = over(of_counts, keys)
            if is_score:
                # Metrics of the scores may move together, so their shifts add in full.
                in_full = total(sql("ABS(x)", x=part), is_score)
                columns[f"{self.name}_score_{side}s"] = over(in_full, keys)
        return columns

    def interval_inputs(self) -> Columns:
        on_log = self.metric.interval is Interval.LOG_FORMULA
        moves = sql("(a + b) / (2 * z * z)", a=f"{self.name}_drops", b=f"{self.name}_rises")
        variance = sql("v * POWER(x, 2)" if on_log else "v", v=moves, x=self.name)
        evidence = {"margin_variance": variance}
        # A ratio of 0 can't drop, and its rise was not taken on the log scale.
        rise = "CASE WHEN x > 0 THEN x * (EXP(m) - 1) ELSE m END"
        for side, from_log in (("drop", "x * (1 - EXP(-m))"), ("rise", rise)):
            sums = {"a": f"{self.name}_{side}s", "b": f"{self.name}_score_{side}s"}
            margin = sql("SQRT(a) + b" if self.parts else "SQRT(a)", **sums)
            evidence[f"{side}_by"] = sql(from_log if on_log else "m", x=self.name, m=margin)
        return evidence


def with_margins(groups: Relation, formulas: Sequence[DeltaMethod]) -> Relation:
    """Adds the formulas' margins. A group's row is repeated for each count and direction moved.

    Every copy has the same margins, and `move` numbers the copies from 1.
    """
    cells = dict(sorted(pair for each in formulas for pair in each.cells.items()))
    parts = {part.name: part for each in formulas for part in each.parts}
    limits: Columns = {}
    for name, part in parts.items():
        own = {
            **vars(part.estimates()),
            "row_variance": distributions.variance("mean_square", "centre"),
        }
        limits |= intervals.prefixed(f"part_{name}_", own | intervals.bounds([part.method]))
    groups = groups.layered(
        [("score_limits", "Intervals of the scores' metrics in formulas.")], limits
    )

    moves = [(moved, sign) for moved in [*cells.values(), *parts] for sign in (-1, 1)]
    listed = pipeline.constants(
        "moves",
        [{"move": i, "moved": m, "way": sign} for i, (m, sign) in enumerate(moves, 1)],
    )
    moved = {f"{count}_new": _moved(formulas[0], cell, count) for cell, count in cells.items()}
    for name in parts:
        limit = sql(
            "CASE WHEN way < 0 THEN a ELSE b END",
            a=f"part_{name}_low",
            b=f"part_{name}_high",
        )
        moved[f"{name}_new"] = case([(one_of("moved", texts([name])), limit)], name)
    purpose = "For the delta method: each count in turn at the ends of its Poisson interval."
    rows = groups.extend("moved_counts", purpose, moved, join=listed)
    wider = {}
    for name in (n for each in formulas for n in each.names if n in COUNTS):
        if f"{name}_new" in moved:
            continue
        held = (count for cell, count in cells.items() if cell in COUNTS[name].cells)
        changes = (sql("a - b", a=f"{count}_new", b=count) for count in held)
        wider[f"{name}_new"] = joined("+", [name, *changes])
    rows = rows.extend("moved_totals", "The counts that hold several kinds of row.", wider)
    shifts = {name: value for each in formulas for name, value in each.shift().items()}
    steps = [
        ("shifts", "How far that moves each formula."),
        ("log_shifts", "The same, for ratios."),
    ]
    rows = rows.layered(steps, shifts)
    margins = {name: value for each in formulas for name, value in each.margins().items()}
    return rows.extend("margins", "The shifts in each direction, added in squares.", margins)


def _moved(estimator: DeltaMethod, cell: Cell, count: str) -> exp.Expr:
    template = "POWER(SQRT(c + z * z / 4) + way * z / 2, 2)"
    if unit := estimator.design.row_weight(count):
        template = "unit * POWER(SQRT(c / unit + z * z / 4) + way * z / 2, 2)"
    given = estimator.plan.question.inputs
    # A count of rows with a missing value is not moved if it is 0. Having none is a property of the
    # table, and not sampling error.
    is_gap = any(kind == ABSENT and role in given for role, kind in cell._asdict().items())
    applies = sql(
        "moved = name AND c > 0" if is_gap else "moved = name", name=texts([count]), c=count
    )
    return case([(applies, sql(template, c=count, unit=unit or 1))], count)
