"""Every kind of source gives the same counts, and is left as it was."""

import re

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import sqlalchemy

import fairsql
from fairsql import FairsqlError
from fairsql.sources.frames import _plain_pandas
from tests.support import BASIC, GYP, command, confusion, row
from tests.support.engines.base import unique_name

ROWS = confusion("a", 1, 2, 3, 4) + confusion("b", 4, 3, 2, 1)
FRAME = pd.DataFrame(ROWS, columns=list(GYP))


def counts(audit):
    return tuple(row(audit.groups, "a")[["tp", "fp", "tn", "fn"]])


@pytest.mark.parametrize(
    "make",
    [
        lambda: FRAME,
        lambda: FRAME.set_index("g").astype("Int64"),
        lambda: FRAME.astype({"g": "category", "y": "category", "p": bool}),
        lambda: pl.from_pandas(FRAME),
        lambda: pl.from_pandas(FRAME).lazy(),
        lambda: pa.Table.from_pandas(FRAME),
        lambda: pa.Table.from_pandas(FRAME).to_reader(),
    ],
    ids=["pandas", "indexed", "categorical", "polars", "lazy", "arrow", "stream"],
)
def test_frames(make):
    assert counts(fairsql.audit(make(), **BASIC)) == (1, 2, 3, 4)


def test_a_dataset_s_unused_column_is_never_read(tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.Table.from_pandas(FRAME.assign(notes="unread")), path)
    notes = pq.read_metadata(path).row_group(0).column(len(GYP))
    with path.open("r+b") as file:
        file.seek(notes.dictionary_page_offset)
        file.write(b"\xff" * notes.total_compressed_size)
    assert counts(fairsql.audit(ds.dataset(path), **BASIC)) == (1, 2, 3, 4)


def test_bands_from_pandas_cut_and_dates_as_text_work_in_a_frame():
    frame = FRAME.assign(band=pd.cut(FRAME.index, [-1, 4, 99]), t="25/03/2025")
    groups = fairsql.audit(frame, **BASIC | {"by": "band"}, time="t", period="month").groups
    assert list(groups["n"]) == [20, 5, 15]
    assert set(groups["period"]) == {pd.Timestamp("2025-03-01")}


def test_a_parquet_glob_gives_the_same_through_audit_and_standalone_sql(tmp_path):
    FRAME[:7].to_parquet(tmp_path / "1.parquet")
    FRAME[7:].to_parquet(tmp_path / "2.parquet")
    assert counts(fairsql.audit(tmp_path / "*.parquet", **BASIC)) == (1, 2, 3, 4)
    sql = fairsql.to_sql(source=tmp_path / "*.parquet", result="groups", **BASIC)
    assert list(duckdb.sql(sql).df()["tp"]) == [5, 1, 4]


def test_a_query_over_a_file_calls_it_predictions(tmp_path):
    (tmp_path / "t.csv").write_text("id,at,g,y,p\n1,9,a,1,0\n1,10,a,1,1\n2,5,a,0,0\n")
    query = 'SELECT DISTINCT ON (id) * FROM predictions ORDER BY id, "at" DESC'
    assert counts(fairsql.audit(tmp_path / "t.csv", query=query, **BASIC)) == (1, 0, 1, 0)


def test_a_duckdb_connection_and_relation_are_left_as_they_were():
    connection = duckdb.connect()
    connection.execute("BEGIN; CREATE TEMP TABLE predictions AS SELECT * FROM FRAME")
    assert counts(fairsql.audit(connection, table="predictions", **BASIC)) == (1, 2, 3, 4)
    relation = connection.table("predictions").filter("y = 1")
    assert counts(fairsql.audit(relation, **BASIC)) == (1, 0, 0, 4)
    assert connection.sql("SHOW TABLES").fetchall() == [("predictions",)]
    connection.rollback()
    assert connection.sql("SHOW TABLES").fetchall() == []


def test_a_duckdb_file_that_this_process_has_open_is_shared(duck):
    table = duck.load(GYP, ROWS)
    with duckdb.connect(duck.source):
        assert counts(fairsql.audit(duck.source, table=table, **BASIC)) == (1, 2, 3, 4)


@pytest.mark.parametrize("name", ["absent.duckdb", "absent.sqlite", "sqlite:///absent.db"])
def test_a_database_file_that_does_not_exist_is_not_created(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for arguments in (["audit"], ["materialize", "--into", "f"]):
        ran = command(*arguments, name, "--table", "t", "--prediction", "p", "--by", "g")
        assert (ran.code, "does not exist" in ran.err) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_select_alone_on_a_view_is_enough_and_one_aggregate_is_sent(postgres):
    table, role = postgres.load(GYP, ROWS), unique_name("reader")
    postgres.execute(
        f'CREATE SCHEMA {role}; CREATE VIEW {role}."Scored" AS SELECT * FROM {table};'
        f"CREATE ROLE {role}; GRANT USAGE ON SCHEMA {role} TO {role};"
        f'GRANT SELECT ON {role}."Scored" TO {role}; GRANT {role} TO CURRENT_USER'
    )
    engine = sqlalchemy.create_engine(postgres.url, connect_args={"options": f"-c role={role}"})
    sent = []
    sqlalchemy.event.listen(engine, "before_cursor_execute", lambda *call: sent.append(call[2]))
    audit = fairsql.audit(engine, table=f'{role}."Scored"', **BASIC)
    assert counts(audit) == (1, 2, 3, 4)
    assert not audit.criteria.empty
    reading = [sql for sql in sent if "Scored" in sql and "1 = 0" not in sql]
    assert reading == [audit.sql]
    assert re.match(r"/\* fairsql [\d.]+: audit \*/\n", audit.sql)
    assert counts(fairsql.audit(engine, table=f"{role}.scored", **BASIC)) == (1, 2, 3, 4)
    with pytest.raises(FairsqlError, match=r"permission denied.*\nAsk for the privilege"):
        fairsql.audit(engine, table=table, **BASIC)
    engine.dispose()
    postgres.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_the_caller_s_open_transaction_survives_an_audit_and_an_error(postgres):
    table = postgres.load(GYP, ROWS)
    with sqlalchemy.create_engine(
        postgres.url, poolclass=sqlalchemy.NullPool
    ).connect() as connection:
        assert counts(fairsql.audit(connection, table=table, **BASIC)) == (1, 2, 3, 4)
        assert not connection.in_transaction()
        connection.exec_driver_sql(f"INSERT INTO {table} VALUES ('a', 1, 1)")
        assert counts(fairsql.audit(connection, table=table, **BASIC)) == (2, 2, 3, 4)
        with pytest.raises(FairsqlError, match="nonsense"):
            fairsql.audit(connection, table=table, where="nonsense = 1", **BASIC)
        connection.exec_driver_sql(f"INSERT INTO {table} VALUES ('a', 1, 1)")
        connection.commit()
    assert postgres.run(f"SELECT COUNT(*) AS n FROM {table}") == [{"n": 22}]


def test_a_spark_dataframe_is_aggregated_by_spark_and_leaves_no_view(spark):
    frame = spark.source.table(spark.load(GYP, ROWS)).cache()
    assert counts(fairsql.audit(frame, **BASIC)) == (1, 2, 3, 4)
    with spark.as_installed():
        assert not [table for table in spark.source.catalog.listTables() if table.isTemporary]
    assert frame.storageLevel.useMemory


def test_another_sqlalchemy_dialect_needs_one_chosen(sqlite):
    table = sqlite.load(GYP, ROWS)
    sqlalchemy.dialects.registry.register(
        "otherdb", "sqlalchemy.dialects.sqlite.pysqlite", "dialect"
    )
    url = f"otherdb:///{sqlite.source}"
    with pytest.raises(FairsqlError, match="--dialect: duckdb, postgres"):
        fairsql.audit(url, table=table, **BASIC)
    assert counts(fairsql.audit(url, table=table, dialect="sqlite", **BASIC)) == (1, 2, 3, 4)


def test_a_frame_is_neither_copied_nor_changed():
    frame = pd.DataFrame({"y": [0, 1], 7: 0.5, "g": pd.Categorical([1, 2])}).rename_axis("row")
    given = _plain_pandas(frame)
    assert list(given) == ["y", "7", "g", "row"]
    assert np.shares_memory(given["y"].to_numpy(), frame["y"].to_numpy())
    assert (list(frame), str(frame["g"].dtype)) == (["y", 7, "g"], "category")


def test_an_option_that_the_source_has_no_use_for_is_noted(duck):
    table = duck.load({"g": "text", "p": "int"}, [("a", 1), ("b", 0)])
    spec = {"table": table, "prediction": "p", "by": "g"}
    plain = fairsql.audit(duck.source, **spec, dialect="duckdb").notes
    notes = fairsql.audit(duck.source, **spec, dialect="postgres", delimiter=";").notes
    assert [note.partition(",")[0] for note in notes if note not in plain] == [
        'dialect "postgres" is not used',
        "delimiter is not used",
    ]
