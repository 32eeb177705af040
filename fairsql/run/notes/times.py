"""Notes on rows without a time."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.run.derive import Tally
from fairsql.run.diagnose import count_of_rows
from fairsql.spec import Spec
from fairsql.sql.core.expressions import sql


def notes(tally: Tally) -> Iterator[str]:
    if tally.spec.time:
        undated = sql("attribute = '(all)' AND latest_time IS NULL")
        if count := tally.summary({"n": sql("SUM(n_rows)")}, where=undated)[0]["n"]:
            unread = " If it has values, they can't be read here: make them ISO dates in a query."
            yield on_undated(tally.spec, count) + unread * (count == tally.n_rows)


def on_undated(spec: Spec, count: int) -> str:
    fate = "They are left out, since they can't be placed within the time bounds."
    if spec.period:
        fate = "They form a slice whose period is NULL, which no check judges."
    elif not (spec.since or spec.until):
        fate = "They are audited with the others."
    return f'time "{spec.time}" is missing in {count_of_rows(count)}. {fate}'
