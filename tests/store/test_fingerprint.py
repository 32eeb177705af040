"""Users have stored these digests, in NAME_runs and in the columns of dbt's tally."""

import pytest

import fairsql
from fairsql.plan import question_of
from fairsql.store.fingerprint import layout_fingerprint, tally_fingerprint

# By name: the fields, and the fingerprints of their tally and of its layout.
STORED = {
    "a prediction": ({"label": "y", "prediction": "p"}, "213f6f9c8b832926", "7b8d0da7fcd20b67"),
    "periods and slices": (
        {
            "label": "y",
            "score": "s",
            "threshold": [0.3, 0.5],
            "time": "t",
            "period": "week",
            "per": "site",
            "intersections": 2,
            "missing": ["-999"],
        },
        "7d9a41304c71cc49",
        "f14d7c062dbfa7c4",
    ),
    "derived attributes": (
        {
            "score": "s",
            "top": "10%",
            "score_range": [0, 10],
            "bins": 5,
            "control": "band",
            "attributes": {"band": {"column": "age", "edges": [40]}},
            "unit": "id",
        },
        "42adf2957994585c",
        "b53f636230dc74ac",
    ),
    "models and weights": (
        {
            "label": "y",
            "positive": "1.5",
            "models": {"old": {"prediction": "p"}, "new": {"score": "s", "threshold": 0.5}},
            "weight": "w",
            "weight_type": "sampling",
        },
        "c3082d10cb30630c",
        "b836e1c33548a55b",
    ),
    "classes": (
        {
            "task": "multiclass",
            "label": "y",
            "prediction": "p",
            "classes": ["low", "high"],
            "normalize_groups": True,
        },
        "2f6382b34e91f243",
        "d8d49d3992691863",
    ),
    "regression and amounts": (
        {
            "task": "regression",
            "label": "y",
            "prediction": "p",
            "amounts": {"pay": {"sql": "a + b"}},
            "where": "y > 0",
        },
        "8efc22561a2930ae",
        "64a51a59dcfc2ec2",
    ),
}


@pytest.mark.parametrize("name", STORED)
def test_a_spec_keeps_the_fingerprints_that_its_tally_was_stored_with(name):
    fields, tally, layout = STORED[name]
    question = question_of(fairsql.Spec(table="scored", by=["race", "sex"], **fields))
    assert (tally_fingerprint(question), layout_fingerprint(question)) == (tally, layout)
