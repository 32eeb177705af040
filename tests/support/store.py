"""A table of synthetic days, and its history as `materialize` keeps it."""

import re

from tests.support import command, write_spec
from tests.support.engines.base import unique_name
from tests.support.lending_days import COLUMNS, WEEKLY, counted, held, rows_of_days


class Store:
    def __init__(self, engine, folder, n_days, **spec):
        self.engine, self.folder, self.name = engine, folder, unique_name("f")
        self.table = engine.load(COLUMNS, rows_of_days(0, n_days))
        self.spec = WEEKLY | {"source": engine.source, "table": self.table, "period": "day"}
        # These rows are from long ago, and are not expected to go on.
        self.spec |= {"max_age": "none"} | spec if "checks" in spec else spec

    @property
    def path(self):
        return write_spec(self.folder, **self.spec)

    def run(self, *flags, code=0):
        ran = command("materialize", self.path, "--into", self.name, *flags)
        assert ran.code == code, ran.err
        return ran

    def follow(self, warning):
        """Run with the flags that it offers."""
        return self.run(*re.search("run with (--.*)", warning)[1].split())

    def check(self, *flags):
        return command("check", self.path, "--stored", self.name, *flags)

    def add(self, first, end):
        self.engine.insert(self.table, COLUMNS, rows_of_days(first, end))

    def reload(self, first, end):
        self.delete("1 = 1")
        self.add(first, end)

    def delete(self, condition):
        self.engine.execute(f"DELETE FROM {self.table} WHERE {condition}")

    def update(self, change):
        self.engine.execute(f"UPDATE {self.table} SET {change}")

    def held(self):
        return held(self.engine, self.name)

    def in_source(self):
        return counted(self.engine, self.table, self.spec["period"])

    def select(self, columns, part, condition="1 = 1"):
        return self.engine.run(f"SELECT {columns} FROM {self.name}_{part} WHERE {condition}")
