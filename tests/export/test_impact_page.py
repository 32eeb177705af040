"""The impact page, as Markdown and as a browser shows and prints it."""

import datetime
import html
import re

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import fairsql
from tests.support import command, write_spec
from tests.support.browser import cells, opened
from tests.support.hiring import BERKELEY, COUNTED, RULE, applicants, rule_table

IMPACT = ("--layout", "impact")
SMALL = {"Black": (12, 40), "White": (48, 80), "Unknown": (9, 9), "Other": (2, 2)}
HOSTILE = ["<script>alert(1)</script>", "a|b", "*x* [y](z) &amp;", "# 1", "{{ 7 * 7 }}"]


def spec_of(folder, rows, **fields):
    rows.to_csv(folder / "applicants.csv", index=False)
    return write_spec(folder, source="applicants.csv", **COUNTED | fields)


def rendered(path):
    return MarkdownIt("commonmark").enable("table").render(path.read_text(encoding="utf-8"))


def lines(markup):
    """The text of each heading, paragraph and item, and of each row with | between its cells."""
    joined = re.sub(r"</t[dh]>\s*(?=<t[dh])", "|", markup)
    return [html.unescape(line).rstrip("|") for line in re.sub("<[^>]*>", "", joined).split("\n")]


def page_of(folder, rows, *flags, **fields):
    ran = command("report", spec_of(folder, rows, **fields), *IMPACT, "-o", folder / "i.md", *flags)
    assert ran.code == 0, ran.err
    return lines(rendered(folder / "i.md"))


def test_it_has_every_category_the_unknowns_the_exclusions_and_the_date(tmp_path):
    days = [datetime.datetime.now(datetime.UTC).date()]
    page = page_of(
        tmp_path, applicants(SMALL, "race"), by="race", unknown="Unknown", min_share="2%"
    )
    days.append(datetime.datetime.now(datetime.UTC).date())
    assert page[1] == (
        "The impact ratio is under 0.8 in 1 of 1 comparison: Black (0.500). "
        "These have no ratio: race = Other."
    )
    assert [line for line in page if "|" in line][1:] == [
        "Black|40|12|30.0%|† 0.500|0.30 to 0.80|-3.10|0.003|8.0",
        "Other|2|2|100.0%|excluded",
        "White|80|48|60.0%|1.000|comparator",
    ]
    assert "Unknown race, and so in no category: 9 people." in page
    assert "Other: excluded from the ratios, being under 2% of the data." in page
    text = "\n".join(page)
    assert any(f"Date of the audit: {day}" in text for day in days)
    assert "neither legal advice nor an independent audit" in text
    assert "For the auditor to fill in" in text
    assert not re.search(r"\b(pass|fail|violat|complian|lawful|discriminat)", text, re.IGNORECASE)


def test_every_slice_has_its_own_comparator(tmp_path):
    page = page_of(tmp_path, applicants(BERKELEY, "sex job"), by="sex", per="job")
    higher = [max(("men", "women"), key=lambda sex: _rate(sex, job)) for job in range(6)]
    assert [line.split("|")[0] for line in page if line.endswith("|comparator")] == higher


def test_an_exclusion_and_a_median_are_said_to_be_of_their_slice(tmp_path):
    rows = pd.DataFrame({"job": ["x"] * 100 + ["y"] * 100, "s": range(200)})
    rows["g"] = ["f"] + ["m"] * 99 + ["f", "m"] * 50
    spec = {"score": "s", "top": "50%", "per": "job", "min_share": "2%", "favourable": "positive"}
    fairsql.audit(rows, by="g", **spec).to_markdown(tmp_path / "i.md", layout="impact")
    page = lines(rendered(tmp_path / "i.md"))
    assert "f: excluded from the ratios, being under 2% of this section's total." in page
    assert "In all, there are 100 people. The median score is 149.5." in page


@pytest.mark.parametrize("hired", [0, 4])
def test_a_higher_rate_that_is_passed_over_is_in_the_headline(hired, tmp_path):
    rows = applicants({"men": (hired, 40), "women": (9, 9)}, "sex")
    assert "but have a higher rate: women (100.0%)" in page_of(tmp_path, rows, by="sex")[1]
    ran = command("audit", tmp_path / "fairness.yml", "--result", "impact")
    assert "give --min-group-size 1" in ran.err
    page = page_of(tmp_path, rows, "--min-group-size", 1, by="sex")
    assert page[1].endswith(f"1 of 1 comparison: men ({hired / 40:.3f}).")


def test_the_headline_has_the_lowest_ratio_first_and_the_undecided_are_counted(tmp_path):
    rows = applicants({"top": (500, 1000), "many": (350, 1000), "few": (1, 20)}, "g")
    rows.loc[len(rows)] = ["few", None, 28]
    page = page_of(tmp_path, rows, by="g")
    assert page[1].endswith(": few (0.100), many (0.700).")
    assert "These people lack a decision, and are not counted: few 28." in page


def _rate(sex, job):
    admitted, applied = BERKELEY[sex, job]
    return admitted / applied


@pytest.mark.slow
def test_control_adds_the_figures_within_jobs(tmp_path):
    page = page_of(tmp_path, applicants(BERKELEY, "sex job"), by="sex", control="job")
    [women] = [line.split("|") for line in page if line.startswith("women|")]
    assert (women[4], *women[-2:]) == ("† 0.682", "1.11", "0.232")


def test_a_ratio_just_under_the_limit_does_not_read_as_the_limit(tmp_path):
    counts = {"top": (5000, 10000), "on": (4000, 10000), "under": (39999, 100000)}
    page = page_of(tmp_path, applicants(counts, "g"), by="g")
    ratios = [line.split("|")[4] for line in page if "|" in line]
    assert ratios[1:] == ["0.800", "1.000", "† 0.79998"]


def test_the_top_half_is_called_the_scoring_rate(tmp_path):
    rows = pd.DataFrame({"g": list("aaab" * 10 + "abbb" * 10), "s": range(80)})
    audit = fairsql.audit(rows, score="s", top="50%", by="g", favourable="positive")
    audit.to_markdown(tmp_path / "i.md", layout="impact")
    header, first, _ = (line for line in lines(rendered(tmp_path / "i.md")) if "|" in line)
    assert "|Above the median|Scoring rate|" in header
    assert first.startswith("a|40|10|25.0%|† 0.333|")


def test_a_hidden_category_is_named_and_has_no_figure(tmp_path):
    counts = SMALL | {"Unknown": (5, 9), "Other": (1, 3)}
    page = page_of(
        tmp_path, applicants(counts, "race"), "--suppress-below", 11, by="race", unknown="Unknown"
    )
    assert "Other|hidden" in page
    assert "Unknown race, and so in no category: hidden." in page


def test_text_stays_text_in_markdown(tmp_path):
    rows = applicants(dict.fromkeys(HOSTILE, (10, 20)), "g")
    page = page_of(tmp_path, rows, "--description", "\n\n".join([*HOSTILE, "1. x", "---"]), by="g")
    assert {*HOSTILE, "1. x", "---"} <= set(page)
    assert all(any(line.startswith(f"{name}|20|10|") for line in page) for name in HOSTILE)
    assert not re.search("<(script|em|a|ol|hr)", rendered(tmp_path / "i.md"))


@pytest.mark.slow
def test_the_rule_s_table_prints_on_one_page_and_text_stays_text(browser, tmp_path):
    spec = spec_of(tmp_path, rule_table("both"), by=[["sex", "race"]])
    path = tmp_path / "i.html"
    assert command("report", spec, *IMPACT, "--description", HOSTILE[0], "-o", path).code == 0
    with opened(browser, path, width=390) as page:
        for name, (selected, applied, ratio) in RULE["both"].items():
            own = cells(page, "table", name)
            assert own[:2] == [str(applied), str(selected)]
            # The rule divides rates that it has rounded.
            assert float(own[3].removeprefix("† ")) == pytest.approx(ratio, abs=0.0015)
        assert HOSTILE[0] in page.inner_text("body")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1


def test_it_replaces_its_own_markdown_and_no_other(tmp_path):
    spec, path = spec_of(tmp_path, applicants(SMALL, "race"), by="race"), tmp_path / "i.md"
    assert [command("report", spec, *IMPACT, "-o", path).code for _ in "12"] == [0, 0]
    path.write_text("# My notes\n")
    ran = command("report", spec, *IMPACT, "-o", path)
    assert (ran.code, path.read_text()) == (2, "# My notes\n")


def test_html_is_not_written_under_the_name_of_a_pdf(tmp_path):
    spec, path = spec_of(tmp_path, applicants(SMALL, "race"), by="race"), tmp_path / "i.pdf"
    assert (command("report", spec, *IMPACT, "-o", path).code, path.exists()) == (2, False)


def test_an_unknown_that_is_not_declared_gets_a_note(tmp_path):
    spec = spec_of(tmp_path, applicants(SMALL, "race"), by="race")
    ran = command("report", spec, *IMPACT, "-o", tmp_path / "i.html")
    assert "If they mean not known, give --unknown Unknown" in ran.err


@pytest.mark.parametrize(
    ("flags", "fields", "message"),
    [
        (["--format", "markdown", "--layout", "full"], {}, "--layout impact"),
        (["--description", "x"], {}, "Give --layout impact"),
        (IMPACT, {"favourable": None}, "needs favourable"),
    ],
)
def test_what_can_t_be_written_is_refused(flags, fields, message, tmp_path):
    spec = spec_of(tmp_path, applicants(SMALL, "race"), by="race", **fields)
    ran = command("report", spec, *flags, "-o", tmp_path / "out")
    assert (ran.code, (tmp_path / "out").exists()) == (2, False)
    assert message in ran.err
