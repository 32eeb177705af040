"""A score's cell. Scores in one cell lie on the same side of every bin edge and threshold."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.spec.fields import LARGEST_NUMBER
from fairsql.sql.core.expressions import case, joined, ladder, native, node, number, sql

_MOST_STRAY_CUTS = 3
# Integers this small, and their products with a grid's size, are exact as doubles.
_LARGEST_TERM = 10**9


def is_finite(value: exp.Expr) -> exp.Expr:
    # NaN compares above every number on DuckDB, Postgres and Spark.
    return sql("x BETWEEN -most AND most", x=value, most=LARGEST_NUMBER)


def clamped(value: exp.Expr, last: int) -> exp.Expr:
    return sql("LEAST(GREATEST(x, 0), last_)", x=value, last_=last)


@dataclass(frozen=True)
class ScoreCells:
    """A cell's number is how many cuts are at or below it, and one more above the top edge."""

    thresholds: tuple[float, ...]
    # The bins' edges. If nothing needs bins, the ends of a given scale, or none.
    edges: tuple[float, ...] = ()
    # For AUC: more cuts near both ends of the scale.
    tails: tuple[float, ...] = ()

    @property
    def _cuts(self) -> list[float]:
        return sorted({*self._plain_cuts, *self.tails})

    @property
    def _plain_cuts(self) -> list[float]:
        return sorted({*self.edges[:-1], *self.thresholds})

    def without_tails(self, cell: exp.Expr) -> exp.Expr:
        """A number that is the same for the cells which only `tails` keeps apart."""
        starts = sorted({*map(self.first_at, self._plain_cuts), self.on_scale[1] + 1})
        runs = ((first, after - 1) for first, after in pairwise(starts) if after > first + 1)
        template = "x BETWEEN a AND b"
        return case(((sql(template, x=cell, a=a, b=b), a) for a, b in runs), cell)

    def bin_of(self, cell: exp.Expr, edges: Sequence[float]) -> exp.Expr:
        """A cell's bin among these edges, from 0 up. One off the scale is in the nearest."""
        starts = [self.first_at(edge) for edge in edges[1:-1]]
        if len(starts) > 1 and starts[-1] - starts[0] == len(starts) - 1:
            return clamped(sql("x - n", x=cell, n=starts[0] - 1), len(starts))
        return ladder(cell, starts, [number(i) for i in range(len(starts) + 1)])

    def first_at(self, cut: float) -> int:
        """The first cell whose scores reach this cut."""
        return self._cuts.index(cut) + 1 + any(cut > top for top in self.edges[-1:])

    @property
    def on_scale(self) -> tuple[int, int]:
        """The first and the last cell between the lowest edge and the highest."""
        return self.first_at(self.edges[0]), sum(cut <= self.edges[-1] for cut in self._cuts)

    def ends(self, cell: int) -> tuple[float, float]:
        """The cuts between which a cell on the scale lies."""
        cuts = [*self._cuts[: self.on_scale[1]], self.edges[-1]]
        return cuts[cell - 1], cuts[cell]

    def _added_tails(self) -> tuple[list[float], list[float]]:
        """The cuts that only `tails` adds, in the lower half of the scale and in the upper."""
        middle = (self.edges[0] + self.edges[-1]) / 2
        added = sorted(set(self.tails) - set(self._plain_cuts))
        return [cut for cut in added if cut < middle], [cut for cut in added if cut >= middle]

    def middle_cell(self, dialect: Dialect, score: exp.Expr) -> exp.Expr | None:
        """The cell of a score between the two tails, if arithmetic can find it."""
        if dialect.finds_cells_by != "rounding" or not self.edges:
            return None
        *edges, high = self.edges
        plain = [cut for cut in self._plain_cuts if cut <= high]
        if not (counted := _by_rounding(dialect, score, plain, edges, high)):
            return None
        if below := self._added_tails()[0]:
            counted = sql("a + b", a=counted, b=len(below))
        # Every row computes it, even one whose score is NaN or too large for an integer.
        return sql("TRY_CAST(x AS BIGINT)", x=counted)

    def of(self, dialect: Dialect, score: exp.Expr, middle: exp.Expr | None = None) -> exp.Expr:
        """`middle` is the column with any `middle_cell`, which would be slower inside this CASE."""
        cuts = self._cuts
        cells = [number(i) for i in range(len(cuts) + 2)]
        if not self.edges:
            if cuts and dialect.finds_cells_by == "rounding":
                # A sum of a few tests is faster than a CASE.
                cell = joined("+", _reached(dialect, dialect.integer, score, cuts))
            else:
                cell = ladder(score, cuts, cells[:-1])
            return case([(is_finite(score), cell)])
        high = self.edges[-1]
        inside, beyond = [c for c in cuts if c <= high], [c for c in cuts if c > high]
        top = number(high, as_double=True)
        on_scale = sql("x BETWEEN -most AND top", x=score, most=LARGEST_NUMBER, top=top)
        if middle:
            # Arithmetic serves between the two tails, and comparisons beyond them.
            lower_tail, upper_tail = self._added_tails()
            start, end = max([inside[0], *lower_tail]), min([high, *upper_tail])
            n_lower = inside.index(start)
            ends = {"start_": number(start, as_double=True), "end_": number(end, as_double=True)}
            lower = ladder(score, inside[:n_lower], cells[: n_lower + 1])
            higher = [cut for cut in inside if cut > end]
            upper = ladder(score, higher, cells[len(inside) - len(higher) : len(inside) + 1])
            branches = [
                (sql("x >= start_ AND x < end_", x=score, **ends), middle),
                (sql("x BETWEEN end_ AND top", x=score, top=top, **ends), upper),
                (on_scale, lower),
            ]
        elif dialect.finds_cells_by == "bucket":
            listed = exp.Array(expressions=[number(cut, as_double=True) for cut in inside])
            arguments = [node(score), exp.cast(listed, "ARRAY<DOUBLE>")]
            branches = [(on_scale, exp.Anonymous(this="WIDTH_BUCKET", expressions=arguments))]
        else:
            branches = [(on_scale, ladder(score, inside, cells[: len(inside) + 1]))]
        above = ladder(score, beyond, cells[len(inside) + 1 :])
        return case([*branches, (is_finite(score), above)])


def _reached(
    dialect: Dialect, cast: str, score: exp.Expr, cuts: Sequence[float | exp.Expr]
) -> list[exp.Expr]:
    """For each cut, 1 if the score reaches it and otherwise 0, in the type that `cast` gives."""
    values = (x if isinstance(x, exp.Expr) else number(x, as_double=True) for x in cuts)
    return [native(dialect, cast, sql("x >= cut", x=score, cut=cut)) for cut in values]


def _by_rounding(
    dialect: Dialect, score: exp.Expr, cuts: list[float], edges: list[float], high: float
) -> exp.Expr | None:
    """For evenly spaced cuts: find the nearest by arithmetic, then compare with that one alone.

    Rounding can't move the answer, since the arithmetic only has to come within half a step, and
    the cut that it names is rebuilt by one division of exact integers.
    """
    for even in (cuts, edges):
        grid = _grid([*dict.fromkeys([*even, high])])
        strays = sorted(set(cuts) - {*even, high})
        if not grid or len(strays) > _MOST_STRAY_CUTS or even[0] != cuts[0]:
            continue
        start, step, divisor = grid
        scaled = _over(sql("x * a - b" if start else "x * a", x=score, a=divisor, b=start), step)
        nearest = sql("FLOOR(x + 0.5)", x=scaled)
        steps_up = sql("x * a" if step > 1 else "x", x=nearest, a=step)
        cut = _over(sql("x + b" if start else "x", x=steps_up, b=start), divisor)
        return joined("+", [nearest, *_reached(dialect, dialect.double, score, [cut, *strays])])
    return None


def _over(dividend: exp.Expr, divisor: int) -> exp.Expr:
    return sql(f"x / {divisor:d}", x=dividend) if divisor > 1 else dividend


def _grid(points: Sequence[float]) -> tuple[int, int, int] | None:
    """Integers such that point i is exactly (start + i * step) / divisor, if there are any."""
    if len(points) < 3:
        return None
    first, last = Fraction(repr(points[0])), Fraction(repr(points[-1]))
    gap = (last - first) / (len(points) - 1)
    divisor = math.lcm(first.denominator, gap.denominator)
    start, step = int(first * divisor), int(gap * divisor)
    if max(divisor, abs(start), step) > _LARGEST_TERM:
        return None
    is_exact = all((start + i * step) / divisor == point for i, point in enumerate(points))
    return (start, step, divisor) if is_exact else None
