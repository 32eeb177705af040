"""Names a column that can't play its part, where the engine's own error would name none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from sqlglot import exp

from fairsql.dialects import ColumnKind, Dialect
from fairsql.errors import DataError, as_flag
from fairsql.sources.database import Database
from fairsql.spec import Spec, resolve
from fairsql.sql.core.rendering import render
from fairsql.sql.plan import Plan
from fairsql.sql.tally.source import Source
from fairsql.sql.tally.source_row import SourceRow
from fairsql.values import slug


def refuse_unreadable(
    spec: Spec, dialect: Dialect, spellings: Mapping[str, str], kinds: Mapping[str, ColumnKind]
) -> None:
    numbers = resolve.number_columns(spec)
    unfit: dict[ColumnKind, list[str]] = {
        "list": numbers,
        "money": numbers,
        "json": [*spellings],
        "bits": [*resolve.class_columns(spec).values()],
    }
    for name, field in resolve.source_columns(spec).items():
        kind = kinds[spellings[name]]
        if name in unfit.get(kind, ()) and kind in dialect.conversions:
            column = exp.to_identifier(spellings[name], quoted=True).sql(dialect.sqlglot)
            new, rows = f"{slug(name)}_value", spec.table or "predictions"
            rows = f"({spec.query}) AS q" if spec.query else rows
            query = f"SELECT *, {dialect.conversions[kind].format(column)} AS {new} FROM {rows}"
            raise DataError(
                f'{field}: column "{name}" is of type {kind}, which can\'t be read as it is. '
                f"Use {new} in its place{', for the last item' * (kind == 'list')}, "
                f"and in place of any --table give {as_flag('query', query)}"
            )


@contextmanager
def naming_infinite_times(plan: Plan, database: Database, source: Source) -> Iterator[None]:
    """Looking for one costs a scan, so that is done only when a statement has failed."""
    time, template = plan.spec.time, plan.dialect.is_finite_time
    if not (time and template):
        yield
        return
    try:
        with database.attempt():
            yield
    except DataError as error:
        is_finite = plan.native(template, SourceRow(plan, source).column(time))
        probe = exp.select("1").from_(source.relation.copy()).where(exp.not_(is_finite)).limit(1)
        if "out of range" not in str(error) or not database.fetch(render(probe, plan.dialect)):
            raise
        own = plan.native(template, exp.column(source.spellings[time], quoted=True))
        where = as_flag("where", f"{own.sql(plan.dialect.sqlglot)} IS NOT FALSE")
        raise DataError(
            f'time: column "{time}" holds an infinite time. Leave it out with {where}'
        ) from error
