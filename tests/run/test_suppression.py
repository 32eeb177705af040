"""Under suppress_below, no small set's counts are shown, and none follow from what is."""

import itertools
import json
import pickle
import re

import pandas as pd
import pytest

import fairsql
from tests.support import command, confusion, row, write_spec
from tests.support.disclosure import COUNTS, disclosed, random_rows

pytestmark = pytest.mark.filterwarnings("ignore::fairsql.errors.SuppressionWarning")

LEAST = 11
SPEC = {"label": "y", "prediction": "p", "suppress_below": LEAST}
BOTH = {"by": ["a", "b"], "intersections": 2}
# By name: each column's number of values, and the spec.
SHAPES = {
    "one way": ({"a": 6}, {"by": "a"}),
    "two ways": ({"a": 4, "b": 3}, BOTH),
    "three ways": ({"a": 3, "b": 2, "c": 2}, {"by": ["a", "b", "c"], "intersections": 3}),
    "slices": ({"a": 3, "b": 2, "site": 2}, BOTH | {"per": "site"}),
    "no intersection": ({"a": 5, "b": 5}, {"by": ["a", "b"]}),
}


def shown(groups):
    return groups[~groups["suppressed"]].to_dict("records")


def hidden(audit):
    return set(audit.groups.query("suppressed")["group_name"])


def people(**sizes):
    """Groups that have every outcome about equally often."""
    outcomes = [(1, 1), (0, 0), (0, 1), (1, 0)]
    rows = [(*key.split("_"), *outcomes[i % 4]) for key, n in sizes.items() for i in range(n)]
    return pd.DataFrame(rows, columns=[*"ab"[: len(rows[0]) - 2], "y", "p"])


def is_told(rows, name, cells):
    """Whether the count is 0 in the whole of each of these cells' slices."""
    own = rows[rows["site"].isin([cell["site"] for cell in cells])] if "site" in rows else rows
    return not COUNTS[name](own).any()


@pytest.mark.parametrize(
    "seed",
    [
        0,
        *(
            pytest.param(seed, marks=[pytest.mark.slow, pytest.mark.simulation])
            for seed in range(1, 9)
        ),
    ],
)
@pytest.mark.parametrize("shape", SHAPES)
def test_no_linear_program_finds_a_small_set_s_counts(shape, seed):
    n_values, spec = SHAPES[shape]
    rows = random_rows(seed, **n_values)
    groups = fairsql.audit(rows, select="fpr", **SPEC, **spec).groups
    assert min(group["n"] for group in shown(groups)) >= LEAST
    slice_sizes = rows.groupby("site").size() if "site" in rows else pd.Series([len(rows)])
    assert list(groups.query("attribute == '(all)'")["suppressed"]) == list(slice_sizes < LEAST)
    found = disclosed(rows, list(n_values), shown(groups), LEAST)
    assert [each for each in found if not is_told(rows, *each[:2])] == []


def test_the_linear_program_does_find_what_hiding_only_small_groups_leaves():
    rows = random_rows(0, a=4, b=3)
    groups = fairsql.audit(rows, label="y", prediction="p", **BOTH).groups
    assert disclosed(rows, ["a", "b"], groups.query("n >= @LEAST").to_dict("records"), LEAST)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_no_other_hidden_group_could_be_shown(seed):
    rows = random_rows(seed, a=4, b=2)
    groups = fairsql.audit(rows, select="fpr", **SPEC, **BOTH).groups
    whole = fairsql.audit(rows, label="y", prediction="p", **BOTH).groups
    others = whole[groups["suppressed"] & (whole["n"] >= LEAST)].to_dict("records")
    assert others
    assert all(disclosed(rows, ["a", "b"], [*shown(groups), other], LEAST) for other in others)


def test_on_compas_a_third_race_covers_the_six_women(compas):
    spec = {"label": "two_year_recid", "score": "decile_score", "threshold": 5}
    audit = fairsql.audit(compas, by=["race", "sex"], intersections=2, suppress_below=11, **spec)
    races = ("Asian", "Native American", "Other")
    assert hidden(audit) == {f"{race} & {sex}" for race in races for sex in ("Female", "Male")}
    rows = pd.read_csv(compas).eval("y = two_year_recid").eval("p = decile_score >= 5")
    assert disclosed(rows, ["race", "sex"], shown(audit.groups), 11) == []


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"big": 90, "mid": 40, "low": 20}, set()),
        ({"big": 90, "mid": 40, "low": 20, "few": 4}, {"few", "low"}),
        ({"big": 90, "mid": 40, "few": 5, "some": 6}, {"few", "some"}),
        ({"big": 90, "mid": 40, "few": 5, "some": 5}, {"few", "some", "mid"}),
        # Eleven groups that share eleven rows have one each.
        ({"big": 90, "mid": 40} | dict.fromkeys("cdefghijklm", 1), {"mid", *"cdefghijklm"}),
    ],
)
def test_the_smallest_group_that_covers_the_others_is_hidden(sizes, expected):
    assert hidden(fairsql.audit(people(**sizes), by="a", **SPEC)) == expected


def test_a_cover_is_no_cover_if_nobody_in_it_has_the_outcome():
    rows = confusion("big", 30, 30, 30, 30) + confusion("mid", 9, 9, 9, 9)
    rows += confusion("low", tn=9, fn=9) + confusion("few", tn=2, fn=1)
    audit = fairsql.audit(pd.DataFrame(rows, columns=["a", "y", "p"]), by="a", **SPEC)
    assert hidden(audit) == {"few", "mid"}


def test_nor_is_it_if_all_in_it_are_predicted_one_class():
    classes = ["lo", "mid", "hi"]
    every = {"big": classes * 40, "mid": classes * 20, "low": ["hi"] * 20, "few": ["hi"] * 3}
    rows = pd.DataFrame([(a, p) for a in every for p in every[a]], columns=["a", "p"])
    audit = fairsql.audit(rows, task="multiclass", prediction="p", by="a", suppress_below=LEAST)
    assert hidden(audit) == {"few", "mid"}


def test_the_difference_between_two_attributes_is_protected():
    rows = people(young_junior=60, old_senior=50, young_senior=3, middle_midway=40)
    audit = fairsql.audit(rows, by=["a", "b"], **SPEC)
    assert disclosed(rows, ["a", "b"], shown(audit.groups), LEAST) == []
    assert list(audit.groups["attribute"].unique()) == ["(all)", "a", "b"]


def test_a_month_does_not_follow_from_the_others_and_all_of_them_together(tmp_path):
    months = [people(big=80, mid=40, few=few) for few in (30, 4, 30)]
    rows = pd.concat(each.assign(period=f"2025-0{i}-01") for i, each in enumerate(months, start=1))
    audit = fairsql.audit(rows, by="a", time="period", period="month", **SPEC)
    monthly = audit.groups.astype({"period": str})
    pooled = pd.DataFrame(audit._summary.findings.pooled.records("groups"))
    assert disclosed(rows, ["a", "period"], shown(monthly) + shown(pooled), LEAST) == []
    assert monthly["suppressed"].sum() + pooled["suppressed"].sum() == 4


@pytest.mark.parametrize("reference", ["largest", "rest"])
@pytest.mark.slow
def test_a_window_s_spread_does_not_give_away_a_hidden_month(reference):
    def checked(pay):
        months = [people(big=80, mid=40), people(few=1), people(big=80, mid=40)]
        rows = pd.concat(each.assign(t=f"2025-0{i}-01") for i, each in enumerate(months, start=1))
        rows["pay"] = (rows.index % 7 + 3.0 * (rows["a"] == "mid")).where(rows["a"] != "few", pay)
        spec = {"amounts": "pay", "time": "t", "period": "month", "reference": reference}
        checks = [{"metric": "pay", "window": window, "name": f"w{window}"} for window in (1, 3)]
        return fairsql.audit(rows, by="a", checks=checks, **SPEC, **spec).checks

    low, high = checked(1.0), checked(9.0)
    pd.testing.assert_frame_equal(low, high)
    assert row(low, "mid", check_name="w1")["standardized_difference"] > 0


def test_a_small_slice_takes_the_number_of_all_rows_with_it():
    rows = people(big_north=60, mid_north=40, big_south=3, mid_south=4)
    audit = fairsql.audit(rows, by="a", per="b", **SPEC)
    assert audit.groups.groupby("b")["suppressed"].sum().to_dict() == {"north": 0, "south": 3}
    assert "rows can be worked out: b south." in audit.summary()
    assert "107" not in audit.summary() + repr(audit) + audit._repr_html_()


def test_the_rest_does_not_give_away_a_few_unknowns():
    rows = people(big=90, mid=40, low=20, Unknown=3, few=8)
    spec = SPEC | {"by": "a", "unknown": "Unknown"}
    assert hidden(fairsql.audit(rows, **spec)) == {"Unknown", "few"}
    # A group and its rest add up to all who are known, and the total gives the others.
    assert fairsql.audit(rows, reference="rest", **spec).disparities["reference_value"].isna().all()


def test_a_mean_of_few_rows_is_hidden_in_a_large_group():
    rows = people(big=90, mid=60, low=40).assign(pay=1.5)
    rows.loc[rows.index[-38:], "pay"] = None
    audit = fairsql.audit(rows, by="a", amounts="pay", **SPEC)
    assert hidden(audit) == {"low", "mid"}
    assert "hidden for having few rows in the mean of pay" in audit.summary()


def test_a_few_missing_labels_matter_only_where_two_means_differ_by_them():
    rows = people(big=90, mid=60, low=40).assign(y=lambda r: (r.index % 9).where(r.index % 10 > 0))
    spec = SPEC | {"task": "regression", "by": "a"}
    assert hidden(fairsql.audit(rows, **spec)) == {"big", "mid", "low"}
    assert hidden(fairsql.audit(rows, select="mae", **spec)) == set()


def test_the_summary_says_that_its_all_clear_and_a_named_reference_are_limited():
    rows = people(big=900, mid=800, low=20, few=4)
    assert "among the groups that are not hidden" in fairsql.audit(rows, by="a", **SPEC).summary()
    audit = fairsql.audit(rows, by="a", reference={"a": "few"}, **SPEC)
    assert audit.disparities["reference_value"].isna().all()
    assert "where the reference few (a) is hidden" in audit.summary()


def test_the_terminal_marks_a_hidden_group(tmp_path):
    people(big=90, mid=40, low=20, few=4).to_csv(tmp_path / "d.csv", index=False)
    ran = command("audit", write_spec(tmp_path, source="d.csv", by="a", **SPEC))
    assert re.findall(r"(\w+) +hidden\n", ran.out) == ["few", "low"]


@pytest.mark.parametrize(
    ("weight_type", "expected"), [("frequency", set()), ("sampling", {"low", "few"})]
)
def test_a_frequency_weight_counts_people_and_a_sampling_weight_does_not(weight_type, expected):
    rows = people(big=90, low=20, few=4).assign(w=100)
    assert (
        hidden(fairsql.audit(rows, by="a", weight="w", weight_type=weight_type, **SPEC)) == expected
    )


def test_a_hidden_group_is_no_reference_and_shown_figures_are_unchanged():
    rows = confusion("big", 20, 20, 30, 30) + confusion("mid", 5, 5, 20, 20)
    rows += confusion("best", 5, 4, 1, 0) + confusion("few", 1, 1, 2, 1)
    rows = pd.DataFrame(rows, columns=["a", "y", "p"])
    spec = {"label": "y", "prediction": "p", "by": "a", "favourable": "positive"}
    plain, audit = (
        fairsql.audit(rows, reference="best", suppress_below=k, **spec) for k in (None, 11)
    )
    assert set(plain.impact["comparator"]) == {"best"}
    assert set(audit.impact["comparator"].dropna()) == {"big"}
    assert set(audit.disparities["reference_group"].dropna()) == {"big"}
    kept = ~audit.groups["suppressed"]
    pd.testing.assert_frame_equal(
        audit.groups[kept].iloc[:, :-1], plain.groups[kept], check_dtype=False
    )
    for table in (audit.groups, audit.disparities, audit.criteria, audit.tradeoffs, audit.impact):
        assert set(table[table["suppressed"]]["group_name"]) == {"best", "few"}
        assert table[table["suppressed"]].select_dtypes("number").isna().all(axis=None)
    assert set(audit.criteria.query("suppressed")["verdict"]) == {"undefined"}
    assert hidden(pickle.loads(pickle.dumps(audit))) == {"best", "few"}


@pytest.mark.parametrize("others", [[], confusion("low", 9, 9, 9, 9)])
def test_a_check_judges_a_hidden_group_and_shows_the_verdict_alone(others, tmp_path):
    rows = confusion("big", 400, 400, 100, 100) + confusion("few", 1, 1, 13, 12) + others
    pd.DataFrame(rows, columns=["a", "y", "p"]).to_csv(tmp_path / "d.csv", index=False)
    spec = SPEC | {"source": "d.csv", "by": "a", "suppress_below": 30}
    path = write_spec(tmp_path, **spec, checks=[{"metric": "selection_rate"}])
    ran = command("check", path, "--junit", tmp_path / "r.xml")
    assert ran.code == 1
    assert "few (a): fail, hidden by suppress_below." in ran.out
    assert not re.search(r"\b27\b|7\.4", ran.out + (tmp_path / "r.xml").read_text())
    checks = pd.DataFrame(json.loads(command("check", path, "--format", "json").out)["checks"])
    assert row(checks, "few")[["verdict", "blocking", "suppressed"]].tolist() == [
        "fail",
        True,
        True,
    ]
    assert row(checks, "few")[["n", "value", "ratio", "excess", "reference_group"]].isna().all()
    assert not (checks["suppressed"] & (checks["verdict"] == "reference")).any()


def two_worlds():
    """Rows whose small cells differ, and that agree in every group that can be shown."""
    sizes = dict.fromkeys(["big_f", "big_m"], 60) | {"mid_f": 48, "mid_m": 44, "low_f": 28}
    for moved in (0, 4):
        rows = people(
            **sizes | {"low_f": 28 - moved, "low_m": 32 + moved}, few_f=4 + moved, few_m=24 - moved
        )
        rows["s"] = 0.25 + 0.5 * rows["p"] + 0.125 * rows["y"]
        rows["pay"] = 8 * rows["s"]
        # A gap to tell of.
        rows.loc[rows["a"] == "mid", ["p", "s"]] *= (rows["y"] == 1).to_numpy()[
            rows["a"] == "mid", None
        ]
        yield pd.concat([rows.assign(t=f"2025-0{month}-01") for month in (1, 2)])


BASELINE = {"baseline": {"since": "2025-01-01", "until": "2025-02-01"}}
WORLDS = {
    "decisions": {"prediction": "p", "reference": "rest"},
    "months": {"score": "s", "threshold": 0.5, "amounts": "pay", "time": "t", "period": "month"}
    | {"select": ["fpr", "pay", "mean_score"], "expect": {"max_missing_group": 0.5}}
    | {"checks": [{"metric": "fpr", "window": 2}, {"metric": "selection_rate", **BASELINE}]},
    "classes": {
        "prediction": "p",
        "task": "multiclass",
        "select": "tpr",
        "where": "t < '2025-02-01'",
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("name", WORLDS)
def test_every_output_is_the_same_whatever_the_hidden_groups_hold(name, tmp_path):
    spec = {"source": "d.csv", "label": "y", "favourable": "positive", **BOTH, **WORLDS[name]}
    outputs, path = [], write_spec(tmp_path, **spec)
    for rows, flags in itertools.product(two_worlds(), ([], ["--suppress-below", 17])):
        rows.to_csv(tmp_path / "d.csv", index=False)
        lines = [
            ["audit", "--format", "json", "--result", "impact" if name != "classes" else "groups"]
        ]
        if flags:
            lines += [["audit"], ["report", "-o", tmp_path / "full.html"]]
            lines += [["audit", "--format", form] for form in ("csv", "markdown")]
            lines += [["check"]] * ("checks" in spec)
            lines += [["report", "--layout", "impact", "-o", tmp_path / "i.html"]] * (
                name != "classes"
            )
        ran = [command(verb, path, *flags, *more) for verb, *more in lines]
        assert {each.code for each in ran} <= {0, 1}, ran
        texts = [each.out + each.err for each in ran]
        texts += [page.read_text() for page in sorted(tmp_path.glob("*.html")) if flags]
        # The clock, and Vega's running numbers for its clipping paths.
        outputs.append(re.sub(r"\w+\.\.\. \d+ s\n|\d\d:\d\d UTC|clip\d+", "", "\n".join(texts)))
    assert outputs[0] != outputs[2]
    assert outputs[1].splitlines() == outputs[3].splitlines()


def test_an_audit_of_any_engine_hides_the_same_groups(engine):
    if engine.source is None:
        pytest.skip("a stand-in runs only standalone SQL")
    rows = people(big_f=60, big_m=60, mid_f=40, mid_m=40, few_f=4, few_m=24)
    table = engine.load(
        {"a": "text", "b": "text", "y": "int", "p": "int"}, rows.to_numpy().tolist()
    )
    audit = fairsql.audit(engine.source, table=table, by=["a", "b"], intersections=2, **SPEC)
    assert hidden(audit) == {"few & f", "few & m", "mid & f", "mid & m"}


def test_a_stored_tally_is_protected_if_it_has_the_finest_cells(duck, tmp_path):
    rows = people(big_f=60, big_m=60, mid_f=40, mid_m=40, few_f=4, few_m=24).to_numpy().tolist()
    table = duck.load({"a": "text", "b": "text", "y": "int", "p": "int"}, rows)
    for by, name in ((["a", "b"], f"{table}_apart"), ([["a", "b"]], f"{table}_both")):
        path = write_spec(
            tmp_path, source=duck.source, table=table, label="y", prediction="p", by=by
        )
        assert command("materialize", path, "--into", name).code == 0
    audit = fairsql.audit(duck.source, stored=f"{table}_both", suppress_below=LEAST)
    assert hidden(audit) == {"few & f", "few & m"}
    with pytest.raises(fairsql.FairsqlError, match=r"materialize with \[a, b\] in by"):
        fairsql.audit(duck.source, stored=f"{table}_apart", suppress_below=LEAST)


def test_what_splits_the_scores_is_left_out_and_so_are_notes_with_figures():
    rows = people(big=90, mid=40).assign(s=lambda r: r.index / 200)
    rows.loc[:2, "y"] = None
    audit = fairsql.audit(rows, label="y", score="s", top="50%", by="a", suppress_below=LEAST)
    assert audit.groups[["auc", "brier", "mean_score_positive", "cut"]].isna().all(axis=None)
    assert audit.groups["mean_score"].notna().all()
    assert audit.calibration.empty
    assert not re.search(r"3 rows|0\.325", audit.summary())
    assert "left out, as they could give away a hidden figure" in audit.summary()
    with pytest.raises(fairsql.FairsqlError, match="suppress_below can't protect"):
        audit.chart("scores")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"threshold": [0.2, 0.4]}, "list under threshold"),
        ({"top": ["5%", "9%"]}, "list under top"),
        ({"threshold": 0.2, "control": "p"}, "as per"),
        ({"select": "auc"}, "auc splits"),
        ({"checks": [{"criterion": "balance_positive_class"}]}, "mean_score_positive splits"),
        ({"threshold": 0.2, "amounts": {"x": {"column": "S", "among": "selected"}}}, "amounts.x"),
        ({"suppress_below": 500}, "fewer than 500 rows in all"),
    ],
)
def test_what_can_t_be_protected_is_refused(fields, message):
    rows = people(big=90, mid=40).assign(s=0.3)
    with pytest.raises(fairsql.FairsqlError, match=message):
        fairsql.audit(
            rows, **{"label": "y", "score": "s", "by": "a", "suppress_below": 11} | fields
        )


@pytest.mark.parametrize(
    "line", ["sql", "sql --plain", "materialize --into f", "dbt --dialect duckdb --project-dir ."]
)
def test_commands_that_give_every_count_refuse_it(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dbt_project.yml").write_text("name: p\n")
    ran = command(*line.split(), write_spec(tmp_path, source="w.duckdb", table="t", by="a", **SPEC))
    assert (ran.code, ran.out) == (2, "")
    assert "suppress_below is for audit, report and check" in ran.err
    assert {path.name for path in tmp_path.iterdir()} == {"dbt_project.yml", "fairness.yml"}
