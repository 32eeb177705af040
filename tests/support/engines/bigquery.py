"""BigQuery's dialect, on a third party's build of Google's ZetaSQL. It is not the service."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from unittest import mock

import sqlglot
from sqlglot import exp

from tests.support.engines.base import INSTALLED, Engine, require_module

TYPE_KINDS = {
    "text": "TYPE_STRING",
    "int": "TYPE_INT64",
    "double": "TYPE_DOUBLE",
    "float32": "TYPE_DOUBLE",
    "decimal": "TYPE_NUMERIC",
    "bool": "TYPE_BOOL",
    "date": "TYPE_DATE",
    "timestamp": "TYPE_DATETIME",
    "timestamptz": "TYPE_TIMESTAMP",
}
PLAIN_FIELDS = {
    "text": "string_value",
    "int": "int64_value",
    "double": "double_value",
    "float32": "double_value",
    "bool": "bool_value",
}
EPOCH = date(1970, 1, 1)
NUMERIC_SCALE = 9
# How ZetaSQL packs a DATETIME into one integer: each part's lowest bit and width.
DATETIME_BITS = {
    "year": (26, 14),
    "month": (22, 4),
    "day": (17, 5),
    "hour": (12, 5),
    "minute": (6, 6),
    "second": (0, 6),
}


def _write(cell, value, kind):
    if value is None:
        return
    if kind == "decimal":
        cell.numeric_value = int(value.scaleb(NUMERIC_SCALE)).to_bytes(16, "little", signed=True)
    elif kind == "date":
        cell.date_value = (value - EPOCH).days
    elif kind == "timestamp":
        cell.datetime_value.nanos = value.microsecond * 1000
        cell.datetime_value.bit_field_datetime_seconds = sum(
            getattr(value, part) << lowest for part, (lowest, _) in DATETIME_BITS.items()
        )
    elif kind == "timestamptz":
        cell.timestamp_value.FromDatetime(value)
    else:
        setattr(cell, PLAIN_FIELDS[kind], value)


def _read(cell):
    field = cell.WhichOneof("value")
    if field is None:
        return None
    value = getattr(cell, field)
    if field == "numeric_value":
        return Decimal(int.from_bytes(value, "little", signed=True)).scaleb(-NUMERIC_SCALE)
    if field == "date_value":
        return EPOCH + timedelta(days=value)
    if field == "datetime_value":
        parts = {
            part: (value.bit_field_datetime_seconds >> lowest) % 2**width
            for part, (lowest, width) in DATETIME_BITS.items()
        }
        return datetime(**parts, microsecond=value.nanos // 1000)
    if field == "timestamp_value":
        return value.ToDatetime(UTC)
    return value


def _without_whole_table_windows(sql):
    """The same query, with each `aggregate OVER ()` computed once and joined to the rows.

    ZetaSQL's evaluator aggregates the whole frame again for every row, which takes minutes.
    """
    if "OVER ()" not in sql:
        return sql
    tree = sqlglot.parse_one(sql, read="bigquery")
    for stage in tree.ctes:
        select = stage.this
        windows = [w for w in select.find_all(exp.Window) if w.sql().endswith("OVER ()")]
        reshaped = select.find(exp.Join, exp.Where, exp.Group)
        if not windows or reshaped or any(isinstance(e, exp.Star) for e in select.expressions):
            continue
        whole = exp.select().from_(select.args["from_"].this.copy())
        for i, window in enumerate(windows):
            whole.select(window.this.as_(f"whole_{i}"), copy=False)
            window.replace(exp.column(f"whole_{i}"))
        select.join(whole.subquery("whole_table"), join_type="cross", copy=False)
    return tree.sql("bigquery")


class BigQuery(Engine):
    name = "bigquery"

    def start(self):
        self.api = require_module("zetasql.api")
        self.models = require_module("zetasql.types")
        # The package builds its own Config, and offers no way to pass one.
        with mock.patch("zetasql.core.wasm_client.Config", self.compiler_settings):
            self.service = require_module("zetasql.core").ZetaSqlLocalService.get_instance()
        self.language = self.models.LanguageOptions.maximum_features()
        # The external mode has BigQuery's types only: no INT32, FLOAT or DOUBLE.
        self.language.product_mode = self.models.ProductMode.PRODUCT_EXTERNAL
        self.schemas = {}
        self.contents = {}

    def compiler_settings(self):
        """ZetaSQL is 28 MB of WebAssembly, which takes about a minute to compile: cache it."""
        config = require_module("wasmtime").Config()
        # The evaluator recurses once for every stage and every level of an expression.
        config.max_wasm_stack = 2 * 2**20
        settings = self.folder / "cache.toml"
        settings.write_text(f"[cache]\ndirectory = '{INSTALLED / 'zetasql-cache'}'\n")
        config.cache = str(settings)
        return config

    def quote(self, name):
        return "`" + re.sub(r"[\\`]", r"\\\g<0>", name) + "`"

    def create(self, table, columns):
        schema = self.api.TableBuilder(table)
        for name, kind in columns.items():
            schema.add_column(name, self.models.TypeKind[TYPE_KINDS[kind]])
        self.schemas[table] = schema.build()
        self.contents[table] = self.models.TableContent().to_proto()
        self.contents[table].table_data.SetInParent()

    def insert(self, table, columns, rows):
        for row in rows:
            cells = self.contents[table].table_data.row.add().cell
            for value, kind in zip(row, columns.values(), strict=True):
                _write(cells.add(), value, kind)

    def run(self, sql):
        # Tables travel with every request, so send only those that the statement mentions.
        tables = [table for table in self.schemas if table in sql]
        catalog = self.api.CatalogBuilder("fairsql").with_builtin_functions(
            self.models.ZetaSQLBuiltinFunctionOptions(language_options=self.language)
        )
        for table in tables:
            catalog.add_table(self.schemas[table])
        options = self.models.AnalyzerOptions(
            language_options=self.language, default_timezone="UTC"
        )
        if (evaluated := _without_whole_table_windows(sql)) != sql:
            # The analyzer judges the statement exactly as it was written.
            self.service.wasm_client.call_grpc_func(
                "ZetaSqlLocalService_Analyze",
                self.models.AnalyzeRequest(
                    sql_statement=sql, options=options, simple_catalog=catalog.build()
                ).to_proto(),
            )
        request = self.models.EvaluateQueryRequest(
            sql=evaluated, options=options, simple_catalog=catalog.build()
        ).to_proto()
        for table in tables:
            request.table_content[table].CopyFrom(self.contents[table])
        # The package's wrappers of these messages are slow on thousands of rows.
        response = self.service.wasm_client.call_grpc_func(
            "ZetaSqlLocalService_EvaluateQuery",
            request,
            type(self.models.EvaluateQueryResponse().to_proto()),
        )
        names = [column.name for column in response.prepared.columns]
        return [
            dict(zip(names, map(_read, row.cell), strict=True))
            for row in response.content.table_data.row
        ]
