"""The properties file, which describes every model and column."""

from __future__ import annotations

import re
from collections.abc import Mapping

import yaml

from fairsql.export.dbt import jinja
from fairsql.export.dbt.audit import DbtAudit
from fairsql.sql.history import added
from fairsql.sql.tally.roll_up import tally_columns
from fairsql.values import slug


def descriptions(audit: DbtAudit, markers: Mapping[str, str]) -> str:
    plans = list(audit.plans.values())
    of_tally = {column.name: column.meaning for column in tally_columns(plans[0])}
    if audit.question.period:
        of_tally |= added.MEANINGS
        # A marker column whose name depends on a var() can't be listed.
        of_tally |= {n: text for n, text in markers.items() if not re.match(jinja.PLACEHOLDER, n)}
    about = "Additive counts and sums. The only model that reads the predictions."
    described = [("tally", about, of_tally)] + [
        (
            table.name,
            table.description,
            {c.name: c.meaning for c in table.stored_columns(audit.question)},
        )
        for table in audit.tables
    ]
    models = [
        {
            "name": audit.model(table),
            "description": description,
            "columns": [
                {"name": jinja.escape(name), "description": jinja.escape(meaning)}
                | ({} if slug(name) == name else {"quote": True})
                for name, meaning in columns.items()
            ],
        }
        for table, description, columns in described
    ]
    document = {"version": 2, "models": models}
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=100)
