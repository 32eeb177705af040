"""What a dialect must say about its engine. The defaults are standard SQL, or DuckDB's."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

ColumnKind = Literal[
    "text", "double", "fraction", "integer", "list", "json", "money", "bits", "zoned", "other"
]
# How a statement is cancelled: by the driver's own method, by `Session.cancel` on a second
# connection or on this one, or through the API of its job.
CancelledBy = Literal["driver", "other connection", "same session", "job"]


@dataclass(frozen=True)
class Setting:
    """A session setting that is changed for fairsql's statements, then put back."""

    change: str
    # A SELECT of the present value, and the statement that restores it in place of {}.
    read: str | None = None
    restore: str | None = None


@dataclass(frozen=True)
class Session:
    """How fairsql sets up a connection, cancels its statements, and reads its errors and types."""

    read_only: tuple[Setting, ...] = ()
    settings: tuple[Setting, ...] = ()
    # Settings are undone by rolling back, to a savepoint in the caller's own transaction.
    rolls_back_settings: bool = False
    # Whether nothing more runs in a transaction after an error, and there are no savepoints.
    error_ends_transaction: bool = False
    # Settings sent with each statement, where {id} and {timeout} are filled in.
    statement_settings: Mapping[str, str] = field(default_factory=dict)
    # Whether the driver turns %% into % even in a statement without parameters.
    halves_percent_signs: bool = False
    cancelled_by: CancelledBy = "driver"
    # A SELECT of the connection's id, and the statement that cancels the query of that {id}.
    connection_id: str | None = None
    cancel: str = ""
    # A pattern for the SQLSTATE and message of an error that the spec caused.
    mistakes: str = r"(42(?!501|000)|22)\w+ .*"
    # Remedies for errors of this engine or its driver, each under a pattern for the message.
    advice: Mapping[str, str] = field(default_factory=dict)
    # For an engine without MD5: the name under which fairsql registers Python's as a function.
    lent_md5: str | None = None
    # For each driver, the options with which fairsql opens a connection.
    connect_options: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    # Patterns for the type codes that the driver reports.
    text_types: str = r"(?i).*(char|text|string).*"
    # The fractional types that need no cast to a double, on engines where a cast is slow.
    double_types: str = "(?!)"
    fraction_types: str = r"(?i).*(float|double|real|decimal|numeric).*"
    integer_types: str = r"(?i)(.*\()?u?(tiny|small|big|huge)?int(eger|\d+)?\)*"
    # The types that hold integers if their scale is 0, and otherwise fractions.
    scaled_types: str = "(?!)"
    odd_types: Mapping[ColumnKind, str] = field(default_factory=dict)

    def kind_of(self, type_code: object, scale: int | None = None) -> ColumnKind:
        if re.fullmatch(self.scaled_types, str(type_code)):
            return "integer" if scale == 0 else "fraction"
        patterns: dict[ColumnKind, str] = {
            **self.odd_types,
            "text": self.text_types,
            "double": self.double_types,
            "fraction": self.fraction_types,
            "integer": self.integer_types,
        }
        return next((k for k, p in patterns.items() if re.fullmatch(p, str(type_code))), "other")


@dataclass(frozen=True)
class Storage:
    """How `fairsql materialize` keeps tables on this engine."""

    types: Mapping[str, str]
    begin: tuple[Setting, ...] = ()
    # Takes the lock named {name} or numbered {number}. If that is held, it gives 0 or fails.
    try_lock: str | None = None
    # Releases that lock, if the end of the transaction does not.
    unlock: str | None = None
    once_locked: tuple[str, ...] = ()
    drop_temporary: str = "DROP TABLE IF EXISTS temp.{table}"
    # Whether a temporary table is filled by CREATE TABLE AS, which may use parallel workers where
    # INSERT may not. Such tables also hold the steps that several result tables share.
    creates_from_select: bool = False
    table_options: str = ""
    retype: str | None = "ALTER TABLE {table} ALTER COLUMN {column} TYPE {type}"
    current_schema: str = "SELECT CURRENT_SCHEMA()"
    has_schemas: bool = True
    ignores_case: bool = False


@dataclass(frozen=True)
class Dialect:
    """Each template is an expression in the engine's own SQL, in which `x` is the operand."""

    name: str
    sqlglot: str
    # SQLAlchemy's names for the engine, and what to install to reach it.
    backends: tuple[str, ...]
    install: str
    dbt_adapters: tuple[str, ...]
    # Added to the config of each model that derives results.
    dbt_config: tuple[str, ...] = ()
    # Makes a {copy} of a {table}. dbt's own macro would give it the model's storage location.
    dbt_copying: str = "CREATE TABLE {copy} AS SELECT * FROM {table}"
    default_driver: str | None = None

    # Any value as text that compares and sorts by its bytes, with a float's 1.0 as 1.
    text: str = "CAST(x AS VARCHAR)"
    no_text: str = "CAST(NULL AS VARCHAR)"
    # Like `text`, but NULL for a float's NaN. None on an engine that needs no such care.
    group_text: str | None = None
    # `text` with its accents composed (NFC), where the engine can.
    composed: str = "x"
    # Lower-case `text` with full-width and half-width letters at their usual width (NFKC).
    narrowed: str = "x"
    # For each kind of column that can't be audited as it is, the SQL to advise for converting it.
    conversions: Mapping[ColumnKind, str] = field(default_factory=dict)
    # A column of stored text, made to compare and sort as `text` does.
    collated: str = "x"
    # A column of stored text, made fit to be joined to any other.
    joinable: str = "x"
    # What the scan groups on, so that a collation can't merge values.
    exact: str = "x"
    # `folded` is `text` in lower case and trimmed. `shown` turns `text` into the type that is
    # returned to the client.
    folded: str = "LOWER(TRIM(x))"
    shown: str = "x"
    double: str = "CAST(x AS DOUBLE)"
    integer: str = "CAST(x AS BIGINT)"
    boolean: str = "x"
    floor: str | None = None
    # A sum of floats that does not depend on the order of the rows, where the engine has one.
    steady_sum: str = "SUM(x)"
    # Whether a product of doubles may be an error when it overflows or underflows.
    traps_overflow: bool = True
    # The fastest exact way to a score's cell: a CASE, arithmetic, or WIDTH_BUCKET over an array.
    finds_cells_by: Literal["ladder", "rounding", "bucket"] = "ladder"
    # What a window's partition keys are wrapped in, where not every type may be one.
    partition_key: str | None = None
    # The MD5 of `text` in UTF-8, as hexadecimal digits in lower case.
    md5: str = "MD5(x)"
    # The text that `md5` takes, if that is not `text`.
    hashed_text: str | None = None
    # The number that `text` spells, or NULL.
    parsed: str = "TRY_CAST(x AS DOUBLE)"
    # Whether a number or a boolean equals {digit}, which is 1 or 0. {word} is true or false to
    # match.
    is_flag: str = "x = {digit}"
    # Whether x is a number and not text, for an engine that silently casts any text to a number.
    is_numeric: str | None = None

    # Seconds since 1970 in UTC, for a date or a timestamp with or without a zone.
    epoch: str = "EPOCH(x)"
    now: str = "EPOCH(CURRENT_TIMESTAMP)"
    # The clock in the {zone} at x seconds since 1970 in UTC, likewise as seconds. None on an engine
    # without named zones.
    clock_in_zone: str | None = None
    # Whether the time x has a zone. None if only the connection can tell, by the column's type.
    is_zoned: str | None = None
    # How to give the engine its zones, if it may lack them.
    zone_setup: str = ""
    # The date x days after 1970-01-01, and the first day of date x's month, quarter or year.
    date: str = "DATE '1970-01-01' + CAST(x AS INT)"
    truncated: str = "CAST(DATE_TRUNC('{unit}', x) AS DATE)"
    # Midnight of a day as a literal that a time column of any type can be compared with, and
    # whether that is midnight in UTC whatever the column's type and the session's zone.
    midnight: str = "DATE '{day}'"
    midnight_is_utc: bool = False
    # Whether a time is finite, for an engine on which an infinite time causes an error.
    is_finite_time: str | None = None
    # What a time column is wrapped in to be compared with a computed date.
    comparable_time: str = "x"

    # How a list of constant rows is written; "numbered" has columns column1, column2, ...
    constants: Literal["values", "numbered", "union"] = "values"
    constant_text: str = "x"
    dual: str | None = None
    # What stops the engine from merging a step into the next: MATERIALIZED, on every step or only
    # on the scan, a LIMIT, or OFFSET 0, which also serves for the steps over the source's rows.
    materialize: Literal["keyword", "scan", "limit", "offset", None] = None
    # Whether it copies earlier steps' expressions into each aggregate, unless a join is between.
    inlines_into_aggregates: bool = False
    # How many steps one WITH may have.
    most_steps: int | None = None
    # How long a statement may be, in bytes of UTF-8.
    most_bytes: int | None = None
    # Whether its analyzer gives up after so many passes, and takes one for each step and each *.
    limits_passes: bool = False
    # Whether it reads a whole partition again for each row of a MIN or MAX window.
    rescans_extremes: bool = False
    # Whether a rank needs a frame of rows, without which it buffers all the rows that tie.
    frames_ranks: bool = False
    # Advice on running a standalone statement, which goes in its first comment.
    advice: str = ""
    folds_to: Literal["lower", "upper", None] = None
    aliases_shadow_columns: bool = False
    double_literals: bool = False
    national_literals: bool = False
    substitutes_variables: bool = False
    # Whether a query may name files on this machine.
    reads_files: bool = False
    # Whether a subquery may have a WITH of its own, and an ORDER BY without a limit.
    nests_with: bool = True
    nests_order: bool = True

    session: Session = Session()
    storage: Storage | None = None
