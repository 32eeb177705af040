"""The HTML report, as a browser shows it."""

import re
import sys

import duckdb
import pandas as pd
import pytest

import fairsql
from tests.support import BASIC, GYP, LENDING, ROOT, command, confusion, write_spec
from tests.support.browser import cells, opened, panel
from tests.support.compas import BLACK, FLAGS, WHITE

pytestmark = pytest.mark.slow

LOANS = pd.read_csv(ROOT / "fixtures/lending.csv")
HOSTILE = [
    "<script>alert(1)</script>",
    "</text></svg><img src=x>",
    '" onload="alert(1)',
    "{{ 7 * 7 }} &amp; 1.23456",
    "__proto__",
]


def headings(page):
    return page.eval_on_selector_all("h2", "hs => hs.map(h => h.firstChild.textContent.trim())")


@pytest.fixture(scope="module")
def compas_report(compas, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "compas.html"
    ran = command("report", compas, *FLAGS, "-o", path)
    assert (ran.code, ran.out) == (0, "")
    return path


def test_compas_shows_the_published_figures(browser, compas_report):
    assert compas_report.stat().st_size < 2_000_000
    with opened(browser, compas_report) as page:
        assert cells(page, ".confusion", BLACK) == ["3,696", "1,369", "805", "990", "532"]
        assert cells(page, ".confusion", WHITE) == ["2,454", "505", "349", "1,139", "461"]
        assert (
            f"45% of {BLACK} people who were truly negative were predicted positive, against "
            f"23% of {WHITE} ones: 1.9 times as often (1.7 to 2.1)"
        ) in page.inner_text("#findings")
        rates = panel(page, "rates", "False positive rate").locator("text").all_text_contents()
        assert {"44.8%", "23.5%", BLACK} <= set(rates)
        assert "✕ 1.91" in panel(page, "ratios", "False positive rate").text_content()
        assert [cell[0] for cell in cells(page, "#criteria", BLACK)[1:6]] == list("✓✓✕✕✕")


def test_a_group_has_one_colour(browser, compas_report):
    with opened(browser, compas_report) as page:
        swatches = page.locator(f"*:has(> .swatch):has(> bdi:text-is('{BLACK}')) > .swatch")
        [colour] = set(swatches.evaluate_all("ss => ss.map(s => s.getAttribute('style'))"))
        assert swatches.count() >= 4
        for section in ("rates", "ratios", "calibration", "thresholds", "tradeoffs"):
            assert colour.removeprefix("color:") in panel(page, section, "").inner_html()


def test_the_first_screen_answers_and_the_end_repeats_the_audit(browser, tmp_path):
    path = tmp_path / "new" / "report.html"
    flags = ("--time", "scored_on", "--period", "month")
    assert command("report", LENDING, *flags, "-o", path).code == 0
    with opened(browser, path) as page:
        for part in ("h1", "#findings", "#picture", "#checks"):
            box = page.locator(part).bounding_box()
            assert box["y"] + box["height"] <= 800, part
        assert "equalized_odds_by_sex: FAIL (blocks)" in page.inner_text("#checks")
        assert headings(page) == [
            *("Who is worse off, over all months", "What held", "Checks", "What was audited"),
            *("Contents", "Criteria by group", "What the checks found", "Criteria by period"),
            *("Rates by group", "Gaps against the tolerance", "Confusion counts", "Scores"),
            *("Rates across thresholds", "Trend by month", "Why not every criterion can hold"),
            *("How every row was accounted for", "Definitions", "Method and limits"),
            *("To repeat this audit", "Failing comparisons", "Every figure"),
        ]
        women = LOANS[LOANS.sex == "Female"]
        counts = [len(women), ((women.risk >= 0.5) & (women.defaulted == 1)).sum()]
        assert cells(page, ".confusion", "Female")[:2] == [f"{n:,}" for n in counts]
        assert f"duckdb {duckdb.__version__}" in page.inner_text("#repeat")
        assert f"fairsql {fairsql.__version__}" in page.inner_text("#repeat")
        assert duckdb.sql(page.text_content("#sql")).fetchall()
        (tmp_path / "again.yml").write_text(page.inner_text("#spec"))
        page.emulate_media(media="print")
        assert page.locator("#sql").evaluate("e => e.checkVisibility()")
    again = fairsql.Spec.load(tmp_path / "again.yml").model_dump()
    assert again == fairsql.Spec.load(LENDING).model_dump() | {"time": flags[1], "period": flags[3]}


def test_200_long_or_hostile_names_stay_text_and_fit_a_phone(browser, tmp_path):
    names = [*HOSTILE, *(f"{'VeryLongName' * 8} {i}" for i in range(195))]
    rows = [r for i, g in enumerate(names) for r in confusion(g, *[9 if i < 5 else 3] * 4)]
    column = "<b>g</b>"
    frame = pd.DataFrame(rows, columns=[column, "y", "p"]).eval("s = 0.2 + y / 4 + p / 2")
    fairsql.audit(frame, **BASIC | {"by": [column]}, score="s").to_html(path := tmp_path / "r.html")
    with opened(browser, path, width=360) as page:
        assert page.locator("script, img, [onload], h3 b").count() == 0
        assert set(page.locator("#criteria bdi").all_text_contents()) == set(names)
        drawn = panel(page, "rates", "Selection rate").locator("text").all_text_contents()
        assert set(HOSTILE) <= {text.replace("\N{WORD JOINER}", "") for text in drawn}
        assert "12 of 200 groups" in page.inner_text("section.rates h3")
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_every_row_is_accounted_for(browser, tmp_path):
    kinds = [(1, 1)] * 5 + [(None, 1)] * 3 + [(0, None)] * 2 + [(None, None)]
    frame = pd.DataFrame(kinds, columns=["y", "p"]).assign(g="a", w=2.5, t="2025-03-01")
    frame.loc[0, "t"] = None
    extra = {"weight": "w", "weight_type": "frequency", "time": "t", "since": "2025-01-01"}
    fairsql.audit(frame, **BASIC, **extra).to_html(path := tmp_path / "r.html")
    with opened(browser, path) as page:
        assert page.locator("#rows td").all_inner_texts() == ["4", "3", "2", "1", "1", "11", "0"]
        assert 'Label "y" is missing in 4 rows' in page.inner_text("#rows")


SCORED = {"label": "defaulted", "score": "risk"}


@pytest.mark.parametrize(
    ("spec", "sections"),
    [
        ({"prediction": "declined"}, "rates ratios"),
        ({"score": "risk"}, "rates ratios calibration thresholds"),
        ({"label": "defaulted", "score": "age", "threshold": 40}, "rates ratios confusion"),
        (
            {**SCORED, "threshold": 0.5, "control": "region", "reference": "rest"},
            "rates ratios confusion calibration thresholds",
        ),
        (
            {"prediction": "declined", "per": "model_version", "reference": "highest"}
            | {"max_difference": 0.1, "decide_by": "estimate"},
            "rates ratios rates ratios",
        ),
    ],
)
def test_sections_follow_what_the_spec_allows(spec, sections, tmp_path):
    fairsql.audit(LOANS, by="sex", **spec).to_html(path := tmp_path / "r.html")
    page = path.read_text()
    assert re.findall(r'<section class="(\w+)"', page) == sections.split()
    assert not re.search(r"\b(None|nan|NaN|fair|compliant)\b", page.partition('id="rows"')[0])


def test_a_stored_tally_gives_a_report_that_names_the_engine_and_no_password(postgres, tmp_path):
    table = postgres.load(GYP, confusion("a", 11, 12, 13, 14) + confusion("b", 5, 5, 5, 5))
    url = postgres.url.update_query_dict({"sslpassword": "hunter2"}).render_as_string(False)
    spec, path = write_spec(tmp_path, source=url, table=table, **BASIC), tmp_path / "r.html"
    assert command("materialize", spec, "--into", f"{table}_kept").code == 0
    assert command("report", spec, "--stored", f"{table}_kept", "-o", path).code == 0
    page = path.read_text()
    assert "<td>50</td><td>11</td><td>12</td><td>13</td><td>14</td>" in page
    assert re.search(r"postgres \d+\.\d", page)
    assert "hunter2" not in page


def test_nothing_but_a_report_is_overwritten(tmp_path):
    (data := tmp_path / "loans.csv").write_text("kept")
    (old := tmp_path / "old.html").write_text("kept")
    assert "is no .html file" in command("report", LENDING, "-o", data).err
    assert "is a folder" in command("report", LENDING, "-o", tmp_path).err
    assert command("report", LENDING, "--label", "nope", "-o", old).code == 2
    assert (data.read_text(), old.read_text()) == ("kept", "kept")


def test_without_the_extra_the_error_comes_before_the_scan(monkeypatch):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    ran = command("report", "absent.csv", "--prediction", "p", "--by", "g")
    assert (ran.code, "pip install 'fairsql[report]'" in ran.err) == (2, True)


def test_unknown_groups_are_listed_and_labels_on_one_side_draw_no_roc_curve(tmp_path):
    rows = pd.read_csv(LENDING.with_suffix(".csv"))
    rows["defaulted"] = rows["defaulted"].where(rows["risk"] < 0.5)
    spec = {"label": "defaulted", "score": "risk", "threshold": 0.5, "by": "region"}
    audit = fairsql.audit(rows, **spec, unknown="West")
    audit.to_html(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert re.search(r"West.*>not compared<", page)
    assert audit.chart("scores").to_dict()
    with pytest.raises(fairsql.FairsqlError, match="roc"):
        audit.chart("roc")
