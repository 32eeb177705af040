"""Where files are kept. Readers see a path, and don't know whether it is on this disk."""

from __future__ import annotations

import glob
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Literal, Protocol, Self

import duckdb


class Sized(Protocol):
    @property
    def st_size(self) -> int: ...


class FilePath(Protocol):
    """As much of pathlib's Path as the readers use. Its text is what DuckDB opens."""

    @property
    def name(self) -> str: ...
    @property
    def suffix(self) -> str: ...
    @property
    def parts(self) -> tuple[str, ...]: ...
    @property
    def parent(self) -> Self: ...
    @property
    def parents(self) -> Sequence[Self]: ...
    def __truediv__(self, name: str, /) -> Self: ...
    def __lt__(self, other: Self, /) -> bool: ...
    def absolute(self) -> Self: ...
    def resolve(self) -> Self: ...
    def exists(self) -> bool: ...
    def is_file(self) -> bool: ...
    def is_dir(self) -> bool: ...
    def stat(self) -> Sized: ...
    def glob(self, pattern: str) -> Iterable[Self]: ...
    def rglob(self, pattern: str) -> Iterable[Self]: ...
    def open(self, mode: Literal["rb"]) -> IO[bytes]: ...


class FileStorage:
    """This machine's disk."""

    def path(self, address: str) -> FilePath:
        return Path(address)

    def matching(self, pattern: FilePath) -> Iterable[FilePath]:
        # Path.glob takes no absolute pattern, and matches hidden files.
        return map(Path, glob.iglob(str(pattern), recursive=True))  # noqa: PTH207

    def on_disk(self, file: FilePath, scratch: Path) -> Path:
        """The file or a copy, for a library that takes only a local path."""
        return Path(str(file))

    def open_to(self, connection: duckdb.DuckDBPyConnection) -> None:
        """Let DuckDB read these files."""

    def delta_options(self) -> dict[str, str]:
        """What deltalake's own client needs to reach the same files."""
        return {}

    def sizes(self, folder: FilePath) -> dict[str, int]:
        """In a store, the sizes of the files below the folder, by their paths from it."""
        return {}
