"""The short query with verdicts gives an audit's, and never a pass on values that are not clean."""

import itertools
import math

import duckdb
import pytest

import fairsql
from fairsql import dialects
from tests.support import BASIC, GYP, ROOT, command, confusion, rates
from tests.support.rates import COLUMNS, UNLABELLED, assert_as_audited, drawn

SCORED = {"label": "y", "score": "s", "threshold": 0.5, "by": "g"}
RULES = [
    {},
    {"reference": {"g": "b"}},
    {"max_difference": 0.1},
    {"min_ratio": 0.7, "max_ratio": 1.2, "max_difference": 0.2, "min_group_size": 30},
    {"confidence": 0.8, "min_group_size": 0},
]


def plain(**spec):
    return fairsql.to_sql(plain=True, result="disparities", **spec)


def on_engine(engine, rows, columns=COLUMNS, **spec):
    return engine.run(plain(dialect=engine.dialect, table=engine.load(columns, rows), **spec))


@pytest.mark.slow
@pytest.mark.parametrize("inputs", [BASIC, SCORED, BASIC | {"score": "s"}], ids=["p", "s", "both"])
def test_random_tables_get_the_verdicts_and_the_figures_of_an_audit(inputs):
    seen = set()
    for seed, (unlabelled, rules) in enumerate(itertools.product(UNLABELLED, RULES * 2)):
        rows = drawn(seed, unlabelled)
        with duckdb.connect() as connection:
            connection.register("t", rates.frame(rows))
            found = connection.sql(plain(table="t", **inputs | rules)).df()
        seen |= assert_as_audited(found, rows, **inputs | rules)
    assert seen == {"pass", "fail", "inconclusive", "undefined", "reference"}


@pytest.mark.slow
@pytest.mark.parametrize(("inputs", "unlabelled"), [(BASIC, "none"), (SCORED, "the end of a bin")])
def test_every_engine_gives_them(engine, inputs, unlabelled):
    rows = drawn(3, unlabelled, sizes=[1500, 700, 25, 4])
    assert len(assert_as_audited(on_engine(engine, rows, **inputs), rows, **inputs)) >= 4


def test_a_gap_that_could_be_chance_among_many_groups_is_no_fail(duck):
    rows = confusion("a", fp=300, tn=700) + confusion("b", fp=25, tn=22)
    others = [row for name in "cdefghijkl" for row in confusion(name, fp=30, tn=70)]
    for table, verdict in ((rows, "fail"), (rows + others, "inconclusive")):
        found = on_engine(duck, table, GYP, **BASIC, select="fpr")[1]
        assert (found["group_name"], found["verdict"]) == ("b", verdict)
        assert found["ratio_low"] > 1.25


@pytest.mark.parametrize(
    ("odd", "spec"),
    [
        (("c", 2, 1, 0.5), BASIC),
        (("c", 1, 0.4, 0.5), BASIC),
        (("c", -1, 1, 0.5), BASIC),
        (("c", 1, 1, math.nan), SCORED),
        (("c", 1, 1, math.inf), BASIC | {"score": "s"}),
        (("c", 1, 1, 1.5), SCORED | {"score_range": [0, 1]}),
    ],
)
def test_one_value_that_is_not_clean_leaves_every_verdict_undefined(core_engine, odd, spec):
    same = [(g, y, p, 0.25 + p / 2) for g in "ab" for y in (0, 1) for p in (0, 1)] * 500
    columns = dict.fromkeys(COLUMNS, "double") | {"g": "text"}
    clean, spoilt = (on_engine(core_engine, r, columns, **spec) for r in (same, [*same, odd]))
    assert {row["verdict"] for row in clean} == {"reference", "pass"}
    assert {(row["verdict"], row["value"], row["reason"]) for row in spoilt} == {
        ("undefined", None, "an outcome or a score is invalid")
    }


def test_a_file_s_blanks_are_missing_and_its_words_are_invalid(tmp_path):
    def verdicts(last_line):
        lines = [f"{g},{y},{s}" for g in ("a", " b") for y in (0, 1) for s in (0.2, 0.7)] * 500
        (path := tmp_path / "t.csv").write_text("\n".join(["g,y,s", *lines, last_line]))
        found = duckdb.sql(plain(source=path, **SCORED, select="fpr")).df()
        return dict(zip(found["group_name"], found["verdict"], strict=True))

    assert verdicts("a,,") == {"a": "reference", "b": "pass"}
    assert verdicts("a,maybe,0.2") == verdicts("a,1,high") == {"a": "undefined", "b": "undefined"}


def test_a_group_of_nan_is_missing_and_so_is_no_reference(core_engine):
    rows = confusion(math.nan, 90, 90, 90, 90) + confusion(1.0, 50, 50, 50, 50)
    found = on_engine(core_engine, rows, GYP | {"g": "double"}, **BASIC, select="fpr")
    assert [(row["group_name"], row["reference_group"]) for row in found] == [
        *(("(missing)", "1"), ("1", "1"))
    ]


def test_an_absent_reference_is_not_replaced_by_another_group(duck):
    rows = confusion("a", 50, 50, 50, 50) + confusion("b", 50, 50, 50, 50)
    found = on_engine(duck, rows, GYP, **BASIC, reference={"g": "c"})
    assert {(row["verdict"], row["reason"]) for row in found} == {
        ("undefined", "the reference group is absent")
    }


def test_the_command_judges_an_intersection_in_a_file_without_a_label():
    flags = (ROOT / "fixtures/lending.csv", "--prediction", "declined", "--by", "sex,region")
    found = duckdb.sql(command("sql", *flags, "--plain", "--result", "disparities").out).df()
    wanted = fairsql.audit(flags[0], prediction="declined", by=[["sex", "region"]]).disparities
    assert dict(found[["group_name", "verdict"]].values) == dict(
        wanted[["group_name", "verdict"]].values
    )


@pytest.mark.parametrize(
    ("names", "inputs"),
    [([each.name for each in dialects.ALL], BASIC), (["duckdb", "postgres"], SCORED)],
)
def test_eleven_rates_take_at_most_a_hundred_lines(names, inputs):
    for name in names:
        assert len(plain(dialect=name, table="loans", **inputs).splitlines()) <= 100, name


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"unit": "id"}, "can't allow for unit"),
        ({"reference": "highest"}, "reference: highest"),
        ({"unknown": "n/a", "min_share": "2%"}, "unknown or min_share"),
        ({"decide_by": "estimate"}, "decide_by"),
        ({"simultaneous": True}, "simultaneous"),
        ({"select": "mcc"}, "mcc is not one"),
        ({"per": "site"}, "can't apply per"),
    ],
)
def test_what_would_change_a_verdict_is_refused_with_a_way_that_works(fields, cause):
    spec = BASIC | {"table": "t"} | fields
    with pytest.raises(fairsql.FairsqlError, match=f"{cause}.*leave out --plain.*disparities"):
        plain(**spec)
    assert "SELECT" in fairsql.to_sql(result="disparities", **spec)
