"""A Delta or Iceberg table is audited by its live rows, or refused."""

import datetime
import gzip
import json
import shutil
import struct
import subprocess
import sys
import uuid
from pathlib import Path

import deltalake
import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from pyiceberg.types import LongType
from pyroaring import BitMap

import fairsql
from fairsql.errors import DataError, SpecError
from tests.support import BASIC, command, lakes, write_spec
from tests.support.lakes import COUNTS, FLAGS, LIVE, counted_in_python, counts

pytestmark = pytest.mark.slow

TABLE = "lake/ml/t"
each_format = pytest.mark.parametrize("write", [lakes.delta, lakes.iceberg])


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def many(n):
    return pa.table(
        {
            "g": ["ab"[i % 7 < 3] for i in range(n)],
            "y": [i % 2 for i in range(n)],
            "p": [int(i % 5 < 2) for i in range(n)],
        }
    )


@each_format
def test_a_table_gives_its_live_rows_and_its_files_point_to_it(write):
    table = write()
    for source in (TABLE, f"{TABLE}/", Path(TABLE).absolute().as_uri(), table):
        assert counts(source) == COUNTS
    for source in ("lake", f"{TABLE}/**/*.parquet", next(Path(TABLE).rglob("*.parquet"))):
        with pytest.raises(DataError, match="include deleted rows") as refusal:
            counts(source)
        assert str(refusal.value).endswith(f": {Path(TABLE).resolve()}")


def test_an_earlier_version_or_a_part_can_be_audited():
    first = {"a": (1, 1, 0, 0, 0)}
    lakes.delta(warehouse="d")
    assert counts(deltalake.DeltaTable("d/ml/t", version=0)) == first
    table = lakes.iceberg()
    assert counts(table.scan(snapshot_id=table.history()[0].snapshot_id)) == first
    assert counts(table.metadata.metadata_log[1].metadata_file) == first
    assert counts(table.scan(row_filter="y = 0")) == {"a": (1, 0, 1, 0, 0)}
    with pytest.raises(SpecError, match="limit"):
        counts(table.scan(limit=1))
    with pytest.raises(SpecError, match="Give a Table"):
        counts(table.catalog)


@each_format
def test_every_option_gives_what_it_does_on_the_same_rows_in_a_file(write):
    n = 200
    rows = many(n).append_column("s", [[i / n if i % 50 else float("nan") for i in range(n)]])
    days = [datetime.datetime(2025, 1 + i % 3, 1 + i % 28) for i in range(n)]
    rows = rows.append_column("At Time", [days])
    rows = rows.append_column("day", [[f"{day:%d %b %Y}" for day in days]])
    rows = rows.append_column("u", [[{"sex": "FM"[i % 3 == 0], "k": i} for i in range(n)]])
    write(rows)
    parquet.write_table(rows, "a.parquet")
    for fields in [
        {"where": "s > 0.5 AND u.k <> 150"},
        {"query": "SELECT * FROM predictions WHERE p IN (SELECT MAX(y) FROM predictions)"},
        {"prediction": None, "score": "s", "top": "10%"},
        {"time": "at_time", "period": "month", "since": "2025-02-01"},
        {"time": "day", "period": "month", "by": ["u.sex"]},
    ]:
        ours, theirs = (fairsql.audit(s, **BASIC | fields).groups for s in (TABLE, "a.parquet"))
        assert ours["n"].sum() > 0
        pd.testing.assert_frame_equal(ours, theirs)
    assert counts(TABLE, query="FROM t") == counted_in_python(rows.to_pylist())
    with pytest.raises(SpecError, match='Did you mean "day"'):
        counts(TABLE, by="dya")


@each_format
def test_every_command_reads_a_table_or_says_why_not(write, tmp_path):
    write(many(400).rename_columns(["g", "label", "prediction"]))
    assert command("init", TABLE, "-o", "first.yml").code == 0
    assert fairsql.Spec.load("first.yml").label == "label"
    checks = [{"criterion": "demographic_parity"}]
    spec = write_spec(tmp_path, source=TABLE, prediction="prediction", by="g", checks=checks)
    assert "400 rows" in command("audit", spec).out
    assert "demographic" in command("check", spec).out
    for refused, remedy in [
        (["sql"], "use fairsql audit"),
        (["materialize", "--into", "x"], "as in --store history.duckdb"),
    ]:
        ran = command(*refused, spec)
        assert (ran.code, remedy in ran.err) == (2, True)


@each_format
def test_a_column_that_is_not_in_use_is_not_read(write):
    write(LIVE.append_column("essay", [["a", "b", "c"]]))
    for file in Path(TABLE).rglob("*.parquet"):
        group = parquet.read_metadata(file).row_group(0)
        essay = group.column(group.num_columns - 1)
        with file.open("r+b") as stream:
            stream.seek(essay.dictionary_page_offset)
            stream.write(b"\xff" * essay.total_compressed_size)
    assert counts(TABLE, query="SELECT * FROM predictions") == COUNTS
    with pytest.raises(DataError, match=r"^can't read .*lake/ml/t "):
        counts(TABLE, where="essay <> ''")


@each_format
def test_a_table_that_has_lost_a_file_is_refused(write):
    write()
    for file in Path(TABLE).rglob("*.parquet"):
        file.unlink()
    with pytest.raises(DataError, match=r"^a file of .*lake/ml/t is missing"):
        counts(TABLE)


@pytest.mark.parametrize(
    ("mark", "library", "extra"),
    [
        ("_delta_log/0.json", "deltalake", "delta"),
        ("metadata/v1.metadata.json", "pyiceberg", "iceberg"),
    ],
)
def test_a_missing_extra_is_named(mark, library, extra):
    Path("t", mark).parent.mkdir(parents=True)
    Path("t", mark).touch()
    code = f"import sys; sys.modules['{library}'] = None; import fairsql.cli; fairsql.cli.main()"
    ran = subprocess.run([sys.executable, "-c", code, "audit", "t", *FLAGS], capture_output=True)
    assert (ran.returncode, f"pip install 'fairsql[{extra}]'" in ran.stderr.decode()) == (2, True)


def test_a_local_file_s_audit_imports_none_of_the_extras():
    Path("a.csv").write_text("g,y,p\na,1,1\nb,0,1\n")
    arguments = [sys.executable, "-X", "importtime", "-m", "fairsql", "audit", "a.csv", *FLAGS]
    log = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert imported & {"duckdb", "fsspec", "pyarrow", "deltalake", "pyiceberg"} == {"duckdb"}


def test_a_relation_refuses_a_timeout():
    with pytest.raises(SpecError, match="can't be given a timeout"):
        counts(duckdb.connect().from_arrow(LIVE), timeout=5)


def test_delta_s_deletion_vectors_and_column_mapping_are_applied():
    # Written by hand from Delta's protocol, as Databricks would leave it.
    rows, deleted = many(10), [0, 3, 4]
    Path("t/_delta_log").mkdir(parents=True)
    # y and p have swapped their names since the file was written.
    physical = {"g": "col-g", "y": "p", "p": "y"}
    parquet.write_table(rows.rename_columns(list(physical.values())), "t/a.parquet")
    fields = [
        {"name": name, "type": "string" if name == "g" else "long", "nullable": True}
        | {"metadata": {"delta.columnMapping.id": i, "delta.columnMapping.physicalName": stored}}
        for i, (name, stored) in enumerate(physical.items(), 1)
    ]
    features = ["columnMapping", "deletionVectors"]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    protocol |= {"readerFeatures": features, "writerFeatures": features}
    table = {"id": str(uuid.uuid4()), "format": {"provider": "parquet", "options": {}}}
    table |= {"schemaString": json.dumps({"type": "struct", "fields": fields})}
    table |= {"partitionColumns": [], "configuration": {"delta.columnMapping.mode": "name"}}
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + BitMap(deleted).serialize()
    vector = {"storageType": "i", "pathOrInlineDv": z85(bitmap), "sizeInBytes": len(bitmap)}
    file = {"path": "a.parquet", "size": Path("t/a.parquet").stat().st_size, "dataChange": True}
    file |= {"partitionValues": {}, "modificationTime": 0, "stats": '{"numRecords": 10}'}
    file |= {"deletionVector": vector | {"cardinality": len(deleted)}}
    actions = [{"protocol": protocol}, {"metaData": table}, {"add": file}]
    log = Path(f"t/_delta_log/{0:020}.json")
    log.write_text("\n".join(map(json.dumps, actions)))
    live = [row for i, row in enumerate(rows.to_pylist()) if i not in deleted]
    assert counts("t") == counted_in_python(live)

    log.write_text(log.read_text().replace('"deletionVectors"', '"deletionVectors", "unheardOf"'))
    with pytest.raises(DataError, match=r"uses a feature.*unheardOf"):
        counts("t")


def z85(content):
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    words = struct.iter_unpack(">I", content + bytes(-len(content) % 4))
    return "".join(digits[word // 85**k % 85] for (word,) in words for k in range(4, -1, -1))


def test_a_column_added_to_a_delta_table_is_missing_in_its_older_rows():
    deltalake.write_deltalake("t", LIVE.drop_columns("g"))
    deltalake.write_deltalake("t", LIVE, mode="append", schema_mode="merge")
    assert counts("t") == COUNTS | {"(missing)": (3, 1, 1, 0, 1)}


def add_delete_file(table, content, rows, **details):
    """pyiceberg deletes by rewriting files, where Spark and Flink add one of these."""
    path = Path(f"deletes-{uuid.uuid4()}.parquet").absolute()
    parquet.write_table(rows, path)
    file = DataFile.from_args(
        content=content,
        file_path=str(path),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=len(rows),
        file_size_in_bytes=path.stat().st_size,
        **details,
    )
    file.spec_id = 0
    with table.transaction() as change, change.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(file)


def test_iceberg_s_deletes_by_position_are_applied_and_those_by_value_refused():
    # More than one batch, so that positions must be carried from each to the next.
    rows, deleted = many(70_000), {0, 5, 65_535, 65_536, 65_541, 69_999}
    table = lakes.iceberg(rows)
    [task] = table.scan().plan_files()
    positions = {"file_path": [task.file.file_path] * len(deleted), "pos": sorted(deleted)}
    add_delete_file(table, DataFileContent.POSITION_DELETES, pa.table(positions))
    live = [row for i, row in enumerate(rows.to_pylist()) if i not in deleted]
    assert counts(TABLE) == counted_in_python(live)
    add_delete_file(table, DataFileContent.EQUALITY_DELETES, LIVE.select(["g"]), equality_ids=[1])
    with pytest.raises(DataError, match=r"equality deletes.*Compact"):
        counts(TABLE)


def test_iceberg_s_columns_are_followed_through_renames_drops_and_partitions():
    table = lakes.catalog("lake").create_table("ml.t", LIVE.schema)
    with table.update_spec() as spec:
        spec.add_identity("g")
    # As Hive leaves them: the files lack the column that they are split by.
    table.append(LIVE)
    for task in table.scan().plan_files():
        file = task.file.file_path.removeprefix("file://")
        parquet.write_table(parquet.ParquetFile(file).read(["y", "p"]), file)
    with table.update_schema() as schema:
        schema.rename_column("y", "outcome")
    assert counts(TABLE, label="outcome") == COUNTS
    with table.update_schema() as schema:
        schema.add_column("y", LongType())
    assert counts(TABLE, label="outcome", by="y") == {"(missing)": (3, 1, 1, 0, 1)}
    alone = "SELECT 'a' AS g, 1 AS y, 1 AS p FROM predictions WHERE y IS NULL"
    assert counts(TABLE, query=alone) == {"a": (3, 3, 0, 0, 0)}


def metadata_files():
    return sorted(Path(TABLE, "metadata").glob("*.metadata.json"))


def test_a_commit_that_lost_a_race_is_refused_until_the_table_has_moved_on():
    table = lakes.iceberg()
    assert any("Only the catalog knows" in note for note in fairsql.audit(TABLE, **BASIC).notes)
    *_, before, newest = metadata_files()
    shutil.copy(before, newest.with_name(f"{newest.name[:6]}{uuid.uuid4()}.metadata.json"))
    with pytest.raises(DataError, match=r"can't tell which metadata.*a commit failed"):
        counts(TABLE)
    assert counts(table.metadata_location) == COUNTS
    table.delete("g = 'b'")
    assert counts(TABLE) == {"a": COUNTS["a"]}


def test_a_dropped_table_is_not_taken_for_the_one_made_in_its_place():
    catalog = lakes.iceberg().catalog
    catalog.drop_table("ml.t")
    catalog.create_table("ml.t", LIVE.schema).append(LIVE[2:])
    with pytest.raises(DataError, match="made anew"):
        counts(TABLE)


def test_a_table_without_a_catalog_is_read_at_its_highest_version():
    lakes.iceberg()
    for file, version in zip(metadata_files(), (8, 9, 10), strict=True):
        file.with_name(f"v{version}.gz.metadata.json").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    hint = Path(TABLE, "metadata/version-hint.text")
    hint.write_text("10\n")
    assert counts(TABLE) == COUNTS
    hint.write_text("9")
    with pytest.raises(DataError, match="does not name the newest"):
        counts(TABLE)


def test_a_folder_that_only_describes_its_files_is_no_table():
    Path("t/metadata").mkdir(parents=True)
    Path("t/metadata/rows.metadata.json").write_text("{}")
    LIVE.to_pandas().to_csv("t/rows.csv")
    assert counts("t") == COUNTS


def test_a_delta_folder_s_name_is_not_read_as_a_url():
    lakes.delta()
    assert counts(shutil.move(TABLE, "a b#c 5%")) == COUNTS
    with pytest.raises(DataError, match="misreads the %"):
        counts(shutil.move("a b#c 5%", "a%20b"))


def test_an_empty_commit_is_refused_and_does_not_revive_the_rows_that_it_deleted():
    lakes.delta()
    deltalake.write_deltalake(TABLE, LIVE, mode="append")
    Path(TABLE, "_delta_log", f"{1:020}.json").write_text("")
    with pytest.raises(DataError, match=r"01\.json is empty"):
        counts(TABLE)


def test_a_copied_iceberg_folder_is_said_to_read_the_original_s_files():
    lakes.iceberg()
    for source, is_copy in ((TABLE, False), (shutil.copytree(TABLE, "copy"), True)):
        notes = fairsql.audit(source, **BASIC).notes
        assert any(note.startswith("The rows were read from /") for note in notes) is is_copy


def test_a_folder_that_a_catalog_has_taken_over_is_not_read_at_its_old_version():
    catalog = lakes.iceberg().catalog
    for file, version in zip(metadata_files(), (1, 2, 3), strict=True):
        newest = file.rename(file.with_name(f"v{version}.metadata.json"))
    table = catalog.register_table("ml.registered", newest.absolute().as_uri())
    table.delete("g = 'b'")
    assert Path(table.metadata_location).name.startswith("00000-")
    with pytest.raises(DataError, match="named in two ways"):
        counts(TABLE)
    assert counts(table.metadata_location) == {"a": COUNTS["a"]}


def test_a_location_with_one_slash_is_the_same_folder():
    lakes.iceberg()
    for file in metadata_files():
        file.write_text(file.read_text().replace('"location":"file://', '"location":"file:'))
    assert '"location":"file:/' in file.read_text()
    assert not any("were read from" in note for note in fairsql.audit(TABLE, **BASIC).notes)


@pytest.mark.parametrize("row_filter", ["true", "y >= 0"])
def test_a_delete_file_that_many_files_share_is_read_once(row_filter, monkeypatch):
    table = lakes.iceberg()
    table.append(LIVE)
    table.append(LIVE)
    paths = [task.file.file_path for task in table.scan().plan_files()]
    positions = pa.table({"file_path": paths, "pos": [2] * 3})
    add_delete_file(table, DataFileContent.POSITION_DELETES, positions)
    scan, opened = table.scan(row_filter=row_filter), []
    new_input = scan.io.new_input
    monkeypatch.setattr(scan.io, "new_input", lambda path: opened.append(path) or new_input(path))
    assert counts(scan) == {"a": (6, 3, 3, 0, 0)}
    assert sum("deletes-" in path for path in opened) == 1
