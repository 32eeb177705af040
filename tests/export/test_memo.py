"""The memo, and the formats that files are written in."""

import re

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import fairsql
from tests.support import BASIC, GYP, LENDING, command, confusion, write_spec
from tests.support.compas import BLACK, SPEC, WHITE

SHIFTED = confusion("Urban", 800, 400, 1600, 200) + confusion("Rural", 400, 400, 600, 100)


@pytest.mark.parametrize("reference", ["largest", {"race": WHITE}])
def test_on_compas_it_is_one_page_with_both_sides_of_the_dispute(compas, reference, tmp_path):
    fields = SPEC | {"score_range": [1, 10], "reference": reference}
    spec, path = write_spec(tmp_path, source=str(compas), **fields), tmp_path / "memo.md"
    assert command("report", spec, "-o", path).code == 0
    memo = path.read_text()
    # ProPublica's figures.
    for said in (
        f"45% of {BLACK} defendants who did not reoffend were rated high risk, against 23%",
        f"28% of {BLACK} defendants who reoffended were not rated high risk, against 48%",
        f"63% of {BLACK} defendants who were rated high risk reoffended, against 59%",
        "With different base rates, no model that makes errors can have both",
    ):
        assert said in memo
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in memo.splitlines()]
    assert ["Number of defendants", "3,696", "2,454", ""] in rows
    assert ["Share who reoffended", "51%", "39%", ""] in rows
    assert len(memo.split()) < 500
    assert not re.search(r"<|\\|--\w|\b(fair|compliant|fpr|ppv)\b", memo)


def test_with_many_findings_it_names_the_later_ones_to_stay_on_a_page(compas):
    fields = {"by": ["race", "sex", "age_cat"], "time": "screening_month", "period": "year"}
    audit = fairsql.audit(compas, **SPEC | fields, select=["fpr", "fnr", "ppv", "base_rate"])
    memo = audit.to_markdown()
    assert memo.count("times as often") < audit.summary().count("times as often")
    assert "Caucasian against African-American (base rate)" in memo
    assert len(re.findall(r"\S*\w\S*", memo)) <= 550


def test_python_gives_the_same_as_text_or_as_a_file(tmp_path):
    audit = fairsql.audit(pd.DataFrame(SHIFTED, columns=list(GYP)), **BASIC, select="fpr")
    assert audit.to_markdown(tmp_path / "m.md") is None
    assert audit.to_markdown() == (tmp_path / "m.md").read_text()
    assert "not known whether more or less is good" in audit.to_markdown()
    audit.to_html(tmp_path / "m.html", layout="memo", description="Last year's loans.")
    assert re.search("(?s)Last year&#39;s loans.*<td>40%</td>", (tmp_path / "m.html").read_text())


@pytest.mark.parametrize(
    "name", ["<b>*x*</b> [a](b) &amp; a|b", "a <script> b", "> 5 & < 9", "# $1$ _x_ `y`"]
)
def test_a_name_stays_text(name):
    rows = pd.DataFrame(SHIFTED, columns=list(GYP)).replace({"Rural": name})
    memo = fairsql.audit(rows, **BASIC, select="fpr").to_markdown(description=name)
    tokens = MarkdownIt("commonmark").enable("table").parse(memo)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert sum(name in child.content for child in inline) == 3


def test_a_right_to_left_name_is_marked_off_in_plain_text():
    name = "سكان الريف"
    rows = pd.DataFrame(SHIFTED, columns=list(GYP)).replace({"Rural": name})
    audit = fairsql.audit(rows, **BASIC, select="fpr")
    for text in (audit.to_markdown(), audit.summary()):
        assert text.count(f"\u200e{name}\u200e") == text.count(name) > 0


def test_a_hidden_group_s_figures_are_not_in_it():
    rows = pd.DataFrame(SHIFTED + confusion("Island", 0, 7, 0, 0), columns=list(GYP))
    with pytest.warns(UserWarning, match="hides a gap"):
        memo = fairsql.audit(rows, **BASIC, select="fpr", suppress_below=11).to_markdown()
    assert "Some groups are hidden, so there may be a gap" in memo
    assert "%" not in memo.partition("## Limits")[0]


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["-o", "r.md", "--format", "html"], "Name it r.html"),
        (["-o", "r.html", "--format", "markdown"], "Name it r.md"),
        (["-o", "r.md", "--layout", "full"], "--layout memo"),
        (["-o", "r.docx"], "Name it r.html"),
        (["-o", "r.PDF"], "print an .html file"),
    ],
)
def test_a_suffix_never_gets_another_format(flags, remedy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = command("report", LENDING, *flags)
    assert (ran.code, remedy in ran.err, [*tmp_path.iterdir()]) == (2, True, [])


def test_nor_does_it_from_python_or_from_other_commands(tmp_path):
    audit = fairsql.audit(pd.DataFrame(SHIFTED, columns=list(GYP)), **BASIC)
    for write, name in ((audit.to_html, "r.md"), (audit.to_markdown, "r.html")):
        with pytest.raises(fairsql.FairsqlError, match="would hold"):
            write(tmp_path / name)
    assert command("check", LENDING, "--junit", tmp_path / "r.json").code == 2
    assert command("init", LENDING.with_suffix(".csv"), "-o", tmp_path / "r.csv").code == 2
    assert [*tmp_path.iterdir()] == []


def test_it_replaces_an_earlier_memo_and_no_other_markdown(tmp_path):
    path, flags = tmp_path / "m.md", ("--select", "fpr", "--by", "sex")
    assert [command("report", LENDING, *flags, "-o", path).code for _ in "12"] == [0, 0]
    path.write_text("# My notes\n")
    assert (command("report", LENDING, "-o", path).code, path.read_text()) == (2, "# My notes\n")
