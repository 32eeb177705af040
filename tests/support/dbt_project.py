"""A generated project, built by real dbt on a test engine."""

import json
import subprocess

import yaml

import fairsql
from tests.support.dbt import generate
from tests.support.engines.base import unique_name
from tests.support.oracle import assert_matches

BOTH = "duckdb,postgres"
MODELS = ("groups", "disparities", "criteria", "calibration", "findings", "tradeoffs", "checks")


def run_dbt(dbt, folder, *arguments):
    """What each node came to, and the log."""
    results = folder / "target/run_results.json"
    results.unlink(missing_ok=True)
    ran = subprocess.run(
        [dbt, *arguments, "--no-use-colors"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "deprecat" not in ran.stdout.lower(), ran.stdout
    assert results.exists(), ran.stdout
    nodes = json.loads(results.read_text())["results"]
    return {node["unique_id"].split(".")[2]: node["status"] for node in nodes}, ran.stdout


class Project:
    """A dbt project on a test engine, with a source `ml` that holds the given table."""

    def __init__(self, dbt, engine, folder):
        self.dbt, self.engine, self.folder, self.name = dbt, engine, folder, unique_name("f")
        output = {"type": "duckdb", "path": engine.source, "schema": "main"}
        if engine.name == "postgres":
            url = engine.url
            output = {
                "type": "postgres",
                "host": engine.host,
                "port": engine.port,
                "schema": "public",
            }
            output |= {"user": url.username, "password": url.password or "", "dbname": url.database}
        if engine.name == "sqlite":
            output = {"type": "sqlite", "threads": 1, "database": "database", "schema": "main"}
            output |= {
                "schemas_and_paths": {"main": engine.source},
                "schema_directory": str(folder),
            }
        self.schema = output["schema"]
        profile = {"p": {"target": "t", "outputs": {"t": output}}}
        (folder / "profiles.yml").write_text(yaml.safe_dump(profile))

    def build(self, table, spec, *flags, dialect=None, results=(), settings=""):
        options = ["--name", self.name, *(f"--result={name}" for name in results)]
        spec = {"table": "source('ml', 'scored')"} | spec
        ran = generate(self.folder, *options, dialect=dialect or BOTH, settings=settings, **spec)
        assert ran.code == 0, ran.err
        return self.build_as_it_is(table, *flags)

    def build_as_it_is(self, table, *flags):
        source = {
            "name": "ml",
            "schema": self.schema,
            "tables": [{"name": "scored", "identifier": table}],
        }
        (self.folder / "sql").mkdir(exist_ok=True)
        (self.folder / "sql/sources.yml").write_text(
            yaml.safe_dump({"version": 2, "sources": [source]})
        )
        statuses, self.log = run_dbt(self.dbt, self.folder, "build", *flags)
        return {node.removeprefix(f"{self.name}_"): status for node, status in statuses.items()}

    def assert_equals_an_audit(self, table, spec, models=MODELS):
        audit = fairsql.audit(self.engine.source, **spec | {"table": table, "query": None})
        for model in models:
            assert_matches(
                self.engine.run(f"SELECT * FROM {self.name}_{model}"), getattr(audit, model)
            )
