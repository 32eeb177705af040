"""MariaDB and MySQL, which differ here only in how they are started."""

import getpass
from datetime import UTC, datetime

import pymysql
import sqlglot

from tests.support.engines.base import Engine, require_installed, rows_as_dicts
from tests.support.engines.columns import STANDARD_TYPES
from tests.support.engines.servers import LOOPBACK, find_program, free_port, run_program, serving

DATABASE = "fairsql"


def _storable(value):
    # The driver drops the offset, and the server's zone is UTC.
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value


class MySQLFamily(Engine):
    types = STANDARD_TYPES | {
        "text": "VARCHAR(255)",
        "float32": "FLOAT",
        "timestamp": "DATETIME(6)",
        "timestamptz": "TIMESTAMP(6) NULL",
    }
    quote_mark = "`"
    stores_nan = False
    stores_infinity = False

    def initialise(self, options):
        """Fill the data folder, and return the command that serves it."""
        raise NotImplementedError

    def start(self):
        self.port = free_port()
        options = [
            "--no-defaults",
            f"--user={getpass.getuser()}",
            f"--datadir={self.folder / 'data'}",
            f"--tmpdir={self.folder}",
        ]
        command = [
            *self.initialise(options),
            f"--bind-address={LOOPBACK}",
            f"--port={self.port}",
            f"--socket={self.folder / 'socket'}",
            "--character-set-server=utf8mb4",
            "--default-time-zone=+00:00",
            "--innodb-flush-log-at-trx-commit=0",
        ]
        self.cleanup.enter_context(serving(command, self.folder, self._create_database))
        self.source = f"{self.name}+pymysql://root@{LOOPBACK}:{self.port}/{DATABASE}"

    def _create_database(self):
        with self.connect(database=None) as connection:
            connection.cursor().execute(f"CREATE DATABASE {DATABASE}")

    def connect(self, database=DATABASE):
        return pymysql.connect(
            host=LOOPBACK, port=self.port, user="root", database=database, autocommit=True
        )

    def insert(self, table, columns, rows):
        marks = ", ".join(["%s"] * len(columns))
        with self.connect() as connection:
            connection.cursor().executemany(
                f"INSERT INTO {self.quote(table).replace('%', '%%')} VALUES ({marks})",
                [tuple(map(_storable, row)) for row in rows],
            )

    def run(self, sql):
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return rows_as_dicts(cursor)

    def execute(self, sql):
        with self.connect() as connection:
            connection.cursor().execute(sql)

    def scans(self, sql, table):
        # The plan calls a table by its alias.
        references = sqlglot.parse_one(sql, read="mysql").find_all(sqlglot.exp.Table)
        aliases = {found.alias_or_name for found in references if found.name == table}
        plan = self.run(f"EXPLAIN FORMAT=TRADITIONAL {sql}")
        return sum(step["table"] in aliases for step in plan)


class MariaDB(MySQLFamily):
    name = "mariadb"

    def initialise(self, options):
        server = find_program("mariadbd", "mariadb-server-core", also_in=["/usr/sbin"])
        installer = find_program("mariadb-install-db", "mariadb-server-core")
        run_program([installer, *options, "--auth-root-authentication-method=normal"])
        return [server, *options]


class MySQL(MySQLFamily):
    name = "mysql"

    def start(self):
        super().start()
        self.execute("INSTALL COMPONENT 'file://component_classic_hashing'")

    def initialise(self, options):
        server = require_installed("mysql/bin/mysqld", "test-all")
        run_program([server, *options, "--initialize-insecure"])
        return [server, *options, "--mysqlx=OFF", "--skip-log-bin"]
