"""What `fairsql.materialize` returns."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, field


@dataclass
class Materialized:
    """What a run did, and what it has to tell the user."""

    # Its number in NAME_runs, and the source rows that the whole history now covers. A dry run has
    # neither.
    run_number: int | None = None
    n_rows: int | None = None
    # The first period that it read, unless it read all or none, and the first day not read whole.
    scanned_from: datetime.date | None = None
    scanned_until: datetime.date | None = None
    # The tally and the result tables that are now up to date.
    tables: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list, repr=False)
