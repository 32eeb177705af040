"""Nothing passes on a sliver of the people, or against a reference that leads by luck."""

import datetime

import numpy as np
import pandas as pd
import pytest

import fairsql
from tests.support import both_ways, row

COLUMNS = {"g": "text", "p": "int", "k": "text"}
HIRED = {"prediction": "p", "by": "g", "favourable": "positive"}


def hired(group, taken, applied, stratum="x"):
    return [(group, int(i < taken), stratum) for i in range(applied)]


def frame(rows):
    return pd.DataFrame(rows, columns=list(COLUMNS))


def test_no_pass_and_no_split_where_most_of_a_side_is_in_strata_of_its_own(core_engine):
    rows = hired("a", 2000, 4000) + hired("b", 500, 1000) + hired("b", 2400, 4800, "y")
    spec = HIRED | {"table": core_engine.load(COLUMNS, rows), "control": "k"}
    spec |= {"reference": {"g": "a"}, "max_difference": 0.9}
    why = "only 17% of one side is in strata that both have"
    check = {"metric": "selection_rate", "strict": True}
    for checks in both_ways(core_engine, "checks", **spec, checks=[check]):
        found = row(checks, "b")
        assert (found["verdict"], found["reason"], found["blocking"]) == ("inconclusive", why, True)
    drivers = fairsql.audit(core_engine.source, **spec).drivers
    assert tuple(row(drivers, "b", stratum="(all)")[["contribution", "reason"]]) == (0, why)
    assert drivers[["within", "mix"]].isna().all(axis=None)


def test_an_amount_does_not_pass_on_the_few_grades_that_both_sides_have():
    grades = np.concatenate([np.repeat([1, 2], [1000, 200]), np.repeat([2, 3], [200, 1000])])
    rows = pd.DataFrame({"g": np.repeat(["a", "b"], 1200), "k": grades})
    rows["pay"] = 1000 * grades + rows.index % 5
    audit = fairsql.audit(rows, by="g", amounts="pay", control="k")
    assert row(audit.disparities, "b")["verdict"] == "inconclusive"
    assert "only 16% of one side" in audit.summary()


LUCKY = hired("A", 2500, 5000) + hired("B", 1500, 5000) + hired("C", 6, 11)


@pytest.mark.parametrize("reference", ["best", "highest"])
def test_eleven_people_who_lead_by_luck_are_not_the_reference(core_engine, reference):
    spec = HIRED | {"table": core_engine.load(COLUMNS, LUCKY), "reference": reference}
    for found in both_ways(core_engine, "disparities", **spec):
        assert tuple(row(found, "B")[["reference_group", "verdict"]]) == ("A", "fail")


@pytest.mark.slow
@pytest.mark.parametrize(
    "more",
    [
        {"control": "k"},
        {"unit": "id"},
        {"control": "k", "unit": "id"},
        {"weight": "w", "weight_type": "sampling"},
    ],
)
def test_the_reference_has_the_best_bound_under_control_unit_and_weights(more):
    rows = frame(LUCKY + hired("C", 16, 30)).assign(id=lambda r: r.index, w=2.5)
    rows["k"] = rows.index % 2
    audit = fairsql.audit(rows, **HIRED, reference="best", **more)
    assert tuple(row(audit.disparities, "B")[["reference_group", "verdict"]]) == ("A", "fail")
    if "control" in more:
        assert set(audit.drivers["reference_group"]) == {"A"}


def test_where_estimates_decide_the_reference_has_the_best_estimate():
    audit = fairsql.audit(frame(LUCKY), **HIRED, reference="best", decide_by="estimate")
    assert set(audit.disparities["reference_group"]) == {"C"}


def test_unknown_people_do_not_push_a_group_under_min_share(core_engine):
    rows = hired("A", 45, 90) + hired("B", 45, 90) + hired("C", 5, 50) + hired(None, 900, 3000)
    spec = HIRED | {"table": core_engine.load(COLUMNS, rows), "min_share": "2%"}
    for checks in both_ways(core_engine, "checks", **spec, checks=[{"metric": "selection_rate"}]):
        assert tuple(row(checks, "C")[["verdict", "blocking"]]) == ("fail", True)
    # The city's rule counts everyone.
    for impact in both_ways(core_engine, "impact", **spec):
        assert pd.isna(row(impact, "C")["impact_ratio"])


def test_with_min_share_nine_people_can_be_the_comparator_as_in_the_city_s_rule(tmp_path):
    rows = frame(hired("A", 8, 9) + hired("B", 60, 100) + hired("C", 55, 100))
    audit = fairsql.audit(rows, **HIRED, min_share="2%")
    assert row(audit.impact, "B")["impact_ratio"] == pytest.approx(0.675)
    audit.to_markdown(tmp_path / "impact.md", layout="impact")
    assert "No impact ratio below" not in (tmp_path / "impact.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("scores", [[1, 2, 4, 9], [1, 2, 4, 9, 20], [1, 3, 3, 3, 7, 8]])
def test_the_page_of_a_scoring_rate_gives_the_median(scores, tmp_path):
    rows = pd.DataFrame({"g": "a", "s": scores})
    audit = fairsql.audit(rows, score="s", top="50%", by="g", favourable="positive")
    audit.to_markdown(tmp_path / "impact.md", layout="impact")
    assert f"The median score is {np.median(scores):g}." in (tmp_path / "impact.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("n_models", [2, 3])
def test_identical_models_that_lack_different_rows_show_no_change(core_engine, n_models):
    rows = frame(hired("a", 300, 1000) + hired("b", 300, 900))[["g", "p"]].astype(object)
    lacking = {"old": range(150), "new": range(1000, 1150), "third": range(500, 700)}
    names = list(lacking)[:n_models]
    for name in names:
        rows[name] = rows["p"].where(~rows.index.isin(lacking[name]), None)
    columns = {"g": "text"} | dict.fromkeys(["p", *names], "int")
    spec = {"table": core_engine.load(columns, rows.to_numpy().tolist()), "by": "g"}
    spec["models"] = {name: {"prediction": name} for name in names}
    for changes in both_ways(core_engine, "changes", **spec):
        assert set(changes["change"]) == {0}
        assert row(changes, "b", model="new")["value"] == pytest.approx(150 / 750)
        assert row(changes, "b", model="new")["difference_change"] == 0


def test_ties_that_take_most_places_from_a_top_leave_it_undefined(core_engine):
    rows = [("a", 9)] * 5 + [("b", 9)] * 5 + [("a", 8)] * 175 + [("b", 8)] * 25
    rows += [("a", 1)] * 70 + [("b", 1)] * 220
    spec = {"table": core_engine.load({"g": "text", "s": "int"}, rows), "score": "s", "by": "g"}
    spec |= {"favourable": "positive"}
    for impact in both_ways(core_engine, "impact", **spec, top="40%"):
        assert impact["impact_ratio"].isna().all()
        assert row(impact, "b")["reason"].endswith("under half of its places; try 2.00% or 42.00%")
    for impact in both_ways(core_engine, "impact", **spec, top="42.00%"):
        assert row(impact, "b")["impact_ratio"] == pytest.approx(30 / 180)


@pytest.mark.slow
def test_ties_are_held_against_each_period_s_places_when_periods_are_pooled(core_engine):
    day = [("a", 9)] * 20 + [("b", 9)] * 20 + [("a", 8)] * 175 + [("b", 8)] * 25 + [("b", 1)] * 150
    rows = [(*each, datetime.date(2025, 3, i)) for i in range(1, 11) for each in day]
    spec = {"table": core_engine.load({"g": "text", "s": "int", "t": "date"}, rows)}
    spec |= {"score": "s", "by": "g", "time": "t", "period": "day"}
    spec["checks"] = [{"metric": "selection_rate", "window": 10}]
    for checks in both_ways(core_engine, "checks", **spec, top=100):
        assert row(checks, "b")["reason"].endswith("under half of its places; try 40 or 240")
    for checks in both_ways(core_engine, "checks", **spec, top=70):
        assert row(checks, "b")["ratio"] == 1
    spec = spec | {"checks": [], "select": "selection_rate"}
    pooled = fairsql.audit(core_engine.source, **spec, top=100).summary()
    assert "Nothing could be judged" in pooled
    assert "ties leave top under half of its places; try 40 or" in pooled


def test_standalone_sql_of_top_is_undefined_if_the_source_changes_between_its_passes(duck):
    table = duck.load({"g": "text", "s": "double"}, [("ab"[i % 2], i) for i in range(20_000)])
    spec = {"query": f"SELECT * FROM {table} WHERE random() < 0.5", "score": "s", "by": "g"}
    statement = fairsql.to_sql(dialect="duckdb", **spec, top="3%", select="selection_rate")
    assert "undefined" in {found["verdict"] for _ in range(3) for found in duck.run(statement)}


def test_a_source_that_changes_between_the_passes_of_top_is_an_error(duck):
    table = duck.load({"g": "text", "s": "double"}, [("ab"[i % 2], i) for i in range(20_000)])
    query = f"SELECT * FROM {table} WHERE random() < 0.5"
    # Two samples can have the same size by chance, but hardly three times running.
    with pytest.raises(fairsql.FairsqlError, match="found other rows the second time"):
        [fairsql.audit(duck.source, query=query, score="s", top="3%", by="g") for _ in range(3)]


def triaged(group, counts):
    """A tenth of each class but the lowest is put one class too low."""
    return [(group, y, max(y - (i % 10 == 0), 0)) for y, n in enumerate(counts) for i in range(n)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "more", [{}, {"unit": "id"}, {"control": "k"}, {"weight": "w", "weight_type": "sampling"}]
)
def test_a_sicker_group_that_is_triaged_alike_is_not_under_triaged(more):
    rows = triaged("a", [6000, 2000, 2000]) + triaged("b", [1000, 4000, 4000])
    rows = pd.DataFrame(rows, columns=["g", "y", "p"])
    rows = rows.assign(id=rows.index, k=rows.index // 10 % 2, w=2.0)
    spec = {"task": "multiclass", "classes": [0, 1, 2], "label": "y", "prediction": "p", "by": "g"}
    audit = fairsql.audit(rows, **spec, select="under_rate", **more)
    found = row(audit.disparities, "b")
    assert (found["ratio"], found["verdict"]) == (pytest.approx(1), "pass")
    raw = [row(audit.groups, g, **{"class": "(all)"})["under_rate"] for g in "ab"]
    assert raw == pytest.approx([0.04, 0.8 / 9])
