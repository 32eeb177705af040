"""The dbt package: installed and built by dbt, and its SQL run on the other engines."""

import shutil
import subprocess

import pytest
import sqlglot
import yaml

from fairsql import dialects
from tests.support import GYP, confusion
from tests.support.dbt_package import PACKAGE, Refused, macros
from tests.support.dbt_project import Project
from tests.support.rates import COLUMNS, assert_as_audited, drawn
from tools import dbt_package

pytestmark = pytest.mark.slow

FPR = {"metric": "fpr", "label": "y", "prediction": "p"}
MEN = confusion("Male", 300, 400, 1600, 300)
EQUAL, GAP = confusion("Female", 300, 400, 1600, 200), confusion("Female", 300, 800, 1200, 200)
AWKWARD = "O'Neil\\ {{ x }}"


def test_the_generated_macros_are_those_that_the_compiler_writes_today():
    saved = {path.name: path.read_text() for path in dbt_package.FOLDER.iterdir()}
    assert saved == dbt_package.files(), "run python -m tools.dbt_package"


def offences(engine, rows, columns=GYP, **arguments):
    package = macros(dialects.named(engine.dialect).dbt_adapters[0])
    sql = package.parity(engine.quote(engine.load(columns, rows)), "g", **FPR | arguments)
    return [{name.lower(): x for name, x in row.items()} for row in engine.run(sql)]


def test_on_every_engine_the_rates_are_an_audit_s_and_a_gap_has_a_readable_row(engine):
    rows = drawn(3, "some at random", sizes=[1500, 700, 25, 4])
    spec = {"label": "y", "score": "s", "threshold": 0.5, "min_ratio": 0.7, "max_difference": 0.2}
    package = macros(dialects.named(engine.dialect).dbt_adapters[0])
    found = engine.run(package.rates(engine.quote(engine.load(COLUMNS, rows)), "g", **spec))
    assert len(assert_as_audited(found, rows, by="g", **spec)) >= 3

    men = [(AWKWARD, y, p) for _, y, p in MEN]
    [row] = offences(engine, men + GAP + confusion("x", fp=2), reference=AWKWARD)
    assert (row["group_name"], row["verdict"], row["blocking"]) == ("Female", "fail", 1)
    # 800 of 2,000 against 400 of 2,000. SQLite has no decimals, and so drops the last zeros.
    start = f"g Female: fail. fpr is 0.4000, against 0.2000 for {AWKWARD}; ratio 2 (1.80"
    assert (
        row["message"]
        .replace("000,", ",")
        .replace("000 ", " ")
        .startswith(start.replace("000,", ",").replace("000 ", " "))
    )
    assert "Allowed: ratio 0.8 to 1.25, judged on 95% intervals. Close the gap" in row["message"]

    [row] = offences(engine, [])
    assert (row["verdict"], row["reason"], row["blocking"]) == ("undefined", "no rows to judge", 1)


@pytest.mark.parametrize(
    ("rows", "arguments", "wanted"),
    [
        (MEN + EQUAL, {}, []),
        (MEN + EQUAL, {"strict": True, "metric": None, "criterion": "equal_fpr"}, []),
        (MEN + GAP, {"max_difference": "25%"}, []),
        (MEN + GAP, {"min_ratio": 0.4}, []),
        (MEN + GAP, {"min_ratio": 0.4, "max_ratio": 1.1}, [("Female", "fail", 1)]),
        (MEN + GAP, {"reference": "Female"}, [("Male", "fail", 1)]),
        (MEN + GAP, {"metric": "equalized_odds"}, [("Female", "fail", 1)]),
        (MEN + GAP, {"metric": "selection_rate", "label": None}, [("Female", "fail", 1)]),
        # What is not decided warns, and blocks under strict.
        (MEN + confusion("F", fp=4, tn=16), {}, [("F", "inconclusive", 0)]),
        (MEN + confusion("F", fp=4, tn=16), {"strict": True}, [("F", "inconclusive", 1)]),
        (MEN + EQUAL + confusion("x", tp=50), {}, [("x", "undefined", 0)]),
        # Nothing can be judged.
        (MEN, {}, [("Male", "undefined", 1)]),
        (MEN + confusion("F", fp=9), {}, [("F", "inconclusive", 1)]),
        (MEN + EQUAL, {"min_group_size": 5000}, [("Female", "inconclusive", 1)]),
        (MEN + confusion("F", tp=99), {}, [("F", "undefined", 1)]),
        (
            MEN + [(None, y, p) for _, y, p in EQUAL],
            {},
            [("(missing)", "undefined", 1), ("Male", "undefined", 1)],
        ),
        *(
            (rows, arguments, [("Female", "undefined", 1), ("Male", "undefined", 1)])
            for rows, arguments in [
                (MEN + EQUAL, {"reference": "male"}),
                ([*MEN, *EQUAL, ("Male", 2, 1)], {}),
                ([(g, y, None) for g, y, _ in MEN + EQUAL], {"metric": "ppv", "reference": "M"}),
                ([(g, None if p else y, p) for g, y, p in MEN + EQUAL], {}),
            ]
        ),
    ],
)
def test_which_groups_the_test_returns_and_whether_they_block(duck, rows, arguments, wanted):
    found = offences(duck, rows, **arguments)
    assert sorted((row["group_name"], row["verdict"], row["blocking"]) for row in found) == wanted


@pytest.mark.parametrize(("kind", "reference"), [("bool", False), ("int", 0), ("double", 0)])
def test_a_reference_that_is_no_text_is_found(core_engine, kind, reference):
    rows = [(int(g == "Male"), y, p) for g, y, p in MEN + GAP]
    [row] = offences(core_engine, rows, GYP | {"g": kind}, reference=reference)
    assert (row["verdict"], row["ratio"]) == ("fail", pytest.approx(0.5))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"metric": None}, "name what to judge"),
        ({"metric": "auc"}, "auc is neither a rate nor a criterion of rates.*fairsql dbt"),
        ({"label": None}, "fpr needs a label"),
        ({"score": "s", "threshold": 0.5}, "either prediction, or score with threshold"),
        ({"prediction": None, "score": "s"}, "either prediction, or score with threshold"),
        ({"prediction": None, "score": "s", "threshold": "1; --"}, "threshold: expected a number"),
        ({"min_ratio": 80}, "min_ratio: expected a number from 1e-06 to 1, not 80"),
        ({"max_difference": "nan"}, "max_difference: expected a number"),
        ({"strict": "no"}, "strict: expected true or false"),
        ({"reference": {"g": "Male"}}, "reference: expected one group"),
    ],
)
def test_a_wrong_argument_is_named(arguments, cause):
    with pytest.raises(Refused, match=cause):
        macros("duckdb").parity("t", "g", **FPR | arguments)


def test_every_adapter_gets_sql_that_parses_and_any_other_is_refused():
    for dialect in dialects.ALL:
        sql = macros(dialect.dbt_adapters[0]).parity("t", "g", **FPR, reference=AWKWARD)
        literals = sqlglot.parse_one(sql, dialect.sqlglot).find_all(
            sqlglot.exp.Literal, sqlglot.exp.National
        )
        assert AWKWARD in {each.name for each in literals}, dialect.name
    with pytest.raises(Refused, match="no SQL for the adapter exasol"):
        macros("exasol").rates("t", "g", prediction="p")


def from_git(folder):
    shutil.copytree(PACKAGE, folder / "dbt_package")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for line in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Add"], ["tag", "v1"]):
        subprocess.run(["git", *author, *line], cwd=folder, check=True, capture_output=True)
    return {"git": folder.as_uri(), "subdirectory": "dbt_package", "revision": "v1"}


@pytest.mark.usefixtures("own_duckdb_file")
def test_dbt_installs_it_and_a_failing_test_stops_the_model_s_consumers(dbt, core_engine, tmp_path):
    (folder := tmp_path / "project").mkdir()
    project = Project(dbt, core_engine, folder)
    is_local = core_engine.name == "duckdb"
    rows = MEN + GAP + [("Other", y, p) for _, y, p in MEN] + confusion("Few", fp=4, tn=16)
    table, name = core_engine.load(GYP, rows), project.name

    def parity(title, where=None, **arguments):
        settings = {"config": {"where": where}} if where else {}
        own = {"name": f"{name}_{title}", "arguments": FPR | {"reference": "Male"} | arguments}
        return {"fairsql.parity": own | settings}

    def model(title, *tests):
        return {"name": f"{name}_{title}", "columns": [{"name": "g", "data_tests": [*tests]}]}

    models = [
        model("all", parity("gap"), parity("empty", "1 = 0")),
        model("some", parity("equal", "g <> 'Few'"), parity("undecided")),
    ]
    rates = "fairsql.rates(source('ml', 'scored'), by='g', label='y', prediction='p')"
    files = {
        "dbt_project.yml": "name: p\nprofile: p\nmodel-paths: [sql]\n",
        "packages.yml": yaml.safe_dump(
            {"packages": [{"local": str(PACKAGE)} if is_local else from_git(tmp_path / "remote")]}
        ),
        "sql/schema.yml": yaml.safe_dump({"models": models}),
        f"sql/{name}_all.sql": "select * from {{ source('ml', 'scored') }}",
        f"sql/{name}_some.sql": "select * from {{ source('ml', 'scored') }} where g <> 'Female'",
        f"sql/{name}_after_all.sql": f"select * from {{{{ ref('{name}_all') }}}}",
        f"sql/{name}_after_some.sql": f"select * from {{{{ ref('{name}_some') }}}}",
        f"sql/{name}_rates.sql": f"{{{{ config(materialized='table') }}}}\n{{{{ {rates} }}}}",
    }
    (folder / "sql").mkdir()
    for path, text in files.items():
        (folder / path).write_text(text)
    subprocess.run([dbt.executable, "deps"], cwd=folder, check=True, capture_output=True)

    assert project.build_as_it_is(table, "--store-failures") == {
        **dict.fromkeys(["all", "some", "after_some", "rates"], "success"),
        **{"gap": "fail", "empty": "fail", "after_all": "skipped"},
        **{"equal": "pass", "undecided": "warn"},
    }
    [row] = core_engine.run(f"SELECT * FROM {project.schema}_dbt_test__audit.{name}_gap")
    assert row["message"].startswith("g Female: fail. fpr is 0.4000, against 0.2000 for Male")
    found = core_engine.run(f"SELECT * FROM {name}_rates")
    assert_as_audited(found, [(*r, None) for r in rows], by="g", label="y", prediction="p")
