"""`fairsql check FOLDER` runs every spec, whatever becomes of the others."""

import json
from xml.etree import ElementTree

import pytest

from tests.support import command
from tests.support.daily_table import table

pytestmark = pytest.mark.slow

DEFAULTS = "prediction: p\nby: g\nreference: {g: A}\nchecks: [{metric: selection_rate}]\n"
SPECS = {
    "even": "source: ../even.csv",
    "gap": "source: ../gap.csv",
    "few": "source: ../few.csv",
    "typo": "source: ../even.csv\nprediction: q",
    "locked": "source: ../not_a_database.duckdb\ntable: t",
}


@pytest.fixture
def specs(tmp_path):
    table(range(5)).to_csv(tmp_path / "even.csv")
    table(range(5), B=0.6).to_csv(tmp_path / "gap.csv")
    table([0], size=20).to_csv(tmp_path / "few.csv")
    (tmp_path / "not_a_database.duckdb").write_text("x" * 5000)
    (folder := tmp_path / "specs").mkdir()
    (folder / "defaults.yml").write_text(DEFAULTS)

    def having(*names):
        for name in names:
            (folder / f"{name}.yml").write_text(f"extends: defaults.yml\n{SPECS[name]}\n")
        return folder

    return having


def outcomes(folder, *flags):
    ran = command("check", folder, "--format", "json", *flags)
    return ran.code, {each["name"]: each["outcome"] for each in json.loads(ran.out)["audits"]}


def test_the_exit_code_is_the_worst_and_every_spec_is_run(specs):
    wanted = {}
    steps = [("even", "passed", 0), ("few", "undecided", 0), ("gap", "blocking", 1)]
    for name, outcome, code in [*steps, ("typo", "broken", 2), ("locked", "broken", 3)]:
        wanted[name] = outcome
        assert outcomes(specs(name)) == (code, wanted)


def test_one_overview_says_what_needs_attention_and_junit_has_a_suite_for_each(specs, tmp_path):
    folder = specs("even", "gap", "typo")
    out = command("check", folder, "--junit", tmp_path / "r.xml").out
    assert [line.split()[:2] for line in out.splitlines()[1:4]] == [
        *(["typo", "broken"], ["gap", "blocking"], ["even", "passed"])
    ]
    assert 'column "q" is not in even.csv' in out
    assert "gap, selection_rate: FAIL (blocks)" in out
    assert "which others extend, has no source" in " ".join(out.split())
    assert out.endswith("Audits: 1 broken, 1 blocking, 1 passed.\n")
    suites = ElementTree.parse(tmp_path / "r.xml").getroot()
    found = {each.get("name"): (each.get("failures"), each.get("errors")) for each in suites}
    assert found == {"even": ("0", "0"), "gap": ("1", "0"), "typo": ("0", "1")}
    assert suites.get("tests") == "3"
    assert "| gap | blocking | 1 blocking |" in command("check", folder, "--format", "markdown").out


def test_a_whole_spec_is_run_although_another_extends_it_and_so_is_one_with_a_mistake(specs):
    folder = specs("gap")
    (folder / "team").mkdir()
    (folder / "team/next.YAML").write_text("extends: ../gap.yml\nsource: ../../even.csv\nbins: 5")
    (folder / ".hidden.yml").write_text("[")
    assert outcomes(folder) == (1, {"gap": "blocking", "next": "passed"})
    (folder / "gap.yml").write_text("extends: defaults.yml\nbins: many")
    assert outcomes(folder) == (2, {"gap": "broken", "next": "passed"})
    (folder / "gap.yml").write_text(f"extends: defaults.yml\n{SPECS['gap']}\nreference: {{h: A}}")
    (folder / "team/next.YAML").write_text(
        "extends: ../gap.yml\nreference: largest\nmin_ratio: 0.1"
    )
    assert outcomes(folder) == (2, {"gap": "broken", "next": "passed"})
    assert "only fairsql check" in command("materialize", folder, "--into", "f").err
    (folder / "gap.yml").write_text("[")
    assert outcomes(folder)[0] == 2


def test_a_folder_without_specs_is_an_error_and_a_folder_of_data_is_still_a_source(tmp_path):
    table([0], size=20).to_csv(tmp_path / "part.csv")
    ran = command("check", tmp_path)
    assert (ran.code, "holds no spec" in ran.err) == (2, True)
    flags = "--by", "g", "--prediction", "p", "--expect", "min_rows=100"
    assert command("check", tmp_path, *flags).code == 1


def test_each_spec_reads_the_history_that_has_its_name(specs, tmp_path):
    folder, store = specs("even", "gap"), ("--store", tmp_path / "h.duckdb")
    for name in ("even", "gap"):
        ran = command("materialize", folder / f"{name}.yml", "--into", "ml.{name}", *store)
        assert f"ml.{name}_* now cover" in ran.out
    assert outcomes(folder, "--stored", "ml.{name}", *store) == (
        1,
        {"even": "passed", "gap": "blocking"},
    )
    assert "Write {name}" in command("check", folder, "--stored", "ml.gap", *store).err
    (folder / "other.yml").write_text("extends: gap.yml\nname: even")
    code, found = outcomes(folder, "--stored", "ml.{name}", *store)
    assert (code, sorted(found.values())) == (2, ["blocking", "broken", "broken"])
