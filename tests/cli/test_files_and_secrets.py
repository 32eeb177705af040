"""No output takes the place of another kind of file, and none holds a secret of the source."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import fairsql
from fairsql import addresses
from tests.support import BASIC, LENDING, command, confusion, write_spec

FLAGS = ["--table", "t", "--label", "y", "--prediction", "p", "--by", "g"]
SECRET = "Zq7hunter2"


@pytest.fixture(autouse=True)
def _in_a_folder_with_an_audit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(LENDING, "fairness.yml")
    shutil.copy(LENDING.with_suffix(".csv"), "lending.csv")
    Path("pom.xml").write_text("<project/>")


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "arguments",
    [
        "check --junit fairness.yml",
        "check fairness.yml --junit lending.csv",
        "check fairness.yml --junit pom.xml",
        "report fairness.yml -o lending.csv",
        "init lending.csv",
    ],
)
def test_an_output_never_replaces_a_file_of_another_kind(arguments):
    before, ran = everything(), command(*arguments.split())
    assert (ran.code, "exists" in ran.err) == (2, True), ran.err
    assert everything() == before


@pytest.mark.parametrize("name", ["results.xml", "results.txt"])
def test_junit_results_replace_earlier_ones(name):
    assert command("check", "absent.yml", "--junit", name).code == 2
    assert "<error" in Path(name).read_text()
    assert command("check", "fairness.yml", "--junit", name).code == 1
    assert "<failure" in Path(name).read_text()


def test_a_dbt_project_that_can_not_be_written_whole_is_left_as_it_was():
    Path("dbt_project.yml").write_text("name: a\n")
    Path("tests").write_text("a file, where a folder is needed")
    spec = write_spec(Path(), table="t", **BASIC)
    before, ran = everything(), command("dbt", spec, "--dialect", "duckdb")
    assert (ran.code, "can't write tests" in ran.err) == (2, True), ran.err
    assert everything() == before


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("bigquery://p/d?credentials_base64=S&location=EU", "bigquery://p/d?credentials_base64=***&location=EU"),
        ("mssql+pyodbc:///?odbc_connect=PWD%3DS", "mssql+pyodbc:///?odbc_connect=***"),
        ("postgresql://u:a b/c?d@[::1]:5432/db", "postgresql://u:***@[::1]:5432/db"),
        ("postgresql://${U}:${P}@${H}:${N}/db?x=${X}", "postgresql://${U}:${P}@${H}:${N}/db?x=${X}"),
        ("duckdb:///md:db?motherduck_token=S", "duckdb:///md:db?motherduck_token=***"),
        ("sqlite:///runs/day=1/a@b.db", "sqlite:///runs/day=1/a@b.db"),
        ("mssql://h/db;PWD=S", "mssql://***"),
        ("mssql://h/db?driver=ODBC;PWD=S", "mssql://h/db?driver=***"),
        ("postgresql://h/db?sslmode=require?password=S", "postgresql://h/db?sslmode=***"),
        ("oracle://u:S@(DESCRIPTION=(ADDRESS=(HOST=h)))", "oracle://u:***@***"),
        ("day=1/password=x.csv", "day=1/password=x.csv"),
    ],
)  # fmt: skip
def test_only_the_harmless_parts_of_an_address_are_shown(address, shown):
    assert addresses.shown(address) == shown


@pytest.mark.parametrize(
    "source",
    [
        f"postgresql:/u:{SECRET}@127.0.0.1/db",
        f"postgresql//u:{SECRET}@127.0.0.1/db",
        f"u:{SECRET}@127.0.0.1/db",
        f"postgresql://u:{SECRET}/db",
        f"postgresql://u:a@{SECRET}?b@127.0.0.1/db",
        f"jdbc:postgresql://127.0.0.1/db?password={SECRET}",
        f"host=127.0.0.1 password={SECRET}",
        f"Driver={{x}};Server=127.0.0.1;PWD={SECRET}",
        f"duckdb:///absent.duckdb?token={SECRET}",
    ],
)
def test_a_malformed_address_is_refused_without_being_shown(source):
    spec = write_spec(Path(), source=source, table="t", **BASIC)
    for arguments in (["audit", source, *FLAGS], ["init", source, "-o", "new.yml"]):
        ran = command(*arguments, "--debug")
        assert (ran.code, SECRET in ran.err) == (2, False), ran.err
    Path("checked.yml").write_text(spec.read_text() + "checks: [{metric: fpr}]")
    ran = command("check", "checked.yml", "--junit", "out.xml")
    assert SECRET not in ran.err + Path("out.xml").read_text() + repr(fairsql.Spec.load(spec))


def test_a_url_in_the_wrong_place_or_cut_by_the_shell_is_not_echoed():
    url = f"postgresql://u:{SECRET}@127.0.0.1/db"
    cut = ["postgresql://u:a", f"{SECRET}@127.0.0.1/db"]
    for arguments in (["dbt", url], ["audit", "fairness.yml", url], ["audit", *cut], [url]):
        ran = command(*arguments)
        assert (ran.code, SECRET in ran.err) == (2, False), ran.err


def test_a_driver_s_error_does_not_pass_on_an_option_s_value():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"postgresql://u@127.0.0.1:{unused.getsockname()[1]}/db?gssencmode={SECRET}"
        with pytest.raises(fairsql.FairsqlError, match=r'gssencmode value: "\*\*\*"') as caught:
            fairsql.audit(url, table="t", **BASIC)
    assert (caught.value.__cause__, caught.value.__suppress_context__) == (None, True)


def test_init_and_the_report_hold_no_secret_and_the_author_s_sql_whole(postgres, monkeypatch):
    if not postgres.is_throwaway:
        pytest.skip("only the throwaway server is known to take any password")
    rows = [(*each, 0) for each in confusion("a", 9, 9, 9, 9) + confusion("b", 9, 9, 9, 9)]
    table = postgres.load({"sex": "text", "label": "int", "pred": "int", "token": "int"}, rows)
    url = postgres.source.replace("@", f":{SECRET} too@") + f"?sslpassword={SECRET}"
    ran = command("init", url, "--table", table, "-o", "new.yml")
    assert SECRET not in ran.out + ran.err + Path("new.yml").read_text()
    monkeypatch.setenv("FAIRSQL_PASSWORD", "any")
    monkeypatch.setenv("FAIRSQL_SSLPASSWORD", "any")
    assert "set FAIRSQL_SSLPASSWORD to the sslpassword" in ran.err
    assert command("audit", "new.yml").code == 0
    spec = {"table": table, "prediction": "pred", "by": "sex", "where": "token=0"}
    fairsql.audit(url, **spec).to_html("report.html")
    page = Path("report.html").read_text()
    assert (SECRET in page, "too@" in page, page.count("token=0")) == (False, False, 3)


@pytest.mark.slow
def test_what_duckdb_spilled_is_removed_although_the_command_collects_no_garbage():
    program = """
from pathlib import Path
from fairsql import cli
from fairsql.sources.duck import embedded
cycle = [embedded()]
cycle.append(cycle)
cycle[0].execute("SET threads = 1; SET memory_limit = '20MB'")
cycle[0].execute("CREATE TEMPORARY TABLE t AS SELECT random() FROM range(5000000)")
assert Path(".tmp").exists()
del cycle
cli.main(["--version"])
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert not Path(".tmp").exists()
