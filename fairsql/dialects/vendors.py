"""Hosted and commercial engines, which the tests compile for or run on a stand-in."""

from __future__ import annotations

from dataclasses import replace

from fairsql.dialects.declaration import Dialect, Session, Setting
from fairsql.dialects.engines import BY_TRANSLATION, POSTGRES, SPARK, TRINO

DATABRICKS = replace(
    SPARK,
    name="databricks",
    sqlglot="databricks",
    backends=("databricks",),
    install="fairsql[databricks]",
    dbt_adapters=("databricks",),
    # sqlglot writes UNIX_DATE as DATEDIFF(DAY, ...), which counts whole days of 86400 seconds
    # between two midnights in the session's zone, and so can be one short in summer time.
    epoch=(
        "CASE WHEN TYPEOF(x) = 'timestamp' THEN CAST(CAST(x AS TIMESTAMP) AS DOUBLE) ELSE CAST("
        "MAKE_TIMESTAMP(YEAR(x), MONTH(x), DAY(x), HOUR(x), MINUTE(x), SECOND(x), 'UTC')"
        " AS DOUBLE) END"
    ),
    session=Session(
        mistakes=r".*\[(TABLE_OR_VIEW_NOT_FOUND|UNRESOLVED_|PARSE_SYNTAX_ERROR).*",
        odd_types={"list": "array"},
    ),
)

ATHENA = replace(
    TRINO,
    name="athena",
    backends=("awsathena",),
    install="pyathena[sqlalchemy]",
    dbt_adapters=("athena",),
    most_bytes=262_144,
    session=Session(mistakes=r".*((TABLE|COLUMN|FUNCTION)_NOT_FOUND|SYNTAX_ERROR|TYPE_MISMATCH).*"),
)

BIGQUERY = Dialect(
    name="bigquery",
    sqlglot="bigquery",
    backends=("bigquery",),
    install="fairsql[bigquery]",
    dbt_adapters=("bigquery",),
    text="CAST(x AS STRING)",
    group_text="CASE WHEN x = x THEN CAST(x AS STRING) END",
    composed="NORMALIZE(x)",
    narrowed=f"NORMALIZE({BY_TRANSLATION})",
    no_text="CAST(NULL AS STRING)",
    is_flag="CAST(x AS STRING) IN ('{digit}', '{word}')",
    double="CAST(x AS FLOAT64)",
    integer="CAST(x AS INT64)",
    md5="TO_HEX(MD5(x))",
    parsed="SAFE_CAST(x AS FLOAT64)",
    epoch="CAST(UNIX_SECONDS(CAST(x AS TIMESTAMP)) AS FLOAT64)",
    now="CAST(UNIX_SECONDS(CURRENT_TIMESTAMP()) AS FLOAT64)",
    clock_in_zone=(
        "CAST(UNIX_SECONDS(CAST(DATETIME(TIMESTAMP_SECONDS(CAST(x AS INT64)), '{zone}')"
        " AS TIMESTAMP)) AS FLOAT64)"
    ),
    is_zoned="CAST(x AS STRING) LIKE '%+%'",
    date="DATE_FROM_UNIX_DATE(CAST(x AS INT64))",
    truncated="DATE_TRUNC(x, {unit})",
    midnight="'{day}'",
    midnight_is_utc=True,
    comparable_time="DATE(x)",
    # A threshold is a FLOAT64, which can't be partitioned by.
    partition_key="CAST(x AS STRING)",
    session=Session(
        cancelled_by="job",
        mistakes=r".*(Not found: (Table|Dataset)|'invalidQuery'|must be qualified with).*",
        advice={
            "limit for bytes billed": (
                "Raise maximum_bytes_billed in the URL, or read fewer partitions with --where."
            ),
            "without a filter over column": (
                "Put a filter on that column inside --query, in place of --table."
            ),
            "No such file|Is a directory|Service account info|Expecting value": (
                "Set credentials_path in the URL to a service account's JSON key, or leave it out "
                "and run gcloud auth application-default login"
            ),
            "default credentials were not found": (
                "Run gcloud auth application-default login, or add ?credentials_path=key.json"
            ),
        },
        # The driver would warn that the Storage API's package is absent. A tally needs none.
        connect_options={"bigquery": {"prefer_bqstorage_client": False}},
    ),
)

SNOWFLAKE = Dialect(
    name="snowflake",
    sqlglot="snowflake",
    backends=("snowflake",),
    install="fairsql[snowflake]",
    dbt_adapters=("snowflake",),
    narrowed=BY_TRANSLATION,
    epoch="CAST(DATE_PART(EPOCH_SECOND, x) AS DOUBLE)",
    now="CAST(DATE_PART(EPOCH_SECOND, CURRENT_TIMESTAMP()) AS DOUBLE)",
    clock_in_zone=(
        "CAST(DATE_PART(EPOCH_SECOND, CONVERT_TIMEZONE('UTC', '{zone}',"
        " DATEADD(SECOND, CAST(x AS BIGINT), CAST('1970-01-01' AS TIMESTAMP_NTZ)))) AS DOUBLE)"
    ),
    is_zoned="TYPEOF(TO_VARIANT(x)) IN ('TIMESTAMP_TZ', 'TIMESTAMP_LTZ')",
    date="CAST(DATEADD(DAY, CAST(x AS INT), CAST('1970-01-01' AS DATE)) AS DATE)",
    folds_to="upper",
    session=Session(
        cancelled_by="same session",
        connection_id="SELECT CURRENT_SESSION()",
        cancel="SELECT SYSTEM$CANCEL_ALL_QUERIES({id})",
        # A name or a word that does not compile has the state 42000, or 02000 if it is an object's.
        mistakes=r"(42(?!501)\w+|22\w+|02000) .*",
        text_types="2",
        fraction_types="1",
        scaled_types="0",
        advice={
            r"module 'sqlalchemy\.[\w.]+' has no attribute": (
                "snowflake-sqlalchemy 1 needs SQLAlchemy 2.0. Run pip install 'fairsql[snowflake]'"
            ),
            "No active warehouse": "Add ?warehouse=NAME to the URL.",
        },
    ),
)

# Of a time without a zone, Redshift gives the seconds as an INTEGER, which ends in 2038.
_REDSHIFT_EPOCH = "pg_catalog.date_part('epoch', CAST({} AS TIMESTAMPTZ))"

REDSHIFT = replace(
    POSTGRES,
    finds_cells_by="ladder",
    frames_ranks=False,
    name="redshift",
    # In Redshift a bare literal has no type, and can't be grouped or joined on.
    constant_text="CAST(x AS VARCHAR(1024))",
    sqlglot="redshift",
    backends=("redshift",),
    install="fairsql[redshift]",
    default_driver="redshift+psycopg2",
    dbt_adapters=("redshift",),
    # No expression turns every type into text: a boolean column must be cast to an integer first.
    text="CAST(x AS VARCHAR)",
    group_text=None,
    composed="x",
    narrowed=BY_TRANSLATION,
    conversions={},
    is_finite_time=None,
    epoch=_REDSHIFT_EPOCH.format("x"),
    now=_REDSHIFT_EPOCH.format("CURRENT_TIMESTAMP"),
    clock_in_zone=_REDSHIFT_EPOCH.format(
        "CONVERT_TIMEZONE('UTC', '{zone}',"
        " CAST('1970-01-01' AS TIMESTAMP) + CAST(x AS BIGINT) * INTERVAL '1 SECOND')"
    ),
    # Only a time with a zone is written with an offset after its minutes.
    is_zoned="CAST(x AS VARCHAR) ~ ':.*[-+]'",
    nests_with=False,
    collated="x",
    constants="union",
    materialize=None,
    advice="",
    dbt_config=(),
    session=replace(
        POSTGRES.session,
        read_only=(Setting("SET TRANSACTION READ ONLY"),),
        settings=(),
        rolls_back_settings=False,
        error_ends_transaction=True,
        cancelled_by="other connection",
        connection_id="SELECT PG_BACKEND_PID()",
        cancel="SELECT PG_CANCEL_BACKEND({id})",
        # redshift_connector gives the SQLSTATE only in the message.
        mistakes=r"(.*'C': ')?(42(?!501|000)|22)\w+[ '].*",
    ),
    storage=None,
)

_BIT = "CASE WHEN x THEN 1 WHEN NOT x THEN 0 END"
_IN_UTC = "CAST(SWITCHOFFSET(CAST(x AS DATETIMEOFFSET), '+00:00') AS DATETIME2)"

SQL_SERVER = Dialect(
    name="sqlserver",
    sqlglot="tsql",
    backends=("mssql", "tsql"),
    install="pyodbc",
    default_driver="mssql+pyodbc",
    dbt_adapters=("sqlserver",),
    dbt_copying="SELECT * INTO {copy} FROM {table}",
    text="CAST(x AS NVARCHAR(1000)) COLLATE Latin1_General_100_BIN2",
    exact="CAST(x AS NVARCHAR(1000)) COLLATE Latin1_General_100_BIN2",
    double="CAST(x AS FLOAT)",
    boolean=f"CAST({_BIT} AS BIT)",
    # Under this collation a VARCHAR is UTF-8. An expression may be given only one collation.
    hashed_text="CAST(x AS NVARCHAR(1000)) COLLATE Latin1_General_100_BIN2_UTF8",
    md5="LOWER(CONVERT(VARCHAR(32), HASHBYTES('MD5', CAST(x AS VARCHAR(4000))), 2))",
    joinable="x COLLATE DATABASE_DEFAULT",
    # An empty string would be cast to 0.
    parsed="TRY_CAST(NULLIF(x, '') AS FLOAT)",
    epoch=f"CAST(DATEDIFF_BIG(SECOND, CAST('1970-01-01' AS DATETIME2), {_IN_UTC}) AS FLOAT)",
    now="CAST(DATEDIFF_BIG(SECOND, CAST('1970-01-01' AS DATETIME2), SYSUTCDATETIME()) AS FLOAT)",
    date="DATEADD(DAY, CAST(x AS INT), CAST('1970-01-01' AS DATE))",
    truncated="DATEFROMPARTS(YEAR(x), MONTH(x) - (MONTH(x) - 1) % {months}, 1)",
    midnight="CAST('{day}' AS DATE)",
    midnight_is_utc=True,
    national_literals=True,
    nests_with=False,
    nests_order=False,
    session=Session(
        mistakes=".*(Invalid (object|column) name|Incorrect syntax).*",
        advice={
            "libodbc": (
                "Install unixODBC (apt-get install unixodbc, or brew install unixodbc), and "
                "Microsoft's ODBC Driver 18 for SQL Server."
            ),
            "Data source name not found|Can't open lib": (
                "Install Microsoft's ODBC driver, and name it in the URL: "
                "?driver=ODBC+Driver+18+for+SQL+Server"
            ),
        },
        text_types="<class 'str'>",
        integer_types="<class 'int'>",
    ),
)

# Fabric's warehouse can't store NVARCHAR. Its VARCHAR is UTF-8, and so are its plain literals.
_FABRIC_TEXT = "CAST(x AS VARCHAR(4000)) COLLATE Latin1_General_100_BIN2_UTF8"

FABRIC = replace(
    SQL_SERVER,
    name="fabric",
    # Its URLs are SQL Server's, so only --dialect chooses it.
    backends=(),
    dbt_adapters=("fabric",),
    text=_FABRIC_TEXT,
    exact=_FABRIC_TEXT,
    hashed_text=None,
    no_text="CAST(NULL AS VARCHAR(4000))",
    national_literals=False,
    # Fabric has no column type with a time zone offset.
    epoch=(
        "CAST(DATEDIFF_BIG(SECOND, CAST('1970-01-01' AS DATETIME2), CAST(x AS DATETIME2)) AS FLOAT)"
    ),
)

_ORACLE_EPOCH = (
    "TO_BINARY_DOUBLE(ROUND((CAST(SYS_EXTRACT_UTC(CAST({} AS TIMESTAMP WITH TIME ZONE)) AS DATE)"
    " - TO_DATE('1970-01-01', 'YYYY-MM-DD')) * 86400))"
)

ORACLE = Dialect(
    name="oracle",
    sqlglot="oracle",
    backends=("oracle",),
    install="oracledb",
    default_driver="oracle+oracledb",
    dbt_adapters=("oracle",),
    text="CAST(x AS VARCHAR2(1000))",
    no_text="CAST(NULL AS VARCHAR2(1000))",
    # sqlglot writes a cast to BINARY_DOUBLE as DOUBLE PRECISION, which is decimal and has no NaN.
    double="TO_BINARY_DOUBLE(x)",
    boolean=_BIT,
    md5="LOWER(RAWTOHEX(STANDARD_HASH(x, 'MD5')))",
    parsed="TO_BINARY_DOUBLE(TO_NUMBER(x DEFAULT NULL ON CONVERSION ERROR))",
    epoch=_ORACLE_EPOCH.format("x"),
    now=_ORACLE_EPOCH.format("SYSTIMESTAMP"),
    clock_in_zone=(
        "TO_BINARY_DOUBLE(ROUND((CAST(FROM_TZ(CAST(TO_DATE('1970-01-01', 'YYYY-MM-DD')"
        " + CAST(x AS NUMBER) / 86400 AS TIMESTAMP), 'UTC') AT TIME ZONE '{zone}' AS DATE)"
        " - TO_DATE('1970-01-01', 'YYYY-MM-DD')) * 86400))"
    ),
    # The codes of TIMESTAMP WITH TIME ZONE and WITH LOCAL TIME ZONE, as a column or computed.
    is_zoned="SUBSTR(DUMP(x), 5, 3) IN ('181', '188', '231', '232')",
    date="TO_DATE('1970-01-01', 'YYYY-MM-DD') + CAST(x AS INT)",
    truncated="ADD_MONTHS(TRUNC(x, 'MM'), -MOD(EXTRACT(MONTH FROM x) - 1, {months}))",
    constants="union",
    dual="dual",
    nests_with=False,
    folds_to="upper",
    session=Session(
        read_only=(Setting("SET TRANSACTION READ ONLY"),),
        settings=(
            Setting(
                "ALTER SESSION SET TIME_ZONE = '+00:00'",
                "SELECT SESSIONTIMEZONE FROM dual",
                "ALTER SESSION SET TIME_ZONE = '{}'",
            ),
        ),
        mistakes=".*ORA-(00904|00936|00942|01722).*",
        advice={
            "ORA-12505|DPY-6003": "The URL's path is a SID. Write /?service_name=NAME instead."
        },
        scaled_types=".*DB_TYPE_NUMBER>",
    ),
)
