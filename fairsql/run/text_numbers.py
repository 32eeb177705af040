"""Reads numbers such as $1,200 and 85% from the text columns of any source that DuckDB reads."""

from __future__ import annotations

from collections.abc import Mapping

from sqlglot import exp

from fairsql.errors import DataError
from fairsql.plan import Question
from fairsql.run import remedies
from fairsql.sources import notations, numbers
from fairsql.sources.duck import AS_NUMBER_IN_SQL, Duck
from fairsql.sources.nodes import call, column, try_cast
from fairsql.sources.request import NumberStyle, ReadRequest
from fairsql.sql.core.relation import FromItem
from fairsql.sql.tally.source import row_filter
from fairsql.values import match_column


def readings(
    question: Question,
    database: Duck,
    relation: FromItem,
    columns: Mapping[str, str],
    needs: ReadRequest,
    style: NumberStyle,
) -> dict[str, exp.Expr]:
    """An expression in `x` for each column that a cast can't read, judged by the audited rows.

    `columns` gives the source's spelling of each of the spec's names.
    """
    if not columns:
        return {}
    names = list(dict.fromkeys(columns.values()))
    rows = exp.select(*(_text(column(name)).as_(name, quoted=True) for name in names))
    rows = rows.from_(relation.copy()).where(row_filter(question.rows, database.dialect))
    cells, connection = rows.subquery("cells"), database.connection
    with database.running():
        # Under a decimal comma, 45.000 is not what a cast would make of it.
        odd = (
            names
            if needs.decimal == ","
            else notations.not_plain(connection, notations.head_of(cells), names, needs)
        )
        evidence = notations.gather(connection, cells, odd, needs) if odd else {}
    found = {}
    for name, spelt in columns.items():
        if own := evidence.get(spelt):
            if own.mix:
                remedy = remedies.as_number(
                    question, remedies.Origin(database.dialect, names), name, own
                )
                raise DataError(
                    f'{question.source_columns[name]}: column "{name}" mixes {own.mix}. {remedy}'
                )
            is_sorted = "*" in needs.computed or match_column(spelt, needs.computed)
            if (own.sign or own.marks or own.unclear) and is_sorted:
                raise DataError(
                    f'column "{name}" is text, so your SQL would sort 900 above 1,000. '
                    f"{AS_NUMBER_IN_SQL}"
                )
            notation = notations.notation(name, own, style, needs, database.description)
            found[name] = try_cast(
                numbers.respelt_number(_text(exp.column("x")), notation), "DOUBLE"
            )
    return found


def _text(value: exp.Expr) -> exp.Expr:
    return call("TRIM", try_cast(value, "TEXT"))
