"""Steps are written backward from what is asked for, and laying them out changes no word."""

import re

import duckdb
import pytest
import sqlglot
from sqlglot import TokenType, exp

import fairsql
from fairsql import dialects
from fairsql.dialects import DUCKDB
from fairsql.plan import question_of
from fairsql.sql import results
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import sql
from fairsql.sql.core.relation import UnknownColumnError
from fairsql.sql.core.rendering import render
from fairsql.sql.tally.source import Source
from tests.support import awkward

NUMBERS = pipeline.constants("numbers", [{"a": 1, "b": 10}, {"a": 2, "b": 20}])


def test_a_step_that_nothing_reads_is_not_written():
    rows = NUMBERS.extend("doubled", "Twice a.", {"c": sql("2 * a")})
    rows = rows.extend("idle", "Never read.", {"d": sql("b + 1")})
    rows = rows.layered([("more", "From c.")], {"e": sql("c + 1"), "f": sql("e * e")})
    statement = pipeline.select(rows, DUCKDB, ["f"], order=["f"])
    assert [step.alias for step in statement.ctes] == ["numbers", "doubled", "more", "more_2"]
    text = render(statement, DUCKDB)
    assert (duckdb.sql(text).fetchall(), "10" in text) == ([(9,), (25,)], False)


def test_steps_that_do_not_wait_for_each_other_become_one():
    rows = NUMBERS.layered([("first", "")], {"c": sql("a + 1"), "d": sql("c * c")})
    rows = rows.layered([("second", "")], {"e": sql("b + 1"), "f": sql("e * e")})
    statement = pipeline.select(rows, DUCKDB, ["d", "f"], order=["d", "f"])
    assert len(statement.ctes) == 3
    assert duckdb.sql(render(statement, DUCKDB)).fetchall() == [(4, 121), (9, 441)]


def test_a_window_waits_for_a_step_that_sorts_the_rows_the_same_way():
    rows = NUMBERS.extend("doubled", "", {"c": sql("2 * b")})
    rows = rows.extend("summed", "", {"d": sql("SUM(c) OVER (PARTITION BY a)")})
    rows = rows.extend("counted", "", {"e": sql("COUNT(*) OVER (PARTITION BY a)")})
    rows = rows.extend("both", "", {"f": sql("d + e")})
    statement = pipeline.select(rows, DUCKDB, ["f"], order=["f"])
    assert [len(list(step.find_all(exp.Window))) for step in statement.ctes] == [0, 0, 2, 0]
    assert duckdb.sql(render(statement, DUCKDB)).fetchall() == [(21,), (41,)]


def test_a_step_sees_a_column_as_it_was_before_a_later_step_replaced_it():
    rows = NUMBERS.extend("before", "", {"c": sql("a + 100")})
    rows = rows.extend("replaced", "", {"a": sql("a * 7")}).extend("after", "", {"d": sql("a + 1")})
    statement = pipeline.select(rows, DUCKDB, ["c", "d"], order=["d"])
    assert duckdb.sql(render(statement, DUCKDB)).fetchall() == [(101, 8), (102, 15)]


def test_another_name_for_a_column_keeps_its_value_when_that_column_is_replaced():
    rows = NUMBERS.inlined(c="a").extend("replaced", "", {"a": sql("a * 7")})
    statement = pipeline.select(rows, DUCKDB, ["a", "c"], order=["a"])
    assert duckdb.sql(render(statement, DUCKDB)).fetchall() == [(7, 1), (14, 2)]


def test_a_constant_outlasts_a_grouping_and_is_never_written():
    rows = NUMBERS.with_constants(effect=1).grouped("sums", "", ["a"], {"c": sql("SUM(b)")})
    text = render(pipeline.select(rows, DUCKDB, {"d": sql("c / effect")}, order=["a"]), DUCKDB)
    assert (duckdb.sql(text).fetchall(), "effect" in text) == ([(10,), (20,)], False)


def test_a_column_that_no_step_has_is_an_error_before_anything_runs():
    rows = NUMBERS.aggregate("sums", "By a.", ["a"], {"c": sql("SUM(b)")})
    later = rows.extend("later", "From b.", {"d": sql("b + c")})
    with pytest.raises(UnknownColumnError, match="later reads b"):
        pipeline.select(later, DUCKDB, ["d"], order=["d"])


def with_sorted_columns(tokens):
    """The tokens' texts, with the columns that each step selects in alphabetical order."""
    words, columns, depth = [], None, 0
    for token in tokens:
        kind = token.token_type
        depth += (kind is TokenType.L_PAREN) - (kind is TokenType.R_PAREN)
        ends = depth == 0 or (depth == 1 and kind in (TokenType.FROM, TokenType.UNION))
        if columns is None:
            words.append(token.text)
            columns = [[]] if depth == 1 and kind is TokenType.SELECT else None
        elif ends:
            words += [*sorted("|".join([*each, ","]) for each in columns), token.text]
            columns = None
        elif depth == 1 and kind is TokenType.COMMA:
            columns.append([])
        else:
            columns[-1].append(token.text)
    return words


@pytest.mark.parametrize("dialect", dialects.ALL, ids=lambda dialect: dialect.name)
@pytest.mark.slow
def test_laying_out_changes_only_white_space_and_the_order_of_a_step_s_columns(dialect):
    spec = awkward.SCENARIOS["sweep"][0]()[0] | {"reference": {"side": "a  b\n c" * 20}}
    question = question_of(fairsql.Spec(**spec))

    def words(*, laid_out):
        select = results.from_source(question, dialect, "findings", Source(exp.table_("t")))
        tokens = sqlglot.tokenize(render(select, dialect, laid_out=laid_out), read=dialect.sqlglot)
        # For SQL Server, sqlglot would also give each bare column its own name as an alias.
        return re.sub(r"\|(\w+)\|AS\|\1(?=\|)", r"|\1", "|".join(with_sorted_columns(tokens)))

    assert words(laid_out=True) == words(laid_out=False)
