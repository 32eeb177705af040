"""Chooses the storage for an address: this machine's disk, or an object store."""

from __future__ import annotations

from fairsql import addresses
from fairsql.errors import SpecError
from fairsql.sources.cancellable_calls import CancellableCalls
from fairsql.sources.files.storage import FileStorage


def storage_of(address: str, calls: CancellableCalls) -> FileStorage:
    scheme = addresses.store_of(address)
    if scheme in (None, "file"):
        return FileStorage()
    if addresses.shown(address) != address:
        raise SpecError(
            f"a {scheme}:// address takes no password or options. Give only the path, and put "
            "credentials in the store's usual variables or in fsspec's configuration."
        )
    try:
        from fairsql.sources.files.remote import RemoteStorage

        return RemoteStorage(address, calls)
    except ImportError as error:
        raise SpecError(
            f"reading {scheme}:// needs a package: pip install {addresses.STORES[str(scheme)]}"
        ) from error
