"""Arrays in place of columns' names, as Fairlearn and scikit-learn take them."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fairsql
from fairsql.errors import DataError, SpecError

Y, P, SEX = [1, 0, 1, 0, 1], [1, 1, 0, 0, 1], ["F", "F", "F", "M", "M"]
AGE = ["old", "young", "old", "old", "old"]
# tp, fp, tn and fn.
COUNTS = {"F": [1, 1, 0, 1], "M": [1, 0, 1, 0]}


def counts(audit):
    return {
        row.group_name: [row.tp, row.fp, row.tn, row.fn] for row in audit.groups[1:].itertuples()
    }


@pytest.mark.parametrize(
    "kind",
    [
        *(list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array),
        lambda values: pd.Series(values, index=[9, 9, 3, 1, 0]),
        lambda values: np.array(values)[:, None],
    ],
)
def test_arrays_of_any_library_are_read(kind):
    assert counts(fairsql.audit(label=kind(Y), prediction=kind(P), by=kind(SEX))) == COUNTS


@pytest.mark.parametrize("kind", [pa.array, pl.Series, list])
def test_long_codes_beside_a_missing_one_keep_their_digits(kind):
    audit = fairsql.audit(prediction=P[:3], by=kind([2**60 + 1, 2**60 + 2, None]))
    assert set(audit.groups["group_name"][1:]) == {str(2**60 + 1), str(2**60 + 2), "(missing)"}


def test_a_dict_of_columns_is_a_source():
    columns = {"y": Y, "p": np.array(P), "sex": pd.Series(SEX)}
    assert counts(fairsql.audit(columns, label="y", prediction="p", by=["sex"])) == COUNTS


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_predictions_may_be_given_beside_a_frame_which_is_left_as_it_was(library):
    rows = library({"y": Y, "sex": SEX, "prediction": Y})
    assert counts(fairsql.audit(rows, label="y", prediction=np.array(P), by="sex")) == COUNTS
    assert len(getattr(rows, "columns", rows)) == 3


def test_a_series_names_its_attribute_and_a_frame_s_columns_are_also_combined():
    rows = pd.DataFrame({"sex": SEX, "age": AGE})

    def attributes(*source, by):
        return set(fairsql.audit(*source, prediction=P, by=by).groups["attribute"][1:])

    assert attributes(by=rows["sex"]) == attributes(rows, by=rows["sex"]) == {"sex"}
    assert attributes(by=[rows["sex"], rows["age"]]) == {"sex", "age"}
    assert (
        attributes(by=rows)
        == attributes(by={"sex": SEX, "age": AGE})
        == {"sex", "age", "sex & age"}
    )
    assert attributes(by=[SEX, AGE]) == attributes(by=rows.to_numpy().tolist())
    assert (
        attributes(by=[SEX, AGE])
        == attributes(by=rows.to_numpy())
        == {"group_1", "group_2", "group_1 & group_2"}
    )


def test_every_other_role_takes_an_array():
    score, weight = np.array([0.9, 0.8, 0.1, 0.2, 0.7]), [1, 1, 2, 1, 3]
    audit = fairsql.audit(
        by=SEX,
        models={"old": {"prediction": Y}, "new": {"score": score, "threshold": 0.5}},
        amounts={"pay": [10, 20, None, 40, 80]},
        weight=weight,
        weight_type="frequency",
    )
    found = audit.groups.query("attribute == 'group'").set_index(["model", "group_name"])
    assert found["selection_rate"].to_dict() == {
        ("old", "F"): 0.75,
        ("old", "M"): 0.75,
        ("new", "F"): 0.5,
        ("new", "M"): 0.75,
    }
    assert set(found["pay"]) == {15, 70}


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"label": Y[:4]}, DataError, "prediction has 5 rows, and label has 4"),
        ({"label": pd.Series(Y), "by": pd.Series(SEX)[::-1]}, DataError, "different indexes"),
        ({"source": pd.DataFrame({"x": Y})[::-1], "label": pd.Series(Y)}, DataError, "indexes"),
        ({"source": {"a": Y, "b": P[1:]}}, DataError, '"b" has 4 rows'),
        ({"source": {"a": 1}}, SpecError, '"a" is neither'),
        ({"source": "loans.csv"}, SpecError, "can't be matched"),
        ({"score": np.ones((5, 2))}, SpecError, r"scores\[:, 1\]"),
    ],
)
def test_rows_that_may_not_match_are_refused(changes, error, message):
    with pytest.raises(error, match=message):
        fairsql.audit(**{"label": Y, "prediction": P, "by": np.array(SEX)} | changes)


def test_an_array_s_rows_are_not_matched_with_a_spec_s_source():
    with pytest.raises(SpecError, match="can't be matched"):
        fairsql.audit(spec=fairsql.Spec(source="loans.csv", by="sex"), prediction=np.array(P))


def test_a_relation_is_not_scanned_to_learn_its_length():
    connection = duckdb.connect()
    connection.execute("CREATE SEQUENCE n_read")
    rows = connection.sql("SELECT 'a' AS g, 1 AS p FROM range(3) WHERE nextval('n_read') > 0")
    assert fairsql.audit(rows, prediction="p", by="g").groups["n"][0] == 3
    assert connection.sql("SELECT currval('n_read')").fetchall() == [(3,)]
