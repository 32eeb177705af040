"""SQLite in a file."""

import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal

from tests.support.engines.base import Engine, rows_as_dicts
from tests.support.engines.columns import STANDARD_TYPES


def _storable(value):
    if isinstance(value, date):
        return str(value)
    return float(value) if isinstance(value, Decimal) else value


class SQLite(Engine):
    name = "sqlite"
    types = STANDARD_TYPES | {"text": "TEXT", "double": "DOUBLE", "timestamptz": "TIMESTAMP"}
    stores_nan = False

    def start(self):
        self.source = str(self.folder / "warehouse.sqlite")
        # Writes the header, by which a reader tells what kind of file this is.
        self.execute("VACUUM")

    def connect(self):
        return closing(sqlite3.connect(self.source))

    def insert(self, table, columns, rows):
        marks = ", ".join("?" * len(columns))
        with self.connect() as connection, connection:
            connection.executemany(
                f"INSERT INTO {self.quote(table)} VALUES ({marks})",
                [tuple(map(_storable, row)) for row in rows],
            )

    def run(self, sql):
        with self.connect() as connection:
            return rows_as_dicts(connection.execute(sql))

    def execute(self, sql):
        with self.connect() as connection:
            connection.executescript(sql)

    def scans(self, sql, table):
        # EXPLAIN QUERY PLAN shows only aliases. The bytecode opens each table by its root page.
        pages = {
            row["rootpage"]
            for row in self.run("SELECT tbl_name, rootpage FROM sqlite_master")
            if row["tbl_name"] == table
        }
        program = self.run(f"EXPLAIN {sql}")
        return sum(step["opcode"] == "OpenRead" and step["p2"] in pages for step in program)
