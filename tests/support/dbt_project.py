"""A generated project, built by real dbt on a test engine."""

import json
import subprocess
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from subprocess import PIPE

import yaml

import fairsql
from tests.support.dbt import generate
from tests.support.engines.base import require_installed, unique_name
from tests.support.oracle import assert_matches

BOTH = "duckdb,postgres"
MODELS = ("groups", "disparities", "criteria", "calibration", "findings", "tradeoffs", "checks")
WORKER = Path(__file__).with_name("dbt_worker.py")
RESULTS = "target/run_results.json"
PLAIN = "--no-use-colors"


class Dbt:
    """The dbt of one environment, which is imported once for all its commands."""

    def __init__(self, executable, worker):
        self.executable, self.worker = executable, worker

    @classmethod
    @contextmanager
    def running(cls, environment):
        executable = require_installed(f"{environment}/bin/dbt", "test-engines")
        line = [executable.with_name("python"), "-P", WORKER]
        with subprocess.Popen(line, stdin=PIPE, stdout=PIPE, text=True) as worker:
            yield cls(executable, worker)

    def run(self, folder, *arguments):
        """What each node came to, and the log."""
        log = folder / "output.log"
        request = {"folder": str(folder), "arguments": [*arguments, PLAIN], "log": str(log)}
        (folder / RESULTS).unlink(missing_ok=True)
        print(json.dumps(request), file=self.worker.stdin, flush=True)
        answer = self.worker.stdout.readline()
        assert answer == "done\n", f"dbt's process answered {answer!r}"
        return _outcome(folder, log.read_text(encoding="utf-8"))

    def run_executable(self, folder, *arguments):
        """The same from a new process, as a user starts it."""
        (folder / RESULTS).unlink(missing_ok=True)
        line = [self.executable, *arguments, PLAIN]
        ran = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)
        return _outcome(folder, ran.stdout)


def _outcome(folder, log):
    assert "deprecat" not in log.lower(), log
    assert (folder / RESULTS).exists(), log
    nodes = json.loads((folder / RESULTS).read_text())["results"]
    return {node["unique_id"].split(".")[2]: node["status"] for node in nodes}, log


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
        self.schema, self.generated_from = output["schema"], None
        profile = {"p": {"target": "t", "outputs": {"t": output}}}
        (folder / "profiles.yml").write_text(yaml.safe_dump(profile))

    def build(self, table, spec, *flags, dialect=None, results=(), settings=""):
        options = ["--name", self.name, *(f"--result={name}" for name in results)]
        spec = {"table": "source('ml', 'scored')"} | spec
        fields = {"dialect": dialect or BOTH, "settings": settings, **spec}
        # Generating takes as long as building, and the same spec would give the same files.
        if self.generated_from != (options, fields):
            ran = generate(self.folder, *options, **fields)
            assert ran.code == 0, ran.err
            self.generated_from = deepcopy((options, fields))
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
        statuses, self.log = self.dbt.run(self.folder, "build", *flags)
        return {node.removeprefix(f"{self.name}_"): status for node, status in statuses.items()}

    def assert_equals_an_audit(self, table, spec, models=MODELS):
        audit = fairsql.audit(self.engine.source, **spec | {"table": table, "query": None})
        for model in models:
            assert_matches(
                self.engine.run(f"SELECT * FROM {self.name}_{model}"), getattr(audit, model)
            )
