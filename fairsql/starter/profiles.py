"""What each column's first rows are like, from one aggregate statement."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import FairsqlError
from fairsql.run.locate import Located
from fairsql.sources.database import Database
from fairsql.sources.duck import Duck
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, col, native, number, sql, texts
from fairsql.sql.core.pipeline import named
from fairsql.sql.core.relation import Relation
from fairsql.sql.core.rendering import render
from fairsql.values import MISSING_WORDS

_SAMPLE_ROWS = 100_000
# Postgres allows 1,664 outputs in a SELECT.
_COLUMNS_AT_ONCE = 150


@dataclass(frozen=True)
class Profile:
    name: str
    # The number of rows that have a value, and the number of distinct values.
    n_rows: int
    n_values: int
    # The values themselves, in lower case, if there are at most two.
    values: tuple[str, ...]
    # The lowest and the highest, if nearly every value is a number.
    span: tuple[float, float] | None
    is_time: bool
    # How each of `values` is written in the data, where that could be found.
    spellings: dict[str, str]

    @property
    def words(self) -> list[str]:
        """The words of its name, in lower case."""
        return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).lower())


@dataclass(frozen=True)
class Sample:
    n_rows: int
    columns: list[Profile]

    @property
    def is_whole(self) -> bool:
        return self.n_rows < _SAMPLE_ROWS


def sample(database: Database, located: Located) -> Sample:
    try:
        with database.attempt():
            return _sample(database, located, list(located.kinds))
    except FairsqlError:
        # Not every engine can write an array or a struct as text.
        plain = [name for name, kind in located.kinds.items() if kind not in ("other", "list")]
        if len(plain) in (0, len(located.kinds)):
            raise
        return _sample(database, located, plain)


def _sample(database: Database, located: Located, names: list[str]) -> Sample:
    n_rows, profiles = 0, []
    for start in range(0, len(names), _COLUMNS_AT_ONCE):
        batch = names[start : start + _COLUMNS_AT_ONCE]
        [(n_rows, *facts)] = database.fetch(_statement(database.dialect, located, batch))
        width = len(facts) // len(batch)
        for i, name in enumerate(batch):
            own = facts[i * width : (i + 1) * width]
            n, distinct, first, last, numbers, low, high, times, *written = own
            # Only DuckDB is asked to read times out of text.
            readable = isinstance(database, Duck) or located.kinds[name] != "text"
            profiles.append(
                Profile(
                    name,
                    int(n),
                    int(distinct),
                    values=tuple(dict.fromkeys(v for v in (first, last) if v is not None)),
                    span=(float(low), float(high)) if numbers > 0.9 * n else None,
                    is_time=readable and times == n > 0,
                    spellings={v.strip().lower(): v.strip() for v in written if v is not None},
                )
            )
    return Sample(int(n_rows), profiles)


def first_rows(located: Located, columns: Sequence[exp.Expr]) -> exp.Subquery:
    rows = exp.select(*columns).from_(located.source.relation.copy())
    return named(rows.limit(number(_SAMPLE_ROWS)))


def _statement(dialect: Dialect, located: Located, names: list[str]) -> str:
    columns = [exp.column(name, quoted=True) for name in names]
    words: Columns = {}
    figures: Columns = {}
    facts = [sql("COUNT(*)")]
    for i, column in enumerate(columns):
        word, figure = col(f"word_{i}"), col(f"figure_{i}")
        words[f"written_{i}"] = native(dialect, dialect.text, column)
        folded = native(dialect, dialect.folded, words[f"written_{i}"])
        written = sql("CASE WHEN x IS NOT NULL THEN y END", x=word, y=f"written_{i}")
        words[word.name] = sql(
            "CASE WHEN NULLIF(x, '') NOT IN (missing) THEN x END",
            x=folded,
            missing=texts(filter(None, MISSING_WORDS)),
        )
        plain = sql("REPLACE(REPLACE(x, ',', '.'), '%', 'e-2')", x=word)
        figures[figure.name] = native(dialect, dialect.parsed, plain)
        few = "CASE WHEN COUNT(DISTINCT x) <= 2 THEN {}(x) END"
        finite = sql("CASE WHEN ABS(x) < 1e50 THEN x END", x=figure)
        facts += [
            sql("COUNT(x)", x=word),
            sql("COUNT(DISTINCT x)", x=word),
            *(native(dialect, dialect.shown, sql(few.format(e), x=word)) for e in ("MIN", "MAX")),
            *(sql(f"{function}(x)", x=finite) for function in ("COUNT", "MIN", "MAX")),
            sql("COUNT(CASE WHEN x LIKE '____-__-__%' AND x < '3' THEN 1 END)", x=word),
            *(
                native(dialect, dialect.shown, sql(few.format(e), x=written))
                for e in ("MIN", "MAX")
            ),
        ]
    rows = Relation("words", "The first rows, as text.", (), words, first_rows(located, columns))
    rows = rows.extend("figures", "The same, as numbers.", figures)
    outputs = {f"fact_{i}": fact for i, fact in enumerate(facts)}
    return render(pipeline.select(rows, dialect, outputs), dialect, "init")
