"""Whole audits of files as people save them, and specs as people type them."""

import codecs
import gzip
import re
import unicodedata
from datetime import date

import duckdb
import pytest

import fairsql
from fairsql.errors import DataError, SpecError

pytestmark = pytest.mark.slow

CLEAN = """\
city,label,risk_score
Zürich,1,0.85
Zürich,0,0.6
Zürich,1,0.2
Bern,0,0.1
Bern,1,0.7
"""
# n, tp, fp, tn, fn and the mean score.
EXPECTED = {"Zürich": (3, 1, 1, 0, 1, 0.55), "Bern": (2, 1, 0, 1, 0, 0.4)}
ROWS = [line.split(",") for line in CLEAN.splitlines()]
# Longer than the sample from which DuckDB would guess a type.
ZEROS = "city,label,risk_score\n" + "Bern,0,0\n" * 30_000


@pytest.fixture
def save(tmp_path):
    def write(content, name="loans.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def audit(path, **fields):
    usual = {"label": "label", "score": "risk_score", "threshold": 0.5, "by": ["city"]}
    return fairsql.audit(path, **usual | fields)


def groups(result):
    return result.groups[result.groups["attribute"] != "(all)"]


def counts(result):
    return {
        row.group_name: (row.n, row.tp, row.fp, row.tn, row.fn, round(row.mean_score, 9))
        for row in groups(result).itertuples()
    }


def test_fractions_after_many_whole_scores_are_not_rounded(save):
    found = counts(audit(save(ZEROS + "Chur,1,0.6\nSion,1,0.4\n")))
    assert (found["Chur"], found["Sion"]) == ((1, 1, 0, 0, 0, 0.6), (1, 0, 0, 0, 1, 0.4))


def test_groups_that_look_like_booleans_or_numbers_keep_their_spelling(save):
    path = save("sex,owner,postcode,label,risk_score\nF,yes,01234,1,0.9\nF,no,01234,0,0.1\n")
    names = groups(audit(path, by=["sex", "owner", "postcode"]))["group_name"]
    assert sorted(names) == ["01234", "F", "no", "yes"]


def test_words_for_missing_are_missing_labels_and_scores_but_real_groups(save):
    words = ["NA", "N/A", "null", "NaN", "#N/A"]
    result = audit(save(ZEROS + "".join(f"NA,{word},0.9\nNA,1,{word}\n" for word in words)))
    row = groups(result).set_index("group_name").loc["NA"]
    assert row[["n", "n_missing_label", "n_missing_score"]].tolist() == [10, 5, 5]
    assert row[["tp", "fp", "tn", "fn"]].tolist() == [0, 0, 0, 0]
    assert any("5" in note and "label" in note for note in result.notes)
    assert any("5" in note and "score" in note for note in result.notes)


@pytest.mark.parametrize(
    ("line", "message"), [("Bern,1", r"line 30,002.*Bern,1"), ("Bern,1,0.7x", r"0\.7x")]
)
def test_bad_row_in_the_middle_is_shown_rather_than_dropped(save, line, message):
    with pytest.raises(DataError, match=message):
        audit(save(f"{ZEROS}{line}\nBern,0,0\n"))


def test_first_of_two_columns_with_one_name_is_used_with_a_note(save):
    result = audit(save(CLEAN.replace("\n", ",0\n").replace("score,0", "score,label")))
    assert counts(result) == EXPECTED
    assert any('2 columns named "label"' in note for note in result.notes)


EUROPEAN = CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
TABS = CLEAN.replace(",", "\t")
SAVED_FORMS = {
    "clean.csv": CLEAN,
    "semicolons-commas-crlf-cp1252.csv": EUROPEAN.encode("cp1252"),
    "bom-and-separator-line.csv": f"sep=;\r\n{EUROPEAN}".encode("utf-8-sig"),
    "utf-16-le.tsv": codecs.BOM_UTF16_LE + TABS.encode("utf-16-le"),
    "utf-16-be.tsv": codecs.BOM_UTF16_BE + TABS.encode("utf-16-be"),
    "title-and-blank-rows.csv": "Loans, 2025\n\n" + CLEAN.replace("0.2\n", "0.2\n\n,,\n"),
    "spaces-and-percent.csv": re.sub(
        r"0\.(\d)(\d?)", lambda x: f"{x[1]}{x[2] or 0}%", CLEAN.replace(",", " , ")
    ),
    "headers-in-words.csv": CLEAN.replace("city,label,risk_score", "City,LABEL,Risk Score"),
    "accents-two-ways.csv": CLEAN.replace("ü", "u\N{COMBINING DIAERESIS}", 1),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": "".join(
        f'{{"city": "{city}", "label": {label}, "risk_score": {score}}}\n'
        for city, label, score in ROWS[1:]
    ),
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_audit_is_the_same_however_the_file_was_saved(save, name):
    assert counts(audit(save(SAVED_FORMS[name], name))) == EXPECTED


def test_audit_of_a_workbook_is_the_same(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append([*ROWS[0], "day"])
    for city, label, score in ROWS[1:]:
        book.active.append([city, int(label), float(score), date(2025, 3, 4)])
    book.save(tmp_path / "loans.xlsx")
    assert counts(audit(tmp_path / "loans.xlsx", time="day", period="month")) == EXPECTED


def test_row_of_totals_is_not_audited_as_a_person(save):
    with pytest.raises(DataError, match='ends in a "Total" row'):
        audit(save(CLEAN + "Total,,2.45\n"))


def dated(*days):
    return "city,label,risk_score,day\n" + "".join(f"Bern,1,0.9,{day}\n" for day in days)


@pytest.mark.parametrize(
    ("days", "time_format"),
    [
        (("2025-03-04", "2025-03-25", "2025-04-03"), None),
        (("4 Mar 2025", "25 Mar 2025", "3 Apr 2025"), None),
        (("04/03/2025", "25/03/2025", "03/04/2025"), None),
        (("3/4/2025", "3/25/2025", "4/3/2025"), None),
        (("04/03/2025", "05/03/2025", "03/04/2025"), "%d/%m/%Y"),
    ],
)
def test_dates_fall_in_the_same_periods_in_every_form(save, days, time_format):
    rows = groups(audit(save(dated(*days)), time="day", period="month", time_format=time_format))
    found = [(str(row.period)[:10], row.n) for row in rows.itertuples()]
    assert found == [("2025-03-01", 2), ("2025-04-01", 1)]


def test_dates_that_read_either_way_ask_for_a_format(save):
    with pytest.raises(DataError, match=r"time.format '%d/%m/%Y'"):
        audit(save(dated("04/03/2025", "03/04/2025")), time="day", period="month")


def test_parts_of_a_glob_are_matched_by_column_name(save, tmp_path):
    save("city,label,risk_score\n", "1.csv")
    save("city,label,risk_score\nZürich,1,0.85\nZürich,0,0.6\nZürich,1,0.2\n", "2.csv")
    save("risk_score,city,label\n0.1,Bern,0\n0.7,Bern,1\n", "3.csv")
    assert counts(audit(tmp_path / "*.csv")) == EXPECTED


def test_saved_sql_over_a_glob_reads_later_files(save, tmp_path):
    save(CLEAN, "1.csv")
    sql = audit(tmp_path / "*.csv").sql
    save("city,label,risk_score\nChur,1,0.9\n", "2.csv")
    with duckdb.connect() as connection:
        assert any("Chur" in row for row in connection.execute(sql).fetchall())


SPEC = """\
label: defaulted
score: risk
threshold: 0.5
by:
  - city
reference:
  city: "Zürich"
"""
TYPED_FORMS = {
    "clean": SPEC,
    "bom-and-crlf": SPEC.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": SPEC.encode("utf-16"),
    "utf-16-unmarked": SPEC.encode("utf-16-be"),
    "decomposed-accents": unicodedata.normalize("NFD", SPEC),
    "tabs": SPEC.replace("  ", "\t").replace(": ", ":\t"),
    "no-break-spaces": SPEC.replace(" ", "\xa0"),
    "trailing-spaces": SPEC.replace("\n", " \t\n"),
    "curly-quotes": SPEC.replace('"Zürich"', "\u201cZürich\u201d"),
    "capitals": SPEC.replace("label", "Label").replace("by", "BY"),
    "quoted-number": SPEC.replace("0.5", '"0.5"'),
    "one-name-for-a-list": SPEC.replace("\n  - city", " city"),
    "comments-and-blank-field": f"---\n# Loans\n{SPEC}\nweight:  # none yet\n",
}


@pytest.mark.parametrize("form", TYPED_FORMS)
def test_spec_is_the_same_however_it_was_typed(save, form):
    fields = {"label": "defaulted", "score": "risk", "threshold": 0.5, "by": ["city"]}
    expected = fairsql.Spec(name="spec", reference={"city": "Zürich"}, **fields)
    assert fairsql.Spec.load(save(TYPED_FORMS[form], "spec.yml")).model_dump() == (
        expected.model_dump()
    )


@pytest.mark.parametrize("group", ["No", "010", "1.10", "12:30", "2025-03-04"])
def test_group_in_a_spec_keeps_its_spelling(save, group):
    spec = fairsql.Spec.load(save(SPEC.replace('"Zürich"', group), "spec.yml"))
    assert spec.reference == {"city": group}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SPEC + "label: paid\n", 'line 8: "label" is given twice'),
        (SPEC + "Label: paid\n", "twice, in two spellings"),
        (SPEC.replace("score", "  score"), "line 2.*indentation"),
        (SPEC.replace("threshold", "treshold"), 'Did you mean "threshold"'),
        (SPEC.replace("risk", "{{ column }}"), "line 2.*quotes"),
        ("", "must hold fields"),
    ],
)
def test_mistake_in_a_spec_is_named(save, text, message):
    with pytest.raises(SpecError, match=message):
        fairsql.Spec.load(save(text, "spec.yml"))


def test_an_id_in_a_large_file_is_refused_from_its_first_rows(tmp_path):
    path = tmp_path / "large.csv"
    # The scan would fail on the last line, so only the sample can have given this error.
    path.write_text("g,y,p\n" + "".join(f"{i:020},1,1\n" for i in range(800_000)) + "a,1,1,1,1\n")
    with pytest.raises(fairsql.FairsqlError, match="is it an id"):
        fairsql.audit(path, label="y", prediction="p", by="g")


def test_a_percentage_that_is_score_and_group_is_named_as_a_number(tmp_path):
    (path := tmp_path / "a.csv").write_text("s\n50%\n50.0%\n25 %\n")
    groups = fairsql.audit(path, score="s", by="s").groups
    assert groups[["group_name", "n"]].to_numpy().tolist() == [
        ["(all)", 3],
        ["0.25", 1],
        ["0.5", 2],
    ]


def test_comparing_a_column_that_has_text_in_it_names_the_remedy(tmp_path):
    (path := tmp_path / "a.csv").write_text("g,s\na,0.5\nb,pending\n")
    with pytest.raises(fairsql.FairsqlError, match="TRY_CAST"):
        fairsql.audit(path, score="s", by="g", where="s > 0.2")
    assert (
        fairsql.audit(path, score="s", by="g", where="TRY_CAST(s AS DOUBLE) > 0.2").groups.n[0] == 1
    )
