"""The HTML report and its charts. Only these need the `report` extra."""

from __future__ import annotations

from importlib.util import find_spec

from fairsql.errors import SpecError


def require_extra() -> None:
    if missing := [name for name in ("altair", "vl_convert") if not find_spec(name)]:
        raise SpecError(
            f"reports and charts need {', '.join(missing)}. "
            "Install the report extra: pip install 'fairsql[report]'"
        )
