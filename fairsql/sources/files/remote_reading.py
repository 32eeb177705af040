"""Hands a store's files to DuckDB and pyarrow, in ranges, as they ask for them."""

from __future__ import annotations

import datetime
import io
from typing import IO, Any

from fsspec import AbstractFileSystem

from fairsql.sources.errands import Errands
from fairsql.sources.files.storage import FilePath, Storage


class RemoteFile(io.RawIOBase):
    def __init__(self, stream: IO[bytes], file: FilePath, errands: Errands) -> None:
        self._stream, self._file, self._errands = stream, file, errands

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._stream.seek(offset, whence)
        return self._stream.tell()

    def readinto(self, buffer: Any) -> int:
        n_wanted = len(buffer)
        content = self._errands.run(self._file, lambda: self._stream.read(n_wanted))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._errands.run(self._file, self._stream.read)

    def close(self) -> None:
        self._stream.close()
        super().close()


class Bridge(AbstractFileSystem):  # type: ignore[misc]
    """A storage as the kind of file system that DuckDB takes. Its paths are whole addresses."""

    cachable = False

    def __init__(self, scheme: str, storage: Storage) -> None:
        super().__init__()
        self.protocol, self._storage = scheme, storage

    def glob(self, address: str) -> list[str]:
        matches = self._storage.matching(self._storage.path(address))
        return [str(file) for file in sorted(set(matches)) if file.is_file()]

    def info(self, address: str) -> dict[str, object]:
        path = self._storage.path(address)
        kind = "directory" if path.is_dir() else "file"
        return {"name": address, "type": kind, "size": path.stat().st_size}

    def modified(self, address: str) -> datetime.datetime:
        # DuckDB asks for the sake of its cache, which is off.
        return datetime.datetime.now(datetime.UTC)

    def open(self, address: str, mode: str = "rb") -> IO[bytes]:
        return self._storage.path(address).open("rb")
