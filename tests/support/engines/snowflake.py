"""Snowflake's dialect, on fakesnow. That runs on DuckDB, so it is only a smoke test."""

import pickle
import re
import subprocess
from pathlib import Path

import pyarrow.parquet as pq

from tests.support.engines.base import Engine, require_installed
from tests.support.engines.columns import STANDARD_TYPES, arrow_table

WORKER = Path(__file__).with_name("snowflake_worker.py")


class Snowflake(Engine):
    name = "snowflake"
    types = STANDARD_TYPES | {
        "float32": "FLOAT",
        "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP_TZ",
    }

    def start(self):
        # fakesnow pins its own sqlglot, so it can't share an environment with fairsql.
        python = require_installed("snowflake/bin/python", "test-engines")
        # -P keeps this file from shadowing the package `snowflake` in the worker.
        self.worker = self.cleanup.enter_context(
            subprocess.Popen([python, "-P", WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        self.cleanup.callback(self.worker.terminate)
        self.run("SELECT 1")

    def quote(self, name):
        # A name that its author would have left unquoted is stored in upper case.
        return super().quote(name.upper() if re.fullmatch(r"[a-z_][a-z0-9_]*", name) else name)

    def insert(self, table, columns, rows):
        file = self.folder / "new_rows.parquet"
        pq.write_table(arrow_table(columns, rows), file)
        self.execute(f"INSERT INTO {self.quote(table)} SELECT * FROM read_parquet('{file}')")

    def run(self, sql):
        pickle.dump(sql, self.worker.stdin)
        self.worker.stdin.flush()
        rows, error = pickle.load(self.worker.stdout)
        if error:
            raise RuntimeError(error)
        return [
            {name.lower() if name.isupper() else name: value for name, value in row.items()}
            for row in rows
        ]

    def execute(self, sql):
        self.run(sql)
