"""Files without a header, in an archive or beside a spec, and times that are only a period."""

import zipfile

import duckdb
import pandas as pd
import pytest

import fairsql
from fairsql.errors import DataError
from tests.support import command, write_spec

pytestmark = pytest.mark.slow

ROWS, SPEC = "g,p\na,1\na,0\nb,1\n", {"by": "g", "prediction": "p", "select": "selection_rate"}


def sizes(*source, **spec):
    return list(fairsql.audit(*source, **spec).groups["n"])


@pytest.mark.parametrize(
    "content",
    [
        "F,1,0.4\nM,0,0.3\n",
        "F,0,0.4\n" + "M,0,0.3\nF,1,0.2\n" * 10,
        "Ada,F,yes\nBo,M,no\nCy,F,yes\n",
        "F;2025-03-04;$1,200\nM;2025-03-05;$900\n",
        "1,0,1\n0,0,1\n",
    ],
)
def test_a_first_row_of_data_is_not_taken_for_a_header(tmp_path, content):
    (path := tmp_path / "a.csv").write_text(content)
    for line in (["audit", "--by", "F", "--prediction", "1"], ["init", "-o", tmp_path / "s.yml"]):
        assert "looks like a row of data" in command(*line, path).err


@pytest.mark.parametrize(
    ("content", "by", "prediction"),
    [
        ("sex,2023,2024\nF,1,0\nM,0,1\n", "sex", "2024"),
        ("0,1\nF,1\nM,0\n", "0", "1"),
        (",0,1\n0,F,1\n1,M,0\n", "0", "1"),
        ("female,p\nfemale,1\nmale,0\n", "female", "p"),
        ("female,p\nfemale,yes\nmale,no\n", "female", "p"),
        ("minority,hired\n" + "minority,hired\nwhite,no\nminority,no\n" * 4, "minority", "hired"),
        ("sex,0.5\n" + "F,1\nM,0\n" * 5, "sex", "0.5"),
    ],
)
def test_names_that_are_numbers_or_values_are_still_a_header(tmp_path, content, by, prediction):
    (path := tmp_path / "a.csv").write_text(content)
    positive = "hired" if prediction == "hired" else None
    assert (
        sizes(path, by=by, prediction=prediction, predicted_positive=positive)[0]
        == content.count("\n") - 1
    )


@pytest.mark.parametrize("start", ["file://", "file://localhost"])
def test_a_file_url_is_decoded(tmp_path, start):
    (tmp_path / "my data").mkdir()
    (path := tmp_path / "my data" / "ü#1.csv").write_text(ROWS)
    assert sizes(path.as_uri().replace("file://", start), **SPEC) == [3, 2, 1]


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": ROWS},
        {"out/": "", "out/A.CSV": ROWS.encode("utf-16"), "__MACOSX/out/._A.CSV": "x"},
        {"a.jsonl": '{"g":"a","p":1}\n{"g":"a","p":0}\n{"g":"b","p":1}\n'},
    ],
)
def test_a_zip_of_one_file_is_read(tmp_path, files):
    assert sizes(zipped(tmp_path / "a.zip", files), **SPEC) == [3, 2, 1]


def test_any_other_zip_is_refused(tmp_path):
    for files in ({"a.csv": ROWS, "b.csv": ROWS}, {"a.parquet": "PAR1"}):
        with pytest.raises(DataError, match="Unpack it"):
            sizes(zipped(tmp_path / "a.zip", files), **SPEC)
    path = zipped(tmp_path / "a.zip", {"a.csv": ROWS})
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(DataError, match="cut short"):
        sizes(path, **SPEC)


@pytest.fixture
def specs(tmp_path, monkeypatch):
    """The spec's folder. The working folder has a people.csv of its own above it."""
    folder, elsewhere = tmp_path / "it's [new]" / "specs", tmp_path / "other" / "work"
    for each, groups in ((folder, "aab"), (elsewhere, "ccc")):
        each.mkdir(parents=True)
        pd.DataFrame({"id": [1, 2, 3], "g": [*groups]}).to_csv(each.parent / "people.csv")
    (folder / "scores.csv").write_text("id,p\n1,1\n2,0\n3,1\n")
    monkeypatch.chdir(elsewhere)
    return folder


@pytest.mark.parametrize(
    "people", ["'../people.csv'", '"../people.csv"', "read_csv(['../peo*.csv'], delim = ',')"]
)
def test_paths_in_a_spec_s_query_start_at_the_spec(specs, people):
    query = f"SELECT * FROM predictions JOIN {people} USING (id)"
    spec = fairsql.Spec.load(write_spec(specs, source="scores.csv", query=query, **SPEC))
    assert sizes(spec=spec) == sizes(specs / "scores.csv", spec=spec) == [3, 2, 1]
    assert list(duckdb.sql(fairsql.to_sql(spec=spec, result="groups")).df()["n"]) == [3, 2, 1]
    assert sizes(spec=spec, query=query) == [3, 3]


def test_paths_follow_the_spec_in_a_where_and_in_stored_history(specs):
    duckdb.connect(specs / "w.duckdb").close()
    query = "SELECT * FROM 'scores.csv' JOIN '../people.csv' USING (id)"
    where = "id IN (SELECT id FROM '../people.csv' WHERE g = 'a')"
    path = write_spec(specs, source="w.duckdb", query=query, where=where, **SPEC)
    assert command("materialize", path, "--into", "f").code == 0
    assert sizes(specs / "w.duckdb", stored="f") == [2, 2]


def test_a_value_that_equals_a_path_is_left_as_it_is(specs):
    rows = "(SELECT *, '../people.csv' AS origin FROM predictions)"
    query = f"FROM {rows} JOIN '../people.csv' USING (id) WHERE origin LIKE '../%'"
    spec = fairsql.Spec.load(write_spec(specs, source="scores.csv", query=query, **SPEC))
    assert sizes(spec=spec) == [3, 2, 1]


def test_a_missing_file_in_a_query_is_named(specs):
    query = "SELECT * FROM predictions JOIN 'staff.csv' USING (id)"
    error = command("audit", write_spec(specs, source="scores.csv", query=query, **SPEC)).err
    assert "specs/staff.csv" in error


def periods(values, **spec):
    rows = pd.DataFrame({"g": "a", "p": 1, "t": values})
    groups = fairsql.audit(rows, **SPEC, time="t", period="month", **spec).groups
    return sorted({str(period)[:7] for period in groups["period"]})


@pytest.mark.parametrize(
    "values", [[2023, 2024], ["2023", "2024"], [2023.0, 2024.0], ["2023.0", "2024.0"]]
)
def test_a_year_is_read_as_its_first_day(values):
    assert periods(values) == ["2023-01", "2024-01"]


@pytest.mark.parametrize(
    "values",
    [
        "04/2023 10/2023",
        "2023/4 2023/10",
        "Apr-2023 October-2023",
        "2023Q2 Q4-2023",
        "2023M04 2023M10",
    ],
)
def test_a_month_or_a_quarter_is_read_as_its_first_day(values):
    assert periods(values.split()) == ["2023-04", "2023-10"]


@pytest.mark.parametrize(
    "values", ["Apr-23 Oct-23", "04/23 10/23", "202304 202310", "Apr2023 Oct2023"]
)
def test_an_unclear_month_is_offered_a_format_that_reads_it(values):
    with pytest.raises(DataError) as caught:
        periods(values.split())
    offered = str(caught.value).split("'")[2]
    assert periods(values.split(), time_format=offered) == ["2023-04", "2023-10"]


@pytest.mark.parametrize("values", [["2023", "1030"], ["2023-04-05", "2023"]])
def test_four_digits_among_other_values_are_no_year(values):
    with pytest.raises(DataError, match="Can't read a time"):
        periods(values)
