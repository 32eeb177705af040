"""The figures in docs/performance.md. `python -m benchmarks [MEASURE...]` runs some or all."""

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
from benchmarks.adjusting import adjust, median
from benchmarks.contestants import AEQUITAS_RATES, RATES, SPEC, TABLES
from benchmarks.incremental import history, nightly
from benchmarks.listed_groups import listed
from benchmarks.race import NO_SLOWER, Line, against_release, contestant, medians, program
from tests.support import ROOT
from tests.support.compas import FLAGS
from tests.support.compas import PATH as COMPAS
from tests.support.engines import ENGINES

MILLION = 10**6
MOST_MEGABYTES = 400
AS_AEQUITAS = {"select": AEQUITAS_RATES, "tables": ["groups", "disparities", "criteria"]}


def _apart_from_the_cut(figures):
    """What another cut leaves as it is."""
    names = ("n", "base_rate", "mean_score")
    return {group: {name: own[name] for name in names} for group, own in figures.items()}


def parquet(folder):
    large, small = data.file(folder, 100 * MILLION), data.file(folder, 10 * MILLION)
    ours, floor, rates, binned = medians(
        contestant("fairsql", large),
        contestant("floor", large),
        contestant("fairsql", large, select=RATES),
        contestant("fairsql", large, select=RATES, missing=-9),
    )
    yield Line("Parquet, 100M rows, against the floor", ours["seconds"], floor["seconds"], 1.8)
    yield Line("The same, with five rates selected", rates["seconds"], floor["seconds"], 1.35)
    yield Line("The same, if labels may be missing", binned["seconds"], floor["seconds"], 1.35)
    tenth = contestant("fairsql", small)()
    yield Line("Peak memory at 100M rows, against the limit", ours["peak"], MOST_MEGABYTES, 1, "MB")
    yield Line("Peak memory at 100M rows, against 10M", ours["peak"], tenth["peak"], 1.5, "MB")


def postgres(folder):
    with ENGINES["postgres"].running() as server:
        data.load(server, data.file(folder, 5 * MILLION, "csv"))
        statement = fairsql.audit(server.source, table="predictions", **SPEC).sql
        if "Parallel Seq Scan on predictions" not in str(server.run(f"EXPLAIN {statement}")):
            sys.exit("Postgres does not scan in parallel")
        ours, floor, top = medians(
            *(contestant(name, server.source) for name in ("fairsql", "floor")),
            contestant("fairsql", server.source, threshold=None, top="3%"),
            shared=_apart_from_the_cut,
        )
        release = server.run("SHOW server_version")[0]["server_version"].split()[0]
    title = f"Postgres {release}, 5M rows, against the floor"
    yield Line(title, ours["seconds"], floor["seconds"], 1.8)
    yield Line("The same, with the top 3%", top["seconds"], floor["seconds"], 3.5)


def csv(folder):
    path = data.file(folder, 10 * MILLION, "csv")
    ours, floor = medians(contestant("fairsql", path), contestant("floor", path))
    yield Line("CSV, 10M rows, against the floor", ours["seconds"], floor["seconds"], 1.75)


def lakes(folder):
    plain = contestant("fairsql", data.file(folder, 20 * MILLION))
    for name in ("Delta", "Iceberg"):
        large, small = (
            contestant("fairsql", data.lake_table(folder, n * MILLION, name)) for n in (20, 2)
        )
        (ours, theirs), tenth = medians(large, plain, rounds=1), small()
        title = f"{name}, peak memory at 20M rows, against 2M"
        yield Line(title, ours["peak"], tenth["peak"], 1.25, "MB")
        yield Line(f"{name}, 20M rows, against Parquet", ours["seconds"], theirs["seconds"], 4)


def aequitas(folder):
    path = data.file(folder, 10 * MILLION)
    ours, theirs = medians(contestant("fairsql", path, **AS_AEQUITAS), contestant("aequitas", path))
    title = "Parquet, 10M rows, against Aequitas"
    yield Line(title, ours["seconds"], theirs["seconds"], 30, faster=True)
    yield Line("Peak memory of that", ours["peak"], theirs["peak"], 1, "MB")


def frame(folder):
    path = data.file(folder, 10 * MILLION)
    ours, theirs = medians(
        contestant("fairsql", path, as_frame=True, **AS_AEQUITAS),
        contestant("aequitas", path, as_frame=True),
    )
    title = "A pandas frame, 10M rows, against Aequitas"
    yield Line(title, ours["seconds"], theirs["seconds"], 5, faster=True)
    size = pd.read_parquet(path).memory_usage(deep=True).sum() / MILLION
    yield Line("Memory added by that, against the frame's size", ours["growth"], size, 0.25, "MB")


def fairlearn(folder):
    path = data.file(folder, MILLION)
    ours, theirs = medians(
        contestant("fairsql", path, select=RATES, tables=["groups"]),
        contestant("fairlearn", path),
        rounds=3,
    )
    title = "Parquet, 1M rows, against Fairlearn"
    yield Line(title, ours["seconds"], theirs["seconds"], 600, faster=True)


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


def people(folder):
    path = data.file(folder, 10 * MILLION, many_groups=True)
    with_unit, without = medians(
        *(contestant("fairsql", path, select=RATES, unit=name) for name in ("holder", None))
    )
    title = "Five rates with `unit`, against without, 10M rows"
    yield Line(title, with_unit["seconds"], without["seconds"], 16)


def models(folder):
    path = data.file(folder, 10 * MILLION, many_groups=True)
    both = {"champion": {}, "challenger": {"score": "new_score"}}
    two, one = medians(
        contestant("fairsql", path, select=RATES, models=both, tables=[*TABLES, "changes"]),
        contestant("fairsql", path, select=RATES),
    )
    title = "Five rates of two models with `changes`, against one model, 10M rows"
    yield Line(title, two["seconds"], one["seconds"], 2)


def tasks(folder):
    path = data.file(folder, 100 * MILLION, tasks=True)
    alone = dict.fromkeys(["label", "score", "threshold"])
    regression = alone | {"task": "regression", "label": "cost", "prediction": "forecast"}
    classes = alone | {"task": "multiclass", "label": "urgency", "prediction": "triage"}
    kinds = {
        "One amount": (alone | {"amounts": "cost"}, 2),
        "A regression": (regression, 2),
        "The same, with its errors selected": (regression | {"select": ["mae", "rmse"]}, 2),
        "Four classes": (classes | {"tables": [*TABLES, "confusion"]}, 2),
        "The top 3%": ({"threshold": None, "top": "3%"}, 4),
    }
    floor, *ours = medians(
        contestant("floor", path),
        *(contestant("fairsql", path, **spec) for spec, _ in kinds.values()),
        shared=lambda figures: {g: {"n": own["n"]} for g, own in figures.items() if g != "(all)"},
    )
    for (title, (_, most)), own in zip(kinds.items(), ours, strict=True):
        title += f", 100M rows ({own['peak']:.0f} MB), against the floor"
        yield Line(title, own["seconds"], floor["seconds"], most)


def small(folder):
    if not COMPAS.exists():
        print(f"COMPAS is left out, since it is not at {COMPAS}", file=sys.stderr)
        return
    spec = {"label": "two_year_recid", "score": "decile_score", "score_range": [1, 10]}
    spec |= {"threshold": 5, "by": ["race", "sex", ["race", "sex"]]}
    ours, theirs = against_release(folder, str(COMPAS), rounds=9, **spec)
    yield Line("COMPAS in process, against the release", ours["seconds"], theirs["seconds"], 0.7)
    ours, theirs = medians(
        contestant("two_rates", str(COMPAS)),
        contestant("fairlearn_two_rates", str(COMPAS)),
        rounds=9,
    )
    title = "Two rates of COMPAS in a frame, against Fairlearn"
    yield Line(title, ours["seconds"], theirs["seconds"], 2, faster=True)


def days(folder):
    path = data.dated_file(folder, 2 * MILLION, 1096, {"region": 12})
    spec = {"by": ["region"], "time": "scored_at", "period": "day"}
    ours, theirs = against_release(folder, path, rounds=3, **spec)
    title = "1,096 days of 12 groups, 2M rows, against the release"
    yield Line(title, ours["seconds"], theirs["seconds"], 0.8)
    yield Line("Peak memory of that", ours["peak"], theirs["peak"], 1, "MB")


def _wide_audit(folder):
    attributes = {"race": 6, "sex": 2, "age": 4, "region": 5, "income": 4, "channel": 3}
    spec = {"by": list(attributes), "intersections": 3, "time": "scored_at", "period": "month"}
    return data.dated_file(folder, MILLION, 1096, attributes), spec


def large(folder):
    def race(title, source, rounds=3, **spec):
        ours, theirs = against_release(folder, source, rounds, **spec)
        return Line(f"{title}, against the release", ours["seconds"], theirs["seconds"], NO_SLOWER)

    path = data.file(folder, 100 * MILLION)
    yield race("Parquet, 100M rows", path, rounds=5)
    yield race("Parquet, 100M rows, with five rates selected", path, select=RATES)
    path, spec = _wide_audit(folder)
    yield race("41 groupings in 36 months, 1M rows", path, rounds=2, **spec)
    with ENGINES["postgres"].running() as server:
        data.load(server, data.file(folder, 5 * MILLION, "csv"))
        yield race("Postgres, 5M rows", server.source, rounds=11)


def wide(folder):
    path, spec = _wide_audit(folder)
    ours = contestant("fairsql", path, **spec)()
    title = (
        f"Peak memory for 41 groupings in 36 months ({ours['seconds']:.0f} s), against the limit"
    )
    yield Line(title, ours["peak"], 2500, 1, "MB")


def hiding(folder):
    for kind, skew in (("even", 0), ("skewed", 1.6)):
        path = data.sparse_file(folder, skew)
        audit = [sys.executable, "-m", "fairsql", "audit", path, "--intersections", "2"]
        audit += ["--label", "label", "--prediction", "prediction", "--favourable", "positive"]
        audit += [word for name in "abcd" for word in ("--by", name)]
        ours, plain = medians(program(*audit, "--suppress-below", "11"), program(*audit), rounds=1)
        title = f"`suppress_below` with over 3,000 small cells of {kind} groups, against without"
        yield Line(title, ours["seconds"], plain["seconds"], 15)


def start(_):
    command = Path(sys.executable).with_name("fairsql")
    name, source = "COMPAS", [COMPAS, *FLAGS]
    if not COMPAS.exists():
        name, source = "the lending fixture", [ROOT / "fixtures/lending.yml"]
    audit, usage, imports = medians(
        program(command, "audit", *source),
        program(command, "--help"),
        program(sys.executable, "-c", "import duckdb, sqlglot, yaml"),
        rounds=15,
    )
    title = f"`fairsql audit` on {name}, against the imports"
    yield Line(title, audit["seconds"], imports["seconds"], 3.3)
    yield Line("`fairsql --help`, against the imports", usage["seconds"], imports["seconds"], 0.3)


def init(folder):
    def first_spec(n_columns):
        path, spec = folder / f"{n_columns}_columns.csv", folder / "first.yml"
        rows = pd.DataFrame({f"x{i}": range(i, i + 200) for i in range(n_columns - 2)})
        rows.assign(sex=["F", "M"] * 100, pred=[0, 0, 1, 1] * 50).to_csv(path, index=False)
        run = program(Path(sys.executable).with_name("fairsql"), "init", path, "-o", spec)

        def anew():
            spec.unlink(missing_ok=True)
            return run()

        return anew

    widest, wider, narrow = medians(*map(first_spec, (400, 100, 10)))
    title = "`fairsql init` on 200 rows of 100 columns, against 10"
    yield Line(title, wider["seconds"], narrow["seconds"], 2.5)
    yield Line("The same on 400 columns, against 100", widest["seconds"], wider["seconds"], 4)


MEASURES = (
    parquet,
    postgres,
    csv,
    lakes,
    aequitas,
    frame,
    fairlearn,
    thresholds,
    groups,
    people,
    models,
    tasks,
    median,
    listed,
    adjust,
    small,
    days,
    large,
    wide,
    hiding,
    start,
    init,
    history,
    nightly,
)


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
