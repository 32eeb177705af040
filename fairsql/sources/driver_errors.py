"""A driver's errors in fairsql's words: without secrets, and with a remedy."""

from __future__ import annotations

import re
from pathlib import Path

from sqlalchemy import URL
from sqlalchemy.exc import NoSuchModuleError

from fairsql import addresses, dialects
from fairsql.errors import DatabaseError, DataError, FairsqlError, SpecError

_NAMES_OF_STATE = ("sqlstate", "pgcode", "errors")
_ADVICE = {
    r"password|authentication|\(1045, ": "Check the user name and the password in the source.",
    r"permission denied|denied to|access denied|privileges": "Ask for the privilege it names.",
    r"refused|connect to|resolve|translate host": (
        "Check the host and port, and that the server is up."
    ),
    r"database is locked": "Wait for the other writer to finish, and run again.",
    r"read.?only": "An audit only reads. Remove anything that writes from the spec's SQL.",
}


def described(url: URL) -> str:
    if url.get_backend_name() == "sqlite":
        return Path(url.database or ":memory:").name
    place = URL.create(url.get_backend_name(), None, None, url.host, url.port, url.database)
    return addresses.shown(place.render_as_string())


def explained(
    error: Exception, url: URL, doing: str = "", sql: str | None = None, mistakes: str = "(?!)"
) -> FairsqlError:
    cause = getattr(error, "orig", None) or error
    message = _message(cause, url)
    summary = f"{doing}{described(url)}: {message}"
    if advice := _advice(_engine_advice(url), message):
        return DatabaseError(f"{summary}\n{advice}", sql)
    if re.fullmatch(mistakes, f"{_state(cause)} {cause}", re.DOTALL):
        return DataError(f"{summary}\nCheck the spec's SQL and its columns' types.")
    advice = _advice(_ADVICE, message) or "Run with --debug to see more."
    return DatabaseError(f"{summary}\n{advice}", sql)


def not_loaded(error: ImportError | NoSuchModuleError, url: URL) -> SpecError:
    if isinstance(error.__cause__, ImportError):
        # sqlalchemy-redshift says that its driver is absent, whatever went wrong.
        error = error.__cause__
    message, known = _message(error, url), dialects.find(url.get_backend_name())
    is_missing = isinstance(error, ModuleNotFoundError | NoSuchModuleError)
    if known is None:
        remedy = "Install its SQLAlchemy package and its driver."
    elif known.default_driver not in (None, url.drivername):
        remedy = f"Install it, or {_use_default_driver(known)}"
    elif is_missing:
        remedy = f"Run pip install '{known.install}'"
    else:
        remedy = f"In a new virtual environment, run pip install '{known.install}'"
    state = "is missing" if is_missing else "is installed, and can't be loaded"
    remedy = _advice(_engine_advice(url), message) or remedy
    return SpecError(f"the driver for {url.drivername} {state}: {message}\n{remedy}")


def no_timeout(url: URL) -> SpecError:
    remedy = "Leave --timeout out, and limit a statement's time on the server"
    if (known := dialects.find(url.get_backend_name())) and known.default_driver:
        remedy += f", or {_use_default_driver(known)}"
    cause = f"the driver for {url.drivername} can't cancel a statement"
    return SpecError(f"timeout: {cause}. {remedy}.")


def _use_default_driver(engine: dialects.Dialect) -> str:
    return f"start the URL with {engine.default_driver}:// and run pip install '{engine.install}'"


def _state(error: BaseException) -> object:
    """The SQLSTATE, or the list of reasons that Google's errors have in its place."""
    return next(filter(None, (getattr(error, name, None) for name in _NAMES_OF_STATE)), None)


def _message(error: BaseException, url: URL) -> str:
    message = addresses.without_secrets(str(error), url.render_as_string(hide_password=False))
    message = re.sub(r"^\d{3} (GET|POST) \S+: ", "", message)
    # Drivers go on to quote the statement, which is long and which the error keeps anyway.
    return re.split(r"\nLINE \d|\n\[SQL: |\. In scope |\nStack trace", message)[0].strip()[:600]


def _engine_advice(url: URL) -> dict[str, str]:
    known = dialects.find(url.get_backend_name())
    return dict(known.session.advice) if known else {}


def _advice(by_sign: dict[str, str], message: str) -> str | None:
    return next((by_sign[s] for s in by_sign if re.search(s, message, re.IGNORECASE)), None)
