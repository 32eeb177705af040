"""Files in an object store, through fsspec."""

from __future__ import annotations

import fnmatch
import glob
import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal, NamedTuple, Self

import duckdb
import fsspec  # type: ignore[import-untyped]

from fairsql.errors import DataError
from fairsql.sources.cancellable_calls import CancellableCalls, Denied, Missing
from fairsql.sources.files import aws
from fairsql.sources.files.remote_reading import Bridge, RemoteFile
from fairsql.sources.files.storage import FilePath, FileStorage

_TEXT_BUFFER = 1 << 20
_KINDS_OF_REPOSITORY = ("datasets", "spaces", "buckets")


class Entry(NamedTuple):
    is_folder: bool
    st_size: int = 0


class RemoteStorage(FileStorage):
    """One bucket. What is listed is remembered, so every pass of an audit sees the same files.

    fsspec's own glob, find and isfile take an error for an absence, and so could leave rows out.
    """

    def __init__(self, address: str, calls: CancellableCalls) -> None:
        self.scheme, _, rest = address.partition("://")
        self.bucket, self._calls = rest.partition("/")[0], calls
        # The highest folder that can be listed. On Hugging Face that is a repository.
        depth = 0 if self.scheme != "hf" else 2 if self.bucket in _KINDS_OF_REPOSITORY else 1
        self.root = RemotePath(self, self.path(address).key[:depth])
        if not self.bucket:
            raise DataError(f"{address} names no bucket. Write {self.scheme}://bucket/key.")
        try:
            fsspec.get_filesystem_class(self.scheme)
        except ValueError as error:
            # fsspec hears of some schemes only from the package that reads them.
            raise ImportError(str(error)) from error
        # A client from fsspec's cache could have stale listings and credentials.
        self._client, _ = calls.run(
            address, lambda: fsspec.url_to_fs(str(self.root), skip_instance_cache=True)
        )
        self._listings: dict[RemotePath, dict[str, Entry]] = {}
        self._entries: dict[RemotePath, Entry | None] = {self.root: Entry(is_folder=True)}

    def path(self, address: str) -> RemotePath:
        return RemotePath(self) / address.partition("://")[2].partition("/")[2]

    def matching(self, pattern: FilePath) -> Iterable[RemotePath]:
        found = list(self.root.matching(self.path(str(pattern)).key[len(self.root.key) :]))
        if not found:
            # A store gives the same answer for a missing key and a missing bucket. Listing the
            # bucket tells them apart.
            with suppress(Denied):
                self.listing(self.root)
        return found

    def on_disk(self, file: FilePath, scratch: Path) -> Path:
        copy = Path(tempfile.mkdtemp(dir=scratch), file.name)
        with file.open("rb") as original, copy.open("wb") as stream:
            shutil.copyfileobj(original, stream)
        return copy

    def open_to(self, connection: duckdb.DuckDBPyConnection) -> None:
        # DuckDB would fetch its own extension for the scheme, and keep what it reads in memory.
        for setting in ("autoinstall_known_extensions", "enable_external_file_cache"):
            connection.execute(f"SET {setting} = false")
        connection.register_filesystem(Bridge(self.scheme, self))

    def delta_options(self) -> dict[str, str]:
        if self.scheme not in aws.SCHEMES:
            return {}
        return self._calls.run(self.root, lambda: aws.delta_options(self._client, self.bucket))

    def sizes(self, folder: FilePath) -> dict[str, int]:
        start = self._client._strip_protocol(str(folder)).strip("/") + "/"
        found = self._calls.run(folder, lambda: self._client.find(str(folder), detail=True))
        return {name.lstrip("/").removeprefix(start): own["size"] for name, own in found.items()}

    def listing(self, folder: RemotePath) -> dict[str, Entry]:
        beside = self._listings.get(folder.parent)
        if folder.key and beside is not None and folder.name not in beside:
            return {}
        if folder not in self._listings:
            try:
                listed = self._calls.run(folder, lambda: self._client.ls(str(folder), True))
            except Missing:
                if folder == self.root:
                    raise DataError(
                        f"The bucket {folder} does not exist. Check its name, and the endpoint."
                    ) from None
                listed = []
            own = self._client._strip_protocol(str(folder)).strip("/")
            self._listings[folder] = {
                PurePosixPath(each["name"]).name: _entry(each)
                # Some writers mark a folder with an empty file of its name, which must not hide it.
                for each in sorted(listed, key=_entry)
                # A file lists itself, and so does the empty object that marks a folder.
                if each["name"].strip("/") != own
            }
        return self._listings[folder]

    def entry(self, path: RemotePath) -> Entry | None:
        if path.key and path.parent in self._listings:
            return self._listings[path.parent].get(path.name)
        if path not in self._entries:
            self._entries[path] = self._looked_up(path)
        return self._entries[path]

    def _looked_up(self, path: RemotePath) -> Entry | None:
        try:
            return _entry(self._calls.run(path, lambda: self._client.info(str(path))))
        except Missing:
            return None
        except Denied:
            # To someone who may read only part of a bucket, S3 denies any name that is no object.
            if glob.has_magic(str(path)):
                return None
            if self.listing(path):
                return Entry(is_folder=True)
            raise

    def opened(self, file: RemotePath) -> IO[bytes]:
        stream = self._calls.run(file, lambda: self._client.open(str(file), cache_type="none"))
        # Parquet gets a small buffer, since reading ahead would fetch columns that are not used.
        buffer = io.DEFAULT_BUFFER_SIZE if file.suffix in (".parquet", ".pq") else _TEXT_BUFFER
        return io.BufferedReader(RemoteFile(stream, file, self._calls), buffer)


def _entry(details: dict[str, Any]) -> Entry:
    return Entry(
        details["type"] == "directory" or details["name"].endswith("/"), details["size"] or 0
    )


@dataclass(frozen=True, order=True)
class RemotePath:
    storage: RemoteStorage = field(compare=False)
    key: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.parts[0] + "/".join(self.parts[1:])

    def __truediv__(self, name: str, /) -> Self:
        return replace(self, key=(*self.key, *filter(None, name.split("/"))))

    @property
    def parts(self) -> tuple[str, ...]:
        return (f"{self.storage.scheme}://", self.storage.bucket, *self.key)

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> Self:
        return replace(self, key=self.key[:-1])

    @property
    def parents(self) -> Sequence[Self]:
        return (
            [self.parent, *self.parent.parents]
            if len(self.key) > len(self.storage.root.key)
            else []
        )

    def absolute(self) -> Self:
        return self

    resolve = absolute

    def exists(self) -> bool:
        return self.storage.entry(self) is not None

    def is_file(self) -> bool:
        return self.exists() and not self.stat().is_folder

    def is_dir(self) -> bool:
        return self.exists() and self.stat().is_folder

    def stat(self) -> Entry:
        if entry := self.storage.entry(self):
            return entry
        raise Missing(f"The file {self} does not exist. Check the path.")

    def open(self, mode: Literal["rb"]) -> IO[bytes]:
        return self.storage.opened(self)

    def glob(self, pattern: str) -> Iterator[Self]:
        """As pathlib's, it finds nothing in a folder that may not be listed."""
        first, *later = steps = pattern.split("/")
        with suppress(Denied):
            # Asked to list a folder that is not there, s3fs lists the whole folder above it.
            if not later or glob.has_magic(first) or (self / first).is_dir():
                yield from self.matching(steps)

    def rglob(self, pattern: str) -> Iterator[Self]:
        return self.matching(["**", pattern], with_hidden=True)

    def matching(self, steps: Sequence[str], *, with_hidden: bool = False) -> Iterator[Self]:
        """What the steps of a glob lead to from here."""
        if not steps:
            if self.exists():
                yield self
            return
        step, *rest = steps
        if not glob.has_magic(step):
            yield from (self / step).matching(rest, with_hidden=with_hidden)
            return
        if step == "**":
            yield from self.matching(rest or ["*"], with_hidden=with_hidden)
            rest = list(steps)
        for name, entry in self.storage.listing(self).items():
            is_seen = with_hidden or step.startswith(".") or not name.startswith(".")
            if is_seen and fnmatch.fnmatchcase(name, step) and (entry.is_folder or not rest):
                yield from (self / name).matching(rest, with_hidden=with_hidden)
