"""One run at a time for each set of stored tables."""

from __future__ import annotations

import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from fairsql.errors import DatabaseError
from fairsql.sources.database import Writable
from fairsql.store.warehouse import Warehouse

_SECONDS_BETWEEN_TRIES, _A_DAY = 0.25, 86_400
# DuckDB has no locks. One process at a time can write to its file, so a lock here is enough.
_IN_THIS_PROCESS: dict[str, threading.Lock] = {}


@contextmanager
def locked_transaction(
    warehouse: Warehouse, timeout: float | None, tell: Callable[[str], object]
) -> Iterator[None]:
    database, storage = warehouse.database, warehouse.storage
    assert isinstance(database, Writable)
    # Keyed without the schema, which two runs may spell in different ways.
    key = hashlib.sha256(warehouse.table("runs").name.encode()).hexdigest()[:15]
    names = {"name": f"fairsql_{key}", "number": int(key, 16)}
    wait = partial(_wait, warehouse.name, timeout, tell)
    with ExitStack() as stack:
        if not storage.try_lock:
            lock = _IN_THIS_PROCESS.setdefault(warehouse.stem.lower(), threading.Lock())
            wait(partial(lock.acquire, blocking=False))
            stack.callback(lock.release)
        at_end = stack.enter_context(database.transaction())
        if storage.try_lock:
            wait(partial(_is_taken, database, storage.try_lock.format(**names)))
        at_end += [storage.unlock.format(**names)] if storage.unlock else []
        for statement in storage.once_locked:
            database.fetch(statement)
        yield


def _wait(
    name: str, timeout: float | None, tell: Callable[[str], object], take: Callable[[], bool]
) -> None:
    """It polls, so that the wait can be announced and interrupted."""
    if take():
        return
    tell(f"waiting for another run on {name} to release its lock...")
    deadline = time.monotonic() + (timeout or _A_DAY)
    while not take():
        if time.monotonic() > deadline:
            raise DatabaseError("another run holds the lock. Run again when it has ended.")
        time.sleep(_SECONDS_BETWEEN_TRIES)


def _is_taken(database: Writable, statement: str) -> bool:
    try:
        return database.fetch(statement) in ([], [(1,)])
    except DatabaseError as error:
        if "database is locked" not in str(error):
            raise
        return False
