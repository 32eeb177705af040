"""Past a limit, fairsql refuses in its own words, and before memory runs out."""

import duckdb
import pytest

import fairsql
from fairsql import FairsqlError
from tests.support import BASIC

ATTRIBUTES = [f"a{i}" for i in range(6)]


@pytest.fixture(scope="module")
def small_memory():
    """Far too little for either tally, so only a refusal that comes first can be given."""
    with duckdb.connect(config={"memory_limit": "400MB", "temp_directory": ""}) as connection:
        groups = ", ".join(f"hash(range, {i}) % 6 AS {name}" for i, name in enumerate(ATTRIBUTES))
        connection.execute(
            f"CREATE TABLE t AS SELECT {groups}, hash(range, 7) % 1000 / 1000 AS s, range % 2 AS y,"
            " DATE '2022-01-01' + CAST(range % 1096 AS INT) AS d, range % 1000 AS site,"
            " range // 1000 % 110 AS shop FROM range(300000)"
        )
        yield connection


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"per": ["site", "shop"]}, "more than 100,000 slices"),
        ({"time": "d", "period": "day"}, "over 2,000,000 rows"),
    ],
)
def test_a_tally_that_would_not_fit_is_refused_before_it_is_built(small_memory, fields, limit):
    spec = {"table": "t", "label": "y", "score": "s", "by": ATTRIBUTES, "intersections": 3}
    with pytest.raises(FairsqlError, match=limit):
        fairsql.audit(small_memory, **spec, **fields)
    assert small_memory.sql("SELECT table_name FROM duckdb_tables()").fetchall() == [("t",)]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"checks": [{"metric": "fpr"}] * 201}, "^checks: over the limit of 200. Use fewer"),
        ({"metrics": {f"m{i}": "fp" for i in range(51)}}, "^metrics: over the limit of 50. Use"),
    ],
)
def test_too_many_checks_or_metrics_are_refused_in_plain_words(fields, message):
    with pytest.raises(FairsqlError, match=message):
        fairsql.Spec(**BASIC, **fields)
