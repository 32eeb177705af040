"""The table in docs/performance.md. `python -m benchmarks [MEASURE...]` runs some or all."""

import compileall
import os
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import pandas as pd

import fairsql
from benchmarks import data
from benchmarks.contestants import SPEC
from benchmarks.incremental import history
from benchmarks.race import Line, contestant, medians, program
from tests.support import ROOT
from tests.support.compas import FLAGS
from tests.support.engines import ENGINES

MILLION = 10**6
MOST_MEGABYTES = 400


def parquet(folder):
    large, small = data.file(folder, 100 * MILLION), data.file(folder, 10 * MILLION)
    names = ("fairsql", "statement", "floor")
    ours, scan, floor = medians(*(contestant(name, large) for name in names))
    yield Line("Parquet, 100M rows, against the floor", ours["seconds"], floor["seconds"], 1.75)
    yield Line("The scan alone, 100M rows", scan["seconds"], floor["seconds"], 1.75)
    tenth, scan, floor = medians(*(contestant(name, small) for name in names))
    yield Line("The scan alone, 10M rows", scan["seconds"], floor["seconds"], 2.5)
    yield Line("Peak memory at 100M rows, against the limit", ours["peak"], MOST_MEGABYTES, 1, "MB")
    yield Line("Peak memory at 100M rows, against 10M", ours["peak"], tenth["peak"], 1.5, "MB")


def postgres(folder):
    with ENGINES["postgres"].running() as server:
        data.load(server, data.file(folder, 5 * MILLION, "csv"))
        statement = fairsql.audit(server.source, table="predictions", **SPEC).sql
        if "Parallel Seq Scan on predictions" not in str(server.run(f"EXPLAIN {statement}")):
            sys.exit("Postgres does not scan in parallel")
        ours, floor = medians(*(contestant(name, server.source) for name in ("fairsql", "floor")))
        release = server.run("SHOW server_version")[0]["server_version"].split()[0]
    title = f"Postgres {release}, 5M rows, against the floor"
    yield Line(title, ours["seconds"], floor["seconds"], 2.2)


def csv(folder):
    path = data.file(folder, 10 * MILLION, "csv")
    ours, floor = medians(contestant("fairsql", path), contestant("floor", path))
    yield Line("CSV, 10M rows, against the floor", ours["seconds"], floor["seconds"], 1.75)


def aequitas(folder):
    path = data.file(folder, 10 * MILLION)
    ours, theirs = medians(contestant("fairsql", path), contestant("aequitas", path))
    title = "Parquet, 10M rows, against Aequitas"
    yield Line(title, ours["seconds"], theirs["seconds"], 20, faster=True)
    yield Line("Peak memory of that", ours["peak"], theirs["peak"], 1, "MB")


def frame(folder):
    path = data.file(folder, 10 * MILLION)
    ours, theirs = medians(*(contestant(n, path, as_frame=True) for n in ("fairsql", "aequitas")))
    title = "A pandas frame, 10M rows, against Aequitas"
    yield Line(title, ours["seconds"], theirs["seconds"], 5, faster=True)
    size = pd.read_parquet(path).memory_usage(deep=True).sum() / MILLION
    yield Line("Memory added by that, against the frame's size", ours["growth"], size, 0.25, "MB")


def fairlearn(folder):
    path = data.file(folder, MILLION)
    ours, theirs = medians(contestant("fairsql", path), contestant("fairlearn", path), rounds=3)
    title = "Parquet, 1M rows, against Fairlearn"
    yield Line(title, ours["seconds"], theirs["seconds"], 300, faster=True)


def thresholds(folder):
    path, cuts = data.file(folder, 10 * MILLION), [i / 100 for i in range(1, 101)]
    many, one = medians(contestant("fairsql", path, threshold=cuts), contestant("fairsql", path))
    yield Line("100 thresholds against one, 10M rows", many["seconds"], one["seconds"], 3)


def groups(folder):
    path = data.file(folder, 10 * MILLION, many_groups=True)
    many, few = medians(
        *(contestant("fairsql", path, by=[name]) for name in ("of_10000", "of_1000")),
        shared=lambda figures: {"(all)": figures["(all)"]},
    )
    yield Line("10,000 groups against 1,000, 10M rows", many["seconds"], few["seconds"], 10)


def start(_):
    command, compas = Path(sys.executable).with_name("fairsql"), ROOT / "../shared/data/compas.csv"
    name, source = "COMPAS", [compas, *FLAGS]
    if not compas.exists():
        name, source = "the lending fixture", [ROOT / "fixtures/lending.yml"]
    audit, usage, imports = medians(
        program(command, "audit", *source),
        program(command, "--help"),
        program(sys.executable, "-c", "import duckdb, sqlglot, yaml"),
        rounds=15,
    )
    title = f"`fairsql audit` on {name}, against the imports"
    yield Line(title, audit["seconds"], imports["seconds"], 2)
    yield Line("`fairsql --help`, against the imports", usage["seconds"], imports["seconds"], 0.3)


MEASURES = (parquet, postgres, csv, aequitas, frame, fairlearn, thresholds, groups, start, history)


def main(names):
    known = {measure.__name__: measure for measure in MEASURES}
    if unknown := set(names) - set(known):
        sys.exit(f"unknown measure {', '.join(unknown)}. Choose from {', '.join(known)}")
    # As an installed package is, whatever PYTHONDONTWRITEBYTECODE says.
    compileall.compile_dir(ROOT / "fairsql", quiet=1)
    machine = f"{os.cpu_count()} {platform.machine()} cores"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("duckdb", "sqlglot", "pandas"))
    print(f"{machine}, Python {platform.python_version()}, {libraries}\n")
    print("| Measure | fairsql | The other | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for name in names or known:
            for line in known[name](Path(folder)):
                print(line, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
