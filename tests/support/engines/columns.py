"""The column types that tests can load, and their values."""

import math
import struct
from decimal import Decimal

import pyarrow as pa

ARROW_TYPES = {
    "text": pa.string(),
    "int": pa.int64(),
    "double": pa.float64(),
    "float32": pa.float32(),
    "decimal": pa.decimal128(10, 4),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}

STANDARD_TYPES = {
    "text": "VARCHAR",
    "int": "BIGINT",
    "double": "DOUBLE PRECISION",
    "float32": "REAL",
    "decimal": "DECIMAL(10, 4)",
    "bool": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
}


def coerce(value, kind, *, nan, infinity):
    """Round here, so that an engine without the type holds the same number as the others."""
    if value is None:
        return None
    if kind == "decimal":
        number = Decimal(str(value))
        return number.quantize(Decimal("0.0001")) if number.is_finite() else None
    if kind in ("double", "float32"):
        number = float(value)
        if (math.isnan(number) and not nan) or (math.isinf(number) and not infinity):
            return None
        return struct.unpack("f", struct.pack("f", number))[0] if kind == "float32" else number
    if kind == "int":
        return int(value)
    if kind == "bool":
        return bool(value)
    return value


def arrow_table(columns, rows):
    return pa.table(
        {
            name: pa.array([row[position] for row in rows], ARROW_TYPES[kind])
            for position, (name, kind) in enumerate(columns.items())
        }
    )
