"""Notes on rows that lack a `unit` id, and on metrics that have no interval under `unit`."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.errors import listing
from fairsql.run.diagnose import count_of_rows
from fairsql.run.note import Note
from fairsql.run.results import Results
from fairsql.sql.core.expressions import sql
from fairsql.sql.operators.jackknife import without_interval
from fairsql.sql.tally.buckets import NO_ID


def notes(results: Results) -> Iterator[Note]:
    unit = results.question.sampling.unit
    if not unit:
        return
    without_id = sql("attribute = '(all)' AND bucket = x", x=NO_ID)
    if count := results.summary({"n": sql("SUM(n_rows)")}, where=without_id)[0]["n"]:
        yield Note(
            f'the id "{unit}" is missing in {count_of_rows(count)}. They are taken for '
            "one person, which widens the intervals."
        )
    if names := without_interval(results.plan):
        titles = (results.question.subjects.declared[name].title for name in names)
        yield Note(
            f"there is no interval for the {listing(titles)}, as none can allow for repeated "
            "people.",
            "Leave them out with select, or judge their bare values with decide_by: estimate.",
        )
