"""Opens the database that keeps the history, and the source if that is another."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb

from fairsql import addresses, dialects, sources
from fairsql.errors import DatabaseError, SpecError
from fairsql.run import locate
from fairsql.sources.database import Database
from fairsql.sources.duck import Duck, embedded
from fairsql.spec import Spec, places
from fairsql.spec.fields import UTC_NAMES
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
                opened = _store(store, spec, writable=writable, may_be_new=may_be_new)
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


def source_fingerprint(spec: Spec, source: Database, history: Database) -> str | None:
    """A digest of where a separate source is. Only the audit's name can tell two frames apart."""
    if source is history:
        return None
    place, store = source.location, history.location
    if place and store and Path(place).is_absolute() and Path(store).is_absolute():
        # A folder that holds both may be moved.
        with suppress(ValueError):
            place = os.path.relpath(place, Path(store).parent)
    return fingerprint.digest(place or spec.name)


def _store(
    store: object, spec: Spec, *, writable: bool, may_be_new: bool
) -> AbstractContextManager[Database]:
    if isinstance(store, str):
        backend, path = sources.backend_of(store), places.split_address(store)[1]
        dialect = dialects.find(backend or "")
        is_in_memory = backend in addresses.DATABASE_SUFFIXES.values() and not path
        # Only the server can tell MariaDB from MySQL.
        if is_in_memory or not (dialect and (dialect.storage or dialect.name == "mysql")):
            shown = addresses.shown(store)
            raise SpecError(f"store: fairsql can't keep a history in {shown}. {_CHOICES}")
        if spec.timezone not in (None, *UTC_NAMES) and not dialect.clock_in_zone:
            raise SpecError(
                f"store: {dialect.name} has no time zones, which timezone needs. Use another "
                "store, as in --store history.duckdb"
            )
        if path and may_be_new and not Path(path).exists():
            if not writable:
                return nullcontext(Duck(embedded(), Path(path).name, spec.timeout))
            _create(Path(path), dialect.name)
    return sources.connect(store, None, spec.timeout, writable=writable)


def _create(path: Path, engine: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        (duckdb.connect if engine == "duckdb" else sqlite3.connect)(path).close()
    except (OSError, duckdb.Error, sqlite3.Error) as error:
        raise DatabaseError(f"store: can't create {path}: {error}. Choose another path.") from error
