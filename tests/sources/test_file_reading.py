"""Files as people save them, read by a real DuckDB."""

from __future__ import annotations

import bz2
import codecs
import gzip
import sys
from collections.abc import Callable, Iterator
from datetime import date, datetime
from pathlib import Path
from typing import Any

import duckdb
import pytest
from sqlglot import exp

import fairsql
from fairsql.errors import DataError, SpecError
from fairsql.sources.files import explain_read_error, read_files, reading
from fairsql.sources.files.storage import FileStorage
from fairsql.sources.request import ReadRequest, SourceTable
from fairsql.sources.times import explain_time_error, parse_times

pytestmark = pytest.mark.slow

Rows = list[tuple[Any, ...]]

CLEAN = "city,label,score\nZürich,1,0.85\nNA,0,0.5\n"
CLEAN_ROWS = [("Zürich", "1", 0.85), ("NA", "0", 0.5)]
AUDIT = ReadRequest(("city", "label", "score"), numbers=("score",), outcomes=("label",))
AUDITED = "city, label, TRY_CAST(score AS DOUBLE)"
# Longer than any sample that is taken of a file.
FILLER = "somewhere or other,0,0\n" * 60_000


class Folder:
    """A folder to write files in and read them back from."""

    def __init__(self, root: Path, connection: duckdb.DuckDBPyConnection) -> None:
        self.root = root
        self.connection = connection

    def write(self, name: str, content: str | bytes) -> str:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def parquet(self, name: str, query: str) -> str:
        self.connection.sql(query).write_parquet(str(self.root / self.write(name, "")))
        return name

    def workbook(self, **sheets: list[list[object]]) -> str:
        book = pytest.importorskip("openpyxl").Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(self.root / "book.xlsx")
        return "book.xlsx"

    def table(self, name: str, needs: ReadRequest = AUDIT) -> SourceTable:
        try:
            pattern, scratch = str(self.root / name), self.root / ".scratch"
            with reading(pattern):
                return read_files(self.connection, FileStorage(), pattern, needs, scratch)
        except duckdb.Error as error:
            raise explain_read_error(error, name) or error from error

    def rows(self, name: str, needs: ReadRequest = AUDIT, columns: str = AUDITED) -> Rows:
        select = self.table(name, needs).select.sql("duckdb")
        try:
            return self.connection.execute(f"SELECT {columns} FROM ({select})").fetchall()
        except duckdb.Error as error:
            raise explain_read_error(error, name) or error from error

    def column(self, content: str, needs: ReadRequest, columns: str = "x") -> list[Any]:
        return [value for (value,) in self.rows(self.write("a.csv", content), needs, columns)]


@pytest.fixture
def connection() -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as opened:
        opened.execute("SET TimeZone = 'Asia/Tokyo'")
        yield opened


@pytest.fixture
def folder(tmp_path: Path, connection: duckdb.DuckDBPyConnection) -> Folder:
    return Folder(tmp_path, connection)


JSON_LINES = '{"city":"Zürich","label":1,"score":0.85}\n\n{"score":0.5,"label":0,"city":" NA"}\n'
SAVED_FORMS: dict[str, str | bytes] = {
    "clean.csv": CLEAN,
    "decimal-comma.csv": "city;label;score\nZürich;1;0,85\nNA;0;0,5\n",
    "quoted-decimal-comma.csv": 'city,label,score\nZürich,1,"0,85"\nNA,0,"0,5"\n',
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "mixed-ends.csv": CLEAN.replace("\n", "\r\n", 1),
    "cp1252.csv": CLEAN.encode("cp1252"),
    "utf-16-le.csv": codecs.BOM_UTF16_LE + CLEAN.encode("utf-16-le"),
    "utf-16-be.csv": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "utf-16-unmarked.csv": CLEAN.encode("utf-16-be"),
    "sep.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "title.csv": '"Loans,\nby city"\nscore,from the new model\n\n' + CLEAN,
    "title-after-bom.csv": ("\nLoans\n\n" + CLEAN).encode("utf-8-sig"),
    "blank-rows.csv": "city,label,score\n\nZürich,1,0.85\n,,\n , ,\n  \nNA,0,0.5\n,\n\n",
    "spaces.csv": 'city , label, "score"\n Zürich\xa0, 1 , 0.85\nNA , "0",0.5 \n',
    "header-case.csv": CLEAN.replace("city,label", "City,LABEL"),
    "header-ends-in-comma.csv": CLEAN.replace("score", "score,"),
    "rows-end-in-comma.csv": CLEAN.replace("\n", ",\n"),
    "percent.csv": "city,label,score\nZürich,1,85%\nNA,0,50 %\n",
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed-in-secret.csv": gzip.compress(CLEAN.encode()),
    "packed.csv.bz2": bz2.compress(CLEAN.encode()),
    "it's [1]*.csv": CLEAN,
    "city=Bern/a.csv": CLEAN,
    "lines.jsonl": JSON_LINES,
    "bom.jsonl": JSON_LINES.encode("utf-8-sig"),
    "lines.jsonl.gz": gzip.compress(JSON_LINES.encode()),
    "array.json": "[" + JSON_LINES.replace("\n\n", ",") + "]",
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_a_file_reads_the_same_however_it_was_saved(folder: Folder, name: str) -> None:
    assert folder.rows(folder.write(name, SAVED_FORMS[name])) == CLEAN_ROWS


def test_clean_csv_is_read_in_place_by_one_call(folder: Folder) -> None:
    table = folder.table(folder.write("a.csv", CLEAN))
    assert (table.standalone, table.notes) == (True, ())
    assert table.select.sql("duckdb").lower().count("read_csv") == 1


def test_guessed_encoding_is_noted_and_can_be_overruled(folder: Folder) -> None:
    name = folder.write("a.csv", "city\nŁódź\n".encode("cp1250"))
    table = folder.table(name)
    assert not table.standalone
    assert "--encoding" in table.notes[0]
    assert folder.rows(name, ReadRequest(("city",), encoding="cp1250"), "city") == [("Łódź",)]


def test_cells_keep_their_spelling(folder: Folder) -> None:
    name = folder.write("a.csv", 'sex,owner,zip,note,empty\nF,yes,01234,"a, ""b""", \n')
    assert folder.rows(name, ReadRequest(("sex",)), "*") == [("F", "yes", "01234", 'a, "b"', None)]


def test_column_names_stay_data(folder: Folder) -> None:
    name = folder.write("a.csv", 'O\'Brien,"a""b",Age >= 62,a\\1,\n1,2,3,4,5\n')
    needs = ReadRequest(("O'Brien",), numbers=('a"b',), in_sql=("a\\1",))
    names = ["O'Brien", 'a"b', "Age >= 62", "a\\1", "column5"]
    assert folder.table(name, needs).select.named_selects == names
    assert folder.rows(name, needs, "*") == [("1", "2", "3", 4, "5")]


def test_misspelt_columns_still_find_the_header(folder: Folder) -> None:
    name = folder.write("a.csv", "Loans, 2025\n\n" + CLEAN.replace(",", ";"))
    assert folder.table(name, ReadRequest(("ctiy",))).select.named_selects == [
        "city",
        "label",
        "score",
    ]


def test_values_late_in_a_column_are_not_rounded_or_lost(folder: Folder) -> None:
    name = folder.write("a.csv", f"city,label,score\n{FILLER}a,NA,0.6\na,1,4 000\na,1,0.7x\n")
    assert folder.rows(name, columns="label, score")[-3:] == [
        ("NA", "0.6"),
        ("1", "4000"),
        ("1", "0.7x"),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"a,1", r"line 60,002, has only 2 of the header's 3 cells: 'a,1'"),
        (b"a,1,0,5", r"line 60,002, has more than the header's 3 cells"),
        (b'"a"b,1,0', r"line 60,002, has a quote"),
        (b"Z\xfcrich,1,0", r"line 60,002, holds bytes .* --encoding cp1252"),
    ],
)
def test_bad_line_is_an_error_with_its_number(folder: Folder, line: bytes, message: str) -> None:
    content = f"city,label,score\n{FILLER}".encode() + line + f"\n{FILLER}".encode()
    with pytest.raises(DataError, match=r"a\.csv, " + message):
        folder.rows(folder.write("a.csv", content), columns="label")


def test_error_in_a_converted_file_names_the_original(folder: Folder) -> None:
    name = folder.write("a.csv", f"Title\n\n{CLEAN}\nshort\n".encode("utf-16"))
    with pytest.raises(DataError, match=r"/a\.csv, line 7,") as caught:
        folder.rows(name)
    assert "scratch" not in str(caught.value)


def test_repeated_header_uses_the_first_with_a_note_if_needed(folder: Folder) -> None:
    name = folder.write("a.csv", "x,y,x\n1,2,3\n")
    assert folder.rows(name, ReadRequest(("x",)), "x") == [("1",)]
    assert "the first is used" in folder.table(name, ReadRequest(("x",))).notes[0]
    assert folder.table(name, ReadRequest(("y",))).notes == ()


def test_headers_that_differ_in_case_go_by_the_spelling_asked_for(folder: Folder) -> None:
    assert folder.column("X,x\n1,2\n", ReadRequest(("x",))) == ["2"]


@pytest.mark.parametrize(
    ("content", "decimal", "expected"),
    [
        ('x,y\n"1,234.5",a\n"12,34,567",a\n\u22122,a', None, [1234.5, 1234567, -2]),
        ("x,y\n7.3%,a\n0,a", None, [0.073, 0]),
        ("x;y\n12,5 %;a\n1.200 %;a", None, [0.125, 12]),
        ('x,y\n"1,234",a', None, [1234]),
        ("x;y\n1.234,5;a\n1.234;a\n1\u202f000;a", None, [1234.5, 1234, 1000]),
        ("x;y\n0,125;a\n1,234;a", None, [0.125, 1.234]),
        ("x;y\n0.125;a\n1.234;a", None, [0.125, 1.234]),
        ("x;y\n1.234;0,5", None, [1234]),
        ("x\ty\n1.234\ta", None, [1.234]),
        ("x;y\n1,234;a", ",", [1.234]),
        ("x;y\n1,234;a", ".", [1234]),
        ("x;y\n1,2,3;a\n%;a\n1 2;a", None, [None, None, None]),
    ],
)
def test_numbers_are_respelt_for_a_cast(
    folder: Folder, content: str, decimal: str | None, expected: list[float | None]
) -> None:
    needs = ReadRequest(("x", "y"), numbers=("x", "y"), decimal=decimal)
    assert folder.column(content, needs, "TRY_CAST(x AS DOUBLE)") == expected


@pytest.mark.parametrize("values", ["1,234", "1.234", "0,5;a\n0.5;a\n1.234"])
def test_ambiguous_number_asks_for_the_decimal_mark(folder: Folder, values: str) -> None:
    with pytest.raises(DataError, match=r'"x" holds 1.234.*--decimal'):
        folder.column(f"x;y\n{values};a\n", ReadRequest(("x",), numbers=("x",)))


def test_decimal_comma_late_in_the_file_settles_earlier_values(folder: Folder) -> None:
    content = "x;y\n" + "1.000;a\n" * 30_000 + "0,5;a\n"
    total = "SUM(CAST(x AS DOUBLE))"
    assert folder.column(content, ReadRequest(("x",), numbers=("x",)), total) == [30_000_000.5]


def test_outcomes_lose_a_decimal_comma_but_keep_other_text(folder: Folder) -> None:
    content = "x;y\n1,0;a\n\u22121;a\n50%;a\nno, late;a\n"
    expected = ["1.0", "-1", "50%", "no, late"]
    assert folder.column(content, ReadRequest(("x",), outcomes=("x",))) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["9", "NA", "-30"], [9, None, -30]),
        (["9", "NaN", "0,5"], [9.0, None, 0.5]),
        (["01234", "9"], ["01234", "9"]),
        (["12345678901234567890", "9"], ["12345678901234567890", "9"]),
        (["NA", "EU"], ["NA", "EU"]),
        (["250.1", "250.10"], ["250.1", "250.10"]),
        (["2025-03-04", "null"], [date(2025, 3, 4), None]),
        (["2025-03-04T01:00:00+02:00"], [datetime(2025, 3, 3, 23)]),
        (["25/03/2025", "01/04/2025"], [datetime(2025, 3, 25), datetime(2025, 4, 1)]),
        (["2025-02-30"], ["2025-02-30"]),
    ],
)
def test_column_in_sql_gets_a_type_that_loses_nothing(
    folder: Folder, cells: list[str], expected: list[object]
) -> None:
    content = "x;y\n" + "".join(f"{cell};a\n" for cell in cells)
    found = folder.column(content, ReadRequest(("x",), in_sql=("X", "no_such_column")))
    assert list(map(repr, found)) == list(map(repr, expected))


def test_type_comes_from_the_whole_column(folder: Folder) -> None:
    content = f"y,z,x\n{FILLER}a,0,0.6\n"
    assert folder.column(content, ReadRequest(("y",), in_sql=("x",)), "MAX(x)") == [0.6]


def test_ambiguous_dates_in_sql_stay_text_with_a_note(folder: Folder) -> None:
    table = folder.table(folder.write("a.csv", "x\n01/02/2025\n"), ReadRequest((), in_sql=("x",)))
    assert "strptime" in table.notes[0]


def test_glob_parts_are_matched_by_name(folder: Folder) -> None:
    folder.write("1.csv", "city,label,score\n")
    folder.write("2.csv", "Score;city;label;extra\n0,85;Zürich;1;x\n")
    folder.write("3.csv", "label,city,score\n0,NA,0.5\n")
    folder.write("4.csv", "label,score,city\n")
    folder.write("5.csv", "")
    assert folder.rows("*.csv") == CLEAN_ROWS
    assert "5.csv" in folder.table("*.csv").notes[0]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("pattern", ["parts/*", "parts"])
def test_select_over_parts_alike_reads_later_ones(
    folder: Folder, suffix: str, pattern: str
) -> None:
    def add(number: int) -> None:
        path = folder.root / folder.write(f"parts/{number}.{suffix}", "")
        options = "(FORMAT json)" if suffix == "jsonl" else ""
        folder.connection.execute(f"COPY (SELECT {number} AS x) TO '{path}' {options}")

    add(1)
    add(2)
    select = folder.table(pattern, ReadRequest(("x",))).select.sql("duckdb")
    add(3)
    assert len(folder.connection.execute(select).fetchall()) == 3


def test_glob_never_takes_in_a_hidden_file(folder: Folder) -> None:
    folder.write("1.csv", CLEAN)
    folder.write(".1.csv", CLEAN)
    assert folder.rows("*.csv") == CLEAN_ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "ending", ["Total,1,1.35\n", "Grand total,,\n,,\n", f"{FILLER}SUM,1,1.35"], ids=range(3)
)
def test_last_row_of_totals_is_refused(folder: Folder, ending: str, encoding: str) -> None:
    with pytest.raises(DataError, match=r"a\.csv ends in .* Delete that row"):
        folder.table(folder.write("a.csv", (CLEAN + ending).encode(encoding)))


@pytest.mark.parametrize("ending", ["Total,1,0.9\n", "Total,0,0.1\nTotal,,9\n"])
def test_group_called_total_is_data(folder: Folder, ending: str) -> None:
    assert folder.rows(folder.write("a.csv", CLEAN + ending))[-1][0] == "Total"


def test_column_spelt_exactly_wins_over_one_spelt_in_words(folder: Folder) -> None:
    needs = ReadRequest(("a_b",), numbers=("a_b",))
    assert folder.column("A b,a_b\n1%,2%\n", needs, """"A b" || a_b""") == ["1%2e-2"]


def test_parts_may_differ_in_line_ends(folder: Folder) -> None:
    folder.write("1.csv", CLEAN)
    folder.write("2.csv", CLEAN.replace("\n", "\r\n"))
    assert folder.rows("*.csv") == CLEAN_ROWS * 2


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_part_without_a_needed_column_is_an_error(folder: Folder, suffix: str) -> None:
    options = "(FORMAT json)" if suffix == "jsonl" else ""
    for name, columns in (("1", "'a' AS city, 1 AS score"), ("2", "'a' AS city, {score: 1} AS s")):
        folder.connection.execute(
            f"COPY (SELECT {columns}) TO '{folder.root}/{name}.{suffix}' {options}"
        )
    with pytest.raises(DataError, match=rf'2\.{suffix} has no column "score"'):
        folder.table(f"*.{suffix}")


def test_json_key_that_first_appears_late_is_a_column(folder: Folder) -> None:
    name = folder.write("a.jsonl", '{"a":""}\n' + '{"a":1}\n' * 30_000 + '{"a":1," b ":true}\n')
    assert folder.rows(name, ReadRequest(("a",)), "COUNT(*), MAX(b)") == [(30_001, "true")]


def test_folder_of_parquet_gives_partitions_and_native_types(folder: Folder) -> None:
    folder.parquet("t/year=2024/a.parquet", "SELECT 1 AS \" label\", 'a' AS city")
    folder.parquet("t/year=2025/a.parquet", "SELECT 'b' AS city, 0 AS \" label\"")
    folder.write("t/_SUCCESS", "")
    assert folder.rows("t", columns="city, label, year") == [("a", 1, 2024), ("b", 0, 2025)]


def test_nan_in_parquet_from_pyarrow_is_seen(folder: Folder) -> None:
    scores = pytest.importorskip("pyarrow").table({"score": [0.1, float("nan"), 0.9]})
    pytest.importorskip("pyarrow.parquet").write_table(scores, folder.root / "a.parquet")
    finite = "COUNT(CASE WHEN score BETWEEN -1e308 AND 1e308 THEN 1 END)"
    assert folder.rows("a.parquet", columns=finite) == [(2,)]


def test_workbook_reads_the_sheet_with_the_columns(folder: Folder) -> None:
    data: list[list[object]] = [["Loans"], [], [None, "city", "label", "score"]]
    data += [[None, "Zürich", 1, 0.85], [], [None, "NA", 0.0, "0.5"]]
    assert folder.rows(folder.workbook(notes=[["about the score"]], data=data)) == CLEAN_ROWS


def test_formula_errors_in_a_workbook_are_noted(folder: Folder) -> None:
    name = folder.workbook(data=[["city", "score"], ["a", "#DIV/0!"], ["b", "#REF!"]])
    assert folder.rows(name, columns="score") == [(None,), (None,)]
    assert "#DIV/0!, #REF!" in folder.table(name).notes[0]


def test_workbook_that_ends_in_totals_is_refused(folder: Folder) -> None:
    name = folder.workbook(data=[["city", "score"], ["a", 0.5], ["b", 0.5], ["Total", 1]])
    with pytest.raises(DataError, match='ends in a "Total" row'):
        folder.table(name)


def test_sheets_alike_need_choosing(folder: Folder) -> None:
    name = folder.workbook(old=[["x"], ["01234"]], new=[["x"], [date(2025, 3, 4)], [True]])
    with pytest.raises(DataError, match=r"old, new.*--sheet"):
        folder.table(name, ReadRequest(("x",)))
    with pytest.raises(DataError, match='Did you mean "new"'):
        folder.table(name, ReadRequest(("x",), sheet="neww"))
    assert folder.rows(name, ReadRequest(("x",), sheet="new"), "x") == [("2025-03-04",), ("TRUE",)]


def test_workbook_without_the_extra_names_it(
    folder: Folder, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(DataError, match=r"pip install 'fairsql\[excel\]'"):
        folder.table(folder.write("a.xlsx", b"PK\x03\x04"))


UNUSABLE: dict[str, tuple[str | bytes, str]] = {
    "empty.csv": ("", "is empty"),
    "blank.csv": ("\n \n", "no header"),
    "binary.csv": (b"SQLite format 3\0" + bytes(range(11, 200)), "is not in CSV"),
    "cut.parquet": (b"PAR1" + b"x" * 40, "cut short"),
    "cut.csv.gz": (gzip.compress(f"city,label,score\n{FILLER}".encode())[:-8], "cut short"),
    "cut.jsonl": ('{"city":"a"}\n{"city":', "near line"),
    "cut.xlsx": (b"PK\x03\x04xxxx", "can't be opened"),
    "mixed.csv": (CLEAN.encode() + b"Z\xfcrich,1,0\n", "line 2.*Save all of the file as UTF-8"),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_unusable_file_is_named_with_the_cause(folder: Folder, name: str) -> None:
    content, cause = UNUSABLE[name]
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        folder.rows(folder.write(name, content))


@pytest.mark.parametrize(
    ("name", "message"),
    [("laons.csv", 'Did you mean "loans.csv"'), ("*.tsv", "No file matches"), ("sub", "holds no")],
)
def test_path_without_data_says_what_to_do(folder: Folder, name: str, message: str) -> None:
    folder.write("loans.csv", CLEAN)
    folder.write("sub/readme.md", "hello")
    with pytest.raises(DataError, match=message):
        folder.table(name)


@pytest.mark.parametrize("option", ["delimiter", "encoding", "decimal"])
def test_senseless_option_is_refused(folder: Folder, option: str) -> None:
    options: dict[str, Any] = {option: "nonsense"}
    with pytest.raises(SpecError, match=f"^{option}: (expected|should be)"):
        fairsql.audit(
            folder.root / folder.write("a.csv", CLEAN), score="score", by="city", **options
        )


def test_other_errors_are_not_blamed_on_the_file(connection: duckdb.DuckDBPyConnection) -> None:
    with pytest.raises(duckdb.Error) as caught:
        connection.execute("SELECT gzip")
    assert explain_read_error(caught.value, "a.csv") is None


ReadTimes = Callable[..., list[datetime | None]]


@pytest.fixture
def read_times(connection: duckdb.DuckDBPyConnection) -> ReadTimes:
    def read(*values: str | None, time_format: str | None = None) -> list[datetime | None]:
        connection.execute("CREATE TABLE t AS SELECT UNNEST(?::TEXT[]) AS value", [values])
        parsed = parse_times(connection, exp.select("*").from_("t"), "value", time_format)
        try:
            rows = connection.execute(exp.select(parsed).from_("t").sql("duckdb")).fetchall()
        except duckdb.Error as error:
            raise explain_time_error(error) or error from error
        return [time for (time,) in rows]

    return read


@pytest.mark.parametrize(
    "values",
    [
        ("2025-03-04", "2025-03-25"),
        ("4 Mar 2025", "25 March 2025"),
        ("04-MAR-25", "Mar 25, 2025"),
        ("04/03/2025", "25/03/2025"),
        ("3/4/2025", "3/25/2025"),
        ("04.03.2025", "25.03.2025"),
        ("2025/03/04", " 2025-03-25 "),
    ],
)
def test_dates_read_alike_in_every_form(read_times: ReadTimes, values: tuple[str, str]) -> None:
    expected = [datetime(2025, 3, 4), datetime(2025, 3, 25), None, None]
    assert read_times(*values, "N/A", None) == expected


@pytest.mark.parametrize(
    "value",
    [
        "2025-03-25 13:30",
        "2025-03-25T13:30:00.000Z",
        "2025-03-25T13:30Z",
        "2025-03-25 13:30:00 UTC",
        "2025-03-25T19:00:00+05:30",
        "2025-03-25T15:30+02",
        "2025-03-25 08:30:00 -0500",
        "2025-03-25 01:30:00 PM",
        "3/25/2025 1:30 PM",
        "25/03/2025 13:30:00.000",
        "25/03/2025 15:30:00 +0200",
    ],
)
def test_times_are_in_utc_whatever_the_session(read_times: ReadTimes, value: str) -> None:
    assert read_times(value) == [datetime(2025, 3, 25, 13, 30)]


def test_time_format_settles_day_and_month(read_times: ReadTimes) -> None:
    found = read_times("03/04/25 02:00 +0200", time_format="%d/%m/%y %H:%M %z")
    assert found == [datetime(2025, 4, 3)]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["03/04/2025 10:00"], "--time-format '%d/%m/%Y %H:%M' or"),
        (["25/03/2025", "03/25/2025"], "day first .* month first"),
        (["25/03/04"], '"25/03/04".*--time-format'),
        (["25/03/2025", "31/02/2025"], '"31/02/2025"'),
        (["2025-02-30"], '"2025-02-30"'),
        (["45720"], '"45720".*Format the column as dates'),
        (["2025-03-04"] * 2_000 + ["soon"], '"soon"'),
    ],
)
def test_doubtful_time_is_an_error(read_times: ReadTimes, values: list[str], message: str) -> None:
    with pytest.raises(DataError, match=message):
        read_times(*values)


def test_senseless_time_format_is_refused(read_times: ReadTimes) -> None:
    with pytest.raises(SpecError, match="%Q"):
        read_times("2025", time_format="%Q")
