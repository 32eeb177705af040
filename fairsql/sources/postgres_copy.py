"""Reads many rows from Postgres with COPY, several times as fast as making Python values."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def as_csv(connection: Any, sql: str) -> Iterator[Path]:
    """A private file of the rows, until the block ends. The psycopg connection is in a transaction.

    NULL is an empty field, and an empty text is in quotes.
    """
    with tempfile.TemporaryDirectory(prefix="fairsql-") as scratch:
        path = Path(scratch, "rows.csv")
        with connection.cursor() as cursor, path.open("wb") as file:
            cursor.execute("SET LOCAL DateStyle = ISO")
            with cursor.copy(f"COPY ({sql}) TO STDOUT (FORMAT csv, ENCODING 'UTF8')") as rows:
                file.writelines(rows)
        yield path
