"""Notes for when the impact table is shown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from fairsql.errors import as_flag, listing
from fairsql.plan import Question
from fairsql.plan.reasons import PASSED_OVER
from fairsql.run.local_database import Record
from fairsql.run.note import Note
from fairsql.run.notes.groups import means_unknown
from fairsql.run.results import Results
from fairsql.spec.parts import ratio_limits
from fairsql.sql.core.expressions import sql
from fairsql.sql.group_tests import is_named

FOUR_FIFTHS = 0.8


def ratio_limit(question: Question) -> float:
    return (ratio_limits(question.rules) or [FOUR_FIFTHS])[0]


def is_low(row: Record, limit: float) -> bool:
    return bool(row["impact_ratio"] is not None and row["impact_ratio"] < limit - 1e-12)


def passed_over(rows: Iterable[Record]) -> list[Record]:
    """The groups whose rate is above the comparator's, but which are too small to be comparator."""
    return [row for row in rows if (row["reason"] or "").startswith(PASSED_OVER)]


def notes(results: Results) -> Iterator[Note]:
    if higher := dict.fromkeys(row["group_name"] for row in passed_over(results.records("impact"))):
        yield Note(
            f"these groups have a higher rate, but are too small to be the comparator: "
            f"{listing(higher)}.",
            "To let a group of any size be the comparator, give --min-group-size 1",
        )
    membership, known = results.question.membership, sql("x = 1", x=is_named(results.plan))
    for name in membership.attributes:
        key = results.plan.keys[name]
        values = (row[key] for row in results.summary({}, key, where=known))
        if doubtful := [value for value in values if value is not None and means_unknown(value)]:
            names = listing(f'"{value}"' for value in doubtful)
            flags = as_flag("unknown", *membership.unknown, *doubtful)
            yield Note(
                f"these values are compared like any category of {name}, and so could be the "
                f"comparator: {names}.",
                f"If they mean not known, give {flags}",
            )
