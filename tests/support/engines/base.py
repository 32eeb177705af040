"""What every engine offers to a test."""

import importlib
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import ClassVar

from tests.support.engines.columns import coerce

INSTALLED = Path(__file__).parents[3] / ".engines"


class MissingEngine(Exception):
    """The engine is not installed on this machine."""


def require_module(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise MissingEngine(f"{error}; `make test-engines` installs it") from error


def require_installed(path, make_target):
    if not (INSTALLED / path).exists():
        raise MissingEngine(f".engines/{path} is absent; `make {make_target}` installs it")
    return INSTALLED / path


def unique_name(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def rows_as_dicts(cursor):
    rows = cursor.fetchall()
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in rows]


def plan_nodes(plan):
    """Every object, at any depth, of a query plan in JSON."""
    if isinstance(plan, dict):
        yield plan
        yield from plan_nodes(list(plan.values()))
    elif isinstance(plan, list):
        for child in plan:
            yield from plan_nodes(child)


class Engine:
    name: ClassVar[str]
    types: ClassVar[dict[str, str]]
    quote_mark = '"'
    stores_nan = True
    stores_infinity = True
    # What a test passes to fairsql.audit; None where only compiled SQL can be run.
    source = None

    def __init__(self, folder, cleanup):
        self.folder = folder
        self.cleanup = cleanup

    def as_installed(self):
        """A context without any settings that were changed to make the tests quicker."""
        return nullcontext()

    @classmethod
    @contextmanager
    def running(cls):
        with ExitStack() as cleanup:
            # Not pytest's tmp_path: the account that runs Postgres for root can't reach it.
            folder = cleanup.enter_context(
                tempfile.TemporaryDirectory(prefix=f"fairsql-{cls.name}-")
            )
            engine = cls(Path(folder), cleanup)
            engine.start()
            yield engine

    @property
    def dialect(self):
        return self.name

    def quote(self, name):
        """The identifier by which SQL finds a table or column that `load` created."""
        mark = self.quote_mark
        return mark + name.replace(mark, mark * 2) + mark

    def load(self, columns, rows, name=None):
        """Create a table from {column: type} and rows of Python values, and return its name.

        The types are the keys of `columns.ARROW_TYPES`. Every column is nullable.
        """
        name = name or unique_name("t")
        kinds = list(columns.values())
        rows = [
            tuple(
                coerce(value, kind, nan=self.stores_nan, infinity=self.stores_infinity)
                for value, kind in zip(row, kinds, strict=True)
            )
            for row in rows
        ]
        self.create(name, columns)
        if rows:
            self.insert(name, columns, rows)
        return name

    def create(self, table, columns):
        self.execute(f"CREATE TABLE {self.quote(table)} ({self.definitions(columns)})")

    def definitions(self, columns):
        return ", ".join(f"{self.quote(name)} {self.types[kind]}" for name, kind in columns.items())

    def start(self):
        """Become ready for statements, and register on `self.cleanup` how to stop."""
        raise NotImplementedError

    def insert(self, table, columns, rows):
        raise NotImplementedError

    def run(self, sql):
        """Send the text unchanged, and return its rows as dicts of Python values."""
        raise NotImplementedError

    def execute(self, sql):
        """Send a statement that has no rows, and commit it."""
        raise NotImplementedError(f"{self.name} runs only queries")

    def scans(self, sql, table):
        """How many times the engine's own plan for the statement reads the table."""
        raise NotImplementedError(f"{self.name} is a stand-in, whose plan would prove nothing")
