"""ClickHouse inside this process, through chdb."""

import json
from typing import ClassVar

from sqlalchemy import create_engine

from tests.support.engines.base import Engine, plan_nodes, require_module


class ClickHouse(Engine):
    name = "clickhouse"
    types: ClassVar = {
        "text": "Nullable(String)",
        "int": "Nullable(Int64)",
        "double": "Nullable(Float64)",
        "float32": "Nullable(Float32)",
        "decimal": "Nullable(Decimal(10, 4))",
        "bool": "Nullable(Bool)",
        "date": "Nullable(Date32)",
        "timestamp": "Nullable(DateTime64(6))",
        "timestamptz": "Nullable(DateTime64(6, 'UTC'))",
    }

    def start(self):
        require_module("chdb")
        embedded = {"interface": "chdb", "path": str(self.folder)}
        # The client sends text unchanged, whereas the SQLAlchemy driver turns %% into %.
        self.client = require_module("clickhouse_connect").get_client(**embedded)
        self.cleanup.callback(self.client.close)
        self.source = create_engine("clickhousedb://", connect_args=embedded)
        self.cleanup.callback(self.source.dispose)

    def quote(self, name):
        return super().quote(name.replace("\\", "\\\\"))

    def create(self, table, columns):
        self.execute(
            f"CREATE TABLE {self.quote(table)} ({self.definitions(columns)})"
            " ENGINE = MergeTree ORDER BY tuple()"
        )

    def insert(self, table, columns, rows):
        self.client.insert(self.quote(table), rows)

    def run(self, sql):
        return list(self.client.query(sql).named_results())

    def execute(self, sql):
        self.client.command(sql)

    def scans(self, sql, table):
        plan = json.loads(self.client.raw_query(f"EXPLAIN json = 1 {sql}", fmt="TSVRaw"))
        return sum(
            node.get("Node Type") == "ReadFromMergeTree"
            and node["Description"].endswith(f".{table}")
            for node in plan_nodes(plan)
        )
