"""Values that, if misread, would give a wrong verdict."""

import pytest

import fairsql
from tests.support import both_ways, row

CLASSES = {"task": "multiclass", "label": "y", "prediction": "p", "by": "g", "select": "accuracy"}
TEXTS = dict.fromkeys("gyp", "text")


@pytest.mark.slow
@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    ("truth", "said", "accuracy"), [("042", "0042", 0.1), ("1E2", "100", 0.1), ("1", "1.0", 1)]
)
def test_only_a_trailing_point_zero_makes_two_classes_one(
    core_engine, truth, said, accuracy, listed
):
    rows = [("a", truth, said)] * 9 + [("a", "401", "401")]
    spec = CLASSES | {"table": core_engine.load(TEXTS, rows)}
    found = [fairsql.audit(core_engine.source, **spec).groups]
    if listed:
        classes = [truth, "401"] + [said] * (accuracy < 1)
        found = both_ways(core_engine, "groups", **spec, classes=classes)
    for groups in found:
        assert row(groups, "a", **{"class": "(all)"})["accuracy"] == pytest.approx(accuracy)


def test_a_listed_class_named_na_is_a_class(core_engine):
    rows = [("a", "NA", "EU")] * 3 + [("a", "EU", "EU"), ("a", "null", "EU")]
    spec = CLASSES | {"table": core_engine.load(TEXTS, rows), "classes": ["NA", "EU"]}
    for groups in both_ways(core_engine, "groups", **spec):
        found = row(groups, "a", **{"class": "(all)"})
        assert (found["accuracy"], found["n_missing_label"]) == (0.25, 1)


@pytest.mark.parametrize(("kind", "code"), [("int", -999), ("double", -999.0), ("text", "-999.0")])
def test_a_code_for_missing_is_left_out_of_an_amount(core_engine, kind, code):
    pay = [type(code)(value) for value in (99, 101)]
    rows = [(g, value) for g in "ab" for value in pay * 480] + [("b", code)] * 41
    spec = {"table": core_engine.load({"g": "text", "pay": kind}, rows), "missing": -999}
    for found in both_ways(core_engine, "disparities", **spec, by="g", amounts="pay"):
        assert list(found["value"]) == pytest.approx([100, 100])
        assert list(found["n"]) == [960, 960]


ROWS = [(g, i % 2, "tbd" if i == 7 else str(i), i) for g in "ab" for i in range(400)]
COLUMNS = {"g": "text", "p": "int", "bonus": "text", "pay": "int"}
BOTH = {"prediction": "p", "by": "g", "amounts": ["bonus", "pay"]}


def test_text_in_an_amount_that_is_not_selected_spoils_nothing(core_engine):
    spec = BOTH | {"table": core_engine.load(COLUMNS, ROWS), "select": ["selection_rate", "pay"]}
    for found in both_ways(core_engine, "disparities", **spec):
        assert list(found.query("group_name == 'b'")["value"]) == pytest.approx([0.5, 199.5])


def test_text_in_a_selected_amount_is_an_error_that_shows_it(core_engine):
    with pytest.raises(fairsql.FairsqlError, match="tbd"):
        fairsql.audit(core_engine.source, **BOTH, table=core_engine.load(COLUMNS, ROWS))
