"""One group that is spelt in two ways, and a group that is no group."""

import math
import unicodedata

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fairsql
from tests.support import both_ways, command, write_spec
from tests.support.engines.base import unique_name

SPEC = {"prediction": "p", "by": "g", "select": "selection_rate"}
MAORI = "M\N{LATIN SMALL LETTER A WITH MACRON}ori"
TWINS = ["South Side", "South\xa0Side", MAORI, unicodedata.normalize("NFD", MAORI)]
COMPOSING_ENGINES = {"duckdb", "postgres", "clickhouse", "trino", "bigquery"}


def sizes(groups):
    return dict(zip(groups["group_name"][1:], groups["n"][1:], strict=True))


def loaded(engine, names, kind="text"):
    return SPEC | {"table": engine.load({"g": kind, "p": "int"}, [(name, 1) for name in names])}


def test_codes_that_one_part_writes_as_floats_get_a_note_and_can_be_merged(tmp_path):
    (tmp_path / "1.csv").write_text("g,p\n1,1\n2,0\n")
    (tmp_path / "2.csv").write_text("g,p\n1.0,1\n2.0,0\n2.0,0\n")
    [note] = fairsql.audit(tmp_path / "*.csv", **SPEC).notes
    assert '"1" / "1.0", "2" / "2.0". normalize_groups: true merges them.' in note
    merged = fairsql.audit(tmp_path / "*.csv", **SPEC, normalize_groups=True)
    assert (sizes(merged.groups), merged.notes) == ({"1": 2, "2": 3}, [])


@pytest.mark.parametrize(("written", "named"), [("1.0", "1"), ("1", "1.0")])
def test_a_reference_or_a_map_matches_either_spelling_of_a_code(written, named):
    rows = pd.DataFrame({"g": [written, "2", "2"], "p": 1})
    found = fairsql.audit(rows, **SPEC, reference={"g": named}).disparities
    assert set(found["reference_group"]) == {written}
    mapped = {"g": {"column": "g", "map": {"one": named}}}
    assert sizes(fairsql.audit(rows, **SPEC, attributes=mapped).groups) == {"one": 1, "2": 2}


def test_a_map_may_keep_the_two_spellings_apart():
    mapped = {"g": {"column": "g", "map": {"old": "1", "new": "1.0"}}}
    audit = fairsql.audit(pd.DataFrame({"g": ["1", "1.0"], "p": 1}), **SPEC, attributes=mapped)
    assert sizes(audit.groups) == {"new": 1, "old": 1}


def test_normalize_groups_merges_twins_and_leaves_other_codes(engine):
    spec = loaded(engine, [*TWINS, "1", "1.0", "1.1", "1.10", "01", "v2.0", "10.0"])
    for groups in both_ways(engine, "groups", **spec, normalize_groups=True):
        found = sizes(groups)
        assert (found.pop("south side"), found.pop("1")) == (2, 2)
        assert [found.pop(code) for code in ("1.1", "1.10", "01", "v2.0", "10")] == [1] * 5
        assert list(found.values()) == ([2] if engine.name in COMPOSING_ENGINES else [1, 1])


WIDE = "".join(chr(ord(letter) + 0xFEE0) for letter in "Female")
NARROWING_ENGINES = {*COMPOSING_ENGINES, "spark", "snowflake"}
PUNCTUATED = [
    *["Female"] * 3,
    "Female.",
    '"Female"',
    *["Non-binary"] * 19,
    "Non binary",
    "Nonbinary",
]
MEANINGFUL = ["A+", "A-", "A", "A*", "A- (high)", "A (high)", "<25", "25", "2.5", "2-5", "?", "."]
MEANINGFUL += ["I-II", "III"]


@pytest.mark.parametrize("twin", ["Female.", "Female,", "(Female)", "Fe-male", WIDE])
def test_a_twin_in_punctuation_or_width_gets_a_note_whose_remedy_merges_it(twin):
    rows = pd.DataFrame({"g": ["Female"] * 10 + [twin, *MEANINGFUL], "p": 1})
    [note] = fairsql.audit(rows, **SPEC).notes
    assert (note.count(" / "), twin in note, "normalize_groups: true" in note) == (1, True, True)
    merged = fairsql.audit(rows, **SPEC, normalize_groups=True)
    assert sizes(merged.groups) == {"female": 11} | {name.lower(): 1 for name in MEANINGFUL}
    assert merged.notes == []


def test_normalize_groups_merges_punctuation_and_renames_no_group_without_a_twin(engine):
    names = [
        *PUNCTUATED[:4],
        *PUNCTUATED[5:],
        *MEANINGFUL,
        "25 - 45",
        "25-45",
        "Asian (other)",
        WIDE,
    ]
    for groups in both_ways(engine, "groups", **loaded(engine, names), normalize_groups=True):
        found = sizes(groups)
        assert [found.pop(name.lower()) for name in MEANINGFUL] == [1] * len(MEANINGFUL)
        assert [found.pop(name) for name in ("non-binary", "25 - 45", "asian (other)")] == [
            21,
            2,
            1,
        ]
        assert list(found.values()) == ([5] if engine.name in NARROWING_ENGINES else [4, 1])


def test_a_spelling_that_the_spec_names_stands_for_its_twins():
    rows, spec = pd.DataFrame({"g": PUNCTUATED, "p": 1}), SPEC | {"normalize_groups": True}
    named = fairsql.audit(rows, **spec, reference={"g": "Nonbinary"}, unknown="Female.")
    assert sizes(named.groups) == {"female.": 5, "nonbinary": 21}
    assert set(named.disparities["reference_group"]) == {"nonbinary"}
    mapped = {"g": {"column": "g", "map": {"F": "Female", "X": "Nonbinary"}}}
    assert sizes(fairsql.audit(rows, **spec, attributes=mapped).groups) == {"F": 5, "X": 21}


def test_a_stored_tally_has_one_row_for_twins_and_none_for_combinations(store_engine, tmp_path):
    engine, name = store_engine, unique_name("f")
    rows = [(g, h, 1) for g in ("Female", "Female.", "Male") for h in "ab"]
    spec = SPEC | {"by": ["g", "h"], "normalize_groups": True, "source": engine.source}
    spec["table"] = engine.load({"g": "text", "h": "text", "p": "int"}, rows)
    assert command("materialize", write_spec(tmp_path, **spec), "--into", name).code == 0
    stored = engine.run(f"SELECT group_name, n_rows FROM {name}_tally ORDER BY n_rows, group_name")
    expected = [("male", 2), ("a", 3), ("b", 3), ("female", 4), ("(all)", 6)]
    assert [tuple(row.values()) for row in stored] == expected


def test_twins_in_a_per_column_share_one_top(core_engine):
    rows = [("a", "St. Louis" if i < 8 else "St Louis", i / 10) for i in range(10)]
    table = core_engine.load({"g": "text", "city": "text", "s": "double"}, rows)
    spec = {"score": "s", "top": 2, "by": "g", "per": "city", "normalize_groups": True}
    for groups in both_ways(core_engine, "groups", table=table, select="selection_rate", **spec):
        assert groups[["city", "n", "n_selected"]].to_numpy().tolist() == [["st louis", 10, 2]] * 2


def test_twins_that_print_alike_are_spelt_out_and_a_map_merges_them_anywhere(store_engine):
    spec = loaded(store_engine, TWINS)
    [note] = fairsql.audit(store_engine.source, **spec).notes
    assert all(part in note for part in (r'"South\u00a0Side"', r'"Ma\u0304ori"', "g.map"))
    mapped = {"g": {"column": "g", "map": {MAORI: MAORI, "South Side": "South\xa0Side"}}}
    audit = fairsql.audit(store_engine.source, **spec, attributes=mapped)
    assert (sizes(audit.groups), audit.notes) == ({MAORI: 2, "South Side": 2}, [])


@pytest.mark.parametrize("library", [pl.DataFrame, pa.table, pd.DataFrame, "parquet"])
def test_nan_is_a_missing_group_in_every_library(tmp_path, library):
    columns = {"g": [math.nan, math.nan, -math.nan, 1.0], "p": [1] * 4}
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    audit = fairsql.audit(library(columns) if callable(library) else tmp_path / "a.parquet", **SPEC)
    assert sizes(audit.groups) == {"(missing)": 3, "1": 1}
    assert set(audit.disparities["reference_group"]) == {"1"}


@pytest.mark.parametrize(
    "engine",
    ["duckdb", "postgres", "sqlite", "clickhouse", "spark", "trino", "bigquery"],
    indirect=True,
)
def test_nan_is_a_missing_group_and_the_word_is_not(engine):
    for groups in both_ways(engine, "groups", **loaded(engine, [math.nan, 1.5], "double")):
        assert sizes(groups) == {"(missing)": 1, "1.5": 1}
    for groups in both_ways(engine, "groups", **loaded(engine, ["NaN", "Hunan"])):
        assert sizes(groups) == {"NaN": 1, "Hunan": 1}
