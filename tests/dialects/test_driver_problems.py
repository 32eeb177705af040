"""A driver that is absent, broken or unable to cancel. No server is contacted."""

import sqlite3
import sys
import threading

import pytest
import sqlalchemy

import fairsql
from fairsql import dialects
from fairsql.errors import DatabaseError, SpecError
from tests.support import BASIC, GYP, command, confusion
from tests.support.engines.base import require_module

FLAGS = ["--table", "t", "--prediction", "p", "--by", "g"]


@pytest.mark.parametrize(
    ("scheme", "module", "remedy"),
    [
        ("mssql", "pyodbc", "Run pip install 'pyodbc'"),
        (
            "mssql+pymssql",
            "pymssql",
            "start the URL with mssql+pyodbc:// and run pip install 'pyodbc'",
        ),
        ("oracle", "oracledb", "Run pip install 'oracledb'"),
    ],
)
def test_a_missing_driver_is_named_with_its_module(monkeypatch, scheme, module, remedy):
    monkeypatch.setitem(sys.modules, module, None)
    ran = command("audit", f"{scheme}://127.0.0.1/ml", *FLAGS)
    assert (ran.code, f"import of {module} halted" in ran.err, remedy in ran.err) == (2, True, True)


def test_a_driver_that_lacks_a_system_library_says_which(monkeypatch, tmp_path):
    # What pyodbc 5.5 raises on a Debian without unixODBC.
    said = "libodbc.so.2: cannot open shared object file: No such file or directory"
    (tmp_path / "pyodbc.py").write_text(f"raise ImportError({said!r})")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pyodbc", raising=False)
    ran = command("audit", "mssql+pyodbc://127.0.0.1/ml", *FLAGS)
    assert (ran.code, said in ran.err, "install unixodbc" in ran.err) == (2, True, True)
    assert "pip install" not in ran.err


def test_snowflake_s_package_under_too_new_a_sqlalchemy_is_answered_with_the_extra(monkeypatch):
    def load():
        # What snowflake-sqlalchemy 1.11 raises under SQLAlchemy 2.1.
        raise AttributeError(
            "module 'sqlalchemy.orm.context' has no attribute 'ORMSelectCompileState'"
        )

    monkeypatch.setitem(sqlalchemy.dialects.registry.impls, "snowflake", load)
    ran = command("audit", "snowflake://127.0.0.1:1/ml", *FLAGS)
    assert (ran.code, "pip install 'fairsql[snowflake]'" in ran.err) == (2, True)


@pytest.mark.usefixtures("drivers")
def test_redshift_s_package_without_a_driver_is_answered_with_the_extra(monkeypatch):
    require_module("sqlalchemy_redshift")
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    ran = command("audit", "redshift://127.0.0.1/ml", *FLAGS)
    assert (ran.code, "psycopg2 halted" in ran.err) == (2, True)
    assert "pip install 'fairsql[redshift]'" in ran.err


@pytest.mark.usefixtures("drivers")
def test_the_databricks_extra_loads_and_its_cursor_can_cancel():
    url = "databricks://token:dummy@127.0.0.1?http_path=/sql/1&catalog=main&schema=ml"
    assert callable(require_module("databricks.sql.client").Cursor.cancel)
    assert sqlalchemy.create_engine(url).dialect.catalog == "main"


@pytest.mark.parametrize(
    ("dialect", "code", "scale", "kind"),
    [
        ("snowflake", 0, 0, "integer"),
        ("snowflake", 0, 4, "fraction"),
        ("oracle", "<DbType DB_TYPE_NUMBER>", -127, "fraction"),
        ("oracle", "<DbType DB_TYPE_NUMBER>", 0, "integer"),
        ("sqlserver", int, 0, "integer"),
    ],
)
def test_a_driver_s_code_for_a_number_is_known(dialect, code, scale, kind):
    assert dialects.named(dialect).session.kind_of(code, scale) == kind


class Uninterruptible(sqlite3.Connection):
    @property
    def interrupt(self):
        raise AttributeError


def unknown_engine(sqlite, factory):
    sqlalchemy.dialects.registry.register("plain", "sqlalchemy.dialects.sqlite.pysqlite", "dialect")
    return sqlalchemy.create_engine(
        f"plain:///{sqlite.source}",
        connect_args={"factory": factory},
        poolclass=sqlalchemy.NullPool,
    )


def test_a_timeout_is_refused_where_the_driver_can_t_cancel(sqlite):
    engine = unknown_engine(sqlite, Uninterruptible)
    spec = BASIC | {"table": sqlite.load(GYP, confusion("a", tp=2)), "dialect": "sqlite"}
    assert fairsql.audit(engine, **spec).groups["n"][0] == 2
    with pytest.raises(SpecError, match=r"plain can't cancel a statement\. Leave --timeout out"):
        fairsql.audit(engine, timeout=60, **spec)


def test_a_cancel_that_fails_is_reported_and_the_late_result_is_not_given(sqlite):
    was_asked = threading.Event()

    class Refusing(sqlite3.Connection):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.create_function("until_asked", 1, lambda _: was_asked.wait(60))

        def interrupt(self):
            was_asked.set()
            raise sqlite3.OperationalError("not allowed to cancel")

    spec = BASIC | {"table": sqlite.load(GYP, confusion("a", tp=2)), "where": "until_asked(y)"}
    with pytest.raises(DatabaseError, match=r"could not be cancelled.*not allowed to cancel"):
        fairsql.audit(unknown_engine(sqlite, Refusing), dialect="sqlite", timeout=0.2, **spec)
