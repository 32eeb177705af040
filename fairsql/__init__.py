"""Audit a model's predictions for fairness where the data lives."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from fairsql.errors import FairsqlError
from fairsql.version import VERSION

if TYPE_CHECKING:
    from fairsql.api import audit, materialize, to_sql
    from fairsql.frames import Audit
    from fairsql.spec import Spec
    from fairsql.store.outcome import Materialized

__all__ = ["Audit", "FairsqlError", "Materialized", "Spec", "audit", "materialize", "to_sql"]
__version__ = VERSION

# Imported on first use, so that the command starts without pandas and DuckDB.
_HOMES = {"Audit": "frames", "Materialized": "store.outcome", "Spec": "spec"}
_HOMES |= dict.fromkeys(["audit", "materialize", "to_sql"], "api")


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'fairsql' has no attribute {name!r}")
    return getattr(import_module(f"fairsql.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
