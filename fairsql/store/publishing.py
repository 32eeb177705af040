"""Tables that a whole company may read: the complete periods, with small groups hidden."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from fairsql.errors import SpecError
from fairsql.plan import Question
from fairsql.plan.columns import SUPPRESSED
from fairsql.plan.tables import TABLES
from fairsql.spec import Spec
from fairsql.spec.model import complete
from fairsql.sql.derivation import Derivation
from fairsql.sql.plan import Plan
from fairsql.sql.results import QUERIES
from fairsql.sql.tally import periods
from fairsql.store import hidden_groups, tables
from fairsql.store.hidden_groups import HiddenGroups
from fairsql.store.warehouse import Warehouse
from fairsql.store.writer import Writer

_DEFAULT_LEAST = 11
_PARTS = ("groups", "disparities", "checks")


def least_size(spec: Spec, question: Question) -> int:
    """The `suppress_below` to publish under. A spec that it can't protect is refused."""
    if not question.period:
        raise SpecError(
            "--publish needs time and period. Without them, subtracting one run's tables from the "
            "next run's would reveal the few rows in between. To share one audit, use fairsql "
            "report --suppress-below 11."
        )
    least = question.suppress_below or _DEFAULT_LEAST
    try:
        complete(spec, {"suppress_below": least})
    except SpecError as error:
        raise SpecError(f"--publish hides small groups, as suppress_below does. {error}") from None
    return least


def on_stale(warehouse: Warehouse) -> Iterator[str]:
    """A warning for a run that does not publish, if an earlier one did."""
    if name := hidden_groups.last_published_as(warehouse):
        published = Warehouse(warehouse.database, name, "--publish")
        if published.columns(_PARTS):
            yield f"{published.title('*')} are brought up to date only with --publish {name}"


class Publisher:
    def __init__(self, private: Warehouse, write: Writer, name: str, least: int) -> None:
        self._private, self._write, self._least = private, write, least
        self._public = public = Warehouse(private.database, name, "--publish")
        self._existing = public.columns((*_PARTS, "runs"))
        if "runs" in self._existing or public.is_same_as(private):
            raise SpecError(
                f"--publish: {public.title('*')} are the private tables, which show every group. "
                "Give another name, preferably in a schema of its own, as in --publish "
                f"shared.{private.stem}"
            )
        for part, columns in self._existing.items():
            if not {"group_key", SUPPRESSED.name} <= set(columns):
                raise public.not_ours(part)

    def _schemas(self, question: Question) -> tables.Schemas:
        return tables.result_schemas(question.suppressing(self._least), _PARTS)

    def prepare_tables(self, question: Question, earlier: Question | None) -> None:
        wanted, before = self._schemas(question), self._schemas(earlier) if earlier else {}
        for step in tables.preparations(self._public, wanted, self._existing, before):
            self._write(step)

    def publish(self, plan: Plan, timeout: float | None) -> tuple[str, list[str], list[str]]:
        """Replaces every row. Gives what was done, and the warnings and notes for the publisher."""
        private, public = self._private, self._public
        left_out = [
            f"the {metric.title} is not published, since it is one person's value."
            for metric in plan.question.metrics
            if metric.quantile
        ]
        plan = plan.under(plan.question.suppressing(self._least))
        if self._write.is_dry:
            # The groups to hide are chosen from the counts, and a dry run has stored none. Its
            # statements would therefore hide every group.
            return "", [], [f"a dry run leaves out the statements that fill {public.title('*')}."]
        hidden = HiddenGroups(private, plan, timeout)
        hidden.save(self._write, public.name)
        plan = replace(plan, suppression_applied=True)
        for part, columns in self._schemas(plan.question).items():
            self._write(public.delete(part))
            if not TABLES[part].missing_requirement(plan.question):
                # A check judges only complete periods, but max_age needs the newest row of all.
                where = None if part == "checks" else periods.is_complete(plan)
                tally = hidden_groups.marked_tally(private, plan, where)
                query = QUERIES[part]
                rows = query.select(Derivation(query.narrowed(plan), tally), is_stored=True)
                self._write(public.insert(public.table(part), columns, rows))
        done = (
            f"Published {hidden.summary} as {public.title('*')}, "
            f"with groups of under {self._least:,} hidden."
        )
        return done, hidden.warnings, [*hidden.notes, *left_out]
