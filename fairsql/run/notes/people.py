"""Notes on what `unit` could not do."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.errors import listing
from fairsql.run.derive import Tally
from fairsql.run.diagnose import count_of_rows
from fairsql.sql.core.expressions import sql
from fairsql.sql.derive.clusters import without_interval
from fairsql.sql.tally.buckets import NO_ID


def notes(tally: Tally) -> Iterator[str]:
    if not tally.spec.unit:
        return
    without_id = sql("attribute = '(all)' AND bucket = x", x=NO_ID)
    if count := tally.summary({"n": sql("SUM(n_rows)")}, where=without_id)[0]["n"]:
        yield (
            f'unit "{tally.spec.unit}" is missing in {count_of_rows(count)}. They are taken for '
            "one person, which widens the intervals."
        )
    if names := without_interval(tally.plan):
        yield (
            f"there is no interval for {listing(names)}, as none can allow for repeated people. "
            "Leave them out with select, or judge their bare values with decide_by: estimate."
        )
