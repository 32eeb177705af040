"""Warns when a period with few labels becomes too old for any later run to scan it again."""

from __future__ import annotations

import datetime
from collections.abc import Iterator

from sqlglot import exp

from fairsql.errors import listing
from fairsql.plan import Question
from fairsql.spec.calendar import period_holding
from fairsql.sql.core.expressions import sql
from fairsql.sql.history.unsettled import settled_after
from fairsql.store import messages
from fairsql.store.warehouse import Sizes, Warehouse, as_date

# How many nearby periods show the usual share: enough to reach past a stretch without labels.
_NEIGHBOURS = 90
# A period lacks labels if its labelled share is under this fraction of the usual share, and the
# usual share would have given it at least this many labels.
_FAR_FEWER, _FEWEST_DUE = 0.5, 10


def settled(question: Question, sizes: Sizes, present: datetime.date) -> set[datetime.date]:
    """The stored periods that are too old for a routine run to scan again."""
    reached = [period for period in sizes if period and period <= present]
    age = max(settled_after(question), question.timeline.reach)
    oldest = period_holding(max(reached, default=present), question.period, age)
    return {period for period in reached if period < oldest}


def warnings(
    warehouse: Warehouse, question: Question, sizes: Sizes, leaving: list[datetime.date]
) -> Iterator[str]:
    if not (question.outcomes.label and leaving):
        return
    totals = exp.select("period", "SUM(n_missing_label)", "SUM(n)")
    totals = totals.from_(warehouse.table("groups")).group_by("period")
    found = warehouse.fetch(totals.where(sql("attribute = '(all)' AND period IS NOT NULL")))
    shares = {as_date(period): 1 - float(missing) / float(n) for period, missing, n in found}
    best = max(shares.values())

    def usual(period: datetime.date) -> float:
        """The upper quartile of the labelled shares of the nearest periods."""
        near = sorted(shares.keys() - {period}, key=lambda other: abs(other - period))
        ranked = sorted((shares[other] for other in near[:_NEIGHBOURS]), reverse=True)
        return (ranked[len(ranked) // 4] or ranked[0]) if ranked else 0

    def lacks_labels(period: datetime.date) -> bool:
        if shares[period] >= _FAR_FEWER * best:
            return best == 0
        due = usual(period)
        return shares[period] < _FAR_FEWER * due and due * sizes[period] >= _FEWEST_DUE

    if lacking := list(filter(lacks_labels, leaving)):
        last, flags = lacking[-1], messages.restating(question, lacking)
        against = (
            f"against {usual(last):.0%} in nearby periods" if best else "as has every stored period"
        )
        delay = question.timeline.label_delay
        longer = f"longer than {delay}" if delay else "to how long they take"
        yield (
            f"no later run will scan {listing(map(str, reversed(lacking)), 3)} again, and {last} "
            f"has labels for {shares[last]:.0%} of its rows, {against}. If labels come late, set "
            f"label_delay {longer}, and once they are in, run with {flags}"
        )
