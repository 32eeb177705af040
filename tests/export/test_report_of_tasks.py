"""The report has the sections that suit each kind of audit, and tells their findings."""

import re

import pytest

import fairsql
from tests.support.amounts import LEVELS, numbers

pytestmark = pytest.mark.slow
ODD = "<b>low</b>"
ROWS = numbers().replace({"level": {"low": ODD}, "triage": {"LOW": ODD}})
MODELS = {ODD: {"score": "s", "threshold": [0.3, 0.6]}, "new": {"score": "w", "top": "40%"}}
CLASSES = {"task": "multiclass", "label": "level", "prediction": "triage"}


@pytest.mark.parametrize(
    ("spec", "sections", "said"),
    [
        ({"amounts": "pay"}, "rates ratios", "The mean pay is"),
        (
            {"task": "regression", "label": "cost", "prediction": "forecast"},
            "rates ratios",
            "The mean absolute error is",
        ),
        (
            {"score": "s", "score_range": [0, 2], "top": ["10%", "20%"], "amounts": "pay"},
            "rates ratios by_score calibration thresholds",
            "the top 20%: s &gt;= ",
        ),
        (
            {**CLASSES, "classes": [ODD, *LEVELS[1:]], "select": ["under_rate", "tpr"]},
            "rates ratios confusion" + " rates ratios confusion" * 4,
            "who were truly &#34;&lt;b&gt;low&lt;/b&gt;&#34;",
        ),
        (
            {"label": "stars", "positive": 5, "select": "fpr", "models": MODELS},
            "frontier rates ratios confusion thresholds rates ratios confusion",
            "From &lt;b&gt;low&lt;/b&gt; at threshold 0.6 to new",
        ),
    ],
    ids=["amounts", "regression", "top", "classes", "models"],
)
def test_each_kind_of_audit_has_its_sections(spec, sections, said, tmp_path):
    fairsql.audit(ROWS, by="g", **spec).to_html(path := tmp_path / "r.html")
    page = path.read_text()
    assert re.findall(r'<section class="(\w+)"', page) == sections.split()
    assert (said in page, ODD in page) == (True, False)
    assert not re.search(r"\b(None|nan|NaN)\b", page.partition('id="rows"')[0])


def test_the_charts_draw_their_tables_rows():
    def drawn(chart):
        return [row for rows in audit.chart(chart).to_dict()["datasets"].values() for row in rows]

    audit = fairsql.audit(ROWS, by="g", **CLASSES, select="accuracy")
    assert sum(cell["n"] for cell in drawn("confusion")) == len(
        ROWS.dropna(subset=["truth", "said"])
    )
    audit = fairsql.audit(ROWS, by="g", score="s", score_range=[0, 2], bins=1, amounts="pay")
    means = ROWS.dropna(subset="s").groupby("g")["pay"].mean()
    assert {row["group"]: row["y"] for row in drawn("by_score")} == pytest.approx(dict(means))
    audit = fairsql.audit(ROWS, by="g", label="stars", positive=5, select="fpr", models=MODELS)
    points = [(row["x"], row["y"], row["unbeaten"]) for row in drawn("frontier") if "x" in row]
    assert points == list(audit.frontier[["gap", "utility", "on_frontier"]].itertuples(index=False))
