"""The SQL is read by people: it is short, holds nothing idle, and a change shows up in review."""

import re

import pytest
import sqlglot
from sqlglot import exp
from sqlglot.tokens import TokenType

import fairsql
from fairsql import dialects
from fairsql.metrics import METRICS
from tools import snapshots
from tools.snapshots import DECISIONS, RATES, SCORES

COMPAS = {"table": "compas", "label": "two_year_recid", "score": "decile_score", "threshold": 5}
COMPAS |= {"score_range": [1, 10], "by": ["race", "sex", ["race", "sex"]]}
ELEVEN_RATES = [name for name, metric in METRICS.items() if metric.is_proportion]
each_statement = pytest.mark.parametrize("name", snapshots.STATEMENTS)


def parsed(name):
    dialect = dialects.named(snapshots.STATEMENTS[name].get("dialect", "postgres"))
    return sqlglot.parse_one(snapshots.statement(name), read=dialect.sqlglot)


@pytest.mark.parametrize("name", snapshots.SNAPSHOTS)
def test_the_statement_is_the_one_that_was_reviewed(name):
    saved = (snapshots.FOLDER / f"{name}.sql").read_text()
    assert snapshots.statement(name) == saved, "run python -m tools.snapshots, and read the diff"


@pytest.mark.parametrize(
    ("fields", "most"),
    [
        (RATES | {"plain": True}, 25),
        (RATES | {"result": "groups"}, 90),
        (DECISIONS | {"select": ELEVEN_RATES}, 200),
        (SCORES, 660),
        (COMPAS, 740),
    ],
)
def test_a_statement_is_short_at_ordinary_line_lengths(fields, most):
    lines = fairsql.to_sql(dialect="postgres", **fields).splitlines()
    assert len(lines) <= most
    # A call is never broken, and the list of score edges is one call.
    assert [line for line in lines if len(line) > 105 and "WIDTH_BUCKET" not in line] == []


@each_statement
def test_every_very_small_or_very_large_constant_is_explained(name):
    sql = snapshots.statement(name)
    comments = " ".join(re.findall(r"/\* (.*?) \*/", sql))
    code = re.sub(r"/\*.*?\*/|'[^']*'", "", sql)
    constants = set(re.findall(r"\b1e-?[1-9]\d*|(?<![.\d])\d{6,}", code))
    assert constants - set(re.findall(r"\d[\d.e-]*\d", comments)) == set()


@each_statement
def test_no_line_ends_inside_a_call(name):
    sql, calls = snapshots.statement(name), []
    for token in sqlglot.tokenize(sql):
        if token.token_type is TokenType.L_PAREN:
            calls.append(token.line if re.fullmatch(r"\w", sql[token.start - 1]) else None)
        elif token.token_type is TokenType.R_PAREN:
            assert calls.pop() in (None, token.line), sql.splitlines()[token.line - 1]


@each_statement
@pytest.mark.slow
def test_each_step_is_read_once_and_every_column_that_it_names_is_used(name):
    statement = parsed(name)
    steps = {step.alias: step.this for step in statement.ctes}

    def read_after(step):
        """What its reader reads, and what later steps do if the reader passes it on with a *."""
        [reference] = [t for t in statement.find_all(exp.Table) if t.name == step]
        reader = reference.parent_select
        own = reader.copy()
        own.set("with_", None)
        names = {column.name for column in own.find_all(exp.Column)}
        is_passed_on = any(output.is_star and output.table == step for output in own.selects)
        return names | (read_after(reader.parent.alias) if is_passed_on else set())

    for step, query in steps.items():
        values = query.find(exp.Values)
        offered = values.alias_column_names if values else query.named_selects
        if struct := query.find(exp.Struct):
            offered = [field.name for field in struct.expressions]
        assert set(offered) - {"*"} <= read_after(step), step


@each_statement
def test_no_step_has_a_column_that_is_always_null(name):
    outputs = [output for step in parsed(name).ctes for output in step.this.selects]
    constant = [output for output in outputs if not output.find(exp.Column, exp.Star)]
    assert [output.sql() for output in constant if output.find(exp.Null)] == []
