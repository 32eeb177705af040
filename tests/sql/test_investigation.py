"""Thresholds, derived groups, hidden subgroups, strata, weights and the user's own metrics."""

import itertools

import numpy as np
import pandas as pd
import pytest

import fairsql
from fairsql import FairsqlError
from tests.support import BASIC, GYP, LENDING, audit_rows, command, confusion, row, write_spec
from tests.support.oracle import assert_matches
from tests.support.synthetic import SCORED, random_table

# Admitted and applied in departments A to F (Bickel, Hammel and O'Connell, 1975).
BERKELEY = {
    "Men": [(512, 825), (353, 560), (120, 325), (138, 417), (53, 191), (22, 373)],
    "Women": [(89, 108), (17, 25), (202, 593), (131, 375), (94, 393), (24, 341)],
}
COUNTED = {"weight": "w", "weight_type": "frequency"}


def test_a_thousand_thresholds_are_each_exact_and_the_tally_grows_linearly(core_engine):
    random = np.random.default_rng(0)
    scores, cuts = random.random(4000).round(3), [i / 1000 for i in range(1000)]
    table = core_engine.load({"g": "text", "s": "double"}, [("a", s) for s in scores.tolist()])
    audit = fairsql.audit(core_engine.source, table=table, score="s", threshold=cuts, by="g")
    found = audit.groups.query("group_name == 'a'")
    assert list(found["threshold"]) == cuts
    assert list(found["selection_rate"]) == [(scores >= cut).mean() for cut in cuts]
    assert len(core_engine.run(audit.sql)) <= 2 * len(cuts)


def test_the_terminal_shows_criteria_and_accuracy_by_threshold():
    out = command("audit", LENDING, "--threshold", 0.3, "--threshold", 0.5).out
    table = pd.read_csv(LENDING.with_suffix(".csv"))
    accuracy = [f"{((table['risk'] >= t) == table['defaulted']).mean():.1%}" for t in (0.3, 0.5)]
    lines = [line.split() for line in out.splitlines()]
    assert ["overall", "accuracy", *accuracy] in lines
    assert ["equal_fpr", "FAIL", "FAIL"] in lines


def test_attributes_are_derived_from_edges_a_map_and_sql(core_engine):
    attributes = {
        "band": {"column": "years", "edges": [25, 45]},
        "standing": {"column": "g", "map": {"high": ["a"], "low": ["b", "c"]}},
        "veteran": {"sql": "years > 30"},
    }
    rows = [("a", 1, 1, 24), ("b", 1, 1, 25), ("c", 1, 1, 44), ("d", 1, 1, 45), (None, 1, 1, None)]
    audit = audit_rows(
        core_engine, rows, GYP | {"years": "int"}, attributes=attributes, by=list(attributes)
    )
    assert dict(zip(audit.groups["group_key"], audit.groups["n"], strict=True)) == {
        "(all)": 5,
        **{"band=%null": 1, "band=< 25": 1, "band=25 to < 45": 2, "band=>= 45": 1},
        **{"standing=%null": 1, "standing=high": 1, "standing=low": 2, "standing=d": 1},
        **{"veteran=%null": 1, "veteran=false": 2, "veteran=true": 2},
    }


def test_a_gap_that_only_a_three_way_intersection_shows_comes_first(core_engine):
    # The offsets sum to 0 along every attribute, so each single attribute and pair is at 0.5.
    offsets = {"x": 2, "y": -1, "z": -1}
    rows = []
    for a, b, c in itertools.product(offsets, repeat=3):
        selected = 1000 - 100 * offsets[a] * offsets[b] * offsets[c]
        rows += [(a, b, c, 1, selected), (a, b, c, 0, 2000 - selected)]
    rows += [("tiny", "x", "x", 0, 12)]
    columns = {"a": "text", "b": "text", "c": "text", "p": "int", "w": "int"}
    spec = {"label": None, "by": ["a", "b", "c"], "intersections": 3, "reference": "rest"}
    audit = audit_rows(core_engine, rows, columns, **spec, **COUNTED)
    assert audit.groups["attribute"].nunique() == 8
    assert tuple(audit.findings.iloc[0][["group_name", "rank"]]) == ("x & x & x", 1)
    large = audit.findings[audit.findings["n"] > 12]
    assert set(large["attribute"]) == {"a & b & c"}
    assert list(audit.findings.columns) == [*audit.disparities.columns, "rank"]


@pytest.mark.slow
@pytest.mark.simulation
def test_on_fair_data_at_most_5_percent_of_simultaneous_runs_report_anything():
    random, runs, size = np.random.default_rng(3), 200, 200 * 900
    table = pd.DataFrame({name: random.integers(0, 3, size) for name in "abc"})
    table = table.assign(run=np.arange(size) % runs, y=random.random(size) < 0.4)
    table["p"] = random.random(size) < np.where(table["y"], 0.7, 0.2)
    spec = BASIC | {"by": ["a", "b", "c"], "intersections": 3, "per": "run"}
    assert fairsql.audit(table, **spec, simultaneous=True).findings["run"].nunique() <= 0.05 * runs
    assert fairsql.audit(table, **spec).findings["run"].nunique() > 0.05 * runs


@pytest.mark.slow
@pytest.mark.simulation
@pytest.mark.parametrize(("group_size", "reference_size"), [(10, 10), (10, 2000), (15, 2000)])
def test_nor_do_calibrated_scores_in_many_tiny_groups(group_size, reference_size):
    random, runs = np.random.default_rng(4), 20
    groups = np.repeat(np.arange(301), [reference_size] + [group_size] * 300)
    table = pd.DataFrame({"g": np.tile(groups, runs), "run": np.arange(runs).repeat(len(groups))})
    table["s"] = random.random(len(table))
    table["y"] = random.random(len(table)) < table["s"]
    audit = fairsql.audit(table, label="y", score="s", by="g", per="run", simultaneous=True)
    assert audit.findings["run"].nunique() <= 0.05 * runs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("second", "applies"),
    [((300, 50, 350, 100), True), ((150, 80, 520, 50), False), ((400, 0, 400, 0), False)],
    ids=["base rates differ", "base rates agree", "perfect model"],
)
def test_the_trade_off_is_explained_only_when_it_applies(tmp_path, second, applies):
    first = (160, 60, 540, 40) if second[1] else (200, 0, 600, 0)
    rows = confusion("a", *first) + confusion("b", *second)
    pd.DataFrame(rows, columns=list(GYP)).to_csv(tmp_path / "t.csv", index=False)
    spec = write_spec(tmp_path, source="t.csv", **BASIC)
    assert ("can meet every criterion" in " ".join(command("audit", spec).out.split())) is applies
    assert command("report", spec, "-o", tmp_path / "r.html").code == 0
    page = (tmp_path / "r.html").read_text()
    # 0.5 / 0.5 * (60 / 160) * 0.8
    assert ("would have to be 30.0% against 10.0%" in page) is applies


def berkeley(engine, skip=(), **spec):
    rows = [
        (sex, department, admitted, count)
        for sex, departments in BERKELEY.items()
        for department, (yes, applied) in zip("ABCDEF", departments, strict=True)
        for admitted, count in ((1, yes), (0, applied - yes))
        if (sex, department) not in skip
    ]
    columns = {"g": "text", "department": "text", "p": "int", "w": "int"}
    return audit_rows(engine, rows, columns, label=None, **COUNTED, **spec)


def test_controlling_for_department_reverses_the_berkeley_gap(core_engine):
    raw, controlled = berkeley(core_engine), berkeley(core_engine, control="department")
    assert list(raw.disparities["value"].round(4)) == [0.4452, 0.3035]
    assert list(controlled.disparities["value"].round(4)) == [0.3873, 0.4300]
    assert any("reverses the gap in selection rate" in note for note in controlled.notes)
    assert row(raw.criteria, "Women")["verdict"] == "fail"
    assert row(controlled.criteria, "Women")["verdict"] == "pass"


def test_a_stratum_that_a_group_lacks_is_disclosed_and_widens_its_interval(core_engine):
    audit = berkeley(core_engine, skip=[("Women", "A")], control="department")
    women, lacking = row(audit.disparities, "Women"), 825 / (4526 - 108)
    assert any("Women lacks department=A" in note for note in audit.notes)
    assert women["coverage"] == pytest.approx(1 - lacking)
    assert women["high"] - women["low"] > lacking


def test_each_slice_has_its_own_reference(core_engine):
    found = berkeley(core_engine, per="department").disparities.query("verdict == 'reference'")
    assert list(found["group_name"]) == ["Men", "Men", "Women", "Men", "Women", "Men"]


def test_a_table_of_counts_equals_its_expanded_form():
    table = random_table(1).assign(w=lambda t: t.index % 4)
    counted = fairsql.audit(table, **SCORED, **COUNTED)
    expanded = fairsql.audit(table.loc[table.index.repeat(table["w"])], **SCORED)
    for name in ("groups", "disparities", "calibration"):
        assert_matches(getattr(counted, name), getattr(expanded, name))


def test_scaling_sampling_weights_changes_no_interval():
    table, spec = random_table(2).assign(w=lambda t: 0.1 + t.index % 4), SCORED | {"weight": "w"}
    small, large = (
        fairsql.audit(
            table.assign(w=table["w"] * scale), **spec, weight_type="sampling"
        ).disparities
        for scale in (1, 100)
    )
    assert_matches(large, small.drop(columns="n"))


def test_a_user_s_formula_is_compiled_like_a_built_in(core_engine):
    formulas = {
        "recall": "tp / (tp + fn)",
        "harmonic": "2 * recall * ppv / (recall + ppv)",
        "third": "1/3 * tp / n",
        "never": "tp / (fp - fp)",
        "youden": "tpr - fpr",
        "order": "TP / 2 / n",
        "mixed": "tp / (tp + n_missing_label)",
    }
    rows = confusion("a", 30, 10, 40, 20) + confusion("b", 10, 20, 30, 30)
    found = audit_rows(core_engine, rows, metrics=formulas).disparities.query("group_name == 'b'")
    found = found.set_index("metric")
    numbers = ["value", "low", "high", "ratio_low", "difference_high"]
    for own, built_in in (("recall", "tpr"), ("harmonic", "f1")):
        assert list(found.loc[own, numbers]) == pytest.approx(list(found.loc[built_in, numbers]))
    assert list(found.loc[["third", "order", "youden"], "value"]) == pytest.approx(
        [1 / 27, 1 / 18, -0.15]
    )
    assert list(found.loc[["never", "youden"], "verdict"]) == ["undefined", "fail"]
    assert np.isnan(found.loc["youden", "ratio"])
    assert list(found.loc["mixed", ["n", "value"]]) == [10, 1]


def test_a_formula_may_use_a_metric_of_the_scores(core_engine):
    rows = list(random_table(3)[["g", "y", "s"]].itertuples(index=False, name=None))
    spec = {"prediction": None, "score": "s", "metrics": {"gini": "2 * auc - 1"}}
    found = audit_rows(
        core_engine, rows, {"g": "text", "y": "int", "s": "double"}, **spec
    ).disparities
    auc, gini = (row(found, "b", metric=name)[["value", "low", "high"]] for name in ("auc", "gini"))
    assert list(gini) == pytest.approx(list(2 * auc - 1))


def test_a_user_s_metric_takes_precedence_over_a_built_in_that_no_criterion_uses():
    table = pd.DataFrame(confusion("a", tp=1, tn=3), columns=list(GYP))
    assert fairsql.audit(table, **BASIC, metrics={"f1": "tn / n"}).groups["f1"][0] == 0.75


@pytest.mark.parametrize(
    ("formulas", "problem", "pointed"),
    [
        ({"cost": "(5*fnn + fp) / n"}, 'unknown name "fnn". Did you mean "fn"', "fnn"),
        ({"a": "1 + b", "b": "tp / a"}, "a cycle, a -> b -> a", "a"),
        ({"cost": "tp / (SELECT 1)"}, "a subquery", "SELECT"),
        ({"cost": "tp; DROP TABLE t"}, "a second statement", ";"),
        ({"cost": "tp + random()"}, "not allowed", "random"),
        ({"cost": "(" * 31 + "tp" + ")" * 31}, "nested more than 30", "(tp"),
    ],
)
def test_a_bad_formula_is_refused_at_its_place(formulas, problem, pointed):
    with pytest.raises(FairsqlError, match=problem) as error:
        fairsql.Spec(metrics=formulas)
    lines = str(error.value).splitlines()
    caret = next(i for i, line in enumerate(lines) if line.endswith("^"))
    assert lines[caret - 1][lines[caret].index("^") :].startswith(pointed)


def test_a_slice_without_the_named_reference_gets_a_note():
    rows = pd.DataFrame({"g": ["a", "b", "b"], "v": ["v1", "v1", "v2"], "p": 1})
    notes = fairsql.audit(rows, prediction="p", by="g", per="v", reference={"g": "a"}).notes
    assert "the reference for g has no rows in v2, so nothing is compared there." in notes


def test_a_model_given_the_wrong_way_round_gets_a_note():
    rows = pd.DataFrame({"y": [0, 1] * 200, "g": ["a", "a", "b", "b"] * 100})
    rows = rows.assign(p=1 - rows.y, s=0.9 - 0.8 * rows.y)
    for model, sign in (({"prediction": "p"}, "TPR (0%)"), ({"score": "s"}, "AUC 0.00")):
        assert sign in " ".join(fairsql.audit(rows, label="y", by="g", **model).notes)
        righted = fairsql.audit(rows.assign(y=1 - rows.y), label="y", by="g", **model)
        assert "chance" not in " ".join(righted.notes)
