"""Tell files' format, and refuse those that would be misread, with a way to read them."""

from __future__ import annotations

import enum
import re

from fairsql.errors import DataError, listing
from fairsql.sources.files.paths import JSON_LINES, suffix_of
from fairsql.sources.files.storage import FilePath
from fairsql.sources.files.text_file import inspect_text

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_READ_BY_PANDAS = {".dta": "stata", ".sas7bdat": "sas", ".xpt": "sas", ".sav": "spss"}
_READ_BY_PANDAS |= {".pkl": "pickle", ".pickle": "pickle", ".orc": "orc"}
DELTA_MARK, ICEBERG_MARK = "_delta_log", "metadata/*.metadata.json*"
_FROM_PYTHON = "Export it to Parquet elsewhere, or audit its live rows from Python: fairsql.audit"
# For each table format: what marks its folder, and the way to the live rows of {0}.
_TABLE_FORMATS = {
    "Delta": (DELTA_MARK, "For its live rows, give its own folder: {0}"),
    "Iceberg": (ICEBERG_MARK, "For its live rows, give its metadata file or its own folder: {0}"),
    "Hudi": (".hoodie", _FROM_PYTHON + "(spark.read.format('hudi').load({0!r}), ...)"),
    "Paimon": (
        "snapshot/snapshot-*",
        _FROM_PYTHON + "(spark.read.format('paimon').load({0!r}), ...)",
    ),
}
_OF_DUCKLAKE = _FROM_PYTHON + "(attached_connection.table(NAME), ...)"


class Format(enum.Enum):
    CSV = "CSV"
    JSON = "JSON"
    EXCEL = "Excel"
    PARQUET = "Parquet"
    FEATHER = "Feather"


def common_format(files: list[FilePath], pattern: str) -> Format:
    _refuse_table_formats(files)
    examples = {_format(file): file for file in files}
    if len(examples) > 1:
        found = listing(f"{kind.value} ({file})" for kind, file in examples.items())
        raise DataError(
            f"{pattern} holds files of several formats: {found}. "
            "Give a glob that matches one, such as 'folder/*.csv'."
        )
    return next(iter(examples))


def _refuse_table_formats(files: list[FilePath]) -> None:
    """Each mark is asked for by name, since a folder above may hold millions of other files."""
    parts = [file.resolve() for file in files if suffix_of(file) in (".parquet", ".orc")]
    for part in (part for part in parts if part.name.startswith("ducklake-")):
        raise _in_table(part.parent, "DuckLake", _OF_DUCKLAKE)
    for folder in sorted({above for part in parts for above in part.parents}):
        for name, (mark, remedy) in _TABLE_FORMATS.items():
            if any(folder.glob(mark)):
                raise _in_table(folder, name, remedy)


def _in_table(folder: FilePath, name: str, remedy: str) -> DataError:
    return DataError(
        f"{folder} is a table in {name} format, whose files include deleted rows. "
        + remedy.format(str(folder))
    )


def _format(file: FilePath) -> Format:
    with file.open("rb") as stream:
        magic, suffix = stream.read(6), suffix_of(file)
    if magic.startswith(b"PAR1") or suffix in (".parquet", ".pq"):
        return Format.PARQUET
    if magic.startswith((b"ARROW1", b"FEA1")):
        return Format.FEATHER
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) and suffix in _WORKBOOKS:
        return Format.EXCEL
    if kind := _READ_BY_PANDAS.get(suffix):
        code = f"import pandas; pandas.read_{kind}({str(file)!r}).to_csv('rows.csv', index=False)"
        raise DataError(
            f"fairsql does not read {suffix} files. Save the file as CSV in Python: {code}"
        )
    if suffix in (".rda", ".rdata", ".rds"):
        raise DataError(
            f"{file} is an R data file. Load it in R, and save it with write.csv(rows, 'rows.csv')."
        )
    if suffix in (*JSON_LINES, ".json"):
        return Format.JSON
    is_text = suffix not in (".csv", ".tsv")
    is_json = is_text and re.match(r'\s*(\[\s*)?\{\s*"', inspect_text(file, None).head)
    return Format.JSON if is_json else Format.CSV
