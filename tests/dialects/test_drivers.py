"""The vendors' own drivers, through the command, against stand-ins on loopback."""

import json
import signal
import time
from functools import cache

import pytest

import fairsql
from fairsql import sources
from fairsql.errors import DataError, FairsqlError
from tests.support import GYP, awkward, confusion, wait_until, write_spec
from tests.support.engines.drivers.base import outcome
from tests.support.oracle import assert_matches

FLAGS = ["--label", "y", "--prediction", "p", "--by", "g"]
GROUPS = [*FLAGS, "--format", "csv", "--result", "groups"]


def only(*names):
    return pytest.mark.parametrize("service", names, indirect=True)


@cache
def small_table(service):
    return service.load(GYP, confusion("50%%", tp=500, tn=400) + confusion("50%", tp=100))


def endless_query(service):
    """10^15 rows, which no test will see the end of."""
    table = small_table(service)
    joins = " ".join(f"CROSS JOIN {table} AS t{i}" for i in range(1, 5))
    every = "t0.y + t1.y + t2.y + t3.y + t4.y >= 0"
    return f"SELECT t0.g AS g, t0.y AS y, t0.p AS p FROM {table} AS t0 {joins} WHERE {every}"


def total(ran):
    assert ran.code == 0, ran.err
    return ran.out.splitlines()[1].split(",")[3]


@cache
def awkward_table(service):
    if service.name != "redshift":
        return awkward.load(service)
    # Redshift can't cast a boolean to text, and its dialect reads no NaN as a missing group.
    columns = {name: "int" if kind == "bool" else kind for name, kind in awkward.COLUMNS.items()}
    return service.load(columns, awkward.frame()[list(columns)].itertuples(index=False, name=None))


@pytest.mark.parametrize("scenario", ["plain", "monthly"])
def test_an_audit_matches_the_oracle_and_the_driver_prints_nothing(service, scenario, tmp_path):
    build, tables = awkward.SCENARIOS[scenario]
    spec, oracle = build()
    fields = fairsql.Spec(**spec).model_dump(mode="json", exclude_unset=True)
    path = write_spec(tmp_path, source=service.source, table=awkward_table(service), **fields)
    ran = service.audit("--format", "json", source=path)
    assert ran.code == 0, ran.err
    assert "Warning" not in ran.err
    for table in tables:
        assert_matches(json.loads(ran.out)[table], oracle.table(table))


def test_percent_signs_arrive_as_they_were_written(service):
    ran = service.audit("--table", small_table(service), "--where", "g = '50%%'", *GROUPS)
    assert total(ran) == "900"


def test_a_misspelt_table_is_bad_input(service):
    table = small_table(service)
    ran = service.audit("--table", table[:-1], *FLAGS)
    # Redshift's driver lists tables from a catalogue that Postgres lacks.
    said = f'"{table[:-1]}" does not exist' if service.name == "redshift" else f'mean "{table}"'
    assert (ran.code, said in ran.err) == (2, True), ran.err


def test_a_mistake_in_where_is_bad_input(service):
    ran = service.audit("--table", small_table(service), "--where", "no_such = 1", *FLAGS)
    assert (ran.code, "no_such" in ran.err.lower()) == (2, True), ran.err


def test_a_timeout_cancels_the_statement(service):
    ran = service.audit("--query", endless_query(service), "--timeout", 2, *FLAGS)
    assert (ran.code, "cancelled at the timeout of 2 seconds" in ran.err) == (3, True), ran.err
    wait_until(lambda: not service.n_running(), "the server to stop")


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_cancels_the_statement(service, stop, code):
    with service.auditing("--query", endless_query(service), *FLAGS) as process:
        wait_until(service.n_running, "the statement to start")
        # The stand-ins know of a statement before DuckDB, which forgets an early interruption.
        time.sleep(0.5)
        process.send_signal(stop)
        assert outcome(process) == (code, "", "interrupted")
    wait_until(lambda: not service.n_running(), "the server to stop")


@only("bigquery")
def test_a_job_is_cancelled_though_the_signal_came_while_it_was_being_submitted(service):
    service.api.answers_submissions.clear()
    with service.auditing("--query", endless_query(service), *FLAGS) as process:
        try:
            wait_until(service.n_running, "the job to start")
            process.terminate()
            time.sleep(0.5)
        finally:
            service.api.answers_submissions.set()
        assert (outcome(process).code, service.n_running()) == (143, 0)


@only("bigquery")
def test_a_job_carries_the_timeout_and_the_url_s_limit_on_bytes(service):
    source = f"{service.source}&maximum_bytes_billed=1000"
    ran = service.audit("--table", small_table(service), "--timeout", 90.5, *FLAGS, source=source)
    assert (ran.code, "Raise maximum_bytes_billed in the URL" in ran.err) == (3, True), ran.err
    assert [*service.api.jobs.values()][-1].configuration["jobTimeoutMs"] == "90500"


@only("bigquery")
def test_a_misspelt_table_in_a_dataset_that_the_url_does_not_name(service):
    table, source = small_table(service), f"bigquery://acme?credentials_path={service.key}"
    ran = service.audit("--table", f"ml.{table[:-1]}", *FLAGS, source=source)
    assert (ran.code, f'Did you mean "{table}"' in ran.err) == (2, True), ran.err


@only("bigquery")
def test_sql_that_bigquery_can_t_analyse_is_bad_input(service):
    ran = service.audit("--table", small_table(service), "--where", "absent = 1", *FLAGS)
    assert (ran.code, "Check the spec's SQL" in ran.err) == (2, True), ran.err


@only("bigquery")
@pytest.mark.parametrize("content", [None, "{}"], ids=["absent", "no key"])
def test_a_bad_credentials_path_is_bad_input(service, tmp_path, content):
    if content:
        (tmp_path / "key.json").write_text(content)
    source = f"bigquery://acme/ml?credentials_path={tmp_path / 'key.json'}"
    ran = service.audit("--table", "t", *FLAGS, source=source)
    assert (ran.code, "Set credentials_path in the URL" in ran.err) == (2, True), ran.err


@only("snowflake")
def test_cancelling_needs_no_second_login(service):
    query, before = endless_query(service), service.n_logins()
    # The driver's own timer counts whole seconds, so it is fairsql that cancels.
    assert "timeout" in service.audit("--query", query, "--timeout", 1.1, *FLAGS).err
    assert service.n_logins() == before + 1


@only("snowflake")
def test_snowflake_s_number_is_known_for_a_number(service):
    table = service.load(GYP | {"t": "int"}, [("a", 1, 1, 20250101)])
    ran = service.audit("--table", table, "--time", "t", "--period", "month", *FLAGS)
    assert (ran.code, 'column "T" holds numbers' in ran.err) == (2, True), ran.err


@only("redshift")
def test_after_a_mistake_redshift_s_transaction_goes_on_and_is_still_read_only(service):
    with sources.connect(service.source, None, None) as database:
        with pytest.raises(DataError), database.attempt():
            database.fetch("SELECT * FROM absent")
        assert database.fetch("SELECT 1") == [(1,)]
        with pytest.raises(FairsqlError, match="read-only"):
            database.fetch(f"DROP TABLE {small_table(service)}")
