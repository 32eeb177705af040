"""Notes for when the impact table is shown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from fairsql.errors import as_flag, listing
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.run.notes.groups import means_unknown
from fairsql.spec import Spec, resolve
from fairsql.spec.parts import ratio_limits
from fairsql.sql.core.expressions import sql
from fairsql.sql.derive.outcomes import is_named
from fairsql.sql.results.impact import PASSED_OVER

FOUR_FIFTHS = 0.8


def ratio_limit(spec: Spec) -> float:
    return (ratio_limits(spec) or [FOUR_FIFTHS])[0]


def is_low(row: Record, limit: float) -> bool:
    return bool(row["impact_ratio"] is not None and row["impact_ratio"] < limit - 1e-12)


def passed_over(rows: Iterable[Record]) -> list[Record]:
    """Those with a higher rate than the comparator's, for being too small to be it."""
    return [row for row in rows if (row["reason"] or "").startswith(PASSED_OVER)]


def notes(tally: Tally) -> Iterator[str]:
    if higher := dict.fromkeys(row["group_name"] for row in passed_over(tally.records("impact"))):
        yield (
            f"too small to be the comparator, though the rate is higher: {listing(higher)}. "
            "To let a group of any size be it, give --min-group-size 1"
        )
    spec, known = tally.spec, sql("x = 1", x=is_named(tally.plan))
    for name in resolve.attribute_names(spec):
        key = tally.plan.keys[name]
        values = (row[key] for row in tally.summary({}, key, where=known))
        if doubtful := [value for value in values if value is not None and means_unknown(value)]:
            names = listing(f'"{value}"' for value in doubtful)
            yield (
                f"compared like any category of {name}, and so a possible comparator: {names}. "
                f"If it means not known, give {as_flag('unknown', *spec.unknown or (), *doubtful)}"
            )
