"""The text files of a glob, each with its layout, as one relation of text cells."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from sqlglot import exp

from fairsql.errors import DataError
from fairsql.sources.files.paths import PATH_COLUMN, folder_columns
from fairsql.sources.files.storage import FilePath
from fairsql.sources.naming import Names, fold
from fairsql.sources.nodes import call, column, named, reader
from fairsql.sources.request import ReadRequest


@dataclass(frozen=True)
class FilePart:
    """One file, which one of DuckDB's readers gives as text columns from `readable`."""

    original: FilePath
    readable: FilePath
    names: Names
    reader: str
    options: dict[str, exp.Expr | str | int]
    # None for JSON and Excel, whose numbers are spelt the same in every locale.
    delimiter: str | None = None
    derived: dict[str, exp.Expr] = field(default_factory=dict)

    @property
    def from_folders(self) -> dict[str, exp.Expr]:
        return folder_columns(self.original, self.names.columns)

    @property
    def columns(self) -> list[str]:
        return [*self.names.columns, *self.from_folders]


def require_alike(parts: Mapping[FilePath, Sequence[str]], needs: ReadRequest) -> None:
    """Refuse a needed column that only some parts have: the others would count as missing."""
    examples = {name: file for file, names in parts.items() for name in names}
    for name in (name for name in examples if needs.count_in([name])):
        for file, present in parts.items():
            if name.casefold() not in map(str.casefold, present):
                raise DataError(
                    f'{file} has no column "{name}", though {examples[name]} has. '
                    "Add the column, or narrow the glob to leave that file out."
                )


def cells_of(parts: Sequence[FilePart], tidied: Set[str] | None) -> exp.Subquery:
    """The rows that are not blank. `tidy` is applied to the `tidied` columns, or to all if None."""
    # A reader takes columns by position, so each layout has its own.
    layouts: dict[object, list[FilePart]] = {}
    for part in parts:
        layouts.setdefault((*part.options.items(), *part.columns), []).append(part)
    return _union([_cells(alike, tidied) for alike in layouts.values()]).subquery("cells")


def tidy(cell: exp.Expr) -> exp.Expr:
    """Without outer spaces, and with accents composed."""
    return call("NFC_NORMALIZE", call("NULLIF", call("TRIM", cell), ""))


def _tidy_if_need_be(cell: exp.Expr) -> exp.Expr:
    # Cheap tests spare most cells the slow TRIM.
    spaced = (cell.like(exp.Literal.string(pattern)) for pattern in (" %", "% "))
    suspect = exp.or_(*spaced, call("STRLEN", cell).neq(call("LENGTH", cell)))
    return exp.case().when(suspect, tidy(cell)).else_(call("NULLIF", cell, ""))


def _cells(alike: Sequence[FilePart], tidied: Set[str] | None) -> exp.Select:
    part, files = alike[0], [each.readable for each in alike]
    path = {"filename": PATH_COLUMN} if part.from_folders else {}
    rows: exp.Expr = reader(part.reader, files, **part.options, hive_partitioning=False, **path)
    if derived := part.derived | part.from_folders:
        every = exp.Star(except_=[column(name) for name in path.values()])
        added = (named(value, name) for name, value in derived.items())
        rows = exp.select(every, *added).from_(rows).subquery("files")
    outputs = _tidy_if_need_be(exp.Columns(this=exp.Star()))
    if tidied is not None:
        own = [name for name in part.columns if fold(name) in tidied]
        outputs = exp.Star(replace=[named(_tidy_if_need_be(column(n)), n) for n in own])
    in_file = exp.Star(except_=[column(name) for name in part.from_folders])
    whole_row = call("TRIM", call("CONCAT", exp.Columns(this=in_file, unpack=True)))
    filled = exp.or_(column(part.columns[0]).between("!", "~"), whole_row.neq(""))
    return exp.select(outputs).from_(rows).where(filled)


def _union(selects: Sequence[exp.Query]) -> exp.Query:
    """Their UNION ALL as a balanced tree, since a chain of hundreds would overflow the stack."""
    if len(selects) == 1:
        return selects[0]
    middle = len(selects) // 2
    left, right = _union(selects[:middle]), _union(selects[middle:])
    right = exp.Subquery(this=right) if isinstance(right, exp.Union) else right
    return exp.Union(this=left, expression=right, distinct=False, by_name=True)
