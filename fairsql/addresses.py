"""A source's address, taken apart so that only what is known to be harmless is ever shown."""

from __future__ import annotations

import glob
import re
from collections.abc import Callable
from urllib.parse import unquote, unquote_plus

MALFORMED = (
    "source is neither a file nor a valid URL. Write a URL as "
    "postgresql://user:password@host:5432/database, with any @ in the password as %40."
)
# The schemes of files, which fsspec reads, each with what to install.
STORES = {
    **dict.fromkeys(("s3", "s3a"), "'fairsql[s3]'"),
    **dict.fromkeys(("gs", "gcs"), "gcsfs"),
    **dict.fromkeys(("az", "abfs", "abfss"), "adlfs"),
    **dict.fromkeys(("file", "memory", "ftp"), "fsspec"),
    **dict.fromkeys(("dbfs", "webhdfs"), "fsspec requests"),
    "hdfs": "fsspec pyarrow",
    "sftp": "fsspec paramiko",
    "hf": "huggingface_hub",
    "lakefs": "lakefs-spec",
    "oci": "ocifs",
    "oss": "ossfs",
}
DATABASE_SUFFIXES = {
    **dict.fromkeys((".duckdb", ".ddb", ".db"), "duckdb"),
    **dict.fromkeys((".sqlite", ".sqlite3"), "sqlite"),
}
_HIDDEN = "***"
# What follows a store's scheme if there is no password or option. An object's key may contain @,
# and a glob may contain ?.
_PLAIN_PATH = re.compile(r"(?!.*\?[\w-]+=)(?:[^/:?]*(?:/.*)?|[^/:?]*:\d+(?:/[^@]*)?)", re.DOTALL)
# SQLAlchemy's URL grammar, but stricter. It rejects a host or a name with characters that could
# only be part of a password.
_URL = re.compile(
    r"(?P<start>[\w+${}]+://)(?:(?P<user>[^:/?]*)(?::(?P<password>[^@]*))?@)?"
    r"(?P<place>/[^?]*|(?:\[[^/?@]*\]|[^/:?@]*)(?::(?:\d*|\$\{\w+\}))?(?:/[^?@]*)?)"
    r"(?:\?(?P<options>[^@=]*(?:=.*)?))?",
    re.DOTALL,
)
# A scheme, a user with a password, or settings as libpq and ODBC write them.
_CONNECTION_STRING = re.compile(r"[\w+]{2,}(:|//)|[\w ]+=[^/]*[ ;][\w ]+=|[^/]*:.*@", re.DOTALL)
_VARIABLE = re.compile(r"(\$\{\w+\})?")
# Signs that more settings have run on into a value, which may then hold a secret.
_SETTINGS = re.compile("[;=&?]|%3[bd]", re.IGNORECASE)
_HARMLESS = {
    "address",
    *("host", "port", "user", "database", "dbname", "service", "service_name", "unix_socket"),
    *("catalog", "schema", "warehouse", "role", "http_path", "authenticator", "driver"),
    *("location", "region_name", "work_group", "s3_staging_dir", "credentials_path"),
    *("sslmode", "sslcert", "sslrootcert", "ssl_ca", "secure", "encrypt", "trusted_connection"),
    *("trustservercertificate", "charset", "connect_timeout", "application_name", "mode", "uri"),
    *("account", "protocol", "maximum_bytes_billed"),
}


def is_spec_file(name: str) -> bool:
    return name.lower().endswith((".yml", ".yaml"))


def store_of(address: str) -> str | None:
    """The scheme, if the address is a URL of files and not of a database."""
    scheme, is_url, _ = address.partition("://")
    return scheme if is_url and scheme in STORES else None


def _is_plain_path(address: str) -> bool:
    return bool(store_of(address) and _PLAIN_PATH.fullmatch(address.partition("://")[2]))


def is_malformed(address: str, folder: object = ".") -> bool:
    """Whether it was meant to reach a database, and can't be taken apart."""
    if "://" in address:
        return not (_URL.fullmatch(address) or _is_plain_path(address))
    return bool(_CONNECTION_STRING.match(address)) and not _exists(address, str(folder))


def _exists(pattern: str, folder: str) -> bool:
    return any(glob.glob(p, root_dir=folder) for p in (glob.escape(pattern), pattern))  # noqa: PTH207


def shown(address: str, mask: Callable[[str, str], str] = lambda _name, _secret: _HIDDEN) -> str:
    """The address with the password, and every option that may be a secret, masked.

    >>> shown("snowflake://ana:s3 cret@acme/ml?role=audit&passcode=123456")
    'snowflake://ana:***@acme/ml?role=audit&passcode=***'
    """
    if is_malformed(address):
        return mask("source", address)
    url = _URL.fullmatch(address)
    if url is None or _is_plain_path(address):
        return address

    def masked(name: str, value: str) -> str:
        is_harmless = name.lower() in _HARMLESS and not _SETTINGS.search(value)
        return value if is_harmless or _VARIABLE.fullmatch(value) else mask(name, value)

    login = url["user"] or ""
    if url["password"] is not None:
        login += ":" + masked("password", url["password"])
    options = [
        name + sign + masked(name, value) if sign else masked("option", name)
        for option in (url["options"].split("&") if url["options"] else ())
        for name, sign, value in [option.partition("=")]
    ]
    query = "?" + "&".join(options) if options else ""
    is_path = url["place"].startswith("/") and ";" not in url["place"]
    place = url["place"] if is_path else masked("address", url["place"])
    return url["start"] + (f"{login}@" if login else "") + place + query


def without_secrets(message: str, address: str) -> str:
    """Someone else's message, without any of the values that `shown` would mask."""
    secrets: set[str] = set()

    def collect(_name: str, secret: str) -> str:
        secrets.update([secret, unquote(secret), unquote_plus(secret)])
        return secret

    shown(address, collect)
    for secret in sorted(filter(str.strip, secrets), key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", _HIDDEN, message)
    return message
