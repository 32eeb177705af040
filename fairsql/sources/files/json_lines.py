"""Have DuckDB read JSON Lines, or a JSON array of objects, as text columns."""

from __future__ import annotations

from pathlib import Path

import duckdb
from sqlglot import exp

from fairsql.errors import DataError, listing
from fairsql.sources.files.parts import FilePart
from fairsql.sources.files.storage import FilePath
from fairsql.sources.files.text_file import inspect_text, write_copy
from fairsql.sources.naming import Names, fold
from fairsql.sources.nodes import call, column, reader, text_columns, try_cast
from fairsql.sources.request import ReadRequest


def json_part(
    connection: duckdb.DuckDBPyConnection, path: FilePath, needs: ReadRequest, scratch: Path
) -> FilePart:
    text = inspect_text(path, needs.encoding, needs.values)
    # DuckDB 1 refuses a byte-order mark in JSON.
    standalone = text.duckdb_can_decode and text.encoding != "utf-8-sig"
    readable = path if standalone else write_copy(path, text.lines(), scratch)
    shape = "array" if text.head.lstrip().startswith("[") else "newline_delimited"
    objects = reader("read_json_objects", [readable], format=shape, hive_partitioning=False)

    def keys_in(*parents: str) -> list[str]:
        """The keys in the whole file, since writers leave out the keys of missing values."""
        every = call("UNNEST", call("JSON_KEYS", column("json"), "/".join(["", *parents]) or "$"))
        query = exp.select(every).distinct().from_(objects).sql("duckdb")
        return sorted(key for (key,) in connection.execute(query).fetchall() if key.strip())

    spellings: dict[str, list[str]] = {}
    for key in keys_in():
        spellings.setdefault(fold(key), []).append(key)
    for alike in spellings.values():
        if len(alike) > 1 and needs.count_in(alike):
            quoted = listing(f'"{key}"' for key in alike)
            raise DataError(f"{path} spells one key in several ways: {quoted}. Keep to one.")
    if not (keys := [alike[0] for alike in spellings.values()]):
        raise DataError(f'{path} holds no rows. Write one JSON object a line: {{"name": value}}')
    derived: dict[str, exp.Expr] = {key.strip(): column(key) for key in keys if key != key.strip()}
    for name in needs.names:
        top, *inner = name.split(".")
        if inner and name not in keys and top in keys and inner[-1] in keys_in(top, *inner[:-1]):
            pointer = "/".join(["", *inner])
            derived[name] = call("JSON_EXTRACT_STRING", try_cast(column(top), "JSON"), pointer)
    names = Names(tuple(dict.fromkeys([*map(str.strip, keys), *derived])), {}, text.notes)
    options: dict[str, exp.Expr | str | int] = {"format": shape, "columns": text_columns(keys)}
    return FilePart(path, readable, names, "read_json", options, derived=derived)
