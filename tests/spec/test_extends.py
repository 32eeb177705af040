"""Shared defaults, the audit's name, and variables in `table`."""

import json

import pytest

import fairsql
from fairsql import Spec
from tests.support import command

DEFAULTS = """
name: company
source: data/t.csv
label: y
score: s
threshold: 0.5
min_ratio: 0.9
reference: {g: b, race: White}
checks: [{metric: fpr}]
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "models").mkdir()
    (tmp_path / "data/t.csv").write_text("g,y,s,p\na,0,0.7,0\na,0,0.7,0\nb,0,0.2,1\n")
    (tmp_path / "defaults.yml").write_text(DEFAULTS)
    (tmp_path / "models/credit.yml").write_text("extends: ../defaults.yml\nby: g\n")
    return tmp_path


def loaded(folder, text):
    (path := folder / "models/next.yml").write_text(text)
    return Spec.load(path)


def test_a_spec_takes_the_fields_and_the_paths_of_the_file_that_it_extends(folder):
    audit = fairsql.audit(spec=Spec.load(folder / "models/credit.yml"))
    found = audit.checks.set_index("group_name")
    assert (found.loc["a", "value"], found.loc["a", "reference_group"]) == (1, "b")


def test_a_field_is_replaced_whole_or_emptied_through_several_files(folder):
    spec = loaded(folder, "extends: credit.yml\nprediction: p\nmin_ratio:\nchecks: [{metric: fnr}]")
    assert (spec.label, spec.by, spec.prediction) == ("y", (("g",),), "p")
    assert (spec.threshold, spec.min_ratio, [c.metric for c in spec.checks]) == (
        None,
        None,
        ["fnr"],
    )


def test_it_is_a_keyword_and_a_flag_too(folder, monkeypatch):
    monkeypatch.chdir(folder / "models")
    assert fairsql.audit(extends="../defaults.yml", by="g").groups["n"].tolist() == [3, 2, 1]
    (folder / "models/own.yml").write_text("by: g\nthreshold: 0.8")
    ran = command("audit", "own.yml", "--extends", "../defaults.yml", "--format", "json")
    assert [row["fpr"] for row in json.loads(ran.out)["groups"]] == [0, 0, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("extends: next.yml", "cycle: .*next.yml -> .*next.yml"),
        ("extends: ../loop.yml", "cycle: .*next.yml -> .*loop.yml -> .*next.yml"),
        ("extends: absent.yml", "next.yml: extends: can't read the spec .*absent.yml"),
        ("extends: [credit.yml, ../defaults.yml]", "takes the path of one spec file"),
        ("extends: postgresql://ana:hunter2@127.0.0.1/db", "takes the path of one spec file"),
        ("extends: ../typo.yml", "next.yml, which extends .*typo.yml: .*lable"),
    ],
)
def test_a_cycle_or_a_wrong_file_is_an_error_that_names_the_files(folder, text, cause):
    (folder / "loop.yml").write_text("extends: models/next.yml")
    (folder / "typo.yml").write_text("lable: y")
    with pytest.raises(fairsql.FairsqlError, match=cause) as raised:
        loaded(folder, text)
    assert "hunter2" not in str(raised.value)


def test_the_name_is_the_file_s_unless_it_gives_one_and_is_in_every_output(folder):
    path = folder / "models/credit.yml"
    assert loaded(folder, "extends: credit.yml\nname: Credit v2").name == "Credit v2"
    assert command("audit", path).out.startswith("Audit of t.csv (credit): 3 rows")
    assert json.loads(command("check", path, "--format", "json").out)["name"] == "credit"
    assert "Audit: credit." in command("check", path, "--format", "markdown").out
    ran = command("check", path, "--name", "<b>", "--junit", folder / "r.xml")
    assert ran.out.startswith("Checks of t.csv (<b>)")
    assert '<testsuite name="&lt;b&gt;"' in (folder / "r.xml").read_text()
    assert (
        command("report", path, "--name", "<b>", "--layout", "memo", "-o", folder / "m.html").code
        == 0
    )
    assert "Fairness audit of t.csv (&lt;b&gt;)" in (folder / "m.html").read_text()


def test_table_takes_variables_and_never_shows_one_that_holds_a_url(monkeypatch):
    spec = {"table": "${SCHEMA}.loans", "prediction": "p", "by": "g"}
    with pytest.raises(fairsql.FairsqlError, match=r"table uses \$\{SCHEMA\}, which is not set"):
        fairsql.to_sql(**spec)
    monkeypatch.setenv("SCHEMA", "prod")
    assert 'FROM "prod"."loans"' in fairsql.to_sql(**spec)
    monkeypatch.setenv("SCHEMA", "postgresql://ana:hunter2@127.0.0.1/db")
    with pytest.raises(fairsql.FairsqlError, match="does not hold a table's name") as raised:
        fairsql.to_sql(**spec)
    assert "hunter2" not in str(raised.value)
