"""BigQuery's driver, with a dummy service account whose tokens come from the stand-in."""

import json
import threading

import duckdb

from tests.support.engines.base import Engine, require_module
from tests.support.engines.columns import STANDARD_TYPES, arrow_table
from tests.support.engines.drivers.base import Service
from tests.support.engines.drivers.bigquery_api import DATASET, PROJECT, Api


def _private_key():
    rsa = require_module("cryptography.hazmat.primitives.asymmetric.rsa")
    forms = require_module("cryptography.hazmat.primitives.serialization")
    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())


class BigQueryService(Service, Engine):
    name = "bigquery"
    types = STANDARD_TYPES | {"float32": "DOUBLE"}

    def start(self):
        require_module("sqlalchemy_bigquery")
        self.database = self.cleanup.enter_context(duckdb.connect())
        self.execute(f"ATTACH ':memory:' AS {PROJECT}; CREATE SCHEMA {PROJECT}.{DATASET}")
        self.execute(f"USE {PROJECT}.{DATASET}; SET GLOBAL TimeZone = 'UTC'")
        self.api = self.cleanup.enter_context(Api(self.database))
        threading.Thread(target=self.api.serve_forever, daemon=True).start()
        self.cleanup.callback(self.api.shutdown)
        endpoint = "http://{}:{}".format(*self.api.server_address)
        self.environment = {"BIGQUERY_EMULATOR_HOST": endpoint}
        account = {"client_email": "dummy@example.invalid", "token_uri": f"{endpoint}/token"}
        account |= {"project_id": PROJECT, "private_key": _private_key().decode()}
        self.key = self.folder / "key.json"
        self.key.write_text(json.dumps(account))
        self.source = f"bigquery://{PROJECT}/{DATASET}?credentials_path={self.key}"

    def insert(self, table, columns, rows):
        self.database.from_arrow(arrow_table(columns, rows)).insert_into(table)

    def execute(self, sql):
        self.database.execute(sql)

    def n_running(self):
        jobs = list(self.api.jobs.values())
        return sum(": audit */" in job.sql and not job.ended.is_set() for job in jobs)
