"""Trino on one node, with tables in its memory connector."""

import json
import re
import signal
from contextlib import closing

from tests.support.engines.base import Engine, require_installed, require_module, rows_as_dicts
from tests.support.engines.columns import STANDARD_TYPES
from tests.support.engines.servers import LOOPBACK, free_port, serving

CONFIGURATION = """\
coordinator=true
node.environment=test
node.bind-ip={host}
node.internal-address={host}
node.external-address={host}
http-server.http.port={port}
http-server.log.enabled=false
discovery.uri=http://{host}:{port}
query.max-length=100000000
"""


def _text(value):
    if value is None:
        return None
    # JSON spells NaN, Infinity and booleans as Trino's casts expect.
    return json.dumps(value) if isinstance(value, float | bool) else str(value)


class Trino(Engine):
    name = "trino"
    types = STANDARD_TYPES | {
        "timestamp": "TIMESTAMP(6)",
        "timestamptz": "TIMESTAMP(6) WITH TIME ZONE",
    }

    def start(self):
        self.driver = require_module("trino.dbapi")
        home = require_installed("trino/opt/trino-server", "test-all")
        java = require_installed("trino/bin/java", "test-all")
        self.port = free_port()
        self._configure(home)
        command = [
            java,
            "-Xmx3g",
            "-XX:TieredStopAtLevel=1",
            "-XX:ReservedCodeCacheSize=256m",
            "-Djdk.attach.allowAttachSelf=true",
            "-Dfile.encoding=UTF-8",
            "-Dconfig=etc/config.properties",
            f"--class-path={home}/lib/*",
            "io.trino.server.TrinoServer",
        ]
        # It holds nothing worth a graceful shutdown.
        self.cleanup.enter_context(serving(command, self.folder, self._ping, signal.SIGKILL))
        self.source = f"trino://fairsql@{LOOPBACK}:{self.port}/memory/default"

    def _configure(self, home):
        catalogs = self.folder / "etc" / "catalog"
        catalogs.mkdir(parents=True)
        (catalogs / "memory.properties").write_text("connector.name=memory\n")
        (catalogs.parent / "config.properties").write_text(
            CONFIGURATION.format(host=LOOPBACK, port=self.port)
        )
        # Loading every bundled plugin would take most of the start-up time.
        (self.folder / "plugin").mkdir()
        (self.folder / "plugin" / "memory").symlink_to(home / "plugin" / "memory")

    def _ping(self):
        # The node accepts queries first, then holds a table, and only later is given one to scan.
        self.execute("CREATE TABLE IF NOT EXISTS ready AS SELECT 1 AS one")
        self.execute("SELECT one FROM ready")
        self.execute("DROP TABLE ready")

    def connect(self):
        return closing(
            self.driver.connect(LOOPBACK, self.port, "fairsql", "tests", "memory", "default")
        )

    def insert(self, table, columns, rows):
        # Trino analyses each cell of a long VALUES list slowly, but one JSON literal at once.
        literal = json.dumps([list(map(_text, row)) for row in rows]).replace("'", "''")
        casts = ", ".join(
            f"CAST(cells[{position}] AS {self.types[kind]})"
            for position, kind in enumerate(columns.values(), start=1)
        )
        self.execute(
            f"INSERT INTO {self.quote(table)} SELECT {casts}"
            f" FROM UNNEST(CAST(JSON '{literal}' AS ARRAY(ARRAY(VARCHAR)))) AS new_rows (cells)"
        )

    def run(self, sql):
        with self.connect() as connection:
            return rows_as_dicts(connection.cursor().execute(sql))

    def execute(self, sql):
        with self.connect() as connection:
            connection.cursor().execute(sql).fetchall()

    def scans(self, sql, table):
        # The plan calls a table by a number, which a plain SELECT from it reveals.
        [handle] = self._tables_read(f"SELECT * FROM {self.quote(table)}")
        return self._tables_read(sql).count(handle)

    def _tables_read(self, sql):
        [row] = self.run(f"EXPLAIN {sql}")
        return re.findall(r"table = (memory:\d+)", row["Query Plan"])
