"""One run of a spec against a source."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from fairsql.errors import DataError
from fairsql.run import fetch, locate, notes
from fairsql.run.derive import Tally
from fairsql.run.each_model import Diagnoses
from fairsql.sources.database import Database
from fairsql.spec import Spec


@dataclass(frozen=True)
class Run:
    """A tally, with where it came from and what was found in it."""

    tally: Tally
    # Writes the statement that gives the tally.
    sql: Callable[[], str]
    description: str
    engine: str
    made_at: datetime.datetime
    # None where it would give away a hidden total.
    n_rows: int | None
    score_span: tuple[float, float] | None
    first_notes: list[str]
    problems: list[str]
    # For whoever runs the audit. Unlike the notes, they go in nothing that may be shared.
    warnings: list[str] = field(default_factory=list)
    # Under `suppress_below`, the counts that the impact page may give beside its categories. By a
    # slice's values and an attribute: the unknown rows, or for "(all)" those without a decision.
    safe_counts: Mapping[tuple[object, ...], float] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        tally: Tally,
        sql: Callable[[], str],
        description: str,
        engine: str,
        early_notes: tuple[str, ...] = (),
    ) -> Run:
        diagnosis, now = Diagnoses(tally), datetime.datetime.now(datetime.UTC)
        problems = diagnosis.problems(description)
        found = [*early_notes] + ([] if problems else diagnosis.said(notes.on_columns))
        n_rows, span = diagnosis.n_rows, diagnosis.score_span
        if not problems:
            # What only the whole tally shows is now known, and no statement need look again.
            tally = replace(tally, plan=diagnosis.known(tally.plan))
        return cls(tally, sql, description, engine, now, n_rows, span, found, problems)

    @cached_property
    def notes(self) -> list[str]:
        """Some rest on the result tables, which are not derived until they are wanted."""
        return self.first_notes + ([] if self.problems else [*notes.notes(self.tally)])

    @property
    def subject(self) -> str:
        """What was audited, and its size."""
        return self.description + ("" if self.n_rows is None else f": {self.n_rows:,} rows")

    def require_sound(self) -> Run:
        if self.problems:
            raise DataError("\n".join(self.problems))
        return self


def scan(spec: Spec, database: Database) -> Run:
    located = locate.locate(spec, database)
    tally = fetch.scanned(spec, database, located)
    sql = partial(fetch.scan_statement, spec, database.dialect, located.source)
    return Run.of(tally, sql, located.description, database.engine, located.notes)
