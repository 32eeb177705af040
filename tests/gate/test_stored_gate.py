"""With stored history, the gate also sees a source that stops, and the nights that a job missed."""

import datetime
import json

import pytest

import fairsql
from tests.support import command, write_spec
from tests.support.daily_table import (
    CHECK,
    COLUMNS,
    MONDAY,
    SPEC,
    as_lists,
    blanked,
    blocking,
    day,
    joined,
    table,
    weekdays,
)
from tests.support.dbt_project import Project
from tests.support.engines.base import unique_name

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_duckdb_file")]
TODAY = (datetime.datetime.now(datetime.UTC).date() - MONDAY).days
EXPECT = {"expect": {"min_rows": 100, "max_missing_group": "5%"}}
# Friday is empty, and Saturday's groups are missing.
WEEKEND = blanked(table([*range(11), 12, 13], size=60), "g", "day == 12")


class Job:
    def __init__(self, engine, folder, rows, **spec):
        self.engine, self.folder, self.name = engine, folder, unique_name("f")
        self.table = engine.load(COLUMNS, as_lists(rows))
        self.spec = SPEC | {"source": engine.source, "table": self.table} | spec

    def run(self, name, *flags):
        store = "--into" if name == "materialize" else "--stored"
        return command(name, write_spec(self.folder, **self.spec), store, self.name, *flags)

    def night(self, *flags):
        ran = self.run("materialize", *flags)
        assert ran.code == 0, ran.err
        return self.engine.run(f"SELECT * FROM {self.name}_checks")


@pytest.mark.parametrize(
    ("days_dead", "spec", "blocks"),
    [
        (3, {}, set()),
        (4, {}, {"max_age"}),
        (37, {"expect": {"min_rows": 100}}, {"max_age", "min_rows"}),
        (27, {"max_age": "none"}, set()),
        (27, {"max_age": "5w"}, set()),
        (27, {"until": day(TODAY - 27)}, set()),
        (27, {"period": "week"}, {"max_age"}),
        (27, {"period": "month"}, set()),
        (27, {"checks": [CHECK | {"severity": "warn"}]}, set()),
    ],
)
def test_a_source_that_has_stopped_blocks(duck, tmp_path, days_dead, spec, blocks):
    last = TODAY - days_dead
    job = Job(duck, tmp_path, table(range(last - 70, last), size=20), **spec)
    assert blocking(job.night(), "check_name") == {(name,) for name in blocks}
    assert job.run("check").code == bool(blocks)
    assert fairsql.audit(duck.source, stored=job.name).passed is not bool(blocks)


def test_the_default_age_allows_for_weekends_and_sees_that_the_job_has_stopped(duck, tmp_path):
    job = Job(duck, tmp_path, table(weekdays(range(26)), size=20))
    job.night("--until", day(26))
    assert [job.run("check", "--until", day(n)).code for n in (31, 32)] == [0, 1]
    assert job.run("check").code == 1


def test_since_does_not_hide_what_was_judged_before_it(duck, tmp_path):
    job = Job(duck, tmp_path, table(range(30), size=60).query("g != 'B' or day < 10"))
    job.night("--until", day(30))
    assert job.run("check", "--since", day(20), "--until", day(30)).code == 1


def test_every_period_that_the_last_run_added_is_judged(store_engine, tmp_path):
    job = Job(store_engine, tmp_path, WEEKEND, **EXPECT)
    assert blocking(job.night("--until", day(11))) == set()
    missed = {("min_rows", "(all)", str(day(11))), ("max_missing_group", "(all)", str(day(12)))}
    missed |= {("selection_rate", group, str(day(12))) for group in "ABC"}
    for _ in range(2):
        assert (
            blocking(job.night("--until", day(14)), "check_name", "group_name", "period") == missed
        )
    ran = job.run("check", "--until", day(14), "--format", "json")
    alerts = {each["check_name"]: each["alerts"] for each in json.loads(ran.out)["summary"]}
    assert (ran.code, "Load the missing rows" in alerts["min_rows"][0]) == (1, True)
    store_engine.insert(job.table, COLUMNS, as_lists(table([14], size=60)))
    assert blocking(job.night("--until", day(15))) == set()


def test_a_holiday_among_the_added_periods_does_not_block(duck, tmp_path):
    job = Job(duck, tmp_path, table([*range(11), 13], size=60), checks=[CHECK | {"window": 1}])
    assert [blocking(job.night("--until", day(n))) for n in (11, 14)] == [set(), set()]


def repeated_approvals(days):
    """80% against 60%, which a join that repeats each approved row turns into 94% against 86%."""
    rows = table(days, A=0.8, B=0.6, C=None)
    return rows, joined(rows, *[rows.query("p == 1")] * 3)


def test_repeated_rows_block_for_as_long_as_a_window_holds_them():
    def audit(rows):
        return fairsql.audit(rows, **SPEC, expect={"unique": "id"})

    _, repeated = repeated_approvals(range(7))
    assert fairsql.audit(repeated, **SPEC).passed
    assert blocking(audit(repeated).checks, "check_name", "value") == {("unique", "840.0")}
    assert [audit(joined(table(range(n), size=20), table([0], size=1))).passed for n in (7, 8)] == [
        False,
        True,
    ]


def test_unique_can_be_added_to_a_history_and_the_mended_rows_replace_it(store_engine, tmp_path):
    rows, repeated = repeated_approvals(range(7))
    job, night = Job(store_engine, tmp_path, repeated), ("--until", day(7))
    assert blocking(job.night(*night)) == set()
    job.spec["expect"] = {"unique": "id"}
    assert "Run fairsql materialize first" in job.run("check").err
    assert blocking(job.night(*night), "check_name") == {("unique",)}
    store_engine.execute(f"DELETE FROM {job.table}")
    store_engine.insert(job.table, COLUMNS, as_lists(rows))
    assert blocking(job.night(*night), "check_name") == {("selection_rate",)}


def test_dbt_judges_every_added_period_and_a_source_that_has_stopped(dbt, core_engine, tmp_path):
    project, source = (
        Project(dbt, core_engine, tmp_path),
        core_engine.load(COLUMNS, as_lists(WEEKEND)),
    )

    def failing(**more):
        spec, only = SPEC | EXPECT | more, ("--select", "tag:fairsql", "--store-failures")
        ran = project.build(source, spec, *only, dialect=core_engine.name, results=["checks"])
        assert "error" not in ran.values(), project.log
        return {name for name, status in ran.items() if status == "fail"}

    assert failing(until=day(11)) == set()
    assert failing(until=day(14)) == {"selection_rate", "min_rows", "max_missing_group"}
    failures = f"{project.schema}_dbt_test__audit.{project.name}_selection_rate"
    [message, *_] = (each["message"] for each in core_engine.run(f"SELECT * FROM {failures}"))
    assert [x in message for x in ("lack a group", f"since {day(11)}", "Fix the data load")] == [
        True
    ] * 3
    assert failing(expect={"unique": "id"}) == {"max_age"}


def test_a_model_that_depends_on_the_checks_is_not_built_while_one_fails(dbt, duck, tmp_path):
    project, source = Project(dbt, duck, tmp_path), duck.load(COLUMNS, as_lists(table([0], B=0.9)))
    (tmp_path / "sql").mkdir()
    reading = "select * from {{ source('ml', 'scored') }}"
    gate = f"-- depends_on: {{{{ ref('{project.name}_checks') }}}}\n"
    (tmp_path / f"sql/{project.name}_free.sql").write_text(reading)
    (tmp_path / f"sql/{project.name}_gated.sql").write_text(gate + reading)
    for check, status in ((CHECK, "skipped"), (CHECK | {"max_difference": 0.9}, "success")):
        spec = SPEC | {"checks": [check], "until": day(1)}
        ran = project.build(source, spec, dialect="duckdb", results=["checks"])
        assert (ran["free"], ran["gated"]) == ("success", status)
