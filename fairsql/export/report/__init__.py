"""The HTML report and its charts. Only these need the `report` extra."""

from __future__ import annotations

from importlib.util import find_spec

from fairsql.errors import SpecError


def require_layout(layout: str, form: str, description: str | None) -> None:
    if layout not in ("full", "impact"):
        raise SpecError(f'unknown layout "{layout}". Give "full" or "impact".')
    if layout == "impact":
        return
    if form == "markdown" or description is not None:
        what = "Markdown" if form == "markdown" else "a description"
        raise SpecError(f"only the impact page has {what}. Give --layout impact.")
    require_extra()


def require_extra() -> None:
    if missing := [name for name in ("altair", "vl_convert", "jinja2") if not find_spec(name)]:
        raise SpecError(
            f"reports and charts need {', '.join(missing)}. "
            "Install the report extra: pip install 'fairsql[report]'"
        )
