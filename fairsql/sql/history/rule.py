"""The rule for history: a stored period is kept if a new scan finds less of it.

A restatement (`--restate`) also accepts periods from which some rows were erased. It still keeps a
period that has aged out of the source, or whose loss looks like an outage.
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
from fairsql.sql.core.relation import Relation
from fairsql.sql.history import contents
from fairsql.sql.plan import Plan
from fairsql.sql.tally.measures import EMPTY_SOURCE
from fairsql.sql.tally.statistics.repeats import IS_REPEAT
from fairsql.values import TOTAL

# The values of `side`.
STORED, SCANNED = "stored", "scanned"
# The values of `kept_because`. The last is followed by what was lost, as in "lost labels".
AGED_OUT, TOO_LONG, LOST = "aged out", "aged out before it ended", "lost"
LOST_ROWS = f"{LOST} rows"
# A restatement accepts the loss of a tenth of a period's groups, labels or other values from rows
# that remain. A larger loss is treated as an outage.
_LEFT_BY_ERASURE = 0.9
# A group or a period with fewer rows than this can vanish through an erasure, with no outage.
_FEW_ROWS = 10

_STEPS = [
    ("compared", "What each period holds, as it is stored and as it was scanned."),
    (
        "changes",
        "What the scan lacks of each period, and what it adds.\n"
        "Its start is lost if it moves by 1/100 of its span, or that of 3 rows if less.\n"
        "A restatement may leave 0.9 of its values. Half a row allows for weights.",
    ),
    ("source_span", "The periods that the source still has, with over a tenth of the usual rows."),
    ("gaps", "The first and the last of the later periods that the source has mostly lost."),
    (
        "losses",
        "Why a period is kept, if it is. Under 0.9 of its rows left is ageing out.\n"
        f"Fewer than {_FEW_ROWS} rows may vanish by erasure.",
    ),
    (
        "judged",
        "A loss in any attribute keeps the whole period.\n"
        "The source has more if it gains over 2 rows plus 1%, or 1/100 of the period's span.",
    ),
]
_PERIOD = ["period_number"]
_IS_MOSTLY_GONE = "2 * rows_now < rows_before"


def with_new_rows(plan: Plan, both: Relation) -> Relation:
    """Adds `new_rows` to cells that have `side` and the columns of `contents`."""
    stored, scanned = (sql("side = x", x=text(side)) for side in (STORED, SCANNED))
    gain = sql("SUM(x)", x=case([(scanned, "n_rows"), (stored, sql("-n_rows"))]))
    columns, moved = {"cell_gain": over(gain, contents.cell_keys(plan))}, []
    # A sum of squares must move by 2%, which is 1% in the values, plus four times the share of the
    # cell's rows that came or went.
    has_moved = "ABS(now_ - before_) > before_ * (0.02 + 4e0 * ABS(cell_gain) / n_rows)"
    for name in contents.magnitudes(plan):
        for when, own in (("before", stored), ("now", scanned)):
            columns[f"{name}_{when}"] = over(total(name, own), contents.cell_keys(plan))
        moved.append(sql(has_moved, now_=f"{name}_now", before_=f"{name}_before"))
    news = case([(test, "n_rows") for test in moved], sql("GREATEST(cell_gain, 0)"))
    purpose = "The rows that each cell has gained."
    if moved:
        purpose += "\nA sum of squares is new if it moves by 0.02, plus 4 times their share."
    rows = both.extend("gains", purpose, columns)
    return rows.inlined(new_rows=case([(scanned, news)], 0), n_cells=1)


def by_group(plan: Plan, cells: Relation) -> Relation:
    """Merges each group's cells. `judged` decides the same of them, and has far less to sort."""
    keys = ["period", *_PERIOD, *plan.recount_keys, *contents.group_keys(plan), "side"]
    keys += [IS_REPEAT] if plan.question.checklist.unique else []
    sums = ["n_rows", "new_rows", "n_cells", *map(contents.column, contents.counts(plan))]
    cells = cells.with_measures("SUM", *sums).with_measures("MIN", "earliest_time")
    cells = cells.with_measures("MAX", "latest_time", "kept_because", "is_behind")
    return cells.grouped("group_totals", "Each group's cells, added up.", keys, {})


def judged(plan: Plan, both: Relation, may_erase: exp.Expr, *, reaches_present: bool) -> Relation:
    """Adds `rows_before` (stored), `rows_now` (scanned) and any `reason` to keep the period.

    The rows come from `with_new_rows`. `may_erase` is true in a restatement.
    """
    columns = _sides(plan) | _source_span(plan)
    columns["lost_values"] = _lost_values(plan, may_erase)
    columns |= _new_data(plan)
    columns["loss"] = _loss(may_erase, reaches_present=reaches_present)
    columns["reason"] = over(sql("MIN(loss)"), _PERIOD)
    return both.layered(_STEPS, columns)


def marks(plan: Plan) -> Columns:
    """The columns that say why a period was kept, and whether the source has newer data for it.

    Once set, `is_behind` stays 1 until the period is replaced.
    """
    is_behind = flag(sql("reason IS NOT NULL AND (has_more = 1 OR is_behind = 1)"))
    return {
        "kept_because": col("reason"),
        "is_behind": plan.integer(is_behind),
    }


def _sides(plan: Plan) -> Columns:
    once = all_of(sql("attribute = x", x=text(TOTAL)), model_axis.once(plan.question))
    series, columns = [*_PERIOD, *plan.recount_keys], Columns()
    stored, scanned = (sql("side = x", x=text(side)) for side in (STORED, SCANNED))
    # The source may lose the rows that repeated others, since that is how it is mended.
    is_first = sql("COALESCE(x, 0) = 0", x=IS_REPEAT) if plan.question.checklist.unique else None
    for when, own in (("before", joined("AND", [stored, is_first])), ("now", scanned)):
        columns[f"rows_{when}"] = over(total("n_rows", all_of(own, once)), _PERIOD)
        columns[f"first_{when}"] = over(sql("MIN(x)", x=case([(own, "earliest_time")])), _PERIOD)
        columns[f"last_{when}"] = over(sql("MAX(x)", x=case([(own, "latest_time")])), _PERIOD)
        for name in map(contents.column, contents.counts(plan)):
            columns[f"{name}_{when}"] = over(total(name, own), series)
        in_group = total(contents.column(contents.GROUPS), own)
        columns[f"group_{when}"] = over(in_group, [*series, *contents.group_keys(plan)])
    return columns


def _new_data(plan: Plan) -> Columns:
    """Sets `has_more` if the scan has new data that matters: over 1% of the rows, plus two."""
    group = [*_PERIOD, *plan.recount_keys, *contents.group_keys(plan)]
    has_more = sql(
        "rows_now > 2 + 1.01 * rows_before"
        " OR last_now - last_before > (last_before - COALESCE(first_before, last_before)) / 100"
        # These are corrections or late labels, unless values have gone or the attribute is new.
        " OR group_gain > 2 + 0.01 * group_before AND lost_values IS NULL AND known > 0",
        known=f"{contents.column(contents.GROUPS)}_before",
    )
    return {
        "group_gain": over(total("new_rows"), group),
        "has_more": over(sql("MAX(x)", x=flag(has_more)), _PERIOD),
    }


def _source_span(plan: Plan) -> Columns:
    # An erasure may remove a period's first rows. So its start counts as lost only if it moves by
    # over 1% of its time span, or by the span of three rows if that is less.
    start = "first_before + (last_before - first_before) / GREATEST(rows_before / 3e0, 100)"
    # A period that was stored in format 1 has no earliest time.
    start = f"COALESCE({start}, CASE WHEN rows_now < rows_before THEN x ELSE last_before END)"
    has_lost_start = sql(f"first_now > {start}", x=plan.native(plan.dialect.epoch, "period"))
    is_stored = "period IS NOT NULL AND rows_before > 0"
    is_present = f"period IS NOT NULL AND NOT {_IS_MOSTLY_GONE} AND 10 * rows_now > usual_rows"
    is_in_gap = sql(
        f"side = x AND period_number > first_present AND {_IS_MOSTLY_GONE}", x=text(STORED)
    )
    return {
        "has_lost_start": flag(has_lost_start),
        "usual_rows": sql(
            "a / b",
            a=plan.double(over(total(sql("n_cells * rows_before"), sql(is_stored)))),
            b=over(total("n_cells", sql(is_stored))),
        ),
        "first_stored": sql(f"MIN(CASE WHEN {is_stored} THEN period_number END) OVER ()"),
        "last_found": sql(
            "MAX(CASE WHEN period IS NOT NULL AND rows_now > 0 THEN period_number END) OVER ()"
        ),
        "first_present": sql(f"MIN(CASE WHEN {is_present} THEN period_number END) OVER ()"),
        "last_present": sql(f"MAX(CASE WHEN {is_present} THEN period_number END) OVER ()"),
        "first_in_gap": over(sql("MIN(x)", x=case([(is_in_gap, "period_number")]))),
        "last_in_gap": over(sql("MAX(x)", x=case([(is_in_gap, "period_number")]))),
    }


def _lost_values(plan: Plan, may_erase: exp.Expr) -> exp.Expr:
    branches = []
    for what in contents.counts(plan):
        # Erased rows take their values along. Half a row allows for counts that come from weights.
        is_less = sql(
            "now_ + 0.5 < share * (before_ - GREATEST(rows_before - rows_now, 0))",
            now_=f"{contents.column(what)}_now",
            before_=f"{contents.column(what)}_before",
            share=case([(may_erase, _LEFT_BY_ERASURE)], 1),
        )
        branches.append((is_less, text(f"{LOST} {what}")))
    return case(branches)


def _loss(may_erase: exp.Expr, *, reaches_present: bool) -> exp.Expr:
    # Rows without a time may have been given one since, and must not be counted twice.
    branches = [(sql("period IS NULL OR rows_before = 0"), exp.Null())]
    is_empty = [(sql("last_found IS NULL"), text(EMPTY_SOURCE))] if reaches_present else []
    # If times are whole dates, a period's earliest time does not move until its first day is all
    # gone. So losing a tenth of the rows also counts as ageing out, except in the oldest period.
    follows_aged = "period_number > first_stored AND rows_now < 0.9 * rows_before"
    has_aged = sql(
        "period_number <= COALESCE(first_present, period_number)"
        f" AND (has_lost_start = 1 OR {_IS_MOSTLY_GONE} OR {follows_aged})"
    )
    is_still_growing = sql("last_now > last_before AND period_number = last_found")
    # An erasure may empty one period. Losing the newest period, or several, suggests an outage.
    is_outage = sql(
        f"{_IS_MOSTLY_GONE} AND (period_number > last_present"
        " OR first_in_gap < last_in_gap AND rows_before >= few)",
        few=_FEW_ROWS,
    )
    # A whole group has gone, as when an inner join upstream loses a row of its dimension table.
    has_lost_group = sql(
        "group_now = 0 AND group_before BETWEEN few AND rows_before - rows_now AND rows_now > 0",
        few=_FEW_ROWS,
    )
    losses = [
        (has_aged, case([(is_still_growing, text(TOO_LONG))], text(AGED_OUT))),
        (has_lost_group, text(f"{LOST} {contents.GROUPS}")),
        (sql("rows_now < rows_before AND (NOT a OR b)", a=may_erase, b=is_outage), text(LOST_ROWS)),
    ]
    return case([*branches, *is_empty, *losses], "lost_values")
