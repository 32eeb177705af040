"""Which rows `top` takes in each slice: the highest scores that fit, without splitting a tie.

To sort every score would take many times as long as a scan. So a first pass counts the scores in
narrow bands, and finds the band in which each top ends. The scan then keeps apart only the scores
in those bands, and the cut is found among its cells.
"""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from fairsql.spec.fields import LARGEST_NUMBER
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    col,
    descending,
    joined,
    number,
    over,
    sql,
    text,
    total,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan
from fairsql.sql.tally import each_model, periods
from fairsql.sql.tally.amount_sums import leading_bits
from fairsql.sql.tally.attribute_texts import attribute_texts
from fairsql.sql.tally.layout import FIRST_TOP_CELL
from fairsql.sql.tally.measures import HIGHEST_TIE
from fairsql.sql.tally.score_cells import is_finite
from fairsql.sql.tally.source import Source

# A band holds the scores that round to the same 12 bits, so its width is about 1/2,000 of its
# scores. With more bits, the bands would not fit in the processor's caches.
_BAND_BITS = 12
# The tally's `fault` for a slice in which the two passes did not read the same rows.
CHANGED = "top"
# What each pass counts, so that they can be compared: its scores, and those above the last band.
FIRST_PASS = ("first_pass_scores", "first_pass_above")


def _slices(plan: Plan) -> list[str]:
    question = plan.question
    # Rows without a time are left out of bounded time, so they must not fill the top.
    is_dated = question.period or question.timeline.is_bounded
    keys = [f"slice_{axis.key}" for axis in question.per_axes]
    keys += ["slice_time"] if is_dated else []
    return [*keys, each_model.NUMBER] if question.models.named else keys


def _stems(plan: Plan) -> dict[str, str]:
    """The scores to place, by their columns' prefix: the row's own, and the first model's."""
    return {"": "score"} | (
        {"first_": "score_1"} if plan.layout.paired_by == FIRST_TOP_CELL else {}
    )


def _in_first(plan: Plan, aggregate: str, value: exp.Expr) -> exp.Expr:
    """Over the first model's rows of the same slice."""
    own = sql(f"{aggregate}(CASE WHEN model = 1 THEN x END)", model=each_model.NUMBER, x=value)
    return over(own, _slices(plan)[:-1])


def _fits(plan: Plan, top: str, running: str) -> exp.Expr:
    """Whether the running total of rows fits within the top, allowing for rounding."""
    slack = 1 + (1e-9 if plan.question.sampling.weight else 1e-13)
    if top.endswith("%"):
        parts = {"percent_": float(top[:-1]), "slack": slack}
        return sql("x <= whole * percent_ / 100 * slack", x=running, **parts)
    template = "x <= most * slack" if plan.question.sampling.weight else "x <= most"
    return sql(template, x=running, most=int(top), slack=slack)


def _size(plan: Plan, size: Operand, has_score: exp.Expr) -> exp.Expr:
    is_usable = (
        sql("weight BETWEEN 0 AND most", most=LARGEST_NUMBER)
        if plan.question.sampling.weight
        else None
    )
    return plan.double(case([(joined("AND", [has_score, is_usable]), size)], 0))


def with_sides(plan: Plan, source: Source, rows: Relation) -> tuple[Relation, list[str]]:
    """Adds whether a score is above, in or below each top's last band. Also gives the new keys."""
    rows, columns = attribute_texts(plan, source, rows, "slice_")
    columns["slice_time"] = col("has_time")
    if plan.question.period:
        day = periods.day_of(plan, col("period"))
        columns["slice_time"] = sql("COALESCE(x, undated)", x=day, undated=periods.UNDATED)
    for stem, score in _stems(plan).items():
        columns[f"{stem}band"] = case([(is_finite(col(score)), leading_bits(score, _BAND_BITS))])
    purpose = f"Each row's slice, and its score rounded to {_BAND_BITS} bits (Veltkamp)."
    rows = rows.extend("banded_rows", purpose, columns, merging="fence")

    slices, ends = _slices(plan), _last_bands(plan, rows)
    side = "CASE WHEN band < x THEN -1 WHEN band = x THEN 0 WHEN band IS NOT NULL THEN 1 END"
    sides = Columns()
    for stem, score in _stems(plan).items():
        band = f"{stem}band"
        lasts = {i: col(f"{stem}last_band_{i}") for i in range(1, len(plan.layout.tops) + 1)}
        sides |= {f"{stem}side_{i}": sql(side, band=band, x=last) for i, last in lasts.items()}
        is_close = sql("band IN (xs)", band=band, xs=[*lasts.values()])
        sides[f"{stem}close_score"] = case([(is_close, score)])
    purpose = "Whether each score is above or below the band in which top ends, or else the score."
    rows = rows.extend("sided_rows", purpose, sides, merging="fence")
    same = [sql("a = b", a=key, b=f"end_{key}") for key in slices]
    on = joined("AND", same) if same else None
    added = [key for key in (*slices, *sides) if key != each_model.NUMBER]
    return rows.joined_to(ends, on, is_outer=bool(on)), added


def _last_bands(plan: Plan, rows: Relation) -> Relation:
    """A row for each slice. A top that takes every score has no last band."""
    slices = _slices(plan)
    size = plan.double(sql("COUNT(band)"))
    if plan.question.sampling.weight:
        size = total(_size(plan, "weight", sql("band IS NOT NULL")))
    purpose = "A first pass, for top: the rows in each band."
    sizes = {"band_size": size, "band_rows": sql("COUNT(band)")}
    bands = rows.aggregate("bands", purpose, [*slices, "band"], sizes)
    columns = {
        "running": over(total("band_size"), slices, [descending("band")]),
        "whole": over(total("band_size"), slices),
        "nth_band": over(sql("ROW_NUMBER()"), slices, [descending("band")]),
    }
    ends = {f"end_{key}": col(key) for key in slices}
    is_above = _fits(plan, plan.layout.tops[0], "running")
    for name, only in zip(FIRST_PASS, (None, is_above), strict=True):
        # On Postgres the sum is a NUMERIC, which is slow to carry through the second pass.
        ends[name] = plan.double(over(total("band_rows", only), slices))
    for i, top in enumerate(plan.layout.tops, start=1):
        beyond = sql("MAX(CASE WHEN NOT fits THEN band END)", fits=_fits(plan, top, "running"))
        ends[f"last_band_{i}"] = over(beyond, slices)
        if "first_" in _stems(plan):
            ends[f"first_last_band_{i}"] = _in_first(plan, "MAX", beyond.this)
    bands = bands.extend("running_bands", "The rows in it and above it.", columns)
    bands = bands.extend("band_ends", "The highest band that does not fit whole.", ends)
    firsts = bands.extend("last_bands", "Once for each slice.", {}, where=sql("nth_band = 1"))
    return firsts.only(ends)


def placed(plan: Plan, cells: Relation, keys: list[str], merges: Columns) -> Relation:
    """Regroups the cells by `keys` and `top_cell`, which numbers the smallest top taking them."""
    slices, has_score = _slices(plan), sql("side_1 IS NOT NULL")
    columns = {
        "cell_size": _size(
            plan, "weight" if plan.question.sampling.weight else "n_rows", has_score
        ),
        "height": case([(has_score, "score_min")]),
    }
    columns |= {
        "so_far": over(total("cell_size"), slices, [descending("height")]),
        "whole": over(total("cell_size"), slices),
        "running": over(sql("MAX(so_far)"), [*slices, "height"]),
    }
    takes = [
        sql("x = 1 OR x = 0 AND fits", x=f"side_{i}", fits=_fits(plan, top, "running"))
        for i, top in enumerate(plan.layout.tops, start=1)
    ]
    places = [
        *((test, number(i)) for i, test in enumerate(takes, 1)),
        (has_score, number(len(takes) + 1)),
    ]
    columns["top_cell"] = case(places)
    columns["highest"] = over(sql("MAX(height)"), [*slices, "top_cell"])
    counted = (over(total("n_rows", only), slices) for only in (has_score, sql("side_1 = 1")))
    columns |= dict(zip(("n_scores", "n_above"), counted, strict=True))
    differs = (
        "n_scores <> COALESCE(first_pass_scores, 0) OR n_above <> COALESCE(first_pass_above, 0)"
    )
    columns["fault"] = case([(sql(differs), text(CHANGED))], "fault")
    columns |= _in_first_model(plan)
    steps = [
        ("sized_cells", "Each cell's size and lowest score."),
        ("ranked_cells", "The rows up to it, from the highest score down."),
        (
            "tied_cells",
            "Equal scores are taken together. Both passes must have read the same rows.",
        ),
        ("top_cells", "The smallest top that takes it."),
        ("first_cuts", "The lowest score that each top takes in the first model."),
        ("first_top_cells", "The smallest top that takes the cell there."),
    ]
    merges = merges | {
        HIGHEST_TIE.name: total("cell_size", sql("height = highest AND top_cell > 1"))
    }
    purpose = "The cells, without the scores that were kept apart."
    keys = [*keys, *(f"{stem}top_cell" for stem in _stems(plan))]
    rows = cells.layered(steps, columns).aggregate("placed", purpose, keys, merges)
    return replace(rows, merging="scan")


def _in_first_model(plan: Plan) -> Columns:
    if "first_" not in _stems(plan):
        return {}
    columns, places = Columns(), []
    for i in range(1, len(plan.layout.tops) + 1):
        taken = sql("CASE WHEN top_cell <= i THEN height END", i=i)
        columns[f"first_cut_{i}"] = _in_first(plan, "MIN", taken)
        template = "x = 1 OR x = 0 AND first_close_score >= cut"
        places.append((sql(template, x=f"first_side_{i}", cut=f"first_cut_{i}"), number(i)))
    places.append((sql("first_side_1 IS NOT NULL"), number(len(places) + 1)))
    return columns | {FIRST_TOP_CELL: case(places)}
