"""The engines that the tests run for real."""

from __future__ import annotations

import unicodedata
from dataclasses import replace

from fairsql.dialects.declaration import Dialect, Session, Setting, Storage

# A number as text. The exponent has at most two digits, since a cast that overflows is an error.
_NUMBER = "^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$"
# For an engine without NFKC: the ideographic space, and the letters, digits and usual marks of
# Unicode's block of half-width and full-width forms. Capitals have been made small by then.
_WIDE = "\u3000" + "".join(
    chr(code) for code in (*range(0xFF08, 0xFF20), *range(0xFF41, 0xFF5B), *range(0xFF61, 0xFFA0))
)
_NARROW = "".join(unicodedata.normalize("NFKC", letter) for letter in _WIDE)
BY_TRANSLATION = f"TRANSLATE(x, '{_WIDE}', '{_NARROW}')"
_TYPES = {
    "text": "TEXT",
    "integer": "BIGINT",
    "double": "DOUBLE PRECISION",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "boolean": "BOOLEAN",
}

DUCKDB = Dialect(
    name="duckdb",
    sqlglot="duckdb",
    backends=("duckdb",),
    install="duckdb-engine",
    dbt_adapters=("duckdb",),
    text=(
        "CASE WHEN TYPEOF(x) IN ('DOUBLE', 'FLOAT')"
        " THEN REGEXP_REPLACE(CAST(x AS TEXT), '[.]0$', '') ELSE CAST(x AS TEXT) END"
    ),
    group_text=(
        "CASE WHEN TYPEOF(x) NOT IN ('DOUBLE', 'FLOAT') THEN CAST(x AS TEXT)"
        " WHEN NOT CAST(x AS TEXT) LIKE '%nan'"
        " THEN REGEXP_REPLACE(CAST(x AS TEXT), '[.]0$', '') END"
    ),
    composed="NFC_NORMALIZE(x)",
    narrowed=f"NFC_NORMALIZE({BY_TRANSLATION})",
    conversions={"list": "{}[-1]"},
    clock_in_zone="EPOCH(TIMEZONE('{zone}', TO_TIMESTAMP(x)))",
    is_zoned="TYPEOF(x) LIKE '%WITH TIME ZONE'",
    midnight="'{day} 00:00:00+00'",
    midnight_is_utc=True,
    # SUM(x ORDER BY x) takes several times the memory.
    steady_sum="LIST_SUM(LIST_SORT(LIST(x)))",
    traps_overflow=False,
    finds_cells_by="rounding",
    # Compared with an integer, the text 0.6 would be rounded to 1.
    is_flag="TRY_CAST(x AS DOUBLE) = {digit}",
    # DuckDB 2 turns a window into a join of its input with itself, which would scan twice.
    materialize="scan",
    reads_files=True,
    session=Session(
        text_types=r"(?s)VARCHAR|ENUM.*",
        fraction_types=r"FLOAT|DOUBLE|DECIMAL.*",
        odd_types={"list": r"(?s).*\[\d*\]"},
    ),
    storage=Storage(_TYPES, ignores_case=True),
    inlines_into_aggregates=True,
)

# Postgres expects far more cells than a scan has. Unless it may hash that many, it spills them to
# disk or sorts every row. This allows a hash table 16 times work_mem, up to 256 MB.
_ROOM_FOR_CELLS = (
    "SELECT set_config('hash_mem_multiplier', CAST(GREATEST(CAST(given AS FLOAT),"
    " LEAST(16, 2 ^ 28 / pg_size_bytes(current_setting('work_mem')))) AS TEXT), TRUE)"
    " FROM current_setting('hash_mem_multiplier', TRUE) AS given WHERE given IS NOT NULL"
)

POSTGRES = Dialect(
    name="postgres",
    sqlglot="postgres",
    backends=("postgresql", "postgres"),
    install="fairsql[postgres]",
    default_driver="postgresql+psycopg",
    dbt_adapters=("postgres",),
    text='CAST(x AS TEXT) COLLATE "C"',
    group_text=(
        "CASE WHEN CAST(x AS TEXT) <> 'NaN'"
        " OR CAST(PG_TYPEOF(x) AS TEXT) !~ '^(real|double|numeric)'"
        ' THEN CAST(x AS TEXT) COLLATE "C" END'
    ),
    composed=("CASE WHEN CURRENT_SETTING('server_encoding') = 'UTF8' THEN NORMALIZE(x) ELSE x END"),
    narrowed=(
        "CASE WHEN CURRENT_SETTING('server_encoding') = 'UTF8'"
        " THEN LOWER(NORMALIZE(x, NFKC)) ELSE x END"
    ),
    conversions={
        "list": "{0}[CARDINALITY({0})]",
        "json": "{} #>> ARRAY[]::text[]",
        "money": "CAST({} AS NUMERIC)",
    },
    is_finite_time="ISFINITE(x)",
    collated='x COLLATE "C"',
    # A literal in quotes takes the column's type, and true is not 1 here.
    is_flag="x = '{digit}'",
    parsed=f"CASE WHEN x ~ '{_NUMBER}' THEN CAST(x AS DOUBLE PRECISION) END",
    # EXTRACT goes through NUMERIC, which is slow. Without the schema, sqlglot would rewrite
    # date_part as EXTRACT.
    epoch="pg_catalog.date_part('epoch', x)",
    now="pg_catalog.date_part('epoch', CURRENT_TIMESTAMP)",
    clock_in_zone="pg_catalog.date_part('epoch', TO_TIMESTAMP(x) AT TIME ZONE '{zone}')",
    # Adding an interval turns a domain into its base type.
    is_zoned="CAST(PG_TYPEOF(x + INTERVAL '0 DAY') AS TEXT) = 'timestamp with time zone'",
    truncated="CAST(DATE_TRUNC('{unit}', CAST(x AS TIMESTAMP)) AS DATE)",
    midnight="'{day} 00:00:00+00'",
    midnight_is_utc=True,
    # Otherwise the planner pastes each step's expressions into the next until they are too large to
    # plan. Over the source's rows, it would expect a group for each distinct score, and give up
    # parallel workers. MATERIALIZED takes twice the time, so few steps have it.
    materialize="offset",
    finds_cells_by="bucket",
    frames_ranks=True,
    advice=". On a large table, SET jit = off first",
    dbt_config=('pre_hook="SET LOCAL jit = off"',),
    folds_to="lower",
    session=Session(
        read_only=(Setting("SET LOCAL transaction_read_only = on"),),
        # Compiling the later steps' expressions takes far longer than running them.
        settings=(Setting("SET LOCAL jit = off"), Setting(_ROOM_FOR_CELLS)),
        rolls_back_settings=True,
        text_types="25|1042|1043",
        double_types="700|701",
        fraction_types="1700",
        integer_types="20|21|23",
        odd_types={"list": "1005|1007|1016|1021|1022|1231", "json": "114", "money": "790"},
        # A pooler may hand the next transaction to a session that has other prepared statements.
        connect_options={"psycopg": {"prepare_threshold": None}},
    ),
    storage=Storage(
        _TYPES,
        # At a stricter level, a run that waited for the lock would not see the other's rows.
        begin=(Setting("SET TRANSACTION ISOLATION LEVEL READ COMMITTED"),),
        try_lock="SELECT CAST(pg_try_advisory_xact_lock({number}) AS INT)",
        drop_temporary="DROP TABLE IF EXISTS pg_temp.{table}",
        creates_from_select=True,
    ),
)

SQLITE = Dialect(
    name="sqlite",
    sqlglot="sqlite",
    backends=("sqlite",),
    install="fairsql",
    dbt_adapters=("sqlite",),
    text=(
        "CASE WHEN TYPEOF(x) = 'real' AND x = CAST(x AS INTEGER)"
        " THEN CAST(CAST(x AS INTEGER) AS TEXT) ELSE CAST(x AS TEXT) END COLLATE BINARY"
    ),
    exact="x COLLATE BINARY",
    md5="FAIRSQL_MD5(x)",
    # SQLAlchemy replaces FLOOR with a Python function, which is slow and raises on NULL.
    floor="(0 - CEIL(0 - x))",
    # The comparison converts the text only if all of it is a number.
    parsed="CASE WHEN CAST(x AS REAL) = x THEN CAST(x AS REAL) END",
    is_numeric="TYPEOF(x) IN ('integer', 'real')",
    # A number as small as 20250304 is more likely a date than Unix seconds, so it gives NULL.
    epoch="CASE WHEN x >= 1e8 OR TYPEOF(x) = 'text' THEN CAST(UNIXEPOCH(x, 'auto') AS REAL) END",
    now="CAST(UNIXEPOCH('now') AS REAL)",
    date="DATE(x * 86400, 'unixepoch')",
    truncated=(
        "DATE(x, 'start of month',"
        " (-((CAST(SUBSTR(x, 6, 2) AS INTEGER) - 1) % {months})) || ' months')"
    ),
    midnight="'{day}'",
    # Times may be text or Unix seconds, and every number sorts below all text.
    comparable_time="DATE(x, 'auto')",
    constants="numbered",
    materialize="keyword",
    session=Session(
        read_only=(
            Setting("PRAGMA query_only = 1", "PRAGMA query_only", "PRAGMA query_only = {}"),
        ),
        lent_md5="fairsql_md5",
        mistakes=".*(no such (table|column|function)|syntax error).*",
    ),
    storage=Storage(
        {**_TYPES, "date": "TEXT", "timestamp": "TEXT"},
        begin=(
            Setting("PRAGMA busy_timeout = 100", "PRAGMA busy_timeout", "PRAGMA busy_timeout = {}"),
        ),
        try_lock="BEGIN IMMEDIATE",
        # A commit waits for readers.
        once_locked=("PRAGMA busy_timeout = 600000",),
        retype=None,
        current_schema="SELECT 'main'",
        has_schemas=False,
        ignores_case=True,
    ),
)


def _mysql_session(read_only_variable: str) -> Session:
    read_only = f"SET SESSION {read_only_variable} = "
    return Session(
        # START TRANSACTION READ ONLY would still allow DDL.
        read_only=(Setting(read_only + "1", f"SELECT @@{read_only_variable}", read_only + "{}"),),
        settings=(
            Setting("SET time_zone = '+00:00'", "SELECT @@time_zone", "SET time_zone = '{}'"),
        ),
        cancelled_by="other connection",
        connection_id="SELECT CONNECTION_ID()",
        cancel="KILL QUERY {id}",
        mistakes=r".*\((1054|1064|1146|1305), .*",
        advice={
            "MD5 does not exist": (
                "unit needs it: INSTALL COMPONENT 'file://component_classic_hashing'"
            )
        },
        text_types="15|252|253|254",
        fraction_types="0|4|5|246",
        integer_types="1|2|3|8|9",
        odd_types={"bits": "16", "zoned": "7"},
    )


# Text is held as bytes, because every collation that both engines have merges "a" and "a ".
_BYTES = "CAST(CONVERT(x USING utf8mb4) AS BINARY)"

MYSQL = Dialect(
    name="mysql",
    sqlglot="mysql",
    backends=("mysql",),
    install="fairsql[mysql]",
    default_driver="mysql+pymysql",
    dbt_adapters=("mysql", "mariadb"),
    text=_BYTES,
    no_text="CAST(NULL AS CHAR)",
    collated=_BYTES,
    exact=_BYTES,
    conversions={"bits": "{} + 0"},
    folded="CAST(LOWER(TRIM(CONVERT(x USING utf8mb4))) AS BINARY)",
    shown="CONVERT(x USING utf8mb4)",
    integer="CAST(x AS SIGNED)",
    parsed=f"CASE WHEN REGEXP_INSTR(CONVERT(x USING utf8mb4), '{_NUMBER}') = 1"
    " THEN CAST(x AS DOUBLE) END",
    # Compared with a number, any text would be 0.
    is_flag="x = '{digit}'",
    is_numeric="CHARSET(x) = 'binary'",
    epoch="CAST(TIMESTAMPDIFF(SECOND, '1970-01-01', x) AS DOUBLE)",
    now="CAST(UNIX_TIMESTAMP() AS DOUBLE)",
    clock_in_zone=(
        "CAST(TIMESTAMPDIFF(SECOND, '1970-01-01', CONVERT_TZ(DATE_ADD("
        "CAST('1970-01-01' AS DATETIME), INTERVAL (x) SECOND), '+00:00', '{zone}')) AS DOUBLE)"
    ),
    zone_setup="mysql_tzinfo_to_sql /usr/share/zoneinfo | mysql -u root mysql",
    date="DATE_ADD(CAST('1970-01-01' AS DATE), INTERVAL (x) DAY)",
    truncated=(
        "DATE_ADD(MAKEDATE(YEAR(x), 1), INTERVAL (MONTH(x) - 1 - (MONTH(x) - 1) % {months}) MONTH)"
    ),
    midnight_is_utc=True,
    constants="union",
    materialize="limit",
    session=_mysql_session("transaction_read_only"),
)

MARIADB = replace(
    MYSQL,
    name="mariadb",
    backends=("mariadb",),
    default_driver="mariadb+pymysql",
    most_steps=64,
    rescans_extremes=True,
    session=_mysql_session("tx_read_only"),
    storage=Storage(
        {**_TYPES, "text": "MEDIUMTEXT", "timestamp": "DATETIME"},
        begin=(
            # At the default level, INSERT ... SELECT would lock the predictions against writers.
            Setting(
                "SET tx_isolation = 'READ-COMMITTED'",
                "SELECT @@tx_isolation",
                "SET tx_isolation = '{}'",
            ),
            Setting("SET autocommit = 0", "SELECT @@autocommit", "SET autocommit = {}"),
        ),
        unlock="SELECT RELEASE_LOCK('{name}')",
        try_lock="SELECT GET_LOCK('{name}', 0)",
        drop_temporary="DROP TEMPORARY TABLE IF EXISTS {table}",
        table_options=" ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin",
        retype="ALTER TABLE {table} MODIFY {column} {type}",
        current_schema="SELECT DATABASE()",
    ),
)

CLICKHOUSE = Dialect(
    name="clickhouse",
    sqlglot="clickhouse",
    backends=("clickhousedb", "clickhouse"),
    install="fairsql[clickhouse]",
    dbt_adapters=("clickhouse",),
    dbt_copying="CREATE TABLE {copy} ENGINE = MergeTree ORDER BY tuple() AS SELECT * FROM {table}",
    text="CAST(x AS Nullable(String))",
    no_text="CAST(NULL AS Nullable(String))",
    group_text="CASE WHEN x = x THEN CAST(x AS Nullable(String)) END",
    composed="normalizeUTF8NFC(x)",
    narrowed="normalizeUTF8NFKC(x)",
    conversions={"list": "{}[-1]"},
    folded="lowerUTF8(trimBoth(x))",
    double="CAST(x AS Nullable(Float64))",
    integer="CAST(x AS Nullable(Int64))",
    md5="lower(hex(MD5(x)))",
    parsed="toFloat64OrNull(trimBoth(x))",
    epoch="toFloat64(toDateTime64(x, 0, 'UTC'))",
    now="toFloat64(now())",
    clock_in_zone="x + timeZoneOffset(toDateTime64(x, 0, '{zone}'))",
    is_zoned="toTypeName(x) LIKE '%DateTime%'",
    date="addDays(toDate32('1970-01-01'), toInt32(x))",
    truncated="makeDate32(toYear(x), toMonth(x) - (toMonth(x) - 1) % {months}, 1)",
    midnight="'{day}'",
    constants="union",
    aliases_shadow_columns=True,
    session=Session(
        # readonly=2 forbids writes and, unlike readonly=1, still allows the other settings.
        statement_settings={"readonly": "2", "query_id": "{id}", "max_execution_time": "{timeout}"},
        mistakes=r".*\((UNKNOWN_IDENTIFIER|UNKNOWN_TABLE|UNKNOWN_FUNCTION|SYNTAX_ERROR)\).*",
        halves_percent_signs=True,
        odd_types={"list": r"Array\(.*"},
        cancelled_by="other connection",
        cancel="KILL QUERY WHERE query_id = '{id}'",
    ),
)

SPARK = Dialect(
    name="spark",
    narrowed=BY_TRANSLATION,
    sqlglot="spark",
    backends=("hive",),
    install="pyhive[hive_pure_sasl]",
    dbt_adapters=("spark", "databricks"),
    limits_passes=True,
    text=(
        "CASE WHEN TYPEOF(x) IN ('double', 'float')"
        " THEN REGEXP_REPLACE(CAST(x AS STRING), '[.]0$', '') ELSE CAST(x AS STRING) END"
    ),
    group_text=(
        "CASE WHEN TYPEOF(x) NOT IN ('double', 'float') THEN CAST(x AS STRING)"
        " WHEN CAST(x AS STRING) <> 'NaN' THEN REGEXP_REPLACE(CAST(x AS STRING), '[.]0$', '') END"
    ),
    conversions={"list": "ELEMENT_AT({}, -1)"},
    session=Session(odd_types={"list": "array<.*"}),
    no_text="CAST(NULL AS STRING)",
    is_flag="CAST(x AS DOUBLE) = {digit}",
    # Only TIMESTAMP is an instant; casting the other types to it would apply the session's zone.
    epoch=(
        "CASE WHEN TYPEOF(x) = 'timestamp' THEN CAST(CAST(x AS TIMESTAMP) AS DOUBLE)"
        " ELSE UNIX_DATE(CAST(x AS DATE)) * 86400e0"
        " + HOUR(x) * 3600 + MINUTE(x) * 60 + SECOND(x) END"
    ),
    now="CAST(CURRENT_TIMESTAMP() AS DOUBLE)",
    clock_in_zone="CAST(FROM_UTC_TIMESTAMP(TIMESTAMP_SECONDS(x), '{zone}') AS DOUBLE)",
    is_zoned="TYPEOF(x) = 'timestamp'",
    date="DATE_FROM_UNIX_DATE(CAST(x AS INT))",
    truncated="TRUNC(x, '{unit}')",
    substitutes_variables=True,
    # Each implicit cast costs the analyzer a pass, and it gives up after 100.
    double_literals=True,
)

TRINO = Dialect(
    name="trino",
    sqlglot="trino",
    backends=("trino",),
    install="fairsql[trino]",
    dbt_adapters=("trino",),
    # A cast would write the double 1.5 as 1.5E0.
    text=(
        "CASE WHEN x IS NULL THEN NULL WHEN TYPEOF(x) IN ('double', 'real')"
        " THEN REGEXP_REPLACE(FORMAT('%s', x), '[.]0$', '') ELSE CAST(x AS VARCHAR) END"
    ),
    group_text=(
        "CASE WHEN x IS NULL OR x <> x THEN NULL WHEN TYPEOF(x) IN ('double', 'real')"
        " THEN REGEXP_REPLACE(FORMAT('%s', x), '[.]0$', '') ELSE CAST(x AS VARCHAR) END"
    ),
    composed="NORMALIZE(x)",
    narrowed="NORMALIZE(x, NFKC)",
    md5="LOWER(TO_HEX(MD5(TO_UTF8(x))))",
    epoch=(
        "CASE WHEN TYPEOF(x) LIKE '%with time zone'"
        " THEN TO_UNIXTIME(CAST(x AS TIMESTAMP(6) WITH TIME ZONE))"
        " ELSE TO_UNIXTIME(WITH_TIMEZONE(CAST(x AS TIMESTAMP(6)), 'UTC')) END"
    ),
    is_flag="CAST(x AS DOUBLE) = {digit}",
    now="TO_UNIXTIME(CURRENT_TIMESTAMP)",
    clock_in_zone=(
        "x + 3600 * TIMEZONE_HOUR(FROM_UNIXTIME(x, '{zone}'))"
        " + 60 * TIMEZONE_MINUTE(FROM_UNIXTIME(x, '{zone}'))"
    ),
    is_zoned="TYPEOF(x) LIKE '%with time zone'",
    date="DATE_ADD('day', CAST(x AS BIGINT), DATE '1970-01-01')",
    truncated="DATE_TRUNC('{unit}', x)",
    session=Session(mistakes=".*name=(\\w+_NOT_FOUND|SYNTAX_ERROR|TYPE_MISMATCH).*"),
)
