"""Notes for when the impact table is shown."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.errors import as_flag
from fairsql.run.derive import Tally
from fairsql.run.notes.groups import means_unknown
from fairsql.spec import resolve
from fairsql.sql.core.expressions import sql
from fairsql.sql.derive.outcomes import is_named


def notes(tally: Tally) -> Iterator[str]:
    spec, known = tally.spec, sql("x = 1", x=is_named(tally.plan))
    for name in resolve.attribute_names(spec):
        key = tally.plan.keys[name]
        values = (row[key] for row in tally.summary({}, key, where=known))
        if doubtful := [value for value in values if value is not None and means_unknown(value)]:
            yield (
                f'"{doubtful[0]}" is taken for a category of {name}, and so may be the comparator. '
                f"If it means not known, give {as_flag('unknown', *spec.unknown or (), *doubtful)}"
            )
