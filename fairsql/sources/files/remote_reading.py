"""Hands a store's files to DuckDB and pyarrow, in ranges, as they ask for them."""

from __future__ import annotations

import datetime
import io
import threading
from typing import IO, Any

from fsspec import AbstractFileSystem  # type: ignore[import-untyped]

from fairsql.sources.cancellable_calls import CancellableCalls
from fairsql.sources.files.storage import FilePath, FileStorage


class RemoteFile(io.RawIOBase):
    def __init__(self, stream: IO[bytes], file: FilePath, calls: CancellableCalls) -> None:
        self._stream, self._file, self._calls = stream, file, calls

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._stream.seek(offset, whence)
        return self._stream.tell()

    def readinto(self, buffer: Any) -> int:
        n_wanted = len(buffer)
        content = self._calls.run(self._file, lambda: self._stream.read(n_wanted))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._calls.run(self._file, self._stream.read)

    def close(self) -> None:
        self._stream.close()
        super().close()


class SharedFile(io.BufferedIOBase):
    """A file that several threads read at once.

    DuckDB 2 asks for a range by a seek and then a read, with no lock round the two. So a seek holds
    for the next read of its own thread, and each read has a stream to itself.
    """

    def __init__(self, file: FilePath) -> None:
        self._file, self._position = file, 0
        self._sought: dict[int, int] = {}
        self._idle: list[IO[bytes]] = []

    def readable(self) -> bool:
        return True

    seekable = readable

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.stat().st_size)[whence]
        self._position = self._sought[threading.get_ident()] = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        position = self._sought.pop(threading.get_ident(), None)
        if position is None:
            # This thread made no seek, so the threads are reading in sequence. Continue from where
            # the last read ended.
            position = self._position
            self._sought.clear()
        try:
            stream = self._idle.pop()
        except IndexError:
            stream = self._file.open("rb")
        stream.seek(position)
        content = stream.read(-1 if size is None else size)
        self._idle.append(stream)
        self._position = position + len(content)
        return content

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        super().close()


class Bridge(AbstractFileSystem):  # type: ignore[misc]
    """A storage as the kind of file system that DuckDB takes. Its paths are whole addresses."""

    cachable = False

    def __init__(self, scheme: str, storage: FileStorage) -> None:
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
        # DuckDB needs this time only for its cache, which is off, so any will do.
        return datetime.datetime.now(datetime.UTC)

    def open(self, address: str, mode: str = "rb") -> SharedFile:
        return SharedFile(self._storage.path(address))
