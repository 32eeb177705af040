"""Numbers with a currency or a percent sign, in every role and from every kind of source."""

import duckdb
import openpyxl
import pandas as pd
import pytest

import fairsql
from fairsql.errors import DataError
from tests.support import followed

pytestmark = pytest.mark.slow

PAY = {"by": "g", "amounts": "pay"}
DOLLARS = ["$41,200.50", "$ 900", "-$100.50", "0", "NA"]


def saved(folder, values, delimiter=",", **more):
    rows = pd.DataFrame({"g": "a", "pay": values, **more})
    rows.to_csv(path := folder / "pay.csv", sep=delimiter, index=False)
    return path


def mean(source, **spec):
    spec = PAY | spec
    return fairsql.audit(source, **spec).groups[spec["amounts"]][0]


def refusal(source, **spec):
    with pytest.raises(DataError) as caught:
        fairsql.audit(source, **spec)
    return str(caught.value)


@pytest.mark.parametrize(
    ("values", "delimiter", "expected"),
    [
        (DOLLARS, ",", 10_500),
        (["$41,200", "$38,800"], ",", 40_000),
        (["45.000,50 €", "44.999,50 €"], ";", 45_000),
        (["45.000 €", "1.045.000 €"], ",", 545_000),
        (["CHF 45'000.00", "CHF 55'000.00"], ";", 50_000),
        (["R$ 1.200,50", "R$-200,50"], "\t", 500),
        (["Rs. 12,34,567", "Rs. 433"], ",", 617_500),
        (["4 500 zł", "5 500 zł"], ";", 5_000),
        ([""] * 10_001 + ["6%", "8 %"], ",", 0.07),
    ],
)
def test_one_sign_is_dropped(tmp_path, values, delimiter, expected):
    assert mean(saved(tmp_path, values, delimiter)) == pytest.approx(expected)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_money_with_a_point_before_three_digits_asks_for_the_decimal_mark(tmp_path, delimiter):
    path = saved(tmp_path, ["45.000 €", "55.000 €"], delimiter)
    assert "--decimal . or --decimal ," in refusal(path, **PAY)
    assert (mean(path, decimal=","), mean(path, decimal=".")) == (50_000, 50)


@pytest.mark.parametrize("kind", ["frame", "category", "parquet", "jsonl", "xlsx", "duckdb"])
def test_every_source_that_duckdb_reads_drops_the_sign(tmp_path, kind):
    rows, path = pd.DataFrame({"g": "a", "pay": DOLLARS}), tmp_path / f"pay.{kind}"
    source, spec = path, {}
    if kind in ("frame", "category"):
        source = rows.astype("category") if kind == "category" else rows
    elif kind == "parquet":
        rows.to_parquet(path)
    elif kind == "jsonl":
        rows.to_json(path, orient="records", lines=True)
    elif kind == "xlsx":
        book = openpyxl.Workbook()
        for row in [["g", "pay"], *rows.to_numpy().tolist()]:
            book.active.append(row)
        book.save(path)
    else:
        with duckdb.connect(path) as connection:
            connection.execute("CREATE TABLE t AS FROM rows")
        spec = {"table": "t"}
    assert mean(source, **spec) == pytest.approx(10_500)


ROLES = {
    "label": ({"task": "regression", "label": "pay", "prediction": "x"}, "mean_label", 1500),
    "prediction": ({"task": "regression", "label": "x", "prediction": "pay"}, "mae", 1499.5),
    "weight": ({"prediction": "x", "weight": "pay", "weight_type": "frequency"}, "n", 3000),
    "score": ({"score": "pay", "threshold": 1500}, "selection_rate", 0.5),
}


@pytest.mark.parametrize("role", ROLES)
def test_every_role_drops_one_sign_and_refuses_a_mix(tmp_path, role):
    spec, column, expected = ROLES[role]
    found = fairsql.audit(saved(tmp_path, ["$1,000", "$2,000"], x=[0, 1]), by="g", **spec)
    assert found.groups[column][0] == pytest.approx(expected)
    for mix in (["$1", "€2"], ["6.5%", "7"]):
        assert "mixes" in refusal(saved(tmp_path, mix, x=[0, 1]), by="g", **spec)


def test_bands_and_your_own_sql_compare_money_as_numbers(tmp_path):
    path = saved(tmp_path, ["$900", "$1,100", "$20,000"], bonus="$100")
    assert mean(path, where="pay > 1000") == 10_550
    total = fairsql.audit(path, by="g", amounts={"total": {"sql": "pay + bonus"}})
    assert total.groups["total"][0] == pytest.approx(22_300 / 3)
    band = {"band": {"column": "pay", "edges": [1000]}}
    banded = fairsql.audit(path, by="band", attributes=band, amounts="bonus")
    assert list(banded.groups["n"]) == [3, 1, 2]


def test_your_own_sql_may_still_take_the_sign_out(tmp_path):
    path, own = saved(tmp_path, ["$900", "$1,100"]), "REPLACE(REPLACE(pay, '$', ''), ',', '')"
    assert mean(path, query=f"SELECT g, {own} AS pay FROM predictions") == 1000
    assert fairsql.audit(path, by="g", amounts={"pay": {"sql": own}}).groups["pay"][0] == 1000


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["6.5%", "7", "6.5%", "7%", "NA"], 0.0675),
        (["6,5 %", "7"], 0.0675),
        (["$10", "20 €", "40 €"], 30),
        (["$10", "CA$20"], 20),
        (["7"] * 10_001 + ["7%"], 0.07),
        (["7"] * 10_001 + ["$7.00"], 7),
    ],
    ids=range(6),
)
def test_a_mix_is_refused_with_a_remedy_that_gives_the_mean(tmp_path, values, expected, as_frame):
    source = pd.DataFrame({"g": "a", "pay": values}) if as_frame else saved(tmp_path, values)
    first = refusal(source, **PAY).splitlines()[0]
    assert mean(source, **followed(PAY, first)) == pytest.approx(expected)


def test_shares_beside_percentages_have_a_remedy_of_their_own(tmp_path):
    path = saved(tmp_path, ["0.065", "7%"])
    offer = refusal(path, **PAY).splitlines()[1]
    assert offer.startswith("If a plain 0.07 in it means 7%")
    assert mean(path, **followed(PAY, offer)) == pytest.approx(0.0675)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT g, MAX(pay) AS pay FROM predictions GROUP BY g", 41_200),
        ("SELECT g, pay FROM predictions ORDER BY pay DESC LIMIT 1", 41_200),
        ("SELECT g, pay FROM predictions ORDER BY 2 DESC LIMIT 1", 41_200),
        ("SELECT g, m AS pay FROM (SELECT g, MAX(pay) AS m FROM predictions GROUP BY g)", 41_200),
        ("SELECT * FROM predictions WHERE pay IN (900, 5)", 900),
    ],
)
def test_money_is_never_sorted_as_text(tmp_path, query, expected):
    path = saved(tmp_path, ["$41,200", "$900"])
    assert mean(path, query=query) == expected
    assert refusal(pd.read_csv(path), **PAY, query=query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT g, pay AS x FROM predictions ORDER BY pay DESC LIMIT 1",
        "SELECT g, pay AS x FROM predictions ORDER BY ALL DESC LIMIT 1",
        "SELECT *, pay AS x FROM predictions ORDER BY 2 DESC LIMIT 1",
        "SELECT g, m AS x FROM (SELECT g, MAX(pay) AS m FROM predictions GROUP BY g)",
    ],
)
def test_text_that_was_sorted_is_refused_under_any_other_name(tmp_path, query):
    for source in (pd.DataFrame({"g": "a", "pay": ["$10", "$9"]}), saved(tmp_path, ["10%", "9%"])):
        assert "would sort" in refusal(source, by="g", amounts="x", query=query)


def test_your_own_sql_does_not_take_one_currency_for_another(tmp_path):
    path = saved(tmp_path, ["$90", "$100"], ask="€100")
    assert mean(path, where="pay <> ask") == 95
    assert "mix" in refusal(path, by="g", amounts={"both": {"sql": "pay + ask"}})


def test_decimal_applies_to_a_frame_s_text_that_a_cast_could_read():
    assert mean(pd.DataFrame({"g": "a", "pay": ["45.000", "55.000"]}), decimal=",") == 50_000


@pytest.mark.parametrize("values", [["45.000 €", "999.50 €"], ["6,125%", "7%"]])
def test_neither_the_file_nor_one_other_value_settles_an_unlikely_reading(tmp_path, values):
    assert "--decimal" in refusal(saved(tmp_path, values), **PAY)


def test_a_mix_can_t_be_compared_in_your_own_sql(tmp_path):
    path = saved(tmp_path, ["6.5%", "7"], x=1)
    assert "mix" in refusal(path, by="g", prediction="x", where="pay > 0.05")


def test_zero_and_a_code_for_missing_need_no_percent_sign(tmp_path):
    assert mean(saved(tmp_path, ["6%", "0", "-999", "-999%"]), missing=-999) == pytest.approx(0.03)


@pytest.mark.parametrize(("first", "later"), [("6%", "7"), ("$6", "7 €"), ("6", "7%")])
def test_saved_sql_gives_no_mean_once_the_file_has_a_mix(tmp_path, first, later):
    statement = fairsql.to_sql(source=str(saved(tmp_path, [first])), **PAY, result="groups")
    assert duckdb.sql(statement).df()["pay"].notna().all()
    saved(tmp_path, [first, later])
    assert duckdb.sql(statement).df()["pay"].isna().all()


@pytest.mark.parametrize("engine", ["postgres", "sqlite", "mariadb"], indirect=True)
@pytest.mark.parametrize(
    ("values", "means"),
    [
        (DOLLARS, [10_500]),
        (["45.000 €", "55.000 €"], [50, 50_000]),
        (["6.5%", "7"], [0.0675, 3.5325]),
    ],
)
def test_a_warehouse_gets_a_query_for_each_way_to_read_the_column(engine, values, means):
    table = engine.load({"g": "text", "pay": "text"}, [("a", value) for value in values])
    spec = PAY | {"table": table}
    offers = refusal(engine.source, **spec).splitlines()
    assert [mean(engine.source, **followed(spec, x)) for x in offers] == pytest.approx(means)
