"""Folding a constant into an expression never changes what the engine makes of it."""

import random

import duckdb
import pytest
from sqlglot import exp

from fairsql.sql.core.expressions import number, sql
from fairsql.sql.core.folding import folded

VALUES = "(VALUES (NULL::DOUBLE), (0), (1), (-2), (3.5))"
NUMBERS = (
    *("n + m", "n - m", "n * m", "n / m", "-n", "ABS(n)", "COALESCE(n, m)", "NULLIF(n, m)"),
    *("CASE WHEN p THEN n END", "CASE WHEN p THEN n WHEN q THEN m ELSE n END"),
    "CASE n WHEN 0 THEN m WHEN 1 THEN 7 END",
)
TESTS = (
    *("n = m", "n <> m", "n < m", "n >= m", "n IS NULL", "n IS NOT NULL", "n IN (0, 1)"),
    *("p AND q", "p OR q", "NOT p", "(p OR q) AND p", "COALESCE(p, q)"),
)


def random_tree(pick, templates, depth):
    if not depth and templates is NUMBERS:
        return sql(pick.choice(["a", "b", "known", "alias", "0", "1"]))
    template = pick.choice(templates if depth else TESTS[:7])
    kinds = {"n": NUMBERS, "m": NUMBERS, "p": TESTS, "q": TESTS}
    used = {column.name for column in sql(template).find_all(exp.Column)}
    parts = {name: random_tree(pick, kinds[name], max(depth - 1, 0)) for name in sorted(used)}
    return sql(template, **parts)


@pytest.mark.parametrize("constant", [exp.Null(), number(0), number(1), number(-2)], ids=str)
@pytest.mark.parametrize("is_test", [False, True])
def test_duckdb_gives_the_same_for_a_folded_expression(constant, is_test):
    pick, known = random.Random(constant.sql()), {"known": constant, "alias": sql("b")}
    trees = [random_tree(pick, TESTS if is_test else NUMBERS, 3) for _ in range(150)]
    simpler = [folded(tree, known, is_test=is_test) for tree in trees]
    rows = f"SELECT *, {constant}::DOUBLE AS known, b AS alias FROM {VALUES} x(a), {VALUES} y(b)"
    shown = "COALESCE({}, FALSE)" if is_test else "CAST({} AS DOUBLE)"

    def results(each):
        columns = ", ".join(shown.format(tree.sql("duckdb")) for tree in each)
        return duckdb.sql(f"SELECT {columns} FROM ({rows}) ORDER BY a, b").fetchall()

    assert results(simpler) == results(trees)
    assert not {column.name for tree in simpler for column in tree.find_all(exp.Column)} & {*known}
    assert sum(len(tree.sql()) for tree in simpler) < sum(len(tree.sql()) for tree in trees)


def test_the_brackets_round_a_user_s_sql_stay():
    own = exp.Paren(this=exp.Var(this="a OR b"))
    tree = sql("(x AND hidden = 0) AND c = 1", x=own)
    assert folded(tree, {"hidden": number(0)}).sql() == "(a OR b) AND c = 1"
