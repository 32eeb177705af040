"""Delta and Iceberg tables whose files hold dead rows beside the live ones."""

from collections import Counter
from pathlib import Path

import pyarrow as pa

import fairsql
from tests.support import BASIC

LIVE = pa.table({"g": ["a", "a", "b"], "y": [1, 0, 1], "p": [1, 1, 0]})
COUNTS = {"a": (2, 1, 1, 0, 0), "b": (1, 0, 0, 0, 1)}
FLAGS = ["--label", "y", "--prediction", "p", "--by", "g"]


def counts(source, **fields):
    groups = fairsql.audit(source, **BASIC | fields).groups.query("attribute != '(all)'")
    return {r.group_name: (r.n, r.tp, r.fp, r.tn, r.fn) for r in groups.itertuples()}


def counted_in_python(rows):
    cells = Counter((row["g"], row["y"], row["p"]) for row in rows)
    kinds = {
        g: [cells[g, y, p] for y, p in [(1, 1), (0, 1), (0, 0), (1, 0)]] for g, _, _ in list(cells)
    }
    return {group: (sum(own), *own) for group, own in kinds.items()}


def catalog(warehouse):
    from pyiceberg.catalog.sql import SqlCatalog

    # pyarrow's client would ask AWS for a bucket's region.
    io = {"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"} if "://" in warehouse else {}
    place = warehouse if io else f"file://{Path(warehouse).absolute()}"
    made = SqlCatalog("c", uri="sqlite:///catalog.db", warehouse=place, **io)
    made.create_namespace_if_not_exists("ml")
    return made


def delta(rows=LIVE, warehouse="lake"):
    """The table at WAREHOUSE/ml/t, where these rows have replaced a copy of the first."""
    import deltalake

    deltalake.write_deltalake(f"{warehouse}/ml/t", rows[:1], partition_by="g")
    deltalake.write_deltalake(f"{warehouse}/ml/t", rows, mode="overwrite")
    return deltalake.DeltaTable(f"{warehouse}/ml/t")


def iceberg(rows=LIVE, warehouse="lake"):
    """The same in Iceberg."""
    table = catalog(warehouse).create_table("ml.t", rows.schema)
    table.append(rows[:1])
    table.overwrite(rows)
    return table
