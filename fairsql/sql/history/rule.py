"""The one rule for history: a scan does not replace a stored period of which it holds less.

A restatement takes erasures too. It still keeps what has aged out of the source, or is broken.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql import model_axis
from fairsql.sql.core.expressions import (
    Columns,
    all_of,
    case,
    col,
    flag,
    joined,
    over,
    sql,
    text,
    total,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.history import contents
from fairsql.sql.plan import Plan
from fairsql.values import TOTAL

# The values of `side`.
STORED, SCANNED = "stored", "scanned"
# The values of `kept_because`. The last is followed by what was lost, as in "lost labels".
AGED_OUT, TOO_LONG, LOST = "aged out", "aged out before it ended", "lost"
LOST_ROWS = f"{LOST} rows"
# An erasure may take a tenth of a period's groups or labels and leave the rows. More is an outage.
_LEFT_BY_ERASURE = 0.9

_STEPS = [
    ("compared", "What each period holds, as it is stored and as it was scanned."),
    ("period_starts", "Whether the source has lost a period's first rows."),
    ("source_span", "The periods that the source still has, apart from a few stray rows."),
    ("losses", "What a period would lose if it were replaced."),
    ("judged", "A loss in any attribute keeps the whole period."),
]


def judged(plan: Plan, both: Rows, may_erase: exp.Expr) -> Rows:
    """The rows of both sides, with `rows_before`, `rows_now` and any `reason` to keep the period.

    The rows have `side` and the columns of `contents`. `may_erase` is true in a restatement.
    """
    once = all_of(sql("attribute = x", x=text(TOTAL)), model_axis.once(plan.spec))
    period, counts, columns = ["period_number"], list(contents.counts(plan)), Columns()
    for when, side in (("before", STORED), ("now", SCANNED)):
        own = sql("side = x", x=text(side))
        columns[f"rows_{when}"] = over(total("n_rows", all_of(own, once)), period)
        columns[f"first_{when}"] = over(sql("MIN(x)", x=case([(own, "earliest_time")])), period)
        columns[f"last_{when}"] = over(sql("MAX(x)", x=case([(own, "latest_time")])), period)
        for name in map(contents.column, counts):
            keys = [*period, *contents.series_keys(plan)]
            columns[f"{name}_{when}"] = over(total(name, own), keys)
    columns |= _source_span(plan)
    columns["loss"] = _loss(counts, may_erase)
    columns["reason"] = over(sql("MIN(loss)"), period)
    columns["gains"] = over(sql("MAX(x)", x=flag(_has_more(counts))), period)
    return both.layered(_STEPS, columns)


def marks(plan: Plan) -> Columns:
    """What a tally records of a period that was `judged`."""
    is_behind = flag(sql("reason <> x AND gains = 1", x=text(AGED_OUT)))
    return {
        "kept_because": col("reason"),
        "is_behind": plan.native(plan.dialect.integer, is_behind),
    }


def _has_more(counts: list[str]) -> exp.Expr:
    names = ["rows", *(contents.column(what) for what in counts if what == contents.LABELS)]
    more = (sql("a > b", a=f"{name}_now", b=f"{name}_before") for name in ["last", *names])
    return joined("OR", more)


def _source_span(plan: Plan) -> Columns:
    # A period that was stored in format 1 has no earliest time.
    start = sql(
        "COALESCE(first_before, CASE WHEN rows_now < rows_before THEN x ELSE last_before END)",
        x=plan.native(plan.dialect.epoch, "period"),
    )
    is_present = "period IS NOT NULL AND 2 * rows_now >= rows_before AND 10 * rows_now >= largest"
    return {
        "has_lost_start": sql("CASE WHEN first_now > x THEN 1 ELSE 0 END", x=start),
        "largest": sql("MAX(CASE WHEN period IS NOT NULL THEN rows_before END) OVER ()"),
        "first_stored": sql(
            "MIN(CASE WHEN period IS NOT NULL AND rows_before > 0 THEN period_number END) OVER ()"
        ),
        "first_present": sql(f"MIN(CASE WHEN {is_present} THEN period_number END) OVER ()"),
        "last_present": sql(f"MAX(CASE WHEN {is_present} THEN period_number END) OVER ()"),
    }


def _loss(counts: list[str], may_erase: exp.Expr) -> exp.Expr:
    is_oldest = sql("period_number <= COALESCE(first_present, period_number)")
    is_mostly_gone = sql("2 * rows_now < rows_before")
    # Where times are dates, the first one stays until the whole day is gone.
    follows_aged = sql("period_number > first_stored AND rows_now < 0.9 * rows_before")
    has_aged = sql("has_lost_start = 1 OR a OR b", a=is_mostly_gone, b=follows_aged)
    is_past_the_source = sql("period_number > last_present AND x", x=is_mostly_gone)
    branches: list[tuple[exp.Expr, exp.Expr]] = [
        # Rows without a time may have been given one since, and must not be counted twice.
        (sql("period IS NULL OR rows_before = 0"), exp.Null()),
        (
            sql("a AND b", a=is_oldest, b=has_aged),
            case([(sql("last_now > last_before"), text(TOO_LONG))], text(AGED_OUT)),
        ),
        (
            sql("rows_now < rows_before AND (NOT a OR b)", a=may_erase, b=is_past_the_source),
            text(LOST_ROWS),
        ),
    ]
    for what in counts:
        before, now = (col(f"{contents.column(what)}_{when}") for when in ("before", "now"))
        # Erased rows take their values along. Half a row allows for counts that come from weights.
        is_less = sql(
            "now_ + 0.5 < share * (before_ - GREATEST(rows_before - rows_now, 0))",
            now_=now,
            before_=before,
            share=case([(may_erase, _LEFT_BY_ERASURE)], 1),
        )
        branches.append((is_less, text(f"{LOST} {what}")))
    return case(branches)
