"""Every engine, through `audit` and through standalone SQL, gives the oracle's numbers."""

import datetime
from collections import Counter
from functools import cache

import pandas as pd
import pytest

import fairsql
from tests import support
from tests.support import awkward
from tests.support.oracle import CRITERIA, Oracle, assert_matches

REAL = ["duckdb", "postgres", "sqlite", "mariadb", "mysql", "clickhouse", "spark", "trino"]
on_real_engines = pytest.mark.parametrize("engine", REAL, indirect=True)
table_in = cache(awkward.load)


def standalone(engine, result, **spec):
    spec = {"table": table_in(engine)} | spec
    return engine.run(fairsql.to_sql(dialect=engine.dialect, result=result, **spec))


def both_ways(engine, result, **spec):
    return support.both_ways(engine, result, **{"table": table_in(engine)} | spec)


@on_real_engines
@pytest.mark.parametrize("scenario", awkward.SCENARIOS)
def test_audit_matches_the_oracle(engine, scenario):
    build, tables = awkward.SCENARIOS[scenario]
    spec, oracle = build()
    audit = fairsql.audit(engine.source, table=table_in(engine), **spec)
    for table in tables:
        assert_matches(getattr(audit, table), oracle.table(table))


@pytest.mark.parametrize(
    ("scenario", "table"),
    [(name, table) for name, (_, tables) in awkward.SCENARIOS.items() for table in tables],
)
def test_standalone_sql_matches_the_oracle(engine, scenario, table):
    spec, oracle = awkward.SCENARIOS[scenario][0]()
    assert_matches(standalone(engine, table, **spec), oracle.table(table))


def test_every_metric_matches_the_oracle_in_the_code_that_spark_generates(spark):
    spec, oracle = awkward.SCENARIOS["unknowns"][0]()
    with spark.as_installed():
        for found in both_ways(spark, "disparities", **spec):
            assert_matches(found, oracle.table("disparities"))


@pytest.mark.parametrize("table", awkward.EVERY_TABLE)
def test_standalone_sql_runs_in_psql_and_equals_audit_in_every_column(postgres, table):
    spec = awkward.SCENARIOS["plain"][0]()[0] | {"table": table_in(postgres)}
    printed = postgres.psql(fairsql.to_sql(dialect="postgres", result=table, **spec))
    assert_matches(printed, getattr(fairsql.audit(postgres.source, **spec), table))


def test_keys_and_row_order_are_the_same_everywhere(engine, request):
    if engine.name == "snowflake":
        reason = "fakesnow runs on DuckDB, whose cast writes the float 1 as 1.0"
        request.applymarker(pytest.mark.xfail(reason=reason))
    spec = {"prediction": "said", "by": ["group", "dept", (awkward.ETHNICITY, "dept")]}
    for groups in both_ways(engine, "groups", **spec, where="dept = 1"):
        assert list(groups["group_key"]) == [
            "(all)",
            *("group=(all)", "group=%null", "group=A", "group=a", "group=a ", "group=none"),
            "dept=1",
            "Race/Ethnicity=50%25%25 a :b&dept=1",
            "Race/Ethnicity=O'Brien&dept=1",
            "Race/Ethnicity=a\\b&dept=1",
            "Race/Ethnicity={{ x }} ${x}&dept=1",
            "Race/Ethnicity=日本 %26 á&dept=1",
        ]


def test_boolean_and_integer_groups_match_their_reference(engine):
    spec = {"prediction": "said", "by": ["Age >= 62", "heads"]}
    rows = awkward.frame()
    for found in both_ways(
        engine, "disparities", **spec, reference={"Age >= 62": True, "heads": 2}
    ):
        sizes = found[found["verdict"] == "reference"]["n"].tolist()
        assert sizes == [
            (m & (rows["p"] >= 0)).sum() for m in (rows["Age >= 62"].eq(True), rows["heads"] == 2)
        ]


@pytest.mark.parametrize(
    ("time", "period", "frequency"),
    [
        ("at_utc", "day", "D"),
        ("at_local", "week", "W-SUN"),
        ("day", "quarter", "Q"),
        ("at_utc", "year", "Y"),
    ],
)
def test_periods_are_cut_in_utc_and_weeks_start_on_monday(engine, time, period, frequency):
    starts = pd.to_datetime(awkward.frame()["day"]).dt.to_period(frequency).dt.start_time
    expected = Counter(str(start)[:10] for start in starts)
    for groups in both_ways(
        engine, "groups", prediction="said", by="dept", time=time, period=period
    ):
        totals = groups[groups["attribute"] == "(all)"]
        days = ["NaT" if pd.isna(day) else str(day)[:10] for day in totals["period"]]
        assert dict(zip(days, totals["n"], strict=True)) == expected


@pytest.mark.parametrize("time", ["at_utc", "at_local", "day"])
def test_a_date_and_a_span_bound_the_scan_in_utc(engine, time):
    since, until = datetime.date(2025, 1, 3), datetime.date(2025, 1, 20)
    span = (datetime.datetime.now(datetime.UTC).date() - until).days
    expected = sum(day is not None and since <= day < until for day in awkward.frame()["day"])
    spec = {"prediction": "said", "by": "dept", "time": time, "since": since, "until": f"{span}d"}
    for groups in both_ways(engine, "groups", **spec):
        assert groups["n"][0] == expected


def test_checks_judge_pooled_periods_by_their_own_rules(engine):
    spec = {
        "label": "tp",
        "prediction": "said",
        "by": ["group"],
        "time": "at_utc",
        "period": "week",
    }
    checks = [
        {"name": "pooled", "metric": "selection_rate", "lag": 1, "window": 4, "confidence": 0.9},
        {
            "name": "each",
            "criterion": "equal_fpr",
            "periods": "all",
            "window": 2,
            "max_difference": 0.2,
        },
        {"name": "too early", "metric": "tpr", "lag": 30},
    ]
    rows = awkward.frame()
    weeks = pd.to_datetime(rows["day"]).dt.to_period("W-SUN").dt.start_time

    def judged(name, metric, last, window, **rules):
        pooled = rows[weeks.between(last - pd.Timedelta(weeks=window - 1), last)]
        found = Oracle(pooled, ["group"], **rules).table("disparities")
        return found[found["metric"] == metric].assign(check_name=name, period=last)

    expected = pd.concat(
        [judged("pooled", "selection_rate", weeks.max() - pd.Timedelta(weeks=1), 4, confidence=0.9)]
        + [judged("each", "fpr", week, 2, max_difference=0.2) for week in weeks.dropna().unique()]
    )
    expected["blocking"] = expected["verdict"] == "fail"
    assert expected["blocking"].any()
    for found in both_ways(engine, "checks", **spec, checks=checks, max_age="2d"):
        assert_matches(found[found["check_name"].isin(["pooled", "each"])], expected)
        others = found[found["check_name"].isin(["too early", "max_age"])]
        assert list(others["verdict"]) == ["undefined", "fail"]
        assert all(others["blocking"])


@pytest.mark.parametrize(
    "mistake",
    [
        {"label": "outcome"},
        {"label": "outcome", "positive": "Defualt", "predicted_positive": "yes"},
        {"label": "outcome", "positive": "default"},
        {"label": "tp", "where": "heads > 99"},
    ],
    ids=["unknown labels", "misspelt positive", "predictions spelt otherwise", "no rows"],
)
def test_a_whole_table_mistake_blocks_in_standalone_sql(engine, mistake):
    spec = {"prediction": "said", "by": "group", "checks": [{"criterion": "demographic_parity"}]}
    rows = standalone(engine, "checks", **spec, **mistake)
    assert {(row["verdict"], bool(row["blocking"])) for row in rows} == {("undefined", True)}


@on_real_engines
@pytest.mark.parametrize("table", [*awkward.EVERY_TABLE, "checks", "audit"])
def test_the_plan_has_one_scan(engine, table):
    spec = awkward.SCENARIOS["plain"][0]()[0] | {"table": table_in(engine), "reference": "rest"}
    spec |= {"time": "day", "period": "month", "checks": [{"criterion": "equal_calibration"}]}
    if table == "audit":
        sql = fairsql.audit(engine.source, **spec).sql
    else:
        sql = fairsql.to_sql(dialect=engine.dialect, result=table, **spec)
    assert engine.scans(sql, table_in(engine)) == 1


@on_real_engines
@pytest.mark.parametrize(
    ("spec", "scans"),
    [
        ({"task": "multiclass", "label": "outcome", "prediction": "said", "amounts": "points"}, 1),
        ({"score": "riskScore", "top": ["3%", "9%"], "per": "model"}, 2),
    ],
    ids=["classes and an amount", "top"],
)
def test_only_top_takes_a_second_scan(engine, spec, scans):
    spec = spec | {"table": table_in(engine), "by": "group", "select": "selection_rate"}
    sql = fairsql.to_sql(dialect=engine.dialect, result="groups", **spec)
    assert engine.scans(sql, table_in(engine)) == scans


@on_real_engines
def test_a_query_is_audited_and_its_table_may_share_a_stage_s_name(engine):
    engine.load({"g": "text", "p": "int"}, [("a", 1), ("a", 0), ("b", 1), ("c", 1)], name="tally")
    spec = {"table": None, "query": "SELECT g, p FROM tally WHERE g <> 'c' -- not c", "by": "g"}
    for groups in both_ways(engine, "groups", **spec, prediction="p"):
        assert list(groups["n"]) == [3, 2, 1]


@on_real_engines
def test_scores_held_as_text_are_read_and_a_bad_one_is_named(engine):
    table = engine.load({"g": "text", "s": "text"}, [("a", "0.6"), ("a", "NA"), ("b", "0.7x")])
    spec = {"table": table, "score": "s", "threshold": 0.5, "by": "g"}
    total = fairsql.audit(engine.source, **spec, where="g = 'a'").groups.iloc[0]
    assert (total["n"], total["n_missing_score"], total["mean_score"]) == (2, 1, 0.6)
    with pytest.raises(fairsql.FairsqlError, match=r"0\.7x"):
        fairsql.audit(engine.source, **spec)


@on_real_engines
def test_a_misspelt_table_or_column_is_answered_with_the_nearest(engine):
    table = table_in(engine)
    with (
        engine.as_installed(),
        pytest.raises(fairsql.FairsqlError, match=f'Did you mean "{table}"'),
    ):
        fairsql.audit(engine.source, table=table[:-1], prediction="said", by="group")
    with pytest.raises(fairsql.FairsqlError, match='Did you mean "said"'):
        fairsql.audit(engine.source, table=table, prediction="siad", by="group")


@on_real_engines
def test_too_many_groups_are_refused(engine):
    with pytest.raises(fairsql.FairsqlError, match="edges"):
        fairsql.audit(
            engine.source, table=table_in(engine), prediction="said", by="n", max_groups=20
        )


@pytest.mark.parametrize(
    ("scenario", "select"),
    [
        ("plain", ["fpr", "demographic_parity"]),
        ("plain", ["mcc", "cost", "balance_positive_class"]),
        ("monthly", ["auc", "tpr"]),
    ],
)
def test_selected_metrics_have_the_numbers_of_the_whole_audit(engine, scenario, select):
    spec, oracle = awkward.SCENARIOS[scenario][0]()
    metrics = [name for subject in select for name in CRITERIA.get(subject, [subject])]
    expected = oracle.table("disparities").query("metric in @metrics")
    assert len(expected["metric"].unique()) == len(metrics)
    for found in both_ways(engine, "disparities", **spec, select=select):
        assert_matches(found, expected)


@pytest.mark.parametrize(("passes", "is_nightly"), [(85, False), (100, True)])
def test_spark_s_analyzer_needs_at_most_so_many_of_its_100_passes(spark, passes, is_nightly):
    spec = awkward.SCENARIOS["sweep"][0]()[0] | {"time": "at_utc", "period": "month"}
    spec |= {"metrics": {"mixed": "auc - mean_score + fp / n"}, "max_age": "2d"}
    subjects = ["mixed", "fpr_fnr_ratio", "brier", "mean_score", "calibration_gap", "fpr"]
    spec["checks"] = [{"metric": name, "window": 2, "periods": "all"} for name in subjects]
    if is_nightly:
        spec |= {"unit": "n", "expect": {"min_rows": 3}}
        baseline = {"since": "2025-01-01", "until": "2025-02-01"}
        spec["checks"].append({"metric": "fpr", "baseline": baseline})
    sql = fairsql.to_sql(dialect="spark", table=table_in(spark), result="checks", **spec)
    spark.source.conf.set("spark.sql.analyzer.maxIterations", str(passes))
    try:
        assert "blocking" in spark.source.sql(sql).columns
    finally:
        spark.source.conf.unset("spark.sql.analyzer.maxIterations")
