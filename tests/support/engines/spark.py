"""Spark in local mode, with tables in Parquet so that its plans name them."""

import os
import re
import sys
from contextlib import contextmanager

import pyarrow.parquet as pq

from tests.support.engines.base import Engine, require_module, unique_name
from tests.support.engines.columns import STANDARD_TYPES, arrow_table
from tests.support.engines.servers import LOOPBACK, find_program

# On a few rows, planning each stage again and generating Java code take half of the time.
# Spark can't list its tables without that code, so a test that needs the list uses `as_installed`.
FOR_FEW_ROWS = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}


class Spark(Engine):
    name = "spark"
    types = STANDARD_TYPES | {
        "text": "STRING",
        "double": "DOUBLE",
        "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP",
    }
    quote_mark = "`"

    def start(self):
        builder = require_module("pyspark.sql").SparkSession.builder
        find_program("java", "default-jre-headless")
        os.environ.update(SPARK_LOCAL_IP=LOOPBACK, PYSPARK_PYTHON=sys.executable)
        settings = {
            "spark.master": "local[1]",
            "spark.driver.host": LOOPBACK,
            "spark.driver.bindAddress": LOOPBACK,
            "spark.driver.memory": "2g",
            # The tests end before the optimising compiler and a parallel collector would pay off.
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.log.level": "ERROR",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.warehouse.dir": str(self.folder),
        }
        self.source = builder.config(map=settings).getOrCreate()
        self.cleanup.callback(self.source.stop)
        self._tune_for_few_rows()

    def _tune_for_few_rows(self):
        for name, value in FOR_FEW_ROWS.items():
            self.source.conf.set(name, value)

    @contextmanager
    def as_installed(self):
        """With Spark's own settings, under which its users run."""
        for name in FOR_FEW_ROWS:
            self.source.conf.unset(name)
        try:
            yield
        finally:
            self._tune_for_few_rows()

    def create(self, table, columns):
        # Substitution would drop ${x} from a name. It stays on for the statements under test.
        self.source.conf.set("spark.sql.variable.substitute", "false")
        try:
            self.execute(
                f"CREATE TABLE {self.quote(table)} ({self.definitions(columns)}) USING parquet"
            )
        finally:
            self.source.conf.unset("spark.sql.variable.substitute")

    def insert(self, table, columns, rows):
        file = self.folder / table.lower() / f"{unique_name('part')}.parquet"
        pq.write_table(arrow_table(columns, rows), file)
        self.execute(f"REFRESH TABLE {self.quote(table)}")

    def run(self, sql):
        # collect() would turn zoned timestamps into naive ones in this machine's zone.
        return self.source.sql(sql).toArrow().to_pylist()

    def execute(self, sql):
        self.source.sql(sql)

    def scans(self, sql, table):
        [(plan,)] = self.source.sql(f"EXPLAIN {sql}").collect()
        return len(re.findall(rf"FileScan parquet \S+\.{re.escape(table)}\[", plan))
