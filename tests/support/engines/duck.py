"""DuckDB in a file. No connection outlives a call, since it would lock the file."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from tests.support.engines.base import Engine, plan_nodes
from tests.support.engines.columns import STANDARD_TYPES, arrow_table


def _new_file(folder):
    path = str(folder / "warehouse.duckdb")
    duckdb.connect(path).close()
    return path


class DuckDB(Engine):
    name = "duckdb"
    types = STANDARD_TYPES

    def start(self):
        self.source = _new_file(self.folder)

    @contextmanager
    def in_a_new_file(self):
        shared = self.source
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            self.source = _new_file(Path(folder))
            try:
                yield
            finally:
                self.source = shared

    def insert(self, table, columns, rows):
        with duckdb.connect(self.source) as connection:
            connection.register("new_rows", arrow_table(columns, rows))
            connection.execute(f"INSERT INTO {self.quote(table)} SELECT * FROM new_rows")

    def run(self, sql):
        with duckdb.connect(self.source) as connection:
            # fetchall needs pytz for zoned timestamps; installing it would hide that from fairsql.
            return pa.table(connection.sql(sql)).to_pylist()

    def execute(self, sql):
        with duckdb.connect(self.source) as connection:
            connection.execute(sql)

    def scans(self, sql, table):
        with duckdb.connect(self.source) as connection:
            [(_, plan)] = connection.execute(f"EXPLAIN (FORMAT json) {sql}").fetchall()
        nodes = plan_nodes(json.loads(plan))
        return sum(node.get("Table", "").split(".")[-1].strip('"') == table for node in nodes)
