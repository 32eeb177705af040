"""Errors and notes about the columns of several models, each of which is looked at alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from fairsql.run.diagnose import Diagnosis, classes_found
from fairsql.run.note import Note
from fairsql.run.remedies import Origin
from fairsql.run.tally import Tally
from fairsql.sql.plan import ValidatedTally

Subject = TypeVar("Subject")


def messages_of_each(
    by_model: Mapping[str, Subject], messages_of: Callable[[Subject], Iterable[Note]]
) -> list[Note]:
    """A message that holds for every model is given once. Any other names its models."""
    models_by_message: dict[Note, dict[str, None]] = {}
    for name, subject in by_model.items():
        for message in messages_of(subject):
            models_by_message.setdefault(message, {})[name] = None
    return [
        message.after("" if len(names) == len(by_model) else f"in model {' and '.join(names)}, ")
        for message, names in models_by_message.items()
    ]


class Diagnoses:
    """A diagnosis for each model of a tally."""

    def __init__(self, tally: Tally) -> None:
        tallies = tally.of_models or {"": tally}
        self._each = {name: Diagnosis(own, tally) for name, own in tallies.items()}
        first = next(iter(self._each.values()))
        self.n_rows, self.score_span = first.n_rows, first.score_span

    def messages(self, messages_of: Callable[[Diagnosis], Iterable[Note]]) -> list[Note]:
        return messages_of_each(self._each, messages_of)

    def problems(self, description: str, origin: Origin) -> list[str]:
        every = self.messages(lambda found: map(Note, found.problems(description, origin)))
        return [*map(str, every)]

    def words_for_yes(self) -> dict[str, str]:
        """For each column of yes and no: the commonest way in which it writes yes."""
        return {
            column: next(iter(counts))
            for found in self._each.values()
            for role, column in found.question.class_columns.items()
            if (counts := found.counts(role, found.where(role, 1)))
        }

    def validated_tally(self) -> ValidatedTally:
        """The unscaled models and the classes found. Valid only if `problems` is empty."""
        unscaled = tuple(name for name, found in self._each.items() if found.unscaled)
        each = list(self._each.values())
        return ValidatedTally(unscaled, classes_found(each), each[0].has_missing_labels)
