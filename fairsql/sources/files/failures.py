"""Reword DuckDB's errors about files, whose advice is about options that our users can't set."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from fairsql.errors import DataError
from fairsql.sources.files.text_file import COPIES, wrong_encoding

_FILE_NAME = re.compile(
    r"""^  file = (.+)$|[Ff]ile ["'](.+?)["']|GZIP stream: (.+)|pattern "(.+)\"""", re.M
)
_DAMAGED = re.compile(
    "magic bytes|too small to be a Parquet|Footer length|TProtocolException|GZIP|"
    "decompression fail|Failed to read Parquet|Parquet file is likely corrupted",
    re.IGNORECASE,
)
_LONGEST_QUOTATION = 80


@contextmanager
def reading(pattern: str) -> Iterator[None]:
    """A block in which the system's errors about files are put in our words."""
    try:
        yield
    except OSError as error:
        raise DataError(
            f"Can't read {error.filename or pattern}: {error.strerror or error}. "
            "Check that the file is whole and that you may read it."
        ) from error


def explain_read_error(error: duckdb.Error, pattern: str) -> DataError | None:
    """A short message for an error that a file caused; None for any other error."""
    # DuckDB 1 wraps an error that comes while rows are fetched.
    message = str(error).split("pending query result\nError: ", 1)[-1]
    # Some messages end with the statement, whose names must not be taken for symptoms.
    message = message.partition("\n\nLINE ")[0]
    summary = message.partition("\n")[0].partition("Error: ")[2]
    file = _file_name(message, pattern)
    if line := re.match(r"CSV Error on Line: (\d+)", summary):
        return _csv_error(message, f"{file}, line {int(line[1]):,},")
    if summary.startswith("The CSV Parser state machine"):
        return DataError(
            f"{file} mixes Windows and Unix line ends, or has a stray quote. "
            "Save it again with one kind of line end."
        )
    if summary.startswith(("Malformed JSON", "JSON transform error")):
        found = re.search(r"in (line|record/value) (\d+): (.*)", summary)
        where = (
            f" near {found[1]} {int(found[2]):,} ({_shortened(found[3].strip('. '))})"
            if found
            else ""
        )
        return DataError(f"{file} can't be read as JSON{where}. Write one whole object a line.")
    if isinstance(error, duckdb.BinderException | duckdb.ConversionException):
        return None
    if _DAMAGED.search(summary):
        return DataError(f"{file} is cut short or damaged. Copy or export it again.")
    if summary.startswith(("No files found", "Cannot open file")):
        return DataError(f"Can't open {file}. Check that it is still there and you may read it.")
    return None


def _csv_error(message: str, place: str) -> DataError:
    if "Invalid unicode" in message:
        return wrong_encoding(place, "utf-8")
    original = re.search(r"Original Line: [\r\n]*(.*)", message)
    text = original[1].rstrip("\r") if original else ""
    line = repr(_shortened(text))
    counts = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message)
    if counts or "ENUM('')" in message:
        expected, found = map(int, counts.groups()) if counts else (0, 0)
        # DuckDB stops counting at the first cell too many.
        has = f"only {found} of the" if found < expected else "more than the"
        cells = f"{expected} cells" if counts else "cells"
        return wrong_width(place, f"{has} header's {cells}", text)
    if "unterminated quote" in message:
        return DataError(
            f"{place} has a quote that does not close its cell: {line}. "
            'Close it, and write a quote within a cell twice ("").'
        )
    return DataError(
        f"{place} can't be read: {line}. Look for a quote left open, or a line over 2 MB."
    )


def wrong_width(place: str, cells: str, line: str) -> DataError:
    return DataError(
        f"{place} has {cells}: {_shortened(line)!r}. Correct or remove the line, and quote any "
        "cell that holds the delimiter. If the cells are split in the wrong places, give "
        "--delimiter."
    )


def _file_name(message: str, pattern: str) -> str:
    # The last, because a quoted line of data comes before DuckDB's own mention.
    path = "".join([(pattern,), *_FILE_NAME.findall(message)][-1])
    if COPIES not in path:
        return path
    # A copy's path contains the original's whole path, without the scheme.
    scheme, is_address, _ = pattern.partition("://")
    original = str(Path(path.partition(COPIES)[2]).parent)
    return f"{scheme}:/{original}" if is_address else original


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTATION else text[:_LONGEST_QUOTATION] + "..."
