"""What the command prints, and how it fails."""

import csv
import io
import json
import os
import socket
import subprocess
import sys

import duckdb
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import fairsql
from tests.support import BASIC, GYP, LENDING, command, confusion, write_spec

FLAGS = ("--label", "y", "--prediction", "p", "--by", "g")
PASSWORD = "hunter2-Zq"
HOSTILE = [
    "\x1b[31mred\x1b]0;x\x07",
    "[bold]x[/]",
    "a|b\nc",
    "=1+1",
    "@SUM(A1)",
    "x;=2",
    "<b>*x*",
    "-1",
]


def run(*arguments, **options):
    command_line = [sys.executable, "-m", "fairsql", *map(str, arguments)]
    return subprocess.run(
        command_line, text=True, check=False, **{"capture_output": True} | options
    )


def test_the_report_fits_80_columns_and_finds_the_planted_gap():
    ran = run("audit", LENDING, env=os.environ | {"COLUMNS": "80"})
    assert (ran.returncode, "\x1b" in ran.stdout) == (0, False)
    assert max(map(len, ran.stdout.splitlines())) <= 80
    text = " ".join(ran.stdout.split())
    assert "26% of Female applicants who repaid were declined, against 12% of Male ones" in text
    assert "give unit" not in text
    assert not {"fair", "compliant"} & set(text.lower().split())


def test_a_table_that_is_too_wide_keeps_its_names_and_figures_whole(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    ran = command("audit", LENDING, "--by", "sex", "--result", "groups")
    [female] = [line.split() for line in ran.out.splitlines() if line.startswith("Female")]
    assert (female[2], female[4]) == ("5,243", "913")


def test_colour_is_used_where_it_is_wanted(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[1;31mFAIL" in command("audit", LENDING).out


@pytest.mark.parametrize(
    "flags",
    [
        "--score risk",
        "--label defaulted --score risk",
        "--prediction declined --per region --time scored_on --period week",
        "--prediction declined --control region --reference highest",
        "--prediction declined --result findings",
    ],
)
def test_every_shape_of_audit_has_a_report(flags):
    ran = command("audit", LENDING.with_suffix(".csv"), "--by", "sex", *flags.split())
    assert (ran.code, "Female" in ran.out) == (0, True), ran.err
    assert max(map(len, ran.out.splitlines())) <= 80


def test_results_go_to_standard_output_and_notes_to_standard_error():
    flags = ("--prediction", "declined", "--by", "sex", "--format", "csv", "--result", "groups")
    ran = command("audit", LENDING.with_suffix(".csv"), *flags)
    assert list(pd.read_csv(io.StringIO(ran.out))["n"]) == [12_000, 5243, 6757]
    assert ran.err.startswith("note: no label")


def test_metrics_are_listed_and_explained():
    assert "calibration_within_groups" in command("metrics").out
    assert all(part in command("metrics", "fpr").out for part in ("fp / (fp + tn)", "Fairlearn"))
    assert 'called "tpr"' in command("metrics", "recall").err
    assert command("--version").out == f"fairsql {fairsql.__version__}\n"


@pytest.fixture
def hostile(tmp_path):
    rows = [
        r for i, name in enumerate(HOSTILE) for r in confusion(name, tp=5 + 12 * i, fn=100 - 12 * i)
    ]
    pd.DataFrame(rows, columns=list(GYP)).to_parquet(tmp_path / "t.parquet")
    return write_spec(
        tmp_path,
        source="t.parquet",
        **BASIC,
        checks=[{"metric": "tpr"}],
        reference={"g": HOSTILE[1]},
    )


def test_values_are_no_terminal_escapes_or_markup(hostile):
    for ran in (
        command("audit", hostile),
        command("check", hostile),
        command("audit", hostile, "--reference", "g=q"),
    ):
        shown = ran.out + ran.err
        assert not {"\x1b", "\x07"} & set(shown)
        assert "[bold]x[/]" in shown


def test_values_do_not_break_a_markdown_table(hostile):
    out = command("audit", hostile, "--format", "markdown", "--result", "tradeoffs").out
    html = MarkdownIt("gfm-like", {"linkify": False}).render(out)
    assert html.count("<tr>") == len(HOSTILE) + 1
    assert "<td>a|b\\nc</td>" in html
    assert "<td>&lt;b&gt;*x*</td>" in html


def test_values_are_no_formulas_in_csv_and_are_exact_in_json(hostile):
    out = command("audit", hostile, "--format", "csv", "--result", "groups").out
    names = {line["group_name"] for line in csv.DictReader(io.StringIO(out))}
    assert {"'=1+1", "'@SUM(A1)", "-1", "a|b\nc"} <= names
    assert '"x;=2"' in out
    groups = json.loads(command("audit", hostile, "--format", "json").out)["groups"]
    assert {group["group_name"] for group in groups} == {"(all)", *HOSTILE}


def assert_fails(ran, code, *words):
    assert (ran.code, ran.out) == (code, "")
    assert ran.err.startswith("error: ")
    assert all(word in ran.err for word in words), ran.err
    assert "Traceback" not in ran.err
    assert PASSWORD not in ran.err


def test_bad_usage_exits_2():
    assert_fails(command("audit", LENDING, "--lable", "y"), 2, "--label")
    assert_fails(command("audit", LENDING, "--result", "group"), 2, '"groups"')
    assert_fails(command("audit", "absent.yml"), 2, "absent.yml")
    assert_fails(command("audit", LENDING, "--where", "agee > 3"), 2, "agee")
    assert_fails(command("audit", *FLAGS), 2, "no source")


def test_a_refused_connection_exits_3_and_debug_shows_a_traceback_without_the_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"postgresql://ana:{PASSWORD}@127.0.0.1:{unused.getsockname()[1]}/ml"
        assert_fails(command("audit", url, "--table", "t", *FLAGS), 3, "127.0.0.1", "host and port")
        debugged = command("audit", url, "--table", "t", *FLAGS, "--debug").err
    assert "Traceback" in debugged
    assert PASSWORD not in debugged


def test_a_wrong_password_exits_3(postgres):
    if not postgres.is_throwaway:
        pytest.skip("only the throwaway server is known to ask for a password")
    postgres.execute("CREATE ROLE guarded LOGIN PASSWORD 'right'")
    url = postgres.url.set(username="guarded", password=PASSWORD).render_as_string(False)
    assert_fails(
        command("audit", url, "--table", "t", *FLAGS), 3, "authentication", "Check the user"
    )


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://ana:x@{PASSWORD}@127.0.0.1/ml",
        f"postgresql://ana:x/{PASSWORD}@127.0.0.1:y/ml",
    ],
)
def test_a_url_that_its_password_breaks_is_refused_without_showing_it(url):
    assert_fails(command("audit", url, "--table", "t", *FLAGS), 2, "%40")


def test_a_password_is_in_no_repr_sql_or_spec_error(tmp_path):
    url = f"postgresql://ana:{PASSWORD}@127.0.0.1/ml?sslpassword={PASSWORD}"
    spec = fairsql.Spec(source=url, table="t", **BASIC)
    assert PASSWORD not in f"{spec} {spec!r} {fairsql.to_sql(spec=spec)}"
    for text in (f"source: {url}: [", f"source: [{url!r}]", f"sorce: {url}", f"threshold: {url}"):
        (tmp_path / "s.yml").write_text(text)
        ran = command("audit", tmp_path / "s.yml")
        assert (ran.code, PASSWORD[:6] in ran.err) == (2, False)


def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    ran = command("audit", "postgresql://127.0.0.1/ml", "--table", "t", *FLAGS)
    assert_fails(ran, 2, "pip install 'fairsql[postgres]'")


def test_a_locked_duckdb_file_exits_3(tmp_path):
    with duckdb.connect(tmp_path / "w.duckdb"):
        ran = run("audit", tmp_path / "w.duckdb", "--table", "t", *FLAGS)
    assert (ran.returncode, "locked by another process" in ran.stderr) == (3, True)


def test_a_truncated_parquet_file_exits_2(hostile):
    file = hostile.with_name("t.parquet")
    file.write_bytes(file.read_bytes()[:-20])
    assert_fails(command("audit", hostile), 2, "t.parquet", "cut short")


@pytest.mark.parametrize(("name", "code"), [("sql", 0), ("check", 1)])
def test_a_closed_pipe_is_quiet_and_keeps_the_exit_code(name, code):
    reader, writer = os.pipe()
    os.close(reader)
    ran = run(name, LENDING, capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert ran.returncode == code
    assert [line for line in ran.stderr.splitlines() if "... " not in line] == []


def test_two_runs_print_the_same_bytes():
    first, second = (command("audit", LENDING, "--per", "region", "--format", "csv") for _ in "12")
    assert first.out == second.out != ""


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"duckdb", "sqlglot", "pydantic", "rich", "yaml"}),
        (["audit", LENDING], {"pandas", "numpy", "scipy", "sqlalchemy", "altair"}),
    ],
)
def test_a_command_imports_only_what_it_needs(arguments, unwanted):
    ran = run(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert (ran.returncode, "click" in imported, imported & unwanted) == (0, True, set())


@pytest.mark.parametrize("name", ["verdict", "period", "criterion", "direction"])
def test_a_per_column_may_have_the_name_of_a_result_column(tmp_path, name):
    rows = confusion("a", 90, 90, 10, 10) + confusion("b", 10, 10, 90, 90)
    path = tmp_path / "rows.csv"
    pd.DataFrame(rows, columns=["g", "y", "p"]).assign(**{name: "first"}).to_csv(path, index=False)
    arguments = ("audit", path, *FLAGS, "--per", name)
    assert f"At {name} first, " in command(*arguments).out
    header, total, *_ = command(*arguments, "--result", "groups").out.splitlines()
    assert (header.split()[0], total.split()[0]) == (name, "first")
    tables = json.loads(command(*arguments, "--format", "json").out)
    assert tables["groups"][0][name] == "first"
    in_criteria = f"{name}_slice" if name in ("verdict", "criterion") else name
    assert tables["criteria"][0][in_criteria] == "first"
