"""What an audit comes to, in words."""

import re
from html import unescape

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import fairsql
from tests.support import BASIC, GYP, command, confusion, write_spec
from tests.support.compas import BLACK, SPEC, WHITE

HEADLINE = (
    f"45% of {BLACK} defendants who did not reoffend were rated high risk, against 23% of "
    f"{WHITE} ones: 1.9 times as often (1.7 to 2.1), or about 380 more people."
)
# False positive rates of 20% and 40%, at equal true positive rates.
SHIFTED = confusion("Urban", 800, 400, 1600, 200) + confusion("Rural", 400, 400, 600, 100)


def audit(rows=SHIFTED, **spec):
    return fairsql.audit(pd.DataFrame(rows, columns=list(GYP)), **BASIC | spec)


def findings(audit, section=1):
    """Each finding's sentence and evidence, as one line."""
    items = audit.summary().split("\n\n")[section].split("\n- ")[1:]
    return [" ".join(item.split()) for item in items]


@pytest.mark.parametrize("reference", ["largest", {"race": WHITE}])
def test_compas_leads_with_black_defendants_whoever_is_the_reference(compas, reference):
    spec = SPEC | {"by": ["race", "sex", "age_cat", ("race", "sex")], "reference": reference}
    first, *others = findings(fairsql.audit(compas, **spec))
    assert first.startswith(HEADLINE)
    assert "false positive rate (805 of 1,795, against 349 of 1,488), judged as a ratio" in first
    assert not [other for other in others if re.match(rf"\S+ of {BLACK}", other)]


def test_the_terminal_the_notebook_and_both_formats_say_the_same(compas, tmp_path):
    spec = write_spec(tmp_path, source=str(compas), **SPEC | {"score_range": [1, 10]})
    found, terminal = fairsql.audit(spec=fairsql.Spec.load(spec)), command("audit", spec).out
    rendered = MarkdownIt().render(found.summary("markdown"))
    for text in (terminal, found.summary("text"), found._repr_html_(), rendered):
        assert HEADLINE in " ".join(unescape(text).split())
    assert len(terminal.splitlines()) <= 60


def test_a_gap_is_told_of_the_reference_when_that_is_worse_off():
    [told] = findings(audit(favourable="positive"))
    assert told.startswith(
        "20% of Urban people who were truly negative were predicted positive, against 40% of "
        "Rural ones: 0.50 times as often"
    )
    assert "about 400 fewer people. Worse for them: a lower" in told


def test_one_shift_is_one_finding_though_it_fails_many_comparisons():
    shifted = audit(favourable="negative")
    assert {"fpr", "tnr", "fpr_fnr_ratio", "mcc"} <= set(shifted.findings["metric"])
    [told] = findings(shifted)
    assert told.startswith("40% of Rural people who were truly negative were predicted positive")
    assert "about 200 more people" in told


def test_many_people_come_before_few():
    few = confusion("Island", 16, 38, 2, 4)
    first, second = findings(audit(SHIFTED + few, favourable="negative"))
    assert ("Rural people" in first, "95% of Island people" in second) == (True, True)


@pytest.mark.parametrize(("n", "first"), [(1000, "20% of Urban"), (100, "40% of Rural")])
def test_a_worse_off_reference_ranks_by_its_own_people_unless_held_against_few(n, first):
    # 300 of Urban's people against Island's rate, and 200 of Rural's against Urban's.
    island = confusion("Island", n * 2 // 5, n // 20, n * 19 // 20, n // 10)
    told = findings(audit(SHIFTED + island, favourable="negative", select="fpr"))
    assert len(told) == 2
    assert re.sub(r"\.0%", "%", told[0]).startswith(first)


def test_without_favourable_nothing_is_worse_and_the_way_to_more_is_said_once(tmp_path):
    pd.DataFrame(SHIFTED, columns=list(GYP)).to_csv(tmp_path / "t.csv", index=False)
    terminal = command("audit", write_spec(tmp_path, source="t.csv", **BASIC)).out
    for text in (terminal, audit().summary(), audit()._repr_html_()):
        text = " ".join(text.split())
        assert "A higher false positive rate" in text
        assert not re.search(r"(?i)\b(worse|better|adverse)\b", text)
        assert text.count("--favourable positive") == 1
    assert "--favourable" not in audit(favourable="negative").summary()


def test_a_difference_that_was_judged_is_told_as_one():
    [told] = findings(audit(favourable="negative", max_difference=0.15, select="fpr"))
    assert "20.0 percentage points higher (" in told
    assert "judged as a difference with a limit of 15 points" in told
    assert "times" not in told


def test_an_error_that_all_groups_share_is_no_gap():
    rows = pd.DataFrame({"g": ["a", "b"] * 2000, "y": [1, 1] * 400 + [0, 0] * 1600, "s": 0.75})
    shared = fairsql.audit(rows, label="y", score="s", by="g", favourable="negative")
    assert set(shared.findings["metric"]) == {"calibration_error"}
    assert findings(shared)[0].startswith("No gap is shown")
    assert "off by about 55 percentage points" in shared.summary()


def test_predictive_values_never_lead():
    # Equal error rates, and base rates of 50% and 10%.
    rows = confusion("Urban", 1600, 400, 1600, 400) + confusion("Rural", 160, 360, 1440, 40)
    found = audit(rows, favourable="negative", select=["ppv", "fpr", "fnr"])
    assert findings(found)[0].startswith("No gap but those below")
    assert "It follows the base rates" in findings(found, 2)[0]


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("Rural", "Rural people"),
        ("women", "women who"),
        ("Texas", 'people with g "Texas"'),
        ("18-25", 'people with g "18-25"'),
        ("Other", 'people with g "Other"'),
    ],
)
def test_a_group_is_named_as_its_name_allows(name, phrase):
    rows = [(name if group == "Rural" else group, *rest) for group, *rest in SHIFTED]
    assert findings(audit(rows, favourable="negative"))[0].startswith(f"40% of {phrase}")


def test_sampling_weights_give_no_count_of_people():
    rows = pd.DataFrame(SHIFTED, columns=list(GYP)).assign(w=0.001)
    weighted = fairsql.audit(rows, **BASIC, weight="w", weight_type="sampling")
    assert "times as often" in findings(weighted)[0]
    assert "more people" not in findings(weighted)[0]


def test_names_and_wording_stay_text():
    hostile = "<b>*x*</b> [a](b) \x1b[31m"
    rows = [(hostile if group == "Rural" else group, *rest) for group, *rest in SHIFTED]
    found = audit(rows, favourable="negative", wording={"people": "<i>{folk}</i>"})
    for html in (MarkdownIt().render(found.summary("markdown")), found._repr_html_()):
        assert not re.search(r"<(i|em|a)\b|<b>\*|\x1b", html)
        assert '<i>{folk}</i> with g "<b>*x*</b> [a](b)' in unescape(html)
    assert "\x1b" not in found.summary("text")


def test_an_unknown_format_is_refused():
    with pytest.raises(fairsql.FairsqlError, match='"text" or "markdown"'):
        audit().summary("html")


def test_many_slices_stay_short_and_show_the_one_that_fails(tmp_path):
    even = confusion("Urban", 80, 40, 160, 20) + confusion("Rural", 40, 20, 80, 10)
    rows = [(*each, f"site {i:02}") for i in range(40) for each in (SHIFTED if i == 31 else even)]
    pd.DataFrame(rows, columns=[*GYP, "site"]).to_csv(tmp_path / "t.csv", index=False)
    out = command("audit", write_spec(tmp_path, source="t.csv", **BASIC, per="site")).out
    assert "Groups at site site 31" in out
    assert "of 40 slices" in out
    assert "FAIL" in out
    assert len(out.splitlines()) <= 60


def test_a_gap_fails_in_every_period_though_the_best_group_changes():
    rows = [
        (*each, f"2025-0{month}-01")
        for month in range(1, 5)
        for name, fp in (("Urban", 400), ("Rural", 90 + month % 2 * 20), ("Island", 100))
        for each in confusion(name, 400, fp, 1000 - fp, 100)
    ]
    spec = {"favourable": "negative", "reference": "best", "time": "t", "period": "month"}
    found = fairsql.audit(pd.DataFrame(rows, columns=[*GYP, "t"]), **BASIC, **spec, select="fpr")
    assert "It fails in 4 of 4 months" in findings(found)[0]


@pytest.mark.parametrize("favourable", ["positive", "negative"])
def test_the_group_with_more_errors_of_both_kinds_leads(favourable):
    rows = confusion("Urban", 900, 100, 900, 100) + confusion("Rural", 250, 250, 250, 250)
    first, *others = findings(audit(rows, favourable=favourable))
    assert first.startswith("50% of Rural people got the right prediction, against 90%")
    assert others[0].startswith("50% of Rural people who were truly")


def test_against_the_rest_a_favoured_group_is_told_unless_a_harmed_one_explains_it():
    rows = confusion("Urban", 400, 800, 1200, 100) + confusion("Suburban", 400, 800, 1200, 100)
    rows += confusion("Island", 40, 20, 180, 10) + confusion("Rural", 20, 45, 5, 5)
    spec = {"favourable": "negative", "reference": "rest", "select": "fpr"}
    assert len(findings(audit(**spec))) == 1
    assert "against 10% of Island ones" in " ".join(findings(audit(rows, **spec)))


def test_a_check_s_own_confidence_is_stated():
    rows = confusion("Urban", 4000, 1000, 9000, 1000) + confusion("Rural", 4000, 1150, 8850, 999)
    checks = [{"metric": "fpr", "max_difference": 0.005, "confidence": 0.8}]
    found = audit(rows, checks=checks)
    assert "Its interval is at 80%" in findings(found)[0]
    assert "95% intervals unless stated" in found.summary()


def test_no_gap_is_no_all_clear_where_a_slice_could_not_be_judged():
    even = confusion("Urban", 80, 40, 160, 20) + confusion("Rural", 40, 20, 80, 10)
    rows = [(*r, "north") for r in even] + [(*r, "south") for r in confusion("Rural", 5, 50, 5, 5)]
    spec = {"per": "site", "reference": {"g": "Urban"}, "select": "fpr"}
    [told] = findings(fairsql.audit(pd.DataFrame(rows, columns=[*GYP, "site"]), **BASIC, **spec))
    assert told.endswith("1 comparison could not be made: the reference group is absent.")


@pytest.mark.parametrize(
    ("flagged", "rate", "ratio"), [(2, "0.020%", "0.00040"), (9996, "99.960%", "2.00")]
)
def test_a_rate_is_never_rounded_to_none_or_all(flagged, rate, ratio):
    rows = confusion("Urban", 1, 10_000, 10_000) + confusion("Rural", 1, flagged, 10_000 - flagged)
    [told] = findings(audit(rows, select="fpr"))
    assert told.startswith(f"{rate} of Rural")
    assert f"against 50% of Urban ones: {ratio} times" in told
