"""Without `unit`, a fail names a column whose ids repeat."""

import numpy as np
import pandas as pd
import pytest

import fairsql
from fairsql.run import repeating_ids
from tests.support import command, write_spec

SPEC = {"prediction": "p", "by": ["g"], "select": "selection_rate"}


def people(rows_each, name="customer_id"):
    """200 people, of whom 30% of a and 45% of b are selected. On so few, that could be chance."""
    ids = np.arange(200)
    rows = pd.DataFrame({name: ids, "g": np.where(ids < 100, "a", "b")})
    rows["p"] = (ids % 100 < np.where(ids < 100, 30, 45)).astype(int)
    return pd.concat([rows.assign(visit=i) for i in range(rows_each)], ignore_index=True)


def test_every_output_of_a_fail_names_the_column_and_the_remedy_ends_the_fail(tmp_path):
    people(20).to_csv(tmp_path / "t.csv", index=False)
    spec = write_spec(tmp_path, source="t.csv", **SPEC, checks=[{"metric": "selection_rate"}])
    ran = command("check", spec, "--junit", tmp_path / "j.xml")
    assert ran.code == 1
    for text in (ran.out, (tmp_path / "j.xml").read_text(), command("audit", spec).err):
        assert "give --unit customer_id" in " ".join(text.split())
    memo = fairsql.audit(spec=fairsql.Spec.load(spec)).to_markdown()
    assert ('"customer_id" has the same value in several rows' in memo, "--unit" in memo) == (
        *(True, False),
    )
    ran = command("check", spec, "--unit", "customer_id")
    assert (ran.code, "several rows" in ran.out + ran.err) == (0, False)


@pytest.mark.parametrize(
    ("rows", "fields"),
    [
        (people(1), {}),
        (people(20, "customer_age"), {}),
        (people(20), {"where": "visit = 0"}),
        (people(5), {"per": "visit"}),
        (people(20).assign(customer_id="NA"), {}),
        (people(20, "member").eval("member = member % 2"), {}),
    ],
    ids=["once", "no id", "filtered", "once a slice", "missing", "a category"],
)
def test_nothing_is_said_of_repeats_where_there_are_none(rows, fields):
    audit = fairsql.audit(rows, **SPEC | fields)
    assert audit.notes == []
    assert "unit" not in audit.summary()


@pytest.mark.parametrize(("min_ratio", "is_named"), [(0.8, True), (0.1, False)])
def test_a_large_source_is_read_again_only_after_a_fail(min_ratio, is_named, monkeypatch):
    monkeypatch.setattr(repeating_ids, "_SAMPLE_ROWS", 1000)
    assert bool(fairsql.audit(people(20), **SPEC, min_ratio=min_ratio).notes) == is_named
