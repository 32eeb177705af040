"""Runs calls to an object store or a table library, cancellably and with fairsql's errors."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, TypeVar

from fairsql.errors import DatabaseError, DataError, FairsqlError

T = TypeVar("T")
# Parts of an error that may hold a secret: a store's XML reply, which repeats the request's key and
# token, and a URL's login or query string.
_MAY_BE_SECRET = re.compile(r"<\??\w.*|(?<=://)[^/\s]*:[^/\s]*@|(?<=\?)\w[\w-]*=\S*", re.DOTALL)
_TERMINAL_COLOURS = re.compile(r"\x1b\[[\d;]*m")
# deltalake raises one class of error for all of these, so they are told apart by their text.
_NO_CREDENTIALS = re.compile("(NoCredentials|PartialCredentials|ProfileNotFound)")
_DENIED = re.compile("^PermissionError|403 Forbidden|401 Unauthorized")
_MISSING = re.compile("^FileNotFoundError|404 Not Found|No such file")
_UNREACHABLE = re.compile(r"^\w*(Connect|Timeout)\w*:|error sending request", re.IGNORECASE)


class Denied(DatabaseError):
    """The credentials don't allow it."""


class Missing(DataError):
    """No such file or folder."""


class CancellableCalls:
    """Runs each call in its own thread, since a client that waits on a server can't be stopped."""

    def __init__(self) -> None:
        self._awaited: set[Future[Any]] = set()
        self._last_failure: FairsqlError | None = None

    def run(self, place: object, call: Callable[[], T]) -> T:
        outcome: Future[T] = Future()

        def attempt() -> None:
            with suppress(InvalidStateError):
                try:
                    result = call()
                # A panic in Rust is no Exception.
                except BaseException as error:
                    outcome.set_exception(_explained(error, place))
                else:
                    outcome.set_result(result)

        self._awaited.add(outcome)
        try:
            threading.Thread(target=attempt, daemon=True).start()
            return outcome.result()
        except FairsqlError as error:
            self._last_failure = error
            raise
        finally:
            self._awaited.discard(outcome)

    def cancel(self) -> None:
        for outcome in list(self._awaited):
            with suppress(InvalidStateError):
                outcome.set_exception(DatabaseError("the read was cancelled"))

    def failure_behind(self, error: Exception) -> FairsqlError | None:
        """The original error behind a DuckDB error, which keeps only its text. Or None."""
        failure = self._last_failure
        return failure if failure and str(failure) in str(error) else None


def _explained(error: BaseException, place: object) -> FairsqlError:
    if isinstance(error, FairsqlError):
        return error
    words = _MAY_BE_SECRET.sub("", _TERMINAL_COLOURS.sub("", f"{type(error).__name__}: {error}"))
    cause = " ".join(words.split()).rstrip(".: ")
    if _NO_CREDENTIALS.match(cause):
        return DatabaseError(
            f"there are no credentials for {place} ({cause}). Set AWS_PROFILE, or "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. For a public bucket, set "
            "FSSPEC_S3_ANON=true."
        )
    if _DENIED.search(cause):
        return Denied(
            f"access to {place} is denied ({cause}). Check that the credentials are current, and "
            "may list and read it."
        )
    if _MISSING.search(cause):
        return Missing(
            f"a file of {place} is missing ({cause}). It may have been moved, or cleaned up. "
            "Restore it, or read a version that does not need it."
        )
    if _UNREACHABLE.search(cause):
        return DatabaseError(
            f"can't reach {place} ({cause}). Check the network, and the store's endpoint."
        )
    return DataError(
        f"can't read {place} ({cause}). Check that it is whole, or export its rows to Parquet "
        "with the tool that wrote it."
    )
