"""What each column's first rows are like, from one aggregate statement."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import FairsqlError
from fairsql.run.locate import Located
from fairsql.sources.database import Database
from fairsql.sources.duck import Duck
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import col, ladder, native, number, sql, text, texts
from fairsql.sql.core.pipeline import named
from fairsql.sql.core.relation import Relation
from fairsql.sql.core.rendering import render
from fairsql.values import MISSING_WORDS, words_of

# A column's values are fetched only if it has no more than this many.
MOST_VALUES = 50
# A wide table is judged by fewer rows, so that it takes no longer than a narrow one.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 100_000, 5_000, 2_000_000
_COLUMNS_AT_ONCE = 200


@dataclass(frozen=True)
class Profile:
    name: str
    # The number of rows that have a value, and the number of distinct values.
    n_rows: int
    n_values: int
    # If the values are few: each in lower case, with its number of rows, and as it is written.
    counts: dict[str, int]
    spellings: dict[str, str]
    # The lowest and the highest, if nearly every value is a number.
    span: tuple[float, float] | None
    is_whole: bool
    is_time: bool

    @property
    def values(self) -> tuple[str, ...]:
        return tuple(sorted(self.counts))

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.name)


@dataclass(frozen=True)
class Sample:
    n_rows: int
    columns: list[Profile]
    most_rows: int

    @property
    def is_whole(self) -> bool:
        return self.n_rows < self.most_rows


class _ValueSummary(NamedTuple):
    """Of one value of a column, or of all its values if they are many, or of its missing ones."""

    word: str | None
    written: str | None
    n_rows: Any
    n_values: Any
    n_numbers: Any
    n_fractions: Any
    n_times: Any
    low: Any
    high: Any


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
    most_rows = min(max(_MOST_CELLS // len(names), _FEWEST_ROWS), _MOST_ROWS)
    found: dict[str, list[_ValueSummary]] = defaultdict(list)
    for start in range(0, len(names), _COLUMNS_AT_ONCE):
        batch = names[start : start + _COLUMNS_AT_ONCE]
        for place, *facts in database.fetch(
            _statement(database.dialect, located, batch, most_rows)
        ):
            found[batch[int(place)]].append(_ValueSummary(*facts))
    # Only DuckDB is asked to read times out of text.
    is_duck = isinstance(database, Duck)
    columns = [
        _profile(n, found[n], has_times=is_duck or located.kinds[n] != "text") for n in names
    ]
    return Sample(sum(int(each.n_rows) for each in found[names[0]]), columns, most_rows)


def _profile(name: str, facts: list[_ValueSummary], *, has_times: bool) -> Profile:
    given = [each for each in facts if each.n_values]
    n_rows, n_numbers = sum(int(x.n_rows) for x in given), sum(int(x.n_numbers) for x in given)
    ends = [float(end) for each in given for end in (each.low, each.high) if end is not None]
    return Profile(
        name,
        n_rows,
        sum(int(each.n_values) for each in given),
        counts={each.word: int(each.n_rows) for each in given if each.word},
        spellings={each.word: str(each.written).strip() for each in given if each.word},
        span=(min(ends), max(ends)) if n_numbers > 0.9 * n_rows else None,
        is_whole=not any(each.n_fractions for each in given),
        is_time=has_times and sum(int(each.n_times) for each in given) == n_rows > 0,
    )


def first_rows(located: Located, columns: Sequence[exp.Expr], most: int) -> exp.Subquery:
    rows = exp.select(*columns).from_(located.source.relation.copy())
    return named(rows.limit(number(most)))


def _roughly_plain(word: str) -> exp.Expr:
    """A number such as $1,200.50 or 1.200,50 in SQL's spelling, well enough to tell its size."""
    value = sql("REPLACE(x, '%', 'e-2')", x=word)
    for sign in "$€£ ":
        value = sql("REPLACE(x, sign_, '')", x=value, sign_=text(sign))
    return sql(
        "CASE WHEN x LIKE '%.%,%' THEN REPLACE(REPLACE(x, '.', ''), ',', '.')"
        " WHEN x LIKE '%,%.%' OR x LIKE '%,___' AND x NOT LIKE '0%' THEN REPLACE(x, ',', '')"
        " ELSE REPLACE(x, ',', '.') END",
        x=value,
    )


def _statement(dialect: Dialect, located: Located, names: list[str], most_rows: int) -> str:
    """Gives each cell a row of its own, since a COUNT(DISTINCT) for each column costs far more."""
    columns = [exp.column(name, quoted=True) for name in names]
    written = {f"written_{i}": native(dialect, dialect.text, x) for i, x in enumerate(columns)}
    head = first_rows(located, columns, most_rows)
    rows = Relation("texts", "The first rows, as text.", (), written, head)
    places = pipeline.constants("places", [{"place": i} for i in range(len(names))])
    cell = ladder(col("place"), range(1, len(names)), [*map(col, written)])
    rows = rows.extend(
        "cells", "A row for each cell.", {"written": cell}, join=places, merging="merge"
    )
    rows = rows.aggregate("spellings", "", ["place", "written"], {"n_rows": sql("COUNT(*)")})
    word = sql(
        "CASE WHEN NULLIF(x, '') NOT IN (missing) THEN x END",
        x=native(dialect, dialect.folded, "written"),
        missing=texts(filter(None, MISSING_WORDS)),
    )
    rows = rows.extend("words", "In lower case, or NULL if missing.", {"word": word})
    merged = {"n_rows": sql("SUM(n_rows)"), "written": sql("MIN(written)")}
    rows = rows.aggregate("distinct_words", "", ["place", "word"], merged)
    is_few = sql("COUNT(word) OVER (PARTITION BY place) <= most", most=MOST_VALUES)
    facts = {
        "plain": _roughly_plain("word"),
        "listed": sql("CASE WHEN x THEN word END", x=is_few),
        "is_given": sql("CASE WHEN word IS NULL THEN 0 ELSE 1 END"),
        "parsed": native(dialect, dialect.parsed, "plain"),
        "figure": sql("CASE WHEN ABS(parsed) < 1e50 THEN parsed END"),
    }
    rows = rows.layered([("figures", "The same, as numbers.")], facts)
    count = "SUM(CASE WHEN {} THEN n_rows ELSE 0 END)"
    totals = {
        "spelling": sql("MIN(CASE WHEN listed IS NOT NULL THEN written END)"),
        "n_rows": sql("SUM(n_rows)"),
        "n_values": sql("COUNT(word)"),
        "n_numbers": sql(count.format("figure IS NOT NULL")),
        "n_fractions": sql(count.format("figure <> FLOOR(figure)")),
        "n_times": sql(count.format("word LIKE '____-__-__%' AND word < '3'")),
        "low": sql("MIN(figure)"),
        "high": sql("MAX(figure)"),
    }
    rows = rows.aggregate("facts", "", ["place", "is_given", "listed"], totals)
    outputs = {name: col(name) for name in ("place", "listed", *totals)}
    outputs |= {name: native(dialect, dialect.shown, name) for name in ("listed", "spelling")}
    return render(pipeline.select(rows, dialect, outputs), dialect, "init")
