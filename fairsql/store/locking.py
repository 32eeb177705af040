"""One run at a time for each set of stored tables."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable

from fairsql.errors import DatabaseError
from fairsql.store.warehouse import Warehouse

_SECONDS_BETWEEN_TRIES, _A_DAY = 0.25, 86_400


def lock(warehouse: Warehouse, timeout: float | None, tell: Callable[[str], object]) -> None:
    """Takes the lock. It polls, so that the wait can be announced and interrupted."""
    database, storage = warehouse.database, warehouse.storage
    for statement in storage.begin:
        database.fetch(statement)
    if not _taken(warehouse):
        tell(f"waiting for another run on {warehouse.name} to release its lock...")
        deadline = time.monotonic() + (timeout or _A_DAY)
        while not _taken(warehouse):
            if time.monotonic() > deadline:
                raise DatabaseError("another run holds the lock. Run again when it has ended.")
            time.sleep(_SECONDS_BETWEEN_TRIES)
    for statement in storage.once_locked:
        database.fetch(statement)


def _taken(warehouse: Warehouse) -> bool:
    if not (template := warehouse.storage.try_lock):
        return True
    # Keyed without the schema, which two runs may spell in different ways.
    key = hashlib.sha256(warehouse.table("runs").name.encode()).hexdigest()[:15]
    try:
        statement = template.format(name=f"fairsql_{key}", number=int(key, 16))
        return warehouse.database.fetch(statement) in ([], [(1,)])
    except DatabaseError as error:
        if "database is locked" not in str(error):
            raise
        return False
