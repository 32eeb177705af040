"""Opens the database that keeps the history, and the source if that is another."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import duckdb

from fairsql import addresses, dialects, sources
from fairsql.errors import DatabaseError, SpecError
from fairsql.run import locate
from fairsql.sources.database import Database
from fairsql.sources.duck import Duck, embedded
from fairsql.spec import Spec, places
from fairsql.store import fingerprint

_ENGINES = [dialect.name for dialect in dialects.ALL if dialect.storage]
_CHOICES = (
    f"Results can be stored on {', '.join(_ENGINES)}. Name such a database as the store, as in "
    "--store history.duckdb"
)


@dataclass(frozen=True)
class Connections:
    """What the caller has passed in place of the spec's `source` and `store`."""

    source: object = None
    store: object = None

    def has_store(self, spec: Spec) -> bool:
        return self.store is not None or bool(spec.store)

    @contextmanager
    def to_history(
        self, spec: Spec, *, writable: bool = False, may_be_new: bool = False
    ) -> Iterator[Database]:
        """With `may_be_new`, a store that is a file need not exist yet."""
        with ExitStack() as stack:
            if self.has_store(spec):
                store = places.store_address(spec) if self.store is None else self.store
                opened = _store(store, spec.timeout, writable=writable, may_be_new=may_be_new)
            else:
                opened = locate.connect(spec, self.source, writable=writable)
            database = stack.enter_context(opened)
            if not (database.keeps_tables and database.dialect.storage):
                raise SpecError(
                    f"fairsql can't keep a history in {database.description}. {_CHOICES}"
                )
            yield database

    def to_source(self, spec: Spec, history: Database) -> AbstractContextManager[Database]:
        return locate.connect(spec, self.source) if self.has_store(spec) else nullcontext(history)

    def source_fingerprint(self, spec: Spec, source: Database) -> str | None:
        """A digest of where a separate source is, without its user or any secret."""
        if not self.has_store(spec):
            return None
        written = places.with_variables("source", spec.source or "") if self.source is None else ""
        is_path = written and ("://" not in written or addresses.store_of(written))
        place = os.path.normpath(addresses.shown(written)) if is_path else source.description
        return fingerprint.digest(place)


def _store(
    store: object, timeout: float | None, *, writable: bool, may_be_new: bool
) -> AbstractContextManager[Database]:
    if isinstance(store, str):
        backend, path = sources.backend_of(store), places.split_address(store)[1]
        dialect = dialects.find(backend or "")
        # Only the server can tell MariaDB from MySQL.
        if not (dialect and (dialect.storage or dialect.name == "mysql")):
            shown = f"a database of {backend}" if backend else addresses.shown(store)
            raise SpecError(f"store: fairsql can't keep a history in {shown}. {_CHOICES}")
        if path and may_be_new and not Path(path).exists():
            if not writable:
                return nullcontext(Duck(embedded(), Path(path).name, timeout))
            _create(Path(path), dialect.name)
    return sources.connect(store, None, timeout, writable=writable)


def _create(path: Path, engine: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        (duckdb.connect if engine == "duckdb" else sqlite3.connect)(path).close()
    except (OSError, duckdb.Error, sqlite3.Error) as error:
        raise DatabaseError(f"store: can't create {path}: {error}. Choose another path.") from error
