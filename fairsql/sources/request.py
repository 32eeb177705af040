"""What is asked of a source that is one table in itself, and what it gives back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property

from sqlglot import exp

from fairsql.values import MISSING_WORDS, loose_name


@dataclass(frozen=True)
class ReadRequest:
    """The columns that an audit uses, as the user spelt them, and how to read a file."""

    columns: tuple[str, ...]
    numbers: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    # Names in the author's own SQL. Some may not be columns.
    in_sql: tuple[str, ...] = ()
    # Those of them that the SQL computes with or sorts, and those that it treats as text.
    computed: tuple[str, ...] = ()
    as_text: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    # The columns that must be trimmed as they are read, or None for all. Any other may be left
    # raw, with an expression in `SourceTable.readings` that is applied later.
    tidied: tuple[str, ...] | None = None
    missing: tuple[str, ...] = MISSING_WORDS
    # The numeric codes for missing.
    codes: tuple[float, ...] = ()
    # The values that the spec compares with the source's text.
    values: tuple[str, ...] = ()
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    zone: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.columns + self.numbers + self.outcomes + self.in_sql))

    def count_in(self, names: Iterable[str]) -> int:
        """How many of the needed columns are among these."""
        return len(self._loose_names.intersection(map(loose_name, names)))

    @cached_property
    def _loose_names(self) -> set[str]:
        return {loose_name(name) for name in self.names if name.strip()}


@dataclass(frozen=True)
class NumberStyle:
    """What a source as a whole shows of how it writes numbers."""

    # None stands for any source other than a CSV file.
    delimiters: Set[str | None] = frozenset([None])
    marks: Set[str] = frozenset()


@dataclass(frozen=True)
class SourceTable:
    """A SELECT of every column. It is not `standalone` when it reads a temporary copy."""

    select: exp.Select
    notes: tuple[str, ...] = ()
    standalone: bool = True
    # The new names of columns that differed from another's only in case.
    renamed: Mapping[str, str] = field(default_factory=dict)
    # For each column left raw, an expression in `x`: its tidy text, or for a number its DOUBLE.
    readings: Mapping[str, exp.Expr] = field(default_factory=dict)
    # The columns whose numbers the SELECT has respelt.
    respelt: Set[str] = frozenset()
    number_style: NumberStyle = field(default_factory=NumberStyle)
    n_bytes: int = 0
    # Whether its files count each column's NULLs, as Parquet's do.
    counts_nulls: bool = False
    # What a query may call it, besides `predictions`.
    name: str = "predictions"
