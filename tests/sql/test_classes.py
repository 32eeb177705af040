"""Several classes, from the values in the rows to the sentences."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fairsql
from tests.support import BASIC, row

SPEC = BASIC | {"task": "multiclass"}


def table(*triples):
    return pd.DataFrame(triples, columns=["g", "y", "p"])


@pytest.mark.parametrize("seed", range(4))
def test_each_class_agrees_with_scikit_learn(seed):
    random, size = np.random.default_rng(seed), 150
    names = list(range(3 + 3 * seed))
    rows = pd.DataFrame({"g": random.choice(list("abc"), size), "y": random.choice(names, size)})
    rows["p"] = np.where(random.random(size) < 0.5, rows["y"], random.choice(names[1:], size))
    rows["w"] = random.uniform(0.5, 2, size) if seed % 2 else 1
    found = fairsql.audit(rows, **SPEC, weight="w", weight_type="sampling").groups
    for group, own in rows.groupby("g"):
        given = {"y_true": own["y"], "y_pred": own["p"], "sample_weight": own["w"]}
        *expected, _ = metrics.precision_recall_fscore_support(
            **given, labels=names, zero_division=np.nan
        )
        together, *each = found[found["group_name"] == group].to_dict("records")
        assert together["accuracy"] == pytest.approx(metrics.accuracy_score(**given))
        assert [row["class"] for row in each] == [str(name) for name in names]
        for name, values in zip(("ppv", "tpr", "f1"), expected, strict=True):
            assert [row[name] for row in each] == pytest.approx(values, nan_ok=True)


def test_under_triage_leads_the_summary_where_no_class_shows_it():
    def group(name, under, over):
        return [(name, "mid", p) for p in ["low"] * under + ["high"] * over + ["mid"] * 860]

    rows = table(*group("Black", 107, 33), *group("White", 35, 105) * 2)
    audit = fairsql.audit(rows, **SPEC, classes="low, mid, high", select=["tpr", "under_rate"])
    assert row(audit.disparities, "Black", **{"class": "mid"})["verdict"] == "pass"
    assert (
        audit.summary()
        .splitlines()[3]
        .startswith(
            "- At the same mix of true classes, 11% of Black people were predicted below their "
            "true class, against 3.5% of White"
        )
    )


def test_a_gap_in_one_class_is_told_by_the_class_s_name():
    rows = table(
        *[("a", "cat", "cat")] * 90, *[("a", "dog", "dog")] * 90, *[("a", "hen", "cat")] * 5
    )
    other = table(*[("b", "cat", "dog")] * 40, *[("b", "cat", "cat")] * 40)
    audit = fairsql.audit(pd.concat([rows, other]), **SPEC, select="tpr")
    assert 'with g "b" who were truly "cat" were predicted "cat", against 100%' in audit.summary()
    lacking = row(audit.disparities, "b", **{"class": "hen"})
    assert (lacking["verdict"], lacking["reason"]) == ("undefined", "no positive labels")
    assert audit.notes == ['no row\'s prediction is "hen", so some rates are undefined there.']


def test_spellings_of_a_class_are_one_and_a_letter_is_no_synonym():
    rows = table(("a", "F", " f"), ("a", "N", "0"), ("a", "1", "1.0"), ("a", "(all)", "y"))
    found = fairsql.audit(rows, **SPEC).groups.query("group_name == 'a'")
    assert list(found["class"]) == ["(all)", "0", "1", '"(all)"', "F", "N", "y"]
    assert found["accuracy"].iloc[0] == 0.5


def test_a_value_outside_the_classes_is_named_and_blocks_in_standalone_sql(duck):
    rows = [("a", "low", "low"), ("b", "high", "hihg"), ("b", "low", "low")]
    spec = SPEC | {"classes": ["low", "high"], "checks": [{"metric": "under_rate"}]}
    spec["table"] = duck.load(dict.fromkeys("gyp", "text"), rows)
    with pytest.raises(fairsql.FairsqlError, match=r"not in classes: hihg \(1\)"):
        fairsql.audit(duck.source, **spec)
    found = duck.run(fairsql.to_sql(result="checks", **spec))
    assert {(row["verdict"], row["blocking"]) for row in found} == {("undefined", True)}


def test_too_many_classes_are_refused_and_never_dropped_in_silence(duck):
    spec = SPEC | {"select": "accuracy"}
    spec["table"] = duck.load(
        {"g": "text", "y": "int", "p": "int"}, [("a", i, i) for i in range(101)]
    )
    with pytest.raises(fairsql.FairsqlError, match=r"more than 100 classes.*--task regression"):
        fairsql.audit(duck.source, **spec)
    assert {row["verdict"] for row in duck.run(fairsql.to_sql(**spec))} == {"undefined"}


def test_columns_that_share_no_class_get_a_note():
    audit = fairsql.audit(table(("a", "cat", "0"), ("b", "dog", "1")), **SPEC, select="accuracy")
    assert "no class is both a label and a prediction" in audit.notes[0]


def test_an_expectation_counts_each_row_once():
    rows = table(*[("a", i % 3, i % 2) for i in range(30)])
    found = fairsql.audit(rows, **SPEC, select="tpr", expect={"min_rows": 31}).checks
    assert found[["value", "verdict"]].to_numpy().tolist() == [[30, "fail"]]
