"""One project for every dialect, whose models are run on each engine without dbt's adapter."""

import datetime
import fcntl
import re
from collections import Counter

import pandas as pd
import pytest

import fairsql
from fairsql import dialects
from tests.support.dbt import generate, rendered, start_query
from tests.support.engines.base import unique_name
from tests.support.oracle import assert_matches
from tests.support.synthetic import COLUMNS, rows_of

ROWS = [*rows_of(1), *rows_of(2, flagged=150), *rows_of(3, flagged=150)]
SPEC = {"label": "y", "score": "s", "threshold": 0.5, "by": ["g"], "time": "t", "period": "day"}
SPEC |= {"select": ["tpr", "fpr"], "checks": [{"metric": "fpr"}], "reference": {"g": "a"}}
SPEC |= {"max_age": "none"}


@pytest.fixture(scope="session")
def folder(tmp_path_factory, worker_id):
    """Generating for every dialect takes twenty seconds, so pytest's workers share the project."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "every_dialect"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            folder.mkdir()
            every = ",".join(each.name for each in dialects.ALL)
            assert generate(folder, dialect=every, table="ref('scored')", **SPEC).code == 0
    return folder


@pytest.mark.slow
def test_the_models_equal_an_audit_and_a_failing_row_has_its_message(engine, folder):
    relations = {"scored": engine.quote(engine.load(COLUMNS, ROWS))}
    adapter = dialects.named(engine.dialect).dbt_adapters[0]

    def built(node):
        sql = rendered(folder, node, adapter, relations.get)
        relations[f"fairness_{node}"] = name = f"({sql})"
        if engine.name in ("duckdb", "postgres", "sqlite", "mariadb", "mysql"):
            relations[f"fairness_{node}"] = name = unique_name(node)
            engine.execute(f"CREATE TABLE {name} AS {sql}")
        elif engine.name == "spark" and node == "tally":
            # It is always a table, and as a subquery would make a chain too long for Spark.
            relations[f"fairness_{node}"] = name = unique_name(node)
            engine.run(f"CREATE TABLE {name} USING parquet AS {sql}")
        return f"SELECT * FROM {name} AS built"

    audit = fairsql.audit(pd.DataFrame(ROWS, columns=list(COLUMNS)), **SPEC)
    built("tally")
    for model in ("disparities", "checks"):
        assert_matches(engine.run(built(model)), getattr(audit, model))
    [failing] = engine.run(rendered(folder, "fpr", adapter, relations.get))
    # 150 of 165, against 5 of 25.
    told = r"period 2025-03-03, g A: fail\. fpr is 0\.9091, against 0\.20* for a; ratio 4\.5455 \("
    assert re.match(told, failing["message"]), failing["message"]


@pytest.mark.slow
def test_a_later_run_counts_from_its_start_date_and_keeps_what_the_source_has_lost(engine, folder):
    adapter = dialects.named(engine.dialect).dbt_adapters[0]

    def tally(rows, **history):
        table = engine.quote(engine.load(COLUMNS, rows))
        return engine.run(rendered(folder, "tally", adapter, lambda _: table, **history))

    first = tally(ROWS)
    kinds = {str: "text", int: "int", float: "double"}
    columns = {name: kinds.get(type(value), "text") for name, value in first[0].items()}
    columns["period"] = "date"
    rows = [
        {**row, "period": datetime.date.fromisoformat(str(row["period"])[:10])} for row in first
    ]
    stored = engine.quote(engine.load(columns, [list(row.values()) for row in rows]))
    [found] = engine.run(start_query(folder, adapter, stored))
    assert str(found["start_date"])[:10] == "2025-03-02"

    unlabelled = [(g, None, *rest) for g, _, *rest in rows_of(3, flagged=150)]
    later = [*rows_of(1)[:9], *rows_of(2, flagged=160), *unlabelled, *rows_of(4)]
    start = datetime.date(2025, 3, 2)
    totals = Counter()
    for row in tally(later, start_date=start, table=stored, copy_of_table=stored):
        totals[str(row["period"])[8:10], row["kept_because"]] += row["n_rows"] / 2
    assert totals == {
        ("01", None): len(rows_of(1)),
        ("02", None): len(rows_of(2, flagged=160)),
        ("03", "lost labels"): len(unlabelled),
        ("04", None): len(rows_of(4)),
    }


@pytest.mark.slow
def test_models_that_share_few_steps_equal_an_audit_too(core_engine, tmp_path):
    rows = [(*row, f"d{i % 3}", i % 97) for i, row in enumerate(ROWS)]
    table = core_engine.load(COLUMNS | {"dept": "text", "id": "int"}, rows)
    spec = {"table": table, "label": "y", "score": "s", "threshold": [0.5, 0.72], "by": ["g"]}
    spec |= {"control": ["dept"], "unit": "id", "favourable": "negative", "utility": "accuracy"}
    spec |= {"select": ["fpr", "selection_rate"], "reference": "rest"}
    models = "disparities", "drivers", "impact", "frontier"
    flags = (f"--result={name}" for name in models)
    assert generate(tmp_path, *flags, dialect="duckdb,postgres", **spec).code == 0
    tally, audit = unique_name("tally"), fairsql.audit(core_engine.source, **spec)
    core_engine.execute(f"CREATE TABLE {tally} AS {rendered(tmp_path, 'tally', core_engine.name)}")
    for model in models:
        sql = rendered(tmp_path, model, core_engine.name, lambda _: tally)
        assert_matches(core_engine.run(sql), getattr(audit, model))
