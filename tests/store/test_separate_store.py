"""With `store`, any source is only read, and its history is kept in another database."""

import datetime
import os
import signal
import subprocess
import sys

import duckdb
import pandas as pd
import pytest

import fairsql
from tests.support import command, write_spec
from tests.support.engines.base import unique_name
from tests.support.engines.columns import arrow_table
from tests.support.engines.drivers.base import STAY_ON_LOOPBACK
from tests.support.oracle import assert_matches
from tests.support.synthetic import COLUMNS, SCORED, rows_of

pytestmark = pytest.mark.slow

SPEC = SCORED | {"time": "t", "period": "day", "max_age": "none", "select": ["fpr", "mean_score"]}
SPEC |= {"checks": [{"metric": "fpr"}]}
# The run is killed after it has written every table but its log.
JOB = """
import os, signal, sys
import fairsql
from fairsql.store.run_log import RunLog
if sys.argv[2] == "killed":
    RunLog.complete = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
source = {source}
fairsql.materialize(source, spec=fairsql.Spec.load(sys.argv[1]), into="fairness")
"""
CLICKHOUSE = (
    "__import__('sqlalchemy').create_engine('clickhousedb://', connect_args={'interface': 'chdb'})"
)


def days(*numbers):
    return [row for day in numbers for row in rows_of(day, flagged=10 * day)]


def frame(rows):
    return pd.DataFrame(rows, columns=[*COLUMNS])


def assert_holds(store, rows, name="fairness"):
    stored, audit = fairsql.audit(store, stored=name), fairsql.audit(frame(rows), **SPEC)
    assert_matches(stored.disparities, audit.disparities)
    return audit


def everything_in(store):
    with duckdb.connect(store, read_only=True) as connection:
        names = [name for (name,) in connection.sql("SHOW TABLES").fetchall()]
        return {name: connection.sql(f"FROM {name} ORDER BY ALL").fetchall() for name in names}


def three_nights(folder, load, python=sys.executable, environment=(), source=None):
    """The second is killed. By the third, the source has dropped its first day."""
    store = folder / "new" / "history.duckdb"

    def night(rows, end="whole"):
        path = write_spec(folder, **SPEC, **load(rows), store="new/history.duckdb")
        line = [python, "-c", JOB.format(source=source), path, end]
        settings = os.environ | STAY_ON_LOOPBACK | dict(environment)
        ran = subprocess.run(line, env=settings, capture_output=True, text=True, check=False)
        assert ran.returncode == (-signal.SIGKILL if end == "killed" else 0), ran.stderr

    night(days(1, 2, 3))
    before = everything_in(store)
    night(days(1, 2, 3, 4), "killed")
    assert everything_in(store) == before
    night(days(2, 3, 4, 5))
    audit = assert_holds(store, days(1, 2, 3, 4, 5))
    with duckdb.connect(store) as connection:
        assert_matches(connection.sql("FROM fairness_disparities").df(), audit.disparities)
    return str(everything_in(store))


def test_from_a_file(tmp_path):
    def load(rows):
        frame(rows).to_csv(tmp_path / "scored.csv", index=False)
        return {"source": "scored.csv"}

    three_nights(tmp_path, load)


def test_from_a_delta_table(tmp_path):
    def load(rows):
        import deltalake

        deltalake.write_deltalake(tmp_path / "t", arrow_table(COLUMNS, rows), mode="overwrite")
        return {"source": "t"}

    three_nights(tmp_path, load)


@pytest.mark.usefixtures("clickhouse")
def test_from_clickhouse(tmp_path):
    def load(rows):
        frame(rows).to_parquet(tmp_path / "t.parquet")
        return {"query": f"SELECT * FROM file('{tmp_path}/t.parquet')"}

    three_nights(tmp_path, load, source=CLICKHOUSE)


@pytest.mark.parametrize("service", ["bigquery", "snowflake"], indirect=True)
def test_from_a_vendor_s_driver(service, tmp_path):
    table = service.load(COLUMNS, [])

    def load(rows):
        service.execute(f"DELETE FROM {service.quote(table)}")
        service.insert(table, COLUMNS, rows)
        return {"source": service.source, "table": table}

    stored = three_nights(tmp_path, load, service.python, service.environment)
    assert "dummy" not in stored
    assert "key.json" not in stored


def test_every_store_takes_a_file_s_awkward_names_and_publishes(store_engine, tmp_path):
    names = {"a": "it's 100%s \\ ?:x", "A": "\N{CJK UNIFIED IDEOGRAPH-5973} \N{ROCKET}"}
    rows = [(names[g], *others) for g, *others in days(1, 2)] + [("few", 1, 0.1, None)]
    rows += [("few", 0, 1 / 3, datetime.date(2025, 3, 2))]
    frame(rows).to_parquet(tmp_path / "t.parquet")
    path, name = (
        write_spec(tmp_path, **SPEC, source="t.parquet", store=store_engine.source),
        unique_name("f"),
    )
    ran = command("materialize", path, "--into", name, "--publish", f"{name}_shared")
    assert ran.code == 0, ran.err
    audit = assert_holds(store_engine.source, rows, name)
    assert_matches(store_engine.run(f"SELECT * FROM {name}_groups"), audit.groups)
    shown = store_engine.run(f"SELECT n FROM {name}_shared_groups WHERE group_name = 'few'")
    assert shown == [{"n": None}]
    (tmp_path / "t.parquet").unlink()
    assert command("materialize", path, "--into", name, "--no-scan", "--min-ratio", 0.1).code == 0
    assert command("check", path, "--stored", name, "--min-ratio", 0.1).code == 0


def test_a_role_that_can_only_read_is_enough_and_no_password_is_kept_or_shown(postgres, tmp_path):
    table, role, name = postgres.load(COLUMNS, days(1, 2)), unique_name("reader"), unique_name("f")
    postgres.execute(
        f"CREATE ROLE {role} LOGIN PASSWORD 'first-secret'; GRANT SELECT ON {table} TO {role};"
        f"ALTER ROLE {role} SET default_transaction_read_only = on"
    )
    source = postgres.url.set(username=role, password="first-secret").render_as_string(False)
    secret = postgres.url.password or "second-secret"
    store = postgres.url.set(password=secret).render_as_string(False)
    path = write_spec(tmp_path, **SPEC, source=source, table=table, store=store)
    ran = command("materialize", path, "--into", name)
    assert ran.code == 0, ran.err
    assert_holds(store, days(1, 2), name)
    assert command("report", path, "--stored", name, "-o", tmp_path / "r.html").code == 0
    seen = [ran, postgres.run(f"SELECT * FROM {name}_runs"), fairsql.Spec.load(path)]
    seen += [
        command("materialize", path, "--into", name, "--dry-run"),
        (tmp_path / "r.html").read_text(),
    ]
    assert "first-secret" not in repr(seen)
    assert secret not in repr(seen)


class FromFiles:
    def __init__(self, folder):
        self.folder, self.store = folder, folder / "history.duckdb"

    def run(self, rows, *flags, file="a.csv"):
        frame(rows).to_csv(self.folder / file, index=False)
        path = write_spec(self.folder, **SPEC, source=file, store=self.store.name)
        return command("materialize", path, "--into", "fairness", *flags)


def test_the_rule_for_history_holds(tmp_path):
    job, erased = FromFiles(tmp_path), days(1, 2) + days(3)[2:]
    job.run(days(1, 2, 3))
    assert "--restate" in job.run(erased).err
    assert_holds(job.store, days(1, 2, 3))
    assert job.run([("a", 7, 0.5, datetime.date(2025, 3, 4)), *days(1, 2, 3)]).code == 2
    assert job.run(days(3), "--full-refresh", "--threshold", 0.6).code == 2
    assert_holds(job.store, days(1, 2, 3))
    assert job.run(erased, "--restate").code == 0
    assert_holds(job.store, erased)


def test_another_source_may_add_periods_but_replaces_them_only_if_told_to(tmp_path):
    job, other = FromFiles(tmp_path), [(g, 1 - y, s, t) for g, y, s, t in days(1, 2, 3)]
    job.run(days(1, 2))
    assert job.run(days(1, 2, 3), file="b.csv").code == 0
    ran = job.run(other, file="c.csv")
    assert (ran.code, "run with --renamed" in ran.err) == (2, True)
    assert_holds(job.store, days(1, 2, 3))
    assert job.run(other, "--renamed", "--restate", file="c.csv").code == 0
    assert_holds(job.store, other)


@pytest.mark.parametrize("kind", ["file", "connection"])
def test_sources_of_one_name_in_two_folders_differ_and_a_folder_may_be_moved(tmp_path, kind):
    def run(root, team, rows):
        (folder := tmp_path / root / team).mkdir(parents=True, exist_ok=True)
        frame(rows).to_csv(folder / "t.csv", index=False)
        spec = fairsql.Spec.load(write_spec(folder, **SPEC, source="t.csv", store="../h.duckdb"))
        if kind == "file":
            return fairsql.materialize(spec=spec, into="f")
        with duckdb.connect(folder / "t.duckdb") as connection:
            connection.execute(f"CREATE OR REPLACE TABLE t AS FROM '{folder}/t.csv'")
            return fairsql.materialize(connection, spec=spec, table="t", into="f")

    more = [*days(1, 2), *days(2)]
    run("here", "a", days(1, 2))
    with pytest.raises(fairsql.FairsqlError, match="not the one that the last run read"):
        run("here", "b", more)
    (tmp_path / "here").rename(tmp_path / "there")
    assert run("there", "a", more).n_rows == len(more)


def test_a_dry_run_shows_both_sides_and_creates_no_file(tmp_path):
    job = FromFiles(tmp_path)
    script = job.run(days(1), "--dry-run").out
    assert "the scan, which the source runs" in script
    assert "CREATE TABLE" in script
    assert not job.store.exists()


def test_a_file_that_another_process_writes_to_is_left_alone(tmp_path):
    job = FromFiles(tmp_path)
    job.run(days(1))
    line = [sys.executable, "-m", "fairsql", "materialize", tmp_path / "fairness.yml"]
    with duckdb.connect(job.store):
        ran = subprocess.run([*line, "--into", "fairness"], capture_output=True, check=False)
    assert (ran.returncode, b"locked by another process" in ran.stderr) == (3, True)


@pytest.mark.parametrize(
    ("store", "cause"),
    [
        (None, "can't keep a history in a.csv.*--store history.duckdb"),
        ("history.parquet", "can't keep a history in .*history.parquet"),
        ("s3://bucket/history.duckdb", "can't keep a history in s3://"),
        ("snowflake://ana:hunter2@127.0.0.1:1/db", "can't keep a history in snowflake://"),
        ("sqlite://", "can't keep a history in sqlite://"),
        ("postgresql://ana:hunter2@x@127.0.0.1/db", "store is neither a file nor a valid URL"),
        ("${NO_SUCH_STORE}", "store uses .*, which is not set"),
        ("a.csv/history.duckdb", "store: can't create"),
    ],
)
def test_a_place_that_cannot_keep_history_is_refused(tmp_path, monkeypatch, store, cause):
    monkeypatch.chdir(tmp_path)
    frame(days(1)).to_csv("a.csv", index=False)
    with pytest.raises(fairsql.FairsqlError, match=cause) as raised:
        fairsql.materialize("a.csv", into="fairness", store=store, **SPEC)
    assert "hunter2" not in str(raised.value)
    assert os.listdir() == ["a.csv"]  # noqa: PTH208
