"""One run of a spec against a source."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from fairsql.errors import DataError
from fairsql.plan import question_of
from fairsql.run import fetch, locate, notes, repeating_ids
from fairsql.run.each_model import Diagnoses
from fairsql.run.local_database import Record
from fairsql.run.note import Note
from fairsql.run.remedies import Origin
from fairsql.run.results import Results
from fairsql.sources.database import Database
from fairsql.spec import Spec


@dataclass(frozen=True)
class Run:
    """An audit's results, with where they came from and what was found in the data."""

    # The spec as it was given. `results.question` has it with every default filled in.
    spec: Spec
    results: Results
    # Writes the statement that gives the tally.
    sql: Callable[[], str]
    description: str
    engine: str
    made_at: datetime.datetime
    # None if the count would let a reader work out the total of a hidden slice.
    n_rows: int | None
    score_span: tuple[float, float] | None
    # The notes that need no result table, and the errors in the data that stop an audit.
    first_notes: list[Note]
    problems: list[str]
    # For each column of yes and no: how it writes yes.
    words_for_yes: Mapping[str, str] = field(default_factory=dict)
    # Without `unit`: a column that seems to identify people, and has some in several rows.
    repeating_id: str | None = None
    # For whoever runs the audit. Unlike the notes, they go in nothing that may be shared.
    warnings: list[str] = field(default_factory=list)
    # Under `suppress_below`, the counts that the impact page may give beside its categories. A key
    # is a slice's values and then an attribute. The count is of the rows whose group is unknown,
    # or for the attribute "(all)", of the rows without a decision.
    safe_counts: Mapping[tuple[object, ...], float] = field(default_factory=dict)
    # Where only new alerts are to block: the rows that blocked in each of the last two runs.
    blocked_before: list[list[Record]] | None = None

    @classmethod
    def of(
        cls,
        spec: Spec,
        results: Results,
        sql: Callable[[], str],
        description: str,
        engine: str,
        origin: Origin,
        early_notes: tuple[str, ...] = (),
    ) -> Run:
        diagnosis, now = Diagnoses(results), datetime.datetime.now(datetime.UTC)
        problems = diagnosis.problems(description, origin)
        found = [Note(advice=text) for text in early_notes]
        found += [] if problems else diagnosis.messages(notes.on_columns)
        has_yes = results.question.task.has_one_positive_class and not problems
        words = diagnosis.words_for_yes() if has_yes else {}
        n_rows, span = diagnosis.n_rows, diagnosis.score_span
        if not problems:
            # Record what only the whole tally shows (unscaled scores, and the classes), so that
            # later statements need not work it out again.
            results = replace(
                results, plan=replace(results.plan, validated=diagnosis.validated_tally())
            )
        return cls(
            spec, results, sql, description, engine, now, n_rows, span, found, problems, words
        )

    @cached_property
    def every_note(self) -> list[Note]:
        """Some notes need the result tables, so none is worked out until it is wanted."""
        later = [] if self.problems else notes.notes(self.results)
        return [*filter(None, [self.on_repeats]), *self.first_notes, *later]

    @property
    def notes(self) -> list[str]:
        """The notes with their advice, for whoever runs the audit."""
        return [*map(str, self.every_note)]

    @property
    def on_repeats(self) -> Note | None:
        return repeating_ids.on_repeats(self.repeating_id) if self.repeating_id else None

    @property
    def title(self) -> str:
        """The source, and then the audit's name, unless it has none or the file's says as much."""
        is_said = self.spec.name in (None, "", self.description.rpartition(".")[0])
        return self.description if is_said else f"{self.description} ({self.spec.name})"

    @property
    def subject(self) -> str:
        """What was audited, and its size."""
        return self.title + ("" if self.n_rows is None else f": {self.n_rows:,} rows")

    def require_sound(self) -> Run:
        if self.problems:
            raise DataError("\n".join(self.problems))
        return self


def scan(spec: Spec, database: Database) -> Run:
    """Audit the predictions in the source, with one scan and any passes that `adjust` takes."""
    question = question_of(spec)
    derived = (name for name in question.covariates if name in question.attributes.derived)
    located = locate.locate(spec, question.keyed_by(derived), database)
    results = fetch.scanned(question, database, located)
    sql = partial(fetch.scan_statement, question, database.dialect, located.source)
    origin = Origin(database.dialect, list(located.kinds))
    run = Run.of(spec, results, sql, located.description, database.engine, origin, located.notes)
    if run.problems:
        return run
    if question.covariates:
        # NumPy is slow to import, and nothing else needs it.
        from fairsql.run import adjustment

        fits, on_fits = adjustment.fitted(run.results, database, located)
        results = replace(run.results, plan=replace(run.results.plan, fits=fits))
        run = replace(run, results=results, first_notes=[*run.first_notes, *on_fits])
    return replace(run, repeating_id=repeating_ids.repeating_id(run.results, database, located))
