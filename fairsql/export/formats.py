"""Result tables as JSON, CSV and Markdown."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from fairsql.export.text import MAY_HIDE_A_GAP, markdown_cell, markdown_row
from fairsql.export.verdict_counts import VerdictCounts
from fairsql.run import Run
from fairsql.run.results import Results
from fairsql.values import as_number, visible

_FORMULA_START = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")


def as_json(run: Run, tables: Iterable[str], notes: list[str], **others: Any) -> str:
    document = {name: run.results.published(name) for name in tables}
    return json_text({**document, **others, "notes": notes, "name": run.spec.name})


def json_text(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def as_csv(results: Results, table: str) -> str:
    rows: list[Iterable[Any]] = [
        results.kinds(table),
        *(r.values() for r in results.published(table)),
    ]
    return "".join(",".join(map(_csv_cell, row)) + "\n" for row in rows)


def _csv_cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value).lower()
    text = visible(value, keep="\n\t")
    if _FORMULA_START.match(text) and as_number(text) is None:
        # A spreadsheet would run it. The apostrophe marks it as text.
        text = "'" + text
    # The csv module would leave a semicolon bare, and in some locales that starts a new cell.
    return '"' + text.replace('"', '""') + '"' if re.search('[,;"\n\t]|^$', text) else text


def as_markdown(results: Results, table: str) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.4g}" if abs(value) < 0.001 else f"{value:.4f}".rstrip("0").rstrip(".")
        if isinstance(value, str):
            return markdown_cell(value)
        return "" if value is None else str(value).lower()

    kinds = results.kinds(table)
    rule = ["---:" if kind in ("integer", "double") else "---" for kind in kinds.values()]
    rows = [map(cell, kinds), rule, *(map(cell, r.values()) for r in results.published(table))]
    # Every other table has a row for each hidden group.
    caution = f"\n{MAY_HIDE_A_GAP}\n" if table == "findings" and results.has_hidden_groups else ""
    if table == "findings" and not results.records(table):
        caution += f"\n{markdown_cell(VerdictCounts.of(results).no_gap())}\n"
    return "".join(markdown_row(row) + "\n" for row in rows) + caution
