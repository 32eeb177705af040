"""The pages in a browser, as someone who has only the page would see them."""

import re

import pandas as pd
import pytest

import fairsql
from tests.support import BASIC, GYP, command, confusion, write_spec
from tests.support.browser import cells, opened
from tests.support.compas import BLACK, WHITE
from tests.support.pages import (
    COMPAS_AFTER_INIT,
    HEALTH,
    ORDERED,
    TWO_MODELS,
    WEEKLY,
    ended_gap,
    triaged,
    two_models,
)

pytestmark = pytest.mark.slow
PHONE = 360
# A flag, a command, an order to give a field, or the name of one.
FOR_THE_OPERATOR = re.compile(
    r"--[a-z]|fairsql (audit|check)|\bgive (unit|score|finer|max)|1, true or yes|\bmcc\b"
    r"|min_share|min_group_size|max_difference|score_range|suppress_below|simultaneous:"
)


def written(path, source, layout="full", **spec):
    fairsql.audit(source, **spec).to_html(path := path / "page.html", layout=layout)
    return path


def for_readers(page):
    """The page's text, without the section that tells how to repeat the audit."""
    text = page.inner_text("body")
    return text.replace(page.inner_text("#repeat"), "") if page.query_selector("#repeat") else text


def is_in_view(locator, width=PHONE):
    boxes = [each.bounding_box() for each in locator.all()]
    return bool(boxes) and all(0 <= box["x"] <= width - box["width"] for box in boxes)


def test_compas_marks_the_harmed_reference_and_not_an_error_that_all_share(
    browser, compas, tmp_path
):
    select = ["equal_fpr", "predictive_parity", "calibration_within_groups", "mcc"]
    with opened(browser, written(tmp_path, compas, **COMPAS_AFTER_INIT, select=select)) as page:
        red = page.locator("#criteria tr:has(td.fail) th").all_inner_texts()
        assert [" ".join(name.split()[-4:]).lstrip("●") for name in red] == [
            f"{BLACK} reference worse off"
        ]
        assert "✕ 1.91\N{MULTIPLICATION SIGN}" in cells(page, "#criteria", BLACK)
        assert "≈ 14.8 pts" in cells(page, "#criteria", "Male")
        assert page.inner_text("#findings").count("45% of") == 1
        assert "63% of" in page.inner_text("#findings")
        assert page.locator("#picture text").all_text_contents() == [BLACK, WHITE, "45%", "23%"]
        box = page.locator("#picture svg").bounding_box()
        assert box["y"] + box["height"] < 400
        assert not FOR_THE_OPERATOR.search(for_readers(page))


def test_the_health_audit_blames_no_gap_on_being_white(browser, health, tmp_path):
    with opened(browser, written(tmp_path, health, **HEALTH)) as page:
        assert page.inner_text("#findings li").startswith("At the same score, Black patients")
        assert page.locator("#picture text").all_text_contents()[-2:] == ["6.95", "5.11"]
        assert "who were chosen" in page.inner_text("#picture")
        assert page.locator("table :is(.fail, .favoured, .worse)").count() == 0
        assert not re.search("(?i)label|calibration", for_readers(page))


def test_a_gap_in_one_class_has_no_side_and_is_not_marked_as_a_harm(browser, tmp_path):
    spec = ORDERED | {"favourable": "higher", "select": ["under_rate", "fnr"]}
    with opened(browser, written(tmp_path, triaged(too_low=80, too_high=20), **spec)) as page:
        assert "Rural people were predicted below" in page.inner_text("#findings li")
        assert page.locator("#criteria td.fail").all_inner_texts() == ["✕ 4.00\u00d7"]
        assert page.locator("#criteria td.sideless").count() == 3
        assert [page.locator(f"#slices td.{kind}").count() for kind in ("fail", "sideless")] == [
            1,
            3,
        ]


def test_the_table_of_choices_agrees_with_the_findings(browser, tmp_path):
    path = written(tmp_path, two_models(), **TWO_MODELS, select="fpr")
    with opened(browser, path, width=PHONE) as page:
        assert "of Island people" in page.inner_text("#findings li")
        assert page.locator(".frontier .verdict").all_inner_texts() == ["✕ fail"] * 12
        assert is_in_view(page.locator(".frontier .verdict"))
        assert not FOR_THE_OPERATOR.search(for_readers(page))


def test_the_weeks_that_matter_have_their_figures_and_fit_a_phone(browser, tmp_path):
    # With 30 more groups, there is no room for every week's figures.
    rows = ended_gap(last_days=2).reset_index(drop=True)
    rows["branch"] = [f"branch {chr(0x100 + i % 30)}" for i in rows.index // 7]
    spec = WEEKLY | {"by": ["g", "branch"], "select": "fpr"}
    with opened(browser, written(tmp_path, rows, **spec), width=PHONE) as page:
        assert "The gap has ended" in page.inner_text("#findings li")
        weeks = {"2025-03-24": "300 of 1,000", "2025-06-16": "100 of 1,000"}
        for week, counts in weeks.items():
            target = page.get_by_role("link", name=f"period {week}").get_attribute("href")
            assert cells(page, f"{target} .figures", "Rural")[1] == counts
        assert page.locator("#figures .slice:not(:has(.figures))").count() > 0
        assert page.locator("#periods tbody th").last.inner_text().endswith("08-04 (unfinished)")
        for chart in ("#picture", ".trend"):
            assert is_in_view(page.locator(f"{chart} text:visible", has_text="04 Aug 25"))
        assert is_in_view(page.locator("#fails .verdict"))


def left_edge(locator, text):
    return locator.evaluate(
        """(element, text) => {
            const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
            while (!nodes.nextNode().data.includes(text));
            const range = new Range(), start = nodes.currentNode.data.indexOf(text);
            range.setStart(nodes.currentNode, start);
            range.setEnd(nodes.currentNode, start + text.length);
            return range.getBoundingClientRect().left;
        }""",
        text,
    )


def test_the_impact_page_keeps_a_ratio_after_its_name_and_on_a_phone_s_screen(browser, tmp_path):
    name = "أهل الريف"
    rows = [(name, 1)] * 60 + [(name, 0)] * 140 + [("Urban", 1)] * 120 + [("Urban", 0)] * 80
    rows = pd.DataFrame([*rows, *[(None, 1)] * 14], columns=["home", "hired"])
    rows = rows.assign(hired=rows["hired"].map({1: "Y", 0: "N"}), person=rows.index // 2)
    spec = {"prediction": "hired", "by": "home", "favourable": "positive", "unit": "person"}
    path = written(tmp_path, rows, "impact", **spec, wording={"people": "applicants"})
    with opened(browser, path) as page:
        overview = page.locator("p").first
        assert left_edge(overview, name) < left_edge(overview, "0.500")
        text = for_readers(page)
        assert "Unknown home, and so in no category: 14 rows." in text
        assert "hired is Y" in text
        assert not FOR_THE_OPERATOR.search(text)
        page.set_viewport_size({"width": PHONE, "height": 800})
        assert is_in_view(page.get_by_text("† 0.500"))


def test_advice_goes_to_the_terminal_and_facts_to_the_page(browser, tmp_path):
    rows = confusion("Urban", 80, 0, 160, 20) + confusion("Rural", 40, 0, 80, 10)
    rows = pd.DataFrame(rows + confusion("Island", 2, 0, 2, 2), columns=list(GYP))
    rows.assign(s=rows.index).to_csv(tmp_path / "t.csv", index=False)
    fields = BASIC | {"score": "s", "select": ["fpr", "auc"], "checks": [{"metric": "fpr"}]}
    ran = command(
        "report", write_spec(tmp_path, source="t.csv", **fields), "-o", tmp_path / "r.html"
    )
    assert ("--score-range" in ran.err, "--favourable" in ran.err) == (True, True)
    with opened(browser, tmp_path / "r.html") as page:
        assert "Scores run from 0 to 395" in page.inner_text("#rows")
        for part in ("#findings", "#fails"):
            assert "Nothing could be judged" in page.inner_text(part)
        assert not FOR_THE_OPERATOR.search(for_readers(page))
