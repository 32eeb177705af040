"""Models, changes, the frontier and drivers give the rows' own figures on every engine."""

import numpy as np
import pandas as pd
import pytest

import fairsql
from tests import support
from tests.sql.test_conformance import on_real_engines, table_in
from tests.support import amounts, awkward
from tests.support.oracle import Oracle, assert_matches
from tests.support.pairs import paired_change, split

MODELS = {
    "O'Brien é": {"prediction": "said"},
    "by score": {"score": "riskScore", "threshold": [0.3, 0.5]},
    "by flag": {"prediction": "decision"},
}
SPEC = {"label": "tp", "by": "group", "models": MODELS, "reference": {"group": "a"}}


def both_ways(engine, result, **spec):
    return support.both_ways(engine, result, table=table_in(engine), **SPEC | spec)


def of_amounts(engine, result, **spec):
    return support.both_ways(engine, result, table=amounts.table_in(engine), by="g", **spec)


def decisions():
    """By model and threshold: 1, 0, or -1 for none."""
    rows, risk = awkward.frame(), awkward._numbers("riskScore")
    by_score = {("by score", t): np.where(risk.isna(), -1, risk >= t) for t in (0.3, 0.5)}
    return {("O'Brien é", None): rows["p"], **by_score, ("by flag", None): rows["p"]}


def test_each_model_has_the_figures_that_it_has_alone(engine):
    expected = pd.concat(
        Oracle(awkward.frame().assign(p=p), ["group"], reference=SPEC["reference"])
        .table("disparities")
        .query("metric in ('fpr', 'ppv')")
        .assign(model=model, threshold=threshold)
        for (model, threshold), p in decisions().items()
    )
    for found in both_ways(engine, "disparities", select=["fpr", "ppv"]):
        assert_matches(found, expected)
        assert list(found["model"].unique()) == list(MODELS)


def test_changes_are_paired_row_by_row(engine):
    rows = amounts.numbers().dropna(subset="s")
    rows = rows.assign(before=amounts.taken(rows, "30%"), after=rows["s"] >= 0.5)
    rows["other"] = amounts.taken(rows.assign(s=rows["w"]), "50%")
    expected = pd.DataFrame(
        {"model": model, "group_name": group, **paired_change(own["before"], own[column] * 1.0)}
        for model, column in (("cut", "after"), ("other", "other"))
        for group, own in [("(all)", rows), *rows.groupby("g")]
    )
    of_a = expected[expected["group_name"] == "a"].set_index("model")["change"]
    gap = expected["change"] - expected["model"].map(of_a)
    expected["difference_change"] = gap.where(expected["group_name"].isin(["b", "c"]))
    models = {
        "first": {"score": "s", "top": "30%"},
        "cut": {"score": "s", "threshold": 0.5},
        "other": {"score": "w", "top": "50%"},
    }
    where = "s BETWEEN 0 AND 2"
    for found in of_amounts(engine, "changes", models=models, select="selection_rate", where=where):
        assert_matches(found, expected.assign(paired=True))


def test_the_frontier_is_of_the_choices_that_none_beats_on_both(engine):
    rows, expected = awkward.frame(), []
    for (model, threshold), p in decisions().items():
        own = rows.assign(p=p, group=rows["group"].fillna("(missing)")).query("y >= 0 and p >= 0")
        fpr = own.query("y == 0").groupby("group")["p"].mean()
        # The others are under 5% of the rows.
        gaps = (fpr[["A", "a ", "(missing)"]] - fpr["a"]).abs()
        expected.append(
            {"model": model, "threshold": threshold, "utility": (own["y"] == own["p"]).mean()}
            | {"gap": gaps.max(), "group_name": gaps.idxmax(), "metric": "fpr"}
        )
    for own in expected:
        rivals = (r for r in expected if (r["utility"], r["gap"]) != (own["utility"], own["gap"]))
        beaten = (r["utility"] >= own["utility"] and r["gap"] <= own["gap"] for r in rivals)
        own["on_frontier"] = not any(beaten)
    assert {own["on_frontier"] for own in expected} == {True, False}
    for found in both_ways(engine, "frontier", select="fpr", max_difference=0.1, min_share=0.05):
        assert_matches(found, pd.DataFrame(expected))


@pytest.mark.slow
def test_drivers_add_up_where_either_side_lacks_a_stratum(engine):
    rows = amounts.numbers()
    rows["selection_rate"] = (rows["s"] >= 0.5).where(rows["s"].notna()).astype(float)
    expected = pd.concat(
        split(rows, metric, group, "b").assign(metric=metric)
        for metric in ("selection_rate", "pay")
        for group in "ac"
    )
    paid = rows.dropna(subset="pay")
    shared = 100 * min((paid["tier"][paid["g"] == g] == 2).mean() for g in "bc") // 1
    spec = {"score": "s", "threshold": 0.5, "amounts": "pay", "select": ["selection_rate", "pay"]}
    for found in of_amounts(engine, "drivers", **spec, control="tier", reference={"g": "b"}):
        assert_matches(found, expected)
        reasons = found[(found["group_name"] == "c") & (found["metric"] == "pay")]["reason"]
        assert set(reasons) == {f"only {shared:.0f}% of one side is in strata that both have"}


@on_real_engines
@pytest.mark.parametrize("table", ["changes", "frontier", "drivers"])
def test_the_plan_has_one_scan(engine, table):
    spec = SPEC | {"table": table_in(engine), "select": "fpr", "control": "dept"}
    sql = fairsql.to_sql(dialect=engine.dialect, result=table, **spec)
    assert engine.scans(sql, table_in(engine)) == 1


@pytest.mark.parametrize("engine", ["postgres", "clickhouse"], indirect=True)
def test_changes_with_weights_strata_and_people_are_those_that_an_audit_derives(engine):
    spec = {"select": ["selection_rate", "ppv"], "reference": "rest", "control": "dept"}
    spec |= {"unit": "n", "weight": "survey", "weight_type": "sampling"}
    in_the_engine, in_duckdb = both_ways(engine, "changes", **spec)
    assert in_duckdb["ratio_change_low"].notna().sum() > 20
    assert_matches(in_the_engine, in_duckdb, tolerance=1e-6)
