"""`fairsql init`: a first spec, guessed from a source's columns."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from sqlglot import exp

from fairsql.errors import DataError
from fairsql.plan import question_of
from fairsql.run import fetch, locate, notes, scan
from fairsql.run.notes import references
from fairsql.run.tally import Tally
from fairsql.sources.database import Database
from fairsql.spec import Spec
from fairsql.spec.model import overridden
from fairsql.sql.history.largest_groups import largest_groups
from fairsql.starter import draft, guesses, profiles

_FAVOURABLE = (
    "set favourable to the prediction that is good for the person, positive or negative, so that "
    "the audit can say who is harmed."
)


def first_spec(given: Spec, folder: Path) -> tuple[str, list[str]]:
    """The text of a spec to be saved in the folder, and what the user must do before it runs."""
    with locate.connect(given, None) as database:
        located = locate.locate(given, question_of(given), database)
        sample = profiles.sample(database, located)
        if not sample.n_rows:
            raise DataError(f"{located.description} has no rows to guess from. Load it first.")
        guessed = guesses.guess(sample.columns)
        to_do = guessed.omissions()
        tally: Tally | None = None
        # The first rows may not hold the highest score, and a range too narrow stops an audit.
        if not to_do and (sample.is_whole or guessed.score_span):
            try:
                run = scan(guessed.without_range(given), database)
            except DataError as error:
                to_do = [str(error)]
            else:
                guessed.widen(run.score_span)
                to_do, tally = (
                    run.problems or [*map(str, notes.inversion(run.results))],
                    run.results,
                )
        elif not to_do:
            tally = _of_first_rows(guessed.without_range(given), database, sample.most_rows)
        if tally:
            largest = tally.database.records(largest_groups(tally.plan, tally.rows))
            guessed.pin(references.usual_references(tally.plan, largest))
            to_do += _on_reading(guessed.without_range(given), database)
    to_do += guessed.doubts()
    if guessed.has_decisions:
        to_do.append(_FAVOURABLE)
    source, secrets = draft.portable_source(given.source or "", folder)
    to_do += [
        f"set {name} to the {secrets[name]}, as it is written in the URL." for name in secrets
    ]
    return draft.text(overridden(given, {"source": source}), guessed), to_do


def _on_reading(spec: Spec, database: Database) -> list[str]:
    """A reference with accents may need the file's encoding to be named."""
    question = question_of(spec)
    try:
        if not all(map(str.isascii, question.named_groups())):
            locate.locate(spec, question, database)
    except DataError as error:
        return [str(error)]
    return []


def _of_first_rows(spec: Spec, database: Database, most: int) -> Tally | None:
    question = question_of(spec)
    try:
        located = locate.locate(spec, question, database)
        head = replace(located.source, relation=profiles.first_rows(located, [exp.Star()], most))
        return fetch.scanned(question, database, replace(located, source=head))
    except DataError:
        # The audit will say what is wrong, about all the rows.
        return None
