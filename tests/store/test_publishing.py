"""The published tables keep the promise of suppress_below, and leave the private ones alone."""

import datetime
import re

import pandas as pd
import psycopg
import pytest

import fairsql
from tests.support import ROOT, command, confusion, write_spec
from tests.support.disclosure import disclosed, members, random_rows
from tests.support.engines.base import unique_name
from tests.support.oracle import assert_matches

pytestmark = pytest.mark.slow
LEAST = 11
COLUMNS = {"a": "text", "b": "text", "y": "int", "p": "int", "t": "date"}


def day(number):
    return datetime.date(2025, 3, number)


def people(number, **sizes):
    """Groups that have every outcome about equally often."""
    outcomes = [(1, 1), (0, 0), (0, 1), (1, 0)]
    return [
        (*key.split("_"), *outcomes[i % 4], day(number))
        for key, n in sizes.items()
        for i in range(n)
    ]


def is_told(shown, count, cells):
    """Whether the count is 0 in the whole of a shown group that holds these cells."""
    return any(row[count] == 0 and members(pd.DataFrame(cells), row).all() for row in shown)


class Dashboard:
    def __init__(self, engine, folder, rows, **spec):
        self.engine, self.folder = engine, folder
        self.private, self.public = unique_name("f"), unique_name("p")
        self.table = engine.load(COLUMNS, rows)
        self.spec = {"source": engine.source, "table": self.table, "label": "y", "prediction": "p"}
        self.spec |= {"by": ["a", "b"], "time": "t", "period": "day", "select": ["fpr"]} | spec

    def store(self, *flags, code=0):
        path = write_spec(self.folder, **self.spec)
        ran = command("materialize", path, "--into", self.private, *flags)
        assert ran.code == code, ran.err
        return ran

    def publish(self, *flags, code=0):
        return self.store("--publish", self.public, *flags, code=code)

    def read(self, part="groups", name=None):
        return self.engine.run(f"SELECT * FROM {name or self.public}_{part}")

    def hidden(self, number):
        own = (row for row in self.read() if str(row["period"]) == str(day(number)))
        return {row["group_name"] for row in own if row["suppressed"]}


@pytest.mark.parametrize("spec", [{}, {"intersections": 2}])
def test_no_linear_program_finds_a_small_set_s_counts_in_them(store_engine, tmp_path, spec):
    days = {n: random_rows(n, a=4, b=3).assign(t=day(n)) for n in range(1, 5)}
    undated = [("a0", "b0", 1, 1, None)] * 30
    rows = [*pd.concat(days.values()).itertuples(index=False), *undated]
    checks = [{"metric": "fpr", "window": 2}, {"max_age": "9999w"}]
    board = Dashboard(store_engine, tmp_path, rows, checks=checks, **spec)
    assert "Published 3 complete days" in board.publish("--until", day(4)).out
    board.store("--until", day(4), "--no-scan")

    groups = board.read()
    assert {str(row["period"]) for row in groups} == {str(day(n)) for n in (1, 2, 3)}
    for number in (1, 2, 3):
        shown = [r for r in groups if str(r["period"]) == str(day(number)) and not r["suppressed"]]
        assert len(shown) > 3
        assert min(row["n"] for row in shown) >= LEAST
        found = disclosed(days[number], ["a", "b"], shown, LEAST)
        assert [each for each in found if not is_told(shown, *each[:2])] == []
    hidden = {(str(row["period"]), row["group_key"]) for row in groups if row["suppressed"]}
    in_window = {key for period, key in hidden if period > str(day(1))}
    assert bool(hidden) or not spec
    for part in ("groups", "disparities", "checks"):
        for row in board.read(part):
            key = row["group_key"]
            if (str(row["period"]), key) in hidden or (part == "checks" and key in in_window):
                figures = {name for name, value in row.items() if isinstance(value, float)}
                assert (bool(row["suppressed"]), row["n"], figures) == (True, None, set())


def test_a_row_of_one_is_hidden_with_its_cover_and_the_rest_is_as_it_is(core_engine, tmp_path):
    rows = people(1, big_f=60, big_m=60, mid_f=20, mid_m=20, one_f=1)
    board = Dashboard(core_engine, tmp_path, rows, checks=[{"metric": "fpr"}], max_age="none")
    board.publish()
    assert board.hidden(1) == {"one", "mid"}
    assert {row["by_a"] for row in board.read()} == {"big", "mid", "one", None}
    audit = fairsql.audit(**board.spec, suppress_below=LEAST)
    stored = fairsql.audit(**board.spec, suppress_below=LEAST, stored=board.private)
    for part in ("groups", "disparities", "checks"):
        assert_matches(board.read(part), getattr(audit, part))
        assert_matches(getattr(stored, part), getattr(audit, part))
        assert_matches(board.read(part, board.private), getattr(fairsql.audit(**board.spec), part))


def test_the_difference_between_two_attributes_is_protected(duck, tmp_path):
    rows = people(1, young_junior=60, old_senior=50, young_senior=3, middle_midway=40)
    board = Dashboard(duck, tmp_path, rows)
    board.publish()
    shown = [row for row in board.read() if not row["suppressed"]]
    assert disclosed(pd.DataFrame(rows, columns=[*COLUMNS]), ["a", "b"], shown, LEAST) == []


def test_what_was_hidden_stays_hidden_and_a_higher_limit_hides_more(duck, tmp_path):
    board = Dashboard(duck, tmp_path, people(1, big_f=90, mid_f=24, low_f=20, few_f=4))
    board.publish()
    assert board.hidden(1) == {"few", "low"}
    # Chosen afresh, mid would now be the cover, and the two nights together would give few.
    duck.insert(board.table, COLUMNS, people(1, low_f=12))
    board.publish()
    assert board.hidden(1) == {"few", "low"}
    board.publish("--suppress-below", 30)
    assert board.hidden(1) == {"few", "low", "mid"}


def test_an_erasure_reaches_them_and_a_run_that_leaves_them_behind_says_so(core_engine, tmp_path):
    rows = [row for n in (1, 2) for row in people(n, big_f=40, big_m=40, mid_f=40, mid_m=40)]
    board = Dashboard(core_engine, tmp_path, rows)
    board.publish()
    core_engine.execute(f"DELETE FROM {board.table} WHERE a = 'mid' AND b = 'm' AND t > '{day(1)}'")
    assert f"only with --publish {board.public}" in board.store("--restate").err
    board.publish("--no-scan")
    assert sorted(row["n"] for row in board.read() if row["group_name"] == "mid") == [40, 80]


def test_periods_stored_without_the_joint_counts_show_one_attribute(core_engine, tmp_path):
    sizes = {"young_junior": 60, "old_senior": 50, "young_senior": 20}
    board = Dashboard(core_engine, tmp_path, [r for n in (1, 2, 3) for r in people(n, **sizes)])
    board.store()
    core_engine.execute(f"DELETE FROM {board.table} WHERE t = '{day(1)}'")
    assert "Run it without --no-scan" in board.publish("--no-scan", code=2).err
    assert f"no group of b is published for {day(1)}. " in board.publish().err
    assert (board.hidden(1), board.hidden(2)) == ({"junior", "senior"}, set())
    with pytest.raises(fairsql.FairsqlError, match="Give a later --since"):
        fairsql.audit(**board.spec, stored=board.private, suppress_below=LEAST)

    core_engine.execute(f"DELETE FROM {board.table} WHERE t = '{day(2)}'")
    board.spec |= {"by": ["c", "b", "a"], "attributes": {"c": {"sql": "a <> 'x'"}}}
    board.publish()
    assert (board.hidden(1), board.hidden(2), board.hidden(3)) == ({"old", "young"}, set(), set())


def test_the_publisher_is_told_of_a_gap_that_has_to_be_hidden(duck, tmp_path):
    pairs = confusion("big", 200, 100, 400, 100) + confusion("harmed", 40, 90, 10, 20)
    rows = [(a, "f", y, p, day(1)) for a, y, p in pairs] + people(1, few_f=4)
    board = Dashboard(duck, tmp_path, rows)
    assert re.search("warning: .*harmed", board.publish().err)
    assert "fail" in {row["verdict"] for row in board.read("disparities", board.private)}
    assert not {"fail", "pass"} & {row["verdict"] for row in board.read("disparities")}


def test_a_run_that_fails_leaves_them_as_they_were(postgres, tmp_path):
    board = Dashboard(
        postgres,
        tmp_path,
        people(1, big_f=40, mid_m=40),
        checks=[{"metric": "fpr"}],
        max_age="none",
    )
    board.publish()
    before = board.read(), board.read("tally", board.private)
    postgres.insert(board.table, COLUMNS, people(2, big_f=40, mid_m=40))
    postgres.execute(f"ALTER TABLE {board.public}_checks ADD CHECK (period < '{day(2)}')")
    assert command(
        "materialize",
        board.folder / "fairness.yml",
        "--into",
        board.private,
        "--publish",
        board.public,
    ).code
    assert (board.read(), board.read("tally", board.private)) == before


def test_with_the_grants_in_the_docs_a_reader_has_them_and_nothing_else(postgres, tmp_path):
    board, role = Dashboard(postgres, tmp_path, people(1, big_f=40, mid_m=40)), unique_name("r")
    names = {"ml": unique_name("ml"), "shared": unique_name("shared"), "dashboard": role}
    board.private, board.public = f"{names['ml']}.fairness", f"{names['shared']}.fairness"
    board.publish()
    [grants] = re.findall(r"```pgsql\n(.*?)```", (ROOT / "docs/monitoring.md").read_text(), re.S)
    postgres.execute(f"CREATE ROLE {role}")
    postgres.execute(re.sub(r"\b(shared|dashboard)\b", lambda word: names[word[0]], grants))
    board.publish("--full-refresh", "--drop-history")
    with psycopg.connect(postgres.source.replace("+psycopg", "")) as reader:
        reader.execute(f"SET ROLE {role}")
        assert reader.execute(f"SELECT COUNT(*) FROM {board.public}_groups").fetchone() == (5,)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.execute(f"SELECT * FROM {board.private}_groups")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"period": None}, "needs time and period"),
        ({"control": "b", "by": "a"}, "can't protect control"),
        ({"score": "p", "select": "auc"}, "auc splits"),
    ],
)
def test_what_can_t_be_protected_is_refused(duck, tmp_path, spec, message):
    board = Dashboard(duck, tmp_path, people(1, big_f=40), **spec)
    assert message in board.publish(code=2).err


def test_no_private_table_nor_one_of_the_user_s_is_published_over(core_engine, tmp_path):
    board = Dashboard(core_engine, tmp_path, people(1, big_f=40))
    core_engine.load({"group_key": "text"}, [("mine",)], name=f"{board.public}_groups")
    assert "did not create it" in board.publish(code=2).err
    schema = "main" if core_engine.name == "duckdb" else "public"
    assert "private tables" in board.store("--publish", f"{schema}.{board.private}", code=2).err
    board.store()
    board.public, board.private = board.private, unique_name("f")
    assert "private tables" in board.publish(code=2).err
