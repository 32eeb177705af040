"""Audit a model's predictions for fairness where the data lives."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from fairsql.errors import FairsqlError
from fairsql.version import VERSION

if TYPE_CHECKING:
    from fairsql.api import audit, to_sql
    from fairsql.frames import Audit
    from fairsql.spec import Spec

__all__ = ["Audit", "FairsqlError", "Spec", "audit", "to_sql"]
__version__ = VERSION

# Imported on first use, so that the command starts without pandas and DuckDB.
_HOMES = {"audit": "api", "to_sql": "api", "Audit": "frames", "Spec": "spec"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'fairsql' has no attribute {name!r}")
    return getattr(import_module(f"fairsql.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
