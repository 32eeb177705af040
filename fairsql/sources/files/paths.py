"""Find the files that a path, folder or glob stands for, and what their folders' names say."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable
from pathlib import PurePath

from sqlglot import exp

from fairsql.errors import DataError, listing, suggest
from fairsql.sources.files.storage import FilePath, FileStorage
from fairsql.sources.nodes import call, column
from fairsql.values import loose_name

JSON_LINES = (".jsonl", ".ndjson", ".jsonlines", ".jl")
# The name of the column in which DuckDB's readers give the path of each row's file.
PATH_COLUMN = "fairsql_path"
_FOLDER_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", *JSON_LINES)


def find_files(storage: FileStorage, pattern: str) -> tuple[list[FilePath], list[str]]:
    """The files that hold anything, in order of name, and a note on any that don't."""
    files = _matches(storage, pattern)
    empty = dict.fromkeys(file for file in files if file.stat().st_size == 0)
    if len(empty) == len(files):
        raise DataError(f"{pattern} is empty. Export the data again.")
    notes = [f"Skipped empty files: {listing(map(str, empty))}."] if empty else []
    return [file for file in files if file not in empty], notes


def as_glob(storage: FileStorage, pattern: str, files: list[FilePath]) -> str | None:
    """A glob for the files and any later ones like them, unless the pattern names one file."""
    path = storage.path(pattern)
    if path.is_dir():
        return str(storage.path(glob.escape(pattern)) / "**" / f"*{files[0].suffix}")
    return None if path.is_file() else str(path)


def suffix_of(file: FilePath) -> str:
    return PurePath(re.sub(r"\.(gz|bz2|xz|zst)$", "", file.name.lower())).suffix


def folder_columns(file: FilePath, own: Iterable[str]) -> dict[str, exp.Expr]:
    """The columns that folders such as year=2025 supply, which are only those the file lacks."""
    keys = (part.partition("=")[0] for part in file.parent.parts if "=" in part[1:])
    taken, columns = set(map(loose_name, own)), {}
    for key in (key for key in keys if loose_name(key) not in taken):
        pattern = rf"(?:^|.*[/\\]){re.escape(key)}=([^/\\]*)[/\\]"
        value = call("URL_DECODE", call("REGEXP_EXTRACT", column(PATH_COLUMN), pattern, 1))
        columns[key] = exp.case().when(~value.isin("NULL", "__HIVE_DEFAULT_PARTITION__"), value)
    return dict(columns)


def _matches(storage: FileStorage, pattern: str) -> list[FilePath]:
    path = storage.path(pattern)
    if path.is_file():
        return [path]
    if path.is_dir():
        # Feather files beside others are more likely a cache than more rows.
        for suffixes in (_FOLDER_SUFFIXES, (".feather", ".arrow")):
            if files := [f for f in _visible(path) if suffix_of(f) in suffixes]:
                return files
        raise DataError(
            f"The folder {pattern} holds no Parquet, Feather, CSV, TSV or JSON Lines files. "
            f"Name a file in it, or give a glob such as '{path / '*.txt'}'."
        )
    if path.exists():
        raise DataError(f"{pattern} is a pipe or a device. Save the data to a file, and name that.")
    if files := sorted({f for f in storage.matching(path) if f.is_file() and f.name != "_SUCCESS"}):
        return files
    if any(character in pattern for character in "*?["):
        raise DataError(f"No file matches {pattern}. Check the folder and the pattern.")
    siblings = sorted(f.name for f in path.parent.glob("*") if suffix_of(f) == suffix_of(path))
    remedy = suggest(path.name, siblings) if siblings else "Check the path."
    raise DataError(f"The file {pattern} does not exist. {remedy}")


def _visible(folder: FilePath) -> list[FilePath]:
    """The files below the folder, without the bookkeeping that Spark and its kin leave."""
    files, depth = (file for file in folder.rglob("*") if file.is_file()), len(folder.parts)
    hidden = re.compile("[._][^=]*").fullmatch
    return sorted(file for file in files if not any(map(hidden, file.parts[depth:])))
