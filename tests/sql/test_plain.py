"""The analyst's query gives the counts that were put in, on every engine."""

import math

import duckdb
import pytest

import fairsql
from tests.support import BASIC, command, confusion

ROWS = confusion("a", 1, 2, 3, 4) + confusion("A", tp=5, fn=1) + [("a", None, 1), (None, 0, 0)]
COUNTS = ("n", "tp", "fp", "tn", "fn", "n_neither")


def by_group(engine, columns, rows, **spec):
    table = engine.load(columns, rows)
    sql = fairsql.to_sql(dialect=engine.dialect, table=table, plain=True, **BASIC | spec)
    return {row[next(iter(row))]: row for row in engine.run(sql)}


@pytest.mark.parametrize("kind", ["int", "bool", "double"])
def test_counts_and_rates_of_clean_columns(engine, kind):
    columns = {"group": "text", "y": kind, "p": kind}
    found = by_group(engine, columns, ROWS, by="group", select="selection_rate,fpr,mcc")
    assert list(found["a"])[1:] == [*COUNTS, "selection_rate", "fpr", "mcc"]
    assert [found["a"][name] for name in COUNTS] == [11, 1, 2, 3, 4, 1]
    rates = [found["a"][name] for name in ("selection_rate", "fpr", "mcc")]
    assert rates == pytest.approx([4 / 11, 2 / 5, (3 - 8) / math.sqrt(3 * 5 * 5 * 7)])
    assert (found["A"]["fpr"], found[None]["tn"]) == (None, 1)


def test_what_is_neither_value_is_counted_and_never_rounded_or_taken_for_positive(engine):
    rows = [("a", 1, 0.5), ("a", 0, 0.4), ("a", 0.7, 0.9), ("a", 2, 0.1), ("a", 1, math.nan)]
    columns = {"g": "text", "y": "double", "s": "double"}
    found = by_group(engine, columns, rows, prediction=None, score="s", threshold=0.5)["a"]
    assert [found[name] for name in COUNTS] == [5, 1, 0, 1, 0, 3]
    assert (found["selection_rate"], "mean_score" in found) == (0.5, False)


def test_text_that_is_no_flag_is_counted_as_neither(core_engine):
    rows = [("a", "1", "1"), ("a", "0.4", "1"), ("a", "0.6", "0"), ("a", "unknown", "")]
    found = by_group(core_engine, {"g": "text", "y": "text", "p": "text"}, rows)["a"]
    assert [found[name] for name in COUNTS] == [4, 1, 0, 0, 0, 3]


def test_a_file_with_no_label_an_intersection_and_a_name_that_a_count_has(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "n,sex,hired\nx,F,1\nx,F,FALSE\nx,F,NA\nx,M,1.0\ny,M,0\n"
    )
    flags = ("--prediction", "hired", "--by", "n,sex", "--where", "n = 'x'", "--plain")
    found = duckdb.sql(command("sql", path, *flags).out)
    assert found.columns == ["n_2", "sex", "n", "n_selected", "n_neither", "selection_rate"]
    assert found.fetchall() == [("x", "F", 3, 1, 1, 0.5), ("x", "M", 1, 1, 0, 1.0)]


# Percentages are respelt as they are read, with a second pattern for numbers that lack the sign.
@pytest.mark.parametrize(
    ("scores", "counts"),
    [
        (("1 000", 0.6, 0.2, 0.1), (1, 1)),
        (("$7", "$0.60", "$0.20", "$0.10"), (1, 1)),
        (("70%", "60%", "20%", "10%"), (2, 0)),
    ],
)
def test_a_text_file_s_score_is_parsed_once_and_in_the_file_s_own_way(tmp_path, scores, counts):
    rows = "g,y,s\na,1,{}\na,0,{}\na,0,{}\na,1,\nb,1,{}\n".format(*scores)
    (path := tmp_path / "t.csv").write_text(rows)
    flags = ("--label", "y", "--score", "s", "--threshold", "0.5", "--by", "g", "--select", "fpr")
    sql = command("sql", path, *flags, "--plain").out
    assert duckdb.sql(sql).fetchall() == [
        ("a", 4, 1, 1, 1, 0, 1, 0.5),
        ("b", 1, 0, 0, 0, 1, 0, None),
    ]
    assert (sql.count("REGEXP_FULL_MATCH"), sql.count("AS score")) == counts


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"by": ["g", "h"]}, "one grouping"),
        ({"attributes": {"g": {"column": "age", "edges": [30]}}}, "own columns"),
        ({"positive": "bad"}, "can't apply positive"),
        ({"per": "model", "weight": "w", "weight_type": "frequency"}, "weight or per"),
        ({"prediction": None, "score": "s", "threshold": [0.2, 0.4]}, "one --threshold"),
        ({"score": "s", "select": "auc"}, "auc needs the scores"),
    ],
)
def test_what_it_cannot_do_is_refused_with_a_way_that_can(fields, cause):
    spec = BASIC | {"table": "t"} | fields
    with pytest.raises(fairsql.FairsqlError, match=f"{cause}.*leave out --plain.*--result groups"):
        fairsql.to_sql(plain=True, **spec)
    assert "SELECT" in fairsql.to_sql(result="groups", **spec)
