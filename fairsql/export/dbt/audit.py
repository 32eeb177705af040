"""The question, plans and names from which every generated dbt file is written."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.export.dbt import jinja
from fairsql.export.dbt.placeholders import Placeholders
from fairsql.export.dbt.targets import Targets
from fairsql.plan import Question, tables
from fairsql.plan.tables.table import ResultTable
from fairsql.sql import planning
from fairsql.sql.history import added
from fairsql.sql.plan import Plan
from fairsql.sql.results import QUERIES

TAG = "fairsql"


class DbtAudit:
    """A question, under the name that prefixes its models, tests and macros."""

    def __init__(
        self, question: Question, dialects: Sequence[Dialect], name: str, named: Sequence[str]
    ) -> None:
        question.refuse_unsuppressed("fairsql dbt")
        self.question, self.name, self.targets = question.with_history(), name, Targets(dialects)
        self.placeholders = Placeholders()
        written = {"query": question.rows.query, "where": question.rows.where}
        hidden = {field: self.placeholders.hide(field, x) for field, x in written.items() if x}
        # The user's SQL can be parsed only with plain names in place of its Jinja.
        # A path stays as it is written, since the project runs from its own folder, anywhere.
        parsable = question.of_rows(**hidden, folders={})
        self.plans = {each.name: planning.for_storage(parsable, each) for each in dialects}
        if question.period:
            self.plans = {name: replace(p, added=added.COLUMNS) for name, p in self.plans.items()}
        for plan in self.plans.values():
            plan.require_standalone()
        self.tables = _tables(question, named)

    def model(self, part: str) -> str:
        return f"{self.name}_{part}"

    def macro(self, part: str) -> str:
        return f"{self.name}__{part}"

    def ref(self, part: str) -> exp.Table:
        # Under dbt's --empty flag, a bare ref() becomes a subquery with an alias of its own, which
        # would clash with this one. render() gives the plain table name.
        call = self.placeholders.of(f"ref('{self.model(part)}').render()")
        return exp.table_(call, alias=f"stored_{part}")

    def template(self, plan: Plan, statement: exp.Expr) -> str:
        return self.placeholders.template(statement, plan.dialect)

    def on_each_target(self, build: Callable[[Plan], exp.Expr]) -> str:
        """Builds a statement in each dialect, and merges them into one template."""
        plans = self.plans.items()
        return self.targets.merged({name: self.template(p, build(p)) for name, p in plans})

    def file(self, config: str, body: str) -> str:
        return f"{config}\n{{{{ {self.macro('require_setup')}() }}}}\n\n{body}\n"

    def setup_guard(self) -> str:
        written_for = ",".join(dialect.name for dialect in self.targets.dialects)
        body = f"""\
{{%- if execute and target.type not in {self.targets.adapters} %}}
  {{{{ exceptions.raise_compiler_error(
      'fairsql wrote this for {written_for}, and the target is ' ~ target.type
      ~ '. Run fairsql dbt again, and add its dialect to --dialect, after a comma.') }}}}
{{%- elif execute and config.get('materialized') == 'incremental' %}}
  {{{{ exceptions.raise_compiler_error(
      'The project makes ' ~ model.name ~ ' incremental, so each run would add its rows again. '
      ~ 'Give it +materialized: table in dbt_project.yml.') }}}}
{{%- endif %}}"""
        return jinja.macro(self.macro("require_setup"), [], body)


def tagged(*settings: str, also: Sequence[str] = ()) -> str:
    return jinja.config([*settings, f"tags={[TAG, *also]}"])


def _tables(question: Question, named: Sequence[str]) -> list[ResultTable]:
    """The tables that get a model. With --result, only those named and those they depend on."""
    if not named:
        return tables.given(question)
    needed = {tables.required(question, name).name for name in named}
    if any(QUERIES[name].follows_disparities for name in needed):
        needed.add("disparities")
    # The generated tests read these two.
    needed |= {"groups", "checks"}
    return [table for table in tables.given(question, named) if table.name in needed]
