"""Results go to standard output; notes, progress and errors go to standard error."""

from __future__ import annotations

import io
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from fairsql.errors import SpecError
from fairsql.values import visible

_QUIET_SECONDS, _SECONDS_BETWEEN_LOG_LINES = 2, 30


def _write(stream: TextIO, text: str) -> None:
    # A file or a pipe gets UTF-8, since an escaped letter would change what SQL or a name means.
    if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
        stream.reconfigure(encoding="utf-8")
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError:
        # Python flushes again as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def emit(text: str) -> None:
    """A reader that stops early, as `head` does, is no error."""
    try:
        _write(sys.stdout, text)
    except BrokenPipeError:
        pass
    except OSError as error:
        raise SpecError(f"can't write the output: {error.strerror}.") from error


def tell(message: str) -> None:
    with suppress(OSError):
        _write(sys.stderr, visible(message, keep="\n") + "\n")


def tell_each(kind: str, messages: Iterable[str]) -> None:
    for message in messages:
        tell(f"{kind}: {message}")


@contextmanager
def progress(doing: str) -> Iterator[None]:
    """Shows the elapsed time on standard error, once the block has run for a few seconds."""
    finished, started, live = threading.Event(), time.monotonic(), sys.stderr.isatty()

    def show() -> None:
        wait, line = _QUIET_SECONDS, ""
        with suppress(OSError):
            while not finished.wait(wait):
                line = f"{doing}... {time.monotonic() - started:.0f} s"
                _write(sys.stderr, f"\r{line}" if live else f"{line}\n")
                wait = 1 if live else _SECONDS_BETWEEN_LOG_LINES
            if live and line:
                _write(sys.stderr, "\r" + " " * len(line) + "\r")

    reporter = threading.Thread(target=show, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        finished.set()
        reporter.join()
