"""What every generated file is written from."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.export.dbt import jinja
from fairsql.export.dbt.placeholders import Placeholders
from fairsql.export.dbt.targets import Targets
from fairsql.spec import Spec
from fairsql.spec.checklist import has_checks
from fairsql.spec.suppression import refuse_outside_audit
from fairsql.sql import results
from fairsql.sql.plan import Plan
from fairsql.sql.results.table import Table

TAG = "fairsql"


class DbtAudit:
    """A spec, under the name that prefixes its models, tests and macros."""

    def __init__(
        self, spec: Spec, dialects: Sequence[Dialect], name: str, named: Sequence[str]
    ) -> None:
        refuse_outside_audit(spec, "fairsql dbt")
        self.spec, self.name, self.targets = spec, name, Targets(dialects)
        self.placeholders = Placeholders()
        written = {field: getattr(spec, field) for field in ("query", "where")}
        hidden = {field: self.placeholders.hide(field, x) for field, x in written.items() if x}
        parsable = spec.model_copy(update=hidden)
        self.plans = {each.name: Plan.for_storage(parsable, each) for each in dialects}
        for plan in self.plans.values():
            plan.require_standalone()
        self.tables = _tables(spec, named)

    def model(self, part: str) -> str:
        return f"{self.name}_{part}"

    def macro(self, part: str) -> str:
        return f"{self.name}__{part}"

    def ref(self, part: str) -> exp.Table:
        # Under --empty, a bare ref() is a subquery that has an alias already.
        call = self.placeholders.of(f"ref('{self.model(part)}').render()")
        return exp.table_(call, alias=f"stored_{part}")

    def template(self, plan: Plan, statement: exp.Expr) -> str:
        return self.placeholders.template(statement, plan.dialect)

    def on_each_target(self, build: Callable[[Plan], exp.Expr]) -> str:
        """One template of what this builds in each dialect."""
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


def _tables(spec: Spec, named: Sequence[str]) -> list[Table]:
    if not named:
        return results.usual(spec)
    chosen = [results.required(spec, name) for name in named]
    read = ["groups", *["checks"] * has_checks(spec)]
    read += ["disparities"] * any(table.follows_disparities for table in chosen)
    return [table for name, table in results.TABLES.items() if name in (*named, *read)]
