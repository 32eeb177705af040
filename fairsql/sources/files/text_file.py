"""Open text files, and copy those that DuckDB can't read as they are."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import duckdb

from fairsql.encoding import GUESSED, MARKED, encoding_of
from fairsql.errors import DataError
from fairsql.sources.files.paths import JSON_LINES
from fairsql.sources.files.storage import FilePath

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COPIES = "fairsql-copies"
_BLOCK, _TAIL, _LONGEST_MARK = 1 << 20, 1 << 16, 8
_DAMAGED = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    gzip.BadGzipFile,
    zstd.ZstdError,
    zipfile.BadZipFile,
)
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", *JSON_LINES)
_HIDDEN = re.compile(r"(^|/)(\.|__MACOSX/)")
# Patterns for a byte that could not be decoded, and for a UTF-8 letter that was decoded as two.
_UNDECODED, _GARBLED = "[\udc80-\udcff]", "|[ÂÃ][\xa0-\xbf]"


@dataclass(frozen=True)
class TextFile:
    """A text file, with enough of its two ends to tell how it is laid out."""

    path: FilePath
    encoding: str
    head: str
    # The last lines, where they are quick to reach.
    ending: str
    duckdb_can_decode: bool
    notes: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        """Every line, ending in a line feed however it ended in the file."""
        # Bad bytes are let through and looked for, to learn which line holds them.
        is_bad = re.compile(_UNDECODED + _GARBLED if self.notes else _UNDECODED).search
        with _open(self.path) as (stream, _):
            text = io.TextIOWrapper(stream, self.encoding, errors="surrogateescape")
            for number, line in enumerate(text, 1):
                if not line.isascii() and is_bad(line):
                    raise wrong_encoding(f"{self.path}, line {number:,},", self.encoding)
                yield line


def inspect_text(path: FilePath, given: str | None, values: Iterable[str] = ()) -> TextFile:
    """`values` are those that will be looked for in the file, which a wrong guess would hide."""
    with _open(path) as (stream, packing):
        head, tail = stream.read(_BLOCK) + stream.readline(_BLOCK), b""
        if not packing and len(head) >= _BLOCK:
            stream.seek(-_TAIL, io.SEEK_END)
            tail = stream.read().partition(b"\n")[2]
        # DuckDB can take a file that was cut short for a whole one.
        is_unchecked = packing == ".zst" or (packing == ".gz" and duckdb.__version__ < "2")
        while is_unchecked and stream.read(_BLOCK):
            pass
        found = encoding_of(head + tail)
        encoding = codecs.lookup(given).name if given and found not in MARKED else found
        text = codecs.getincrementaldecoder(encoding)("replace").decode(head)
    is_utf8 = encoding.startswith("utf-8")
    ending = text if len(head) < _BLOCK else tail.decode(errors="replace") if is_utf8 else ""
    # DuckDB unpacks these two, and knows them by their suffix alone.
    unpacks = packing == (path.suffix if path.suffix in (".gz", ".zst") else None)
    guess = f"{path} is not UTF-8 and was read as cp1252. If letters look wrong, give --encoding."
    notes = (guess,) if found == GUESSED and not given else ()
    if notes and (value := next((each for each in values if not each.isascii()), None)):
        raise DataError(
            f'{path} is not UTF-8, and if fairsql guessed its encoding wrongly, "{value[:40]}" '
            "would not be found in it. Name the encoding: --encoding cp1252 for Western Europe and "
            "the Americas, --encoding cp1250 for Central Europe, or --encoding cp1251 for Cyrillic."
        )
    return TextFile(path, encoding, text, ending, is_utf8 and unpacks, notes)


def write_copy(original: FilePath, lines: Iterable[str], scratch: Path) -> Path:
    """Writes the lines as UTF-8 to a copy in `scratch`.

    The copy's path includes the original's, which partition folders and error messages need.
    """
    copy = Path(scratch, COPIES, *original.absolute().parts[1:], "text")
    copy = Path(*("-" if part == ".." else part for part in copy.parts))
    copy.parent.mkdir(parents=True, exist_ok=True)
    with copy.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(lines)
    return copy


def wrong_encoding(place: str, encoding: str) -> DataError:
    example = "cp1252" if encoding.startswith("utf") else "shift_jis"
    return DataError(
        f"{place} holds bytes that are not {encoding.removesuffix('-sig')}. Save all of the file "
        f"as UTF-8, or name its encoding, for example --encoding {example}"
    )


class _NotOneTextFile(Exception):
    """A zip archive holds something else."""


def _only_member(raw: IO[bytes]) -> IO[bytes]:
    """The one file in a zip archive, leaving out what macOS adds."""
    archive = zipfile.ZipFile(raw)
    files = [x for x in archive.infolist() if not (x.is_dir() or _HIDDEN.search(x.filename))]
    if len(files) == 1 and files[0].filename.lower().endswith(_TEXT_SUFFIXES):
        # Python raises this for a password, and for a compression method that it lacks.
        with suppress(RuntimeError):
            return archive.open(files[0])
    raise _NotOneTextFile


# By its usual suffix: how a compressed file starts, and what opens it.
_PACKED: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    ".gz": (rb"\x1f\x8b", gzip.open),
    ".zst": (rb"\x28\xb5\x2f\xfd", zstd.open),
    ".bz2": (rb"BZh\d1AY", bz2.open),
    ".xz": (rb"\xfd7zXZ", lzma.open),
    ".zip": (rb"PK\x03\x04", _only_member),
}


@contextmanager
def _open(path: FilePath) -> Iterator[tuple[Any, str | None]]:
    """A stream of the decompressed bytes, and the usual suffix of the compression, if any."""
    with path.open("rb") as raw:
        start = raw.read(_LONGEST_MARK)
        raw.seek(0)
        packing = next((s for s, (mark, _) in _PACKED.items() if re.match(mark, start)), None)
        try:
            with _PACKED[packing][1](raw) if packing else raw as stream:
                yield stream, packing
        except _NotOneTextFile:
            raise DataError(
                f"{path} is a zip archive, and is read only if it holds one CSV or JSON file and "
                "has no password. Unpack it or, if it is a workbook, name it .xlsx."
            ) from None
        except _DAMAGED as error:
            raise DataError(f"{path} is cut short or damaged. Copy or export it again.") from error
        except UnicodeError as error:
            raise wrong_encoding(str(path), getattr(error, "encoding", "utf-16")) from error
