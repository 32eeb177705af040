"""Redshift's driver and dialect, on Postgres. Redshift's own catalogue is not there."""

from tests.support.engines.base import require_module
from tests.support.engines.drivers.base import Service
from tests.support.engines.postgres import Postgres


class RedshiftService(Service, Postgres):
    name = "redshift"

    def start(self):
        require_module("sqlalchemy_redshift")
        super().start()
        # Redshift's default zone, which the dialect assumes.
        self.execute(f"ALTER DATABASE {self.url.database} SET timezone = 'UTC'")
        # As in Redshift, a backslash in a string is an escape.
        self.execute(f"ALTER DATABASE {self.url.database} SET standard_conforming_strings = off")
        url = self.url.set(drivername="redshift", query={"sslmode": "disable"})
        self.source = url.render_as_string(hide_password=False)

    def n_running(self):
        active = "SELECT query FROM pg_stat_activity WHERE state = 'active'"
        rows = self.run(f"{active} AND datname = CURRENT_DATABASE()")
        return sum(": audit */" in row["query"] for row in rows)
