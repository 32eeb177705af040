"""`fairsql init`: a first spec, guessed from a source's columns."""

from __future__ import annotations

from pathlib import Path

from fairsql.errors import DataError
from fairsql.run import locate, notes, scan
from fairsql.spec import Spec
from fairsql.starter import draft, guesses, profiles


def first_spec(given: Spec, folder: Path) -> tuple[str, list[str]]:
    """The text of a spec to be saved in the folder, and what the user must do before it runs."""
    with locate.connect(given, None) as database:
        located = locate.locate(given, database)
        sample = profiles.sample(database, located)
        if not sample.n_rows:
            raise DataError(f"{located.description} has no rows to guess from. Load it first.")
        guessed = guesses.guess(sample.columns)
        to_do = guessed.gaps()
        # The first rows may not hold the highest score, and a range too narrow stops an audit.
        if not to_do and (sample.is_whole or guessed.score_span):
            try:
                run = scan(guessed.without_range(given), database)
            except DataError as error:
                to_do = [str(error)]
            else:
                guessed.widen(run.score_span)
                to_do = run.problems or list(notes.inversion(run.tally))
    to_do += guessed.doubts
    source, secrets = draft.portable_source(given.source or "", folder)
    to_do += [
        f"set {name} to the {secrets[name]}, as it is written in the URL." for name in secrets
    ]
    return draft.text(given.model_copy(update={"source": source}), guessed), to_do
