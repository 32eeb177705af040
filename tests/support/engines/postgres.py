"""Postgres: a database of its own, on a throwaway server or on FAIRSQL_TEST_POSTGRES_URL.

The role in that URL must be allowed to create databases and roles.
"""

import csv
import io
import os
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import psycopg
from sqlalchemy import URL, make_url

from tests.support.engines.base import Engine, plan_nodes, rows_as_dicts, unique_name
from tests.support.engines.columns import STANDARD_TYPES
from tests.support.engines.servers import LOOPBACK, find_program, free_port, run_program, serving

CLIENT_AUTHENTICATION = f"""\
host all guarded {LOOPBACK}/32 scram-sha-256
host all all {LOOPBACK}/32 trust
"""


def _program(name):
    debian_folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return find_program(name, "postgresql", also_in=debian_folders)


def _libpq_url(url):
    return url.set(drivername="postgresql").render_as_string(hide_password=False)


def _connect(url):
    return psycopg.connect(_libpq_url(url), autocommit=True)


class Postgres(Engine):
    """On the throwaway server, a role that a test creates as `guarded` must give a password."""

    name = "postgres"
    types = STANDARD_TYPES | {"text": "TEXT"}

    def start(self):
        given = os.environ.get("FAIRSQL_TEST_POSTGRES_URL")
        self.is_throwaway = not given
        server = make_url(given) if given else self._start_server()
        database = self._create_database(server)
        self.url = server.set(drivername="postgresql+psycopg", database=database)
        self.source = self.url.render_as_string(hide_password=False)
        self.host, self.port = self.url.host, self.url.port or 5432

    def _start_server(self):
        initdb, postgres = _program("initdb"), _program("postgres")
        account = {}
        if os.geteuid() == 0:
            # Postgres refuses to run as root.
            account = {"user": "nobody", "extra_groups": []}
            shutil.chown(self.folder, "nobody")
        data = self.folder / "data"
        run_program(
            [initdb, "-D", data, "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"],
            cwd=self.folder,
            **account,
        )
        (data / "pg_hba.conf").write_text(CLIENT_AUTHENTICATION)
        url = URL.create("postgresql", "postgres", None, LOOPBACK, free_port(), "postgres")
        command = [postgres, "-D", data, "-h", LOOPBACK, "-p", str(url.port), "-k", "", "-F"]
        # On SIGTERM the server would wait for any connection that a failed test left open.
        self.cleanup.enter_context(
            serving(command, self.folder, lambda: _connect(url).close(), signal.SIGINT, **account)
        )
        return url

    def _create_database(self, server):
        """A linguistic collation and a zone other than UTC expose SQL that assumes neither."""
        database = unique_name("fairsql")
        admin = self.cleanup.enter_context(_connect(server))
        create = f"CREATE DATABASE {database} TEMPLATE template0 ENCODING 'UTF8'"
        try:
            admin.execute(f"{create} LOCALE_PROVIDER icu ICU_LOCALE 'en-US'")
        except (psycopg.errors.SyntaxError, psycopg.errors.FeatureNotSupported):
            # Older than Postgres 15, or built without ICU.
            admin.execute(create)
        self.cleanup.callback(admin.execute, f"DROP DATABASE {database} WITH (FORCE)")
        admin.execute(f"ALTER DATABASE {database} SET timezone = 'America/New_York'")
        return database

    def insert(self, table, columns, rows):
        with (
            _connect(self.url) as connection,
            connection.cursor().copy(f"COPY {self.quote(table)} FROM STDIN") as copy,
        ):
            for row in rows:
                copy.write_row(row)

    def run(self, sql):
        with _connect(self.url) as connection:
            return rows_as_dicts(connection.execute(sql))

    def execute(self, sql):
        with _connect(self.url) as connection:
            connection.execute(sql)

    @contextmanager
    def pooled(self):
        """A URL through PgBouncer, whose one session serves every transaction."""
        program = find_program("pgbouncer", "pgbouncer", also_in=["/usr/sbin"])
        url, folder = (
            self.url.set(host=LOOPBACK, port=free_port()),
            self.folder / unique_name("pool"),
        )
        folder.mkdir()
        login = f"user={url.username}" + f" password={url.password}" * bool(url.password)
        (folder / "pool.ini").write_text(
            f"[databases]\n* = host={self.host} port={self.port} {login}\n"
            f"[pgbouncer]\nlisten_addr = {LOOPBACK}\nlisten_port = {url.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        account = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        with serving([program, "pool.ini"], folder, lambda: _connect(url).close(), **account):
            yield url.render_as_string(hide_password=False)

    def psql(self, sql):
        """Run a script in the real client. Values come back as text, and NULL as None."""
        null = unique_name("null")
        options = ["--no-psqlrc", "--quiet", "--csv", f"--pset=null={null}", "-vON_ERROR_STOP=1"]
        output = run_program(
            [_program("psql"), *options, _libpq_url(self.url)],
            input=sql,
            env=os.environ | {"PGCLIENTENCODING": "UTF8"},
        )
        # A lone empty string is printed as a blank line, which the reader takes for no fields.
        names, *rows = (row or [""] for row in csv.reader(io.StringIO(output)))
        return [
            {name: None if text == null else text for name, text in zip(names, row, strict=True)}
            for row in rows
        ]

    def scans(self, sql, table):
        plan = self.run(f"EXPLAIN (FORMAT JSON) {sql}")
        return sum(node.get("Relation Name") == table for node in plan_nodes(plan))
