"""The questions that a reviewer brings to the report, asked of it in a browser."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import fairsql
from tests.support import BASIC, GYP, command, confusion, write_spec
from tests.support.browser import cells, opened, panel
from tests.support.compas import BLACK, SPEC, WHITE

pytestmark = pytest.mark.slow
NAMED = SPEC | {"reference": {"race": WHITE}}
CUTS = [3, 4, 5, 6, 7, 8]
# A4 less the page's margins, in CSS pixels.
PRINTED_WIDTH = 703


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    def write(source, **spec):
        fairsql.audit(source, **spec).to_html(path := tmp_path_factory.mktemp("r") / "r.html")
        return path

    return write


@pytest.fixture(scope="module")
def compas_report(report, compas):
    return report(compas, **NAMED | {"by": ["race", "sex", ("race", "sex")]})


def figures(page, metric, group, within="#figures"):
    return cells(page, f"{within} tbody[data-metric={metric}]", group)


def flagged(rows, cut, race=BLACK):
    """How many of those who did not reoffend reach the cut, as the report writes it."""
    scores = rows.query("race == @race and two_year_recid == 0")["decile_score"]
    return f"{(scores >= cut).sum():,} of {len(scores):,}"


def test_the_grid_gives_direction_and_size(browser, compas_report):
    with opened(browser, compas_report) as page:
        assert page.inner_text("#findings li").startswith(f"45% of {BLACK} defendants who did not")
        assert "✕ 1.69\N{MULTIPLICATION SIGN}" in cells(page, "#criteria", BLACK)
        assert "◇ 0.60\N{MULTIPLICATION SIGN}" in cells(page, "#criteria", "Other")


@pytest.mark.parametrize("media", ["screen", "print"])
def test_every_figure_is_text(browser, compas_report, media):
    with opened(browser, compas_report) as page:
        page.emulate_media(media=media)
        assert figures(page, "fnr", "Hispanic & Female")[:2] == [
            "72.7% (55.8% to 84.9%)",
            "24 of 33",
        ]
        assert figures(page, "fnr", WHITE)[0].startswith("47.7%")
        value, *_, verdict = figures(page, "fnr", BLACK)
        assert (value[:5], verdict) == ("28.0%", "fail: lower, worse")
        # 6 races, 2 sexes and their 12 pairs, on each of the 23 metrics.
        assert page.locator("#figures th[scope=row]:visible").count() == 20 * 23


def test_nothing_is_folded_or_cut_off_in_print(browser, compas_report):
    with opened(browser, compas_report, width=PRINTED_WIDTH) as page:
        page.emulate_media(media="print")
        assert page.locator("details, script, [hidden]").count() == 0
        clipped = "es => es.filter(e => getComputedStyle(e).overflow != 'visible').length"
        assert page.eval_on_selector_all("div, ul, pre, section", clipped) == 0
        assert page.evaluate("document.documentElement.scrollWidth") == PRINTED_WIDTH


def test_the_count_of_fails_leads_to_each_of_them(browser, compas_report):
    with opened(browser, compas_report) as page:
        link = page.get_by_role("link", name="32 comparisons fail")
        assert page.locator(f"{link.get_attribute('href')} tbody tr").count() == 32
        assert page.locator("#figures td:is(.fail, .favoured, .sideless, .shared)").count() == 32


def test_the_contents_reach_every_section_and_every_chart_has_a_name(browser, compas_report):
    with opened(browser, compas_report) as page:
        targets = page.eval_on_selector_all("nav a", "links => links.map(a => a.hash.slice(1))")
        assert targets == page.eval_on_selector_all("body > section", "ss => ss.map(s => s.id)")
        names = page.eval_on_selector_all(
            "svg", "svgs => svgs.map(svg => svg.closest('[role=img]').ariaLabel)"
        )
        assert len(set(names)) == len(names) > 20
        assert page.get_by_role("img", name="Rates by group: false positive rate by sex").count()


def test_a_threshold_curve_reads_the_true_rate_at_8(browser, compas_report):
    with opened(browser, compas_report) as page:
        heights = panel(page, "thresholds", "False positive rate").evaluate(
            """(figure, colour) => {
                const line = [...figure.querySelectorAll(`path[stroke="${colour}"]`)]
                    .sort((a, b) => b.getTotalLength() - a.getTotalLength())[0];
                const box = line.getBBox(), points = [];
                for (let at = 0; at <= line.getTotalLength(); at += 0.25)
                    points.push(line.getPointAtLength(at));
                const heightAt = cut => points.find(p => p.x >= box.width * (cut - 1) / 9).y;
                return [1, 7.5, 7.99].map(heightAt);
            }""",
            "#D55E00",
        )
    # Everyone reaches 1, at the top of an axis that is 190 pixels high. 284 of 1,795 reach 8.
    assert [1 - y / 190 for y in heights] == pytest.approx([1, 284 / 1795, 284 / 1795], abs=0.002)


def test_each_threshold_can_be_reached_and_the_page_says_which_is_charted(browser, report, compas):
    rows = pd.read_csv(compas)
    with opened(browser, report(compas, **NAMED | {"threshold": CUTS})) as page:
        assert "show only threshold 6" in page.inner_text("#criteria")
        for cut in CUTS:
            target = page.get_by_role("link", name=f"threshold {cut}").get_attribute("href")
            assert figures(page, "fpr", BLACK, target)[1] == flagged(rows, cut)


def test_72_slices_are_all_listed_and_what_is_left_out_can_be_had(browser, compas, tmp_path):
    rows = pd.read_csv(compas).eval("month = screening_month.str.slice(5, 7)", engine="python")
    rows.to_csv(tmp_path / "t.csv", index=False)
    fields = NAMED | {"threshold": CUTS, "per": "month", "score_range": [1, 10]}
    spec, path = write_spec(tmp_path, source="t.csv", **fields), tmp_path / "r.html"
    assert command("report", spec, "-o", path).code == 0
    assert path.stat().st_size < 2_000_000
    with opened(browser, path) as page:
        links = page.locator("#slices tbody a")
        titles = {f"month {month:02}, threshold {cut}" for month in range(1, 13) for cut in CUTS}
        assert set(links.all_inner_texts()) == titles
        assert page.locator("#figures .slice .grid").count() == 72
        without_figures = page.locator("#figures .slice:not(:has(.figures))")
        assert without_figures.count() == without_figures.locator(".left-out").count() > 0
        offered = page.locator("#repeat code", has_text="fairsql audit").inner_text()
    assert command(*shlex.split(offered.replace("fairness.yml", str(spec)))[1:]).code == 0


def test_the_site_and_the_group_that_fail_a_check_come_first(browser, report):
    def month(site, day):
        size = 1 if site == "E" else 3
        is_bad = (site, day) == ("E", "2025-06-10")
        sound = confusion("Urban", *(size * n for n in (80, 40, 160, 20)))
        sound += confusion("Suburban", *(size * n for n in (60, 30, 120, 15)))
        own = confusion("Rural", 40, *((45, 55) if is_bad else (20, 80)), 10)
        return [(*each, site, day) for each in sound + own]

    rows = [r for site in "ABCDE" for i in range(1, 7) for r in month(site, f"2025-0{i}-10")]
    spec = BASIC | {"per": "site", "time": "t", "period": "month"}
    checks = [{"metric": "fpr", "max_difference": 0.05}]
    path = report(pd.DataFrame(rows, columns=[*GYP, "site", "t"]), **spec, checks=checks)
    with opened(browser, path) as page:
        assert page.inner_text("#findings li").startswith("At site E, in 2025-06, 45% of Rural")
        for section in ("#criteria", ".rates", ".trend"):
            assert "site E" in page.locator(f"{section} h2").first.inner_text()
        assert page.locator("#criteria bdi").all_inner_texts()[:3] == ["Urban", "Rural", "Suburban"]
        evidence = page.inner_text("#alerts li")
        assert "25.0 percentage points higher" in evidence
        assert "judged as a difference with a limit of 5 points" in evidence
        assert not re.search("ratio|times|--", page.inner_text("#alerts"))


def test_a_gap_can_be_dated_among_104_weeks(browser, report):
    weeks = pd.date_range("2024-01-01", periods=104, freq="7D")
    rows = [
        (*each, week)
        for i, week in enumerate(weeks)
        for each in confusion("Urban", 80, 60, 240, 20)
        + confusion("Rural", 40, *((100, 100) if i >= 40 else (40, 160)), 10)
        + confusion("Island", 1, i % 2, 1 - i % 2, 1)
    ]
    spec = BASIC | {"time": "t", "period": "week", "checks": [{"metric": "npv"}]}
    with opened(browser, report(pd.DataFrame(rows, columns=[*GYP, "t"]), **spec)) as page:
        assert "64 of 104 weeks: first in the week of 2024-10-07" in page.inner_text("#findings")
        assert page.locator("#periods tbody tr").count() == 104
        assert "2024-10-07" in page.locator("#periods tr:has(.fail) th").first.inner_text()
        labels = panel(page, "trend", "False positive rate").locator("text:not([opacity='0'])")
        assert sum(bool(re.match(r"\d\d \w+ 2", text)) for text in labels.all_text_contents()) >= 8
        assert page.locator(".trend .key bdi").all_inner_texts() == ["Urban", "Rural"]
        assert "Island" in page.inner_text(".trend .left-out")
        assert panel(page, "trend", "Negative predictive value").count() == 1


def row_labels(chart):
    lines = "texts => texts.map(t => [...t.childNodes].map(line => line.textContent).join(' '))"
    return chart.locator("text[text-anchor=end]").evaluate_all(lines)


def test_groups_of_three_attributes_keep_their_whole_names(browser, report, compas):
    path = report(compas, **NAMED | {"by": [("race", "sex", "age_cat")], "select": "fpr"})
    with opened(browser, path) as page:
        drawn = row_labels(panel(page, "rates", "False positive rate"))
    assert {f"{BLACK} & {sex} & Less than 25" for sex in ("Male", "Female")} <= set(drawn)
    assert len(set(drawn)) == len(drawn)


def test_long_and_cjk_names_print_at_a_readable_size(browser, report):
    names = [f"Native Hawaiian or Other Pacific Islander, {'born abroad, ' * 9}{i}" for i in (1, 2)]
    names.append("中华人民共和国新疆维吾尔自治区伊犁哈萨克自治州的少数民族申请人" * 2)
    rows = pd.DataFrame([r for g in names for r in confusion(g, 30, 20, 40, 10)], columns=list(GYP))
    path = report(rows.assign(s=np.linspace(0, 1, len(rows))), **BASIC, score="s")
    with opened(browser, path, width=PRINTED_WIDTH) as page:
        page.emulate_media(media="print")
        pixels = page.eval_on_selector_all(
            "svg text",
            "ts => ts.map(t => parseFloat(t.getAttribute('font-size')) * "
            "t.ownerSVGElement.getScreenCTM().a)",
        )
        assert min(pixels) * 0.75 >= 7
        assert page.evaluate("document.documentElement.scrollWidth") == PRINTED_WIDTH
        drawn = row_labels(panel(page, "rates", "Selection rate"))
        assert len(set(drawn)) == len(drawn)
