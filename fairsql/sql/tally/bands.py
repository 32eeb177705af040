"""For quantiles, the scan counts an amount's values in bands that are 0.1% wide.

Bands add up across periods, which ranks would not. They have rows of their own in the tally, so
that they don't multiply its other cells. Every other count and sum is 0 in those rows. Stored
tallies hold the bands, so their edges can't change.
"""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from fairsql.plan import Question
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, case, col, ladder, number, one_of, sql, text
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan
from fairsql.sql.tally.measures import Measure

# The tally's keys, which are NULL in its other rows.
BAND_OF, BAND = "band_of", "band"
WEIGHT = Measure(
    "band_weight", "The number of the band's rows, or their weight.", follows_scan=True
)
WEIGHT_SQUARES = Measure("band_weight_squares", "Their squared weights.", follows_scan=True)
SUM = Measure(
    "band_sum", "The weighted sum of their values.", factors=("band_value",), is_weighted=True
)
LOWEST = Measure("band_min", "Their lowest value.", "MIN", "band_value")
HIGHEST = Measure("band_max", "Their highest value.", "MAX", "band_value")
# The scan's key that is 0 for an ordinary cell, and otherwise numbers the amount that is in bands.
_COPY = "copy_number"
_PURPOSE = "A band is 1,000 times the value's logarithm, plus 200,000 so that it keeps the sign."


def kept_under(question: Question, name: str) -> str:
    """Quantiles of the same values share their bands, under the first of their names."""

    def values(amount: str) -> tuple[str, str]:
        own = question.amounts[amount]
        return own.sql or own.column or amount, own.among

    quantiles = (other for other, own in question.amounts.items() if own.quantile)
    return min(other for other in quantiles if values(other) == values(name))


def measures(question: Question) -> list[Measure]:
    return [WEIGHT, *([WEIGHT_SQUARES] if question.sampling.weight else []), SUM, LOWEST, HIGHEST]


def is_ordinary(plan: Plan) -> exp.Expr | None:
    """The condition that leaves the bands' rows out of a tally, if it has any."""
    return sql("x IS NULL", x=BAND) if plan.layout.banded else None


def _band(name: str) -> exp.Expr:
    template = (
        "CASE WHEN x > 0 THEN 200000 + FLOOR(1000 * LN(x))"
        " WHEN x < 0 THEN -200000 - FLOOR(1000 * LN(-x)) WHEN has_value = 1 THEN 0 END"
    )
    return sql(template, x=f"value_{name}", has_value=f"has_{name}")


def _kept_keys(plan: Plan, name: str) -> set[str]:
    """The keys that tell a band's slice and group, and whether its rows count in the quantile."""
    question = plan.question
    of_rows = {"all": [], "selected": ["prediction" if question.prediction else "score_cell"]}
    own = of_rows.get(question.amounts[name].among, ["label"])
    return {*plan.keys.values(), "period", "has_time", "fault", *own}


def _copies(plan: Plan) -> Relation:
    return pipeline.constants("copies", [{_COPY: i} for i in range(len(plan.layout.banded) + 1)])


def _by_amount(values: Sequence[exp.Expr]) -> exp.Expr:
    return case((sql("x = i", x=_COPY, i=i), value) for i, value in enumerate(values, start=1))


def before_scan(plan: Plan, rows: Relation, keys: list[str]) -> tuple[Relation, list[str]]:
    """The rows with their bands, and the keys to group them by.

    If there are keys that the bands would multiply, each row is repeated for each amount.
    """
    if not (names := plan.layout.banded):
        return rows, keys
    places = [plan.integer(_band(name)) for name in names]
    values = [col(f"value_{name}") for name in names]
    if len(names) == 1 and _kept_keys(plan, names[0]) >= set(keys):
        columns = {BAND: places[0], "band_value": values[0]}
        return rows.extend("banded_rows", _PURPOSE, columns, merging="fence"), [*keys, BAND]
    columns = {BAND: _by_amount(places), "band_value": _by_amount(values)}
    for key in keys:
        keeping = [i for i, name in enumerate(names, start=1) if key in _kept_keys(plan, name)]
        branches = [(sql("x = 0", x=_COPY), col(key))]
        if keeping:
            branches.append((one_of(_COPY, [*map(number, keeping)]), _coarsened(plan, key)))
        if len(keeping) < len(names) or key == "score_cell":
            columns[key] = case(branches)
    purpose = f"Each row once as it is, and once more for each amount's bands.\n{_PURPOSE}"
    rows = rows.extend("banded_rows", purpose, columns, join=_copies(plan), merging="fence")
    return rows, [*keys, _COPY, BAND]


def _coarsened(plan: Plan, key: str) -> exp.Expr:
    """Of a score's cell, a band needs only the side of each threshold on which it lies."""
    if key != "score_cell":
        return col(key)
    starts = [*map(plan.layout.cells.first_at, plan.question.thresholds)]
    sides = ladder(col(key), starts, [*map(number, [starts[0] - 1, *starts])])
    return case([(sql("score_cell IS NOT NULL"), sides)])


def after_scan(plan: Plan, cells: Relation) -> Relation:
    """Gives each cell only its own kind of measures. Rows that were not repeated are so here."""
    if not (names := plan.layout.banded):
        return cells
    weight = col("weight") if plan.question.sampling.weight else plan.double("n_rows")
    counts = {WEIGHT: weight, WEIGHT_SQUARES: col("weight_squares")}
    is_band, columns = sql("x > 0", x=_COPY), Columns()
    for measure in plan.layout.measures:
        is_own = is_band if measure in measures(plan.question) else sql("x = 0", x=_COPY)
        nothing = 0 if measure.merged_by == "SUM" else None
        columns[measure.name] = case([(is_own, counts.get(measure, measure.name))], nothing)
    titles = _by_amount([*map(text, names)])
    columns[BAND_OF] = plan.native(plan.dialect.collated, titles)
    columns[BAND] = case([(is_band, BAND)])
    rows = cells.extend(
        "band_cells",
        "A band has only the counts and sums of bands, and any other cell only the others.",
        columns,
        join=None if _COPY in cells.keys else _copies(plan),
        where=sql("copy_ = 0 OR x IS NOT NULL", copy_=_COPY, x=BAND),
    )
    return rows.only(name for name in rows.columns if name != _COPY).extend("all_cells", "", {})
