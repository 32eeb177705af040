"""Which way a gap goes for the group, and the fields that build on that."""

import pandas as pd
import pytest
import yaml

import fairsql
from tests.support import BASIC, GYP, both_ways, command, confusion, row, write_spec
from tests.support.compas import BLACK, SPEC, WHITE

# Selection rates are 50%, 70% and 30%, and false positive rates 20%, 40% and 10%.
ROWS = [
    *confusion("mid", 800, 200, 800, 200),
    *confusion("high", 500, 200, 300, 0),
    *confusion("low", 250, 50, 450, 250),
]
FRAME = pd.DataFrame(ROWS, columns=list(GYP))
NAMED = BASIC | {"reference": {"g": "mid"}}


def audit(frame=FRAME, **spec):
    return fairsql.audit(frame, **NAMED | spec)


def test_compas_is_adverse_for_black_defendants_and_favours_the_others(compas):
    found = fairsql.audit(compas, **SPEC, reference={"race": WHITE}).disparities
    harmed = row(found, BLACK, metric="fpr")
    assert harmed["direction"] == "adverse"
    assert harmed["affected"] == pytest.approx(805 - 1795 * 349 / 1488)
    assert round(harmed["affected"], 1) == 384.0
    favoured = row(found, "Other", metric="selection_rate")
    assert (favoured["verdict"], favoured["direction"]) == ("fail", "favourable")
    assert pd.isna(favoured["affected"])


@pytest.mark.parametrize(
    ("favourable", "harmed", "favoured", "affected"),
    [("negative", "high", "low", 200), ("positive", "low", "high", 200)],
)
def test_the_good_outcome_decides_who_is_harmed(favourable, harmed, favoured, affected):
    found = audit(favourable=favourable).disparities.query("metric == 'selection_rate'")
    assert row(found, harmed)["direction"] == "adverse"
    assert row(found, harmed)["affected"] == pytest.approx(affected)
    assert row(found, favoured)["direction"] == "favourable"
    assert pd.isna(row(found, "mid")["direction"])


def test_the_columns_come_last_and_only_with_a_side():
    checks = [{"metric": "fpr"}]
    plain, directed = audit(checks=checks), audit(checks=checks, favorable="negative")
    for name in ("disparities", "criteria", "findings", "checks"):
        before, after = getattr(plain, name), getattr(directed, name)
        assert list(after.columns) == [*before.columns, "direction", "affected"]
        pd.testing.assert_frame_equal(after[before.columns], before)


def test_a_slice_named_direction_keeps_its_name_until_the_column_needs_it():
    frame = FRAME.assign(direction="north")
    assert audit(frame, per="direction").disparities.columns[0] == "direction"
    directed = audit(frame, per="direction", favourable="negative").disparities
    assert set(directed["direction_slice"]) == {"north"}


def test_a_metric_that_says_what_is_better_needs_no_favourable():
    found = audit(metrics={"cost": {"formula": "fp / n", "better": "lower"}}).disparities
    assert row(found, "high", metric="cost")["direction"] == "adverse"
    assert row(found, "low", metric="cost")["direction"] == "favourable"
    assert row(found, "low", metric="accuracy")["direction"] == "adverse"
    assert found.query("metric in ['fpr', 'base_rate']")["direction"].isna().all()


def test_the_best_group_is_chosen_for_each_metric():
    found = audit(favourable="negative", reference="best").disparities
    references = found.query("verdict == 'reference'").set_index("metric")["group_name"]
    # mid and high are equally accurate, and mid has more rows.
    expected = {"fpr": "low", "tnr": "low", "accuracy": "mid", "tpr": "low", "base_rate": "mid"}
    assert references[list(expected)].to_dict() == expected


def test_a_rare_group_is_counted_and_named_but_neither_judged_nor_the_best():
    rare = pd.DataFrame(confusion("rare", 20, 0, 40, 0), columns=list(GYP))
    spec = {"favourable": "negative", "reference": "best"}
    frame = pd.concat([FRAME, rare])
    assert row(audit(frame, **spec).disparities, "mid", metric="fpr")["reference_group"] == "rare"
    limited = audit(frame, **spec, min_share=0.02)
    assert row(limited.disparities, "mid", metric="fpr")["reference_group"] == "low"
    assert "rare" not in set(limited.disparities["group_name"])
    assert row(limited.groups, "rare")["n"] == 60
    assert limited.notes == [
        "groups with under 2% of the rows with a known group are not judged: rare (g)."
    ]


def test_each_check_has_its_own_side_and_share(engine):
    rare = confusion("rare", 0, 30, 10, 0)
    checks = [
        {"name": "both", "metric": "fpr"},
        {"name": "adverse", "metric": "fpr", "adverse_only": True},
        {"name": "common", "metric": "fpr", "adverse_only": True, "min_share": 0.02},
    ]
    spec = NAMED | {"table": engine.load(GYP, ROWS + rare), "favourable": "negative"}
    for found in both_ways(engine, "checks", **spec, checks=checks):
        failing = found[found["verdict"] == "fail"].groupby("check_name")["group_name"].agg(set)
        assert failing.to_dict() == {
            "both": {"high", "low", "rare"},
            "adverse": {"high", "rare"},
            "common": {"high"},
        }
        assert row(found, "low", check_name="adverse")["verdict"] == "pass"
        assert float(row(found, "high", check_name="common")["affected"]) == pytest.approx(100)


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("--reference best", "--favourable negative"),
        ("--adverse-only --reference g=mid", "--favourable positive"),
        ("--adverse-only --favourable negative", "--reference best"),
    ],
)
def test_what_lacks_a_side_or_a_fixed_reference_is_refused_with_a_remedy(tmp_path, flags, remedy):
    FRAME.to_csv(tmp_path / "t.csv", index=False)
    arguments = ("audit", write_spec(tmp_path, source="t.csv", **BASIC), *flags.split())
    refused = command(*arguments)
    assert (refused.code, remedy in refused.err) == (2, True), refused.err
    assert command(*arguments, *remedy.split()).code == 0


@pytest.mark.parametrize("larger", ["a", "no: #1", "true"])
def test_a_reference_that_changes_is_noted_with_a_line_that_pins_it(tmp_path, larger):
    sizes = {"2025-01-05": (30, 20), "2025-02-05": (30, 20), "2025-03-05": (20, 30)}
    rows = [
        (*each, day)
        for day, (n, m) in sizes.items()
        for each in confusion(larger, n, n, n, n) + confusion("b", m, m, m, m)
    ]
    pd.DataFrame(rows, columns=[*GYP, "t"]).to_csv(tmp_path / "t.csv", index=False)
    spec = write_spec(tmp_path, source="t.csv", **BASIC, time="t", period="month")
    note = command("audit", spec).err
    assert f"({larger} in 2, b in 1)" in note
    line = note.partition("Pin it in the spec: ")[2]
    assert yaml.safe_load(line) == {"reference": {"g": larger}}
    spec.write_text(spec.read_text() + line)
    pinned = fairsql.audit(spec=fairsql.Spec.load(spec))
    assert (pinned.notes, set(pinned.disparities["reference_group"])) == ([], {larger})


@pytest.mark.parametrize("in_check", [True, False])
def test_a_harmed_reference_that_adverse_only_lets_pass_is_noted(in_check):
    own, shared = ({"adverse_only": True}, {})[:: 1 if in_check else -1]
    spec = shared | {"favourable": "negative", "select": "fpr", "checks": [{"metric": "fpr"} | own]}
    blind = audit(**spec, reference={"g": "high"})
    [note] = blind.notes
    assert blind.passed
    assert "high, is worse off than low, mid in the false positive rate" in note
    assert "Give reference: best" in note
    best = audit(**spec, reference="best")
    assert (best.passed, best.notes, audit(**spec).notes) == (False, [], [])


def test_a_best_group_that_is_worse_off_than_the_unnamed_is_noted():
    rows = confusion("a", 400, 300, 700, 100) + confusion(None, 160, 10, 390, 40)
    spec = {"favourable": "negative", "reference": "best", "adverse_only": True}
    [note] = audit(pd.DataFrame(rows, columns=list(GYP)), **spec).notes
    assert "a, is worse off than (missing)" in note
