"""Snowflake's driver, from the extra's own environment, against fakesnow's server."""

import json
import os
from pathlib import Path
from typing import ClassVar
from urllib.request import ProxyHandler, build_opener

from tests.support.engines.base import require_installed
from tests.support.engines.drivers.base import STAY_ON_LOOPBACK, Service
from tests.support.engines.servers import LOOPBACK, free_port, serving
from tests.support.engines.snowflake import Snowflake

SERVER = Path(__file__).with_name("snowflake_server.py")


class SnowflakeService(Service, Snowflake):
    environment: ClassVar = {
        # The driver's own switch for a URL that has protocol=http.
        "SNOWFLAKE_SQLALCHEMY_LEGACY_URL_PARAMS": "1",
        # The environment is installed without bytecode, since little of it is ever imported.
        "PYTHONDONTWRITEBYTECODE": "",
    }

    def start(self):
        self.python = require_installed("snowflake-driver/bin/python", "test-engines")
        python = require_installed("snowflake/bin/python", "test-engines")
        self.address = f"{LOOPBACK}:{free_port()}"
        command = [python, "-P", SERVER, *self.address.split(":")]
        self.cleanup.enter_context(
            serving(command, self.folder, self.n_running, env=os.environ | STAY_ON_LOOPBACK)
        )
        options = "account=acme&protocol=http"
        self.source = f"snowflake://ana:dummy@{self.address}/fairsql/public?{options}"

    def _ask(self, path, body=""):
        url = f"http://{self.address}/stand-in/{path}"
        with build_opener(ProxyHandler({})).open(url, body.encode()) as response:
            return json.load(response)

    def execute(self, sql):
        self._ask("execute", sql)

    def n_running(self):
        return self._ask("counts")["running"]

    def n_logins(self):
        return self._ask("counts")["logins"]
