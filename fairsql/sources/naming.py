"""Gives columns names that DuckDB, which ignores case, can tell apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from fairsql.errors import DataError
from fairsql.sources.nodes import column, named
from fairsql.sources.request import ReadRequest, SourceTable


class Names(NamedTuple):
    columns: tuple[str, ...]
    renamed: dict[str, str]
    notes: tuple[str, ...]


def fold(name: str) -> str:
    return name.strip().casefold()


def name_columns(header: Sequence[str], needs: ReadRequest, place: object) -> Names:
    """Trims the names. Of those that differ only in case, the one in the spec keeps its name."""
    given = [cell.strip() or f"column{number}" for number, cell in enumerate(header, 1)]
    places: dict[str, list[int]] = {}
    for i, name in enumerate(given):
        places.setdefault(fold(name), []).append(i)
    names, taken, asked_for = list(given), set(places), {name.strip() for name in needs.names}
    renamed, notes = dict[str, str](), []
    for alike in places.values():
        exact = [i for i in alike if given[i] in asked_for]
        kept = (exact or alike)[0]
        is_clear = exact and len({given[i] for i in exact}) == len(exact)
        if len(alike) > 1 and needs.count_in([given[kept]]) and not is_clear:
            which = "the first" if kept == alike[0] else f"column {kept + 1}"
            notes.append(
                f'{place} has {len(alike)} columns named "{given[kept]}"; {which} is used.'
            )
        for i in (i for i in alike if i != kept):
            while fold(names[i]) in taken:
                names[i] += f"_{i + 1}"
            taken.add(fold(names[i]))
            if given[i] != given[kept]:
                renamed.setdefault(given[i], names[i])
    for name in renamed.keys() & set(needs.in_sql):
        raise DataError(
            f"{place} has columns that differ only in case, which SQL can't tell apart. In your "
            f'SQL, refer to "{name}" as "{renamed[name]}".'
        )
    return Names(tuple(names), renamed, tuple(notes))


def with_own_names(
    rows: exp.Table, own: Sequence[str], found: Sequence[str], needs: ReadRequest, place: object
) -> SourceTable:
    """Restores the source's `own` column names, where DuckDB has `found` them under others."""
    names = name_columns([*own, *found[len(own) :]], needs, place)
    columns = (named(column(old), new) for old, new in zip(found, names.columns, strict=True))
    return SourceTable(exp.select(*columns).from_(rows), names.notes, renamed=names.renamed)
