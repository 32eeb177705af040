"""Files and frames that other tools write: each is read right, or refused with a way that works."""

import datetime
import decimal
import json
import re
import shlex
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import fairsql
from fairsql import FairsqlError
from tests.support import BASIC, GYP, command

pytestmark = pytest.mark.slow

ROWS = pd.DataFrame({"g": ["a", "a", "b"], "y": [1, 0, 1], "p": [1, 1, 0]})
COUNTS = {"a": (2, 1, 1, 0, 0), "b": (1, 0, 0, 0, 1)}
FLAGS = ["--label", "y", "--prediction", "p", "--by", "g"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content=b""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def counts(source, **fields):
    groups = fairsql.audit(source, **BASIC | fields).groups.query("attribute != '(all)'")
    return {r.group_name: (r.n, r.tp, r.fp, r.tn, r.fn) for r in groups.itertuples()}


def error_of(source, **fields):
    with pytest.raises(FairsqlError) as caught:
        counts(source, **fields)
    return str(caught.value)


WRITERS = {
    "a.parquet": lambda rows, name: rows.to_parquet(name),
    "a.csv": lambda rows, name: rows.to_csv(name, index=False),
    "copied.csv": lambda rows, name: rows.to_csv(name, index=False, encoding="utf-16"),
    "a.jsonl": lambda rows, name: rows.to_json(name, orient="records", lines=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_folder_s_name_supplies_only_a_column_that_the_files_lack(name):
    for (group,), rows in ROWS.groupby(["g"]):
        path = write(f"t/date=2025-04-01/year=2025/g={group}/{name}")
        WRITERS[name](rows.drop(columns="g").assign(date="2025-03-15"), path)
    assert counts("t", where="year > 2024") == COUNTS
    audit = fairsql.audit("t", **BASIC, time="date", period="month")
    assert set(audit.groups["period"].astype(str)) == {"2025-03-01"}


def test_a_folder_s_value_is_decoded_and_may_be_missing():
    write("t/g=a%20b/1.csv", "y,p\n1,1\n,\n")
    write("t/g=__HIVE_DEFAULT_PARTITION__/1.csv", "y,p\n0,0\n")
    assert counts("t") == {"a b": (1, 1, 0, 0, 0), "(missing)": (1, 0, 0, 1, 0)}


@pytest.mark.parametrize("n_before", [1, 30_000])
@pytest.mark.parametrize("end", ["", ","])
@pytest.mark.parametrize("shifted", ["a,nurse, night,0,1,1,{}", "a,nurse, night,0,1,1,x"])
def test_a_line_with_a_stray_comma_is_named_even_if_it_ends_empty(n_before, end, shifted):
    lines = [f"a,clerk,0,1,1,{end}"] * n_before + [shifted.format(end), f"b,cook,0,1,0,{end}"]
    write("a.csv", "\n".join(["g,job,senior,y,p,note", *lines, ""]))
    assert f"line {n_before + 2:,}, has more than the header's" in error_of("a.csv")


@pytest.mark.parametrize(
    "content",
    [
        "g,y,p\na,1,1,\na,0,1,\nb,1,0,\n",
        "g,y,p,\na,1,1,\na,0,1,\nb,1,0,\n",
        "g,y,p,note\na,1,1,,\na,0,1,x,\nb,1,0,,\n",
        "g,y,p\na,1,1,\na,0,1,,\nb,1,0\n",
        'g,note,y,p\na,"said \\"no, thanks\\"",1,1\na,"5\\"",0,1\nb,x,1,0\n',
        "g,y,p,note\n" + ',"say \\"hi\\", ok"\n'.join(["a,1,1", "a,0,1", "b,1,0", ""]),
        'g,note,y,p\na,"c:\\",1,1\na,"d:\\",0,1\nb,"x",1,0\n',
        '"g","y","p"\n"1","a",1,1\n"2","a",0,1\n"7","b",1,0\n',
        "g\ty\tp\n1\ta\t1\t1\n2\ta\t0\t1\n3\tb\t1\t0\n",
    ],
)
def test_spare_commas_backslashes_and_r_s_row_names_are_read(content):
    assert counts(write("a.csv", content)) == COUNTS


@pytest.mark.parametrize(
    "content",
    [
        "g,y,p,s\na,1,1,0,5\na,0,1,0,7\nb,1,0,0,2\n",
        "id,g,y,p\n1,a,1,1,0\n2,b,0,1,1\n",
        "g,job,senior,y,p,note\n" + "a,nurse, night,0,1,1,\na,clerk,0,1,1,ok\n" * 2,
    ],
)
def test_a_cell_too_many_on_many_lines_is_not_taken_for_a_habit(content):
    assert "line 2" in error_of(write("a.csv", content))


def test_zstandard_and_feather_are_read(monkeypatch):
    duckdb.from_df(ROWS).write_csv("a.csv.zst")
    feather.write_feather(ROWS, "a.feather")
    pl.from_pandas(ROWS).write_ipc(write("parts/a.arrow"))
    assert counts("a.csv.zst") == counts("a.feather") == counts("parts") == COUNTS
    ROWS.to_csv("parts/a.csv")
    assert counts("parts") == COUNTS
    assert "a.csv.zst" in fairsql.to_sql(source="a.csv.zst", **BASIC)
    assert "cut short" in error_of(write("cut.csv.zst", Path("a.csv.zst").read_bytes()[:-4]))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install pyarrow" in error_of("a.feather")


@pytest.mark.parametrize("name", ["a.jsonlines", "a.jl", "a.txt", "a.log.gz"])
def test_json_lines_are_known_by_any_name(name):
    ROWS.to_json(name, orient="records", lines=True)
    assert counts(name) == COUNTS


def test_a_field_of_nested_json_or_of_a_struct_is_a_column():
    nested = [{"u": {"g": g, "m": {"p": p}}, "y": y} for g, y, p in ROWS.to_numpy().tolist()]
    write("a.jsonl", "\n".join(map(json.dumps, nested)))
    parquet.write_table(pa.Table.from_pylist(nested), "a.parquet")
    for source in ("a.jsonl", "a.parquet", pl.DataFrame(nested)):
        assert counts(source, by="u.g", prediction="u.m.p") == COUNTS
        assert 'column "u.h" is not in' in error_of(source, by="u.h", prediction="u.m.p")


@pytest.mark.parametrize("mark", [".hoodie/hoodie.properties", "snapshot/snapshot-1"])
def test_other_table_formats_are_known_by_their_bookkeeping(mark):
    write(f"t/{mark}", "x")
    ROWS.to_parquet(write("t/part/a.parquet"))
    assert "include deleted rows" in error_of("t/part")


@pytest.mark.parametrize(
    ("written", "time_format"),
    [
        ("04MAR2025", "%d%b%Y"),
        ("04MAR2025:13:30:00", "%d%b%Y:%H:%M:%S"),
        (20250304, "%Y%m%d"),
        (1741095000, "unix"),
        (1741095000.25, "unix"),
        (1741095000000, "unix_ms"),
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_the_error_for_a_time_gives_the_format_that_reads_it(name, written, time_format):
    WRITERS[name](ROWS.assign(t=written), name)
    flags = ["audit", name, *FLAGS, "--time", "t", "--period", "day"]
    error = command(*flags).err
    advice = shlex.split(error[error.index("--time-format") :])
    assert advice == ["--time-format", time_format]
    assert "\n2025-03-04,(all),(all),(all),3," in (
        command(*flags, *advice, "--format", "csv", "--result", "groups").out
    )


def test_milliseconds_are_never_taken_for_seconds_and_a_time_may_be_missing():
    fields = {"time": "t", "period": "day", "time_format": "unix"}
    assert "does not fit unix" in error_of(ROWS.assign(t=1741095000000), **fields)
    rows = ROWS.assign(t=["1741095000", r"\N", "1741095000"])
    assert "missing in 1 row" in fairsql.audit(rows, **BASIC, **fields, missing=r"\N").notes[-1]


@pytest.mark.parametrize("name", ["a.dta", "a.pkl"])
def test_the_advice_for_a_statistics_package_s_file_gives_one_that_is_read(name):
    ROWS.to_stata(name, write_index=False) if name == "a.dta" else ROWS.to_pickle(name)
    exec(error_of(name).partition("in Python: ")[2])
    assert counts("rows.csv") == COUNTS


@pytest.mark.parametrize(
    ("name", "advice"), [("a.sas7bdat", "pandas.read_sas("), ("a.rda", "write.csv(")]
)
def test_other_packages_files_get_their_own_advice(name, advice):
    assert advice in error_of(write(name, b"\x1f\x8b\0\0"))


def followed(source, *flags):
    """The total's row, once the error's query is given and its new column is used."""
    error = command("audit", source, *flags).err
    old, new = re.search(r'column "(\w+)" is of type .* use (\w+) in place of', error).groups()
    flags = [new if flag == old else flag for flag in flags]
    flags = flags[2:] if flags[0] == "--table" else flags
    query = shlex.split(error[error.index("--query") :])
    return json.loads(command("audit", source, *flags, *query, "--format", "json").out)["groups"]


def test_the_advice_for_a_list_of_probabilities_takes_the_last():
    ROWS.assign(s=[[0.75, 0.25]] * 3).to_parquet("a.parquet")
    assert followed("a.parquet", "--score", "s", "--by", "g")[0]["mean_score"] == 0.25


def test_the_advice_for_a_bit_label_works(mariadb):
    table = mariadb.load(GYP, ROWS.to_numpy().tolist())
    mariadb.execute(f"ALTER TABLE {table} MODIFY y BIT(1)")
    assert followed(mariadb.source, "--table", table, *FLAGS)[0]["n_positive"] == 2


@pytest.mark.parametrize(
    ("change", "score"),
    [
        ("g TYPE json USING to_json(g)", "p"),
        ("y TYPE money", "y"),
        ("y TYPE float8[] USING ARRAY[1 - y, y]", "y"),
    ],
)
def test_a_postgres_type_that_can_not_be_read_is_named_with_a_query(postgres, change, score):
    table = postgres.load(GYP, ROWS.to_numpy().tolist())
    postgres.execute(f"ALTER TABLE {table} ALTER {change}")
    groups = followed(postgres.source, "--table", table, "--score", score, "--by", "g")
    assert [group["group_name"] for group in groups] == ["(all)", "a", "b"]
    assert groups[0]["mean_score"] == pytest.approx(2 / 3)


def test_an_infinite_time_on_postgres_is_named_with_a_condition(postgres):
    table = postgres.load(GYP | {"t": "date"}, [("a", 1, 1, datetime.date(2025, 3, 4))])
    postgres.execute(f"INSERT INTO {table} VALUES ('a', 1, 1, 'infinity'), ('a', 1, 1, NULL)")
    flags = [postgres.source, "--table", table, *FLAGS, "--time", "t", "--period", "month"]
    for name, own in (("audit", []), ("materialize", ["--into", f"{table}_f"])):
        error = command(name, *flags, *own).err
        assert 'column "t" holds an infinite time' in error
        where = shlex.split(error[error.index("--where") :])
        assert re.search(r" 2\srows", command(name, *flags, *own, *where).out)


HALVES = pa.array(np.ones(3, "float16"))
WIDE = pa.array([decimal.Decimal(1)] * 3, pa.decimal256(50, 2))


@pytest.mark.parametrize(
    "source",
    [
        pa.table(ROWS).append_column("x", HALVES),
        pa.table(ROWS).append_column("x", WIDE),
        pl.from_pandas(ROWS).with_columns(x=pl.lit(1, pl.Int128)).lazy(),
        pa.table(ROWS).append_column("x", WIDE).to_pandas(types_mapper=pd.ArrowDtype),
    ],
    ids=["float16", "decimal256", "polars", "pandas"],
)
def test_a_type_that_duckdb_lacks_matters_only_in_a_column_that_is_used(source):
    assert counts(source) == COUNTS
    assert error_of(source, score="x").startswith('column "x" has a type')


@pytest.mark.parametrize("kind", ["pandas", "polars", "lazy", "arrow", "relation", *WRITERS][:-1])
def test_columns_that_differ_in_case_go_by_their_exact_names(kind):
    rows = ROWS.rename(columns={"y": "Y"}).assign(y=ROWS["p"])[["g", "y", "Y", "p"]]
    connection = duckdb.connect()
    sources = {"pandas": rows, "polars": pl.from_pandas(rows), "arrow": pa.table(rows)}
    sources["lazy"] = sources["polars"].lazy()
    sources["relation"] = connection.from_df(ROWS).project('g, p AS y, y AS "Y", p')
    if kind in WRITERS:
        WRITERS[kind](rows, kind)
    source = sources.get(kind, kind)
    assert counts(source, label="Y") == counts(source, label="Y", prediction="y") == COUNTS
    assert 'refer to "Y" as "Y_3"' in error_of(source, where='"Y" = 0')
    assert counts(source, where='"Y_3" = 0') == {"a": (1, 1, 0, 0, 0)}


@pytest.mark.parametrize("comments", ["", "# Who is audited\n" * 50])
@pytest.mark.parametrize(
    ("value", "encoding"), [("Жен", "cp1251"), ("Łódź", "cp1250"), ("Zürich", "cp1252")]
)
def test_a_spec_whose_letters_could_only_be_guessed_is_refused(comments, value, encoding):
    ROWS.assign(sex=[value, "x", "x"]).to_csv("a.csv")
    text = f"{comments}source: a.csv\nlabel: y\nprediction: p\nby: g\nwhere: sex = '{value}'\n"
    refused = command("audit", write("s.yml", text.encode(encoding)))
    assert (refused.code, "field where" in refused.err, "UTF-8" in refused.err) == (2, True, True)
    assert "1 rows" in command("audit", write("s.yml", text)).out
    only_in_comment = f"# {value}\n{text.replace(value, 'x')}"
    assert "2 rows" in command("audit", write("s.yml", only_in_comment.encode(encoding))).out


@pytest.mark.parametrize(
    "field",
    [
        {"where": "g <> 'Łódź'"},
        {"query": "SELECT * FROM predictions WHERE g <> 'Łódź'"},
        {"unknown": "Łódź"},
        {"attributes": {"g": {"column": "g", "map": {"b": "Łódź"}}}},
    ],
    ids=lambda field: next(iter(field)),
)
def test_a_value_with_accents_is_not_looked_for_under_a_guessed_encoding(field):
    write("a.csv", "g,y,p\nŁódź,1,1\na,1,1\n".encode("cp1250"))
    assert "--encoding cp1250" in error_of("a.csv", **field)
    write("b.csv", "g,y,p\nŁódź,1,1\na,1,1\n")
    assert counts("a.csv", **field, encoding="cp1250") == counts("b.csv", **field)


def test_a_column_s_name_with_accents_confirms_the_guess():
    write("a.csv", "g,y,p,größe\na,1,1,1\na,1,1,2\n".encode("cp1252"))
    assert counts("a.csv", where='"größe" > 1') == {"a": (1, 1, 0, 0, 0)}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("name", ["£", "½", "ÉÈ", "São Paulo", "a\x1b[31m"])
def test_a_short_file_with_few_letters_to_go_by_is_decoded_right(encoding, name):
    write("a.csv", f"g,y,p\n{name},1,1\n{name},0,1\n".encode(encoding))
    assert list(counts("a.csv")) == [name]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
def test_an_accent_at_the_end_of_a_long_file_is_decoded_right(encoding):
    write("a.csv", ("g,y,p\n" + "somewhere else,1,1\n" * 70_000 + "Åre,1,1\n").encode(encoding))
    assert set(counts("a.csv")) == {"somewhere else", "Åre"}
