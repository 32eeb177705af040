"""Throwaway SQL engines behind one interface, so that one test can run on all of them."""

from tests.support.engines.base import Engine, MissingEngine
from tests.support.engines.bigquery import BigQuery
from tests.support.engines.clickhouse import ClickHouse
from tests.support.engines.duck import DuckDB
from tests.support.engines.mysql import MariaDB, MySQL
from tests.support.engines.postgres import Postgres
from tests.support.engines.snowflake import Snowflake
from tests.support.engines.spark import Spark
from tests.support.engines.sqlite import SQLite
from tests.support.engines.trino import Trino

__all__ = ["ENGINES", "Engine", "MissingEngine"]

ENGINES = {
    engine.name: engine
    for engine in (
        DuckDB,
        SQLite,
        Postgres,
        MariaDB,
        ClickHouse,
        Spark,
        Trino,
        MySQL,
        BigQuery,
        Snowflake,
    )
}
