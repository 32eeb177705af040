"""Amounts, regression, classes and top give the rows' own figures on every engine."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fairsql
from tests import support
from tests.support.amounts import LEVELS, mean_with_interval, numbers, table_in, taken
from tests.support.formulas import effective_size
from tests.support.oracle import Oracle, assert_matches

# Under sampling weights, an amount's effective size comes from its values' leading bits.
LEADING_BITS = 1e-5
SAMPLED = {"weight": "w", "weight_type": "sampling"}


def both_ways(engine, result, **spec):
    return support.both_ways(engine, result, table=table_in(engine), by="g", **spec)


def test_amounts_have_their_rows_means_and_intervals(engine):
    rows = numbers().assign(double_pay=lambda r: r["pay"] * 2)
    among = {"pay": rows["s"] >= 0.5, "double_pay": True}
    expected = pd.DataFrame(
        {"group_name": group, "metric": name, "n": own["w"].sum()}
        | mean_with_interval(own[name], own["w"])
        for name in among
        for group, own in rows[rows[name].notna() & among[name]].groupby("g")
    )
    spec = {"score": "s", "threshold": 0.5, "select": [*among, "stamp"], **SAMPLED}
    spec["amounts"] = {"pay": {"among": "selected"}, "double_pay": {"sql": "pay * 2"}, "stamp": {}}
    for found in both_ways(engine, "disparities", **spec):
        near_zero = found[found["metric"] != "stamp"]
        assert_matches(near_zero, expected.drop(columns=["low", "high"]))
        assert_matches(near_zero, expected, LEADING_BITS)
        for group, own in rows.groupby("g"):
            near = mean_with_interval(own["stamp"] - 1.7e9, own["w"], 0, effective_size(own["w"]))
            far = support.row(found, group, metric="stamp")
            assert [far[end] - 1.7e9 for end in near] == pytest.approx([*near.values()], abs=1e-4)


def test_a_controlled_amount_is_compared_over_the_shared_strata(engine):
    rows = numbers().dropna(subset="pay")
    means, mix = rows.groupby(["g", "tier"])["pay"].mean(), rows["tier"].value_counts()

    def mean(group, over):
        return np.average(means[group][over], weights=mix[over])

    expected = pd.DataFrame(
        {"group_name": group, "value": mean(group, over), "reference_value": mean("a", over)}
        | {"verdict": verdict}
        for group, over, verdict in [
            ("a", [1, 2, 3], "reference"),
            ("b", [2, 3], "fail"),
            ("c", [1, 2], "inconclusive"),
        ]
    )
    pay = {"better": "higher", "max_difference": 0.1}
    for found in both_ways(engine, "disparities", amounts={"pay": pay}, control="tier"):
        assert_matches(found, expected)
        assert support.row(found, "b")["direction"] == "favourable"


def test_regression_has_scikit_learn_s_figures(engine):
    functions = {
        "mean_error": lambda y, p: (p - y).mean(),
        "mae": metrics.mean_absolute_error,
        "rmse": metrics.root_mean_squared_error,
        "r2": metrics.r2_score,
    }
    expected = []
    for group, own in numbers().groupby("g"):
        both = own.dropna(subset=["cost", "forecast"])
        values = {name: f(both["cost"], both["forecast"]) for name, f in functions.items()}
        values |= {"mean_label": own["cost"].mean(), "mean_prediction": own["forecast"].mean()}
        expected += [{"group_name": group, "metric": m, "value": x} for m, x in values.items()]
    both = numbers().dropna(subset=["cost", "forecast"])
    errors = (both["forecast"] - both["cost"]).groupby(both["g"])
    spec = {"task": "regression", "label": "cost", "prediction": "forecast"}
    for found in both_ways(engine, "disparities", **spec):
        assert_matches(found, pd.DataFrame(expected))
        bias = support.row(found, "b", metric="mean_error")
        assert bias["low"] == pytest.approx(mean_with_interval(errors.get_group("b"))["low"])
        gap = errors.mean()["b"] - errors.mean()["a"]
        assert bias["standardized_difference"] == pytest.approx(gap / both["cost"].std())
        assert support.row(found, "b", metric="mae")["verdict"] == "fail"


def test_each_class_is_held_against_the_rest(engine):
    rows, expected = numbers(), []
    for number, name in enumerate(LEVELS):
        flags = {
            role: np.where(rows[column].isna(), -1, rows[column] == number)
            for role, column in (("y", "truth"), ("p", "said"))
        }
        found = Oracle(rows[["g"]].assign(**flags), ["g"], classes=4).table("disparities")
        expected.append(found.query("metric in ('tpr', 'ppv')").assign(**{"class": name}))
    both = rows.dropna(subset=["truth", "said"])
    mix, together = both["truth"].value_counts(normalize=True), []
    for name, test in (("under_rate", np.less), ("over_rate", np.greater)):
        errs = test(both["said"], both["truth"])
        # Group c is never truly top, and takes the pooled rate there.
        rates = errs.groupby([both["g"], both["truth"]]).mean().unstack()
        values = rates.fillna(errs.groupby(both["truth"]).mean()) @ mix
        together += [{"group_name": g, "metric": name, "value": x} for g, x in values.items()]
    spec = {"task": "multiclass", "label": "level", "prediction": "triage", "classes": LEVELS}
    spec["select"] = ["tpr", "ppv", "under_rate", "over_rate"]
    for found in both_ways(engine, "disparities", **spec):
        assert_matches(found[found["class"] != "(all)"], pd.concat(expected))
        assert_matches(found[found["class"] == "(all)"], pd.DataFrame(together))
        assert list(found["class"].unique()) == ["(all)", *LEVELS]


def test_classes_are_found_in_the_rows_and_every_pair_has_a_row(engine):
    rows, names = numbers().dropna(subset=["stars", "guess"]), [0, 5, 10, 15]
    expected = []
    for group, own in [("(all)", rows), *rows.groupby("g")]:
        matrix = metrics.confusion_matrix(own["stars"], own["guess"], labels=names)
        expected += [
            {"group_name": group, "label": str(names[i]), "prediction": str(names[j]), "n": n}
            | {"share_of_label": n / matrix[i].sum() if matrix[i].any() else None}
            for (i, j), n in np.ndenumerate(matrix)
        ]
    spec = {"task": "multiclass", "label": "stars", "prediction": "guess"}
    for found in both_ways(engine, "confusion", **spec):
        assert_matches(found, pd.DataFrame(expected))
        assert list(found["prediction"][:4]) == ["0", "5", "10", "15"]


@pytest.mark.parametrize(
    ("tops", "more"), [(["0.1%", "10%", "50%"], {"per": "model", **SAMPLED}), ([25], {})]
)
def test_top_takes_what_sorting_the_rows_takes(engine, tops, more):
    expected = []
    for model, rows in numbers().groupby("model") if more else [(None, numbers())]:
        weights = rows["w"] if more else rows["w"] * 0 + 1
        for top in tops:
            chosen = taken(rows, top, weights)
            facts = {"top": str(top), "cut": rows["s"][chosen == 1].min()}
            facts["share_taken"] = (chosen * weights).sum() / weights[chosen.notna()].sum()
            facts |= {"model": model} if more else {}
            sums = (chosen * weights).groupby(rows["g"]).sum()
            expected += [{"group_name": g, "n_selected": n, **facts} for g, n in sums.items()]
    spec = {"score": "s", "top": tops, "select": "selection_rate", **more}
    for found in both_ways(engine, "groups", **spec):
        assert_matches(found[found["attribute"] == "g"], pd.DataFrame(expected))
        assert list(found["selection_rate"].isna()) == list(found["top"] == "0.1%")


def test_by_score_has_each_bin_s_mean(engine):
    rows = numbers().dropna(subset=["s", "pay"]).assign(bin_low=lambda r: (r["s"] >= 0.5) / 2)
    expected = pd.DataFrame(
        {"group_name": group, "bin_low": low, "n": len(own), **mean_with_interval(own["pay"])}
        for group, of_group in [("(all)", rows), *rows.groupby("g")]
        for low, own in of_group.groupby("bin_low")
    )
    spec = {"score": "s", "score_range": [0, 1.5], "bins": [0, 0.5, 1.5], "amounts": "pay"}
    for found in both_ways(engine, "by_score", **spec):
        assert_matches(found, expected)


def test_a_statement_too_long_for_mariadb_is_refused_and_an_audit_is_not(mariadb):
    spec = {"table": table_in(mariadb), "by": "g", "per": "model", "reference": "rest", **SAMPLED}
    spec |= {"label": "stars", "positive": 5, "score": "s", "top": [9, 99], "amounts": "pay"}
    spec |= {"simultaneous": True, "normalize_groups": True, "unit": "cost"}
    spec |= {"metrics": {"mixed": "auc - fp / n"}}
    spec["checks"] = [{"metric": "mixed"}, {"metric": "pay"}]
    with pytest.raises(fairsql.FairsqlError, match=r"mariadb allows 64.*fairsql audit"):
        fairsql.to_sql(dialect="mariadb", result="checks", **spec)
    assert len(fairsql.audit(mariadb.source, **spec).checks) > 0
