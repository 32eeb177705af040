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


class Denied(DatabaseError):
    """The credentials don't allow it."""


class Missing(DataError):
    """No such file or folder."""


# deltalake raises one class of error for most of these, so they are told apart by their text. The
# first that fits is taken.
_FAILURES: dict[str, tuple[type[FairsqlError], str]] = {
    "^(NoCredentials|PartialCredentials|ProfileNotFound)": (
        DatabaseError,
        "there are no credentials for {place} ({cause}). Set AWS_PROFILE, or AWS_ACCESS_KEY_ID "
        "and AWS_SECRET_ACCESS_KEY. For a public bucket, set FSSPEC_S3_ANON=true.",
    ),
    r"^\w*(SSO|Token|CredentialRetrieval|Login|Refresh)\w*:|(Expired|Invalid)Token|TokenRefresh"
    "|still expired": (
        DatabaseError,
        "the login for {place} is no longer valid ({cause}). Log in again, as with aws sso login.",
    ),
    "^PermissionError|403 Forbidden|401 Unauthorized": (
        Denied,
        "access to {place} is denied ({cause}). Check that the credentials are current, and may "
        "list and read it.",
    ),
    "^FileNotFoundError|404 Not Found|No such file": (
        Missing,
        "a file of {place} is missing ({cause}). It may have been moved, or cleaned up. Restore "
        "it, or read a version that does not need it.",
    ),
    r"^\w*(SSL|Certificate)\w*:|\[SSL[:\]]|invalid peer certificate": (
        DatabaseError,
        "can't make a secure connection to {place} ({cause}). Check the endpoint, and behind a "
        "proxy set AWS_CA_BUNDLE to its certificate.",
    ),
    r"\((SlowDown|ServiceUnavailable|InternalError|429|50[0234])\)"
    r"|\b(429 Too Many|50[0234] (Internal|Bad|Service|Gateway))": (
        DatabaseError,
        "the store of {place} is busy or failing ({cause}). Run again later.",
    ),
    r"(?i)^\w*(Connect|Timeout|Payload|HTTPClient)\w*:|error sending request": (
        DatabaseError,
        "can't reach {place} ({cause}). Check the network, and the store's endpoint.",
    ),
    "support equality deletes": (
        DataError,
        "{place} has equality deletes, which pyiceberg can't apply. Compact the table, or audit "
        "it on an engine that knows its format, such as Spark or Trino.",
    ),
    r"(?i)unsupported\W+(\w+ )?(feature|reader)|reader (features?|version)\b.*\bsupported": (
        DataError,
        "{place} uses a feature that its Python library can't read ({cause}). Upgrade that "
        "library, or audit it on an engine that knows its format, such as Spark or Trino.",
    ),
    "": (
        DataError,
        "can't read {place} ({cause}). Check that it is whole, or export its rows to Parquet with "
        "the tool that wrote it.",
    ),
}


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
    # s3fs turns the store's answer into an OSError, and keeps it as the cause.
    signs = f"{cause} {error.__cause__ or ''}"
    kind, message = next(own for sign, own in _FAILURES.items() if re.search(sign, signs))
    return kind(message.format(place=place, cause=cause))
